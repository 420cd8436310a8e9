//! What a lock asks for, grouped as it is stored, and what of it is missing.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::schema::{Eval, Item, Items, Lock};
use crate::store::journal::{Journals, StoredAttempts};
use crate::store::layout;
use crate::util::hash::ItemId;

/// The evals that share one file of attempts: one artifact, one dataset, one way of generating.
pub struct Group<'a> {
    /// Relative to the run folder.
    pub file: String,
    /// Never empty.
    pub evals: Vec<Eval<'a>>,
    /// All of the dataset's.
    pub items: &'a [Item],
}

/// Some attempts at one item.
#[derive(Clone)]
pub struct Work<'a> {
    pub group: &'a Group<'a>,
    pub item: &'a Item,
    pub attempts: Vec<u32>,
}

/// The groups of a lock, each artifact's next to each other, otherwise in the lock's order.
pub fn groups<'a>(lock: &'a Lock, items: &'a Items) -> Result<Vec<Group<'a>>> {
    let groups = lock.evals_by_file()?.into_iter().map(|evals| {
        let items = items.get(&evals[0].protocol.dataset_sha256);
        let items = items.with_context(|| format!("the lock has no dataset for {}", evals[0]))?;
        Ok(Group {
            file: layout::attempts(&evals[0]),
            evals,
            items,
        })
    });
    groups.collect()
}

/// The attempts of all groups that `folder` does not hold.
pub fn missing<'a>(groups: &'a [Group<'a>], folder: &Path) -> Result<Vec<Work<'a>>> {
    let journals = Journals::in_folder(folder)?;
    let each = groups
        .par_iter()
        .map(|group| Ok(group.missing(&group.scan(folder, &journals)?)));
    let each: Vec<_> = each.collect::<Result<_>>()?;
    Ok(each.into_iter().flatten().collect())
}

/// Splits work, which is in the order of its groups, into each artifact's.
pub fn by_artifact<'w, 'a>(work: &'w [Work<'a>]) -> Vec<&'w [Work<'a>]> {
    work.chunk_by(|a, b| a.group.eval().artifact.sha256 == b.group.eval().artifact.sha256)
        .collect()
}

/// The groups that some work belongs to, which is in their order.
pub fn groups_of<'w, 'a: 'w>(work: impl IntoIterator<Item = &'w Work<'a>>) -> Vec<&'a Group<'a>> {
    let mut groups = Vec::from_iter(work.into_iter().map(|work| work.group));
    groups.dedup_by(|a, b| a.file == b.file);
    groups
}

pub fn count(work: &[Work]) -> u64 {
    work.iter().map(|work| work.attempts.len() as u64).sum()
}

impl<'a> Group<'a> {
    /// Stands for all of the group's evals in what they share.
    pub fn eval(&self) -> &Eval<'a> {
        &self.evals[0]
    }

    pub fn wants(&self, item: ItemId, attempt: u32) -> bool {
        self.evals
            .iter()
            .any(|eval| eval.scope(self.items, None).find(item, attempt).is_some())
    }

    /// Each item that an eval takes, with how many attempts the most demanding one asks for.
    pub fn wanted(&self) -> impl Iterator<Item = (&'a Item, u32)> {
        self.items.iter().enumerate().map_while(|(index, item)| {
            let taking = self.evals.iter().filter(|eval| index < eval.protocol.items);
            Some((item, taking.map(|eval| eval.protocol.repeats).max()?))
        })
    }

    pub fn path(&self, folder: &Path) -> PathBuf {
        folder.join(&self.file)
    }

    pub fn scan(&self, folder: &Path, journals: &Journals) -> Result<StoredAttempts> {
        StoredAttempts::scan(
            journals.sources(&self.path(folder)),
            self.eval().artifact.sha256,
        )
    }

    pub fn missing(&'a self, stored: &StoredAttempts) -> Vec<Work<'a>> {
        let work = self.wanted().map(|(item, repeats)| Work {
            group: self,
            item,
            attempts: (0..repeats)
                .filter(|&attempt| !stored.has(item.id, attempt))
                .collect(),
        });
        work.filter(|work| !work.attempts.is_empty()).collect()
    }
}
