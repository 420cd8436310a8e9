//! `burette bench`. No test here asserts a speed.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::artifacts::tiny::{SHAPES, Tiny};
use crate::support::{assert_has, json_file};
use crate::workspace::{SEVENS, Workspace};

const SHORT: &str = "--threads 1 --prompt-tokens 16 --decode-tokens 4 --latency-tokens 6";

fn payloads(space: &Workspace) -> Vec<Value> {
    let file = json_file(&space.path("bench.json"));
    assert_eq!(file["format_version"], 1);
    file["submissions"].as_array().unwrap().clone()
}

fn column(payloads: &[Value], field: &str) -> Value {
    payloads.iter().map(|it| it[field].clone()).collect()
}

fn inner(payload: &Value, field: &str) -> Value {
    serde_json::from_str(payload[field].as_str().unwrap()).unwrap()
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    let found = found.as_f64().unwrap();
    assert!((found - expected).abs() < 1e-6, "{found} is not {expected}");
}

#[test]
fn the_defaults_are_the_device_protocol_and_every_sample_is_kept() {
    let space = Workspace::new(1);
    let printed = space.exits(0, "bench a.gguf --threads 1 --out bench.json");
    assert_has(&printed.out, &["a.gguf", "tokens/s", "MB"]);
    let payloads = payloads(&space);
    assert_eq!(
        column(&payloads, "benchmark_id"),
        json!([
            "prefill_throughput_512",
            "decode_throughput_512_100",
            "end_to_end_latency_512_256",
            "max_memory_usage_512"
        ])
    );
    let fields = ["prefill_time_ms", "decode_time_ms", "total_time_ms"];
    for (payload, field) in payloads.iter().zip(fields) {
        let samples = numbers(&payload["samples_ms"]);
        assert_eq!(samples.len(), 5);
        assert!(!samples.contains(&payload["warmup_ms"].as_f64().unwrap()));
        let squares = samples.iter().map(|it| (it - mean(&samples)).powi(2));
        assert_near(&payload[field], mean(&samples));
        assert_near(
            &payload[format!("{field}_stddev")],
            (squares.sum::<f64>() / 4.0).sqrt(),
        );
    }
}

#[test]
fn a_row_names_the_hash_the_runtime_and_the_machine_as_pipette_requires() {
    let space = Workspace::new(1);
    let flags = "--kv-cache F32 --flash-attention off --device Bench-1 --form-factor laptop";
    space.exits(0, &format!("bench a.gguf {SHORT} {flags} --out bench.json"));
    let sha256 = hex::encode(Sha256::digest(std::fs::read(space.path("a.gguf")).unwrap()));
    for payload in payloads(&space) {
        assert_eq!(
            inner(&payload, "model_descriptor"),
            json!({"type": "gguf_text", "source": "relative_file", "path": "a.gguf", "sha256": sha256})
        );
        let runtime = inner(&payload, "runtime_descriptor");
        assert_has(
            runtime["engine"].as_str().unwrap(),
            &["llama-cpp-2", "CPU ("],
        );
        let flags = inner(&payload, "runtime_flags");
        assert_eq!(
            json!([flags["n_threads"], flags["type_k"], flags["flash_attn"]]),
            json!([1, "f32", "off"])
        );
        assert_eq!(payload["device_name"], "Bench-1");
        assert_eq!(payload["device_form_factor"], "laptop");
        assert_eq!(payload["message_type"], "success");
        assert!(payload["device_ram_bytes"].as_u64().unwrap() > 1 << 28);
        for field in [
            "device_os_name",
            "device_os_version",
            "device_chip_model",
            "submitted_at",
        ] {
            assert!(!payload[field].as_str().unwrap().trim().is_empty());
        }
    }
    assert!(
        !space
            .read("bench.json")
            .contains(space.path("").to_str().unwrap())
    );
}

#[test]
fn peak_memory_is_each_artifacts_own_whatever_came_before() {
    let space = Workspace::new(1);
    space.model(
        "wide.gguf",
        Tiny {
            width: 512,
            ..Tiny::default()
        },
    );
    space.exits(
        0,
        &format!("bench wide.gguf a.gguf {SHORT} --only memory --out bench.json"),
    );
    let peaks = numbers(&column(&payloads(&space), "max_ram_bytes"));
    let size = |name| space.path(name).metadata().unwrap().len() as f64;
    let more_weights = size("wide.gguf") - size("a.gguf");
    let more_memory = peaks[0] - peaks[1];
    assert!(
        (0.8 * more_weights..3.0 * more_weights).contains(&more_memory),
        "{more_weights} bytes more of weights took {more_memory} more of memory"
    );
}

#[test]
fn a_sustained_run_sets_the_later_half_beside_the_first_round() {
    let space = Workspace::new(1);
    let command = format!("bench a.gguf {SHORT} --only decode --sustained 20 --out bench.json");
    assert_has(
        &space.exits(0, &command).out,
        &["first round", "steady state"],
    );
    let payload = &payloads(&space)[0];
    let rounds = numbers(&payload["sustained"]["rounds_ms"]);
    assert_eq!(rounds.len(), 20);
    assert_eq!(numbers(&payload["samples_ms"]), rounds[..5]);
    assert_near(&payload["sustained"]["first_ms"], rounds[0]);
    assert_near(&payload["sustained"]["steady_ms"], mean(&rounds[10..]));
}

#[test]
fn recurrent_hybrid_and_windowed_models_are_measured_at_each_prompt_length() {
    let space = Workspace::new(1);
    for shape in SHAPES {
        space.model(
            "a.gguf",
            Tiny {
                shape,
                ..Tiny::default()
            },
        );
        let flags = "--threads 1 --prompt-tokens 40,8,40 --decode-tokens 3 --repetitions 1";
        space.exits(
            0,
            &format!("bench a.gguf a.gguf {flags} --only decode --out bench.json"),
        );
        let payloads = payloads(&space);
        assert_eq!(
            column(&payloads, "benchmark_id"),
            json!(["decode_throughput_8_3", "decode_throughput_40_3"])
        );
        assert!(payloads[0].get("decode_time_ms_stddev").is_none());
    }
}

#[test]
fn a_prompt_longer_than_a_batch_is_read_in_several() {
    let space = Workspace::new(1);
    let flags = "--threads 1 --prompt-tokens 2100 --only memory";
    space.exits(0, &format!("bench a.gguf {flags} --out bench.json"));
    assert_eq!(payloads(&space)[0]["benchmark_id"], "max_memory_usage_2100");
}

#[test]
fn an_artifact_that_cannot_load_is_a_failed_row_and_the_others_are_measured() {
    let space = Workspace::new(1);
    let mut bytes = std::fs::read(space.path("a.gguf")).unwrap();
    let name = b"token_embd.weight";
    let at = bytes.windows(name.len()).position(|it| it == name).unwrap();
    bytes[at] = b'x';
    space.write("broken.gguf", bytes);
    let command = format!("bench broken.gguf a.gguf {SHORT} --only prefill --out bench.json");
    let printed = space.exits(2, &command);
    assert_has(&printed.err, &["1 of 2 benchmarks failed"]);
    assert_has(&printed.out, &["failed", "tokens/s"]);
    let payloads = payloads(&space);
    assert_eq!(
        column(&payloads, "message_type"),
        json!(["failure", "success"])
    );
    assert_has(
        payloads[0]["failure_reason"].as_str().unwrap(),
        &["token_embd"],
    );
    assert!(payloads[0].get("prefill_time_ms").is_none());
}

#[test]
fn a_run_folder_stands_for_its_artifacts_while_they_are_unchanged() {
    let space = Workspace::new(1);
    space.exits(
        0,
        &format!("run --model a.gguf {SEVENS} --max-tokens 2 --threads 1 --out run"),
    );
    let command = format!("bench run {SHORT} --only memory --out bench.json");
    space.exits(0, &command);
    assert_eq!(
        inner(&payloads(&space)[0], "model_descriptor")["sha256"],
        space.lock("run")["artifacts"][0]["sha256"]
    );
    space.model("a.gguf", Tiny::seeded(99));
    assert_has(
        &space.exits(2, &command).err,
        &["a.gguf", "is no longer where"],
    );
}

#[test]
fn a_kill_keeps_the_finished_rows() {
    let space = Workspace::new(1);
    let command = format!("bench a.gguf {SHORT} --rest 1 --out bench.json");
    let mut bench = space
        .process(&command)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(bench.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("[2/4]")));
    bench.kill().unwrap();
    bench.wait().unwrap();
    assert_eq!(payloads(&space)[0]["benchmark_id"], "prefill_throughput_16");
}

#[test]
fn bad_arguments_are_refused_before_anything_is_measured_or_overwritten() {
    let space = Workspace::new(1);
    for (arguments, cause) in [
        ("a.gguf --out a.gguf", "is a model"),
        ("a.gguf --out .", "is a folder"),
        ("a.gguf --out a.gguf/bench.json", "cannot write"),
        ("a.gguf gone.gguf --out bench.json", "gone.gguf"),
        ("sevens.jsonl --out bench.json", "sevens.jsonl"),
        (
            "a.gguf --prompt-tokens 0 --out bench.json",
            "--prompt-tokens",
        ),
        ("a.gguf --sustained 1 --out bench.json", "--sustained"),
        ("a.gguf", "--out"),
    ] {
        let printed = space.exits(2, &format!("bench {arguments}"));
        assert_has(&printed.err, &[cause]);
        assert!(!printed.err.contains("[1/") && !space.path("bench.json").exists());
    }
}
