//! With 32-bit weights and cache, the layout of a batch moves logits by rounding alone. So a
//! schedule is right when it writes the tokens that one attempt at a time writes.

use std::fs;

use tempfile::tempdir;

use super::{Run, command, endless, finish, run};
use crate::artifacts::gguf::Gguf;
use crate::artifacts::tiny::{self, SHAPES, Shape, Tiny, TinyFile};
use crate::support::{assert_has, burette, exits, records};

const EXACT: &str = "--kv-cache f32 --top-k 0 --top-p 1 --min-p 0";

/// Prompts with a shared beginning, and these many bytes of their own.
fn prompts(lengths: &[usize]) -> Vec<String> {
    let own = |(index, &length): (usize, &usize)| -> String {
        (0..length)
            .map(|at| char::from(b'a' + ((at * at + index * (at + 1)) % 26) as u8))
            .collect()
    };
    lengths
        .iter()
        .enumerate()
        .map(|it| format!("Answer in a few words. {}", own(it)))
        .collect()
}

/// Each prompt in a process of its own, so that nothing is shared with another.
fn alone(model: &Gguf, prompts: &[String], flags: &str) -> Vec<Vec<i32>> {
    let flags = format!("{flags} --parallel 1");
    let runs = prompts.iter().map(|prompt| run(model, &[prompt], &flags));
    let mut runs: Vec<_> = runs.collect();
    runs.sort_by_key(|run| run.attempts[0]["item"].to_string());
    runs.iter().flat_map(Run::tokens).collect()
}

fn capped(model: &Gguf, prompts: &[String], flags: &str, mebibytes: f64) -> Run {
    let folder = tempdir().unwrap();
    let mut command = command(folder.path(), model, prompts, flags);
    finish(
        folder.path(),
        command.env("BURETTE_KV_MIB", mebibytes.to_string()),
    )
}

#[test]
fn every_architecture_writes_the_same_in_a_batch_as_alone() {
    let prompts = prompts(&[3, 40, 1, 700, 17]);
    for shape in SHAPES {
        let model = Tiny {
            shape,
            ..Tiny::default()
        }
        .gguf();
        let flags = format!("{EXACT} --repeats 4 --max-tokens 60");
        let expected = alone(&model, &prompts, &flags);
        assert_ne!(expected[0], expected[1]);
        for parallel in ["--parallel 3", "--parallel 7", ""] {
            let batched = run(&model, &prompts, &format!("{flags} {parallel}"));
            assert_eq!(batched.tokens(), expected, "{shape:?} {parallel}");
        }
    }
}

#[test]
fn a_prompt_is_read_once_for_all_its_attempts_and_a_shared_beginning_once_for_all_prompts() {
    let model = Tiny {
        template: Some("{{ messages[0].content }}".into()),
        ..endless()
    };
    let run = run(
        &model.gguf(),
        &prompts(&[50, 60, 70]),
        "--repeats 9 --parallel 2 --max-tokens 5",
    );
    let shared = "Answer in a few words. ".len() as u64;
    // An attempt's last token is drawn but never read.
    assert_eq!(run.count("fed_tokens"), shared + 50 + 60 + 70 + 3 * 9 * 4);
}

#[test]
fn evals_share_their_steps_and_each_reads_its_own_beginning_once() {
    let folder = tempdir().unwrap();
    let model = Tiny {
        template: Some("{{ messages[0].content }}".into()),
        ..endless()
    };
    let mut command = command(
        folder.path(),
        &model.gguf(),
        &prompts(&[1, 1]),
        "--max-tokens 30",
    );
    let items = fs::read_to_string(folder.path().join("items.jsonl")).unwrap();
    let items = items.replace("Answer in", "Reply, in");
    fs::write(folder.path().join("more.jsonl"), items).unwrap();
    let run = finish(folder.path(), command.args(["--dataset", "more.jsonl"]));
    let shared = "Answer in a few words. ".len() as u64;
    assert_eq!(run.count("fed_tokens"), 2 * shared + 4 * 30);
    assert_eq!(run.count("steps"), 2 + 30);
}

#[test]
fn a_free_slot_is_filled_at_the_next_step() {
    let run = run(
        &Tiny::default().gguf(),
        &prompts(&[2; 20]),
        "--repeats 5 --parallel 4",
    );
    let longest = run.tokens().iter().map(Vec::len).max().unwrap() as u64;
    // Full batches but for the end, and for the steps in which prompts are read.
    assert!(
        run.count("steps") <= run.count("drawn_tokens") / 4 + longest + 20,
        "{}",
        run.profile
    );
}

#[test]
fn attempts_that_outgrow_the_memory_are_paused_read_nothing_again_and_end_as_they_would_have() {
    let prompts = prompts(&[150, 10, 190, 600, 120, 5, 180, 60]);
    // Each cap holds about 2,048 tokens.
    for (shape, mebibytes) in [
        (Shape::Llama, 1.1),
        (Shape::Lfm2, 0.6),
        (Shape::Gemma3, 3.3),
    ] {
        let model = Tiny {
            shape,
            bias: vec![(tiny::EOS, 0.0)],
            ..Tiny::default()
        }
        .gguf();
        let flags = format!("{EXACT} --repeats 3 --max-tokens 300");
        let tight = capped(&model, &prompts, &flags, mebibytes);
        assert!(
            tight.count("set_aside") > 0 && tight.executions.len() > 1,
            "{shape:?} {}",
            tight.profile
        );
        let ample = run(&model, &prompts, &flags);
        assert_eq!(tight.tokens(), ample.tokens(), "{shape:?}");
        let again = tight
            .count("fed_tokens")
            .saturating_sub(ample.count("fed_tokens"));
        assert!(
            again * 10 < tight.count("drawn_tokens"),
            "{shape:?} {}",
            tight.profile
        );
    }
}

#[test]
fn short_attempts_run_side_by_side_in_memory_that_holds_one_of_max_tokens() {
    let run = capped(
        &Tiny::default().gguf(),
        &prompts(&[2; 8]),
        "--repeats 4 --max-tokens 8192",
        2.5,
    );
    assert_eq!(run.executions[0]["settings"]["parallel"], 32);
}

#[test]
fn a_sliding_window_is_charged_only_for_the_tokens_that_it_holds() {
    let model = Tiny {
        shape: Shape::Gemma3,
        ..Tiny::default()
    }
    .gguf();
    // Six layers of 30,000 tokens would take 22 MiB.
    let run = capped(&model, &prompts(&[2]), "--max-tokens 30000", 5.0);
    assert_eq!(run.attempts.len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_cache_takes_memory_only_for_the_tokens_that_it_holds() {
    let folder = tempdir().unwrap();
    let model = Tiny {
        width: 256,
        group: 1,
        ..Tiny::default()
    }
    .gguf();
    let lengths = [[2000].as_slice(), &[3; 63]].concat();
    let command = command(
        folder.path(),
        &model,
        &Vec::from_iter(
            prompts(&lengths)
                .iter()
                .zip(0..)
                .map(|(text, n)| format!("{n} {text}")),
        ),
        "--max-tokens 20",
    );
    let mut process = crate::support::process();
    let mut child = process
        .args(command.get_args())
        .current_dir(folder.path())
        .spawn()
        .unwrap();
    let mut peak_kib = 0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak_kib = line
            .and_then(|line| line.trim_end_matches("kB").trim().parse().ok())
            .unwrap_or(peak_kib);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    assert_eq!(records(&folder.path().join("run/attempts")).len(), 64);
    // With every slot as large as the long prompt's, the cache alone would take 288 MiB.
    assert!((1..100 << 10).contains(&peak_kib), "{peak_kib}");
}

#[test]
fn a_run_in_which_one_attempt_cannot_fit_is_refused_before_it_starts() {
    let folder = tempdir().unwrap();
    let mut command = command(folder.path(), &Tiny::default().gguf(), &["hi"], "");
    let printed = exits(2, command.env("BURETTE_KV_MIB", "1"));
    assert_has(&printed.err, &["KV cache", "1.00 MiB", "max_tokens"]);
    assert!(records(&folder.path().join("run/attempts")).is_empty());
    assert_has(
        &exits(2, command.env("BURETTE_KV_MIB", "lots")).err,
        &["BURETTE_KV_MIB", "lots"],
    );
}

#[test]
fn evals_with_different_settings_write_together_what_they_write_apart() {
    let folder = tempdir().unwrap();
    let (model, prompts) = (Tiny::default().gguf(), prompts(&[3, 9]));
    let settings = [
        "temperature = 1.5",
        "seed = 4",
        "max-tokens = 3",
        "kv-cache = \"bf16\"",
    ];
    let mut manifest = "[[artifact]]\npath = \"model.gguf\"\n".to_owned();
    let mut apart = Vec::new();
    for setting in settings {
        manifest += &format!(
            "[[eval]]\ndataset = \"items.jsonl\"\ngrader = \"ifeval\"\n{}\n",
            setting.replace('-', "_")
        );
        apart.extend(
            run(
                &model,
                &prompts,
                &format!("--{}", setting.replace(['=', '"'], "")),
            )
            .tokens(),
        );
    }
    command(folder.path(), &model, &prompts, "");
    fs::write(folder.path().join("all.toml"), manifest).unwrap();
    let mut command = burette();
    command
        .current_dir(&folder)
        .env("BURETTE_PROFILE", "1")
        .args("run all.toml --threads 1 --out run".split(' '));
    let mut together = finish(folder.path(), &mut command).tokens();
    together.sort();
    apart.sort();
    assert_eq!(together, apart);
}

#[test]
fn drafts_save_steps_and_change_no_token() {
    for shape in [Shape::Llama, Shape::Gemma3, Shape::Lfm2] {
        // So cold that responses repeat themselves, but not for ever.
        let flags = "--repeats 9 --max-tokens 700 --temperature 0.05 --kv-cache f32";
        let model = Tiny { shape, ..endless() }.gguf();
        let [full, drafting] =
            [9, 2].map(|slots| run(&model, &["hi"], &format!("{flags} --parallel {slots}")));
        assert_eq!(full.count("drafted_tokens"), 0);
        assert_eq!(full.tokens(), drafting.tokens(), "{shape:?}");
        let [drafted, accepted] =
            ["drafted_tokens", "accepted_tokens"].map(|it| drafting.count(it));
        println!("{shape:?}: {accepted} of {drafted}");
        match shape {
            Shape::Lfm2 => assert_eq!(drafted, 0),
            _ => assert!(
                0 < accepted && accepted < drafted,
                "{shape:?}: {accepted} of {drafted}"
            ),
        }
    }
}
