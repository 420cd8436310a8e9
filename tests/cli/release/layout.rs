use serde_json::{Value, json};

use super::{FIGURES, FILES, TABLE, family, line, score, sha256, sheet};
use crate::artifacts::tiny::Tiny;
use crate::support::{self, assert_has};

#[test]
fn each_artifact_has_one_line_whose_mean_and_recovery_are_those_of_compare() {
    let space = family();
    space.write(
        "more.jsonl",
        String::from_iter((0..100).map(|n| {
            format!(
                "{}\n",
                json!({"prompt": format!("Seven, {n}?"), "gold": "7"})
            )
        })),
    );
    score(
        &space,
        "more",
        &FILES,
        "--dataset more.jsonl --grader math",
        |_, item| item < 50,
    );
    let json = |command: &str| serde_json::from_str::<Value>(&space.exits(0, command).out).unwrap();
    let compared = json("compare run more --baseline F32 --artifact Q4_0 --format json");
    let pooled = compared["rows"].as_array().unwrap().last().unwrap();
    let table = json("table run more --baseline F32 --devices devices.csv --format json");
    let own = &table["rows"][2];
    assert_eq!(
        (&own["mean"], &own["scores"]),
        (&json!(0.58), &json!({"more": 0.5, "sevens": 0.6}))
    );
    for key in ["retention", "retention_low", "retention_high"] {
        assert_eq!(own[key], pooled[key]);
    }
    assert_eq!(own["sources"]["decode"]["file"], "devices.csv");
    let text = space
        .exits(0, "table more ./run/ --baseline F32 --devices devices.csv")
        .out;
    assert_eq!(
        line(&text, "file"),
        "file sha256 size bits more sevens mean recovery keeps 99% prefill decode memory"
    );
    assert_has(
        &line(&text, "Q4_0"),
        &[
            &sha256(&space, FILES[2])[..12],
            "0.500 0.600 0.580 78.4% (",
            ") no 300.0 30.0 ± 0.3 600",
        ],
    );
    assert_has(
        &text,
        &[
            "seed 0, repeats 1, max_tokens 8192",
            "burette table more run --layout release --baseline F32 --min-retention 0.99 --devices devices.csv",
        ],
    );
    for input in ["run/SHA256SUMS", "more/SHA256SUMS", "devices.csv"] {
        assert_has(
            &text,
            &[&format!("{}  {input}", &sha256(&space, input)[..16])],
        );
    }
    assert_eq!(
        space
            .exits(
                0,
                "table run more --baseline F32 --devices devices.csv --format csv"
            )
            .out
            .lines()
            .count(),
        4
    );
}

#[test]
fn each_model_of_a_family_has_its_own_table_baseline_and_card() {
    let space = family();
    space.model(
        "b.gguf",
        Tiny {
            name: "<b>|Other".into(),
            width: 128,
            ..Tiny::seeded(1)
        },
    );
    space.exits(0, "quantize b.gguf --to Q8_0 --out b-q8.gguf");
    let files = ["a.gguf", "a-q8.gguf", "b.gguf", "b-q8.gguf"];
    score(
        &space,
        "both",
        &files,
        "--dataset sevens.jsonl --grader math",
        |artifact, item| item < [320, 320, 200, 100][artifact],
    );
    let text = space
        .exits(0, "table both --layout release --format md")
        .out;
    assert_has(
        &text,
        &[
            "### &lt;b&gt;\\|Other\n",
            "### Tiny\n",
            "| 50.0% (",
            "| 100.0% (",
        ],
    );
    let only = space
        .exits(0, "table both --layout release --model tiny")
        .out;
    assert!(!only.contains("Other"));
    assert_has(
        &space
            .exits(2, "table both --layout release --model Third")
            .err,
        &["--model `Third`", "Tiny"],
    );
    let written = space
        .exits(
            0,
            "export both --format model-card --baseline F32 --out cards",
        )
        .out;
    assert_eq!(written, "cards/-b--Other.md\ncards/Tiny.md\n");
    assert_has(
        &space.read("cards/Tiny.md"),
        &["## Evaluation", &sha256(&space, "a-q8.gguf")],
    );
    space.exits(0, "verify cards/Tiny.md");
    space.exits(
        0,
        "table both --baseline F32 --model Tiny --check cards/Tiny.md",
    );
}

#[test]
fn two_settings_of_a_dataset_are_two_tables_and_a_timing_joins_its_own() {
    let space = family();
    score(
        &space,
        "q8",
        &FILES[..2],
        "--dataset sevens.jsonl --grader math --kv-cache q8_0",
        |_, item| item < 100,
    );
    sheet(
        &space,
        "decode_tokens_per_s,kv_cache",
        &[
            ("Phone", FILES[1], "21,f16"),
            ("Phone", FILES[1], "33,q8_0"),
        ],
    );
    let text = space
        .exits(0, "table run q8 --baseline F32 --devices devices.csv")
        .out;
    let (f16, q8) = text.split_once("Tiny (kv_cache=q8_0)\n").unwrap();
    assert!(
        line(f16, "Q8_0").ends_with(" 21.0") && line(q8, "Q8_0").ends_with(" 33.0"),
        "{text}"
    );
}

#[test]
fn many_devices_get_a_column_each_and_ci_can_require_every_timing() {
    let space = family();
    let mut rows = Vec::from_iter(
        ["A", "B", "C"]
            .into_iter()
            .flat_map(|device| FILES.map(|file| (device, file, "100,10,0.1,900 MB"))),
    );
    sheet(&space, FIGURES, &rows);
    let text = space.exits(0, &format!("{TABLE} --require-timed")).out;
    assert_eq!(line(&text, "Q8_0").matches("100.0 / 10.0 / 900").count(), 3);
    rows[4].2 = ",,,";
    sheet(&space, FIGURES, &rows);
    for table in [TABLE, "table run --devices devices.csv"] {
        assert_has(
            &space.exits(1, &format!("{table} --require-timed")).err,
            &["a-q8.gguf has no usable timing on B"],
        );
    }
}

#[test]
fn a_readme_is_updated_between_its_markers_and_nowhere_else() {
    let space = family();
    space.write("README.md", "# Tiny\n");
    assert_has(
        &space.exits(2, &format!("{TABLE} --update README.md")).err,
        &["<!-- burette:table -->"],
    );
    let (before, after) = (
        "\u{feff}# Tiny\r\n\r\n<!-- burette:table -->\r\n",
        "<!-- /burette:table -->\r\nMore  \r\n",
    );
    space.write("README.md", format!("{before}old\r\n{after}"));
    space.exits(1, &format!("{TABLE} --check README.md"));
    space.exits(0, &format!("{TABLE} --update README.md"));
    let readme = space.read("README.md");
    assert!(
        readme.starts_with(before)
            && readme.ends_with(after)
            && !readme.replace("\r\n", "").contains('\n')
    );
    assert_has(
        &space.exits(0, &format!("{TABLE} --update README.md")).err,
        &["Nothing changed"],
    );
    space.write("README.md", readme.replace("More", "Other prose"));
    space.exits(0, &format!("{TABLE} --check README.md"));
    space.write("README.md", readme.replace("0.600", "0.800"));
    assert_has(
        &space.exits(1, &format!("{TABLE} --check README.md")).out,
        &["-| Q4_0", "+| Q4_0"],
    );
    space.write("README.md", readme.repeat(2));
    assert_has(
        &space.exits(2, &format!("{TABLE} --update README.md")).err,
        &["once"],
    );
}

#[test]
fn filters_that_leave_nothing_are_named() {
    let space = family();
    for (flags, cause) in [
        (
            "--min-decode 5 --max-memory 100MB",
            "--max-memory 100MB leaves no row",
        ),
        (
            "--min-decode 25 --min-score 0.7",
            "--min-score 0.7 and --min-decode 25 leave no row together",
        ),
        (
            "--prompt-tokens 64",
            "--prompt-tokens 64 leaves no device row; the prompts have 512 tokens",
        ),
    ] {
        assert_has(
            &space
                .exits(0, &format!("table run --devices devices.csv {flags}"))
                .err,
            &[cause],
        );
    }
}

/// People's CI holds these bytes, so only a new layout version may change them.
#[test]
fn the_release_layout_keeps_its_bytes() {
    let mut command = support::burette();
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released"));
    command.args(
        "table finished --baseline a.gguf --devices inputs/devices.csv --format md".split(' '),
    );
    insta::assert_snapshot!("release_layout_2", support::exits(0, &mut command).out);
}
