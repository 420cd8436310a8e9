//! A researcher's own mix: overrides, importance matrices and labels.

use std::fs;

use serde_json::json;

use super::quantize::{quantize, wide};
use super::tiny::{Shape, Tiny, TinyFile};
use super::{Desk, inspect, sha256_of};
use crate::support::{assert_has, exits, records};

const OVERRIDES: &str = "--tensor-type attn_v=q8_0 --tensor-type ffn_(up|gate)=Q5_K --output-tensor-type q4_1 --token-embedding-type f16";

fn with_text() -> Desk {
    let desk = Desk::new();
    wide().write(desk.path("in.gguf"));
    let sentences = (0..40).map(|number| format!("Crate {} holds {number} pears. ", number * 37));
    fs::write(desk.path("text.txt"), String::from_iter(sentences)).unwrap();
    desk
}

fn run(desk: &Desk, line: &str) {
    let mut words = line.split(' ');
    let mut command = assert_cmd::Command::new(words.next().unwrap());
    command
        .args(words)
        .current_dir(desk.path(""))
        .assert()
        .success();
}

/// The end of a GGUF, where its tensors are.
fn tail(desk: &Desk, name: &str, bytes: usize) -> Vec<u8> {
    let file = fs::read(desk.path(name)).unwrap();
    file[file.len() - bytes..].into()
}

#[test]
#[ignore = "needs llama-quantize and llama-imatrix"]
fn a_mix_and_its_importance_matrix_are_those_of_llama_cpps_tools() {
    let desk = with_text();
    exits(
        0,
        desk.burette()
            .args("imatrix in.gguf --text text.txt --window 128 --out ours.gguf".split(' ')),
    );
    run(
        &desk,
        "llama-imatrix -m in.gguf -f text.txt -c 128 -t 1 -o theirs.gguf",
    );
    // Six tensors have rows of 256 and one of 512, each followed by a padded count.
    let [ours, theirs] =
        ["ours.gguf", "theirs.gguf"].map(|name| tail(&desk, name, 4 * 2048 + 7 * 32));
    for (ours, theirs) in ours.as_chunks().0.iter().zip(theirs.as_chunks().0) {
        let [ours, theirs] = [ours, theirs].map(|cell| f32::from_le_bytes(*cell));
        assert!(
            (ours - theirs).abs() <= 0.01 * theirs,
            "{ours} and {theirs}"
        );
    }

    run(
        &desk,
        &format!("llama-quantize --imatrix ours.gguf {OVERRIDES} in.gguf mix.gguf Q4_0 1"),
    );
    quantize(
        &desk,
        0,
        &format!("in.gguf --to Q4_0 --imatrix ours.gguf {OVERRIDES}"),
    );
    let [ours, theirs] = ["q.gguf", "mix.gguf"].map(|name| inspect(&desk.path(name)));
    assert_eq!(ours["tensor_types"], theirs["tensor_types"]);
    let size = ours["tensor_bytes"].as_u64().unwrap() as usize;
    assert!(tail(&desk, "q.gguf", size) == tail(&desk, "mix.gguf", size));
    let shown = exits(0, desk.burette().args(["inspect", "mix.gguf"])).out;
    assert_has(
        &shown,
        &[
            "quantize.imatrix.dataset = text",
            "quantize.imatrix.entries_count = 7",
        ],
    );
}

#[test]
fn a_mix_is_never_labelled_as_a_stock_quant() {
    let desk = with_text();
    quantize(&desk, 0, &format!("in.gguf --to Q4_0 {OVERRIDES}"));
    let found = inspect(&desk.path("q.gguf"));
    assert_eq!(found["quant"], "Q4_0-mix");
    assert_has(
        &found["tensor_types"].to_string(),
        &["Q8_0", "Q5_K", "Q4_1", "F16", "Q4_0"],
    );
    let refused = exits(2, &mut desk.lock("path = 'q.gguf'\nlabel = 'Q8_0'"));
    assert_has(&refused.err, &["cannot have the label Q8_0"]);
}

#[test]
fn an_override_that_would_do_nothing_or_abort_is_refused() {
    let desk = with_text();
    Tiny::default().write(desk.path("narrow.gguf"));
    Tiny {
        shape: Shape::Qwen3Moe,
        ..Tiny::default()
    }
    .write(desk.path("experts.gguf"));
    let mut tied = wide();
    tied.tensors.retain(|tensor| tensor.name != "output.weight");
    tied.write(desk.path("tied.gguf"));
    for (arguments, message) in [
        (
            "in.gguf --to Q4_0 --tensor-type attn_w=q8_0",
            "matches no weight matrix",
        ),
        (
            "in.gguf --to Q4_0 --tensor-type attn_v",
            "is not PATTERN=TYPE",
        ),
        (
            "in.gguf --to Q4_0 --tensor-type (=q8_0",
            "not a regular expression",
        ),
        (
            "in.gguf --to Q4_0 --tensor-type attn_v=Q4_K_M",
            "not a tensor type",
        ),
        (
            "in.gguf --to F16 --tensor-type attn_v=q8_0",
            "ignores tensor patterns",
        ),
        (
            "narrow.gguf --to Q4_0 --output-tensor-type q6_k",
            "do not divide into blocks",
        ),
        (
            "narrow.gguf --to Q4_0 --tensor-type attn_v=q6_k",
            "do not divide into blocks",
        ),
        (
            "experts.gguf --to Q4_0 --tensor-type ffn_gate_inp=q8_0",
            "never quantizes",
        ),
        (
            "tied.gguf --to Q4_0 --output-tensor-type q8_0 --token-embedding-type q4_0",
            "would change nothing",
        ),
    ] {
        assert_has(&quantize(&desk, 2, arguments).err, &[message]);
        assert!(!desk.path("q.gguf").exists());
    }
}

#[test]
fn an_override_changes_no_layer_that_it_does_not_name() {
    let desk = Desk::new();
    Tiny {
        width: 256,
        feed_forward: Some(256),
        layers: Some(16),
        ..Tiny::default()
    }
    .write(desk.path("in.gguf"));
    // The first layer has this type already, so the tensors must be those of the stock file.
    let [stock, overridden] = ["", r" --tensor-type blk\.0\.ffn_down=q6_k"].map(|flag| {
        quantize(&desk, 0, &format!("in.gguf --to Q4_K_M{flag}"));
        let size = inspect(&desk.path("q.gguf"))["tensor_bytes"]
            .as_u64()
            .unwrap();
        tail(&desk, "q.gguf", size as usize)
    });
    assert!(stock == overridden);
}

#[test]
fn a_file_names_its_importance_matrix_and_blocks_that_the_matrix_lacks_get_a_warning() {
    let desk = with_text();
    Tiny {
        width: 256,
        layers: Some(3),
        ..Tiny::default()
    }
    .write(desk.path("deep.gguf"));
    exits(
        0,
        desk.burette()
            .args("imatrix in.gguf --text text.txt --window 128 --out i.gguf".split(' ')),
    );
    let printed = quantize(&desk, 0, "deep.gguf --to Q4_K_M --imatrix i.gguf");
    assert_has(&printed.err, &["no entry for blk.1 and blk.2"]);
    assert_has(
        &exits(0, desk.burette().args(["inspect", "q.gguf"])).out,
        &[
            "quantize.imatrix.file = sha256:",
            "quantize.imatrix.dataset = text",
            "quantize.imatrix.entries_count = 7",
            "quantize.imatrix.chunks_count = ",
        ],
    );
}

#[test]
fn a_damaged_cache_entry_is_made_again() {
    let desk = with_text();
    let manifest = "[[artifact]]\nname = 'f32'\npath = 'in.gguf'\n\
        [[artifact]]\nfrom = 'f32'\nquantize = 'Q4_0'\ncalibration = 'text.txt'\n\
        [[eval]]\ndataset = 'starter-math'\n";
    fs::write(desk.path("m.toml"), manifest).unwrap();
    let made = || {
        let _ = fs::remove_dir_all(desk.path("out"));
        desk.locked(desk.burette().args(["lock", "m.toml", "--out", "out"]))[1]["sha256"].clone()
    };
    let first = made();
    for kinds in [&["artifacts"][..], &["artifacts", "imatrices"]] {
        let entries = kinds
            .iter()
            .flat_map(|kind| walkdir::WalkDir::new(desk.path("cache").join(kind)));
        let mut files = Vec::from_iter(entries.map(|entry| entry.unwrap().into_path()));
        files.retain(|path| path.extension().is_some_and(|end| end == "gguf"));
        assert_eq!(files.len(), kinds.len());
        for path in files {
            let mut bytes = fs::read(&path).unwrap();
            let length = bytes.len();
            bytes[length - 4096..].fill(0);
            fs::write(path, bytes).unwrap();
        }
        assert_eq!(made(), first);
    }
}

#[test]
fn the_lock_records_the_recipe_and_warns_of_a_calibration_text_that_is_scored() {
    let desk = with_text();
    let manifest = "[[artifact]]\nname = 'f32'\npath = 'in.gguf'\n\
        [[artifact]]\nfrom = 'f32'\nquantize = 'Q4_0'\ntensor_type = 'attn_v=q8_0'\ncalibration = 'text.txt'\nlabel = 'mine'\n\
        [[eval]]\ndataset = 'copy.txt'\nmethod = 'perplexity'\nwindow = 64\nlimit = 2\n";
    fs::write(desk.path("m.toml"), manifest).unwrap();
    let text = fs::read_to_string(desk.path("text.txt")).unwrap();
    fs::write(desk.path("copy.txt"), format!("\u{feff}{text}\n")).unwrap();
    let printed = exits(0, desk.burette().args(["run", "m.toml", "--out", "out"]));
    assert_has(
        &printed.err,
        &["scored on copy, which is also its calibration text"],
    );
    assert_eq!(records(&desk.path("out/quality.jsonl"))[1]["quant"], "mine");

    let origin = &desk.locked(desk.burette().args(["lock", "m.toml", "--out", "out"]))[1]["origin"];
    assert_eq!(origin["overrides"]["tensor_type"], json!(["attn_v=Q8_0"]));
    assert_eq!(
        origin["calibration"]["file_sha256"],
        sha256_of(&desk.path("text.txt"))
    );
    exits(
        0,
        desk.burette()
            .args(["compare", "out", "--baseline", "mine"]),
    );
    exits(
        0,
        desk.burette().args(["verify", "out", "--artifacts", "."]),
    );
}

#[test]
#[cfg(unix)]
fn a_full_disk_is_named_as_the_cause() {
    let desk = with_text();
    let mut limited = assert_cmd::Command::new("sh");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 100; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_burette"),
    ]);
    limited
        .args("quantize in.gguf --to Q8_0 --out q.gguf".split(' '))
        .current_dir(desk.path(""));
    assert_has(
        &exits(2, &mut limited).err,
        &["cannot write q.gguf: File too large"],
    );
}
