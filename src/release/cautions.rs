//! Whatever changes a figure, or how far it can be trusted.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::scores::{self, Score};
use super::timings::Timings;
use super::{Release, ReleaseRequest};
use crate::dataset::{self, Identity};
use crate::device::table::Pairs;
use crate::device::warn_of_each;
use crate::render::number::percent;
use crate::render::text::listed;
use crate::schema::{CpuCheck, QualityRow};
use crate::store::RunFolder;
use crate::util::Reporter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Broken,
    BrokenOnCpu,
    Unchecked,
    Short,
    Imitation,
    UnpinnedCopy,
    Grader,
    Subset,
    SkippedRows,
    Partial,
    Truncated,
    Imported,
    WeightsUnseen,
    Engine,
    Conflict,
    Unverified,
    Typed,
    Unsigned,
    Noisy,
    Hot,
    PowerSaving,
    Swapped,
    Contradicted,
    WrongUnit,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caution {
    pub kind: Kind,
    /// A few words, to stand beside the figure.
    pub text: String,
}

impl Kind {
    pub fn with(self, text: impl Into<String>) -> Caution {
        Caution {
            kind: self,
            text: text.into(),
        }
    }

    /// `None` where the words beside the figure say it all.
    pub fn meaning(self) -> Option<&'static str> {
        Some(match self {
            Self::Broken => {
                "broken: the file's predictions are far from the baseline's, or its answers hardly vary; burette compare says which."
            }
            Self::BrokenOnCpu => {
                "broken on a CPU: the file's numbers overflow there, whatever a GPU makes of it."
            }
            Self::Unchecked => {
                "not checked: no CPU has confirmed what the GPU computed; burette verify --replay does that."
            }
            Self::Short => "short answers: they are less than a quarter as long as the baseline's.",
            Self::Imitation => {
                "not the built-in set: the dataset has a built-in one's name, and another file or prompt."
            }
            Self::UnpinnedCopy => {
                "unpinned copy: --data gave the file, and the card has no hash to show that it is the publisher's."
            }
            Self::Truncated => {
                "truncated: so many attempts reached the token limit, which lowers the score."
            }
            Self::Imported => "imported: another program generated the answers.",
            Self::WeightsUnseen => "weights not seen: a server made the answers.",
            Self::Engine => {
                "mixed engines: the dataset's scores come from several engines or back ends, which alone can change answers."
            }
            Self::Conflict => {
                "results differ: the run folders hold different results of this eval."
            }
            Self::Unverified => {
                "unverified: the timing has no hash, and is paired by name or size; --map gives it one."
            }
            Self::Typed => {
                "typed: the timing comes from a sheet, and not from a benchmark's own output."
            }
            Self::Unsigned => "unsigned: no --lab-key signed the timing's file.",
            Self::Noisy => {
                "noisy: the standard deviation is over 5% of the mean, and no later or earlier run is clean."
            }
            Self::Hot => "hot: the system reported throttling.",
            Self::Swapped => "swapped: the run used swap, so nothing is recommended on it.",
            Self::Contradicted => {
                "contradicts its samples: the figure is not that of the samples in its file, so nothing is recommended on it."
            }
            Self::WrongUnit => {
                "wrong unit?: the peak memory is under a twentieth of the file's size, so nothing is recommended on it."
            }
            Self::Grader | Self::Subset | Self::SkippedRows | Self::Partial | Self::PowerSaving => {
                return None;
            }
        })
    }

    /// The others are found in honest tables of the usual sets and tools.
    fn fails_strict(self) -> bool {
        !matches!(
            self,
            Self::Broken
                | Self::BrokenOnCpu
                | Self::Unchecked
                | Self::Short
                | Self::SkippedRows
                | Self::Truncated
                | Self::Unverified
                | Self::Typed
                | Self::Noisy
                | Self::Hot
                | Self::PowerSaving
        )
    }

    /// The paired table has a flag of its own for these.
    fn is_flag(self) -> bool {
        matches!(
            self,
            Self::Partial
                | Self::Imported
                | Self::Unverified
                | Self::Typed
                | Self::Noisy
                | Self::Hot
                | Self::PowerSaving
                | Self::Swapped
        )
    }
}

pub fn truncated(share: f64) -> Caution {
    Kind::Truncated.with(format!("{} truncated", percent(share, 0)))
}

/// `peers` are the rows that a reader will hold this one against.
pub fn of_score(score: &Score, peers: &[&QualityRow]) -> Vec<Caution> {
    let (eval, row) = (score.copies[0].eval, &score.row);
    let card_grader = dataset::card_grader(eval.dataset).filter(|_| eval.protocol.is_generated());
    let engines = BTreeSet::from_iter(peers.iter().flat_map(|row| engines(row)));
    let ran_on_gpu = row.engine.starts_with("llama-cpp") && row.backend_kinds() != ["CPU"].into();
    let cautions = [
        match row.cpu_check {
            CpuCheck::BrokenOnCpu => Some(Kind::BrokenOnCpu.with("broken on a CPU")),
            CpuCheck::NotChecked if ran_on_gpu => Some(Kind::Unchecked.with("not checked")),
            _ => None,
        },
        score.against_baseline.clone(),
        match dataset::identity(eval.dataset) {
            Identity::Imitation => Some(Kind::Imitation.with("not the built-in set")),
            Identity::UnpinnedCopy(_) => Some(Kind::UnpinnedCopy.with("unpinned copy")),
            Identity::Own | Identity::BuiltIn(_) => None,
        },
        card_grader
            .filter(|own| *own != row.grader)
            .map(|own| Kind::Grader.with(format!("grader {}, not {own}", row.grader))),
        (row.items < eval.dataset.items).then(|| match row.partial {
            true => Kind::Partial.with(format!(
                "stopped after {} of {}",
                row.items, eval.dataset.items
            )),
            false => Kind::Subset.with(format!("{} of {}", row.items, eval.dataset.items)),
        }),
        (row.skipped_rows > 0)
            .then(|| Kind::SkippedRows.with(format!("{} rows skipped", row.skipped_rows))),
        row.is_much_truncated().then(|| truncated(row.truncated)),
        row.imported.then(|| Kind::Imported.with("imported")),
        row.weights_unseen
            .then(|| Kind::WeightsUnseen.with("weights not seen")),
        (engines.len() > 1 && !row.imported).then(|| Kind::Engine.with("mixed engines")),
        (score.copies.len() > 1).then(|| Kind::Conflict.with("results differ")),
    ];
    cautions.into_iter().flatten().collect()
}

/// Each engine with its kind of back end. Another processor's instructions make no other engine.
fn engines(row: &QualityRow) -> Vec<(&str, &str)> {
    let kinds = row.backend_kinds();
    let engines = row.engine.split("; ").filter(|_| !row.imported);
    engines
        .flat_map(|engine| kinds.iter().map(move |&kind| (engine, kind)))
        .collect()
}

/// The cautions of a table, each with its dataset or device, and the artifacts that it is about.
#[derive(Default)]
pub struct Cautions(BTreeMap<(Caution, String), BTreeSet<String>>);

impl Cautions {
    /// Of the paired table, which has no place for them.
    pub fn of_pairs(
        folders: &[RunFolder],
        pairs: &Pairs,
        request: &ReleaseRequest,
    ) -> Result<Self> {
        let mut cautions = Self::default();
        let mut by_protocol = BTreeMap::<_, Vec<Score>>::new();
        for (eval, score) in scores::entries(folders)? {
            if request.table.filters.has_dataset(&eval.dataset.name) {
                by_protocol
                    .entry(eval.protocol_sha256)
                    .or_default()
                    .extend(score);
            }
        }
        for scores in by_protocol.values() {
            cautions.add_scores(&Vec::from_iter(scores));
        }
        for row in &pairs.rows {
            let Some((measured, quality)) = row.measured.as_ref().zip(row.quality.as_ref()) else {
                continue;
            };
            for run in measured.rows() {
                let found = Timings::cautions_of(run, quality.size_bytes, measured.rows());
                cautions.add(found, &run.deployment.device.name, &quality.artifact);
            }
        }
        Ok(cautions)
    }

    fn add(&mut self, found: Vec<Caution>, place: &str, artifact: &str) {
        for caution in found {
            self.0
                .entry((caution, place.into()))
                .or_default()
                .insert(artifact.into());
        }
    }

    fn add_scores(&mut self, scores: &[&Score]) {
        // One row of each engine stands for the others, so that a thousand artifacts stay quick.
        let peers =
            BTreeMap::from_iter(scores.iter().map(|score| (engines(&score.row), &score.row)));
        let peers = Vec::from_iter(peers.into_values());
        let worst = scores
            .iter()
            .map(|score| score.row.truncated)
            .fold(0.0, f64::max);
        for score in scores {
            let mut found = of_score(score, &peers);
            for caution in found
                .iter_mut()
                .filter(|caution| caution.kind == Kind::Truncated)
            {
                caution.text = format!("up to {}", truncated(worst).text);
            }
            self.add(found, &score.row.dataset, &score.row.artifact);
        }
    }

    fn describe(&self, is_wanted: impl Fn(Kind) -> bool) -> impl Iterator<Item = String> {
        let wanted = self
            .0
            .iter()
            .filter(move |((caution, _), _)| is_wanted(caution.kind));
        wanted.map(|((caution, place), artifacts)| {
            let mut names = Vec::from_iter(artifacts.iter().take(3).cloned());
            names.extend((artifacts.len() > 3).then(|| format!("{} more", artifacts.len() - 3)));
            format!("{place}: {} ({})", caution.text, listed(&names))
        })
    }

    pub(super) fn kinds(&self) -> BTreeSet<Kind> {
        self.0.keys().map(|(caution, _)| caution.kind).collect()
    }

    /// Of those that the paired table does not show.
    pub fn warn(&self, reporter: &dyn Reporter) {
        warn_of_each(reporter, self.describe(|kind| !kind.is_flag()));
    }

    /// Whether `--strict` passes. Warns of whatever keeps it from that.
    pub fn pass_strictly(&self, reporter: &dyn Reporter) -> bool {
        warn_of_each(
            reporter,
            self.describe(Kind::fails_strict)
                .map(|caution| format!("--strict is not met: {caution}")),
        );
        self.describe(Kind::fails_strict).next().is_none()
    }
}

impl Release<'_> {
    pub fn cautions(&self) -> Cautions {
        let mut cautions = Cautions::default();
        for table in &self.tables {
            for index in 0..table.columns.len() {
                cautions.add_scores(&Vec::from_iter(table.scores_in(index)));
            }
            for line in &table.lines {
                for timing in self.timings.of(table, line) {
                    for figure in timing.figures.into_values() {
                        cautions.add(
                            figure.cautions,
                            &self.timings.setups[timing.setup].name,
                            &line.artifact.name,
                        );
                    }
                }
            }
        }
        cautions
    }
}
