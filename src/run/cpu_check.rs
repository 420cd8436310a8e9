//! Lets the CPU check a run's attempts before they become results.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Mutex;

use anyhow::{Error, Result};

use super::Resolved;
use super::plan::Group;
use super::rejected::{self, BackendFault};
use super::writer::FolderWriter;
use crate::engine::{self, Backend, EngineOptions, host};
use crate::replay::{self, Checked, Sample};
use crate::schema::{
    Attempt, CheckFigures, CheckRecord, CpuCheck, Eval, Execution, ExecutionKind, FormatVersion,
    backend_kind,
};
use crate::store::json::{self, Jsonl};
use crate::store::{journal, layout};
use crate::util::hash::{ArtifactSha, ExecutionId, FileSha};
use crate::util::{Reporter, files, locked};

/// Several GPUs share one CPU, and their checks take turns.
static TURN: Mutex<()> = Mutex::new(());

/// Attempts whose back end rounded alike, and a sample of them.
pub struct Sampled {
    pub execution: Execution,
    pub ids: BTreeSet<ExecutionId>,
    pub sample: Sample,
}

/// What a check needs of a job. Each thread makes its own [`Checker`] of it.
#[derive(Clone, Copy)]
pub struct CheckSetup<'a> {
    pub resolved: &'a Resolved,
    pub threads: Option<u32>,
    pub reporter: &'a dyn Reporter,
}

pub struct Checker<'a> {
    setup: CheckSetup<'a>,
    /// The artifact that was checked last stays loaded for its other evals.
    loaded: RefCell<Option<(ArtifactSha, Rc<dyn Backend + 'a>)>>,
}

impl<'a> CheckSetup<'a> {
    pub fn checker(self) -> Checker<'a> {
        Checker {
            setup: self,
            loaded: RefCell::default(),
        }
    }
}

impl<'a> Checker<'a> {
    /// Merges the groups' journals, and checks and grades each eval that has all its attempts.
    /// Attempts that fail are set aside, and `on_fault` hears of it.
    pub fn finish<'g>(
        &self,
        writer: &FolderWriter,
        groups: impl IntoIterator<Item = &'g Group<'g>>,
        on_fault: &dyn Fn(&Group, Error),
    ) -> Result<()> {
        let folder = writer.folder;
        for group in groups {
            let mut outcome = recorded_outcome(writer, group)?;
            let complete = writer.complete_evals(group, &writer.merge(group)?)?;
            let path = group.path(&folder.path);
            if outcome.is_none() && !complete.is_empty() {
                match self.check_file(writer, group, &path) {
                    Err(error) if error.is::<BackendFault>() => {
                        on_fault(group, error);
                        continue;
                    }
                    checked => outcome = Some(checked?),
                }
            }
            let record = folder.path.join(layout::check(group.eval()));
            match outcome.filter(|&outcome| outcome != CpuCheck::NotChecked && path.exists()) {
                Some(outcome) => json::write(
                    &record,
                    &CheckRecord {
                        format_version: FormatVersion,
                        attempts_sha256: FileSha::of_file(&path)?,
                        outcome,
                    },
                )?,
                None => files::remove(&record)?,
            }
            for (eval, scope) in complete {
                writer.grade(eval, scope)?;
            }
        }
        writer.store_rows_if_due()
    }

    /// Checks one journal or file of attempts, and keeps the figures. If the back end is at fault,
    /// the attempts that it made are set aside.
    pub fn check_file(
        &self,
        writer: &FolderWriter,
        group: &Group,
        path: &Path,
    ) -> Result<CpuCheck> {
        let (folder, eval) = (writer.folder, group.eval());
        let mut all = CheckFigures {
            outcome: CpuCheck::Passed,
            ..CheckFigures::default()
        };
        for sampled in samples(writer, &[path.into()], Vec::new())? {
            let should_stop = || self.setup.reporter.should_stop();
            let checked = self.check(eval, &sampled, &should_stop);
            if checked.as_ref().is_err_and(Error::is::<BackendFault>) {
                rejected::set_aside(writer, group, path, &sampled.ids)?;
            }
            let figures = checked?;
            all.outcome = all.outcome.max(figures.outcome);
            all.attempts += figures.attempts;
            all.tokens += figures.tokens;
            all.largest_gap = all.largest_gap.max(figures.largest_gap);
            all.seconds += figures.seconds;
        }
        if all.attempts > 0 {
            json::write(
                &folder.path.join(layout::gaps(&files::file_name(path))),
                &all,
            )?;
        }
        if all.outcome == CpuCheck::BrokenOnCpu {
            self.setup.reporter.warn(&format!(
                "{} is broken on a CPU: there its logits on {} are garbage. {}",
                eval.artifact.name,
                eval.dataset.name,
                engine::why_not_finite(&self.setup.resolved.artifacts[&eval.artifact.sha256])
            ));
        }
        Ok(all.outcome)
    }

    /// Fails with a [`BackendFault`] if the CPU disagrees. A check that cannot be made is no error.
    pub fn check(
        &self,
        eval: &Eval,
        sampled: &Sampled,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<CheckFigures> {
        let CheckSetup {
            resolved, reporter, ..
        } = self.setup;
        let execution = &sampled.execution;
        let is_ours =
            execution.kind == ExecutionKind::InProcess && execution.engine == engine::ENGINE;
        if !is_ours || !cfg!(feature = "engine") || resolved.absent.contains(&eval.artifact.sha256)
        {
            return Ok(CheckFigures::default());
        }
        let was_on_gpu = backend_kind(&execution.backend) != "CPU";
        let items = &resolved.items[&eval.dataset.sha256];
        let checked = {
            let _turn = locked(&TURN);
            self.reference(eval.artifact.sha256, was_on_gpu)
                .and_then(|cpu| {
                    replay::check(&*cpu, eval, items, &sampled.sample, was_on_gpu, should_stop)
                })
        };
        let why = match checked {
            Ok(Checked::Done(figures)) if figures.attempts > 0 => return Ok(figures),
            Ok(Checked::Disagrees(gap)) => {
                resolved.baselines.forget(eval);
                return Err(BackendFault::disagreement(eval, execution, &gap).into());
            }
            Err(error) if should_stop() => return Err(error),
            Err(error) => format!("{error:#}"),
            Ok(Checked::Done(_)) => "its prompts are too long".into(),
        };
        reporter.warn(&format!("the CPU has not checked {eval}: {why}"));
        Ok(CheckFigures::default())
    }

    /// The artifact on stock ggml's CPU back end.
    pub fn reference(
        &self,
        sha256: ArtifactSha,
        is_beside_gpu: bool,
    ) -> Result<Rc<dyn Backend + 'a>> {
        if let Some((_, backend)) = self.loaded.borrow().as_ref().filter(|it| it.0 == sha256) {
            return Ok(Rc::clone(backend));
        }
        let artifact = &self.setup.resolved.artifacts[&sha256];
        anyhow::ensure!(
            !is_beside_gpu || artifact.locked.facts.tensor_bytes <= host::memory_bytes()? / 4 * 3,
            "its weights do not fit in this machine's memory"
        );
        // The GPU's work needs cores too, for sampling.
        let half = || {
            let cores = std::thread::available_parallelism().map_or(1, usize::from) as u32;
            (self.setup.threads.unwrap_or(cores) / 2).max(1)
        };
        let threads = (!engine::gpus().is_empty())
            .then(half)
            .or(self.setup.threads);
        self.loaded.take();
        let options = EngineOptions::reference(threads);
        let backend: Rc<_> = engine::open(artifact, None, &options, self.setup.reporter)?.into();
        self.loaded.replace(Some((sha256, Rc::clone(&backend))));
        Ok(backend)
    }
}

/// Returns the outcome if every source of the group's attempts has been checked, as a shard checks its journals.
fn recorded_outcome(writer: &FolderWriter, group: &Group) -> Result<Option<CpuCheck>> {
    let folder = writer.folder;
    let mut outcome = None;
    for path in writer.sources(group) {
        let name = files::file_name(&path);
        let own = if journal::is_journal(&name) {
            let figures = json::read::<CheckFigures>(&folder.path.join(layout::gaps(&name)));
            figures.ok().map(|figures| figures.outcome)
        } else {
            let is_current =
                |it: &CheckRecord| FileSha::of_file(&path).ok() == Some(it.attempts_sha256);
            let record = folder.check(group.eval()).ok().flatten();
            record.filter(is_current).map(|record| record.outcome)
        };
        if own.is_none() {
            return Ok(None);
        }
        outcome = outcome.max(own);
    }
    Ok(outcome)
}

/// Samples the attempts in these files, and those of `more`, for each way of rounding that made them.
pub fn samples(
    writer: &FolderWriter,
    paths: &[PathBuf],
    more: Vec<Attempt>,
) -> Result<Vec<Sampled>> {
    let mut all = Vec::<Sampled>::new();
    let mut indices = BTreeMap::new();
    let opened = paths.iter().map(|path| Jsonl::<Attempt>::open(path));
    let opened = opened.collect::<Result<Vec<_>>>()?;
    for attempt in opened.into_iter().flatten().chain(more.into_iter().map(Ok)) {
        let attempt = attempt?;
        let id = attempt.execution;
        if let std::collections::btree_map::Entry::Vacant(new) = indices.entry(id) {
            let execution = writer.folder.execution(id)?;
            let known = all
                .iter()
                .position(|it| it.execution.rounds_like(&execution));
            new.insert(known.unwrap_or(all.len()));
            all.extend(known.is_none().then(|| Sampled {
                execution,
                ids: BTreeSet::new(),
                sample: Sample::default(),
            }));
        }
        let sampled = &mut all[indices[&id]];
        sampled.ids.insert(id);
        sampled.sample.offer(attempt);
    }
    Ok(all)
}
