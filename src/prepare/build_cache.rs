//! The cache of artifacts that Burette converts or quantizes.

use std::path::Path;

use anyhow::Result;

use crate::artifact::Artifact;
use crate::util::hash::FileSha;
use crate::util::{CacheEntry, Reporter};

/// The artifact that `make` writes to the path it is given, made once for the same `inputs`.
pub fn cached(
    inputs: serde_json::Value,
    file_name: &str,
    reporter: &dyn Reporter,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<Artifact> {
    let entry = CacheEntry {
        kind: "artifacts",
        inputs,
        file_name,
        hash: |path| Ok(FileSha(Artifact::open(path)?.locked.sha256.0)),
    };
    Artifact::open(&entry.get_or_make(reporter, make)?)
}
