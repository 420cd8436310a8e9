//! Getting the file that a card names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use tempfile::NamedTempFile;

use super::card::Card;
use super::limits::DATASET_BYTES;
use crate::net::{self, hub};
use crate::render::number::size;
use crate::util::hash::FileSha;
use crate::util::{CacheEntry, Reporter, files};

/// The file on this machine, downloaded if need be. `folder` holds the card.
pub fn file_of(card: &Card, folder: &Path, reporter: &dyn Reporter) -> Result<PathBuf> {
    let fetched = match card {
        Card {
            url: Some(url),
            sha256: Some(pin),
            ..
        } => cached_download(url, *pin, reporter),
        Card {
            repo: Some(repo),
            revision: Some(revision),
            file: Some(file),
            ..
        } => hub::fetch(hub::RepoKind::Dataset, repo, revision, file, reporter),
        Card {
            file: Some(file), ..
        } => return Ok(folder.join(file)),
        _ => bail!(
            "the card of {} names no data: add `file = \"…\"` to it, or give `--data FILE`",
            card.name()
        ),
    };
    fetched.with_context(|| {
        format!(
            "cannot download {} (a local copy can be given with `--data FILE`, or with `data` in \
             the manifest)",
            card.name()
        )
    })
}

/// A further split beside a pinned file. The lock records the hash of what came.
pub fn unpinned(url: &str, reporter: &dyn Reporter) -> Result<PathBuf> {
    let entry = CacheEntry {
        kind: "datasets",
        inputs: url.into(),
        file_name: "shots",
        hash: FileSha::of_file,
    };
    entry.get_or_make(reporter, |path| {
        let draft = download(url, path, reporter).context(
            "cannot download the shots; give a local file with --shots-from, or --shots 0",
        )?;
        Ok(draft.persist(path).map(drop)?)
    })
}

fn download(url: &str, path: &Path, reporter: &dyn Reporter) -> Result<NamedTempFile> {
    let folder = files::folder_of(path);
    reporter.note(&format!("downloading {}", url.escape_debug()));
    files::remove_drafts(folder);
    let mut draft =
        files::draft_beside(path).with_context(|| format!("cannot write {}", folder.display()))?;
    let length = net::download(url, DATASET_BYTES + 1, &mut draft)?;
    ensure!(
        length <= DATASET_BYTES,
        "{url} is larger than the limit of {}",
        size(DATASET_BYTES)
    );

    Ok(draft)
}

/// Only a file that matches its pin enters the cache, where that hash is its name.
fn cached_download(url: &str, pin: FileSha, reporter: &dyn Reporter) -> Result<PathBuf> {
    let folder = files::cache_folder()?.join("datasets");
    let path = folder.join(pin.to_string());
    if FileSha::of_file(&path).is_ok_and(|found| found == pin) {
        return Ok(path);
    }
    let draft = download(url, &path, reporter)?;
    let found = FileSha::of_file(draft.path())?;
    ensure!(
        found == pin,
        "{url} is not the file that the card pins\n  pinned sha256: {pin}\n  found sha256:  {found}\n\
         To score it as a dataset of its own, save it and give `--dataset FILE --grader GRADER`."
    );
    draft.persist(&path)?;
    Ok(path)
}
