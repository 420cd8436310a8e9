//! What a comparison keeps of an eval's verdicts.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use burette_scorers::Verdict;

use super::batch_layout;
use crate::grade::{Average, Grading, Value};
use crate::schema::{ExecutionKind, Graded, Item, Protocol, backend_kind};
use crate::store::StoredEval;

/// The headline of an eval whose grader this build lacks.
const UNKNOWN_HEADLINE: &str = "score";

/// One attempt's result.
#[derive(Clone, Debug, PartialEq)]
pub struct AttemptScore {
    pub value: Value,
    pub correct: bool,
    pub truncated: bool,
    /// Imported attempts have no count.
    pub tokens: Option<u32>,
}

#[derive(Debug)]
pub struct Scores {
    pub metric: &'static str,
    pub average: Average,
    /// By item and attempt.
    pub marks: Vec<AttemptScore>,
    pub repeats: usize,
    /// What batch layout moves an item by; `None` where sampling moves it.
    pub layout_deviation: Option<f64>,
    /// The engine builds that generated the attempts.
    pub engines: String,
    /// The kinds of back end that they ran on, such as `CUDA`.
    pub backend: String,
}

/// The headline first.
pub fn metrics_of(protocol: &Protocol) -> Vec<&'static str> {
    Grading::of(protocol).map_or(vec![UNKNOWN_HEADLINE], Grading::metrics)
}

impl Scores {
    /// Where `protocol` has a newer version of the entry's grader, its attempts are graded again.
    pub fn read(
        entry: &StoredEval,
        items: &[Item],
        protocol: &Protocol,
        metric: &'static str,
    ) -> Result<Self> {
        let StoredEval { folder, eval, .. } = entry;
        let (scope, own) = (entry.scope(items), eval.protocol);
        let verdicts: Vec<Graded> =
            if own.grader == protocol.grader && own.grader_version < protocol.grader_version {
                let grading = Grading::of(protocol)
                    .ok()
                    .filter(|grading| grading.name_and_version().1 == protocol.grader_version);
                let grading = grading.with_context(|| {
                    format!(
                        "{eval} must be graded again by `{}` version {}; install a newer Burette",
                        protocol.grader, protocol.grader_version
                    )
                })?;
                grading.grade_all(scope, folder.attempts(eval)?)?
            } else {
                folder.verdicts(eval)?.collect::<Result<_>>()?
            };
        ensure!(
            scope.items.len() == entry.items
                && verdicts
                    .iter()
                    .map(|graded| (graded.item, graded.attempt))
                    .eq(scope.keys())
                && verdicts.iter().all(|graded| is_possible(&graded.verdict)),
            "{eval} does not have one sound verdict for each attempt, in order; run `burette verify {}`",
            folder.path.display()
        );
        let executions = folder.executions(&verdicts)?;
        let mut scores = Self::of(own, &verdicts, metric);
        if executions
            .values()
            .any(|execution| execution.kind == ExecutionKind::Imported)
        {
            scores.marks.iter_mut().for_each(|mark| mark.tokens = None);
        }
        let engines = executions
            .values()
            .map(|execution| format!("{} on {}", execution.engine, execution.backend));
        scores.engines = Vec::from_iter(BTreeSet::from_iter(engines)).join(" and ");
        let backends = executions.values().map(|it| backend_kind(&it.backend));
        scores.backend = Vec::from_iter(BTreeSet::from_iter(backends)).join(" and ");
        Ok(scores)
    }

    pub fn of(protocol: &Protocol, verdicts: &[Graded], metric: &'static str) -> Self {
        let grading = Grading::of(protocol).ok();
        let mark = |graded: &Graded| AttemptScore {
            value: grading.map_or_else(
                || Value::credit(graded),
                |grading| grading.value(metric, graded),
            ),
            correct: graded.verdict.correct,
            truncated: graded.stop.is_truncation(),
            tokens: Some(graded.token_count),
        };
        let marks = Vec::from_iter(verdicts.iter().map(mark));
        let average = grading.map_or(Average::Credit, |grading| grading.average(metric));
        let figure = || {
            average
                .of(&[Value::sum(marks.iter().map(|mark| &mark.value))])
                .value
        };
        Self {
            metric,
            average,
            repeats: protocol.repeats.max(1) as usize,
            layout_deviation: (protocol.generation.temperature == 0.0)
                .then(|| batch_layout::standard_deviation(protocol, metric, figure())),
            marks,
            engines: String::new(),
            backend: String::new(),
        }
    }

    /// The items that both have, with `self` as the baseline. Without `items`, none has a category.
    pub fn paired<'a>(
        &'a self,
        other: &'a Self,
        items: &'a [Item],
    ) -> impl Iterator<Item = PairedItem<'a>> {
        let attempts = self
            .marks
            .chunks(self.repeats)
            .zip(other.marks.chunks(self.repeats));
        let layout_deviation = self
            .layout_deviation
            .zip(other.layout_deviation)
            .map(|(a, b)| a.max(b));
        attempts
            .enumerate()
            .map(move |(index, (baseline, other))| PairedItem {
                category: items.get(index).and_then(|item| item.category.as_deref()),
                baseline,
                other,
                layout_deviation,
            })
    }
}

/// Flips are read from `correct` and differences from `score`, so the two must agree.
fn is_possible(verdict: &Verdict) -> bool {
    (0.0..=1.0).contains(&verdict.score) && verdict.correct == (verdict.score == 1.0)
}

/// The baseline's attempts at one item, and an artifact's.
#[derive(Clone, Copy, Debug)]
pub struct PairedItem<'a> {
    pub category: Option<&'a str>,
    pub baseline: &'a [AttemptScore],
    pub other: &'a [AttemptScore],
    pub layout_deviation: Option<f64>,
}

impl PairedItem<'_> {
    /// Whether either side was sampled, at a temperature above 0.
    pub fn is_sampled(&self) -> bool {
        self.layout_deviation.is_none()
    }

    /// Attempts of the same number, which drew the same noise.
    pub fn attempts(&self) -> impl Iterator<Item = (&AttemptScore, &AttemptScore)> {
        self.baseline.iter().zip(self.other)
    }
}
