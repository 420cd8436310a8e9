//! Burette's kernels for x86-64 CPUs, offered to ggml as a back end, as its BLAS one is.
//!
//! They take flash attention over an F16 cache and products with Q8_0 weights, and leave every
//! other node to ggml. docs/engine.md says why.

#[cfg(target_arch = "x86_64")]
mod attention;
#[cfg(target_arch = "x86_64")]
mod blocks;
#[cfg(target_arch = "x86_64")]
mod device;
#[cfg(target_arch = "x86_64")]
mod matmul;
#[cfg(target_arch = "x86_64")]
mod tiles;
#[cfg(target_arch = "x86_64")]
mod view;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, bail};

/// `ggml` turns the kernels off.
const VARIABLE: &str = "BURETTE_KERNELS";

static IS_REGISTERED: AtomicBool = AtomicBool::new(false);

thread_local! {
    // ggml plans and runs a graph on the thread that asked for it.
    static IS_OFFERED: Cell<bool> = const { Cell::new(false) };
    static WAS_TAKEN: Cell<bool> = const { Cell::new(false) };
}

/// To be called once, before any model is loaded.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn register(is_wanted: bool) -> Result<()> {
    match std::env::var(VARIABLE).unwrap_or_default().trim() {
        #[cfg(target_arch = "x86_64")]
        "" | "burette" if is_wanted && tiles::is_supported() => {
            device::register();
            IS_REGISTERED.store(true, Relaxed);
        }
        "" | "burette" | "ggml" => {}
        other => bail!("{VARIABLE} is `{other}`; set it to `burette` or `ggml`"),
    }
    Ok(())
}

pub(super) fn is_registered() -> bool {
    IS_REGISTERED.load(Relaxed)
}

/// Lets the kernels take nodes while `call` runs, and says whether they took any. Outside such a call
/// they take none, so `bench` times what devices run.
pub(super) fn offered<T>(is_offered: bool, call: impl FnOnce() -> T) -> (T, bool) {
    IS_OFFERED.set(is_offered);
    WAS_TAKEN.set(false);
    let result = call();
    IS_OFFERED.set(false);
    (result, WAS_TAKEN.get())
}
