//! A comparison as tables and notes, for people to read.

use std::collections::BTreeSet;

use super::pairing::Contrast;
use super::row::ComparisonRow;
use super::{Comparison, GatedRows};
use crate::render::Column::{Left, Right};
use crate::render::number::{TOO_FEW_ITEMS, percent, significant};
use crate::render::text::listed;
use crate::render::{Block, Grid};
use crate::schema::{Decision, Measures, Metric};
use crate::util::hash::ProtocolSha;

/// How many of the categories that lost most are named.
const CATEGORIES: usize = 3;

impl Comparison {
    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = vec![
            Block::Paragraph(self.heading()),
            Block::Table(self.scores()),
        ];
        blocks.extend(
            [self.changes(), self.files()]
                .into_iter()
                .filter(|grid| !grid.rows.is_empty())
                .map(Block::Table),
        );
        blocks.extend(self.notes().into_iter().map(Block::Paragraph));
        blocks.extend(self.answer());
        blocks.extend(self.gate_line().map(Block::Paragraph));
        blocks
    }

    fn heading(&self) -> String {
        let against = match &self.contrast {
            Contrast::Setting(setting) => format!("the same file with {setting}"),
            Contrast::Release => "the last release".into(),
            Contrast::Artifact => {
                let baselines = BTreeSet::from_iter(
                    self.rows
                        .iter()
                        .map(|row| format!("{} ({})", row.baseline, row.baseline_sha256.short())),
                );
                let whose = if baselines.len() > 1 {
                    "each model's own baseline, "
                } else {
                    ""
                };
                format!("{whose}{}", listed(&Vec::from_iter(baselines)))
            }
        };
        let scope = self.question.scope;
        format!(
            "Against {against}, with paired 95% intervals that speak of {} (scope {scope}):",
            scope.meaning()
        )
    }

    fn scores(&self) -> Grid {
        let mut headings = vec![
            Left("artifact"),
            Right("bits"),
            Left("dataset"),
            Left("metric"),
            Right("items"),
            Right("baseline"),
            Right("score"),
            Right("difference"),
            Left("95%"),
            Right("retention"),
            Left("95%"),
            Right("p"),
            Right("p (Holm)"),
        ];
        headings.extend(self.question.gate.map(|_| Left("gate")));
        let mut grid = Grid::new(&headings);
        for row in &self.rows {
            let retention = format!(
                "{:.3} to {:.3}",
                row.retention_low,
                row.retention_high.unwrap_or(f64::INFINITY)
            );
            let tested =
                |cell: String| (!row.has_too_few_items && row.broken.is_none()).then_some(cell);
            let cells = [
                self.artifact(row),
                format!("{:.2}", row.bits_per_weight),
                self.dataset(row),
                row.metric.into(),
                row.items.to_string(),
                row.figure(row.baseline_score),
                row.figure(row.score),
                row.signed(row.difference),
                if row.broken.is_some() {
                    "broken".into()
                } else if row.has_too_few_items {
                    TOO_FEW_ITEMS.into()
                } else {
                    format!(
                        "{} to {}",
                        row.signed(row.difference_low),
                        row.signed(row.difference_high)
                    )
                },
                or_dash(row.retention.map(|retention| format!("{retention:.3}"))),
                or_dash(tested(retention).filter(|_| Metric(row.metric).has_retention())),
                or_dash(tested(significant(row.p_value))),
                or_dash(tested(significant(row.p_holm))),
            ];
            grid.push(
                cells
                    .into_iter()
                    .chain(row.decision.map(|decision| decision.to_string())),
            );
        }
        grid
    }

    fn files(&self) -> Grid {
        let mut grid = Grid::new(&[
            Left("file"),
            Left("model"),
            Left("quant"),
            Left("since the last release"),
            Left("was"),
            Left("is"),
        ]);
        for file in &self.files {
            let [was, is] = [file.baseline_sha256, file.artifact_sha256]
                .map(|sha256| or_dash(sha256.map(|sha256| sha256.short())));
            grid.push([
                file.artifact.clone(),
                file.model.clone(),
                file.quant.clone(),
                file.change.to_string(),
                was,
                is,
            ]);
        }
        grid
    }

    /// The artifacts in order, by each metric that was ranked.
    pub fn answer(&self) -> Vec<Block> {
        if self.rankings.is_empty() {
            return Vec::new();
        }
        let mut grid = Grid::new(&[
            Left("what is measured"),
            Left("dataset"),
            Left("metric"),
            Left("the best first"),
        ]);
        for ranking in &self.rankings {
            grid.push([
                ranking.measures.to_string(),
                ranking.subject(),
                ranking.metric.into(),
                ranking.in_words(),
            ]);
        }
        let mut heading = format!(
            "The order on {} (scope {}), corrected for the number of comparisons.",
            self.question.scope.meaning(),
            self.question.scope
        );
        if self
            .rankings
            .iter()
            .any(|ranking| ranking.measures != Measures::TaskScore)
        {
            heading += " Only a task score says what a user gets.";
        }
        vec![Block::Paragraph(heading), Block::Table(grid)]
    }

    fn gate_line(&self) -> Option<String> {
        let (gate, decision) = self.question.gate.zip(self.decision)?;
        let reason = match (decision, self.left_out.first(), self.conflicts.first()) {
            (Decision::Undecided, Some(first), _) => {
                format!(", because an eval was left out: {}", first.trim())
            }
            (Decision::Undecided, _, Some(first)) => format!(", because {first}"),
            _ => String::new(),
        };
        let rows = if self.question.gated_rows == GatedRows::Pooled {
            ", pooled"
        } else {
            ""
        };
        Some(format!("Gate ({gate}{rows}): {decision}{reason}"))
    }

    /// Of the rows that have right and wrong answers.
    fn changes(&self) -> Grid {
        let luck_columns = if self.shows_luck() { 2 } else { 0 };
        let mut headings = vec![
            Left("artifact"),
            Left("dataset"),
            Right("lost"),
            Right("gained"),
            Right("flips"),
        ];
        headings.extend(&[Right("other noise"), Right("baseline itself")][..luck_columns]);
        headings.extend([
            Right("tokens"),
            Right("truncated"),
            Left("categories that lost most"),
        ]);
        let mut grid = Grid::new(&headings);
        for row in self.rows.iter().filter(|row| row.is_credit) {
            let flips = row.flips;
            let mut cells = vec![
                self.artifact(row),
                self.dataset(row),
                flips.lost.to_string(),
                flips.gained.to_string(),
                percent(flips.flips, 1),
            ];
            let luck = [flips.independent_flips, flips.baseline_flips];
            cells.extend(
                luck[..luck_columns]
                    .iter()
                    .map(|share| or_dash(share.map(|share| percent(share, 1)))),
            );
            let tokens = row.baseline_mean_tokens.zip(row.mean_tokens);
            let losers = row
                .categories
                .iter()
                .filter(|change| change.difference < 0.0);
            let losers = losers.map(|change| {
                format!(
                    "{} {:+.3} (n={})",
                    change.category, change.difference, change.items
                )
            });
            cells.extend([
                or_dash(tokens.map(|(from, to)| format!("{from:.1} → {to:.1}"))),
                format!(
                    "{} → {}",
                    percent(row.baseline_truncated, 1),
                    percent(row.truncated, 1)
                ),
                losers.take(CATEGORIES).collect::<Vec<_>>().join(", "),
            ]);
            grid.push(cells);
        }
        grid
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        for row in self.rows.iter().filter(|row| !row.pooled) {
            notes.extend(row.broken.iter().map(|reason| {
                format!(
                    "{} is broken: on {}, {reason}.",
                    self.artifact(row),
                    self.dataset(row)
                )
            }));
        }
        notes.extend(self.backend_note());
        if self.shows_luck() {
            notes.push("\"Flips\" pairs attempts that drew the same noise, and \"other noise\" the rest. \"Baseline itself\" is what luck alone flips: judge damage by the difference, not by flips.".into());
        }
        if self
            .rows
            .iter()
            .any(|row| row.flips.sampled && row.attempts == row.items)
        {
            notes.push("Above temperature 0, answers also flip by luck. Run with --repeats 2 or more to see the baseline's flips against itself.".into());
        }
        if self.rows.iter().any(|row| row.partial) {
            notes.push("A partial row was stopped early and is no full score. Its intervals and p-value allow for that; its estimates lean the way it was decided.".into());
        }
        for row in self.rows.iter().filter(|row| self.must_pass(row)) {
            let advice = row.advice.advice.iter();
            notes.extend(advice.map(|advice| {
                format!(
                    "{} on {} is undecided. {advice}",
                    self.artifact(row),
                    self.dataset(row)
                )
            }));
        }
        notes
    }

    /// Names the back ends, if a row or an order rests on a KL divergence.
    pub fn backend_note(&self) -> Option<String> {
        let mut metrics = (self.rows.iter().map(|row| row.metric))
            .chain(self.rankings.iter().map(|ranking| ranking.metric));
        let backends = BTreeSet::from_iter(self.rows.iter().map(|row| row.backend.clone()));
        metrics.any(|metric| Metric(metric).measures() == Measures::Closeness).then(|| {
            format!("The KL divergence was measured on {}; another back end rounds otherwise, and gives another.", listed(&Vec::from_iter(backends)))
        })
    }

    fn shows_luck(&self) -> bool {
        self.rows
            .iter()
            .any(|row| row.flips.baseline_flips.is_some())
    }

    /// The artifact's name, with its hash if another has that name too.
    fn artifact(&self, row: &ComparisonRow) -> String {
        let is_namesake = |other: &ComparisonRow| {
            other.artifact == row.artifact && other.artifact_sha256 != row.artifact_sha256
        };
        let is_ambiguous = self.contrast == Contrast::Artifact && row.artifact == row.baseline
            || self.rows.iter().any(is_namesake);
        let more = is_ambiguous
            .then(|| row.artifact_sha256.short())
            .into_iter()
            .chain(row.setting.clone());
        more.fold(row.artifact.clone(), |name, more| format!("{name} {more}"))
    }

    fn dataset(&self, row: &ComparisonRow) -> String {
        let others = self.rows.iter().filter(|other| {
            (other.baseline_sha256, &other.setting) == (row.baseline_sha256, &row.setting)
        });
        let others = others.map(|other| (&*other.dataset, other.protocol_sha256));
        let label = dataset_label(&row.dataset, row.protocol_sha256, others);
        label + if row.partial { " (partial)" } else { "" }
    }
}

impl ComparisonRow {
    fn figure(&self, value: f64) -> String {
        if self.is_credit {
            format!("{value:.3}")
        } else {
            significant(value)
        }
    }

    fn signed(&self, value: f64) -> String {
        format!(
            "{}{}",
            if value < 0.0 { '-' } else { '+' },
            self.figure(value.abs())
        )
    }
}

/// A dataset's name, with its protocol's hash if it is among `others` under another one too.
pub fn dataset_label<'a>(
    name: &str,
    protocol: Option<ProtocolSha>,
    mut others: impl Iterator<Item = (&'a str, Option<ProtocolSha>)>,
) -> String {
    match protocol {
        Some(sha256) if others.any(|other| other.0 == name && other.1 != protocol) => {
            format!("{name} {}", sha256.short())
        }
        _ => name.into(),
    }
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| "-".into())
}
