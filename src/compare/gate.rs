//! The release gate.

use super::Question;
use super::evidence::Evidence;
use super::scores::Scores;
use crate::schema::{Decision, Gate, Graded, Metric, Protocol};
use crate::stats::{self, Bar, Interval, Pair, SequentialTest, Side};

impl Gate {
    pub(crate) fn sequential_test(self) -> SequentialTest {
        SequentialTest::new(self.bar())
    }

    pub(super) fn bar(self) -> Bar {
        match self {
            Self::MinRetention(share) => Bar::Retention(share),
            Self::MaxDrop(drop) => Bar::Difference(-drop),
        }
    }

    /// The gate's value, and the interval that must clear it. More is better in both.
    pub(super) fn held_against(self, evidence: &Evidence, metric: Metric) -> (f64, Interval) {
        match self {
            Self::MinRetention(share) => (share, retention(evidence, metric)),
            Self::MaxDrop(drop) => (-drop, gain(evidence.difference(), metric)),
        }
    }

    pub(super) fn decide(self, evidence: &Evidence, metric: Metric) -> Decision {
        let (bar, interval) = self.held_against(evidence, metric);
        if interval.high < bar {
            Decision::Fail
        } else if interval.low >= bar && !is_empty(evidence) && !evidence.has_too_few_items() {
            Decision::Pass
        } else {
            Decision::Undecided
        }
    }
}

/// Where neither side earns anything, an artifact that has lost everything looks the same.
pub(super) fn is_empty(evidence: &Evidence) -> bool {
    matches!(evidence, Evidence::Credits(_)) && evidence.scores() == (0.0, 0.0)
}

/// Where lower is better, it is the baseline's figure over the artifact's.
pub(super) fn retention(evidence: &Evidence, metric: Metric) -> Interval {
    match evidence.ratio() {
        _ if !metric.has_retention() => Interval {
            low: 0.0,
            high: f64::INFINITY,
        },
        ratio if metric.is_lower_better() => Interval {
            low: ratio.high.recip(),
            high: ratio.low.recip(),
        },
        ratio => ratio,
    }
}

/// A difference with the sign that makes more better.
pub(super) fn gain(difference: Interval, metric: Metric) -> Interval {
    if metric.is_lower_better() {
        Interval {
            low: -difference.high,
            high: -difference.low,
        }
    } else {
        difference
    }
}

/// What a comparison will say of two finished evals of `protocol`, by the baseline's verdicts and
/// the artifact's. `None` if it says nothing of them.
pub fn decide_in_full(
    question: &Question,
    protocol: &Protocol,
    verdicts: [&[Graded]; 2],
) -> Option<Decision> {
    let metric = question.metric_of(protocol)?;
    let [baseline, other] = verdicts.map(|verdicts| Scores::of(protocol, verdicts, metric));
    let items = Vec::from_iter(baseline.paired(&other, &[]));
    Some(question.gate?.decide(
        &Evidence::new(&items, &other, question.scope, false),
        Metric(metric),
    ))
}

/// Whether an eval of `total_items` can stop: after how many items its gate was first settled, and
/// how (never `Undecided`).
///
/// `pairs` are the baseline's and the artifact's item means so far, in the order of the items'
/// ids, with none left out. It may be asked after every item, and later items never change its
/// answer. The last item settles nothing early: a finished eval has the stronger fixed test.
pub fn decide_early(gate: Gate, pairs: &[Pair], total_items: usize) -> Option<(usize, Decision)> {
    let (items, side) = stats::first_settled(pairs, gate.bar())?;
    (items < total_items).then_some((items, Decision::of_side(side)))
}

impl Decision {
    pub(crate) fn of_side(side: Side) -> Self {
        match side {
            Side::Above => Self::Pass,
            Side::Below => Self::Fail,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_settled_gate_stays_settled_and_the_last_item_is_not_early() {
        let gate = Gate::MinRetention(0.9);
        let mut pairs = vec![(1.0, 0.0); 20];
        let (items, decision) = decide_early(gate, &pairs, 500).unwrap();
        assert_eq!(decision, Decision::Fail);
        assert_eq!(decide_early(gate, &pairs[..items - 1], 500), None);
        assert_eq!(decide_early(gate, &pairs[..items], items), None);
        pairs.extend([(0.0, 1.0); 400]);
        assert_eq!(
            decide_early(gate, &pairs, 500),
            Some((items, Decision::Fail))
        );
    }

    #[test]
    fn an_unharmed_artifact_passes_a_loose_gate_early() {
        let settled = decide_early(Gate::MaxDrop(0.1), &[(0.6, 0.6); 100], 500);
        assert!(
            matches!(settled, Some((30..60, Decision::Pass))),
            "{settled:?}"
        );
    }
}
