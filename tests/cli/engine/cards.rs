//! Several cards, and cards with little memory, with ggml's RPC servers in their place.

use std::collections::BTreeSet;
use std::fs::File;

use serde_json::Value;

use super::endless;
use crate::artifacts::tiny::Tiny;
use crate::support::{Printed, assert_has, exits, files_in, json_file};
use crate::workspace::{SEVENS, Workspace};

/// `burette` beside cards of so many MiB.
#[track_caller]
fn on_cards(space: &Workspace, cards: &str, code: i32, arguments: &str) -> Printed {
    let burette = space.process(arguments);
    let mut command = assert_cmd::Command::new("python3");
    command
        .current_dir(space.path(""))
        .envs(
            burette
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/rpc_cards.py"))
        .args(["--burette", env!("CARGO_BIN_EXE_burette")])
        .args(["--mib", cards, "--"])
        .arg(burette.get_program())
        .args(burette.get_args());
    exits(code, &mut command)
}

fn measured_on(space: &Workspace) -> Vec<String> {
    let rows = space.records("run/quality.jsonl");
    let text = |row: &Value| row["measured_on"].as_str().unwrap().to_owned();
    rows.iter().map(text).collect()
}

const REPLAY: &str = "verify run --artifacts . --data sevens.jsonl --replay 8";

#[test]
#[ignore = "needs python3"]
fn doctor_tests_each_card() {
    let doctor = on_cards(&Workspace::new(0), "4000,4000", 0, "doctor --format json").out;
    let doctor: Value = serde_json::from_str(&doctor).unwrap();
    assert_eq!(doctor["devices"].as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "needs python3"]
fn each_card_takes_an_artifact_and_one_too_large_for_either_is_split() {
    let space = Workspace::new(4);
    space.model("b.gguf", Tiny::seeded(1));
    space.model("large.gguf", Tiny::seeded(2));
    // A file's size decides where it runs, and the padding takes no disk.
    let large = File::options().write(true).open(space.path("large.gguf"));
    large.unwrap().set_len(1300 << 20).unwrap();
    let models = "--model a.gguf --model b.gguf --model large.gguf";
    let run = format!("run {models} {SEVENS} --max-tokens 20 --out run");
    on_cards(&space, "1700,1700", 0, &run);
    let places = measured_on(&space);
    let cards = Vec::from_iter(places.iter().map(|place| place.matches("127.").count()));
    assert_eq!(cards, [1, 1, 2], "{places:?}");
    assert_ne!(places[0], places[1]);
    assert!(
        places.iter().all(|place| place.ends_with(" layers)")),
        "{places:?}"
    );
    space.exits(0, REPLAY);
}

#[test]
#[ignore = "needs python3"]
fn a_small_card_runs_fewer_slots_or_refuses_before_it_starts() {
    let space = Workspace::new(8);
    space.model(
        "a.gguf",
        Tiny {
            context: 1 << 20,
            ..endless()
        },
    );
    let run = format!("run --model a.gguf {SEVENS} --repeats 16 --out run");
    for (cards, flags, reason) in [
        ("1560", "--max-tokens 1000000", "KV cache"),
        ("500", "--max-tokens 8", "too little free memory"),
    ] {
        let refused = on_cards(&space, cards, 2, &format!("{run} {flags}"));
        assert_has(&refused.err, &["a.gguf", reason]);
        std::fs::remove_dir_all(space.path("run")).unwrap();
    }
    on_cards(&space, "1548", 0, &format!("{run} --max-tokens 300"));
    assert_eq!(space.records("run/attempts").len(), 128);
    let executions = files_in(&space.path("run/executions"));
    let slots = BTreeSet::from_iter(
        executions
            .iter()
            .map(|file| json_file(file)["settings"]["parallel"].as_u64().unwrap()),
    );
    assert!(slots.first() < Some(&128), "{slots:?}");
    space.exits(0, REPLAY);
}
