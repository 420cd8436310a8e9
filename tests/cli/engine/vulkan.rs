//! The engine on a real GPU back end. `scripts/with-vulkan` builds it, and runs it with no GPU.

use serde_json::Value;

use crate::artifacts::tiny::{SHAPES, Tiny, overflowing};
use crate::support::{Printed, assert_has, exits, files_in, json_file, kept};
use crate::workspace::{SEVENS, Workspace};

const TEXT: &str = "--dataset starter-text --window 64 --limit 5";

fn vulkan(space: &Workspace, arguments: &str) -> assert_cmd::Command {
    let program =
        std::env::var_os("BURETTE_TEST_VULKAN").expect("run this under scripts/with-vulkan");
    let mut command = assert_cmd::Command::new(program);
    command
        .current_dir(space.path(""))
        .env("BURETTE_CACHE", kept("cache"))
        .args(arguments.split_whitespace());
    command
}

#[track_caller]
fn on_vulkan(space: &Workspace, code: i32, arguments: &str) -> Printed {
    exits(code, &mut vulkan(space, arguments))
}

fn assert_same_scores(space: &Workspace, runs: [&str; 2]) {
    let [ours, theirs] = runs.map(|out| space.records(&format!("{out}/quality.jsonl")));
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let ratio = ours["score"].as_f64().unwrap() / theirs["score"].as_f64().unwrap();
        assert!((ratio - 1.0).abs() < 0.02, "{ratio}");
    }
}

#[test]
#[ignore = "needs scripts/with-vulkan"]
fn every_architecture_runs_on_the_gpu_and_passes_its_audit_on_the_cpu() {
    let layers = regex::Regex::new(r"\((\d+)/(\d+) layers\)$").unwrap();
    for shape in SHAPES {
        let space = Workspace::new(4);
        space.model(
            "a.gguf",
            Tiny {
                shape,
                ..Tiny::default()
            },
        );
        let run = format!("run --model a.gguf {SEVENS} --repeats 2 --max-tokens 24 --out run");
        on_vulkan(&space, 0, &run);
        let row = &space.records("run/quality.jsonl")[0];
        assert_has(row["backend"].as_str().unwrap(), &["Vulkan"]);
        assert_eq!(row["cpu_check"], "passed");
        let place = row["measured_on"].as_str().unwrap();
        let (_, [offloaded, all]) = layers.captures(place).unwrap().extract();
        assert_eq!(offloaded, all, "{shape:?}");
        space.exits(
            0,
            "verify run --artifacts . --data sevens.jsonl --replay 8 --strict",
        );
    }
}

#[test]
#[ignore = "needs scripts/with-vulkan"]
fn doctor_tests_the_gpu_and_the_cpu() {
    let doctor = on_vulkan(&Workspace::new(0), 0, "doctor --format json").out;
    let doctor: Value = serde_json::from_str(&doctor).unwrap();
    assert_eq!(doctor["devices"].as_array().unwrap().len(), 2);
}

#[test]
#[ignore = "needs scripts/with-vulkan"]
fn a_kl_divergence_names_its_back_end_and_passes_its_audit_on_the_other() {
    let space = Workspace::new(0);
    space.exits(0, "quantize a.gguf --to Q4_0 --out q.gguf");
    let run = format!("run --model q.gguf --baseline a.gguf {TEXT}");
    for (flags, backend) in [("--out gpu", "Vulkan"), ("--cpu --out cpu", "CPU")] {
        let printed = on_vulkan(&space, 0, &format!("{run} {flags}"));
        assert_has(&printed.out, &[&format!("kl 0 on {backend}")]);
    }
    assert_same_scores(&space, ["gpu", "cpu"]);
    on_vulkan(&space, 0, "verify gpu --artifacts . --replay 5 --cpu");
    on_vulkan(&space, 0, "verify cpu --artifacts . --replay 5");
    let execution = json_file(&files_in(&space.path("gpu/executions"))[0]);
    assert_has(
        &execution["settings"]["switches"].to_string(),
        &["GGML_VK_DISABLE_F16"],
    );
}

#[test]
#[ignore = "needs scripts/with-vulkan"]
fn an_overflow_in_f16_arithmetic_is_blamed_on_the_back_end_and_none_happens_by_default() {
    let space = Workspace::new(0);
    overflowing().write(space.path("a.gguf"));
    space.exits(0, "quantize a.gguf --to Q8_0 --out q.gguf");
    let run = format!("run --model q.gguf {TEXT}");
    let mut in_f16 = vulkan(&space, &format!("{run} --out gpu"));
    let refused = exits(2, in_f16.env("BURETTE_PRECISION", "ggml"));
    assert_has(
        &refused.err,
        &["the back end Vulkan is at fault, and not the file"],
    );
    assert!(!space.path("gpu/SHA256SUMS").exists());
    on_vulkan(&space, 0, &format!("{run} --out gpu"));
    space.exits(0, &format!("{run} --out cpu"));
    assert_same_scores(&space, ["gpu", "cpu"]);
}

#[test]
#[ignore = "needs scripts/with-vulkan"]
fn a_file_that_overflows_on_the_cpu_alone_keeps_its_row_and_fails_its_gate() {
    let space = Workspace::new(0);
    overflowing().write(space.path("a.gguf"));
    space.exits(0, "quantize a.gguf --to F16 --out half.gguf");
    let run =
        format!("run --model half.gguf --baseline a.gguf {TEXT} --min-retention 0.5 --out run");
    let printed = on_vulkan(&space, 1, &run);
    assert_has(&printed.err, &["half.gguf is broken on a CPU", "BF16"]);
    let rows = space.records("run/quality.jsonl");
    let row = rows.iter().find(|row| row["artifact"] == "half.gguf");
    assert_eq!(row.unwrap()["cpu_check"], "broken_on_cpu");
    assert_has(
        &space.exits(0, "table run --baseline a.gguf").out,
        &["broken on a CPU"],
    );
    space.exits(0, "verify run");
}
