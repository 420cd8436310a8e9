//! The ways to run a job: whole, one shard, on Slurm, or only its lock.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::cpu_check::CheckSetup;
use super::estimate::{self, Estimate};
use super::failures::FailureLog;
use super::generate::Generator;
use super::plan::{self, Group, Work};
use super::rejected::BackendFault;
use super::shard::{Shard, Split};
use super::until_decided::UntilDecided;
use super::writer::FolderWriter;
use super::{Broken, Job, Resolved, archive, lanes, program_scores, prompts, update_lock};
use crate::engine::{EngineOptions, Server};
use crate::manifest::Resources;
use crate::schema::ExecutionKind;
use crate::slurm::{self, Submission};
use crate::store::journal::Journals;
use crate::store::{FolderState, Guard, RunFolder, layout};
use crate::util::{Reporter, files};

/// What a whole run does about attempts that its folder lacks.
#[derive(Clone, Copy)]
pub enum Mode<'a> {
    Generate,
    GenerateUntil(&'a UntilDecided<'a>),
    /// Finish the evals that have all their attempts, and fail if others remain.
    GradeOnly,
}

pub struct SlurmRequest<'a> {
    pub program: &'a Path,
    pub shards: u32,
    pub resources: Resources,
    /// What every task's `burette run` is given besides its shard.
    pub run_flags: Vec<OsString>,
}

pub struct Runner<'a> {
    job: &'a Job,
    resolved: &'a Resolved,
    groups: Vec<Group<'a>>,
    reporter: &'a dyn Reporter,
}

impl<'a> Runner<'a> {
    pub fn new(job: &'a Job, resolved: &'a Resolved, reporter: &'a dyn Reporter) -> Result<Self> {
        Ok(Self {
            job,
            resolved,
            groups: plan::groups(&resolved.lock, &resolved.items)?,
            reporter,
        })
    }

    pub fn require_unchanged(&self) -> Result<()> {
        update_lock::require_unchanged(&self.job.out, &self.resolved.lock)
    }

    /// What a run would reuse and generate. It writes nothing.
    pub fn estimate(&self) -> Result<Vec<Estimate>> {
        let own = RunFolder::open_if_locked(&self.job.out)?;
        own.iter()
            .try_for_each(|own| update_lock::check(own, &self.resolved.lock))?;
        estimate::of(self.resolved, &self.groups, &self.job.out, own.as_ref())
    }

    /// Writes the lock, once every prompt has been made, and generates nothing.
    pub fn lock(&self) -> Result<RunFolder> {
        let _guard = Guard::whole(&self.job.out)?;
        let mut work = self.resolved.lacking(&self.groups, &self.job.out)?;
        work.retain(|work| {
            match self
                .resolved
                .servers
                .get(&work.group.eval().artifact.sha256)
            {
                // A user's server would load the weights, maybe on a login node.
                Some(Server::Binary(_)) => false,
                Some(Server::Url { .. }) => true,
                None => cfg!(feature = "engine"),
            }
        });
        for work in plan::by_artifact(&work) {
            prompts::check(
                self.resolved,
                work,
                &EngineOptions::default(),
                self.reporter,
            )?;
        }
        self.update_lock()
    }

    fn update_lock(&self) -> Result<RunFolder> {
        let folder =
            update_lock::update(&self.job.out, self.resolved, &self.groups, self.reporter)?;
        self.job.write_manifest()?;
        Ok(folder)
    }

    /// The folder, if it holds this very lock, finished, with no eval stopped early.
    fn finished(&self) -> Result<Option<RunFolder>> {
        let Some(folder) = RunFolder::open_if_locked(&self.job.out)? else {
            return Ok(None);
        };
        update_lock::check(&folder, &self.resolved.lock)?;
        let is_finished = folder.lock == self.resolved.lock
            && folder.state == FolderState::Finished
            && files::list(&folder.path.join(layout::STOPS))?.is_empty();
        Ok(is_finished.then_some(folder))
    }

    /// Finishes the folder.
    pub fn whole(&self, mode: Mode, options: &EngineOptions) -> Result<RunFolder> {
        let out = &self.job.out;
        let _guard = Guard::whole(out)?;
        if let Some(folder) = self.finished()? {
            self.reporter.note(&format!(
                "Nothing to generate: {} is finished.",
                out.display()
            ));
            // A finished folder may be read-only, and neither of these is a result.
            let _ = folder.write_local(&self.resolved.local);
            let _ = Journals::in_folder(out).and_then(Journals::remove_all);
            return Ok(folder);
        }
        let failures = self.failure_log();
        if !matches!(mode, Mode::GradeOnly) {
            ensure!(
                !slurm::active(out)?,
                "Slurm still has jobs for {}; see `burette status`, and wait for them or cancel them",
                out.display()
            );
            self.check_prompts(
                &self.resolved.lacking(&self.groups, out)?,
                options,
                &failures,
            )?;
        }
        let mut folder = self.update_lock()?;
        update_lock::reopen(&folder, self.reporter)?;
        let writer = FolderWriter::new(&folder, self.reporter)?;
        // Attempts that an earlier run left and that fail the check now are simply made again.
        let warn = |_: &Group, fault| self.reporter.warn(&format!("{fault:#}"));
        let setup = self.check_setup(options);
        setup.checker().finish(&writer, &self.groups, &warn)?;
        if let Err(error) = self.fill(&writer, mode, options, &failures) {
            // The error is what matters, and the next run makes the rows again.
            let _ = writer.store_rows();
            return Err(error);
        }
        writer.seal(&self.groups)?;
        folder.state = FolderState::Finished;
        Ok(folder)
    }

    /// Generates and grades what the folder lacks.
    fn fill(
        &self,
        writer: &FolderWriter,
        mode: Mode,
        options: &EngineOptions,
        failures: &FailureLog,
    ) -> Result<()> {
        let out = &self.job.out;
        let work = plan::missing(&self.groups, out)?;
        let wanted = self.groups.iter().flat_map(Group::wanted);
        let planned: u64 = wanted.map(|(_, repeats)| u64::from(repeats)).sum();
        let missing = plan::count(&work);
        if missing < planned {
            self.reporter.note(&format!(
                "{} of {planned} attempts are stored already.",
                planned - missing
            ));
        }
        let setup = self.check_setup(options);
        // An artifact that fails halfway still gets the rows of the evals that it finished.
        let finish = |work: &[Work]| {
            let set_aside = |group: &Group, fault| failures.set_aside(group.eval().artifact, fault);
            setup
                .checker()
                .finish(writer, plan::groups_of(work), &set_aside)
        };
        let in_full = |work: &[Work], options: &EngineOptions| {
            self.attempt(writer, work, options, failures, || {
                self.generator(writer, work, options)?.run_all(work)
            })
        };
        let stages = self.in_stages(&work);
        match mode {
            Mode::Generate => stages
                .iter()
                .try_for_each(|stage| lanes::run(stage, options, in_full, finish))?,
            Mode::GenerateUntil(until) => {
                self.require_own_graders()?;
                let (baselines, others): (Vec<_>, Vec<_>) = stages
                    .concat()
                    .into_iter()
                    .partition(|work| until.baselines.has(work[0].group.eval().artifact));
                lanes::run(&baselines, options, in_full, finish)?;
                let until_decided = |work: &[Work], options: &EngineOptions| {
                    self.attempt(writer, work, options, failures, || {
                        until.run(writer, work, || self.generator(writer, work, options))
                    })
                };
                lanes::run(&others, options, until_decided, finish)?;
            }
            Mode::GradeOnly => {
                ensure!(
                    missing == 0,
                    "{missing} of {planned} attempts are missing in {}; see `burette status`",
                    out.display()
                );
            }
        }
        failures.store(&stages.concat())?;
        program_scores::ask_all(writer.folder, self.resolved, &self.groups, self.reporter)?;
        let has_program = |group: &&Group| {
            group
                .evals
                .iter()
                .any(|eval| eval.protocol.program.is_some())
        };
        writer.finish(self.groups.iter().filter(has_program))?;
        failures.result()
    }

    /// Generates one shard's attempts, and returns how many it lacked.
    pub fn shard(&self, shard: Shard, options: &EngineOptions) -> Result<u64> {
        let out = &self.job.out;
        let _guard = Guard::part(out, &shard.to_string())?;
        if self.finished()?.is_some() {
            return Ok(0);
        }
        let mut work = self
            .resolved
            .lacking(&self.groups[shard.groups(&self.groups)], out)?;
        shard.keep_own(&self.groups, &mut work);
        let failures = self.failure_log();
        self.check_prompts(&work, options, &failures)?;
        let folder = update_lock::join(out, self.resolved)?;
        if !work.is_empty() {
            archive::unseal(&folder, self.reporter)?;
        }
        let mut writer = FolderWriter::new(&folder, self.reporter)?;
        writer.name = shard.to_string().replace('/', "-of-");
        let stages = self.in_stages(&work);
        let generate = |work: &[Work], options: &EngineOptions| {
            self.attempt(&writer, work, options, &failures, || {
                self.generator(&writer, work, options)?.run_all(work)
            })
        };
        // The job that finishes the folder may have no room for the model, so each shard checks its own part.
        let check = |work: &[Work]| {
            let checker = self.check_setup(options).checker();
            for group in plan::groups_of(work) {
                for journal in writer.own_journals(group) {
                    match checker.check_file(&writer, group, &journal) {
                        Err(fault) if fault.is::<BackendFault>() => {
                            failures.set_aside(group.eval().artifact, fault);
                        }
                        checked => drop(checked?),
                    }
                }
            }
            Ok(())
        };
        for stage in &stages {
            lanes::run(stage, options, generate, check)?;
        }
        failures.store(&stages.concat())?;
        failures.result().map(|()| plan::count(&work))
    }

    /// Submits the shards that have work left, and returns what to tell the user.
    pub fn submit(&self, request: SlurmRequest) -> Result<String> {
        let out = &self.job.out;
        if self.finished()?.is_some() {
            return Ok(format!("Nothing to submit: {} is finished.", out.display()));
        }
        let work = self.resolved.lacking(&self.groups, out)?;
        let split = Split::new(&self.groups, request.shards);
        let unfinished: BTreeSet<_> = work.iter().map(|work| split.shard_of(work)).collect();
        if slurm::active(out)? {
            self.require_unchanged()
                .context("Slurm still has jobs for this folder; wait for them or cancel them")?;
        } else {
            self.lock()?;
        }
        let manifest = self.job.write_manifest()?.with_context(|| {
            format!(
                "{} is your own file, so the flags cannot be saved for Slurm; put them in it",
                out.join(layout::MANIFEST).display()
            )
        })?;
        slurm::submit(&Submission {
            program: request.program,
            manifest: &manifest,
            out,
            shards: request.shards,
            unfinished: unfinished.into_iter().collect(),
            run_flags: request.run_flags,
            resources: request.resources.or(self.job.manifest.own.slurm.clone()),
        })
    }

    fn require_own_graders(&self) -> Result<()> {
        ensure!(
            self.resolved
                .lock
                .protocols
                .values()
                .all(|protocol| protocol.has_built_in_grader()),
            "--until-decided needs each score as its attempt ends, which only a built-in grader gives"
        );
        Ok(())
    }

    fn failure_log(&self) -> FailureLog<'a> {
        FailureLog::new(
            &self.job.out,
            self.resolved.lock.artifacts.len(),
            self.reporter,
        )
    }

    /// Where no artifact is fit for its work, the job ends before the folder is changed.
    fn check_prompts(
        &self,
        work: &[Work],
        options: &EngineOptions,
        failures: &FailureLog,
    ) -> Result<()> {
        let artifacts = plan::by_artifact(work);
        for work in &artifacts {
            failures.attempt(work, || {
                prompts::check(self.resolved, work, options, self.reporter)
            })?;
        }
        if failures.count() == artifacts.len() {
            failures.result()
        } else {
            Ok(())
        }
    }

    fn check_setup(&self, options: &EngineOptions) -> CheckSetup<'a> {
        CheckSetup {
            resolved: self.resolved,
            threads: options.threads,
            reporter: self.reporter,
        }
    }

    /// Does one artifact's `job`, and sets the artifact aside if that fails.
    fn attempt(
        &self,
        writer: &FolderWriter,
        work: &[Work],
        options: &EngineOptions,
        failures: &FailureLog,
        job: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let explain = |error| Broken::with_cause(error, writer.folder, self.check_setup(options));
        failures.attempt(work, || job().map_err(explain))
    }

    fn generator<'g>(
        &'g self,
        writer: &'g FolderWriter,
        work: &[Work<'g>],
        options: &EngineOptions,
    ) -> Result<Generator<'g>> {
        let Resolved { baselines, .. } = self.resolved;
        let setup = self.check_setup(options);
        baselines.fill(work, options, setup)?;
        let backend =
            self.resolved
                .backend(work[0].group.eval().artifact.sha256, options, self.reporter)?;
        let check = (backend.kind() == ExecutionKind::InProcess).then_some(setup);
        Ok(Generator::new(writer, backend, baselines, check, work))
    }

    /// Each artifact's work: first that of the baselines, whose distributions the others need.
    fn in_stages<'w, 'g>(&self, work: &'w [Work<'g>]) -> [Vec<&'w [Work<'g>]>; 2] {
        let protocols = self.resolved.lock.protocols.values();
        let baselines =
            BTreeSet::from_iter(protocols.filter_map(|protocol| protocol.generation.baseline));
        let artifacts = plan::by_artifact(work).into_iter();
        artifacts
            .partition(|work| baselines.contains(&work[0].group.eval().artifact.sha256))
            .into()
    }
}
