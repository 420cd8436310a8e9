//! Quality rows in the formats in which people publish them.

pub mod attempts;
pub mod eee;
pub mod hub;
pub mod model_card;

use anyhow::{Result, ensure};

use super::scores;
use crate::artifact::find_artifact;
use crate::dataset::{self, Identity};
use crate::schema::{Chat, CpuCheck, Eval, Method, Metric, QualityRow};
use crate::store::{FolderState, RunFolder};
use crate::util::Reporter;

/// A row, and the eval that it is of.
pub struct ExportRow<'a> {
    row: QualityRow,
    eval: Eval<'a>,
    /// The settings in which other rows of its dataset differ.
    differing: Option<String>,
}

/// The folder's rows, or those of one artifact.
pub fn entries<'a>(
    folder: &'a RunFolder,
    artifact: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<Vec<ExportRow<'a>>> {
    let path = folder.path.display();
    let wanted = artifact
        .map(|name| find_artifact(&folder.lock.artifacts, name))
        .transpose()?;
    let mut scored = folder.scored()?;
    scored.retain(|(eval, _)| wanted.is_none_or(|wanted| wanted.sha256 == eval.artifact.sha256));
    ensure!(
        !scored.is_empty(),
        "{path} has no row to export; see `burette status`"
    );
    if folder.state != FolderState::Finished {
        reporter.warn(&format!("{path} is not finished, so rows may be missing"));
    }
    if let Some(warning) = scores::truncation_warning(scored.iter().map(|(_, row)| row)) {
        reporter.warn(&warning);
    }
    let differing = folder.lock.differing_settings();
    let entries = scored.into_iter().map(|(eval, row)| ExportRow {
        differing: differing
            .get(&(&*eval.dataset.name, eval.protocol_sha256))
            .cloned(),
        row,
        eval,
    });
    Ok(entries.collect())
}

impl ExportRow<'_> {
    /// `name`, changed so that a leaderboard cannot take anything but a full score for one.
    fn marked(&self, name: &str) -> String {
        let Self { row, eval, .. } = self;
        let mut name = name.to_owned();
        if self.is_imitation() {
            name += "_own";
        }
        if self.other_grader().is_some() {
            name += &format!("_{}", row.grader);
        }
        if row.partial {
            name += &format!("_partial_{}", row.items);
        } else if row.items < eval.dataset.items {
            name += &format!("_subset_{}", row.items);
        }
        name + if row.imported { "_imported" } else { "" }
    }

    /// What keeps the row from being a full score that Burette measured, if anything.
    fn caveat(&self) -> Option<String> {
        let Self { row, eval, .. } = self;
        let extent = format!("{} of {} items", row.items, eval.dataset.items);
        let mut caveats = Vec::new();
        if row.partial {
            caveats.push(format!("partial, stopped early after {extent}"));
        } else if row.items < eval.dataset.items {
            caveats.push(format!("subset of {extent}"));
        }
        caveats
            .extend((row.skipped_rows > 0).then(|| format!("{} rows skipped", row.skipped_rows)));
        caveats.extend(
            self.is_imitation()
                .then(|| "not the built-in set of this name".into()),
        );
        caveats.extend(
            self.other_grader()
                .map(|own| format!("grader {}, not {own}", row.grader)),
        );
        caveats.extend(row.imported.then(|| "imported answers".into()));
        caveats.extend((row.cpu_check == CpuCheck::BrokenOnCpu).then(|| "broken on a CPU".into()));
        caveats.extend(
            row.weights_unseen
                .then(|| "from a server whose weights were not seen".into()),
        );
        (!caveats.is_empty()).then(|| caveats.join("; "))
    }

    fn is_imitation(&self) -> bool {
        dataset::identity(self.eval.dataset) == Identity::Imitation
    }

    /// The card's grader, if the row has another.
    fn other_grader(&self) -> Option<&str> {
        dataset::card_grader(self.eval.dataset)
            .filter(|own| self.eval.protocol.is_generated() && *own != self.row.grader)
    }

    /// The dataset's Hugging Face repository and revision, if its card names one and may.
    fn hub_dataset(&self) -> Option<(&str, &str)> {
        let card = &self.eval.dataset.card;
        card["repo"]
            .as_str()
            .zip(card["revision"].as_str())
            .filter(|_| !self.is_imitation())
    }

    fn is_lower_better(&self) -> bool {
        Metric(&self.row.metric).is_lower_better()
    }

    fn settings(&self) -> String {
        let protocol = self.eval.protocol;
        let grader = format!(
            "grader {} version {}",
            protocol.grader, protocol.grader_version
        );
        if self.row.imported {
            return format!("repeats {}, {grader}", protocol.repeats);
        }
        let generation = &protocol.generation;
        let shots = format!("{} shots, chat {}", generation.shots, generation.chat);
        match generation.method {
            Method::Generate => format!(
                "repeats {}, temperature {}, at most {}, thinking {}, {}{grader}",
                protocol.repeats,
                generation.temperature,
                match self.row.context_limit {
                    Some(context) =>
                        format!("{context} tokens with the prompt, which is the model's context"),
                    None => format!("{} tokens", generation.max_tokens),
                },
                match generation.thinking_budget {
                    Some(budget) =>
                        format!("{} with a budget of {budget} tokens", generation.thinking),
                    None => generation.thinking.to_string(),
                },
                if generation.shots > 0 || generation.chat == Chat::Off {
                    shots + ", "
                } else {
                    String::new()
                }
            ),
            Method::Cloze | Method::Letter => format!("method {}, {shots}", generation.method),
            Method::Perplexity => format!(
                "windows of {} tokens, of which the second half is scored",
                generation.window
            ),
        }
    }
}
