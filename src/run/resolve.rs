//! Manifest to lock: finds or makes every input, and hashes it.

mod checks;
mod inputs;
mod unread;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use self::inputs::{Inputs, with_context_of_at_most};
use super::obtain::Obtainer;
use super::program::Program;
use super::reuse::Reusable;
use super::stored_artifact::Earlier;
use super::task::Task;
use super::{BaselineCache, Job, obtain, plan};
use crate::artifact::Artifact;
use crate::dataset::Dataset;
use crate::engine::{self, Backend, EngineOptions, Server};
use crate::manifest::ArtifactEntry;
use crate::schema::{Items, Local, Lock, Method, SamplerSource, Settings};
use crate::store::RunFolder;
use crate::util::Reporter;
use crate::util::hash::{ArtifactSha, FileSha};

/// A lock, and what it takes to run it on this machine.
pub struct Resolved {
    pub lock: Lock,
    pub artifacts: BTreeMap<ArtifactSha, Artifact>,
    /// The artifacts that do not run in this process.
    pub servers: BTreeMap<ArtifactSha, Server>,
    pub items: Items,
    pub local: Local,
    pub baselines: BaselineCache,
    /// The user's own graders, by their hashes.
    pub programs: BTreeMap<FileSha, Program>,
    pub reusable: Reusable,
    /// The artifacts that only an earlier run's lock stands in for.
    pub absent: BTreeSet<ArtifactSha>,
}

pub fn resolve(job: &Job, reporter: &dyn Reporter) -> Result<Resolved> {
    let manifest = &job.manifest;
    let (own, reusable) = (RunFolder::open_if_locked(&job.out)?, Reusable::open(job)?);
    let earlier = Earlier {
        own: own.as_ref(),
        reused: &reusable.folders,
    };
    // Datasets first: their faults show in a moment, and artifacts may take an hour to make.
    let mut tasks = Task::all_of(manifest, reporter)?;
    unread::check(manifest, &tasks, reporter)?;
    let (mut found, mut scored) = (Inputs::default(), Vec::new());
    let (mut obtainer, mut absent) = (
        Obtainer::new(&manifest.own.artifacts, earlier, reporter),
        BTreeMap::new(),
    );
    for entry in manifest
        .own
        .artifacts
        .iter()
        .filter(|entry| entry.own.score != Some(false))
    {
        let stand_in = earlier.artifact(&entry.own)?;
        absent.extend(
            stand_in
                .as_ref()
                .map(|artifact| (artifact.locked.sha256, &entry.own)),
        );
        for artifact in
            stand_in.map_or_else(|| obtainer.get(&entry.own), |artifact| Ok(vec![artifact]))?
        {
            found.add_artifact(obtain::server(&entry.own), &artifact, reporter)?;
            scored.push((artifact.locked.sha256, &entry.settings));
        }
    }
    let no_settings = Settings::default();
    let baselines = found.add_baseline_files(&tasks, reporter)?;
    scored.extend(baselines.into_iter().map(|sha256| (sha256, &no_settings)));
    let mut evals = Vec::new();
    for (sha256, settings) in scored {
        for task in &mut tasks {
            let settings = task.settings.overlaid(settings);
            let stored = absent
                .get(&sha256)
                .map(|_| stored_inputs(earlier, sha256, task, &settings))
                .transpose()?
                .flatten();
            if stored.is_none()
                && let Some(entry) = absent.remove(&sha256)
            {
                found
                    .artifacts
                    .extend(obtain_after_all(&mut obtainer, entry)?);
            }
            let (settings, dataset) =
                stored.map_or_else(|| found.inputs_of(sha256, task, settings, reporter), Ok)?;
            evals.push(found.plan(sha256, task, &settings, &dataset, earlier)?);
        }
    }
    found.check(&evals, reporter)?;
    let mut resolved = Resolved {
        lock: Lock::new(found.locked, found.datasets, evals)?,
        artifacts: found.artifacts,
        servers: found.servers,
        items: found.items,
        local: found.local,
        baselines: BaselineCache::default(),
        programs: tasks.into_iter().filter_map(|task| task.program).collect(),
        reusable: reusable.clone(),
        absent: absent.keys().copied().collect(),
    };
    resolved.obtain_needed(&job.out, &absent, &mut obtainer)?;
    Ok(resolved)
}

/// What `Inputs::inputs_of` gave in an earlier run. `None` if it takes the file to tell.
fn stored_inputs(
    earlier: Earlier,
    sha256: ArtifactSha,
    task: &mut Task,
    settings: &Settings,
) -> Result<Option<(Settings, Rc<Dataset>)>> {
    let generation = settings.generation()?;
    let dataset = match generation.method {
        Method::Perplexity => match earlier.windows(sha256, task.text()?, generation.window)? {
            Some(windows) => windows.into(),
            None => return Ok(None),
        },
        _ => task.items(&generation)?,
    };
    if generation.method != Method::Generate {
        let context = earlier.context(sha256, dataset.info.sha256);
        return Ok(context.map(|context| (with_context_of_at_most(context, settings), dataset)));
    }
    let sampler = match settings.sources()?.sampler {
        SamplerSource::Model => earlier.sampler(sha256, dataset.info.sha256, settings),
        SamplerSource::Default => Some(Settings::default()),
    };
    Ok(sampler.map(|sampler| (sampler.overlaid(settings), dataset)))
}

fn obtain_after_all<'m>(
    obtainer: &mut Obtainer<'m>,
    entry: &'m ArtifactEntry,
) -> Result<Vec<(ArtifactSha, Artifact)>> {
    let artifacts = obtainer
        .get(entry)
        .context("a pinned artifact lacks attempts, so its file is needed")?;
    Ok(artifacts
        .into_iter()
        .map(|artifact| (artifact.locked.sha256, artifact))
        .collect())
}

impl Resolved {
    /// Obtains the absent artifacts that lack attempts, and tries for the baselines of those that do.
    fn obtain_needed<'m>(
        &mut self,
        out: &Path,
        absent: &BTreeMap<ArtifactSha, &'m ArtifactEntry>,
        obtainer: &mut Obtainer<'m>,
    ) -> Result<()> {
        if absent.is_empty() {
            return Ok(());
        }
        let groups = plan::groups(&self.lock, &self.items)?;
        let evals = Vec::from_iter(
            self.lacking(&groups, out)?
                .iter()
                .map(|work| work.group.eval())
                .map(|eval| (eval.artifact.sha256, eval.protocol.generation.baseline)),
        );
        for (&sha256, entry) in absent {
            let artifacts = if evals.iter().any(|(artifact, _)| *artifact == sha256) {
                obtain_after_all(obtainer, entry)?
            } else if evals.iter().any(|(_, baseline)| *baseline == Some(sha256)) {
                // The cache may have its distributions, and then it is never loaded.
                obtain_after_all(obtainer, entry).unwrap_or_default()
            } else {
                Vec::new()
            };
            for (sha256, artifact) in artifacts {
                self.absent.remove(&sha256);
                self.artifacts.insert(sha256, artifact);
            }
        }
        Ok(())
    }

    pub fn backend<'a>(
        &self,
        artifact: ArtifactSha,
        options: &EngineOptions,
        reporter: &'a dyn Reporter,
    ) -> Result<Box<dyn Backend + 'a>> {
        ensure!(
            !self.absent.contains(&artifact),
            "{} is not on this machine, and a KL divergence from it takes its file",
            self.artifacts[&artifact].locked.name
        );
        let server = self.servers.get(&artifact);
        engine::open(&self.artifacts[&artifact], server, options, reporter)
    }
}
