//! Stored attempts to stored verdicts and rows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::plan::Group;
use super::program_scores::ProgramScores;
use super::{archive, summarize};
use crate::grade::Grading;
use crate::schema::{Eval, QualityRow, Scope};
use crate::store::journal::{Journal, Journals, StoredAttempts};
use crate::store::{RunFolder, checkpoint, layout, seal};
use crate::util::hash::{ArtifactSha, ExecutionId, ProtocolSha};
use crate::util::{Reporter, files, locked};

/// Storing every row after each of hundreds of quick artifacts would take quadratic time.
const ROWS_EVERY: Duration = Duration::from_secs(2);
const FEW_ROWS: usize = 64;

/// A folder that this process is filling.
pub struct FolderWriter<'a> {
    pub folder: &'a RunFolder,
    pub reporter: &'a dyn Reporter,
    /// Tells its checkpoints from those of the other shards.
    pub name: String,
    journals: Mutex<Journals>,
    /// Those of them that this process has written.
    own_journals: Mutex<Journals>,
    rows: Mutex<Rows>,
    /// The evals with no grader that have all their attempts.
    ungraded: Mutex<BTreeSet<(ArtifactSha, ProtocolSha)>>,
    /// Of the attempts that were merged.
    executions: Mutex<BTreeSet<ExecutionId>>,
}

#[derive(Default)]
struct Rows {
    by_eval: BTreeMap<(ArtifactSha, ProtocolSha), QualityRow>,
    stored_at: Option<Instant>,
}

impl<'a> FolderWriter<'a> {
    pub fn new(folder: &'a RunFolder, reporter: &'a dyn Reporter) -> Result<Self> {
        Ok(Self {
            folder,
            reporter,
            name: "whole".into(),
            journals: Journals::in_folder(&folder.path)?.into(),
            own_journals: Mutex::default(),
            rows: Mutex::default(),
            ungraded: Mutex::default(),
            executions: Mutex::default(),
        })
    }

    pub fn new_journal(&self, group: &Group) -> Result<Journal> {
        let journal = Journal::create(&group.path(&self.folder.path))?;
        locked(&self.journals).add(journal.path.clone());
        locked(&self.own_journals).add(journal.path.clone());
        Ok(journal)
    }

    /// The group's file of attempts and then its journals, as far as they exist.
    pub fn sources(&self, group: &Group) -> Vec<PathBuf> {
        locked(&self.journals).sources(&group.path(&self.folder.path))
    }

    /// The group's journals that this process has written and not yet merged.
    pub fn own_journals(&self, group: &Group) -> Vec<PathBuf> {
        let mut paths = locked(&self.own_journals)
            .of(&group.path(&self.folder.path))
            .to_vec();
        paths.retain(|path| path.exists());
        paths
    }

    /// Sorts the group's journals into its file, and says which attempts that holds.
    pub fn merge(&self, group: &Group) -> Result<StoredAttempts> {
        let path = group.path(&self.folder.path);
        let mut stored = StoredAttempts::scan(self.sources(group), group.eval().artifact.sha256)?;
        stored.merge(&path, |item, attempt| group.wants(item, attempt))?;
        locked(&self.executions).extend(stored.executions());
        Ok(stored)
    }

    /// Merges the groups' journals, then grades and summarizes each eval that has all its attempts.
    pub fn finish<'g>(&self, groups: impl IntoIterator<Item = &'g Group<'g>>) -> Result<()> {
        for group in groups {
            for (eval, scope) in self.complete_evals(group, &self.merge(group)?)? {
                self.grade(eval, scope)?;
            }
        }
        self.store_rows_if_due()
    }

    /// The group's evals that have all their attempts.
    pub fn complete_evals<'g>(
        &self,
        group: &'g Group<'g>,
        stored: &StoredAttempts,
    ) -> Result<Vec<(&'g Eval<'g>, Scope<'g>)>> {
        let mut complete = Vec::new();
        for eval in &group.evals {
            let scope = eval.scope(group.items, self.folder.stop(eval)?.as_ref());
            let has_all = scope
                .keys()
                .all(|(item, attempt)| stored.has(item, attempt));
            if has_all && !scope.items.is_empty() {
                complete.push((eval, scope));
            }
        }
        Ok(complete)
    }

    pub fn store_rows_if_due(&self) -> Result<()> {
        let rows = locked(&self.rows);
        let is_due = rows.by_eval.len() <= FEW_ROWS
            || rows
                .stored_at
                .is_none_or(|time| time.elapsed() > ROWS_EVERY);
        drop(rows);
        if is_due { self.store_rows() } else { Ok(()) }
    }

    pub fn grade(&self, eval: &Eval, scope: Scope) -> Result<()> {
        let folder = self.folder;
        if !eval.protocol.has_grader() {
            locked(&self.ungraded).insert((eval.artifact.sha256, eval.protocol_sha256));
            return Ok(());
        }
        let mut verdicts = Grading::of(eval.protocol)?.grade_all(scope, folder.attempts(eval)?)?;
        if eval.protocol.program.is_some()
            && !ProgramScores::read(folder, eval)?.fill(&mut verdicts)
        {
            return Ok(());
        }
        let executions = folder.executions(&verdicts)?;
        let row = summarize(
            folder.lock.manifest_sha256,
            eval,
            scope,
            &verdicts,
            &executions,
            folder
                .check(eval)?
                .map(|record| record.outcome)
                .unwrap_or_default(),
        )?;
        folder.write_verdicts(eval, &verdicts)?;
        locked(&self.rows)
            .by_eval
            .insert((eval.artifact.sha256, eval.protocol_sha256), row);
        Ok(())
    }

    pub fn store_rows(&self) -> Result<()> {
        let mut rows = locked(&self.rows);
        rows.stored_at = Some(Instant::now());
        let evals = self.folder.lock.evals.iter();
        let in_order: Vec<_> = evals
            .filter_map(|eval| {
                rows.by_eval
                    .get(&(eval.artifact_sha256, eval.protocol_sha256))
            })
            .cloned()
            .collect();
        if in_order.is_empty() {
            Ok(())
        } else {
            self.folder.write_rows(&in_order)
        }
    }

    pub fn is_done(&self, eval: &Eval) -> Result<bool> {
        let is_generated =
            locked(&self.ungraded).contains(&(eval.artifact.sha256, eval.protocol_sha256));
        Ok(is_generated || self.folder.is_graded(eval) || self.folder.stop(eval)?.is_some())
    }

    /// Marks the folder as finished. Every group has been through [`Self::finish`].
    pub fn seal(&self, groups: &[Group]) -> Result<()> {
        let path = &self.folder.path;
        // A shard on another machine may have written attempts a second time meanwhile.
        *locked(&self.journals) = Journals::in_folder(path)?;
        for group in groups {
            if !locked(&self.journals).of(&group.path(path)).is_empty() {
                self.merge(group)?;
            }
        }
        for eval in groups.iter().flat_map(|group| &group.evals) {
            ensure!(
                self.is_done(eval)?,
                "{eval} lacks attempts, so the folder is not finished; run the same command again"
            );
        }
        self.remove_unused_executions()?;
        self.store_rows()?;
        if !path.join(layout::QUALITY_JSONL).exists() {
            self.folder.write_rows(&[])?;
        }
        checkpoint::remove_all(path);
        seal::write(path)?;
        archive::restore_signature(path)
    }

    /// So that the same attempts give the same seal, whatever the folder held before.
    fn remove_unused_executions(&self) -> Result<()> {
        let used = BTreeSet::from_iter(
            locked(&self.executions)
                .iter()
                .copied()
                .map(layout::execution),
        );
        let mut unused = seal::result_files(&self.folder.path)?;
        unused.retain(|name| {
            name.starts_with(layout::EXECUTIONS)
                && layout::is_hash_named(name)
                && !used.contains(name)
        });
        unused
            .iter()
            .try_for_each(|name| files::remove(&self.folder.path.join(name)))
    }
}
