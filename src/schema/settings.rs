//! Every setting of a protocol. Its flag, manifest key, default, range and help follow from here.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::{Display, EnumString, VariantNames};

use super::Kind::{Date, Real, Table, Text, Texts, Whole, Word};
use super::Markers;
use super::setting::{Setting, Settings, settings};
use crate::util::hash::ArtifactSha;

/// JSON, and so a hash, holds whole numbers exactly up to here.
const MAX_SEED: u64 = (1 << 53) - 1;
const MAX_TOKENS: u64 = 1 << 20;
const MAX_COUNT: u64 = u32::MAX as u64;
/// The tokens that the default context leaves for a prompt.
const PROMPT_TOKENS: u32 = 8192;

settings! {
    /// The settings that decide which attempts an eval takes.
    Extent {
        /// Score only N items: the first in the order of their ids, a fixed pseudo-random sample
        limit: Option<u32> = None, Whole(1, MAX_COUNT), "N";
        /// Attempts at each item
        repeats: u32 = 1, Whole(1, 10_000), "K";
    }
    later: {}
}

settings! {
    /// The settings that say where others come from. A lock holds only the values that they give.
    Sources {
        /// Take each sampler setting that is not given from Burette's defaults, or from the GGUF's general.sampling keys (model)
        sampler: SamplerSource = SamplerSource::Default, Word(SamplerSource::VARIANTS), "SOURCE";
    }
    later: {}
}

settings! {
    /// The settings that decide what an artifact writes.
    Generation {
        /// Tell the chat template to think or not to, leave it to the template (native), or turn it on where there is a switch (auto)
        thinking: Thinking = Thinking::Native, Word(Thinking::VARIANTS), "MODE";
        /// Further variables of the chat template, as a JSON object
        template_args: BTreeMap<String, Value> = BTreeMap::new(), Table, "JSON";
        /// The day that the chat template sees as today
        date: String = "2026-01-01".into(), Date, "YYYY-MM-DD";
        /// The sampler's temperature; 0 is greedy
        temperature: f64 = 0.6, Real(0.0, 100.0), "T";
        /// Sample from the K likeliest tokens; 0 keeps every token
        top_k: u32 = 40, Whole(0, MAX_COUNT), "K";
        /// Sample from the likeliest tokens that add up to this probability
        top_p: f64 = 0.95, Real(0.0, 1.0), "P";
        /// Drop the tokens with less than this share of the likeliest one's probability
        min_p: f64 = 0.05, Real(0.0, 1.0), "P";
        /// The sampler's seed
        seed: u64 = 0, Whole(0, MAX_SEED), "S";
        /// The most tokens of a response
        max_tokens: u32 = 8192, Whole(1, MAX_TOKENS), "N";
        /// The most tokens of a prompt and its response together [default: --max-tokens + 8192]
        context: u32 = 8192 + PROMPT_TOKENS, Whole(1, MAX_TOKENS + PROMPT_TOKENS as u64), "N";
        /// The KV cache type
        kv_cache: KvCache = KvCache::F16, Word(KvCache::VARIANTS), "TYPE";
        /// Stop an attempt that repeats itself
        loop_stop: LoopStop = LoopStop::Off, Word(LoopStop::VARIANTS), "SWITCH";
    }
    later: {
        /// Generate answers, score each option's text (cloze) or letter, or score a text
        method: Method = Method::Generate, Word(Method::VARIANTS), "METHOD";
        /// Put this many worked examples before each item
        shots: u32 = 0, Whole(0, 256), "N";
        /// Use the chat template [default: on to generate, otherwise off]
        chat: Chat = Chat::On, Word(Chat::VARIANTS), "SWITCH";
        /// End a response before this text, in which \n is a line break; may be repeated
        stop: Vec<String> = Vec::new(), Texts, "TEXT";
        /// The tokens of each window of a perplexity eval
        window: u32 = 512, Whole(8, MAX_TOKENS), "N";
        /// The artifact that a perplexity eval's KL divergence and a gate are measured against
        baseline: Option<ArtifactSha> = None, Text, "ARTIFACT";
        /// The KV cache type with which the baseline's distributions are computed, where it is not `kv_cache`
        baseline_kv_cache: Option<KvCache> = None, Word(KvCache::VARIANTS), "TYPE";
        /// Divide the logit of each recent token by this, or multiply it if it is negative
        repeat_penalty: f64 = 1.0, Real(0.01, 100.0), "X";
        /// Take this from the logit of each recent token
        presence_penalty: f64 = 0.0, Real(-100.0, 100.0), "X";
        /// Take this from a token's logit for each time that it is among the recent ones
        frequency_penalty: f64 = 0.0, Real(-100.0, 100.0), "X";
        /// How many of the last tokens, those of the prompt too, are recent for the penalties
        repeat_last_n: u32 = 64, Whole(0, MAX_TOKENS), "N";
        /// Close the thinking once a response has this many tokens, and let the model answer
        thinking_budget: Option<u32> = None, Whole(0, MAX_TOKENS), "N";
        /// The text that opens the thinking [default: the chat template's]
        thinking_open: Option<String> = None, Text, "TEXT";
        /// The text that closes the thinking [default: the chat template's]
        thinking_close: Option<String> = None, Text, "TEXT";
    }
}

impl Settings {
    pub fn extent(&self) -> Result<Extent> {
        self.fill(Extent::SETTINGS)
    }

    pub fn sources(&self) -> Result<Sources> {
        self.fill(Sources::SETTINGS)
    }

    /// Settings that the method does not read keep their defaults, so that they split no protocol.
    /// The baseline is left for the caller, who knows the artifacts.
    pub fn generation(&self) -> Result<Generation> {
        let mut given = self.clone();
        given.0.remove("baseline");
        let stated: Generation = given.fill(Generation::SETTINGS)?;
        let chat = match stated.method {
            Method::Generate => stated.chat,
            Method::Cloze | Method::Letter if given.0.contains_key("chat") => stated.chat,
            _ => Chat::Off,
        };
        given
            .0
            .retain(|key, _| is_read(key, stated.method, chat, stated.shots));
        let mut generation = Generation {
            chat,
            ..given.fill(Generation::SETTINGS)?
        };
        if generation.method != Method::Generate {
            generation.temperature = 0.0;
            let Generation {
                window, context, ..
            } = generation;
            ensure!(
                generation.method != Method::Perplexity || window <= context,
                "the window of {window} tokens is longer than the context of {context}; lower `window` or raise `context`"
            );
            return Ok(generation);
        }
        ensure!(
            chat == Chat::On || matches!(stated.thinking, Thinking::Native | Thinking::Auto),
            "thinking is switched by the chat template, and `chat` is off; leave out one of the two"
        );
        if chat == Chat::Off && generation.shots > 0 && !given.0.contains_key("stop") {
            // A base model would go on to write further examples.
            generation.stop = vec!["\n\n".into()];
        }
        if !given.0.contains_key("context") {
            generation.context = generation.max_tokens + PROMPT_TOKENS;
        }
        let Generation {
            context,
            max_tokens,
            ..
        } = generation;
        ensure!(
            context > max_tokens,
            "context ({context}) leaves no room for a prompt beside max_tokens ({max_tokens}); raise the one or lower the other"
        );
        if generation.thinking == Thinking::Off {
            generation.thinking_budget = None;
        }
        generation.check_thinking()?;
        Ok(generation)
    }
}

fn is_read(key: &str, method: Method, chat: Chat, shots: u32) -> bool {
    match key {
        "method" | "context" | "kv_cache" => true,
        "window" => method == Method::Perplexity,
        _ if method == Method::Perplexity => false,
        "shots" => true,
        "seed" => method == Method::Generate || shots > 0,
        "thinking" | "template_args" | "date" => chat == Chat::On,
        _ => method == Method::Generate,
    }
}

impl Generation {
    /// The one KV cache type of every KL divergence's reference, so that a cache's loss shows too.
    const REFERENCE_KV_CACHE: KvCache = KvCache::F16;

    /// The settings that Burette derives. No flag or manifest gives them.
    pub const DERIVED: [&str; 1] = ["baseline_kv_cache"];

    pub fn set_baseline(&mut self, baseline: ArtifactSha) {
        self.baseline = Some(baseline);
        self.baseline_kv_cache = Some(Self::REFERENCE_KV_CACHE).filter(|&it| it != self.kv_cache);
    }

    /// The settings under which the baseline's distributions are computed.
    pub fn of_reference(&self) -> Self {
        Self {
            kv_cache: self.baseline_kv_cache.unwrap_or(self.kv_cache),
            baseline_kv_cache: None,
            ..self.clone()
        }
    }

    /// Whether this artifact's eval is the very reference of the KL divergence.
    pub fn is_reference(&self, artifact: ArtifactSha) -> bool {
        self.baseline == Some(artifact) && self.baseline_kv_cache.is_none()
    }

    /// Whether the KL divergence is from a baseline with the same quantized cache, as Burette 0.1.0
    /// measured it, and so leaves out what that cache loses.
    pub fn kl_hides_cache(&self) -> bool {
        self.baseline.is_some() && matches!(self.of_reference().kv_cache, KvCache::Q8 | KvCache::Q4)
    }

    /// Says why a setting has no effect on such an eval. Returns `None` if it has one, or if the
    /// eval runs as if it had this value anyway.
    pub fn why_ignores(&self, key: &str, value: &Value) -> Option<String> {
        let is_in_effect = match key {
            // The baseline is also what `run` compares with.
            "baseline" | "limit" => true,
            "chat" => *value == json!(self.chat),
            "thinking" if value != "on" => true,
            "repeats" if value == 1 => true,
            "temperature" if value == 0.0 => true,
            "shots" if value == 0 => true,
            _ => is_read(key, self.method, self.chat, self.shots),
        };
        let with_chat = is_read(key, self.method, Chat::On, self.shots);
        (!is_in_effect).then(|| match with_chat && key != "chat" {
            true => "`chat` is off for it".into(),
            false => format!("the method `{}` does not read it", self.method),
        })
    }

    fn check_thinking(&self) -> Result<()> {
        if let Some(budget) = self.thinking_budget {
            ensure!(
                budget < self.max_tokens,
                "thinking_budget ({budget}) leaves no room for an answer in max_tokens ({}), which counts the thinking too; lower the one or raise the other",
                self.max_tokens
            );
        }
        ensure!(
            self.thinking_open.is_none()
                || self.thinking_close.is_some() && self.thinking_close != self.thinking_open,
            "thinking_open needs a thinking_close, with another text"
        );
        Ok(())
    }

    pub fn has_penalties(&self) -> bool {
        (
            self.repeat_penalty,
            self.presence_penalty,
            self.frequency_penalty,
        ) != (1.0, 0.0, 0.0)
    }

    /// The thinking markers that the user gives.
    pub fn markers(&self) -> Option<Markers> {
        let open = self.thinking_open.as_deref().unwrap_or_default();
        Some(Markers::new((open, self.thinking_close.as_deref()?)))
    }

    /// Where the first stop text begins in `text`, if one ends after its first `searched` bytes.
    pub fn stop_in(&self, text: &[u8], searched: usize) -> Option<usize> {
        let found = self.stop.iter().filter_map(|stop| {
            let from = (searched + 1).saturating_sub(stop.len());
            let mut places = text.get(from..)?.windows(stop.len().max(1));
            Some(from + places.position(|place| place == stop.as_bytes())?)
        });
        found.min()
    }

    /// The key of a stored setting that no manifest could have given.
    pub fn out_of_range(&self) -> Option<&'static str> {
        let stored = json!(self);
        let mut settings = Self::SETTINGS.iter();
        let wrong = settings.find(|setting| {
            stored
                .get(setting.key)
                .is_some_and(|value| !setting.allows(value))
        });
        wrong.map(|setting| setting.key)
    }
}

/// Declares an enum that is one word in manifests, flags and stored files.
macro_rules! words {
    ($name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, Display, EnumString, VariantNames)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[strum(ascii_case_insensitive)]
        pub enum $name {
            $(#[serde(rename = $word)] #[strum(serialize = $word)] $variant),+
        }
    };
}

words! { Thinking { On = "on", Off = "off", Native = "native", Auto = "auto" } }
words! { KvCache { F16 = "f16", Bf16 = "bf16", F32 = "f32", Q8 = "q8_0", Q4 = "q4_0" } }
words! { LoopStop { Off = "off", On = "on" } }
words! { Chat { On = "on", Off = "off" } }
words! { Method { Generate = "generate", Cloze = "cloze", Letter = "letter", Perplexity = "perplexity" } }
words! { SamplerSource { Default = "default", Model = "model" } }
