//! The likelihoods of given continuations. docs/likelihood.md describes the schedule.
//!
//! Slots are only ever copied and cleared whole, which recurrent and sliding-window caches allow.

mod plan;
mod results;

use std::ops::{ControlFlow, Range};

use anyhow::Result;

use self::plan::{Group, Tree};
use self::results::{Results, Target};
use super::memory::Budget;
use super::model::Model;
use super::profile::Work;
use super::slots::{Shape, Slots};
use crate::engine::host::MAX_PARALLEL;
use crate::engine::{Event, ScoreRequest, Sink};
use crate::schema::KvCache;

/// Holds the beginning that a group of requests shares.
const PREFIX_SLOT: usize = 0;

pub fn score(
    model: &Model,
    requests: &[ScoreRequest],
    kv_cache: KvCache,
    sink: Sink,
) -> Result<Work> {
    let batch = model.memory.batch_size;
    let trees = plan::trees(requests, batch);
    let groups = plan::groups(&trees);
    let cells = groups.iter().map(|group| group.cells(batch)).max();
    let Some(slot_ctx) = cells else {
        return Ok(Work::default());
    };
    let budget = Budget::measure(model, kv_cache, Shape { slots: 1, slot_ctx }, true)?;
    let most = (model.parallel as usize)
        .min(budget.unified_slots())
        .min(MAX_PARALLEL as usize - 1);
    let waves: Vec<_> = groups
        .iter()
        .map(|group| group.waves(batch, most))
        .collect();
    let widest = waves
        .iter()
        .flatten()
        .map(|wave| wave.iter().map(Tree::slots).sum())
        .max();
    let shape = Shape {
        slots: 1 + widest.unwrap_or(1),
        slot_ctx,
    };
    let mut scorer = Scorer {
        slots: Slots::unified(model, kv_cache, shape)?,
        results: Results::new(requests),
        fed: 0,
        rows: Vec::new(),
        is_ended: false,
        sink,
    };
    scorer.send(Event::Started(scorer.slots.execution(model)?))?;
    for (group, waves) in groups.iter().zip(waves) {
        scorer.read_prefix(group)?;
        for wave in waves {
            scorer.read_wave(group.prefix, wave)?;
            if scorer.is_ended {
                return Ok(scorer.slots.work);
            }
        }
    }
    Ok(scorer.slots.work)
}

struct Scorer<'a, 's> {
    slots: Slots<'a>,
    results: Results<'a>,
    /// The tokens in the next step, and its rows that have logits.
    fed: usize,
    rows: Vec<(i32, Target)>,
    /// Whether the sink wants no more.
    is_ended: bool,
    sink: Sink<'s>,
}

impl Scorer<'_, '_> {
    fn read_prefix(&mut self, group: &Group) -> Result<()> {
        self.slots.clear(PREFIX_SLOT)?;
        for (position, &token) in group.trees[0].context[..group.prefix].iter().enumerate() {
            self.feed(PREFIX_SLOT, position, token, None)?;
        }
        self.step()
    }

    /// Reads every trunk, copies it for each branch, and reads those.
    fn read_wave(&mut self, prefix: usize, wave: &[Tree]) -> Result<()> {
        let mut free = PREFIX_SLOT + 1;
        let own_slots = |tree: &Tree| {
            free += tree.slots();
            free - tree.slots()..free
        };
        let placed: Vec<(&Tree, Range<usize>)> =
            wave.iter().zip(wave.iter().map(own_slots)).collect();
        for (tree, slots) in &placed {
            if prefix > 0 {
                self.slots.copy(PREFIX_SLOT, slots.start);
            }
            for (position, token) in tree.trunk().enumerate().skip(prefix) {
                let target = (position + 1)
                    .checked_sub(tree.context.len())
                    .map(|index| Target {
                        request: tree.request,
                        continuations: tree.continuations.clone(),
                        index,
                    });
                self.feed(slots.start, position, token, target)?;
            }
        }
        self.step()?;
        for (_, slots) in &placed {
            for slot in slots.clone().skip(1) {
                self.slots.copy(slots.start, slot);
            }
        }
        for (tree, slots) in &placed {
            for ((continuation, tokens), slot) in tree.branches().zip(slots.clone()) {
                for (index, &token) in (tree.shared..).zip(tokens) {
                    let target = Target {
                        request: tree.request,
                        continuations: continuation..continuation + 1,
                        index: index + 1,
                    };
                    self.feed(slot, tree.context.len() + index, token, Some(target))?;
                }
            }
        }
        self.step()?;
        (PREFIX_SLOT + 1..free).try_for_each(|slot| self.slots.clear(slot))
    }

    fn feed(
        &mut self,
        slot: usize,
        position: usize,
        token: i32,
        target: Option<Target>,
    ) -> Result<()> {
        if self.is_ended {
            return Ok(());
        }
        let row = self.slots.feed(slot, position, token, target.is_some())?;
        self.rows.extend(target.map(|target| (row, target)));
        self.fed += 1;
        if self.fed == self.slots.batch_size {
            self.step()
        } else {
            Ok(())
        }
    }

    fn step(&mut self) -> Result<()> {
        if self.fed == 0 {
            return Ok(());
        }
        self.slots.decode()?;
        let rows = self
            .rows
            .drain(..)
            .map(|(row, target)| (self.slots.logits(row), target));
        for scored in self.results.add(rows.collect())? {
            self.send(Event::Scored(scored))?;
        }
        let fed = std::mem::take(&mut self.fed);
        self.send(Event::Tokens(fed as u32))
    }

    fn send(&mut self, event: Event) -> Result<()> {
        self.is_ended = self.is_ended || (self.sink)(event)? == ControlFlow::Break(());
        Ok(())
    }
}
