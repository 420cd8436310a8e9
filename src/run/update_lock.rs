//! Puts a lock into a run folder, without losing what an earlier lock finished there.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::plan::Group;
use super::{Resolved, archive, raised, reuse};
use crate::manifest::changes::{self, EvalIndex};
use crate::schema::{Eval, Lock, Origin};
use crate::store::journal::Journals;
use crate::store::{FolderState, RunFolder, layout, seal};
use crate::util::{Reporter, files};

/// `--locked`: refuses anything but the lock that the folder has.
pub fn require_unchanged(out: &Path, new: &Lock) -> Result<()> {
    let old = RunFolder::open_if_locked(out)?.with_context(|| {
        format!(
            "--locked needs {}; write it with `burette lock`",
            out.join(layout::LOCK).display()
        )
    })?;
    ensure!(
        old.lock.manifest_sha256 == new.manifest_sha256,
        "the inputs are not those of {}:\n  {}\nRestore them, or run `burette lock` to accept them.",
        out.join(layout::LOCK).display(),
        changes::changes(&old.lock, new)?.join("\n  ")
    );
    Ok(())
}

/// Refuses a lock that would generate a folder's attempts again in another way.
pub fn check(old: &RunFolder, new: &Lock) -> Result<()> {
    let out = old.path.display();
    let is_imported = old
        .rows()
        .is_ok_and(|rows| rows.iter().any(|row| row.imported))
        || old
            .lock
            .artifacts
            .iter()
            .any(|artifact| artifact.origin == Origin::Imported);
    ensure!(
        !is_imported,
        "{out} holds imported attempts, which generated ones cannot join; choose another --out"
    );
    let (old_evals, new_evals) = (EvalIndex::of(&old.lock)?, EvalIndex::of(new)?);
    for was in begun_evals(old)? {
        if let Some(now) = new_evals.counterpart(&was)
            && new_evals.sharing_attempts(&was).next().is_none()
            && old_evals.sharing_attempts(now).next().is_none()
            && !new_evals
                .of_artifact(&was)
                .iter()
                .any(|now| raised::is_raised(&was, now))
        {
            bail!(
                "{out} holds attempts made with other settings:\n  {}\nThey are kept. Choose another --out, or restore the settings.",
                changes::settings_change(&was, now)
            );
        }
    }
    Ok(())
}

/// Makes `resolved` the folder's lock. The caller holds the whole folder.
pub fn update(
    out: &Path,
    resolved: &Resolved,
    groups: &[Group],
    reporter: &dyn Reporter,
) -> Result<RunFolder> {
    let mut folder = RunFolder::new(out, resolved.lock.clone());
    match RunFolder::open_if_locked(out)? {
        Some(old) if old.lock == folder.lock => folder.state = old.state,
        Some(old) => {
            check(&old, &folder.lock)?;
            if drops_work(&old, &folder.lock)? {
                let archive = archive::keep(&old)?;
                reporter.note(&format!(
                    "This command leaves out some of the folder's results. They are kept in {}.",
                    archive.display()
                ));
            } else if old.state == FolderState::Finished {
                reporter.note(&format!(
                    "The lock of {} changes, so its rows and seal are removed until `burette run` has finished it again. Its attempts are kept.",
                    out.display()
                ));
            }
            reopen(&old, reporter)?;
        }
        None => require_no_results(out)?,
    }
    write_inputs(&folder, resolved)?;
    // Also under an unchanged lock, since a kill may have come right after it was written.
    if folder.state != FolderState::Finished {
        remove_strays(&folder, groups)?;
        archive::restore_attempts(out, groups, reporter)?;
        reuse::take(out, resolved, groups, reporter)?;
        raised::carry_over(out, resolved, groups)?;
    }
    Ok(folder)
}

/// Removes what is derived from the attempts, the seal first, before they or the lock change.
pub fn reopen(folder: &RunFolder, reporter: &dyn Reporter) -> Result<()> {
    archive::unseal(folder, reporter)?;
    for name in seal::result_files(&folder.path)? {
        let is_derived = name.starts_with(layout::VERDICTS) || name.starts_with(layout::STOPS);
        if is_derived && layout::is_hash_named(&name)
            || [layout::QUALITY_CSV, layout::QUALITY_JSONL].contains(&&*name)
        {
            files::remove(&folder.path.join(name))?;
        }
    }
    Ok(())
}

/// What a shard may do beside other shards: write a first lock, never change one.
pub fn join(out: &Path, resolved: &Resolved) -> Result<RunFolder> {
    let folder = RunFolder::new(out, resolved.lock.clone());
    if out.join(layout::LOCK).exists() {
        require_unchanged(out, &resolved.lock)?;
    } else {
        write_inputs(&folder, resolved)?;
    }
    Ok(folder)
}

/// Refuses a folder with unrelated files under the names of results: cleanup would delete them.
fn require_no_results(out: &Path) -> Result<()> {
    let foreign = seal::result_files(out)?
        .into_iter()
        .find(|name| !layout::is_hash_named(name));
    match foreign {
        Some(name) => bail!(
            "{} is not a run folder, yet holds {name}; choose a new folder for --out",
            out.display()
        ),
        None => Ok(()),
    }
}

/// The lock goes last, so that a folder that has it has the rest.
fn write_inputs(folder: &RunFolder, resolved: &Resolved) -> Result<()> {
    for dataset in &folder.lock.datasets {
        folder.write_items(dataset, &resolved.items[&dataset.sha256])?;
    }
    folder.write_local(&resolved.local)?;
    folder.write_lock()
}

/// The evals that have any attempt.
fn begun_evals(folder: &RunFolder) -> Result<Vec<Eval<'_>>> {
    let journals = Journals::in_folder(&folder.path)?;
    let mut evals = folder.lock.evals()?;
    evals.retain(|eval| {
        let sources = journals.sources(&folder.path.join(layout::attempts(eval)));
        sources
            .iter()
            .any(|path| path.metadata().is_ok_and(|about| about.len() > 0))
    });
    Ok(evals)
}

/// Whether `old` has attempts or verdicts that `new` does not ask for.
fn drops_work(old: &RunFolder, new: &Lock) -> Result<bool> {
    let new_evals = EvalIndex::of(new)?;
    Ok(begun_evals(old)?.iter().any(|was| {
        !new_evals.sharing_attempts(was).any(|now| {
            let (was, now) = (was.protocol, now.protocol);
            now.items >= was.items
                && now.repeats >= was.repeats
                && (&now.grader, now.grader_version) == (&was.grader, was.grader_version)
        })
    }))
}

/// Removes the drafts that a kill left, and the files that the lock no longer names.
fn remove_strays(folder: &RunFolder, groups: &[Group]) -> Result<()> {
    let journals = Journals::in_folder(&folder.path)?;
    let attempts = groups
        .iter()
        .flat_map(|group| journals.sources(&group.path(&folder.path)));
    let items = folder
        .lock
        .datasets
        .iter()
        .map(|dataset| folder.path.join(layout::items(dataset)));
    let checks = groups
        .iter()
        .map(|group| folder.path.join(layout::check(group.eval())));
    let named: BTreeSet<_> = attempts.chain(items).chain(checks).collect();
    let mut strays = seal::result_files(&folder.path)?;
    strays.retain(|name| layout::is_hash_named(name) && !named.contains(&folder.path.join(name)));
    for name in strays
        .iter()
        .filter(|name| name.starts_with(layout::DATASETS) || name.starts_with(layout::CHECKS))
    {
        files::remove(&folder.path.join(name))?;
    }
    strays.retain(|name| name.starts_with(layout::ATTEMPTS));
    archive::move_attempts(&folder.path, &strays)?;
    for subfolder in layout::RESULT_FOLDERS.into_iter().chain([""]) {
        files::remove_drafts(&folder.path.join(subfolder));
    }
    Ok(())
}
