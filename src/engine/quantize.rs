//! llama.cpp's own quantizer.

use std::collections::BTreeMap;
use std::path::Path;

use crate::artifact::gguf::{FileType, TensorType};

/// An importance matrix: for each tensor, the weight of each of its columns.
pub type Importance = BTreeMap<String, Vec<f32>>;

/// For each tensor, what its inputs add up to.
pub type ImportanceSums = BTreeMap<String, SquaredInputs>;

#[derive(Default)]
pub struct SquaredInputs {
    /// By expert and column.
    pub sums: Vec<f64>,
    /// How many rows each expert got.
    pub counts: Vec<u64>,
}

/// The value of a GGUF key.
#[cfg_attr(not(feature = "engine"), expect(dead_code))]
pub enum KeyValue {
    Number(i64),
    Text(String),
}

/// The types to write.
#[derive(Clone)]
pub struct Types {
    pub file: FileType,
    /// The first pattern that matches a tensor's name gives its type.
    pub patterns: Vec<(String, TensorType)>,
    pub output: Option<TensorType>,
    pub token_embedding: Option<TensorType>,
}

/// Names cached quantizations, since another llama.cpp may give other bytes.
pub const QUANTIZER: &str = "llama-cpp-2 0.1.161";

impl Types {
    pub fn stock(file: FileType) -> Self {
        Self {
            file,
            patterns: Vec::new(),
            output: None,
            token_embedding: None,
        }
    }
}

#[cfg_attr(not(feature = "engine"), expect(dead_code))]
pub struct Quantization<'a> {
    pub input: &'a Path,
    pub types: &'a Types,
    pub importance: Option<&'a Importance>,
}

#[cfg(not(feature = "engine"))]
impl Quantization<'_> {
    pub fn write(&self, _: Vec<(&str, KeyValue)>, _: &Path) -> anyhow::Result<()> {
        super::stub::refuse()
    }

    pub fn changed_types(&self) -> anyhow::Result<BTreeMap<String, TensorType>> {
        super::stub::refuse()
    }
}
