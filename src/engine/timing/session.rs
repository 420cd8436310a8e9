//! One sequence in a context that is set up as llama-bench's is, and the clock around it.

use std::num::NonZeroU32;
use std::time::Instant;

use anyhow::{Context, Result};
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::context::session::LlamaStateSeqFlags;
use llama_cpp_2::list_llama_ggml_backend_devices;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_sys_2 as sys;
use serde_json::json;

use super::{Benchmark, FlashAttention, Measurement, Runtime, Settings, peak};
use crate::artifact::Artifact;
use crate::engine::llama::runtime::backend;
use crate::engine::llama::slots::kv_type;
use crate::engine::llama::{Loading, Model, instructions, log, threads};
use crate::engine::{self, EngineOptions};

/// llama-bench's defaults.
const BATCH: u32 = 2048;
const MICRO_BATCH: u32 = 512;

/// Fails if nothing can be measured here. It wakes no GPU.
pub fn check() -> Result<()> {
    instructions::check()
}

pub fn runtime(settings: Settings) -> Result<Runtime> {
    backend()?;
    let gpus = engine::gpus().into_iter().filter(|_| !settings.cpu_only);
    let gpus = Vec::from_iter(gpus.map(|gpu| (gpu.name, gpu.memory_bytes)));
    Ok(Runtime {
        engine: engine::description(),
        flags: json!({
            "flash_attn": settings.flash_attention,
            "n_batch": BATCH,
            "n_gpu_layers": if gpus.is_empty() { 0 } else { -1 },
            "n_threads": settings.threads.unwrap_or_else(threads::cores),
            "n_ubatch": MICRO_BATCH,
            "type_k": settings.kv_cache,
            "type_v": settings.kv_cache,
            "use_mmap": false,
        }),
        gpus,
    })
}

/// Loads the artifact and runs a warm-up and `rounds` rounds. The memory figures are the whole
/// process's, so they hold only for a process that does nothing else.
pub fn measure(
    artifact: &Artifact,
    settings: Settings,
    benchmark: Benchmark,
    rounds: u32,
) -> Result<Measurement> {
    let options = EngineOptions {
        threads: settings.threads,
        gpus: settings.cpu_only.then(Vec::new),
        ..EngineOptions::default()
    };
    // Mapped weights would count only as far as they are touched, and twice where repacked.
    let loading = Loading {
        without_mmap: true,
        ..Loading::default()
    };
    let model = Model::load(artifact, &options, loading)?;
    let (prompt, output) = match benchmark {
        Benchmark::Prefill { prompt } => (prompt, 0),
        Benchmark::Memory { prompt } => (prompt, 1),
        Benchmark::Decode { prompt, output } | Benchmark::Latency { prompt, output } => {
            (prompt, output)
        }
    };
    let mut session = Session::open(&model, settings, prompt, output)?;
    let times_ms = match benchmark {
        Benchmark::Prefill { .. } => session.time(rounds, Session::clear, Session::prefill)?,
        Benchmark::Decode { .. } => {
            session.prefill()?;
            // A snapshot suits recurrent caches too, which cannot be cut back to the prompt.
            let snapshot = session
                .context
                .state_seq_get(0, LlamaStateSeqFlags::empty())?;
            let first = session.next;
            let rewind = |session: &mut Session| {
                session.clear()?;
                (session.held, session.next) = (prompt, first);
                Ok(session.context.state_seq_set(&snapshot, 0)?)
            };
            session.time(rounds, rewind, |session| session.decode(output))?
        }
        // The prompt's last logits give the first token.
        Benchmark::Latency { .. } => session.time(rounds, Session::clear, |session| {
            session.prefill()?;
            session.decode(output.saturating_sub(1))
        })?,
        Benchmark::Memory { .. } => {
            session.prefill()?;
            session.decode(output)?;
            Vec::new()
        }
    };
    Ok(Measurement {
        times_ms,
        peak_ram_bytes: peak::resident_bytes()?,
        vram_bytes: vram_taken(&model),
        swap_bytes: session.swap_bytes.max(peak::swapped_bytes()),
    })
}

/// How far the GPUs' free memory has fallen since before the model was loaded.
fn vram_taken(model: &Model) -> Option<u64> {
    let now = list_llama_ggml_backend_devices();
    let taken = model.gpus.iter().filter_map(|before| {
        let after = now.iter().find(|device| device.index == before.index)?;
        Some(before.memory_free.saturating_sub(after.memory_free) as u64)
    });
    taken.reduce(u64::saturating_add)
}

struct Session<'m> {
    context: LlamaContext<'m>,
    batch: LlamaBatch<'static>,
    prompt: Vec<LlamaToken>,
    /// Tokens in the cache.
    held: u32,
    /// The likeliest token after them.
    next: LlamaToken,
    /// The most that was seen after a round.
    swap_bytes: Option<u64>,
}

impl<'m> Session<'m> {
    fn open(model: &'m Model, settings: Settings, prompt: u32, output: u32) -> Result<Self> {
        let kv_cache = kv_type(settings.kv_cache);
        let parameters = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(prompt + output))
            .with_n_batch(BATCH)
            .with_n_ubatch(MICRO_BATCH)
            .with_n_threads(model.threads as i32)
            .with_n_threads_batch(model.threads as i32)
            .with_type_k(kv_cache)
            .with_type_v(kv_cache)
            .with_flash_attention_policy(match settings.flash_attention {
                FlashAttention::Auto => sys::LLAMA_FLASH_ATTN_TYPE_AUTO,
                FlashAttention::On => sys::LLAMA_FLASH_ATTN_TYPE_ENABLED,
                FlashAttention::Off => sys::LLAMA_FLASH_ATTN_TYPE_DISABLED,
            })
            .with_swa_full(false)
            .with_op_offload(!model.gpus.is_empty());
        let backend = backend()?;
        let context = log::explained(|| model.weights.new_context(backend, parameters))
            .with_context(|| format!("cannot make a context of {} tokens", prompt + output))?;
        // Spread over the vocabulary, so that a mixture of experts uses many of them.
        let vocabulary = model.weights.n_vocab().max(1) as u64;
        let token =
            |index: u32| LlamaToken((u64::from(index + 1) * 2_654_435_761 % vocabulary) as i32);
        Ok(Self {
            context,
            batch: LlamaBatch::new(BATCH as usize, 1),
            prompt: (0..prompt).map(token).collect(),
            held: 0,
            next: LlamaToken(0),
            swap_bytes: None,
        })
    }

    /// The milliseconds of `work` in a warm-up and in each round, with `prepare` off the clock.
    fn time(
        &mut self,
        rounds: u32,
        prepare: impl Fn(&mut Self) -> Result<()>,
        work: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let round = |_| {
            prepare(self)?;
            self.context.synchronize();
            let began = Instant::now();
            work(self)?;
            let time = began.elapsed().as_nanos() as f64 / 1e6;
            self.swap_bytes = self.swap_bytes.max(peak::swapped_bytes());
            Ok(time)
        };
        (0..=rounds).map(round).collect()
    }

    fn clear(&mut self) -> Result<()> {
        self.context.clear_kv_cache();
        self.held = 0;
        Ok(())
    }

    fn prefill(&mut self) -> Result<()> {
        let prompt = self.prompt.clone();
        let mut chunks = prompt.chunks(self.context.n_batch() as usize);
        chunks.try_for_each(|chunk| self.step(chunk))
    }

    /// Greedy, and on past any end token.
    fn decode(&mut self, steps: u32) -> Result<()> {
        (0..steps).try_for_each(|_| self.step(&[self.next]))
    }

    /// Reading the logits waits for the backend, so a step is over when this returns.
    fn step(&mut self, tokens: &[LlamaToken]) -> Result<()> {
        self.batch.clear();
        for (index, &token) in tokens.iter().enumerate() {
            let is_last = index + 1 == tokens.len();
            self.batch.add(token, self.held as i32, &[0], is_last)?;
            self.held += 1;
        }
        log::explained(|| self.context.decode(&mut self.batch)).context("decoding failed")?;
        let mut best = f32::NEG_INFINITY;
        let logits = self.context.get_logits_ith(self.batch.n_tokens() - 1);
        for (token, &logit) in logits.iter().enumerate() {
            if logit > best {
                (best, self.next) = (logit, LlamaToken(token as i32));
            }
        }
        Ok(())
    }
}
