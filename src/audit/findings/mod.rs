//! What an audit found: what passed, what failed, and what it could not check.

mod finding;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use crate::schema::FormatVersion;

pub use self::finding::Finding;

/// The most findings of one kind that are kept. The rest are only counted.
pub const KEPT: usize = 1000;
const PRINTED: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    Table,
    Inputs,
    Files,
    Lock,
    Items,
    Attempts,
    Verdicts,
    Rows,
    Protocol,
    Artifacts,
    Data,
    Signature,
    Replay,
}

impl Check {
    /// The check's name, and what it counts.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Table => ("table", "lines made again from the inputs"),
            Self::Inputs => ("inputs", "equal to their hashes in the table's footer"),
            Self::Protocol => ("protocol", "evals as the required manifest has them"),
            Self::Files => ("files", "equal to their hashes in SHA256SUMS"),
            Self::Lock => ("lock", "hashes computed again"),
            Self::Items => ("items", "equal to their datasets' hashes"),
            Self::Attempts => ("attempts", "there once, within their protocols"),
            Self::Verdicts => ("verdicts", "graded again"),
            Self::Rows => ("rows", "summarized again"),
            Self::Artifacts => ("artifacts", "hashed afresh"),
            Self::Data => ("data", "made again from their sources"),
            Self::Signature => ("signature", "subjects signed by the key"),
            Self::Replay => ("replay", "attempts drawn again from their artifacts"),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
struct List {
    count: u64,
    findings: Vec<Finding>,
}

impl List {
    fn add(&mut self, findings: impl IntoIterator<Item = Finding>, count: u64) {
        self.count = self.count.saturating_add(count);
        let room = KEPT - self.findings.len();
        self.findings.extend(findings.into_iter().take(room));
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, label: &str) -> fmt::Result {
        for finding in self.findings.iter().take(PRINTED) {
            writeln!(f, "    {label}{finding}")?;
        }
        match self.count - self.findings.len().min(PRINTED) as u64 {
            0 => Ok(()),
            more => writeln!(f, "    {label}{more} more; --json lists the first {KEPT}"),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
struct Tally {
    /// The first release named the JSON key.
    #[serde(rename = "held")]
    passed: u64,
    failed: List,
    unchecked: List,
    /// Verdicts of another grader version that this one would change.
    would_change: List,
    notes: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    #[serde(rename = "held")]
    Passed,
    Failed,
    Unchecked,
    /// The auditor did not ask for it.
    Skipped,
}

impl Tally {
    fn status(&self) -> Status {
        match (self.failed.count, self.unchecked.count, self.passed) {
            (1.., _, _) => Status::Failed,
            (0, 1.., _) => Status::Unchecked,
            (0, 0, 1..) => Status::Passed,
            (0, 0, 0) => Status::Skipped,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Conclusion {
    Verified,
    /// Nothing failed, but something could not be checked.
    Incomplete,
    /// Nothing failed, but the scores rest on verdicts that this build cannot confirm.
    Undecided,
    Failed,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    tallies: BTreeMap<Check, Tally>,
    /// The check whose stored results this build cannot confirm.
    undecided: Option<Check>,
    pub(super) replayed: Vec<Value>,
    /// The auditor's files that a finding accounts for.
    pub(super) used: BTreeSet<PathBuf>,
}

impl Findings {
    fn tally(&mut self, check: Check) -> &mut Tally {
        self.tallies.entry(check).or_default()
    }

    pub(super) fn pass(&mut self, check: Check, count: usize) {
        self.tally(check).passed += count as u64;
    }

    pub(super) fn fail(&mut self, check: Check, finding: Finding) {
        self.tally(check).failed.add([finding], 1);
    }

    /// `count` failures, of which `findings` are the first.
    pub(super) fn fail_many(
        &mut self,
        check: Check,
        findings: impl Iterator<Item = Finding>,
        count: usize,
    ) {
        self.tally(check).failed.add(findings, count as u64);
    }

    /// One thing passed, unless it has faults.
    pub(super) fn judge(&mut self, check: Check, faults: impl IntoIterator<Item = Finding>) {
        let faults = Vec::from_iter(faults);
        let count = faults.len();
        self.pass(check, usize::from(count == 0));
        self.fail_many(check, faults.into_iter(), count);
    }

    pub(super) fn leave_unchecked(&mut self, check: Check, why: Finding) {
        self.tally(check).unchecked.add([why], 1);
    }

    pub(super) fn leave_undecided(&mut self, check: Check, why: Finding) {
        self.undecided = self.undecided.max(Some(check));
        self.leave_unchecked(check, why);
    }

    pub(super) fn would_change(&mut self, verdict: Finding) {
        self.tally(Check::Verdicts).would_change.add([verdict], 1);
    }

    pub(super) fn note(&mut self, check: Check, note: Finding) {
        self.tally(check).notes.add([note], 1);
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.undecided = self.undecided.max(other.undecided);
        self.used.extend(other.used);
        self.replayed.extend(other.replayed);
        for (check, theirs) in other.tallies {
            let ours = self.tally(check);
            ours.passed += theirs.passed;
            for (ours, theirs) in [
                (&mut ours.failed, theirs.failed),
                (&mut ours.unchecked, theirs.unchecked),
                (&mut ours.would_change, theirs.would_change),
                (&mut ours.notes, theirs.notes),
            ] {
                ours.add(theirs.findings, theirs.count);
            }
        }
    }

    /// Names the run in each finding.
    pub(super) fn of_run(mut self, run: &str) -> Self {
        let lists = self.tallies.values_mut().flat_map(|it| {
            [
                &mut it.failed,
                &mut it.unchecked,
                &mut it.would_change,
                &mut it.notes,
            ]
        });
        lists
            .flat_map(|list| &mut list.findings)
            .for_each(|finding| finding.run = Some(run.into()));
        self
    }

    pub(super) fn has_failed(&self, check: Check) -> bool {
        self.tallies
            .get(&check)
            .is_some_and(|tally| tally.failed.count > 0)
    }

    fn checks_that_are(&self, status: Status) -> String {
        let tallies = self
            .tallies
            .iter()
            .filter(|(_, tally)| tally.status() == status);
        Vec::from_iter(tallies.map(|(check, _)| check.words().0)).join(", ")
    }

    pub fn conclusion(&self) -> Conclusion {
        if !self.checks_that_are(Status::Failed).is_empty() {
            Conclusion::Failed
        } else if self.undecided.is_some() {
            Conclusion::Undecided
        } else if !self.checks_that_are(Status::Unchecked).is_empty() {
            Conclusion::Incomplete
        } else {
            Conclusion::Verified
        }
    }

    pub fn to_json(&self) -> Value {
        #[derive(Serialize)]
        struct Entry<'a> {
            check: Check,
            status: Status,
            #[serde(flatten)]
            tally: &'a Tally,
        }
        let checks = self.tallies.iter().map(|(&check, tally)| Entry {
            check,
            status: tally.status(),
            tally,
        });
        json!({
            "format_version": FormatVersion,
            "conclusion": self.conclusion(),
            "checks": Vec::from_iter(checks),
            "replayed": self.replayed,
        })
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (check, tally) in &self.tallies {
            let (name, counted) = check.words();
            let status = match tally.status() {
                Status::Passed => "passed",
                Status::Failed => "FAILED",
                Status::Unchecked => "NOT CHECKED",
                Status::Skipped => "skipped",
            };
            match (tally.passed, tally.status()) {
                (0, _) => writeln!(f, "{status:<12} {name}")?,
                (passed, Status::Passed) => {
                    writeln!(f, "{status:<12} {name:<10} {passed} {counted}")?
                }
                (passed, _) => writeln!(f, "{status:<12} {name:<10} in part; {passed} {counted}")?,
            }
            tally.failed.write(f, "failed: ")?;
            tally.unchecked.write(f, "not checked: ")?;
            tally.would_change.write(f, "would change: ")?;
            tally.notes.write(f, "")?;
        }
        let [failed, unchecked, skipped] = [Status::Failed, Status::Unchecked, Status::Skipped]
            .map(|status| self.checks_that_are(status));
        match self.conclusion() {
            Conclusion::Failed => write!(f, "\nFAILED: {failed}.")?,
            Conclusion::Undecided if self.undecided == Some(Check::Table) => write!(
                f,
                "\nUNDECIDED: another version of Burette laid the table out, so only its inputs and its scores were checked."
            )?,
            Conclusion::Undecided if self.undecided == Some(Check::Replay) => write!(
                f,
                "\nUNDECIDED: the replay differs by more than is usual, and by no more than rounding can explain."
            )?,
            Conclusion::Undecided => write!(
                f,
                "\nUNDECIDED: the scores rest on verdicts that this Burette's graders do not confirm."
            )?,
            Conclusion::Incomplete => {
                write!(f, "\nINCOMPLETE: nothing failed. Not checked: {unchecked}.")?
            }
            Conclusion::Verified => {
                write!(f, "\nVerified: {}.", self.checks_that_are(Status::Passed))?
            }
        }
        if !skipped.is_empty() {
            write!(f, " Skipped, and so not verified: {skipped}.")?;
        }
        writeln!(f)
    }
}
