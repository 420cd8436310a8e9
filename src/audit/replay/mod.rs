//! Feeds stored attempts through their artifact, to see whether it wrote them.

mod attempt;
mod choose;
mod likelihoods;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use self::choose::{Chooser, Chosen};
use super::findings::{Check, Conclusion, Finding, Findings};
use super::folder::AuditedFolder;
use crate::artifact::Artifact;
use crate::engine::{self, Backend, Detokenizer, EngineOptions, Forcer};
use crate::render::text::one_line;
use crate::replay::{
    Excess, Gauge, Margins, RoundingLimit, cache_noise, is_coarse, lead_noise, replay_response,
};
use crate::schema::{
    Attempt, CheckRecord, CpuCheck, Eval, Execution, ExecutionKind, Generation, KvCache,
    backend_kind,
};
use crate::store::layout;
use crate::util::Reporter;
use crate::util::hash::{ArtifactSha, FileSha, ItemId};

/// A GPU and a CPU round activations in their own ways, which makes gaps and margins about so many times larger.
const OTHER_BACKEND_NOISE: f64 = 2.0;
/// The limits on margins suit a file whose [`lead_noise`] is at most this.
const USUAL_LEAD_NOISE: f64 = 0.2;
/// However sensitive to rounding a file is found to be, the limits grow at most so many times.
const MOST_NOISE: f64 = 6.0;

pub struct ReplayRequest {
    /// How many attempts of each artifact.
    pub attempts: usize,
    /// The auditor's seed, which chooses them.
    pub seed: u64,
    pub engine: EngineOptions,
}

impl ReplayRequest {
    /// The attempts with the lowest of these are replayed.
    fn rank(&self, file: &str, attempt: &Attempt) -> FileSha {
        FileSha::of_bytes(
            format!("{} {file} {}#{}", self.seed, attempt.item, attempt.attempt).as_bytes(),
        )
    }
}

/// The figures of one replayed attempt.
#[derive(Clone, Debug, Serialize)]
struct Replayed {
    file: String,
    item: ItemId,
    attempt: u32,
    #[serde(rename = "held")]
    passed: bool,
    #[serde(flatten)]
    margins: Margins,
    /// The margin of each token that was drawn differently, by its position.
    differences: BTreeMap<usize, f64>,
}

/// Holds every response against its tokens, for each artifact at hand, and replays if asked to.
pub fn check(
    folder: &AuditedFolder,
    artifacts: &BTreeMap<ArtifactSha, Artifact>,
    request: Option<&ReplayRequest>,
    findings: &mut Findings,
    reporter: &dyn Reporter,
) -> Result<()> {
    findings.note(Check::Replay, Finding::new(layout::ATTEMPTS, how(request)));
    let mut by_artifact: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (file, evals) in &folder.evals_by_file {
        let artifact = evals[0].artifact;
        by_artifact
            .entry((&artifact.name, artifact.sha256))
            .or_default()
            .push((file, evals[0]));
    }
    let options = request
        .map(|request| request.engine.clone())
        .unwrap_or_default();
    let open = |artifact| engine::built_in(artifact, &options, reporter);
    for ((name, sha256), files) in by_artifact {
        let backend = match (artifacts.get(&sha256).map(open), request) {
            (Some(Ok(backend)), _) => backend,
            (Some(Err(error)), Some(_)) => return Err(error),
            (Some(Err(error)), None) => {
                let why = format!("its responses were not held against their tokens: {error:#}");
                findings.note(Check::Attempts, Finding::new(name, why));
                continue;
            }
            (None, Some(_)) => {
                let why = "is not under --artifacts";
                findings.leave_unchecked(Check::Replay, Finding::new(name, why));
                continue;
            }
            (None, None) => continue,
        };
        let mut chooser = Chooser::new(folder, &*backend, request);
        for (file, eval) in files {
            match request {
                Some(_) if is_ruined_here(folder, &eval) => {
                    let why = "its rows say that it is broken on a CPU, so replay it on a GPU";
                    findings.leave_unchecked(Check::Replay, Finding::new(file, why));
                }
                _ if eval.protocol.is_generated() => chooser.read(file, eval, findings),
                Some(_) if is_from_endpoint(folder, file) => {
                    let why = "came from a server by its URL";
                    findings.leave_unchecked(Check::Replay, Finding::new(file, why));
                }
                Some(request) => {
                    let baseline = eval.protocol.generation.baseline;
                    let baseline = baseline
                        .and_then(|sha256| artifacts.get(&sha256))
                        .map(open)
                        .transpose()?;
                    likelihoods::replay(
                        folder,
                        (file, &eval),
                        &*backend,
                        baseline.as_deref(),
                        request,
                        findings,
                    );
                }
                None => {}
            }
        }
        let chosen = chooser.into_chosen();
        if !chosen.is_empty() {
            reporter.note(&format!(
                "Replaying {} attempts of {}",
                chosen.len(),
                one_line(name)
            ));
            findings.merge(replay_responses(folder, &*backend, name, &chosen)?);
        }
    }
    Ok(())
}

fn is_from_endpoint(folder: &AuditedFolder, file: &str) -> bool {
    let attempts = folder
        .inventory
        .records::<Attempt>(file)
        .into_iter()
        .flatten()
        .flatten();
    let mut executions =
        attempts.filter_map(|(attempt, _)| folder.executions.get(&attempt.execution));
    executions.any(|execution| execution.kind == ExecutionKind::Endpoint)
}

/// Whether a GPU made the attempts of a file that overflows on the CPU which is to replay them.
fn is_ruined_here(folder: &AuditedFolder, eval: &Eval) -> bool {
    let check = folder.inventory.json::<CheckRecord>(&layout::check(eval));
    let mut executions = folder.executions.values();
    check.is_ok_and(|check| check.outcome == CpuCheck::BrokenOnCpu)
        && engine::backend_in_use() == "CPU"
        && executions.any(|execution| backend_kind(&execution.backend) != "CPU")
}

/// Files the faults of one replay. Some models are far more sensitive to rounding than the limits
/// suppose, so a gap that rounding can explain accuses nobody, and proves nothing either.
fn judge(faults: Vec<Finding>, may_be_rounding: bool, findings: &mut Findings) {
    for fault in faults {
        if may_be_rounding {
            findings.leave_undecided(Check::Replay, fault);
        } else {
            findings.fail(Check::Replay, fault);
        }
    }
}

/// Whether another kind of back end than this one made any of these attempts. The limits are wider
/// then, and since the run only claims its back end, the audit says so.
fn is_of_another_backend<'a>(
    folder: &AuditedFolder,
    file: &str,
    attempts: impl Iterator<Item = &'a Attempt>,
    findings: &mut Findings,
) -> bool {
    let own = engine::backend_in_use();
    let other = attempts
        .filter_map(|attempt| folder.executions.get(&attempt.execution))
        .map(|Execution { backend, .. }| backend_kind(backend))
        .find(|kind| *kind != own);
    if let Some(other) = other {
        let why = format!(
            "was made on {other} and is replayed on {own}, so the limits for two back ends apply"
        );
        findings.note(Check::Replay, Finding::new(file, why));
    }
    other.is_some()
}

fn how(request: Option<&ReplayRequest>) -> String {
    match request {
        Some(ReplayRequest { attempts, seed, .. }) => {
            format!("up to {attempts} of each artifact, chosen by --replay-seed {seed}")
        }
        None => "only --replay shows that the artifacts wrote them".into(),
    }
}

/// How many times wider the limits are for this KV cache and this pair of back ends.
fn expected_noise(generation: &Generation, is_of_another_backend: bool) -> f64 {
    let of_cache = cache_noise(generation);
    if is_of_another_backend {
        of_cache.max(OTHER_BACKEND_NOISE)
    } else {
        of_cache
    }
}

/// A replay that finds faults measures how sensitive the file is, and tries again with limits to suit it.
fn replay_responses(
    folder: &AuditedFolder,
    backend: &dyn Backend,
    name: &str,
    chosen: &[Chosen],
) -> Result<Findings> {
    let first = replay(folder, backend, name, chosen, 1.0)?;
    if first.conclusion() < Conclusion::Undecided {
        return Ok(first);
    }
    let own = chosen.iter().filter(|it| it.file == chosen[0].file);
    let sequences = own.map(|it| [&it.prompt.tokens[..], &it.attempt.tokens]);
    let measured = lead_noise(backend, &chosen[0].eval.protocol.generation, sequences)?;
    // This is false too where the logits are not finite.
    let is_sensitive = measured > USUAL_LEAD_NOISE;
    if !is_sensitive {
        return Ok(first);
    }
    let sensitivity = MOST_NOISE.min(measured / USUAL_LEAD_NOISE);
    let mut second = replay(folder, backend, name, chosen, sensitivity)?;
    let why = format!(
        "the layout of a batch alone moves its logits by {measured:.2}, so its margins are divided by {sensitivity:.1}"
    );
    second.note(Check::Replay, Finding::new(name, why));
    Ok(second)
}

/// Judges each token, each attempt, each file and the artifact: a forgery can be of any of these
/// sizes, and is plainest among the tokens that it touched.
fn replay(
    folder: &AuditedFolder,
    backend: &dyn Backend,
    name: &str,
    chosen: &[Chosen],
    sensitivity: f64,
) -> Result<Findings> {
    let mut findings = Findings::default();
    let mut of_artifact = Margins::default();
    let (mut wide_faults, mut faults) = (Vec::new(), Vec::new());
    let (mut passed, mut may_be_rounding) = (0, true);
    for of_file in chosen.chunk_by(|a, b| a.file == b.file) {
        let Chosen { file, eval, .. } = of_file[0];
        let attempts = of_file.iter().map(|chosen| &chosen.attempt);
        let is_of_another_backend = is_of_another_backend(folder, file, attempts, &mut findings);
        let generation = &eval.protocol.generation;
        let noise = expected_noise(generation, is_of_another_backend).max(sensitivity);
        let gauge = Gauge::new(generation, noise);
        if eval.protocol.generation.kv_cache == KvCache::Q4 {
            let why = "with a q4_0 KV cache, honest noise is so large that a similar quant's answers can pass";
            findings.leave_unchecked(Check::Replay, Finding::new(file, why));
        }
        let mut forcer = backend.forcer(&eval.protocol.generation)?;
        let mut in_file = Margins::default();
        for chosen in of_file {
            let (replayed, fault) =
                replay_one(&mut *forcer, backend.detokenizer()?, &gauge, chosen)?;
            passed += usize::from(replayed.passed);
            let limit = RoundingLimit::MARGINS.of(&eval, replayed.margins.tokens as usize);
            may_be_rounding &= (is_of_another_backend || is_coarse(&eval))
                && noise * replayed.margins.mean() <= limit;
            in_file += replayed.margins;
            faults.extend(fault);
            findings.replayed.push(json!(replayed));
        }
        wide_faults.extend(
            in_file
                .excess_of_all()
                .map(|excess| finding(file, &format!("the answers of {eval}"), excess)),
        );
        of_artifact += in_file;
    }
    if wide_faults.is_empty() {
        wide_faults.extend(
            of_artifact
                .excess_of_all()
                .map(|excess| finding(name, "its answers", excess)),
        );
    }
    findings.pass(
        Check::Replay,
        if wide_faults.is_empty() { passed } else { 0 },
    );
    judge(
        [wide_faults, faults].concat(),
        may_be_rounding,
        &mut findings,
    );
    let figures = format!(
        "{} attempts, {} tokens, {} drawn differently; mean margin {:.4} (limit {:.4}), largest {:.2}",
        chosen.len(),
        of_artifact.tokens,
        of_artifact.differing,
        of_artifact.mean(),
        of_artifact.mean_limit(),
        of_artifact.largest()
    );
    findings.note(Check::Replay, Finding::new(name, figures));
    Ok(findings)
}

/// The attempt's figures, and its first fault.
fn replay_one(
    forcer: &mut dyn Forcer,
    detokenizer: &dyn Detokenizer,
    gauge: &Gauge,
    chosen: &Chosen,
) -> Result<(Replayed, Option<Finding>)> {
    let Chosen {
        file,
        line,
        prompt,
        attempt,
        ..
    } = chosen;
    let key = (attempt.item, attempt.attempt);
    let fault = |subject: &str, excess| finding(file, subject, excess).line(*line).attempt(key);
    let response = replay_response(forcer, detokenizer, gauge, prompt, attempt, usize::MAX)?;
    let of_one_token = response
        .first_excess
        .map(|(position, it)| fault(&format!("token {position}"), it));
    let first_fault =
        of_one_token.or_else(|| Some(fault("its tokens", response.margins.excess_of_all()?)));
    let replayed = Replayed {
        file: (*file).into(),
        item: key.0,
        attempt: key.1,
        passed: first_fault.is_none(),
        margins: response.margins,
        differences: response.differences,
    };
    Ok((replayed, first_fault))
}

fn finding(file: &str, subject: &str, (what, expected, found): Excess) -> Finding {
    Finding::new(file, format_args!("{subject} {what}")).values(expected, found)
}
