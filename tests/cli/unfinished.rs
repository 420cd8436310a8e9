//! The tokens of attempts that have not ended survive a signal, a kill and a higher limit.
#![cfg(all(feature = "engine", unix))]

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::artifacts::tiny::{EOS, Tiny};
use crate::support::{assert_has, files_in, records};
use crate::thinking::thinker;
use crate::workspace::{SEVENS, Workspace};

fn checkpoints(space: &Workspace) -> Vec<Value> {
    let evals = std::fs::read_dir(space.path("o/checkpoints"))
        .into_iter()
        .flatten();
    evals
        .flat_map(|eval| records(&eval.unwrap().path()))
        .collect()
}

#[track_caller]
fn assert_continued(space: &Workspace, before: &[Value]) {
    let attempts = space.records("o/attempts");
    for was in before {
        let same =
            |now: &&Value| (&now["item"], &now["attempt"]) == (&was["item"], &was["attempt"]);
        let [was, now] =
            [was, attempts.iter().find(same).unwrap()].map(|it| it["tokens"].as_array().unwrap());
        assert!(now.starts_with(was));
    }
}

#[test]
fn a_signal_and_a_kill_keep_the_tokens_under_way() {
    for signal in ["-TERM", "-KILL"] {
        let space = Workspace::new(64);
        space.model("a.gguf", thinker());
        let run = |max_tokens| {
            format!(
                "run --model a.gguf {SEVENS} --thinking-budget 20 --max-tokens {max_tokens} --threads 1 --out o"
            )
        };
        let mut child = space
            .process(&run(2000))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while checkpoints(&space).is_empty() {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(20));
        }
        let length = |space: &Workspace| checkpoints(space)[0]["tokens"].as_array().unwrap().len();
        let periodic = length(&space);
        std::thread::sleep(Duration::from_millis(200));
        Command::new("kill")
            .args([signal, &child.id().to_string()])
            .status()
            .unwrap();
        child.wait().unwrap();
        assert!(files_in(&space.path("o/attempts")).is_empty());
        assert!(signal == "-KILL" || length(&space) > periodic);

        // Most of them are left out, since the whole run would take long.
        let mut kept = checkpoints(&space);
        kept.truncate(2);
        let printed = space.exits(0, &format!("{} --limit 2", run(2000)));
        assert_has(&printed.err, &["2 unfinished attempts go on from"]);
        let drawn = 4000
            - kept
                .iter()
                .map(|it| it["tokens"].as_array().unwrap().len())
                .sum::<usize>();
        assert_has(&printed.err, &[&format!(" {drawn} tokens in ")]);
        assert_continued(&space, &kept);
        assert!(!space.path("o/checkpoints").exists());
        space.exits(0, "verify o --artifacts . --replay 2 --threads 1");
    }
}

#[test]
fn a_higher_limit_keeps_what_ended_and_continues_the_rest() {
    let space = Workspace::new(12);
    let run = |max_tokens| {
        format!(
            "run --model a.gguf {SEVENS} --repeats 2 --max-tokens {max_tokens} --threads 1 --out o"
        )
    };
    space.exits(0, &run(8));
    let before = space.records("o/attempts");
    let ended = Vec::from_iter(before.iter().filter(|attempt| attempt["stop"] == "eos"));
    assert!((1..24).contains(&ended.len()));

    let printed = space.exits(0, &run(40)).err;
    assert_has(
        &printed,
        &[
            &format!("{} of 24 attempts are stored", ended.len()),
            &format!("{} unfinished attempts", 24 - ended.len()),
        ],
    );
    let after = space.records("o/attempts");
    assert!(ended.iter().all(|attempt| after.contains(attempt)));
    assert_continued(&space, &before);
    space.exits(0, "verify o --artifacts . --replay 24 --threads 1");
    assert_has(&space.exits(2, &run(20)).err, &["max_tokens: 40 ≠ 20"]);
}

#[test]
fn a_checkpoint_counts_only_as_far_as_it_could_have_been_drawn() {
    let space = Workspace::new(3);
    space.model(
        "a.gguf",
        Tiny {
            bias: vec![(EOS, -50.0)],
            ..Tiny::default()
        },
    );
    let run = format!("run --model a.gguf {SEVENS} --max-tokens 9 --threads 1 --out");
    space.exits(0, &format!("{run} whole"));
    space.exits(
        0,
        &format!("{run} o")
            .replacen("run", "lock", 1)
            .replace("--threads 1", ""),
    );
    let whole = space.records("whole/attempts");
    let lines = whole.iter().zip([EOS, -1, 1 << 20]).map(|(attempt, bad)| {
        let mut line = attempt.clone();
        (line["kind"], line["tokens"][4]) = ("in-process".into(), bad.into());
        format!("{line}\n")
    });
    let folder = space.path("o/checkpoints").join(
        files_in(&space.path("whole/attempts"))[0]
            .file_stem()
            .unwrap(),
    );
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(
        folder.join("whole.jsonl"),
        String::from_iter(lines) + "{torn",
    )
    .unwrap();
    assert_has(
        &space.exits(0, &format!("{run} o")).err,
        &[" 15 tokens in "],
    );
    assert_continued(&space, &whole);
}

#[test]
fn show_grades_what_an_unfinished_eval_has() {
    let space = Workspace::new(4);
    space.exits(
        0,
        &format!("run --model a.gguf {SEVENS} --max-tokens 9 --threads 1 --shard 1/2 --out o"),
    );
    let printed = space.exits(0, "show o");
    assert_eq!(printed.out.matches("attempt 0: wrong").count(), 2);
    assert_has(&printed.err, &["is not finished"]);
    let item = space.records("o/attempts")[0]["item"].take();
    let one = space.exits(0, &format!("show o --item {}", item.as_str().unwrap()));
    assert_eq!(one.out.matches("══ item").count(), 1);
}
