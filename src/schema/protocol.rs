//! The protocol: all that defines a score but the artifact.
//!
//! These structures are hashed as they serialize. A field added later must be skipped while it
//! has the value that earlier releases implied, or old and new rows stop being comparable.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Generation, Method, NONE, Program, Setting};
use crate::util::hash::{DatasetSha, FileSha, ProtocolSha};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Protocol {
    pub dataset_sha256: DatasetSha,
    /// The subset: this many items, taken in the order of their ids.
    pub items: usize,
    pub repeats: u32,
    pub grader: String,
    pub grader_version: u32,
    pub generation: Generation,
    /// Of the grader `cmd`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
}

impl Protocol {
    pub fn sha256(&self) -> Result<ProtocolSha> {
        ProtocolSha::of_json(self)
    }

    /// Hashes what decides an attempt's text. Protocols that agree on it share their attempts.
    pub fn generation_sha256(&self) -> Result<FileSha> {
        FileSha::of_json(&json!({
            "dataset_sha256": self.dataset_sha256,
            "generation": self.generation,
        }))
    }

    pub fn is_generated(&self) -> bool {
        self.generation.method == Method::Generate
    }

    pub fn has_grader(&self) -> bool {
        self.grader != NONE.name()
    }

    pub fn has_built_in_grader(&self) -> bool {
        self.has_grader() && self.program.is_none()
    }

    pub fn attempts(&self) -> u64 {
        (self.items as u64).saturating_mul(u64::from(self.repeats))
    }

    /// Whether every field but these is the same in `other`.
    pub fn differs_only_in(&self, other: &Self, allowed: &[&str]) -> bool {
        let [mut ours, mut theirs] = [self, other].map(Self::fields);
        for fields in [&mut ours, &mut theirs] {
            fields.retain(|name, _| !allowed.contains(&&**name));
        }
        ours == theirs
    }

    /// Every field whose value is another in `other`, as `name: ours ≠ theirs`.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let (ours, theirs) = (self.fields(), other.fields());
        let differing = ours
            .keys()
            .chain(theirs.keys())
            .filter(|name| ours.get(*name) != theirs.get(*name));
        let shown =
            |fields: &BTreeMap<_, Value>, name| fields.get(name).cloned().unwrap_or_default();
        (differing.collect::<BTreeSet<_>>().into_iter())
            .map(|name| format!("{name}: {} ≠ {}", shown(&ours, name), shown(&theirs, name)))
            .collect()
    }

    /// With the settings that are not stored while they have their defaults.
    pub fn fields(&self) -> BTreeMap<String, Value> {
        let defaults = Generation::SETTINGS
            .iter()
            .map(|setting| (setting.key.into(), (setting.default)()));
        let mut fields: BTreeMap<String, Value> = defaults.collect();
        for object in [json!(self), json!(self.generation)] {
            fields.extend(object.as_object().cloned().unwrap_or_default());
        }
        fields.remove("generation");
        fields
    }
}

/// For each dataset and protocol, the settings that another protocol of that dataset does not
/// share, such as `kv_cache=q8_0`. A dataset with one protocol has no entry.
pub fn differing_settings<'a>(
    protocols: impl Iterator<Item = (&'a str, ProtocolSha, &'a Protocol)>,
) -> BTreeMap<(&'a str, ProtocolSha), String> {
    let mut by_dataset = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (dataset, sha256, protocol) in protocols {
        by_dataset
            .entry(dataset)
            .or_default()
            .entry(sha256)
            .or_insert_with(|| protocol.fields());
    }
    let mut described = BTreeMap::new();
    for (dataset, protocols) in by_dataset {
        for (sha256, own) in &protocols {
            let differs = |key: &str| {
                protocols
                    .values()
                    .any(|other| other.get(key) != own.get(key))
            };
            // The context follows from `max_tokens`, and each model of a family has its own baseline.
            let is_telling = |key: &str| {
                differs(key)
                    && key != "baseline"
                    && !(key == "baseline_kv_cache" && differs("kv_cache"))
                    && !(key == "context" && differs("max_tokens"))
            };
            let telling = own.iter().filter(|(key, _)| is_telling(key));
            let words = Vec::from_iter(
                telling.map(|(key, value)| format!("{key}={}", Setting::shown(value))),
            );
            described.extend((!words.is_empty()).then(|| ((dataset, *sha256), words.join(", "))));
        }
    }
    described
}
