//! The built-in back end: llama.cpp in this process.

pub mod abort;
mod context;
mod forcer;
pub mod importance;
pub mod instructions;
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
mod interface;
mod kernels;
mod keys;
#[cfg(feature = "dynamic-backends")]
mod libraries;
pub mod log;
mod memory;
mod model;
mod pages;
mod prefix;
mod profile;
mod prompter;
mod quantizer;
mod rpc;
pub mod runtime;
mod scheduler;
mod scorer;
mod sequence;
pub mod slots;
mod snapshot;
pub mod threads;

use std::cell::OnceCell;

use anyhow::{Context, Result, bail};

use super::group::groups;
use super::long_rope::LongRope;
use super::{Backend, Detokenizer, EngineOptions, Forcer, Prompt, Request, ScoreRequest, Sink};
use crate::artifact::{Artifact, Contents};
use crate::schema::{ExecutionKind, Generation, Item, Message, Tokenized};
use crate::util::Reporter;
use profile::Profile;
use prompter::Prompter;
use scheduler::Scheduler;

pub use model::{Loading, Model};

struct LlamaCpp<'a> {
    artifact: Artifact,
    options: EngineOptions,
    reporter: &'a dyn Reporter,
    prompter: Prompter,
    long_rope: Option<LongRope>,
    /// Checking prompts needs no weights. The second has the long factors of LongRoPE.
    models: [OnceCell<Model>; 2],
}

pub fn open<'a>(
    artifact: &Artifact,
    options: &EngineOptions,
    reporter: &'a dyn Reporter,
) -> Result<Box<dyn Backend + 'a>> {
    runtime::warn_of_missing_gpu(reporter);
    let contents = Contents::read(&artifact.path)?;
    let shares = contents.shares();
    if let Some((kind, _)) = shares.iter().find(|(kind, _)| kind.layout().is_none()) {
        bail!(
            "{} has tensors of {kind}, which this build of llama.cpp does not know; pass the llama-server of the fork that made it with --server",
            artifact.path.display()
        );
    }
    abort::check_header(&contents.header)
        .with_context(|| format!("cannot load {}", artifact.path.display()))?;
    Ok(Box::new(LlamaCpp {
        artifact: artifact.clone(),
        options: options.clone(),
        reporter,
        prompter: Prompter::open(artifact)?,
        long_rope: LongRope::of(&contents.header),
        models: Default::default(),
    }))
}

/// Whether no weight of a file that loads is NaN or infinite.
pub fn has_finite_weights(artifact: &Artifact) -> bool {
    let loading = Loading {
        checks_weights: true,
        ..Loading::default()
    };
    Model::load(artifact, &EngineOptions::reference(None), loading).is_ok()
}

impl LlamaCpp<'_> {
    fn model(&self, is_long_rope: bool) -> Result<&Model> {
        let cell = &self.models[usize::from(is_long_rope)];
        if let Some(model) = cell.get() {
            return Ok(model);
        }
        let loading = Loading {
            key_override: self.long_rope.as_ref().map(|rope| rope.pin(is_long_rope)),
            ..Loading::default()
        };
        let model = Model::load(&self.artifact, &self.options, loading)?;
        if let Some(percent) = model.percent_on_cpu {
            self.reporter.warn(&format!(
                "the GPU has no kernels for {percent}% of the weights of {}, so the CPU computes those, which is slow",
                self.artifact.locked.name
            ));
        }
        Ok(cell.get_or_init(|| model))
    }

    fn model_for(&self, generation: &Generation) -> Result<&Model> {
        self.model(
            self.long_rope
                .as_ref()
                .is_some_and(|rope| rope.is_long(generation)),
        )
    }
}

impl Backend for LlamaCpp<'_> {
    fn kind(&self) -> ExecutionKind {
        ExecutionKind::InProcess
    }

    fn prompt(&self, messages: &[Message], generation: &Generation) -> Result<Prompt> {
        self.prompter.prompt(messages, generation)
    }

    fn trained_context(&self) -> u32 {
        self.prompter.trained_context()
    }

    fn generate(&self, requests: &[Request], sink: Sink) -> Result<()> {
        let groups = groups(requests, self.trained_context(), self.long_rope.as_ref())?;
        // Every group is planned first, so that one too large is refused before any work.
        let schedulers = groups
            .iter()
            .map(|group| Scheduler::plan(self.model(group.is_long_rope)?, requests, group));
        for scheduler in schedulers.collect::<Result<Vec<_>>>()? {
            if scheduler.run(sink, self.reporter)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn tokenized(&self, item: &Item, generation: &Generation) -> Result<Tokenized> {
        self.prompter.tokenized(item, generation)
    }

    fn score(&self, requests: &[ScoreRequest], generation: &Generation, sink: Sink) -> Result<()> {
        let model = self.model_for(generation)?;
        let mut profile = Profile::start();
        profile.add(&scorer::score(model, requests, generation.kv_cache, sink)?);
        profile.report(self.reporter);
        Ok(())
    }

    fn forcer(&self, generation: &Generation) -> Result<Box<dyn Forcer + '_>> {
        Ok(Box::new(forcer::SlotForcer::new(
            self.model_for(generation)?,
            generation.kv_cache,
        )))
    }

    fn detokenizer(&self) -> Result<&dyn Detokenizer> {
        Ok(&self.prompter)
    }
}
