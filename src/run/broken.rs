//! Logits that are not numbers, which are never a model's answer.

use anyhow::{Error, Result};

use super::cpu_check::CheckSetup;
use super::rejected::BackendFault;
use crate::engine::{self, NotFinite};
use crate::replay;
use crate::schema::{Eval, Generation};
use crate::store::{RunFolder, checkpoint, layout};
use crate::util::hash::{ArtifactSha, DatasetSha, ItemId};

#[derive(Debug, thiserror::Error)]
#[error(
    "{name} is broken: its logits at item {item} of {dataset} are not finite, and nothing of that item is stored{cause}"
)]
pub struct Broken {
    pub artifact: ArtifactSha,
    /// The eval's file of attempts.
    pub(super) file: String,
    name: String,
    dataset: String,
    dataset_sha256: DatasetSha,
    generation: Generation,
    item: ItemId,
    /// Sentences to append, once the cause is known.
    cause: String,
}

impl Broken {
    /// Gives a back end's [`NotFinite`] the eval and the item of its request. Other errors stay.
    pub(super) fn name_in<'a>(
        error: Error,
        request: impl FnOnce(usize) -> (Eval<'a>, ItemId),
    ) -> Error {
        let named = error.downcast().map(|NotFinite(index)| request(index));
        named.map_or_else(
            |error| error,
            |(eval, item)| {
                Self {
                    artifact: eval.artifact.sha256,
                    file: layout::attempts(&eval),
                    name: eval.artifact.name.clone(),
                    dataset: eval.dataset.name.clone(),
                    dataset_sha256: eval.dataset.sha256,
                    generation: eval.protocol.generation.clone(),
                    item,
                    cause: String::new(),
                }
                .into()
            },
        )
    }

    /// Finds out whether the file or the back end is to blame for such an error. Other errors stay.
    pub(super) fn with_cause(error: Error, folder: &RunFolder, setup: CheckSetup) -> Error {
        let mut broken = match error.downcast::<Self>() {
            Ok(broken) => broken,
            Err(other) => return other,
        };
        if setup.resolved.servers.contains_key(&broken.artifact) {
            return broken.into();
        }
        let artifact = &setup.resolved.artifacts[&broken.artifact];
        let backend = engine::backend_in_use();
        let on_cpu = engine::has_finite_weights(artifact)
            .then(|| broken.is_finite_on_cpu(folder, setup, backend != "CPU"));
        broken.cause = match on_cpu {
            Some(Ok(true)) => {
                let eval = format!("{} on {}", broken.name, broken.dataset);
                let evidence = format!(
                    "at item {} its logits are not finite, and the CPU's are",
                    broken.item
                );
                return BackendFault::new(&eval, &backend, &evidence).into();
            }
            Some(Err(error)) => format!(
                ". The back end {backend} may be at fault and not the file, but the CPU cannot try that item: {error:#}"
            ),
            Some(Ok(false)) | None => format!(". {}", engine::why_not_finite(artifact)),
        };
        broken.into()
    }

    fn is_finite_on_cpu(
        &self,
        folder: &RunFolder,
        setup: CheckSetup,
        is_beside_gpu: bool,
    ) -> Result<bool> {
        let mut items = setup.resolved.items[&self.dataset_sha256].iter();
        let Some(item) = items.find(|item| item.id == self.item) else {
            return Ok(false);
        };
        let evals = folder.lock.evals()?;
        let eval = evals
            .iter()
            .find(|eval| layout::attempts(eval) == self.file);
        let under_way = eval
            .into_iter()
            .flat_map(|eval| checkpoint::read(&folder.path, eval).into_values());
        let responses = under_way
            .filter(|it| it.item == self.item)
            .map(|it| it.tokens);
        let cpu = setup.checker().reference(self.artifact, is_beside_gpu)?;
        replay::is_finite_on_cpu(&*cpu, &self.generation, item, responses.collect())
    }
}
