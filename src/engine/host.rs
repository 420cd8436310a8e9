//! The machine that generates, whichever llama.cpp does.

use anyhow::{Context, Result};
use sysinfo::{CpuRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// The most sequences that llama.cpp keeps apart.
pub const MAX_PARALLEL: u32 = 256;
/// A CPU gains little from more; see docs/performance.md.
pub const CPU_PARALLEL: u32 = 64;

/// The CPU, with the memory that this process may use.
pub fn cpu() -> Result<super::Device> {
    let mut system = System::new()?;
    system.refresh_memory();
    let memory_bytes = memory_bytes()?;
    Ok(super::Device {
        backend: "CPU".into(),
        name: cpu_name()?,
        memory_bytes,
        free_bytes: system.available_memory().min(memory_bytes),
    })
}

/// The CPU's model name.
pub fn cpu_name() -> Result<String> {
    let mut system = System::new()?;
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    let brand = system.cpus().first().map(|cpu| cpu.brand().trim());
    Ok(brand
        .filter(|brand| !brand.is_empty())
        .unwrap_or("CPU")
        .into())
}

/// The machine's memory, or the limit of this process's control group.
pub fn memory_bytes() -> Result<u64> {
    let mut system = System::new()?;
    system.refresh_memory();
    let own = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[pid]),
            false,
            ProcessRefreshKind::nothing(),
        );
        system.process(pid)?.cgroup_limits()
    });
    let limits = own.into_iter().chain(system.cgroup_limits());
    Ok(limits
        .map(|limit| limit.total_memory)
        .fold(system.total_memory(), u64::min))
}

/// The user's cap on the KV cache, in bytes.
pub fn kv_cap() -> Result<u64> {
    const VARIABLE: &str = "BURETTE_KV_MIB";
    let Some(cap) = std::env::var_os(VARIABLE) else {
        return Ok(u64::MAX);
    };
    let mebibytes = cap
        .to_str()
        .and_then(|cap| cap.trim().parse::<f64>().ok())
        .filter(|&cap| cap > 0.0)
        .with_context(|| format!("{VARIABLE} is {cap:?}, not a number of MiB"))?;
    Ok((mebibytes * f64::from(1 << 20)) as u64)
}
