//! A Markdown section for a model card.

use std::collections::BTreeSet;

use anyhow::Result;

use super::ExportRow;
use crate::release::{Release, stored};
use crate::render::Column::{Left, Right};
use crate::render::number::{score, score_range};
use crate::render::{Format, Grid, markdown};

/// The release table stands between its markers, so that it can be updated, checked and verified in the card.
pub fn of_release(release: &Release) -> Result<String> {
    let mut files = Grid::new(&[Left("File"), Right("Bytes"), Left("SHA-256")]);
    for artifact in release.artifacts() {
        files.push([
            artifact.name.clone(),
            artifact.facts.size_bytes.to_string(),
            artifact.sha256.to_string(),
        ]);
    }
    Ok(format!(
        "## Evaluation\n\n{}\n{}\n",
        stored::with_markers(&release.render(Format::Md)?),
        markdown::render(&files)
    ))
}

pub fn render(entries: &[ExportRow]) -> String {
    let mut scores = Grid::new(&[
        Left("File"),
        Left("Quant"),
        Right("Bits a weight"),
        Left("Dataset"),
        Right("Score"),
        Right("95% interval"),
        Left("Scored"),
        Left("Protocol"),
    ]);
    let mut files = Grid::new(&[Left("File"), Right("Bytes"), Left("SHA-256")]);
    let mut protocols = Grid::new(&[
        Left("Protocol"),
        Left("Dataset"),
        Left("Metric"),
        Left("Settings"),
        Left("Measured on"),
    ]);
    for entry in entries {
        let row = &entry.row;
        let protocol = row.protocol_sha256.short();
        scores.push([
            row.artifact.clone(),
            row.quant.clone(),
            format!("{:.2}", row.bits_per_weight),
            match &entry.differing {
                Some(settings) => format!("{} ({settings})", row.dataset),
                None => row.dataset.clone(),
            },
            score(row.score),
            score_range(row.interval()),
            entry
                .caveat()
                .unwrap_or_else(|| format!("all {} items", row.items)),
            protocol.clone(),
        ]);
        files.push([
            row.artifact.clone(),
            row.size_bytes.to_string(),
            row.artifact_sha256.to_string(),
        ]);
        protocols.push([
            protocol,
            row.dataset.clone(),
            row.metric.clone(),
            entry.settings(),
            format!("{}, {}", row.measured_on, row.engine),
        ]);
    }
    for grid in [&mut files, &mut protocols] {
        let mut seen = BTreeSet::new();
        grid.rows.retain(|row| seen.insert(row.clone()));
    }
    let manifest = entries
        .first()
        .map(|entry| entry.row.manifest_sha256.to_string());
    format!(
        "## Evaluation\n\n{}\nScores run from 0 to 1{}, and are comparable only under one protocol. Scored with Burette; manifest `{}`.\n\n{}\n{}",
        markdown::render(&scores),
        if entries.iter().any(ExportRow::is_lower_better) {
            " (but for a perplexity, where lower is better)"
        } else {
            ""
        },
        manifest.unwrap_or_default(),
        markdown::render(&protocols),
        markdown::render(&files)
    )
}
