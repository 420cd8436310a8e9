//! Shots, stop texts, and prompts without a chat template.

use serde_json::{Value, json};

use super::{json_of, space};
use crate::artifacts::tiny::{EOS, Tiny};
use crate::support::assert_has;
use crate::workspace::{SEVENS, Workspace};

fn contents(item: &Value) -> Vec<&str> {
    item["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|turn| turn["content"].as_str().unwrap())
        .collect()
}

fn locked(space: &Workspace, out: &str, flags: &str) -> Vec<Value> {
    space.exits(0, &format!("lock --model a.gguf {flags} --out {out}"));
    space.records(&format!("{out}/datasets"))
}

#[test]
fn shots_are_of_the_items_subject_never_the_item_and_drawn_by_the_seed() {
    let space = space(20);
    let flags = "--dataset quiz.jsonl --method cloze";
    let bare = locked(&space, "bare", flags);
    let items = locked(&space, "o", &format!("{flags} --shots 4"));
    for (item, alone) in items.iter().zip(&bare) {
        assert_eq!((&item["id"], contents(item).len()), (&alone["id"], 9));
        for shot in contents(item).chunks_exact(2) {
            let source = bare
                .iter()
                .find(|other| contents(other)[0] == shot[0])
                .unwrap();
            let gold = source["reference"]["gold"].as_str().unwrap().as_bytes()[0] - b'A';
            assert!(source["id"] != item["id"] && source["category"] == item["category"]);
            assert_eq!(source["options"][usize::from(gold)], shot[1]);
        }
    }
    assert_ne!(
        items,
        locked(&space, "seed", &format!("{flags} --shots 4 --seed 1"))
    );
    space.write(
        "quiz.jsonl",
        Vec::from_iter(space.read("quiz.jsonl").lines().rev()).join("\r\n"),
    );
    assert_eq!(
        items,
        locked(&space, "reversed", &format!("{flags} --shots 4"))
    );
}

#[test]
fn mmlus_files_give_its_usual_prompt_with_the_shots_of_its_dev_split() {
    let space = space(0);
    space.write(
        "sea_life_test.csv",
        "\u{feff} Which swims?,cod,cat,cow,cob,A\r\n Which swims?,cod,cat,cow,cob,A\r\n",
    );
    space.write(
        "sea_life_dev.csv",
        "\"Which, then?\",w,x,y,z,D\nWhich too?,p,q,r,s,B\n",
    );
    let run = "run --model a.gguf --dataset sea_life_test.csv --method letter --shots 2 --shots-from dev --out o";
    assert_has(
        &space.exits(0, run).err,
        &["1 row(s) repeat another exactly"],
    );
    let item = &space.records("o/datasets")[0];
    assert_eq!(
        contents(item),
        [
            "The following are multiple choice questions (with answers) about sea life.",
            "Which, then?\nA. w\nB. x\nC. y\nD. z\nAnswer:",
            "D",
            "Which too?\nA. p\nB. q\nC. r\nD. s\nAnswer:",
            "B",
            "Which swims?\nA. cod\nB. cat\nC. cow\nD. cob\nAnswer:",
        ]
    );
    assert_eq!(item["options"], json!(["A", "B", "C", "D"]));
    let verify = "verify o --artifacts . --data sea_life_test.csv";
    assert_has(&space.exits(0, verify).out, &["give the file of its shots"]);
    space.exits(0, &format!("{verify} --data sea_life_dev.csv --strict"));
}

#[test]
fn a_card_for_generation_gets_the_methods_own_prompt_and_a_card_for_the_method_keeps_its_own() {
    let space = space(2);
    let item = &locked(&space, "a", "--dataset starter-choice --method cloze")[0];
    assert!(
        matches!(contents(item)[..], [only] if only.starts_with("Question: ") && only.ends_with("\nAnswer:"))
    );
    space.write(
        "card.toml",
        "file = 'quiz.jsonl'\nprompt = 'Q: {{ prompt }} A:'",
    );
    assert!(
        contents(&locked(&space, "b", "--dataset card.toml --method cloze")[0])[0]
            .starts_with("Q: ")
    );
}

#[test]
fn a_worked_solution_is_shown_with_its_answer_boxed() {
    let space = space(0);
    space.write(
        "train.jsonl",
        json!({"prompt": "Half of 8?", "gold": "8/2 is 4.\n#### 4"}).to_string(),
    );
    let items = locked(
        &space,
        "o",
        &format!("{SEVENS} --shots 1 --shots-from train.jsonl"),
    );
    assert_eq!(
        contents(&items[0])[1],
        "8/2 is 4.\nThe answer is $\\boxed{4}$."
    );
    assert_has(
        &space
            .exits(
                2,
                "lock --model a.gguf --dataset starter-if --shots 1 --out p",
            )
            .err,
        &["no answer to show"],
    );
}

#[test]
fn a_base_model_generates_up_to_a_stop_text_and_replays() {
    let space = space(0);
    let base = Tiny {
        template: None,
        says: Some("\\boxed{7} Q:".into()),
        bias: vec![(EOS, -50.0)],
        ..Tiny::default()
    };
    space.model("a.gguf", base);
    let run = format!("run --model a.gguf {SEVENS} --max-tokens 40 --threads 1");
    assert_has(
        &space.exits(2, &format!("{run} --out o")).err,
        &["no chat template", "--chat off"],
    );
    space.exits(
        0,
        &format!("{run} --chat off --shots 1 --stop Q: --stop never --out o"),
    );
    for attempt in space.records("o/attempts") {
        assert_eq!(
            (&attempt["response"], &attempt["stop"]),
            (&json!("\\boxed{7} "), &json!("text"))
        );
    }
    let row = &space.records("o/quality.jsonl")[0];
    assert_eq!(
        (&row["score"], &row["truncated"]),
        (&json!(1.0), &json!(0.0))
    );
    space.exits(
        0,
        "verify o --artifacts . --data sevens.jsonl --replay 2 --strict",
    );
    space.exits(0, "run o/manifest.toml --locked");
}

#[test]
fn one_file_is_compared_across_its_number_of_shots() {
    let space = space(12);
    for shots in [0, 2] {
        space.exits(
            0,
            &format!(
                "run --model a.gguf {} --shots {shots} --out {shots}",
                super::CLOZE
            ),
        );
    }
    let row = &json_of(
        &space,
        0,
        "compare 2 0 --across shots=0 --metric bits_per_byte",
    )["rows"][0];
    assert_eq!(
        (&row["setting"], &row["items"]),
        (&json!("shots=2"), &json!(12))
    );
    assert_ne!(row["difference"], 0.0);
}
