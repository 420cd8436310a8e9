//! The call to llama.cpp's quantizer.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::Path;
use std::ptr;

use anyhow::Result;
use llama_cpp_sys_2 as sys;

use super::abort::{self, Subject};
use super::{keys, log, runtime};
use crate::artifact::gguf::TensorType;
use crate::engine::quantize::{KeyValue, Quantization};

impl Quantization<'_> {
    /// Writes the file, with these keys added.
    pub fn write(&self, keys: Vec<(&str, KeyValue)>, out: &Path) -> Result<()> {
        quantize(self, &keys::list(keys), Some(out)).map(drop)
    }

    /// Returns the new type of each tensor that would get one, and writes nothing.
    pub fn changed_types(&self) -> Result<BTreeMap<String, TensorType>> {
        // A dry run logs `[1/290] NAME - [SHAPE], type = f16,` and then `size = … -> … MiB (q4_K)`.
        let log = quantize(self, &keys::list([]), None)?;
        let changes = log.windows(2).filter_map(|pair| {
            let name = pair[0]
                .strip_prefix('[')?
                .split_once("] ")?
                .1
                .split(' ')
                .next()?;
            let kind = pair[1].split_once("MiB (")?.1.strip_suffix(')')?;
            Some(TensorType::named(kind).map(|kind| (name.to_owned(), kind)))
        });
        changes.collect()
    }
}

/// Returns llama.cpp's log. Without `out` it is a dry run.
fn quantize(
    job: &Quantization,
    keys: &[sys::llama_model_kv_override],
    out: Option<&Path>,
) -> Result<Vec<String>> {
    let Quantization {
        input,
        types,
        importance,
    } = *job;
    runtime::backend()?;
    abort::enter(Subject::new(input, "the CPU"));
    let c_path = |path: &Path| CString::new(path.as_os_str().as_encoded_bytes());
    let is_dry_run = out.is_none();
    let input = c_path(input)?;
    let out = out.map(c_path).transpose()?.unwrap_or_default();

    let entries = importance.into_iter().flatten();
    let entries = entries.map(|(name, values)| Ok((CString::new(&**name)?, values)));
    let entries = entries.collect::<Result<Vec<_>>>()?;
    let entry = |name, values: &[f32]| sys::llama_model_imatrix_data {
        name,
        data: values.as_ptr(),
        size: values.len(),
    };
    let mut matrix = Vec::from_iter(
        entries
            .iter()
            .map(|(name, values)| entry(name.as_ptr(), values)),
    );
    matrix.push(entry(ptr::null(), &[]));

    let patterns = types
        .patterns
        .iter()
        .map(|(pattern, kind)| Ok((CString::new(&**pattern)?, kind.id())));
    let patterns = patterns.collect::<Result<Vec<_>>>()?;
    let entry = |pattern, kind| sys::llama_model_tensor_override {
        pattern,
        type_: kind as sys::ggml_type,
    };
    let mut overrides = Vec::from_iter(
        patterns
            .iter()
            .map(|(pattern, kind)| entry(pattern.as_ptr(), *kind)),
    );
    overrides.push(entry(ptr::null(), 0));

    // SAFETY: returns a plain structure.
    let mut params = unsafe { sys::llama_model_quantize_default_params() };
    params.ftype = types.file.id as sys::llama_ftype;
    params.nthread = i32::try_from(rayon::current_num_threads())?;
    params.max_buf_size = 256 << 20;
    params.imatrix = importance.map_or(ptr::null(), |_| matrix.as_ptr());
    params.tt_overrides = overrides.as_ptr();
    params.kv_overrides = keys.as_ptr();
    params.dry_run = is_dry_run;
    for (field, kind) in [
        (&mut params.output_tensor_type, types.output),
        (&mut params.token_embedding_type, types.token_embedding),
    ] {
        *field = kind.map_or(*field, |kind| kind.id() as sys::ggml_type);
    }
    let ((), log) = log::recorded(|| {
        // SAFETY: the paths and the lists, which each end with an empty name, outlive the call.
        match unsafe { sys::llama_model_quantize(input.as_ptr(), out.as_ptr(), &params) } {
            0 => Ok(()),
            _ => Err("the quantizer failed"),
        }
    })?;
    Ok(log)
}
