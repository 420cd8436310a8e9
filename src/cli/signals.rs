//! Process-wide state: what Ctrl-C, SIGTERM and a panic do. Until a handler is set here, a signal
//! kills the process, which loses no finished work.

use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{panic, process};

use super::FAILED;
use crate::util::{files, panics};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether a signal has come since the first call. A second signal ends the process at once.
pub fn was_interrupted() -> bool {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        let _ = ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                process::exit(FAILED.into());
            }
        });
    });
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Makes a signal remove the unfinished draft of `out` before it ends the process.
pub fn remove_draft_on_signal(out: &Path) {
    let folder = files::folder_of(out).to_owned();
    let _ = ctrlc::set_handler(move || {
        files::remove_drafts(&folder);
        process::exit(FAILED.into());
    });
}

/// Keeps quiet about the panics that are caught and become errors.
pub fn hide_expected_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !panics::is_expected() {
            print(info);
        }
    }));
}
