//! One paired test for figures that are not credits, from which the p-value, the interval of the
//! difference and the interval of the ratio are all drawn, so that they cannot disagree.

use super::{Bar, Interval, Spread, Statistic, Z};

/// With fewer items, a 95% interval of such a figure covers the truth too rarely.
pub const FEWEST_ITEMS: usize = 5;
const SIGNIFICANCE: f64 = 0.05;
/// After `n` ties, up to this many items in `n` may still differ: −ln 0.025.
const UNSEEN_ITEMS: f64 = 3.689;

/// What would make the figures come out otherwise.
pub enum Chance {
    /// Other items.
    Items,
    /// Other attempts at the same items. The statistics' units are attempts, so many at each item.
    Sampling(Vec<usize>),
    /// Another layout of the batches, which gives the difference at most this standard error.
    Layout(f64),
}

/// The baseline's figure and an artifact's, on the same items. Neither is negative.
pub struct RatioTest {
    baseline: Statistic,
    other: Statistic,
    chance: Chance,
    /// Whether the test is on the logarithms, which suit skewed figures but cannot take a 0.
    is_logarithmic: bool,
    is_tied: bool,
}

impl RatioTest {
    /// `has_exact_zero` says that a figure of 0 is no accident of the sample, as for the KL
    /// divergence of a model from itself.
    pub fn new(
        baseline: Statistic,
        other: Statistic,
        chance: Chance,
        has_exact_zero: bool,
    ) -> Self {
        let is_tied = other.value == baseline.value && other.less(&baseline).is_constant();
        let are_positive = baseline.value > 0.0 && other.value > 0.0;
        Self {
            is_logarithmic: are_positive || has_exact_zero && !is_tied,
            is_tied,
            baseline,
            other,
            chance,
        }
    }

    /// The baseline's figure and the artifact's.
    pub fn values(&self) -> (f64, f64) {
        (self.baseline.value, self.other.value)
    }

    /// Whether there are too few items for any interval.
    pub fn has_too_few_items(&self) -> bool {
        !matches!(self.chance, Chance::Layout(_)) && self.other.units() < FEWEST_ITEMS
    }

    /// The two-sided p-value of no change.
    pub fn p_value(&self) -> f64 {
        self.p_value_at(Bar::Difference(0.0))
    }

    /// The differences that the test does not reject.
    pub fn difference(&self) -> Interval {
        let (baseline, other) = self.values();
        let Interval { low, high } = self.not_rejected(other - baseline, Bar::Difference);
        Interval {
            low: low.max(-baseline),
            high,
        }
    }

    /// The ratios of the artifact's figure to the baseline's that the test does not reject.
    pub fn ratio(&self) -> Interval {
        let (baseline, other) = self.values();
        let (low, high) = if baseline <= 0.0 {
            (0.0, f64::INFINITY)
        } else if other <= 0.0 {
            (0.0, 1.0 + self.difference().high / baseline)
        } else {
            let logarithms =
                self.not_rejected((other / baseline).ln(), |it| Bar::Retention(it.exp()));
            (logarithms.low.exp(), logarithms.high.exp())
        };
        Interval { low, high }
    }

    fn not_rejected(&self, estimate: f64, bar: impl Fn(f64) -> Bar) -> Interval {
        let end = |direction: f64| {
            if self.has_too_few_items() {
                return direction * f64::INFINITY;
            }
            let is_kept =
                |arm: f64| self.p_value_at(bar(estimate + direction * arm)) >= SIGNIFICANCE;
            let (mut kept, mut rejected) = (0.0, estimate.abs().max(1e-3));
            while is_kept(rejected) {
                (kept, rejected) = (rejected, 4.0 * rejected);
                if rejected > 1e100 {
                    return direction * f64::INFINITY;
                }
            }
            for _ in 0..48 {
                let middle = f64::midpoint(kept, rejected);
                *(if is_kept(middle) {
                    &mut kept
                } else {
                    &mut rejected
                }) = middle;
            }
            estimate + direction * kept
        };
        Interval {
            low: end(-1.0),
            high: end(1.0),
        }
    }

    /// The p-value of the claim that the artifact's figure lies exactly at `bar`.
    fn p_value_at(&self, bar: Bar) -> f64 {
        if self.has_too_few_items() {
            return 1.0;
        }
        // A difference is added to the side that it keeps positive.
        let (baseline, other) = match bar {
            Bar::Retention(ratio) => (self.baseline.times(ratio), self.other.clone()),
            Bar::Difference(difference) => (
                self.baseline.plus(difference.max(0.0)),
                self.other.plus((-difference).max(0.0)),
            ),
        };
        if !self.is_logarithmic {
            return self.p_value_of(other.less(&baseline), 1.0);
        }
        let unit = baseline.value.max(other.value);
        if baseline.value.min(other.value) <= 0.0 || unit.is_infinite() {
            return 0.0;
        }
        self.p_value_of(other.ln().less(&baseline.ln()), unit)
    }

    /// A step of 1 in `distance` is a step of `unit` in the metric.
    fn p_value_of(&self, distance: Statistic, unit: f64) -> f64 {
        let (value, units) = (distance.value, distance.units());
        let spread = match &self.chance {
            // The items that were seen have no spread, which says little of those that were not.
            Chance::Items if self.is_tied => Spread::known(UNSEEN_ITEMS / units as f64 / Z),
            _ if self.is_tied => Spread::known(0.0),
            Chance::Items => distance.spread(),
            Chance::Sampling(repeats) => distance.within_items(repeats.iter().copied()).spread(),
            Chance::Layout(error) => match distance.spread() {
                seen if units >= FEWEST_ITEMS && seen.standard_error <= error / unit => seen,
                _ => Spread::known(error / unit),
            },
        };
        spread.p_value(value)
    }
}

#[cfg(test)]
mod tests {
    use super::super::simulation::Luck;
    use super::*;

    fn test_of(pairs: &[(f64, f64)]) -> RatioTest {
        let mean = |of: fn(&(f64, f64)) -> f64| {
            Statistic::ratio(&Vec::from_iter(pairs.iter().map(|pair| (of(pair), 1.0))))
        };
        RatioTest::new(mean(|it| it.0), mean(|it| it.1), Chance::Items, true)
    }

    /// Log-normal items, on which the artifact's figure is 1.3 times the baseline's.
    fn skewed_pairs(luck: &mut Luck, sigma: f64, items: usize) -> Vec<(f64, f64)> {
        let pair = |_| {
            let scale = (sigma * luck.normal()).exp();
            [1.0, 1.3]
                .map(|factor| factor * scale * (0.3 * luck.normal()).exp())
                .into()
        };
        (0..items).map(pair).collect()
    }

    fn has(interval: Interval, value: f64) -> bool {
        (interval.low..=interval.high).contains(&value)
    }

    #[test]
    fn both_intervals_cover_the_truth_and_agree_with_the_p_value() {
        let mut luck = Luck::new(10);
        for (sigma, items) in [(0.3, 5), (0.3, 8), (0.5, 15), (1.0, 50), (1.5, 200)] {
            let mean = f64::exp((sigma * sigma + 0.09) / 2.0);
            let mut covered = [0; 2];
            for _ in 0..1000 {
                let test = test_of(&skewed_pairs(&mut luck, sigma, items));
                let (difference, ratio) = (test.difference(), test.ratio());
                let is_no_change = test.p_value() >= SIGNIFICANCE;
                assert_eq!([has(difference, 0.0), has(ratio, 1.0)], [is_no_change; 2]);
                assert!(difference.low >= -test.values().0);
                covered[0] += u32::from(has(difference, 0.3 * mean));
                covered[1] += u32::from(has(ratio, 1.3));
            }
            println!("σ {sigma}, {items} items: of 1000, covered difference, ratio {covered:?}");
            assert!(covered.iter().all(|&count| count >= 940));
        }
    }

    #[test]
    fn a_divergence_from_zero_has_a_positive_interval_that_covers_it() {
        let mut luck = Luck::new(12);
        for (sigma, items) in [(0.3, 5), (0.5, 7), (1.0, 50)] {
            let covered = luck.share_of(1000, |luck| {
                let pairs =
                    Vec::from_iter((0..items).map(|_| (0.0, (sigma * luck.normal()).exp())));
                let interval = test_of(&pairs).difference();
                assert!(interval.low > 0.0 && interval.high.is_finite());
                has(interval, f64::exp(sigma * sigma / 2.0))
            });
            println!("σ {sigma}, {items} items: covered {covered}");
            assert!(covered >= 0.94);
        }
    }

    #[test]
    fn too_few_items_show_nothing() {
        let test = test_of(&[(20.0, 60.0), (21.0, 63.1), (19.0, 57.1), (22.0, 65.9)]);
        assert_eq!(test.p_value(), 1.0);
        assert_eq!((test.ratio().low, test.ratio().high), (0.0, f64::INFINITY));
    }

    #[test]
    fn ties_leave_room_for_items_that_were_not_seen() {
        let ties = |count| Vec::from_iter((0..count).map(|n| (f64::from(n + 9), f64::from(n + 9))));
        assert!(has(test_of(&ties(7)).ratio(), 0.6));
        assert!(!has(test_of(&ties(400)).ratio(), 0.99));
        assert!(has(test_of(&[(0.0, 0.0); 7]).difference(), 0.5));
    }
}
