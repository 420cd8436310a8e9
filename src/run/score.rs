//! Asking a back end for the likelihoods of one eval's items.

use std::ops::ControlFlow;

use anyhow::Result;

use super::Broken;
use super::baselines::BaselineCache;
use super::plan::Work;
use crate::engine::{Backend, Baseline, Event, ScoreRequest, Sink};
use crate::schema::Eval;

/// The baseline's distributions for about so much text are in memory at once.
const BYTES_AT_ONCE: usize = 128 << 10;

/// `work` is of one eval, and events count their requests in it.
pub fn score(
    backend: &dyn Backend,
    work: &[&Work],
    cache: &BaselineCache,
    sink: Sink,
) -> Result<()> {
    let eval = work[0].group.eval();
    match eval.protocol.generation.baseline {
        None => ask(backend, eval, work, &[], sink),
        Some(_) if eval.protocol.generation.is_reference(eval.artifact.sha256) => {
            score_baseline(backend, eval, work, cache, sink)
        }
        Some(_) => {
            let bytes = |work: &&Work| {
                work.item
                    .lengths
                    .iter()
                    .map(|length| length.bytes)
                    .sum::<usize>()
            };
            let at_once =
                (BYTES_AT_ONCE * work.len() / work.iter().map(bytes).sum::<usize>().max(1)).max(1);
            for (number, part) in work.chunks(at_once).enumerate() {
                let kept: Vec<_> = part
                    .iter()
                    .map(|work| cache.read(work))
                    .collect::<Result<_>>()?;
                let mut flow = ControlFlow::Continue(());
                ask(
                    backend,
                    eval,
                    part,
                    &Vec::from_iter(kept.iter().map(Baseline::Other)),
                    &mut |mut event| {
                        if let Event::Scored(scored) = &mut event {
                            scored.request += number * at_once;
                        }
                        flow = sink(event)?;
                        Ok(flow)
                    },
                )?;
                if flow.is_break() {
                    break;
                }
            }
            Ok(())
        }
    }
}

/// Keeps each item's distributions before the sink hears of it. `eval` is the baseline's.
pub fn score_baseline(
    backend: &dyn Backend,
    eval: &Eval,
    work: &[&Work],
    cache: &BaselineCache,
    sink: Sink,
) -> Result<()> {
    ask(
        backend,
        eval,
        work,
        &vec![Baseline::Itself; work.len()],
        &mut |event| {
            if let Event::Scored(scored) = &event {
                cache.write(work[scored.request], &scored.distributions)?;
            }
            sink(event)
        },
    )
}

fn ask(
    backend: &dyn Backend,
    eval: &Eval,
    work: &[&Work],
    baselines: &[Baseline],
    sink: Sink,
) -> Result<()> {
    let tokenized: Vec<_> = work
        .iter()
        .map(|work| work.tokenized(backend))
        .collect::<Result<_>>()?;
    let baselines = baselines
        .iter()
        .copied()
        .chain(std::iter::repeat(Baseline::None));
    let requests =
        tokenized
            .iter()
            .zip(baselines)
            .zip(work)
            .map(|((tokenized, baseline), work)| ScoreRequest {
                item: work.item,
                tokenized,
                baseline,
            });
    let scored = backend.score(&Vec::from_iter(requests), &eval.protocol.generation, sink);
    scored.map_err(|error| Broken::name_in(error, |index| (*eval, work[index].item.id)))
}
