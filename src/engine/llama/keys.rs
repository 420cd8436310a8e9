//! GGUF keys, in the form in which llama.cpp's loader and quantizer take them.

use std::ffi::c_char;
use std::mem;

use llama_cpp_sys_2 as sys;

use crate::engine::quantize::KeyValue;

/// Returns the list with the empty entry that ends it. A text is cut to the 127 bytes that fit.
pub fn list<'k>(
    keys: impl IntoIterator<Item = (&'k str, KeyValue)>,
) -> Vec<sys::llama_model_kv_override> {
    // SAFETY: all zeros is a valid entry, and the one that ends a list.
    let end: sys::llama_model_kv_override = unsafe { mem::zeroed() };
    let entry = |(key, value)| {
        let mut entry = end;
        entry.key = field(key);
        match value {
            KeyValue::Number(number) => {
                entry.tag = sys::LLAMA_KV_OVERRIDE_TYPE_INT;
                entry.__bindgen_anon_1.val_i64 = number;
            }
            KeyValue::Text(text) => {
                entry.tag = sys::LLAMA_KV_OVERRIDE_TYPE_STR;
                entry.__bindgen_anon_1.val_str = field(&text);
            }
        }
        entry
    };
    keys.into_iter().map(entry).chain([end]).collect()
}

fn field(text: &str) -> [c_char; 128] {
    let bytes = &text.as_bytes()[..text.floor_char_boundary(127)];
    std::array::from_fn(|index| bytes.get(index).map_or(0, |&byte| byte as c_char))
}
