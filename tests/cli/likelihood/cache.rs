//! The KL divergence of a quantized KV cache, and the cache of the baseline's distributions.

use super::{PERPLEXITY, number, space};
use crate::support::exits;

#[test]
fn what_a_quantized_cache_loses_counts_in_the_kl_and_in_its_gate() {
    let space = space(0);
    let kl = |cache: &str| {
        let run = format!(
            "run --model Q8_0.gguf --baseline a.gguf {PERPLEXITY} --kv-cache {cache} --out {cache}"
        );
        space.exits(0, &run);
        space.exits(0, &format!("verify {cache} --artifacts . --replay 3"));
        let mut rows = space.records(&format!("{cache}/quality.jsonl"));
        rows.sort_by_key(|row| row["artifact"] != "a.gguf");
        [0, 1].map(|index| number(&rows[index]["metrics"]["kl"]))
    };
    let ([baseline, weights], [cache, both]) = (kl("f16"), kl("q4_0"));
    assert_eq!(baseline, 0.0);
    assert!(
        cache > 10.0 * weights && both > cache / 2.0,
        "{weights} {cache} {both}"
    );
    let gate = format!("--baseline a.gguf --metric kl --max-drop {}", 3.0 * weights);
    space.exits(0, &format!("compare f16 {gate}"));
    space.exits(1, &format!("compare q4_0 {gate}"));
}

#[test]
fn a_baselines_distributions_are_kept_apart_by_the_kernels_that_made_them() {
    let space = space(0);
    let entries = ["burette", "ggml", "ggml"].map(|kernels| {
        let _ = std::fs::remove_dir_all(space.path("o"));
        let run = format!("run --model Q4_0.gguf --baseline Q8_0.gguf {PERPLEXITY} --out o");
        let mut command = assert_cmd::Command::from_std(space.process(&run));
        command.env("BURETTE_CACHE", space.path("cache"));
        command.env("BURETTE_KERNELS", kernels);
        exits(0, &mut command);
        std::fs::read_dir(space.path("cache/baselines"))
            .unwrap()
            .count()
    });
    assert_eq!(entries, [1, 2, 2]);
}
