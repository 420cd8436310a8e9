//! How far stored tokens are from those drawn again, and how far is too far.
//! docs/audit.md has the measurements behind the limits.

use std::ops::AddAssign;

use serde::Serialize;

use crate::engine::sampler::{Sampler, are_finite};
use crate::schema::Generation;
use crate::util::hash::ItemId;

/// Noise shifts logits whatever the temperature, so margins are scaled to the one at which the
/// limits were measured.
const REFERENCE_TEMPERATURE: f64 = 0.6;

/// No honest token has a larger margin.
const TOKEN_LIMIT: f64 = 3.0;

/// The margins of n honest tokens add up to less than MEAN_LIMIT·n + SPREAD·√n + TOKEN_LIMIT.
const MEAN_LIMIT: f64 = 0.025;
const SPREAD: f64 = 0.15;

/// Another temperature moves few tokens far, but all of them one way. So tokens are also drawn
/// this many times hotter and colder, and neither may fit better by so many standard errors.
const TEMPERATURE_STEP: f64 = 1.2;
const STANDARD_ERRORS: f64 = 3.5;

/// Keeps the margin of an impossible token a number.
const CEILING: f64 = 100.0;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Margins {
    pub tokens: u64,
    /// How many were not the token drawn again.
    pub differing: u64,
    margin_sum: f64,
    largest_margin: f64,
    colder: Votes,
    hotter: Votes,
}

/// The tokens that only another temperature draws, and those that only the protocol's does.
#[derive(Clone, Copy, Debug, Default, Serialize)]
struct Votes {
    other: u64,
    own: u64,
}

impl Votes {
    fn cast(other: bool, own: bool) -> Self {
        Self {
            other: u64::from(other && !own),
            own: u64::from(own && !other),
        }
    }

    /// A sign test. Where noise decides nearly every dispute, a long run must not fail on a slight bias.
    fn favour_other(self) -> bool {
        let (other, own) = (self.other as f64, self.own as f64);
        other > 1.5 * own && other - own > STANDARD_ERRORS * (other + own).sqrt()
    }
}

/// Measures the tokens of attempts made under one protocol.
pub struct Gauge<'a> {
    pub(super) own: &'a Generation,
    colder: Generation,
    hotter: Generation,
    /// Turns a margin into the one that the limits are for.
    scale: f64,
}

impl<'a> Gauge<'a> {
    /// Margins are divided by `noise`, which is 1 where both passes round alike.
    pub fn new(own: &'a Generation, noise: f64) -> Self {
        let times = |factor| Generation {
            temperature: own.temperature * factor,
            ..own.clone()
        };
        // At temperature 0 a margin is in logits already.
        let to_logits = if own.temperature > 0.0 {
            own.temperature
        } else {
            1.0
        };
        Self {
            own,
            scale: to_logits / REFERENCE_TEMPERATURE / noise,
            colder: times(1.0 / TEMPERATURE_STEP),
            hotter: times(TEMPERATURE_STEP),
        }
    }

    pub fn measure(
        &self,
        (item, attempt): (ItemId, u32),
        history: [&[i32]; 2],
        logits: &[f32],
        stored: i32,
    ) -> Margins {
        let (sampler, position) = (Sampler::new(self.own, item, attempt), history[1].len());
        let is_finite = are_finite(logits);
        let are_alike = are_all_alike(logits);
        let logits = &*sampler.penalized(logits, history);
        let mut check = sampler.check(position, logits, stored);
        // No token is drawn from logits that are not finite, and among equal ones any would be a near miss.
        if !is_finite || are_alike && check.drawn != stored {
            check.margin = f64::INFINITY;
        }
        let votes = |other| {
            Votes::cast(
                Sampler::new(other, item, attempt).draw(position, logits) == stored,
                check.drawn == stored,
            )
        };
        let margin = (check.margin * self.scale).min(CEILING);
        Margins {
            tokens: 1,
            differing: u64::from(check.drawn != stored),
            margin_sum: margin,
            largest_margin: margin,
            colder: votes(&self.colder),
            hotter: votes(&self.hotter),
        }
    }
}

/// An overflow leaves logits that are not finite or, once a norm has divided by infinity, all alike.
pub(super) fn is_ruined(logits: &[f32]) -> bool {
    !are_finite(logits) || are_all_alike(logits)
}

fn are_all_alike(logits: &[f32]) -> bool {
    logits.iter().all(|logit| (logit - logits[0]).abs() < 1e-3)
}

impl AddAssign for Margins {
    fn add_assign(&mut self, more: Self) {
        self.tokens += more.tokens;
        self.differing += more.differing;
        self.margin_sum += more.margin_sum;
        self.largest_margin = self.largest_margin.max(more.largest_margin);
        for (votes, more) in [
            (&mut self.colder, more.colder),
            (&mut self.hotter, more.hotter),
        ] {
            votes.other += more.other;
            votes.own += more.own;
        }
    }
}

/// What is wrong, what was expected and what was found.
pub type Excess = (&'static str, String, String);

impl Margins {
    pub fn mean(&self) -> f64 {
        self.margin_sum / self.tokens.max(1) as f64
    }

    pub fn mean_limit(&self) -> f64 {
        let tokens = self.tokens.max(1) as f64;
        MEAN_LIMIT + SPREAD / tokens.sqrt() + TOKEN_LIMIT / tokens
    }

    pub fn largest(&self) -> f64 {
        self.largest_margin
    }

    pub fn excess_of_one_token(&self) -> Option<Excess> {
        (self.largest_margin > TOKEN_LIMIT).then(|| {
            let expected = format!("a margin of at most {TOKEN_LIMIT}");
            (
                "is not one that the artifact and sampler draw",
                expected,
                format!("{:.2}", self.largest_margin),
            )
        })
    }

    pub fn excess_of_all(&self) -> Option<Excess> {
        if self.mean() > self.mean_limit() {
            let expected = format!(
                "a mean margin of at most {:.4} over {} tokens",
                self.mean_limit(),
                self.tokens
            );
            return Some((
                "came from another artifact, seed or sampler",
                expected,
                format!("{:.4}", self.mean()),
            ));
        }
        let sides = [
            ("fit a lower temperature better", self.colder),
            ("fit a higher temperature better", self.hotter),
        ];
        let (what, votes) = sides.into_iter().find(|(_, votes)| votes.favour_other())?;
        let found = format!(
            "{} that fit only the other, {} only the protocol's",
            votes.other, votes.own
        );
        Some((
            what,
            "most disputed tokens to fit the protocol's".into(),
            found,
        ))
    }
}
