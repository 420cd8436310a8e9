//! A fault of the file or the machine is never a score, and costs no other work.
#![cfg(feature = "engine")]

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::artifacts::tiny::{EOS, SHAPES, Tiny, TinyFile};
use crate::support::{assert_has, files_in};
use crate::workspace::{SEVENS, Workspace};

const FLAGS: &str = "--max-tokens 12 --threads 1 --out o";

fn scored(space: &Workspace) -> Value {
    let rows = space.records("o/quality.jsonl");
    rows.iter()
        .map(|row| json!([row["artifact"], row["dataset"]]))
        .collect()
}

#[test]
fn logits_that_are_not_numbers_end_their_eval_alone_and_spoil_no_attempt() {
    for (shape, poison) in SHAPES
        .into_iter()
        .zip([f32::NAN, f32::NAN, f32::INFINITY].into_iter().cycle())
    {
        let space = Workspace::new(8);
        // Only an item can bring in this token, since the model never writes it.
        let sound = Tiny {
            shape,
            bias: vec![(i32::from(b'#'), -50.0)],
            ..Tiny::default()
        };
        let mut spoiled = sound.gguf();
        spoiled.tensors[0].data[usize::from(b'#') * 64 * 4..][..4]
            .copy_from_slice(&poison.to_le_bytes());
        spoiled.write(space.path("nan.gguf"));
        space.model("a.gguf", sound);
        space.write(
            "marked.jsonl",
            json!({"prompt": "What is #7?", "gold": "7"}).to_string(),
        );
        let printed = space.exits(2, &format!("run --model nan.gguf --model a.gguf --dataset marked.jsonl {SEVENS} --parallel 1 {FLAGS}"));
        assert_has(
            &printed.err,
            &["error: nan.gguf is broken", "of marked are not finite"],
        );
        assert_eq!(
            scored(&space),
            json!([
                ["nan.gguf", "sevens"],
                ["a.gguf", "marked"],
                ["a.gguf", "sevens"]
            ])
        );
        let mut tokens = Vec::from_iter(
            space
                .records("o/attempts")
                .iter()
                .map(|attempt| attempt["tokens"].to_string()),
        );
        tokens.sort();
        tokens.dedup();
        assert!(
            tokens.len() <= 9,
            "{shape:?}: both files write the same for the eight clean items"
        );
        space.exits(3, "compare o --baseline nan --max-drop 0.5");
    }
}

#[test]
fn a_bad_artifact_is_set_aside_and_status_says_why() {
    let space = Workspace::new(3);
    space.model("c.gguf", Tiny::seeded(2));
    space.model(
        "base.gguf",
        Tiny {
            template: None,
            ..Tiny::default()
        },
    );
    let mut lacking = Tiny::seeded(1).gguf();
    lacking
        .tensors
        .retain(|tensor| tensor.name != "blk.1.ffn_up.weight");
    lacking.write(space.path("bad.gguf"));
    let run = format!(
        "run --model a.gguf --model bad.gguf --model base.gguf --model c.gguf {SEVENS} {FLAGS}"
    );
    let printed = space.exits(2, &run);
    assert_has(&printed.out, &["a.gguf", "c.gguf"]);
    assert_eq!(
        scored(&space),
        json!([["a.gguf", "sevens"], ["c.gguf", "sevens"]])
    );
    assert_has(
        &space.exits(0, "status o").out,
        &[
            "2 of 4 evals finished",
            "bad.gguf failed: ",
            "ffn_up",
            "base.gguf failed: ",
            "no chat template",
        ],
    );
    assert!(!space.path("o/SHA256SUMS").exists());

    space.model("bad.gguf", Tiny::seeded(1));
    assert_has(
        &space.exits(0, &run.replace("--model base.gguf", "")).err,
        &["6 of 9 attempts are stored already"],
    );
    assert!(!space.exits(0, "status o").out.contains("failed"));
    space.exits(0, "verify o");
}

#[test]
fn a_file_that_is_overwritten_while_it_runs_is_not_scored_under_its_old_hash() {
    let space = Workspace::new(2000);
    let [first, second] = [0, 1].map(|seed| {
        Tiny {
            seed,
            bias: vec![(EOS, -50.0)],
            ..Tiny::default()
        }
        .gguf()
        .bytes()
    });
    space.write("a.gguf", &first);
    let run =
        format!("run --model a.gguf {SEVENS} --max-tokens 40 --parallel 4 --threads 1 --out o");
    let mut child = space.process(&run).stderr(Stdio::piped()).spawn().unwrap();
    while files_in(&space.path("o/attempts"))
        .iter()
        .all(|file| file.metadata().unwrap().len() == 0)
    {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    File::options()
        .write(true)
        .open(space.path("a.gguf"))
        .unwrap()
        .write_all(&second)
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        &["a.gguf has changed since it was hashed"],
    );

    fs::write(space.path("a.gguf"), &first).unwrap();
    space.exits(0, &run);
    space.exits(0, "verify o --artifacts . --replay 2000 --threads 1");
}

/// Its long factors apply beyond a context of 256.
pub fn long_rope(long_factor: f32) -> crate::artifacts::gguf::Gguf {
    let mut file = Tiny {
        bias: vec![(EOS, -50.0)],
        ..Tiny::default()
    }
    .gguf();
    file.set("llama.rope.scaling.type", "longrope").set(
        "llama.rope.scaling.original_context_length",
        crate::artifacts::gguf::Value::U32(256),
    );
    file.add_f32("rope_factors_long.weight", &[16], &[long_factor; 16]);
    file.add_f32("rope_factors_short.weight", &[16], &[1.0; 16]);
    file
}

#[test]
fn the_protocols_context_chooses_longropes_factors_for_responses_alone() {
    let space = Workspace::new(6);
    long_rope(8.0).write(space.path("a.gguf"));
    long_rope(1.0).write(space.path("b.gguf"));
    for (context, takes_long) in [(256, false), (257, true)] {
        space.exits(0, &format!("run --model a.gguf --model b.gguf --dataset starter-math --dataset starter-text --window 32 --limit 6 --max-tokens 30 --context {context} --threads 1 --out {context}"));
        space.exits(
            0,
            &format!("verify {context} --artifacts . --replay 6 --threads 1"),
        );
        let attempts = space.records(&format!("{context}/attempts"));
        for key in ["tokens", "scored"] {
            let values = Vec::from_iter(
                attempts
                    .iter()
                    .map(|attempt| &attempt[key])
                    .filter(|value| value[0] != Value::Null),
            );
            assert_eq!(
                values[..6] != values[6..],
                takes_long && key == "tokens",
                "{key} at {context}"
            );
        }
    }
}

#[test]
fn a_short_window_takes_longropes_short_factors_by_default() {
    let space = Workspace::new(0);
    long_rope(8.0).write(space.path("a.gguf"));
    long_rope(1.0).write(space.path("b.gguf"));
    for (window, takes_long) in [(256, false), (320, true)] {
        let printed = space.exits(0, &format!("run --model a.gguf --model b.gguf --dataset starter-text --window {window} --limit 2 --quiet --threads 1 --out {window}"));
        assert_eq!(printed.err, "");
        let rows = space.records(&format!("{window}/quality.jsonl"));
        assert_eq!(rows[0]["score"] != rows[1]["score"], takes_long);
    }
}

#[test]
fn a_context_that_ends_before_max_tokens_is_what_the_row_and_the_table_give() {
    let space = Workspace::new(2);
    space.model(
        "a.gguf",
        Tiny {
            context: 200,
            bias: vec![(EOS, -50.0)],
            ..Tiny::default()
        },
    );
    let printed = space.exits(
        0,
        &format!("run --model a.gguf {SEVENS} --max-tokens 8192 --out o"),
    );
    assert_has(&printed.err, &["a higher --max-tokens changes nothing"]);
    assert_eq!(space.records("o/quality.jsonl")[0]["context_limit"], 200);
    let table = space.exits(0, "table o --layout release").out;
    assert!(
        table.contains("context of 200 tokens") && !table.contains("8192"),
        "{table}"
    );
}

#[test]
fn what_would_abort_the_process_is_an_error_that_names_the_file() {
    use crate::artifacts::gguf::Value::{Array, U32};

    let space = Workspace::new(2);
    let mut twice = Tiny::default().gguf();
    if let Some(Array(tokens)) = twice.metadata.get_mut("tokenizer.ggml.tokens") {
        tokens[66] = tokens[65].clone();
    }
    twice.write(space.path("twice.gguf"));
    Tiny::default()
        .gguf()
        .set("llama.block_count", U32(5000))
        .write(space.path("tall.gguf"));
    for (name, template) in [
        ("sum.gguf", format!("{{{{ {}x }}}}", "1+".repeat(100_000))),
        (
            "elif.gguf",
            format!("{{% if x %}}{}{{% endif %}}", "{% elif x %}".repeat(50_000)),
        ),
    ] {
        space.model(
            name,
            Tiny {
                template: Some(template),
                ..Tiny::default()
            },
        );
    }
    let printed = space.exits(2, &format!("run --model . {SEVENS} {FLAGS}"));
    assert_has(
        &printed.err,
        &[
            "twice.gguf is set aside",
            "the token `A` twice",
            "claims 5000 layers",
            "sum.gguf is set aside",
            "elif.gguf is set aside",
            "nests too deeply",
        ],
    );
    assert_eq!(scored(&space), json!([["a.gguf", "sevens"]]));
}

#[test]
fn an_abort_that_no_check_foresees_is_an_error_too() {
    let space = Workspace::new(2);
    let mut file = Tiny::default().gguf();
    file.set(
        "llama.expert_used_count",
        crate::artifacts::gguf::Value::U32(3),
    );
    file.write(space.path("a.gguf"));
    let printed = space.exits(2, &format!("run --model a.gguf {SEVENS} {FLAGS}"));
    assert_has(
        &printed.err,
        &["error: cannot go on with", "a.gguf", "GGML_ASSERT"],
    );
}
