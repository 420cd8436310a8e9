//! An eval's metrics, and what each verdict adds to one.

use std::f64::consts::LN_2;

use super::Grading;
use crate::schema::{Graded, Metric};
use crate::stats::{Statistic, Total};

/// What one attempt adds to a metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    /// A sum, and what it is to be divided by.
    pub total: Total,
    /// For a quantile.
    tokens: Box<[f32]>,
}

/// How values become a figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Average {
    /// A mean of credits from 0 to 1, most of which are one of the two.
    Credit,
    Mean,
    /// The exponential of a mean.
    Geometric,
    Quantile(f64),
}

impl Grading {
    /// The headline first.
    pub fn metrics(self) -> Vec<&'static str> {
        match self {
            Self::Responses(grader) => [grader.metric()]
                .into_iter()
                .chain(grader.metrics().iter().map(|metric| metric.name()))
                .collect(),
            Self::Options { .. } => vec![
                "accuracy",
                "accuracy_norm",
                "expected_accuracy",
                "bits_per_byte",
            ],
            Self::Text {
                has_baseline: false,
            } => vec!["perplexity", "bits_per_byte"],
            Self::Text { has_baseline: true } => vec![
                "perplexity",
                "bits_per_byte",
                "kl",
                "kl_median",
                "kl_p99",
                "top_agreement",
            ],
        }
    }

    pub fn headline(self) -> &'static str {
        self.metrics()[0]
    }

    pub fn average(self, metric: &str) -> Average {
        match (self, metric) {
            (Self::Text { .. }, "perplexity") => Average::Geometric,
            (Self::Text { .. }, "kl_median") => Average::Quantile(0.5),
            (Self::Text { .. }, "kl_p99") => Average::Quantile(0.99),
            (
                _,
                "accuracy_norm" | "lenient_score" | "prompt_strict" | "instruction_loose"
                | "instruction_strict",
            ) => Average::Credit,
            _ if metric == self.headline() => Average::Credit,
            _ => Average::Mean,
        }
    }

    /// `metric` must be one of [`Self::metrics`].
    pub fn value(self, metric: &str, graded: &Graded) -> Value {
        let (verdict, tokens) = (&graded.verdict, f64::from(graded.token_count));
        let stored = |name: &str| verdict.metrics.get(name).copied().unwrap_or(0.0);
        let total = match (self, metric) {
            (Self::Text { .. }, "perplexity") => (stored("nats"), tokens),
            (Self::Text { .. }, "bits_per_byte") => {
                (stored("nats") / LN_2, stored("bytes").max(1.0))
            }
            (Self::Text { .. }, "top_agreement") => (stored("same_top"), tokens),
            (Self::Text { .. }, _) => {
                (graded.token_kl.iter().copied().map(f64::from).sum(), tokens)
            }
            (Self::Responses(grader), _) => {
                match grader.metrics().iter().find(|own| own.name() == metric) {
                    Some(own) => own
                        .values(verdict)
                        .iter()
                        .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0)),
                    None => (verdict.score, 1.0),
                }
            }
            (Self::Options { .. }, "accuracy") => (verdict.score, 1.0),
            (Self::Options { .. }, _) => (stored(metric), 1.0),
        };
        let is_quantile = matches!((self, metric), (Self::Text { .. }, "kl_median" | "kl_p99"));
        Value {
            total,
            tokens: if is_quantile {
                graded.token_kl[..].into()
            } else {
                Box::default()
            },
        }
    }
}

impl Value {
    pub fn credit(graded: &Graded) -> Self {
        Self {
            total: (graded.verdict.score, 1.0),
            tokens: Box::default(),
        }
    }

    /// Turns a value of a metric of closeness into that of the reference itself.
    pub fn make_reference(&mut self, metric: &str) {
        let is_agreement = !Metric(metric).is_lower_better();
        self.total.0 = if is_agreement { self.total.1 } else { 0.0 };
        self.tokens.fill(0.0);
    }

    /// Of an item's attempts together.
    pub fn sum<'v>(values: impl IntoIterator<Item = &'v Self>) -> Self {
        let (mut total, mut tokens) = ((0.0, 0.0), Vec::new());
        for value in values {
            total = (total.0 + value.total.0, total.1 + value.total.1);
            tokens.extend_from_slice(&value.tokens);
        }
        Self {
            total,
            tokens: tokens.into(),
        }
    }
}

impl Average {
    /// Each value is a unit of the statistic's interval.
    pub fn of(self, values: &[Value]) -> Statistic {
        let ratio = || Statistic::ratio(&Vec::from_iter(values.iter().map(|value| value.total)));
        match self {
            Self::Credit | Self::Mean => ratio(),
            Self::Geometric => ratio().exp(),
            Self::Quantile(share) => Statistic::quantile(
                &Vec::from_iter(values.iter().map(|value| &*value.tokens)),
                share,
            ),
        }
    }
}
