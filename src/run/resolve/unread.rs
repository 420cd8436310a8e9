//! Settings that the user gave and an eval's method does not read.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::manifest::Manifest;
use crate::run::task::Task;
use crate::schema::{Setting, Settings};
use crate::util::Reporter;

/// Each place's settings are checked against the evals that they reach.
pub fn check(manifest: &Manifest, tasks: &[Task], reporter: &dyn Reporter) -> Result<()> {
    let entries = &manifest.own.artifacts;
    let of_artifacts = Vec::from_iter(entries.iter().map(|entry| &entry.settings));
    let mut warnings = BTreeSet::new();
    let mut check = |given: &Settings, tasks: &[Task], artifacts: &[&Settings]| {
        let reached = tasks.iter().flat_map(|task| {
            let overlaid = artifacts.iter().map(|own| task.settings.overlaid(own));
            overlaid.map(|settings| (task.name(), settings))
        });
        let reached = Vec::from_iter(reached);
        given.0.iter().try_for_each(|(key, value)| {
            warnings.extend(check_one(key, value, &reached)?);
            anyhow::Ok(())
        })
    };
    check(&manifest.settings, tasks, &of_artifacts)?;
    for (entry, task) in manifest.own.evals.iter().zip(tasks) {
        check(&entry.settings, std::slice::from_ref(task), &of_artifacts)?;
    }
    for own in &of_artifacts {
        check(own, tasks, &[own])?;
    }
    warnings.iter().for_each(|warning| reporter.warn(warning));
    Ok(())
}

/// A setting that asks for other prompts is an error if no eval reads it, since the scores would not
/// be the ones asked for. Any other cannot change such an eval's score, and gets a warning.
fn check_one(key: &str, value: &Value, reached: &[(String, Settings)]) -> Result<Option<String>> {
    let shapes_prompts = match key {
        "chat" | "thinking" => value == "on",
        "shots" => value != 0,
        "template_args" => value.as_object().is_some_and(|table| !table.is_empty()),
        _ => false,
    };
    let mut unread = Vec::new();
    for (dataset, settings) in reached {
        let generation = settings.generation()?;
        unread.extend(generation.why_ignores(key, value).map(|why| (dataset, why)));
    }
    let Some((dataset, why)) = unread.first() else {
        return Ok(None);
    };
    let is_read_nowhere = unread.len() == reached.len();
    let message = format!(
        "`{key} = {}` has no effect on {dataset}, because {why}",
        Setting::shown(value)
    );
    ensure!(
        !(shapes_prompts && is_read_nowhere),
        "{message}; leave it out"
    );
    Ok((shapes_prompts || is_read_nowhere).then_some(message))
}
