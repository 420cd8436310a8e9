//! Quantizing an artifact, and the checks that come first.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;

use super::overrides::TensorTypes;
use super::{Recipe, build_cache, imatrix};
use crate::artifact::gguf::{DEFAULT_ALIGNMENT, Header, MAX_LAYERS, OVERRIDES_KEY, Value};
use crate::artifact::{Artifact, Contents, naming};
use crate::engine::quantize::{Importance, KeyValue, QUANTIZER, Quantization};
use crate::render::text::listed;
use crate::schema::Origin;
use crate::util::hash::FileSha;
use crate::util::{Reporter, files, hash_cache};

/// Rises whenever a recipe gives other bytes, so that the cache is not used.
const VERSION: u32 = 2;

/// What a lock says of the file that [`quantize`] makes of the same arguments.
pub fn origin(source: &Artifact, recipe: &Recipe, imatrix: Option<&Path>) -> Result<Origin> {
    Ok(Origin::Quantized {
        from: source.locked.sha256,
        to: recipe.types.file.name.to_owned(),
        imatrix_sha256: imatrix.map(hash_cache::sha256).transpose()?,
        calibration: imatrix.and_then(imatrix::calibration),
        overrides: recipe.overrides.clone(),
    })
}

/// `source` quantized by the recipe, cached.
pub fn quantize(
    source: &Artifact,
    recipe: &Recipe,
    imatrix: Option<&Path>,
    reporter: &dyn Reporter,
) -> Result<Artifact> {
    let to = recipe.types.file;
    let origin = origin(source, recipe, imatrix)?;
    let stem = naming::file_stem(&source.locked.facts.model);
    let name = format!(
        "{stem}-{}{}{}.gguf",
        to.name,
        // Two mixes of one type need two names.
        if recipe.overrides.is_empty() {
            String::new()
        } else {
            format!(
                "-mix-{:.6}",
                FileSha::of_json(&recipe.overrides)?.to_string()
            )
        },
        if imatrix.is_some() { "-imatrix" } else { "" }
    );
    let inputs = json!({"origin": origin, "quantizer": QUANTIZER, "version": VERSION});
    let artifact = build_cache::cached(inputs, &name, reporter, |out| {
        quantize_file(&source.path, recipe, imatrix, out, reporter)?;
        source.check_unchanged()
    })?;
    Ok(artifact.with_origin(origin))
}

/// Writes `out` whole or not at all.
pub fn quantize_file(
    input: &Path,
    recipe: &Recipe,
    imatrix: Option<&Path>,
    out: &Path,
    reporter: &dyn Reporter,
) -> Result<()> {
    let to = recipe.types.file;
    let Contents { paths, header } = Contents::read(input)?;
    let importance = imatrix.map(imatrix::read).transpose()?;
    let quantize = || {
        if let Ok(out) = fs::canonicalize(out) {
            let mut inputs = paths.iter().map(|path| path.as_path()).chain(imatrix);
            let is_out = |path| fs::canonicalize(path).is_ok_and(|path| path == out);
            ensure!(
                !inputs.any(is_out),
                "--out would replace an input; choose another name"
            );
            ensure!(
                out.is_file(),
                "--out must name a file, and {} is not one",
                out.display()
            );
        }
        check_weights(&header)?;
        let mut keys = Vec::from_iter(
            recipe
                .described()
                .map(|it| (OVERRIDES_KEY, KeyValue::Text(it))),
        );
        if let Some((path, importance)) = imatrix.zip(importance.as_ref()) {
            check_importance(&header, importance)?;
            warn_of_missing_blocks(&header, importance, reporter);
            keys.extend(imatrix::keys(path, importance)?);
        }
        let job = Quantization {
            input: paths.first().map_or(input, |path| path),
            types: &recipe.types,
            importance: importance.as_ref(),
        };
        let has_overrides = !recipe.overrides.is_empty();
        let planned = has_overrides
            .then(|| TensorTypes::of(&job, &header))
            .transpose()?;
        let spelt_out = planned.as_ref().map(|planned| planned.spelt_out(to));
        let types = spelt_out.as_ref().unwrap_or(job.types);
        files::remove_drafts(files::folder_of(out));
        let (draft, _lock) = files::unlocked_draft_beside(out)
            .with_context(|| format!("cannot write {}", out.display()))?;
        reporter.note(&format!("quantizing to {}", to.name));
        if let Err(error) = (Quantization { types, ..job }).write(keys, draft.path()) {
            return Err(explained(error, draft.path(), out));
        }
        draft.as_file().sync_all()?;
        let written = Header::read(draft.path())?;
        planned
            .iter()
            .try_for_each(|planned| planned.check(&written))?;
        draft
            .persist(out)
            .with_context(|| format!("cannot write {}", out.display()))?;
        Ok(())
    };
    quantize().with_context(|| format!("cannot quantize {} to {}", input.display(), to.name))
}

fn explained(error: anyhow::Error, draft: &Path, out: &Path) -> anyhow::Error {
    if error.to_string().contains("requires an importance matrix") {
        return anyhow!(
            "this type needs an importance matrix for every layer; make one with `burette imatrix`, and give it with --imatrix or the manifest's `imatrix`"
        );
    }
    // The quantizer does not say why a write failed, but the next write fails in the same way.
    let more = File::options()
        .append(true)
        .open(draft)
        .and_then(|mut file| file.write_all(&[0; 1 << 16]));
    let more = more.with_context(|| format!("cannot write {}", out.display()));
    more.err().unwrap_or(error)
}

fn check_weights(header: &Header) -> Result<()> {
    if let Some(tensor) = header
        .tensors
        .iter()
        .find(|tensor| tensor.kind.is_quantized())
    {
        bail!(
            "it is quantized already ({:?} is {}), and the losses would add up; start from the F16, BF16 or F32 file",
            tensor.name,
            tensor.kind
        );
    }
    let layers = header.hyperparameter("block_count").unwrap_or(0);
    ensure!(
        (1..=MAX_LAYERS).contains(&layers),
        "it claims {layers} layers"
    );
    let experts = header.hyperparameter("expert_count").unwrap_or(0);
    let key = format!(
        "{}.expert_used_count",
        header.architecture().unwrap_or_default()
    );
    // A list, with a count for each layer, is left to llama.cpp.
    let used = header.metadata.get(&key).map_or(Some(0), Value::as_number);
    ensure!(
        used.is_none_or(|used| used <= experts && (used > 0 || experts == 0)),
        "its counts of experts contradict each other"
    );
    // The quantizer would copy this key but not follow it.
    let alignment = header
        .number("general.alignment")
        .unwrap_or(DEFAULT_ALIGNMENT);
    ensure!(
        alignment == DEFAULT_ALIGNMENT,
        "llama.cpp's quantizer cannot keep its alignment of {alignment}"
    );
    Ok(())
}

/// llama.cpp passes over entries that name no tensor, so a foreign matrix would do nothing.
fn check_importance(header: &Header, importance: &Importance) -> Result<()> {
    let mut matched = 0;
    for tensor in &header.tensors {
        if let Some(values) = importance.get(&tensor.name) {
            ensure!(
                (values.len() as u64).is_multiple_of(tensor.width),
                "the importance matrix is of another model: it has {} columns for {:?}, not {}",
                values.len(),
                tensor.name,
                tensor.width
            );
            matched += 1;
        }
    }
    ensure!(
        matched == importance.len(),
        "the importance matrix is of another model: {} of its {} entries name no tensor of this one",
        importance.len().saturating_sub(matched),
        importance.len()
    );
    Ok(())
}

/// llama.cpp quantizes a block that has no entry as if there were no matrix.
fn warn_of_missing_blocks(header: &Header, importance: &Importance, reporter: &dyn Reporter) {
    let block_of = |name: &str| {
        name.strip_prefix("blk.")?
            .split('.')
            .next()?
            .parse::<u64>()
            .ok()
    };
    let matrices = header.tensors.iter().filter(|it| it.elements > it.width);
    let mut missing = BTreeSet::from_iter(matrices.filter_map(|tensor| block_of(&tensor.name)));
    for block in importance.keys().filter_map(|name| block_of(name)) {
        missing.remove(&block);
    }
    if !missing.is_empty() {
        let names = Vec::from_iter(missing.iter().map(|block| format!("blk.{block}")));
        reporter.warn(&format!(
            "the importance matrix has no entry for {}, so the weights there are quantized without one; it may be of another model",
            listed(&names)
        ));
    }
}
