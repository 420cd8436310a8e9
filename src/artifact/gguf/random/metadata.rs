//! A random model's hyperparameters and vocabulary.

use std::collections::BTreeMap;

use super::{BOS, END_THINK, EOS, EXPERTS, RANK, STATE, Shape, Tiny, VOCABULARY, WORDS};
use crate::artifact::gguf::{TokenType, Value};

impl Tiny {
    /// In the order of the keys.
    pub(super) fn metadata(&self) -> Vec<(String, Value)> {
        let architecture = self.shape.to_string();
        let general = [
            ("general.architecture", architecture.as_str().into()),
            ("general.file_type", 0_u32.into()),
            ("general.name", self.name.as_str().into()),
        ];
        let named = general.into_iter().chain(self.tokenizer());
        let mut keys = BTreeMap::from_iter(named.map(|(key, value)| (key.to_owned(), value)));
        for (key, value) in self.hyperparameters() {
            keys.insert(format!("{architecture}.{key}"), value);
        }
        keys.into_iter().collect()
    }

    /// Of two equal keys, the later counts.
    fn hyperparameters(&self) -> Vec<(&str, Value)> {
        let number = |number: usize| Value::from(number as u32);
        let heads = match self.shape {
            Shape::Mamba => 0,
            _ => self.width / self.head,
        };
        let kv_heads = heads / self.group;
        let mut keys = vec![
            ("block_count", number(self.layers())),
            ("context_length", self.context.into()),
            ("embedding_length", number(self.width)),
            ("feed_forward_length", number(self.feed_forward())),
            ("attention.head_count", number(heads)),
            ("attention.head_count_kv", number(kv_heads)),
            ("attention.layer_norm_rms_epsilon", 1e-5_f32.into()),
        ];
        let by_layer =
            (0..self.layers()).map(|it| kv_heads as u32 * u32::from(self.has_attention(it)));
        keys.extend(match self.shape {
            Shape::Llama => vec![],
            Shape::Gemma3 => vec![("attention.sliding_window", number(self.sliding_window))],
            Shape::Lfm2 => vec![
                ("shortconv.l_cache", number(3)),
                (
                    "attention.head_count_kv",
                    Value::of_counts(&Vec::from_iter(by_layer)),
                ),
            ],
            Shape::Mamba => vec![
                ("ssm.conv_kernel", number(4)),
                ("ssm.inner_size", number(2 * self.width)),
                ("ssm.state_size", number(STATE)),
                ("ssm.time_step_rank", number(RANK)),
            ],
            Shape::Qwen3Moe => vec![
                ("expert_count", number(EXPERTS)),
                ("expert_used_count", number(2)),
                ("expert_feed_forward_length", number(self.expert_width())),
            ],
        });
        keys
    }

    fn tokenizer(&self) -> Vec<(&str, Value)> {
        let mut texts = byte_tokens();
        texts.extend(WORDS.map(String::from));
        texts.extend((VOCABULARY..self.vocabulary).map(|id| format!("Ġw{id}")));
        let types = (0..texts.len() as i32).map(|id| match id {
            BOS..=END_THINK => TokenType::Control as i32,
            _ => TokenType::Normal as i32,
        });
        let mut keys = vec![
            ("tokenizer.ggml.model", "gpt2".into()),
            ("tokenizer.ggml.pre", "smollm".into()),
            ("tokenizer.ggml.tokens", Value::of_texts(&texts)),
            (
                "tokenizer.ggml.token_type",
                Value::of_integers(&Vec::from_iter(types)),
            ),
            ("tokenizer.ggml.merges", Value::of_texts(&["~ ~".into()])),
            ("tokenizer.ggml.bos_token_id", (BOS as u32).into()),
            ("tokenizer.ggml.eos_token_id", (EOS as u32).into()),
            ("tokenizer.ggml.add_bos_token", self.add_bos.into()),
        ];
        keys.extend(
            self.template
                .as_deref()
                .map(|it| ("tokenizer.chat_template", it.into())),
        );
        keys
    }
}

/// How byte-level BPE spells each byte.
pub fn byte_tokens() -> Vec<String> {
    let mut spare = '\u{100}'..;
    let spell = |byte| match byte {
        33..=126 | 161..=172 | 174.. => Some(char::from(byte)),
        _ => spare.next(),
    };
    (0..=u8::MAX).filter_map(spell).map(String::from).collect()
}
