//! `perplexity`, and its divergence from a baseline.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{PERPLEXITY, json_of, letters, log_likelihoods, number, space};
use crate::artifacts::gguf;
use crate::artifacts::tiny::{BOS, Tiny, TinyFile};
use crate::support::{Printed, assert_has, exits, files_in};
use crate::workspace::Workspace;

const THREE: &str = "--model Q4_0.gguf --model Q8_0.gguf --baseline a.gguf";

/// With a cache that no other test shares.
#[track_caller]
fn run(space: &Workspace, code: i32, flags: &str) -> Printed {
    let mut command = space.process(&format!("run {PERPLEXITY} {flags}"));
    command.env("BURETTE_CACHE", space.path("cache"));
    exits(code, &mut assert_cmd::Command::from_std(command))
}

#[test]
fn the_second_half_of_each_window_is_scored_and_a_limit_takes_the_first_windows() {
    let space = space(0);
    space.model(
        "a.gguf",
        Tiny {
            add_bos: true,
            ..Tiny::default()
        },
    );
    run(&space, 0, "--model a.gguf --limit 3 --out o");
    let tokens = Vec::from_iter(
        [BOS]
            .into_iter()
            .chain(space.read("text.txt").bytes().map(i32::from)),
    );
    let context = [&[BOS], &tokens[65..97]].concat();
    assert_eq!(
        space.records("o/datasets")[1]["tokenized"],
        json!({"context": context, "continuations": [tokens[97..128]]})
    );
    let nats: f64 = space
        .records("o/attempts")
        .iter()
        .map(|attempt| -log_likelihoods(attempt)[0])
        .sum();
    let row = &space.records("o/quality.jsonl")[0];
    assert!((number(&row["score"]).ln() - nats / 93.0).abs() < 1e-6);
    assert!((number(&row["metrics"]["bits_per_byte"]) - nats / 93.0 / 2_f64.ln()).abs() < 1e-6);
    assert!(
        number(&row["ci_low"]) < number(&row["score"])
            && number(&row["score"]) < number(&row["ci_high"])
    );
}

#[test]
fn a_text_is_the_same_however_it_was_saved() {
    let space = space(0);
    let [first, second] = [1, 2].map(|seed| letters(seed, 90));
    let hashes = [
        ("plain.txt", format!("[{first}\n\n{second}")),
        ("windows.txt", format!("\u{feff}[{first}\r\n\r\n{second}\r\n")),
        ("rows.jsonl", format!("{}\n{}\n{}", json!({"text": format!("[{first}")}), json!({"text": ""}), json!({"text": second}))),
        ("rows.csv", format!("id;Document\n1;[{first}\n2;{second}\n")),
    ].map(|(name, text)| {
        space.write(name, text);
        space.exits(0, &format!("lock --model a.gguf --dataset {name} --method perplexity --window 64 --out {name}.o")).out
    });
    assert!(hashes.iter().all(|hash| *hash == hashes[0]), "{hashes:?}");
}

#[test]
fn the_baseline_is_computed_once_and_again_only_where_its_cache_is_damaged() {
    let space = space(0);
    let first = run(&space, 0, "--model Q4_0.gguf --baseline a.gguf --out o");
    let added = run(&space, 0, &format!("{THREE} --out o"));
    assert_has(&added.err, &["24 of 36 attempts are stored already"]);
    assert!(!(first.err + &added.err).contains("The distributions"));

    let folder = fs::read_dir(space.path("cache/baselines"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let file = &files_in(&folder)[0];
    let mut bytes = fs::read(file).unwrap();
    bytes[100] ^= 0x40;
    fs::write(file, bytes).unwrap();
    assert_has(
        &run(&space, 0, &format!("{THREE} --shard 1/3 --out p")).err,
        &["The distributions of a.gguf on text: 0/1 items"],
    );
    run(&space, 0, &format!("{THREE} --out p"));
    // Short windows share a batch, so shards have another layout.
    let [sharded, whole] = ["p", "o"]
        .map(|out| number(&space.records(&format!("{out}/quality.jsonl"))[0]["metrics"]["kl"]));
    assert!(
        (sharded / whole - 1.0).abs() < 0.05,
        "{sharded} and {whole}"
    );
}

#[test]
fn divergence_puts_the_quants_in_order_and_decides_a_gate() {
    let space = space(0);
    let printed = run(&space, 0, &format!("{THREE} --out o"));
    assert_has(
        &printed.out,
        &["closeness to the baseline", "F32; then Q8_0; then Q4_0"],
    );
    let metrics = Vec::from_iter(
        space
            .records("o/quality.jsonl")
            .iter()
            .map(|row| row["metrics"].clone()),
    );
    assert_eq!(
        (&metrics[2]["kl_p99"], &metrics[2]["top_agreement"]),
        (&json!(0.0), &json!(1.0))
    );
    for metric in ["kl", "kl_median", "kl_p99"] {
        let between = (number(&metrics[0][metric]) * number(&metrics[1][metric])).sqrt();
        let gate = format!("compare o --baseline a --metric {metric} --max-drop {between}");
        let rows = &json_of(&space, 1, &gate)["rows"];
        assert_eq!(
            [
                &rows[0]["decision"],
                &rows[1]["decision"],
                &rows[1]["retention"]
            ],
            [&json!("fail"), &json!("pass"), &Value::Null]
        );
        assert_eq!(rows[0]["difference"], metrics[0][metric]);
    }
    assert_has(
        &space
            .exits(2, "compare o --baseline a --metric kl --min-retention 0.9")
            .err,
        &["no retention", "--max-drop"],
    );
    space.exits(
        0,
        "compare o --baseline a --artifact Q8_0 --min-retention 0.95",
    );
    space.exits(0, "compare o --baseline a --max-drop 1000");
    let paired = &json_of(
        &space,
        0,
        "compare o --baseline Q8_0 --artifact Q4_0 --metric kl",
    )["rows"][0];
    assert!(number(&paired["difference_low"]) > 0.0 && paired["lower_is_better"] == true);
}

#[test]
fn tables_and_exports_know_that_a_lower_perplexity_is_better() {
    let space = space(0);
    run(&space, 0, &format!("{THREE} --out o"));
    let table = json_of(&space, 0, "table o");
    let scores = Vec::from_iter(
        table
            .as_array()
            .unwrap()
            .iter()
            .map(|row| number(&row["score"])),
    );
    assert!(scores.len() == 3 && scores.is_sorted(), "{scores:?}");
    assert_has(
        &space.exits(0, "table o").out,
        &["perplexity, lower is better"],
    );
    assert_has(
        &space.exits(0, "export o --format model-card").out,
        &["where lower is better", "windows of 64 tokens"],
    );
}

#[test]
fn bad_input_is_refused_before_any_work() {
    let space = space(0);
    space.model(
        "short.gguf",
        Tiny {
            context: 48,
            ..Tiny::default()
        },
    );
    space.model(
        "bos.gguf",
        Tiny {
            add_bos: true,
            ..Tiny::default()
        },
    );
    let mut foreign = Tiny::default().gguf();
    let Some(gguf::Value::Array(tokens)) = foreign.metadata.get_mut("tokenizer.ggml.tokens") else {
        panic!("the tiny model has no tokens");
    };
    tokens.swap(65, 66);
    foreign.write(space.path("foreign.gguf"));
    for (flags, message) in [
        ("--model short.gguf", "longer than the context of 48"),
        (
            "--model a.gguf --context 63",
            "longer than the context of 63",
        ),
        (
            "--model foreign.gguf --baseline a.gguf",
            "another vocabulary",
        ),
        ("--model bos.gguf --baseline a.gguf", "different windows"),
        ("--model a.gguf --baseline F16", "none of these artifacts"),
        ("--model a.gguf --server /bin/false", "leave out --server"),
        (
            "--model Q8_0.gguf --baseline a.gguf --metric kl --min-retention 0.9",
            "no retention",
        ),
    ] {
        assert_has(&run(&space, 2, &format!("{flags} --out o")).err, &[message]);
        assert!(!space.path("o/manifest.lock.json").exists(), "{flags}");
    }
    space.write("text.txt", letters(1, 127));
    assert_has(
        &run(&space, 2, "--model a.gguf --out o").err,
        &["127 tokens", "two windows"],
    );
    assert_has(
        &space
            .exits(2, "run --model a.gguf --dataset text.txt --out o")
            .err,
        &["--method perplexity"],
    );
}

#[test]
fn logits_that_are_not_numbers_give_an_error_and_no_score() {
    let space = space(2);
    let mut broken = Tiny::default().gguf();
    let norm = broken
        .tensors
        .iter_mut()
        .find(|tensor| tensor.name == "output_norm.weight")
        .unwrap();
    norm.data[..4].copy_from_slice(&f32::NAN.to_le_bytes());
    broken.write(space.path("b.gguf"));
    for (out, flags) in [("o", PERPLEXITY), ("p", super::CLOZE)] {
        assert_has(
            &space
                .exits(2, &format!("run --model b.gguf {flags} --out {out}"))
                .err,
            &["b.gguf is broken", "not finite"],
        );
        assert!(space.records(&format!("{out}/attempts")).is_empty());
    }
}

#[test]
#[ignore = "needs llama-perplexity"]
fn the_perplexity_is_llama_perplexitys() {
    let space = space(0);
    space.write("text.txt", letters(3, 1100) + "\n");
    for add_bos in [false, true] {
        space.model(
            "a.gguf",
            Tiny {
                add_bos,
                ..Tiny::default()
            },
        );
        space.exits(0, &format!("run --model a.gguf --dataset text.txt --method perplexity --window 256 --out {add_bos}"));
        // On a busy machine it can exit before its logging thread has printed the summary.
        let theirs = (0..30).find_map(|_| {
            let mut command = Command::new("llama-perplexity");
            let output = command
                .args("-m a.gguf -f text.txt -c 256 -b 256 -t 1".split(' '))
                .current_dir(space.path("."))
                .output()
                .unwrap();
            let printed =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            printed
                .split_once("PPL = ")?
                .1
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
        });
        let ours = number(&space.records(&format!("{add_bos}/quality.jsonl"))[0]["score"]);
        assert!(
            (ours / theirs.unwrap() - 1.0).abs() < 1e-3,
            "{ours} and {theirs:?}"
        );
    }
}
