//! A llama.cpp context divided into slots, each with a KV cache of its own.
//!
//! A slot is only ever saved, restored, moved or cleared whole: recurrent, hybrid and
//! sliding-window caches allow nothing less.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use llama_cpp_2::context::params::{KvCacheType, LlamaContextParams};
use llama_cpp_sys_2::{
    LLAMA_FLASH_ATTN_TYPE_AUTO, LLAMA_FLASH_ATTN_TYPE_DISABLED, LLAMA_FLASH_ATTN_TYPE_ENABLED,
};

use super::context::{Context as LlamaContext, Part};
use super::model::{Model, trained_context};
use super::pages::CachePages;
use super::profile::Work;
use super::runtime::gpu_devices;
use super::snapshot::Snapshot;
use super::{kernels, log};
use crate::schema::{Execution, KvCache};

/// llama.cpp rounds a slot's context size up to a multiple of this.
pub const SLOT_CTX_STEP: usize = 256;
/// GPU backends take scratch memory while they compute, and abort if there is none.
pub const GPU_SPARE_BYTES: u64 = 768 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub slots: usize,
    /// The tokens that each slot can hold.
    pub slot_ctx: usize,
}

pub struct Slots<'m> {
    context: LlamaContext<'m>,
    pub shape: Shape,
    /// The most tokens in one step.
    pub batch_size: usize,
    pub flash_attention: bool,
    /// Whether Burette's kernels have taken any of this model's nodes.
    own_kernels: bool,
    pages: CachePages,
    is_unified: bool,
    pub is_recurrent: bool,
    pub work: Work,
}

pub fn kv_type(kv_cache: KvCache) -> KvCacheType {
    match kv_cache {
        KvCache::F16 => KvCacheType::F16,
        KvCache::Bf16 => KvCacheType::BF16,
        KvCache::F32 => KvCacheType::F32,
        KvCache::Q8 => KvCacheType::Q8_0,
        KvCache::Q4 => KvCacheType::Q4_0,
    }
}

impl<'m> Slots<'m> {
    pub fn open(model: &'m Model, kv_cache: KvCache, shape: Shape) -> Result<Self> {
        Self::new(model, kv_cache, shape, false)
    }

    /// Slots that share one cache of `shape.slot_ctx` tokens, in which a common beginning stands once.
    pub fn unified(model: &'m Model, kv_cache: KvCache, shape: Shape) -> Result<Self> {
        Self::new(model, kv_cache, shape, true)
    }

    fn new(model: &'m Model, kv_cache: KvCache, shape: Shape, is_unified: bool) -> Result<Self> {
        let tokens = shape.slot_ctx * if is_unified { 1 } else { shape.slots };
        // Flash attention is faster, but would round a 32-bit cache to 16 bits at every step.
        let wants_flash_attention = kv_cache != KvCache::F32;
        let offers_kernels = model.may_use_kernels && kernels::is_registered();
        let policy = match (wants_flash_attention, offers_kernels) {
            (false, _) => LLAMA_FLASH_ATTN_TYPE_DISABLED,
            // Left to decide, llama.cpp turns it off where another device than the layer's takes it.
            (true, true) => LLAMA_FLASH_ATTN_TYPE_ENABLED,
            (true, false) => LLAMA_FLASH_ATTN_TYPE_AUTO,
        };
        let parameters = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(u32::try_from(tokens)?))
            .with_n_seq_max(shape.slots as u32)
            .with_n_batch(model.memory.batch_size as u32)
            .with_type_k(kv_type(kv_cache))
            .with_type_v(kv_type(kv_cache))
            .with_flash_attention_policy(policy)
            .with_kv_unified(is_unified)
            .with_swa_full(is_unified)
            .with_op_offload(!model.gpus.is_empty());
        let make = || LlamaContext::new(model, parameters, |_| {});
        let ((context, pages), own_kernels) =
            kernels::offered(offers_kernels, || CachePages::of(make));
        let context = context
            .with_context(|| format!("cannot make a {kv_cache} KV cache for {tokens} tokens"))?;
        let flash_attention = wants_flash_attention
            && [
                "Flash Attention not supported",
                "flash_attn is not compatible",
            ]
            .iter()
            .all(|refusal| log::after(refusal).is_none());
        for gpu in gpu_devices() {
            let used = model.gpus.iter().any(|ours| ours.index == gpu.index);
            ensure!(
                !used || gpu.memory_free as u64 >= GPU_SPARE_BYTES,
                "{} has too little free memory for this artifact",
                gpu.description
            );
        }
        let batch_size = context.batch_size();
        Ok(Self {
            context,
            shape,
            batch_size,
            flash_attention,
            own_kernels,
            pages,
            is_unified,
            is_recurrent: model.weights.is_recurrent() || model.weights.is_hybrid(),
            work: Work::default(),
        })
    }

    pub fn execution(&self, model: &Model) -> Result<Execution> {
        let mut settings = BTreeMap::from([
            ("parallel".into(), self.shape.slots.into()),
            ("threads".into(), model.threads.into()),
            ("flash_attention".into(), self.flash_attention.into()),
            (
                Execution::TRAINED_CONTEXT.into(),
                trained_context(&model.weights).into(),
            ),
        ]);
        settings.extend(
            self.own_kernels
                .then(|| ("kernels".into(), "burette".into())),
        );
        model.execution(settings)
    }

    /// Adds a token to the next step, and returns its row there.
    pub fn feed(&mut self, slot: usize, position: usize, token: i32, logits: bool) -> Result<i32> {
        self.context.add(slot, position, token, logits)
    }

    pub fn decode(&mut self) -> Result<()> {
        let tokens = self.context.pending();
        if tokens == 0 {
            return Ok(());
        }
        let began = Instant::now();
        let (result, _) = kernels::offered(self.own_kernels, || self.context.decode());
        self.work.decoding += began.elapsed();
        self.work.steps += 1;
        self.work.fed_tokens += tokens as u64;
        result
    }

    /// Prefills `tokens` into one slot from position `held`, in batches of its own.
    pub fn prefill(&mut self, slot: usize, held: usize, tokens: &[i32]) -> Result<()> {
        for (index, &token) in tokens.iter().enumerate() {
            self.feed(slot, held + index, token, false)?;
            if (index + 1).is_multiple_of(self.batch_size) || index + 1 == tokens.len() {
                self.decode()?;
            }
        }
        Ok(())
    }

    /// Of a row that asked for them in the last step.
    pub fn logits(&self, row: i32) -> &[f32] {
        self.context.logits(row)
    }

    pub fn clear(&mut self, slot: usize) -> Result<()> {
        self.context.truncate(slot, 0)?;
        if !self.is_unified {
            // SAFETY: the slot has just been emptied, and `decode` returns only when it is done.
            unsafe { self.pages.release(slot, self.shape.slots) };
        }
        Ok(())
    }

    /// Forgets all but the slot's first `tokens`. A recurrent state cannot.
    pub fn truncate(&mut self, slot: usize, tokens: usize) -> Result<()> {
        self.context.truncate(slot, tokens)
    }

    /// llama.cpp copies at the next `decode`: until then, save and restore neither slot.
    pub fn relocate(&mut self, from: usize, to: usize) -> Result<()> {
        if self.pages.is_empty() {
            self.copy(from, to);
            return self.clear(from);
        }
        // A copy would touch the whole slot, and a snapshot only the tokens that it holds.
        let snapshot = self.save(from, 0)?;
        self.clear(from)?;
        self.restore(to, &snapshot).map(drop)
    }

    /// In a unified cache this copies no key or value.
    pub fn copy(&mut self, from: usize, to: usize) {
        self.context.copy(from, to);
    }

    /// The size of a slot's snapshot.
    pub fn bytes(&self, slot: usize) -> u64 {
        self.context.state_bytes(slot, Part::Whole) as u64
    }

    /// The size of the part of a slot's snapshot that is a sliding window or a recurrent state.
    pub fn partial_bytes(&self, slot: usize) -> u64 {
        self.context.state_bytes(slot, Part::Partial) as u64
    }

    pub fn save(&self, slot: usize, tokens: usize) -> Result<Snapshot> {
        Ok(Snapshot {
            bytes: self.context.state(slot)?,
            tokens,
            slot,
            slots: self.shape.slots,
            partial_bytes: self.partial_bytes(slot) as usize,
            is_recurrent: self.is_recurrent,
        })
    }

    /// Returns how many tokens the slot then holds: none if the snapshot does not suit.
    pub fn restore(&mut self, slot: usize, snapshot: &Snapshot) -> Result<usize> {
        let Some(bytes) = snapshot.for_slots(self.shape.slots) else {
            return Ok(0);
        };
        match self.context.set_state(slot, &bytes) {
            Err(_) if snapshot.slots != self.shape.slots => self.clear(slot).map(|()| 0),
            restored => restored.map(|()| snapshot.tokens),
        }
    }
}
