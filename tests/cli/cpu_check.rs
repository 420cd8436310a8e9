//! The CPU's check of attempts before they become results. `engine/vulkan.rs` has it check a GPU.
#![cfg(feature = "engine")]

use std::fs;

use serde_json::{Value, json};

use crate::artifacts::tiny::overflowing;
use crate::support::{assert_has, files_in, records};
use crate::workspace::{SEVENS, Workspace};

const TEXT: &str = "--dataset starter-text --window 64 --limit 6";

/// Leaves `o` as a faulty back end would have: with every attempt, and no result yet.
fn spoil(space: &Workspace, change: impl Fn(&mut Value)) {
    let file = files_in(&space.path("o/attempts")).remove(0);
    let mut attempts = records(&file);
    attempts.iter_mut().for_each(change);
    fs::write(
        file,
        String::from_iter(attempts.iter().map(|it| format!("{it}\n"))),
    )
    .unwrap();
    for name in ["SHA256SUMS", "quality.jsonl", "quality.csv"] {
        fs::remove_file(space.path("o").join(name)).unwrap();
    }
    fs::remove_dir_all(space.path("o/verdicts")).unwrap();
}

fn square_probabilities(attempt: &mut Value) {
    for logprob in attempt["scored"][0]["logprobs"].as_array_mut().unwrap() {
        *logprob = json!(2.0 * logprob.as_f64().unwrap());
    }
}

fn write_other_tokens(attempt: &mut Value) {
    (attempt["tokens"], attempt["response"]) = (json!([122; 24].to_vec()), json!("z".repeat(24)));
    attempt["stop"] = json!("length");
}

#[test]
fn wrong_numbers_are_blamed_on_the_back_end_and_kept_but_never_as_results() {
    let generated = format!("{SEVENS} --max-tokens 24");
    for (flags, change) in [
        (TEXT, square_probabilities as fn(&mut Value)),
        (&generated, write_other_tokens),
    ] {
        let space = Workspace::new(6);
        let run = format!("run --model a.gguf {flags} --threads 1 --out o");
        space.exits(0, &run);
        let honest = space.records("o/quality.jsonl");
        assert_eq!(honest[0]["cpu_check"], "passed");
        spoil(&space, change);
        let refused = space.exits(2, &format!("{run} --no-generate"));
        assert_has(
            &refused.err,
            &[
                "the back end CPU is at fault, and not the file",
                "rejected/",
            ],
        );
        assert!(!space.path("o/SHA256SUMS").exists());
        assert!(space.records("o/attempts").is_empty() && space.records("o/verdicts").is_empty());
        let kept = walkdir::WalkDir::new(space.path("o/rejected")).into_iter();
        let kept = kept.map(|entry| entry.unwrap().into_path());
        let kept = kept.filter(|path| path.extension().is_some_and(|end| end == "jsonl"));
        assert_eq!(kept.flat_map(|path| records(&path)).count(), 6);

        space.exits(0, &run);
        assert_eq!(space.records("o/quality.jsonl"), honest);
        space.exits(0, "verify o --artifacts . --replay 6");
    }
}

#[test]
fn each_shard_checks_its_own_attempts_so_that_the_merge_needs_no_model() {
    let space = Workspace::new(6);
    let run = format!("run --model a.gguf {SEVENS} --max-tokens 12 --threads 1 --out o");
    for shard in ["1/2", "2/2"] {
        space.exits(0, &format!("{run} --shard {shard}"));
    }
    space.exits(0, &format!("{run} --no-generate"));
    assert_eq!(space.records("o/quality.jsonl")[0]["cpu_check"], "passed");
}

#[test]
fn attempts_that_no_engine_here_made_are_marked_as_not_checked() {
    let space = Workspace::new(2);
    let arguments = ["--model", "a.gguf", "--dataset", "sevens.jsonl"].map(|word| match word {
        flag if flag.starts_with("--") => flag.into(),
        name => space.path(name),
    });
    let arguments = [&arguments[..], &["--grader=math".into()]].concat();
    crate::support::fabricate(&space.path("o"), &arguments, |_, _, _, _| "7".into());
    assert_eq!(
        space.records("o/quality.jsonl")[0]["cpu_check"],
        "not_checked"
    );
}

#[test]
fn an_overflow_in_f16_is_named_with_its_remedy() {
    let space = Workspace::new(0);
    overflowing().write(space.path("a.gguf"));
    for (kind, code) in [("F16", 2), ("BF16", 0)] {
        space.exits(0, &format!("quantize a.gguf --to {kind} --out {kind}.gguf"));
        let printed = space.exits(
            code,
            &format!("run --model {kind}.gguf {TEXT} --out {kind}"),
        );
        if code == 2 {
            assert_has(&printed.err, &["activations overflow F16", "--to BF16"]);
            assert!(!printed.err.contains("download") && !printed.err.contains("at fault"));
        }
    }
}
