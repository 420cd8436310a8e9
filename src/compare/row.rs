//! One artifact against the baseline, on one dataset or on all of them pooled.

use std::collections::BTreeMap;

use serde::Serialize;

use super::advice::Advice;
use super::evidence::Evidence;
use super::flips::Flips;
use super::pairing::Pairing;
use super::scores::{AttemptScore, PairedItem, Scores};
use super::{GatedRows, IntervalScope, Question, gate};
use crate::grade::Average;
use crate::schema::{Decision, Measures, Metric};
use crate::stats::{self, round};
use crate::util::hash::{ArtifactSha, ProtocolSha};

/// `docs/compare.md` defines the fields, which are the JSON keys and the CSV columns.
#[derive(Clone, Debug, Serialize)]
pub struct ComparisonRow {
    pub artifact_sha256: ArtifactSha,
    pub artifact: String,
    pub quant: String,
    pub bits_per_weight: f64,
    pub baseline_sha256: ArtifactSha,
    pub baseline: String,
    pub dataset: String,
    pub pooled: bool,
    pub protocol_sha256: Option<ProtocolSha>,
    pub partial: bool,
    pub items: usize,
    pub attempts: usize,
    pub baseline_score: f64,
    pub score: f64,
    pub difference: f64,
    pub difference_low: f64,
    pub difference_high: f64,
    /// `None` when the baseline scored nothing.
    pub retention: Option<f64>,
    pub retention_low: f64,
    /// `None` when the interval has no upper end.
    pub retention_high: Option<f64>,
    #[serde(flatten)]
    pub flips: Flips,
    pub p_value: f64,
    pub p_holm: f64,
    pub baseline_mean_tokens: Option<f64>,
    pub mean_tokens: Option<f64>,
    pub baseline_truncated: f64,
    pub truncated: f64,
    pub smallest_visible_loss: f64,
    pub decision: Option<Decision>,
    #[serde(flatten)]
    pub advice: Advice,
    /// From the one that cost the score most to the one that added most.
    pub categories: Vec<CategoryChange>,
    pub metric: &'static str,
    pub lower_is_better: bool,
    pub scope: IntervalScope,
    /// Of a comparison across a setting: the artifact's value, as `key=value`.
    pub setting: Option<String>,
    /// Why the file no longer works as a model, if so. Such a row fails every gate.
    pub broken: Option<String>,
    /// The kinds of back end that scored the artifact, on which a KL divergence depends.
    pub backend: String,
    #[serde(skip)]
    pub has_too_few_items: bool,
    /// Whether its KL divergence leaves out what a quantized KV cache loses.
    #[serde(skip)]
    pub hides_cache: bool,
    /// Whether its items count in a pooled row too.
    #[serde(skip)]
    pub is_in_pool: bool,
    #[serde(skip)]
    pub is_credit: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct CategoryChange {
    pub category: String,
    pub items: usize,
    pub baseline_score: f64,
    pub score: f64,
    pub difference: f64,
}

impl ComparisonRow {
    /// `scores` are the artifact's. For a pooled row, they and `pairing` are any in the pool.
    pub(super) fn new(
        pairing: &Pairing,
        scores: &Scores,
        items: &[PairedItem],
        pooled: bool,
        question: &Question,
    ) -> Self {
        let eval = pairing.other.eval;
        let baseline = pairing.baseline.eval.artifact;
        let metric = Metric(scores.metric);
        let evidence = Evidence::new(items, scores, question.scope, pairing.is_partial());
        let (baseline_score, score) = evidence.scores();
        let difference = evidence.difference();
        let retention = gate::retention(&evidence, metric);
        let p_value = evidence.p_value();
        let (ratio, gained) = if metric.is_lower_better() {
            (baseline_score / score, baseline_score - score)
        } else {
            (score / baseline_score, score - baseline_score)
        };
        let baseline_marks = items.iter().flat_map(|item| item.baseline);
        let marks = items.iter().flat_map(|item| item.other);
        let finite = |value: f64| value.is_finite().then(|| round(value));
        let mut row = Self {
            artifact_sha256: eval.artifact.sha256,
            artifact: eval.artifact.name.clone(),
            quant: eval.artifact.quant().to_owned(),
            bits_per_weight: eval.artifact.facts.bits_per_weight,
            baseline_sha256: baseline.sha256,
            baseline: baseline.name.clone(),
            dataset: if pooled { "pooled" } else { &eval.dataset.name }.into(),
            pooled,
            protocol_sha256: (!pooled).then_some(eval.protocol_sha256),
            partial: pairing.is_partial(),
            items: items.len(),
            attempts: marks.clone().count(),
            baseline_score: round(baseline_score),
            score: round(score),
            difference: round(score - baseline_score),
            difference_low: round(difference.low),
            difference_high: round(difference.high),
            retention: finite(ratio).filter(|_| metric.has_retention()),
            retention_low: round(retention.low),
            retention_high: finite(retention.high),
            flips: Flips::count(items),
            p_value,
            p_holm: p_value,
            baseline_mean_tokens: mean_tokens(baseline_marks.clone()),
            mean_tokens: mean_tokens(marks.clone()),
            baseline_truncated: truncated(baseline_marks),
            truncated: truncated(marks),
            smallest_visible_loss: round(stats::smallest_visible_loss(
                gained,
                gate::gain(difference, metric),
            )),
            decision: None,
            advice: Advice::default(),
            categories: if pooled {
                Vec::new()
            } else {
                categories(items, scores)
            },
            metric: scores.metric,
            lower_is_better: metric.is_lower_better(),
            scope: question.scope,
            setting: pairing.setting.clone(),
            broken: None,
            backend: scores.backend.clone(),
            has_too_few_items: evidence.has_too_few_items(),
            hides_cache: metric.measures() == Measures::Closeness && pairing.kl_hides_cache(),
            is_in_pool: false,
            is_credit: scores.average == Average::Credit,
        };
        row.judge(pairing, &evidence, items, question);
        row
    }

    /// Does nothing without a reason.
    pub(super) fn set_broken(&mut self, reason: Option<String>) {
        if reason.is_some() {
            self.broken = reason;
            self.decision = self.decision.map(|_| Decision::Fail);
            self.advice = Advice::default();
        }
    }

    pub fn has_much_shorter_answers(&self) -> bool {
        let tokens = self.mean_tokens.zip(self.baseline_mean_tokens);
        self.setting.is_none() && tokens.is_some_and(|(own, baseline)| 4.0 * own < baseline)
    }

    fn judge(
        &mut self,
        pairing: &Pairing,
        evidence: &Evidence,
        items: &[PairedItem],
        question: &Question,
    ) {
        let Some(gate) = question.gate else { return };
        let is_unchanged =
            pairing.is_same_file && items.iter().all(|item| item.baseline == item.other);
        let decision = if is_unchanged && !gate::is_empty(evidence) {
            Decision::Pass
        } else {
            gate.decide(evidence, Metric(self.metric))
        };
        if self.hides_cache && decision != Decision::Fail {
            (self.decision, self.advice) = (Some(Decision::Undecided), Advice::for_hidden_cache());
            return;
        }
        if decision == Decision::Undecided
            && (!self.pooled || question.gated_rows == GatedRows::Pooled)
        {
            self.advice = Advice::new(gate, self, evidence, items);
        }
        self.decision = Some(decision);
    }
}

fn mean_tokens<'a>(marks: impl Iterator<Item = &'a AttemptScore>) -> Option<f64> {
    let counts: Option<Vec<u32>> = marks.map(|mark| mark.tokens).collect();
    Some(round(stats::mean(counts?.into_iter().map(f64::from))))
}

fn truncated<'a>(marks: impl Iterator<Item = &'a AttemptScore>) -> f64 {
    round(stats::mean(marks.map(|mark| f64::from(mark.truncated))))
}

fn categories(items: &[PairedItem], scores: &Scores) -> Vec<CategoryChange> {
    let mut groups: BTreeMap<&str, Vec<PairedItem>> = BTreeMap::new();
    for item in items {
        if let Some(category) = item.category {
            groups.entry(category).or_default().push(*item);
        }
    }
    let change = |(category, items): (&str, Vec<PairedItem>)| {
        let (baseline_score, score) =
            Evidence::new(&items, scores, IntervalScope::Task, false).scores();
        CategoryChange {
            category: category.into(),
            items: items.len(),
            baseline_score: round(baseline_score),
            score: round(score),
            difference: round(score - baseline_score),
        }
    };
    let mut changes: Vec<_> = groups.into_iter().map(change).collect();
    // By the credit lost in all, or a category of one unlucky item would always lead.
    let sign = if Metric(scores.metric).is_lower_better() {
        -1.0
    } else {
        1.0
    };
    let cost = |change: &CategoryChange| sign * change.difference * change.items as f64;
    changes.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    changes
}
