//! What the CPU found when it computed some of an eval's attempts again.

use serde::{Deserialize, Serialize};

use super::FormatVersion;
use crate::util::hash::FileSha;

/// Whether the CPU has checked the back end's work. Attempts that fail the check never get a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CpuCheck {
    /// The CPU gives the same numbers, but for rounding.
    Passed,
    /// A server did the work, the CPU could not hold the model, or an earlier release made the row.
    #[default]
    NotChecked,
    /// The CPU's own numbers are ruined, as by an overflow, so the file is of no use on one.
    BrokenOnCpu,
}

/// The result of checking one file of attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRecord {
    pub format_version: FormatVersion,
    /// The file is checked again once it has other content.
    pub attempts_sha256: FileSha,
    pub outcome: CpuCheck,
}

/// The figures behind a check. They depend on the CPU, so no seal covers them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckFigures {
    pub format_version: FormatVersion,
    pub outcome: CpuCheck,
    pub attempts: usize,
    /// How many tokens the CPU read, prompts included.
    pub tokens: usize,
    /// The largest of the attempts' mean gaps: in nats for likelihoods, and a margin for responses.
    pub largest_gap: f64,
    pub seconds: f64,
}
