//! `run --until-decided`, and what `compare` makes of its folders.
#![cfg(feature = "engine")]

use serde_json::json;

use super::{assert_fields, column, json_of, write_dataset};
use crate::artifacts::tiny::Tiny;
use crate::support::assert_has;
use crate::workspace::{SEVENS, Workspace};

const UNTIL: &str = "--baseline good --until-decided";

/// The workspace, and the `run` of `broken.gguf` and `good.gguf` on two datasets.
fn two_datasets() -> (Workspace, String) {
    let space = Workspace::new(60);
    write_dataset(&space, "more.jsonl", 30);
    for (name, says) in [("good.gguf", "\\boxed{7}"), ("broken.gguf", "\\boxed{8}")] {
        let tiny = Tiny {
            says: Some(says.into()),
            ..Tiny::default()
        };
        space.model(name, tiny);
    }
    let run = format!(
        "run --model broken.gguf --model good.gguf {SEVENS} --dataset more.jsonl --max-tokens 20 --threads 1 --parallel 4 --out o"
    );
    (space, run)
}

#[test]
fn a_failed_eval_spares_the_others_and_a_plain_run_finishes_them_all() {
    let (space, run) = two_datasets();
    space.exits(1, &format!("{run} {UNTIL}"));
    let early = space.records("o/attempts");
    assert!(early.len() <= 90 + 12, "{}", early.len());
    space.exits(0, "verify o");

    let gate = "compare o --baseline good --min-retention 0.99";
    let result = json_of(&space, 1, gate);
    assert_eq!(column(&result, "dataset"), json!(["sevens"]));
    assert_fields(
        &result["rows"][0],
        json!({"partial": true, "decision": "fail", "score": 0.0}),
    );
    let printed = space.exits(1, gate);
    assert_has(&printed.out, &["sevens (partial)", "is no full score"]);
    assert_has(&printed.err, &["broken.gguf on more was not scored"]);
    let shown = space.exits(0, "show o --baseline good").out;
    assert_eq!(result["rows"][0]["items"], shown.matches("── lost").count());

    space.exits(0, &run);
    let all = space.records("o/attempts");
    assert!(all.len() == 180 && early.iter().all(|attempt| all.contains(attempt)));
    let result = json_of(&space, 1, gate);
    assert_eq!(column(&result, "items"), json!([60, 30, 90]));
    assert_eq!(column(&result, "partial"), json!([false, false, false]));
}

#[test]
fn an_eval_that_failed_in_full_spares_the_others_too() {
    let (space, run) = two_datasets();
    // Eight items are too few to stop early, and enough for the test of a finished eval.
    let run = format!("{run} --limit 8 {UNTIL} --min-retention 0.7");
    for _ in 0..2 {
        space.exits(1, &run);
        let rows = space.records("o/quality.jsonl");
        let partial: Vec<_> = rows.iter().map(|row| &row["partial"]).collect();
        assert_eq!(partial, [false; 3]);
        assert_eq!(space.records("o/attempts").len(), 24);
    }
}

#[test]
fn a_stricter_gate_goes_on_from_the_stored_attempts() {
    let (space, run) = two_datasets();
    let same = Tiny {
        says: Some("\\boxed{07}".into()),
        ..Tiny::default()
    };
    space.model("same.gguf", same);
    let run = run.replace("broken.gguf", "same.gguf");
    let first_row = |code, gate: &str| {
        space.exits(code, &format!("{run} {UNTIL} {gate}"));
        space.records("o/quality.jsonl").swap_remove(0)
    };
    let loose = first_row(0, "--max-drop 0.4");
    let strict = first_row(0, "--max-drop 0.2");
    assert!(loose["items"].as_u64() < strict["items"].as_u64() && strict["partial"] == true);
    assert_eq!(first_row(0, "--max-drop 0.4"), loose);
    space.exits(0, "verify o");
    let printed = space.exits(3, "compare o --baseline good --max-drop 0.2");
    assert_has(&printed.out, &["run it without --until-decided"]);
    assert_has(&printed.err, &["same.gguf is not pooled"]);
    assert_eq!(first_row(3, "--max-drop 0.01")["items"], 60);
}

#[test]
fn a_baseline_that_cannot_be_compared_is_refused_before_anything_is_generated() {
    let (space, run) = two_datasets();
    let printed = space.exits(2, &format!("{run} --baseline Q8_0 --until-decided"));
    assert_has(&printed.err, &["none of these artifacts"]);
    let alone = run.replace("--model broken.gguf", "");
    let printed = space.exits(2, &format!("{alone} {UNTIL}"));
    assert_has(&printed.err, &["beside the baseline"]);
    assert!(space.records("o/attempts").is_empty());
}
