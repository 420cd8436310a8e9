//! Keeps llama.cpp's log off the terminal, and its last lines at hand.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use llama_cpp_sys_2 as sys;

use crate::render::text::one_line;

const KEPT_LINES: usize = 400;

thread_local! {
    // llama.cpp logs on the thread that called it, so models on other threads do not mix in.
    static LINES: RefCell<VecDeque<(sys::ggml_log_level, String)>> = const { RefCell::new(VecDeque::new()) };
    static MOST_LINES: Cell<usize> = const { Cell::new(KEPT_LINES) };
}

static ECHO: OnceLock<fn(&str)> = OnceLock::new();

/// Hands every line to `write` as well, from whichever thread logs it.
pub fn echo_log(write: fn(&str)) {
    let _ = ECHO.set(write);
}

pub(super) fn capture() {
    // SAFETY: `keep` has the signature asked for and ignores the user data.
    unsafe { sys::llama_log_set(Some(keep), std::ptr::null_mut()) }
}

unsafe extern "C" fn keep(level: sys::ggml_log_level, text: *const c_char, _: *mut c_void) {
    if text.is_null() || level == sys::GGML_LOG_LEVEL_DEBUG {
        return;
    }
    // SAFETY: llama.cpp passes a NUL-terminated string that lives through the call.
    let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
    // Loading prints a row of dots, one call each.
    if let Some(write) = ECHO.get().filter(|_| !matches!(text.trim(), "" | ".")) {
        write(text.trim_end());
    }
    // Backends also log while the process exits, when the thread's storage is gone.
    let _ = LINES.try_with(|lines| {
        let mut lines = lines.borrow_mut();
        if lines.len() >= MOST_LINES.get() {
            lines.pop_front();
        }
        lines.push_back((level, text.trim().chars().take(300).collect()));
    });
}

/// Makes a call to llama.cpp. If it fails, the error is what llama.cpp logged as the reason.
pub fn explained<T, E: std::fmt::Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    LINES.with_borrow_mut(VecDeque::clear);
    call().map_err(|error| {
        let reasons = errors();
        let reason = if reasons.is_empty() {
            error.to_string()
        } else {
            reasons.join("; ")
        };
        // A reason can quote the file, and must not reach the terminal as control codes.
        anyhow!("llama.cpp says: {}", one_line(&reason))
    })
}

/// As [`explained`], but the call has also failed if llama.cpp logged an error. Metal reports a
/// failed command buffer only in the log, and leaves the last step's logits in place.
pub(super) fn strictly<T, E: std::fmt::Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    explained(|| {
        let value = call().map_err(|error| error.to_string())?;
        let has_error = LINES.with_borrow(|lines| {
            let mut levels = lines.iter().map(|(level, _)| *level);
            levels.any(|level| level == sys::GGML_LOG_LEVEL_ERROR)
        });
        if has_error {
            Err(String::new())
        } else {
            Ok(value)
        }
    })
}

/// Makes a call to llama.cpp, and returns all that it logged, however long.
pub(super) fn recorded<T, E: std::fmt::Display>(
    call: impl FnOnce() -> Result<T, E>,
) -> Result<(T, Vec<String>)> {
    MOST_LINES.set(usize::MAX);
    let value = explained(call);
    MOST_LINES.set(KEPT_LINES);
    Ok((value?, lines()))
}

/// What this thread has logged since the last [`explained`] call began.
pub(super) fn lines() -> Vec<String> {
    LINES.with_borrow(|lines| lines.iter().map(|(_, line)| line.clone()).collect())
}

/// The first errors that this thread has logged since the last [`explained`] call began.
pub(super) fn errors() -> Vec<String> {
    let mut lines = LINES.take();
    lines.retain(|(level, _)| *level == sys::GGML_LOG_LEVEL_ERROR);
    lines.into_iter().take(3).map(|(_, line)| line).collect()
}

/// What followed `marker` in the log of the last [`explained`] call.
pub(super) fn after(marker: &str) -> Option<String> {
    LINES.with_borrow(|lines| {
        let found = lines
            .iter()
            .rev()
            .find_map(|(_, line)| line.split_once(marker));
        found.map(|(_, rest)| rest.to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step_that_logs(level: sys::ggml_log_level) -> Result<()> {
        strictly(|| {
            // SAFETY: the text is a C string.
            unsafe {
                keep(
                    level,
                    c"command buffer 0 failed\n".as_ptr(),
                    std::ptr::null_mut(),
                )
            };
            Ok::<_, String>(())
        })
    }

    #[test]
    fn a_step_that_logs_an_error_has_failed_whatever_it_returns() {
        let error = step_that_logs(sys::GGML_LOG_LEVEL_ERROR).unwrap_err();
        assert_eq!(error.to_string(), "llama.cpp says: command buffer 0 failed");
        step_that_logs(sys::GGML_LOG_LEVEL_WARN).unwrap();
    }
}
