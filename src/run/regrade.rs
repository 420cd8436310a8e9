//! Stored attempts under this build's graders, or under another grader.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use burette_scorers::Grader;

use super::writer::FolderWriter;
use super::{plan, program_scores};
use crate::dataset;
use crate::grade::Grading;
use crate::schema::{Eval, Graded, Items, Lock, PROGRAM, Protocol};
use crate::store::{FolderState, Guard, RunFolder, json, layout, seal};
use crate::util::{Reporter, files};

/// Another grader, for the datasets named, or for all whose items it can read.
pub struct Replacement<'a> {
    pub grader: &'static Grader,
    pub datasets: &'a [String],
}

/// A verdict whose credit changed.
pub struct Change<'a> {
    pub eval: &'a Eval<'a>,
    pub was: Graded,
    pub now: Graded,
}

/// Locks `out`. It must be empty, or hold an interrupted regrade or import of the same lock.
pub fn claim(out: &Path, lock: &Lock) -> Result<Guard> {
    let guard = Guard::whole(out)?;
    let is_free = match RunFolder::open_if_locked(out)? {
        Some(folder) => {
            folder.lock == *lock
                && folder.state == FolderState::Unfinished
                && !folder.path.join(layout::MANIFEST).exists()
        }
        None => seal::result_files(out)?.is_empty(),
    };
    ensure!(
        is_free,
        "{} holds results already; choose a new folder for --out",
        out.display()
    );
    Ok(guard)
}

/// Writes the regraded run to `out`, and shows each changed verdict to `changed`.
pub fn regrade(
    source: &RunFolder,
    replacement: Option<Replacement>,
    out: &Path,
    reporter: &dyn Reporter,
    mut changed: impl FnMut(Change) -> Result<()>,
) -> Result<RunFolder> {
    let items = source.all_items()?;
    let old_evals = source.lock.evals()?;
    let graders = graders(&old_evals, &items, replacement)?;
    let planned = old_evals.iter().zip(graders).map(|(eval, grader)| {
        let (name, grader_version) = grader.name_and_version();
        let protocol = Protocol {
            grader: name.into(),
            grader_version,
            program: eval.protocol.program.filter(|_| name == PROGRAM.name()),
            ..eval.protocol.clone()
        };
        (eval.artifact.sha256, eval.dataset.name.clone(), protocol)
    });
    let planned: Vec<_> = planned.collect();
    let successors = planned.iter().map(|(.., protocol)| protocol.sha256());
    let successors: Vec<_> = successors.collect::<Result<_>>()?;
    let lock = Lock::new(
        source.lock.artifacts.clone(),
        source.lock.datasets.clone(),
        planned,
    )?;
    let _guard = claim(out, &lock)?;
    let folder = RunFolder::new(out, lock);
    folder.write_lock()?;
    let inputs = [
        layout::ATTEMPTS,
        layout::CHECKS,
        layout::DATASETS,
        layout::EXECUTIONS,
    ];
    source.copy_results(out, |name| {
        inputs.iter().any(|input| name.starts_with(input))
    })?;
    folder.write_local(&source.local())?;
    let new_evals: Vec<_> = (old_evals.iter().zip(successors))
        .map(|(eval, protocol_sha256)| Eval {
            protocol: &folder.lock.protocols[&protocol_sha256],
            protocol_sha256,
            ..*eval
        })
        .collect();
    for (old, new) in old_evals.iter().zip(&new_evals) {
        if new.protocol.program.is_some() && source.is_graded(old) {
            reporter.warn(&format!("the verdicts of {old} are taken on trust, since a program gave them and none is started here"));
            program_scores::copy(source, old, out)?;
        }
        let stop = source.path.join(layout::stop(old));
        if stop.exists() {
            files::copy(&stop, &out.join(layout::stop(new)))?;
        }
    }
    let (writer, groups) = (
        FolderWriter::new(&folder, reporter)?,
        plan::groups(&folder.lock, &items)?,
    );
    writer.finish(&groups)?;
    if new_evals
        .iter()
        .all(|eval| writer.is_done(eval).is_ok_and(|is_done| is_done))
    {
        writer.seal(&groups)?;
    }
    for (old, eval) in old_evals.iter().zip(&new_evals) {
        if source.is_graded(old) && folder.is_graded(eval) {
            compare(source.verdicts(old)?, folder.verdicts(eval)?, |was, now| {
                changed(Change { eval, was, now })
            })?;
        }
    }
    Ok(folder)
}

fn compare(
    old: json::Jsonl<Graded>,
    new: json::Jsonl<Graded>,
    mut changed: impl FnMut(Graded, Graded) -> Result<()>,
) -> Result<()> {
    for (was, now) in old.zip(new) {
        let (was, now) = (was?, now?);
        ensure!(
            (was.item, was.attempt) == (now.item, now.attempt),
            "the old verdicts do not match their attempts; run `burette verify`"
        );
        if was.verdict.score != now.verdict.score || was.verdict.correct != now.verdict.correct {
            changed(was, now)?;
        }
    }
    Ok(())
}

/// The grader for each eval.
fn graders(
    evals: &[Eval],
    items: &Items,
    replacement: Option<Replacement>,
) -> Result<Vec<Grading>> {
    let Some(Replacement { grader, datasets }) = replacement else {
        return evals.iter().map(latest_grader).collect();
    };
    let mut readable = BTreeMap::new();
    for eval in evals {
        readable
            .entry(eval.dataset.name.as_str())
            .or_insert_with(|| {
                if !eval.protocol.is_generated() {
                    return Err(format!(
                        "{}, which has likelihoods and no responses",
                        eval.dataset.name
                    ));
                }
                items[&eval.dataset.sha256].iter().try_for_each(|item| {
                    grader.check(&item.reference).map_err(|error| {
                        format!("item {} of {}: {error}", item.id, eval.dataset.name)
                    })
                })
            });
    }
    for name in datasets {
        let names = || Vec::from_iter(readable.keys().copied()).join(", ");
        let found = readable
            .get(name.as_str())
            .with_context(|| format!("the run has no dataset `{name}`, only {}", names()))?;
        if let Err(why) = found {
            bail!("the grader `{}` cannot read {why}", grader.name());
        }
    }
    if let (Some(Err(why)), false) = (
        readable.values().next(),
        readable.values().any(Result::is_ok),
    ) {
        bail!("the grader `{}` cannot read {why}", grader.name());
    }
    let is_replaced = |name: &String| {
        readable[name.as_str()].is_ok() && (datasets.is_empty() || datasets.contains(name))
    };
    evals
        .iter()
        .map(|eval| {
            if is_replaced(&eval.dataset.name) {
                Ok(Grading::Responses(grader))
            } else {
                latest_grader(eval)
            }
        })
        .collect()
}

fn latest_grader(eval: &Eval) -> Result<Grading> {
    if !eval.protocol.is_generated() || eval.protocol.program.is_some() {
        return Grading::of(eval.protocol);
    }
    let grader = dataset::find_grader(&eval.protocol.grader).context("install a newer Burette")?;
    Ok(Grading::Responses(grader))
}
