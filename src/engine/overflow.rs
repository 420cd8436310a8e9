//! Why a file's numbers are NaN or infinite, and what to do about it.

use super::has_finite_weights;
use crate::artifact::{Artifact, Contents};

/// Returns whole sentences, for a file whose back end is not at fault.
pub fn why_not_finite(artifact: &Artifact) -> String {
    if !has_finite_weights(artifact) {
        return "Some of its weights are NaN or infinite, so make or download the file again"
            .into();
    }
    let shares = Contents::read(&artifact.path).map(|contents| contents.shares());
    let shares = shares.unwrap_or_default();
    let find = |names: &[&str]| {
        let mut present = shares.iter().map(|(_, share)| &*share.name);
        present.find(|name| names.contains(name))
    };
    match (find(&["F16"]), find(&["Q4_1", "Q5_1"])) {
        (Some(_), _) => "Its weights are finite, but its activations overflow F16, to which llama.cpp rounds them for F16 tensors. Use the model's BF16 file, which `burette convert --to BF16` makes".into(),
        (_, Some(kind)) => format!(
            "Its weights are finite, but the sums of its activations overflow F16, in which llama.cpp keeps them for {kind} tensors. Quantize it again to a type without {kind}, such as Q4_K_M"
        ),
        _ => "Its weights are finite, but its activations overflow. Try another quantization type, or --kv-cache bf16".into(),
    }
}
