//! An `[[eval]]` entry: its dataset under each method and number of shots that it is run with.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use anyhow::{Result, ensure};
use burette_scorers::Grader;

use super::program::Program;
use crate::dataset::{Dataset, DatasetRequest, Source, Text};
use crate::engine::Backend;
use crate::grade::LIKELIHOOD;
use crate::manifest::{EvalEntry, Manifest};
use crate::schema::{self, Generation, Lock, Method, NONE, PROGRAM, Protocol, Settings};
use crate::util::hash::FileSha;
use crate::util::{Reporter, files};

/// The most attempts of one eval, whose verdicts are in memory together.
const MAX_ATTEMPTS: u64 = 10_000_000;

pub struct Task<'a> {
    entry: &'a EvalEntry,
    source: Source,
    pub settings: Settings,
    /// The user's own grader, by its hash.
    pub program: Option<(FileSha, Program)>,
    /// By method, shots and their seed.
    datasets: BTreeMap<(Method, u32, u64), Rc<Dataset>>,
    text: Option<Text>,
    reporter: &'a dyn Reporter,
}

impl<'a> Task<'a> {
    pub fn all_of(manifest: &'a Manifest, reporter: &'a dyn Reporter) -> Result<Vec<Self>> {
        let evals = manifest.own.evals.iter();
        evals
            .map(|entry| {
                Self::open(
                    &entry.own,
                    &manifest.settings.overlaid(&entry.settings),
                    reporter,
                )
            })
            .collect()
    }

    /// Reads the dataset, so that its faults show before any artifact is made.
    fn open(entry: &'a EvalEntry, settings: &Settings, reporter: &'a dyn Reporter) -> Result<Self> {
        let program = entry.command()?.map(Program::new);
        let request = DatasetRequest {
            dataset: entry.dataset.clone(),
            data: entry.data.clone(),
            // A program reads no reference, so it needs the items that `none` does.
            grader: program
                .as_ref()
                .map(|_| NONE.name().into())
                .or(entry.grader.clone()),
            skip_bad_rows: entry.skip_bad_rows == Some(true),
        };
        let source = Source::open(&request, reporter)?;
        let settings = source.settings()?.overlaid(settings);
        let generation = settings.generation()?;
        let mut task = Self {
            entry,
            source,
            settings,
            program: program
                .map(|program| anyhow::Ok((program.sha256()?, program)))
                .transpose()?,
            datasets: BTreeMap::new(),
            text: None,
            reporter,
        };
        if generation.method == Method::Perplexity {
            task.text()?;
        } else {
            let dataset = task.items(&generation)?;
            task.protocol(&dataset, &task.settings, None)?;
        }
        Ok(task)
    }

    /// The dataset as the user named it, without its folder.
    pub fn name(&self) -> String {
        files::file_name(self.entry.dataset.as_ref())
    }

    /// For any method but `perplexity`.
    pub fn items(&mut self, generation: &Generation) -> Result<Rc<Dataset>> {
        let seed = if generation.shots > 0 {
            generation.seed
        } else {
            0
        };
        Ok(Rc::clone(
            match self
                .datasets
                .entry((generation.method, generation.shots, seed))
            {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(
                    self.source
                        .items(generation, self.entry.shots_from.as_deref(), self.reporter)?
                        .into(),
                ),
            },
        ))
    }

    /// The text, as this artifact's tokenizer cuts it.
    pub fn windows(&mut self, window: u32, backend: &dyn Backend) -> Result<Rc<Dataset>> {
        let trained = backend.trained_context();
        ensure!(
            window <= trained,
            "the window of {window} tokens is longer than the context of {trained} that the model was trained for; lower `window`"
        );
        Ok(self.text()?.windows(window, backend.detokenizer()?)?.into())
    }

    pub fn text(&mut self) -> Result<&Text> {
        Ok(match &mut self.text {
            Some(text) => text,
            none => none.insert(self.source.text(self.reporter)?),
        })
    }

    fn program_of(&self, dataset: &Dataset) -> Result<Option<schema::Program>> {
        let Some(&(sha256, _)) = self.program.as_ref().filter(|_| dataset.grader.is_some()) else {
            return Ok(None);
        };
        ensure!(
            dataset.items.iter().all(|item| item.columns.is_some()),
            "a program reads each item's columns, and {} keeps none, as its text is withheld or its file too large; give a built-in grader",
            dataset.info.name
        );
        Ok(Some(schema::Program {
            sha256,
            columns_sha256: schema::columns_sha256(&dataset.items)?,
        }))
    }

    pub fn protocol(
        &self,
        dataset: &Dataset,
        settings: &Settings,
        previous: Option<&Lock>,
    ) -> Result<Protocol> {
        let (extent, info) = (settings.extent()?, &dataset.info);
        let grader = dataset.grader.map(|latest| {
            self.program
                .as_ref()
                .map(|_| &PROGRAM)
                .or(self.source.versioned_grader)
                .or_else(|| pinned_grader(dataset, previous?))
                .unwrap_or(latest)
        });
        let (name, grader_version) =
            grader.map_or(LIKELIHOOD, |grader| (grader.name(), grader.version()));
        let protocol = Protocol {
            dataset_sha256: info.sha256,
            items: extent
                .limit
                .map_or(usize::MAX, |limit| limit as usize)
                .min(info.items),
            // Likelihoods are the same every time.
            repeats: grader.map_or(1, |_| extent.repeats),
            grader: name.into(),
            grader_version,
            generation: settings.generation()?,
            program: self.program_of(dataset)?,
        };
        ensure!(
            protocol.attempts() <= MAX_ATTEMPTS,
            "{} would take {} attempts an artifact, over the limit of {MAX_ATTEMPTS}; lower repeats or set a limit",
            info.name,
            protocol.attempts()
        );
        Ok(protocol)
    }
}

/// A folder keeps the version of a grader that its lock pins, unless the user names another.
fn pinned_grader(dataset: &Dataset, previous: &Lock) -> Option<&'static Grader> {
    let name = dataset.grader?.name();
    let mut protocols = previous.protocols.values();
    let pinned = protocols.find(|protocol| {
        protocol.dataset_sha256 == dataset.info.sha256 && protocol.grader == name
    })?;
    Grader::versioned(name, pinned.grader_version)
}
