use std::fs;

use serde_json::json;

use super::gguf::{Gguf, Value};
use super::tiny::{Tiny, TinyFile};
use super::{Desk, inspect, sha256, sha256_of};
use crate::support::{assert_has, exits};

/// A model whose matrices claim a type of `bytes` bytes to 32 weights.
fn retyped(kind: u32, bytes: usize) -> Gguf {
    let mut file = Tiny::default().gguf();
    for tensor in file
        .tensors
        .iter_mut()
        .filter(|tensor| tensor.shape.len() == 2)
    {
        tensor.kind = kind;
        tensor
            .data
            .truncate(tensor.shape[0] * tensor.shape[1] / 32 * bytes);
    }
    file
}

#[cfg(feature = "engine")]
#[test]
fn a_real_quant_has_the_sizes_that_llama_bench_reports_and_more_bits_than_its_label() {
    let facts = inspect(&crate::support::model("Q4_K_M"));
    assert_eq!(facts["model"], "SmolLM2-135M-Instruct");
    assert_eq!(facts["quant"], "Q4_K_M");
    assert_eq!(facts["tensor_bytes"], 103_668_480);
    assert_eq!(facts["parameters"], 134_515_008);
    assert_eq!(
        format!("{:.2}", facts["bits_per_weight"].as_f64().unwrap()),
        "6.17"
    );
    assert_eq!(facts["tensor_types"][0]["type"], "Q5_0");
}

#[test]
fn the_text_shows_hash_and_mix_and_cannot_steer_a_terminal() {
    let desk = Desk::new();
    let tiny = Tiny {
        name: "A\x1b[2J".into(),
        template: Some("{{ x }}\x1b[H".into()),
        ..Tiny::default()
    };
    let path = tiny.write(desk.path("a.gguf"));
    let out = exits(0, desk.burette().args(["inspect", "a.gguf"])).out;
    assert_has(
        &out,
        &[
            &sha256_of(&path),
            "llama",
            "F32",
            "32.00",
            "100.0%",
            "chat template  10 bytes",
        ],
    );
    assert!(!out.contains('\x1b'));
}

#[test]
fn the_quant_comes_from_the_tensors_whatever_the_name_and_the_header_say() {
    let desk = Desk::new();
    let mut file = retyped(8, 34);
    for declared in [0, 2, 7, 9999] {
        let path = file
            .set("general.file_type", Value::U32(declared))
            .write(desk.path("Q4_K_M.gguf"));
        assert_eq!(inspect(&path)["quant"], "Q8_0", "{declared}");
    }
}

#[test]
fn a_tensor_type_of_a_fork_is_measured_from_its_offsets() {
    let desk = Desk::new();
    // llama.cpp has a type 41 of another size.
    for kind in [137, 41] {
        let bytes = retyped(kind, 16).bytes();
        fs::write(desk.path("fork.gguf"), &bytes).unwrap();
        let facts = inspect(&desk.path("fork.gguf"));
        assert_eq!(facts["sha256"], sha256(&bytes));
        assert_eq!(facts["quant"], format!("TYPE_{kind}"));
        let share = &facts["tensor_types"][0];
        assert_eq!(share["bytes"].as_u64().unwrap() * 2, share["parameters"]);

        fs::write(desk.path("fork.gguf"), &bytes[..bytes.len() - 100]).unwrap();
        assert_has(
            &exits(2, desk.burette().args(["inspect", "fork.gguf"])).err,
            &["truncated"],
        );
    }
}

#[test]
fn quants_of_one_model_get_one_name_however_their_makers_spelt_it() {
    let desk = Desk::new();
    for (name, expected) in [
        ("Qwen3 4B Instruct", "Qwen3-4B-Instruct"),
        ("Qwen/Qwen3-4B-Instruct-GGUF", "Qwen3-4B-Instruct"),
        ("Qwen3-4B-Instruct-bf16", "Qwen3-4B-Instruct"),
        ("12fd25f77366fa6b3b4b768ec3050bf629380bac", "llama-108K"),
        ("Hf", "llama-108K"),
    ] {
        let path = Tiny {
            name: name.into(),
            ..Tiny::default()
        }
        .write(desk.path("a.gguf"));
        assert_eq!(inspect(&path)["model"], expected);
    }
}

#[test]
fn a_file_that_is_no_sound_model_is_named_with_the_reason() {
    let desk = Desk::new();
    let sound = Tiny::default().gguf().bytes();
    let patched =
        |at: usize, bytes: &[u8]| [&sound[..at], bytes, &sound[at + bytes.len()..]].concat();
    let projector = Tiny::default()
        .gguf()
        .set("general.architecture", "clip")
        .bytes();
    let cases: [(&[u8], &str); 11] = [
        (b"", "empty"),
        (b"plain words", "not a GGUF"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
            "git lfs pull",
        ),
        (b"<!DOCTYPE html><html>", "web page"),
        (&sound[..200], "truncated"),
        (&sound[..sound.len() - 1], "truncated"),
        (&patched(4, &[0, 0, 0, 3]), "big-endian"),
        (&patched(8, &[255; 8]), "18446744073709551615 tensors"),
        (&patched(16, &[255; 8]), "metadata keys"),
        (&patched(24, &[255; 8]), "bytes in a name"),
        (&projector, "multimodal projector"),
    ];
    for (bytes, reason) in cases {
        fs::write(desk.path("bad.gguf"), bytes).unwrap();
        assert_has(
            &exits(2, desk.burette().args(["inspect", "bad.gguf"])).err,
            &["bad.gguf", reason],
        );
    }
    assert_has(
        &exits(2, desk.burette().args(["inspect", "gone.gguf"])).err,
        &["gone.gguf", "No such"],
    );
    assert_has(
        &exits(2, desk.burette().args(["inspect", "."])).err,
        &["folder"],
    );
}

#[test]
fn any_part_of_a_split_gguf_names_the_whole() {
    let desk = Desk::new();
    let file = Tiny::default().gguf();
    let whole = inspect(&file.write(desk.path("whole.gguf")));
    let parts = file.write_split(&desk.path(""), "m", 3);
    let hashes = json!(parts.iter().map(|part| sha256_of(part)).collect::<Vec<_>>());
    for part in &parts {
        let facts = inspect(part);
        assert_eq!(facts["parts"], hashes);
        assert_eq!(facts["sha256"], sha256(hashes.to_string()));
        assert_eq!(facts["tensor_bytes"], whole["tensor_bytes"]);
        assert_eq!(facts["name"], "m-00001-of-00003.gguf");
    }

    let refusal = |path| exits(2, desk.burette().arg("inspect").arg(path)).err;
    fs::copy(&parts[2], &parts[1]).unwrap();
    assert_has(
        &refusal(parts[0].clone()),
        &["m-00002-of-00003.gguf", "says otherwise"],
    );
    fs::rename(&parts[1], desk.path("renamed.gguf")).unwrap();
    assert_has(
        &refusal(parts[0].clone()),
        &["m-00002-of-00003.gguf", "part 2 of 3"],
    );
    assert_has(
        &refusal(desk.path("renamed.gguf")),
        &["-00001-of-00003.gguf"],
    );
}
