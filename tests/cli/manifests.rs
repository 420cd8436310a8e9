//! Manifests and locks. None of this loads a model's weights.

use std::fs;

use serde_json::json;

use crate::artifacts::tiny::Tiny;
use crate::support::assert_has;
use crate::workspace::{SEVENS, Workspace};

const BODY: &str =
    "[[artifact]]\npath = \"a.gguf\"\n\n[[eval]]\ndataset = \"sevens.jsonl\"\ngrader = \"math\"\n";

fn hash_of(space: &Workspace, manifest: impl AsRef<[u8]>) -> String {
    space.write("m.toml", manifest);
    let _ = fs::remove_dir_all(space.path("outputs"));
    space.exits(0, "lock m.toml").out
}

#[test]
fn a_lock_writes_out_every_default_and_holds_no_path() {
    let space = Workspace::new(3);
    let printed = hash_of(&space, BODY);
    let lock = space.lock("outputs/m");
    assert_eq!(printed.trim(), lock["manifest_sha256"]);
    let protocol = lock["protocols"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap();
    assert_eq!(
        (&protocol["items"], &protocol["repeats"]),
        (&json!(3), &json!(1))
    );
    let generation = json!({
        "thinking": "native", "template_args": {}, "date": "2026-01-01", "temperature": 0.6, "top_k": 40,
        "top_p": 0.95, "min_p": 0.05, "seed": 0, "max_tokens": 8192, "context": 16384, "kv_cache": "f16",
        "loop_stop": "off",
    });
    assert_eq!(protocol["generation"], generation);
    assert!(!lock.to_string().contains(space.path("").to_str().unwrap()));
    assert!(!space.path("outputs/m/attempts").exists());
}

#[test]
fn the_hash_ignores_paths_order_spelling_and_defaults_written_out() {
    let (here, there) = (Workspace::new(3), Workspace::new(3));
    for (space, name) in [(&here, "b.gguf"), (&there, "0.gguf")] {
        space.model("a.gguf", Tiny::default().switched());
        space.model(name, Tiny::seeded(9).switched());
    }
    let clean = hash_of(
        &here,
        format!(
            "thinking = \"off\"\ntemperature = 1.0\n{}",
            BODY.replace("a.gguf", "*.gguf")
        ),
    );
    for head in [
        "thinking = \"OFF\"\ntemperature = 1",
        "temperature = 1.00\nthinking = false\nseed = 0\ndate = 2026-01-01\nlimit = 99",
    ] {
        let typed =
            format!("\u{feff}{head}\n{}", BODY.replace("a.gguf", ".")).replace('\n', "\r\n");
        assert_eq!(hash_of(&there, typed), clean, "{head}");
    }
}

#[test]
fn every_setting_changes_the_hash() {
    let space = Workspace::new(3);
    space.model("a.gguf", Tiny::default().switched());
    let settings = [
        "",
        "limit = 2",
        "repeats = 2",
        "max_tokens = 9",
        "context = 9000",
        "temperature = 0",
        "top_k = 0",
        "top_p = 1",
        "min_p = 0",
        "seed = 1",
        "thinking = 'on'",
        "kv_cache = 'q8_0'",
        "loop_stop = 'on'",
        "date = '2026-01-02'",
        "template_args = { effort = 'low' }",
        "presence_penalty = 1.5",
        "thinking_budget = 0",
        "thinking_close = '@'",
    ];
    let hashes = settings.map(|setting| hash_of(&space, format!("{setting}\n{BODY}")));
    assert_eq!(
        std::collections::BTreeSet::from(hashes).len(),
        settings.len()
    );
}

#[test]
fn an_artifact_beats_an_eval_which_beats_the_top_and_a_flag_beats_all() {
    let space = Workspace::new(3);
    space.model("a.gguf", Tiny::default().switched());
    let artifact = BODY.replace("\"a.gguf\"", "\"a.gguf\"\nthinking = 'off'");
    space.write(
        "m.toml",
        format!("seed = 1\nrepeats = 2\n{artifact}thinking = 'on'\nseed = 5\n"),
    );
    for (flags, thinking, seed) in [("", "off", 5), ("--thinking native --seed 7", "native", 7)] {
        space.exits(0, &format!("lock m.toml --out {thinking} {flags}"));
        let lock = space.lock(thinking);
        let protocol = lock["protocols"]
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap();
        let generation = &protocol["generation"];
        assert_eq!(
            (&generation["thinking"], &generation["seed"]),
            (&json!(thinking), &json!(seed))
        );
        assert_eq!(protocol["repeats"], 2);
    }
}

#[test]
fn a_fault_in_a_manifest_is_named_with_its_line() {
    let space = Workspace::new(1);
    let faults: [(String, &[&str]); 10] = [
        (
            BODY.replace("[[eval]]", "[eval]"),
            &["`[eval]`", "double brackets"],
        ),
        (
            format!("\ntemprature = 1\n{BODY}"),
            &["m.toml, line 2", "`temprature`", "`temperature`"],
        ),
        (
            format!("{BODY}max_token = 5\n"),
            &["line 7", "`max_tokens`"],
        ),
        (format!("repeats = 0\n{BODY}"), &["line 1", "from 1 to"]),
        (
            format!("temperature = nan\n{BODY}"),
            &["line 1", "from 0 to"],
        ),
        (format!("thinking = 'of'\n{BODY}"), &["line 1", "`off`"]),
        (
            format!("date = '01/02/2026'\n{BODY}"),
            &["line 1", "year-month-day"],
        ),
        (
            format!("format_version = 2\n{BODY}"),
            &["line 1", "newer Burette"],
        ),
        (
            format!("{BODY}[[artifact]]\nfrom = 'f16'\nquantize = 'Q8_0'\n"),
            &["line 7", "name = \"f16\""],
        ),
        (
            format!("{BODY}[[artifact]]\nrepo = 'a/b'\n"),
            &["line 7", "`repo` with `path`"],
        ),
    ];
    for (manifest, parts) in faults {
        space.write("m.toml", manifest);
        assert_has(&space.exits(2, "lock m.toml").err, parts);
    }
    assert!(!space.path("outputs").exists());
}

#[test]
fn a_pinned_artifact_must_have_its_hash() {
    let space = Workspace::new(1);
    hash_of(&space, BODY);
    let sha256 = space.lock("outputs/m")["artifacts"][0]["sha256"]
        .as_str()
        .unwrap()
        .to_owned();
    let pinned = |pin: &str| BODY.replace("\"a.gguf\"", &format!("\"a.gguf\"\nsha256 = '{pin}'"));
    hash_of(&space, pinned(&sha256.to_uppercase()));
    space.write("m.toml", pinned(&"ab".repeat(32)));
    assert_has(
        &space.exits(2, "lock m.toml").err,
        &["a.gguf", &sha256, "abababab"],
    );
}

#[test]
fn locked_refuses_a_changed_input_and_names_it() {
    let space = Workspace::new(3);
    let run = format!("run --model a.gguf {SEVENS} --out o --locked");
    assert_has(&space.exits(2, &run).err, &["burette lock"]);
    space.exits(0, &format!("lock --model a.gguf {SEVENS} --out o"));
    let lock = space.lock("o");
    assert_has(
        &space.exits(2, &format!("{run} --seed 4")).err,
        &["seed: 0 ≠ 4"],
    );
    space.write(
        "sevens.jsonl",
        space.read("sevens.jsonl").replacen("\"7\"", "\"8\"", 1),
    );
    assert_has(
        &space.exits(2, &run).err,
        &["dataset sevens", "dataset_sha256"],
    );
    space.model("a.gguf", Tiny::seeded(9));
    let was = lock["artifacts"][0]["sha256"].as_str().unwrap();
    assert_has(&space.exits(2, &run).err, &["artifact a.gguf", was]);
    assert_eq!(space.lock("o"), lock);
}

#[test]
fn flags_write_the_manifest_that_they_stand_for() {
    let space = Workspace::new(3);
    let by_flags = space.exits(
        0,
        &format!("lock --model a.gguf {SEVENS} --limit 2 --temperature 0 --out o"),
    );
    assert_eq!(
        space.exits(0, "lock o/manifest.toml --out p").out,
        by_flags.out
    );
}

#[test]
fn a_persons_own_files_in_the_out_folder_are_left_alone() {
    let space = Workspace::new(3);
    space.write("manifest.toml", BODY);
    space.exits(0, "lock manifest.toml --out . --seed 3");
    assert_eq!(space.read("manifest.toml"), BODY);
    fs::create_dir(space.path("mine")).unwrap();
    space.write("mine/quality.csv", "mine");
    assert_has(
        &space.exits(2, "lock manifest.toml --out mine").err,
        &["quality.csv"],
    );
    assert_eq!(space.read("mine/quality.csv"), "mine");
}

#[test]
#[ignore = "needs BURETTE_TEST_DATA"]
fn the_pipette_manifest_pins_pipettes_protocol() {
    let space = Workspace::new(1);
    let mut command = assert_cmd::Command::from_std(
        space.process("lock --model a.gguf --out o --dataset ifbench --dataset math500"),
    );
    command.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/manifests/pipette-2026.06.1.toml"
    ));
    for (name, file) in [
        ("ifbench", "ifbench/IFBench_test.jsonl"),
        ("math500", "math500/test.jsonl"),
    ] {
        command.arg(format!(
            "--data={name}={}",
            crate::support::data(file).display()
        ));
    }
    crate::support::exits(0, &mut command);
    let lock = space.lock("o");
    let mut protocols: Vec<_> = (lock["protocols"].as_object().unwrap().values())
        .map(|p| {
            format!(
                "{} {} {} {}",
                p["grader"], p["items"], p["repeats"], p["generation"]["loop_stop"]
            )
        })
        .collect();
    protocols.sort();
    assert_eq!(
        protocols,
        [r#""ifbench-pipette" 300 5 "on""#, r#""math" 500 5 "on""#]
    );
}
