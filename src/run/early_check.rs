//! The CPU's checks of a back end while it works, so that a bad one costs minutes and not hours.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::cpu_check::{CheckSetup, Sampled};
use crate::engine;
use crate::schema::Eval;

/// The first check is due after so long, or after so many tokens. Shorter work has only the check at its end.
const DUE_AFTER: Duration = Duration::from_secs(30);
const DUE_AFTER_TOKENS: u64 = 200_000;
/// An overflow may need an input that has not come yet, so each further check is due this many times later.
const GROWTH: u32 = 8;

pub struct EarlyCheck<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    /// `None` where the CPU cannot check this work.
    setup: Option<CheckSetup<'env>>,
    began: Instant,
    tokens: u64,
    due_after: Duration,
    due_after_tokens: u64,
    running: Option<ScopedJoinHandle<'scope, Result<()>>>,
    is_cancelled: &'env AtomicBool,
}

impl<'scope, 'env> EarlyCheck<'scope, 'env> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        setup: Option<CheckSetup<'env>>,
        is_cancelled: &'env AtomicBool,
    ) -> Self {
        Self {
            scope,
            setup,
            began: Instant::now(),
            tokens: 0,
            due_after: DUE_AFTER,
            due_after_tokens: DUE_AFTER_TOKENS,
            running: None,
            is_cancelled,
        }
    }

    /// To be called after every step. It fails once the check has found the back end at fault.
    pub fn step(
        &mut self,
        tokens: u32,
        samples: impl FnOnce() -> Result<Vec<(Eval<'env>, Sampled)>>,
    ) -> Result<()> {
        self.tokens += u64::from(tokens);
        let is_due = self.tokens >= self.due_after_tokens || self.began.elapsed() >= self.due_after;
        let mut must_wait = false;
        if let Some(setup) = self.setup.filter(|_| is_due && self.running.is_none()) {
            let samples = samples()?;
            if samples.is_empty() {
                return Ok(());
            }
            self.due_after = self.began.elapsed().max(DUE_AFTER) * GROWTH;
            self.due_after_tokens = self.tokens.max(DUE_AFTER_TOKENS) * u64::from(GROWTH);
            let is_cancelled = self.is_cancelled;
            self.running = Some(self.scope.spawn(move || {
                let checker = setup.checker();
                let should_stop = || is_cancelled.load(Ordering::Relaxed);
                let mut each = samples.iter();
                each.try_for_each(|(eval, sampled)| {
                    checker.check(eval, sampled, &should_stop).map(drop)
                })
            }));
            // A GPU goes on meanwhile. On a CPU, the two would only take each other's cores.
            must_wait = engine::gpus().is_empty();
        }
        match self
            .running
            .take_if(|running| must_wait || running.is_finished())
        {
            Some(running) => running
                .join()
                .map_err(|_| anyhow!("the CPU's check crashed"))?,
            None => Ok(()),
        }
    }
}

impl Drop for EarlyCheck<'_, '_> {
    /// The check at the end of the work covers whatever this one has not yet seen.
    fn drop(&mut self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }
}
