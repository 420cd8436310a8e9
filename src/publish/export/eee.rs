//! Every Eval Ever's aggregate record (github.com/evaleval/every_eval_ever), one an artifact.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::ExportRow;
use crate::schema::{Lock, LockedArtifact, Origin, Thinking};
use crate::util::hash::FileSha;

const SCHEMA_VERSION: &str = "0.3.0";

pub struct Record {
    /// Where the datastore files it: `data/COLLECTION/DEVELOPER/MODEL/UUID.json`.
    pub path: PathBuf,
    pub json: Value,
}

pub fn records(lock: &Lock, entries: &[ExportRow], organization: &str) -> Result<Vec<Record>> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let mut by_artifact: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in entries {
        by_artifact
            .entry((&entry.row.artifact, entry.row.artifact_sha256))
            .or_default()
            .push(entry);
    }
    let record = |entries: Vec<&ExportRow>| {
        let ExportRow { row, eval, .. } = entries[0];
        let repo = repository(lock, eval.artifact);
        let developer = repo
            .and_then(|repo| repo.split_once('/'))
            .map_or("local", |(owner, _)| owner);
        // The quant is part of the id, or its scores would be filed as the full model's.
        let (developer, model) = (
            folder_name(developer),
            folder_name(&format!("{}-{}", row.model, row.quant)),
        );
        let uuid = uuid(&format!("{} {}", lock.manifest_sha256, row.artifact_sha256));
        let json = json!({
            "schema_version": SCHEMA_VERSION,
            "evaluation_id": format!("burette/{developer}_{model}_{}/{now}", row.artifact_sha256.short()),
            "retrieved_timestamp": now.to_string(),
            "source_metadata": {
                "source_name": "Burette",
                "source_type": "evaluation_run",
                "source_organization_name": organization,
                "evaluator_relationship": "other",
                "additional_details": { "manifest_sha256": lock.manifest_sha256 },
            },
            "eval_library": { "name": "burette", "version": env!("CARGO_PKG_VERSION") },
            "model_info": {
                "name": row.artifact,
                "id": format!("{developer}/{model}"),
                "developer": developer,
                "additional_details": as_strings(json!({
                    "deployment_type": if row.imported { "unknown" } else { "self_deployed" },
                    "model_availability": "unknown",
                    "artifact_sha256": row.artifact_sha256,
                    "repository": repo,
                    "quant": row.quant,
                    "bits_per_weight": row.bits_per_weight,
                    "size_bytes": row.size_bytes,
                })),
            },
            "evaluation_results": Vec::from_iter(entries.iter().copied().map(result)),
        });
        Record {
            path: [
                "data",
                "burette",
                &developer,
                &model,
                &format!("{uuid}.json"),
            ]
            .iter()
            .collect(),
            json,
        }
    };
    Ok(by_artifact.into_values().map(record).collect())
}

fn source(entry: &ExportRow) -> Value {
    let ExportRow { row, eval, .. } = entry;
    let mut source = match (
        entry.hub_dataset(),
        eval.dataset
            .source
            .as_ref()
            .filter(|_| !entry.is_imitation()),
    ) {
        (Some((repo, _)), _) => {
            json!({ "source_type": "hf_dataset", "hf_repo": repo, "samples_number": row.items })
        }
        (None, Some(url)) => json!({ "source_type": "url", "url": [url] }),
        (None, None) => json!({ "source_type": "other" }),
    };
    source["dataset_name"] = json!(row.dataset);
    source["additional_details"] = json!({ "dataset_sha256": row.dataset_sha256 });
    source
}

fn result(entry: &ExportRow) -> Value {
    let ExportRow { row, eval, .. } = entry;
    let mut result = json!({
        "evaluation_result_id": row.protocol_sha256,
        "evaluation_name": entry.marked(&row.dataset),
        "source_data": source(entry),
        "metric_config": {
            "evaluation_description": entry.caveat().map_or_else(|| entry.settings(), |caveat| format!("NOT A FULL SCORE: {caveat}")),
            "metric_id": format!("burette.{}.{}", row.grader, row.metric),
            "metric_name": row.metric,
            "metric_unit": "proportion",
            "lower_is_better": false,
            "score_type": "continuous",
            "min_score": 0,
            "max_score": 1,
        },
        "score_details": {
            "score": row.score,
            "uncertainty": match row.interval() {
                Some([lower, upper]) => json!({
                    "confidence_interval": { "lower": lower, "upper": upper, "confidence_level": 0.95 },
                    "num_samples": row.items,
                }),
                None => json!({ "num_samples": row.items }),
            },
            "details": as_strings(json!({
                "protocol_sha256": row.protocol_sha256,
                "grader_version": row.grader_version,
                "attempts": row.attempts,
                "truncated": row.truncated,
                "partial": row.partial,
                "imported": row.imported,
                "measured_on": row.measured_on,
                "engine": row.engine,
            })),
        },
    });
    if entry.is_lower_better() {
        let config = &mut result["metric_config"];
        (config["metric_unit"], config["lower_is_better"]) = (json!("perplexity"), json!(true));
        (config["min_score"], config["max_score"]) = (json!(1), json!(f64::MAX));
    }
    if let Some(details) = result["score_details"]["details"].as_object_mut() {
        details.extend(
            as_strings(json!(row.metrics))
                .into_iter()
                .filter(|(name, _)| *name != row.metric),
        );
    }
    // Burette did not set the sampler of imported answers, and does not vouch for it.
    if !row.imported && eval.protocol.is_generated() {
        let generation = &eval.protocol.generation;
        let mut arguments = json!({
            "temperature": generation.temperature,
            "top_p": generation.top_p,
            "top_k": generation.top_k,
            "max_tokens": generation.max_tokens,
        });
        if matches!(generation.thinking, Thinking::On | Thinking::Off) {
            arguments["reasoning"] = json!(generation.thinking == Thinking::On);
        }
        result["generation_config"] = json!({ "generation_args": arguments, "additional_details": as_strings(json!(generation)) });
    }
    result
}

/// The Hugging Face repository that the artifact, or what it was quantized from, came from.
fn repository<'a>(lock: &'a Lock, artifact: &'a LockedArtifact) -> Option<&'a str> {
    let lineage = std::iter::successors(Some(artifact), |child| match &child.origin {
        Origin::Quantized { from, .. } => {
            lock.artifacts.iter().find(|source| source.sha256 == *from)
        }
        _ => None,
    });
    lineage
        .take(lock.artifacts.len())
        .find_map(|artifact| match &artifact.origin {
            Origin::Huggingface { repo, .. } => Some(repo.as_str()),
            Origin::Converted { repo, .. } => repo.as_deref(),
            _ => None,
        })
}

/// The schema's open objects hold only strings.
fn as_strings(object: Value) -> Map<String, Value> {
    let fields = object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null());
    let as_string = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), String::from)
    };
    fields
        .map(|(key, value)| (key.clone(), as_string(value).into()))
        .collect()
}

/// A model names itself, so its name must not steer the path.
fn folder_name(name: &str) -> String {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let name = String::from_iter(
        name.chars()
            .map(|c| if is_kept(c) { c } else { '-' })
            .take(120),
    );
    Some(name.trim_matches(['.', '-']))
        .filter(|name| !name.is_empty())
        .unwrap_or("unnamed")
        .into()
}

/// Has the form of a random UUID, but exporting a run again gives the same one.
fn uuid(identity: &str) -> String {
    let hex = FileSha::of_bytes(identity.as_bytes()).to_string();
    format!(
        "{}-{}-4{}-8{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..15],
        &hex[15..18],
        &hex[18..30]
    )
}
