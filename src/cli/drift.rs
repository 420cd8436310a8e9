use std::num::NonZero;
use std::path::PathBuf;

use anyhow::Result;

use super::args::{SelectionArgs, word};
use super::terminal::{Terminal, warn_of};
use super::{Outcome, stdout};
use crate::drift;
use crate::engine::EngineOptions;
use crate::render::Format;
use crate::store::RunFolder;

/// Measure KL divergence and top-token agreement on a baseline's stored attempts
#[derive(clap::Args)]
#[command(
    after_help = "Only the baseline needs attempts: --artifact may be a GGUF file that the run never saw. The exit code is 1 if a model's logits are not finite."
)]
pub struct Args {
    /// A run folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The artifact whose attempts are fed: a path, file name, quant label or hash prefix
    #[arg(long, value_name = "ARTIFACT")]
    baseline: String,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Where the artifacts are, if they have moved since the run (may be repeated)
    #[arg(long, value_name = "DIR")]
    artifacts: Vec<PathBuf>,
    /// The data file of a dataset whose text is withheld, if it has moved (may be repeated)
    #[arg(long, value_name = "FILE")]
    data: Vec<PathBuf>,
    /// Use only the first N items of each dataset
    #[arg(long, value_name = "N")]
    limit: Option<NonZero<usize>>,
    /// Use only the first K attempts at each item
    #[arg(long, value_name = "K")]
    repeats: Option<NonZero<usize>>,
    /// Store the evals in this run folder, for `compare`, `verify` and the rest
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Threads for the models [default: the cores that other programs leave free]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=512))]
    threads: Option<u32>,
    /// The output's format
    #[arg(long, value_parser = word::<Format>(), default_value = "text", ignore_case = true)]
    format: Format,
}

pub fn run(args: Args) -> Result<Outcome> {
    let options = drift::Options {
        artifacts: args.artifacts,
        data: args.data,
        limit: args.limit.map(NonZero::get),
        repeats: args.repeats.map(NonZero::get),
        out: args.out,
        engine: EngineOptions {
            threads: args.threads,
            ..EngineOptions::default()
        },
    };
    let folder = RunFolder::open(&args.folder)?;
    let drift = drift::measure(
        &folder,
        &args.baseline,
        &args.selection.selection(),
        &options,
        &Terminal,
    )?;
    warn_of(&drift.warnings);
    stdout::print_as(args.format, &drift, &drift.rows, &drift.blocks())?;
    Ok(Outcome::of(drift.broken.is_empty()))
}
