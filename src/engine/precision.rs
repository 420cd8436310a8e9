//! ggml's switches for the precision of a GPU's arithmetic, which it reads from the environment.

use std::collections::BTreeMap;
use std::env;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, bail};

/// `ggml` leaves the switches at ggml's own defaults.
const VARIABLE: &str = "BURETTE_PRECISION";

/// By default ggml keeps activations and sums in F16 or in four bits, where a CPU does not. A model
/// with large activations then gives garbage, and the file would take the blame.
const SAFE: [(&str, &str); 5] = [
    ("GGML_CUDA_CUBLAS_COMPUTE_TYPE", "f32"),
    ("GGML_CUDA_MMQ_PREC", "q8"),
    ("GGML_VK_DISABLE_COOPMAT", "1"),
    ("GGML_VK_DISABLE_COOPMAT2", "1"),
    ("GGML_VK_DISABLE_F16", "1"),
];

/// A word in each back end's name, and how the names of its switches begin.
const PREFIXES: [(&str, &str); 5] = [
    ("", "LLAMA_ATTN_"),
    ("CPU", "GGML_CPU_"),
    ("CUDA", "GGML_CUDA_"),
    ("MTL", "GGML_METAL_"),
    ("Vulkan", "GGML_VK_"),
];

/// The safe switches that the user has not set. They are found before any of them is set here.
static ADDED: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let is_wanted = env::var(VARIABLE).unwrap_or_default().trim() != "ggml";
    SAFE.into_iter()
        .filter(|(name, _)| is_wanted && env::var_os(name).is_none())
        .collect()
});

/// Returns the variables to set before ggml starts.
pub fn safe_switches() -> Result<&'static [(&'static str, &'static str)]> {
    match env::var(VARIABLE).unwrap_or_default().trim() {
        "" | "safe" | "ggml" => Ok(&ADDED),
        other => bail!("{VARIABLE} is `{other}`; set it to `safe` or `ggml`"),
    }
}

/// Makes a child process run with ggml's own defaults, as an app on a device does.
pub fn leave_to_ggml(command: &mut Command) -> &mut Command {
    for (name, _) in ADDED.iter() {
        command.env_remove(name);
    }
    command.env(VARIABLE, "ggml")
}

/// Returns the switches that are in effect for the back ends named in `backends`.
pub fn switches(backends: &str) -> BTreeMap<String, String> {
    let added = ADDED
        .iter()
        .map(|&(name, value)| (name.into(), value.into()));
    let given = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let is_read = |name: &str| {
        PREFIXES
            .iter()
            .any(|(backend, prefix)| backends.contains(backend) && name.starts_with(prefix))
    };
    // Which devices are visible changes no number, and the cards are recorded by name.
    added
        .chain(given)
        .filter(|(name, _): &(String, String)| is_read(name) && !name.ends_with("_DEVICES"))
        .collect()
}
