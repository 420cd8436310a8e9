//! Pairings to rows, rankings and a decision.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::pairing::{Contrast, FileChange, Pairing, push_once};
use super::ranking::{self, Ranking};
use super::row::ComparisonRow;
use super::scores::Scores;
use super::{GatedRows, Pairings, Question, broken};
use crate::grade::Average;
use crate::schema::{Decision, FormatVersion, Item, Measures, Metric};
use crate::stats;
use crate::store::StoredEval;
use crate::util::hash::{ArtifactSha, DatasetSha, ProtocolSha};

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub format_version: FormatVersion,
    /// Of the first row, where the rows have several baselines.
    pub baseline_sha256: ArtifactSha,
    pub baseline: String,
    #[serde(flatten)]
    pub question: Question,
    pub decision: Option<Decision>,
    /// Each artifact's datasets, and then their pool.
    pub rows: Vec<ComparisonRow>,
    pub warnings: Vec<String>,
    pub contrast: Contrast,
    /// What keeps a gate from passing, whatever the rows say.
    pub left_out: Vec<String>,
    pub conflicts: Vec<String>,
    pub notes: Vec<String>,
    pub files: Vec<FileChange>,
    pub rankings: Vec<Ranking>,
}

/// Sets each artifact against its baseline, item by item, and ranks them.
pub fn compare(pairings: &Pairings, question: &Question) -> Result<Comparison> {
    compare_and_rank(pairings, question, true)
}

/// The rows alone, since a ranking compares every artifact with every other.
pub fn comparison_rows(pairings: &Pairings, question: &Question) -> Result<Vec<ComparisonRow>> {
    Ok(compare_and_rank(pairings, question, false)?.rows)
}

fn compare_and_rank(
    pairings: &Pairings,
    question: &Question,
    is_ranked: bool,
) -> Result<Comparison> {
    let left_out = [&pairings.refused[..], &pairings.missing].concat();
    let first = pairings
        .pairings
        .first()
        .with_context(|| format!("there is nothing to compare: {}", left_out.join("; ")))?;
    let mut comparison = Comparison {
        format_version: FormatVersion,
        baseline_sha256: first.baseline.eval.artifact.sha256,
        baseline: first.baseline.eval.artifact.name.clone(),
        question: question.clone(),
        decision: None,
        rows: Vec::new(),
        warnings: [&left_out[..], &pairings.conflicts, &pairings.warnings].concat(),
        contrast: pairings.contrast.clone(),
        left_out,
        conflicts: pairings.conflicts.clone(),
        notes: pairings.notes.clone(),
        files: pairings.files.clone(),
        rankings: Vec::new(),
    };
    let mut items = HashMap::new();
    for Pairing {
        baseline, other, ..
    } in &pairings.pairings
    {
        question.check(other.eval.protocol)?;
        for entry in [baseline, other] {
            if let Entry::Vacant(new) = items.entry(entry.eval.dataset.sha256) {
                new.insert(entry.folder.items(entry.eval.dataset)?);
            }
        }
    }
    let mut reader = Reader {
        items: &items,
        contrast: &pairings.contrast,
        baselines: HashMap::new(),
    };
    let same_side = |a: &Pairing, b: &Pairing| {
        (a.other.eval.artifact.sha256, &a.setting) == (b.other.eval.artifact.sha256, &b.setting)
    };
    let mut pools = Vec::new();
    for own in pairings.pairings.chunk_by(same_side) {
        pools.push(comparison.add_artifact(&mut reader, own)?);
    }
    comparison.correct_p_values();
    comparison.decision = question.gate.map(|_| comparison.decide());
    if is_ranked {
        let broken = comparison.rows.iter().filter(|row| row.broken.is_some());
        let broken = HashSet::from_iter(broken.map(|row| row.artifact_sha256));
        let notes = &mut comparison.notes;
        comparison.rankings = ranking::rank(pairings, &pools, &items, &broken, question, notes)?;
    }
    Ok(comparison)
}

pub type ItemsByDataset = HashMap<DatasetSha, Vec<Item>>;

/// Keeps the baselines' scores, so that those of only one other artifact are in memory at a time.
struct Reader<'a> {
    items: &'a ItemsByDataset,
    contrast: &'a Contrast,
    baselines: HashMap<BaselineKey<'a>, Scores>,
}

type BaselineKey<'a> = (&'a Path, ArtifactSha, ProtocolSha, ProtocolSha);

fn baseline_key<'a>(
    Pairing {
        baseline, other, ..
    }: &Pairing<'a>,
) -> BaselineKey<'a> {
    (
        &baseline.folder.path,
        baseline.eval.artifact.sha256,
        baseline.eval.protocol_sha256,
        other.eval.protocol_sha256,
    )
}

impl<'a> Reader<'a> {
    /// The artifact's scores. The baseline's can be looked up afterwards.
    fn read(&mut self, pairing: &Pairing<'a>, question: &Question) -> Result<Scores> {
        let protocol = pairing.newer_protocol();
        let metric = question
            .metric_of(protocol)
            .with_context(|| format!("{} lacks the metric", pairing.other.eval))?;
        let read = |entry: &StoredEval| {
            Scores::read(
                entry,
                &self.items[&entry.eval.dataset.sha256],
                protocol,
                metric,
            )
        };
        if let Entry::Vacant(new) = self.baselines.entry(baseline_key(pairing)) {
            let (scores, eval) = (new.insert(read(&pairing.baseline)?), pairing.baseline.eval);
            // With a quantized cache the baseline's own KL is not 0, and subtracting it would hide the cache's loss.
            if *self.contrast == Contrast::Artifact
                && Metric(metric).measures() == Measures::Closeness
                && eval.protocol.generation.baseline == Some(eval.artifact.sha256)
            {
                for mark in &mut scores.marks {
                    mark.value.make_reference(metric);
                }
            }
        }
        read(&pairing.other)
    }
}

impl Comparison {
    /// Returns the pairings that were pooled.
    fn add_artifact<'p, 'a>(
        &mut self,
        reader: &mut Reader<'a>,
        own: &'p [Pairing<'a>],
    ) -> Result<Vec<&'p Pairing<'a>>> {
        let scores: Vec<_> = own
            .iter()
            .map(|pairing| reader.read(pairing, &self.question))
            .collect::<Result<_>>()?;
        // Scores from 0 to 1 pool with each other, and any other metric only with itself.
        let has_credits = scores
            .iter()
            .any(|scores| scores.average == Average::Credit);
        let (mut pooled, mut pool, first_row) = (Vec::new(), Vec::new(), self.rows.len());
        for (pairing, scores) in own.iter().zip(&scores) {
            let baseline = &reader.baselines[&baseline_key(pairing)];
            if scores.engines != baseline.engines {
                self.note_engines(pairing, &baseline.engines, &scores.engines);
            }
            let dataset = &reader.items[&pairing.other.eval.dataset.sha256];
            let items = Vec::from_iter(baseline.paired(scores, dataset));
            let mut row = ComparisonRow::new(pairing, scores, &items, false, &self.question);
            row.set_broken(broken::find(pairing, dataset)?);
            if row.has_much_shorter_answers() && row.broken.is_none() {
                self.warnings.push(format!(
                    "{} gives answers less than a quarter as long as the baseline's on {}; read some with `burette show`",
                    row.artifact, row.dataset
                ));
            }
            self.rows.push(row);
            if scores.average == Average::Credit || !has_credits {
                pooled.push((pairing, scores, self.rows.len() - first_row - 1));
                pool.extend(items);
            }
        }
        let members = Vec::from_iter(pooled.iter().map(|(pairing, ..)| *pairing));
        let [(first, scores, _), _, ..] = pooled[..] else {
            return Ok(Vec::new());
        };
        if let Some(reason) = why_not_pooled(reader.items, &members) {
            push_once(
                &mut self.warnings,
                format!("{} is not pooled: {reason}", first.other.eval.artifact.name),
            );
            return Ok(Vec::new());
        }
        let mut row = ComparisonRow::new(first, scores, &pool, true, &self.question);
        for (_, scores, index) in pooled {
            let member = &mut self.rows[first_row + index];
            member.is_in_pool = true;
            row.set_broken(member.broken.clone());
            if scores.metric != row.metric {
                row.metric = "score";
            }
        }
        self.rows.push(row);
        Ok(members)
    }

    fn note_engines(&mut self, pairing: &Pairing, baseline: &str, other: &str) {
        let name = &pairing.other.eval.artifact.name;
        match self.contrast {
            Contrast::Release => push_once(
                &mut self.notes,
                format!("The engine changed from {baseline} to {other}."),
            ),
            _ => push_once(
                &mut self.warnings,
                format!(
                    "{name} ran on the engine build {other} and the baseline on {baseline}, which alone can change answers"
                ),
            ),
        }
    }

    /// The pooled rows repeat the others' data, so they are a family of their own.
    fn correct_p_values(&mut self) {
        let (pooled, single): (Vec<_>, Vec<_>) = self.rows.iter_mut().partition(|row| row.pooled);
        for family in [pooled, single] {
            let p_values: Vec<f64> = family.iter().map(|row| row.p_value).collect();
            for (row, corrected) in family.into_iter().zip(stats::holm(&p_values)) {
                row.p_holm = corrected;
            }
        }
    }

    /// Whether the gate needs this row to pass, rather than only not to fail.
    pub(super) fn must_pass(&self, row: &ComparisonRow) -> bool {
        self.question.gated_rows == GatedRows::Each || !row.is_in_pool
    }

    fn decide(&self) -> Decision {
        let floor = if self.left_out.is_empty() && self.conflicts.is_empty() {
            Decision::Pass
        } else {
            Decision::Undecided
        };
        let counted = self
            .rows
            .iter()
            .filter(|row| self.must_pass(row) || row.decision == Some(Decision::Fail));
        counted
            .filter_map(|row| row.decision)
            .fold(floor, Decision::max)
    }
}

fn why_not_pooled(items: &ItemsByDataset, own: &[&Pairing]) -> Option<&'static str> {
    let mut seen = HashSet::new();
    let mut items = own.iter().flat_map(|pairing| {
        items[&pairing.other.eval.dataset.sha256]
            .iter()
            .take(pairing.items())
    });
    if own.iter().any(|pairing| pairing.is_partial()) {
        Some("where an eval was stopped early, its scores decided its weight in the pool")
    } else if !items.all(|item| seen.insert(item.id)) {
        Some("its evals share items, which would count twice")
    } else {
        None
    }
}
