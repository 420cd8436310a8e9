//! Intervals and paired tests: pure functions, with the item as the unit.

mod benchmark;
mod continuous;
#[cfg_attr(not(feature = "engine"), expect(dead_code))]
mod distribution;
mod margin;
mod outlook;
mod p_value;
mod paired;
mod ratio_test;
mod score;
mod sequential;
#[cfg(test)]
mod simulation;
mod tokens;

use serde::Serialize;

pub use benchmark::Noise;
pub use continuous::{Spread, Statistic, exp};
#[cfg(feature = "engine")]
pub use distribution::Divergence;
pub use distribution::{Distribution, Softmax};
pub use margin::{Bar, Side};
pub use outlook::{
    copy_passes, fewest, items_to_decide, repeats_to_decide, repeats_to_decide_benchmark,
    sampling_variance, smallest_visible_loss,
};
pub use p_value::{holm, sign_flip_p};
pub use paired::{Design, difference_interval, retention_interval};
pub use ratio_test::{Chance, FEWEST_ITEMS, RatioTest};
pub use score::score_interval;
pub use sequential::{SequentialTest, anytime_p, first_settled};
pub use tokens::{Estimate, Total, token_mean, token_quantiles, token_share};

/// The 97.5th percentile of the standard normal distribution.
const Z: f64 = 1.959_963_984_540_054;

/// The baseline's credit and an artifact's, each from 0 to 1, on one item or attempt.
pub type Pair = (f64, f64);

/// A two-sided 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// The arithmetic mean; 0 for no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let add = |(sum, count), value| (sum + value, count + 1.0);
    let (sum, count) = values.into_iter().fold((0.0, 0.0), add);
    sum / f64::max(count, 1.0)
}

/// Ten decimals: a spreadsheet keeps them all, and 0.3 does not read 0.30000000000000004.
pub fn round(value: f64) -> f64 {
    // Adding 0 turns −0 into 0.
    (value * 1e10).round() / 1e10 + 0.0
}

/// The baseline's mean and the artifact's.
pub fn mean_pair(pairs: &[Pair]) -> Pair {
    (
        mean(pairs.iter().map(|pair| pair.0)),
        mean(pairs.iter().map(|pair| pair.1)),
    )
}

/// `Σ(x − x̄)² / (n − 1)`; 0 for fewer than two values.
fn variance(values: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    let (center, count) = (mean(values.clone()), values.len().max(2));
    values.map(|value| (value - center).powi(2)).sum::<f64>() / (count - 1) as f64
}
