//! `--reuse`: the attempts that finished runs hold of the same artifacts and settings.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::plan::{self, Group, Work};
use super::{Job, Resolved};
use crate::engine::{self, Server};
use crate::schema::{Execution, ExecutionKind};
use crate::store::journal::{Journals, StoredAttempts};
use crate::store::{FolderState, RunFolder, json, layout};
use crate::util::hash::{ArtifactSha, FileSha};
use crate::util::{Reporter, files};

#[derive(Clone, Default)]
pub struct Reusable {
    pub folders: Vec<RunFolder>,
    /// By artifact and generation: each folder that has such attempts, and whether a running server made them.
    index: HashMap<(ArtifactSha, FileSha), Vec<(usize, bool)>>,
}

impl Reusable {
    /// Holds each folder against its seal.
    pub fn open(job: &Job) -> Result<Self> {
        let mut reusable = Self::default();
        let is_own = |path: &&PathBuf| {
            path.canonicalize()
                .is_ok_and(|path| job.out.canonicalize().is_ok_and(|out| out == path))
        };
        for path in job.manifest.own.reuse.iter().filter(|path| !is_own(path)) {
            reusable.add(path).context("--reuse")?;
        }
        Ok(reusable)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let folder = RunFolder::open(path)?;
        ensure!(
            folder.state == FolderState::Finished,
            "{} is not finished, so no seal vouches for its attempts; finish it first",
            path.display()
        );
        let scored = folder.scored()?;
        ensure!(
            scored.iter().all(|(_, row)| !row.imported),
            "{} holds imported attempts, which generated ones cannot join",
            path.display()
        );
        let served = BTreeSet::from_iter(
            scored
                .iter()
                .filter(|(_, row)| row.weights_unseen)
                .map(|(eval, _)| eval.artifact.sha256),
        );
        for evals in folder.lock.evals_by_file()? {
            let sha256 = evals[0].artifact.sha256;
            self.index
                .entry((sha256, evals[0].generation_sha256))
                .or_default()
                .push((self.folders.len(), served.contains(&sha256)));
        }
        self.folders.push(folder);
        Ok(())
    }
}

impl Resolved {
    /// The folders that have attempts of the group. A server's never stand in for a file's own.
    fn reusable_for(&self, group: &Group) -> impl Iterator<Item = (&RunFolder, PathBuf)> {
        let sha256 = group.eval().artifact.sha256;
        let is_served = matches!(self.servers.get(&sha256), Some(Server::Url { .. }));
        let found = self
            .reusable
            .index
            .get(&(sha256, group.eval().generation_sha256))
            .into_iter()
            .flatten();
        let folders = found
            .filter(move |(_, was_served)| is_served || !was_served)
            .map(|(index, _)| &self.reusable.folders[*index]);
        folders
            .map(|folder| (folder, group.path(&folder.path)))
            .filter(|(_, file)| file.exists())
    }

    /// The attempts that neither `out` nor a run to reuse holds.
    pub(super) fn lacking<'g>(&self, groups: &'g [Group<'g>], out: &Path) -> Result<Vec<Work<'g>>> {
        let mut work = plan::missing(groups, out)?;
        for own in work.chunk_by_mut(|a, b| a.group.file == b.group.file) {
            let group = own[0].group;
            let stored = StoredAttempts::scan(
                self.reusable_for(group).map(|(_, file)| file).collect(),
                group.eval().artifact.sha256,
            )?;
            for Work { item, attempts, .. } in own {
                attempts.retain(|&attempt| !stored.has(item.id, attempt));
            }
        }
        work.retain(|work| !work.attempts.is_empty());
        Ok(work)
    }
}

/// Copies into `out` what it lacks and the runs to reuse hold.
pub fn take(
    out: &Path,
    resolved: &Resolved,
    groups: &[Group],
    reporter: &dyn Reporter,
) -> Result<()> {
    let journals = Journals::in_folder(out)?;
    for from in &resolved.reusable.folders {
        let (mut taken, mut artifacts, mut engines) = (0, BTreeSet::new(), BTreeSet::new());
        for group in groups {
            let Some((_, file)) = resolved
                .reusable_for(group)
                .find(|(folder, _)| folder.path == from.path)
            else {
                continue;
            };
            let (path, sha256) = (group.path(out), group.eval().artifact.sha256);
            let own = group.scan(out, &journals)?;
            let mut both =
                StoredAttempts::scan([journals.sources(&path), vec![file]].concat(), sha256)?;
            let new = plan::count(&group.missing(&own)) - plan::count(&group.missing(&both));
            if new == 0 {
                continue;
            }
            let known = BTreeSet::from_iter(own.executions());
            // The records go first, so that no attempt is ever without its own.
            for id in BTreeSet::from_iter(both.executions()).difference(&known) {
                let [source, copy] =
                    [&*from.path, out].map(|folder| folder.join(layout::execution(*id)));
                let execution: Execution = json::read(&source)?;
                let is_ours = execution.kind == ExecutionKind::InProcess
                    && execution.engine == engine::ENGINE;
                engines.extend((!is_ours).then_some(execution.engine));
                files::copy(&source, &copy)?;
            }
            // The record counts only if the attempts end up as the very file that it is about.
            let check = layout::check(group.eval());
            if from.path.join(&check).exists() {
                files::copy(&from.path.join(&check), &out.join(&check))?;
            }
            both.merge(&path, |item, attempt| group.wants(item, attempt))?;
            taken += new;
            artifacts.insert(sha256);
        }
        let name = from.path.display();
        if taken > 0 {
            reporter.note(&format!(
                "Reused {taken} attempts of {} artifact(s) from {name}.",
                artifacts.len()
            ));
        }
        for other in engines {
            reporter.warn(&format!("attempts from {name} were made by {other}, and this engine is {}; that alone can change answers", engine::ENGINE));
        }
    }
    Ok(())
}
