use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::args::Output;
use super::terminal::Terminal;
use super::{Outcome, signals};
use crate::engine::EngineOptions;
use crate::prepare::{CalibrationText, DEFAULT_WINDOW, imatrix_file};
use crate::util::hash::FileSha;

/// Make an importance matrix from a text, in llama.cpp's format
#[derive(clap::Args)]
pub struct Args {
    /// The GGUF that is to be quantized
    #[arg(value_name = "IN.gguf")]
    input: PathBuf,
    /// The calibration text: a text file, a file with a column of documents, or a card
    #[arg(long, value_name = "FILE")]
    text: String,
    /// The tokens of each window
    #[arg(long, value_name = "N", default_value_t = DEFAULT_WINDOW, value_parser = clap::value_parser!(u32).range(16..=32_768))]
    window: u32,
    /// Read only the first N windows
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// CPU threads [default: the cores that other programs leave free]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=512))]
    threads: Option<u32>,
    /// The GGUF to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Outcome> {
    signals::remove_draft_on_signal(&args.out);
    let text = CalibrationText {
        text: &args.text,
        window: args.window,
        limit: args.limit.map(|limit| limit as usize),
    };
    let options = EngineOptions {
        threads: args.threads,
        ..EngineOptions::default()
    };
    imatrix_file(&args.input, &text, &options, &args.out, &Terminal)?;
    let (sha256, path) = (FileSha::of_file(&args.out)?, args.out.to_string_lossy());
    args.output.print(
        &format!("{sha256}  {path}\n"),
        json!({"path": path, "sha256": sha256}),
    )?;
    Ok(Outcome::Yes)
}
