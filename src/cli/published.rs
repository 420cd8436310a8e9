//! A published table or report, and the command in its footer. That command is only parsed, never run by a shell.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;

use super::args::open_all;
use super::{report, table};
use crate::audit::Published;
use crate::device::table::Pairs;
use crate::release::Release;
use crate::release::footer::Claims;
use crate::release::stored::{StoredPage, StoredTable};
use crate::util::{Silent, files};

#[derive(Parser)]
enum Command {
    Table(table::Args),
    Report(report::Args),
}

pub struct Footed {
    path: PathBuf,
    stored: StoredTable,
    claims: Claims,
    page: Option<StoredPage>,
}

impl Footed {
    /// `None` for a file that has no footer.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let stored = StoredTable::read(path)?;
        let page = StoredPage::parse(&stored.text);
        let claims = Claims::parse(page.as_ref().map_or(&stored.text, |page| &page.footer))
            .with_context(|| path.display().to_string())?;
        let path = std::path::absolute(path)?;
        Ok(claims.map(|claims| Self {
            path,
            stored,
            claims,
            page,
        }))
    }

    /// Moves the process to the folder from which the footer's paths start: the nearest one, from the
    /// file's own upwards, that has the first of them.
    pub fn with<T>(self, work: impl FnOnce(&Published) -> Result<T>) -> Result<T> {
        let Ok(command) = Command::try_parse_from(&self.claims.words) else {
            bail!(
                "the command in the footer of {} is none that this Burette has",
                self.path.display()
            );
        };
        let inputs = match &command {
            Command::Table(args) => &args.inputs,
            Command::Report(args) => &args.inputs,
        };
        if let Some(base) = files::folder_of(&self.path)
            .ancestors()
            .find(|base| base.join(&inputs.folders[0]).is_dir())
        {
            std::env::set_current_dir(base)
                .with_context(|| format!("cannot enter {}", base.display()))?;
        }
        let check_sources = || {
            for path in inputs.sources.paths() {
                ensure!(
                    path.is_relative() && (path.is_file() || path.is_dir()),
                    "{} is missing, or no plain file or folder",
                    path.display()
                );
            }
            Ok(())
        };
        let expected_scores = || {
            check_sources()?;
            let (folders, request) = (open_all(&inputs.folders)?, inputs.request(&["table"])?);
            let pairs = Pairs::read(&folders, &request.table, &Silent)?;
            Ok(Release::new(&folders, &pairs, &request)?.expected_scores())
        };
        let make_again = || {
            check_sources()?;
            match &command {
                Command::Table(args) => args.make_again(&Silent),
                Command::Report(args) => args.make_again(&Silent),
            }
        };
        work(&Published {
            path: &self.path,
            stored: self.stored,
            claims: self.claims,
            runs: inputs.folders.clone(),
            make_again: &make_again,
            expected_scores: &expected_scores,
            page: self.page,
        })
    }
}
