//! What earlier releases stored and printed, which every later one must keep.

mod of_0_1_0;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{self, Printed, assert_has, burette, exits};

fn released() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

#[track_caller]
fn run_in(folder: &Path, code: i32, arguments: &str) -> Printed {
    exits(
        code,
        burette().current_dir(folder).args(arguments.split(' ')),
    )
}

/// A copy of everything released, for commands that write.
fn copy() -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    support::copy_folder(&released(), copy.path());
    copy
}

#[test]
fn every_released_flag_is_still_there() {
    for line in fs::read_to_string(released().join("flags.txt"))
        .unwrap()
        .lines()
    {
        let (command, flags) = line.split_once(' ').unwrap();
        let help = exits(0, burette().args([command, "--help"])).out;
        for flag in flags.split(' ') {
            assert!(
                help.split_whitespace().any(|word| word == flag),
                "{command} {flag}"
            );
        }
    }
}

#[test]
fn released_folders_verify_strictly() {
    let evidence = "--strict --artifacts inputs --data inputs/sums.jsonl --data inputs/rules.jsonl";
    run_in(&released(), 0, &format!("verify finished {evidence}"));
    run_in(
        &released(),
        0,
        &format!("verify signed {evidence} --key inputs/key.pub"),
    );
    #[cfg(feature = "engine")]
    run_in(
        &released(),
        0,
        &format!("verify finished {evidence} --replay 100 --threads 1"),
    );
}

#[test]
fn tables_keep_their_bytes() {
    let scratch = tempfile::tempdir().unwrap();
    for format in ["text", "md", "csv", "json"] {
        let table = format!("table finished --devices inputs/devices.csv --format {format}");
        let printed = run_in(&released(), 0, &table).out;
        insta::assert_snapshot!(format!("table_{format}"), printed);
        // insta ignores white space at the end, and `--check` does not.
        let snapshot = released().join(format!(
            "../cli/snapshots/cli__released__table_{format}.snap"
        ));
        let snapshot = fs::read_to_string(snapshot).unwrap();
        let stored = scratch.path().join(format);
        fs::write(&stored, snapshot.splitn(3, "---\n").last().unwrap()).unwrap();
        exits(
            0,
            burette()
                .current_dir(released())
                .args(table.split(' '))
                .arg("--check")
                .arg(stored),
        );
    }
}

#[test]
fn other_commands_print_what_they_did() {
    for (name, code, command) in [
        ("status", 0, "status unfinished"),
        ("show", 0, "show signed"),
        ("diff", 1, "diff finished signed"),
    ] {
        insta::assert_snapshot!(name, run_in(&released(), code, command).out);
    }
    // Columns may be added after the released ones.
    let compared = run_in(
        &released(),
        3,
        "compare finished --baseline a.gguf --max-drop 0.01 --format csv",
    );
    let mut released_part = csv::Writer::from_writer(Vec::new());
    let mut rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(compared.out.as_bytes());
    for row in rows.records() {
        released_part
            .write_record(row.unwrap().iter().take(38))
            .unwrap();
    }
    insta::assert_snapshot!(
        "compare_csv",
        String::from_utf8(released_part.into_inner().unwrap()).unwrap()
    );
}

#[test]
fn a_finished_folder_is_left_as_it_is() {
    let copy = copy();
    let printed = run_in(
        copy.path(),
        0,
        "run inputs/job.toml --locked --out finished",
    );
    assert_has(&printed.err, &["Nothing to generate"]);
    run_in(
        copy.path(),
        0,
        "run inputs/job.toml --limit 2 --repeats 1 --out signed",
    );
    run_in(copy.path(), 0, "verify signed --key inputs/key.pub");
}

#[test]
#[cfg(feature = "engine")]
fn a_resumed_run_and_a_new_one_draw_the_released_tokens() {
    let copy = copy();
    let drawn = |name: &str| {
        let mut attempts = support::records(&copy.path().join(name).join("attempts"));
        attempts
            .iter_mut()
            .for_each(|attempt| attempt["execution"] = ().into());
        attempts
    };
    let lock = |name: &str| fs::read(copy.path().join(name).join("manifest.lock.json")).unwrap();
    for (out, note) in [
        ("unfinished", "10 of 32 attempts are stored already"),
        ("new", "16/16 attempts"),
    ] {
        let printed = run_in(
            copy.path(),
            0,
            &format!("run inputs/job.toml --threads 1 --out {out}"),
        );
        assert_has(&printed.err, &[note]);
        assert_eq!(drawn(out), drawn("finished"));
        run_in(copy.path(), 0, &format!("verify {out}"));
    }
    assert_eq!(lock("unfinished"), lock("finished"));
    // A new folder takes the latest graders, unless it pins the released ones.
    let job = copy.path().join("inputs/job.toml");
    let pinned = fs::read_to_string(&job)
        .unwrap()
        .replace("\"math\"", "\"math@1\"")
        .replace("\"ifeval\"", "\"ifeval@1\"");
    fs::write(job, pinned).unwrap();
    run_in(copy.path(), 0, "lock inputs/job.toml --out pinned");
    assert_eq!(lock("pinned"), lock("finished"));
}
