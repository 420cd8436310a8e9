//! Artifacts that cannot be scored. Each is set aside, so that it costs no other's work.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Error, Result};

use super::plan::Work;
use crate::schema::{Failure, FormatVersion, LockedArtifact};
use crate::store::{json, layout};
use crate::util::hash::ArtifactSha;
use crate::util::{Reporter, files, locked};

/// Why each of these artifacts lacks attempts. The rest of the job is done.
#[derive(Debug)]
pub struct Failures(pub Vec<(ArtifactSha, Error)>);

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut messages = Vec::from_iter(self.0.iter().map(|(_, error)| format!("{error:#}")));
        messages.dedup();
        f.write_str(&messages.join("\n"))
    }
}

impl std::error::Error for Failures {}

pub struct FailureLog<'a> {
    folder: &'a Path,
    reporter: &'a dyn Reporter,
    /// With one artifact there is nothing to go on with.
    has_others: bool,
    failed: Mutex<BTreeMap<ArtifactSha, Error>>,
}

impl<'a> FailureLog<'a> {
    pub fn new(folder: &'a Path, artifacts: usize, reporter: &'a dyn Reporter) -> Self {
        Self {
            folder,
            reporter,
            has_others: artifacts > 1,
            failed: Mutex::default(),
        }
    }

    /// Does one artifact's `job`, unless that artifact has failed. Only an interruption or a full
    /// disk is an error here, since those would end every other artifact too.
    pub fn attempt(&self, work: &[Work], job: impl FnOnce() -> Result<()>) -> Result<()> {
        let artifact = work[0].group.eval().artifact;
        if locked(&self.failed).contains_key(&artifact.sha256) {
            return Ok(());
        }
        match job() {
            Ok(()) => Ok(()),
            Err(error) if self.reporter.should_stop() || is_full_disk(&error) => Err(error),
            Err(error) => {
                self.set_aside(artifact, error);
                Ok(())
            }
        }
    }

    /// An artifact keeps the first of its errors.
    pub fn set_aside(&self, artifact: &LockedArtifact, error: Error) {
        if let Entry::Vacant(new) = locked(&self.failed).entry(artifact.sha256) {
            if self.has_others {
                self.reporter
                    .warn(&format!("{} is set aside: {error:#}", artifact.name));
            }
            new.insert(error);
        }
    }

    pub fn count(&self) -> usize {
        locked(&self.failed).len()
    }

    /// Leaves each reason in the folder for `status`, and removes those of the `tried` artifacts
    /// that failed only before.
    pub fn store(&self, tried: &[&[Work]]) -> Result<()> {
        let failed = locked(&self.failed);
        for artifact in tried
            .iter()
            .map(|work| work[0].group.eval().artifact.sha256)
        {
            let path = self.folder.join(layout::failure(artifact));
            match failed.get(&artifact) {
                Some(error) => json::write(
                    &path,
                    &Failure {
                        format_version: FormatVersion,
                        error: format!("{error:#}"),
                    },
                )?,
                None => files::remove(&path)?,
            }
        }
        // It stays unless it is empty.
        let _ = std::fs::remove_dir(self.folder.join(layout::FAILURES));
        Ok(())
    }

    pub fn result(&self) -> Result<()> {
        let failed = Vec::from_iter(std::mem::take(&mut *locked(&self.failed)));
        if failed.is_empty() {
            Ok(())
        } else {
            Err(Failures(failed).into())
        }
    }
}

fn is_full_disk(error: &Error) -> bool {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| {
        matches!(
            cause.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
        )
    })
}
