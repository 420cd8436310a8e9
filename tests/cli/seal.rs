//! A finished folder: every command refuses a changed one, and no command loses one.
#![cfg(feature = "engine")]

use std::fs;
use std::io::Read;
use std::net::{Shutdown, TcpListener};
use std::path::Path;

use crate::artifacts::tiny::Tiny;
use crate::support::{self, assert_has, files_in};
use crate::workspace::{SEVENS, Workspace};

fn job(limit: u32) -> String {
    format!(
        "run --model a.gguf --model b.gguf {SEVENS} --max-tokens 8 --threads 1 --limit {limit} --out o"
    )
}

fn finished(limit: u32) -> Workspace {
    let space = Workspace::new(12);
    space.model("b.gguf", Tiny::seeded(2));
    space.exits(0, &job(limit));
    space
}

fn replace(path: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(from));
    fs::write(path, text.replace(from, to)).unwrap();
}

fn archives(space: &Workspace) -> Vec<String> {
    let entries = fs::read_dir(space.path("o/earlier")).unwrap();
    entries
        .map(|entry| format!("o/earlier/{}", entry.unwrap().file_name().display()))
        .collect()
}

#[test]
fn every_command_refuses_a_changed_folder_and_names_the_file() {
    let space = finished(4);
    let first = |folder: &str| files_in(&space.path("o").join(folder)).remove(0);
    for (file, from, to) in [
        (
            first("attempts"),
            "\"response\":\"",
            "\"response\":\"\\\\boxed{7}",
        ),
        (
            first("verdicts"),
            "\"correct\":false,\"score\":0.0",
            "\"correct\":true,\"score\":1.0",
        ),
        (
            space.path("o/quality.jsonl"),
            "\"score\":0.0",
            "\"score\":0.9",
        ),
    ] {
        let honest = fs::read(&file).unwrap();
        replace(&file, from, to);
        for command in [
            &job(4),
            &job(5),
            &job(4).replace("run", "lock").replace("--threads 1", ""),
            &(job(4) + " --shard 1/2"),
            "regrade o --out o2",
            "table o",
            "report o --out r.html",
            "compare o --baseline a.gguf",
            "show o",
            "drift o --baseline a.gguf",
            "export o --format hf",
            "diff o o",
        ] {
            let name = file.file_name().unwrap().to_str().unwrap();
            assert_has(
                &space.exits(2, command).err,
                &[
                    "has changed since it was finished",
                    name,
                    "burette verify o",
                ],
            );
        }
        assert_has(&space.exits(0, "status o").err, &["has changed"]);
        fs::write(&file, honest).unwrap();
    }
    space.exits(0, "verify o");
}

#[test]
fn a_large_file_is_not_trusted_for_its_age() {
    let space = Workspace::new(3);
    let arguments = [
        "--grader=math".into(),
        format!("--model={}", space.path("a.gguf").display()),
        format!("--dataset={}", space.path("sevens.jsonl").display()),
    ];
    support::fabricate(&space.path("o"), &arguments, |_, _, _, _| {
        "6 ".repeat(400_000)
    });
    space.exits(0, "table o");
    let file = files_in(&space.path("o/attempts")).remove(0);
    let modified = file.metadata().unwrap().modified().unwrap();
    replace(&file, "6 6 \"", "6 7 \"");
    fs::File::open(&file)
        .unwrap()
        .set_modified(modified)
        .unwrap();
    assert_has(&space.exits(2, "table o").err, &["attempts/"]);
}

#[test]
fn the_artifacts_expose_responses_that_were_edited_before_the_seal() {
    let space = finished(4);
    fs::remove_file(space.path("o/SHA256SUMS")).unwrap();
    replace(
        &files_in(&space.path("o/attempts"))[0],
        "\"response\":\"",
        "\"response\":\"\\\\boxed{7}",
    );
    space.exits(0, &job(4));
    space.exits(0, "verify o");
    assert_has(
        &space.exits(1, "verify o --artifacts .").out,
        &["is not the text of its tokens"],
    );
}

#[test]
fn two_datasets_with_the_same_items_verify() {
    let space = finished(2);
    space.write("copy.jsonl", space.read("sevens.jsonl"));
    let printed = space.exits(0, &(job(2) + " --dataset copy.jsonl"));
    assert_has(
        &printed.err,
        &["copy has the same items and settings as sevens"],
    );
    space.exits(0, "verify o");
}

#[test]
fn a_signature_stays_with_the_results_that_it_is_about() {
    let space = finished(6);
    let key = ed25519_dalek::SigningKey::from_bytes(&[7; 32]);
    let pem = ed25519_dalek::pkcs8::EncodePrivateKey::to_pkcs8_pem(&key, Default::default());
    space.write("key", pem.unwrap().as_bytes());
    space.exits(0, "sign o --key key");
    for limit in [3, 9] {
        space.exits(0, &job(limit));
        assert!(!space.path("o/signature.dsse.json").exists());
        space.exits(0, &job(6));
        space.exits(0, "verify o --key key");
    }
    let mut signed = archives(&space);
    signed.retain(|archive| space.path(archive).join("signature.dsse.json").exists());
    assert_eq!(signed.len(), 1);
    space.exits(0, &format!("verify {} --key key", signed[0]));
}

#[test]
fn the_same_results_are_archived_once_and_a_dropped_seal_is_noted() {
    let space = finished(6);
    for limit in [3, 6, 3, 6, 3] {
        space.exits(0, &job(limit));
    }
    assert_eq!(archives(&space).len(), 1);
    let lock = job(7).replace("run", "lock").replace("--threads 1", "");
    assert_has(&space.exits(0, &lock).err, &["rows and seal are removed"]);
}

#[test]
fn archived_attempts_come_back_after_a_kill_unless_they_were_edited() {
    let space = finished(12);
    space.exits(0, &job(3));
    // What a kill leaves between writing the lock and restoring the attempts.
    let archive = space.path(&archives(&space)[0]);
    let interrupt = || {
        let _ = fs::remove_file(space.path("o/SHA256SUMS"));
        fs::copy(
            archive.join("manifest.lock.json"),
            space.path("o/manifest.lock.json"),
        )
        .unwrap();
    };
    interrupt();
    assert_has(
        &space.exits(0, &job(12)).err,
        &["24 of 24 attempts are stored already"],
    );

    space.exits(0, &job(3));
    replace(
        &files_in(&archive.join("attempts"))[0],
        "\"response\":\"",
        "\"response\":\"7",
    );
    interrupt();
    assert_has(
        &space.exits(0, &job(12)).err,
        &["no attempts are taken from an archive", "6 of 24 attempts"],
    );
}

#[test]
fn a_broken_connection_is_a_failure() {
    let space = Workspace::new(1);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/q.jsonl", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            // Closing with unread bytes sends a reset after the FIN.
            let _ = stream.shutdown(Shutdown::Write);
            let _ = stream.read(&mut [0]);
        }
    });
    space.write(
        "u.toml",
        format!(
            "grader = 'math'\nurl = '{url}'\nsha256 = '{}'",
            "0".repeat(64)
        ),
    );
    for _ in 0..20 {
        assert_has(
            &space
                .exits(2, "lock --model a.gguf --dataset u.toml --out o")
                .err,
            &["cannot download"],
        );
    }
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let space = Workspace::new(1);
    space.write(
        "\x1b[2Jq.jsonl",
        r#"{"prompt": "1?", "gold": "7", "unread": 1}"#,
    );
    let printed = space.exits(
        0,
        "run --model a.gguf --dataset \x1b[2Jq.jsonl --grader math --max-tokens 2 --out \x1b[2Jo",
    );
    assert_has(&printed.err, &["\\u{1b}[2Jo", "\\u{1b}[2Jq"]);
    assert!(!(printed.out + &printed.err).contains('\x1b'));
}

#[test]
fn a_rerun_removes_dead_drafts_and_leaves_living_ones() {
    let space = Workspace::new(1);
    space.write(".draft-1-dead", "");
    let living = fs::File::create(space.path(".draft-2-living")).unwrap();
    living.lock().unwrap();
    space.exits(0, "quantize a.gguf --to Q8_0 --out q.gguf");
    assert!(!space.path(".draft-1-dead").exists());
    assert!(space.path(".draft-2-living").exists());
}
