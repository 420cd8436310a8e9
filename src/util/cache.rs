//! Files that are slow to make, kept in the user's cache under all that shaped them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::hash::FileSha;
use super::{Reporter, files};

pub struct CacheEntry<'a> {
    /// The cache's subfolder, such as `artifacts`.
    pub kind: &'a str,
    /// All that decides the file's bytes.
    pub inputs: Value,
    pub file_name: &'a str,
    /// Hashes the file, as quickly as its kind allows.
    pub hash: fn(&Path) -> Result<FileSha>,
}

impl CacheEntry<'_> {
    /// Returns the file's path. If the file is missing or damaged, `make` first writes it there.
    pub fn get_or_make(
        &self,
        reporter: &dyn Reporter,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let key = FileSha::of_json(&self.inputs)?.to_string();
        let folder = files::cache_folder()?.join(self.kind).join(&key[..32]);
        let path = folder.join(self.file_name);
        let receipt = folder.join("receipt");
        // The receipt has the key too, so that a copy of another entry does not pass for this one.
        let expected = || (self.hash)(&path).map(|hash| format!("{key} {hash}"));
        let is_sound = || {
            let stored = fs::read_to_string(&receipt);
            stored.is_ok_and(|stored| expected().is_ok_and(|expected| expected == stored))
        };
        if is_sound() {
            return Ok(path);
        }
        let _turn = files::wait_for_turn(&folder.join("lock"), self.file_name, reporter)?;
        if !is_sound() {
            make(&path)?;
            files::write(&receipt, expected()?)?;
        }
        Ok(path)
    }
}
