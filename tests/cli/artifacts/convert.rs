use std::fs;

use serde_json::json;

use super::checkpoint::Checkpoint;
use super::{Desk, inspect, sha256_of};
use crate::support::{assert_has, exits, model};

const POINTER: &str = "convert_hf_to_gguf.py";

fn convert(desk: &Desk, code: i32, folder: &str) -> String {
    let printed = exits(
        code,
        desk.burette()
            .args(["convert", folder, "--out", "F16.gguf"]),
    );
    if code == 0 { printed.out } else { printed.err }
}

#[test]
fn the_quickstart_model_converts_to_the_same_bytes_on_every_machine() {
    let pinned = "632c3559aa7490e3aff040de300bf661e75ebf0e09f260bab9ef64e35e469681";
    assert_eq!(sha256_of(&model("F16")), pinned);
}

#[test]
fn shards_and_the_place_of_the_folder_do_not_change_the_bytes() {
    let desk = Desk::new();
    Checkpoint::default().write(&desk.path("a/Mini"));
    Checkpoint {
        shards: 3,
        ..Checkpoint::default()
    }
    .write(&desk.path("models--o--Mini/snapshots/0a"));
    let printed = convert(&desk, 0, "a/Mini");
    assert_eq!(
        printed,
        format!("{}  F16.gguf\n", sha256_of(&desk.path("F16.gguf")))
    );
    assert_eq!(printed, convert(&desk, 0, "models--o--Mini/snapshots/0a"));
    let facts = inspect(&desk.path("F16.gguf"));
    assert_eq!([&facts["model"], &facts["quant"]], ["Mini", "F16"]);
}

#[test]
fn the_command_and_a_manifest_convert_to_the_same_bf16_file() {
    let desk = Desk::new();
    Checkpoint::default().write(&desk.path("Mini"));
    exits(
        0,
        desk.burette()
            .args("convert Mini --to bf16 --out b.gguf".split(' ')),
    );
    assert_eq!(inspect(&desk.path("b.gguf"))["quant"], "BF16");
    let locked = desk.locked(&mut desk.lock("convert = 'Mini'\nto = 'BF16'"));
    assert_eq!(locked[0]["sha256"], sha256_of(&desk.path("b.gguf")));
}

#[test]
fn a_template_file_outranks_the_one_in_the_tokenizers_settings() {
    let desk = Desk::new();
    let folder = Checkpoint::default().write(&desk.path("Mini"));
    fs::write(folder.join("chat_template.jinja"), "one\r\ntwo").unwrap();
    convert(&desk, 0, "Mini");
    assert_eq!(inspect(&desk.path("F16.gguf"))["chat_template"], "one\ntwo");
}

#[test]
fn what_cannot_be_converted_faithfully_is_refused_and_nothing_is_written() {
    let tokenizer = |change: fn(&mut serde_json::Value)| {
        let mut checkpoint = Checkpoint::default();
        change(&mut checkpoint.tokenizer);
        checkpoint
    };
    let tensor = |name, value| Checkpoint {
        extra: vec![(name, vec![264, 64], value)],
        ..Checkpoint::default()
    };
    for (checkpoint, reason) in [
        (
            Checkpoint::with(
                &json!({"model_type": "qwen3", "architectures": ["Qwen3ForCausalLM"]}),
            ),
            "Qwen3",
        ),
        (
            Checkpoint::with(&json!({"rope_scaling": {"type": "dynamic", "factor": 2}})),
            "dynamic",
        ),
        (
            Checkpoint::with(&json!({"hidden_act": "gelu"})),
            "hidden_act",
        ),
        (
            Checkpoint::with(&json!({"quantization_config": {"bits": 4}})),
            "quantization_config",
        ),
        (
            tokenizer(|it| it["model"]["byte_fallback"] = json!(true)),
            "byte-level",
        ),
        (
            tokenizer(|it| it["normalizer"] = json!({"type": "Lowercase"})),
            "normalizes",
        ),
        (
            tokenizer(|it| it["pre_tokenizer"]["add_prefix_space"] = json!(true)),
            "pre-tokenizer",
        ),
        (
            tokenizer(|it| it["added_tokens"][2]["rstrip"] = json!(true)),
            "im_end",
        ),
        (tensor("model.medusa.weight", 0.0), "medusa"),
        (tensor("lm_head.weight", 1e6), "convert it to BF16"),
    ] {
        let desk = Desk::new();
        checkpoint.write(&desk.path("Mini"));
        assert_has(
            &convert(&desk, 2, "Mini"),
            &[
                reason,
                if reason.contains("BF16") {
                    "1000000"
                } else {
                    POINTER
                },
            ],
        );
        assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 1, "{reason}");
    }
}

#[test]
fn a_damaged_checkpoint_is_named() {
    let desk = Desk::new();
    for (keys, reason) in [
        (
            json!({"num_hidden_layers": 3}),
            "lacks the tensor model.layers.2",
        ),
        (json!({"intermediate_size": 97}), "implies [97, 64]"),
        (json!({"num_attention_heads": 0}), "num_attention_heads"),
        (json!({"vocab_size": 258}), "the model has 258 tokens"),
    ] {
        Checkpoint::with(&keys).write(&desk.path("Mini"));
        assert_has(&convert(&desk, 2, "Mini"), &[reason]);
    }
    let weights = Checkpoint::default()
        .write(&desk.path("Mini"))
        .join("model.safetensors");
    let bytes = fs::read(&weights).unwrap();
    for (bytes, reason) in [
        (&bytes[..bytes.len() - 1], "truncated"),
        (b"version https://git-lfs", "LFS"),
    ] {
        fs::write(&weights, bytes).unwrap();
        assert_has(&convert(&desk, 2, "Mini"), &["model.safetensors", reason]);
    }
}

#[test]
fn a_manifest_converts_a_folder_once_and_again_when_the_folder_or_the_cached_file_changes() {
    let desk = Desk::new();
    Checkpoint::default().write(&desk.path("Mini"));
    let converts = || {
        exits(0, &mut desk.lock("convert = './Mini'"))
            .err
            .contains("converting")
    };
    assert!(converts());
    assert!(!converts());

    let cached = &desk.files("cache", "Mini-F16.gguf")[0];
    let sound = sha256_of(cached);
    let mut bytes = fs::read(cached).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(cached, bytes).unwrap();
    assert!(converts());
    assert_eq!(sha256_of(cached), sound);

    Checkpoint::with(&json!({"rope_theta": 501.0})).write(&desk.path("Mini"));
    assert!(converts());
}

#[test]
fn smollm3_converts_unless_llama_cpp_would_leave_out_rope_in_other_layers() {
    let desk = Desk::new();
    let mut keys = json!({
        "architectures": ["SmolLM3ForCausalLM"], "model_type": "smollm3", "tie_word_embeddings": false,
        "num_hidden_layers": 4, "no_rope_layers": [1, 1, 1, 0],
    });
    Checkpoint {
        layers: 4,
        ..Checkpoint::with(&keys)
    }
    .write(&desk.path("good"));
    fs::write(
        desk.path("good/generation_config.json"),
        r#"{"temperature": 0.6, "top_k": 20}"#,
    )
    .unwrap();
    convert(&desk, 0, "good");
    let found = inspect(&desk.path("F16.gguf"));
    assert_eq!(
        (&found["architecture"], &found["context_length"]),
        (&json!("smollm3"), &json!(4096))
    );
    assert_eq!(
        found["keys"],
        json!({"general.sampling.temp": 0.6, "general.sampling.top_k": 20})
    );

    keys["no_rope_layers"] = json!([1, 0, 1, 0]);
    Checkpoint::with(&keys).write(&desk.path("other"));
    assert_has(
        &convert(&desk, 2, "other"),
        &["no_rope_layers", "convert_hf_to_gguf.py"],
    );
}
