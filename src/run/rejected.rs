//! Attempts that a faulty back end made. They stay on disk, in `rejected/`, and are never results.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::plan::Group;
use super::writer::FolderWriter;
use crate::schema::{Attempt, Eval, Execution, backend_kind};
use crate::store::json::{self, Jsonl};
use crate::store::{checkpoint, layout};
use crate::util::files;
use crate::util::hash::{ExecutionId, FileSha};

/// The CPU has shown that a back end, and not the file, gave wrong numbers.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BackendFault(String);

impl BackendFault {
    /// `evidence` says how the CPU's numbers differ.
    pub fn new(eval: &str, backend: &str, evidence: &str) -> Self {
        let advice = match backend_kind(backend) {
            "CPU" => "Try --parallel 1, and BURETTE_KERNELS=ggml",
            _ => {
                "Unset BURETTE_PRECISION and any GGML_ variables, try another driver or back end, or give --cpu"
            }
        };
        Self(format!(
            "the back end {} is at fault, and not the file: it does not compute {eval} as the CPU does one sequence at a time; {evidence}. {advice}. `burette doctor` tests each device",
            backend_kind(backend)
        ))
    }

    pub fn disagreement(eval: &Eval, execution: &Execution, gap: &str) -> Self {
        let evidence = format!(
            "{gap}. What it gave on {} is no result, and any such attempts are kept in {}/",
            execution.measured_on,
            layout::REJECTED
        );
        Self::new(&eval.to_string(), &execution.backend, &evidence)
    }
}

/// Moves the attempts of these executions out of `path`, which is the group's file or one of its
/// journals, and removes what else came of them.
pub fn set_aside(
    writer: &FolderWriter,
    group: &Group,
    path: &Path,
    executions: &BTreeSet<ExecutionId>,
) -> Result<()> {
    let folder = &writer.folder.path;
    // Each rejection has a folder of its own, so that a later one replaces nothing.
    let rejected = folder
        .join(layout::REJECTED)
        .join(FileSha::of_file(path)?.short());
    for name in executions.iter().copied().map(layout::execution) {
        files::copy(&folder.join(&name), &rejected.join(&name))?;
    }
    files::copy(path, &rejected.join(&group.file))?;
    files::write_with(path, |out| {
        for attempt in Jsonl::<Attempt>::open(path)? {
            let attempt = attempt?;
            if !executions.contains(&attempt.execution) {
                json::write_line(out, &attempt)?;
            }
        }
        Ok(())
    })?;
    if fs::metadata(path)?.len() == 0 {
        files::remove(path)?;
    }
    checkpoint::write(folder, group.eval(), &writer.name, &Default::default())?;
    let mut stops = group.evals.iter().map(layout::stop);
    stops.try_for_each(|stop| files::remove(&folder.join(stop)))
}
