//! Whether a gate can be passed at all, before anything is run.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::{GatedRows, IntervalScope, Question};
use crate::grade::{Average, Grading};
use crate::schema::{Lock, Protocol};
use crate::stats::{self, Bar, Design, FEWEST_ITEMS, Noise};

/// The baseline's score for which remedies are worked out.
const USUAL_SCORE: f64 = 0.5;

pub struct Reach {
    /// Whether a perfect copy of a baseline with a usual score would pass.
    pub is_within: bool,
    pub message: String,
}

/// What the gate can decide of each dataset, or of their pool. Refuses a question that fits no eval.
pub fn reach(lock: &Lock, question: &Question) -> Result<Vec<Reach>> {
    let mut evals = lock.evals()?;
    evals.retain(|eval| question.metric_of(eval.protocol).is_some());
    ensure!(
        !evals.is_empty(),
        "no eval here has the metric `{}`",
        question.metric.as_deref().unwrap_or_default()
    );
    evals
        .iter()
        .try_for_each(|eval| question.check(eval.protocol))?;
    let Some(gate) = question.gate else {
        return Ok(Vec::new());
    };
    let protocols = BTreeMap::from_iter(
        evals
            .iter()
            .map(|eval| (&*eval.dataset.name, eval.protocol)),
    );
    let is_credit = |protocol: &Protocol| {
        Grading::of(protocol)
            .ok()
            .zip(question.metric_of(protocol))
            .is_some_and(|(grading, metric)| grading.average(metric) == Average::Credit)
    };
    let (credits, continuous): (Vec<_>, Vec<_>) = protocols
        .into_iter()
        .partition(|(_, protocol)| is_credit(protocol));
    let mut sizes = Vec::from_iter(
        credits
            .into_iter()
            .map(|(name, protocol)| (name, Size::of(protocol))),
    );
    if question.gated_rows == GatedRows::Pooled && sizes.len() > 1 {
        sizes = Vec::from_iter(
            sizes
                .iter()
                .map(|(_, size)| *size)
                .reduce(Size::with)
                .map(|size| ("the pool", size)),
        );
    }
    let of_credits = sizes
        .into_iter()
        .map(|(name, size)| size.reach(name, gate.bar(), question.scope));
    let of_continuous = continuous.into_iter().map(|(name, protocol)| {
        let is_within = protocol.items >= FEWEST_ITEMS || question.scope == IntervalScope::Benchmark;
        let message = if is_within {
            format!("The gate is within reach on {name}: a close copy would pass it.")
        } else {
            format!("The gate is out of reach on {name}: an interval takes {FEWEST_ITEMS} items; raise the limit.")
        };
        Reach { is_within, message }
    });
    Ok(of_credits.chain(of_continuous).collect())
}

#[derive(Clone, Copy)]
struct Size {
    items: u32,
    /// `None` where nothing is sampled.
    repeats: Option<u32>,
}

impl Size {
    fn of(protocol: &Protocol) -> Self {
        Self {
            items: protocol.items as u32,
            repeats: (protocol.generation.temperature > 0.0).then_some(protocol.repeats),
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            items: self.items.saturating_add(other.items),
            repeats: self.repeats.into_iter().chain(other.repeats).min(),
        }
    }

    fn copy_passes(self, bar: Bar, scope: IntervalScope, score: f64) -> bool {
        let mut noise = Noise::default();
        if let Some(repeats) = self.repeats {
            noise.add_sampled(&[], repeats as usize);
        }
        match scope {
            IntervalScope::Task => stats::copy_passes(bar, Design::Fixed, self.items, score),
            IntervalScope::Benchmark => {
                self.repeats.is_none()
                    || stats::copy_passes(bar, Design::Benchmark(noise), self.items, score)
            }
        }
    }

    fn reach(self, name: &str, bar: Bar, scope: IntervalScope) -> Reach {
        let lowest = stats::fewest(0, 100, |points| {
            self.copy_passes(bar, scope, f64::from(points) / 100.0)
        });
        let is_within = self.copy_passes(bar, scope, USUAL_SCORE);
        let mut message = match lowest {
            None => format!(
                "The gate is out of reach on {name} (scope {scope}): not even a perfect copy could pass on {} items.",
                self.items
            ),
            Some(1) => format!(
                "The gate is within reach on {name} (scope {scope}): a perfect copy would pass it."
            ),
            Some(points) => format!(
                "The gate is within reach on {name} (scope {scope}) only if the baseline scores {} or more: a perfect copy would then pass it.",
                f64::from(points) / 100.0
            ),
        };
        if !is_within {
            message += &format!(
                " At a score of {USUAL_SCORE} it takes {}.",
                self.remedies(bar, scope).join(", or ")
            );
        }
        Reach { is_within, message }
    }

    fn remedies(self, bar: Bar, scope: IntervalScope) -> Vec<String> {
        let items = stats::fewest(self.items, 10_000_000, |items| {
            Self { items, ..self }.copy_passes(bar, scope, USUAL_SCORE)
        });
        let repeats = stats::fewest(0, 10_000, |repeats| {
            Self {
                repeats: Some(repeats),
                ..self
            }
            .copy_passes(bar, IntervalScope::Benchmark, USUAL_SCORE)
        });
        let benchmark = if scope == IntervalScope::Task {
            "--scope benchmark"
        } else {
            ""
        };
        let on_these_items = match self.repeats {
            Some(_) => {
                repeats.map(|repeats| format!("{benchmark} --repeats {repeats}").trim().into())
            }
            None => Some(benchmark.into()),
        };
        let remedies = [
            items.map(|items| format!("{items} items")),
            on_these_items,
            Some("a looser gate".into()),
            Some("a sharper --metric of a likelihood eval".into()),
        ];
        remedies.into_iter().flatten().collect()
    }
}
