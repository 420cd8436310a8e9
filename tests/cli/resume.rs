//! Nothing is lost, and nothing is generated twice.
#![cfg(all(feature = "engine", unix))]

use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::artifacts::tiny::{self, Tiny};
use crate::support::{self, assert_has, exits};
use crate::workspace::{SEVENS, Workspace};

fn run(flags: &str) -> String {
    format!("run --model a.gguf {SEVENS} --threads 1 --max-tokens 60 --out o {flags}")
}

/// The whole lines of every attempts file.
fn stored(space: &Workspace) -> Vec<Value> {
    let texts = support::files_in(&space.path("o/attempts"))
        .into_iter()
        .filter_map(|file| fs::read_to_string(file).ok());
    texts
        .flat_map(|text| {
            text.lines()
                .filter_map(|line| serde_json::from_str(line).ok())
                .collect::<Vec<_>>()
        })
        .collect()
}

#[track_caller]
fn assert_complete(space: &Workspace, attempts: usize, kept: &[Value]) {
    let all = space.records("o/attempts");
    let keys: BTreeSet<_> = all
        .iter()
        .map(|a| format!("{}{}{}", a["artifact_sha256"], a["item"], a["attempt"]))
        .collect();
    assert_eq!(
        (all.len(), keys.len(), space.records("o/verdicts").len()),
        (attempts, attempts, attempts)
    );
    assert!(kept.iter().all(|attempt| all.contains(attempt)));
}

fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("kill")
            .args([name, &child.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
}

/// Starts a run of 300 attempts and freezes it once it has stored some.
fn freeze_midway(space: &Workspace) -> Child {
    space.model(
        "a.gguf",
        Tiny {
            bias: vec![(tiny::EOS, -50.0)],
            ..Tiny::default()
        },
    );
    let mut child = space
        .process(&run("--parallel 2"))
        .stderr(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while stored(space).len() < 3 {
        assert!(
            child.try_wait().unwrap().is_none(),
            "the run ended by itself"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
    signal(&child, "-STOP");
    child
}

#[test]
fn a_second_process_is_told_so_and_after_kill_9_the_run_goes_on() {
    let space = Workspace::new(300);
    let mut child = freeze_midway(&space);
    let others =
        [run(""), run("--shard 1/2")].map(|second| space.process(&second).output().unwrap());
    child.kill().unwrap();
    child.wait().unwrap();
    for other in others {
        assert_eq!(other.status.code(), Some(2));
        assert_has(
            &String::from_utf8_lossy(&other.stderr),
            &["in use by another burette process"],
        );
    }
    let kept = stored(&space);
    assert!(kept.len() < 300 && !space.path("o/quality.csv").exists());
    assert_has(
        &space.exits(0, &run("")).err,
        &[&format!("{} attempts to generate", 300 - kept.len())],
    );
    assert_complete(&space, 300, &kept);
}

#[test]
fn a_fatal_signal_is_an_error_that_names_the_file_and_the_back_end() {
    for (name, cause) in [
        ("-SEGV", "segmentation fault"),
        ("-ILL", "illegal instruction"),
    ] {
        let space = Workspace::new(300);
        let child = freeze_midway(&space);
        signal(&child, name);
        signal(&child, "-CONT");
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert_has(
            &String::from_utf8_lossy(&output.stderr),
            &["a.gguf on CPU", cause],
        );
        assert!(!stored(&space).is_empty());
    }
}

#[test]
fn ctrl_c_says_how_to_go_on() {
    let space = Workspace::new(300);
    let child = freeze_midway(&space);
    signal(&child, "-INT");
    signal(&child, "-CONT");
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        &["interrupted", "same command"],
    );
    let kept = stored(&space);
    space.exits(0, &run(""));
    assert_complete(&space, 300, &kept);
}

#[test]
fn a_torn_last_line_is_generated_again_and_a_damaged_one_is_named() {
    let space = Workspace::new(6);
    space.exits(0, &run(""));
    let file = support::files_in(&space.path("o/attempts")).remove(0);
    let text = fs::read_to_string(&file).unwrap();
    // A kill tears a line only in a folder that is not finished.
    let unseal = || fs::remove_file(space.path("o/SHA256SUMS")).unwrap();
    for (cut, generated) in [
        (1, "6 of 6 attempts are stored"),
        (30, "1 attempts to generate"),
    ] {
        unseal();
        fs::write(&file, &text[..text.len() - cut]).unwrap();
        let kept = stored(&space);
        assert_has(&space.exits(0, &run("")).err, &[generated]);
        assert_complete(&space, 6, &kept);
    }
    unseal();
    fs::write(
        &file,
        text.replacen("\"item\"", "\"it\0m\"", 2)
            .replacen("it\0m", "item", 1),
    )
    .unwrap();
    assert_has(
        &space.exits(2, &run("")).err,
        &["line 2", "delete its line"],
    );
}

#[test]
fn a_full_disk_loses_nothing() {
    let space = Workspace::new(4);
    let arguments = run("--repeats 30");
    // With SIGXFSZ ignored, a write past the size limit fails halfway, as on a full disk.
    let mut limited = assert_cmd::Command::new("sh");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 16; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_burette"),
    ]);
    limited
        .args(arguments.split_whitespace())
        .current_dir(space.path(""))
        .env("BURETTE_CACHE", space.path("cache"));
    assert_has(
        &exits(2, &mut limited).err,
        &["cannot store an attempt", "same command"],
    );
    let kept = stored(&space);
    assert!(!kept.is_empty());
    space.exits(0, &arguments);
    assert_complete(&space, 120, &kept);
}

#[test]
fn more_items_repeats_or_artifacts_generate_only_what_is_new() {
    let space = Workspace::new(6);
    space.model("b.gguf", Tiny::seeded(9));
    let steps = [
        ("--limit 2", "a.gguf: 2 attempts to generate", 2),
        ("--limit 5", "a.gguf: 3 attempts to generate", 5),
        (
            "--limit 5 --repeats 3",
            "a.gguf: 10 attempts to generate",
            15,
        ),
        (
            "--limit 5 --repeats 3 --model b.gguf",
            "b.gguf: 15 attempts to generate",
            30,
        ),
        (
            "--limit 5 --repeats 3 --model b.gguf",
            "Nothing to generate",
            30,
        ),
    ];
    for (flags, said, attempts) in steps {
        let kept = stored(&space);
        assert_has(&space.exits(0, &run(flags)).err, &[said]);
        assert_complete(&space, attempts, &kept);
    }
    assert!(!space.path("o/earlier").exists());
}

#[test]
fn other_settings_are_refused_and_change_nothing() {
    let space = Workspace::new(3);
    space.exits(0, &run(""));
    let sums = space.read("o/SHA256SUMS");
    assert_has(
        &space.exits(2, &run("--temperature 1")).err,
        &["temperature: 0.6 ≠ 1.0", "another --out"],
    );
    assert_eq!(space.read("o/SHA256SUMS"), sums);
    assert_has(&space.exits(0, &run("")).err, &["Nothing to generate"]);
}

#[test]
fn a_replaced_file_inherits_nothing_and_the_old_results_are_kept() {
    let space = Workspace::new(3);
    space.exits(0, &run(""));
    let (old_rows, old_attempts) = (space.read("o/quality.csv"), stored(&space));
    space.model("a.gguf", Tiny::seeded(9));
    assert_has(
        &space.exits(0, &run("")).err,
        &["3 attempts to generate", "earlier"],
    );
    assert_complete(&space, 3, &[]);
    assert_ne!(
        stored(&space)[0]["artifact_sha256"],
        old_attempts[0]["artifact_sha256"]
    );
    let earlier: Vec<_> = fs::read_dir(space.path("o/earlier"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!(earlier.len(), 1);
    assert_eq!(
        fs::read_to_string(earlier[0].join("quality.csv")).unwrap(),
        old_rows
    );

    space.model("a.gguf", Tiny::default());
    assert!(!space.exits(0, &run("")).err.contains("to generate"));
    assert_eq!(space.read("o/quality.csv"), old_rows);
}

#[test]
fn fewer_items_keep_the_rest_for_later() {
    let space = Workspace::new(6);
    space.exits(0, &run(""));
    let all = stored(&space);
    space.exits(0, &run("--limit 2"));
    assert_complete(&space, 2, &all[..2]);
    assert!(!space.exits(0, &run("")).err.contains("to generate"));
    assert_complete(&space, 6, &all);
}
