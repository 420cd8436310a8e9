//! Takes each eval from its attempts to its row again.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;

use super::attempts::Reader;
use super::verdicts;
use crate::audit::findings::{Check, Finding, Findings};
use crate::audit::folder::AuditedFolder;
use crate::compare::decide_early;
use crate::grade::{Grading, item_means};
use crate::run::summarize;
use crate::schema::{CheckRecord, CpuCheck, Decision, EarlyStop, Eval, Graded, QualityRow, Scope};
use crate::store::layout;
use crate::util::hash::{ArtifactSha, ProtocolSha};

/// What the stored rows must say of an eval.
pub enum Expected {
    Row(Box<QualityRow>),
    /// It was stopped before its first item, or has no grader.
    NoRow,
    /// Its row could not be made again.
    Unknown,
}

struct Redone {
    expected: Expected,
    item_means: Vec<f64>,
    stop: Option<EarlyStop>,
}

type Key = (ArtifactSha, ProtocolSha);

fn key(eval: &Eval) -> Key {
    (eval.artifact.sha256, eval.protocol_sha256)
}

/// Returns what is expected of each eval, in the lock's order.
pub fn check(folder: &AuditedFolder, findings: &mut Findings) -> Result<Vec<Expected>> {
    let each: Vec<_> = folder
        .evals_by_file
        .par_iter()
        .map(|(file, evals)| check_file(folder, file, evals))
        .collect();
    let mut redone = BTreeMap::new();
    for (of_file, found) in each {
        redone.extend(of_file);
        findings.merge(found);
    }
    for eval in &folder.evals {
        check_stop(eval, &redone, findings);
    }
    let expected = |eval| {
        redone
            .remove(&key(eval))
            .map_or(Expected::Unknown, |redone| redone.expected)
    };
    Ok(folder.evals.iter().map(expected).collect())
}

fn check_file(
    folder: &AuditedFolder,
    file: &str,
    evals: &[Eval],
) -> (Vec<(Key, Redone)>, Findings) {
    let mut findings = Findings::default();
    let plans: Option<Vec<_>> = (evals.iter())
        .map(|eval| {
            let items = folder.items.get(&eval.dataset.sha256)?;
            Some((*eval, eval.scope(items, None)))
        })
        .collect();
    let Some(plans) = plans else {
        for check in [Check::Attempts, Check::Verdicts] {
            findings.leave_unchecked(check, Finding::new(file, "its dataset's items are damaged"));
        }
        return (Vec::new(), findings);
    };
    let mut redone = Vec::new();
    for (index, (eval, planned)) in plans.iter().enumerate() {
        let stop = read_stop(folder, eval, &mut findings);
        let scope = eval.scope(planned.items, stop.as_ref());
        let mut reader = Reader::open(folder, file, &plans);
        let graded = Grading::of(eval.protocol)
            .map(|grader| (grader, grader.grade_all(scope, reader.by_ref().map(Ok))));
        let of_file = reader.finish();
        if index == 0 {
            findings.merge(of_file);
        }
        let has_all = reader.has_all(eval, scope, &mut findings);
        drop(reader);

        let verdicts = match graded {
            _ if !eval.protocol.has_grader() && !folder.inventory.has(&layout::verdicts(eval)) => {
                None
            }
            Ok((grader, Ok(graded))) => Some(verdicts::check(
                folder.inventory,
                eval,
                grader,
                graded,
                &mut findings,
            )),
            Ok((_, Err(error))) => {
                findings.fail(
                    Check::Verdicts,
                    Finding::new(layout::items(eval.dataset), format_args!("{error:#}")),
                );
                None
            }
            Err(error) => {
                findings
                    .leave_undecided(Check::Verdicts, Finding::new(layout::verdicts(eval), error));
                None
            }
        };
        let verdicts = verdicts.filter(|_| has_all).unwrap_or_default();
        let check = read_check(folder, eval, &mut findings);
        let expected = match scope.items {
            _ if !eval.protocol.has_grader() => Expected::NoRow,
            [] => Expected::NoRow,
            _ => row(folder, eval, scope, &verdicts, check)
                .map_or(Expected::Unknown, |row| Expected::Row(Box::new(row))),
        };
        let item_means = item_means(&verdicts, scope.repeats);
        redone.push((
            key(eval),
            Redone {
                expected,
                item_means,
                stop,
            },
        ));
    }
    (redone, findings)
}

/// `None` where attempts or their execution records are missing, which has failed already.
fn row(
    folder: &AuditedFolder,
    eval: &Eval,
    scope: Scope,
    verdicts: &[Graded],
    cpu_check: CpuCheck,
) -> Option<QualityRow> {
    let ids = BTreeSet::from_iter(verdicts.iter().map(|graded| graded.execution));
    let executions = ids
        .into_iter()
        .map(|id| Some((id, folder.executions.get(&id)?.clone())));
    summarize(
        folder.manifest_sha256,
        eval,
        scope,
        verdicts,
        &executions.collect::<Option<_>>()?,
        cpu_check,
    )
    .ok()
}

fn read_check(folder: &AuditedFolder, eval: &Eval, findings: &mut Findings) -> CpuCheck {
    let file = layout::check(eval);
    let record = folder
        .inventory
        .has(&file)
        .then(|| folder.inventory.json(&file));
    match record {
        Some(Ok(CheckRecord { outcome, .. })) => return outcome,
        Some(Err(error)) => findings.fail(Check::Rows, Finding::unreadable(file, &error)),
        None => {}
    }
    CpuCheck::NotChecked
}

fn read_stop(folder: &AuditedFolder, eval: &Eval, findings: &mut Findings) -> Option<EarlyStop> {
    let file = layout::stop(eval);
    let fault = match folder
        .inventory
        .has(&file)
        .then(|| folder.inventory.json::<EarlyStop>(&file))?
    {
        Ok(stop) if stop.items < eval.protocol.items => return Some(stop),
        Ok(stop) => Finding::new(file, "stops nothing early").values(
            format_args!("fewer than {} items", eval.protocol.items),
            stop.items,
        ),
        Err(error) => Finding::unreadable(file, &error),
    };
    findings.fail(Check::Rows, fault);
    None
}

/// Asks the gate again. A regraded run keeps its stops, so one that no longer follows is no fault.
fn check_stop(eval: &Eval, redone: &BTreeMap<Key, Redone>, findings: &mut Findings) {
    let Some(Redone {
        stop: Some(stop),
        item_means,
        ..
    }) = redone.get(&key(eval))
    else {
        return;
    };
    let follows = || {
        let EarlyStop { gate, decision, .. } = *stop;
        if stop.items == 0 {
            return Some(decision == Decision::Undecided);
        }
        let baseline = redone.get(&(stop.baseline_sha256, eval.protocol_sha256))?;
        let pairs = Vec::from_iter(
            baseline
                .item_means
                .iter()
                .copied()
                .zip(item_means.iter().copied()),
        );
        Some(decide_early(gate, &pairs, eval.protocol.items)? == (stop.items, decision))
    };
    let stopped = format!(
        "{eval} was stopped after {} of {} items",
        stop.items, eval.protocol.items
    );
    if follows() == Some(true) {
        findings.note(Check::Rows, Finding::new(layout::stop(eval), stopped));
    } else {
        let why = format!(
            "{stopped}, but these verdicts do not give that decision there; a regraded run can have this"
        );
        findings.leave_unchecked(Check::Rows, Finding::new(layout::stop(eval), why));
    }
}
