//! Computes stored attempts again. A run does so to check its back end, and `verify` to check the run.

mod check;
mod gaps;
mod limits;
mod margins;
mod response;
mod sample;
mod sensitivity;

use crate::schema::{Generation, KvCache};

pub use check::{Checked, check, is_finite_on_cpu, logprobs};
pub use gaps::Gaps;
pub use limits::{RoundingLimit, is_coarse};
pub use margins::{Excess, Gauge, Margins};
pub use response::replay_response;
pub use sample::Sample;

/// Rounding a cache to four bits magnifies batch noise about so many times.
const FOUR_BIT_NOISE: f64 = 8.0;

/// How many times the usual noise an honest replay shows under this KV cache type.
pub fn cache_noise(generation: &Generation) -> f64 {
    match generation.kv_cache {
        KvCache::Q4 => FOUR_BIT_NOISE,
        _ => 1.0,
    }
}
pub use sensitivity::lead_noise;
