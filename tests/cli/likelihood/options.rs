//! `cloze` and `letter`.

use std::fs;

use serde_json::{Value, json};

use super::{CLOZE, json_of, log_likelihoods, number, space};
use crate::artifacts::tiny::{SHAPES, Tiny};
use crate::support::{self, assert_has};

#[test]
fn options_that_share_a_question_and_shots_score_as_each_does_alone() {
    for shape in SHAPES {
        let space = space(40);
        space.model(
            "a.gguf",
            Tiny {
                shape,
                add_bos: true,
                ..Tiny::default()
            },
        );
        let printed = space.exits(
            0,
            &format!("run --model a.gguf {CLOZE} --shots 3 --kv-cache f32 --out o"),
        );
        let (items, attempts) = (space.records("o/datasets"), space.records("o/attempts"));
        let mut unshared = 0;
        for (index, (item, attempt)) in items.iter().zip(&attempts).enumerate() {
            let turns = item["messages"].as_array().unwrap().chunks(2);
            let turns = turns.map(|pair| {
                Vec::from_iter(pair.iter().map(|turn| turn["content"].as_str().unwrap())).join(" ")
            });
            let prompt = Vec::from_iter(turns).join("\n\n");
            unshared += prompt.len();
            for (option, together) in item["options"]
                .as_array()
                .unwrap()
                .iter()
                .zip(log_likelihoods(attempt))
                .filter(|_| index % 13 == 0)
            {
                // One item whose options are alike is read as a single sequence.
                space.write(
                    "one.jsonl",
                    json!({"question": prompt, "choices": [option, option], "answer": "A"})
                        .to_string(),
                );
                space.write(
                    "one.toml",
                    "file = 'one.jsonl'\nmethod = 'cloze'\nprompt = '{{ prompt }}'",
                );
                space.exits(
                    0,
                    "run --model a.gguf --dataset one.toml --kv-cache f32 --threads 1 --out one",
                );
                let alone = log_likelihoods(&space.records("one/attempts")[0])[0];
                assert!(
                    (alone - together).abs() < 2e-3,
                    "{shape:?}: {alone} and {together}"
                );
                fs::remove_dir_all(space.path("one")).unwrap();
            }
        }
        let read: usize = printed
            .err
            .split(" tokens in ")
            .next()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        assert!(
            read < unshared * 6 / 10,
            "{read} tokens were read, and the prompts have {unshared}"
        );
    }
}

#[test]
fn the_metrics_follow_from_the_stored_log_probabilities() {
    let space = space(30);
    space.exits(
        0,
        &format!("run --model a.gguf {CLOZE} --repeats 3 --out o"),
    );
    let mut sums = [0.0; 4];
    for (item, attempt) in space
        .records("o/datasets")
        .iter()
        .zip(space.records("o/attempts"))
    {
        let gold = usize::from(item["reference"]["gold"].as_str().unwrap().as_bytes()[0] - b'A');
        let length = |option: usize| item["options"][option].as_str().unwrap().len() as f64;
        let scores = log_likelihoods(&attempt);
        assert_eq!(
            attempt["scored"][gold]["logprobs"]
                .as_array()
                .unwrap()
                .len() as f64,
            length(gold) + 1.0
        );
        sums[0] += f64::from((0..3).all(|other| scores[other] <= scores[gold]));
        sums[1] += f64::from(
            (0..3).all(|other| scores[other] / length(other) <= scores[gold] / length(gold)),
        );
        sums[2] += scores[gold].exp() / scores.iter().map(|score| score.exp()).sum::<f64>();
        sums[3] -= scores[gold] / 2_f64.ln() / (length(gold) + 1.0);
    }
    let row = &space.records("o/quality.jsonl")[0];
    for (name, sum) in [
        "accuracy",
        "accuracy_norm",
        "expected_accuracy",
        "bits_per_byte",
    ]
    .into_iter()
    .zip(sums)
    {
        assert!(
            (number(&row["metrics"][name]) - sum / 30.0).abs() < 1e-5,
            "{name}"
        );
    }
    assert_eq!(
        (&row["score"], &row["attempts"]),
        (&row["metrics"]["accuracy"], &json!(30))
    );
}

#[test]
fn settings_that_a_method_does_not_read_split_no_protocol() {
    let space = space(3);
    let hash = |out: &str, flags: &str| {
        space
            .exits(
                0,
                &format!("lock --model a.gguf --dataset quiz.jsonl --out {out} {flags}"),
            )
            .out
    };
    let unread =
        "--temperature 1 --seed 4 --max-tokens 9 --repeats 5 --window 16 --stop x --baseline a";
    assert_eq!(
        hash("a", "--method cloze"),
        hash("b", &format!("--method Cloze {unread}"))
    );
    assert_ne!(
        hash("a", "--method cloze"),
        hash("c", "--method cloze --chat on")
    );
    assert_eq!(
        hash("d", "--grader choice"),
        hash(
            "e",
            "--grader choice --method generate --window 16 --shots 0 --chat on"
        )
    );
}

#[test]
fn shards_resume_and_every_reader_of_a_run_take_a_likelihood_eval() {
    let space = space(24);
    let run = format!("run --model a.gguf --model Q4_0.gguf {CLOZE} --out o");
    space.exits(0, &format!("{run} --shard 1/3"));
    assert_has(
        &space.exits(0, &run).err,
        &["16 of 48 attempts are stored already"],
    );
    space.exits(
        0,
        "verify o --artifacts . --data quiz.jsonl --replay 24 --threads 1 --strict",
    );
    space.exits(0, "regrade o --out again");
    assert_eq!(space.read("again/SHA256SUMS"), space.read("o/SHA256SUMS"));
    assert_has(
        &space.exits(2, "regrade o --grader choice --out other").err,
        &["no responses"],
    );
    assert_has(
        &space.exits(0, "show o").out,
        &["option C: ", "log-likelihood: -"],
    );
    assert_has(
        &space.exits(0, "export o --format model-card").out,
        &["method cloze, 0 shots"],
    );
    space.exits(0, "report o --baseline a --out o.html");

    let result = json_of(&space, 0, "compare o --baseline a --metric bits-per-byte");
    let (row, rows) = (&result["rows"][0], space.records("o/quality.jsonl"));
    let [baseline, other] = [0, 1].map(|index| number(&rows[index]["metrics"]["bits_per_byte"]));
    assert!((number(&row["difference"]) - (other - baseline)).abs() < 1e-8);
    assert!((number(&row["retention"]) - baseline / other).abs() < 1e-8);
    assert_has(
        &space.exits(2, "compare o --baseline a --metric kl").err,
        &["accuracy_norm, bits_per_byte"],
    );
}

#[test]
fn a_gate_stops_a_likelihood_eval_early() {
    let space = space(400);
    space.write(
        "quiz.jsonl",
        space
            .read("quiz.jsonl")
            .replace("\"B\"", "\"C\"")
            .replace("\"A\"", "\"C\""),
    );
    space.exits(0, &format!("run --model a.gguf --model Q8_0.gguf {CLOZE} --baseline a --until-decided --max-drop 0.2 --out o"));
    assert_eq!(space.records("o/quality.jsonl")[1]["partial"], true);
    assert!(space.records("o/attempts").len() <= 400 + 128);
    space.exits(0, "verify o");
}

#[test]
fn bad_input_is_refused_before_any_work() {
    let space = space(3);
    space.model(
        "short.gguf",
        Tiny {
            context: 16,
            ..Tiny::default()
        },
    );
    for (choices, place) in [
        (json!(["x", "", "z"]), "option 2 is empty"),
        (json!(["x", "y", " "]), "option 3 is empty"),
    ] {
        space.write(
            "gap.jsonl",
            json!({"question": "q", "choices": choices, "answer": "A"}).to_string(),
        );
        assert_has(
            &space
                .exits(
                    2,
                    "run --model a.gguf --dataset gap.jsonl --method cloze --out o",
                )
                .err,
            &["line 1", place],
        );
    }
    for (flags, message) in [
        (
            "--model a.gguf --dataset sevens.jsonl --grader math --method letter",
            "needs the `choice` grader",
        ),
        (
            "--model a.gguf --dataset starter-text --method cloze",
            "only the method `perplexity`",
        ),
        (
            &format!("--model short.gguf {CLOZE}"),
            "trained for a context of 16",
        ),
        (
            &format!("--model a.gguf {CLOZE} --context 20"),
            "raise `context`",
        ),
        (
            &format!("--model a.gguf {CLOZE} --server /bin/false"),
            "leave out --server",
        ),
        (
            &format!("--model a.gguf {CLOZE} --shots 3"),
            "too few examples",
        ),
        (
            &format!("--model a.gguf {CLOZE} --shots 1 --shots-from dev"),
            "give --shots-from a file",
        ),
    ] {
        assert_has(
            &space.exits(2, &format!("run {flags} --out o")).err,
            &[message],
        );
        assert!(!space.path("o/manifest.lock.json").exists(), "{flags}");
    }
}

#[test]
fn withheld_options_are_nowhere_in_the_folder() {
    let space = space(0);
    let rows =
        String::from_iter((0..3).map(|n| format!("Which zebra {n}?,okapi,quagga,tapir,gnu\n")));
    space.write("g.csv", format!("Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\n{rows}"));
    space.exits(
        0,
        "run --model a.gguf --dataset g.csv --method cloze --shots 1 --threads 1 --out o",
    );
    for entry in walkdir::WalkDir::new(space.path("o")) {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        assert!(
            !text.contains("zebra") && !text.contains("quagga"),
            "{text}"
        );
    }
    assert!(
        space
            .records("o/attempts")
            .iter()
            .all(|attempt| attempt["tokens"] == json!([]))
    );
    space.exits(0, "verify o --artifacts . --data g.csv --replay 3 --strict");
}

#[test]
#[ignore = "needs BURETTE_TEST_DATA"]
fn the_usual_sets_load_as_they_are_shipped() {
    let space = space(0);
    for (file, flags, items) in [
        ("arc-easy.jsonl", "--method cloze", 2376),
        ("piqa.jsonl", "--method cloze", 1838),
        (
            "mmlu/college_physics_test.csv",
            "--method letter --shots 5 --shots-from dev",
            91,
        ),
    ] {
        let (path, out) = (support::data("sets").join(file), format!("o{items}"));
        space.exits(
            0,
            &format!(
                "lock --model a.gguf --dataset {} {flags} --out {out}",
                path.display()
            ),
        );
        assert_eq!(space.lock(&out)["datasets"][0]["items"], Value::from(items));
    }
}
