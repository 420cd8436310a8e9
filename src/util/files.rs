//! Writing files so that a kill or a full disk leaves the old content or the new.

use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::{Reporter, files};

/// How the name of a file that is still being written begins.
const DRAFT_PREFIX: &str = ".draft-";
/// How the name of a draft ends if another draft holds its lock.
const UNLOCKED_SUFFIX: &str = ".data";

/// Replaces `path` with what `fill` writes, making its folder if need be.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write = || -> Result<()> {
        let draft = draft_beside(path)?;
        let mut writer = BufWriter::new(draft.as_file());
        fill(&mut writer)?;
        writer
            .into_inner()
            .map_err(|error| error.into_error())?
            .sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A hidden file that can be renamed to `path`. It is locked for as long as its writer lives.
pub fn draft_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    // `make_in` keeps the user's umask, where a plain temporary file would be private.
    let draft = tempfile::Builder::new()
        .prefix(&own_draft_prefix())
        .make_in(folder, |path| File::create_new(path))?;
    let _ = draft.as_file().try_lock();
    Ok(draft)
}

/// A draft that a library opens by its name. Locks are mandatory on Windows and on SMB shares, so
/// the lock is on the empty file that is returned second.
pub fn unlocked_draft_beside(path: &Path) -> Result<(NamedTempFile, NamedTempFile)> {
    let lock = draft_beside(path)?;
    let draft = tempfile::Builder::new()
        .prefix(&file_name(lock.path()))
        .rand_bytes(0)
        .suffix(UNLOCKED_SUFFIX)
        .make_in(folder_of(path), |path| File::create_new(path))?;
    Ok((draft, lock))
}

fn own_draft_prefix() -> String {
    format!("{DRAFT_PREFIX}{}-", std::process::id())
}

/// Removes the drafts in `folder` that no other living process is writing.
pub fn remove_drafts(folder: &Path) {
    for path in list(folder).unwrap_or_default() {
        let name = file_name(&path);
        let lock = path.with_file_name(name.trim_end_matches(UNLOCKED_SUFFIX));
        let is_unlocked = || match File::open(&lock) {
            Ok(lock) => !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)),
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        if name.starts_with(DRAFT_PREFIX)
            && path.is_file()
            && (name.starts_with(&own_draft_prefix()) || is_unlocked())
        {
            let _ = fs::remove_file(&path);
        }
    }
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes.as_ref())?))
}

/// The folder that holds `path`: `.` for a bare file name.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

/// Where downloads, conversions, quantizations and known file hashes are kept.
pub fn cache_folder() -> Result<PathBuf> {
    std::env::var_os("BURETTE_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("burette")))
        .context("this user has no cache folder; set BURETTE_CACHE to one")
}

/// What is directly in `folder`, sorted. A folder that does not exist is empty.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    let mut paths: Vec<_> = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// Removes a file, unless it is gone already.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", path.display())),
    }
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).with_context(|| format!("cannot read {}", from.display()))?;
    write_with(to, |file| Ok(std::io::copy(&mut source, file).map(drop)?))
}

/// The last part of a path.
pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Waits until no other process is making `what`, and keeps others waiting while the result lives.
pub fn wait_for_turn(lock: &Path, what: &str, reporter: &dyn Reporter) -> Result<File> {
    let file = fs::create_dir_all(files::folder_of(lock)).and_then(|()| File::create(lock));
    let file = file.with_context(|| format!("cannot write {}", lock.display()))?;
    // Where a file system has no locks, work is done twice; each result still appears whole.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        reporter.note(&format!("waiting for another process to finish {what}"));
        file.lock()?;
    }
    Ok(file)
}
