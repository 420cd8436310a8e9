//! `export`, read back by the tools of those who publish.

use serde_json::{Value, json};

use super::run::{Run, python, text};
use crate::artifacts::tiny::Tiny;
use crate::support::{self, assert_has, exits};

const HOSTILE: &str = "../..\\ \"|<b>: *x\u{85}é𝄞 #";

/// A run of two items of a set that is published on Hugging Face, by a model with a hostile name.
fn published() -> Run {
    let run = Run::new();
    run.model(
        "x.gguf",
        Tiny {
            name: HOSTILE.into(),
            ..Tiny::default()
        },
    );
    let pins = format!(
        "repo = 'org/sevens'\nrevision = '{}'\nsha256 = '{}'",
        "a".repeat(40),
        run.sha256("sevens.jsonl")
    );
    run.write(
        "card.toml",
        format!("{pins}\nfile = 'sevens.jsonl'\ngrader = 'math'\n"),
    );
    let path = |flag: &str, name: &str| format!("--{flag}={}", run.path(name).display());
    let arguments = [
        path("model", "x.gguf"),
        path("dataset", "card.toml"),
        path("data", "sevens.jsonl"),
        "--limit=2".into(),
    ];
    support::fabricate(&run.path("p"), &arguments, |_, _, item, _| {
        format!("\\boxed{{{}}}", item + 7)
    });
    run
}

#[test]
fn a_model_card_gives_each_score_with_its_interval_protocol_and_file_hash() {
    let run = Run::new();
    let card = run.exits(0, "export o --format model-card").out;
    for row in run.records("o/quality.jsonl") {
        let [score, low, high] =
            ["score", "ci_low", "ci_high"].map(|key| row[key].as_f64().unwrap());
        let (name, protocol) = (text(&row["artifact"]), &text(&row["protocol_sha256"])[..12]);
        let line = format!(
            "| {name} | F32 | 32.00 | sevens | {score:.3} | {low:.3} to {high:.3} | all 4 items | {protocol} |\n"
        );
        assert_has(&card, &[&line, text(&row["artifact_sha256"])]);
    }
    run.exits(0, "export o --format model-card --artifact b --out card.md");
    assert!(run.read("card.md").contains("b.gguf") && !run.read("card.md").contains("a.gguf"));
}

#[test]
fn a_subset_is_never_exported_as_a_full_score() {
    let run = published();
    for (format, mark) in [
        ("hf", "default_subset_2"),
        ("model-card", "| subset of 2 of 4 items |"),
        ("eee", "card_subset_2"),
    ] {
        assert_has(
            &run.exits(0, &format!("export p --format {format}")).out,
            &[mark],
        );
    }
}

#[test]
fn a_changed_folder_and_one_without_rows_are_not_exported() {
    let run = Run::new();
    run.edit_lines("quality.jsonl", |rows| rows[0]["score"] = json!(1.0));
    assert_has(
        &run.exits(2, "export o --format hf").err,
        &["has changed since it was finished"],
    );
    run.exits(0, "lock --model a.gguf --dataset starter-if --out p");
    assert_has(&run.exits(2, "export p --format eee").err, &["has no row"]);
}

#[test]
#[ignore = "needs python3 with huggingface_hub"]
fn hugging_faces_parser_reads_the_eval_results() {
    let run = published();
    let parsed = |out: &str| -> (Value, String) {
        let printed = run.exits(0, &format!("export {out} --format hf"));
        let entries = exits(0, python("tests/cli/audit/hub.py").write_stdin(printed.out)).out;
        (serde_json::from_str(&entries).unwrap(), printed.err)
    };
    let (entries, warnings) = parsed("p");
    let keys = ["dataset_id", "dataset_revision", "task_id", "value"];
    assert_eq!(
        json!(keys.map(|key| &entries[0][key])),
        json!(["org/sevens", "a".repeat(40), "default_subset_2", 0.5])
    );
    assert_has(text(&entries[0]["notes"]), &[&run.sha256("x.gguf")]);
    assert_eq!(warnings, "");

    let name = "a: \"b\" #é𝄞\\.gguf";
    std::fs::rename(run.path("x.gguf"), run.path(name)).unwrap();
    let arguments = [
        format!("--model={}", run.path(name).display()),
        "--dataset=starter-math".into(),
    ];
    support::fabricate(&run.path("q"), &arguments, |_, _, _, _| String::new());
    let (entries, warnings) = parsed("q");
    assert!(text(&entries[0]["notes"]).starts_with(name));
    assert_has(&warnings, &["names no Hugging Face repository"]);
}

#[test]
#[ignore = "needs python3 with every-eval-ever"]
fn every_eval_evers_validator_accepts_the_records_without_a_warning() {
    let (run, example) = (published(), Run::example());
    let validate = |code, files: &str| {
        let mut python = assert_cmd::Command::new("python3");
        exits(
            code,
            python
                .args(["-m", "every_eval_ever.validate"])
                .args(files.replace("store/", "").lines())
                .current_dir(run.path("store")),
        );
    };
    let mut files = String::new();
    for folder in [run.path("o"), run.path("p"), example.path("o")] {
        let mut export = support::burette();
        export
            .arg("export")
            .arg(folder)
            .args(["--format", "eee", "--out", "store"]);
        files += &exits(0, export.current_dir(run.path(""))).out;
    }
    assert!(
        files
            .lines()
            .all(|file| file.starts_with("store/data/burette/") && !file.contains("../")),
        "{files}"
    );
    validate(0, &files);

    let first = files.lines().next().unwrap();
    let mut record = support::json_file(&run.path(first));
    let (score, row) = (
        &mut record["evaluation_results"][0]["score_details"],
        &run.records("o/quality.jsonl")[0],
    );
    assert_eq!(score["score"], row["score"]);
    assert_eq!(
        score["uncertainty"]["confidence_interval"]["lower"],
        row["ci_low"]
    );
    score["score"] = json!("high");
    run.write(first, record.to_string());
    validate(1, first);
}
