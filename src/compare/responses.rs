//! An eval's attempts with their verdicts, read one item at a time.

use anyhow::{Context, Result, ensure};
use burette_scorers::Verdict;
use serde::Serialize;

use super::pairing::Pairing;
use crate::grade::Grading;
use crate::schema::{Attempt, Graded, Item, Stop, TokenScores};
use crate::store::journal::{Journals, StoredAttempts};
use crate::store::json::Jsonl;
use crate::store::{StoredEval, layout};
use crate::util::hash::ItemId;

#[derive(Clone, Debug, Serialize)]
pub struct Response {
    pub attempt: u32,
    pub response: String,
    pub stop: Stop,
    #[serde(skip)]
    pub tokens: Vec<i32>,
    #[serde(skip)]
    pub token_count: usize,
    #[serde(skip)]
    pub thinking_tokens: Option<u32>,
    #[serde(skip)]
    pub scored: Vec<TokenScores>,
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// Yields each scored item, in order, with its responses.
pub struct Responses<'a> {
    entry: StoredEval<'a>,
    items: std::iter::Take<std::slice::Iter<'a, Item>>,
    attempts: Jsonl<Attempt>,
    verdicts: Jsonl<Graded>,
}

impl<'a> Responses<'a> {
    /// `items` are all those of the entry's dataset.
    pub fn open(entry: StoredEval<'a>, items: &'a [Item]) -> Result<Self> {
        Ok(Self {
            entry,
            items: items.iter().take(entry.items),
            verdicts: entry.folder.verdicts(&entry.eval)?,
            attempts: entry.folder.attempts(&entry.eval)?,
        })
    }

    fn read(&mut self, item: ItemId, number: u32) -> Result<Response> {
        let StoredEval { folder, eval, .. } = self.entry;
        let missing = || {
            format!(
                "{eval} lacks attempt {number} at item {item}; run `burette verify {}`",
                folder.path.display()
            )
        };
        let graded = self.verdicts.next().with_context(missing)??;
        ensure!((graded.item, graded.attempt) == (item, number), missing());
        // The file may also hold attempts of evals with more items or repeats.
        let is_another = |attempt: &Attempt| (attempt.item, attempt.attempt) != (item, number);
        let attempt = self
            .attempts
            .find(|line| !line.as_ref().is_ok_and(is_another))
            .with_context(missing)??;
        Ok(Response::new(attempt, graded.verdict))
    }
}

impl Response {
    fn new(attempt: Attempt, verdict: Verdict) -> Self {
        Self {
            attempt: attempt.attempt,
            token_count: attempt
                .token_count
                .map_or(attempt.tokens.len(), |count| count as usize),
            thinking_tokens: attempt.thinking_tokens,
            response: if attempt.scored.is_empty() {
                attempt.response
            } else {
                log_likelihoods(&attempt.scored)
            },
            stop: attempt.stop,
            tokens: attempt.tokens,
            scored: attempt.scored,
            verdict,
        }
    }
}

/// Hands on the attempts that an unfinished eval has so far, in order, each graded now.
pub fn each_so_far(
    entry: StoredEval,
    items: &[Item],
    mut each: impl FnMut(&Item, Response) -> Result<()>,
) -> Result<()> {
    let StoredEval { folder, eval, .. } = entry;
    let sources =
        Journals::in_folder(&folder.path)?.sources(&folder.path.join(layout::attempts(&eval)));
    let (scope, grading) = (eval.scope(items, None), Grading::of(eval.protocol)?);
    StoredAttempts::scan(sources, eval.artifact.sha256)?.each_line(|line| {
        let attempt: Attempt = serde_json::from_slice(line)?;
        let Some((_, item)) = scope.find(attempt.item, attempt.attempt) else {
            return Ok(());
        };
        let verdict = grading.grade(item, &attempt)?.verdict;
        each(item, Response::new(attempt, verdict))
    })
}

/// Stands for the response of a likelihood eval.
fn log_likelihoods(scored: &[TokenScores]) -> String {
    let sums = Vec::from_iter(
        scored
            .iter()
            .map(|scores| format!("{:.3}", scores.logprob())),
    );
    format!("log-likelihood: {}", sums.join(", "))
}

impl<'a> Iterator for Responses<'a> {
    type Item = Result<(&'a Item, Vec<Response>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let item = self.items.next()?;
        let numbers = 0..self.entry.eval.protocol.repeats;
        let responses: Result<_> = numbers.map(|number| self.read(item.id, number)).collect();
        Some(responses.map(|responses| (item, responses)))
    }
}

/// The baseline's response and an artifact's, with the same noise.
#[derive(Clone, Debug, Serialize)]
pub struct ResponsePair {
    pub baseline: Response,
    pub other: Response,
}

impl ResponsePair {
    pub fn is_flipped(&self) -> bool {
        self.baseline.verdict.correct != self.other.verdict.correct
    }
}

impl<'a> Pairing<'a> {
    /// Each item that both were scored on, with their responses attempt by attempt.
    pub fn responses(
        &self,
        items: &'a [Item],
    ) -> Result<impl Iterator<Item = Result<(&'a Item, Vec<ResponsePair>)>> + use<'a>> {
        let both = Responses::open(self.baseline, items)?.zip(Responses::open(self.other, items)?);
        Ok(both.map(|(baseline, other)| {
            let ((item, baseline), (_, other)) = (baseline?, other?);
            let pairs = baseline.into_iter().zip(other);
            Ok((
                item,
                pairs
                    .map(|(baseline, other)| ResponsePair { baseline, other })
                    .collect(),
            ))
        }))
    }
}
