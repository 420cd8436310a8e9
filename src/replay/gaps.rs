//! How far stored log-probabilities are from those that are computed again.

use crate::stats;

/// For each token, the stored log-probability less the new one.
#[derive(Default)]
pub struct Gaps(Vec<f64>);

impl Gaps {
    pub fn between<'a>(pairs: impl IntoIterator<Item = (&'a f32, &'a f32)>) -> Self {
        let gaps = pairs.into_iter().map(|(stored, again)| stored - again);
        Self(gaps.map(f64::from).collect())
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn tokens(&self) -> usize {
        self.0.len()
    }

    /// Above 0 where the stored numbers fit the text better.
    pub fn bias(&self) -> f64 {
        stats::mean(self.0.iter().copied())
    }

    pub fn mean_size(&self) -> f64 {
        stats::mean(self.0.iter().map(|gap| gap.abs()))
    }

    pub fn root_mean_square(&self) -> f64 {
        stats::mean(self.0.iter().map(|gap| gap * gap)).sqrt()
    }

    pub fn largest(&self) -> f64 {
        self.0.iter().map(|gap| gap.abs()).fold(0.0, f64::max)
    }
}
