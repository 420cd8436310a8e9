//! A quantization type with its overrides, as the user gives them.

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::artifact::gguf::{FileType, TensorType};
use crate::engine::quantize::Types;
use crate::schema::TensorOverrides;

const MAX_PATTERN_BYTES: usize = 1024;

pub struct Recipe {
    pub types: Types,
    /// Spelt in one way, for the lock and the cache.
    pub overrides: TensorOverrides,
}

impl Recipe {
    pub fn new(to: &str, given: TensorOverrides) -> Result<Self> {
        let named = |name: &Option<String>| name.as_deref().map(TensorType::named).transpose();
        let types = Types {
            file: FileType::named(to)?,
            patterns: given
                .tensor_type
                .iter()
                .map(|text| pattern(text))
                .collect::<Result<_>>()?,
            output: named(&given.output_tensor_type)?,
            token_embedding: named(&given.token_embedding_type)?,
        };
        ensure!(
            types.patterns.is_empty() || types.file.main_type().is_quantized(),
            "llama.cpp's quantizer ignores tensor patterns under {}; start from a quantized type",
            types.file.name
        );
        let overrides = TensorOverrides {
            tensor_type: Vec::from_iter(
                types
                    .patterns
                    .iter()
                    .map(|(pattern, kind)| format!("{pattern}={kind}")),
            ),
            output_tensor_type: types.output.map(|kind| kind.to_string()),
            token_embedding_type: types.token_embedding.map(|kind| kind.to_string()),
        };
        Ok(Self { types, overrides })
    }

    /// Lists the overrides for the file's own keys. Returns `None` for a stock type.
    pub(super) fn described(&self) -> Option<String> {
        let Types {
            output,
            token_embedding,
            ..
        } = self.types;
        let named = [("output", output), ("token_embd", token_embedding)]
            .into_iter()
            .filter_map(|(name, kind)| Some(format!("{name}={}", kind?)));
        let all = Vec::from_iter(named.chain(self.overrides.tensor_type.clone()));
        (!all.is_empty()).then(|| all.join(" "))
    }
}

/// As in llama-quantize, the pattern is a regular expression in lower case.
fn pattern(text: &str) -> Result<(String, TensorType)> {
    let parts = text
        .rsplit_once('=')
        .filter(|(pattern, _)| (1..=MAX_PATTERN_BYTES).contains(&pattern.trim().len()));
    let (pattern, kind) =
        parts.with_context(|| format!("`{text}` is not PATTERN=TYPE, such as attn_v=q8_0"))?;
    let pattern = pattern.trim().to_lowercase();
    Regex::new(&pattern).with_context(|| format!("`{pattern}` is not a regular expression"))?;
    Ok((pattern, TensorType::named(kind)?))
}
