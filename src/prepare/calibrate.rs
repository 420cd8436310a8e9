//! Making an importance matrix from a text, in llama-imatrix's format.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::imatrix::{FILE_SHA256, TEXT_SHA256};
use crate::artifact::Artifact;
use crate::artifact::gguf::{self, NewTensor, TensorType, Value};
use crate::dataset::{Dataset, DatasetRequest, Source};
use crate::engine::quantize::ImportanceSums;
use crate::engine::{self, EngineOptions};
use crate::util::{CacheEntry, Reporter, files, hash_cache};

pub const DEFAULT_WINDOW: u32 = 512;

pub struct CalibrationText<'a> {
    /// Whatever a perplexity eval takes as its dataset.
    pub text: &'a str,
    pub window: u32,
    /// The most windows to read.
    pub limit: Option<usize>,
}

/// The importance matrix of `source` on the whole of `text`, cached.
pub fn imatrix(source: &Artifact, text: &str, reporter: &dyn Reporter) -> Result<PathBuf> {
    let text = CalibrationText {
        text,
        window: DEFAULT_WINDOW,
        limit: None,
    };
    let windows = text.windows(source, reporter)?;
    let entry = CacheEntry {
        kind: "imatrices",
        inputs: json!([
            source.locked.sha256,
            windows.info.name,
            windows.info.sha256,
            windows.info.file_sha256,
            engine::arithmetic()?
        ]),
        file_name: "imatrix.gguf",
        hash: hash_cache::sha256,
    };
    entry.get_or_make(reporter, |path| {
        write(source, &windows, &EngineOptions::default(), path, reporter)
    })
}

/// Writes `out` whole or not at all.
pub fn imatrix_file(
    model: &Path,
    text: &CalibrationText,
    options: &EngineOptions,
    out: &Path,
    reporter: &dyn Reporter,
) -> Result<()> {
    ensure!(
        !out.exists() || super::imatrix::read(out).is_ok(),
        "{} exists and is no importance matrix; give --out another name",
        out.display()
    );
    let source = Artifact::open(model)?;
    write(
        &source,
        &text.windows(&source, reporter)?,
        options,
        out,
        reporter,
    )
}

impl CalibrationText<'_> {
    fn windows(&self, source: &Artifact, reporter: &dyn Reporter) -> Result<Dataset> {
        let request = DatasetRequest {
            dataset: self.text.into(),
            ..DatasetRequest::default()
        };
        let text = Source::open(&request, reporter)?.text(reporter)?;
        let backend = engine::built_in(source, &EngineOptions::default(), reporter)?;
        let window = self.window.min(backend.trained_context());
        let mut windows = text.windows(window, backend.detokenizer()?)?;
        windows.items.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(windows)
    }
}

fn write(
    source: &Artifact,
    text: &Dataset,
    options: &EngineOptions,
    out: &Path,
    reporter: &dyn Reporter,
) -> Result<()> {
    let windows = text.items.iter().filter_map(|item| item.tokenized.as_ref());
    let windows = Vec::from_iter(
        windows.map(|window| [&window.context[..], &window.continuations[0]].concat()),
    );
    let progress = reporter.progress("the importance matrix", windows.len() as u64, "windows");
    let sums = engine::importance_sums(source, &windows, options, &|done| {
        progress.update(done as u64, &"");
        Ok(())
    });
    let sums = sums.with_context(|| {
        format!(
            "cannot make an importance matrix of {}",
            source.path.display()
        )
    })?;
    source.check_unchanged()?;
    check(&sums, source, reporter)?;

    let metadata: [(&str, Value); _] = [
        ("general.type", "imatrix".into()),
        (
            "imatrix.datasets",
            Value::of_texts(std::slice::from_ref(&text.info.name)),
        ),
        ("imatrix.chunk_count", u32::try_from(windows.len())?.into()),
        (
            "imatrix.chunk_size",
            u32::try_from(windows[0].len())?.into(),
        ),
        (
            FILE_SHA256,
            text.info.file_sha256.to_string().as_str().into(),
        ),
        (
            TEXT_SHA256,
            text.info.card["text_sha256"]
                .as_str()
                .unwrap_or_default()
                .into(),
        ),
    ];
    let (mut tensors, mut values) = (Vec::new(), Vec::<Vec<f32>>::new());
    for (name, entry) in &sums {
        let matrices = entry.counts.len() as u64;
        for (ending, width) in [
            ("in_sum2", entry.sums.len() as u64 / matrices),
            ("counts", 1),
        ] {
            tensors.push(NewTensor {
                name: format!("{name}.{ending}"),
                shape: vec![width, matrices],
                kind: TensorType::F32,
            });
        }
        values.push(entry.sums.iter().map(|&sum| sum as f32).collect());
        values.push(entry.counts.iter().map(|&count| count as f32).collect());
    }
    files::remove_drafts(files::folder_of(out));
    files::write_with(out, |file| {
        gguf::write(
            file,
            &metadata.map(|(key, value)| (key.to_owned(), value)),
            &tensors,
            |index, file| {
                Ok(file.write_all(&Vec::from_iter(
                    values[index].iter().flat_map(|value| value.to_le_bytes()),
                ))?)
            },
        )
    })
}

fn check(sums: &ImportanceSums, source: &Artifact, reporter: &dyn Reporter) -> Result<()> {
    let model = source.path.display();
    ensure!(
        !sums.is_empty(),
        "{model} has no layer with a weight matrix"
    );
    for (name, entry) in sums {
        ensure!(
            entry.sums.iter().all(|&sum| (sum as f32).is_finite()),
            "the inputs of {name} in {model} are not finite. {}",
            engine::why_not_finite(source)
        );
    }
    let unused = sums
        .values()
        .filter(|entry| entry.counts.contains(&0))
        .count();
    if unused > 0 {
        reporter.warn(&format!("in {unused} tensors the text never reached some experts; give a longer or more varied text"));
    }
    Ok(())
}
