//! The program's models with random weights, as files and as parts to change.

use std::path::{Path, PathBuf};

pub use burette::random::*;

use super::gguf::Gguf;

pub trait TinyFile {
    /// The file's parts, to change before they are written.
    fn gguf(&self) -> Gguf;

    fn write(&self, path: impl AsRef<Path>) -> PathBuf {
        self.gguf().write(path)
    }
}

impl TinyFile for Tiny {
    fn gguf(&self) -> Gguf {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).unwrap();
        Gguf::of_f32_file(&bytes)
    }
}

/// A model whose activations pass 65,504, which is the largest number in F16, as Granite's do.
pub fn overflowing() -> Gguf {
    let mut file = Tiny::default().gguf();
    let is_scaled =
        |name: &str| name.starts_with("blk.0.ffn_gate") || name.starts_with("blk.0.ffn_up");
    for tensor in file.tensors.iter_mut().filter(|it| is_scaled(&it.name)) {
        for value in tensor.data.as_chunks_mut().0 {
            *value = (300.0 * f32::from_le_bytes(*value)).to_le_bytes();
        }
    }
    file
}
