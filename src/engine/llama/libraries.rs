//! The back ends that a `dynamic-backends` build loads when it starts.

use std::path::{Path, PathBuf};

use crate::util::files;

const GPU_LIBRARIES: [&str; 4] = ["ggml-cuda", "ggml-hip", "ggml-metal", "ggml-vulkan"];

/// Loads the back ends beside the binary, or in `../lib/burette`, or else those where it was built,
/// and the one that `GGML_BACKEND_PATH` names. Left to itself, ggml would also load from the working folder.
///
/// Returns `None` if there is no library for a GPU, and otherwise why each failed to load, if it did.
pub fn load() -> Option<Vec<String>> {
    let binary = std::env::current_exe().unwrap_or_default();
    let beside = binary.parent().unwrap_or(Path::new("/"));
    let carried = [beside.into(), beside.join("../lib/burette")]
        .into_iter()
        .find(|folder: &PathBuf| !named(folder, &["ggml-cpu"]).is_empty());
    let folder = carried
        .or(llama_cpp_sys_2::BACKENDS_DIR.map(PathBuf::from))
        .unwrap_or(beside.into());
    llama_cpp_2::llama_backend::load_backends_from_path(&folder);

    let mut for_gpus = named(&folder, &GPU_LIBRARIES);
    for_gpus.extend(std::env::var_os("GGML_BACKEND_PATH").map(PathBuf::from));
    let failures = for_gpus.iter().filter_map(|path| why_not_loaded(path));
    (!for_gpus.is_empty()).then(|| failures.collect())
}

fn named(folder: &Path, parts: &[&str]) -> Vec<PathBuf> {
    let mut paths = files::list(folder).unwrap_or_default();
    paths.retain(|path| {
        parts
            .iter()
            .any(|part| files::file_name(path).contains(part))
    });
    paths
}

/// ggml hides the loader's message, which names the library that is missing.
#[cfg(unix)]
fn why_not_loaded(path: &Path) -> Option<String> {
    use std::ffi::{CStr, CString};

    let name = CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
    // SAFETY: ggml has just tried to load this very library, and after a failure `dlerror` gives a C string.
    let reason = unsafe {
        let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        library.is_null().then(|| CStr::from_ptr(libc::dlerror()))?
    };
    Some(format!(
        "{} cannot be loaded ({}), so put the libraries that it needs on LD_LIBRARY_PATH",
        path.display(),
        reason.to_string_lossy()
    ))
}

#[cfg(not(unix))]
fn why_not_loaded(_: &Path) -> Option<String> {
    None
}
