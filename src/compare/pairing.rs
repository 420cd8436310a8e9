//! Which eval is set against which eval of the baseline.

mod across;
mod against;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::Selection;
use super::selection::copies_of_evals;
use crate::artifact::Baselines;
use crate::schema::Protocol;
use crate::store::{RunFolder, StoredEval};
use crate::util::hash::{ArtifactSha, ProtocolSha};

pub use against::FileChange;

/// Two evals of the same items, both with verdicts.
#[derive(Clone, Debug)]
pub struct Pairing<'a> {
    pub baseline: StoredEval<'a>,
    pub other: StoredEval<'a>,
    /// Across a setting: the other's value, as `key=value`.
    pub setting: Option<String>,
    /// Against a release: whether both are of one file, so that equal results are no coincidence.
    pub is_same_file: bool,
}

impl<'a> Pairing<'a> {
    /// How many items both were scored on.
    pub fn items(&self) -> usize {
        self.baseline.items.min(self.other.items)
    }

    pub fn is_partial(&self) -> bool {
        self.items() < self.other.eval.protocol.items
    }

    /// Whether the KL divergence of either side leaves out what a quantized KV cache loses.
    pub fn kl_hides_cache(&self) -> bool {
        [self.baseline, self.other]
            .iter()
            .any(|side| side.eval.protocol.generation.kl_hides_cache())
    }

    /// The protocol whose grader judges both.
    pub fn newer_protocol(&self) -> &'a Protocol {
        std::cmp::max_by_key(
            self.baseline.eval.protocol,
            self.other.eval.protocol,
            |protocol| protocol.grader_version,
        )
    }
}

/// What the baseline is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Contrast {
    Artifact,
    /// The same artifact under this `key=value`.
    Setting(String),
    Release,
}

#[derive(Debug)]
pub struct Pairings<'a> {
    pub contrast: Contrast,
    /// Artifact by artifact, in the order of the locks.
    pub pairings: Vec<Pairing<'a>>,
    /// Evals left out because their protocol is not the baseline's, with the fields that differ.
    pub refused: Vec<String>,
    /// Evals that one side lacks, or has no verdicts of.
    pub missing: Vec<String>,
    /// Evals of which the folders hold different results.
    pub conflicts: Vec<String>,
    pub warnings: Vec<String>,
    /// What else differs between the sides, and may.
    pub notes: Vec<String>,
    pub files: Vec<FileChange>,
    /// As [`copies_of_evals`] gives them, where there are several.
    copies: Vec<Vec<StoredEval<'a>>>,
}

impl<'a> Pairings<'a> {
    /// With every eval of the folders, once.
    fn empty(contrast: Contrast, folders: &'a [RunFolder]) -> Result<(Self, Vec<StoredEval<'a>>)> {
        let mut copies = copies_of_evals(folders)?;
        let entries = copies.iter().map(|copies| copies[0]).collect();
        copies.retain(|copies| copies.len() > 1);
        let empty = Self {
            contrast,
            pairings: Vec::new(),
            refused: Vec::new(),
            missing: Vec::new(),
            conflicts: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            files: Vec::new(),
            copies,
        };
        Ok((empty, entries))
    }

    /// For a caller that has paired evals of one protocol itself, artifact by artifact.
    pub fn given(pairings: Vec<Pairing<'a>>) -> Result<Self> {
        Ok(Self {
            pairings,
            ..Self::empty(Contrast::Artifact, &[])?.0
        })
    }

    /// Pairs every chosen eval with its baseline's eval of the same protocol.
    pub fn new(folders: &'a [RunFolder], wanted: &str, selection: &Selection) -> Result<Self> {
        let (mut found, entries) = Self::empty(Contrast::Artifact, folders)?;
        let baselines = Baselines::find(entries.iter().map(|entry| entry.eval.artifact), wanted)?;
        let chosen = selection.apply(&entries, &baselines.0)?.into_iter();
        let (of_baselines, others): (Vec<_>, Vec<_>) =
            chosen.partition(|entry| baselines.has(entry.eval.artifact));
        let name = &baselines.0[0].name;
        ensure!(
            !of_baselines.is_empty(),
            "the baseline {name} has no eval of that dataset"
        );
        ensure!(
            !others.is_empty(),
            "there is no artifact but the baseline {name}; add a run folder that has another, compare one artifact's settings with --across, or two runs of it with --against"
        );
        for own in by_artifact(others) {
            let artifact = own[0].eval.artifact;
            let Some(baseline) = baselines.of(artifact) else {
                found.missing.push(format!(
                    "{} is left out: its model has no artifact `{wanted}`",
                    artifact.name
                ));
                continue;
            };
            let of_baseline = of_baselines
                .iter()
                .filter(|entry| entry.eval.artifact.sha256 == baseline.sha256);
            let before = found.pairings.len();
            found.add_artifact(&Vec::from_iter(of_baseline.copied()), &own, None, |a, b| {
                a.eval.protocol_sha256 == b.eval.protocol_sha256
            });
            let (ours, theirs) = (artifact.base_model(), baseline.base_model());
            if ours != theirs && found.pairings.len() > before {
                found.warnings.push(format!(
                    "{} is of the base model {ours} and the baseline of {theirs}, so the difference may not be the quantization's",
                    artifact.name
                ));
            }
        }
        Ok(found)
    }

    /// `own` is not empty. Of the baseline's evals that `matches` allows, the nearest is taken.
    fn add_artifact(
        &mut self,
        baselines: &[StoredEval<'a>],
        own: &[StoredEval<'a>],
        setting: Option<&str>,
        matches: impl Fn(&StoredEval, &StoredEval) -> bool,
    ) {
        let counterpart = |entry: &StoredEval| {
            let allowed =
                Vec::from_iter(baselines.iter().filter(|baseline| matches(baseline, entry)));
            match allowed[..] {
                [only] => Some(only),
                _ => allowed.into_iter().min_by_key(|baseline| {
                    (
                        baseline
                            .eval
                            .protocol
                            .differences(entry.eval.protocol)
                            .len(),
                        baseline.eval.protocol_sha256,
                    )
                }),
            }
        };
        let paired = Vec::from_iter(own.iter().filter(|entry| counterpart(entry).is_some()));
        let name = own[0].eval.artifact.name.clone()
            + &setting
                .map(|setting| format!(" with {setting}"))
                .unwrap_or_default();
        for &other in own {
            match counterpart(&other) {
                Some(&baseline) => self.add_pairing(baseline, other, setting),
                // Scoring more than the baseline did is no mismatch of what both scored.
                None if paired.iter().any(|entry| same_dataset(entry, &other))
                    || !(paired.is_empty()
                        || baselines.iter().any(|entry| same_dataset(entry, &other))) =>
                {
                    self.warnings.push(format!(
                        "{} is left out: the baseline has no eval of its protocol",
                        other.eval
                    ));
                }
                None if baselines.is_empty() => self.missing.push(format!(
                    "{} is left out: its baseline has no eval",
                    other.eval
                )),
                None => self.refused.extend(mismatch(baselines, &other)),
            }
        }
        for baseline in baselines.iter().filter(|_| !paired.is_empty()) {
            if !own
                .iter()
                .any(|entry| same_dataset(entry, baseline) || matches(baseline, entry))
            {
                self.missing.push(format!(
                    "{name} has no eval of {}, which the baseline has",
                    baseline.eval.dataset.name
                ));
            }
        }
    }

    fn add_pairing(
        &mut self,
        mut baseline: StoredEval<'a>,
        other: StoredEval<'a>,
        setting: Option<&str>,
    ) {
        if let Some(entry) = [baseline, other].iter().find(|entry| entry.items == 0) {
            return push_once(&mut self.missing, entry.absence());
        }
        self.note_conflict(&other);
        if self.contrast != Contrast::Release {
            // A baseline that was run beside the artifact is the one to hold it against.
            let beside = other
                .folder
                .lock
                .evals
                .iter()
                .any(|eval| (eval.artifact_sha256, eval.protocol_sha256) == key(&baseline));
            let copy = StoredEval::new(other.folder, baseline.eval).ok();
            match copy.filter(|copy| beside && copy.items == baseline.items) {
                Some(copy) => baseline = copy,
                None => self.note_conflict(&baseline),
            }
        }
        self.pairings.push(Pairing {
            baseline,
            other,
            setting: setting.map(String::from),
            is_same_file: self.contrast == Contrast::Release
                && baseline.eval.artifact.sha256 == other.eval.artifact.sha256,
        });
    }

    fn note_conflict(&mut self, entry: &StoredEval) {
        if let Some([taken, other, ..]) = self
            .copies
            .iter()
            .find(|copies| key(&copies[0]) == key(entry))
            .map(Vec::as_slice)
        {
            let conflict = format!(
                "{} has different results in {} and in {}; the first are shown. Give one of the folders, or set one --against the other",
                taken.eval,
                taken.folder.path.display(),
                other.folder.path.display()
            );
            push_once(&mut self.conflicts, conflict);
        }
    }

    /// Fails if an eval was refused, or if nothing is left to compare.
    pub fn strict(self) -> Result<Self> {
        if !self.refused.is_empty() {
            bail!(
                "scores under different protocols cannot be compared:\n{}\nrun them with the same settings, or leave them out by choosing others with --artifact or --dataset; --across compares one artifact under two settings",
                self.refused.join("\n")
            );
        }
        ensure!(
            !self.pairings.is_empty(),
            "there is nothing to compare:\n{}",
            [&self.missing[..], &self.warnings].concat().join("\n")
        );
        Ok(self)
    }
}

fn key(entry: &StoredEval) -> (ArtifactSha, ProtocolSha) {
    (entry.eval.artifact.sha256, entry.eval.protocol_sha256)
}

pub fn push_once(messages: &mut Vec<String>, message: String) {
    if !messages.contains(&message) {
        messages.push(message);
    }
}

/// Each artifact's evals, in the order in which the artifacts first come.
fn by_artifact(mut entries: Vec<StoredEval>) -> Vec<Vec<StoredEval>> {
    let mut artifacts = Vec::new();
    while let Some(sha256) = entries.first().map(|entry| entry.eval.artifact.sha256) {
        artifacts.push(
            entries
                .extract_if(.., |entry| entry.eval.artifact.sha256 == sha256)
                .collect(),
        );
    }
    artifacts
}

fn same_dataset(a: &StoredEval, b: &StoredEval) -> bool {
    a.eval.dataset.is_like(b.eval.dataset)
}

/// How `other` differs from the baseline's nearest eval.
fn mismatch(baselines: &[StoredEval], other: &StoredEval) -> Option<String> {
    let (nearest, fields) = baselines
        .iter()
        .map(|baseline| {
            (
                baseline,
                other.eval.protocol.differences(baseline.eval.protocol),
            )
        })
        .min_by_key(|(baseline, fields)| (!same_dataset(baseline, other), fields.len()))?;
    Some(format!(
        "  {} differs from {} in {}",
        other.eval,
        nearest.eval,
        fields.join("; ")
    ))
}
