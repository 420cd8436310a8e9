//! The quality rows, sorted into a table for each model.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, ensure};
use serde_json::json;

use super::ReleaseRequest;
use super::cautions::{Caution, Kind};
use super::recovery::Recovery;
use crate::artifact::Baselines;
use crate::compare::{Question, Selection, copies_of_evals};
use crate::input::column_key;
use crate::schema::{
    CpuCheck, Eval, LockedArtifact, Measures, Metric, QualityRow, differing_settings,
};
use crate::store::{RunFolder, StoredEval};
use crate::util::hash::ArtifactSha;

pub struct ModelTable<'a> {
    pub model: &'a str,
    /// Where a dataset has several protocols, each has a table, and this tells them apart.
    pub settings: Option<String>,
    pub columns: Vec<Column<'a>>,
    /// The baseline first, and then from the largest file down.
    pub lines: Vec<Line<'a>>,
}

#[derive(Clone)]
pub struct Column<'a> {
    /// Of any of the lines.
    pub eval: Eval<'a>,
    /// `None` where the eval lacks the one that is asked for, and stays only for its KL.
    pub metric: Option<&'static str>,
    /// What tells it from the model's other protocols of this dataset.
    pub settings: Option<String>,
}

pub struct Line<'a> {
    pub artifact: &'a LockedArtifact,
    /// Its quant, unless another line has the same.
    pub name: String,
    pub is_baseline: bool,
    /// One for each column.
    pub scores: Vec<Option<Score<'a>>>,
    pub recovery: Option<Recovery>,
}

#[derive(Clone)]
pub struct Score<'a> {
    /// One for each different result that the folders hold. `row` is of the first.
    pub copies: Vec<StoredEval<'a>>,
    pub row: QualityRow,
    /// What the comparison with the baseline showed to be wrong with the answers.
    pub against_baseline: Option<Caution>,
}

impl Line<'_> {
    pub fn is_broken(&self) -> bool {
        self.scores.iter().flatten().any(|score| {
            score.row.cpu_check == CpuCheck::BrokenOnCpu
                || (score.against_baseline.iter()).any(|caution| caution.kind == Kind::Broken)
        })
    }
}

impl Column<'_> {
    pub fn is_task_score(&self) -> bool {
        self.metric
            .is_some_and(|metric| Metric(metric).measures() == Measures::TaskScore)
    }

    pub fn value(&self, row: &QualityRow, question: &Question) -> Option<f64> {
        let metric = self.metric?;
        if question.metric.is_none() || metric == row.metric {
            return Some(row.score);
        }
        // The first release's rows have a column for each metric.
        row.metrics
            .get(metric)
            .copied()
            .or_else(|| json!(row)[metric].as_f64())
    }
}

impl<'a> ModelTable<'a> {
    pub fn title(&self) -> String {
        match &self.settings {
            Some(settings) => format!("{} ({settings})", self.model),
            None => self.model.into(),
        }
    }

    /// The scores that the lines have in this column.
    pub fn scores_in(&self, column: usize) -> impl Iterator<Item = &Score<'a>> {
        self.lines
            .iter()
            .filter_map(move |line| line.scores[column].as_ref())
    }

    pub fn baseline(&self) -> Option<&Line<'a>> {
        self.lines.first().filter(|line| line.is_baseline)
    }

    /// Over all items of the task scores, as the pooled row of a comparison has it.
    pub fn mean(&self, line: &Line, question: &Question) -> Option<f64> {
        let (mut sum, mut items, mut datasets) = (0.0, 0.0, 0);
        for (column, score) in self
            .columns
            .iter()
            .zip(&line.scores)
            .filter(|(column, _)| column.is_task_score())
        {
            let row = score
                .as_ref()
                .map(|score| &score.row)
                .filter(|row| !row.partial)?;
            sum += column.value(row, question)? * row.items as f64;
            items += row.items as f64;
            datasets += 1;
        }
        (datasets > 1).then(|| crate::stats::round(sum / items))
    }
}

/// The kinds of back end that gave these scores, such as `CUDA` or `CPU and Vulkan`.
pub fn backends<'s>(scores: impl Iterator<Item = &'s Score<'s>>) -> String {
    let kinds = BTreeSet::from_iter(scores.flat_map(|score| score.row.backend_kinds()));
    Vec::from_iter(kinds).join(" and ")
}

/// An eval with a grader, and its score once it is finished.
pub type Entry<'a> = (Eval<'a>, Option<Score<'a>>);

pub fn entries(folders: &[RunFolder]) -> Result<Vec<Entry<'_>>> {
    let mut rows = HashMap::new();
    for folder in folders {
        for (eval, row) in folder.scored()? {
            rows.insert(
                (&folder.path, eval.artifact.sha256, eval.protocol_sha256),
                row,
            );
        }
    }
    let graded = copies_of_evals(folders)?
        .into_iter()
        .filter(|copies| copies[0].eval.protocol.has_grader());
    let entries = graded.map(|copies| {
        let StoredEval { folder, eval, .. } = copies[0];
        let row = rows.remove(&(&folder.path, eval.artifact.sha256, eval.protocol_sha256));
        (
            eval,
            row.map(|row| Score {
                copies,
                row,
                against_baseline: None,
            }),
        )
    });
    Ok(entries.collect())
}

pub fn tables<'a>(
    folders: &'a [RunFolder],
    request: &ReleaseRequest,
) -> Result<Vec<ModelTable<'a>>> {
    let (filters, question) = (&request.table.filters, &request.question);
    let mut entries = entries(folders)?;
    let artifacts = entries.iter().map(|(eval, _)| eval.artifact);
    let baselines = request
        .baseline
        .as_deref()
        .map(|name| Baselines::find(artifacts, name))
        .transpose()?;
    let finished = Vec::from_iter(
        entries
            .iter()
            .filter_map(|(_, score)| Some(score.as_ref()?.copies[0])),
    );
    // Only for its errors, which name what there is.
    Selection {
        dataset: filters.dataset.clone(),
        metric: question.metric.clone(),
        ..Selection::default()
    }
    .datasets(&finished)?;
    entries.retain(|(eval, _)| {
        filters.has_dataset(&eval.dataset.name)
            && (question.metric_of(eval.protocol).is_some()
                || eval.protocol.generation.baseline.is_some())
    });
    let mut models = BTreeMap::<_, Vec<Entry>>::new();
    for entry in entries {
        let artifact = entry.0.artifact;
        let baseline = baselines
            .as_ref()
            .and_then(|all| all.of(artifact))
            .filter(|baseline| is_same_model(baseline, artifact));
        let facts = &baseline.unwrap_or(artifact).facts;
        models
            .entry((
                &*facts.model,
                &facts.architecture,
                baseline.map(|baseline| baseline.sha256),
            ))
            .or_default()
            .push(entry);
    }
    let names = BTreeSet::from_iter(models.keys().map(|(name, ..)| *name));
    let is_called = |name: &str, wanted: &String| column_key(name) == column_key(wanted);
    for wanted in &request.models {
        ensure!(
            names.iter().any(|name| is_called(name, wanted)),
            "--model `{wanted}` is none of these models: {}",
            Vec::from_iter(names).join(", ")
        );
    }
    models.retain(|(name, ..), _| {
        request.models.is_empty() || request.models.iter().any(|wanted| is_called(name, wanted))
    });
    let tables = models
        .into_iter()
        .flat_map(|((model, _, baseline), entries)| {
            let baseline = baseline.or_else(|| widest(&entries).filter(|_| baselines.is_none()));
            tables_of_model(model, &entries, baseline, question)
        });
    Ok(tables.collect())
}

/// The artifact with the most bits a weight.
fn widest(entries: &[Entry]) -> Option<ArtifactSha> {
    let artifacts = entries.iter().map(|(eval, _)| eval.artifact);
    let widest = artifacts.min_by_key(|it| {
        (
            Reverse(it.facts.bits_per_weight.to_bits()),
            &it.name,
            it.sha256,
        )
    });
    widest.map(|artifact| artifact.sha256)
}

fn tables_of_model<'a>(
    model: &'a str,
    entries: &[Entry<'a>],
    baseline: Option<ArtifactSha>,
    question: &Question,
) -> Vec<ModelTable<'a>> {
    let columns = columns(entries, question);
    let mut variants = BTreeSet::from_iter(columns.iter().map(|column| column.settings.clone()));
    if variants.len() > 1 {
        variants.remove(&None);
    }
    let table = |settings: Option<String>| {
        let columns = Vec::from_iter(
            columns
                .iter()
                .filter(|column| column.settings.is_none() || column.settings == settings)
                .cloned(),
        );
        let lines = lines(entries, &columns, &settings, |artifact| {
            Some(artifact.sha256) == baseline
        });
        ModelTable {
            model,
            settings,
            columns,
            lines,
        }
    };
    variants.into_iter().map(table).collect()
}

/// A fork's quantizer may rename a model, and a served one states nothing.
fn is_same_model(baseline: &LockedArtifact, artifact: &LockedArtifact) -> bool {
    let (a, b) = (&baseline.facts, &artifact.facts);
    a.model == b.model
        || (&a.architecture, a.parameters) == (&b.architecture, b.parameters)
        || !baseline.states_facts()
        || !artifact.states_facts()
}

/// Task scores first, each kind by its name, whatever the order of the folders.
fn columns<'a>(entries: &[Entry<'a>], question: &Question) -> Vec<Column<'a>> {
    let evals = BTreeMap::from_iter(
        entries
            .iter()
            .map(|(eval, _)| (eval.protocol_sha256, *eval)),
    );
    let named = evals
        .values()
        .map(|eval| (&*eval.dataset.name, eval.protocol_sha256, eval.protocol));
    let differing = differing_settings(named);
    let mut columns = Vec::from_iter(evals.values().map(|eval| {
        Column {
            eval: *eval,
            metric: question.metric_of(eval.protocol),
            settings: differing
                .get(&(&*eval.dataset.name, eval.protocol_sha256))
                .cloned(),
        }
    }));
    columns.sort_by_key(|column| (!column.is_task_score(), &column.eval.dataset.name));
    columns
}

fn lines<'a>(
    entries: &[Entry<'a>],
    columns: &[Column],
    settings: &Option<String>,
    is_baseline: impl Fn(&LockedArtifact) -> bool,
) -> Vec<Line<'a>> {
    let is_own = |eval: &Eval| {
        columns.iter().any(|column| {
            column.settings == *settings && column.eval.protocol_sha256 == eval.protocol_sha256
        })
    };
    let artifacts = BTreeMap::from_iter(
        entries
            .iter()
            .filter(|(eval, _)| is_own(eval))
            .map(|(eval, _)| (eval.artifact.sha256, eval.artifact)),
    );
    let name = |artifact: &LockedArtifact| {
        let namesakes = |of: fn(&LockedArtifact) -> &str| {
            artifacts
                .values()
                .filter(|other| of(other) == of(artifact))
                .count()
        };
        match (
            namesakes(LockedArtifact::quant),
            namesakes(|artifact| &artifact.name),
        ) {
            (1, _) if artifact.states_facts() => artifact.quant().into(),
            (_, 1) => artifact.name.clone(),
            _ => format!("{} {}", artifact.name, artifact.sha256.short()),
        }
    };
    let mut lines = Vec::from_iter(artifacts.values().map(|&artifact| {
        let score = |column: &Column| {
            let key = (artifact.sha256, column.eval.protocol_sha256);
            entries
                .iter()
                .find(|(eval, _)| (eval.artifact.sha256, eval.protocol_sha256) == key)?
                .1
                .clone()
        };
        Line {
            artifact,
            name: name(artifact),
            is_baseline: is_baseline(artifact),
            scores: columns.iter().map(score).collect(),
            recovery: None,
        }
    }));
    lines.sort_by_key(|line| {
        (
            !line.is_baseline,
            Reverse(line.artifact.facts.size_bytes),
            line.name.clone(),
        )
    });
    lines
}
