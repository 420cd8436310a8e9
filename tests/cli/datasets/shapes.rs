//! Files with no card, in the column names and shapes that teams and public sets use.

use serde_json::{Value, json};

use super::{json_lines, load_file, prompt};
use crate::support::assert_has;
use crate::workspace::Workspace;

/// A table as it is, and anything that begins with a brace as JSON Lines.
fn name_for(text: &str) -> &'static str {
    if text.starts_with('{') {
        "d.jsonl"
    } else {
        "d.csv"
    }
}

#[test]
fn options_and_answers_in_every_usual_form_give_one_item() {
    let space = Workspace::new(0);
    for text in [
        "Question,A,B,C,Answer\nPet?,ant,bee,cat,C",
        "prompt,Option A,Option B,Option C,Option D,Correct Option\nPet?,ant,bee,cat,,option_c",
        "question_text,choice1,choice2,choice3,correct\nPet?,ant,bee,cat,3",
        "question,option_0,option_1,option_2,label\nPet?,ant,bee,cat,2\nBug?,ant,dog,cat,0",
        "question,a,b,c,Correct Answer\nPet?,ant,bee,cat,Cat",
        "question,choices,answer\nPet?,\"['ant', 'bee', 'cat']\",(c)",
        r#"{"question": "Pet?", "options": ["A)ant", "B)bee", "C)cat"], "correct": "C) cat"}"#,
        r#"{"question": "Pet?", "options": {"A": "ant", "B": "bee", "C": "cat"}, "answer": "cat", "answer_idx": "C"}"#,
        r#"{"question": "Pet?", "choices": {"text": ["ant", "bee", "cat"], "label": ["1", "2", "3"]}, "answerKey": "3"}
           {"question": "Bug?", "choices": {"text": ["ant", "dog"], "label": ["A", "B"]}, "answerKey": "A"}"#,
    ] {
        let set = load_file(&space, name_for(text), text, "choice");
        let item = set.item("Pet?");
        assert_has(
            prompt(item),
            &["'Answer: A/B/C'", "\n\nPet?\n\nA) ant\nB) bee\nC) cat"],
        );
        assert_eq!(
            item["reference"],
            json!({"gold": "C", "n_options": 3}),
            "{text}"
        );
    }
}

#[test]
fn wrong_answers_are_shuffled_with_the_right_one() {
    let space = Workspace::new(0);
    let rows: String = (0..12).map(|n| format!("Q{n}?,yes,no,never\n")).collect();
    let header = "question,correct_answer,distractor1,distractor2\n";
    let set = load_file(&space, "d.csv", [header, &rows].concat(), "choice");
    let gold = |item: &Value| item["reference"]["gold"].as_str().unwrap().to_owned();
    for item in &set.items {
        assert_has(
            prompt(item),
            &[&format!("{}) yes", gold(item)), ") no", ") never"],
        );
    }
    assert_eq!(
        std::collections::BTreeSet::from_iter(set.items.iter().map(gold)).len(),
        3
    );
    let row = |n| json!({"question": format!("Q{n}?"), "correct_answer": "yes", "incorrect_answers": ["no", "never"]});
    let listed = json_lines(&Vec::from_iter((0..12).map(row)));
    assert_eq!(
        load_file(&space, "d.jsonl", listed, "choice").info["sha256"],
        set.info["sha256"]
    );
}

/// Each case is a grader, a file, a part of its item's prompt and the item's reference.
fn assert_items(cases: &[(&str, &str, &str, Value)]) {
    let space = Workspace::new(0);
    for (grader, text, asked, reference) in cases {
        let set = load_file(&space, name_for(text), text, grader);
        assert_eq!(&set.item(asked)["reference"], reference, "{text}");
    }
}

#[test]
fn math_and_exact_find_their_prompt_and_their_answer() {
    assert_items(&[
        (
            "math",
            "question,answer\nEggs?,\"9*2\n#### 18\"",
            "Eggs?",
            json!({"gold": "18"}),
        ),
        (
            "math",
            "problem,solution\nHalf?,It is $\\boxed{\\frac{1}{2}}$.",
            "Half?",
            json!({"gold": "\\frac{1}{2}"}),
        ),
        (
            "math",
            "problem,answer\nRange?,\"[1, 2]\"",
            "Range?",
            json!({"gold": "[1, 2]"}),
        ),
        (
            "math",
            r#"{"problem": "Big?", "answer": 123456789012345678901234567890}"#,
            "Big?",
            json!({"gold": "123456789012345678901234567890"}),
        ),
        (
            "exact",
            "text,label\nZip of Bond?,007",
            "Zip of Bond?\n\nReply with the answer alone.",
            json!({"gold": "007"}),
        ),
        (
            "exact",
            "passage,question,answer\nIt rains.,Wet?,TRUE",
            "It rains.\n\nWet?",
            json!({"gold": "true"}),
        ),
        (
            "exact",
            "article,question,answer\nIt rains.,Wet?,['yes']",
            "It rains.\n\nWet?",
            json!({"gold": "yes"}),
        ),
        (
            "exact",
            "instruction,input,output,text\nShout.,hi,HI,Shout. hi HI",
            "Shout.\n\nhi\n\n",
            json!({"gold": "HI"}),
        ),
        (
            "exact",
            r#"{"context": "Ann ran.", "question": "Who?", "answers": {"text": ["Ann", "Ann"], "answer_start": [0, 0]}}"#,
            "Ann ran.\n\nWho?",
            json!({"gold": "Ann"}),
        ),
        (
            "exact",
            r#"{"input": [{"role": "user", "content": "Who?"}], "ideal": "Ann"}"#,
            "Who?",
            json!({"gold": "Ann"}),
        ),
        (
            "exact",
            r#"{"conversations": [{"from": "human", "value": "Who?"}, {"from": "gpt", "value": "Ann"}]}"#,
            "Who?",
            json!({"gold": "Ann"}),
        ),
    ]);
}

#[test]
fn the_other_graders_find_their_prompt_and_their_answer() {
    assert_items(&[
        (
            "regex",
            "prompt,regex\nA date?,\\d{4}",
            "A date?",
            json!({"pattern": "\\d{4}"}),
        ),
        (
            "regex",
            "prompt,pattern,expected\nYear?,(\\d{4}),1969",
            "Year?",
            json!({"gold": "1969", "pattern": "(\\d{4})"}),
        ),
        (
            "rouge",
            "article,highlights\nLong news.,News.",
            "Summarize the following text.\n\nLong news.",
            json!({"gold": "News."}),
        ),
        (
            "rouge",
            "prompt,completion\nShorten: a b,a",
            "Shorten: a b",
            json!({"gold": "a"}),
        ),
        (
            "json",
            r#"{"input": "Ann, 3", "schema": {"type": "object"}}"#,
            "JSON alone.\n{\"type\":\"object\"}",
            json!({"schema": {"type": "object"}}),
        ),
        (
            "json",
            "input,Expected JSON\nAnn,\"{\"\"n\"\": 1.0}\"",
            "Ann",
            json!({"gold": "{\"n\":1}"}),
        ),
        (
            "json",
            r#"{"tools": [{"name": "rain"}], "messages": [{"role": "user", "content": [{"type": "text", "text": "Oslo?"}]},
                {"role": "assistant", "content": null, "tool_calls": [{"function": {"name": "rain", "arguments": "{\"city\": \"Oslo\"}"}}]}]}"#,
            "[{\"name\":\"rain\"}]\n\nOslo?",
            json!({"gold": r#"{"arguments":{"city":"Oslo"},"name":"rain"}"#}),
        ),
        (
            "ifeval",
            "prompt,instruction_id_list,kwargs\nHi,['punctuation:no_comma'],[{'n': None}]",
            "Hi",
            json!({"instruction_id_list": ["punctuation:no_comma"], "kwargs": [{}], "prompt": "Hi"}),
        ),
    ]);
}

#[test]
fn the_columns_that_are_not_read_are_named() {
    let text = "id,question,hint,answer\n1,Who?,A girl,Ann";
    let set = load_file(&Workspace::new(0), "d.csv", text, "exact");
    assert_has(
        &set.err,
        &["d.csv: reading question, answer; not reading id, hint"],
    );
}

#[test]
#[cfg(feature = "engine")]
fn every_grader_scores_a_bare_file_and_a_summary_earns_a_fraction() {
    use crate::artifacts::tiny::Tiny;
    let space = Workspace::new(0);
    for (grader, says, text, score) in [
        (
            "choice",
            "B",
            "question,A,B,answer\nOne?,x,y,B\nTwo?,x,y,A",
            0.5,
        ),
        ("math", "7", "question,answer\nOne?,14/2\nTwo?,8", 0.5),
        ("exact", "Lima", "question,answer\nOne?,LIMA\nTwo?,Lim", 0.5),
        (
            "regex",
            "id=42",
            "question,pattern,answer\nOne?,=(\\d+),42\nTwo?,=(\\d),42",
            0.5,
        ),
        ("json", "[1]", "question,answer\nOne?,[1]\nTwo?,[2]", 0.5),
        ("rouge", "a b", "text,summary\nOne,a b\nTwo,a c", 0.75),
    ] {
        space.model(
            "a.gguf",
            Tiny {
                says: Some(says.into()),
                ..Tiny::default()
            },
        );
        space.write("d.csv", text);
        let flags = format!("--grader {grader} --out {grader} --max-tokens 16 --threads 1");
        space.exits(0, &format!("run --model a.gguf --dataset d.csv {flags}"));
        assert_eq!(
            space.records(&format!("{grader}/quality.jsonl"))[0]["score"],
            score,
            "{grader}"
        );
    }
}
