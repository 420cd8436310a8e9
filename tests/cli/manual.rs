//! The commands of the README and the guides, as they stand there, on tiny models.
//! scripts/follow-guide runs the release guide on real ones.
#![cfg(all(feature = "engine", unix))]

use std::fs;
use std::path::Path;

use crate::artifacts::tiny::Tiny;
use crate::support::{self, assert_has, code_block, exits};
use crate::workspace::Workspace;

/// Has `F16.gguf`, and the manifest of this name with that file in place of its download.
fn checkout(manifest: &str) -> Workspace {
    let space = Workspace::new(3);
    space.model(
        "a.gguf",
        Tiny {
            says: Some("\\boxed{7}".into()),
            ..Tiny::default()
        },
    );
    space.exits(0, "quantize a.gguf --to F16 --out F16.gguf");
    let name = format!("manifests/{manifest}.toml");
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&name)).unwrap();
    let lines = text.lines().filter(|line| !line.starts_with("revision"));
    let lines = lines.map(|line| match line.starts_with("convert") {
        true => r#"path = "../F16.gguf""#,
        false => line,
    });
    fs::create_dir(space.path("manifests")).unwrap();
    space.write(&name, Vec::from_iter(lines).join("\n"));
    space
}

/// Runs the code block of `page` that holds `needle`.
#[track_caller]
fn follow(space: &Workspace, page: &str, needle: &str) -> String {
    let script = format!(
        "burette() {{ \"$BURETTE\" \"$@\"; }}\n{}",
        code_block(page, needle)
    );
    let mut shell = assert_cmd::Command::new("sh");
    shell
        .args(["-ec", &script])
        .env("BURETTE", env!("CARGO_BIN_EXE_burette"))
        .env("BURETTE_CACHE", support::kept("cache"))
        .current_dir(space.path(""));
    exits(0, &mut shell).out
}

#[test]
fn the_readmes_commands_run() {
    let space = checkout("quickstart");
    for quant in ["Q8_0", "Q4_K_M"] {
        space.exits(
            0,
            &format!("quantize F16.gguf --to {quant} --out {quant}.gguf"),
        );
    }
    fs::create_dir(space.path("timings")).unwrap();
    space.exits(
        0,
        "bench Q8_0.gguf --prompt-tokens 32 --threads 1 --out timings/bench.json",
    );
    assert_has(
        &follow(&space, "README.md", "outputs/mine"),
        &["Q4_K_M", "Verified"],
    );
}

#[test]
fn the_demo_runs_and_its_peak_memory_leaves_out_what_scoring_took() {
    let space = checkout("quickstart");
    let manifest = space.read("manifests/quickstart.toml");
    let manifest = manifest.replace("max_tokens = 48", "max_tokens = 48\nlimit = 7");
    space.write("manifests/quickstart.toml", manifest);
    let demo = space.exits(0, "demo --out manifests/quickstart");
    assert_has(&demo.out, &["keeps 95%", "the best first"]);
    assert_has(&space.read("manifests/quickstart.html"), &["Q4_K_M"]);
    space.exits(
        0,
        "bench F16.gguf --only memory --prompt-tokens 64 --out alone.json",
    );
    let [in_demo, alone] = ["manifests/quickstart-bench.json", "alone.json"].map(|file| {
        let payloads = support::json_file(&space.path(file))["submissions"].take();
        let mut payloads = payloads.as_array().unwrap().iter();
        payloads
            .find_map(|it| it["max_ram_bytes"].as_f64())
            .unwrap()
    });
    assert!(in_demo < 1.2 * alone, "{in_demo} and {alone}");
}

#[test]
fn the_sweep_guides_commands_run() {
    let space = checkout("sweep");
    follow(&space, "docs/sweep.md", "burette run");
    assert_has(
        &follow(&space, "docs/sweep.md", "burette compare"),
        &["Q3_K_M", "the best first"],
    );
    assert_has(&space.read("outputs/sweep.html"), &["Q3_K_M"]);
    let rows = include_str!("../../docs/sweep.md").lines();
    let gates = Vec::from_iter(
        rows.filter_map(|row| row.strip_prefix("| `--artifact ")?.split('`').next()),
    );
    assert!(!gates.is_empty());
    for gate in gates {
        let compare = format!("compare outputs/sweep --baseline F16 --artifact {gate}");
        let output = space.process(&compare).output().unwrap();
        assert!(
            matches!(output.status.code(), Some(0 | 1 | 3)),
            "{output:?}"
        );
    }
}

#[test]
#[ignore = "needs openssl"]
fn the_audit_guides_commands_run() {
    const GUIDE: &str = "docs/audit.md";
    let space = checkout("quickstart");
    follow(&space, GUIDE, "--out outputs/example");
    fs::rename(space.path("sevens.jsonl"), space.path("test.jsonl")).unwrap();
    fs::create_dir(space.path("models")).unwrap();
    space.exits(0, "quantize F16.gguf --to Q8_0 --out models/Q8_0.gguf");
    space.exits(
        0,
        "run --model models/Q8_0.gguf --dataset test.jsonl --grader math --out RUN",
    );
    follow(&space, GUIDE, "burette sign RUN");
    fs::rename(space.path("key.pub"), space.path("author.pub")).unwrap();
    assert_has(
        &follow(&space, GUIDE, "--replay 50"),
        &["Verified", "replay"],
    );

    space.write(
        "README.md",
        "<!-- burette:table -->\n<!-- /burette:table -->\n",
    );
    space.exits(
        0,
        "run --model models/Q8_0.gguf --dataset starter-math --limit 3 --out starter",
    );
    space.exits(0, "table starter --layout release --update README.md");
    space.exits(0, "sign README.md --key key.pem");
    assert_has(
        &follow(&space, GUIDE, "burette verify README.md"),
        &["Verified", "signature"],
    );
}
