//! `--grader cmd:PROGRAM` and `--grader none`, and the attempts as flat lines.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::artifacts::tiny::Tiny;
use crate::support::{assert_has, data, exits, json_lines};
use crate::workspace::{SEVENS, Workspace};

const RUN: &str = "run --model a.gguf --dataset facts.jsonl --out o";

/// Its model says "oak, fir".
fn with_facts() -> Workspace {
    let space = Workspace::new(0);
    space.model(
        "a.gguf",
        Tiny {
            says: Some("oak, fir".into()),
            ..Tiny::default()
        },
    );
    let rows = [
        json!({"id": "t1", "prompt": "Name trees.", "keywords": ["oak", "fir"], "level": 1}),
        json!({"id": "t2", "prompt": "Name more.", "keywords": ["oak", "elm"], "level": 2}),
    ];
    space.write(
        "facts.jsonl",
        String::from_iter(rows.map(|row| format!("{row}\n"))),
    );
    space
}

/// A shell script that leaves a line in `starts` each time that it starts.
fn program(space: &Workspace, body: &str) {
    space.write(
        "grade.sh",
        format!(
            "#!/bin/sh\necho >> '{}'\n{body}\n",
            space.path("starts").display()
        ),
    );
    fs::set_permissions(space.path("grade.sh"), fs::Permissions::from_mode(0o755)).unwrap();
}

const HALF: &str = r#"while read -r line; do echo '{"score": 0.5}'; done"#;

#[test]
#[ignore = "needs python3"]
fn the_example_grader_scores_by_the_items_own_columns() {
    let space = with_facts();
    fs::copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/examples/keywords_grader.py"),
        space.path("k.py"),
    )
    .unwrap();
    space.exits(0, &format!("{RUN} --grader cmd:k.py"));
    let row = &space.records("o/quality.jsonl")[0];
    assert_eq!(
        (&row["score"], &row["grader"]),
        (&json!(0.75), &json!("cmd"))
    );
    assert_has(
        &space.exits(0, "show o --item t2").out,
        &["missing: elm", "source id t2"],
    );
}

#[test]
fn a_program_starts_once_and_never_from_a_folder() {
    let space = with_facts();
    space.model("b.gguf", Tiny::default());
    program(&space, HALF);
    let run = format!("{RUN} --model b.gguf --repeats 2 --max-tokens 16 --grader cmd:grade.sh");
    space.exits(0, &run);
    let rows = space.records("o/quality.jsonl");
    assert_eq!((rows.len(), &rows[1]["score"]), (2, &json!(0.5)));
    space.exits(0, &run);
    assert_has(&space.exits(0, "verify o").out, &["taken on trust"]);
    assert_has(
        &space.exits(0, "regrade o --out again").err,
        &["taken on trust"],
    );
    space.exits(0, "verify again");
    space.exits(0, "compare o --baseline a.gguf");
    space.exits(0, "show o");
    space.exits(2, "regrade o --out third --grader cmd:grade.sh");
    assert_eq!(space.read("starts"), "\n");

    program(&space, &HALF.replace("0.5", "1"));
    assert_has(&space.exits(0, &run).err, &["8 of 8 attempts are stored"]);
    let changed = space.records("o/quality.jsonl");
    assert_eq!(changed[0]["score"], 1.0);
    assert_ne!(changed[0]["protocol_sha256"], rows[0]["protocol_sha256"]);
}

#[test]
fn a_program_that_fails_gives_no_verdict_and_costs_no_attempt() {
    let space = with_facts();
    for (body, says) in [
        (r#"echo '{"score": 1}'; exit 3"#, "after 1 of 2 scores"),
        ("echo Loading", "line 1 of its output"),
        (r#"echo '{"score": 7}'"#, "not from 0 to 1"),
        (&format!("{HALF}; exit 1"), "it ended with"),
        (&format!("{HALF}; echo more"), "more lines"),
        ("exec sleep 60", "printed nothing for 1 seconds"),
    ] {
        program(&space, body);
        let mut run =
            assert_cmd::Command::from_std(space.process(&format!("{RUN} --grader cmd:grade.sh")));
        if body.contains("sleep") {
            run.env("BURETTE_GRADER_TIMEOUT", "1");
        }
        assert_has(&exits(2, &mut run).err, &[says, "the attempts are kept"]);
        assert!(space.records("o/verdicts").is_empty());
        assert_eq!(space.records("o/attempts").len(), 2);
    }
    program(&space, HALF);
    space.exits(0, &format!("{RUN} --grader cmd:grade.sh --no-generate"));
    assert_eq!(space.records("o/quality.jsonl")[0]["score"], 0.5);
    assert_has(
        &space.exits(2, &format!("{RUN} --grader cmd:absent")).err,
        &["neither a file nor a program"],
    );
}

#[test]
fn no_grader_gives_attempts_that_can_be_graded_later() {
    let space = Workspace::new(3);
    space.model(
        "a.gguf",
        Tiny {
            says: Some("7".into()),
            ..Tiny::default()
        },
    );
    space.exits(
        0,
        "run --model a.gguf --dataset sevens.jsonl --grader none --out o",
    );
    assert!(space.records("o/quality.jsonl").is_empty());
    space.exits(0, "verify o");
    let lines = json_lines(&space.exits(0, "export o --format attempts").out);
    assert_eq!(
        (lines.len(), &lines[0]["response"], &lines[0]["correct"]),
        (3, &json!("7"), &Value::Null)
    );
    space.exits(0, "regrade o --grader math --out graded");
    assert_eq!(space.records("graded/quality.jsonl")[0]["score"], 1.0);
}

#[test]
fn exported_attempts_are_flat_and_keep_their_source_through_grade() {
    let space = Workspace::new(0);
    space.model(
        "a.gguf",
        Tiny {
            says: Some("7".into()),
            ..Tiny::default()
        },
    );
    space.write(
        "sevens.jsonl",
        json!({"id": "s9", "prompt": "9-2?", "gold": "7", "tags": ["sums"], "level": 2})
            .to_string(),
    );
    space.exits(
        0,
        &format!("run --model a.gguf {SEVENS} --repeats 2 --out o"),
    );
    space.exits(0, "export o --format attempts --out flat.jsonl");
    let lines = space.records("flat.jsonl");
    let expected = json!({
        "artifact": "a.gguf", "attempt": 1, "temperature": 0.6, "source_id": "s9", "response": "7",
        "correct": true, "stop": "eos", "item_level": 2, "item_tags": "[\"sums\"]",
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&lines[1][key], value, "{key}");
    }
    assert!(
        lines[1]
            .as_object()
            .unwrap()
            .values()
            .all(|value| !value.is_array() && !value.is_object())
    );
    let graded = json_lines(
        &space
            .exits(0, "grade --grader exact --keep-columns flat.jsonl")
            .out,
    );
    assert_eq!(
        (&graded[0]["id"], &graded[0]["item"]["item_level"]),
        (&json!("s9"), &json!(2))
    );
}

#[test]
#[ignore = "needs BURETTE_TEST_DATA"]
fn withheld_text_reaches_no_note_no_export_and_no_program() {
    let space = Workspace::new(0);
    fs::copy(data("choice/gpqa-layout.csv"), space.path("g.csv")).unwrap();
    space.write("g.toml", "file = 'g.csv'\ntext = 'stored'");
    let job = "--model a.gguf --dataset g.toml --max-tokens 4 --out o";
    let locked = space.exits(0, &format!("lock {job}")).err;
    assert_has(&locked, &["withheld although"]);
    space.exits(0, &format!("run {job}"));
    let all = locked
        + &space.exits(0, "export o --format attempts").out
        + &json!(space.records("o/datasets")).to_string();
    for row in csv::Reader::from_path(space.path("g.csv"))
        .unwrap()
        .deserialize()
    {
        let row: std::collections::BTreeMap<String, String> = row.unwrap();
        assert!(!all.contains(&String::from_iter(row["Question"].trim().chars().take(20))));
    }
    program(&space, HALF);
    assert_has(
        &space
            .exits(2, &format!("lock {job} --grader cmd:grade.sh"))
            .err,
        &["withheld"],
    );
}
