//! Feeds a stored response through a model, and measures each token against what the sampler draws.

use std::collections::BTreeMap;

use anyhow::Result;

use super::margins::is_ruined;
use super::{Excess, Gauge, Margins};
use crate::engine::{Detokenizer, Forcer, Prompt, ThinkingTracker};
use crate::schema::Attempt;

#[derive(Default)]
pub struct ReplayedResponse {
    pub margins: Margins,
    /// The first token that no honest run draws, by its position.
    pub first_excess: Option<(usize, Excess)>,
    /// The margin of each token that was drawn differently, by its position.
    pub differences: BTreeMap<usize, f64>,
    /// Whether any of the replay's own logits were of no use.
    pub is_ruined: bool,
}

/// Replays the attempt's first `most_tokens` tokens.
pub fn replay_response(
    forcer: &mut dyn Forcer,
    detokenizer: &dyn Detokenizer,
    gauge: &Gauge,
    prompt: &Prompt,
    attempt: &Attempt,
    most_tokens: usize,
) -> Result<ReplayedResponse> {
    let response = &attempt.tokens[..attempt.tokens.len().min(most_tokens)];
    let mut replayed = ReplayedResponse::default();
    let mut tokens = response.iter().enumerate();
    let mut thinking = ThinkingTracker::new(prompt, gauge.own);
    forcer.begin(&prompt.tokens, response)?;
    while let Some(rows) = forcer.next_rows()? {
        for (logits, (position, &stored)) in rows.into_iter().zip(&mut tokens) {
            replayed.is_ruined |= is_ruined(logits);
            // A token that the thinking budget forced was not drawn.
            let is_forced = thinking.forced_token().is_some();
            thinking.push(&detokenizer.bytes(&[stored]));
            if is_forced {
                continue;
            }
            let history = [&prompt.tokens[..], &response[..position]];
            let token = gauge.measure((attempt.item, attempt.attempt), history, logits, stored);
            if replayed.first_excess.is_none() {
                replayed.first_excess = token.excess_of_one_token().map(|it| (position, it));
            }
            if token.differing > 0 {
                replayed.differences.insert(position, token.largest());
            }
            replayed.margins += token;
        }
    }
    Ok(replayed)
}
