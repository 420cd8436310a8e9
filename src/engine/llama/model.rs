//! An artifact's weights, and the devices that hold them.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::Path;
use std::ptr::{self, NonNull};

use anyhow::{Context, Result};
use llama_cpp_2::LlamaBackendDevice;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_sys_2 as sys;
use serde_json::{Value, json};

use super::abort::{self, Subject};
use super::memory::HostMemory;
use super::runtime::{backend, backends, select_gpus};
use super::{keys, log, threads};
use crate::artifact::{Artifact, Contents};
use crate::engine::host::{CPU_PARALLEL, MAX_PARALLEL, cpu_name};
use crate::engine::quantize::KeyValue;
use crate::engine::{ENGINE, EngineOptions, precision};
use crate::schema::{Execution, ExecutionKind, FormatVersion};

/// ggml's own limit.
const MAX_THREADS: u32 = 512;

/// An artifact's weights, loaded.
pub struct Model {
    pub weights: LlamaModel,
    pub gpus: Vec<LlamaBackendDevice>,
    /// The most threads that it uses.
    pub threads: u32,
    /// Whether it uses fewer threads while other programs keep cores busy.
    yields_cores: bool,
    /// Attempts at once, if memory allows.
    pub(super) parallel: u32,
    pub(super) may_use_kernels: bool,
    pub(super) memory: HostMemory,
    pub(super) subject: &'static Subject,
    /// The percentage of the weights that the GPUs have no kernels for, if there are any such.
    pub(super) percent_on_cpu: Option<u32>,
    measured_on: String,
}

/// What differs from llama.cpp's usual way of loading.
#[derive(Default)]
pub struct Loading<'a> {
    /// A key of the file, and the value that replaces its own.
    pub key_override: Option<(&'a str, i64)>,
    pub without_mmap: bool,
    /// Loading then fails if a weight is NaN or infinite.
    pub checks_weights: bool,
}

impl Model {
    pub fn load(artifact: &Artifact, options: &EngineOptions, loading: Loading) -> Result<Self> {
        let gpus = select_gpus(options.gpus.as_deref())?;
        let subject = Subject::new(&artifact.path, &backends(&gpus)?);
        // SAFETY: each index is that of a registered device.
        let devices = gpus
            .iter()
            .map(|gpu| unsafe { sys::ggml_backend_dev_get(gpu.index) });
        let mut devices = Vec::from_iter(devices.chain([ptr::null_mut()]));
        let key_override = loading
            .key_override
            .map(|(key, it)| (key, KeyValue::Number(it)));
        let overrides = keys::list(key_override);
        let (weights, log) = load(&artifact.path, subject, |parameters| {
            parameters.devices = devices.as_mut_ptr();
            parameters.n_gpu_layers = if gpus.is_empty() { 0 } else { i32::MAX };
            parameters.kv_overrides = overrides.as_ptr();
            parameters.check_tensors = loading.checks_weights;
            parameters.use_extra_bufts &= !options.is_reference;
            if loading.without_mmap {
                parameters.load_mode = sys::LLAMA_LOAD_MODE_NONE;
            }
        })?;
        let memory = HostMemory::divide(&weights, &gpus, options.lanes)?;
        let usual_parallel = if gpus.is_empty() {
            CPU_PARALLEL
        } else {
            MAX_PARALLEL
        };
        let most_parallel = MAX_PARALLEL.min(memory.batch_size as u32);
        let percent_on_cpu = percent_on_cpu(&artifact.path, &gpus, &log)?;
        Ok(Self {
            weights,
            measured_on: measured_on(&gpus, percent_on_cpu)?,
            may_use_kernels: gpus.is_empty() && !options.is_reference,
            gpus,
            threads: options
                .threads
                .unwrap_or_else(threads::cores)
                .clamp(1, MAX_THREADS),
            yields_cores: options.threads.is_none(),
            parallel: options
                .parallel
                .unwrap_or(usual_parallel)
                .clamp(1, most_parallel),
            memory,
            subject,
            percent_on_cpu,
        })
    }

    pub(super) fn raw(&self) -> *mut sys::llama_model {
        // SAFETY: `LlamaModel` is a transparent wrapper of this pointer.
        unsafe { *ptr::from_ref(&self.weights).cast() }
    }

    /// The threads for the next batch.
    pub(super) fn threads_now(&self) -> u32 {
        if self.yields_cores {
            self.threads.min(threads::free_cores())
        } else {
            self.threads
        }
    }

    pub fn execution(&self, mut settings: BTreeMap<String, Value>) -> Result<Execution> {
        let backend = backends(&self.gpus)?;
        let switches = precision::switches(&backend);
        if !switches.is_empty() {
            settings.insert(Execution::SWITCHES.into(), json!(switches));
        }
        Ok(Execution {
            format_version: FormatVersion,
            kind: ExecutionKind::InProcess,
            engine: ENGINE.into(),
            measured_on: self.measured_on.clone(),
            backend,
            settings,
        })
    }
}

/// Loads a file's tokenizer and metadata, and none of its weights.
pub(super) fn load_vocabulary(path: &Path) -> Result<LlamaModel> {
    let subject = Subject::new(path, "the CPU");
    Ok(load(path, subject, |parameters| parameters.vocab_only = true)?.0)
}

/// Returns the model and llama.cpp's log. Whatever `adjust` points to must outlive this call.
fn load(
    path: &Path,
    subject: &'static Subject,
    adjust: impl FnOnce(&mut sys::llama_model_params),
) -> Result<(LlamaModel, Vec<String>)> {
    backend()?;
    let name = CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: returns a plain structure.
    let mut parameters = unsafe { sys::llama_model_default_params() };
    adjust(&mut parameters);
    abort::enter(subject);
    let loaded = log::recorded(|| {
        // SAFETY: the name and the lists outlive the call, and `LlamaModel` is a transparent wrapper
        // of a pointer that is not null.
        unsafe {
            let model = NonNull::new(sys::llama_model_load_from_file(name.as_ptr(), parameters));
            let model = model.ok_or("no model was made")?;
            Ok::<_, &str>(std::mem::transmute::<NonNull<sys::llama_model>, LlamaModel>(model))
        }
    });
    loaded.with_context(|| format!("cannot load {}", path.display()))
}

pub(super) fn trained_context(model: &LlamaModel) -> u32 {
    hyperparameter(model, "context_length").unwrap_or(u32::MAX)
}

/// A number above 0. It comes from the metadata, because a model loaded for its vocabulary has no hyperparameters.
pub(super) fn hyperparameter(model: &LlamaModel, name: &str) -> Option<u32> {
    let architecture = model.meta_val_str("general.architecture").ok()?;
    let text = model.meta_val_str(&format!("{architecture}.{name}")).ok()?;
    text.parse().ok().filter(|&number| number > 0)
}

/// llama.cpp calls a layer offloaded even if the GPU has no kernel for its type. Only the sizes of
/// the buffers in its log show where the weights went.
fn percent_on_cpu(path: &Path, gpus: &[LlamaBackendDevice], log: &[String]) -> Result<Option<u32>> {
    if gpus.is_empty() {
        return Ok(None);
    }
    // The input embeddings always stay on the CPU.
    let tensors = Contents::read(path)?.header.tensors.into_iter();
    let movable = tensors.filter(|tensor| !tensor.name.ends_with("token_embd.weight"));
    let movable_mib = movable.map(|tensor| tensor.bytes).sum::<u64>() as f64 / f64::from(1 << 20);
    let percent = 100.0 * (1.0 - gpu_buffers_mib(log) / movable_mib);
    Ok((percent >= 10.0).then_some(percent.round() as u32))
}

/// Adds up lines such as `load_tensors: CUDA0 model buffer size = 4403.49 MiB`, rounding each up.
fn gpu_buffers_mib(log: &[String]) -> f64 {
    let of_line = |line: &String| {
        let (buffer, size) = line.split_once("model buffer size =")?;
        let mib: f64 = size.trim().strip_suffix(" MiB")?.parse().ok()?;
        (!buffer.contains("CPU") && !buffer.contains("_Host")).then_some(mib + 0.005)
    };
    log.iter().filter_map(of_line).sum()
}

/// To be called right after loading: only the log says how many layers the GPUs took.
fn measured_on(gpus: &[LlamaBackendDevice], percent_on_cpu: Option<u32>) -> Result<String> {
    if gpus.is_empty() {
        return cpu_name();
    }
    let names: Vec<_> = gpus.iter().map(|gpu| gpu.description.trim()).collect();
    let placed = match (percent_on_cpu, log::after("offloaded ")) {
        (Some(percent), _) => format!("{percent}% of the weights on the CPU"),
        (None, Some(layers)) => layers.replace(" to GPU", ""),
        (None, None) => "layers unknown".into(),
    };
    Ok(format!("{} ({placed})", names.join(" + ")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_buffers_of_gpus_hold_offloaded_weights() {
        let log = [
            "load_tensors: offloaded 33/33 layers to GPU",
            "load_tensors:   CPU_Mapped model buffer size =  1800.00 MiB",
            "load_tensors:    CUDA_Host model buffer size =   281.81 MiB",
            "load_tensors:        CUDA0 model buffer size =   400.00 MiB",
            "load_tensors:        CUDA1 model buffer size =    11.00 MiB",
        ];
        assert_eq!(
            super::gpu_buffers_mib(&log.map(String::from)).round(),
            411.0
        );
    }
}
