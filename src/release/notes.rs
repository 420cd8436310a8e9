//! What stands once, below all tables: how to read them, the settings and the setups.

use std::collections::{BTreeMap, BTreeSet};

use super::Release;
use super::timings::Setup;
use crate::device::row::{Benchmark, Metric, joined};
use crate::render::text::listed;
use crate::schema::{Generation, Protocol, Setting};

impl Release<'_> {
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = vec![format!(
            "The mean is over all items of the task scores. Recovery is that over the baseline's, with a paired 95% interval for {}. Only a whole interval decides a file, as in burette compare.",
            self.request.question.scope.meaning()
        )];
        notes.extend(self.settings());
        let rows = self
            .tables
            .iter()
            .flat_map(|table| &table.lines)
            .flat_map(|line| line.scores.iter().flatten());
        let places = BTreeSet::from_iter(
            rows.map(|score| format!("{} with {}", score.row.measured_on, score.row.engine)),
        );
        notes.extend((!places.is_empty()).then(|| {
            format!(
                "Quality was measured on {}.",
                listed(&Vec::from_iter(places))
            )
        }));
        for own in self.timings.setups.chunk_by(|a, b| a.device == b.device) {
            notes.extend(own.iter().map(|setup| describe(setup, own)));
        }
        notes.extend(
            self.cautions()
                .kinds()
                .into_iter()
                .filter_map(|kind| kind.meaning())
                .map(String::from),
        );
        notes
    }

    /// One sentence for all datasets that share their settings.
    fn settings(&self) -> Vec<String> {
        let mut groups = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
        for table in &self.tables {
            for (index, column) in table.columns.iter().enumerate() {
                let protocol = column.eval.protocol;
                let scores = table.scores_in(index);
                let context_limit = scores.filter_map(|score| score.row.context_limit).min();
                let (datasets, titles) = groups
                    .entry((
                        !protocol.is_generated(),
                        settings_of(protocol, context_limit),
                    ))
                    .or_default();
                datasets.insert(format!(
                    "{} ({} items)",
                    column.eval.dataset.name, protocol.items
                ));
                titles.insert(table.title());
            }
        }
        let all = BTreeSet::from_iter(self.tables.iter().map(|table| table.title()));
        let sentence = |((_, settings), (datasets, titles)): (
            (bool, String),
            (BTreeSet<String>, BTreeSet<String>),
        )| {
            let only = if titles == all {
                String::new()
            } else {
                format!(", for {}", listed(&Vec::from_iter(titles)))
            };
            format!("{}{only}: {settings}.", listed(&Vec::from_iter(datasets)))
        };
        groups.into_iter().map(sentence).collect()
    }
}

/// The seed, the repeats and the token limit, and whatever else is not at its default.
fn settings_of(protocol: &Protocol, context_limit: Option<u32>) -> String {
    let fields = protocol.fields();
    let always: &[&str] = if protocol.is_generated() {
        &["seed", "repeats", "max_tokens", "temperature"]
    } else {
        &["method"]
    };
    let is_implied = |key: &str| {
        ["context", "baseline"].contains(&key)
            || Generation::DERIVED.contains(&key)
            || !protocol.is_generated() && key == "temperature"
    };
    let changed = Generation::SETTINGS
        .iter()
        .filter(|setting| fields[setting.key] != (setting.default)())
        .map(|setting| setting.key);
    let keys = always
        .iter()
        .copied()
        .chain(changed.filter(|key| !always.contains(key) && !is_implied(key)));
    let shown = |key| match (key, context_limit) {
        ("max_tokens", Some(context)) => {
            format!("responses limited by the model's context of {context} tokens")
        }
        _ => format!("{key} {}", Setting::shown(&fields[key])),
    };
    Vec::from_iter(keys.map(shown)).join(", ")
}

/// `peers` are the device's setups, this one among them. Only the flags that tell them apart are given.
fn describe(setup: &Setup, peers: &[Setup]) -> String {
    let (device, runtime) = (&setup.deployment.device, &setup.deployment.runtime);
    let is_shared = |flag: &str| {
        peers.iter().all(|peer| {
            peer.deployment
                .runtime
                .flags
                .split(' ')
                .any(|theirs| theirs == flag)
        })
    };
    let flags = joined(
        " ",
        runtime
            .flags
            .split(' ')
            .filter(|flag| !is_shared(flag) || flag.contains("thread")),
    );
    let system = joined(
        ", ",
        [&*device.chip, &device.os(), &runtime.label(), &flags],
    );
    let workloads = setup
        .benchmarks
        .values()
        .filter_map(|&benchmark| workload(benchmark));
    format!(
        "{}: {}.",
        setup.name,
        joined("; ", [&*system, &Vec::from_iter(workloads).join(", ")])
    )
}

fn workload(benchmark: Benchmark) -> Option<String> {
    let Benchmark {
        depth,
        prompt_tokens: prompt,
        metric,
        generated_tokens,
    } = benchmark;
    let generated = if generated_tokens > 0 {
        format!(" of {generated_tokens} tokens")
    } else {
        String::new()
    };
    let depth = if depth > 0 {
        format!(" at a depth of {depth}")
    } else {
        String::new()
    };
    Some(match metric {
        Metric::Prefill => format!("prefill of {prompt} tokens{depth}"),
        Metric::Decode | Metric::Latency => format!("{metric}{generated} after {prompt}{depth}"),
        Metric::Memory => format!("peak memory at {prompt}{depth}"),
        Metric::GpuMemory => return None,
    })
}
