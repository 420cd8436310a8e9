//! Starts llama.cpp once, and says what it runs on.

use std::sync::{LazyLock, Once, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::{LlamaBackendDevice, LlamaBackendDeviceType, list_llama_ggml_backend_devices};

use serde_json::{Value, json};

use super::{abort, instructions, kernels, log, pages, rpc, threads};
use crate::engine::{Device, ENGINE, host, precision};
use crate::util::Reporter;

const HAS_GPU_BACKEND: bool = cfg!(any(
    feature = "cuda",
    feature = "vulkan",
    target_os = "macos"
));

struct Started {
    backend: LlamaBackend,
    instructions: String,
    /// Whether this build has a back end for a GPU, or a library that may be one.
    is_for_gpu: bool,
    /// Why back ends did not start.
    errors: Vec<String>,
    /// All that they logged, which names their drivers.
    log: Vec<String>,
}

/// The GPUs that the user allows, as indices into all that are found.
static ALLOWED_GPUS: OnceLock<Vec<usize>> = OnceLock::new();

static STARTED: LazyLock<Result<Started>> = LazyLock::new(|| {
    instructions::check()?;
    threads::free_cores();
    log::capture();
    abort::install();
    let switches = precision::safe_switches()?;
    if HAS_GPU_BACKEND || cfg!(feature = "dynamic-backends") {
        for (name, value) in switches {
            // SAFETY: ggml takes these only from the environment, and sets a variable of its own as
            // it starts. No thread of Burette's runs C code that reads the environment meanwhile.
            unsafe { std::env::set_var(name, value) };
        }
    }
    let libraries: Option<Vec<String>> = cfg_select! {
        feature = "dynamic-backends" => super::libraries::load(),
        _ => None,
    };
    let backend = LlamaBackend::init()?;
    rpc::register_servers()?;
    let devices = list_llama_ggml_backend_devices();
    ensure!(
        devices
            .iter()
            .any(|device| device.device_type == LlamaBackendDeviceType::Cpu),
        "no CPU backend was found; put the libggml-cpu libraries beside the burette binary, or in ../lib/burette"
    );
    pages::install();
    // Beside any device that cannot work asynchronously, llama.cpp does not pipeline across GPUs.
    kernels::register(usable_gpus(devices).is_empty())?;
    let log = log::lines();
    let said = log::errors().into_iter();
    let said = said.map(|line| format!("llama.cpp says: {line}"));
    Ok(Started {
        backend,
        log,
        is_for_gpu: HAS_GPU_BACKEND || libraries.is_some(),
        errors: libraries.into_iter().flatten().chain(said).collect(),
        instructions: instructions::in_use()?,
    })
});

/// Makes this process use only these GPUs, or with none the CPU. Call it before any model is loaded.
pub fn allow_gpus(indices: Vec<usize>) {
    let _ = ALLOWED_GPUS.set(indices);
}

fn started() -> Result<&'static Started> {
    STARTED.as_ref().map_err(|error| anyhow!("{error:#}"))
}

/// llama.cpp, ready for use. Call this before anything else of it: it checks the CPU.
pub fn backend() -> Result<&'static LlamaBackend> {
    Ok(&started()?.backend)
}

/// What the back ends logged as they started.
pub fn startup_log() -> Result<&'static [String]> {
    Ok(&started()?.log)
}

/// The GPUs as they are now.
pub(super) fn gpu_devices() -> Vec<LlamaBackendDevice> {
    let devices = started().map(|_| list_llama_ggml_backend_devices());
    usable_gpus(devices.unwrap_or_default())
}

/// As in llama.cpp, integrated GPUs count only when there is no other.
fn usable_gpus(devices: Vec<LlamaBackendDevice>) -> Vec<LlamaBackendDevice> {
    let has_card = devices
        .iter()
        .any(|device| device.device_type == LlamaBackendDeviceType::Gpu);
    let wanted = if has_card {
        LlamaBackendDeviceType::Gpu
    } else {
        LlamaBackendDeviceType::IntegratedGpu
    };
    let is_allowed = |index| ALLOWED_GPUS.get().is_none_or(|it| it.contains(&index));
    let gpus = devices.into_iter().filter(|it| it.device_type == wanted);
    gpus.enumerate()
        .filter_map(|(index, gpu)| is_allowed(index).then_some(gpu))
        .collect()
}

/// A build for a GPU runs on the CPU where it finds none, until its job's time is up. Warns once.
pub fn warn_of_missing_gpu(reporter: &dyn Reporter) {
    static WARNING: Once = Once::new();
    if let Ok(started) = started()
        && started.is_for_gpu
        && ALLOWED_GPUS.get().is_none()
    {
        WARNING.call_once(|| {
            if gpu_devices().is_empty() {
                let reasons = started.errors.iter().map(|reason| format!("; {reason}"));
                reporter.warn(&format!(
                    "this build is for a GPU and finds none, so it runs on the CPU{}",
                    String::from_iter(reasons)
                ));
            }
        });
    }
}

/// The GPUs at these indices into [`gpus`]; by default all.
pub(super) fn select_gpus(indices: Option<&[usize]>) -> Result<Vec<LlamaBackendDevice>> {
    let all = gpu_devices();
    let Some(indices) = indices else {
        return Ok(all);
    };
    let select = |&index: &usize| {
        let device = all.get(index).cloned();
        device.with_context(|| format!("there is no GPU {index}: this build finds {}", all.len()))
    };
    indices.iter().map(select).collect()
}

/// The GPUs that this process may use.
pub fn gpus() -> Vec<Device> {
    let described = |gpu: LlamaBackendDevice| Device {
        backend: gpu.backend,
        name: gpu.description.trim().into(),
        memory_bytes: gpu.memory_total as u64,
        free_bytes: gpu.memory_free as u64,
    };
    gpu_devices().into_iter().map(described).collect()
}

/// The backends in use with these GPUs, such as `CUDA, CPU (AVX2 F16C FMA)`.
pub(super) fn backends(gpus: &[LlamaBackendDevice]) -> Result<String> {
    let mut names: Vec<_> = gpus.iter().map(|gpu| gpu.backend.clone()).collect();
    names.dedup();
    names.push(format!("CPU ({})", started()?.instructions));
    Ok(names.join(", "))
}

/// The engine's version, backends and CPU instructions, for `--version`.
pub fn description() -> String {
    match backends(&gpu_devices()) {
        Ok(backends) => format!("{ENGINE}, {backends}"),
        Err(error) => format!("{ENGINE}, which cannot run here: {error}"),
    }
}

/// All that decides how this process rounds, for the keys of cached results.
pub fn arithmetic() -> Result<Value> {
    let gpus = gpu_devices();
    let backends = backends(&gpus)?;
    let mut processors = Vec::from_iter(gpus.into_iter().map(|gpu| gpu.description));
    processors.sort();
    processors.dedup();
    if processors.is_empty() {
        processors.push(host::cpu_name()?);
    }
    Ok(json!({
        "burette": env!("CARGO_PKG_VERSION"),
        "engine": ENGINE,
        "processors": processors,
        "kernels": kernels::is_registered(),
        "switches": precision::switches(&backends),
        "backends": backends,
    }))
}
