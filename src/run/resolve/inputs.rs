//! The artifacts and datasets that a job has been found to need, each once.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use crate::artifact::{Artifact, Baselines, Contents, sampling};
use crate::dataset::Dataset;
use crate::engine::{self, EngineOptions, LongRope, Server};
use crate::run::stored_artifact::Earlier;
use crate::run::task::Task;
use crate::schema::{
    DatasetInfo, Generation, Items, Local, Lock, LockedArtifact, Method, Origin, PlannedEval,
    SamplerSource, Settings, TextPolicy,
};
use crate::util::Reporter;
use crate::util::hash::{ArtifactSha, FileSha};

#[derive(Default)]
pub struct Inputs {
    pub locked: Vec<LockedArtifact>,
    pub artifacts: BTreeMap<ArtifactSha, Artifact>,
    pub servers: BTreeMap<ArtifactSha, Server>,
    /// Of the artifacts that score a text, and whose files are at hand.
    pub vocabularies: BTreeMap<ArtifactSha, FileSha>,
    pub datasets: Vec<DatasetInfo>,
    pub items: Items,
    pub local: Local,
}

impl Inputs {
    /// A baseline that is a file need not be named twice. Returns those that were not.
    pub fn add_baseline_files(
        &mut self,
        tasks: &[Task],
        reporter: &dyn Reporter,
    ) -> Result<Vec<ArtifactSha>> {
        let (names, mut added) = (
            tasks.iter().filter_map(|task| task.settings.baseline()),
            Vec::new(),
        );
        for file in names.map(Path::new).filter(|path| path.is_file()) {
            let artifact = Artifact::open(file)?;
            if !self.artifacts.contains_key(&artifact.locked.sha256) {
                self.add_artifact(None, &artifact, reporter)?;
                added.push(artifact.locked.sha256);
            }
        }
        Ok(added)
    }

    /// The settings and the items that depend on the artifact's file: its sampler, and its windows of a text.
    pub fn inputs_of(
        &mut self,
        sha256: ArtifactSha,
        task: &mut Task,
        mut settings: Settings,
        reporter: &dyn Reporter,
    ) -> Result<(Settings, Rc<Dataset>)> {
        let artifact = &self.artifacts[&sha256];
        let name = &artifact.locked.name;
        if settings.sources()?.sampler == SamplerSource::Model {
            let own = sampling::settings(artifact, &settings)
                .with_context(|| format!("cannot take the sampler from {name}"))?;
            settings = own.overlaid(&settings);
        }
        let generation = settings.generation()?;
        self.check_method(&artifact.locked, generation.method, settings.baseline())?;
        let dataset = if generation.method == Method::Perplexity {
            let backend = engine::built_in(artifact, &EngineOptions::default(), reporter)?;
            if settings.baseline().is_some() {
                self.vocabularies
                    .insert(sha256, backend.detokenizer()?.vocabulary_sha256()?);
            }
            task.windows(generation.window, &*backend)
                .with_context(|| format!("cannot cut the text for {name}"))?
        } else {
            task.items(&generation)?
        };
        if generation.method != Method::Generate
            && artifact.locked.origin != Origin::Served
            && let Some(context) = short_rope_context(artifact, &dataset, &generation, reporter)?
        {
            settings = with_context_of_at_most(context, &settings);
        }
        Ok((settings, dataset))
    }

    pub fn plan(
        &mut self,
        sha256: ArtifactSha,
        task: &Task,
        settings: &Settings,
        dataset: &Dataset,
        earlier: Earlier,
    ) -> Result<PlannedEval> {
        let artifact = &self.artifacts[&sha256].locked;
        let previous = earlier.own.map(|folder| &folder.lock);
        let mut protocol = task.protocol(dataset, settings, previous)?;
        if let Some(wanted) = settings
            .baseline()
            .filter(|_| protocol.generation.method == Method::Perplexity)
        {
            let own = Baselines::find(&self.locked, wanted)
                .context("--baseline")?
                .of(artifact);
            let own = own.with_context(|| {
                format!(
                    "the model of {} has no artifact `{wanted}` to be its baseline",
                    artifact.name
                )
            })?;
            protocol.generation.set_baseline(own.sha256);
        }
        Ok((
            sha256,
            self.add_dataset(dataset, &protocol.generation, previous),
            protocol,
        ))
    }

    /// Returns the dataset's name in the lock, which tells it from others of its own name.
    fn add_dataset(
        &mut self,
        dataset: &Dataset,
        generation: &Generation,
        previous: Option<&Lock>,
    ) -> String {
        let DatasetInfo { name, sha256, .. } = &dataset.info;
        let names = [
            Some(name.clone()),
            (generation.method != Method::Generate)
                .then(|| format!("{name}-{}", generation.method)),
            (generation.shots > 0).then(|| format!("{name}-{}-shot", generation.shots)),
        ];
        let is_free = |name: &String| {
            self.datasets
                .iter()
                .all(|known| known.name != *name || known.sha256 == *sha256)
        };
        let name = names
            .into_iter()
            .flatten()
            .find(is_free)
            .unwrap_or_else(|| format!("{name}-{}", sha256.short()));
        if self.datasets.iter().all(|known| known.name != name) {
            let mut info = DatasetInfo {
                name: name.clone(),
                ..dataset.info.clone()
            };
            // The first release did not write this key, and a finished folder keeps its lock.
            let mut stored = previous.into_iter().flat_map(|lock| &lock.datasets);
            if stored.any(|was| {
                (&was.name, was.sha256, &was.card["grader"])
                    == (&name, *sha256, &info.card["grader"])
                    && was.card["replaced_grader"].is_null()
            }) {
                info.card
                    .as_object_mut()
                    .and_then(|card| card.shift_remove("replaced_grader"));
            }
            // A built-in card may name another host of the same file than the folder's lock does.
            let mut stored = previous.into_iter().flat_map(|lock| &lock.datasets);
            if let Some(was) = stored.find(|was| was.differs_only_in_host(&info)) {
                info = was.clone();
            }
            self.datasets.push(info);
        }
        // Datasets with the same items share one file, so the text is withheld for all or none.
        let mut copies = Vec::from_iter(
            self.datasets
                .iter_mut()
                .filter(|known| known.sha256 == *sha256),
        );
        if dataset.info.text == TextPolicy::Withheld
            || copies.iter().any(|copy| copy.text == TextPolicy::Withheld)
        {
            copies
                .iter_mut()
                .for_each(|copy| copy.text = TextPolicy::Withheld);
        }
        self.local
            .datasets
            .extend(dataset.file.clone().map(|file| (*sha256, file)));
        // Windows from a run folder may have had their text withheld.
        if self
            .items
            .get(sha256)
            .is_none_or(|known| known.first().is_some_and(|item| item.messages.is_empty()))
        {
            self.items.insert(*sha256, dataset.items.clone());
        }
        name
    }

    pub fn add_artifact(
        &mut self,
        server: Option<Server>,
        artifact: &Artifact,
        reporter: &dyn Reporter,
    ) -> Result<()> {
        let sha256 = artifact.locked.sha256;
        match self.artifacts.get(&sha256) {
            Some(first) if first.path != artifact.path => reporter.warn(&format!(
                "{} has the same bytes as {}, so they are one artifact",
                artifact.path.display(),
                first.path.display()
            )),
            Some(_) => {}
            None => {
                self.locked.push(artifact.locked.clone());
                if artifact.locked.origin != Origin::Served {
                    self.local.artifacts.insert(sha256, artifact.path.clone());
                }
                self.artifacts.insert(sha256, artifact.clone());
            }
        }
        let Some(mut server) = server else {
            return Ok(());
        };
        if let Server::Url { model, .. } = &mut server {
            if artifact.locked.origin == Origin::Served {
                *model = Some(artifact.path.display().to_string());
            }
            ensure!(
                self.servers
                    .iter()
                    .all(|(other, theirs)| *other == sha256 || *theirs != server),
                "one served model cannot stand for several files; give --server URL one --model, or each [[artifact]] of a manifest its own `server` or `served_model`"
            );
        }
        self.servers.insert(sha256, server);
        Ok(())
    }
}

pub fn with_context_of_at_most(context: u32, settings: &Settings) -> Settings {
    let given = settings.generation().map_or(context, |it| it.context);
    settings.overlaid(&Settings([("context", given.min(context).into())].into()))
}

/// Returns the context that gives a LongRoPE model its short factors, if every item of a likelihood
/// eval fits in it. llama-perplexity and transformers use those factors for such items.
fn short_rope_context(
    artifact: &Artifact,
    dataset: &Dataset,
    generation: &Generation,
    reporter: &dyn Reporter,
) -> Result<Option<u32>> {
    let Some(rope) = LongRope::of(&Contents::read(&artifact.path)?.header) else {
        return Ok(None);
    };
    let backend = engine::built_in(artifact, &EngineOptions::default(), reporter)?;
    // An item that cannot be tokenized is named later, when the prompts are checked.
    let mut tokenized = dataset
        .items
        .iter()
        .flat_map(|item| backend.tokenized(item, generation));
    let context = rope.original_context();
    Ok(tokenized
        .all(|item| item.length() <= context as usize)
        .then_some(context))
}
