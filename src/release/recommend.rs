//! Which file to ship on a device. The report's `recommend.js` gives the same sentences, for limits set on the page.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Release;
use super::scores::{Line, ModelTable};
use super::timings::{Setup, Timing};
use crate::device::table::Limit;
use crate::render::text::listed;
use crate::schema::{Decision, Gate};

/// Files whose sizes differ by less than this share are tied.
const SAME_SIZE: f64 = 0.005;

/// The files of one model on one device, or on none.
#[derive(Serialize)]
pub struct Choice {
    pub device: Option<String>,
    /// As the paired table and the report name the device.
    pub device_label: Option<String>,
    candidates: Vec<Candidate>,
}

#[derive(Serialize)]
struct Candidate {
    file: String,
    /// With its setup, where the device has several.
    name: String,
    size_bytes: u64,
    is_baseline: bool,
    decision: Decision,
    advice: Option<String>,
    is_untimed: bool,
    has_failed: bool,
    /// A figure's lower end, its mean and its upper end: one deviation, or a score's interval.
    figures: BTreeMap<Limit, [f64; 3]>,
}

impl Release<'_> {
    /// What a file must be shown to do: `keep 99%`.
    pub(super) fn goal(&self) -> String {
        let metric = self.request.question.metric.as_deref();
        match self.request.question.gate {
            Some(Gate::MaxDrop(drop)) => format!(
                "stay within {drop}{}",
                metric.map(|name| format!(" in {name}")).unwrap_or_default()
            ),
            Some(Gate::MinRetention(share)) => {
                format!("keep {}%", crate::stats::round(100.0 * share))
            }
            None => String::new(),
        }
    }

    /// None for a model without a baseline.
    pub(super) fn choices(&self, table: &ModelTable) -> Vec<Choice> {
        if table.baseline().is_none() {
            return Vec::new();
        }
        let setups = &self.timings.setups;
        if setups.is_empty() {
            let candidates = table
                .lines
                .iter()
                .map(|line| Candidate::new(table, line))
                .collect();
            return vec![Choice {
                device: None,
                device_label: None,
                candidates,
            }];
        }
        let timings = Vec::from_iter(table.lines.iter().map(|line| self.timings.of(table, line)));
        let choice = |own: &[Setup]| {
            let mut candidates = Vec::new();
            for (line, timings) in table.lines.iter().zip(&timings) {
                let before = candidates.len();
                let on_device = timings
                    .iter()
                    .filter(|timing| setups[timing.setup].device == own[0].device);
                candidates.extend(on_device.map(|timing| {
                    Candidate::new(table, line)
                        .timed(timing, setups[timing.setup].letter.as_deref())
                }));
                if candidates.len() == before {
                    candidates.push(Candidate {
                        is_untimed: true,
                        ..Candidate::new(table, line)
                    });
                }
            }
            Choice {
                device: Some(own[0].device.clone()),
                device_label: Some(own[0].deployment.device.label()),
                candidates,
            }
        };
        setups
            .chunk_by(|a, b| a.device == b.device)
            .map(choice)
            .collect()
    }

    /// One line for each device.
    pub(super) fn recommendations(&self, table: &ModelTable) -> Vec<String> {
        let lines = Vec::from_iter(
            self.choices(table)
                .iter()
                .map(|choice| choice.answer(&self.request.table.filters.limits, &self.goal())),
        );
        if lines.is_empty() {
            vec!["The baseline has no score under this protocol, so nothing is recommended.".into()]
        } else {
            lines
        }
    }
}

impl Candidate {
    fn new(table: &ModelTable, line: &Line) -> Self {
        let rows = table
            .columns
            .iter()
            .zip(&line.scores)
            .filter(|(column, _)| column.is_task_score());
        let ranges = rows.map(|(_, score)| {
            score
                .as_ref()
                .filter(|score| !score.row.partial)
                .map(|score| [score.row.ci_low, score.row.score, score.row.ci_high])
        });
        let lowest = ranges
            .reduce(|a, b| {
                a.zip(b)
                    .map(|(a, b)| [0, 1, 2].map(|end| a[end].min(b[end])))
            })
            .flatten();
        let recovery = line.recovery.as_ref();
        Self {
            file: line.name.clone(),
            name: line.name.clone(),
            size_bytes: line.artifact.facts.size_bytes,
            is_baseline: line.is_baseline,
            decision: match recovery {
                _ if line.is_broken() => Decision::Fail,
                Some(recovery) => recovery.decision,
                None => Decision::Pass,
            },
            advice: recovery.and_then(|recovery| recovery.advice.clone()),
            is_untimed: false,
            has_failed: false,
            figures: lowest
                .map(|range| (Limit::MinScore, range))
                .into_iter()
                .collect(),
        }
    }

    fn timed(mut self, timing: &Timing, letter: Option<&str>) -> Self {
        self.name
            .extend(letter.map(|letter| format!(" in setup {letter}")));
        self.has_failed = timing
            .figures
            .values()
            .any(|figure| figure.row.result.is_err());
        self.is_untimed = timing
            .figures
            .values()
            .all(|figure| figure.usable().is_none());
        self.figures
            .extend(Limit::ALL.into_iter().filter_map(|limit| {
                let figure = timing.figures.get(&limit.metric()?)?.usable()?;
                let stddev = figure.stddev.unwrap_or(0.0);
                Some((
                    limit,
                    [figure.mean - stddev, figure.mean, figure.mean + stddev],
                ))
            }));
        self
    }

    fn breaks(&self, &(limit, value): &(Limit, f64)) -> bool {
        self.figures
            .get(&limit)
            .is_some_and(|range| range.iter().all(|end| !limit.allows(value, *end)))
    }

    /// Why it is not shown to do, though nothing rules it out.
    fn doubt(&self, limits: &[(Limit, f64)]) -> Option<String> {
        let of_limit = |pair @ &(limit, value): &(Limit, f64)| match self.figures.get(&limit) {
            None => Some(format!("it has no usable figure for {}", flag(pair))),
            Some(range) => range
                .iter()
                .any(|end| !limit.allows(value, *end))
                .then(|| format!("it is too near {} to tell, so measure it again", flag(pair))),
        };
        let untimed = self.is_untimed.then(|| "time it on this device".into());
        let undecided =
            (self.decision == Decision::Undecided).then(|| self.advice.clone().unwrap_or_default());
        undecided
            .or(untimed)
            .or_else(|| limits.iter().find_map(of_limit))
    }
}

fn flag((limit, value): &(Limit, f64)) -> String {
    format!("--{limit} {}", limit.argument(*value))
}

impl Choice {
    fn answer(&self, limits: &[(Limit, f64)], goal: &str) -> String {
        let flags = Vec::from_iter(limits.iter().map(flag)).join(" ");
        let place = match (&self.device, flags.is_empty()) {
            (Some(device), true) => format!("On {device}"),
            (Some(device), false) => format!("On {device}, with {flags}"),
            (None, true) => "By size".into(),
            (None, false) => format!("With {flags}"),
        };
        format!("{place}: {}", self.verdict(limits, goal))
    }

    fn verdict(&self, limits: &[(Limit, f64)], goal: &str) -> String {
        let running = Vec::from_iter(self.candidates.iter().filter(|it| !it.has_failed));
        let fitting = Vec::from_iter(
            running
                .iter()
                .copied()
                .filter(|it| !limits.iter().any(|limit| it.breaks(limit))),
        );
        if fitting.is_empty() {
            return match limits
                .iter()
                .find(|limit| running.iter().all(|it| it.breaks(limit)))
            {
                _ if running.is_empty() => "every file failed to run.".into(),
                Some(limit) => format!("no file meets {}.", flag(limit)),
                None => "no file meets these limits together.".into(),
            };
        }
        let standing = fitting
            .into_iter()
            .filter(|it| it.decision != Decision::Fail);
        let (shown, mut open): (Vec<_>, Vec<_>) =
            standing.partition(|it| it.doubt(limits).is_none());
        let smallest = shown.iter().map(|it| it.size_bytes).min();
        open.retain(|it| smallest.is_none_or(|smallest| it.size_bytes < smallest));
        let answer = match (shown.first(), open.is_empty()) {
            (None, true) => format!("every file that fits fails to {goal}."),
            (None, false) => format!("the data cannot tell; no file is shown to {goal}."),
            (Some(_), _) if shown.iter().any(|it| !it.is_baseline) => best(&shown, goal),
            (Some(baseline), true) => {
                format!("only the baseline {} is shown to {goal}.", baseline.file)
            }
            (Some(baseline), false) => format!(
                "the data cannot tell; so far only the baseline {} is shown to {goal}.",
                baseline.file
            ),
        };
        open.dedup_by_key(|it| &it.file);
        let doubts = Vec::from_iter(
            open.iter()
                .take(3)
                .map(|it| format!("{} ({})", it.file, it.doubt(limits).unwrap_or_default())),
        );
        if doubts.is_empty() {
            answer
        } else {
            format!("{answer} Undecided: {}.", doubts.join("; "))
        }
    }
}

/// `shown` is not empty.
fn best(shown: &[&Candidate], goal: &str) -> String {
    let speed = [Limit::MinDecode, Limit::MinPrefill]
        .into_iter()
        .find(|limit| shown.iter().any(|it| it.figures.contains_key(limit)));
    let range = |it: &Candidate| {
        speed
            .and_then(|speed| it.figures.get(&speed))
            .copied()
            .unwrap_or_default()
    };
    let mut order = shown.to_vec();
    order.sort_by(|a, b| {
        a.size_bytes
            .cmp(&b.size_bytes)
            .then(range(b)[1].total_cmp(&range(a)[1]))
    });
    let smallest = order[0];
    let tied = |with: Vec<String>, what| {
        if with.is_empty() {
            String::new()
        } else {
            format!(" (tied in {what} with {})", listed(&with))
        }
    };
    let mut same_size = Vec::from_iter(
        order
            .iter()
            .filter(|it| {
                it.file != smallest.file
                    && it.size_bytes as f64 <= smallest.size_bytes as f64 * (1.0 + SAME_SIZE)
            })
            .map(|it| it.file.clone()),
    );
    same_size.dedup();
    let size_ties = tied(same_size, "size");
    if speed.is_none() {
        return format!(
            "{}{size_ties} is the smallest file shown to {goal}.",
            smallest.name
        );
    }
    let top =
        order.iter().map(|it| range(it)).fold(
            [0.0; 3],
            |top, next| if next[1] > top[1] { next } else { top },
        );
    // Of those whose deviations reach the fastest one's, the smallest is named.
    order.retain(|it| range(it)[2] >= top[0]);
    let speed_ties = tied(
        order
            .iter()
            .skip(1)
            .take(3)
            .map(|it| it.name.clone())
            .collect(),
        "speed",
    );
    match order
        .first()
        .filter(|fastest| fastest.name != smallest.name)
    {
        None => format!(
            "{}{size_ties} is the smallest and the fastest file shown to {goal}{speed_ties}.",
            smallest.name
        ),
        Some(fastest) => format!(
            "{}{size_ties} is the smallest file shown to {goal}, and {} the fastest{speed_ties}.",
            smallest.name, fastest.name
        ),
    }
}
