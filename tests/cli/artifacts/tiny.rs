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
    for name in ["blk.0.ffn_gate", "blk.0.ffn_up"] {
        scale_tensors(&mut file, name, 300.0);
    }
    file
}

/// Multiplies the F32 tensors that have `part` in their name.
pub fn scale_tensors(file: &mut Gguf, part: &str, factor: f32) {
    for tensor in file.tensors.iter_mut().filter(|it| it.name.contains(part)) {
        for value in tensor.data.as_chunks_mut().0 {
            *value = (factor * f32::from_le_bytes(*value)).to_le_bytes();
        }
    }
}
