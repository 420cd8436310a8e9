//! A pinned artifact that an earlier run has scored: what that run knows of it stands in for its file.

use std::path::Path;

use anyhow::Result;

use crate::artifact::{Artifact, naming, sampling};
use crate::dataset::{Dataset, Text};
use crate::manifest::{ArtifactEntry, ArtifactSource};
use crate::schema::{Eval, Origin, Settings};
use crate::store::RunFolder;
use crate::util::hash::{ArtifactSha, DatasetSha};

#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    /// The folder that is written, if it has a lock.
    pub own: Option<&'a RunFolder>,
    pub reused: &'a [RunFolder],
}

impl<'a> Earlier<'a> {
    pub fn folders(self) -> impl Iterator<Item = &'a RunFolder> {
        self.own.into_iter().chain(self.reused)
    }

    /// `None` for an entry that is not pinned, was not scored, or whose file is there.
    pub fn artifact(self, entry: &ArtifactEntry) -> Result<Option<Artifact>> {
        let source = entry.source()?;
        let found = self.folders().find_map(|folder| {
            let locked = folder
                .lock
                .artifacts
                .iter()
                .find(|locked| Some(locked.sha256) == entry.sha256 && locked.states_facts())?;
            let path = folder
                .local()
                .artifacts
                .remove(&locked.sha256)
                .unwrap_or_else(|| locked.name.clone().into());
            is_stand_in_for(&source, &locked.origin).then(|| Artifact {
                path,
                locked: locked.clone(),
            })
        });
        let Some(mut artifact) = found else {
            return Ok(None);
        };
        artifact.locked.label = entry.label.as_ref().map(|label| label.trim().into());
        naming::check_label(&artifact.locked)?;
        Ok(Some(artifact))
    }

    /// The artifact that the folder's own lock has from this origin, with the path that it had.
    pub fn with_origin(self, origin: &Origin) -> Option<Artifact> {
        let folder = self.own?;
        let locked = folder
            .lock
            .artifacts
            .iter()
            .find(|it| it.origin == *origin)?;
        Some(Artifact {
            path: folder
                .local()
                .artifacts
                .remove(&locked.sha256)
                .unwrap_or_default(),
            locked: locked.clone(),
        })
    }

    fn evals(self, artifact: ArtifactSha) -> impl Iterator<Item = (&'a RunFolder, Eval<'a>)> {
        let all = self.folders().flat_map(|folder| {
            folder
                .lock
                .evals()
                .unwrap_or_default()
                .into_iter()
                .map(move |eval| (folder, eval))
        });
        all.filter(move |(_, eval)| eval.artifact.sha256 == artifact)
    }

    /// The sampler that the artifact's file gave for this dataset.
    pub fn sampler(
        self,
        artifact: ArtifactSha,
        dataset: DatasetSha,
        given: &Settings,
    ) -> Option<Settings> {
        let thinking = given.generation().ok()?.thinking;
        let (_, eval) = self.evals(artifact).find(|(_, eval)| {
            eval.dataset.sha256 == dataset && eval.protocol.generation.thinking == thinking
        })?;
        Some(sampling::of_generation(&eval.protocol.generation, given))
    }

    /// The context under which the artifact's likelihoods of this dataset were scored.
    pub fn context(self, artifact: ArtifactSha, dataset: DatasetSha) -> Option<u32> {
        let mut evals = self.evals(artifact).map(|(_, eval)| eval);
        let eval = evals.find(|it| it.dataset.sha256 == dataset && !it.protocol.is_generated())?;
        Some(eval.protocol.generation.context)
    }

    /// The text, as the artifact's tokenizer cut it.
    pub fn windows(
        self,
        artifact: ArtifactSha,
        text: &Text,
        window: u32,
    ) -> Result<Option<Dataset>> {
        let found = self.evals(artifact).find(|(_, eval)| {
            text.is_cut_into(eval.dataset) && eval.protocol.generation.window == window
        });
        found
            .map(|(folder, eval)| text.as_stored(eval.dataset, folder.items(eval.dataset)?, window))
            .transpose()
    }
}

fn is_stand_in_for(source: &ArtifactSource, origin: &Origin) -> bool {
    match (source, origin) {
        (ArtifactSource::Local(path), _) => !path.exists() && !is_glob(path),
        (
            ArtifactSource::Huggingface {
                repo,
                revision,
                path,
            },
            Origin::Huggingface {
                repo: was_repo,
                revision: commit,
                path: was_path,
            },
        ) => {
            (*repo, *path) == (was_repo, was_path)
                && (*revision == "main" || commit.starts_with(revision))
        }
        (ArtifactSource::Converted(_), Origin::Converted { .. })
        | (ArtifactSource::Quantized { .. }, Origin::Quantized { .. }) => true,
        _ => false,
    }
}

fn is_glob(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().contains(['*', '?']))
}
