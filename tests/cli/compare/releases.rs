//! `--against`, and folders that hold the same eval.

use std::fs;

use serde_json::{Value, json};

use super::{PAIR, column, json_of, scored, space};
use crate::artifacts::tiny::Tiny;
use crate::support::{assert_has, files_in};
use crate::workspace::SEVENS;

#[test]
fn a_release_is_paired_with_the_last_by_model_and_quant() {
    let space = space(40);
    for quant in ["Q8_0", "Q4_0", "Q5_0"] {
        space.exits(
            0,
            &format!("quantize a.gguf --to {quant} --out {quant}.gguf"),
        );
    }
    scored(
        &space,
        "last",
        &format!("--model a.gguf --model Q8_0.gguf --model Q4_0.gguf {SEVENS}"),
        |_, _, _| true,
    );
    space.model("a.gguf", Tiny::seeded(5));
    scored(
        &space,
        "this",
        &format!("--model Q5_0.gguf --model Q8_0.gguf --model a.gguf {SEVENS}"),
        |artifact, item, _| artifact < 2 || item < 10,
    );
    let compare = "compare this --against last --min-retention 0.99";
    let result = json_of(&space, 1, compare);
    let files = result["files"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(files.map(|file| json!([file["quant"], file["change"]]))),
        json!([
            ["Q5_0", "new"],
            ["Q8_0", "unchanged"],
            ["F32", "changed"],
            ["Q4_0", "missing"]
        ])
    );
    assert_eq!(column(&result, "decision"), json!(["pass", "fail"]));
    space.exits(0, &format!("{compare} --artifact Q8_0"));
    assert_has(
        &space
            .exits(3, "compare this --against last --max-drop 0.99")
            .out,
        &["Q4_0.gguf of the last release is missing"],
    );
}

#[test]
fn a_file_with_a_new_recipe_is_paired_with_the_last_of_its_name() {
    let space = space(40);
    let job = format!("--model small.gguf {SEVENS}");
    let quantize = "quantize a.gguf --to Q4_0 --out small.gguf";
    space.exits(0, quantize);
    scored(&space, "last", &job, |_, _, _| true);
    space.exits(0, &format!("{quantize} --tensor-type attn_v=q8_0"));
    scored(&space, "this", &job, |_, item, _| item < 10);
    let result = json_of(&space, 1, "compare this --against last --max-drop 0.1");
    assert_eq!(result["files"][0]["quant"], "Q4_0-mix");
    assert_eq!(result["files"][0]["change"], "changed");
    assert_eq!(column(&result, "decision"), json!(["fail"]));
}

#[test]
fn a_new_engine_alone_is_a_change_and_both_sides_get_the_newer_grader() {
    let space = space(40);
    let job = format!("--model a.gguf {SEVENS}");
    scored(&space, "last", &job, |_, _, _| true);
    scored(&space, "this", &job, |_, item, _| item < 20);
    let replace = |file: &std::path::Path, from: &str, to: &str| {
        fs::write(file, fs::read_to_string(file).unwrap().replace(from, to)).unwrap()
    };
    // The last release had an older engine, and an older grader that found every answer wrong.
    fs::remove_file(space.path("last/SHA256SUMS")).unwrap();
    replace(
        &files_in(&space.path("last/executions"))[0],
        "\"test\"",
        "\"older\"",
    );
    replace(
        &files_in(&space.path("last/verdicts"))[0],
        "\"correct\":true,\"score\":1.0",
        "\"correct\":false,\"score\":0.0",
    );
    replace(
        &space.path("last/manifest.lock.json"),
        "\"grader_version\": 2",
        "\"grader_version\": 0",
    );
    let printed = space
        .exits(1, "compare this --against last --max-drop 0.1")
        .out;
    assert_has(
        &printed,
        &[
            "-0.500",
            "The engine changed from older",
            "both sides are graded by version 2",
            "the last release; then this release",
        ],
    );
}

#[test]
fn the_order_of_folders_that_disagree_changes_nothing_and_cannot_give_a_pass() {
    let space = space(40);
    scored(&space, "x", PAIR, |_, _, _| true);
    scored(&space, "y", PAIR, |artifact, item, _| {
        artifact == 0 || item > 4
    });
    space.exits(0, "compare x --baseline a --max-drop 0.15");
    let [one, other] = ["x y", "y x"].map(|folders| {
        json_of(
            &space,
            3,
            &format!("compare {folders} --baseline a --max-drop 0.15"),
        )
    });
    assert_eq!(one, other);
    assert_has(
        one["conflicts"][0].as_str().unwrap(),
        &["b.gguf on sevens has different results", "--against"],
    );

    scored(
        &space,
        "z",
        &PAIR.replace("b.gguf", "c.gguf"),
        |_, item, _| item > 9,
    );
    assert_eq!(
        column(
            &json_of(&space, 0, "compare x z --baseline a --max-drop 0.15"),
            "difference"
        ),
        json!([0.0, 0.0])
    );
}
