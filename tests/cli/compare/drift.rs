//! `drift`.
#![cfg(feature = "engine")]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{assert_fields, assert_near, column, fabricate, json_of, space, write_dataset};
use crate::artifacts::gguf;
use crate::artifacts::tiny::{SHAPES, Tiny, TinyFile};
use crate::support::assert_has;
use crate::workspace::{SEVENS, Workspace};

const DRIFT: &str = "drift o --baseline a --threads 1";

/// Some printable ASCII, which is a token a byte.
fn text(seed: usize, length: usize) -> String {
    let letter = |n: usize| char::from(b'#' + ((seed + 3) * (n + 5) * (n + 11) % 89) as u8);
    (0..length).map(letter).collect()
}

/// A run of `arguments` in which every attempt has 20 tokens.
fn with_attempts(space: &Workspace, arguments: &str) {
    fabricate(space, "o", arguments, |_, _, item, attempt| {
        text(2 * item + attempt as usize, 19)
    });
}

fn quantize(space: &Workspace, quant: &str) {
    let arguments = format!("quantize a.gguf --to {quant} --out {quant}.gguf");
    space.exits(0, &arguments);
}

fn number(row: &Value, field: &str) -> f64 {
    row[field].as_f64().unwrap()
}

#[test]
fn a_few_items_tell_q8_from_q4_and_a_file_has_no_drift_from_itself() {
    let space = space(6);
    write_dataset(&space, "more.jsonl", 4);
    let arguments = format!("--model a.gguf {SEVENS} --dataset more.jsonl --repeats 2");
    with_attempts(&space, &arguments);
    quantize(&space, "Q8_0");
    quantize(&space, "Q4_0");
    let drift = format!("{DRIFT} --artifact a --artifact Q8_0.gguf --artifact Q4_0.gguf");
    let result = json_of(&space, 0, &drift);
    assert_eq!(column(&result, "tokens"), json!([240, 160, 400].repeat(3)));
    let [itself, q8, q4] = [2, 5, 8].map(|index| &result["rows"][index]);
    assert_fields(
        itself,
        json!({"dataset": "pooled", "kl_mean": 0.0, "kl_p99": 0.0, "top_agreement": 1.0}),
    );
    assert!(0.0 < number(q8, "kl_mean_low"));
    assert!(10.0 * number(q8, "kl_mean_high") < number(q4, "kl_mean_low"));
    assert!(number(q4, "kl_median") < number(q4, "kl_p99"));
    assert!(number(q4, "top_agreement") < number(q8, "top_agreement"));

    let one = format!("{drift} --dataset more --limit 1 --repeats 1");
    assert_fields(
        &json_of(&space, 0, &one)["rows"][2],
        json!({"items": 1, "attempts": 1, "tokens": 20, "kl_mean_low": null}),
    );
    for (format, parts) in [
        ("text", ["mean KL", "does not rank"]),
        ("md", ["| Q4_0.gguf |", "| 20 |"]),
        ("csv", [",kl_p99,", ",Q4_0.gguf,"]),
    ] {
        let printed = space.exits(0, &format!("{one} --format {format}"));
        assert_has(&printed.out, &parts);
    }
    space.exits(0, "verify o");
}

#[test]
fn stored_drift_is_a_run_in_which_two_quants_are_paired() {
    let space = space(8);
    with_attempts(&space, &format!("--model a.gguf {SEVENS}"));
    quantize(&space, "Q8_0");
    quantize(&space, "Q4_0");
    let before = space.read("o/SHA256SUMS");
    assert_has(
        &space
            .exits(2, &format!("{DRIFT} --artifact Q8_0.gguf --out o"))
            .err,
        &["a folder of its own"],
    );
    space.exits(0, &format!("{DRIFT} --artifact Q8_0.gguf --out d"));
    let both = format!("{DRIFT} --artifact Q8_0.gguf --artifact Q4_0.gguf");
    let printed = space.exits(0, &format!("{both} --out d"));
    assert_has(&printed.err, &["16 of 24 attempts are stored already"]);
    assert_has(&printed.out, &["F32; then Q8_0; then Q4_0"]);
    assert_eq!(printed.out, space.exits(0, &both).out);
    space.exits(0, "verify d --artifacts . --replay 8");
    let paired = json_of(
        &space,
        0,
        "compare d --baseline Q8_0 --artifact Q4_0 --metric kl",
    );
    assert!(number(&paired["rows"][0], "difference_low") > 0.0);
    assert_eq!(space.read("o/SHA256SUMS"), before);
}

#[test]
fn generated_attempts_of_every_architecture_are_fed_whole() {
    for shape in SHAPES {
        let space = Workspace::new(2);
        for (seed, name) in (0..).zip(["a.gguf", "b.gguf"]) {
            let tiny = Tiny {
                shape,
                seed,
                bias: vec![(crate::artifacts::tiny::EOS, -50.0)],
                ..Tiny::default()
            };
            space.model(name, tiny);
        }
        let run = format!("run {} --max-tokens 140 --threads 1 --out o", super::PAIR);
        space.exits(0, &run);
        let row = &json_of(&space, 0, DRIFT)["rows"][0];
        let tokens = 2.0 * number(&space.records("o/quality.jsonl")[0], "mean_tokens");
        assert!(tokens > 128.0 && number(row, "tokens") == tokens, "{row}");
        assert!(number(row, "kl_mean") > 0.1, "{shape:?}: {row}");
    }
}

#[test]
fn an_artifact_whose_logits_are_not_numbers_is_named_and_the_others_are_measured() {
    let space = space(2);
    let mut broken = Tiny::default().gguf();
    let is_norm = |tensor: &&mut gguf::Tensor| tensor.name == "output_norm.weight";
    let norm = broken.tensors.iter_mut().find(is_norm).unwrap();
    norm.data[..4].copy_from_slice(&f32::NAN.to_le_bytes());
    broken.write(space.path("b.gguf"));
    with_attempts(&space, &format!("{} --model c.gguf", super::PAIR));
    let result = json_of(&space, 1, DRIFT);
    assert_eq!(column(&result, "artifact"), json!(["c.gguf"]));
    let hash = &space.lock("o")["artifacts"][1]["sha256"];
    assert_eq!(result["broken"], json!([hash]));
    assert_has(&space.exits(1, DRIFT).err, &["b.gguf", "not finite"]);
}

#[test]
fn files_are_found_by_their_hashes_and_another_vocabulary_is_refused() {
    let space = space(1);
    let header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3";
    space.write("quiz.csv", format!("{header}\nWhich?,w,x,y,z\n"));
    let arguments = "--model a.gguf --model b.gguf --dataset quiz.csv --grader choice";
    with_attempts(&space, arguments);
    let before = json_of(&space, 0, DRIFT);

    fs::create_dir(space.path("moved")).unwrap();
    fs::rename(space.path("b.gguf"), space.path("moved/x.gguf")).unwrap();
    fs::rename(space.path("c.gguf"), space.path("b.gguf")).unwrap();
    fs::rename(space.path("quiz.csv"), space.path("moved/y.csv")).unwrap();
    let printed = space.exits(2, DRIFT);
    assert_has(&printed.err, &["b.gguf has changed", "--artifacts"]);
    let drift = format!("{DRIFT} --artifacts moved");
    assert_has(&space.exits(2, &drift).err, &["withheld", "--data"]);
    let drift = format!("{drift} --data moved/y.csv");
    assert_eq!(json_of(&space, 0, &drift), before);

    let mut foreign = Tiny::default().gguf();
    let Some(gguf::Value::Array(tokens)) = foreign.metadata.get_mut("tokenizer.ggml.tokens") else {
        panic!("the tiny model has no tokens");
    };
    tokens.swap(65, 66);
    foreign.write(space.path("foreign.gguf"));
    let printed = space.exits(2, &format!("{drift} --artifact foreign.gguf"));
    assert_has(&printed.err, &["another vocabulary"]);
}

/// llama-perplexity cuts its text into chunks and scores the second half of each. So each item
/// here is one chunk: a bare prompt of half of it and one token more, then the attempt.
#[test]
#[ignore = "needs llama-perplexity"]
fn the_figures_are_llama_perplexitys_on_the_same_tokens() {
    let space = Workspace::new(1);
    let bare = Tiny {
        template: Some("{{ messages[0].content }}".into()),
        ..Tiny::default()
    };
    // Coarse weights that are still floats: quantized kernels round differently in each build.
    let mut coarse = bare.gguf();
    for tensor in &mut coarse.tensors {
        for weight in tensor.data.chunks_mut(4) {
            weight[2] &= 0xf0;
            weight[..2].fill(0);
        }
    }
    coarse.write(space.path("b.gguf"));
    space.model("a.gguf", bare);
    let line = |n| json!({"prompt": text(n, 129), "gold": "7"}).to_string() + "\n";
    space.write("sevens.jsonl", String::from_iter((0..8).map(line)));
    let response = |item: usize| text(item + 20, 126);
    let card = "file = 'sevens.jsonl'\ngrader = 'math'\nprompt = '{{ prompt }}'\n";
    space.write("bare.toml", card);
    let arguments = "--model a.gguf --dataset bare.toml";
    fabricate(&space, "o", arguments, |_, _, item, _| response(item));
    // The attempt's last token predicts nothing, so any letter can stand for it.
    let chunk = |(index, item): (usize, &Value)| {
        let prompt = item["messages"][0]["content"].as_str().unwrap();
        format!("{prompt}{}x", response(index))
    };
    let items = space.records("o/datasets");
    let chunks = items.iter().enumerate().map(chunk);
    space.write("text.txt", String::from_iter(chunks));

    let perplexity = |arguments: &str| {
        let shared = "-f text.txt --no-escape -c 256 -b 256 -t 1 --kl-divergence-base logits";
        let mut command = Command::new("llama-perplexity");
        command.args(shared.split(' ')).args(arguments.split(' '));
        let output = command.current_dir(space.path(".")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    perplexity("-m a.gguf");
    // On a busy machine it can exit before its logging thread has printed the summary.
    let mut tries = (0..30).map(|_| perplexity("-m b.gguf --kl-divergence"));
    let printed = tries.find(|out| out.contains("Same top p:")).unwrap();
    let theirs = |label: &str| -> f64 {
        let (_, rest) = printed.split_once(label).expect(&printed);
        rest.split_whitespace().next().unwrap().parse().unwrap()
    };
    let row = &json_of(&space, 0, &format!("{DRIFT} --artifact b.gguf"))["rows"][0];
    assert_eq!(row["tokens"], 8 * 127);
    for (field, label, tolerance) in [
        ("kl_mean", "Mean    KLD:", 0.001),
        ("kl_median", "Median  KLD:", 0.01),
        ("kl_p99", "99.0%   KLD:", 0.02),
    ] {
        println!("{field}: {} and {}", row[field], theirs(label));
        assert_near(&row[field], theirs(label), tolerance * theirs(label));
    }
    assert_near(&row["top_agreement"], theirs("Same top p:") / 100.0, 0.002);
}
