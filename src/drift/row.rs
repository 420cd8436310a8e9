//! One artifact's drift on one dataset or on all of them pooled, and its table.

use serde::{Serialize, Serializer};

use super::Drift;
use crate::compare::Comparison;
use crate::compare::summary::dataset_label;
use crate::grade::Grading;
use crate::render::Column::{Left, Right};
use crate::render::number::{percent, significant};
use crate::render::{Block, Grid};
use crate::schema::{Eval, Graded, LockedArtifact};
use crate::stats::{self, Estimate, Total, round};
use crate::util::hash::{ArtifactSha, ProtocolSha};

/// `docs/compare.md` defines the fields, which are the JSON keys and the CSV columns.
#[derive(Debug, Serialize)]
pub struct DriftRow {
    artifact_sha256: ArtifactSha,
    artifact: String,
    quant: String,
    bits_per_weight: f64,
    baseline_sha256: ArtifactSha,
    baseline: String,
    dataset: String,
    pooled: bool,
    protocol_sha256: Option<ProtocolSha>,
    items: usize,
    attempts: usize,
    tokens: usize,
    kl_mean: f64,
    kl_mean_low: Option<f64>,
    kl_mean_high: Option<f64>,
    kl_median: f64,
    kl_median_low: Option<f64>,
    kl_median_high: Option<f64>,
    kl_p99: f64,
    kl_p99_low: Option<f64>,
    kl_p99_high: Option<f64>,
    top_agreement: f64,
    top_agreement_low: Option<f64>,
    top_agreement_high: Option<f64>,
}

impl DriftRow {
    /// Without the baseline's `eval`, it is the pooled row. Each verdict comes with its item's number of attempts.
    pub(super) fn new(
        artifact: &LockedArtifact,
        baseline: &LockedArtifact,
        eval: Option<&Eval>,
        items: &[(Graded, usize)],
    ) -> Self {
        let totals = |metric| -> Vec<Total> {
            items
                .iter()
                .map(|(graded, _)| {
                    Grading::Text { has_baseline: true }
                        .value(metric, graded)
                        .total
                })
                .collect()
        };
        let (mean, agreement) = (
            stats::token_mean(&totals("kl")),
            stats::token_share(&totals("top_agreement")),
        );
        let values: Vec<&[f32]> = items
            .iter()
            .map(|(graded, _)| &graded.token_kl[..])
            .collect();
        let [median, p99] = stats::token_quantiles(&values, [0.5, 0.99]);
        let low = |estimate: Estimate| estimate.interval.map(|interval| round(interval.low));
        let high = |estimate: Estimate| estimate.interval.map(|interval| round(interval.high));
        Self {
            artifact_sha256: artifact.sha256,
            artifact: artifact.name.clone(),
            quant: artifact.quant().to_owned(),
            bits_per_weight: artifact.facts.bits_per_weight,
            baseline_sha256: baseline.sha256,
            baseline: baseline.name.clone(),
            dataset: eval.map_or("pooled", |eval| &eval.dataset.name).into(),
            pooled: eval.is_none(),
            protocol_sha256: eval.map(|eval| eval.protocol_sha256),
            items: items.len(),
            attempts: items.iter().map(|(_, attempts)| attempts).sum(),
            tokens: values.iter().map(|tokens| tokens.len()).sum(),
            kl_mean: round(mean.value),
            kl_mean_low: low(mean),
            kl_mean_high: high(mean),
            kl_median: round(median.value),
            kl_median_low: low(median),
            kl_median_high: high(median),
            kl_p99: round(p99.value),
            kl_p99_low: low(p99),
            kl_p99_high: high(p99),
            top_agreement: round(agreement.value),
            top_agreement_low: low(agreement),
            top_agreement_high: high(agreement),
        }
    }
}

impl Drift {
    pub fn blocks(&self) -> Vec<Block> {
        let mut grid = Grid::new(&[
            Left("artifact"),
            Left("sha256"),
            Right("bits"),
            Left("dataset"),
            Right("items"),
            Right("tokens"),
            Left("mean KL"),
            Left("median KL"),
            Left("99th percentile"),
            Left("top-token agreement"),
        ]);
        let cell = |show: fn(f64) -> String, value, low: Option<f64>, high| match low.zip(high) {
            Some((low, high)) => format!("{} ({} to {})", show(value), show(low), show(high)),
            None => show(value),
        };
        for row in &self.rows {
            let others = self.rows.iter();
            let others = others.map(|other| (&*other.dataset, other.protocol_sha256));
            grid.push([
                row.artifact.clone(),
                row.artifact_sha256.short(),
                format!("{:.2}", row.bits_per_weight),
                dataset_label(&row.dataset, row.protocol_sha256, others),
                row.items.to_string(),
                row.tokens.to_string(),
                cell(significant, row.kl_mean, row.kl_mean_low, row.kl_mean_high),
                cell(
                    significant,
                    row.kl_median,
                    row.kl_median_low,
                    row.kl_median_high,
                ),
                cell(significant, row.kl_p99, row.kl_p99_low, row.kl_p99_high),
                cell(
                    |share| percent(share, 1),
                    row.top_agreement,
                    row.top_agreement_low,
                    row.top_agreement_high,
                ),
            ]);
        }
        let mut blocks = vec![
            Block::Paragraph(format!(
                "Drift from {} ({}) on its own attempts, in nats, with 95% intervals that speak of further items like these (scope task):",
                self.baseline,
                self.baseline_sha256.short()
            )),
            Block::Table(grid),
            Block::Paragraph(
                "Drift finds broken quants; it does not rank good ones on a task. Scores do that."
                    .into(),
            ),
        ];
        let backend = self.comparison.iter().filter_map(Comparison::backend_note);
        blocks.extend(backend.map(Block::Paragraph));
        blocks.extend(self.comparison.iter().flat_map(Comparison::answer));
        blocks
    }
}

pub fn rankings<S: Serializer>(
    comparison: &Option<Comparison>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(
        comparison
            .iter()
            .flat_map(|comparison| &comparison.rankings),
    )
}
