//! One artifact's attempts that are under way, written out often enough that a kill loses little.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::plan::{Group, Work};
use super::writer::FolderWriter;
use crate::engine::Sampled;
use crate::schema::{Checkpoint, ExecutionKind, FormatVersion};
use crate::store::checkpoint::{self, Checkpoints};

/// The pause between two writes doubles up to the longest, so that even a short job gets on.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Unfinished<'a> {
    writer: &'a FolderWriter<'a>,
    kind: ExecutionKind,
    /// By the file of attempts.
    evals: BTreeMap<&'a str, OfEval<'a>>,
    started: Instant,
    due: Instant,
}

struct OfEval<'a> {
    group: &'a Group<'a>,
    checkpoints: Checkpoints,
    has_changed: bool,
}

impl<'a> Unfinished<'a> {
    /// Takes up the checkpoints of `work`.
    pub fn load(writer: &'a FolderWriter, kind: ExecutionKind, work: &[Work<'a>]) -> Self {
        let mut evals = BTreeMap::new();
        for work in work.chunk_by(|a, b| a.group.file == b.group.file) {
            let group = work[0].group;
            let mut found = checkpoint::read(&writer.folder.path, group.eval());
            let keys = work
                .iter()
                .flat_map(|work| work.attempts.iter().map(|&attempt| (work.item.id, attempt)));
            let own = keys.filter_map(|key| found.remove_entry(&key));
            let checkpoints = own.filter(|(_, found)| found.kind == kind).collect();
            evals.insert(
                &*group.file,
                OfEval {
                    group,
                    checkpoints,
                    has_changed: false,
                },
            );
        }
        let all = || evals.values().flat_map(|eval| eval.checkpoints.values());
        if all().count() > 0 {
            writer.reporter.note(&format!(
                "{} unfinished attempts go on from their {} tokens.",
                all().count(),
                all().map(|found| found.tokens.len()).sum::<usize>()
            ));
        }
        let started = Instant::now();
        Self {
            writer,
            kind,
            evals,
            started,
            due: started + FIRST_PAUSE,
        }
    }

    pub fn tokens(&self, work: &Work, attempt: u32) -> Option<&[i32]> {
        let checkpoints = &self.evals.get(&*work.group.file)?.checkpoints;
        Some(&checkpoints.get(&(work.item.id, attempt))?.tokens)
    }

    pub fn of_group(&self, group: &Group) -> impl Iterator<Item = &Checkpoint> {
        let eval = self.evals.get(&*group.file).into_iter();
        eval.flat_map(|eval| eval.checkpoints.values())
    }

    /// Forgets the group's tokens, at the next write on disk too.
    pub fn discard(&mut self, group: &Group) {
        if let Some(eval) = self.evals.get_mut(&*group.file) {
            eval.checkpoints.clear();
            eval.has_changed = true;
        }
    }

    pub fn extend(&mut self, work: &Work, sampled: &Sampled) {
        let (item, attempt, kind) = (work.item.id, sampled.attempt, self.kind);
        let Some(checkpoints) = self.changing(work) else {
            return;
        };
        let checkpoint = checkpoints.entry((item, attempt)).or_insert(Checkpoint {
            format_version: FormatVersion,
            item,
            attempt,
            kind,
            tokens: Vec::new(),
        });
        checkpoint.tokens.truncate(sampled.position);
        checkpoint.tokens.push(sampled.token);
    }

    pub fn remove(&mut self, work: &Work, attempt: u32) {
        if let Some(checkpoints) = self.changing(work) {
            checkpoints.remove(&(work.item.id, attempt));
        }
    }

    fn changing(&mut self, work: &Work) -> Option<&mut Checkpoints> {
        let eval = self.evals.get_mut(&*work.group.file)?;
        eval.has_changed = true;
        Some(&mut eval.checkpoints)
    }

    pub fn write_if_due(&mut self) -> Result<()> {
        if Instant::now() < self.due {
            Ok(())
        } else {
            self.write()
        }
    }

    pub fn write(&mut self) -> Result<()> {
        let FolderWriter { folder, name, .. } = self.writer;
        for eval in self.evals.values_mut().filter(|eval| eval.has_changed) {
            checkpoint::write(&folder.path, eval.group.eval(), name, &eval.checkpoints)?;
            eval.has_changed = false;
        }
        self.due = Instant::now() + self.started.elapsed().clamp(FIRST_PAUSE, LONGEST_PAUSE);
        Ok(())
    }
}
