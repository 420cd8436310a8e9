//! `run --slurm` and `status` against the real Slurm that `scripts/with-slurm` starts.
#![cfg(all(feature = "engine", unix))]

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::artifacts::tiny::{self, Tiny};
use crate::support::{self, assert_has, exits};
use crate::workspace::{SEVENS, Workspace};

/// Runs one of Slurm's programs, with arguments that are split at spaces.
#[track_caller]
fn slurm(command: &str) -> String {
    let mut words = command.split(' ');
    let mut program = assert_cmd::Command::new(words.next().unwrap());
    exits(0, program.args(words)).out
}

/// Never submits to a cluster that is not the tests' own.
fn workspace(items: usize) -> Workspace {
    assert!(
        std::env::var_os("BURETTE_TEST_SLURM").is_some(),
        "run this under scripts/with-slurm"
    );
    Workspace::new(items)
}

fn run(flags: &str) -> String {
    format!("run --model a.gguf {SEVENS} --max-tokens 60 --threads 1 --out o {flags}")
}

/// What a submission printed: the array's id, if there is one, and the finishing job's.
fn jobs(printed: &str) -> Vec<String> {
    let ids = regex::Regex::new(r"job (\d+)").unwrap();
    ids.captures_iter(printed)
        .map(|found| found[1].to_owned())
        .collect()
}

#[track_caller]
fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed() < Duration::from_secs(300),
            "{what} never happened"
        );
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn wait_for(jobs: &[String]) {
    let ask = format!("squeue --noheader --jobs={}", jobs.join(","));
    wait_until("the jobs' end", || slurm(&ask).is_empty());
}

/// Lets jobs out of the partition that runs none.
fn release(jobs: &[String]) {
    let waiting = slurm(&format!(
        "squeue --noheader --array --states=PD --format=%i --jobs={}",
        jobs.join(",")
    ));
    for task in waiting.lines() {
        slurm(&format!("scontrol update job={task} partition=main"));
    }
}

/// The whole lines of the attempts files, while tasks may be writing them.
fn stored(space: &Workspace) -> BTreeSet<String> {
    let files = support::files_in(&space.path("o/attempts"));
    let texts: Vec<_> = files.iter().flat_map(fs::read_to_string).collect();
    let lines = texts.iter().flat_map(|text| text.lines());
    lines
        .filter(|line| serde_json::from_str::<Value>(line).is_ok())
        .map(str::to_owned)
        .collect()
}

#[track_caller]
fn assert_finished(space: &Workspace, attempts: usize) {
    assert_has(
        &space.exits(0, "status o").out,
        &["no job is left, and the folder is finished"],
    );
    assert_eq!(space.records("o/attempts").len(), attempts);
    space.exits(0, "verify o");
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn an_array_and_its_dependent_job_give_the_rows_of_a_plain_run() {
    let space = workspace(9);
    space.model("b.gguf", Tiny::seeded(1));
    let flags = "--model b.gguf --repeats 2 --parallel 1";
    let submit = run(&format!("{flags} --slurm 3"));
    let printed = space.exits(0, &submit).out;
    assert_has(&printed, &["Submitted shards 1-3 of 3"]);
    wait_for(&jobs(&printed));
    assert_finished(&space, 36);
    assert_has(&space.exits(0, &submit).out, &["Nothing to submit"]);

    space.exits(0, &run(flags).replace("--out o", "--out plain"));
    assert_eq!(space.read("o/quality.csv"), space.read("plain/quality.csv"));
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn resources_come_from_the_manifest_and_flags_and_enter_no_hash() {
    let space = workspace(4);
    let manifest =
        "[[artifact]]\npath = 'a.gguf'\n[[eval]]\ndataset = 'sevens.jsonl'\ngrader = 'math'\n";
    space.write("plain.toml", manifest);
    let resources = "[slurm]\npartition = 'closed'\ngpus = 1\ntime = 01:00:00\ncpus = 2";
    space.write("m.toml", [manifest, resources].concat());
    let ids = jobs(&space.exits(0, "run m.toml --out o --slurm 2 --time 30").out);
    let [array, finish] = [0, 1].map(|n| slurm(&format!("scontrol show job {}", ids[n])));
    slurm(&format!("scancel {}", ids.join(" ")));
    assert_has(
        &array,
        &[
            "ArrayTaskId=1-2",
            "Partition=closed",
            "TimeLimit=00:30:00",
            "CPUs/Task=2",
            "gpu:1",
        ],
    );
    assert_has(
        &finish,
        &[
            &format!("Dependency=afterany:{}", ids[0]),
            "Partition=closed",
        ],
    );
    assert!(!finish.contains("gpu"));
    let plain = space.exits(0, "lock plain.toml --out plain").out;
    assert_eq!(space.lock("o")["manifest_sha256"], plain.trim());
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn the_same_command_submits_only_what_is_neither_finished_nor_queued() {
    let space = workspace(8);
    space.exits(0, &run("--shard 1/4"));
    let submit = run("--slurm 4 --partition closed");
    let printed = space.exits(0, &submit).out;
    assert_has(&printed, &["Submitted shards 2-4 of 4"]);
    let first = jobs(&printed);
    assert_has(
        &space.exits(0, "status o").out,
        &["2 of 8 attempts", "shards 2-4 of 4: queued"],
    );
    assert_has(&space.exits(0, &submit).out, &["Nothing to submit"]);
    assert_has(
        &space.exits(2, &run("--slurm 3")).err,
        &["`--slurm 4`", "scancel"],
    );
    assert_has(
        &space.exits(2, &run("--slurm 4 --repeats 2")).err,
        &["Slurm still has jobs"],
    );
    assert_has(&space.exits(2, &run("")).err, &["Slurm still has jobs"]);

    slurm(&format!("scancel {}_3", first[0]));
    assert_has(
        &space.exits(0, "status o").out,
        &["Shard 3/4", "failed: cancelled"],
    );
    let printed = space.exits(0, &submit).out;
    assert_has(
        &printed,
        &["already: shards 2,4 of 4", "Submitted shard 3 of 4"],
    );
    let all = [first, jobs(&printed)].concat();
    release(&all);
    wait_for(&all);
    assert_finished(&space, 8);
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn status_shows_why_a_task_failed_and_the_same_command_mends_it() {
    let space = workspace(4);
    let ids = jobs(&space.exits(0, &run("--slurm 2 --partition closed")).out);
    space.model("a.gguf", Tiny::seeded(1));
    release(&ids);
    wait_for(&ids);
    let shown = space.exits(0, "status o").out;
    let log = format!("{}_2.log", ids[0]);
    assert_has(
        &shown,
        &[
            "shards 1-2 of 2: failed",
            "exit code 2",
            &log,
            "a.gguf",
            "submits what is left",
        ],
    );
    assert!(stored(&space).is_empty());

    space.model("a.gguf", Tiny::default());
    wait_for(&jobs(&space.exits(0, &run("--slurm 2")).out));
    assert_finished(&space, 4);
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn a_cancelled_task_and_a_requeued_one_lose_nothing() {
    const ITEMS: usize = 600;
    let space = workspace(ITEMS);
    space.model(
        "a.gguf",
        Tiny {
            bias: vec![(tiny::EOS, -50.0)],
            ..Tiny::default()
        },
    );
    let submit = run("--slurm 1 --parallel 1");
    let ids = jobs(&space.exits(0, &submit).out);
    wait_until("a first attempt", || !stored(&space).is_empty());
    slurm(&format!("scancel {}", ids[0]));
    wait_for(&ids);
    let cancelled = stored(&space);
    assert!(!space.path("o/quality.csv").exists());
    assert_has(
        &space.exits(0, "status o").out,
        &["Shard 1/1", "failed: cancelled"],
    );

    let ids = jobs(&space.exits(0, &submit).out);
    wait_until("another attempt", || stored(&space).len() > cancelled.len());
    slurm(&format!("scontrol requeue {}_1", ids[0]));
    wait_until("the requeue", || {
        space.exits(0, "status o").out.contains("1 of 1: queued")
    });
    let requeued = stored(&space);
    assert!(requeued.len() < ITEMS && requeued.is_superset(&cancelled));
    assert_has(&space.exits(0, &submit).out, &["Nothing to submit"]);
    // Slurm would wait for two minutes. It refuses a start in the very second of the requeue.
    slurm(&format!("scontrol update job={}_1 starttime=now+2", ids[0]));
    wait_for(&ids);
    assert_finished(&space, ITEMS);
    assert!(stored(&space).is_superset(&requeued));
    let left = format!("{} new attempts", ITEMS - requeued.len());
    assert_has(&space.read(&format!("o/slurm/{}_1.log", ids[0])), &[&left]);
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn paths_and_names_stay_text() {
    let space = workspace(2);
    let shell = "-a b'\"$(touch x)`touch x`;touch x\n#SBATCH --hold\n$HOME é";
    let (model, dataset) = (format!("{shell}.gguf"), format!("{shell}.jsonl"));
    fs::rename(space.path("a.gguf"), space.path(&model)).unwrap();
    fs::rename(space.path("sevens.jsonl"), space.path(&dataset)).unwrap();
    let submit = |out: &str| {
        let mut command = space.process("run --grader math --max-tokens 8 --cpus 1 --slurm 1");
        command.args([
            format!("--model={model}"),
            format!("--dataset={dataset}"),
            format!("--out={out}"),
        ]);
        assert_cmd::Command::from_std(command)
    };
    // Slurm itself reads `%j` and `\` in the path of a log.
    let outs = [shell, "100%j \\n"];
    wait_for(
        &outs
            .map(|out| jobs(&exits(0, &mut submit(out)).out))
            .concat(),
    );
    for out in outs {
        assert_eq!(
            space.records(&format!("{out}/quality.jsonl"))[0]["attempts"],
            2
        );
    }
    let err = exits(2, submit("o").args(["--partition", "main; touch x"])).err;
    assert_has(&err, &["sbatch failed", "partition"]);
    assert_eq!(
        fs::read_dir(space.path("")).unwrap().count(),
        5,
        "two inputs and three folders"
    );
}

#[test]
fn without_slurm_the_command_says_so_and_a_plain_run_still_works() {
    let space = Workspace::new(2);
    let without_slurm = |flags: &str| {
        let mut command = space.process(&run(flags));
        command.env("PATH", space.path("nothing"));
        assert_cmd::Command::from_std(command)
    };
    assert_has(
        &exits(2, &mut without_slurm("--slurm 2")).err,
        &["cannot run sbatch"],
    );
    assert_has(
        &exits(2, &mut without_slurm("--partition main")).err,
        &["--slurm"],
    );
    exits(0, &mut without_slurm(""));
}
