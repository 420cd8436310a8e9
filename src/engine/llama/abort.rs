//! llama.cpp ends the process where it cannot go on. This turns that into an error with a cause.

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::{CStr, c_char};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use anyhow::{Result, bail, ensure};

use super::log;
use crate::artifact::gguf::{Header, MAX_LAYERS};
use crate::render::text::{excerpt, one_line};

const OUT_OF_MEMORY: &str = "Memory may have run out, so cap the KV cache with BURETTE_KV_MIB";

static EXIT_CODE: OnceLock<u8> = OnceLock::new();
/// For ggml's own threads, which work on whatever was entered last.
static LAST: AtomicPtr<Subject> = AtomicPtr::new(std::ptr::null_mut());

thread_local! {
    // Each GPU has a thread of its own, with its own file.
    static ENTERED: Cell<Option<&'static Subject>> = const { Cell::new(None) };
}

/// The words that name a file and its back end. They are written beforehand and never freed,
/// because a signal handler may not allocate or take a lock.
pub struct Subject(String);

impl Subject {
    pub fn new(path: &Path, backend: &str) -> &'static Self {
        let text = format!("{} on {backend}", path.display());
        Box::leak(Box::new(Self(one_line(&text).into_owned())))
    }
}

/// Says what llama.cpp is about to work on.
pub fn enter(subject: &'static Subject) {
    ENTERED.set(Some(subject));
    LAST.store(std::ptr::from_ref(subject).cast_mut(), Ordering::Release);
}

/// Refuses the faults on which llama.cpp is known to abort, so that they end no other artifact's work.
pub fn check_header(header: &Header) -> Result<()> {
    let layers = header.hyperparameter("block_count").unwrap_or(0);
    ensure!(
        layers <= MAX_LAYERS,
        "it claims {layers} layers, and llama.cpp takes {MAX_LAYERS}"
    );
    let tokens = header.metadata.get("tokenizer.ggml.tokens");
    let mut seen = HashSet::new();
    let mut texts = tokens.into_iter().flat_map(|tokens| tokens.texts());
    if let Some(twice) = texts.find(|text| !text.is_empty() && !seen.insert(*text)) {
        bail!(
            "its vocabulary has the token `{}` twice; convert the model again",
            excerpt(&String::from_utf8_lossy(twice))
        );
    }
    Ok(())
}

/// Makes an abort or a fatal signal print an error and end the process with this exit code. Call it
/// before any model is loaded.
pub fn exit_on_abort(code: u8) {
    let _ = EXIT_CODE.set(code);
}

pub(super) fn install() {
    if EXIT_CODE.get().is_none() {
        return;
    }
    // SAFETY: `aborted` has the signature asked for.
    unsafe { llama_cpp_sys_2::ggml_set_abort_callback(Some(aborted)) };
    #[cfg(unix)]
    for signal in [
        libc::SIGABRT,
        libc::SIGBUS,
        libc::SIGFPE,
        libc::SIGILL,
        libc::SIGSEGV,
    ] {
        // SAFETY: all zeros is a valid action, and `signalled` is async-signal-safe and never returns.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = signalled as *const () as libc::sighandler_t;
            // The alternate stack lets it report a stack overflow too.
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

unsafe extern "C" fn aborted(message: *const c_char) {
    // SAFETY: ggml passes a NUL-terminated string that lives through the call.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    let mut reasons = log::errors();
    reasons.extend(message.rsplit("llama.cpp/").next().map(String::from));
    end(&[
        "llama.cpp says: ",
        &one_line(&reasons.join("; ")),
        ". ",
        OUT_OF_MEMORY,
        "; or the file is damaged",
    ]);
}

#[cfg(unix)]
extern "C" fn signalled(signal: libc::c_int) {
    const CRASHED: &str = ". This is a fault of the back end, or the file is damaged. Run `burette doctor`, and try --cpu or --parallel 1";
    match signal {
        libc::SIGABRT => end(&["the process was aborted. ", OUT_OF_MEMORY]),
        libc::SIGBUS => end(&["the file has changed since it was hashed, or its disk has failed"]),
        libc::SIGFPE => end(&["llama.cpp met an arithmetic exception", CRASHED]),
        libc::SIGILL => end(&["llama.cpp met an illegal instruction", CRASHED]),
        _ => end(&["llama.cpp met a segmentation fault", CRASHED]),
    }
}

/// This allocates nothing and takes no lock, since the fault may have come inside `malloc`.
fn end(cause: &[&str]) -> ! {
    // SAFETY: the pointer is null, or comes from a subject that is never freed.
    let last = unsafe { LAST.load(Ordering::Acquire).as_ref() };
    let (before, after): (&[&str], _) = match ENTERED.get().or(last) {
        Some(Subject(subject)) => (
            &["\nerror: cannot go on with ", subject, ": "],
            ". Finished work is kept\n",
        ),
        None => (
            &["\nerror: cannot start llama.cpp: "],
            ". If another program holds a card, hide that card with CUDA_VISIBLE_DEVICES\n",
        ),
    };
    for text in before.iter().chain(cause).chain([&after]) {
        // SAFETY: the text is live for the call.
        unsafe { libc::write(2, text.as_ptr().cast(), text.len() as _) };
    }
    // SAFETY: no destructor may run, since other threads are still inside llama.cpp.
    unsafe { libc::_exit(EXIT_CODE.get().copied().unwrap_or(1).into()) }
}
