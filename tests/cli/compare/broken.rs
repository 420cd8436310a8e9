//! Files that no longer work as a model, and sound ones that look like them.

use serde_json::{Value, json};

use super::{PAIR, column, fabricate, json_of, space};
use crate::support::assert_has;
use crate::workspace::Workspace;

/// Forty items, whose gold answers go round the four letters.
fn write_quiz(space: &Workspace) {
    let line = |n: usize| {
        let options = ["w", "x", "y", "z"].map(|option| format!("{option}{n}"));
        json!({"question": format!("Which is {n}?"), "choices": options, "answer": (["A", "B", "C", "D"][n % 4])}).to_string()
    };
    space.write("quiz.jsonl", Vec::from_iter((0..40).map(line)).join("\n"));
}

fn reasoned(item: usize, letter: &str) -> String {
    format!(
        "After weighing all four options of question {item} with care, I settle on one.\nAnswer: {letter}"
    )
}

fn gold(item: &Value) -> &str {
    item["reference"]["gold"].as_str().unwrap()
}

#[test]
fn a_file_that_always_gives_one_answer_is_broken_although_it_beats_its_baseline() {
    let space = space(0);
    let line = |n| {
        json!({"key": n, "prompt": format!("Describe day {n} with no comma."), "instruction_id_list": ["punctuation:no_comma"], "kwargs": [{}]}).to_string()
    };
    space.write("rules.jsonl", Vec::from_iter((0..40).map(line)).join("\n"));
    let models = "--model a.gguf --model b.gguf --model c.gguf";
    fabricate(
        &space,
        "o",
        &format!("{models} --dataset rules.jsonl --grader ifeval"),
        |artifact, _, item, _| match artifact {
            0 => format!("Day {item} was long{} and it rained", [",", ""][item % 2]),
            1 => "A".into(),
            _ => ["No.", "the the the", "the the"][item % 3].into(),
        },
    );
    let compared = json_of(
        &space,
        1,
        "compare o --baseline a.gguf --min-retention 0.99",
    );
    assert_eq!(column(&compared, "score"), json!([1.0, 1.0]));
    assert_eq!(column(&compared, "decision"), json!(["fail", "fail"]));
    assert_eq!(
        compared["rankings"][0]["broken"],
        json!(["b.gguf", "c.gguf"])
    );
    let printed = space.exits(0, "compare o --baseline a.gguf").out;
    assert_has(
        &printed,
        &["b.gguf is broken: on rules, it gives the same answer to 40 of 40 items"],
    );
    let table = space.exits(0, "table o --baseline a.gguf").out;
    assert_has(&table, &["1.000 (broken)", "only the baseline a.gguf"]);
    assert!(!table.contains("200.0%"), "{table}");
}

#[test]
fn one_letter_is_broken_however_it_is_worded_and_a_right_bare_letter_is_only_a_caution() {
    let space = space(0);
    write_quiz(&space);
    let arguments =
        "--model a.gguf --model b.gguf --model c.gguf --dataset quiz.jsonl --grader choice";
    fabricate(
        &space,
        "o",
        arguments,
        |artifact, item, index, _| match artifact {
            0 => reasoned(index, gold(item)),
            1 => reasoned(index, "A"),
            _ => gold(item).into(),
        },
    );
    let compared = json_of(&space, 1, "compare o --baseline a.gguf --max-drop 0.9");
    assert_eq!(column(&compared, "decision"), json!(["fail", "pass"]));
    assert_has(
        &compared["warnings"].to_string(),
        &["c.gguf gives answers less than a quarter"],
    );
    assert_has(
        &space.exits(0, "table o --baseline a.gguf").out,
        &["1.000 (short answers)"],
    );
}

#[test]
fn one_answer_that_is_right_throughout_is_no_fault() {
    let space = space(40);
    fabricate(&space, "o", PAIR, |artifact, _, item, _| {
        format!("\\boxed{{{}}}", if artifact == 0 { item } else { 7 })
    });
    let compared = json_of(
        &space,
        0,
        "compare o --baseline a.gguf --min-retention 0.99",
    );
    assert_eq!(column(&compared, "broken"), json!([null]));
}

#[test]
#[cfg(feature = "engine")]
fn a_file_that_is_nats_from_its_baseline_is_broken_on_however_few_windows() {
    use crate::artifacts::tiny::Tiny;

    let space = space(0);
    let bias = vec![(i32::from(b'Q'), 14.0)];
    space.model(
        "dead.gguf",
        Tiny {
            bias,
            ..Tiny::default()
        },
    );
    let run = "run --model b.gguf --model dead.gguf --baseline a.gguf --dataset starter-text --window 64 --limit 3 --out o";
    assert_has(
        &space.exits(0, run).out,
        &["dead.gguf is broken", "too few items"],
    );
    let compared = json_of(
        &space,
        1,
        "compare o --baseline a.gguf --min-retention 0.99",
    );
    assert_eq!(column(&compared, "decision"), json!(["undecided", "fail"]));
    assert_has(
        &compared["rows"][0]["advice"].to_string(),
        &["at least 5 items"],
    );
    // A sound file is as far from a broken baseline.
    let compared = json_of(&space, 0, "compare o --baseline dead.gguf");
    assert_eq!(column(&compared, "broken"), json!([null, null]));
}
