//! The release table: for each model one line an artifact, what to ship, and the inputs' hashes.

mod cautions;
mod cells;
pub mod footer;
mod layout;
mod notes;
mod recommend;
mod record;
mod recovery;
mod request;
mod required;
mod scores;
pub mod shown;
pub mod stored;
mod timings;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use self::footer::Footer;
use self::scores::ModelTable;
use self::timings::Timings;
use crate::device::table::Pairs;
use crate::schema::LockedArtifact;
use crate::store::RunFolder;
use crate::util::hash::ArtifactSha;

pub use self::cautions::Cautions;
pub use self::request::{ReleaseRequest, portable};
pub use self::required::Required;

pub struct Release<'a> {
    folders: &'a [RunFolder],
    request: &'a ReleaseRequest,
    tables: Vec<ModelTable<'a>>,
    timings: Timings<'a>,
    pub footer: Footer,
}

impl<'a> Release<'a> {
    pub fn new(
        folders: &'a [RunFolder],
        pairs: &'a Pairs,
        request: &'a ReleaseRequest,
    ) -> Result<Self> {
        let mut tables = scores::tables(folders, request)?;
        ensure!(
            !tables.is_empty(),
            "there is no graded eval to put in a table; see `burette status`"
        );
        tables
            .par_iter_mut()
            .try_for_each(|table| recovery::fill(table, &request.question))?;
        let footer = Footer::new(request, folders, pairs)?;
        Ok(Self {
            folders,
            request,
            timings: Timings::new(pairs, request, &footer),
            tables,
            footer,
        })
    }

    /// The names of all models, or of the artifact's, in the order of their tables.
    pub fn models(&self, artifact: Option<ArtifactSha>) -> Vec<String> {
        let has_it = |table: &&ModelTable| {
            artifact.is_none_or(|wanted| {
                table
                    .lines
                    .iter()
                    .any(|line| line.artifact.sha256 == wanted)
            })
        };
        let mut models = Vec::from_iter(
            self.tables
                .iter()
                .filter(has_it)
                .map(|table| table.model.to_owned()),
        );
        models.dedup();
        models
    }

    /// Each once.
    pub fn artifacts(&self) -> Vec<&'a LockedArtifact> {
        let mut seen = BTreeSet::new();
        let all = self
            .tables
            .iter()
            .flat_map(|table| &table.lines)
            .map(|line| line.artifact);
        all.filter(|artifact| seen.insert(artifact.sha256))
            .collect()
    }
}
