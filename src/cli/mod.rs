//! The command line: one file a command, arguments in and text out.

mod args;
mod bench;
mod compare;
mod convert;
mod datasets;
mod demo;
mod diff;
mod doctor;
mod drift;
mod dry_run;
mod export;
mod grade;
mod imatrix;
mod init;
mod inspect;
mod lock;
mod manual;
mod published;
mod quantize;
mod random_model;
#[cfg(test)]
mod reference;
mod regrade;
mod report;
mod run;
mod schema;
mod show;
mod sign;
mod signals;
mod status;
mod stdout;
mod table;
mod terminal;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::terminal::Terminal;
use crate::engine;
use crate::schema::Decision;

/// How a command that did its job ends. One that could not do it returns an error: exit code 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Yes = 0,
    No = 1,
    Undecided = 3,
}

impl From<Decision> for Outcome {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Pass => Self::Yes,
            Decision::Undecided => Self::Undecided,
            Decision::Fail => Self::No,
        }
    }
}

impl Outcome {
    fn of(is_yes: bool) -> Self {
        if is_yes { Self::Yes } else { Self::No }
    }
}

const FAILED: u8 = 2;

/// Scores quantized GGUF language models and says what they lost.
#[derive(Parser)]
#[command(
    name = "burette",
    version,
    after_help = "Exit codes: 0 yes; 1 a check said no; 2 the job could not be done; 3 a gate is undecided."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print only results, warnings and errors
    #[arg(short, long, global = true, help_heading = "Messages")]
    quiet: bool,
    /// Print llama.cpp's log too
    #[arg(
        short,
        long,
        global = true,
        conflicts_with = "quiet",
        help_heading = "Messages"
    )]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(Box<run::Args>),
    Init(init::Args),
    Lock(lock::Args),
    Status(status::Args),
    Datasets(datasets::Args),
    Inspect(inspect::Args),
    Convert(convert::Args),
    Quantize(quantize::Args),
    Imatrix(imatrix::Args),
    Grade(grade::Args),
    Regrade(regrade::Args),
    Show(show::Args),
    Compare(compare::Args),
    Drift(drift::Args),
    Bench(bench::Args),
    Table(Box<table::Args>),
    Report(Box<report::Args>),
    Verify(verify::Args),
    Sign(sign::Args),
    Diff(diff::Args),
    Export(Box<export::Args>),
    Doctor(doctor::Args),
    Schema(schema::Args),
    Completions(manual::CompletionArgs),
    Man(manual::ManArgs),
    #[command(hide = true)]
    RandomModel(random_model::Args),
}

/// Runs the `burette` command. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            // Not part of clap's version text, which is made for every command: this wakes the GPU.
            if usage.kind() == clap::error::ErrorKind::DisplayVersion {
                let _ = stdout::print(&(engine::description() + "\n"));
            }
            return ExitCode::from(if usage.use_stderr() { FAILED } else { 0 });
        }
    };
    signals::hide_expected_panics();
    engine::exit_on_abort(FAILED);
    if cli.quiet {
        Terminal::be_quiet();
    }
    if cli.verbose {
        engine::echo_log(Terminal::write);
    }
    match execute(cli.command) {
        Ok(outcome) => ExitCode::from(outcome as u8),
        Err(error) => {
            Terminal::write(&format!("error: {error:#}"));
            ExitCode::from(FAILED)
        }
    }
}

fn execute(command: Command) -> Result<Outcome> {
    match command {
        Command::Run(args) => run::run(*args),
        Command::Init(args) => init::run(args),
        Command::Lock(args) => lock::run(args),
        Command::Status(args) => status::run(args),
        Command::Datasets(args) => datasets::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Quantize(args) => quantize::run(args),
        Command::Imatrix(args) => imatrix::run(args),
        Command::Grade(args) => grade::run(args),
        Command::Regrade(args) => regrade::run(args),
        Command::Show(args) => show::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Drift(args) => drift::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Table(args) => table::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Verify(args) => verify::run(args),
        Command::Sign(args) => sign::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Export(args) => export::run(*args),
        Command::Demo(args) => demo::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Schema(args) => schema::run(&args),
        Command::Completions(args) => manual::completions(&args),
        Command::Man(args) => manual::man(&args),
        Command::RandomModel(args) => random_model::run(&args),
    }
}
