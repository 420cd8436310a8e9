//! What each line kept of the baseline's score, as `compare` finds it.

use anyhow::Result;

use super::cautions::{Caution, Kind};
use super::scores::{Line, ModelTable, Score};
use crate::compare::{self, ComparisonRow, GatedRows, Pairing, Pairings, Question};
use crate::schema::{CpuCheck, Decision};
use crate::stats::FEWEST_ITEMS;

pub struct Recovery {
    /// The pooled row, or the only one. `None` where no row covers all task scores.
    pub row: Option<ComparisonRow>,
    pub decision: Decision,
    /// The dataset that keeps it from passing, where `row` does not show that.
    pub cause: Option<String>,
    /// What would decide it.
    pub advice: Option<String>,
}

pub fn fill(table: &mut ModelTable, question: &Question) -> Result<()> {
    let Some(baseline) = table.baseline() else {
        return Ok(());
    };
    let compared = Vec::from_iter(
        (0..table.columns.len()).filter(|&index| table.columns[index].metric.is_some()),
    );
    let others = &table.lines[1..];
    let pairings = others.iter().flat_map(|line| {
        compared.iter().filter_map(|&index| {
            pairing(
                baseline.scores[index].as_ref()?,
                line.scores[index].as_ref()?,
            )
        })
    });
    let pairings = Pairings::given(pairings.collect())?;
    let rows = if pairings.pairings.is_empty() {
        Vec::new()
    } else {
        compare::comparison_rows(&pairings, question)?
    };
    let recoveries = Vec::from_iter(others.iter().map(|line| {
        let own = Vec::from_iter(
            rows.iter()
                .filter(|row| row.artifact_sha256 == line.artifact.sha256),
        );
        let gap = compared.iter().find_map(|&index| {
            gap(
                &table.columns[index].eval.dataset.name,
                [baseline, line],
                index,
            )
        });
        Recovery::new(&own, gap, question)
    }));
    for (line, recovery) in table.lines[1..].iter_mut().zip(recoveries) {
        line.recovery = Some(recovery);
        for score in line.scores.iter_mut().flatten() {
            let key = (
                score.row.artifact_sha256,
                Some(score.copies[0].eval.protocol_sha256),
            );
            let row = rows
                .iter()
                .find(|row| (row.artifact_sha256, row.protocol_sha256) == key);
            score.against_baseline = row
                .filter(|_| score.row.cpu_check != CpuCheck::BrokenOnCpu)
                .and_then(caution);
        }
    }
    Ok(())
}

fn caution(row: &ComparisonRow) -> Option<Caution> {
    match row.broken {
        Some(_) => Some(Kind::Broken.with("broken")),
        None => row
            .has_much_shorter_answers()
            .then(|| Kind::Short.with("short answers")),
    }
}

fn pairing<'a>(baseline: &Score<'a>, other: &Score<'a>) -> Option<Pairing<'a>> {
    let other = other.copies[0];
    // A baseline that was run beside the artifact is the one to hold it against.
    let beside = baseline
        .copies
        .iter()
        .find(|copy| copy.folder.path == other.folder.path);
    Some(Pairing {
        baseline: *beside.or(baseline.copies.first())?,
        other,
        setting: None,
        is_same_file: false,
    })
}

/// Why a column cannot count, if so. A pass on the other columns would then say too much.
fn gap(dataset: &str, [baseline, line]: [&Line; 2], column: usize) -> Option<String> {
    match (&baseline.scores[column], &line.scores[column]) {
        (None, _) => Some(format!("score the baseline on {dataset}")),
        (_, None) => Some(format!("score it on {dataset}")),
        (_, Some(score)) => (score.copies.len() > 1).then(|| {
            format!("the folders hold different results of it on {dataset}, so give only one")
        }),
    }
}

impl Recovery {
    fn new(rows: &[&ComparisonRow], gap: Option<String>, question: &Question) -> Self {
        let credits = Vec::from_iter(rows.iter().filter(|row| row.is_credit));
        let row = match (rows.iter().find(|row| row.pooled), &credits[..], rows) {
            (Some(row), ..) | (None, &[row], _) | (None, [], [row]) => {
                Some(*row).filter(|_| gap.is_none())
            }
            _ => None,
        };
        let counts = |row: &&&ComparisonRow| {
            question.gated_rows == GatedRows::Each
                || !row.is_in_pool
                || row.decision == Some(Decision::Fail)
        };
        // Among equals, the pooled row comes last and is taken.
        let worst = rows.iter().filter(counts).max_by_key(|row| row.decision);
        let found = worst
            .and_then(|row| row.decision)
            .unwrap_or(Decision::Undecided);
        let decision = found.max(if gap.is_some() {
            Decision::Undecided
        } else {
            Decision::Pass
        });
        let is_shown = row.is_some_and(|row| row.decision == Some(decision));
        let cause = worst
            .filter(|_| found != Decision::Pass && !is_shown)
            .map(|row| row.dataset.clone());
        Self {
            // A broken file can score more than its baseline, and has kept nothing.
            row: row
                .filter(|_| rows.iter().all(|row| row.broken.is_none()))
                .cloned(),
            decision,
            cause,
            advice: gap
                .or(worst.map(|row| advice(row)))
                .filter(|_| decision == Decision::Undecided),
        }
    }
}

fn advice(row: &ComparisonRow) -> String {
    let place = if row.pooled {
        "in all".into()
    } else {
        format!("of {}", row.dataset)
    };
    match (row.advice.repeats_to_decide, row.advice.items_to_decide) {
        _ if row.hides_cache => {
            "its KL leaves out what the KV cache loses, so score it again".into()
        }
        _ if row.has_too_few_items => format!("an interval takes {FEWEST_ITEMS} items {place}"),
        _ if row.partial => "it was stopped early, so score every item".into(),
        _ if row.is_credit && row.baseline_score == 0.0 => {
            "choose a set that the baseline can answer".into()
        }
        (Some(repeats), _) => format!("about {repeats} repeats would decide it"),
        (None, Some(items)) => format!("about {} items {place} would decide it", rounded_up(items)),
        (None, None) => "it lies too near the bar; loosen that, or take a sharper --metric".into(),
    }
}

/// An estimate has no more than two good digits.
fn rounded_up(estimate: u32) -> u64 {
    u64::from(estimate).next_multiple_of(10_u64.pow(estimate.max(10).ilog10() - 1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_estimate_is_rounded_up_to_two_digits() {
        assert_eq!(
            [0, 7, 99, 100, 101, 6501, u32::MAX].map(super::rounded_up),
            [0, 7, 99, 100, 110, 6600, 4_300_000_000]
        );
    }
}
