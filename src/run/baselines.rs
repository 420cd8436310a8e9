//! A baseline's next-token distributions, computed once and kept in the cache, a file an item.

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::cpu_check::{CheckSetup, Sampled};
use super::generate::check_interrupt;
use super::plan::Work;
use super::score;
use crate::engine::{self, Distributions, EngineOptions, Event};
use crate::replay::Sample;
use crate::schema::{Attempt, Eval, Generation, Protocol};
use crate::util::files;
use crate::util::hash::{ExecutionId, FileSha};

/// Rises whenever the files' content changes.
const VERSION: u32 = 2;

#[derive(Default)]
pub struct BaselineCache {
    /// In place of the user's cache.
    pub folder: Option<PathBuf>,
    /// How this process rounds.
    arithmetic: OnceLock<Value>,
}

impl BaselineCache {
    /// Computes what one artifact's work needs and the cache lacks, before that artifact is loaded.
    pub(super) fn fill(
        &self,
        work: &[Work],
        options: &EngineOptions,
        setup: CheckSetup,
    ) -> Result<()> {
        for work in work.chunk_by(|a, b| a.group.file == b.group.file) {
            let eval = work[0].group.eval();
            let generation = &eval.protocol.generation;
            let baseline = generation.baseline;
            let Some(baseline) =
                baseline.filter(|_| !generation.is_reference(eval.artifact.sha256))
            else {
                continue;
            };
            let lacking =
                Vec::from_iter(work.iter().filter(|work| self.read_bytes(work).is_none()));
            if !lacking.is_empty() {
                let reference = Eval {
                    artifact: &setup.resolved.artifacts[&baseline].locked,
                    protocol: &Protocol {
                        generation: generation.of_reference(),
                        ..eval.protocol.clone()
                    },
                    ..*eval
                };
                self.compute(&reference, &lacking, options, setup)?;
            }
        }
        Ok(())
    }

    /// Every KL divergence rests on these distributions, so the CPU checks them as it does an eval.
    fn compute(
        &self,
        reference: &Eval,
        work: &[&Work],
        options: &EngineOptions,
        setup: CheckSetup,
    ) -> Result<()> {
        let CheckSetup {
            resolved, reporter, ..
        } = setup;
        let task = format!("The distributions of {reference}");
        let progress = reporter.progress(&task, work.len() as u64, "items");
        let sha256 = reference.artifact.sha256;
        let mut started = None;
        let mut sample = Sample::default();
        let backend = resolved.backend(sha256, options, reporter)?;
        score::score_baseline(&*backend, reference, work, self, &mut |event| {
            match event {
                Event::Started(execution) => started = Some(execution),
                Event::Scored(scored) => sample.offer(Attempt {
                    scored: scored.continuations,
                    ..Attempt::blank(sha256, work[scored.request].item.id, ExecutionId([0; 6]))
                }),
                _ => {}
            }
            progress.update(sample.offered() as u64, &"");
            check_interrupt(reporter).map(ControlFlow::Continue)
        })?;
        drop(backend);
        let sampled = Sampled {
            execution: started.context("the back end did not say how it runs")?,
            ids: Default::default(),
            sample,
        };
        let should_stop = || reporter.should_stop();
        setup
            .checker()
            .check(reference, &sampled, &should_stop)
            .map(drop)
    }

    /// Removes the distributions that a faulty back end gave, if `eval` is their source.
    pub(super) fn forget(&self, eval: &Eval) {
        let generation = &eval.protocol.generation;
        if generation.is_reference(eval.artifact.sha256)
            && let Ok(folder) = self.key(generation).and_then(|key| self.folder_of(key))
        {
            let _ = fs::remove_dir_all(folder);
        }
    }

    pub(super) fn write(&self, work: &Work, distributions: &Distributions) -> Result<()> {
        let (path, name) = self.entry(work)?;
        let bytes = [name, postcard::to_stdvec(distributions)?].concat();
        files::write(&path, [&FileSha::of_bytes(&bytes).0[..], &bytes].concat())
    }

    pub(super) fn read(&self, work: &Work) -> Result<Distributions> {
        let bytes = self.read_bytes(work).context(
            "the baseline's distributions have gone from the cache; run the same command again",
        )?;
        Ok(postcard::from_bytes(&bytes)?)
    }

    /// Returns `None` for a file that is missing or damaged, or is a copy of another entry.
    fn read_bytes(&self, work: &Work) -> Option<Vec<u8>> {
        let (path, name) = self.entry(work).ok()?;
        let bytes = fs::read(path).ok()?;
        let (hash, rest) = bytes.split_first_chunk()?;
        let distributions = rest.strip_prefix(&name[..])?;
        (FileSha::of_bytes(rest).0 == *hash).then(|| distributions.to_vec())
    }

    /// Returns an item's path, and the bytes by which the file says whose it is.
    fn entry(&self, work: &Work) -> Result<(PathBuf, Vec<u8>)> {
        let key = self.key(&work.group.eval().protocol.generation)?;
        let item = work.item.messages_sha256;
        Ok((
            self.folder_of(key)?.join(item.to_string()),
            [key.0, item.0].concat(),
        ))
    }

    fn key(&self, generation: &Generation) -> Result<FileSha> {
        if self.arithmetic.get().is_none() {
            let _ = self.arithmetic.set(engine::arithmetic()?);
        }
        FileSha::of_json(&json!([
            VERSION,
            generation.baseline,
            generation.of_reference().kv_cache,
            generation.context,
            self.arithmetic.get()
        ]))
    }

    fn folder_of(&self, key: FileSha) -> Result<PathBuf> {
        let folder = self.folder.clone().map_or_else(files::cache_folder, Ok)?;
        Ok(folder.join("baselines").join(&key.to_string()[..32]))
    }
}
