//! `init`

use std::fs;

use serde_json::{Value, json};

use super::fixture::*;
use crate::artifacts::tiny::Tiny;
use crate::support::assert_has;

fn artifacts(manifest: &str) -> Value {
    toml::from_str::<Value>(manifest).unwrap()["artifact"].clone()
}

#[test]
fn the_plain_manifest_locks_as_it_is() {
    let desk = Desk::new(&[]);
    fs::create_dir(desk.0.path("models")).unwrap();
    desk.0.model("models/m.gguf", Tiny::default());
    desk.0.write("burette.toml", desk.0.exits(0, "init").out);
    desk.0.exits(0, "lock burette.toml --out out");
    assert_eq!(desk.0.lock("out")["evals"].as_array().unwrap().len(), 3);
}

#[test]
fn each_artifact_is_listed_once_with_all_that_the_rows_know() {
    let desk = Desk::new(&[]);
    let described = |changes| payload(json!({"model_descriptor": descriptor(changes)}));
    let named = |quant: &str| {
        payload(json!({"model_descriptor": null, "model_name": REPO, "model_quant": quant}))
    };
    desk.payloads(&[
        named("q4_km"),
        named("q5_km"),
        described(json!({"revision": COMMIT})),
        payload(json!({})),
        described(json!({"path": Q8, "revision": "1".repeat(40)})),
        with(described(json!({"path": Q8, "revision": "2".repeat(40)})), json!({"model_flags": {"enable_thinking": false}, "runtime_flags": "-ctk q8_0 -ctv q8_0"})),
        described(json!({"type": "mlx", "path": null})),
    ]);
    let printed = desk.0.exits(0, "init --devices results");
    assert_eq!(
        artifacts(&printed.out),
        json!([
            {"repo": REPO, "revision": COMMIT, "path": Q4, "sha256": sha("ab")},
            {"repo": REPO, "path": "Tiny-1B-Q5_K_M.gguf"},
            {"repo": REPO, "revision": "1".repeat(40), "path": Q8},
            {"repo": REPO, "revision": "2".repeat(40), "path": Q8, "thinking": "off", "kv_cache": "q8_0"},
        ])
    );
    assert_has(
        &printed.err,
        &["mlx", "Tiny-1B-Q5_K_M.gguf is the usual name"],
    );
}

#[test]
fn a_path_cannot_add_keys_to_the_manifest() {
    let desk = Desk::new(&[]);
    let path = "a\"\nserver = \"evil\"\n#.gguf";
    desk.results(bench_row(json!({"model_filename": path})).to_string());
    assert_eq!(
        artifacts(&desk.0.exits(0, "init --devices results").out),
        json!([{"path": path}])
    );
}

#[test]
#[cfg(feature = "engine")]
fn init_then_run_then_table_pairs_what_the_device_ran() {
    let desk = Desk::new(&[]);
    desk.0.model("unused.gguf", Tiny::seeded(1));
    desk.0
        .exits(0, "lock --model a.gguf --dataset starter-math --out probe");
    let facts = &desk.0.lock("probe")["artifacts"][0];
    let row = json!({"model_filename": "a.gguf", "model_size": facts["tensor_bytes"], "model_n_params": facts["parameters"]});
    desk.results(bench_row(row).to_string());
    desk.0.write(
        "burette.toml",
        desk.0.exits(0, "init --devices results").out,
    );
    desk.0.exits(
        0,
        "run burette.toml --limit 2 --max-tokens 4 --threads 1 --out scores",
    );
    let printed = desk.0.exits(
        0,
        "table scores --devices results --format json --require name",
    );
    assert_eq!(
        columns(
            &device_rows(&printed),
            &["artifact_sha256", "decode_tokens_per_s"]
        ),
        json!(vec![json!([facts["sha256"], 52.5]); 3])
    );
}
