//! Chooses the attempts for the CPU's check. A back end can fail on some items alone, so the sample
//! has those that look worst, and others at random.

use std::collections::{BTreeMap, BTreeSet};

use crate::schema::{Attempt, Stop};
use crate::stats;
use crate::util::hash::FileSha;

/// The most attempts of each of the two kinds.
const KEPT: usize = 8;

#[derive(Default)]
pub struct Sample {
    /// By their badness, whose bits sort as it does, and then by their hash.
    worst: BTreeMap<(u64, FileSha), Attempt>,
    /// By their hash, so that the same attempts always give the same sample.
    random: BTreeMap<FileSha, Attempt>,
    offered: usize,
}

impl Sample {
    pub fn offer(&mut self, attempt: Attempt) {
        self.offered += 1;
        let hash = FileSha::of_bytes(format!("{}#{}", attempt.item, attempt.attempt).as_bytes());
        self.worst
            .insert((badness(&attempt).to_bits(), hash), attempt.clone());
        self.random.insert(hash, attempt);
        if self.random.len() > KEPT {
            self.worst.pop_first();
            self.random.pop_last();
        }
    }

    /// How many attempts it was chosen from.
    pub fn offered(&self) -> usize {
        self.offered
    }

    /// The worst, a random one, the second worst and so on, each once.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        let mut seen = BTreeSet::new();
        let pairs = self.worst.values().rev().zip(self.random.values());
        pairs
            .flat_map(<[_; 2]>::from)
            .filter(move |attempt| seen.insert((attempt.item, attempt.attempt)))
    }
}

/// How much an attempt looks like garbage. It is not negative.
fn badness(attempt: &Attempt) -> f64 {
    let scored = attempt.scored.iter();
    if !attempt.scored.is_empty() {
        let size = |value: &f32| f64::from(value.abs());
        let nats = stats::mean(scored.clone().flat_map(|it| &it.logprobs).map(size));
        return nats + stats::mean(scored.flat_map(|it| &it.kl).map(size));
    }
    // Garbage repeats itself, never ends, or ends at once.
    let tokens = attempt.tokens.len().max(1);
    let repeated = 1.0 - BTreeSet::from_iter(&attempt.tokens).len() as f64 / tokens as f64;
    let ends_well = matches!(attempt.stop, Stop::Eos | Stop::Text) && tokens > 1;
    repeated + f64::from(!ends_well)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::TokenScores;
    use crate::util::hash::{ArtifactSha, ExecutionId, ItemId};

    #[test]
    fn the_one_ruined_window_among_many_is_checked_first() {
        let mut sample = Sample::default();
        for window in 0..200 {
            let item = ItemId([0, 0, 0, 0, 0, window]);
            let mut attempt = Attempt::blank(ArtifactSha::UNKNOWN, item, ExecutionId([0; 6]));
            attempt.scored.push(TokenScores {
                logprobs: vec![if window == 137 { -11.5 } else { -3.0 }; 4],
                ..TokenScores::default()
            });
            sample.offer(attempt);
        }
        let chosen = Vec::from_iter(sample.attempts().map(|attempt| attempt.item.0[5]));
        assert_eq!(chosen[0], 137);
        assert!(chosen.len() > KEPT, "{chosen:?}");
    }
}
