//! Renders a GGUF's Jinja chat template as transformers does.

mod jinja;
mod json;
mod markers;
mod mask;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use burette_scorers::Start;
use jiff::civil::Date;
use minijinja::value::{Serde, Value};

use self::jinja::Jinja;
use self::mask::{Mask, SpecialTexts};
use crate::schema::{Generation, Markers, Message, Thinking};

/// The variables by which templates switch thinking, the commonest first.
pub const SWITCHES: [&str; 2] = ["enable_thinking", "thinking"];

/// The other variables that Burette sets.
const RESERVED: [&str; 6] = [
    "messages",
    "add_generation_prompt",
    "bos_token",
    "eos_token",
    "strftime_now",
    "raise_exception",
];

/// A stretch of a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Special tokens in here are meant as such.
    Template(String),
    /// A special token's text that came from a message, and stays text.
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendered {
    /// Joined, these are the prompt. None is empty.
    pub pieces: Vec<Piece>,
    pub start: Start,
    pub markers: Markers,
}

pub struct Template {
    jinja: Jinja,
    bos_text: String,
    eos_text: String,
    special_texts: SpecialTexts,
}

/// How a template takes a message's content.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Text,
    /// As multimodal templates do.
    Parts,
}

impl Content {
    fn of(self, messages: &[Message]) -> Value {
        let in_parts = |message: &Message| {
            let part = serde_json::json!({"type": "text", "text": message.content});
            serde_json::json!({"role": message.role, "content": [part]})
        };
        match self {
            Self::Text => Serde(messages).into(),
            Self::Parts => Serde(Vec::from_iter(messages.iter().map(in_parts))).into(),
        }
    }
}

type Variables<'a> = BTreeMap<&'a str, Value>;

impl Template {
    /// `special_texts` are the texts of the vocabulary's special tokens.
    pub fn new(
        source: &str,
        bos_text: &str,
        eos_text: &str,
        special_texts: &[String],
    ) -> Result<Self> {
        Ok(Self {
            jinja: Jinja::new(source)?,
            bos_text: bos_text.into(),
            eos_text: eos_text.into(),
            special_texts: SpecialTexts::new(special_texts)?,
        })
    }

    /// The prompt that asks for the assistant's answer to `messages`.
    pub fn render(&self, messages: &[Message], generation: &Generation) -> Result<Rendered> {
        let as_text = self.render_as(Content::Text, messages, generation);
        as_text.or_else(|error| {
            self.render_as(Content::Parts, messages, generation)
                .or(Err(error))
        })
    }

    /// Whether the model is to think before it answers this prompt, although the prompt may not
    /// open the thinking itself.
    pub fn would_think(&self, messages: &[Message], generation: &Generation) -> Result<bool> {
        let own = self.render(messages, generation)?;
        let switched_off = Generation {
            thinking: Thinking::Off,
            ..generation.clone()
        };
        if let Ok(off) = self.render(messages, &switched_off) {
            return Ok(own.start == Start::Thinking || own.pieces != off.pieces);
        }
        // With no switch, gpt-oss always opens a channel, and other templates ask for the markers in their system prompt.
        let written = String::from_iter(own.pieces.iter().map(|piece| match piece {
            Piece::Template(text) => &**text,
            Piece::Text(_) => "",
        }));
        let Markers { open, close, .. } = &own.markers;
        let is_in_item = messages.iter().any(|it| it.content.contains(open));
        let asks = own.markers.is_harmony() || written.contains(open) && !is_in_item;
        Ok(own.start == Start::Thinking || asks && !written.trim_end().ends_with(close.trim_end()))
    }

    fn render_as(
        &self,
        content: Content,
        messages: &[Message],
        generation: &Generation,
    ) -> Result<Rendered> {
        let mut variables = self.variables(generation)?;
        let arguments = serde_json::to_string(&generation.template_args)?;
        let fixed = [
            self.jinja.source(),
            &arguments,
            &self.bos_text,
            &self.eos_text,
        ];
        let (mask, mut messages) = Mask::hide(&self.special_texts, messages, &fixed)?;
        variables.insert("messages", content.of(&messages));
        let prompt = match generation.thinking {
            Thinking::Native => self.jinja.render(&variables)?,
            Thinking::Auto => match self.render_switched(&mut variables, true)? {
                Some(prompt) => prompt,
                None => self.jinja.render(&variables)?,
            },
            mode => {
                let prompt = self.render_switched(&mut variables, mode == Thinking::On)?;
                let ignored =
                    "the chat template ignores the switch and writes the same prompt either way";
                prompt
                    .with_context(|| format!("thinking is `{mode}`, but {ignored}; use `native`"))?
            }
        };

        // An item may quote the template's own ending, so the last message's end is marked.
        let last = messages.last_mut().context("an item has no message")?;
        last.content.push(mask.sign());
        variables.insert("messages", content.of(&messages));
        let marked = self.jinja.render(&variables)?;
        let (_, ending) = marked
            .rsplit_once(mask.sign())
            .context("the chat template leaves the last message out of the prompt")?;
        ensure!(
            content == Content::Text || !ending.starts_with(['"', '\'']),
            "the chat template writes the list of parts itself"
        );
        let markers = generation.markers().unwrap_or_else(|| {
            markers::find(self.jinja.source(), ending, || {
                messages.push(Message {
                    role: "assistant".into(),
                    content: format!("{}Yes", mask.sign()),
                });
                variables.insert("messages", content.of(&messages));
                variables.insert("add_generation_prompt", false.into());
                let answered = self.jinja.render(&variables).ok()?;
                answered.rsplit(mask.sign()).nth(1).map(String::from)
            })
        });
        let is_opened = !markers.open.is_empty()
            && ending.trim_end().ends_with(markers.open.trim_end())
            && !ending.trim_end().ends_with(markers.close.trim_end());
        Ok(Rendered {
            pieces: mask.reveal(&prompt)?,
            start: if is_opened {
                Start::Thinking
            } else {
                Start::after(ending)
            },
            markers,
        })
    }

    fn variables<'a>(&self, generation: &'a Generation) -> Result<Variables<'a>> {
        let date: Date = generation
            .date
            .parse()
            .with_context(|| format!("the date `{}` is not YYYY-MM-DD", generation.date))?;
        let mut variables = Variables::from([
            ("add_generation_prompt", true.into()),
            ("bos_token", self.bos_text.as_str().into()),
            ("eos_token", self.eos_text.as_str().into()),
            ("strftime_now", jinja::strftime_now(date)),
            ("tools", ().into()),
            ("documents", ().into()),
        ]);
        for (name, value) in &generation.template_args {
            ensure!(
                !SWITCHES.contains(&name.as_str()),
                "`{name}` cannot be a template argument; set `thinking` to `on` or `off` instead"
            );
            ensure!(
                !RESERVED.contains(&name.as_str()),
                "`{name}` cannot be a template argument, because Burette sets it"
            );
            variables.insert(name, Serde(value).into());
        }
        Ok(variables)
    }

    /// Sets the first switch that changes this very prompt. Some templates heed theirs only in
    /// some conversations, and a row must not claim a mode that the model never saw.
    fn render_switched(&self, variables: &mut Variables, on: bool) -> Result<Option<String>> {
        for switch in SWITCHES {
            variables.insert(switch, (!on).into());
            // A template that refuses the other mode has heeded the switch too.
            let opposite = self.jinja.render(variables).ok();
            variables.insert(switch, on.into());
            let prompt = self.jinja.render(variables)?;
            if opposite.as_ref() != Some(&prompt) {
                return Ok(Some(prompt));
            }
            variables.remove(switch);
        }
        Ok(None)
    }
}
