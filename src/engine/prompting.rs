//! From a conversation to a prompt's tokens, whichever llama.cpp does the tokenizing.

use anyhow::{Context, Result, anyhow, bail, ensure};
use burette_scorers::Start;

use super::Prompt;
use super::template::{Piece, Template};
use crate::schema::{Chat, Generation, Item, Message, Method, Tokenized};

/// What prompts depend on in a vocabulary.
pub struct Vocabulary {
    pub bos: i32,
    pub bos_text: String,
    pub eos_text: String,
    pub add_bos: bool,
    /// The texts of the control and unknown tokens.
    pub control: Vec<String>,
    pub user_defined: Vec<String>,
}

/// Takes a text, and whether special tokens in it are read as such. It adds none.
pub type Tokenize<'a> = &'a dyn Fn(&str, bool) -> Result<Vec<i32>>;

pub struct Prompting {
    /// A model without a usable template can still be run with `chat` off.
    template: Result<Template>,
    /// The text of the tokens that only the template may write.
    special_texts: Vec<String>,
    bos: i32,
    bos_text: String,
    add_bos: bool,
}

impl Prompting {
    pub fn new(source: Option<&str>, vocabulary: &Vocabulary) -> Self {
        let special_texts = special_texts(vocabulary, source.unwrap_or_default());
        let Vocabulary {
            bos_text, eos_text, ..
        } = vocabulary;
        let source = source.context(
            "it has no chat template; run a base model with --chat off, or convert this one again \
             with its template (tokenizer.chat_template)",
        );
        let template = source.and_then(|source| {
            Template::new(source, bos_text, eos_text, &special_texts)
                .context("its chat template cannot be used")
        });
        Self {
            template,
            special_texts,
            bos: vocabulary.bos,
            bos_text: bos_text.clone(),
            add_bos: vocabulary.add_bos,
        }
    }

    pub fn bos(&self) -> Option<i32> {
        self.add_bos.then_some(self.bos)
    }

    pub fn plain(&self, text: &str, tokenize: Tokenize) -> Result<Vec<i32>> {
        Ok(self
            .bos()
            .into_iter()
            .chain(tokenize(text, false)?)
            .collect())
    }

    pub fn prompt(
        &self,
        messages: &[Message],
        generation: &Generation,
        tokenize: Tokenize,
    ) -> Result<Prompt> {
        let mut prompt = match generation.chat {
            Chat::On => self.rendered(messages, generation, tokenize)?,
            Chat::Off => Prompt {
                tokens: self.plain(&plain_text(messages, generation.method), tokenize)?,
                markers: generation.markers().unwrap_or_default(),
                ..Prompt::default()
            },
        };
        if generation.thinking_budget.is_some() {
            let text = prompt.markers.closing_text();
            prompt.closing = tokenize_continuation(&text, &|text| tokenize(text, true))?;
        }
        Ok(prompt)
    }

    fn rendered(
        &self,
        messages: &[Message],
        generation: &Generation,
        tokenize: Tokenize,
    ) -> Result<Prompt> {
        let template = self
            .template
            .as_ref()
            .map_err(|error| anyhow!("{error:#}"))?;
        let rendered = template.render(messages, generation)?;
        let segments = segments(&rendered.pieces, &self.special_texts);
        let mut tokens = tokenize(&segments[0], true)?;
        for segment in &segments[1..] {
            tokens.extend(tokenize_continuation(segment, &|text| {
                tokenize(text, true)
            })?);
        }

        let leading = tokens
            .iter()
            .take_while(|&&token| token == self.bos)
            .count();
        tokens.drain(..leading.saturating_sub(1));
        let written = leading > 0 || segments[0].trim_start().starts_with(&self.bos_text);
        if self.add_bos && !written {
            tokens.insert(0, self.bos);
        }
        ensure!(!tokens.is_empty(), "the chat template made an empty prompt");
        Ok(Prompt {
            tokens,
            start: rendered.start,
            markers: rendered.markers,
            closing: Vec::new(),
            would_think: generation.method != Method::Generate
                && template.would_think(messages, generation)?,
        })
    }

    /// An item's question and each of its options, split as lm-evaluation-harness splits them.
    #[cfg_attr(not(feature = "engine"), expect(dead_code))]
    pub fn options(
        &self,
        item: &Item,
        generation: &Generation,
        tokenize: Tokenize,
    ) -> Result<Tokenized> {
        let (context, continuations): (_, Result<Vec<_>>);
        if generation.chat == Chat::On {
            let prompt = self.prompt(&item.messages, generation, tokenize)?;
            ensure!(
                prompt.start == Start::Answer,
                "the chat template opens the model's thinking, where no option belongs; give --thinking off"
            );
            context = prompt.tokens;
            continuations = item
                .options
                .iter()
                .map(|option| tokenize_continuation(option, &|text| tokenize(text, false)))
                .collect();
        } else {
            // Space at the end of the question belongs to the option. A token that spans the join
            // counts as the question's.
            let question = plain_text(&item.messages, generation.method);
            context = self.plain(question.trim_end(), tokenize)?;
            let option = |option: &String| {
                let whole = self.plain(
                    &format!("{question}{}{option}", delimiter(&question)),
                    tokenize,
                )?;
                Ok(whole.get(context.len()..).unwrap_or_default().to_vec())
            };
            continuations = item.options.iter().map(option).collect();
        }
        let continuations = continuations?;
        ensure!(!context.is_empty(), "the question has no token");
        if let Some(index) = continuations.iter().position(Vec::is_empty) {
            bail!(
                "option {} has no token of its own after the question",
                index + 1
            );
        }
        Ok(Tokenized {
            context,
            continuations,
        })
    }
}

/// A conversation without a chat template. A generated answer has a line of its own, unless it follows a colon.
pub fn plain_text(messages: &[Message], method: Method) -> String {
    let (mut text, mut has_answers) = (String::new(), false);
    let after_question = |text: &str| match delimiter(text) {
        " " if method == Method::Generate && !text.ends_with(':') => "\n",
        delimiter => delimiter,
    };
    for message in messages {
        has_answers |= message.role == "assistant";
        text += match &*message.role {
            _ if text.is_empty() => "",
            "assistant" => after_question(&text),
            _ => "\n\n",
        };
        text += &message.content;
    }
    if has_answers && after_question(&text) == "\n" {
        text.push('\n');
    }
    text
}

pub fn delimiter(question: &str) -> &'static str {
    if question.ends_with(char::is_whitespace) {
        ""
    } else {
        " "
    }
}

/// SentencePiece puts a space before a text. A line break in front takes that space, and
/// both are dropped again.
pub fn tokenize_continuation(
    text: &str,
    tokenize: &dyn Fn(&str) -> Result<Vec<i32>>,
) -> Result<Vec<i32>> {
    let led = tokenize(&format!("\n{text}"))?;
    let rest = led.strip_prefix(tokenize("\n")?.as_slice());
    rest.map_or_else(|| tokenize(text), |rest| Ok(rest.to_vec()))
}

/// Control tokens, and the user-defined ones that are markers. Other user-defined tokens, such as
/// runs of spaces and HTML tags, are how the model has always read that text.
fn special_texts(vocabulary: &Vocabulary, template: &str) -> Vec<String> {
    let markers = vocabulary.user_defined.iter().filter(|text| {
        text.starts_with(['<', '['])
            && (template.contains(*text)
                || text.contains(['|', '｜'])
                || text.to_lowercase().contains("think"))
    });
    let special = vocabulary.control.iter().chain(markers);
    special
        .filter(|text| text.chars().count() > 1)
        .cloned()
        .collect()
}

/// The prompt, cut in the middle of each special token's text that came from an item, so that
/// no segment holds it whole. Turning special tokens off would not do: llama.cpp matches
/// user-defined ones regardless.
fn segments(pieces: &[Piece], special_texts: &[String]) -> Vec<String> {
    let mut segments = Vec::new();
    let mut open = String::new();
    for piece in pieces {
        match piece {
            Piece::Template(text) => open.push_str(text),
            Piece::Text(text) => {
                // Tokenizers mostly part punctuation from a word anyway.
                let word = text.find(char::is_alphanumeric).unwrap_or(0);
                let holds_special =
                    |part: &str| special_texts.iter().any(|special| part.contains(special));
                let everywhere =
                    word == 0 || holds_special(&text[..word]) || holds_special(&text[word..]);
                for (index, character) in text.char_indices() {
                    if index > 0 && (everywhere || index == word) {
                        segments.push(std::mem::take(&mut open));
                    }
                    open.push(character);
                }
            }
        }
    }
    segments.push(open);
    segments
}
