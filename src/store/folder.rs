//! Reading a run folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::json::{self, Jsonl};
use super::{StoredEval, layout, seal};
use crate::schema::{
    Attempt, CheckRecord, DatasetInfo, EarlyStop, Eval, Execution, Failure, Graded, Item, Items,
    Local, Lock, QualityRow,
};
use crate::util::hash::{ArtifactSha, ExecutionId};

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub path: PathBuf,
    pub lock: Lock,
    /// When it was opened.
    pub state: FolderState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FolderState {
    /// It has no seal.
    Unfinished,
    /// It is as its seal says.
    Finished,
    /// It differs from its seal in this. Only [`RunFolder::inspect`] opens such a folder.
    Changed(String),
}

impl RunFolder {
    /// A folder that is about to be written.
    pub fn new(path: &Path, lock: Lock) -> Self {
        Self {
            path: path.to_owned(),
            lock,
            state: FolderState::Unfinished,
        }
    }

    /// Refuses a folder that has changed since it was finished.
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Self::inspect(path)?;
        folder.check_unchanged()?;
        Ok(folder)
    }

    /// `None` for a folder that no run has written yet.
    pub fn open_if_locked(path: &Path) -> Result<Option<Self>> {
        path.join(layout::LOCK)
            .exists()
            .then(|| Self::open(path))
            .transpose()
    }

    /// For saying how a folder stands, and never for taking results from it.
    pub fn inspect(path: &Path) -> Result<Self> {
        let lock = path.join(layout::LOCK);
        ensure!(
            lock.exists(),
            "{} is not a run folder: it has no {}; give the folder that `burette run --out` wrote",
            path.display(),
            layout::LOCK
        );
        Ok(Self {
            path: path.to_owned(),
            lock: json::read(&lock)?,
            state: seal::check(path)?,
        })
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let FolderState::Changed(change) = &self.state else {
            return Ok(());
        };
        bail!(
            "{0} has changed since it was finished: {change}. Restore the folder from a copy, or score again into a new --out; `burette verify {0}` lists every change",
            self.path.display()
        )
    }

    /// The lock's evals, in its order, with how far each has come.
    pub fn evals(&self) -> Result<Vec<StoredEval<'_>>> {
        let evals = self.lock.evals()?.into_iter();
        evals.map(|eval| StoredEval::new(self, eval)).collect()
    }

    /// Every dataset's items.
    pub fn all_items(&self) -> Result<Items> {
        let datasets = self.lock.datasets.iter();
        datasets
            .map(|dataset| Ok((dataset.sha256, self.items(dataset)?)))
            .collect()
    }

    /// The rows of the evals that are finished.
    pub fn rows(&self) -> Result<Vec<QualityRow>> {
        let file = self.path.join(layout::QUALITY_JSONL);
        if !file.exists() {
            return Ok(Vec::new());
        }
        Jsonl::open(&file)?.collect()
    }

    /// All of a dataset's items, in the order of their ids. An eval takes the first ones.
    pub fn items(&self, dataset: &DatasetInfo) -> Result<Vec<Item>> {
        let file = self.path.join(layout::items(dataset));
        let items: Vec<Item> = Jsonl::open(&file)?.collect::<Result<_>>()?;
        ensure!(
            items.len() == dataset.items && items.is_sorted_by(|a, b| a.id < b.id),
            "{} does not hold the lock's {} items in order; run `burette verify`",
            file.display(),
            dataset.items
        );
        Ok(items)
    }

    /// Whether the eval is finished or was stopped early, and so has verdicts.
    pub fn is_graded(&self, eval: &Eval) -> bool {
        self.path.join(layout::verdicts(eval)).exists()
    }

    /// The file of a graded eval's attempts, by item and attempt. It may hold more than the
    /// eval's own: [`crate::schema::Scope::find`] tells them apart.
    pub fn attempts(&self, eval: &Eval) -> Result<Jsonl<Attempt>> {
        Jsonl::open(&self.path.join(layout::attempts(eval)))
    }

    /// A graded eval's verdicts, by item and attempt.
    pub fn verdicts(&self, eval: &Eval) -> Result<Jsonl<Graded>> {
        ensure!(
            self.is_graded(eval),
            "{eval} is not finished in {}; run the same `burette run` again",
            self.path.display()
        );
        Jsonl::open(&self.path.join(layout::verdicts(eval)))
    }

    pub fn stop(&self, eval: &Eval) -> Result<Option<EarlyStop>> {
        let file = self.path.join(layout::stop(eval));
        file.exists().then(|| json::read(&file)).transpose()
    }

    /// What the CPU's check found of the eval's file of attempts, if it was checked.
    pub fn check(&self, eval: &Eval) -> Result<Option<CheckRecord>> {
        let file = self.path.join(layout::check(eval));
        file.exists().then(|| json::read(&file)).transpose()
    }

    pub fn execution(&self, id: ExecutionId) -> Result<Execution> {
        json::read(&self.path.join(layout::execution(id)))
    }

    /// The execution records that `verdicts` refer to.
    pub fn executions(&self, verdicts: &[Graded]) -> Result<BTreeMap<ExecutionId, Execution>> {
        let mut executions = BTreeMap::new();
        for id in verdicts.iter().map(|graded| graded.execution) {
            if let std::collections::btree_map::Entry::Vacant(entry) = executions.entry(id) {
                entry.insert(self.execution(id)?);
            }
        }
        Ok(executions)
    }

    /// Why the artifact was set aside, if it was.
    pub fn failure(&self, artifact: ArtifactSha) -> Option<String> {
        let failure: Failure = json::read(&self.path.join(layout::failure(artifact))).ok()?;
        Some(failure.error)
    }

    /// Where the run's inputs were on the machine that made it. Hints only: check the hashes.
    pub fn local(&self) -> Local {
        json::read(&self.path.join(layout::LOCAL)).unwrap_or_default()
    }
}
