//! Models with random weights, for `doctor`, the tests and the benchmarks.
//!
//! Token `n` below 256 is the byte `n`, so a text has about as many tokens as bytes.

mod metadata;
mod tensors;

use std::io::Write;

use anyhow::Result;
use serde::Deserialize;

use super::{NewTensor, TensorType, write};

pub use metadata::byte_tokens;
pub use tensors::Random;

/// `<s>`
pub const BOS: i32 = 256;
/// `<|im_end|>`
pub const EOS: i32 = 258;
/// `<think>`
pub const THINK: i32 = 259;
/// `</think>`
pub const END_THINK: i32 = 260;
/// The tokens from 256 on. All are control tokens but the last, the one merge that BPE needs.
const WORDS: [&str; 6] = [
    "<s>",
    "<|im_start|>",
    "<|im_end|>",
    "<think>",
    "</think>",
    "~~",
];
/// The size of the smallest vocabulary.
pub const VOCABULARY: usize = 256 + WORDS.len();

/// The default chat template.
pub const CHATML: &str = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n\
    {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

/// An architecture.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Shape {
    /// Attention in every layer.
    Llama,
    /// Recurrent.
    Mamba,
    /// One layer of attention among every three, and convolutions in the others.
    Lfm2,
    /// Five layers with a sliding window, and then one without.
    Gemma3,
    /// A mixture of experts.
    Qwen3Moe,
}

/// Every architecture.
pub const SHAPES: [Shape; 5] = [
    Shape::Llama,
    Shape::Mamba,
    Shape::Lfm2,
    Shape::Gemma3,
    Shape::Qwen3Moe,
];

/// A model with F32 weights. By default llama.cpp runs it at thousands of tokens a second.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tiny {
    /// Its architecture.
    pub shape: Shape,
    /// The seed of its weights.
    pub seed: u64,
    /// Its `general.name`.
    pub name: String,
    /// Its chat template.
    pub template: Option<String>,
    /// Whether its tokenizer asks for a BOS token.
    pub add_bos: bool,
    /// The trained context length.
    pub context: u32,
    /// A multiple of 64. K-quants need one of 256.
    pub width: usize,
    /// The width of an attention head.
    pub head: usize,
    /// How many heads share their keys.
    pub group: usize,
    /// By default the fewest that show its architecture.
    pub layers: Option<usize>,
    /// By default twice `width`.
    pub feed_forward: Option<usize>,
    /// How many tokens it has, at least [`VOCABULARY`].
    pub vocabulary: usize,
    /// The tokens of Gemma's sliding window.
    pub sliding_window: usize,
    /// Roughly what to add to these tokens' logits. Without it the model writes printable ASCII
    /// and ends after some tens of tokens; with `(EOS, -50.0)` it never ends.
    pub bias: Vec<(i32, f32)>,
    /// Makes the model write just this after a line feed, and end. Each token is decided by the
    /// one before, so a token that comes twice makes it loop for ever.
    pub says: Option<String>,
    /// Makes one token in so many lead to the end, so that the lengths of answers are geometric.
    /// It takes a vocabulary of thousands.
    pub mean_length: Option<usize>,
}

impl Default for Tiny {
    fn default() -> Self {
        Self {
            shape: Shape::Llama,
            seed: 0,
            name: "Tiny".into(),
            template: Some(CHATML.into()),
            add_bos: false,
            context: 32_768,
            width: 64,
            head: 32,
            group: 2,
            layers: None,
            feed_forward: None,
            vocabulary: VOCABULARY,
            sliding_window: 16,
            bias: Vec::new(),
            says: None,
            mean_length: None,
        }
    }
}

impl Tiny {
    /// The default model with other weights, and so another hash.
    pub fn seeded(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    /// With a template that opens the thinking, unless it is switched off.
    pub fn switched(self) -> Self {
        let template =
            format!("{CHATML}{{% if enable_thinking is not false %}}<think>{{% endif %}}");
        Self {
            template: Some(template),
            ..self
        }
    }

    /// Writes the GGUF. The same fields always give the same bytes.
    pub fn write_to(&self, out: &mut dyn Write) -> Result<()> {
        let mut random = Random(self.seed);
        let planned = self.tensors(&mut random);
        let tensors = Vec::from_iter(planned.iter().map(|tensor| NewTensor {
            name: tensor.name.clone(),
            shape: tensor.shape.iter().map(|&length| length as u64).collect(),
            kind: TensorType::F32,
        }));
        write(out, &self.metadata(), &tensors, |index, out| {
            let values = planned[index].values(&mut random);
            let bytes = Vec::from_iter(values.iter().map(|value| value.to_le_bytes()));
            Ok(out.write_all(bytes.as_flattened())?)
        })
    }

    fn layers(&self) -> usize {
        let fewest = if self.shape == Shape::Gemma3 { 6 } else { 2 };
        self.layers.unwrap_or(fewest)
    }

    fn feed_forward(&self) -> usize {
        self.feed_forward.unwrap_or(2 * self.width)
    }

    fn has_attention(&self, layer: usize) -> bool {
        match self.shape {
            Shape::Mamba => false,
            Shape::Lfm2 => layer % 3 == 1,
            _ => true,
        }
    }

    /// The experts together are about as large as a dense layer, and K-quants fit them where they fit `width`.
    fn expert_width(&self) -> usize {
        (self.feed_forward() / EXPERTS).next_multiple_of(self.width.min(256))
    }
}

const EXPERTS: usize = 8;
/// The sizes of Mamba's state and of its time step.
const STATE: usize = 16;
const RANK: usize = 4;

/// The tokens of a text in which special tokens are written out.
pub fn tokens(mut text: &str) -> Vec<i32> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = WORDS
            .iter()
            .zip(256..)
            .find(|(word, _)| text.starts_with(**word));
        let length = word.map_or(first.len_utf8(), |(word, _)| word.len());
        match word {
            Some((_, id)) => tokens.push(id),
            None => tokens.extend(text[..length].bytes().map(i32::from)),
        }
        text = &text[length..];
    }
    tokens
}
