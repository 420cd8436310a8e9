//! Hugging Face's `.eval_results/*.yaml` (huggingface.co/docs/hub/eval-results).

use std::collections::BTreeSet;

use super::ExportRow;
use crate::dataset::{self, Identity};
use crate::render::text::one_line;
use crate::stats::round;
use crate::util::Reporter;

/// The built-in sets that the Hub has as benchmarks, with the id and the task that their leaderboards
/// read. Those list percentages.
const BENCHMARKS: [(&str, &str, &str); 3] = [
    ("gpqa-diamond", "Idavidrein/gpqa", "diamond"),
    ("gsm8k", "openai/gsm8k", "gsm8k"),
    ("mmlu-pro", "TIGER-Lab/MMLU-Pro", "mmlu_pro"),
];

fn benchmark(entry: &ExportRow) -> Option<(&'static str, &'static str)> {
    let (Identity::BuiltIn(name) | Identity::UnpinnedCopy(name)) =
        dataset::identity(entry.eval.dataset)
    else {
        return None;
    };
    BENCHMARKS
        .into_iter()
        .find(|(known, ..)| *known == name)
        .map(|(_, id, task)| (id, task))
}

pub fn render(entries: &[ExportRow], reporter: &dyn Reporter) -> String {
    let off_hub = entries
        .iter()
        .filter(|entry| entry.hub_dataset().is_none() && benchmark(entry).is_none());
    for (name, is_imitation) in BTreeSet::from_iter(
        off_hub.map(|entry| (one_line(&entry.row.dataset), entry.is_imitation())),
    ) {
        reporter.warn(&match is_imitation {
            true => format!("{name} is not the built-in set of that name, so it gets no Hugging Face id"),
            false => format!("the card of {name} names no Hugging Face repository; put a benchmark's id in its `dataset.id` before you upload"),
        });
    }
    entries.iter().map(result).collect()
}

fn result(entry: &ExportRow) -> String {
    let row = &entry.row;
    let (id, revision) = entry.hub_dataset().unzip();
    let (benchmark, task) = benchmark(entry).unzip();
    let scale = if benchmark.is_some() { 100.0 } else { 1.0 };
    let notes = format!(
        "{}{} ({}, sha256 {}); {}{}, {}; {}; Burette protocol {}",
        entry
            .caveat()
            .map(|caveat| format!("NOT A FULL SCORE: {caveat}. "))
            .unwrap_or_default(),
        row.artifact,
        row.quant,
        row.artifact_sha256,
        row.metric,
        if entry.is_lower_better() {
            ", lower is better"
        } else if benchmark.is_some() {
            " in percent"
        } else {
            " from 0 to 1"
        },
        match row.interval() {
            Some([low, high]) => format!("95% interval {:.4} to {:.4}", scale * low, scale * high),
            None => "too few items for an interval".into(),
        },
        entry.settings(),
        row.protocol_sha256
    );
    format!(
        "- dataset:\n    id: {}\n    task_id: {}\n{}  value: {}\n  notes: {}\n",
        quoted(benchmark.or(id).unwrap_or(&row.dataset)),
        quoted(&entry.marked(task.unwrap_or("default"))),
        revision
            .map(|revision| format!("    revision: {}\n", quoted(revision)))
            .unwrap_or_default(),
        if benchmark.is_some() {
            round(scale * row.score)
        } else {
            row.score
        },
        quoted(&notes)
    )
}

/// A double-quoted YAML scalar in printable ASCII, which every parser reads alike.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.into(),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", String::from_iter(escaped))
}
