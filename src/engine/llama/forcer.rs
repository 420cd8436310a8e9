//! Teacher forcing: the logits that stood before each token of a stored attempt.

use anyhow::{Result, ensure};

use super::model::{Model, trained_context};
use super::prompter::check_tokens;
use super::slots::{SLOT_CTX_STEP, Shape, Slots};
use crate::engine::Forcer;
use crate::schema::KvCache;

/// Rows of logits at a time: 77 MB with a vocabulary of 150,000.
const CHUNK: usize = 128;
const SINGLE_PROMPT_TOKENS: usize = 9;

pub struct SlotForcer<'m> {
    model: &'m Model,
    kv_cache: KvCache,
    slots: Option<Slots<'m>>,
    /// The prompt and all of the attempt but its last token, which predicts nothing.
    input: Vec<i32>,
    fed: usize,
    chunk: usize,
}

impl<'m> SlotForcer<'m> {
    pub(super) fn new(model: &'m Model, kv_cache: KvCache) -> Self {
        Self {
            model,
            kv_cache,
            slots: None,
            input: Vec::new(),
            fed: 0,
            chunk: CHUNK,
        }
    }
}

impl Forcer for SlotForcer<'_> {
    fn begin(&mut self, prompt: &[i32], tokens: &[i32]) -> Result<()> {
        self.input = [prompt, tokens].concat();
        self.fed = self.input.len();
        ensure!(!prompt.is_empty(), "the prompt is empty");
        check_tokens(&self.model.weights, &self.input)?;
        let (length, trained) = (self.input.len(), trained_context(&self.model.weights));
        ensure!(
            length <= trained as usize,
            "{length} tokens are more than the {trained} that the model was trained for"
        );
        self.input.pop();

        let shape = Shape {
            slots: 1,
            slot_ctx: length.next_multiple_of(4 * SLOT_CTX_STEP),
        };
        let mut slots = match self
            .slots
            .take()
            .filter(|slots| slots.shape.slot_ctx >= length)
        {
            Some(slots) => slots,
            None => Slots::open(self.model, self.kv_cache, shape)?,
        };
        slots.clear(0)?;
        // Another rounding of the first tokens reaches all later ones, so the rest can stay a batch.
        let singly = if self.chunk == 1 {
            SINGLE_PROMPT_TOKENS
        } else {
            0
        };
        let (first, rest) = prompt[..prompt.len() - 1].split_at(singly.min(prompt.len() - 1));
        for (position, &token) in first.iter().enumerate() {
            slots.prefill(0, position, &[token])?;
        }
        slots.prefill(0, first.len(), rest)?;
        self.fed = prompt.len() - 1;
        self.slots = Some(slots);
        Ok(())
    }

    fn feed_singly(&mut self) {
        self.chunk = 1;
    }

    fn next_rows(&mut self) -> Result<Option<Vec<&[f32]>>> {
        let Some(slots) = self.slots.as_mut().filter(|_| self.fed < self.input.len()) else {
            return Ok(None);
        };
        let chunk = self
            .input
            .iter()
            .enumerate()
            .skip(self.fed)
            .take(self.chunk.min(slots.batch_size));
        let rows = chunk.map(|(position, &token)| slots.feed(0, position, token, true));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        self.fed += rows.len();
        slots.decode()?;
        Ok(Some(
            rows.into_iter().map(|row| slots.logits(row)).collect(),
        ))
    }
}
