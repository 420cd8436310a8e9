//! The back ends: the only code that knows llama.cpp.

#[cfg_attr(not(feature = "engine"), expect(dead_code))]
mod backend;
mod endpoint;
mod group;
pub mod host;
#[cfg(feature = "engine")]
mod llama;
mod long_rope;
pub mod loops;
mod overflow;
pub mod precision;
mod prompting;
pub mod quantize;
pub mod sampler;
pub mod scripted;
mod server;
#[cfg(not(feature = "engine"))]
mod stub;
pub mod template;
mod thinking;
pub mod timing;
mod watched;

use std::path::PathBuf;

use anyhow::Result;

use crate::artifact::{Artifact, Watch};
use crate::util::Reporter;

pub use self::backend::{
    Backend, Baseline, Detokenizer, Distributions, Event, Finished, Forcer, NotFinite, Prompt,
    Request, Sampled, ScoreRequest, Scored, Sink,
};
pub use self::endpoint::only_model;
#[cfg(feature = "engine")]
pub use self::llama::{
    abort::exit_on_abort,
    has_finite_weights,
    importance::importance_sums,
    log::echo_log,
    open as built_in,
    runtime::{allow_gpus, arithmetic, description, gpus, startup_log, warn_of_missing_gpu},
};
pub use self::long_rope::LongRope;
pub use self::overflow::why_not_finite;
#[cfg(not(feature = "engine"))]
pub use self::stub::*;
pub use self::thinking::ThinkingTracker;

/// llama.cpp as vendored knows no commit, so the crate's version, which Cargo.toml pins, names it.
pub const ENGINE: &str = "llama-cpp-2 0.1.161";

/// How to run. Nothing here enters a protocol.
#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    /// Attempts at once; by default what fits in memory.
    pub parallel: Option<u32>,
    /// By default the cores that other programs leave free.
    pub threads: Option<u32>,
    /// The GPUs to use, as indices into [`gpus`]; by default all.
    pub gpus: Option<Vec<usize>>,
    /// How many artifacts run at once and share the host's memory, if several do.
    #[cfg_attr(not(feature = "engine"), expect(dead_code))]
    pub lanes: usize,
    /// Whether to use ggml's own kernels alone, on weights that are not repacked.
    #[cfg_attr(not(feature = "engine"), expect(dead_code))]
    pub is_reference: bool,
}

impl EngineOptions {
    /// The plainest way to run a file, which checks the others: stock ggml on the CPU.
    pub fn reference(threads: Option<u32>) -> Self {
        Self {
            threads,
            gpus: Some(Vec::new()),
            is_reference: true,
            ..Self::default()
        }
    }
}

/// A GPU, or the CPU.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Device {
    pub backend: String,
    pub name: String,
    pub memory_bytes: u64,
    pub free_bytes: u64,
}

/// What runs an artifact in place of llama.cpp in this process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Server {
    /// The user's llama-server, which Burette starts.
    Binary(PathBuf),
    /// A server that is running already.
    Url { url: String, model: Option<String> },
}

/// The kind of back end that runs models in this process, such as `CUDA` or `CPU`.
pub fn backend_in_use() -> String {
    gpus()
        .into_iter()
        .next()
        .map_or("CPU".into(), |gpu| gpu.backend)
}

pub fn open<'a>(
    artifact: &Artifact,
    server: Option<&Server>,
    options: &EngineOptions,
    reporter: &'a dyn Reporter,
) -> Result<Box<dyn Backend + 'a>> {
    if let Some(Server::Url { url, model }) = server {
        return Ok(Box::new(endpoint::Endpoint::new(
            url,
            model.as_deref(),
            options,
            reporter,
        )?));
    }
    // Hashing may have been hours ago, and attempts must never be filed under old bytes.
    let watch = Watch::start(artifact)?.into();
    let backend = match server {
        Some(Server::Binary(binary)) => {
            Box::new(server::Server::start(binary, artifact, options, reporter)?)
        }
        _ => built_in(artifact, options, reporter)?,
    };
    Ok(Box::new(watched::Watched { backend, watch }))
}
