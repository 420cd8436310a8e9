//! A llama.cpp context and its next batch. llama-cpp-2's own type can neither change the number of
//! threads nor watch a graph, so this one calls llama.cpp directly.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::{mem, slice};

use anyhow::{Context as _, Result, ensure};
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_sys_2 as sys;

use super::model::Model;
use super::{abort, log};

pub struct Context<'m> {
    raw: NonNull<sys::llama_context>,
    model: &'m Model,
    tokens: Vec<i32>,
    positions: Vec<i32>,
    sequences: Vec<i32>,
    wants_logits: Vec<i8>,
    /// llama.cpp changes a context behind shared references too.
    not_sync: PhantomData<std::cell::Cell<()>>,
}

/// Which part of a sequence's state is meant.
#[derive(Clone, Copy)]
pub enum Part {
    Whole = 0,
    /// A sliding window or a recurrent state.
    Partial = 1,
}

impl<'m> Context<'m> {
    /// `adjust` sets what `parameters` has no setter for.
    pub fn new(
        model: &'m Model,
        parameters: LlamaContextParams,
        adjust: impl FnOnce(&mut sys::llama_context_params),
    ) -> Result<Self> {
        let parameters = parameters
            .with_n_threads(model.threads as i32)
            .with_n_threads_batch(model.threads as i32);
        // SAFETY: the wrapper's only field is llama.cpp's structure.
        let mut parameters: sys::llama_context_params = unsafe { mem::transmute(parameters) };
        adjust(&mut parameters);
        abort::enter(model.subject);
        let raw = log::explained(|| {
            // SAFETY: the model is loaded, and outlives the context.
            let raw = unsafe { sys::llama_init_from_model(model.raw(), parameters) };
            NonNull::new(raw).ok_or("no context was made")
        })?;
        Ok(Self {
            raw,
            model,
            tokens: Vec::new(),
            positions: Vec::new(),
            sequences: Vec::new(),
            wants_logits: Vec::new(),
            not_sync: PhantomData,
        })
    }

    /// The most tokens in one batch.
    pub fn batch_size(&self) -> usize {
        // SAFETY: the context is live.
        unsafe { sys::llama_n_batch(self.raw.as_ptr()) as usize }
    }

    /// How many tokens the next batch has.
    pub fn pending(&self) -> usize {
        self.tokens.len()
    }

    /// Adds a token to the next batch, and returns its row there.
    pub fn add(
        &mut self,
        sequence: usize,
        position: usize,
        token: i32,
        logits: bool,
    ) -> Result<i32> {
        // llama.cpp aborts on a batch that is too large.
        ensure!(self.pending() < self.batch_size(), "the batch is full");
        self.positions.push(i32::try_from(position)?);
        self.sequences.push(sequence as i32);
        self.wants_logits.push(logits.into());
        self.tokens.push(token);
        Ok(self.pending() as i32 - 1)
    }

    /// Computes the batch, waits for it, and begins an empty one.
    pub fn decode(&mut self) -> Result<()> {
        let mut counts = vec![1; self.pending()];
        let mut sequences = Vec::from_iter(self.sequences.iter_mut().map(ptr::from_mut));
        let batch = sys::llama_batch {
            n_tokens: self.tokens.len() as i32,
            token: self.tokens.as_mut_ptr(),
            embd: ptr::null_mut(),
            pos: self.positions.as_mut_ptr(),
            n_seq_id: counts.as_mut_ptr(),
            seq_id: sequences.as_mut_ptr(),
            logits: self.wants_logits.as_mut_ptr(),
        };
        let raw = self.raw.as_ptr();
        let threads = self.model.threads_now() as i32;
        abort::enter(self.model.subject);
        let result = log::strictly(|| {
            // SAFETY: the context is live, and each of the batch's arrays has one entry a token.
            let status = unsafe {
                sys::llama_set_n_threads(raw, threads, threads);
                let status = sys::llama_decode(raw, batch);
                sys::llama_synchronize(raw);
                status
            };
            match status {
                0 => Ok(()),
                1 => Err("the KV cache is full".into()),
                _ => Err(format!("llama_decode returned {status}")),
            }
        });
        self.tokens.clear();
        self.positions.clear();
        self.sequences.clear();
        self.wants_logits.clear();
        result.context("decoding failed")
    }

    /// Returns the logits of a row that asked for them in the last batch.
    pub fn logits(&self, row: i32) -> &[f32] {
        // SAFETY: llama.cpp returns null or one logit for each token of the vocabulary. They stay
        // until the next `decode`, which needs `&mut self`.
        unsafe {
            let logits = sys::llama_get_logits_ith(self.raw.as_ptr(), row);
            assert!(!logits.is_null(), "row {row} did not ask for logits");
            slice::from_raw_parts(logits, self.model.weights.n_vocab() as usize)
        }
    }

    /// Forgets a sequence's tokens from position `first` on. A recurrent state can only be forgotten whole.
    pub fn truncate(&mut self, sequence: usize, first: usize) -> Result<()> {
        let first = if first == 0 {
            -1
        } else {
            i32::try_from(first)?
        };
        // SAFETY: the context is live.
        let is_done = unsafe {
            let memory = sys::llama_get_memory(self.raw.as_ptr());
            sys::llama_memory_seq_rm(memory, sequence as i32, first, -1)
        };
        ensure!(is_done, "llama.cpp cannot forget a part of a sequence");
        Ok(())
    }

    /// llama.cpp copies between separate caches at the next `decode`. In a unified cache it copies no key or value.
    pub fn copy(&mut self, from: usize, to: usize) {
        // SAFETY: the context is live.
        unsafe {
            let memory = sys::llama_get_memory(self.raw.as_ptr());
            sys::llama_memory_seq_cp(memory, from as i32, to as i32, -1, -1);
        }
    }

    pub fn state_bytes(&self, sequence: usize, part: Part) -> usize {
        // SAFETY: the context is live.
        unsafe { sys::llama_state_seq_get_size_ext(self.raw.as_ptr(), sequence as i32, part as _) }
    }

    pub fn state(&self, sequence: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.state_bytes(sequence, Part::Whole)];
        log::strictly(|| {
            // SAFETY: llama.cpp writes no more than the length that it is given.
            let written = unsafe {
                let (start, length) = (bytes.as_mut_ptr(), bytes.len());
                sys::llama_state_seq_get_data(self.raw.as_ptr(), start, length, sequence as i32)
            };
            (written == bytes.len())
                .then_some(())
                .ok_or("a slot cannot be saved")
        })?;
        Ok(bytes)
    }

    pub fn set_state(&mut self, sequence: usize, bytes: &[u8]) -> Result<()> {
        log::strictly(|| {
            // SAFETY: llama.cpp reads no more than the length that it is given, and checks what it reads.
            let read = unsafe {
                let (start, length) = (bytes.as_ptr(), bytes.len());
                sys::llama_state_seq_set_data(self.raw.as_ptr(), start, length, sequence as i32)
            };
            (read > 0).then_some(()).ok_or("a slot cannot be restored")
        })
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        // SAFETY: the context is live, and nothing uses it afterwards.
        unsafe { sys::llama_free(self.raw.as_ptr()) }
    }
}
