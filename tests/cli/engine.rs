//! The engine, through `burette run`: what reaches the model, and how attempts are scheduled.

#![cfg(feature = "engine")]

#[cfg(target_os = "linux")]
mod cards;
#[cfg(target_arch = "x86_64")]
mod kernels;
mod prompts;
mod schedule;
#[cfg(target_os = "linux")]
mod vulkan;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::artifacts::gguf::Gguf;
use crate::artifacts::tiny::{self, Tiny, TinyFile};
use crate::support::{assert_has, burette, exits, files_in, json_file, records};

/// What a finished run left.
struct Run {
    attempts: Vec<Value>,
    executions: Vec<Value>,
    profile: Value,
}

impl Run {
    fn count(&self, figure: &str) -> u64 {
        self.profile[figure].as_u64().unwrap()
    }

    fn tokens(&self) -> Vec<Vec<i32>> {
        let tokens = self
            .attempts
            .iter()
            .map(|attempt| attempt["tokens"].clone());
        tokens
            .map(|tokens| serde_json::from_value(tokens).unwrap())
            .collect()
    }
}

/// `burette run` on these prompts, into `folder/run`.
fn command(
    folder: &Path,
    model: &Gguf,
    prompts: &[impl AsRef<str>],
    flags: &str,
) -> assert_cmd::Command {
    let line = |prompt: &str| {
        format!(
            "{}\n",
            json!({"prompt": prompt, "instruction_id_list": ["punctuation:no_comma"], "kwargs": [{}]})
        )
    };
    let lines: String = prompts.iter().map(|prompt| line(prompt.as_ref())).collect();
    fs::write(folder.join("items.jsonl"), lines).unwrap();
    model.write(folder.join("model.gguf"));
    let mut command = burette();
    command
        .current_dir(folder)
        .env("BURETTE_PROFILE", "1")
        .args("run --model model.gguf --dataset items.jsonl --grader ifeval".split(' '))
        .args(["--threads", "1", "--out", "run"])
        .args(flags.split_whitespace());
    command
}

fn finish(folder: &Path, command: &mut assert_cmd::Command) -> Run {
    let printed = exits(0, command);
    let profile = printed
        .err
        .lines()
        .find_map(|line| line.strip_prefix("profile: "));
    let executions = files_in(&folder.join("run/executions"));
    Run {
        attempts: records(&folder.join("run/attempts")),
        executions: executions.iter().map(|file| json_file(file)).collect(),
        profile: serde_json::from_str(profile.unwrap()).unwrap(),
    }
}

fn run(model: &Gguf, prompts: &[impl AsRef<str>], flags: &str) -> Run {
    let folder = tempdir().unwrap();
    finish(
        folder.path(),
        &mut command(folder.path(), model, prompts, flags),
    )
}

fn refusal(model: &Gguf, flags: &str) -> String {
    let folder = tempdir().unwrap();
    exits(2, &mut command(folder.path(), model, &["hi"], flags)).err
}

fn saying(text: &str) -> Tiny {
    Tiny {
        says: Some(text.into()),
        ..Tiny::default()
    }
}

fn endless() -> Tiny {
    Tiny {
        bias: vec![(tiny::EOS, -50.0)],
        ..Tiny::default()
    }
}

#[test]
fn special_tokens_are_kept_in_the_response_and_the_last_one_only_in_the_tokens() {
    let run = run(&saying("<think>abc</think>7").gguf(), &["hi"], "");
    assert_eq!(run.attempts[0]["response"], "<think>abc</think>7");
    assert_eq!(run.attempts[0]["stop"], "eos");
    assert_eq!(
        run.tokens(),
        [tiny::tokens("<think>abc</think>7<|im_end|>")]
    );
}

#[test]
fn an_attempt_ends_at_max_tokens_or_at_the_trained_length() {
    let model = Tiny {
        context: 64,
        template: Some("{{ messages[0].content }}".into()),
        ..endless()
    };
    for (max_tokens, stop, length) in [(1, "length", 1), (62, "length", 62), (63, "context", 62)] {
        let run = run(
            &model.gguf(),
            &["hi"],
            &format!("--max-tokens {max_tokens} --repeats 2"),
        );
        assert_eq!(run.attempts[1]["stop"], stop);
        assert_eq!(run.tokens()[1].len(), length);
    }
}

#[test]
fn the_loop_stop_ends_an_attempt_that_repeats_itself_only_when_it_is_on() {
    let model = saying("abca").gguf();
    for (flags, stop, length) in [("", "length", 1100), ("--loop-stop on", "loop", 1024)] {
        let run = run(&model, &["hi"], &format!("--max-tokens 1100 {flags}"));
        assert_eq!(run.attempts[0]["stop"], stop);
        assert_eq!(run.tokens()[0].len(), length);
    }
}

#[test]
fn every_kv_cache_type_generates() {
    for kind in ["f16", "bf16", "f32", "q8_0", "q4_0"] {
        let run = run(
            &saying("(B)").gguf(),
            &["a", "b"],
            &format!("--kv-cache {kind} --repeats 2 --max-tokens 9"),
        );
        assert!(
            run.attempts
                .iter()
                .all(|attempt| attempt["response"] == "(B)"),
            "{kind}"
        );
    }
}

#[test]
fn weights_that_llama_cpp_rejects_are_an_error_with_its_reason() {
    let mut model = Tiny::default().gguf();
    model
        .tensors
        .retain(|tensor| tensor.name != "blk.0.attn_q.weight");
    assert_has(
        &refusal(&model, ""),
        &["cannot load", "model.gguf", "blk.0.attn_q.weight"],
    );
}

#[test]
fn the_version_and_the_executions_name_the_pinned_engine_and_its_instructions() {
    let lock = include_str!("../../Cargo.toml").split_once("llama-cpp-2 = { version = \"=");
    let pinned = format!("llama-cpp-2 {}", lock.unwrap().1.split('"').next().unwrap());
    let execution = &run(&Tiny::default().gguf(), &["hi"], "--max-tokens 1").executions[0];
    assert_eq!(execution["engine"], pinned);
    let version = exits(0, burette().arg("--version")).out;
    assert_has(
        &version,
        &[&pinned, execution["backend"].as_str().unwrap(), "CPU ("],
    );
}

#[test]
#[cfg(all(target_arch = "x86_64", not(feature = "dynamic-backends")))]
#[ignore = "needs qemu-x86_64"]
fn on_an_older_cpu_the_binary_says_why_it_cannot_run_a_model() {
    let folder = tempdir().unwrap();
    let model = Tiny::default().write(folder.path().join("model.gguf"));
    let on_nehalem = |arguments: &str| {
        let mut command = assert_cmd::Command::new("qemu-x86_64");
        command
            .current_dir(&folder)
            .env("BURETTE_CACHE", folder.path());
        command
            .args(["-cpu", "Nehalem", env!("CARGO_BIN_EXE_burette")])
            .args(arguments.split(' '));
        command
    };
    let reason = ["AVX2", "which this CPU lacks"];
    assert_has(&exits(0, &mut on_nehalem("--version")).out, &reason);
    exits(0, on_nehalem("inspect").arg(model));
    for arguments in [
        "run --model model.gguf --dataset starter-if --out run",
        "quantize model.gguf --to Q8_0 --out q.gguf",
        "bench model.gguf --out bench.json",
    ] {
        assert_has(&exits(2, &mut on_nehalem(arguments)).err, &reason);
    }
}

fn script(name: &str) -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new("python3");
    command
        .arg(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("scripts")
                .join(name),
        )
        .args(["--threads", "1", "--burette", env!("CARGO_BIN_EXE_burette")]);
    command
}

#[test]
#[ignore = "needs python3 with numpy"]
fn the_gpu_checks_pass_their_rehearsal_and_claim_nothing_about_a_gpu() {
    let out = tempdir().unwrap();
    let rehearse = |flags: &str| {
        let mut command = script("gpu_checks.py");
        exits(0, command.arg(out.path()).args(flags.split(' ')));
    };
    let figures = |check| json_file(&out.path().join(format!("{check}.json")));
    rehearse("--rehearse");
    for check in ["memory", "resume", "reread"] {
        assert_eq!(figures(check)["passed"], true, "{check}");
    }
    for check in ["layers", "speed", "overhead", "perplexity"] {
        assert_eq!(figures(check)["passed"], Value::Null, "{check}");
    }
    for architecture in ["lfm2", "gemma3", "qwen3moe"] {
        rehearse(&format!(
            "--rehearse --architecture {architecture} --checks resume"
        ));
    }
}

#[test]
#[ignore = "needs python3"]
fn the_benchmark_prints_a_row_for_each_contender() {
    let folder = tempdir().unwrap();
    let model = Tiny::default().write(folder.path().join("model.gguf"));
    let mut command = script("benchmark.py");
    command.env("BURETTE_CACHE", folder.path()).arg(model);
    command.args("--dataset starter-if --rows serial --items 3 --rounds 2".split(' '));
    assert_has(
        &exits(0, &mut command).out,
        &[
            "6 attempts",
            "| Burette | 2 |",
            "| Burette --parallel 1 | 2 |",
        ],
    );
}
