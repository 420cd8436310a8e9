//! Which evals are paired, across folders, and what is refused or warned of.

use std::fs;

use serde_json::json;

use super::{PAIR, assert_fields, column, json_of, scored, space, write_dataset};
use crate::artifacts::tiny::Tiny;
use crate::support::{assert_has, files_in};
use crate::workspace::{SEVENS, Workspace};

/// A folder of one artifact that gets its first `right` items right.
fn alone(space: &Workspace, out: &str, arguments: &str, right: usize) {
    let arguments = format!("--model {arguments} {SEVENS}");
    scored(space, out, &arguments, |_, item, _| item < right);
}

#[test]
fn artifacts_are_paired_across_folders_and_a_repeated_eval_counts_once() {
    let space = space(10);
    alone(&space, "x", "a.gguf", 8);
    alone(&space, "y", "b.gguf", 5);
    alone(&space, "z", "c.gguf", 9);
    let hash = space.lock("x")["artifacts"][0]["sha256"].clone();
    let hash = hash.as_str().unwrap();
    for baseline in ["a.gguf", "./a.gguf", "A", &hash[..8], hash] {
        let result = json_of(&space, 0, &format!("compare y x z y --baseline {baseline}"));
        assert_eq!(column(&result, "difference"), json!([-0.3, 0.1]));
        assert_fields(&result, json!({"baseline_sha256": hash, "warnings": []}));
    }
}

#[test]
fn other_protocols_are_refused_with_the_fields_that_differ() {
    let space = space(10);
    alone(&space, "x", "a.gguf", 8);
    alone(&space, "y", "b.gguf --seed 3 --max-tokens 99 --limit 9", 8);
    for command in ["compare", "show"] {
        let printed = space.exits(2, &format!("{command} x y --baseline a"));
        let fields = ["seed: 3 ≠ 0", "max_tokens: 99 ≠ 8192", "items: 9 ≠ 10"];
        assert_has(&printed.err, &fields);
        assert!(printed.out.is_empty() && !printed.err.contains("temperature"));
    }
    alone(&space, "z", "c.gguf", 8);
    space.exits(2, "compare x y z --baseline a");
    space.exits(0, "compare x y z --baseline a --artifact c");

    write_dataset(&space, "more.jsonl", 10);
    let other_data = "--model b.gguf --dataset more.jsonl --grader math";
    scored(&space, "w", other_data, |_, _, _| true);
    let printed = space.exits(2, "compare x w --baseline a");
    assert_has(&printed.err, &["dataset_sha256"]);
}

#[test]
fn another_base_model_or_engine_build_gets_a_warning() {
    let space = space(4);
    let stranger = Tiny {
        name: "Stranger".into(),
        ..Tiny::default()
    };
    space.model("b.gguf", stranger);
    alone(&space, "x", "a.gguf", 2);
    alone(&space, "y", "b.gguf", 2);
    let printed = space.exits(0, "compare x y --baseline a");
    assert_has(&printed.err, &["warning", "base model Stranger", "Tiny"]);

    alone(&space, "z", "c.gguf", 2);
    fs::remove_file(space.path("z/SHA256SUMS")).unwrap();
    let execution = &files_in(&space.path("z/executions"))[0];
    let text = fs::read_to_string(execution).unwrap();
    fs::write(execution, text.replace("\"test\"", "\"newer\"")).unwrap();
    let printed = space.exits(0, "compare x z --baseline a");
    assert_has(&printed.err, &["warning", "engine build newer"]);
}

#[test]
fn an_unfinished_eval_is_left_out_and_keeps_a_gate_from_passing() {
    let space = space(40);
    scored(&space, "x", PAIR, |_, _, _| true);
    space.exits(0, &format!("lock --model c.gguf {SEVENS} --out y"));
    space.exits(0, "compare x --baseline a --max-drop 0.2");
    let printed = space.exits(3, "compare x y --baseline a --max-drop 0.2");
    assert_has(&printed.err, &["c.gguf on sevens is not finished"]);
    assert_has(&printed.out, &["undecided, because an eval was left out"]);
    space.exits(2, "compare x y --baseline c");
}

#[test]
fn a_wrong_name_or_folder_is_an_error_that_says_what_there_is() {
    let space = space(3);
    scored(&space, "o", PAIR, |_, _, _| true);
    alone(&space, "x", "a.gguf", 3);
    for (arguments, message) in [
        ("o --baseline Q8_0", "none of these artifacts"),
        ("o --baseline F32", "fits several artifacts"),
        ("o --baseline a --dataset eights", "datasets: sevens"),
        ("x --baseline a", "no artifact but the baseline"),
        ("o nowhere --baseline a", "nowhere is not a run folder"),
    ] {
        let printed = space.exits(2, &format!("compare {arguments}"));
        assert_has(&printed.err, &[message]);
    }
}

#[test]
fn verdicts_that_are_cut_or_contradict_themselves_are_refused() {
    let space = space(3);
    scored(&space, "o", PAIR, |_, _, _| true);
    let file = &files_in(&space.path("o/verdicts"))[0];
    let whole = fs::read_to_string(file).unwrap();
    let cut = whole.split_once('\n').unwrap().1.to_owned();
    for damaged in [cut, whole.replacen("true", "false", 1)] {
        fs::write(file, damaged).unwrap();
        let printed = space.exits(2, "compare o --baseline a");
        assert_has(&printed.err, &["burette verify"]);
    }
}
