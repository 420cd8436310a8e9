//! Burette's kernels, held against stock ggml.

use serde_json::Value;

use crate::artifacts::tiny::{SHAPES, Shape, Tiny, TinyFile};
use crate::support::{exits, files_in, json_file};
use crate::workspace::{SEVENS, Workspace};

fn tiny(shape: Shape, head: usize, group: usize, width: usize) -> Tiny {
    Tiny {
        shape,
        head,
        group,
        width,
        ..super::endless()
    }
}

/// Runs into a new folder, and gives the kernels that its execution names.
fn run(space: &Workspace, kernels: &str, out: &str, flags: &str) -> Value {
    let mut command = assert_cmd::Command::from_std(
        space.process(&format!("run --model a.gguf --out {out} {flags}")),
    );
    exits(0, command.env("BURETTE_KERNELS", kernels));
    json_file(&files_in(&space.path(out).join("executions"))[0])["settings"]["kernels"].take()
}

fn logprobs(space: &Workspace, out: &str) -> Vec<f64> {
    let mut attempts = space.records(&format!("{out}/attempts"));
    attempts.sort_by_key(|attempt| attempt["item"].to_string());
    let scored = attempts
        .iter()
        .flat_map(|attempt| attempt["scored"].as_array().unwrap());
    let values = scored.flat_map(|scores| scores["logprobs"].as_array().unwrap());
    values.map(|value| value.as_f64().unwrap()).collect()
}

/// The mean distance between two runs' log-probabilities.
fn gap(space: &Workspace, a: &str, b: &str) -> f64 {
    let (a, b) = (logprobs(space, a), logprobs(space, b));
    assert_eq!(a.len(), b.len());
    a.iter().zip(&b).map(|(a, b)| (a - b).abs()).sum::<f64>() / a.len() as f64
}

#[test]
fn attention_is_as_near_to_exact_as_a_16_bit_cache_allows() {
    let every_shape = SHAPES.map(|shape| tiny(shape, 64, 2, 128));
    let other_heads = [(64, 1, 128), (64, 3, 192), (96, 4, 384), (128, 1, 128)]
        .map(|(head, group, width)| tiny(Shape::Llama, head, group, width));
    for tiny in every_shape.into_iter().chain(other_heads) {
        let space = Workspace::new(1);
        let (name, has_attention) = (
            format!("{:?} {} {}", tiny.shape, tiny.head, tiny.group),
            tiny.shape != Shape::Mamba,
        );
        space.model("a.gguf", tiny);
        let flags = "--dataset starter-text --dataset starter-cloze --window 300 --limit 3";
        let used = run(&space, "burette", "own", &format!("{flags} --threads 2"));
        assert_eq!(used == "burette", has_attention, "{name}");
        assert!(run(&space, "ggml", "stock", &format!("{flags} --threads 1")).is_null());
        run(
            &space,
            "ggml",
            "exact",
            &format!("{flags} --threads 1 --kv-cache f32"),
        );
        let [own, stock] = ["own", "stock"].map(|out| gap(&space, out, "exact"));
        assert!(
            own < 0.004 && own <= 1.25 * stock,
            "{name}: {own} and {stock}"
        );
    }
}

#[test]
fn products_with_q8_0_weights_are_stock_ggmls_on_any_threads() {
    for shape in SHAPES {
        let space = Workspace::new(1);
        space.model("full.gguf", tiny(shape, 64, 2, 128));
        space.exits(0, "quantize full.gguf --to Q8_0 --out a.gguf");
        // This cache keeps the attention kernel out of it.
        let flags =
            "--dataset starter-text --dataset starter-cloze --window 300 --limit 3 --kv-cache f32";
        let used = run(&space, "burette", "own", &format!("{flags} --threads 1"));
        assert_eq!(used, "burette", "{shape:?}");
        run(&space, "burette", "two", &format!("{flags} --threads 2"));
        run(&space, "ggml", "stock", &format!("{flags} --threads 1"));
        space.exits(
            0,
            &format!("run --model full.gguf --out full {flags} --threads 1"),
        );
        let quantizing = gap(&space, "stock", "full");
        for out in ["own", "two"] {
            // Another order of sums tips some roundings of the next layer's inputs.
            let [stock, full] = ["stock", "full"].map(|other| gap(&space, out, other) / quantizing);
            assert!(stock < 0.6 && full < 1.05, "{shape:?}: {stock} and {full}");
        }
    }
}

#[test]
fn what_they_generate_at_ragged_depths_replays_on_stock_ggml_and_is_the_same_on_any_threads() {
    for shape in [Shape::Llama, Shape::Lfm2, Shape::Gemma3] {
        let space = Workspace::new(5);
        space.model(
            "a.gguf",
            Tiny {
                bias: vec![(crate::artifacts::tiny::EOS, -1.0)],
                ..tiny(shape, 64, 3, 192)
            },
        );
        for threads in [1, 2] {
            run(
                &space,
                "",
                &threads.to_string(),
                &format!("{SEVENS} --repeats 2 --max-tokens 300 --parallel 4 --threads {threads}"),
            );
        }
        let tokens = |out: &str| {
            Value::from_iter(
                space
                    .records(out)
                    .iter()
                    .map(|attempt| attempt["tokens"].clone()),
            )
        };
        assert_eq!(tokens("1/attempts"), tokens("2/attempts"), "{shape:?}");
        let mut verify = assert_cmd::Command::from_std(
            space.process("verify 2 --artifacts . --replay 10 --threads 1 --json"),
        );
        let report: Value =
            serde_json::from_str(&exits(0, verify.env("BURETTE_KERNELS", "ggml")).out).unwrap();
        let sum = |key: &str| {
            report["replayed"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it[key].as_u64().unwrap())
                .sum::<u64>()
        };
        assert!(
            sum("tokens") > 300 && sum("differing") * 50 < sum("tokens"),
            "{shape:?}"
        );
    }
}

#[test]
fn a_nan_in_the_cache_still_ends_the_eval() {
    let space = Workspace::new(1);
    let mut file = tiny(Shape::Llama, 64, 2, 128).gguf();
    let keys = file
        .tensors
        .iter_mut()
        .find(|tensor| tensor.name == "blk.1.attn_k.weight");
    keys.unwrap().data[..4].copy_from_slice(&f32::NAN.to_le_bytes());
    file.write(space.path("a.gguf"));
    let printed = space.exits(
        2,
        &format!("run --model a.gguf {SEVENS} --max-tokens 4 --out o"),
    );
    assert!(printed.err.contains("not finite"));
}
