//! The manifest: the TOML file that a person writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{Resources, WithSettings};
use crate::input::TomlFile;
use crate::schema::{FormatVersion, TensorOverrides};
use crate::util::files;
use crate::util::hash::ArtifactSha;

/// Artifacts × evals. Once read, its paths are absolute.
pub type Manifest = WithSettings<Entries>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Entries {
    pub format_version: FormatVersion,
    /// Finished runs to take attempts from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reuse: Vec<PathBuf>,
    #[serde(rename = "artifact")]
    pub artifacts: Vec<WithSettings<ArtifactEntry>>,
    #[serde(rename = "eval")]
    pub evals: Vec<WithSettings<EvalEntry>>,
    #[serde(skip_serializing)]
    pub slurm: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EvalEntry {
    pub dataset: String,
    pub data: Option<PathBuf>,
    pub grader: Option<String>,
    /// A file, or the name of a split.
    pub shots_from: Option<String>,
    pub skip_bad_rows: Option<bool>,
}

impl EvalEntry {
    /// Makes each word of `cmd:PROGRAM` that is a file absolute.
    fn anchor_command(&mut self, anchored: impl Fn(&str) -> PathBuf) -> Result<()> {
        let Some(mut words) = self.command()? else {
            return Ok(());
        };
        for word in &mut words {
            if let Some(file) = Some(anchored(word)).filter(|path| path.is_file()) {
                *word = file
                    .to_str()
                    .context("the grader's path is not UTF-8; rename it")?
                    .into();
            }
        }
        let line = shlex::try_join(words.iter().map(String::as_str))?;
        self.grader = Some(format!("cmd:{line}"));
        Ok(())
    }

    /// The words of `cmd:PROGRAM`, split as a shell would split them. No shell ever sees them.
    pub fn command(&self) -> Result<Option<Vec<String>>> {
        let Some(line) = self
            .grader
            .as_deref()
            .and_then(|grader| grader.trim().strip_prefix("cmd:"))
        else {
            return Ok(None);
        };
        // A path with spaces needs no quotes while it is the whole command.
        let words = if Path::new(line).is_file() {
            Some(vec![line.into()])
        } else {
            shlex::split(line)
        };
        let words = words.filter(|words| !words.is_empty());
        words
            .map(Some)
            .context("`cmd:` needs a program, such as cmd:./grade.py, with its quotes closed")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ArtifactEntry {
    /// What `from` calls this entry.
    pub name: Option<String>,
    pub path: Option<String>,
    pub repo: Option<String>,
    pub revision: Option<String>,
    pub convert: Option<String>,
    /// The type that `convert` writes.
    pub to: Option<Precision>,
    pub from: Option<String>,
    pub quantize: Option<OneOrMany>,
    pub imatrix: Option<PathBuf>,
    /// A text to make the importance matrix from.
    pub calibration: Option<String>,
    pub tensor_type: Option<OneOrMany>,
    pub output_tensor_type: Option<String>,
    pub token_embedding_type: Option<String>,
    /// What rows call its quantization.
    pub label: Option<String>,
    pub sha256: Option<ArtifactSha>,
    /// `false` keeps an entry only as the source of others.
    pub score: Option<bool>,
    /// A llama-server binary, or the URL of a running server.
    pub server: Option<String>,
    pub served_model: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    untagged,
    expecting = "expected a quant such as \"Q4_K_M\" or an override such as \"attn_v=q8_0\", or a list of them"
)]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

fn listed(texts: Option<&OneOrMany>) -> &[String] {
    match texts {
        Some(OneOrMany::One(text)) => std::slice::from_ref(text),
        Some(OneOrMany::Many(texts)) => texts,
        None => &[],
    }
}

pub fn is_url(server: &str) -> bool {
    let scheme = server
        .split_once("://")
        .map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https"))
}

/// The type of a converted checkpoint's matrices.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Precision {
    #[default]
    #[serde(alias = "f16")]
    F16,
    #[serde(alias = "bf16")]
    Bf16,
}

pub enum Checkpoint {
    Folder(PathBuf),
    Huggingface { repo: String, revision: String },
}

/// Where an entry's artifacts come from.
pub enum ArtifactSource<'a> {
    Local(&'a Path),
    Huggingface {
        repo: &'a str,
        revision: &'a str,
        path: &'a str,
    },
    Converted(Checkpoint),
    Quantized {
        from: &'a str,
        to: &'a [String],
    },
    /// Known only to the server at this URL.
    Served(&'a str),
}

impl ArtifactEntry {
    pub fn url(&self) -> Option<&str> {
        self.server.as_deref().filter(|server| is_url(server))
    }

    pub fn overrides(&self) -> TensorOverrides {
        TensorOverrides {
            tensor_type: listed(self.tensor_type.as_ref()).into(),
            output_tensor_type: self.output_tensor_type.clone(),
            token_embedding_type: self.token_embedding_type.clone(),
        }
    }

    fn check_server(&self) -> Result<()> {
        ensure!(
            self.served_model.is_none() || self.url().is_some(),
            "`served_model` goes with a `server` that is a URL"
        );
        // The run folder keeps a copy of the manifest.
        ensure!(
            self.url().is_none_or(|url| !url.contains(['@', '?', '#'])),
            "a server's URL may have no user, password or query; give its key in BURETTE_API_KEY"
        );
        Ok(())
    }

    pub fn source(&self) -> Result<ArtifactSource<'_>> {
        let revision = self.revision.as_deref().unwrap_or("main");
        let source = match (&self.path, &self.repo, &self.convert, &self.from) {
            (Some(path), None, None, None) => ArtifactSource::Local(Path::new(path)),
            (Some(path), Some(repo), None, None) => ArtifactSource::Huggingface {
                repo,
                revision,
                path,
            },
            (None, None, Some(folder), None) if Path::new(folder).is_absolute() => {
                ArtifactSource::Converted(Checkpoint::Folder(folder.into()))
            }
            (None, None, Some(repo), None) => ArtifactSource::Converted(Checkpoint::Huggingface {
                repo: repo.clone(),
                revision: revision.into(),
            }),
            (None, None, None, Some(from)) => ArtifactSource::Quantized {
                from,
                to: match listed(self.quantize.as_ref()) {
                    [] => {
                        bail!("`from` needs `quantize`, such as quantize = [\"Q8_0\", \"Q4_K_M\"]")
                    }
                    quants => quants,
                },
            },
            (None, None, None, None) if let Some(url) = self.url() => ArtifactSource::Served(url),
            _ => bail!(
                "an artifact needs exactly one of: `path`; `repo` with `path`; `convert`; `from` with `quantize`; or only a `server` that is a URL"
            ),
        };
        ensure!(
            self.from.is_some()
                || self.quantize.is_none()
                    && self.imatrix.is_none()
                    && self.calibration.is_none()
                    && self.overrides().is_empty(),
            "`quantize` and `imatrix` go in an entry of their own, as do `calibration` and tensor types, whose `from` gives the `name` of this one"
        );
        ensure!(
            self.imatrix.is_none() || self.calibration.is_none(),
            "`calibration` makes an importance matrix, and `imatrix` gives one; leave out one of the two"
        );
        ensure!(
            self.to.is_none() || self.convert.is_some(),
            "`to` is the type that `convert` writes, and this entry converts nothing; to quantize, give `quantize`"
        );
        self.check_server()?;
        ensure!(
            self.revision.is_none()
                || matches!(
                    source,
                    ArtifactSource::Huggingface { .. }
                        | ArtifactSource::Converted(Checkpoint::Huggingface { .. })
                ),
            "`revision` goes with a Hugging Face repository, and this entry names none"
        );
        Ok(source)
    }

    fn check<'a>(&'a self, names: &mut BTreeSet<&'a str>) -> Result<()> {
        if let ArtifactSource::Quantized { from, .. } = self.source()? {
            ensure!(
                names.contains(from),
                "no artifact above this one has name = {from:?}"
            );
        }
        if let Some(name) = &self.name {
            ensure!(
                names.insert(name),
                "an artifact above this one has name = {name:?} too"
            );
        }
        Ok(())
    }
}

impl Manifest {
    /// The published protocols, by name.
    pub const BUILT_IN: [(&str, &str); 1] = [(
        "pipette-2026.06.1",
        include_str!("../../manifests/pipette-2026.06.1.toml"),
    )];

    pub fn built_in(name: &str) -> Result<Option<Self>> {
        let found = Self::BUILT_IN
            .into_iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        found
            .map(|(name, text)| {
                TomlFile {
                    name: name.into(),
                    text: text.into(),
                }
                .parse()
            })
            .transpose()
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file = TomlFile::read(path)?;
        let mut manifest: Self = file.parse()?;
        manifest.anchor(&std::path::absolute(files::folder_of(path))?)?;

        #[derive(Deserialize)]
        struct Spans {
            #[serde(default)]
            artifact: Vec<Spanned<toml::Table>>,
        }
        let mut names = BTreeSet::new();
        for (entry, place) in manifest
            .own
            .artifacts
            .iter()
            .zip(file.parse::<Spans>()?.artifact)
        {
            entry
                .own
                .check(&mut names)
                .map_err(|error| file.error_at(place.span().start, error))?;
        }
        Ok(manifest)
    }

    /// Makes every path absolute, starting relative ones from `base`.
    pub fn anchor(&mut self, base: &Path) -> Result<()> {
        let anchored = |path: &Path| match (path.strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => base.join(path),
        };
        let text = |path: &str| {
            let path = anchored(Path::new(path));
            let text = path.to_str().map(String::from);
            text.with_context(|| format!("{} is not UTF-8; rename it", path.display()))
        };
        self.own
            .reuse
            .iter_mut()
            .for_each(|folder| *folder = anchored(folder));
        for WithSettings { own: entry, .. } in &mut self.own.artifacts {
            if let (Some(path), None) = (&mut entry.path, &entry.repo) {
                *path = text(path)?;
            }
            if let Some(checkpoint) = &mut entry.convert
                && (checkpoint.starts_with(['.', '~']) || base.join(&checkpoint).is_dir())
            {
                *checkpoint = text(checkpoint)?;
            }
            entry.imatrix = entry.imatrix.as_deref().map(anchored);
            // A bare name is looked up on PATH.
            if let Some(server) = &mut entry.server
                && !is_url(server)
                && Path::new(server).components().count() > 1
            {
                *server = text(server)?;
            }
            if let Some(file) = entry
                .calibration
                .as_mut()
                .filter(|name| name.contains(['.', '/']))
            {
                *file = text(file)?;
            }
        }
        for WithSettings { own: eval, .. } in &mut self.own.evals {
            // Built-in names have neither.
            if eval.dataset.contains(['.', '/']) {
                eval.dataset = text(&eval.dataset)?;
            }
            eval.anchor_command(|word| anchored(Path::new(word)))?;
            eval.data = eval.data.as_deref().map(anchored);
            if let Some(file) = eval
                .shots_from
                .as_mut()
                .filter(|from| from.contains(['.', '/']))
            {
                *file = text(file)?;
            }
        }
        let of_evals = self.own.evals.iter_mut().map(|eval| &mut eval.settings);
        let of_artifacts = self
            .own
            .artifacts
            .iter_mut()
            .map(|artifact| &mut artifact.settings);
        for settings in of_evals.chain(of_artifacts).chain([&mut self.settings]) {
            if let Some(file) = settings
                .baseline()
                .filter(|name| anchored(Path::new(name)).is_file())
            {
                let file = text(file)?;
                settings.0.insert("baseline", file.into());
            }
        }
        Ok(())
    }
}
