//! From a published table or report down to the weights.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::findings::{Check, Finding, Findings};
use super::inventory::Inventory;
use super::signature;
use super::verify::{Evidence, OfTable, verify_inventory};
use crate::release::footer::Claims;
use crate::release::portable;
use crate::release::shown::ExpectedScores;
use crate::release::stored::{StoredPage, StoredTable};
use crate::schema::Lock;
use crate::signing::Statement;
use crate::signing::detached::{self, Predicate, Signed};
use crate::store::{layout, seal};
use crate::util::hash::FileSha;
use crate::util::{Reporter, files};

/// Paths start from the current folder, as those in the footer do.
pub struct Published<'a> {
    pub path: &'a Path,
    pub stored: StoredTable,
    pub claims: Claims,
    pub runs: Vec<PathBuf>,
    /// What the footer's command gives today.
    pub make_again: &'a dyn Fn() -> Result<String>,
    /// The scores that the footer's command gives today.
    pub expected_scores: &'a dyn Fn() -> Result<ExpectedScores>,
    /// `None` for a table.
    pub page: Option<StoredPage>,
}

impl Published<'_> {
    /// Whatever is wrong with the table or its inputs is a finding.
    pub fn verify(&self, evidence: &Evidence, reporter: &dyn Reporter) -> Result<Findings> {
        let (mut findings, mut runs) = (Findings::default(), Vec::new());
        self.check_inputs(&mut findings);
        for run in &self.runs {
            let mut own = Findings::default();
            match Inventory::take(run, &mut own) {
                Ok(inventory) => runs.push((run, inventory, own)),
                Err(error) => {
                    findings.fail(Check::Files, Finding::unreadable(run.display(), &error))
                }
            }
        }
        let locks = runs
            .iter()
            .filter_map(|(_, inventory, _)| inventory.json::<Lock>(layout::LOCK).ok());
        let table = OfTable {
            artifacts: BTreeSet::from_iter(
                locks
                    .flat_map(|lock| lock.artifacts)
                    .map(|artifact| artifact.sha256),
            ),
        };
        for (run, inventory, mut own) in runs {
            verify_inventory(&inventory, evidence, Some(&table), &mut own, reporter)?;
            findings.merge(own.of_run(&run.display().to_string()));
        }
        self.check_text(&mut findings);
        evidence.fail_unused(&mut findings);
        // The table's signature covers the runs' seals, so the runs need none of their own.
        let (file, signed) = (
            detached::path_of(self.path),
            evidence
                .key
                .as_ref()
                .map(|key| Signed::Table.read(self.path, key)),
        );
        signature::compare(
            &portable(&file),
            file.exists(),
            signed,
            &self.statement(),
            &mut findings,
        );
        Ok(findings)
    }

    pub(super) fn statement(&self) -> Statement<Predicate> {
        let name = files::file_name(self.path) + if self.stored.is_marked { "#table" } else { "" };
        let inputs = self
            .claims
            .inputs
            .iter()
            .filter_map(|(_, path)| Some((path.display().to_string(), hash(path)?)));
        Signed::Table
            .statement(inputs.chain([(name, FileSha::of_bytes(self.stored.text.as_bytes()))]))
    }

    fn check_inputs(&self, findings: &mut Findings) {
        for (digits, path) in &self.claims.inputs {
            let about = |what: &str| Finding::new(path.display(), what);
            let fault = match hash(path) {
                None => Some(about("is missing, or is no plain file")),
                Some(found) if Claims::agree(digits, found) => None,
                Some(_) if Claims::had_other_line_ends(digits, path) => {
                    Some(about(seal::LINE_ENDS))
                }
                Some(found) => Some(
                    about("is not the file that the table was made from").values(digits, found),
                ),
            };
            findings.judge(Check::Inputs, fault);
        }
    }

    fn check_text(&self, findings: &mut Findings) {
        let about = |what: &dyn std::fmt::Display| Finding::new(portable(self.path), what);
        // The table's readers follow links and trust seals, so they get only folders that passed.
        if findings.has_failed(Check::Files) || findings.has_failed(Check::Inputs) {
            return findings.leave_unchecked(Check::Table, about(&"its inputs have changed"));
        }
        let is_older = self.claims.has_older_layout
            || self
                .page
                .as_ref()
                .is_some_and(|page| !page.is_of_this_version);
        let checked = if is_older {
            (self.expected_scores)().map(|expected| self.check_scores(&expected, findings))
        } else {
            (self.make_again)().map(|current| self.check_lines(&current, findings))
        };
        if let Err(error) = checked {
            findings.fail(
                Check::Table,
                about(&format_args!("its command fails: {error:#}")),
            );
        }
    }

    /// This Burette would word an older table otherwise, so only its scores can be checked.
    fn check_scores(&self, expected: &ExpectedScores, findings: &mut Findings) {
        let name = portable(self.path);
        let text = self
            .page
            .as_ref()
            .map_or(&self.stored.text, |page| &page.text);
        let (agreeing, mut mismatches) = expected.check_text(text);
        mismatches.extend(
            self.page
                .iter()
                .flat_map(|page| expected.check_page_data(&page.data)),
        );
        for mismatch in mismatches {
            let what = format!("{} is not what its inputs give", mismatch.place);
            findings.fail(
                Check::Table,
                Finding::new(&name, what).values(mismatch.expected, mismatch.found),
            );
        }
        let what = format!(
            "another version of Burette laid it out. {agreeing} scores are what its inputs give; its means, verdicts and cautions were not checked. This updates it: {}",
            self.update_command()
        );
        findings.leave_undecided(Check::Table, Finding::new(&name, what));
    }

    fn update_command(&self) -> String {
        let join =
            |words: &mut dyn Iterator<Item = &str>| shlex::try_join(words).unwrap_or_default();
        let folder = std::env::current_dir().unwrap_or_default();
        let file = portable(self.path.strip_prefix(folder).unwrap_or(self.path));
        let words = self.claims.words.iter().map(String::as_str);
        let (command, file) = (
            join(&mut words.filter(|word| !word.starts_with("--out="))),
            join(&mut [&*file].into_iter()),
        );
        match self.page {
            Some(_) => format!("{command} --out {file}"),
            None if self.stored.is_marked => format!("{command} --update {file}"),
            None => format!("{command} > {file}"),
        }
    }

    fn check_lines(&self, current: &str, findings: &mut Findings) {
        let about = |what: &dyn std::fmt::Display| Finding::new(portable(self.path), what);
        let current = self.stored.normalized(current);
        if current == self.stored.text {
            return findings.pass(Check::Table, current.lines().count());
        }
        let (mut expected, mut found) = (
            current.split_inclusive('\n'),
            self.stored.text.split_inclusive('\n'),
        );
        let has_same_lines = expected.clone().count() == found.clone().count();
        let pairs = std::iter::from_fn(|| {
            Some((expected.next(), found.next())).filter(|pair| *pair != (None, None))
        });
        let differing = pairs
            .zip(self.stored.lines_before as u64 + 1..)
            .filter(|((expected, found), _)| expected != found);
        // After a line was added or removed, every later one differs.
        for ((expected, found), line) in differing.take(if has_same_lines { usize::MAX } else { 1 })
        {
            let (expected, found) =
                from_first_difference(expected.unwrap_or_default(), found.unwrap_or_default());
            findings.fail(
                Check::Table,
                about(&"is not what its inputs give")
                    .line(line)
                    .values(expected, found),
            );
        }
    }
}

/// Opening a pipe would wait for ever.
fn hash(path: &Path) -> Option<FileSha> {
    path.is_file().then(|| FileSha::of_file(path).ok())?
}

/// A table's lines are long, so both begin a little before the place where they part.
fn from_first_difference<'t>(a: &'t str, b: &'t str) -> (&'t str, &'t str) {
    let same = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let start = a.floor_char_boundary(same.saturating_sub(30));
    let part = |text: &'t str| {
        let rest = text.get(start..).unwrap_or(text);
        rest[..rest.floor_char_boundary(60)].trim_end()
    };
    (part(a), part(b))
}
