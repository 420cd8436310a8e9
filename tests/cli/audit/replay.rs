//! `verify --replay` on forgeries whose every hash, verdict and row is right.

use serde_json::{Value, json};

use super::run::{Run, json_sha256, text};
use crate::artifacts::tiny::{EOS, SHAPES, Tiny, TinyFile, scale_tensors};
use crate::support::{self, assert_has};
use crate::workspace::{SEVENS, Workspace};

const REPLAY: &str = "--artifacts . --threads 1 --replay-seed 1 --replay 50";

fn job(model: &str, flags: &str) -> String {
    format!("--model {model} {SEVENS} --max-tokens 40 {flags}")
}

fn generated(items: usize) -> Run {
    let run = Run(Workspace::new(items));
    run.exits(0, &format!("run {} --threads 1 --out o", job("a.gguf", "")));
    run
}

#[test]
fn honest_runs_pass_at_any_parallelism_temperature_length_and_shape() {
    let run = Run(Workspace::new(6));
    let settings = [
        "--max-tokens 300 --repeats 2",
        "--max-tokens 1",
        "--max-tokens 40 --temperature 0",
        "--max-tokens 40 --temperature 2 --top-k 0 --top-p 1 --min-p 0",
    ];
    for (shape, settings) in SHAPES.into_iter().zip(settings) {
        run.model(
            "a.gguf",
            Tiny {
                shape,
                bias: vec![(EOS, -2.0)],
                ..Tiny::default()
            },
        );
        let job = format!("run --model a.gguf {SEVENS} {settings} --threads 1 --out {shape:?}");
        run.exits(0, &format!("{job} --limit 2 --parallel 1"));
        run.exits(0, &format!("{job} --parallel 5"));
        let findings = run.findings(
            0,
            &format!("{shape:?} {REPLAY} --data sevens.jsonl --strict"),
        );
        assert_eq!(
            findings["replay"]["held"],
            run.records(&format!("{shape:?}/attempts")).len()
        );
    }
}

#[test]
fn answers_of_another_model_seed_or_temperature_pass_every_hash_and_fail_replay() {
    let run = generated(30);
    run.model("b.gguf", Tiny::seeded(1));
    for (out, job) in [
        ("model", job("b.gguf", "")),
        ("seed", job("a.gguf", "--seed 1")),
        ("greedy", job("a.gguf", "--temperature 0")),
        ("colder", job("a.gguf", "--temperature 0.5")),
        ("hotter", job("a.gguf", "--temperature 0.8")),
    ] {
        run.refile("o", out, &job, |_| {});
        run.exits(
            0,
            &format!("verify {out} --artifacts . --data sevens.jsonl --strict"),
        );
        run.fails(&format!("{out} {REPLAY}"), &["attempts/", "the answers of"]);
    }
}

#[test]
fn a_claim_of_another_back_end_makes_a_small_gap_undecided_and_excuses_no_large_one() {
    let run = generated(30);
    run.model("b.gguf", Tiny::seeded(1));
    let mut execution = support::json_file(&support::files_in(&run.path("o/executions"))[0]);
    execution["backend"] = json!("Vulkan");
    let id = &json_sha256(&execution)[..12];
    run.write(&format!("o/executions/{id}.json"), execution.to_string());
    for (out, job, code, conclusion) in [
        ("same", job("a.gguf", ""), 0, "was made on Vulkan"),
        ("near", job("a.gguf", "--temperature 0.5"), 3, "UNDECIDED"),
        ("far", job("b.gguf", ""), 1, "FAILED: replay"),
    ] {
        run.refile("o", out, &job, |attempts| {
            attempts
                .iter_mut()
                .for_each(|it| it["execution"] = json!(id));
        });
        assert_has(
            &run.exits(code, &format!("verify {out} {REPLAY}")).out,
            &[conclusion],
        );
    }
}

#[test]
fn an_honest_run_of_a_file_that_is_sensitive_to_rounding_passes() {
    let run = Run(Workspace::new(0));
    let mut file = Tiny {
        width: 256,
        layers: Some(16),
        ..Tiny::default()
    }
    .gguf();
    // Sharp attention magnifies what each layer rounds, past the limits that suit most models.
    scale_tensors(&mut file, "attn_q", 2.5);
    file.write(run.path("a.gguf"));
    run.exits(0, "quantize a.gguf --to Q4_K_M --out q.gguf");
    let sets = "--dataset starter-cloze --dataset starter-math --limit 32 --max-tokens 40";
    run.exits(
        0,
        &format!("run --model q.gguf {sets} --threads 1 --parallel 1 --out o"),
    );
    run.exits(0, &format!("verify o {REPLAY} --strict"));
}

#[test]
fn text_that_is_not_its_tokens_text_fails_even_in_an_attempt_that_is_not_chosen() {
    let run = generated(8);
    type Edit = fn(&mut Value);
    let edits: [(Edit, &str); 3] = [
        (
            |attempt| attempt["response"] = json!("\\boxed{7}"),
            "`response` is not the text of its tokens",
        ),
        (
            |attempt| attempt["tokens"][0] = json!(1_000_000),
            "token 1000000 is not among",
        ),
        (|attempt| attempt["start"] = json!("thinking"), "`start`"),
    ];
    for (index, (edit, cause)) in edits.into_iter().enumerate() {
        run.refile("o", &format!("f{index}"), &job("a.gguf", ""), |attempts| {
            edit(&mut attempts[5])
        });
        run.fails(
            &format!("f{index} --artifacts . --threads 1 --replay 1"),
            &["line 6", &run.item(5), cause],
        );
    }
}

#[test]
fn a_corrected_final_answer_is_named_by_its_token() {
    let run = Run(Workspace::new(3));
    run.model(
        "a.gguf",
        Tiny {
            says: Some("\\boxed{8}".into()),
            ..Tiny::default()
        },
    );
    run.exits(0, &format!("run {} --threads 1 --out o", job("a.gguf", "")));
    run.refile("o", "f", &job("a.gguf", ""), |attempts| {
        attempts[1]["response"] = json!("\\boxed{7}");
        attempts[1]["tokens"][7] = json!(b'7');
    });
    run.fails(
        &format!("f {REPLAY}"),
        &[
            &run.item(1),
            "token 7 is not one that the artifact and sampler draw",
        ],
    );
}

#[test]
fn the_auditors_seed_alone_chooses_the_attempts() {
    let run = generated(30);
    let chosen = |flags: &str| {
        let findings = run.findings(
            0,
            &format!("o --artifacts . --threads 1 --replay 5 {flags}"),
        );
        let replayed = findings["replayed"].as_array().unwrap();
        assert_eq!(replayed.len(), 5);
        let note = text(&findings["replay"]["notes"]["findings"][0]["what"]);
        (
            note.split_once("chosen by ").unwrap().1.to_owned(),
            Vec::from_iter(replayed.iter().map(|it| it["item"].clone())),
        )
    };
    let (printed_seed, items) = chosen("");
    assert_eq!(chosen(&printed_seed).1, items);
    assert_ne!(chosen("").0, printed_seed);
    assert_ne!(chosen("--replay-seed 1").1, chosen("--replay-seed 2").1);
}

#[test]
fn withheld_prompts_are_replayed_only_with_their_data() {
    let run = Run(Workspace::new(3));
    run.write(
        "card.toml",
        "file = 'sevens.jsonl'\ngrader = 'math'\ntext = 'withheld'\n",
    );
    run.exits(
        0,
        "run --model a.gguf --dataset card.toml --max-tokens 20 --threads 1 --out o",
    );
    assert_has(
        &run.exits(1, &format!("verify o {REPLAY} --strict")).out,
        &["NOT CHECKED  replay", "have no prompt in the folder"],
    );
    assert_eq!(
        run.findings(0, &format!("o {REPLAY} --data sevens.jsonl --strict"))["replay"]["held"],
        3
    );
}

#[test]
fn imported_attempts_are_not_checked() {
    let run = generated(1);
    run.write(
        "payload.json",
        json!({"completions": [{"id": run.item(0), "completion": "7"}]}).to_string(),
    );
    run.exits(
        0,
        &format!("regrade payload.json {SEVENS} --model a.gguf --out imported"),
    );
    assert_eq!(
        run.findings(0, &format!("imported {REPLAY}"))["replay"]["status"],
        "unchecked"
    );
}

#[test]
fn a_real_models_answers_pass_under_their_quant_and_fail_under_another() {
    let run = Run(Workspace::new(1));
    for quant in ["Q8_0", "Q4_K_M"] {
        std::os::unix::fs::symlink(support::model(quant), run.path(&format!("{quant}.gguf")))
            .unwrap();
    }
    let job =
        |quant| format!("--model {quant}.gguf --dataset starter-if --limit 20 --max-tokens 32");
    run.exits(0, &format!("run {} --threads 1 --out o", job("Q8_0")));
    assert_eq!(
        run.findings(0, &format!("o {REPLAY} --strict"))["replay"]["held"],
        20
    );
    run.refile("o", "f", &job("Q4_K_M"), |_| {});
    run.fails(
        &format!("f {REPLAY}"),
        &["the answers of Q4_K_M.gguf", "came from another artifact"],
    );
}

#[test]
fn a_four_bit_kv_cache_passes_but_is_never_called_verified() {
    let run = Run(Workspace::new(8));
    run.exits(
        0,
        &format!(
            "run {} --threads 1 --out o",
            job("a.gguf", "--kv-cache q4_0")
        ),
    );
    let replay = &run.findings(0, &format!("o {REPLAY}"))["replay"];
    assert_eq!(
        (&replay["status"], &replay["held"]),
        (&json!("unchecked"), &json!(8))
    );
    run.refile("o", "f", &job("a.gguf", "--kv-cache q4_0 --seed 1"), |_| {});
    run.fails(&format!("f {REPLAY}"), &["the answers of"]);
}
