//! Caches files' hashes and headers, for as long as the files stay untouched.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files;
use super::hash::FileSha;

/// Two writes this close together may get one timestamp: a few ticks of the kernel's clock, or
/// on a file system that keeps whole seconds, FAT's two.
const FINE_TICK: Duration = Duration::from_millis(50);
const COARSE_TICK: Duration = Duration::from_secs(3);

/// Changes whenever a file is written or replaced: no program can set a change time back.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    #[cfg(unix)]
    pub fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let about = fs::metadata(path).ok()?;
        Some(Self {
            device: about.dev(),
            inode: about.ino(),
            size: about.len(),
            modified: (about.mtime(), about.mtime_nsec()),
            changed: (about.ctime(), about.ctime_nsec()),
        })
    }

    /// Without a change time, nothing is remembered.
    #[cfg(not(unix))]
    pub fn of(_: &Path) -> Option<Self> {
        None
    }

    /// Whether the file was not written between the two, though its links or mode may have changed.
    pub fn has_the_write_of(&self, earlier: &Self) -> bool {
        (self.size, self.modified) == (earlier.size, earlier.modified)
    }

    /// Whether any later write is sure to change the stamp. Waits out a fine tick.
    fn settle(&self) -> Option<()> {
        let since_epoch = Duration::new(
            self.changed.0.try_into().ok()?,
            self.changed.1.try_into().ok()?,
        );
        let age = SystemTime::now()
            .duration_since(UNIX_EPOCH.checked_add(since_epoch)?)
            .ok()?;
        if self.changed.1 == 0 {
            return (age > COARSE_TICK).then_some(());
        }
        std::thread::sleep(FINE_TICK.saturating_sub(age));
        Some(())
    }
}

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    stamps: Vec<Stamp>,
    value: T,
}

/// What `learn` finds in the files at `paths`, from the cache if none has been touched since.
///
/// `topic` names the kind of finding. The cache only saves time, so its own faults are ignored.
pub fn remember<T: Serialize + DeserializeOwned>(
    topic: &str,
    paths: &[PathBuf],
    learn: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let stamp_all = || {
        paths
            .iter()
            .map(|path| Stamp::of(path))
            .collect::<Option<Vec<_>>>()
    };
    let (Some(stamps), Ok(file)) = (stamp_all(), entry_path(topic, paths)) else {
        return learn();
    };
    let stored = fs::read(&file).ok().and_then(|bytes| {
        let (checksum, json) = bytes.split_first_chunk()?;
        (FileSha::of_bytes(json).0 == *checksum).then_some(())?;
        serde_json::from_slice::<Entry<T>>(json).ok()
    });
    if let Some(entry) = stored.filter(|entry| entry.stamps == stamps) {
        return Ok(entry.value);
    }
    let is_settled = stamps.iter().all(|stamp| stamp.settle().is_some());
    let entry = Entry {
        stamps,
        value: learn()?,
    };
    for (path, before) in paths.iter().zip(&entry.stamps) {
        ensure!(
            Stamp::of(path).as_ref() == Some(before),
            "{} changed while it was being read; try again when it is complete",
            path.display()
        );
    }
    if is_settled {
        let json = serde_json::to_vec(&entry)?;
        let _ = files::write(&file, [&FileSha::of_bytes(&json).0[..], &json].concat());
    }
    Ok(entry.value)
}

fn entry_path(topic: &str, paths: &[PathBuf]) -> Result<PathBuf> {
    let first = path::absolute(paths.first().context("no file")?)?;
    let key = [
        topic.as_bytes(),
        env!("CARGO_PKG_VERSION").as_bytes(),
        first.as_os_str().as_encoded_bytes(),
    ];
    let key = FileSha::of_bytes(&key.join(&0));
    Ok(files::cache_folder()?.join("known").join(key.to_string()))
}

pub fn sha256(path: &Path) -> Result<FileSha> {
    remember("sha256", &[path.to_owned()], || FileSha::of_file(path))
}
