use super::{Error, Run};
use crate::compare::{ComparisonRow, Pairings, Question, Selection};
use crate::schema::{Decision, Gate};
use crate::util::hash::ArtifactSha;

/// Each artifact against a baseline.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// One for each artifact and dataset, and one for each artifact's pool of datasets.
    pub differences: Vec<Difference>,
    /// What the gate says of them all, if there was a gate.
    pub decision: Option<Decision>,
    /// What was left out, or may mislead.
    pub warnings: Vec<String>,
}

/// One artifact's score less the baseline's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The artifact's identity.
    pub artifact_sha256: ArtifactSha,
    /// The dataset's name; `None` for the pool.
    pub dataset: Option<String>,
    /// The estimate.
    pub difference: f64,
    /// Its paired 95% interval.
    pub interval: (f64, f64),
    /// What the gate says of it.
    pub decision: Option<Decision>,
    /// Why the file no longer works as a model, if so. It then fails every gate.
    pub broken: Option<String>,
}

/// Compares item by item. `baseline` is a path, a file name, a quant label or a hash prefix.
///
/// ```
/// use burette::{Decision, Gate, Run};
///
/// let run = Run::open("tests/released/finished")?;
/// let comparison = burette::compare(&[run], "a.gguf", Some(Gate::MaxDrop(0.01)))?;
/// // A handful of items cannot decide so fine a gate.
/// assert_eq!(comparison.decision, Some(Decision::Undecided));
/// # Ok::<(), burette::Error>(())
/// ```
pub fn compare(runs: &[Run], baseline: &str, gate: Option<Gate>) -> Result<Comparison, Error> {
    let folders: Vec<_> = runs.iter().map(|run| run.0.clone()).collect();
    let pairings =
        Pairings::new(&folders, baseline, &Selection::default()).and_then(Pairings::strict);
    let found = pairings
        .and_then(|pairings| {
            crate::compare::compare(
                &pairings,
                &Question {
                    gate,
                    ..Question::default()
                },
            )
        })
        .map_err(Error::new)?;
    Ok(Comparison {
        differences: found.rows.into_iter().map(difference).collect(),
        decision: found.decision,
        warnings: found.warnings,
    })
}

fn difference(row: ComparisonRow) -> Difference {
    Difference {
        artifact_sha256: row.artifact_sha256,
        dataset: (!row.pooled).then_some(row.dataset),
        difference: row.difference,
        interval: (row.difference_low, row.difference_high),
        decision: row.decision,
        broken: row.broken,
    }
}
