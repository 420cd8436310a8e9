//! Whether a locked dataset is the built-in one whose name it has, as far as the lock alone tells.

use serde::Deserialize;
use serde_json::{Value, json};

use super::card::Card;
use super::{builtin, find_grader, likelihood};
use crate::schema::{DatasetInfo, Method};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    /// It has a name of its own.
    Own,
    BuiltIn(String),
    /// It has this built-in set's card, and a file that the user gave and no hash pins.
    UnpinnedCopy(String),
    /// It has a built-in set's name, and another file or prompt.
    Imitation,
}

pub fn identity(info: &DatasetInfo) -> Identity {
    let Some((theirs, ours)) = Card::deserialize(&info.card).ok().zip(namesake(info)) else {
        return Identity::Own;
    };
    let name = ours.name().to_owned();
    if !is_made_from(&theirs, ours, info) {
        Identity::Imitation
    } else if theirs.unpinned_copy {
        Identity::UnpinnedCopy(name)
    } else {
        Identity::BuiltIn(name)
    }
}

/// The grader that the dataset's card names, whatever replaced it.
pub fn card_grader(info: &DatasetInfo) -> Option<&'static str> {
    let stated = |key: &str| info.card[key].as_str().map(String::from);
    let name = match identity(info) {
        Identity::BuiltIn(_) | Identity::UnpinnedCopy(_) => namesake(info)?.grader,
        _ => stated("replaced_grader").or_else(|| stated("grader")),
    };
    Some(find_grader(&name?).ok()?.name())
}

fn namesake(info: &DatasetInfo) -> Option<Card> {
    let names = [Some(&*info.name), info.card["name"].as_str()];
    let (card, _) = names
        .into_iter()
        .flatten()
        .find_map(|name| builtin::find(name).ok()?)?;
    Some(card)
}

fn is_made_from(theirs: &Card, mut ours: Card, info: &DatasetInfo) -> bool {
    if theirs.method() != Method::Perplexity {
        likelihood::adapt(&mut ours, theirs.method());
    }
    let has_pins = ours.sha256.is_none_or(|pinned| pinned == info.file_sha256)
        && ours.pipette_sha256 == theirs.pipette_sha256;
    // A lock's card has its defaults filled in, so only what the built-in one states is compared.
    let stated = |card: &Card| {
        json!([
            card.prompt,
            card.system,
            card.answer_form,
            card.layout,
            card.columns
        ])
    };
    // A pinned file is the same from any host.
    has_pins
        && (ours.sha256.is_some() || ours.source() == theirs.source())
        && ours.messages == theirs.messages
        && (ours.system.is_some() || theirs.system.is_none() || theirs.method() == Method::Letter)
        && agrees(&stated(&ours), &stated(theirs))
}

fn agrees(stated: &Value, found: &Value) -> bool {
    match stated {
        Value::Null => true,
        Value::Array(values) => values
            .iter()
            .enumerate()
            .all(|(index, value)| agrees(value, &found[index])),
        Value::Object(fields) => fields.iter().all(|(key, value)| agrees(value, &found[key])),
        // A lock spells a column as the file does.
        Value::String(text) => found
            .as_str()
            .is_some_and(|found| found.eq_ignore_ascii_case(text)),
        other => other == found,
    }
}
