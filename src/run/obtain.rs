//! An `[[artifact]]` entry to its artifacts: found, downloaded or made.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::stored_artifact::Earlier;
use crate::artifact::{Artifact, naming};
use crate::engine::{self, Server};
use crate::manifest::{ArtifactEntry, ArtifactSource, WithSettings};
use crate::prepare::{self, Recipe};
use crate::schema::{LockedArtifact, Origin};
use crate::util::Reporter;
use crate::util::hash::ArtifactSha;

/// A manifest's artifacts, each entry's obtained when it is first needed.
pub struct Obtainer<'m> {
    entries: &'m [WithSettings<ArtifactEntry>],
    named: BTreeMap<&'m str, Vec<Artifact>>,
    earlier: Earlier<'m>,
    reporter: &'m dyn Reporter,
}

impl<'m> Obtainer<'m> {
    pub fn new(
        entries: &'m [WithSettings<ArtifactEntry>],
        earlier: Earlier<'m>,
        reporter: &'m dyn Reporter,
    ) -> Self {
        Self {
            entries,
            named: BTreeMap::new(),
            earlier,
            reporter,
        }
    }

    pub fn get(&mut self, entry: &'m ArtifactEntry) -> Result<Vec<Artifact>> {
        let name = entry.name.as_deref();
        if let Some(known) = name.and_then(|name| self.named.get(name)) {
            return Ok(known.clone());
        }
        // A manifest's `from` names only an entry above its own, so this ends.
        let above = self
            .entries
            .iter()
            .map(|other| &other.own)
            .take_while(|other| !std::ptr::eq(*other, entry));
        for source in above.filter(|other| entry.from.is_some() && other.name == entry.from) {
            self.get(source)?;
        }
        let artifacts = artifacts(entry, &self.named, self.earlier, self.reporter)?;
        self.named
            .extend(name.map(|name| (name, artifacts.clone())));
        Ok(artifacts)
    }
}

fn artifacts(
    entry: &ArtifactEntry,
    named: &BTreeMap<&str, Vec<Artifact>>,
    earlier: Earlier,
    reporter: &dyn Reporter,
) -> Result<Vec<Artifact>> {
    let mut artifacts = match entry.source()? {
        ArtifactSource::Local(pattern) => Artifact::find(pattern, reporter)?,
        ArtifactSource::Huggingface {
            repo,
            revision,
            path,
        } => vec![prepare::download(repo, revision, path, reporter)?],
        ArtifactSource::Converted(checkpoint) => vec![prepare::convert(
            &checkpoint,
            entry.to.unwrap_or_default(),
            reporter,
        )?],
        ArtifactSource::Quantized { from, to } => {
            let sources = named
                .get(from)
                .with_context(|| format!("no artifact has name = {from:?}"))?;
            let each = sources
                .iter()
                .map(|source| quantized(entry, source, to, earlier, reporter));
            each.collect::<Result<Vec<_>>>()?.concat()
        }
        ArtifactSource::Served(url) => vec![served(url, entry.served_model.as_deref())?],
    };
    match (entry.sha256, &artifacts[..]) {
        (None, _) => {}
        (Some(pinned), [artifact]) => ensure!(
            artifact.locked.sha256 == pinned,
            "{} has the SHA-256 {}, but the manifest pins {pinned}; get the pinned file, or change `sha256`{}",
            artifact.path.display(),
            artifact.locked.sha256,
            why_bytes_differ(&artifact.locked.origin)
        ),
        (Some(pinned), _) => bail!(
            "sha256 = \"{pinned}\" pins one artifact, but its entry names {}; give each an entry",
            artifacts.len()
        ),
    }
    if let Some(label) = &entry.label {
        let [Artifact { locked, .. }] = &mut artifacts[..] else {
            bail!(
                "label = {label:?} is for one artifact, but its entry names {}; give each an entry",
                artifacts.len()
            );
        };
        locked.label = Some(label.trim().into());
        naming::check_label(locked)?;
    }
    Ok(artifacts)
}

pub fn server(entry: &ArtifactEntry) -> Option<Server> {
    Some(match entry.url() {
        Some(url) => Server::Url {
            url: url.into(),
            model: entry.served_model.clone(),
        },
        None => Server::Binary(entry.server.as_ref()?.into()),
    })
}

fn quantized(
    entry: &ArtifactEntry,
    source: &Artifact,
    quants: &[String],
    earlier: Earlier,
    reporter: &dyn Reporter,
) -> Result<Vec<Artifact>> {
    // A misspelt type must not wait for an importance matrix.
    let recipes = quants
        .iter()
        .map(|quant| Recipe::new(quant, entry.overrides()));
    let recipes: Vec<_> = recipes.collect::<Result<_>>()?;
    let imatrix = match &entry.calibration {
        Some(text) => Some(prepare::imatrix(source, text, reporter)?),
        None => entry.imatrix.clone(),
    };
    let quantize = |recipe| {
        let origin = prepare::origin(source, recipe, imatrix.as_deref())?;
        let scored = earlier.with_origin(&origin);
        // A folder keeps the very file that it scored, for as long as that file is there.
        if let Some(scored) = &scored
            && entry
                .sha256
                .is_none_or(|pinned| pinned == scored.locked.sha256)
            && let Ok(kept) = Artifact::open(&scored.path)
            && kept.locked.sha256 == scored.locked.sha256
        {
            return Ok(kept.with_origin(origin));
        }
        let made = prepare::quantize(source, recipe, imatrix.as_deref(), reporter)?;
        if let Some(scored) = scored.filter(|it| it.locked.sha256 != made.locked.sha256) {
            reporter.warn(&format!(
                "{} had to be made again, and has other bytes than the file that this folder scored ({}, not {}), so it is scored afresh{}",
                made.locked.name,
                made.locked.sha256.short(),
                scored.locked.sha256.short(),
                why_bytes_differ(&origin)
            ));
        }
        Ok(made)
    };
    recipes.iter().map(quantize).collect()
}

/// Returns a sentence to append, if Burette 0.1.0 made other bytes from such a recipe.
fn why_bytes_differ(origin: &Origin) -> &'static str {
    match origin {
        Origin::Quantized {
            imatrix_sha256,
            overrides,
            ..
        } if imatrix_sha256.is_some() || !overrides.is_empty() => {
            ". Since Burette 0.2.0, a file names its importance matrix, and an override changes only the tensors that it names"
        }
        _ => "",
    }
}

/// Its hash is that of a JSON object, and so of no GGUF.
fn served(url: &str, name: Option<&str>) -> Result<Artifact> {
    let name = name.map_or_else(|| engine::only_model(url), |name| Ok(name.into()))?;
    let sha256 = ArtifactSha::of_json(&json!({"served_model": name}))?;
    // Many servers name a model by its path, which is not for a lock.
    let short = name
        .rsplit(['/', '\\'])
        .find(|part| !part.is_empty())
        .unwrap_or("served");
    Ok(Artifact {
        locked: LockedArtifact::unseen(sha256, short.into(), short.into(), Origin::Served),
        path: name.into(),
    })
}
