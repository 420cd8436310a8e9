//! How many slots of what size fit in memory.

use anyhow::{Result, ensure};
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::{LlamaBackendDevice, LlamaBackendDeviceType};

use super::model::{Model, hyperparameter};
use super::pages;
use super::runtime::gpu_devices;
use super::slots::{GPU_SPARE_BYTES, SLOT_CTX_STEP, Shape, Slots};
use crate::engine::host;
use crate::render::number::approximate_size;
use crate::schema::KvCache;

/// Host memory that may be taken before it is needed, to spare small runs a resize.
const HOST_UPFRONT_BYTES: u64 = 256 << 20;
/// Where a cache's pages are taken only as they fill, an empty cell still costs its bookkeeping.
const LAZY_UPFRONT_TOKENS: u64 = 1 << 19;
/// llama.cpp counts a context's tokens in 32 bits.
const MAX_TOKENS: usize = 1 << 30;

/// llama.cpp's default. A sliding-window cache has room for so many tokens beside its window.
const MICRO_BATCH: usize = 512;

/// Below this, batches would be too slow to be of use.
const SMALLEST_BATCH: u64 = 16;

/// One model's share of the host's memory, divided among its uses.
pub struct HostMemory {
    /// The most tokens in one step. Each may need a row of logits.
    pub batch_size: usize,
    /// What the weights and the logits leave.
    rest: u64,
}

impl HostMemory {
    /// `lanes` models are loaded at once, each on a GPU of its own.
    pub fn divide(weights: &LlamaModel, gpus: &[LlamaBackendDevice], lanes: usize) -> Result<Self> {
        let share = host::memory_bytes()? / lanes.max(1) as u64;
        let resident = if have_own_memory(gpus) {
            0
        } else {
            weights.size()
        };
        let usual_batch = if gpus.is_empty() { 512 } else { 2048 };
        Ok(Self::of(
            share,
            resident,
            weights.n_vocab() as u64,
            usual_batch,
        ))
    }

    fn of(share: u64, weight_bytes: u64, vocabulary: u64, usual_batch: u64) -> Self {
        // Weights are mapped from their file, so even more of them than fit leave some room.
        let room = share.saturating_sub(weight_bytes).max(share / 4);
        // A row is computed in one buffer, and copied to another.
        let row_bytes = 2 * 4 * vocabulary.max(1);
        let fitting = (room / 4 / row_bytes).clamp(SMALLEST_BATCH, usual_batch);
        let batch_size = 1 << fitting.ilog2();
        Self {
            batch_size: batch_size as usize,
            rest: room.saturating_sub(batch_size * row_bytes),
        }
    }
}

/// An integrated GPU, and any GPU of a Mac, shares the host's memory.
fn have_own_memory(gpus: &[LlamaBackendDevice]) -> bool {
    !cfg!(target_os = "macos")
        && gpus
            .iter()
            .any(|gpu| gpu.device_type == LlamaBackendDeviceType::Gpu)
}

pub struct Budget {
    /// For the KV cache.
    bytes: u64,
    /// What a cache may take although its attempts are still short.
    upfront_bytes: u64,
    /// For snapshots while the cache is resized.
    pub snapshot_bytes: u64,
    sizes: Sizes,
    /// The shape if memory were no object.
    most: Shape,
}

/// The bytes that a slot takes.
struct Sizes {
    per_token: u64,
    /// The part of `per_token` that is in sliding-window layers, which hold at most `window` tokens.
    per_sliding_token: u64,
    window: usize,
    /// Recurrent state, whatever the length.
    per_slot: u64,
}

impl Budget {
    /// Refuses if not even one slot of `most.slot_ctx` tokens fits.
    pub fn measure(
        model: &Model,
        kv_cache: KvCache,
        most: Shape,
        is_unified: bool,
    ) -> Result<Self> {
        let cap = host::kv_cap()?;
        let (bytes, limit) = kv_bytes(model);
        let (bytes, limit) = (bytes.min(cap), limit.min(cap));
        let mut sizes = probe(model, kv_cache)?;
        if is_unified {
            // Its sliding-window layers hold every token.
            sizes.per_sliding_token = 0;
        }
        let budget = Self {
            bytes,
            upfront_bytes: if have_own_memory(&model.gpus) {
                u64::MAX
            } else if pages::is_installed() && model.gpus.is_empty() {
                sizes.per_token.saturating_mul(LAZY_UPFRONT_TOKENS)
            } else {
                HOST_UPFRONT_BYTES
            },
            snapshot_bytes: model.memory.rest / 4,
            sizes,
            most: Shape {
                slot_ctx: most.slot_ctx.next_multiple_of(SLOT_CTX_STEP),
                ..most
            },
        };
        let longest = budget.cost(Shape {
            slots: 1,
            ..budget.most
        });
        ensure!(
            longest <= limit && budget.most.slot_ctx <= MAX_TOKENS,
            "one attempt of {} tokens needs {} of KV cache and there is room for {}; lower \
             max_tokens, or choose a smaller kv_cache type",
            most.slot_ctx,
            approximate_size(longest),
            approximate_size(limit)
        );
        Ok(budget)
    }

    /// As many slots as fit with a context of `tokens` each.
    pub fn shape(&self, tokens: usize) -> Shape {
        let slot_ctx = tokens
            .max(1)
            .next_multiple_of(SLOT_CTX_STEP)
            .min(self.most.slot_ctx);
        let fitting = (self.bytes / self.cost(Shape { slots: 1, slot_ctx })) as usize;
        let slots = fitting
            .min(self.most.slots)
            .min(MAX_TOKENS / slot_ctx)
            .max(1);
        let each = self.bytes.min(self.upfront_bytes) / slots as u64;
        let ample = (each.saturating_sub(self.sizes.per_slot) / self.sizes.per_token) as usize;
        let ample = ample.min(MAX_TOKENS / slots) / SLOT_CTX_STEP * SLOT_CTX_STEP;
        Shape {
            slots,
            slot_ctx: ample.clamp(slot_ctx, self.most.slot_ctx),
        }
    }

    /// How many slots' recurrent states fit beside a unified cache.
    pub fn unified_slots(&self) -> usize {
        let cache = self.cost(Shape {
            slots: 1,
            ..self.most
        });
        (self.bytes.saturating_sub(cache) / self.sizes.per_slot.max(1)) as usize
    }

    /// The shape with the longest slots among those with more slots than `shape`.
    pub fn wider_than(&self, shape: Shape) -> Option<Shape> {
        let sizes = (1..usize::BITS).map(|halvings| shape.slot_ctx >> halvings);
        let shapes = sizes
            .take_while(|&slot_ctx| slot_ctx >= SLOT_CTX_STEP / 2)
            .map(|slot_ctx| self.shape(slot_ctx));
        shapes.into_iter().find(|wider| wider.slots > shape.slots)
    }

    /// Takes note that this shape did not fit after all.
    pub fn lower_below(&mut self, shape: Shape) {
        self.bytes = self.cost(shape) / 4 * 3;
    }

    fn cost(&self, shape: Shape) -> u64 {
        let Sizes {
            per_token,
            per_sliding_token,
            window,
            per_slot,
        } = self.sizes;
        let beyond_window = shape.slot_ctx.saturating_sub(window) as u64;
        let tokens =
            per_token.saturating_mul(shape.slot_ctx as u64) - per_sliding_token * beyond_window;
        tokens
            .saturating_add(per_slot)
            .saturating_mul(shape.slots as u64)
    }
}

/// Measuring the sizes holds for every architecture, where a formula would not.
fn probe(model: &Model, kv_cache: KvCache) -> Result<Sizes> {
    let mut slots = Slots::open(
        model,
        kv_cache,
        Shape {
            slots: 1,
            slot_ctx: SLOT_CTX_STEP,
        },
    )?;
    let mut bytes_after = |position| -> Result<_> {
        slots.feed(0, position, 0, true)?;
        slots.decode()?;
        Ok([slots.bytes(0), slots.partial_bytes(0)])
    };
    let (one, two) = (bytes_after(0)?, bytes_after(1)?);
    let [per_token, partial] = [0, 1].map(|index| two[index].saturating_sub(one[index]));
    let window = hyperparameter(&model.weights, "attention.sliding_window");
    Ok(Sizes {
        per_token: per_token.max(1),
        // A model with one kind of cache gives the whole as the part.
        per_sliding_token: if partial < per_token { partial } else { 0 },
        window: window.map_or(usize::MAX, |window| {
            (window as usize + MICRO_BATCH).next_multiple_of(SLOT_CTX_STEP)
        }),
        per_slot: one[0].saturating_sub(per_token),
    })
}

/// What the KV cache should take, and what it can take at most. The first follows from total
/// memory rather than free memory, so that a command always has the same schedule; only a GPU
/// that others use lowers it.
fn kv_bytes(model: &Model) -> (u64, u64) {
    let rest = model.memory.rest;
    if model.gpus.is_empty() {
        return (rest / 2, rest);
    }
    let ours = gpu_devices()
        .into_iter()
        .filter(|gpu| model.gpus.iter().any(|used| used.index == gpu.index));
    let (total, free) = ours.fold((0, 0), |(total, free), gpu| {
        (
            total + gpu.memory_total as u64,
            free + (gpu.memory_free as u64).saturating_sub(2 * GPU_SPARE_BYTES),
        )
    });
    let mut bytes = total.saturating_sub(model.weights.size()) / 8 * 7;
    while bytes > free {
        bytes = bytes / 4 * 3;
    }
    if have_own_memory(&model.gpus) {
        (bytes, free)
    } else {
        // The snapshots take a quarter of the same memory.
        (bytes.min(rest / 8 * 5), free.min(rest))
    }
}

#[cfg(test)]
mod tests {
    use super::HostMemory;

    #[test]
    fn the_logits_take_at_most_a_quarter_of_what_the_weights_leave() {
        let ample = HostMemory::of(64 << 30, 5 << 30, 150_000, 2048);
        assert_eq!(ample.batch_size, 2048);
        assert_eq!(ample.rest, (59 << 30) - 2048 * 1_200_000);
        let tight = HostMemory::of(200 << 20, 40 << 20, 150_000, 512);
        assert_eq!(tight.batch_size, 32);
        assert_eq!(tight.rest, (160 << 20) - 32 * 1_200_000);
    }
}
