//! Importance matrices, in both formats that llama-imatrix has written.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::artifact::gguf::{Header, Tensor, TensorType};
use crate::engine::quantize::{Importance, KeyValue};
use crate::schema::Calibration;
use crate::util::hash_cache;

/// Keys that only Burette's own matrices have.
pub const FILE_SHA256: &str = "imatrix.calibration.file_sha256";
pub const TEXT_SHA256: &str = "imatrix.calibration.text_sha256";

pub fn calibration(path: &Path) -> Option<Calibration> {
    let header = Header::read(path).ok()?;
    Some(Calibration {
        file_sha256: header.text(FILE_SHA256)?.parse().ok()?,
        text_sha256: header.text(TEXT_SHA256)?.parse().ok()?,
    })
}

/// The keys by which a quantized file says that it was made with this matrix, as llama-quantize
/// writes them. Where that has the matrix's path, these have its hash, so that no path shapes a file.
pub fn keys(path: &Path, importance: &Importance) -> Result<Vec<(&'static str, KeyValue)>> {
    let (dataset, chunks) = match Header::read(path) {
        Ok(header) => {
            let datasets = header.metadata.get("imatrix.datasets");
            let first = datasets.and_then(|datasets| datasets.texts().next());
            (first.map(Vec::from), header.number("imatrix.chunk_count"))
        }
        Err(_) => legacy_ending(&fs::read(path)?).unzip(),
    };
    let file = format!("sha256:{}", hash_cache::sha256(path)?);
    let dataset = dataset.map(|name| String::from_utf8_lossy(&name).into_owned());
    let number = |count: u64| i64::try_from(count).ok().filter(|&count| count > 0);
    let keys = [
        ("quantize.imatrix.file", Some(KeyValue::Text(file))),
        ("quantize.imatrix.dataset", dataset.map(KeyValue::Text)),
        (
            "quantize.imatrix.entries_count",
            number(importance.len() as u64).map(KeyValue::Number),
        ),
        (
            "quantize.imatrix.chunks_count",
            chunks.and_then(number).map(KeyValue::Number),
        ),
    ];
    let present = keys
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)));
    Ok(present.collect())
}

pub fn read(path: &Path) -> Result<Importance> {
    let read = || {
        let importance = match Header::read(path) {
            Ok(header) => from_gguf(&header, path)?,
            Err(error) => {
                let bytes = fs::read(path)?;
                if bytes.starts_with(b"GGUF") {
                    return Err(error);
                }
                from_legacy(&mut &*bytes)
                    .context("it is truncated, or llama-imatrix did not write it")?
            }
        };
        ensure!(!importance.is_empty(), "it has no entries");
        // The i-quants abort the process on such values.
        for (name, values) in &importance {
            let is_sound = |value: &f32| value.is_finite() && *value >= 0.0;
            ensure!(
                values.iter().all(is_sound),
                "{name:?} has a negative or non-finite value"
            );
        }
        Ok(importance)
    };
    read().with_context(|| format!("cannot use {} as an importance matrix", path.display()))
}

fn from_gguf(header: &Header, path: &Path) -> Result<Importance> {
    ensure!(
        header.text("general.type") == Some("imatrix"),
        "it is another kind of GGUF"
    );
    let bytes = fs::read(path)?;
    let values = |tensor: &Tensor| {
        let data = bytes
            .get(tensor.offset as usize..)?
            .get(..tensor.bytes as usize)?;
        (tensor.kind == TensorType::F32 && !data.is_empty()).then(|| floats(data))
    };
    let tensors: BTreeMap<_, _> = header
        .tensors
        .iter()
        .map(|t| (t.name.as_str(), t))
        .collect();
    let means = |name: &str, sums: &Tensor| {
        // One count for each expert.
        let counts = values(tensors.get(&*format!("{name}.counts"))?)?;
        let sums = values(sums).filter(|sums| sums.len().is_multiple_of(counts.len()))?;
        let experts = sums.chunks(sums.len() / counts.len()).zip(counts);
        let mean = |sum: f32, count: f32| if count > 0.0 { sum / count } else { 1.0 };
        Some(
            experts
                .flat_map(|(sums, count)| sums.iter().map(move |sum| mean(*sum, count)))
                .collect(),
        )
    };
    let sums = header
        .tensors
        .iter()
        .filter_map(|t| Some((t.name.strip_suffix(".in_sum2")?, t)));
    sums.map(|(name, sums)| {
        let means = means(name, sums).with_context(|| format!("its entry {name:?} is damaged"))?;
        Ok((name.to_owned(), means))
    })
    .collect()
}

fn count(rest: &mut &[u8]) -> Option<usize> {
    usize::try_from(i32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?)).ok()
}

/// A count of entries; in each a name, a count of calls, and sums over those calls.
fn from_legacy(rest: &mut &[u8]) -> Option<Importance> {
    let entries = 0..count(rest)?;
    entries
        .map(|_| {
            let length = count(rest)?;
            let name = str::from_utf8(rest.split_off(..length)?).ok()?;
            let calls = count(rest)?.max(1) as f32;
            let length = count(rest)?.checked_mul(4).filter(|length| *length > 0)?;
            let sums = floats(rest.split_off(..length)?);
            Some((
                name.to_owned(),
                sums.iter().map(|sum| sum / calls).collect(),
            ))
        })
        .collect()
}

/// Returns the dataset's name and the number of chunks, which may follow the entries.
fn legacy_ending(mut rest: &[u8]) -> Option<(Vec<u8>, u64)> {
    from_legacy(&mut rest)?;
    let chunks = count(&mut rest)?;
    let length = count(&mut rest)?;
    Some((rest.get(..length)?.into(), chunks as u64))
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|cell| f32::from_le_bytes(*cell))
        .collect()
}
