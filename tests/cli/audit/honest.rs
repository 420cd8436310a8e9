//! What `verify` says of folders that nobody has forged.

use std::fs;

use serde_json::{Value, json};

use super::run::{LOCK, Run, contents, json_sha256, text};
use crate::support::{self, assert_has};
use crate::workspace::{SEVENS, Workspace};

const EVIDENCE: &str = "--artifacts . --data sevens.jsonl";

#[test]
fn an_honest_run_holds_in_every_check_and_is_left_as_it_was() {
    let run = Run::new();
    let before = contents(&run.path(""));
    let findings = run.findings(0, &format!("o {EVIDENCE} --strict"));
    assert_eq!(findings["conclusion"], "verified");
    let held = [
        "files",
        "lock",
        "items",
        "attempts",
        "verdicts",
        "rows",
        "artifacts",
        "data",
    ];
    assert_eq!(
        held.map(|check| findings[check]["held"].clone()),
        [9, 2, 4, 16, 16, 2, 2, 1]
    );
    assert_eq!(findings["replay"]["status"], "skipped");
    assert_eq!(contents(&run.path("")), before);
}

#[test]
fn what_was_not_checked_never_reads_as_a_pass_and_fails_a_strict_audit() {
    let run = Run::new();
    let printed = run.exits(0, "verify o").out;
    assert_has(
        &printed,
        &[
            "NOT CHECKED  artifacts",
            "a.gguf: give its folder with --artifacts",
            "INCOMPLETE",
        ],
    );
    assert!(!printed.contains("Verified"));
    assert_eq!(run.findings(1, "o --strict")["conclusion"], "incomplete");

    fs::remove_file(run.path("b.gguf")).unwrap();
    let artifacts = &run.findings(1, &format!("o {EVIDENCE} --strict"))["artifacts"];
    assert_eq!(
        (&artifacts["status"], &artifacts["held"]),
        (&json!("unchecked"), &json!(1))
    );
}

#[test]
fn the_folder_may_move_its_artifacts_be_renamed_and_its_data_be_saved_another_way() {
    let run = Run::new();
    fs::rename(run.path("o"), run.path("moved")).unwrap();
    fs::create_dir(run.path("models")).unwrap();
    fs::rename(run.path("a.gguf"), run.path("models/renamed.GGUF")).unwrap();
    run.write(
        "copy.jsonl",
        format!("\u{feff}{}", run.read("sevens.jsonl").replace('\n', "\r\n")),
    );
    let printed = run
        .exits(0, "verify moved --artifacts . --data copy.jsonl --strict")
        .out;
    assert_has(
        &printed,
        &[
            "renamed.GGUF: is the lock's a.gguf",
            "has the items of sevens in other bytes",
        ],
    );
}

#[test]
fn a_regraded_run_and_an_imported_one_verify() {
    let run = Run::new();
    run.exits(0, "regrade o --grader exact --out regraded");
    run.exits(0, &format!("verify regraded {EVIDENCE} --strict"));

    for (out, sha256, code) in [
        ("keyed", Some(run.sha256("a.gguf")), 0),
        ("unkeyed", None, 1),
    ] {
        let descriptor = json!({"type": "gguf_text", "path": "a.gguf", "sha256": sha256});
        let completions = json!([{"id": run.item(0), "completion": "\\boxed{7}"}]);
        let payload =
            json!({"model_descriptor": descriptor.to_string(), "completions": completions});
        run.write("payload.json", payload.to_string());
        run.exits(0, &format!("regrade payload.json {SEVENS} --out {out}"));
        let findings = run.findings(code, &format!("{out} {EVIDENCE} --strict"));
        assert_ne!(findings["conclusion"], "failed");
    }
}

#[test]
fn an_unfinished_run_fails_and_says_so() {
    let run = Run(Workspace::new(2));
    run.exits(0, &format!("lock --model a.gguf {SEVENS} --out o"));
    run.fails("o", &["SHA256SUMS", "not finished"]);
}

#[test]
fn what_is_no_run_or_no_evidence_is_an_error() {
    let run = Run::new();
    for (arguments, cause) in [
        (".", "is not a run folder"),
        ("nowhere", "is not a run folder"),
        ("o --artifacts nowhere", "nowhere does not exist"),
        ("o --data nowhere", "nowhere does not exist"),
        ("o --replay 5", "--artifacts"),
    ] {
        assert_has(&run.exits(2, &format!("verify {arguments}")).err, &[cause]);
    }
    run.replace(LOCK, "\"format_version\": 1", "\"format_version\": 2");
    run.reseal();
    assert_has(&run.exits(2, "verify o").err, &["install a newer Burette"]);
}

/// Makes `o` the run that version 0 of its grader would have written, had it given these verdicts.
fn date_back(run: &Run) {
    let mut lock = run.lock("o");
    let old = text(&lock["evals"][0]["protocol_sha256"]).to_owned();
    let mut protocol = lock["protocols"][&old].take();
    protocol["grader_version"] = json!(0);
    let new = json_sha256(&protocol);
    lock["protocols"] = json!({ &new: protocol });
    let mut pairs = Vec::new();
    for eval in lock["evals"].as_array_mut().unwrap() {
        eval["protocol_sha256"] = json!(new);
        pairs.push(json!({"artifact_sha256": eval["artifact_sha256"], "protocol_sha256": new}));
    }
    pairs.sort_by_key(Value::to_string);
    lock["manifest_sha256"] = json!(json_sha256(&json!({ "evals": pairs })));
    run.write("o/manifest.lock.json", lock.to_string());

    for file in support::files_in(&run.file("verdicts")) {
        fs::rename(
            &file,
            file.display().to_string().replace(&old[..12], &new[..12]),
        )
        .unwrap();
    }
    let changed = json!({"grader_version": 0, "protocol_sha256": new, "manifest_sha256": lock["manifest_sha256"]});
    run.edit_lines("quality.jsonl", |rows| {
        for row in rows {
            row.as_object_mut()
                .unwrap()
                .extend(changed.as_object().unwrap().clone());
        }
    });
    run.edit_csv(|_, column, cell| {
        changed
            .get(column)
            .map_or(cell.into(), |new| new.to_string().replace('"', ""))
    });
    run.reseal();
}

#[test]
fn an_older_grader_version_is_reported_as_that_with_the_verdicts_that_would_change() {
    let run = Run::new();
    date_back(&run);
    assert_has(
        &run.exits(0, "verify o").out,
        &["an older grader version", "0 of 8 verdicts would change"],
    );
    run.exits(1, &format!("verify o {EVIDENCE} --strict"));

    let run = Run::new();
    super::tamper::claim_a_third_item(&run);
    date_back(&run);
    let printed = run.exits(3, "verify o").out;
    let change = format!(
        "item {}, attempt 1: `correct` under this Burette's grader",
        run.item(2)
    );
    assert_has(
        &printed,
        &["2 of 8 verdicts would change", &change, "UNDECIDED"],
    );
    assert!(!printed.to_lowercase().contains("failed"), "{printed}");

    run.edit_lines("quality.jsonl", |rows| rows[0]["score"] = json!(1.0));
    run.reseal();
    run.fails("o", &["quality.jsonl, line 1", "`score`"]);
}

#[cfg(feature = "engine")]
#[test]
fn a_run_that_was_stopped_early_verifies_and_is_exported_as_partial() {
    use crate::artifacts::tiny::Tiny;

    let run = Run(Workspace::new(100));
    for (name, says) in [("good.gguf", "\\boxed{7}"), ("bad.gguf", "\\boxed{8}")] {
        run.model(
            name,
            Tiny {
                says: Some(says.into()),
                ..Tiny::default()
            },
        );
    }
    let job = format!("--model good.gguf --model bad.gguf {SEVENS} --threads 1 --max-tokens 20");
    run.exits(
        1,
        &format!("run {job} --baseline good.gguf --until-decided --out o"),
    );
    let printed = run.exits(0, &format!("verify o {EVIDENCE} --strict")).out;
    assert_has(&printed, &["bad.gguf on sevens was stopped after"]);
    assert_has(
        &run.exits(0, "export o --format hf").out,
        &["default_partial_", "NOT A FULL SCORE"],
    );
    assert_has(
        &run.exits(1, "diff o o").out,
        &["bad.gguf in A, which was stopped early"],
    );

    run.replace(&run.name_in("stops"), "fail", "pass");
    run.reseal();
    assert_has(
        &run.exits(1, &format!("verify o {EVIDENCE} --strict")).out,
        &["do not give that decision"],
    );
}
