//! Thinking: its markers, its budget, and each mode's sampler.
#![cfg(feature = "engine")]

use serde_json::{Value, json};

use crate::artifacts::gguf;
use crate::artifacts::tiny::{CHATML, END_THINK, EOS, SHAPES, Tiny, TinyFile};
use crate::support::assert_has;
use crate::workspace::{SEVENS, Workspace};

/// Never closes its thinking by itself.
pub fn thinker() -> Tiny {
    Tiny {
        bias: vec![(EOS, -50.0)],
        ..Tiny::default().switched()
    }
}

fn run(flags: &str) -> String {
    format!("run --model a.gguf {SEVENS} --threads 1 --out o {flags}")
}

#[test]
fn a_budget_closes_the_thinking_is_counted_and_replays() {
    for shape in SHAPES {
        let space = Workspace::new(4);
        space.model("a.gguf", Tiny { shape, ..thinker() });
        let printed = space.exits(
            0,
            &run("--thinking on --thinking-budget 9 --max-tokens 16 --repeats 2"),
        );
        assert_has(
            &printed.out,
            &["11 thinking + 5 answer tokens", "100% reached the budget"],
        );
        assert_has(
            &printed.err,
            &["cut off at the token limit (up to 100% in sevens)"],
        );
        for attempt in space.records("o/attempts") {
            let closing = &attempt["tokens"].as_array().unwrap()[9..11];
            assert_eq!(closing, [i32::from(b'\n'), END_THINK], "{shape:?}");
        }
        let row = &space.records("o/quality.jsonl")[0];
        let columns = [
            "budget_reached",
            "mean_thinking_tokens",
            "mean_answer_tokens",
        ];
        assert_eq!(
            json!(columns.map(|name| &row[name])),
            json!([1.0, 11.0, 5.0])
        );
        space.exits(0, "verify o --artifacts . --replay 8 --threads 1");
        assert_has(
            &space.exits(0, "export o --format model-card").err,
            &["cut off"],
        );
    }
}

#[test]
fn thinking_that_ends_in_time_is_left_alone() {
    let space = Workspace::new(2);
    space.model(
        "a.gguf",
        Tiny {
            says: Some("<think>3?</think>\\boxed{7}".into()),
            ..Tiny::default()
        },
    );
    space.exits(0, &run("--thinking-budget 4 --max-tokens 30"));
    let row = &space.records("o/quality.jsonl")[0];
    let columns = ["score", "budget_reached", "mean_thinking_tokens"];
    assert_eq!(
        json!(columns.map(|name| &row[name])),
        json!([1.0, 0.0, 4.0])
    );

    space.exits(
        0,
        &run("--thinking-budget 2 --max-tokens 30").replace("--out o", "--out cut"),
    );
    assert_eq!(
        space.records("cut/attempts")[0]["response"],
        "<think>3\n</think>\\boxed{7}"
    );
    let refused = space.exits(2, &run("--thinking-budget 30 --max-tokens 30"));
    assert_has(&refused.err, &["no room for an answer"]);
}

#[test]
fn three_modes_are_told_apart_and_compared_with_thinking_off() {
    let space = Workspace::new(4);
    space.model("a.gguf", thinker());
    let eval = "[[eval]]\ndataset = 'sevens.jsonl'\ngrader = 'math'\n";
    space.write("m.toml", format!(
        "max_tokens = 12\n[[artifact]]\npath = 'a.gguf'\n{eval}thinking = 'off'\ntemperature = 0.7\n{eval}thinking = 'on'\n{eval}thinking = 'on'\nthinking_budget = 5\n"
    ));
    let printed = space.exits(0, "run m.toml --threads 1 --out o").out;
    let others = ["status o", "export o --format model-card"]
        .map(|command| space.exits(0, command).out.replace('\\', ""));
    for text in others.iter().chain([&printed]) {
        assert_has(
            text,
            &[
                "temperature=0.7, thinking=off, thinking_budget=none",
                "temperature=0.6, thinking=on, thinking_budget=5",
            ],
        );
    }
    let compared = space
        .exits(0, "compare o --across thinking=off --format csv")
        .out;
    assert_eq!(compared.lines().count(), 3, "{compared}");
    assert_has(&compared, &["thinking=on, thinking_budget=5"]);
    space.exits(0, "compare o --across thinking_budget=none");
}

#[test]
fn a_tag_that_the_template_opens_is_thinking_under_any_name() {
    for (ending, says, flags, score) in [
        ("<muse>\n", "\\boxed{7}", "", 0.0),
        ("[QUIZ]\n", "[/QUIZ]\\boxed{7}", "", 1.0),
        ("<thought>\n", "\\boxed{7}", "", 0.0),
        ("", "\\boxed{7}@8", "--thinking-close @", 0.0),
        (
            "%\n",
            "\\boxed{7}",
            "--thinking-open % --thinking-close @",
            0.0,
        ),
        ("%\n", "\\boxed{7}", "", 1.0),
    ] {
        let space = Workspace::new(2);
        let template =
            format!("{CHATML}{{% if add_generation_prompt %}}{{{{ {ending:?} }}}}{{% endif %}}");
        space.model(
            "a.gguf",
            Tiny {
                template: Some(template),
                says: Some(says.into()),
                ..Tiny::default()
            },
        );
        space.exits(0, &run(&format!("--max-tokens 30 {flags}")));
        assert_eq!(space.records("o/attempts")[0]["response"], says);
        assert_eq!(
            space.records("o/quality.jsonl")[0]["score"],
            score,
            "{ending} {says}"
        );
        space.exits(0, "verify o --artifacts . --replay 2 --threads 1");
    }
}

#[test]
fn a_template_may_take_content_as_a_list_of_parts() {
    let space = Workspace::new(3);
    let in_parts = CHATML.replace(
        "{{ m.content }}",
        "{% for part in m.content %}{{ part.text }}{% endfor %}",
    );
    space.model(
        "b.gguf",
        Tiny {
            template: Some(in_parts),
            ..Tiny::default()
        },
    );
    space.exits(0, &run("--model b.gguf --max-tokens 20"));
    let tokens = Vec::from_iter(
        space
            .records("o/attempts")
            .into_iter()
            .map(|attempt| attempt["tokens"].clone()),
    );
    assert_eq!(tokens[..3], tokens[3..]);
}

#[test]
fn the_models_own_sampler_fills_in_what_is_not_given_and_the_lock_holds_the_values() {
    let space = Workspace::new(2);
    let mut file = Tiny::default().gguf();
    file.set("general.sampling.top_k", gguf::Value::I32(20))
        .set("general.sampling.temp", gguf::Value::F32(0.7))
        .set("general.sampling.top_p", gguf::Value::F32(0.8))
        .set("general.sampling.penalty_repeat", gguf::Value::F32(1.05));
    file.write(space.path("a.gguf"));
    let lock = |flags: &str| {
        space
            .exits(
                0,
                &run(flags)
                    .replacen("run", "lock", 1)
                    .replace("--threads 1", ""),
            )
            .out
    };
    let from_model = lock("--sampler model --top-p 0.9");
    let protocols = space.lock("o")["protocols"].take();
    let generation: &Value = &protocols.as_object().unwrap().values().next().unwrap()["generation"];
    let settings = ["top_k", "temperature", "top_p", "min_p", "repeat_penalty"];
    assert_eq!(
        json!(settings.map(|name| &generation[name])),
        json!([20, 0.7, 0.9, 0.05, 1.05])
    );
    assert_eq!(
        from_model,
        lock("--top-k 20 --temperature 0.7 --top-p 0.9 --repeat-penalty 1.05")
    );

    file.set("general.sampling.mirostat", gguf::Value::I32(2))
        .write(space.path("a.gguf"));
    assert_has(
        &space.exits(2, &run("--sampler model")).err,
        &["general.sampling.mirostat"],
    );
}

#[test]
fn lock_refuses_what_run_would() {
    let space = Workspace::new(2);
    let lock = format!("lock --model a.gguf {SEVENS} --out o");
    assert_has(
        &space.exits(2, &format!("{lock} --thinking on")).err,
        &["ignores the switch"],
    );
    assert_has(
        &space
            .exits(2, &format!("{lock} --max-tokens 8 --context 9"))
            .err,
        &["do not fit"],
    );
    assert!(!space.path("o/manifest.lock.json").exists());
}
