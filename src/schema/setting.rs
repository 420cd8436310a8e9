//! How a setting is described and checked, whether it comes from a flag, a manifest or a lock.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Extent, Generation, Sources};

const MAX_TEXTS: usize = 16;
const MAX_TEXT_BYTES: usize = 256;
const MAX_PATH_BYTES: usize = 4096;

/// One entry of the declarations in `settings.rs`.
pub struct Setting {
    /// The manifest's key. The flag has `-` for `_`.
    pub key: &'static str,
    pub value_name: &'static str,
    pub help: &'static str,
    pub kind: Kind,
    pub default: fn() -> Value,
}

/// The values that a setting takes. Ranges include both ends.
#[derive(Clone, Copy)]
pub enum Kind {
    Whole(u64, u64),
    Real(f64, f64),
    /// In any letter case, and `true` or `false` for `on` or `off`.
    Word(&'static [&'static str]),
    Date,
    /// Names and values: a table in a manifest, a JSON object in a flag.
    Table,
    Text,
    /// A text or a list of texts in a manifest, and a flag that may be repeated.
    Texts,
}

impl Setting {
    /// Those that a user can give.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [Extent::SETTINGS, Sources::SETTINGS, Generation::SETTINGS]
            .into_iter()
            .flatten()
            .filter(|setting| !Generation::DERIVED.contains(&setting.key))
    }

    pub fn named(key: &str) -> Option<&'static Self> {
        Self::all().find(|setting| setting.key == key)
    }

    /// The value that `text` stands for, or what was expected instead.
    pub fn parse(&self, text: &str) -> Result<Value, String> {
        let value = match self.kind {
            Kind::Whole(min, max) => text
                .parse()
                .ok()
                .filter(|number| (min..=max).contains(number))
                .map(Value::from),
            // Adding 0 turns −0 into 0.
            Kind::Real(min, max) => text
                .parse()
                .ok()
                .filter(|number| (min..=max).contains(number))
                .map(|number: f64| Value::from(number + 0.0)),
            Kind::Word(words) => {
                let word = text
                    .trim()
                    .to_ascii_lowercase()
                    .replace("true", "on")
                    .replace("false", "off");
                words.contains(&&*word).then(|| word.into())
            }
            Kind::Date => {
                let day = text
                    .trim()
                    .replace(['/', '.'], "-")
                    .parse::<jiff::civil::Date>();
                day.ok().map(|day| day.to_string().into())
            }
            Kind::Table => serde_json::from_str(text).ok().filter(Value::is_object),
            Kind::Text => {
                (!text.trim().is_empty() && text.len() <= MAX_PATH_BYTES).then(|| text.into())
            }
            Kind::Texts => {
                let texts: BTreeSet<String> =
                    serde_json::from_str(text).unwrap_or_else(|_| [text.into()].into());
                let fits = |text: &String| (1..=MAX_TEXT_BYTES).contains(&text.len());
                (texts.len() <= MAX_TEXTS && texts.iter().all(fits))
                    .then(|| Value::from_iter(texts))
            }
        };
        value.ok_or_else(|| self.expected())
    }

    /// A value as a person would give it.
    pub fn shown(value: &Value) -> String {
        match value {
            Value::Null => "none".into(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    pub fn expected(&self) -> String {
        match self.kind {
            Kind::Whole(min, max) => format!("expected a whole number from {min} to {max}"),
            Kind::Real(min, max) => format!(
                "expected a number from {min} to {max}, such as {}",
                (self.default)()
            ),
            Kind::Word(words) => format!("expected one of {}", words.join(", ")),
            Kind::Text => format!("expected a text of 1 to {MAX_PATH_BYTES} bytes"),
            Kind::Texts => {
                format!("expected at most {MAX_TEXTS} texts, each of 1 to {MAX_TEXT_BYTES} bytes")
            }
            Kind::Date => "expected a day as year-month-day, such as 2026-01-01".into(),
            Kind::Table => r#"expected names and values, such as {"effort": "low"}"#.into(),
        }
    }

    /// Whether a stored value is one that a flag or a manifest could have given.
    pub fn allows(&self, value: &Value) -> bool {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        self.parse(&text).is_ok()
    }
}

/// The settings that one place gives, each checked by [`Setting::parse`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Settings(pub BTreeMap<&'static str, Value>);

impl Settings {
    /// The artifact that the user names as the baseline.
    pub fn baseline(&self) -> Option<&str> {
        self.0.get("baseline")?.as_str()
    }

    /// These settings with every one that `over` has. Tables are merged.
    pub fn overlaid(&self, over: &Self) -> Self {
        let mut settings = self.clone();
        for (key, value) in &over.0 {
            match (settings.0.get_mut(key), value) {
                (Some(Value::Object(table)), Value::Object(more)) => table.extend(more.clone()),
                _ => _ = settings.0.insert(key, value.clone()),
            }
        }
        settings
    }

    /// The structure that declares `group`, with its defaults where these settings are silent.
    pub(super) fn fill<T: DeserializeOwned>(&self, group: &[Setting]) -> Result<T> {
        let given = group
            .iter()
            .filter_map(|setting| Some((setting.key.to_owned(), self.0.get(setting.key)?.clone())));
        Ok(serde_json::from_value(Value::Object(given.collect()))?)
    }
}

/// Declares a structure of settings: `key: type = default, kind, "VALUE_NAME";` under its help.
///
/// A setting after `later:` is stored and hashed only while it differs from its default, so that
/// adding one changes no earlier hash. Its default must be what earlier releases did.
macro_rules! settings {
    (
        $(#[doc = $doc:literal])*
        $name:ident { $($first:tt)* } later: { $($later:tt)* }
    ) => {
        settings!(@declare $(#[doc = $doc])* $name { $($first)* $($later)* } settings!(@keys $($later)*));
    };
    (@keys $($(#[doc = $help:literal])+ $key:ident: $type:ty = $default:expr, $kind:expr, $value:literal;)*) => {
        &[$(stringify!($key)),*]
    };
    (
        @declare $(#[doc = $doc:literal])*
        $name:ident { $($(#[doc = $help:literal])+ $key:ident: $type:ty = $default:expr, $kind:expr, $value:literal;)* }
        $later:expr
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Debug, PartialEq, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[doc = $help])+ pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }

        impl $name {
            pub const SETTINGS: &[Setting] = &[$(Setting {
                key: stringify!($key),
                value_name: $value,
                help: concat!($($help),+),
                kind: $kind,
                default: || serde_json::json!($name::default().$key),
            },)*];
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let (later, default): (&[&str], _) = ($later, Self::default());
                let mut map = serializer.serialize_map(None)?;
                $(if self.$key != default.$key || !later.contains(&stringify!($key)) {
                    map.serialize_entry(stringify!($key), &self.$key)?;
                })*
                map.end()
            }
        }
    };
}
pub(super) use settings;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    settings! {
        Grown {
            /// Released
            seed: u64 = 0, Kind::Whole(0, 9), "N";
        }
        later: {
            /// Added since
            budget: u64 = 0, Kind::Whole(0, 9), "N";
        }
    }

    #[test]
    fn a_later_setting_is_hashed_only_when_it_is_not_its_default() {
        assert_eq!(json!(Grown::default()), json!({"seed": 0}));
        let set: Grown = Settings([("budget", json!(3))].into())
            .fill(Grown::SETTINGS)
            .unwrap();
        assert_eq!(json!(set), json!({"seed": 0, "budget": 3}));
    }

    #[test]
    fn every_default_is_within_its_range() {
        for setting in Setting::all() {
            let default = (setting.default)();
            assert!(
                default.is_null() || setting.allows(&default),
                "{}",
                setting.key
            );
        }
    }
}
