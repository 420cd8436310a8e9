//! Files that no longer work as a model, whatever they score.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::pairing::Pairing;
use super::responses::{Response, Responses};
use crate::schema::{CpuCheck, Item, Method, TokenScores};
use crate::store::StoredEval;

/// Items are in the order of their hashes, so the first ones are a random sample.
const SAMPLE_ITEMS: usize = 100;
/// A file whose tokens are this many nats further off than the baseline's predicts nothing.
const BROKEN_NATS: f64 = 3.0;
/// Answers hardly vary when the commonest ones make up this share.
const COLLAPSED_SHARE: f64 = 0.9;
/// On fewer items than this, a file can repeat an answer more often than its baseline by luck.
const FEWEST_REPEATS: usize = 6;
/// A free answer has more forms than a letter, so this many of the commonest count together.
const COMMON_FREE_ANSWERS: usize = 3;

/// Says why the artifact of `pairing` is broken, if it is. `items` are all those of the dataset.
pub fn find(pairing: &Pairing, items: &[Item]) -> Result<Option<String>> {
    let check = pairing.other.folder.check(&pairing.other.eval)?;
    if check.is_some_and(|check| check.outcome == CpuCheck::BrokenOnCpu) {
        return Ok(Some("its numbers overflow on a CPU".into()));
    }
    // Another setting, such as a limit of one token, can do all this to a sound file.
    if pairing.setting.is_some() {
        return Ok(None);
    }
    let sample = &items[..pairing.items().min(SAMPLE_ITEMS)];
    match pairing.other.eval.protocol.generation.method {
        Method::Generate => collapsed_answers(pairing, sample),
        Method::Perplexity => far_likelihoods(pairing, sample),
        Method::Cloze | Method::Letter => match far_likelihoods(pairing, sample)? {
            None => collapsed_answers(pairing, sample),
            reason => Ok(reason),
        },
    }
}

/// Each item with its first attempt. Files are read only as far as the caller goes.
fn first_attempts<'a>(
    entry: StoredEval<'a>,
    sample: &'a [Item],
) -> Result<impl Iterator<Item = Result<(&'a Item, Response)>>> {
    Ok(Responses::open(entry, sample)?.filter_map(|found| {
        found
            .map(|(item, responses)| Some((item, responses.into_iter().next()?)))
            .transpose()
    }))
}

fn far_likelihoods(pairing: &Pairing, sample: &[Item]) -> Result<Option<String>> {
    let mut near = 0;
    let baselines = first_attempts(pairing.baseline, sample)?;
    for (baseline, other) in baselines.zip(first_attempts(pairing.other, sample)?) {
        let ((item, baseline), (_, other)) = (baseline?, other?);
        let [(baseline_loss, baseline_kl), (loss, kl)] =
            [baseline, other].map(|response| nats_per_token(item, &response.scored));
        let excess_loss = loss - baseline_loss;
        // A sound file is far from a ruined baseline too, but it predicts the text much better.
        let is_far =
            excess_loss > BROKEN_NATS || kl - baseline_kl > BROKEN_NATS && excess_loss > -1.0;
        near += usize::from(!is_far);
        if 2 * near >= sample.len() {
            return Ok(None);
        }
    }
    Ok(Some(format!(
        "its predictions are more than {BROKEN_NATS} nats a token from the baseline's on {} of {} items",
        sample.len() - near,
        sample.len()
    )))
}

/// The negative log-likelihood and the KL divergence. Of options, the likeliest counts, since a
/// sound file can be sure of a wrong one.
fn nats_per_token(item: &Item, scored: &[TokenScores]) -> (f64, f64) {
    let tokens = |scores: &TokenScores| scores.logprobs.len() as f64;
    if item.reference.gold.is_some() {
        let losses = scored.iter().map(|it| -it.logprob() / tokens(it));
        return (losses.fold(f64::INFINITY, f64::min), 0.0);
    }
    let count: f64 = scored.iter().map(tokens).sum();
    let logprob: f64 = scored.iter().map(TokenScores::logprob).sum();
    let kl: f32 = scored.iter().flat_map(|scores| &scores.kl).sum();
    (-logprob / count, f64::from(kl) / count)
}

fn collapsed_answers(pairing: &Pairing, sample: &[Item]) -> Result<Option<String>> {
    let needed = (COLLAPSED_SHARE * sample.len() as f64).ceil() as usize;
    let most_kinds = sample.len() - needed + COMMON_FREE_ANSWERS;
    let mut own = Answers::default();
    for attempt in first_attempts(pairing.other, sample)? {
        own.add(attempt?);
        if own.counts.len() > most_kinds {
            return Ok(None);
        }
    }
    // Where one answer is right throughout, giving it is no fault.
    if !own.are_free && own.correct >= needed {
        return Ok(None);
    }
    let mut baseline = Answers::default();
    for attempt in first_attempts(pairing.baseline, sample)? {
        baseline.add(attempt?);
    }
    let kinds = if own.are_free { COMMON_FREE_ANSWERS } else { 1 };
    let reason = (1..=kinds).find_map(|kinds| {
        let (ours, theirs) = (own.commonest(kinds), baseline.commonest(kinds));
        (ours >= needed && ours >= theirs + FEWEST_REPEATS.max(sample.len() / 3)).then(|| {
            let answer = match kinds {
                1 => "the same answer".into(),
                _ => format!("one of {kinds} answers"),
            };
            format!(
                "it gives {answer} to {ours} of {} items, where the baseline does so to {theirs}",
                sample.len()
            )
        })
    });
    Ok(reason)
}

/// How often each answer was given.
#[derive(Default)]
struct Answers {
    counts: HashMap<BTreeSet<String>, usize>,
    correct: usize,
    /// Whether constraints judge them, which an almost empty answer often meets.
    are_free: bool,
}

impl Answers {
    fn add(&mut self, (item, response): (&Item, Response)) {
        let verdict = &response.verdict;
        self.correct += usize::from(verdict.correct);
        self.are_free |= verdict.strict.is_some();
        let answer = match verdict.extracted.as_ref().and(item.reference.gold.as_ref()) {
            Some(_) => verdict.extracted.iter().cloned().collect(),
            // As a set of words, a loop is the same answer however long it runs.
            None => response
                .response
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .map(str::to_lowercase)
                .collect(),
        };
        *self.counts.entry(answer).or_default() += 1;
    }

    /// How many items got one of the `kinds` commonest answers.
    fn commonest(&self, kinds: usize) -> usize {
        let mut counts = Vec::from_iter(self.counts.values().copied());
        counts.sort_unstable();
        counts.iter().rev().take(kinds).sum()
    }
}
