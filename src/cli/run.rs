use std::ffi::OsString;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Outcome;
use super::args::{JobArgs, Output, QuestionArgs, SlurmArgs};
use super::terminal::{Terminal, warn_of};
use crate::artifact::Baselines;
use crate::compare::{self, Pairings, Question, Selection};
use crate::engine::{self, EngineOptions};
use crate::publish::scores;
use crate::render::Format;
use crate::run::{self, Failures, Mode, Runner, Shard, SlurmRequest, UntilDecided};
use crate::schema::Lock;
use crate::store::{RunFolder, layout};
use crate::util::Reporter;

/// Score artifacts on datasets, or go on with a run that stopped
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Refuse any input that is not as the folder's lock has it
    #[arg(long)]
    locked: bool,
    /// Attempts at once [default: what fits in memory]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    parallel: Option<u32>,
    /// CPU threads [default: the cores that other programs leave free]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=512))]
    threads: Option<u32>,
    /// Leave the GPUs unused, and so round as a device's CPU does
    #[arg(long)]
    cpu: bool,
    /// Use only this GPU, as `doctor` does to test each.
    #[arg(long, hide = true, conflicts_with = "cpu")]
    gpu: Option<usize>,
    /// Generate part I of N, from 1; a plain run afterwards finishes the folder
    #[arg(long, value_name = "I/N", group = "mode")]
    shard: Option<Shard>,
    /// Submit N shards as a Slurm job array, and a job that finishes the folder
    #[arg(long, value_name = "N", group = "mode", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    slurm: Option<u32>,
    /// Grade and summarize the stored attempts, and fail if any is missing
    #[arg(long, group = "mode")]
    no_generate: bool,
    /// Stop an artifact once its gate against --baseline is settled
    #[arg(long, group = "mode")]
    until_decided: bool,
    /// Print what would be reused and generated, with estimates from earlier runs, and write nothing
    #[arg(long, group = "mode")]
    dry_run: bool,
    #[command(flatten)]
    question: QuestionArgs,
    #[command(flatten)]
    resources: SlurmArgs,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Outcome> {
    let job = args.job.job()?;
    let question = args
        .question
        .question(args.until_decided.then_some(run::DEFAULT_GATE))?;
    let baseline = job.manifest.settings.baseline();
    anyhow::ensure!(
        question.gate.is_none() || baseline.is_some(),
        "a gate needs --baseline"
    );
    anyhow::ensure!(
        question.gate.is_none() || args.slurm.is_none() && args.shard.is_none(),
        "a gate needs the whole run; give it to `burette lock` beforehand, and to `burette compare` afterwards"
    );
    args.threads.into_iter().for_each(limit_threads);
    if args.cpu || args.gpu.is_some() {
        engine::allow_gpus(args.gpu.into_iter().collect());
    }
    let resolved = run::resolve(&job, &Terminal)?;
    let run = Runner::new(&job, &resolved, &Terminal)?;
    if args.locked {
        run.require_unchanged()?;
    }
    let baselines = baseline.map(|name| Baselines::find(&resolved.lock.artifacts, name));
    let baselines = baselines
        .transpose()
        .context("--baseline")?
        .filter(|_| question.gate.is_some());
    let until = baselines
        .map(|baselines| UntilDecided::new(&resolved.lock, baselines, &question))
        .transpose()?;
    say_reach(&resolved.lock, &question)?;
    if args.dry_run {
        return super::dry_run::print(&run.estimate()?, args.output.format())
            .map(|()| Outcome::Yes);
    }
    let options = EngineOptions {
        parallel: args.parallel,
        threads: args.threads,
        gpus: args.cpu.then(Vec::new),
        ..EngineOptions::default()
    };
    if let Some(shards) = args.slurm {
        return submit(&run, shards, args.resources, &options, args.output);
    }
    if let Some(shard) = args.shard {
        let attempts = run.shard(shard, &options)?;
        Terminal.note(&format!(
            "Shard {shard} is done: {attempts} new attempts. After the last shard, the same command without --shard finishes the folder."
        ));
        args.output.print(
            "",
            json!({"shard": shard.to_string(), "new_attempts": attempts}),
        )?;
        return Ok(Outcome::Yes);
    }
    let mode = match &until {
        Some(until) if args.until_decided => Mode::GenerateUntil(until),
        _ if args.no_generate => Mode::GradeOnly,
        _ => Mode::Generate,
    };
    let folder = run.whole(mode, &options).inspect_err(|error| {
        if error.is::<Failures>() {
            let _ = RunFolder::open(&job.out)
                .and_then(|folder| print_rows(&folder, args.output, "", json!({})));
        }
    })?;
    print_results(&folder, baseline, &question, args.output)
}

fn limit_threads(threads: u32) {
    // Fails only in a program that has made the pool already, which then stays as it is.
    let _ = rayon::ThreadPoolBuilder::new()
        .num_threads(threads as usize)
        .build_global();
}

fn submit(
    run: &Runner,
    shards: u32,
    resources: SlurmArgs,
    options: &EngineOptions,
    output: Output,
) -> Result<Outcome> {
    let flags = [
        ("--parallel", options.parallel),
        ("--threads", options.threads),
    ];
    let flags = flags
        .into_iter()
        .filter_map(|(flag, value)| Some(OsString::from(format!("{flag}={}", value?))))
        .chain(options.gpus.as_ref().map(|_| "--cpu".into()));
    let submitted = run.submit(SlurmRequest {
        program: &std::env::current_exe().context("cannot tell where this program is")?,
        shards,
        resources: resources.resources(),
        run_flags: flags.collect(),
    })?;
    output.print(
        &format!("{}\n", submitted.trim_end()),
        json!({"submitted": submitted.trim_end()}),
    )?;
    Ok(Outcome::Yes)
}

pub fn say_reach(lock: &Lock, question: &Question) -> Result<()> {
    for reach in compare::reach(lock, question)? {
        if reach.is_within {
            Terminal.note(&reach.message)
        } else {
            Terminal.warn(&reach.message)
        }
    }
    Ok(())
}

/// The text that follows the rows, and the JSON fields beside them.
pub fn print_rows(folder: &RunFolder, output: Output, more: &str, mut fields: Value) -> Result<()> {
    let rows = folder.rows()?;
    (fields["manifest_sha256"], fields["rows"]) = (json!(folder.lock.manifest_sha256), json!(rows));
    output.print(&(scores::of_folder(folder)? + more), fields)?;
    warn_of(scores::truncation_warning(&rows).as_slice());
    Ok(())
}

/// With a baseline, it adds what `burette compare` says of the folder, which agrees with every early stop.
fn print_results(
    folder: &RunFolder,
    baseline: Option<&str>,
    question: &Question,
    output: Output,
) -> Result<Outcome> {
    let selection = Selection {
        metric: question.metric.clone(),
        ..Selection::default()
    };
    let compared = baseline.map(|baseline| {
        compare::compare(
            &Pairings::new(std::slice::from_ref(folder), baseline, &selection)?,
            question,
        )
    });
    let comparison = compared
        .as_ref()
        .and_then(|compared| compared.as_ref().ok());
    let text =
        comparison.map(|comparison| format!("\n{}", Format::Text.document(&comparison.blocks())));
    print_rows(
        folder,
        output,
        &text.unwrap_or_default(),
        json!({"comparison": comparison}),
    )?;
    Terminal.note(&format!(
        "Rows: {}",
        folder.path.join(layout::QUALITY_CSV).display()
    ));
    match compared {
        Some(Ok(comparison)) => {
            warn_of(&comparison.warnings);
            return Ok(comparison.decision.map_or(Outcome::Yes, Outcome::from));
        }
        Some(Err(error)) if question.gate.is_some() => return Err(error),
        Some(Err(error)) => Terminal.note(&format!("Nothing is compared: {error:#}")),
        None => {}
    }
    Ok(Outcome::Yes)
}
