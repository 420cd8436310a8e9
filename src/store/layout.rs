//! Where each file of a run folder is, relative to the folder. Names are made of hashes alone,
//! so no text in a lock can point outside the folder.

use crate::schema::{DatasetInfo, Eval};
use crate::util::hash::{ArtifactSha, ExecutionId};

pub const LOCK: &str = "manifest.lock.json";
pub const QUALITY_JSONL: &str = "quality.jsonl";
pub const QUALITY_CSV: &str = "quality.csv";
pub const SUMS: &str = "SHA256SUMS";
pub const SIGNATURE: &str = "signature.dsse.json";

pub const DATASETS: &str = "datasets";
pub const ATTEMPTS: &str = "attempts";
pub const VERDICTS: &str = "verdicts";
pub const EXECUTIONS: &str = "executions";
pub const STOPS: &str = "stops";
pub const CHECKS: &str = "checks";

/// The files and folders that `SHA256SUMS` covers.
pub const RESULT_FILES: [&str; 3] = [LOCK, QUALITY_CSV, QUALITY_JSONL];
pub const RESULT_FOLDERS: [&str; 6] = [ATTEMPTS, CHECKS, DATASETS, EXECUTIONS, STOPS, VERDICTS];

pub const MANIFEST: &str = "manifest.toml";
pub const LOCAL: &str = "local.json";
pub const GIT_ATTRIBUTES: &str = ".gitattributes";
pub const SPEEDS: &str = "speeds";
pub const FAILURES: &str = "failures";
pub const CHECKPOINTS: &str = "checkpoints";
pub const GAPS: &str = "gaps";
pub const REJECTED: &str = "rejected";
pub const EARLIER: &str = "earlier";

pub fn items(dataset: &DatasetInfo) -> String {
    format!("{DATASETS}/{}.jsonl", dataset.sha256.short())
}

/// Evals that differ only in grader, items or repeats share this file.
pub fn attempts(eval: &Eval) -> String {
    format!("{ATTEMPTS}/{}.jsonl", generation_stem(eval))
}

/// A folder, with a file for each process that has written one.
pub fn checkpoints(eval: &Eval) -> String {
    format!("{CHECKPOINTS}/{}", generation_stem(eval))
}

pub fn check(eval: &Eval) -> String {
    format!("{CHECKS}/{}.json", generation_stem(eval))
}

/// `attempts` is the name of a journal, or of a file of attempts.
pub fn gaps(attempts: &str) -> String {
    format!("{GAPS}/{}.json", attempts.trim_end_matches(".jsonl"))
}

pub fn speed(eval: &Eval) -> String {
    format!("{SPEEDS}/{}.json", generation_stem(eval))
}

fn generation_stem(eval: &Eval) -> String {
    format!(
        "{}-{}",
        eval.artifact.sha256.short(),
        eval.generation_sha256.short()
    )
}

pub fn verdicts(eval: &Eval) -> String {
    format!("{VERDICTS}/{}.jsonl", stem(eval))
}

pub fn program_scores(eval: &Eval) -> String {
    format!("scores/{}.jsonl", stem(eval))
}

pub fn stop(eval: &Eval) -> String {
    format!("{STOPS}/{}.json", stem(eval))
}

pub fn execution(id: ExecutionId) -> String {
    format!("{EXECUTIONS}/{id}.json")
}

pub fn failure(artifact: ArtifactSha) -> String {
    format!("{FAILURES}/{}.json", artifact.short())
}

fn stem(eval: &Eval) -> String {
    format!(
        "{}-{}",
        eval.artifact.sha256.short(),
        eval.protocol_sha256.short()
    )
}

/// Whether a relative path is named as Burette names the files in its result folders.
pub fn is_hash_named(path: &str) -> bool {
    let name = path.split_once('/').map_or("", |(_, name)| name);
    name.get(..12)
        .is_some_and(|start| start.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
