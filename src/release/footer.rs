//! The footer, which binds a table to its inputs: the command, and the hash of every file that it read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ed25519_dalek::VerifyingKey;
use rayon::prelude::*;
use serde::Serialize;

use super::{ReleaseRequest, portable};
use crate::device::row::{Provenance, joined};
use crate::device::table::Pairs;
use crate::render::Block;
use crate::render::text::excerpt;
use crate::signing::detached::Signed;
use crate::signing::{key_id, read_public_key};
use crate::store::{RunFolder, layout};
use crate::util::hash::FileSha;

const INTRODUCTION: &str =
    "Made by this command, from files whose SHA-256 begins as shown (release layout ";
/// Rises whenever the same inputs would give other bytes.
const LAYOUT_VERSION: u32 = 2;
const DIGITS: usize = 16;
const NO_HASH: &str = "unsealed";

pub struct Footer {
    pub command: String,
    /// The runs' seals, the device files in the order of their paths, and then the rest.
    pub inputs: Vec<Input>,
    device_files: std::ops::Range<usize>,
}

#[derive(Serialize)]
pub struct Input {
    #[serde(skip)]
    pub file: PathBuf,
    pub path: String,
    /// `None` for the seal of a run that is not finished, and for a pipe.
    pub sha256: Option<FileSha>,
    /// What wrote a device file, and who submitted its rows.
    pub about: String,
    /// The id of the `--lab-key` that signed a device file.
    pub signed_by: Option<FileSha>,
}

impl Input {
    fn new(file: &Path) -> Result<Self> {
        let sha256 = file.is_file().then(|| FileSha::of_file(file)).transpose()?;
        Ok(Self {
            file: file.into(),
            path: portable(file),
            sha256,
            about: String::new(),
            signed_by: None,
        })
    }

    fn is_signed_by(&self, key: &VerifyingKey) -> bool {
        let statement = Signed::DeviceResults.read(&self.file, key);
        statement.is_ok_and(|statement| {
            statement
                .subject
                .iter()
                .any(|subject| Some(subject.digest.sha256) == self.sha256)
        })
    }
}

impl Footer {
    pub(super) fn new(
        request: &ReleaseRequest,
        folders: &[RunFolder],
        pairs: &Pairs,
    ) -> Result<Self> {
        let keys: Vec<_> = request
            .lab_keys
            .iter()
            .map(|path| read_public_key(path))
            .collect::<Result<_>>()?;
        let mut inputs: Vec<_> = folders
            .iter()
            .map(|folder| Input::new(&folder.path.join(layout::SUMS)))
            .collect::<Result<_>>()?;
        inputs.sort_by(|a, b| a.path.cmp(&b.path));
        inputs.dedup_by(|a, b| a.path == b.path);
        let device_files = pairs
            .provenances
            .par_chunk_by(|a, b| a.file == b.file)
            .map(|own| {
                let mut input = Input::new(&own[0].file)?;
                let submitters = BTreeSet::from_iter(
                    own.iter()
                        .filter_map(|it| it.submitter.as_deref())
                        .map(excerpt),
                );
                let submitters = joined(", ", submitters.iter().take(5).map(String::as_str))
                    + if submitters.len() > 5 {
                        " and others"
                    } else {
                        ""
                    };
                input.about = own[0].writer.to_string()
                    + &if submitters.is_empty() {
                        String::new()
                    } else {
                        format!(", submitted by {submitters}")
                    };
                input.signed_by = keys.iter().find(|key| input.is_signed_by(key)).map(key_id);
                Ok(input)
            });
        let (start, mut device_files) = (inputs.len(), device_files.collect::<Result<Vec<_>>>()?);
        device_files.sort_by(|a, b| a.path.cmp(&b.path));
        inputs.extend(device_files);
        let device_files = start..inputs.len();
        inputs.extend(request.table.map.as_deref().map(Input::new).transpose()?);
        Ok(Self {
            command: request.command_line(folders)?,
            inputs,
            device_files,
        })
    }

    pub fn device_file(&self, file: &Path) -> Option<&Input> {
        let (own, path) = (&self.inputs[self.device_files.clone()], portable(file));
        own.get(own.binary_search_by(|input| input.path.cmp(&path)).ok()?)
    }

    /// A device row's file, what wrote it, and who submitted and signed it.
    pub fn describe(&self, provenance: &Provenance) -> String {
        let signer = self
            .device_file(&provenance.file)
            .and_then(|input| input.signed_by)
            .map(|key| format!("signed by key {}", key.short()));
        let submitter = provenance
            .submitter
            .as_deref()
            .map(|name| format!("submitted by {}", excerpt(name)));
        let parts = [
            Some(portable(&provenance.file)),
            Some(provenance.writer.to_string()),
            submitter,
            signer,
        ];
        joined(", ", parts.iter().flatten().map(String::as_str))
    }

    pub fn blocks(&self) -> [Block; 2] {
        let line = |input: &Input| {
            let digits = input
                .sha256
                .map_or(NO_HASH.into(), |sha256| format!("{sha256:.DIGITS$}"));
            let signer = input
                .signed_by
                .map(|key| format!("signed by key {}", key.short()));
            match joined(", ", [&*input.about, &signer.unwrap_or_default()]) {
                about if about.is_empty() => format!("{digits}  {}", input.path),
                about => format!("{digits}  {}  ({about})", input.path),
            }
        };
        let lines = [self.command.clone()]
            .into_iter()
            .chain(self.inputs.iter().map(line));
        [
            Block::Paragraph(format!("{INTRODUCTION}{LAYOUT_VERSION}):")),
            Block::Code(lines.collect()),
        ]
    }
}

/// What a published footer says. All of it is untrusted.
pub struct Claims {
    /// Whether an earlier Burette laid the table out, so that this one cannot make it again.
    pub has_older_layout: bool,
    /// Of the command, from `burette` on.
    pub words: Vec<String>,
    /// The first digits of each file's hash, and its path.
    pub inputs: Vec<(String, PathBuf)>,
}

impl Claims {
    /// `None` for a text that has no footer.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let mut lines = text
            .lines()
            .skip_while(|line| !line.starts_with(INTRODUCTION));
        let Some(version) = lines
            .next()
            .and_then(|line| line.strip_prefix(INTRODUCTION)?.strip_suffix("):"))
        else {
            return Ok(None);
        };
        let layout = version.parse().unwrap_or(0);
        ensure!(
            (1..=LAYOUT_VERSION).contains(&layout),
            "the table has release layout {}, and this Burette reads those up to {LAYOUT_VERSION}; install a newer Burette",
            excerpt(version)
        );
        let mut lines = lines
            .skip_while(|line| line.is_empty())
            .map_while(|line| line.strip_prefix("    "));
        let words = lines
            .next()
            .and_then(shlex::split)
            .context("the table's footer has no command")?;
        let inputs = lines.filter_map(|line| {
            let (digits, rest) = line.split_once("  ")?;
            Some((
                digits.into(),
                rest.split_once("  (").map_or(rest, |(path, _)| path).into(),
            ))
        });
        Ok(Some(Self {
            has_older_layout: layout < LAYOUT_VERSION,
            words,
            inputs: inputs.collect(),
        }))
    }

    /// Whether `digits`, as the footer gives them, are those of `found`.
    pub fn agree(digits: &str, found: FileSha) -> bool {
        digits.len() >= DIGITS && found.to_string().starts_with(digits)
    }

    /// Whether the file differs from the one that was hashed only as git's `autocrlf` changes files.
    pub fn had_other_line_ends(digits: &str, path: &Path) -> bool {
        let text = path
            .metadata()
            .ok()
            .filter(|about| about.is_file() && about.len() < 256 << 20)
            .and_then(|_| std::fs::read_to_string(path).ok());
        text.is_some_and(|text| {
            let unix = text.replace("\r\n", "\n");
            [unix.replace('\n', "\r\n"), unix].iter().any(|other| {
                *other != text && Self::agree(digits, FileSha::of_bytes(other.as_bytes()))
            })
        })
    }
}
