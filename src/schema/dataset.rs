//! What a lock says of a dataset, and the hash of its items.

use anyhow::Result;
use burette_scorers::Reference;
use serde::{Deserialize, Serialize};

use super::{Item, Length};
use crate::util::hash::{DatasetSha, FileSha, ItemId};

/// What a lock says of a dataset. It holds no path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatasetInfo {
    pub name: String,
    pub sha256: DatasetSha,
    pub items: usize,
    pub file_sha256: FileSha,
    /// Where the card says that the file is published, with its revision.
    pub source: Option<String>,
    pub licence: Option<String>,
    pub credit: Option<String>,
    pub text: TextPolicy,
    /// The card with every default written out: enough to make the items again from the file.
    pub card: serde_json::Value,
}

impl DatasetInfo {
    /// Whether its items are tokens, which only one vocabulary gives.
    pub fn is_tokenized(&self) -> bool {
        self.card["method"] == "perplexity"
    }

    /// Whether both are the same in all but the URL from which their file comes.
    pub fn differs_only_in_host(&self, other: &Self) -> bool {
        let without_host = |info: &Self| {
            let mut info = Self {
                source: None,
                ..info.clone()
            };
            if let Some(card) = info.card.as_object_mut() {
                card.retain(|key, _| key != "url" && key != "revision");
            }
            info
        };
        self.card["url"].is_string() && without_host(self) == without_host(other)
    }

    /// Whether a user would take the two for one dataset: they share their name or their items.
    pub fn is_like(&self, other: &Self) -> bool {
        self.name == other.name || self.sha256 == other.sha256
    }
}

/// Whether a run folder may hold the items' text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum TextPolicy {
    Stored,
    Withheld,
}

/// Hashes items, which must be in the order of their ids.
pub fn content_sha256(items: &[Item]) -> Result<DatasetSha> {
    #[derive(Serialize)]
    struct Content<'a> {
        id: ItemId,
        messages_sha256: FileSha,
        category: Option<&'a str>,
        reference: &'a Reference,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        lengths: &'a [Length],
    }
    let content = items.iter().map(|item| Content {
        id: item.id,
        messages_sha256: item.messages_sha256,
        category: item.category.as_deref(),
        reference: &item.reference,
        lengths: &item.lengths,
    });
    DatasetSha::of_json(&content.collect::<Vec<_>>())
}
