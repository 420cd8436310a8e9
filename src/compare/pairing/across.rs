//! One artifact under several values of a setting.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::{Contrast, Pairings, by_artifact, push_once};
use crate::compare::Selection;
use crate::input;
use crate::schema::{Generation, Setting};
use crate::store::{RunFolder, StoredEval};

impl<'a> Pairings<'a> {
    /// `assignment` is `key=value`, and the evals with that value are the baselines.
    pub fn across(
        folders: &'a [RunFolder],
        assignment: &str,
        selection: &Selection,
    ) -> Result<Self> {
        let (key, value) = parse(assignment).with_context(|| format!("--across {assignment}"))?;
        let label = |value: &Value| format!("{key}={}", Setting::shown(value));
        let (mut found, entries) = Self::empty(Contrast::Setting(label(&value)), folders)?;
        let allowed = [&[key], dependents(key)].concat();
        for own in by_artifact(selection.apply(&entries, &[])?) {
            let name = &own[0].eval.artifact.name;
            let mut by_value = BTreeMap::<_, Vec<_>>::new();
            for entry in own {
                let mut setting = label(&entry.eval.protocol.fields()[key]);
                // Thinking with and without a budget are two rivals of thinking off.
                if let Some(budget) = entry.eval.protocol.generation.thinking_budget
                    && key == "thinking"
                    && setting != label(&value)
                {
                    setting += &format!(", thinking_budget={budget}");
                }
                by_value.entry(setting).or_default().push(entry);
            }
            let Some(baselines) = by_value.remove(&label(&value)) else {
                found.missing.push(format!(
                    "{name} has no eval with {}, only with {}",
                    label(&value),
                    Vec::from_iter(by_value.into_keys()).join(", ")
                ));
                continue;
            };
            if by_value.is_empty() {
                found.warnings.push(format!(
                    "{name} is left out: all its evals have {}",
                    label(&value)
                ));
            }
            for (setting, others) in by_value {
                found.add_artifact(&baselines, &others, Some(&setting), |a, b| {
                    a.eval.protocol.differs_only_in(b.eval.protocol, &allowed)
                        && have_the_same_items(a, b)
                });
            }
        }
        for pairing in &found.pairings {
            let mut more = pairing
                .other
                .eval
                .protocol
                .differences(pairing.baseline.eval.protocol);
            more.retain(|field| {
                ![key, "dataset_sha256", "baseline_kv_cache"]
                    .contains(&field.split(':').next().unwrap_or_default())
            });
            if let (Some(setting), [_, ..]) = (&pairing.setting, &more[..]) {
                push_once(
                    &mut found.notes,
                    format!("With {setting}, these differ too: {}.", more.join("; ")),
                );
            }
        }
        Ok(found)
    }
}

fn parse(assignment: &str) -> Result<(&'static str, Value)> {
    let (key, text) = assignment
        .split_once('=')
        .context("give a setting and the baseline's value of it, such as kv_cache=f16")?;
    let key = key.trim().to_lowercase().replace('-', "_");
    let keys = || {
        let keys = Generation::SETTINGS.iter().map(|setting| setting.key);
        keys.filter(|key| !Generation::DERIVED.contains(key))
    };
    let setting = Generation::SETTINGS
        .iter()
        .find(|setting| setting.key == key)
        .with_context(|| match input::nearest(&key, keys()) {
            Some(near) => format!("there is no such setting; did you mean `{near}`?"),
            None => format!(
                "the settings that it takes are {}",
                Vec::from_iter(keys()).join(", ")
            ),
        })?;
    ensure!(
        !["method", "window"].contains(&setting.key),
        "each {key} makes items of its own, so there are none to pair"
    );
    if text.trim().eq_ignore_ascii_case("none") && (setting.default)().is_null() {
        return Ok((setting.key, Value::Null));
    }
    Ok((
        setting.key,
        setting
            .parse(text.trim())
            .map_err(|expected| anyhow!(expected))?,
    ))
}

/// The settings that may follow from this one.
fn dependents(key: &str) -> &'static [&'static str] {
    match key {
        "thinking" => &[
            "temperature",
            "top_k",
            "top_p",
            "min_p",
            "max_tokens",
            "context",
            "template_args",
            "loop_stop",
            "stop",
            "repeat_penalty",
            "presence_penalty",
            "frequency_penalty",
            "repeat_last_n",
            "thinking_budget",
        ],
        "temperature" => &["top_k", "top_p", "min_p"],
        "kv_cache" => &Generation::DERIVED,
        "max_tokens" => &["context"],
        "thinking_budget" => &["max_tokens", "context"],
        "chat" => &["thinking", "template_args", "date", "stop"],
        // Shots stand in the items, though not in their ids.
        "shots" => &["dataset_sha256", "seed", "stop"],
        "seed" => &["dataset_sha256"],
        _ => &[],
    }
}

fn have_the_same_items(a: &StoredEval, b: &StoredEval) -> bool {
    let asked = |entry: &StoredEval| {
        let items = entry.folder.items(entry.eval.dataset).ok()?;
        Some(Vec::from_iter(
            items.into_iter().map(|item| (item.id, item.reference)),
        ))
    };
    let [ours, theirs] = [a, b].map(|entry| entry.eval.dataset);
    ours.sha256 == theirs.sha256
        || ours.items == theirs.items && asked(a).is_some_and(|items| Some(items) == asked(b))
}
