//! LongRoPE's two sets of factors. llama.cpp chooses by the size of a slot, which follows from
//! free memory; Burette makes the protocol's `context` choose.

use crate::artifact::gguf::Header;
use crate::schema::Generation;

#[derive(Clone, Debug)]
pub struct LongRope {
    /// The key of the context size above which llama.cpp takes the long factors.
    key: String,
    original_context: u64,
}

impl LongRope {
    /// `None` for a model with one set. `header` must have the tensors of all parts.
    pub fn of(header: &Header) -> Option<Self> {
        header
            .tensors
            .iter()
            .find(|tensor| tensor.name.ends_with("rope_factors_long.weight"))?;
        let architecture = header
            .architecture()
            .filter(|name| name.len() < 64 && name.bytes().all(|byte| byte.is_ascii_graphic()))?;
        let key = format!("{architecture}.rope.scaling.original_context_length");
        Some(Self {
            original_context: header
                .number(&key)
                .or(header.hyperparameter("context_length"))?,
            key,
        })
    }

    /// The longest context that takes the short factors.
    pub fn original_context(&self) -> u32 {
        self.original_context.try_into().unwrap_or(u32::MAX)
    }

    pub fn is_long(&self, generation: &Generation) -> bool {
        u64::from(generation.context) > self.original_context
    }

    /// The key to override, and the value that makes a slot of any size take these factors.
    pub fn pin(&self, is_long: bool) -> (&str, i64) {
        (&self.key, if is_long { 1 } else { i32::MAX.into() })
    }
}
