//! An item, and the hashes that name it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use burette_scorers::Reference;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::FormatVersion;
use crate::util::hash::{DatasetSha, FileSha, ItemId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Message {
    pub role: String,
    pub content: String,
}

/// One item, as a run folder stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub format_version: FormatVersion,
    pub id: ItemId,
    /// The hash of `messages`, `options` and `tokenized`, which stands for them where they are withheld.
    pub messages_sha256: FileSha,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    pub reference: Reference,
    /// Empty only in the stored items of a dataset whose text is withheld.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
    /// How many pairs of `messages`, after a system message, are shots. They do not enter the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shots: Option<u32>,
    /// The texts that `cloze` and `letter` score.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// The tokens that `perplexity` scores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokenized: Option<Tokenized>,
    /// Of each option or continuation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lengths: Vec<Length>,
    /// Counts the items before it that it repeats, where a card keeps duplicates. It enters the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<u32>,
    /// The publisher's id. Neither it nor `columns` enters the dataset's hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_id: Option<String>,
    /// Its row as the file has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<Columns>,
}

/// A JSON object, kept as text: that takes a tenth of the memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Columns(pub Box<RawValue>);

impl PartialEq for Columns {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

pub fn columns_sha256(items: &[Item]) -> Result<FileSha> {
    let each = items
        .iter()
        .map(|item| FileSha::of_json(&item.source_columns()));
    FileSha::of_json(&each.collect::<Result<Vec<_>>>()?)
}

/// Tokens to read, and the continuations of them whose likelihood is wanted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokenized {
    pub context: Vec<i32>,
    pub continuations: Vec<Vec<i32>>,
}

impl Tokenized {
    /// The tokens of the context and the longest continuation.
    pub fn length(&self) -> usize {
        self.context.len() + self.continuations.iter().map(Vec::len).max().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Length {
    pub characters: usize,
    pub bytes: usize,
}

impl Length {
    pub fn of(text: &[u8]) -> Self {
        Self {
            characters: String::from_utf8_lossy(text).chars().count(),
            bytes: text.len(),
        }
    }
}

/// Each dataset's items, in the order of their ids.
pub type Items = BTreeMap<DatasetSha, Vec<Item>>;

impl Item {
    pub fn new(
        messages: Vec<Message>,
        options: Vec<String>,
        reference: Reference,
        category: Option<String>,
    ) -> Result<Self> {
        let mut item = Self {
            format_version: FormatVersion,
            id: ItemId([0; 6]),
            messages_sha256: FileSha([0; 32]),
            category,
            reference,
            messages,
            shots: None,
            lengths: Self::lengths_of(&options),
            options,
            tokenized: None,
            copy: None,
            source_id: None,
            columns: None,
        };
        (item.id, item.messages_sha256) = item.hashes()?;
        Ok(item)
    }

    /// The item at `index` of a tokenized dataset. Its id begins with the index, so that a limit
    /// takes a text's first windows, as llama-perplexity's `--chunks` does.
    pub fn of_tokens(
        index: usize,
        messages: Vec<Message>,
        tokenized: Tokenized,
        lengths: Vec<Length>,
    ) -> Result<Self> {
        let [0, a, b, c] = u32::try_from(index)?.to_be_bytes() else {
            anyhow::bail!("there are too many windows");
        };
        let mut item = Self {
            id: ItemId([a, b, c, 0, 0, 0]),
            tokenized: Some(tokenized),
            lengths,
            ..Self::new(messages, Vec::new(), Reference::default(), None)?
        };
        (item.id, item.messages_sha256) = item.hashes()?;
        Ok(item)
    }

    pub fn lengths_of(options: &[String]) -> Vec<Length> {
        options
            .iter()
            .map(|option| Length::of(option.as_bytes()))
            .collect()
    }

    /// Puts pairs of a user's and an assistant's message before the item's own.
    pub fn add_shots(&mut self, turns: Vec<Message>) -> Result<()> {
        let start = self.first_turn();
        self.shots = Some(u32::try_from(turns.len() / 2)?);
        self.messages.splice(start..start, turns);
        (self.id, self.messages_sha256) = self.hashes()?;
        Ok(())
    }

    /// Removes all that `messages_sha256` stands for, and the row that it came from.
    pub fn withhold_text(&mut self) {
        self.messages.clear();
        self.options.clear();
        self.tokenized = None;
        self.columns = None;
    }

    pub fn source_columns(&self) -> Map<String, Value> {
        let parsed = self
            .columns
            .as_ref()
            .and_then(|columns| serde_json::from_str(columns.0.get()).ok());
        parsed.unwrap_or_default()
    }

    /// The id and the `messages_sha256` that its text gives. A single message has Pipette's id.
    pub fn hashes(&self) -> Result<(ItemId, FileSha)> {
        let whole = FileSha::of_json(&self.text_with(&self.messages))?;
        let (system, turns) = self.messages.split_at(self.first_turn());
        let own = turns.get(2 * self.shots.unwrap_or(0) as usize..);
        let own = [system, own.context("it has more shots than messages")?].concat();
        let id = match &own[..] {
            _ if self.tokenized.is_some() => {
                let ([a, b, c, ..], [d, e, f, ..]) = (self.id.0, whole.0);
                ItemId([a, b, c, d, e, f])
            }
            [only] if self.options.is_empty() => ItemId::of_bytes(only.content.as_bytes()),
            _ => ItemId::of_json(&self.text_with(&own))?,
        };
        let id = self
            .copy
            .map_or(Ok(id), |copy| ItemId::of_json(&json!([id, copy])))?;
        Ok((id, whole))
    }

    fn first_turn(&self) -> usize {
        usize::from(
            self.messages
                .first()
                .is_some_and(|first| first.role == "system"),
        )
    }

    fn text_with(&self, messages: &[Message]) -> Value {
        match &self.tokenized {
            Some(tokenized) => json!({"messages": messages, "tokenized": tokenized}),
            None if self.options.is_empty() => json!(messages),
            None => json!({"messages": messages, "options": self.options}),
        }
    }
}
