use std::path::PathBuf;

use anyhow::Result;

use super::Outcome;
use crate::artifact::gguf::random::Tiny;
use crate::util::files;

/// Write a model with random weights, for this project's benchmarks
#[derive(clap::Args)]
pub struct Args {
    out: PathBuf,
    /// The fields of `Tiny` that differ from its defaults, as a JSON object
    #[arg(default_value = "{}")]
    fields: String,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let model: Tiny = serde_json::from_str(&args.fields)?;
    files::write_with(&args.out, |out| model.write_to(out)).map(|()| Outcome::Yes)
}
