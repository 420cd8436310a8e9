//! One model's table as text cells, with each caution beside its figure.

use serde::Serialize;

use super::Release;
use super::cautions::{self, Caution, Kind};
use super::scores::{Column, Line, ModelTable, backends};
use super::timings::{Counted, Timing};
use crate::device::row::{Figure, Metric, joined};
use crate::device::table::Limit;
use crate::render::Align::{self, Left, Right};
use crate::render::number::{TOO_FEW_ITEMS, percent, score, significant};
use crate::schema::{self, Decision, Gate, Measures};

/// With more setups than this, each has one column for its three figures.
const SETUPS_IN_FULL: usize = 2;
pub const NOTHING: &str = "–";

#[derive(Serialize)]
pub struct Cells {
    pub title: String,
    /// The unit, and the cautions that hold for every line.
    pub subtitle: String,
    pub align: Align,
    /// One for each line.
    pub cells: Vec<String>,
}

type Cell = Option<(String, Vec<Caution>)>;

impl Cells {
    /// `None` for a column in which no line has anything.
    fn new(title: &str, unit: &str, align: Align, cells: Vec<Cell>) -> Option<Self> {
        let mut shared = cells.iter().flatten().next()?.1.clone();
        shared.retain(|caution| cells.iter().flatten().all(|(_, own)| own.contains(caution)));
        let words = |cautions: &mut dyn Iterator<Item = &Caution>| {
            joined(", ", cautions.map(|caution| &*caution.text))
        };
        let cell = |cell: &Cell| match cell {
            None => NOTHING.into(),
            Some((text, own)) => {
                match words(&mut own.iter().filter(|caution| !shared.contains(caution))) {
                    words if words.is_empty() => text.clone(),
                    words => format!("{text} ({words})"),
                }
            }
        };
        Some(Self {
            title: title.into(),
            subtitle: joined(", ", [unit, &words(&mut shared.iter())]),
            align,
            cells: cells.iter().map(cell).collect(),
        })
    }
}

fn plain(
    table: &ModelTable,
    title: &str,
    unit: &str,
    align: Align,
    cell: impl Fn(&Line) -> Option<String>,
) -> Option<Cells> {
    Cells::new(
        title,
        unit,
        align,
        table
            .lines
            .iter()
            .map(|line| Some((cell(line)?, Vec::new())))
            .collect(),
    )
}

impl Release<'_> {
    pub(super) fn cells(&self, table: &ModelTable) -> Vec<Cells> {
        let question = &self.request.question;
        let known = |line: &Line| {
            line.artifact
                .states_facts()
                .then(|| line.artifact.facts.clone())
        };
        let mut columns = vec![
            plain(table, "file", "", Left, |line| Some(line.name.clone())),
            plain(table, "sha256", "", Left, |line| {
                Some(line.artifact.sha256.short())
            }),
            plain(table, "size", "MB", Right, |line| {
                Some(format!("{:.0}", known(line)?.size_bytes as f64 / 1e6))
            }),
            plain(table, "bits", "", Right, |line| {
                Some(format!("{:.2}", known(line)?.bits_per_weight))
            }),
        ];
        let datasets = |is_task_score| {
            table
                .columns
                .iter()
                .enumerate()
                .filter(move |(_, column)| column.is_task_score() == is_task_score)
        };
        columns.extend(datasets(true).map(|(index, column)| self.dataset(table, index, column)));
        columns.push(plain(table, "mean", "", Right, |line| {
            table.mean(line, question).map(score)
        }));
        columns.push(
            plain(table, "recovery", "95% interval", Right, recovery)
                .filter(|_| table.lines.len() > 1),
        );
        columns.extend(datasets(false).map(|(index, column)| self.dataset(table, index, column)));
        columns.extend((0..table.columns.len()).map(|index| kl(table, index)));
        let title = match question.gate {
            Some(Gate::MaxDrop(drop)) => format!("within {drop}"),
            _ => self.goal().replacen("keep", "keeps", 1),
        };
        columns.push(plain(table, &title, "", Left, decision).filter(|_| table.lines.len() > 1));
        columns.extend(self.devices(table));
        columns.into_iter().flatten().collect()
    }

    fn dataset(&self, table: &ModelTable, index: usize, column: &Column) -> Option<Cells> {
        let (metric, question) = (column.metric?, &self.request.question);
        let scores = || table.lines.iter().map(|line| line.scores[index].as_ref());
        let peers = Vec::from_iter(scores().flatten().map(|score| &score.row));
        let most_truncated = peers.iter().map(|row| row.truncated).fold(0.0, f64::max);
        let are_all_truncated = peers.iter().all(|row| row.is_much_truncated())
            && peers.iter().any(|row| row.truncated != most_truncated);
        let cells = scores().map(|found| {
            let (value, mut cautions) = (
                column.value(&found?.row, question)?,
                cautions::of_score(found?, &peers),
            );
            for caution in cautions
                .iter_mut()
                .filter(|caution| are_all_truncated && caution.kind == Kind::Truncated)
            {
                caution.text = format!("up to {}", cautions::truncated(most_truncated).text);
            }
            Some((figure(metric, value), cautions))
        });
        let unit = match schema::Metric(metric).measures() {
            Measures::TaskScore if question.metric.is_none() => String::new(),
            Measures::Closeness => format!("{metric} on {}", backends(scores().flatten())),
            _ => metric.into(),
        };
        let cells = Cells::new(&column.eval.dataset.name, &unit, Right, cells.collect());
        cells.or_else(|| {
            plain(
                table,
                &column.eval.dataset.name,
                "not finished",
                Right,
                |_| Some(NOTHING.into()),
            )
        })
    }

    fn devices(&self, table: &ModelTable) -> Vec<Option<Cells>> {
        let timings = Vec::from_iter(table.lines.iter().map(|line| self.timings.of(table, line)));
        let setups = std::collections::BTreeSet::from_iter(
            timings.iter().flatten().map(|timing| timing.setup),
        );
        let mut metrics = vec![
            (Metric::Prefill, "tok/s"),
            (Metric::Decode, "tok/s"),
            (Metric::Memory, "MB"),
        ];
        let has_speed = timings.iter().flatten().any(|timing| {
            metrics[..2]
                .iter()
                .any(|(metric, _)| timing.figures.contains_key(metric))
        });
        if !has_speed
            || self
                .request
                .table
                .filters
                .limits
                .iter()
                .any(|(limit, _)| *limit == Limit::MaxLatency)
        {
            metrics.insert(2, (Metric::Latency, "ms"));
        }
        let mut columns = Vec::new();
        for &setup in &setups {
            let name = &self.timings.setups[setup].name;
            let own = || {
                timings
                    .iter()
                    .map(|timings| timings.iter().find(|timing| timing.setup == setup))
            };
            if setups.len() > SETUPS_IN_FULL {
                let unit = Vec::from_iter(metrics.iter().map(|(metric, _)| metric.to_string()))
                    .join(" / ");
                columns.push(Cells::new(
                    name,
                    &unit,
                    Right,
                    own()
                        .map(|timing| Some(together(timing?, &metrics)))
                        .collect(),
                ));
                continue;
            }
            for (metric, unit) in &metrics {
                let title = if self.timings.setups.len() > 1 {
                    format!("{name} {metric}")
                } else {
                    metric.to_string()
                };
                let cells = own().map(|timing| {
                    timing?
                        .figures
                        .get(metric)
                        .map(|figure| (shown(figure, true), figure.cautions.clone()))
                });
                columns.push(Cells::new(&title, unit, Right, cells.collect()));
            }
        }
        columns
    }
}

/// A dataset's score as the table shows it.
pub fn figure(metric: &str, value: f64) -> String {
    if metric.starts_with("kl") {
        significant(value)
    } else {
        score(value)
    }
}

fn shown(counted: &Counted, with_deviation: bool) -> String {
    match counted.row.result {
        Ok(Figure { mean, stddev }) => Figure {
            mean,
            stddev: stddev.filter(|_| with_deviation),
        }
        .shown(counted.row.benchmark.metric),
        Err(_) => "failed".into(),
    }
}

fn together(timing: &Timing, metrics: &[(Metric, &str)]) -> (String, Vec<Caution>) {
    let figures = || metrics.iter().map(|(metric, _)| timing.figures.get(metric));
    let mut cautions = Vec::from_iter(
        figures()
            .flatten()
            .flat_map(|figure| figure.cautions.clone()),
    );
    cautions.sort();
    cautions.dedup();
    (
        Vec::from_iter(
            figures().map(|figure| figure.map_or(NOTHING.into(), |figure| shown(figure, false))),
        )
        .join(" / "),
        cautions,
    )
}

fn recovery(line: &Line) -> Option<String> {
    let row = line.recovery.as_ref()?.row.as_ref()?;
    let low = 100.0 * row.retention_low;
    let interval = match row.retention_high {
        _ if row.has_too_few_items => TOO_FEW_ITEMS.into(),
        Some(high) => format!("{low:.1} to {:.1}", 100.0 * high),
        None => format!("{low:.1} or more"),
    };
    Some(format!("{} ({interval})", percent(row.retention?, 1)))
}

fn decision(line: &Line) -> Option<String> {
    if line.is_broken() {
        return Some("broken".into());
    }
    if line.is_baseline {
        return Some("baseline".into());
    }
    let recovery = line.recovery.as_ref()?;
    let word = match recovery.decision {
        Decision::Pass => "yes",
        Decision::Undecided => "undecided",
        Decision::Fail => "no",
    };
    Some(
        recovery
            .cause
            .as_ref()
            .map_or(word.into(), |dataset| format!("{word} ({dataset})")),
    )
}

fn kl(table: &ModelTable, index: usize) -> Option<Cells> {
    let column = &table.columns[index];
    let from = column
        .eval
        .protocol
        .generation
        .baseline
        .filter(|_| column.metric != Some("kl"))?;
    let name = table
        .lines
        .iter()
        .find(|line| line.artifact.sha256 == from)
        .map_or(from.short(), |line| line.name.clone());
    let has_several = table
        .columns
        .iter()
        .filter(|column| column.eval.protocol.generation.baseline.is_some())
        .count()
        > 1;
    let title = if has_several {
        format!("KL on {}", column.eval.dataset.name)
    } else {
        "KL".into()
    };
    let backends = backends(table.scores_in(index));
    let cache = if column.eval.protocol.generation.kl_hides_cache() {
        ", without the KV cache's loss"
    } else {
        ""
    };
    plain(
        table,
        &title,
        &format!("from {name} on {backends}{cache}"),
        Right,
        |line| {
            Some(significant(
                *line.scores[index].as_ref()?.row.metrics.get("kl")?,
            ))
        },
    )
}
