//! Intervals for figures that have no bounds and may be skewed, such as a perplexity or a KL.
//!
//! `verify` recomputes stored intervals bit for bit, so they use only operations that IEEE 754
//! rounds exactly, and `libm`.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{Interval, Total, Z};

/// A figure, and each item's part in its error to first order (the delta method).
#[derive(Clone, Debug)]
pub struct Statistic {
    pub value: f64,
    /// These add up to 0.
    influences: Vec<f64>,
}

/// How an estimate errs.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub standard_error: f64,
    /// The items' skewness over the root of their number.
    skew: f64,
    degrees_of_freedom: f64,
}

impl Statistic {
    /// `Σ sum / Σ count`.
    pub fn ratio(totals: &[Total]) -> Self {
        let count: f64 = totals.iter().map(|total| total.1).sum();
        let value = totals.iter().map(|total| total.0).sum::<f64>() / count;
        Self {
            value,
            influences: totals
                .iter()
                .map(|total| (total.0 - value * total.1) / count)
                .collect(),
        }
    }

    /// A quantile of all the items' values, by nearest rank. Its error is that of the share of
    /// values up to it, times the slope of the sorted values there (Woodruff 1952, JASA 47:635).
    pub fn quantile(items: &[&[f32]], share: f64) -> Self {
        let mut sorted = items.concat();
        sorted.sort_unstable_by(f32::total_cmp);
        let at = |share| super::tokens::nearest_rank(&sorted, share);
        let (value, reach) = (at(share), f64::min(0.05, (1.0 - share) * 0.75));
        let above = |values: &&[f32]| {
            (
                values.iter().filter(|&&v| f64::from(v) > value).count() as f64,
                values.len() as f64,
            )
        };
        let shares = Self::ratio(&Vec::from_iter(items.iter().map(above)));
        shares.mapped(
            value,
            (at(share + reach) - at(share - reach)) / (2.0 * reach),
        )
    }

    /// It stays finite, so that a broken model's perplexity can be stored.
    pub fn exp(self) -> Self {
        let value = exp(self.value);
        self.mapped(value, value)
    }

    pub fn ln(self) -> Self {
        let value = self.value;
        self.mapped(libm::log(value), value.recip())
    }

    pub fn plus(&self, term: f64) -> Self {
        self.clone().mapped(self.value + term, 1.0)
    }

    pub fn times(&self, factor: f64) -> Self {
        self.clone().mapped(self.value * factor, factor)
    }

    /// How many items, or attempts, it is a figure of.
    pub fn units(&self) -> usize {
        self.influences.len()
    }

    /// Whether every item gives the same figure.
    pub fn is_constant(&self) -> bool {
        self.influences.iter().all(|&influence| influence == 0.0)
    }

    fn mapped(mut self, value: f64, slope: f64) -> Self {
        self.influences
            .iter_mut()
            .for_each(|influence| *influence *= slope);
        Self { value, ..self }
    }

    /// The paired difference: both must be of the same items.
    pub fn less(&self, other: &Self) -> Self {
        let influences = self.influences.iter().zip(&other.influences);
        Self {
            value: self.value - other.value,
            influences: influences.map(|(a, b)| a - b).collect(),
        }
    }

    /// For a figure over attempts, so many at each item: the part of its error that other attempts
    /// at the same items would change. A single attempt keeps all of its own.
    pub fn within_items(mut self, repeats: impl IntoIterator<Item = usize>) -> Self {
        let mut rest = &mut self.influences[..];
        for item in repeats
            .into_iter()
            .map_while(|count| rest.split_off_mut(..count))
            .filter(|item| item.len() > 1)
        {
            let (center, count) = (super::mean(item.iter().copied()), item.len() as f64);
            item.iter_mut().for_each(|influence| {
                *influence = (*influence - center) * (count / (count - 1.0)).sqrt()
            });
        }
        self
    }

    /// Heavy tails make the variance itself uncertain, which Satterthwaite's degrees of freedom
    /// allow for (1946, Biometrics Bulletin 2:110). One item has an infinite standard error.
    pub fn spread(&self) -> Spread {
        let n = self.influences.len() as f64;
        let largest = self
            .influences
            .iter()
            .fold(0.0_f64, |largest, u| largest.max(u.abs()));
        let mut spread = Spread {
            standard_error: if n < 2.0 { f64::INFINITY } else { 0.0 },
            skew: 0.0,
            degrees_of_freedom: (n - 1.0).max(1.0),
        };
        if n < 2.0 || largest == 0.0 {
            return spread;
        }
        let moment = |power: fn(f64) -> f64| {
            self.influences
                .iter()
                .map(|u| power(u / largest))
                .sum::<f64>()
                / n
        };
        let (second, third, fourth) = (
            moment(|u| u * u),
            moment(|u| u * u * u),
            moment(|u| u * u * u * u),
        );
        spread.standard_error = largest * n * (second / (n - 1.0)).sqrt();
        if n > 2.0 {
            spread.skew = third / (second * second.sqrt()) * (n - 1.0).sqrt() / (n - 2.0);
            let from_kurtosis = 2.0 * n / (fourth / (second * second) - (n - 3.0) / (n - 1.0));
            spread.degrees_of_freedom = from_kurtosis.min(n - 1.0);
        }
        spread
    }
}

pub fn exp(logarithm: f64) -> f64 {
    libm::exp(logarithm.min(200.0))
}

impl Spread {
    /// Normal errors of a size that is known beforehand.
    pub fn known(standard_error: f64) -> Self {
        Self {
            standard_error,
            skew: 0.0,
            degrees_of_freedom: 1e6,
        }
    }

    /// Student's interval, with the arm on the side of the long tail lengthened by twice the
    /// Cornish-Fisher term for skewness (Johnson 1978, JASA 73:536): a sample understates it.
    pub fn interval(self, value: f64) -> Interval {
        let t = student(self.degrees_of_freedom);
        let arm = |skew: f64| self.standard_error * (t + skew.max(0.0) * (2.0 * t * t + 1.0) / 3.0);
        Interval {
            low: value - arm(-self.skew),
            high: value + arm(self.skew),
        }
    }

    /// Two-sided, of no difference: the level at which the interval reaches 0.
    pub fn p_value(self, difference: f64) -> f64 {
        if difference == 0.0 || self.standard_error == 0.0 {
            return f64::from(difference == 0.0);
        }
        let skew = (-difference.signum() * self.skew).max(0.0) / 3.0;
        let distance = (difference.abs() / self.standard_error - skew).max(0.0);
        let t = 2.0 * distance / (1.0 + (1.0 + 8.0 * skew * distance).sqrt());
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom)
            .map_or(1.0, |student| (2.0 * student.sf(t)).min(1.0))
    }
}

/// The 97.5th percentile of Student's t, by Fisher's series (Abramowitz and Stegun, 26.7.5).
fn student(degrees_of_freedom: f64) -> f64 {
    if degrees_of_freedom < 1.5 {
        return 12.706;
    }
    let square = Z * Z;
    let terms = [
        ((((79.0 * square + 776.0) * square + 1482.0) * square - 1920.0) * square - 945.0)
            / 92160.0,
        (((3.0 * square + 19.0) * square + 17.0) * square - 15.0) / 384.0,
        ((5.0 * square + 16.0) * square + 3.0) / 96.0,
        (square + 1.0) / 4.0,
        1.0,
    ];
    Z * terms
        .into_iter()
        .fold(0.0, |sum, term| sum / degrees_of_freedom + term)
}

#[cfg(test)]
mod tests {
    use super::super::simulation::Luck;
    use super::*;

    fn mean_of(values: impl Iterator<Item = f64>) -> Statistic {
        Statistic::ratio(&Vec::from_iter(values.map(|value| (value, 1.0))))
    }

    fn covers(statistic: &Statistic, truth: f64) -> bool {
        let interval = statistic.spread().interval(statistic.value);
        interval.low <= truth && truth <= interval.high
    }

    #[test]
    fn symmetric_values_give_students_interval_and_test() {
        let statistic = mean_of((1..=5).map(f64::from));
        let (spread, arm) = (statistic.spread(), 2.776_445 * 0.5_f64.sqrt());
        assert!((spread.interval(3.0).high - 3.0 - arm).abs() < 1e-3);
        assert!((spread.p_value(arm) - 0.05).abs() < 1e-6);
    }

    #[test]
    fn the_test_rejects_where_the_interval_ends() {
        let spread = mean_of((1..40).map(|n| f64::from(n).powi(4))).spread();
        let Interval { low, high } = spread.interval(0.0);
        assert!(high > -1.1 * low);
        for end in [low, high] {
            assert!((spread.p_value(-end) - 0.05).abs() < 1e-4);
        }
    }

    #[test]
    fn means_differences_and_ratios_of_skewed_values_are_covered() {
        let mut luck = Luck::new(10);
        // Each case: how much the items' logarithms differ, and how many items there are.
        for (sigma, items) in [
            (0.3, 4),
            (0.3, 8),
            (0.5, 15),
            (0.5, 50),
            (1.0, 50),
            (1.0, 500),
            (1.5, 200),
            (1.5, 1000),
        ] {
            let mean = f64::exp((sigma * sigma + 0.09) / 2.0);
            let mut covered = [0; 3];
            for _ in 0..3000 {
                let scales = Vec::from_iter((0..items).map(|_| (sigma * luck.normal()).exp()));
                let [baseline, other] = [1.0, 1.3].map(|factor| {
                    mean_of(
                        scales
                            .iter()
                            .map(|scale| factor * scale * (0.3 * luck.normal()).exp()),
                    )
                });
                covered[0] += u32::from(covers(&baseline, mean));
                covered[1] += u32::from(covers(&other.less(&baseline), 0.3 * mean));
                covered[2] += u32::from(covers(&other.ln().less(&baseline.ln()), 1.3_f64.ln()));
            }
            println!(
                "σ {sigma}, {items} items: of 3000, covered mean, difference, ratio {covered:?}"
            );
            assert!(covered.iter().all(|&count| count >= 2820));
        }
    }

    #[test]
    fn quantiles_are_covered() {
        let mut luck = Luck::new(11);
        // Log-normal tokens, with a part of the variance that a window's tokens share.
        for (share, truth) in [(0.5, 1.0), (0.99, 2.326_348_f64.exp())] {
            let covered = luck.share_of(1000, |luck| {
                let mut window = || {
                    let own = 0.28 * luck.normal();
                    Vec::from_iter((0..255).map(|_| (own + 0.96 * luck.normal()).exp() as f32))
                };
                let windows = Vec::from_iter((0..20).map(|_| window()));
                covers(
                    &Statistic::quantile(&Vec::from_iter(windows.iter().map(Vec::as_slice)), share),
                    truth,
                )
            });
            println!("quantile {share}: covered {covered}");
            assert!(covered >= 0.94);
        }
    }
}
