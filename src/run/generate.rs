//! Work to stored attempts, for one artifact.

use std::cell::RefCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::baselines::BaselineCache;
use super::cpu_check::{self, CheckSetup, Sampled};
use super::early_check::EarlyCheck;
use super::estimate::Stopwatch;
use super::plan::{self, Group, Work, by_artifact};
use super::rejected::{self, BackendFault};
use super::tally::Tally;
use super::unfinished::Unfinished;
use super::writer::FolderWriter;
use super::{Broken, score};
use crate::engine::scripted::Scripted;
use crate::engine::{Backend, Event, Finished, Prompt, Request, Sink};
use crate::grade::Grading;
use crate::schema::{Attempt, Eval, Item, Stop};
use crate::store::RunFolder;
use crate::store::journal::Journal;
use crate::util::hash::{ExecutionId, FileSha, ItemId};
use crate::util::{Reporter, Silent};

/// Sees each attempt once it is stored, and may end the work.
pub type Watch<'w> = &'w mut dyn FnMut(&Attempt) -> Result<ControlFlow<()>>;

/// One artifact, loaded once for all its evals.
pub struct Generator<'a> {
    writer: &'a FolderWriter<'a>,
    backend: Box<dyn Backend + 'a>,
    baselines: &'a BaselineCache,
    /// `None` for a back end that the CPU cannot check.
    check: Option<CheckSetup<'a>>,
    tally: Tally<'a>,
    /// The attempts that it has stored, each by its generation's hash.
    stored: RefCell<BTreeSet<(FileSha, ItemId, u32)>>,
    unfinished: RefCell<Unfinished<'a>>,
}

impl<'a> Generator<'a> {
    /// `work` is all that may be asked of it, and not empty.
    pub fn new(
        writer: &'a FolderWriter,
        backend: Box<dyn Backend + 'a>,
        baselines: &'a BaselineCache,
        check: Option<CheckSetup<'a>>,
        work: &[Work<'a>],
    ) -> Self {
        let name = &work[0].group.eval().artifact.name;
        Self {
            writer,
            unfinished: Unfinished::load(writer, backend.kind(), work).into(),
            backend,
            baselines,
            check,
            tally: Tally::start(name, plan::count(work), writer.reporter),
            stored: RefCell::default(),
        }
    }

    /// An eval whose logits are not finite ends there. The others go on, in a new context that
    /// nothing has spoiled.
    pub fn run_all(&self, work: &[Work]) -> Result<()> {
        let mut first_error = None;
        let mut rest = work.to_vec();
        while let Err(error) = self.run(&rest, &mut |_| Ok(ControlFlow::Continue(()))) {
            let broken = error.downcast::<Broken>()?;
            let stored = self.stored.take();
            rest.retain_mut(|work| {
                work.attempts.retain(|&attempt| {
                    !stored.contains(&(work.group.eval().generation_sha256, work.item.id, attempt))
                });
                work.group.file != broken.file && !work.attempts.is_empty()
            });
            first_error.get_or_insert(broken);
        }
        first_error.map_or(Ok(()), |broken| Err(broken.into()))
    }

    /// Generates side by side whatever is generated, and scores each likelihood eval in turn.
    pub fn run(&self, work: &[Work], watch: Watch) -> Result<()> {
        check_interrupt(self.writer.reporter)?;
        let (generated, scored): (Vec<_>, Vec<_>) = work
            .iter()
            .partition(|work| work.group.eval().protocol.is_generated());
        if !generated.is_empty() {
            let prompts: Vec<_> = generated
                .iter()
                .map(|work| work.prompt(&*self.backend))
                .collect::<Result<_>>()?;
            let requests = Vec::from_iter(
                generated
                    .iter()
                    .zip(&prompts)
                    .map(|(work, prompt)| work.request(prompt, &self.unfinished.borrow())),
            );
            self.store(&generated, &prompts, watch, |sink| {
                let named =
                    |index: usize| (*generated[index].group.eval(), generated[index].item.id);
                self.backend
                    .generate(&requests, sink)
                    .map_err(|error| Broken::name_in(error, named))
            })?;
        }
        for work in scored.chunk_by(|a, b| a.group.file == b.group.file) {
            self.store(work, &[], watch, |sink| {
                score::score(&*self.backend, work, self.baselines, sink)
            })?;
        }
        Ok(())
    }

    /// Stores each attempt as `produce` finishes it, and lets the CPU check the first ones.
    fn store(
        &self,
        work: &[&Work],
        prompts: &[Prompt],
        watch: Watch,
        produce: impl FnOnce(Sink) -> Result<()>,
    ) -> Result<()> {
        let groups = plan::groups_of(work.iter().copied());
        let mut journals = BTreeMap::new();
        let mut executions = Vec::new();
        let mut stopwatch = Stopwatch::start();
        let is_cancelled = AtomicBool::new(false);
        let result = std::thread::scope(|scope| {
            let mut early_check = EarlyCheck::new(scope, self.check, &is_cancelled);
            rayon::in_place_scope(|grading_pool| {
                produce(&mut |event| {
                    let execution = executions.last().copied();
                    let execution = || execution.context("the back end did not say how it runs");
                    let (work, attempt) = match event {
                        Event::Started(started) => {
                            executions.push(self.writer.folder.write_execution(&started)?);
                            return Ok(ControlFlow::Continue(()));
                        }
                        Event::Sampled(sampled) => {
                            let mut unfinished = self.unfinished.borrow_mut();
                            for sampled in &sampled {
                                unfinished.extend(work[sampled.request], sampled);
                            }
                            return unfinished.write_if_due().map(ControlFlow::Continue);
                        }
                        Event::Tokens(tokens) => {
                            self.tally
                                .count(|counts| counts.tokens += u64::from(tokens));
                            early_check.step(tokens, || self.samples(&groups, execution()?))?;
                            return check_interrupt(self.writer.reporter)
                                .map(ControlFlow::Continue);
                        }
                        Event::Finished(finished) => {
                            let (work, prompt) =
                                (work[finished.request], &prompts[finished.request]);
                            (work, generated(work.blank(execution()?), prompt, finished))
                        }
                        Event::Scored(scored) => {
                            let work = work[scored.request];
                            let mut attempt = work.blank(execution()?);
                            attempt.scored = scored.continuations;
                            (work, attempt)
                        }
                    };
                    let journal = match journals.entry(&work.group.file) {
                        Entry::Occupied(open) => open.into_mut(),
                        Entry::Vacant(new) => new.insert(self.writer.new_journal(work.group)?),
                    };
                    self.append(journal, work, &attempt)?;
                    stopwatch.count(work.group.eval(), &attempt);
                    let flow = watch(&attempt)?;
                    self.grade_for_progress(grading_pool, work, attempt)?;
                    Ok(flow)
                })
            })
        });
        match &result {
            Ok(()) => stopwatch.store(&self.writer.folder.path),
            Err(error) if error.is::<BackendFault>() => self.reject(&groups, executions)?,
            Err(_) => {}
        }
        result.and(self.unfinished.borrow_mut().write())
    }

    fn append(&self, journal: &mut Journal, work: &Work, attempt: &Attempt) -> Result<()> {
        journal.append(attempt)?;
        self.unfinished.borrow_mut().remove(work, attempt.attempt);
        let generation = work.group.eval().generation_sha256;
        self.stored
            .borrow_mut()
            .insert((generation, attempt.item, attempt.attempt));
        self.tally.count(|counts| counts.attempts += 1);
        Ok(())
    }

    /// Samples what this process has made so far. Attempts under way count too, since garbage seldom ends.
    fn samples<'g>(
        &self,
        groups: &[&Group<'g>],
        execution: ExecutionId,
    ) -> Result<Vec<(Eval<'g>, Sampled)>> {
        let unfinished = self.unfinished.borrow();
        let mut samples = Vec::new();
        for group in groups {
            let eval = *group.eval();
            let under_way = unfinished.of_group(group).map(|checkpoint| Attempt {
                attempt: checkpoint.attempt,
                tokens: checkpoint.tokens.clone(),
                stop: Stop::Unknown,
                ..Attempt::blank(eval.artifact.sha256, checkpoint.item, execution)
            });
            let journals = self.writer.own_journals(group);
            let sampled = cpu_check::samples(self.writer, &journals, under_way.collect())?;
            samples.extend(sampled.into_iter().map(|sampled| (eval, sampled)));
        }
        Ok(samples)
    }

    /// Sets aside all that this process has made of these groups.
    fn reject(&self, groups: &[&Group], executions: Vec<ExecutionId>) -> Result<()> {
        let executions = BTreeSet::from_iter(executions);
        for group in groups {
            self.unfinished.borrow_mut().discard(group);
            for journal in self.writer.own_journals(group) {
                rejected::set_aside(self.writer, group, &journal, &executions)?;
            }
        }
        Ok(())
    }

    /// The progress line has a running score.
    fn grade_for_progress<'s>(
        &'s self,
        grading_pool: &rayon::Scope<'s>,
        work: &Work<'s>,
        attempt: Attempt,
    ) -> Result<()> {
        let tally = &self.tally;
        let (protocol, item) = (work.group.eval().protocol, work.item);
        let grading = Grading::of(protocol)?;
        if !matches!(grading, Grading::Text { .. }) && protocol.has_built_in_grader() {
            grading_pool.spawn(move |_| {
                if let Ok(graded) = grading.grade(item, &attempt) {
                    tally.count(|counts| {
                        counts.graded += 1;
                        counts.credit += graded.verdict.score;
                    });
                }
            });
        }
        Ok(())
    }
}

fn generated(blank: Attempt, prompt: &Prompt, finished: Finished) -> Attempt {
    Attempt {
        attempt: finished.attempt,
        start: prompt.start,
        stop: finished.stop,
        markers: prompt.markers.to_store(&finished.response),
        response: finished.response,
        tokens: finished.tokens,
        token_count: finished.token_count,
        thinking_tokens: finished.thinking_tokens,
        budget_reached: finished.budget_reached,
        ..blank
    }
}

pub fn check_interrupt(reporter: &dyn Reporter) -> Result<()> {
    ensure!(
        !reporter.should_stop(),
        "interrupted; finished attempts are stored, as are the tokens of the others, and the same command goes on from here"
    );
    Ok(())
}

impl Work<'_> {
    fn blank(&self, execution: ExecutionId) -> Attempt {
        Attempt::blank(self.group.eval().artifact.sha256, self.item.id, execution)
    }

    fn request<'r>(&'r self, prompt: &'r Prompt, unfinished: &Unfinished) -> Request<'r> {
        let (mut attempts, mut begun) = (Vec::new(), Vec::new());
        for &attempt in &self.attempts {
            match unfinished.tokens(self, attempt) {
                Some(tokens) => begun.push((attempt, tokens.into())),
                None => attempts.push(attempt),
            }
        }
        Request {
            generation: &self.group.eval().protocol.generation,
            item: self.item,
            prompt,
            attempts,
            begun,
        }
    }
}

/// For tests: fills a locked folder from the scripted back end. `respond` gets the artifact's
/// index, the item as it is stored, its index and the attempt's number.
pub fn generate_scripted(
    path: &Path,
    respond: &dyn Fn(usize, &Value, usize, u32) -> String,
) -> Result<()> {
    let folder = RunFolder::open(path)?;
    let items = folder.all_items()?;
    let groups = plan::groups(&folder.lock, &items)?;
    let writer = FolderWriter::new(&folder, &Silent)?;
    let work = plan::missing(&groups, path)?;
    for (artifact, work) in by_artifact(&work).into_iter().enumerate() {
        for work in work.chunk_by(|a, b| a.group.file == b.group.file) {
            let backend = Scripted(|item: &Item, attempt| {
                let index = work[0]
                    .group
                    .items
                    .partition_point(|other| other.id < item.id);
                respond(artifact, &json!(item), index, attempt)
            });
            Generator::new(
                &writer,
                Box::new(backend),
                &BaselineCache::default(),
                None,
                work,
            )
            .run_all(work)?;
        }
    }
    Ok(())
}
