use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::args::{Output, word};
use super::terminal::Terminal;
use super::{Outcome, inspect, signals};
use crate::manifest::{Checkpoint, Precision};
use crate::prepare::convert_file;

/// Convert a Llama-architecture safetensors checkpoint to a GGUF
#[derive(clap::Args)]
pub struct Args {
    /// A checkpoint's folder, or a Hugging Face repository as OWNER/NAME
    #[arg(value_name = "REPO_OR_FOLDER")]
    checkpoint: PathBuf,
    /// The repository's branch, tag or commit [default: main]
    #[arg(long)]
    revision: Option<String>,
    /// The model's name, which is stored in the file [default: that of the repository or folder]
    #[arg(long)]
    name: Option<String>,
    /// The type of its matrices; BF16 keeps most checkpoints' own weights, and does not overflow
    #[arg(long, value_name = "TYPE", default_value = "F16", value_parser = word::<Precision>(), ignore_case = true)]
    to: Precision,
    /// The GGUF to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Outcome> {
    let checkpoint = match args.checkpoint.to_str() {
        Some(repo) if !args.checkpoint.exists() && is_repo(repo) => Checkpoint::Huggingface {
            repo: repo.to_owned(),
            revision: args.revision.unwrap_or_else(|| "main".into()),
        },
        _ => {
            let folder = args.checkpoint;
            ensure!(
                args.revision.is_none(),
                "--revision is for a repository, and {} is not one",
                folder.display()
            );
            Checkpoint::Folder(folder)
        }
    };
    signals::remove_draft_on_signal(&args.out);
    convert_file(
        &checkpoint,
        args.name.as_deref(),
        args.to,
        &args.out,
        &Terminal,
    )?;
    inspect::announce(&args.out, args.output)
}

fn is_repo(text: &str) -> bool {
    Path::new(text).is_relative()
        && !text.starts_with('.')
        && text.matches('/').count() == 1
        && !text.ends_with('/')
}
