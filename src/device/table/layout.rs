//! The table for people: a section for each device, workload and protocol, as text or Markdown.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::{Flag, Match, Measured, PairedRow, PairedTable};
use crate::device::row::{Device, Metric, Runtime, joined};
use crate::render::Column::{self, Left, Right};
use crate::render::number::{score, score_range};
use crate::render::{Block, Format, Grid};
use crate::schema::QualityRow;

const MEANINGS: [(Flag, &str); 5] = [
    (
        Flag::Unverified,
        "unverified: only names agree, so the score may be another file's.",
    ),
    (
        Flag::Partial,
        "partial: the eval was stopped early, so this is no full score and is on no front.",
    ),
    (
        Flag::Noisy,
        "noisy: a standard deviation is over 5% of its mean.",
    ),
    (
        Flag::Swapped,
        "swapped: the run used swap, so its figures are not to be published and are on no front.",
    ),
    (Flag::Hot, "hot: the system reported throttling."),
];

/// A number for each system, runtime and set of flags, which are too long to repeat in every row.
struct Setups<'a>(BTreeMap<(&'a Device, &'a Runtime), usize>);

impl<'a> Setups<'a> {
    fn of(rows: &'a [PairedRow]) -> Self {
        let keys = BTreeSet::from_iter(
            rows.iter()
                .filter_map(|row| row.measured.as_deref())
                .map(Self::key),
        );
        Self(keys.into_iter().zip(1..).collect())
    }

    fn key(measured: &Measured) -> (&Device, &Runtime) {
        (&measured.deployment.device, &measured.deployment.runtime)
    }

    fn number(&self, measured: &'a Measured) -> String {
        self.0
            .get(&Self::key(measured))
            .map(usize::to_string)
            .unwrap_or_default()
    }

    fn grid(&self) -> Grid {
        let mut grid = Grid::new(&[
            Right("setup"),
            Left("device"),
            Left("RAM"),
            Left("OS"),
            Left("runtime"),
            Left("flags"),
        ]);
        for ((device, runtime), number) in &self.0 {
            let ram = device
                .ram_deci_gib
                .map(|tenths| format!("{} GiB", tenths as f64 / 10.0));
            grid.push([
                number.to_string(),
                device.label(),
                ram.unwrap_or_default(),
                device.os(),
                runtime.label(),
                runtime.flags.clone(),
            ]);
        }
        grid.without_empty_columns()
    }
}

pub fn write(table: &PairedTable, format: Format, out: &mut impl Write) -> io::Result<()> {
    let setups = Setups::of(&table.rows);
    let mut section = |heading: &str, grid: Grid| {
        let [heading, table] =
            [Block::Heading(heading.into()), Block::Table(grid)].map(|block| format.block(&block));
        writeln!(out, "{heading}{table}")
    };
    let (paired, rest) = table.rows.split_at(
        table
            .rows
            .partition_point(|row| row.measured.is_some() && row.quality.is_some()),
    );
    let (unscored, untimed) = rest.split_at(rest.partition_point(|row| row.measured.is_some()));
    for rows in paired.chunk_by(|a, b| a.group() == b.group()) {
        if let (Some(measured), Some(quality)) = (&rows[0].measured, &rows[0].quality) {
            let heading = format!(
                "{}: {}: {}",
                measured.deployment.device.label(),
                measured.workload,
                protocol(quality)
            );
            section(&heading, grid(rows, PAIRED, &setups))?;
        }
    }
    if !unscored.is_empty() {
        section(
            "Device rows with no score",
            grid(unscored, UNSCORED, &setups),
        )?;
    }
    if !untimed.is_empty() {
        section(
            "Scored artifacts with no device row",
            grid(untimed, UNTIMED, &setups),
        )?;
    }
    if !setups.0.is_empty() {
        section("Setups", setups.grid())?;
    }
    let front = table.rows.iter().any(|row| row.front).then_some(
        "front: no row of its section is as good in score, speed and memory, and better in one.",
    );
    let meanings = MEANINGS
        .iter()
        .filter(|(flag, _)| table.rows.iter().any(|row| row.has(*flag)));
    let notes = table.notes();
    for note in notes
        .iter()
        .map(String::as_str)
        .chain(front)
        .chain(meanings.map(|(_, meaning)| *meaning))
    {
        out.write_all(format.block(&Block::Bullet(note.into())).as_bytes())?;
    }
    Ok(())
}

fn protocol(row: &QualityRow) -> String {
    let partial = if row.partial { "PARTIAL, " } else { "" };
    let metric = if crate::schema::Metric(&row.metric).is_lower_better() {
        format!("{}, lower is better, ", row.metric)
    } else {
        String::new()
    };
    format!(
        "{} ({partial}{metric}{} items, thinking {}, KV cache {}, protocol {})",
        row.dataset,
        row.items,
        row.thinking,
        row.kv_cache,
        row.protocol_sha256.short()
    )
}

/// A heading as [`Grid::new`] takes it, and what fills a cell.
type TableColumn = (
    Column<'static>,
    for<'a> fn(&'a PairedRow, &Setups<'a>) -> Option<String>,
);

const PAIRED: &[&[TableColumn]] = &[
    SCORE,
    &[(Left("front"), |row, _| row.front.then(|| "yes".into()))],
    FIGURES,
];
const UNSCORED: &[&[TableColumn]] = &[
    &[
        (Left("device"), |row, _| {
            Some(row.measured.as_ref()?.deployment.device.name.clone())
        }),
        (Left("workload"), |row, _| {
            Some(row.measured.as_ref()?.workload.to_string())
        }),
        (Left("artifact"), |row, _| {
            Some(row.measured.as_ref()?.deployment.claim.label())
        }),
    ],
    FIGURES,
    &[(Left("why"), |row, _| row.note.as_deref().map(String::from))],
];
const UNTIMED: &[&[TableColumn]] = &[
    &[(Left("dataset"), |row, _| {
        row.quality.as_deref().map(protocol)
    })],
    SCORE,
    &[(Left("flags"), flags)],
];

const SCORE: &[TableColumn] = &[
    (Left("artifact"), |row, _| {
        Some(row.quality.as_ref()?.artifact.clone())
    }),
    (Left("sha256"), |row, _| {
        Some(row.quality.as_ref()?.artifact_sha256.short())
    }),
    (Left("quant"), |row, _| {
        Some(row.quality.as_ref()?.quant.clone())
    }),
    (Right("bits"), |row, _| {
        Some(format!("{:.2}", row.quality.as_ref()?.bits_per_weight))
    }),
    (Right("score"), |row, _| {
        Some(score(row.quality.as_ref()?.score))
    }),
    (Left("95% interval"), |row, _| {
        row.quality.as_ref().map(|row| score_range(row.interval()))
    }),
];

const FIGURES: &[TableColumn] = &[
    (Right("prefill tok/s"), |row, _| {
        figure(row, Metric::Prefill)
    }),
    (Right("decode tok/s"), |row, _| figure(row, Metric::Decode)),
    (Right("latency ms"), |row, _| figure(row, Metric::Latency)),
    (Right("memory MB"), |row, _| figure(row, Metric::Memory)),
    (Right("GPU memory MB"), |row, _| {
        figure(row, Metric::GpuMemory)
    }),
    (Left("match"), |row, _| {
        Some(if row.matched == Match::Name {
            "name (unverified)".into()
        } else {
            row.matched.to_string()
        })
    }),
    (Right("setup"), |row, setups| {
        Some(setups.number(row.measured.as_ref()?))
    }),
    (Left("flags"), flags),
];

fn figure(row: &PairedRow, metric: Metric) -> Option<String> {
    let result = &row.measured.as_ref()?.row(metric)?.result;
    Some(
        result
            .as_ref()
            .map_or("failed".into(), |figure| figure.shown(metric)),
    )
}

fn flags(row: &PairedRow, _: &Setups) -> Option<String> {
    let word = |flag| match flag {
        // The match says so.
        Flag::Unverified => None,
        Flag::Failed => Some(format!("failed ({})", row.measured.as_ref()?.failure()?)),
        flag => Some(flag.to_string()),
    };
    let run = row
        .measured
        .as_ref()
        .filter(|measured| measured.run > 1)
        .map(|measured| format!("run {}", measured.run));
    let words = Vec::from_iter(row.flags().into_iter().filter_map(word).chain(run));
    Some(joined(", ", words.iter().map(String::as_str)))
}

fn grid<'a>(rows: &'a [PairedRow], columns: &[&[TableColumn]], setups: &Setups<'a>) -> Grid {
    let columns = columns.concat();
    let mut grid = Grid::new(&Vec::from_iter(columns.iter().map(|(heading, _)| *heading)));
    for row in rows {
        grid.push(
            columns
                .iter()
                .map(|(_, cell)| cell(row, setups).unwrap_or_default()),
        );
    }
    grid.without_empty_columns()
}
