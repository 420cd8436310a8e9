//! The GGUF format, read and written without llama.cpp.

pub mod random;
mod read;
mod types;
mod value;
mod write;

use std::collections::BTreeMap;

pub use types::{FileType, TensorType, TokenType};
pub use value::Value;
pub use write::{NewTensor, write};

const MAGIC: &[u8; 4] = b"GGUF";
/// Marks a file that Burette quantized with overrides, and lists them.
pub const OVERRIDES_KEY: &str = "quantize.overrides";
/// llama.cpp's own limit, which it enforces by aborting.
pub const MAX_LAYERS: u64 = 512;
pub const DEFAULT_ALIGNMENT: u64 = 32;

/// All of a GGUF file but its weights.
#[derive(Debug)]
pub struct Header {
    pub metadata: BTreeMap<String, Value>,
    /// In the order of their data.
    pub tensors: Vec<Tensor>,
    pub file_bytes: u64,
}

#[derive(Debug)]
pub struct Tensor {
    pub name: String,
    /// The length of a row.
    pub width: u64,
    pub elements: u64,
    pub kind: TensorType,
    /// From the start of the file.
    pub offset: u64,
    /// For an unknown type, the distance to the next tensor.
    pub bytes: u64,
}

impl Header {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.as_text()
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.metadata.get(key)?.as_number()
    }

    pub fn architecture(&self) -> Option<&str> {
        self.text("general.architecture")
    }

    /// A number under the architecture's own prefix, such as `context_length`.
    pub fn hyperparameter(&self, name: &str) -> Option<u64> {
        self.number(&format!("{}.{name}", self.architecture()?))
    }

    pub fn chat_template(&self) -> Option<&str> {
        self.text("tokenizer.chat_template")
    }
}
