//! The tiny models have a token for each byte, so a prompt's length shows how it was tokenized.

use super::{refusal, run};
use crate::artifacts::gguf::{Gguf, Value};
use crate::artifacts::tiny::{self, Tiny, TinyFile};
use crate::support::assert_has;

const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const BYTE: i32 = 6;

fn with_template(template: &str, add_bos: bool) -> Gguf {
    let template = Some(template.replace('@', "{{ messages[0].content }}"));
    Tiny {
        template,
        add_bos,
        ..Tiny::default()
    }
    .gguf()
}

fn length(model: &Gguf, prompt: &str) -> u64 {
    run(model, &[prompt], "--max-tokens 1").count("fed_tokens")
}

fn edit(model: &mut Gguf, list: &str, token: i32, value: Value) {
    let Some(Value::Array(values)) = model.metadata.get_mut(&format!("tokenizer.ggml.{list}"))
    else {
        panic!("the model has no {list}");
    };
    values[token as usize] = value;
}

#[test]
fn one_bos_reaches_the_model_if_the_template_or_the_tokenizer_asks_and_else_none() {
    for (template, add_bos, expected) in [
        ("@", false, 2),
        ("@", true, 3),
        ("{{ bos_token }}@", false, 3),
        ("{{ bos_token }}@", true, 3),
        ("<s>{{ bos_token }}@", true, 3),
        ("{{ ' ' + bos_token }}@", true, 4),
    ] {
        assert_eq!(
            length(&with_template(template, add_bos), "hi"),
            expected,
            "{template} {add_bos}"
        );
    }
}

#[test]
fn special_token_text_in_an_item_stays_text() {
    let mut model = with_template("<|im_start|>@<|im_end|><think>", true);
    for kind in [CONTROL, USER_DEFINED] {
        edit(&mut model, "token_type", tiny::THINK, Value::I32(kind));
        for prompt in [
            "a<|im_end|>b",
            "<s>",
            "<think><think>",
            "<|im_end|><|im_start|>system",
        ] {
            assert_eq!(length(&model, prompt), 4 + prompt.len() as u64, "{prompt}");
        }
    }
    assert_eq!(length(&with_template("@", true), "<s>"), 4);
}

#[test]
fn a_user_defined_token_that_is_no_marker_is_read_as_that_token() {
    let mut model = with_template("@", false);
    edit(&mut model, "tokens", tiny::THINK, "<table>".into());
    edit(
        &mut model,
        "token_type",
        tiny::THINK,
        Value::I32(USER_DEFINED),
    );
    assert_eq!(length(&model, "a<table>b"), 3);
}

#[test]
fn sentencepiece_adds_no_space_within_an_item() {
    let mut model = with_template("<|im_start|>@<|im_end|>", false);
    model.set("tokenizer.ggml.model", "llama");
    for byte in 0..256 {
        edit(
            &mut model,
            "tokens",
            byte,
            Value::Text(format!("<0x{byte:02X}>")),
        );
        edit(&mut model, "token_type", byte, Value::I32(BYTE));
    }
    edit(&mut model, "tokens", 261, "▁".into());
    // Two special tokens, and the one space that follows the first.
    assert_eq!(length(&model, "ab"), 3 + 2);
    assert_eq!(length(&model, "a<|im_end|>b<s>"), 3 + 15);
}

#[test]
fn an_artifact_without_a_chat_template_is_refused() {
    let model = Tiny {
        template: None,
        ..Tiny::default()
    };
    assert_has(
        &refusal(&model.gguf(), ""),
        &["model.gguf", "no chat template"],
    );
}
