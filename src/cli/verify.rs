use std::hash::{BuildHasher, RandomState};
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::args::Output;
use super::published::Footed;
use super::terminal::Terminal;
use super::{Outcome, stdout};
use crate::audit::{self, Conclusion, Evidence, ReplayRequest};
use crate::engine::{self, EngineOptions};
use crate::release::Required;
use crate::signing::read_public_key;

/// Check a run folder's hashes, attempts, verdicts and rows, or a published table down to the weights
#[derive(clap::Args)]
pub struct Args {
    /// A run folder, a file with a release table, or a report
    #[arg(value_name = "DIR|FILE")]
    path: PathBuf,
    /// Hash the GGUF files in this folder afresh, or require this file to be a scored one; may be repeated
    #[arg(long, value_name = "DIR|FILE")]
    artifacts: Vec<PathBuf>,
    /// Make a dataset's items again from this file; may be repeated
    #[arg(long, value_name = "FILE")]
    data: Vec<PathBuf>,
    /// Require a signature by this Ed25519 public key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Feed N attempts of each artifact through it, to see whether it wrote them
    #[arg(long, value_name = "N", requires = "artifacts")]
    replay: Option<NonZero<usize>>,
    /// Chooses the attempts to replay [default: random, and printed]
    #[arg(long, value_name = "S", requires = "replay", visible_alias = "seed")]
    replay_seed: Option<u64>,
    /// Threads for replay [default: the cores that other programs leave free]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u32>>,
    /// Replay with the GPUs unused
    #[arg(long)]
    cpu: bool,
    /// Require exactly the evals of this manifest, or of pipette-2026.06.1
    #[arg(long, value_name = "MANIFEST")]
    protocol: Option<String>,
    /// Fail on anything that could not be checked
    #[arg(long)]
    strict: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Outcome> {
    ensure!(
        args.replay.is_none() || cfg!(feature = "engine"),
        "--replay loads the model, and this build has no engine; install Burette without --no-default-features"
    );
    if args.cpu {
        engine::allow_gpus(Vec::new());
    }
    let footed = args.path.is_file().then(|| {
        Footed::open(&args.path)?.with_context(|| {
            format!("{} is not a run folder, and holds no release table; `burette table --layout release` writes one, as text or Markdown", args.path.display())
        })
    });
    let footed = footed.transpose()?;
    // A table is verified from its own folder.
    let anchored = |paths: Vec<PathBuf>| {
        paths
            .into_iter()
            .map(|path| {
                if footed.is_some() {
                    std::path::absolute(path)
                } else {
                    Ok(path)
                }
            })
            .collect::<Result<_, _>>()
    };
    let evidence = Evidence {
        artifacts: anchored(args.artifacts)?,
        data: anchored(args.data)?,
        protocol: args
            .protocol
            .map(|name| Required::open(&name, &Terminal))
            .transpose()?,
        key: args.key.as_deref().map(read_public_key).transpose()?,
        replay: args.replay.map(|attempts| ReplayRequest {
            attempts: attempts.get(),
            seed: args
                .replay_seed
                .unwrap_or_else(|| RandomState::new().hash_one(())),
            engine: EngineOptions {
                threads: args.threads.map(NonZero::get),
                ..EngineOptions::default()
            },
        }),
    };
    let findings = match footed {
        Some(footed) => footed.with(|published| published.verify(&evidence, &Terminal))?,
        None => audit::verify(&args.path, &evidence, &Terminal)?,
    };
    let outcome = match findings.conclusion() {
        Conclusion::Verified => Outcome::Yes,
        Conclusion::Incomplete if !args.strict => Outcome::Yes,
        Conclusion::Undecided if !args.strict => Outcome::Undecided,
        _ => Outcome::No,
    };
    if args.json || args.output.is_json() {
        stdout::print_json(&findings.to_json())?;
    } else {
        stdout::print(&findings.to_string())?;
    }
    Ok(outcome)
}
