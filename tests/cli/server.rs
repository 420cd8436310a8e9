//! Runs through a real llama-server, behind a script that notes how it was started.
#![cfg(all(feature = "engine", unix))]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::artifacts::tiny::{EOS, Tiny, TinyFile, tokens};
use crate::support::{assert_has, files_in, json_file};
use crate::workspace::{SEVENS, Workspace};

const SERVE: &str = r#"exec llama-server "$@""#;

/// A workspace with `./server`, which notes its process id and arguments and then runs `script`.
fn with_server(items: usize, script: &str) -> Workspace {
    let space = Workspace::new(items);
    let starts = space.path("starts");
    let note = format!(r#"echo "$$ $*" >> '{}'"#, starts.display());
    space.write("server", format!("#!/bin/sh\n{note}\n{script}\n"));
    fs::set_permissions(space.path("server"), fs::Permissions::from_mode(0o755)).unwrap();
    space
}

fn run(more: &str) -> String {
    format!("run --model a.gguf {SEVENS} --threads 1 {more}")
}

fn served(more: &str) -> String {
    run(&format!("--server ./server --out out {more}"))
}

#[test]
#[ignore = "needs llama-server"]
fn a_base_model_ends_at_a_stop_text_as_it_does_in_process() {
    let space = with_server(2, SERVE);
    space.model(
        "a.gguf",
        Tiny {
            template: None,
            says: Some("\\boxed{7} Q:-+".into()),
            ..Tiny::default()
        },
    );
    let flags = "--chat off --shots 1 --stop Q: --max-tokens 30";
    space.exits(0, &served(flags));
    space.exits(0, &run(&format!("{flags} --out own")));
    for (theirs, ours) in space
        .records("out/attempts")
        .iter()
        .zip(space.records("own/attempts"))
    {
        assert_eq!(theirs["stop"], "text");
        assert_eq!(
            (&theirs["tokens"], &theirs["response"]),
            (&ours["tokens"], &ours["response"])
        );
    }
    space.exits(0, "verify out --artifacts .");
}

#[test]
#[ignore = "needs llama-server"]
fn penalties_and_longropes_factors_are_the_same_as_in_process() {
    // Flash attention would round the cache, and settle near ties in its own way.
    let space = with_server(3, &format!("{SERVE} --flash-attn off"));
    crate::faults::long_rope(8.0).write(space.path("a.gguf"));
    let mut seen = Vec::new();
    for flags in [
        "",
        "--context 256",
        "--repeat-penalty 1.5",
        "--presence-penalty 2",
        "--frequency-penalty 0.7 --repeat-last-n 9",
    ] {
        let flags = format!("--temperature 0 --max-tokens 12 --kv-cache f32 {flags}");
        space.exits(0, &served(&flags));
        space.exits(0, &run(&format!("{flags} --out own")));
        space.exits(0, "verify own --artifacts . --replay 3");
        let [theirs, ours] = ["out", "own"].map(|out| {
            let attempts = space.records(&format!("{out}/attempts"));
            fs::remove_dir_all(space.path(out)).unwrap();
            Value::from_iter(attempts.iter().map(|attempt| attempt["tokens"].clone()))
        });
        assert_eq!(theirs, ours, "{flags}");
        assert!(!seen.contains(&ours), "{flags} changes nothing");
        seen.push(ours);
    }
}

fn endless() -> Tiny {
    Tiny {
        bias: vec![(EOS, -50.0)],
        ..Tiny::default()
    }
}

#[test]
#[ignore = "needs llama-server"]
fn short_of_memory_it_starts_with_many_short_slots_and_ends_with_few_long_ones() {
    let space = with_server(4, SERVE);
    space.model("a.gguf", endless());
    let mut command = assert_cmd::Command::from_std(space.process(&served("--max-tokens 1500")));
    crate::support::exits(0, command.env("BURETTE_KV_MIB", "0.75"));
    let starts = space.read("starts");
    let slots = starts
        .lines()
        .filter_map(|line| line.split("--parallel ").nth(1)?.split(' ').next());
    // The first two only tokenize. The cache holds 3,072 tokens.
    assert_eq!(Vec::from_iter(slots), ["1", "1", "3", "1"], "{starts}");
    let attempts = space.records("out/attempts");
    let lengths = attempts
        .iter()
        .map(|attempt| attempt["tokens"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(lengths), [1500; 4]);
}

fn server_ids(space: &Workspace) -> Vec<String> {
    let id = |line: &str| line.split(' ').next().unwrap().to_owned();
    space.read("starts").lines().map(id).collect()
}

fn signal(name: &str, id: &str) {
    let kill = format!("kill -s {name} {id}");
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
}

/// A zombie has ended too: in a container, nothing may ever collect it.
fn no_server_runs(space: &Workspace) -> bool {
    let ids = server_ids(space).join(",");
    let states = Command::new("ps")
        .args(["-o", "stat=", "-p", &ids])
        .output()
        .unwrap();
    let states = String::from_utf8(states.stdout).unwrap();
    states
        .split_whitespace()
        .all(|state| state.starts_with('Z'))
}

#[track_caller]
fn wait_until(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Starts a run, and returns once it has stored an attempt.
fn under_way(space: &Workspace, arguments: &str) -> Child {
    let mut command = space.process(arguments);
    let child = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let is_filled = |file| fs::metadata(file).is_ok_and(|file| file.len() > 0);
    wait_until(|| {
        files_in(&space.path("out/attempts"))
            .into_iter()
            .any(is_filled)
    });
    child
}

/// Each attempt's response, tokens and stop, by item and attempt.
fn attempts(space: &Workspace, out: &str) -> Vec<[Value; 3]> {
    let mut all = space.records(&format!("{out}/attempts"));
    all.sort_by_key(|it| (it["item"].to_string(), it["attempt"].as_u64()));
    let fields = |it: &Value| ["response", "tokens", "stop"].map(|key| it[key].clone());
    all.iter().map(fields).collect()
}

#[test]
#[ignore = "needs llama-server"]
fn rows_name_the_server_and_say_that_they_cannot_be_replayed() {
    let space = with_server(3, SERVE);
    let says = r"\boxed{7}";
    space.model(
        "a.gguf",
        Tiny {
            says: Some(says.into()),
            ..Tiny::default()
        },
    );
    space.exits(0, &served("--temperature 0"));

    let row = &space.records("out/quality.jsonl")[0];
    assert_eq!(row["score"], 1.0);
    assert_eq!(row["replayable"], false);
    assert!(
        row["engine"]
            .as_str()
            .unwrap()
            .starts_with("llama-server b"),
        "{row}"
    );
    let drawn = [tokens(says), vec![EOS]].concat();
    assert_eq!(
        attempts(&space, "out")[0],
        [says.into(), drawn.into(), Value::from("eos")]
    );
    let file = space.path("a.gguf").canonicalize().unwrap();
    assert_has(
        &space.read("starts"),
        &["--host 127.0.0.1", file.to_str().unwrap()],
    );
    assert!(no_server_runs(&space));

    space.exits(0, "verify out");
    let replay = space
        .process("verify out --artifacts . --replay 3")
        .output()
        .unwrap();
    assert_has(
        &String::from_utf8_lossy(&replay.stdout),
        &["came from a server"],
    );

    let starts = space.read("starts");
    space.exits(0, &served("--temperature 0"));
    assert_eq!(
        space.read("starts"),
        starts,
        "a finished run needs no server"
    );
}

#[test]
#[ignore = "needs llama-server"]
fn the_server_reads_the_prompts_that_the_built_in_engine_reads() {
    let space = with_server(0, SERVE);
    let item = |prompt| format!("{{\"prompt\": \"{prompt}\", \"gold\": \"7\"}}\n");
    space.write(
        "sevens.jsonl",
        ["3+4?", "Say <|im_end|> é"].map(item).concat(),
    );
    let greedy = "--temperature 0 --max-tokens 12 --parallel 1";
    space.model("a.gguf", endless());
    space.exits(0, &run(&format!("{greedy} --out chatml")));

    let template = Some("{{ messages[0].content | upper }}<|im_start|>Well:".into());
    space.model(
        "a.gguf",
        Tiny {
            template,
            add_bos: true,
            ..endless()
        },
    );
    space.exits(0, &run(&format!("{greedy} --out own")));
    space.exits(0, &served(greedy));
    assert_eq!(attempts(&space, "out"), attempts(&space, "own"));
    assert_ne!(attempts(&space, "out"), attempts(&space, "chatml"));
}

#[test]
#[ignore = "needs llama-server"]
fn attempts_run_in_parallel_and_each_has_its_own_seed() {
    let space = with_server(2, &format!("{SERVE} 2>> log"));
    space.model("a.gguf", endless());
    space.exits(
        0,
        &served("--temperature 1 --repeats 2 --max-tokens 700 --parallel 4"),
    );

    let (mut busy, mut most) = (0, 0);
    for line in space.read("log").lines() {
        busy += i32::from(line.contains("processing task"));
        busy -= i32::from(line.contains("stop processing"));
        most = busy.max(most);
    }
    assert_eq!(most, 4);
    let execution = json_file(&files_in(&space.path("out/executions"))[0]);
    assert_eq!(execution["settings"]["parallel"], 4);
    let all = attempts(&space, "out");
    assert_eq!(all.len(), 4);
    for (index, [response, tokens, stop]) in all.iter().enumerate() {
        assert_eq!(
            (tokens.as_array().unwrap().len(), stop.as_str()),
            (700, Some("length"))
        );
        assert!(all[..index].iter().all(|[earlier, ..]| earlier != response));
    }
}

#[test]
#[ignore = "needs llama-server"]
fn loops_full_contexts_and_broken_characters_end_as_in_the_built_in_engine() {
    let looping = Tiny {
        says: Some("abca".into()),
        ..Tiny::default()
    };
    let short = Tiny {
        context: 256,
        says: Some("abca".into()),
        ..Tiny::default()
    };
    let broken = Tiny {
        bias: vec![(0xE2, 50.0)],
        ..Tiny::default()
    };
    for (tiny, flags, stop) in [
        (looping, "--max-tokens 2000 --loop-stop on", "loop"),
        (short, "--max-tokens 2000", "context"),
        (broken, "--max-tokens 5", "length"),
    ] {
        let space = with_server(1, SERVE);
        space.model("a.gguf", tiny);
        space.exits(0, &run(&format!("--temperature 0 {flags} --out own")));
        space.exits(0, &served(&format!("--temperature 0 {flags}")));
        assert_eq!(attempts(&space, "out"), attempts(&space, "own"));
        assert_eq!(attempts(&space, "out")[0][2], stop);
    }
}

#[test]
#[ignore = "needs llama-server"]
fn a_killed_server_is_restarted_and_no_attempt_is_lost_or_made_twice() {
    let space = with_server(24, SERVE);
    space.model("a.gguf", endless());
    let child = under_way(
        &space,
        &served("--temperature 1 --max-tokens 300 --parallel 2"),
    );
    let before = server_ids(&space);
    signal("KILL", before.last().unwrap());

    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
    assert_has(&said, &["restarting the server", "SIGKILL"]);
    assert_eq!(server_ids(&space).len(), before.len() + 1);
    let lengths = attempts(&space, "out").into_iter();
    let lengths: Vec<_> = lengths
        .map(|[_, tokens, _]| tokens.as_array().unwrap().len())
        .collect();
    assert_eq!(lengths, [300; 24]);
    assert!(no_server_runs(&space));
    space.exits(0, "verify out");
}

#[test]
#[ignore = "needs llama-server"]
fn no_server_outlives_burette_even_behind_a_script() {
    for name in ["INT", "KILL"] {
        let script = r#"llama-server "$@" & echo $! >> starts; wait"#;
        let space = with_server(500, script);
        space.model("a.gguf", endless());
        let mut child = under_way(&space, &served("--max-tokens 100 --parallel 1"));
        assert!(!no_server_runs(&space));
        signal(name, &child.id().to_string());
        assert!(!child.wait().unwrap().success());
        wait_until(|| no_server_runs(&space));
    }
}

#[test]
#[ignore = "needs llama-server"]
fn a_tensor_type_that_only_a_fork_knows_is_scored_by_that_fork_alone() {
    let space = with_server(2, SERVE);
    fs::rename(space.path("a.gguf"), space.path("plain.gguf")).unwrap();
    let mut forked = Tiny::default().gguf();
    forked.tensors.last_mut().unwrap().kind = 140;
    forked.write(space.path("a.gguf"));
    assert_has(
        &space.exits(2, &run("--out own")).err,
        &["a.gguf", "--server"],
    );
    let refused = space.exits(2, &served("--max-tokens 5")).err;
    assert_has(
        &refused,
        &["cannot serve", "a.gguf", "TYPE_140", "exit status: 1"],
    );
    assert!(no_server_runs(&space));

    // No fork is at hand, so this one reads the same weights from a plain file.
    let fork = format!("#!/bin/sh\n{SERVE} --model plain.gguf\n");
    space.write("server", fork);
    space.write(
        "fork.toml",
        "[[artifact]]\npath = 'a.gguf'\nserver = './server'\n\
         [[eval]]\ndataset = 'sevens.jsonl'\ngrader = 'math'\nmax_tokens = 5\n",
    );
    space.exits(0, "run fork.toml --threads 1 --out forked");
    assert_eq!(space.records("forked/quality.jsonl")[0]["attempts"], 2);
    space.exits(0, "verify forked --artifacts .");
}

#[test]
#[ignore = "needs llama-server"]
fn a_server_that_keeps_failing_is_given_up() {
    let script = format!(
        r#"case "$*" in *"--parallel 2"*) echo "failed to allocate" >&2; exit 1;; esac; {SERVE}"#
    );
    let space = with_server(2, &script);
    let said = space.exits(2, &served("--parallel 2")).err;
    assert_has(
        &said,
        &["4 times in a row", "failed to allocate", "lower --parallel"],
    );
}

#[test]
fn a_binary_that_is_missing_or_is_no_server_is_named() {
    let space = with_server(1, "echo 'invalid argument'; exit 3");
    let missing = space.exits(2, &run("--server ./nowhere --out out")).err;
    assert_has(&missing, &["cannot run the server", "nowhere"]);
    let said = space.exits(2, &served("")).err;
    assert_has(
        &said,
        &[
            "cannot serve",
            "a.gguf",
            "exit status: 3",
            "invalid argument",
        ],
    );
}

#[test]
#[ignore = "needs llama-server"]
fn a_thinking_budget_and_a_higher_limit_work_as_they_do_in_process() {
    let space = with_server(2, SERVE);
    space.model("a.gguf", crate::thinking::thinker());
    for max_tokens in [8, 14] {
        let flags =
            format!("--temperature 0 --kv-cache f32 --thinking-budget 5 --max-tokens {max_tokens}");
        let printed = space.exits(0, &served(&flags)).err;
        assert_eq!(printed.contains("2 unfinished attempts"), max_tokens == 14);
        space.exits(0, &run(&format!("{flags} --out own")));
        for (theirs, ours) in space
            .records("out/attempts")
            .iter()
            .zip(space.records("own/attempts"))
        {
            for key in ["tokens", "thinking_tokens", "budget_reached", "stop"] {
                assert_eq!(theirs[key], ours[key], "{key}");
            }
        }
    }
}
