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
