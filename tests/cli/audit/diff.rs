//! `diff`.

use super::run::Run;
use crate::artifacts::tiny::Tiny;
use crate::support::assert_has;
use crate::workspace::SEVENS;

#[test]
fn runs_with_one_protocol_are_comparable_whatever_their_artifacts() {
    let run = Run::new();
    run.model("b.gguf", Tiny::seeded(2));
    run.fabricate("p", "", 0);
    let printed = run.exits(0, "diff o p").out;
    assert_has(
        &printed,
        &[
            "sevens: comparable",
            "Artifacts in both: 1",
            "only in A: b.gguf",
            "only in B: b.gguf",
        ],
    );
}

#[test]
fn each_setting_that_differs_is_named_with_both_values_and_no_other() {
    let run = Run::new();
    run.fabricate("p", "--seed 5 --temperature 1 --limit 3", 2);
    let printed = run.exits(1, "diff o p").out;
    let causes = Vec::from_iter(printed.lines().filter_map(|line| line.strip_prefix("    ")));
    assert_eq!(
        causes,
        ["items: 4 ≠ 3", "seed: 0 ≠ 5", "temperature: 0.6 ≠ 1.0"]
    );
    assert_has(&printed, &["Not comparable"]);

    run.exits(0, "regrade o --grader exact --out q");
    assert_has(
        &run.exits(1, "diff o q").out,
        &["grader: \"math\" ≠ \"exact\"", "reuses the attempts"],
    );
}

#[test]
fn other_data_is_explained_by_its_items() {
    let run = Run::new();
    run.write(
        "sevens.jsonl",
        run.read("sevens.jsonl")
            .replacen("\"7\"", "\"6\"", 1)
            .replace("10-3", "11-4"),
    );
    run.exits(
        0,
        &format!("lock --model a.gguf {SEVENS} --repeats 2 --out p"),
    );
    let printed = run.exits(1, "diff o p").out;
    assert_has(
        &printed,
        &[
            "data file:",
            "another gold answer or constraint: 1",
            "prompts only in A: 1",
            "prompts only in B: 1",
        ],
    );
}

#[test]
fn a_further_dataset_leaves_the_shared_one_comparable() {
    let run = Run::new();
    run.write("m.toml", "repeats = 2\n[[artifact]]\npath = 'a.gguf'\n[[eval]]\ndataset = 'sevens.jsonl'\ngrader = 'math'\n[[eval]]\ndataset = 'starter-if'\n");
    run.exits(0, "lock m.toml --out p");
    assert_has(
        &run.exits(1, "diff o p").out,
        &[
            "sevens: comparable",
            "starter-if: only in B",
            "Comparable in part",
        ],
    );
    assert_has(
        &run.exits(2, "diff o nowhere").err,
        &["nowhere is not a run folder"],
    );
}
