//! Paired items, made ready for the test that suits their metric and scope.

use super::IntervalScope;
use super::scores::{AttemptScore, PairedItem, Scores};
use crate::grade::{Average, Value};
use crate::schema::Metric;
use crate::stats::{self, Chance, Design, Interval, Noise, Pair, RatioTest};

pub enum Evidence {
    Credits(Credits),
    Continuous(RatioTest),
}

pub struct Credits {
    /// Each item's mean, and every attempt's credit.
    pub means: Vec<Pair>,
    pub attempts: Vec<Pair>,
    pub design: Design,
    /// The mean credit of a perfect artifact. Below 1 where an attempt counts by its constraints,
    /// and the one with the most has the weight 1.
    pub full_credit: f64,
    /// The most whole steps that an item's mean has.
    steps: u32,
}

impl Evidence {
    /// `scores` give the metric. A partial eval has the test of its early stop, which holds in either scope.
    pub fn new(
        items: &[PairedItem],
        scores: &Scores,
        scope: IntervalScope,
        is_partial: bool,
    ) -> Self {
        match scores.average {
            Average::Credit => Self::Credits(Credits::new(items, scope, is_partial)),
            _ => Self::Continuous(ratio_test(items, scores, scope)),
        }
    }

    /// The baseline's figure and the artifact's.
    pub fn scores(&self) -> Pair {
        match self {
            Self::Credits(Credits {
                means, full_credit, ..
            }) => {
                let (baseline, other) = stats::mean_pair(means);
                (baseline / full_credit, other / full_credit)
            }
            Self::Continuous(test) => test.values(),
        }
    }

    pub fn difference(&self) -> Interval {
        match self {
            Self::Credits(credits) => {
                let Interval { low, high } =
                    stats::difference_interval(&credits.means, credits.design);
                Interval {
                    low: low / credits.full_credit,
                    high: high / credits.full_credit,
                }
            }
            Self::Continuous(test) => test.difference(),
        }
    }

    /// Of the artifact's figure over the baseline's; from 0 to infinity where that says nothing.
    pub fn ratio(&self) -> Interval {
        match self {
            Self::Credits(credits) => stats::retention_interval(&credits.means, credits.design),
            Self::Continuous(test) => test.ratio(),
        }
    }

    /// Whether there are too few items for an interval.
    pub fn has_too_few_items(&self) -> bool {
        matches!(self, Self::Continuous(test) if test.has_too_few_items())
    }

    pub fn p_value(&self) -> f64 {
        match self {
            Self::Credits(credits) => match credits.design {
                Design::Fixed => stats::sign_flip_p(&credits.means, credits.steps),
                Design::Stopped => stats::anytime_p(&credits.means),
                Design::Benchmark(noise) => noise.p_value(&credits.means),
            },
            Self::Continuous(test) => test.p_value(),
        }
    }
}

impl Credits {
    fn new(items: &[PairedItem], scope: IntervalScope, is_partial: bool) -> Self {
        let weights = items
            .iter()
            .flat_map(|item| item.baseline)
            .map(|mark| mark.value.total.1);
        let heaviest = weights.clone().fold(1.0, f64::max);
        let attempts_of = |items: &[PairedItem]| {
            let attempts = items.iter().flat_map(PairedItem::attempts);
            Vec::from_iter(attempts.map(|(baseline, other)| {
                (
                    baseline.value.total.0 / heaviest,
                    other.value.total.0 / heaviest,
                )
            }))
        };
        let (mut means, mut noise) = (Vec::new(), Noise::default());
        for alike in items.chunk_by(|a, b| {
            (a.baseline.len(), a.layout_deviation) == (b.baseline.len(), b.layout_deviation)
        }) {
            let (attempts, repeats, start) =
                (attempts_of(alike), alike[0].baseline.len(), means.len());
            means.extend(attempts.chunks(repeats).map(stats::mean_pair));
            match alike[0].layout_deviation {
                Some(deviation) => noise.add_greedy(&means[start..], deviation * deviation),
                None => noise.add_sampled(&attempts, repeats),
            }
        }
        let repeats = items
            .iter()
            .map(|item| item.baseline.len())
            .max()
            .unwrap_or(1);
        Self {
            means,
            attempts: attempts_of(items),
            design: match scope {
                _ if is_partial => Design::Stopped,
                IntervalScope::Task => Design::Fixed,
                IntervalScope::Benchmark => Design::Benchmark(noise),
            },
            full_credit: stats::mean(weights) / heaviest,
            steps: (repeats as f64 * heaviest) as u32,
        }
    }
}

fn ratio_test(items: &[PairedItem], scores: &Scores, scope: IntervalScope) -> RatioTest {
    let variances: Option<Vec<_>> = items
        .iter()
        .map(|item| Some(item.layout_deviation?.powi(2)))
        .collect();
    let chance = match (scope, variances) {
        (IntervalScope::Benchmark, Some(variances)) => {
            Chance::Layout(variances.iter().sum::<f64>().sqrt() / items.len() as f64)
        }
        (IntervalScope::Benchmark, None) if items.iter().all(PairedItem::is_sampled) => {
            Chance::Sampling(items.iter().map(|item| item.baseline.len()).collect())
        }
        _ => Chance::Items,
    };
    let units = |marks: &[AttemptScore]| {
        let size = if matches!(chance, Chance::Sampling(_)) {
            1
        } else {
            marks.len()
        };
        Vec::from_iter(
            marks
                .chunks(size)
                .map(|unit| Value::sum(unit.iter().map(|mark| &mark.value))),
        )
    };
    let baseline = Vec::from_iter(items.iter().flat_map(|item| units(item.baseline)));
    let other = Vec::from_iter(items.iter().flat_map(|item| units(item.other)));
    let is_divergence = !Metric(scores.metric).has_retention();
    RatioTest::new(
        scores.average.of(&baseline),
        scores.average.of(&other),
        chance,
        is_divergence,
    )
}
