//! The next release costs only what changed.

use std::fs;

use serde_json::{Value, json};

use super::{line, sha256};
use crate::artifacts::tiny::Tiny;
use crate::audit::run::Run;
use crate::support::assert_has;
use crate::workspace::Workspace;

const EVALS: &str = "max_tokens = 8\nsampler = 'model'\nlimit = 4\n\
    [[eval]]\ndataset = 'sevens.jsonl'\ngrader = 'math'\n[[eval]]\ndataset = 'starter-text'\nwindow = 32\nbaseline = 'F32'\n";

fn manifest(space: &Workspace, files: &[&str]) {
    let entries = files.iter().map(|file| {
        format!(
            "[[artifact]]\npath = '{file}'\nsha256 = '{}'\n",
            sha256(space, file)
        )
    });
    space.write("m.toml", format!("{EVALS}{}", String::from_iter(entries)));
}

/// The first release has F32 and Q8_0, and the manifest then gains Q4_0.
fn second_release() -> Workspace {
    let space = Workspace::new(4);
    space.exits(0, "quantize a.gguf --to Q8_0 --out q8.gguf");
    space.exits(0, "quantize a.gguf --to Q4_0 --out q4.gguf");
    manifest(&space, &["a.gguf", "q8.gguf"]);
    space.exits(0, "run m.toml --threads 1 --out one");
    manifest(&space, &["a.gguf", "q8.gguf", "q4.gguf"]);
    space
}

#[test]
fn only_a_new_file_is_generated_and_a_pinned_one_need_not_be_there() {
    let space = second_release();
    space.exits(0, "run m.toml --threads 1 --out afresh");
    fs::remove_file(space.path("q8.gguf")).unwrap();
    assert_has(&space.exits(2, "run m.toml --out two").err, &["q8.gguf"]);
    let printed = space.exits(0, "run m.toml --threads 1 --out two --reuse one");
    assert_has(
        &printed.err,
        &[
            "Reused 16 attempts of 2 artifact(s)",
            "q4.gguf: 8/8 attempts",
        ],
    );
    assert!(!printed.err.contains("a.gguf: ") && !printed.err.contains("were made by"));
    assert_eq!(
        space.read("two/SHA256SUMS"),
        space.read("afresh/SHA256SUMS")
    );
    assert_has(
        &space.exits(0, "run m.toml --out two").err,
        &["Nothing to generate"],
    );
    space.exits(0, "verify two");
    assert_has(
        &space
            .exits(2, "run m.toml --repeats 2 --out three --reuse one")
            .err,
        &["a pinned artifact lacks attempts", "q8.gguf"],
    );
}

#[test]
fn shards_make_only_what_cannot_be_reused() {
    let space = second_release();
    let made = ["1/2", "2/2"].map(|shard| {
        space
            .exits(
                0,
                &format!("run m.toml --out two --shard {shard} --reuse one"),
            )
            .err
    });
    assert!(made.iter().all(|notes| !notes.contains("q8.gguf: ")));
    space.exits(0, "run m.toml --out two --no-generate --reuse one");
}

#[test]
fn a_dry_run_counts_and_estimates_and_writes_nothing() {
    let space = second_release();
    let planned: Value = serde_json::from_str(
        &space
            .exits(
                0,
                "run m.toml --out two --dry-run --format json --reuse one",
            )
            .out,
    )
    .unwrap();
    assert!(!space.path("two").exists());
    let (total, earlier) = (&planned["total"], &space.records("one/quality.jsonl")[2]);
    assert_eq!(
        json!([total["reused"], total["to_generate"], total["tokens"]]),
        json!([
            16,
            8,
            (4.0 * earlier["mean_tokens"].as_f64().unwrap()) as u64
        ])
    );
    assert!(total["hours"].as_f64().unwrap() > 0.0 && total["disk_bytes"].as_u64().unwrap() > 1000);
    assert_eq!(
        line(
            &space.exits(0, "run m.toml --out two --dry-run").out,
            "total"
        ),
        "total 0 0 24 unknown unknown unknown"
    );
}

#[test]
fn nothing_is_reused_from_a_changed_or_unfinished_run_or_for_other_bytes_or_settings() {
    let run = Run::new();
    let job = "--model a.gguf --dataset sevens.jsonl --grader math --repeats 2";
    let reused = run
        .exits(0, &format!("run {job} --out same --no-generate --reuse o"))
        .err;
    assert_has(&reused, &["Reused 8 attempts", "were made by"]);
    run.exits(
        2,
        &format!("run {job} --seed 1 --out seed --no-generate --reuse o"),
    );
    assert_has(
        &run.exits(2, &format!("run {job} --out p --reuse seed")).err,
        &["is not finished"],
    );
    run.model("a.gguf", Tiny::seeded(5));
    run.exits(2, &format!("run {job} --out bytes --no-generate --reuse o"));
    run.write("o/quality.csv", "");
    assert_has(
        &run.exits(2, &format!("run {job} --out q --reuse o")).err,
        &["--reuse", "has changed since it was finished"],
    );
}
