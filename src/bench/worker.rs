//! Each benchmark has a process of its own: its peak memory is then that benchmark's, and a
//! model that is killed for its size costs one row.
//!
//! The worker reads an order from stdin and writes two lines: the runtime, and then the result.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::artifact::Artifact;
use crate::engine::precision;
use crate::engine::timing::{self, Benchmark, Measurement, Runtime, Settings};
use crate::schema::LockedArtifact;
use crate::store::json;

#[derive(Serialize, Deserialize)]
struct Order {
    artifact: LockedArtifact,
    settings: Settings,
    benchmark: Benchmark,
    rounds: u32,
}

/// A measurement, or why the benchmark failed.
type Measured = Result<Measurement, String>;

/// An error means that no benchmark can run at all.
pub(super) fn spawn(
    plan: &Plan,
    artifact: &Artifact,
    benchmark: Benchmark,
) -> Result<(Runtime, Measured)> {
    let order = Order {
        artifact: artifact.locked.clone(),
        settings: plan.settings,
        benchmark,
        rounds: plan.rounds.count(),
    };
    let mut worker = precision::leave_to_ggml(&mut Command::new(&plan.program))
        .args(["bench", "--worker", "--"])
        .arg(&artifact.path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot start the measuring process")?;
    let mut lifeline = worker.stdin.take().context("the worker has no stdin")?;
    // A worker that is gone already has said why on stderr.
    let _ = writeln!(lifeline, "{}", serde_json::to_string(&order)?);
    let output = worker.wait_with_output()?;
    drop(lifeline);

    let death = || {
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.lines().find(|line| !line.trim().is_empty());
        let hint = "it may have run out of memory";
        format!(
            "the measuring process ended with {}: {}",
            output.status,
            said.unwrap_or(hint)
        )
    };
    // A backend may print lines of its own.
    let mut lines = output.stdout.split(|&byte| byte == b'\n');
    let runtime = lines.find_map(|line| serde_json::from_slice(line).ok());
    let measured = lines.find_map(|line| serde_json::from_slice(line).ok());
    Ok((
        runtime.with_context(death)?,
        measured.unwrap_or_else(|| Err(death())),
    ))
}

/// The worker's side: `order` is the line that it read.
pub fn serve(path: PathBuf, order: &str, out: &mut dyn Write) -> Result<()> {
    let order: Order = serde_json::from_str(order)?;
    json::write_line(out, &timing::runtime(order.settings)?)?;
    out.flush()?;
    let artifact = Artifact {
        path,
        locked: order.artifact,
    };
    let measured = timing::measure(&artifact, order.settings, order.benchmark, order.rounds);
    json::write_line(out, &measured.map_err(|error| format!("{error:#}")))
}
