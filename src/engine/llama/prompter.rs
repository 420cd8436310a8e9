//! Text to tokens and back.

use anyhow::{Result, ensure};
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token_type::LlamaTokenAttr;

use super::model::{load_vocabulary, trained_context};
use crate::artifact::Artifact;
use crate::dataset::Tokenizer;
use crate::engine::prompting::{Prompting, Vocabulary};
use crate::engine::{Detokenizer, Prompt};
use crate::schema::{Generation, Item, Message, Tokenized};
use crate::util::hash::FileSha;

/// An artifact's tokenizer and chat template, without its weights.
pub struct Prompter {
    model: LlamaModel,
    prompting: Prompting,
}

impl Prompter {
    pub fn open(artifact: &Artifact) -> Result<Self> {
        let model = load_vocabulary(&artifact.path)?;
        let template = model.chat_template(None).ok();
        let template = template
            .as_ref()
            .map(|source| source.as_c_str().to_string_lossy());
        let prompting = Prompting::new(template.as_deref(), &vocabulary(&model));
        Ok(Self { model, prompting })
    }

    pub fn prompt(&self, messages: &[Message], generation: &Generation) -> Result<Prompt> {
        self.prompting
            .prompt(messages, generation, &|text, special| {
                self.tokenize(text, special)
            })
    }

    pub fn tokenized(&self, item: &Item, generation: &Generation) -> Result<Tokenized> {
        let count = item
            .tokenized
            .as_ref()
            .map_or(item.options.len(), |given| given.continuations.len());
        ensure!(count > 0, "it has nothing to score");
        let Some(given) = &item.tokenized else {
            return self.prompting.options(item, generation, &|text, special| {
                self.tokenize(text, special)
            });
        };
        for tokens in given.continuations.iter().chain([&given.context]) {
            ensure!(!tokens.is_empty(), "a part of it has no token");
            check_tokens(&self.model, tokens)?;
        }
        Ok(given.clone())
    }

    fn tokenize(&self, text: &str, parse_special: bool) -> Result<Vec<i32>> {
        let tokens = self
            .model
            .vocab()
            .tokenize(text.as_bytes(), false, parse_special);
        Ok(tokens.into_iter().map(|token| token.0).collect())
    }

    /// The length that the model was trained for.
    pub fn trained_context(&self) -> u32 {
        trained_context(&self.model)
    }
}

impl Tokenizer for Prompter {
    fn tokens(&self, text: &str) -> Result<Vec<i32>> {
        self.prompting
            .plain(text, &|text, special| self.tokenize(text, special))
    }

    fn bos(&self) -> Option<i32> {
        self.prompting.bos()
    }

    fn bytes(&self, tokens: &[i32]) -> Vec<u8> {
        let vocab = self.model.vocab();
        tokens
            .iter()
            .flat_map(|&token| vocab.token_to_piece(LlamaToken(token), true, None))
            .collect()
    }
}

impl Detokenizer for Prompter {
    fn text(&self, tokens: &[i32]) -> Result<String> {
        check_tokens(&self.model, tokens)?;
        let vocab = self.model.vocab();
        let ended = tokens
            .last()
            .is_some_and(|&last| vocab.is_eog(LlamaToken(last)));
        let bytes = self.bytes(&tokens[..tokens.len() - usize::from(ended)]);
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn ends_generation(&self, token: i32) -> bool {
        self.model.vocab().is_eog(LlamaToken(token))
    }

    fn vocabulary_sha256(&self) -> Result<FileSha> {
        let texts = self
            .model
            .vocab()
            .tokens()
            .map(|token| token_text(&self.model, token));
        FileSha::of_json(&texts.collect::<Vec<_>>())
    }
}

/// llama.cpp aborts on an id that it does not know.
pub(super) fn check_tokens(model: &LlamaModel, tokens: &[i32]) -> Result<()> {
    let count = model.n_vocab();
    for token in tokens {
        ensure!(
            (0..count).contains(token),
            "token {token} is not among the artifact's {count} tokens"
        );
    }
    Ok(())
}

/// Empty for a token that the vocabulary lacks.
fn token_text(model: &LlamaModel, token: LlamaToken) -> String {
    let vocab = model.vocab();
    let text = (0..vocab.n_tokens())
        .contains(&token.0)
        .then(|| vocab.text(token))
        .flatten();
    text.map(|text| text.to_string_lossy().into_owned())
        .unwrap_or_default()
}

fn vocabulary(model: &LlamaModel) -> Vocabulary {
    let vocab = model.vocab();
    let texts = |kinds| {
        let tokens = vocab.tokens();
        let tokens = tokens.filter(|&token| vocab.attr(token).intersects(kinds));
        tokens.map(|token| token_text(model, token)).collect()
    };
    Vocabulary {
        bos: vocab.bos().0,
        bos_text: token_text(model, vocab.bos()),
        eos_text: token_text(model, vocab.eos()),
        add_bos: vocab.should_add_bos(),
        control: texts(LlamaTokenAttr::Control | LlamaTokenAttr::Unknown),
        user_defined: texts(LlamaTokenAttr::UserDefined.into()),
    }
}
