//! Making artifacts: downloading, converting and quantizing.

mod build_cache;
mod calibrate;
mod convert;
mod imatrix;
mod overrides;
mod quantize;
mod recipe;

use anyhow::Result;

use crate::artifact::{Artifact, split};
use crate::net::hub;
use crate::schema::Origin;
use crate::util::Reporter;

pub use calibrate::{CalibrationText, DEFAULT_WINDOW, imatrix, imatrix_file};
pub use convert::{convert, convert_file};
pub use quantize::{origin, quantize, quantize_file};
pub use recipe::Recipe;

/// A GGUF in a Hugging Face repository, with its other parts if it is split.
pub fn download(
    repo: &str,
    revision: &str,
    path: &str,
    reporter: &dyn Reporter,
) -> Result<Artifact> {
    let snapshot = hub::Snapshot::resolve(hub::RepoKind::Model, repo, revision, path, reporter)?;
    let file = snapshot.fetch(path)?;
    let parts = split::names(path).unwrap_or_default();
    for part in &parts {
        snapshot.fetch(part)?;
    }
    Ok(Artifact::open(&file)?.with_origin(Origin::Huggingface {
        repo: repo.to_owned(),
        revision: snapshot.commit,
        path: parts.first().map_or(path, |first| first).to_owned(),
    }))
}
