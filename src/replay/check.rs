//! The CPU's check of a back end: it computes a sample of attempts again, one sequence at a time.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::margins::is_ruined;
use super::{Gaps, Gauge, RoundingLimit, Sample, replay_response};
use crate::engine::{Backend, Forcer};
use crate::schema::{Attempt, CheckFigures, CpuCheck, Eval, Generation, Item, Method};
use crate::stats::Softmax;

/// Garbage cannot predict real text. So where the CPU fits the text worse by so many nats a token,
/// and does little better than guessing among a thousand tokens, the garbage is the CPU's.
const RUINED_BY_NATS: f64 = 2.0;
const GUESSING_NATS: f64 = 7.0;

/// The CPU reads about so many tokens of an eval, prompts included.
const MOST_TOKENS: usize = 2048;
/// Where the CPU did the eval too, the check takes its time from the job, and reads only this share
/// of the eval's tokens, or as many as this product of tokens and parameters allows.
const SHARE_ON_CPU: f64 = 0.02;
const CHEAP_WORK: u64 = 3_000_000_000;
/// No attempt is begun whose prompt is longer than this, unless the model is small enough.
const LONGEST_PROMPT: usize = 4096;
const HEAVY_WORK: u64 = 40_000_000_000_000;

pub enum Checked {
    /// The outcome is `NotChecked` if every prompt was too long.
    Done(CheckFigures),
    /// The back end is at fault. This says where, and by how much.
    Disagrees(String),
}

/// How one attempt compares.
struct Compared {
    read_tokens: usize,
    gap: f64,
    limit: f64,
    is_ruined: bool,
}

/// `cpu` is the reference back end, and `items` are in the order of their ids.
pub fn check(
    cpu: &dyn Backend,
    eval: &Eval,
    items: &[Item],
    sample: &Sample,
    was_on_gpu: bool,
    should_stop: &dyn Fn() -> bool,
) -> Result<Checked> {
    let began = Instant::now();
    let parameters = eval.artifact.facts.parameters.max(1);
    let mut comparer = Comparer {
        cpu,
        eval,
        forcer: cpu.forcer(&eval.protocol.generation)?,
        longest_prompt: LONGEST_PROMPT.max((HEAVY_WORK / parameters) as usize),
        // A GPU's overflow may come anywhere in an item, and a fault in a CPU's batches shows at once.
        most_tokens: if was_on_gpu { 512 } else { 32 },
    };
    let mut figures = CheckFigures::default();
    let mut disagreement = None;
    for attempt in sample.attempts() {
        ensure!(!should_stop(), "the CPU's check was interrupted");
        let index = items
            .binary_search_by_key(&attempt.item, |item| item.id)
            .ok();
        let item = &items[index.context("an attempt is of no item of its dataset")?];
        let Some(compared) = comparer.compare(item, attempt)? else {
            continue;
        };
        figures.attempts += 1;
        figures.tokens += compared.read_tokens;
        if compared.is_ruined {
            figures.outcome = CpuCheck::BrokenOnCpu;
            disagreement = None;
            break;
        }
        figures.outcome = CpuCheck::Passed;
        figures.largest_gap = figures.largest_gap.max(compared.gap);
        if compared.gap > compared.limit {
            disagreement.get_or_insert(format!(
                "at item {} the two differ by {:.2} nats a token, and rounding explains {:.2}",
                item.id, compared.gap, compared.limit
            ));
        }
        let eval_tokens = (figures.tokens / figures.attempts * sample.offered()) as f64;
        let budget = ((SHARE_ON_CPU * eval_tokens) as u64).max(CHEAP_WORK / parameters);
        // An overflow on the CPU may show only in a further item, and then the back end is not to blame.
        let has_read_enough = match was_on_gpu || disagreement.is_some() {
            true => figures.tokens >= MOST_TOKENS && figures.attempts >= 2,
            false => figures.tokens >= MOST_TOKENS.min(budget as usize),
        };
        if has_read_enough {
            break;
        }
    }
    figures.seconds = began.elapsed().as_secs_f64();
    Ok(disagreement.map_or(Checked::Done(figures), Checked::Disagrees))
}

struct Comparer<'a> {
    cpu: &'a dyn Backend,
    eval: &'a Eval<'a>,
    forcer: Box<dyn Forcer + 'a>,
    longest_prompt: usize,
    /// Only so many tokens after the prompt are compared.
    most_tokens: usize,
}

impl Comparer<'_> {
    /// Returns `None` if the item's prompt is too long.
    fn compare(&mut self, item: &Item, attempt: &Attempt) -> Result<Option<Compared>> {
        if attempt.scored.is_empty() {
            self.response(item, attempt)
        } else {
            self.likelihoods(item, attempt)
        }
    }

    fn response(&mut self, item: &Item, attempt: &Attempt) -> Result<Option<Compared>> {
        let generation = &self.eval.protocol.generation;
        let prompt = self.cpu.prompt(&item.messages, generation)?;
        if prompt.tokens.len() > self.longest_prompt {
            return Ok(None);
        }
        let replayed = replay_response(
            &mut *self.forcer,
            self.cpu.detokenizer()?,
            &Gauge::new(generation, 1.0),
            &prompt,
            attempt,
            self.most_tokens,
        )?;
        Ok(Some(Compared {
            read_tokens: prompt.tokens.len() + attempt.tokens.len().min(self.most_tokens),
            gap: replayed.margins.mean(),
            limit: RoundingLimit::MARGINS.of(self.eval, replayed.margins.tokens as usize),
            is_ruined: replayed.is_ruined,
        }))
    }

    /// Compares the item's least likely continuation, since each would take a pass over the context.
    fn likelihoods(&mut self, item: &Item, attempt: &Attempt) -> Result<Option<Compared>> {
        let tokenized = self.cpu.tokenized(item, &self.eval.protocol.generation)?;
        if tokenized.context.len() > self.longest_prompt {
            return Ok(None);
        }
        let pairs = tokenized.continuations.iter().zip(&attempt.scored);
        let (tokens, stored) = pairs
            .min_by(|(_, a), (_, b)| a.logprob().total_cmp(&b.logprob()))
            .context("an item has nothing to score")?;
        let tokens = &tokens[..tokens.len().min(self.most_tokens)];
        let again = logprobs(&mut *self.forcer, &tokenized.context, tokens)?;
        let gaps = Gaps::between(stored.logprobs.iter().zip(again.iter().flatten()));
        let limit = RoundingLimit::LOGPROBS.of(self.eval, gaps.tokens());
        let is_guessing = |again: &Vec<f32>| {
            let nats = -f64::from(again.iter().sum::<f32>()) / again.len() as f64;
            // An option may rightly be most unlikely, so only a text tells.
            item.options.is_empty() && gaps.bias() > RUINED_BY_NATS + limit && nats > GUESSING_NATS
        };
        Ok(Some(Compared {
            read_tokens: tokenized.context.len() + tokens.len(),
            gap: gaps.mean_size(),
            limit,
            is_ruined: again.as_ref().is_none_or(is_guessing),
        }))
    }
}

/// Scores one sequence alone. Returns `None` if any of the logits are ruined.
pub fn logprobs(
    forcer: &mut dyn Forcer,
    context: &[i32],
    tokens: &[i32],
) -> Result<Option<Vec<f32>>> {
    let mut logprobs = Vec::new();
    forcer.begin(context, tokens)?;
    while let Some(rows) = forcer.next_rows()? {
        for logits in rows {
            let softmax = Softmax::of(logits).filter(|_| !is_ruined(logits));
            match softmax.and_then(|it| it.logprob(tokens[logprobs.len()] as u32)) {
                Some(logprob) => logprobs.push(logprob),
                None => return Ok(None),
            }
        }
    }
    Ok(Some(logprobs))
}

/// Whether the CPU's logits are sound for a whole item and, in a generated eval, for each of these
/// beginnings of a response and the token after it.
pub fn is_finite_on_cpu(
    cpu: &dyn Backend,
    generation: &Generation,
    item: &Item,
    responses: Vec<Vec<i32>>,
) -> Result<bool> {
    let (context, continuations) = if generation.method == Method::Generate {
        let responses = responses.into_iter().chain([Vec::new()]);
        let with_next = responses.map(|tokens| [tokens, vec![0]].concat());
        (
            cpu.prompt(&item.messages, generation)?.tokens,
            with_next.collect(),
        )
    } else {
        let tokenized = cpu.tokenized(item, generation)?;
        (tokenized.context, tokenized.continuations)
    };
    let mut forcer = cpu.forcer(generation)?;
    for tokens in continuations {
        forcer.begin(&context, &tokens)?;
        while let Some(rows) = forcer.next_rows()? {
            if rows.into_iter().any(is_ruined) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
