//! Drift: a perplexity eval over a baseline's own stored responses.

mod inputs;
mod responses;
mod row;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use self::inputs::DriftInputs;
use self::row::DriftRow;
use crate::artifact::Artifact;
use crate::compare::{
    self, Comparison, IntervalScope, Pairings, Question, Selection, distinct_evals, find_scored,
};
use crate::engine::{self, EngineOptions};
use crate::grade::LIKELIHOOD;
use crate::run::{BaselineCache, Broken, Failures, Job, Mode, Resolved, Runner};
use crate::schema::{
    Chat, DatasetInfo, Eval, FormatVersion, Generation, Items, Local, Lock, LockedArtifact, Method,
    Protocol,
};
use crate::store::{RunFolder, StoredEval};
use crate::util::Reporter;
use crate::util::hash::ArtifactSha;

#[derive(Debug)]
pub struct Options {
    /// Where to look for artifacts, besides where the run found them.
    pub artifacts: Vec<PathBuf>,
    /// The data files of datasets whose text is withheld.
    pub data: Vec<PathBuf>,
    /// The most items of a dataset to use.
    pub limit: Option<usize>,
    /// The most attempts at an item to use.
    pub repeats: Option<usize>,
    /// The run folder to store the evals in; by default a temporary one.
    pub out: Option<PathBuf>,
    pub engine: EngineOptions,
}

#[derive(Debug, Serialize)]
pub struct Drift {
    pub format_version: FormatVersion,
    pub baseline_sha256: ArtifactSha,
    pub baseline: String,
    /// Each artifact's datasets, and then their pool.
    pub rows: Vec<DriftRow>,
    /// Artifacts whose logits are not finite. They have no rows.
    pub broken: Vec<ArtifactSha>,
    pub warnings: Vec<String>,
    pub scope: IntervalScope,
    /// The artifacts' divergences, paired with each other.
    #[serde(rename = "rankings", serialize_with = "row::rankings")]
    comparison: Option<Comparison>,
}

/// The responses of one of the baseline's evals.
struct Text<'a> {
    source: Eval<'a>,
    dataset: DatasetInfo,
    protocol: Protocol,
}

/// Only the baseline needs attempts.
pub fn measure(
    folder: &RunFolder,
    baseline: &str,
    selection: &Selection,
    options: &Options,
    reporter: &dyn Reporter,
) -> Result<Drift> {
    let entries = distinct_evals(std::slice::from_ref(folder))?;
    let locked = find_scored(&entries, baseline)?;
    let own = generated_evals(&entries, locked, selection)?;
    let (own, absent): (Vec<_>, Vec<_>) = own.into_iter().partition(|entry| entry.items > 0);
    let mut warnings: Vec<_> = absent.iter().map(StoredEval::absence).collect();
    ensure!(!own.is_empty(), "{}", warnings.join("\n"));

    let inputs = DriftInputs::new(folder, options)?;
    let (baseline, mut others) = (
        inputs.artifact(locked)?,
        inputs.others(locked, &selection.artifact)?,
    );
    let (texts, items) = texts(&own, &inputs, &baseline, &others, options, reporter)?;
    let scratch = tempfile::tempdir()?;
    let out = options
        .out
        .clone()
        .unwrap_or_else(|| scratch.path().join("drift"));
    require_own_folder(&out)?;
    let mut broken = Vec::new();
    let stored = loop {
        let mut resolved = resolve(&baseline, &others, &texts, &items)?;
        resolved.baselines.folder = options.out.is_none().then(|| scratch.path().into());
        let job = Job::without_manifest(&out);
        let failures =
            match Runner::new(&job, &resolved, reporter)?.whole(Mode::Generate, &options.engine) {
                Ok(stored) => break Some(stored),
                Err(error) => error.downcast::<Failures>()?,
            };
        for (_, error) in failures.0 {
            let error = error.downcast::<Broken>()?;
            if !broken.contains(&error.artifact) {
                warnings.push(error.to_string());
                broken.push(error.artifact);
            }
        }
        others.retain(|other| !broken.contains(&other.locked.sha256));
        if broken.contains(&locked.sha256) {
            break None;
        }
    };
    let rows = stored.iter().flat_map(|stored| {
        others
            .iter()
            .map(|other| rows_of(stored, &other.locked, locked, &texts, &items))
    });
    let rows = rows
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    let comparison = stored
        .filter(|stored| stored.lock.artifacts.len() > 1)
        .map(|stored| paired(stored, locked));
    Ok(Drift {
        format_version: FormatVersion,
        baseline_sha256: locked.sha256,
        baseline: locked.name.clone(),
        rows,
        broken,
        warnings,
        scope: IntervalScope::Task,
        comparison: comparison.transpose()?,
    })
}

fn generated_evals<'a>(
    entries: &[StoredEval<'a>],
    baseline: &LockedArtifact,
    selection: &Selection,
) -> Result<Vec<StoredEval<'a>>> {
    let mut own = selection.datasets(entries)?;
    own.retain(|entry| {
        entry.eval.artifact.sha256 == baseline.sha256 && entry.eval.protocol.is_generated()
    });
    ensure!(
        !own.is_empty(),
        "the baseline {} has no eval of that dataset with generated responses",
        baseline.name
    );
    Ok(own)
}

fn paired(stored: RunFolder, baseline: &LockedArtifact) -> Result<Comparison> {
    let (folders, question) = (
        [stored],
        Question {
            metric: Some("kl".into()),
            ..Question::default()
        },
    );
    compare::compare(
        &Pairings::new(
            &folders,
            &baseline.sha256.to_string(),
            &Selection::default(),
        )?,
        &question,
    )
}

fn texts<'a>(
    own: &[StoredEval<'a>],
    inputs: &DriftInputs,
    baseline: &Artifact,
    others: &[Artifact],
    options: &Options,
    reporter: &dyn Reporter,
) -> Result<(Vec<Text<'a>>, Items)> {
    let open = |artifact: &Artifact| engine::built_in(artifact, &options.engine, reporter);
    let backend = open(baseline)?;
    let vocabulary = backend.detokenizer()?.vocabulary_sha256()?;
    for other in others {
        ensure!(
            open(other)?.detokenizer()?.vocabulary_sha256()? == vocabulary,
            "{} has another vocabulary than {}, so their tokens cannot be compared; choose others with --artifact, or use `burette compare`",
            other.locked.name,
            baseline.locked.name
        );
    }
    let (mut texts, mut all_items) = (Vec::<Text>::new(), Items::new());
    for &entry in own {
        let (mut dataset, items) =
            responses::dataset(entry, &inputs.items(&entry)?, &*backend, options)?;
        match texts.iter().find(|text| text.dataset.is_like(&dataset)) {
            Some(same) if same.dataset.sha256 == dataset.sha256 => dataset = same.dataset.clone(),
            Some(_) => dataset.name = format!("{}-{}", dataset.name, dataset.sha256.short()),
            None => {}
        }
        let Generation {
            kv_cache, context, ..
        } = entry.eval.protocol.generation;
        let mut protocol = Protocol {
            program: None,
            dataset_sha256: dataset.sha256,
            items: dataset.items,
            repeats: 1,
            grader: LIKELIHOOD.0.into(),
            grader_version: LIKELIHOOD.1,
            generation: Generation {
                method: Method::Perplexity,
                chat: Chat::Off,
                temperature: 0.0,
                kv_cache,
                context,
                ..Generation::default()
            },
        };
        protocol.generation.set_baseline(baseline.locked.sha256);
        all_items.insert(dataset.sha256, items);
        texts.push(Text {
            source: entry.eval,
            dataset,
            protocol,
        });
    }
    Ok((texts, all_items))
}

/// A new lock would move a run's own results to `earlier/`.
fn require_own_folder(out: &Path) -> Result<()> {
    let datasets = RunFolder::open_if_locked(out)?
        .map(|folder| folder.lock.datasets)
        .unwrap_or_default();
    ensure!(
        datasets
            .iter()
            .all(|dataset| dataset.card.get("responses_of").is_some()),
        "{} holds a run; give drift a folder of its own with --out",
        out.display()
    );
    Ok(())
}

fn resolve(
    baseline: &Artifact,
    others: &[Artifact],
    texts: &[Text],
    items: &Items,
) -> Result<Resolved> {
    let (mut artifacts, mut locked, mut evals) = (BTreeMap::new(), Vec::new(), Vec::new());
    for artifact in [baseline].into_iter().chain(others) {
        if artifacts
            .insert(artifact.locked.sha256, artifact.clone())
            .is_none()
        {
            locked.push(artifact.locked.clone());
            evals.extend(texts.iter().map(|text| {
                (
                    artifact.locked.sha256,
                    text.dataset.name.clone(),
                    text.protocol.clone(),
                )
            }));
        }
    }
    let mut names = HashSet::new();
    let datasets = texts
        .iter()
        .map(|text| &text.dataset)
        .filter(|dataset| names.insert(&dataset.name));
    Ok(Resolved {
        lock: Lock::new(locked, datasets.cloned().collect(), evals)?,
        local: Local {
            artifacts: artifacts
                .iter()
                .map(|(sha256, artifact)| (*sha256, artifact.path.clone()))
                .collect(),
            ..Local::default()
        },
        artifacts,
        servers: BTreeMap::new(),
        items: items.clone(),
        baselines: BaselineCache::default(),
        programs: Default::default(),
        reusable: Default::default(),
        absent: Default::default(),
    })
}

fn rows_of(
    stored: &RunFolder,
    artifact: &LockedArtifact,
    baseline: &LockedArtifact,
    texts: &[Text],
    items: &Items,
) -> Result<Vec<DriftRow>> {
    let (evals, mut rows, mut pool) = (stored.lock.evals()?, Vec::new(), Vec::new());
    for text in texts {
        let eval = evals.iter().find(|eval| {
            eval.artifact.sha256 == artifact.sha256 && *eval.protocol == text.protocol
        });
        let verdicts = stored
            .verdicts(eval.context("an eval of the drift was not run")?)?
            .zip(&items[&text.dataset.sha256]);
        let start = pool.len();
        for (graded, item) in verdicts {
            pool.push((graded?, item.lengths.len()));
        }
        rows.push(DriftRow::new(
            artifact,
            baseline,
            Some(&text.source),
            &pool[start..],
        ));
    }
    let datasets = HashSet::<_>::from_iter(texts.iter().map(|text| text.source.dataset.sha256));
    if texts.len() > 1 && datasets.len() == texts.len() {
        rows.push(DriftRow::new(artifact, baseline, None, &pool));
    }
    Ok(rows)
}
