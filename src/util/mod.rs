//! What every layer needs: files, hashes and a way to report.

mod cache;
pub mod files;
pub mod hash;
pub mod hash_cache;
pub mod json;
pub mod panics;
mod reporter;
#[cfg(test)]
pub mod seeded;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cache::CacheEntry;
pub use reporter::{Progress, Reporter, Silent};

/// Locks a mutex whose value a panic cannot leave half changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
