//! The methods `cloze`, `letter` and `perplexity`, shots, and models without a chat template.
#![cfg(feature = "engine")]

mod audit;
mod cache;
mod options;
mod prompts;
mod refused;
mod text;

use serde_json::{Value, json};

use crate::workspace::Workspace;

const CLOZE: &str = "--dataset quiz.jsonl --method cloze --threads 1";
const PERPLEXITY: &str = "--dataset text.txt --method perplexity --window 64 --threads 1";

/// Some lower-case letters, which are a token each.
fn letters(seed: usize, length: usize) -> String {
    let mut random = crate::artifacts::tiny::Random(seed as u64 * 7919 + 1);
    let letter = |value: f32| char::from(b'a' + (value.abs() * 1e4) as u32 as u8 % 26);
    random
        .values(length, 0.02)
        .into_iter()
        .map(letter)
        .collect()
}

/// Options of several lengths, of which two begin alike.
fn question(n: usize) -> Value {
    let first = letters(n + 1000, 3 + n % 5);
    let options = [
        first.clone() + "x",
        first + "yz",
        letters(n + 2000, 1 + n % 23),
    ];
    json!({"question": letters(n, 20 + n % 9), "choices": options, "answer": (["A", "B", "C"][n % 3]), "subject": (["odd_jobs", "even_keels"][n % 2])})
}

/// Has `a.gguf` and its `Q8_0.gguf` and `Q4_0.gguf`, `quiz.jsonl`, and `text.txt` with 12 windows.
fn space(questions: usize) -> Workspace {
    let space = Workspace::new(2);
    for quant in ["Q8_0", "Q4_0"] {
        space.exits(
            0,
            &format!("quantize a.gguf --to {quant} --out {quant}.gguf"),
        );
    }
    space.write(
        "quiz.jsonl",
        String::from_iter((0..questions).map(|n| format!("{}\n", question(n)))),
    );
    space.write("text.txt", letters(7, 12 * 64 + 9) + "\n");
    space
}

fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is no number"))
}

/// Of each option of an attempt.
fn log_likelihoods(attempt: &Value) -> Vec<f64> {
    let sum = |scores: &Value| {
        scores["logprobs"]
            .as_array()
            .unwrap()
            .iter()
            .map(number)
            .sum()
    };
    attempt["scored"]
        .as_array()
        .unwrap()
        .iter()
        .map(sum)
        .collect()
}

#[track_caller]
fn json_of(space: &Workspace, code: i32, arguments: &str) -> Value {
    serde_json::from_str(&space.exits(code, &format!("{arguments} --format json")).out).unwrap()
}
