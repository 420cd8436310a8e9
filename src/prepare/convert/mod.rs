//! Converting a Llama or SmolLM3 safetensors checkpoint to an F16 or BF16 GGUF.
//!
//! The bytes depend on the checkpoint's files, the model's name and the type, and on nothing else.

mod config;
mod vocabulary;
mod weights;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::build_cache;
use crate::artifact::gguf::{self, FileType};
use crate::artifact::{Artifact, naming};
use crate::manifest::{Checkpoint, Precision};
use crate::net::hub::{RepoKind, Snapshot};
use crate::schema::Origin;
use crate::util::files::{self, file_name};
use crate::util::{Reporter, hash_cache};
use config::Config;
use weights::Weights;

/// Goes up whenever a checkpoint converts to other bytes, so that the cache is not used.
const VERSION: u32 = 1;

const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const GENERATION_CONFIG: &str = "generation_config.json";
const TEMPLATE: &str = "chat_template.jinja";

/// The conversion of a checkpoint, cached.
pub fn convert(
    checkpoint: &Checkpoint,
    to: Precision,
    reporter: &dyn Reporter,
) -> Result<Artifact> {
    let (source, name) = CheckpointFiles::open(checkpoint, reporter)?;
    let (repo, revision, hashes) = match (&source, checkpoint) {
        (CheckpointFiles::Hub(snapshot), Checkpoint::Huggingface { repo, .. }) => (
            Some(repo.clone()),
            Some(snapshot.commit.clone()),
            Vec::new(),
        ),
        _ => (None, None, source.hashes()?),
    };
    let origin = Origin::Converted { repo, revision };
    let inputs =
        json!({"converter": VERSION, "name": name, "to": to, "origin": origin, "files": hashes});
    let file_name = format!("{}-{to}.gguf", naming::file_stem(&name));
    let artifact = build_cache::cached(inputs, &file_name, reporter, |out| {
        write(&source, &name, to, out, reporter)
    })?;
    Ok(artifact.with_origin(origin))
}

/// Writes `out` whole or not at all. The model is named after its repository or folder by default.
pub fn convert_file(
    checkpoint: &Checkpoint,
    name: Option<&str>,
    to: Precision,
    out: &Path,
    reporter: &dyn Reporter,
) -> Result<()> {
    let (source, own_name) = CheckpointFiles::open(checkpoint, reporter)?;
    ensure!(
        out.extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("gguf"))
            || !out.exists(),
        "{} exists and is no .gguf file; give --out another name",
        out.display()
    );
    write(&source, name.unwrap_or(&own_name), to, out, reporter)
}

fn write(
    source: &CheckpointFiles,
    name: &str,
    to: Precision,
    out: &Path,
    reporter: &dyn Reporter,
) -> Result<()> {
    let convert = || {
        let file_type = FileType::named(&to.to_string())?;
        // The small files come first: most refusals need no weights.
        let config = Config::read(source)?;
        let mut metadata = config.metadata(name, file_type);
        metadata.extend(vocabulary::metadata(source, &config)?);
        // A Llama's bytes are pinned by released manifests, and so can gain no key.
        if config.is_smollm3() {
            metadata.extend(sampling_keys(
                &source.json_if_any(GENERATION_CONFIG)?.unwrap_or_default(),
            ));
        }
        let weights = Weights::open(source, &config, file_type.main_type())?;
        reporter.note(&format!("converting {name} to {to}"));
        files::remove_drafts(files::folder_of(out));
        files::write_with(out, |file| {
            gguf::write(file, &metadata, &weights.tensors, |index, file| {
                weights.copy(index, file)
            })
        })
    };
    convert().with_context(|| format!("cannot convert {name}"))
}

/// The vendor's sampler, under llama.cpp's keys.
fn sampling_keys(generation: &serde_json::Value) -> Vec<(String, gguf::Value)> {
    let reals = [
        ("temp", "temperature"),
        ("top_p", "top_p"),
        ("min_p", "min_p"),
        ("penalty_repeat", "repetition_penalty"),
    ];
    let reals = reals.map(|(key, name)| {
        (
            key,
            generation[name].as_f64().map(|value| (value as f32).into()),
        )
    });
    let top_k = generation["top_k"]
        .as_i64()
        .and_then(|count| i32::try_from(count).ok());
    let keys = reals.into_iter().chain([("top_k", top_k.map(Into::into))]);
    keys.filter_map(|(key, value)| Some((format!("general.sampling.{key}"), value?)))
        .collect()
}

/// The error for a checkpoint that this converter would not carry over faithfully.
fn unsupported(what: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!(
        "{what}. Burette converts Llama-architecture and SmolLM3 checkpoints with a byte-level BPE tokenizer; for others use llama.cpp's convert_hf_to_gguf.py"
    )
}

/// Where a checkpoint's files are.
enum CheckpointFiles<'a> {
    Folder(PathBuf),
    Hub(Snapshot<'a>),
}

impl<'a> CheckpointFiles<'a> {
    /// With the model's name.
    fn open(checkpoint: &Checkpoint, reporter: &'a dyn Reporter) -> Result<(Self, String)> {
        match checkpoint {
            Checkpoint::Huggingface { repo, revision } => {
                let snapshot =
                    Snapshot::resolve(RepoKind::Model, repo, revision, CONFIG, reporter)?;
                Ok((Self::Hub(snapshot), file_name(Path::new(repo))))
            }
            Checkpoint::Folder(folder) => {
                ensure!(
                    folder.is_dir(),
                    "{} is not a checkpoint's folder",
                    folder.display()
                );
                let real = fs::canonicalize(folder)?;
                // In Hugging Face's cache the folder is models--OWNER--NAME/snapshots/COMMIT.
                let cached = real
                    .ancestors()
                    .nth(2)
                    .map(file_name)
                    .filter(|n| n.starts_with("models--"));
                let name = cached.and_then(|name| Some(name.rsplit("--").next()?.to_owned()));
                Ok((
                    Self::Folder(folder.clone()),
                    name.unwrap_or_else(|| file_name(&real)),
                ))
            }
        }
    }

    fn file_if_any(&self, name: &str) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(folder) => Ok(Some(folder.join(name)).filter(|path| path.is_file())),
            Self::Hub(snapshot) => snapshot.fetch_if_any(name),
        }
    }

    fn file(&self, name: &str) -> Result<PathBuf> {
        match self {
            Self::Folder(folder) => self
                .file_if_any(name)?
                .with_context(|| format!("{} has no {name}", folder.display())),
            Self::Hub(snapshot) => snapshot.fetch(name),
        }
    }

    fn json_if_any<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.file_if_any(name)?
            .map(|path| read_json(&path))
            .transpose()
    }

    /// The names and hashes of every file that a conversion reads.
    fn hashes(&self) -> Result<Vec<serde_json::Value>> {
        let small = [
            CONFIG,
            INDEX,
            TOKENIZER,
            TOKENIZER_CONFIG,
            GENERATION_CONFIG,
            TEMPLATE,
        ];
        self.file(CONFIG)?;
        let mut paths = weights::shards(self)?;
        for name in small {
            paths.extend(self.file_if_any(name)?);
        }
        paths
            .iter()
            .map(|path| Ok(json!([file_name(path), hash_cache::sha256(path)?])))
            .collect()
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || -> Result<T> { Ok(serde_json::from_str(&read_text(path)?)?) };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path)?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
