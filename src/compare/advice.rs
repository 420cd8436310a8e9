//! What to do about a gate that is undecided.

use serde::Serialize;

use super::evidence::{Credits, Evidence};
use super::scores::PairedItem;
use super::{ComparisonRow, IntervalScope};
use crate::render::number::significant;
use crate::schema::{Gate, Metric};
use crate::stats::{self, Bar, Design, FEWEST_ITEMS};

/// The forecasts suppose that the scores stay as they are.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Advice {
    /// The repeats in all that would decide the gate; `None` if none would.
    pub repeats_to_decide: Option<u32>,
    /// The items in all that would decide it with the present repeats.
    pub items_to_decide: Option<u32>,
    /// The same for people to read.
    pub advice: Option<String>,
}

const LAYOUT_DECIDES: &str = "It is nearer to the bar than batch layout alone can move it, and repeats are all alike; loosen the gate, or gate a sharper --metric.";

impl Advice {
    /// `row` is undecided, and `items` are its own.
    pub fn new(gate: Gate, row: &ComparisonRow, evidence: &Evidence, items: &[PairedItem]) -> Self {
        let is_sampled = items.iter().any(PairedItem::is_sampled);
        match evidence {
            _ if super::gate::is_empty(evidence) => Self::in_words(format!(
                "Neither side scores anything, so no loss could show{}",
                if row.truncated > 0.5 {
                    "; most attempts were truncated, so raise max_tokens."
                } else {
                    "; choose a set that the baseline can answer."
                }
            )),
            _ if row.has_too_few_items => Self::in_words(format!(
                "An interval takes at least {FEWEST_ITEMS} items, and it has {}; raise the limit, or give a longer text.",
                row.items
            )),
            _ if row.partial => Self::in_words(
                "It was stopped early; run it without --until-decided to score every item.",
            ),
            _ if row.scope == IntervalScope::Benchmark && !is_sampled => {
                Self::in_words(LAYOUT_DECIDES)
            }
            Evidence::Credits(credits) => Self::for_credits(gate, row, credits, items),
            Evidence::Continuous(_) => Self::for_continuous(gate, row, evidence),
        }
    }

    pub fn for_hidden_cache() -> Self {
        Self::in_words(
            "Burette 0.1.0 measured this KL from a baseline with the same quantized KV cache, which hides what the cache loses; score it again in a new folder.",
        )
    }

    fn in_words(advice: impl Into<String>) -> Self {
        Self {
            advice: Some(advice.into()),
            ..Self::default()
        }
    }

    /// An interval's arms shrink with the root of the number of its units.
    fn for_continuous(gate: Gate, row: &ComparisonRow, evidence: &Evidence) -> Self {
        let metric = Metric(row.metric);
        let (bar, interval) = gate.held_against(evidence, metric);
        let estimate = match gate {
            Gate::MinRetention(_) => row.retention.unwrap_or(f64::NAN),
            Gate::MaxDrop(_) if metric.is_lower_better() => -row.difference,
            Gate::MaxDrop(_) => row.difference,
        };
        let end = if estimate >= bar {
            interval.low
        } else {
            interval.high
        };
        let times =
            Some(((end - estimate) / (bar - estimate)).powi(2)).filter(|times| *times < 1e4);
        let is_task = row.scope == IntervalScope::Task;
        let (units, name) = if is_task {
            (row.items, "items")
        } else {
            (row.attempts / row.items, "repeats")
        };
        let total = times.map(|times| (times * units as f64).ceil() as u32);
        let forecast = total.map_or(
            format!("No number of {name} is likely to decide it."),
            |total| format!("If the scores hold, about {total} {name} would decide it."),
        );
        Self {
            repeats_to_decide: total.filter(|_| !is_task),
            items_to_decide: total.filter(|_| is_task),
            advice: Some(format!(
                "The smallest loss this run could have seen is {}. {forecast}",
                significant(row.smallest_visible_loss)
            )),
        }
    }

    fn for_credits(
        gate: Gate,
        row: &ComparisonRow,
        credits: &Credits,
        items: &[PairedItem],
    ) -> Self {
        let Credits {
            means, attempts, ..
        } = credits;
        let bar = match gate.bar() {
            Bar::Difference(difference) => Bar::Difference(difference * credits.full_credit),
            bar => bar,
        };
        let repeats = (row.attempts / row.items) as u32;
        let is_sampled = items.iter().all(PairedItem::is_sampled);
        let can_repeat = is_sampled
            && items
                .iter()
                .all(|item| item.other.len() == repeats as usize);
        let noise = stats::sampling_variance(attempts, repeats, bar);
        let (repeats_to_decide, items_to_decide) = match credits.design {
            Design::Benchmark(noise) => (
                stats::repeats_to_decide_benchmark(means, repeats, noise, bar),
                None,
            ),
            _ => (
                can_repeat
                    .then(|| stats::repeats_to_decide(means, repeats, noise, bar))
                    .flatten(),
                stats::items_to_decide(means, bar),
            ),
        };
        let smallest_visible_loss = row.smallest_visible_loss;
        let seen = format!(
            "The smallest loss this run could have seen is {smallest_visible_loss:.3}{}.",
            if smallest_visible_loss > row.baseline_score {
                ", which is more than the baseline's whole score"
            } else {
                ""
            }
        );
        let by_repeats = match repeats_to_decide {
            None if !is_sampled => {
                "No number of repeats would decide it, since they are all alike at temperature 0"
                    .into()
            }
            None => "No number of repeats would decide it on these items".into(),
            Some(total) => format!(
                "If the scores hold, {} {} more {} (--repeats {total}) would decide it",
                if noise.is_some() { "about" } else { "at least" },
                total - repeats,
                if total - repeats == 1 {
                    "repeat"
                } else {
                    "repeats"
                },
            ),
        };
        let by_items = match (items_to_decide, repeats_to_decide) {
            (Some(total), Some(_)) => format!(", and so would about {total} items."),
            (Some(total), None) => format!("; if the scores hold, about {total} items would."),
            (None, _) => ".".into(),
        };
        Self {
            repeats_to_decide,
            items_to_decide,
            advice: Some(format!("{seen} {by_repeats}{by_items}")),
        }
    }
}
