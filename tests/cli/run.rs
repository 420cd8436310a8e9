//! `run`: rows, checks before generation, shards and early stops.
#![cfg(feature = "engine")]

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::artifacts::tiny::Tiny;
use crate::support::{self, assert_has, burette, exits};
use crate::workspace::{SEVENS, Workspace};

fn saying(text: &str) -> Tiny {
    Tiny {
        says: Some(text.into()),
        ..Tiny::default()
    }
}

#[test]
fn real_quants_get_rows_keyed_to_their_bytes() {
    let out = tempfile::tempdir().unwrap();
    let models = ["Q8_0", "Q4_K_M"].map(support::model);
    let mut command = burette();
    command.args(
        "run --dataset starter-choice --limit 4 --repeats 2 --max-tokens 12 --threads 1".split(' '),
    );
    for model in &models {
        command.arg("--model").arg(model);
    }
    let printed = exits(0, command.arg("--out").arg(out.path()));
    assert_has(&printed.out, &["starter-choice", "Q4_K_M", "6.17"]);
    assert_has(&printed.err, &["8/8 attempts", "tokens/s", "score"]);
    let rows = support::records(&out.path().join("quality.jsonl"));
    assert_eq!(rows[0]["protocol_sha256"], rows[1]["protocol_sha256"]);
    for (row, model) in rows.iter().zip(&models) {
        assert_eq!(
            row["artifact_sha256"],
            hex::encode(Sha256::digest(fs::read(model).unwrap()))
        );
        assert_eq!((&row["items"], &row["attempts"]), (&json!(4), &json!(8)));
        assert!(row["score"].as_f64().unwrap() > 0.0, "{row}");
    }
    let columns = "artifact_sha256,artifact,model,quant,bits_per_weight,size_bytes,dataset,dataset_sha256,grader,\
        thinking,protocol_sha256,manifest_sha256,metric,score,ci_low,ci_high,items,attempts,truncated,mean_tokens,measured_on,engine,";
    assert!(
        fs::read_to_string(out.path().join("quality.csv"))
            .unwrap()
            .starts_with(columns)
    );
}

#[test]
fn a_row_counts_thinking_truncation_and_missing_answers() {
    let space = Workspace::new(5);
    space.model("a.gguf", saying("<think>3</think>\\boxed{7}"));
    let figures = ["score", "thought", "truncated", "no_answer", "mean_tokens"];
    for (max_tokens, expected) in [
        (40, [1.0, 1.0, 0.0, 0.0, 13.0]),
        (2, [0.0, 1.0, 1.0, 1.0, 2.0]),
    ] {
        space.exits(0, &format!("run --model a.gguf {SEVENS} --threads 1 --repeats 3 --max-tokens {max_tokens} --out {max_tokens}"));
        let row = &space.records(&format!("{max_tokens}/quality.jsonl"))[0];
        assert_eq!(figures.map(|name| row[name].as_f64().unwrap()), expected);
        let width = row["ci_high"].as_f64().unwrap() - row["ci_low"].as_f64().unwrap();
        assert!(
            width > 0.4,
            "five items, however often repeated, leave a wide interval: {row}"
        );
    }
}

#[test]
fn the_same_command_gives_the_same_bytes() {
    let space = Workspace::new(12);
    for out in ["o", "p"] {
        space.exits(
            0,
            &format!(
                "run --model a.gguf {SEVENS} --threads 1 --repeats 3 --max-tokens 60 --out {out}"
            ),
        );
    }
    assert_has(
        &space.read("o/SHA256SUMS"),
        &["attempts/", "verdicts/", "quality.csv"],
    );
    assert_eq!(space.read("o/SHA256SUMS"), space.read("p/SHA256SUMS"));
}

#[test]
fn bad_files_prompts_and_thinking_modes_are_named_before_anything_is_generated() {
    let space = Workspace::new(3);
    let whole = fs::read(space.path("a.gguf")).unwrap();
    space.write("cut.gguf", &whole[..whole.len() - 100]);
    space.write(
        "text.gguf",
        "no model at all, though long enough for a header",
    );
    space.model(
        "short.gguf",
        Tiny {
            context: 16,
            ..Tiny::default()
        },
    );
    let faults: [(&str, &[&str]); 6] = [
        ("--model missing.gguf", &["missing.gguf"]),
        ("--model cut.gguf", &["cut.gguf"]),
        ("--model text.gguf", &["text.gguf", "GGUF"]),
        (
            "--model short.gguf",
            &["short.gguf", "3 of the prompts do not fit", "trained"],
        ),
        ("--context 20", &["do not fit", "raise `context`"]),
        ("--thinking off", &["a.gguf", "native"]),
    ];
    for (flags, parts) in faults {
        // Beside a sound artifact, one whose prompts fail would only be set aside.
        let model = if flags.contains("short") {
            ""
        } else {
            "--model a.gguf"
        };
        let printed = space.exits(
            2,
            &format!("run {model} {flags} {SEVENS} --max-tokens 8 --out o"),
        );
        assert_has(&printed.err, parts);
        assert!(!space.path("o/attempts").exists(), "{flags}");
    }
}

#[test]
fn gpqa_text_never_reaches_the_run_folder() {
    let space = Workspace::new(1);
    space.write(
        "set.csv",
        "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\n\
         Which quokka sings?,quokka one,quokka two,quokka three,quokka four\n",
    );
    space.exits(
        0,
        "run --model a.gguf --dataset set.csv --grader choice --threads 1 --max-tokens 8 --out o",
    );
    assert_eq!(space.records("o/verdicts").len(), 1);
    for entry in walkdir::WalkDir::new(space.path("o")) {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        assert!(!text.contains("quokka"), "{text}");
    }
}

#[test]
fn a_file_name_stays_text_in_the_csv() {
    let space = Workspace::new(1);
    fs::rename(space.path("a.gguf"), space.path("=1+1.gguf")).unwrap();
    space.exits(
        0,
        &format!("run --model =1+1.gguf {SEVENS} --threads 1 --max-tokens 2 --out o"),
    );
    assert_has(&space.read("o/quality.csv"), &[",'=1+1.gguf,"]);
}

#[test]
fn shards_share_a_folder_and_load_few_artifacts() {
    let space = Workspace::new(9);
    space.model("b.gguf", Tiny::seeded(9));
    let run = format!(
        "run --model a.gguf --model b.gguf {SEVENS} --threads 1 --repeats 2 --max-tokens 20 --out o"
    );
    let start = |shard| {
        space
            .process(&format!("{run} --shard {shard}/3"))
            .stderr(std::process::Stdio::piped())
            .spawn()
            .unwrap()
    };
    let [first, third] = [start(1), start(3)].map(|child| child.wait_with_output().unwrap());
    assert!(first.status.success() && third.status.success());
    assert!(!String::from_utf8_lossy(&first.stderr).contains("b.gguf"));
    assert!(!String::from_utf8_lossy(&third.stderr).contains("a.gguf"));
    assert_has(
        &space.exits(0, "status o").out,
        &["12/18", "0 of 2 evals finished; 24 of 36"],
    );
    assert_has(
        &space.exits(2, &format!("{run} --no-generate")).err,
        &["12 of 36 attempts are missing"],
    );
    assert!(
        !space.path("o/quality.csv").exists(),
        "an unfinished eval has no row"
    );
    assert_has(
        &space.exits(2, &format!("{run} --shard 2/3 --limit 3")).err,
        &["items: 9 ≠ 3"],
    );
    assert_has(
        &space.exits(0, &format!("{run} --shard 1/3")).err,
        &["0 new attempts"],
    );
    assert_has(
        &space.exits(0, &format!("{run} --shard 2/3")).err,
        &["12 new attempts"],
    );
    assert_has(&space.exits(0, &run).err, &["36 of 36 attempts are stored"]);
    assert_eq!(support::files_in(&space.path("o/attempts")).len(), 2);
    assert_eq!(space.records("o/attempts").len(), 36);
    assert_has(
        &space.exits(2, &format!("{run} --shard 0/3")).err,
        &["from 1 to N"],
    );
}

#[test]
fn until_decided_stops_a_broken_artifact_and_its_row_never_passes_for_a_full_one() {
    let space = Workspace::new(200);
    space.model("good.gguf", saying("\\boxed{7}"));
    space.model("broken.gguf", saying("\\boxed{8}"));
    let run = format!(
        "run --model broken.gguf --model good.gguf {SEVENS} --threads 1 --parallel 4 --max-tokens 20 --out o"
    );
    let gated = format!("{run} --baseline good.gguf --until-decided");
    let printed = space.exits(1, &gated);
    assert_has(&printed.out, &["PARTIAL", "fail"]);
    let rows = space.records("o/quality.jsonl");
    assert_eq!(
        (&rows[0]["partial"], &rows[1]["partial"]),
        (&json!(true), &json!(false))
    );
    assert_ne!(rows[0]["protocol_sha256"], rows[1]["protocol_sha256"]);
    assert!(space.records("o/attempts").len() < 240);
    assert!(!space.exits(1, &gated).err.contains("to generate"));
    assert_eq!(space.records("o/quality.jsonl"), rows);

    space.exits(0, &run);
    let rows = space.records("o/quality.jsonl");
    assert_eq!(
        (&rows[0]["partial"], &rows[0]["items"]),
        (&json!(false), &json!(200))
    );
    space.exits(1, &gated);
    assert_eq!(
        space.records("o/quality.jsonl"),
        rows,
        "a finished row is never cut back"
    );
}

#[test]
fn until_decided_passes_an_unharmed_artifact_or_says_that_it_cannot_tell() {
    let space = Workspace::new(100);
    space.model("good.gguf", saying("\\boxed{7}"));
    space.model("same.gguf", saying("\\boxed{07}"));
    let run = format!(
        "run --model good.gguf --model same.gguf {SEVENS} --threads 1 --max-tokens 20 --baseline good.gguf --until-decided"
    );
    assert_has(
        &space.exits(0, &format!("{run} --max-drop 0.2 --out o")).out,
        &["PARTIAL", "pass"],
    );
    assert_has(
        &space.exits(3, &format!("{run} --limit 10 --out p")).out,
        &["undecided"],
    );
}

#[test]
fn auto_thinks_where_the_template_has_the_switch_and_runs_where_it_has_none() {
    let space = Workspace::new(1);
    let switched = format!(
        "{}{{% if enable_thinking %}}<think>{{% endif %}}",
        crate::artifacts::tiny::CHATML
    );
    space.model(
        "b.gguf",
        Tiny {
            template: Some(switched),
            ..Tiny::default()
        },
    );
    for (model, mode, start) in [
        ("a", "auto", "answer"),
        ("b", "auto", "thinking"),
        ("b", "native", "answer"),
    ] {
        space.exits(0, &format!("run --model {model}.gguf {SEVENS} --thinking {mode} --max-tokens 4 --out {model}{mode}"));
        assert_eq!(
            space.records(&format!("{model}{mode}/attempts"))[0]["start"],
            start
        );
    }
}
