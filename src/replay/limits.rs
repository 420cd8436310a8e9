//! How large a gap between two passes rounding can explain. docs/gpu.md has the measurements.

use super::cache_noise;
use crate::schema::Eval;

/// A gap in the mean over n tokens may be `mean + single ÷ n`, for a file of 4 to 15 bits a weight.
pub struct RoundingLimit {
    mean: f64,
    single: f64,
}

/// Below this many bits a weight, a model is so unstable that rounding alone changes its answers.
const COARSE_BITS: f64 = 4.0;
/// From this many bits on, llama.cpp does not quantize the activations either.
const UNQUANTIZED_BITS: f64 = 15.0;

pub fn is_coarse(eval: &Eval) -> bool {
    eval.artifact.facts.bits_per_weight < COARSE_BITS
}

impl RoundingLimit {
    /// For log-probabilities, in nats.
    pub const LOGPROBS: Self = Self {
        mean: 0.8,
        single: 7.0,
    };
    /// For the margins of a response's tokens.
    pub const MARGINS: Self = Self {
        mean: 0.4,
        single: 6.0,
    };

    pub fn of(&self, eval: &Eval, tokens: usize) -> f64 {
        let of_one_token = self.single / tokens.max(1) as f64;
        let limit = match eval.artifact.facts.bits_per_weight {
            ..COARSE_BITS => 3.0 * (self.mean + of_one_token),
            // One token can move far in any file, as when another expert is chosen for it.
            UNQUANTIZED_BITS.. => self.mean / 2.0 + of_one_token,
            _ => self.mean + of_one_token,
        };
        // The limits are wide already, so a four-bit cache needs less than its whole factor.
        limit * cache_noise(&eval.protocol.generation).sqrt()
    }
}
