//! The records of a run folder.

use burette_scorers::{Start, Verdict};
use serde::{Deserialize, Serialize};

use super::{Decision, FormatVersion, Gate, Markers};
use crate::util::hash::{ArtifactSha, ExecutionId, ItemId};

/// One generated response to one item, or the likelihoods of its options or its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub format_version: FormatVersion,
    pub artifact_sha256: ArtifactSha,
    pub item: ItemId,
    /// Counts from 0.
    pub attempt: u32,
    pub execution: ExecutionId,
    pub start: Start,
    pub stop: Stop,
    /// The text of `tokens`, without the one that ended it.
    pub response: String,
    /// Every token drawn, the end-of-generation token too. Attempts that were imported, or came from an endpoint, have none.
    pub tokens: Vec<i32>,
    /// Of a likelihood eval: one for each option or continuation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scored: Vec<TokenScores>,
    /// How many tokens an endpoint said it drew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_count: Option<u32>,
    /// The thinking markers, unless the graders know them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub markers: Option<Markers>,
    /// How many of its tokens lie before the answer, if it has thinking and they were counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinking_tokens: Option<u32>,
    /// Whether the thinking budget closed its thinking.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub budget_reached: bool,
}

impl Attempt {
    /// With no response, and nothing scored yet.
    pub fn blank(artifact_sha256: ArtifactSha, item: ItemId, execution: ExecutionId) -> Self {
        Self {
            format_version: FormatVersion,
            artifact_sha256,
            item,
            attempt: 0,
            execution,
            start: Start::Answer,
            stop: Stop::Scored,
            response: String::new(),
            tokens: Vec::new(),
            scored: Vec::new(),
            token_count: None,
            markers: None,
            thinking_tokens: None,
            budget_reached: false,
        }
    }
}

/// What an artifact makes of each token of a given continuation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenScores {
    /// Natural logarithms.
    pub logprobs: Vec<f32>,
    /// The divergence from the baseline before each token, in nats.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kl: Vec<f32>,
    /// Before how many tokens its likeliest token was the baseline's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_top: Option<u32>,
}

impl TokenScores {
    pub fn logprob(&self) -> f64 {
        self.logprobs.iter().copied().map(f64::from).sum()
    }
}

/// Why an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stop {
    /// The model ended it.
    Eos,
    /// It reached `max_tokens`.
    Length,
    /// It reached the length that the model was trained for.
    Context,
    /// The loop stop ended it.
    Loop,
    /// It wrote one of the `stop` texts.
    Text,
    /// Nothing was generated: given tokens were scored.
    Scored,
    /// An imported attempt that does not say.
    Unknown,
}

impl Stop {
    pub fn is_truncation(self) -> bool {
        matches!(self, Self::Length | Self::Context)
    }
}

/// A verdict, with the attempt that it is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Graded {
    pub format_version: FormatVersion,
    pub item: ItemId,
    pub attempt: u32,
    /// The attempt's `stop` and the number of its tokens, so that rows need only verdicts.
    pub stop: Stop,
    pub token_count: u32,
    pub execution: ExecutionId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinking_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub budget_reached: bool,
    /// The divergence before each token, of which rows give quantiles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub token_kl: Vec<f32>,
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// How attempts were generated. It enters no protocol hash, and holds no path, host or time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Execution {
    pub format_version: FormatVersion,
    pub kind: ExecutionKind,
    /// The engine and its version, such as `llama-cpp-2 0.1.161`.
    pub engine: String,
    /// The processor that ran the model; for a GPU, with how many layers it held.
    pub measured_on: String,
    /// The backend and the instructions in use, such as `CPU (AVX2 FMA F16C)`.
    pub backend: String,
    /// Parallelism, threads, resolved flash attention and the like.
    pub settings: std::collections::BTreeMap<String, serde_json::Value>,
}

impl Execution {
    /// The setting that holds ggml's switches from the environment.
    pub const SWITCHES: &str = "switches";
    /// The setting that holds the context size that the model was trained for.
    pub const TRAINED_CONTEXT: &str = "trained_context";

    pub fn trained_context(&self) -> Option<u32> {
        u32::try_from(self.settings.get(Self::TRAINED_CONTEXT)?.as_u64()?).ok()
    }

    /// Whether both did their arithmetic alike, whatever their batches and threads.
    pub fn rounds_like(&self, other: &Self) -> bool {
        let is_same = |key| self.settings.get(key) == other.settings.get(key);
        (self.kind, &self.engine) == (other.kind, &other.engine)
            && self.measured_on == other.measured_on
            && self.backend == other.backend
            && is_same("kernels")
            && is_same(Self::SWITCHES)
    }
}

/// Returns the kind of back end that a description begins with, such as `CUDA` or `CPU`.
pub fn backend_kind(backend: &str) -> &str {
    backend.split([' ', ',']).next().unwrap_or_default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ExecutionKind {
    /// Burette's own engine and sampler: the only kind that can be replayed.
    InProcess,
    /// The user's `llama-server`.
    Server,
    /// A running server, by its URL. Burette never saw its weights.
    Endpoint,
    /// Taken from a Pipette payload.
    Imported,
}

/// Says that `--until-decided` stopped an eval, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlyStop {
    pub format_version: FormatVersion,
    /// How many of the protocol's items were scored. With none, the eval has no row.
    pub items: usize,
    pub baseline_sha256: ArtifactSha,
    pub gate: Gate,
    pub decision: Decision,
}
