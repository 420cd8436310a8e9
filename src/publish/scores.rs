//! Quality rows as `run` prints them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::render::Column::{Left, Right};
use crate::render::number::{percent, score, score_range, significant};
use crate::render::{Grid, text};
use crate::schema::{CpuCheck, QualityRow};
use crate::store::RunFolder;

/// Empty for a folder with no row.
pub fn of_folder(folder: &RunFolder) -> Result<String> {
    let (scored, settings) = (folder.scored()?, folder.lock.differing_settings());
    let rows = scored.iter().map(|(eval, row)| {
        let settings = settings.get(&(&*row.dataset, eval.protocol_sha256));
        (row, settings.cloned())
    });
    Ok(render(rows.collect()))
}

/// Rows from any folders, whose protocols are told apart by their hashes.
pub fn of_rows(rows: &[QualityRow]) -> String {
    let mut protocols = BTreeMap::<_, BTreeSet<_>>::new();
    for row in rows.iter().filter(|row| !row.partial) {
        protocols
            .entry(&row.dataset)
            .or_default()
            .insert(row.protocol_sha256);
    }
    let told_apart = rows.iter().map(|row| {
        let has_several = protocols.get(&row.dataset).is_some_and(|all| all.len() > 1);
        let settings = format!(
            "{}, thinking {}, {}",
            row.grader,
            row.thinking,
            row.protocol_sha256.short()
        );
        (row, has_several.then_some(settings))
    });
    render(told_apart.collect())
}

/// Each row has the settings that tell it from others of its dataset.
fn render(mut rows: Vec<(&QualityRow, Option<String>)>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut grid = Grid::new(&[
        Left("dataset"),
        Left("artifact"),
        Left("sha256"),
        Left("quant"),
        Right("bits"),
        Left("metric"),
        Right("score"),
        Left("95% interval"),
        Right("items"),
        Right("no answer"),
        Right("truncated"),
        Left("also"),
    ]);
    // Rows of one protocol stand together, since only they can be compared.
    let (mut datasets, mut protocols) = (BTreeMap::new(), BTreeMap::new());
    for (index, (row, _)) in rows.iter().enumerate() {
        datasets.entry(&row.dataset).or_insert(index);
        protocols.entry(row.protocol_sha256).or_insert(index);
    }
    rows.sort_by_key(|(row, _)| {
        (
            datasets[&row.dataset],
            row.partial,
            protocols[&row.protocol_sha256],
        )
    });
    for (row, settings) in &rows {
        let dataset = match settings {
            Some(settings) => format!("{} ({settings})", row.dataset),
            None => row.dataset.clone(),
        };
        grid.push([
            dataset,
            row.artifact.clone(),
            row.artifact_sha256.short(),
            row.quant.clone(),
            format!("{:.2}", row.bits_per_weight),
            row.metric.clone(),
            score(row.score),
            score_range(row.interval()),
            row.items.to_string(),
            percent(row.no_answer, 0),
            percent(row.truncated, 0),
            remarks(row),
        ]);
    }
    let places: BTreeSet<_> = rows
        .iter()
        .map(|(row, _)| format!("{} with {}", row.measured_on, row.engine))
        .collect();
    let mut table = text::render(&grid);
    for place in places {
        table += &format!("Measured on {}.\n", text::one_line(&place));
    }
    table
}

/// The warning about rows in which many attempts were cut off, if there are any.
pub fn truncation_warning<'r>(rows: impl IntoIterator<Item = &'r QualityRow>) -> Option<String> {
    let (mut worst, mut can_go_on) = (BTreeMap::<&str, f64>::new(), false);
    for row in rows.into_iter().filter(|row| row.is_much_truncated()) {
        let share = worst.entry(&row.dataset).or_default();
        *share = share.max(row.truncated);
        can_go_on |= row.context_limit.is_none();
    }
    let shares = Vec::from_iter(
        worst
            .iter()
            .map(|(name, share)| format!("{} in {}", percent(*share, 0), text::one_line(name))),
    );
    let remedy = if can_go_on {
        "the same run with a higher --max-tokens continues them"
    } else {
        "the model's context ends there, so a higher --max-tokens changes nothing"
    };
    (!shares.is_empty()).then(|| {
        format!(
            "many attempts were cut off at the token limit (up to {}), which lowers their scores; {remedy}",
            shares.join(", ")
        )
    })
}

fn remarks(row: &QualityRow) -> String {
    let remarks = [
        row.partial.then(|| "PARTIAL".into()),
        row.imported.then(|| "imported".into()),
        (row.skipped_rows > 0).then(|| format!("{} rows skipped", row.skipped_rows)),
        row.weights_unseen.then(|| "weights not seen".into()),
        (!row.imported && !row.weights_unseen && !row.replayable)
            .then(|| "cannot be replayed".into()),
        match row.cpu_check {
            CpuCheck::BrokenOnCpu => Some("BROKEN ON A CPU".into()),
            CpuCheck::NotChecked if !row.imported => Some("not checked by the CPU".into()),
            _ => None,
        },
        row.prompt_strict.map(|score| format!("strict {score:.3}")),
        row.lenient_score.map(|score| format!("lenient {score:.3}")),
        (row.thought > 0.0).then(|| format!("{} thought", percent(row.thought, 0))),
        row.mean_thinking_tokens
            .zip(row.mean_answer_tokens)
            .filter(|(thinking, _)| *thinking > 0.0)
            .map(|(thinking, answer)| {
                format!("{thinking:.0} thinking + {answer:.0} answer tokens")
            }),
        row.budget_reached
            .map(|share| format!("{} reached the budget", percent(share, 0))),
        (row.looped > 0.0).then(|| format!("{} looped", percent(row.looped, 0))),
    ];
    let likelihoods = [
        "accuracy_norm",
        "expected_accuracy",
        "bits_per_byte",
        "kl",
        "top_agreement",
    ]
    .map(|name| {
        let figure = format!("{name} {}", significant(*row.metrics.get(name)?));
        Some(match name {
            "kl" => format!(
                "{figure} on {}",
                Vec::from_iter(row.backend_kinds()).join(" and ")
            ),
            _ => figure,
        })
    });
    Vec::from_iter(remarks.into_iter().chain(likelihoods).flatten()).join(", ")
}
