//! The quality row.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{CpuCheck, FormatVersion, Metric, backend_kind};
use crate::stats::FEWEST_ITEMS;
use crate::util::hash::{ArtifactSha, DatasetSha, ManifestSha, ProtocolSha};

/// One artifact under one protocol: a line of `quality.jsonl` and of `quality.csv`.
/// Shares run from 0 to 1, and so does every score but a perplexity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct QualityRow {
    /// The artifact's identity.
    pub artifact_sha256: ArtifactSha,
    /// Its file name.
    pub artifact: String,
    /// The model that its metadata names.
    pub model: String,
    /// The manifest's label for it, or else the quantization that its metadata names.
    pub quant: String,
    /// Tensor bits over parameters.
    pub bits_per_weight: f64,
    /// The size of its file or files.
    pub size_bytes: u64,
    /// The dataset's name.
    pub dataset: String,
    /// The hash of the dataset's content.
    pub dataset_sha256: DatasetSha,
    /// The grader's name.
    pub grader: String,
    /// `on`, `off`, `native` or `auto`.
    pub thinking: String,
    /// Rows are comparable only when this is equal.
    pub protocol_sha256: ProtocolSha,
    /// The hash of the lock.
    pub manifest_sha256: ManifestSha,
    /// What `score` measures.
    pub metric: String,
    /// The mean credit over all attempts, or the perplexity.
    pub score: f64,
    /// The lower end of the 95% interval, with the item as the unit.
    pub ci_low: f64,
    /// Its upper end.
    pub ci_high: f64,
    /// How many items were scored.
    pub items: usize,
    /// How many attempts were scored.
    pub attempts: u64,
    /// The share of attempts that reached a token limit.
    pub truncated: f64,
    /// Tokens an attempt; `None` for imported attempts.
    pub mean_tokens: Option<f64>,
    /// The hardware that generated the attempts.
    pub measured_on: String,
    /// The engine that generated them.
    pub engine: String,
    /// Its backend and instructions.
    pub backend: String,
    /// The grader's version.
    pub grader_version: u32,
    /// The KV cache type.
    pub kv_cache: String,
    /// The share of attempts that thought.
    pub thought: f64,
    /// The share of attempts that the loop stop ended.
    pub looped: f64,
    /// The share of attempts that gave no answer.
    pub no_answer: f64,
    /// Math: the score when a last number in the prose counts as an answer.
    pub lenient_score: Option<f64>,
    /// Instruction graders: the share of attempts that met every constraint strictly.
    pub prompt_strict: Option<f64>,
    /// Instruction graders: the share of constraints met loosely.
    pub instruction_loose: Option<f64>,
    /// Instruction graders: the share of constraints met strictly.
    pub instruction_strict: Option<f64>,
    /// Whether the eval was stopped early. Such a row's `protocol_sha256` is not the full one's.
    pub partial: bool,
    /// Whether the attempts came from a Pipette payload.
    pub imported: bool,
    /// Whether `verify --replay` can check the attempts.
    pub replayable: bool,
    /// The score in each of the dataset's categories.
    pub categories: BTreeMap<String, CategoryScore>,
    pub(crate) format_version: FormatVersion,
    /// Every metric of the eval by its name, the headline `metric` among them. A row that was
    /// stored without this column has none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
    /// The part of `mean_tokens` that is thinking; `None` where that was not counted.
    #[serde(default)]
    pub mean_thinking_tokens: Option<f64>,
    /// The part of `mean_tokens` that follows the thinking.
    #[serde(default)]
    pub mean_answer_tokens: Option<f64>,
    /// The share of attempts whose thinking the budget closed; `None` without a budget.
    #[serde(default)]
    pub budget_reached: Option<f64>,
    /// Whether attempts came from a server by its URL, so that nothing shows which weights wrote them.
    #[serde(default)]
    pub weights_unseen: bool,
    /// How many rows of the dataset's file could not be read, and were left out.
    #[serde(default)]
    pub skipped_rows: u64,
    /// What the CPU found when it computed some of the attempts again.
    #[serde(default)]
    pub cpu_check: CpuCheck,
    /// The context size that the model was trained for, where that limits the responses and `max_tokens` does not.
    #[serde(default)]
    pub context_limit: Option<u32>,
}

impl QualityRow {
    /// The columns that a stored row may lack, because the first release did not write them.
    pub(crate) const LATER_COLUMNS: &[&str] = &[
        "metrics",
        "mean_thinking_tokens",
        "mean_answer_tokens",
        "budget_reached",
        "weights_unseen",
        "skipped_rows",
        "cpu_check",
        "context_limit",
    ];

    /// The kinds of back end that made its attempts, such as `CUDA` or `CPU`.
    pub(crate) fn backend_kinds(&self) -> BTreeSet<&str> {
        self.backend.split("; ").map(backend_kind).collect()
    }

    /// `None` for a perplexity whose items are so few, or so unlike, that the stored interval says nothing.
    pub(crate) fn interval(&self) -> Option<[f64; 2]> {
        let is_trusted = !Metric(&self.metric).is_lower_better()
            || self.items >= FEWEST_ITEMS && self.ci_high < 1000.0 * self.ci_low;
        is_trusted.then_some([self.ci_low, self.ci_high])
    }

    /// Whether its score says more of the token limit than of the model.
    pub(crate) fn is_much_truncated(&self) -> bool {
        self.truncated >= 0.1
    }

    /// Rises with the quality of a row, among those of its protocol. It is not negative.
    pub(crate) fn merit(&self) -> f64 {
        if Metric(&self.metric).is_lower_better() {
            self.score.recip()
        } else {
            self.score
        }
    }
}

/// The score on the items of one category.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CategoryScore {
    /// How many items it has.
    pub items: usize,
    /// Their mean credit.
    pub score: f64,
}
