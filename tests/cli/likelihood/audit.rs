//! Forged likelihoods.

use std::fs;

use serde_json::{Value, json};

use super::{CLOZE, PERPLEXITY, letters, number, space};
use crate::support::{self, assert_has, files_in};
use crate::workspace::Workspace;

const REPLAY: &str = "verify o --artifacts . --replay 40 --replay-seed 1 --threads 1";

type Edit = fn(&mut Value);

/// Changes every attempt of `Q4_0.gguf`, and has Burette grade and seal the result.
fn forge(space: &Workspace, run: &str, edit: impl Fn(&mut Value)) {
    let forged = space.lock("o")["artifacts"][0]["sha256"].clone();
    for file in files_in(&space.path("o/attempts")) {
        let mut attempts = support::records(&file);
        attempts
            .iter_mut()
            .filter(|attempt| attempt["artifact_sha256"] == forged)
            .for_each(&edit);
        fs::write(
            &file,
            String::from_iter(attempts.iter().map(|attempt| format!("{attempt}\n"))),
        )
        .unwrap();
        support::claim_check(&file);
    }
    fs::remove_file(space.path("o/SHA256SUMS")).unwrap();
    space
        .process(&format!("{run} --no-generate"))
        .output()
        .unwrap();
}

fn scale(values: &mut Value, factor: f64) {
    *values = values
        .as_array()
        .unwrap()
        .iter()
        .map(|value| number(value) * factor)
        .collect();
}

#[test]
fn likelihoods_that_were_improved_pass_every_hash_and_fail_the_replay() {
    let edits: [(&str, Edit, &str); 4] = [
        (
            PERPLEXITY,
            |attempt| scale(&mut attempt["scored"][0]["logprobs"], 0.99),
            "`bits_per_byte` on the replayed items",
        ),
        (
            PERPLEXITY,
            |attempt| attempt["scored"][0]["logprobs"][3] = json!(-0.01),
            "that the artifact does not give",
        ),
        (
            PERPLEXITY,
            |attempt| scale(&mut attempt["scored"][0]["kl"], 0.2),
            "`kl` on the replayed items",
        ),
        (
            CLOZE,
            |attempt| {
                drop(
                    attempt["scored"][0]["logprobs"]
                        .as_array_mut()
                        .unwrap()
                        .pop(),
                )
            },
            "the tokens of its options",
        ),
    ];
    for (flags, edit, finding) in edits {
        let space = space(12);
        let run = format!("run --model Q4_0.gguf --baseline a.gguf {flags} --out o");
        space.exits(0, &run);
        space.exits(
            0,
            &format!("{REPLAY} --data text.txt --strict")
                .replace("text.txt", flags.split(' ').nth(1).unwrap()),
        );
        forge(&space, &run, edit);
        space.exits(0, "verify o");
        assert_has(&space.exits(1, REPLAY).out, &[finding]);
    }
}

#[test]
fn impossible_likelihoods_are_never_graded() {
    let edits: [Edit; 3] = [
        |attempt| attempt["scored"][0]["logprobs"][0] = json!(2.0),
        |attempt| attempt["scored"][0]["logprobs"] = json!([-1.0]),
        |attempt| attempt["scored"] = json!([]),
    ];
    for edit in edits {
        let space = space(0);
        let run = format!("run --model Q4_0.gguf {PERPLEXITY} --out o");
        space.exits(0, &run);
        forge(&space, &run, edit);
        assert_has(&space.exits(2, &run).err, &["cannot read item"]);
        assert_has(&space.exits(1, "verify o").out, &["cannot read item"]);
    }
}

#[test]
fn another_text_is_not_the_locks() {
    let space = space(0);
    space.exits(0, &format!("run --model a.gguf {PERPLEXITY} --out o"));
    assert_has(
        &space.exits(0, "verify o --data text.txt").out,
        &["--artifacts can cut its windows again"],
    );
    space.write("text.txt", letters(8, 800));
    assert_has(
        &space.exits(1, "verify o --data text.txt").out,
        &["none of the lock's datasets"],
    );
}

#[test]
#[ignore = "needs python3"]
fn the_documented_hashes_are_those_of_options_shots_and_windows() {
    let space = space(9);
    for (out, flags) in [
        ("o", format!("{CLOZE} --shots 2")),
        ("p", PERPLEXITY.into()),
        ("q", "--dataset quiz.jsonl --grader choice --shots 1".into()),
    ] {
        space.exits(
            0,
            &format!(
                "lock --model a.gguf {} --out {out}",
                flags.replace("--threads 1", "")
            ),
        );
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/recompute_hashes.py");
        assert_cmd::Command::new("python3")
            .arg(script)
            .arg(space.path(out))
            .assert()
            .success();
    }
}
