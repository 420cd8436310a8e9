//! What every back end does, and what passes between it and a run.

use std::ops::ControlFlow;

use anyhow::{Result, bail};
use burette_scorers::Start;

use crate::dataset::Tokenizer;
use crate::schema::{
    Execution, ExecutionKind, Generation, Item, Markers, Message, Stop, TokenScores, Tokenized,
};
use crate::stats::Distribution;
use crate::util::hash::FileSha;

const NO_LOGITS: &str = "this back end can only generate: it gives no logits, which the methods cloze, letter and perplexity need; leave out --server";

/// One artifact, ready to answer. Weights are loaded only when they are first needed.
pub trait Backend {
    fn kind(&self) -> ExecutionKind;

    /// Renders and tokenizes a conversation. A back end that takes messages gives no tokens.
    fn prompt(&self, messages: &[Message], generation: &Generation) -> Result<Prompt>;

    /// The context size that the model was trained for.
    fn trained_context(&self) -> u32;

    /// Makes every attempt of `requests`, which may belong to several evals, roughly in order.
    fn generate(&self, requests: &[Request], sink: Sink) -> Result<()>;

    /// What a likelihood eval reads and scores of an item.
    fn tokenized(&self, _item: &Item, _generation: &Generation) -> Result<Tokenized> {
        bail!(NO_LOGITS)
    }

    /// Gives the likelihoods of every request's continuations, in any order.
    fn score(
        &self,
        _requests: &[ScoreRequest],
        _generation: &Generation,
        _sink: Sink,
    ) -> Result<()> {
        bail!(NO_LOGITS)
    }

    /// Gives the logits before each token of a stored attempt.
    fn forcer(&self, _generation: &Generation) -> Result<Box<dyn Forcer + '_>> {
        bail!(NO_LOGITS)
    }

    fn detokenizer(&self) -> Result<&dyn Detokenizer> {
        bail!(NO_LOGITS)
    }
}

/// Teacher forcing: the logits that stand before each token of a given continuation.
pub trait Forcer {
    /// Starts on a continuation and prefills its prompt.
    fn begin(&mut self, prompt: &[i32], tokens: &[i32]) -> Result<()>;

    /// From now on feeds a prompt's first tokens and its continuation one at a time, which rounds otherwise.
    fn feed_singly(&mut self);

    /// One row of logits for each of the next tokens, until there are none.
    fn next_rows(&mut self) -> Result<Option<Vec<&[f32]>>>;
}

pub trait Detokenizer: Tokenizer {
    /// The `response` that these tokens stand for: special tokens too, but not a last one that
    /// ended the generation. An id outside the vocabulary is an error.
    fn text(&self, tokens: &[i32]) -> Result<String>;

    fn ends_generation(&self, token: i32) -> bool;

    /// Equal for two artifacts when every token id stands for the same text in both.
    fn vocabulary_sha256(&self) -> Result<FileSha>;
}

/// A conversation as the model sees it.
#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub tokens: Vec<i32>,
    pub start: Start,
    pub markers: Markers,
    /// The tokens with which a budget closes the thinking.
    pub closing: Vec<i32>,
    /// Whether the model is to think before it answers. Only a likelihood eval finds this out.
    pub would_think: bool,
}

/// The attempts to make at one item.
pub struct Request<'a> {
    pub generation: &'a Generation,
    pub item: &'a Item,
    pub prompt: &'a Prompt,
    pub attempts: Vec<u32>,
    /// Further attempts, each with the tokens that it has so far. A back end keeps those that
    /// it could have drawn.
    pub begun: Vec<(u32, Vec<i32>)>,
}

impl Request<'_> {
    pub fn has_work(&self) -> bool {
        !self.attempts.is_empty() || !self.begun.is_empty()
    }

    /// The most tokens that the prompt and a response may have, and why they end there.
    pub fn limit(&self, trained_context: u32) -> (usize, Stop) {
        let by_length = self.prompt.tokens.len() + self.generation.max_tokens as usize;
        let by_context = self.generation.context.min(trained_context) as usize;
        if by_length <= by_context {
            (by_length, Stop::Length)
        } else {
            (by_context, Stop::Context)
        }
    }
}

pub struct ScoreRequest<'a> {
    pub item: &'a Item,
    pub tokenized: &'a Tokenized,
    pub baseline: Baseline<'a>,
}

/// What a request has to do with a baseline's next-token distributions.
#[derive(Clone, Copy)]
pub enum Baseline<'a> {
    None,
    /// The artifact is the baseline, and its distributions are wanted.
    Itself,
    /// The divergence from these is wanted.
    Other(&'a Distributions),
}

/// By continuation and token.
pub type Distributions = Vec<Vec<Distribution>>;

pub struct Scored {
    /// An index into the requests.
    pub request: usize,
    pub continuations: Vec<TokenScores>,
    /// Empty unless the artifact is the baseline.
    pub distributions: Distributions,
}

/// The logits of a request, by its index, were NaN or infinite.
#[derive(Debug, thiserror::Error)]
#[error("its logits are not finite")]
pub struct NotFinite(pub usize);

pub enum Event {
    /// Comes before any attempt, and again whenever the way of running changes.
    Started(Execution),
    /// This many more tokens were sampled or, for likelihoods, read. Comes after every step.
    Tokens(u32),
    /// Attempts that go on have these further tokens.
    Sampled(Vec<Sampled>),
    Finished(Finished),
    Scored(Scored),
}

pub struct Sampled {
    /// An index into the requests.
    pub request: usize,
    pub attempt: u32,
    /// In the response.
    pub position: usize,
    pub token: i32,
}

pub struct Finished {
    /// An index into the requests.
    pub request: usize,
    pub attempt: u32,
    /// Empty from a back end that returns no token ids.
    pub tokens: Vec<i32>,
    pub response: String,
    pub stop: Stop,
    /// Only from a back end that returns no token ids.
    pub token_count: Option<u32>,
    pub thinking_tokens: Option<u32>,
    pub budget_reached: bool,
}

/// Takes each event; `Break` ends the generation at once.
pub type Sink<'a> = &'a mut dyn FnMut(Event) -> Result<ControlFlow<()>>;
