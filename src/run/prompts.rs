//! Seeing that every prompt can be made and fits, so that no run fails halfway for that.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::Resolved;
use super::plan::Work;
use crate::engine::{Backend, EngineOptions, Prompt};
use crate::schema::{Chat, Tokenized};
use crate::util::Reporter;

/// How many prompts that do not fit are listed.
const LISTED: usize = 5;

/// `work` is one artifact's.
pub fn check(
    resolved: &Resolved,
    work: &[Work],
    options: &EngineOptions,
    reporter: &dyn Reporter,
) -> Result<()> {
    let artifact = work[0].group.eval().artifact;
    let name = resolved.artifacts[&artifact.sha256].path.display();
    let backend = resolved.backend(artifact.sha256, options, reporter)?;
    let trained = backend.trained_context() as usize;
    let (mut too_long, mut cramped) = (Vec::new(), BTreeSet::new());
    for work in work {
        let eval = work.group.eval();
        let (context, max_tokens) = (
            eval.protocol.generation.context as usize,
            eval.protocol.generation.max_tokens as usize,
        );
        let item = |length| {
            format!(
                "item {} of {} has {length} tokens",
                work.item.id, eval.dataset.name
            )
        };
        let beyond_training = |length| {
            format!(
                "{}, and the model was trained for a context of {trained}; leave the item out",
                item(length)
            )
        };
        if !eval.protocol.is_generated() {
            let length = work.tokenized(&*backend)?.length();
            refuse_options_for_thinking(work, &*backend)?;
            if length > trained {
                too_long.push(beyond_training(length));
            } else if length > context {
                too_long.push(format!(
                    "{}, which is over the context of {context}; raise `context`",
                    item(length)
                ));
            }
            continue;
        }
        let length = work.prompt(&*backend)?.tokens.len();
        if length >= trained {
            too_long.push(beyond_training(length));
        } else if length + max_tokens > context {
            too_long.push(format!(
                    "{}, which with max_tokens {max_tokens} is over the context of {context}; raise `context` to {} or lower `max_tokens`",
                    item(length), length + max_tokens
                ));
        } else if length + max_tokens > trained {
            cramped.insert(eval.dataset.name.as_str());
        }
    }
    ensure!(
        too_long.is_empty(),
        "{} of the prompts do not fit for {name}, and none is ever cut:\n  {}",
        too_long.len(),
        too_long[..too_long.len().min(LISTED)].join("\n  ")
    );
    if !cramped.is_empty() {
        reporter.warn(&format!(
                "{name} was trained for {trained} tokens, so attempts at {} end there, before max_tokens",
                Vec::from_iter(cramped).join(", ")
            ));
    }
    Ok(())
}

/// An option's likelihood means nothing at the place where the model would begin to think.
fn refuse_options_for_thinking(work: &Work, backend: &dyn Backend) -> Result<()> {
    let eval = work.group.eval();
    ensure!(
        eval.protocol.generation.chat == Chat::Off || !work.prompt(backend)?.would_think,
        "cannot score the options of {eval}: after its chat template's prompt the model would think, where no option belongs; give --thinking off, or --chat off if the template has no such switch"
    );
    Ok(())
}

impl Work<'_> {
    pub fn prompt(&self, backend: &dyn Backend) -> Result<Prompt> {
        let eval = self.group.eval();
        let prompt = backend.prompt(&self.item.messages, &eval.protocol.generation);
        prompt.with_context(|| format!("cannot make the prompts of {eval}"))
    }

    pub fn tokenized(&self, backend: &dyn Backend) -> Result<Tokenized> {
        let eval = self.group.eval();
        let tokenized = backend.tokenized(self.item, &eval.protocol.generation);
        tokenized.with_context(|| format!("cannot score item {} of {eval}", self.item.id))
    }
}
