//! A checkpoint's tensors under llama.cpp's names, streamed from safetensors files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;

use self::RowOrder::Kept;
use super::config::Config;
use super::{CONFIG, CheckpointFiles, INDEX, WEIGHTS, unsupported};
use crate::artifact::gguf::{NewTensor, TensorType};

/// The safetensors format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const ROWS_AT_ONCE: usize = 256;

pub struct Weights {
    /// The type of the matrices.
    kind: TensorType,
    pub tensors: Vec<NewTensor>,
    /// Where each of `tensors` comes from.
    data: Vec<Data>,
    unused: BTreeMap<String, Stored>,
}

enum Data {
    Computed(Vec<f32>),
    Stored(Stored, RowOrder),
}

#[derive(Clone, Copy)]
enum RowOrder {
    Kept,
    /// transformers rotates row `i` of a head with row `i + rows / 2`; llama.cpp, neighbours.
    Paired {
        head_rows: usize,
    },
}

struct Stored {
    path: PathBuf,
    offset: u64,
    dtype: Dtype,
    shape: Vec<usize>,
}

/// The safetensors files of a checkpoint.
pub fn shards(source: &CheckpointFiles) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    if let Some(only) = source.file_if_any(WEIGHTS)? {
        return Ok(vec![only]);
    }
    let index: Option<Index> = source.json_if_any(INDEX)?;
    let index =
        index.ok_or_else(|| unsupported(format!("it has neither {WEIGHTS} nor {INDEX}")))?;
    let names: BTreeSet<_> = index.weight_map.values().collect();
    names.into_iter().map(|name| source.file(name)).collect()
}

impl Weights {
    pub fn open(source: &CheckpointFiles, config: &Config, kind: TensorType) -> Result<Self> {
        let mut weights = Self {
            kind,
            tensors: Vec::new(),
            data: Vec::new(),
            unused: BTreeMap::new(),
        };
        for path in shards(source)? {
            let listed = list(&path).with_context(|| format!("cannot read {}", path.display()))?;
            for (name, stored) in listed {
                ensure!(
                    !weights.unused.contains_key(&name),
                    "two of its files hold {name:?}"
                );
                weights.unused.insert(name, stored);
            }
        }
        weights.plan(config)?;
        // The rotary frequencies that old checkpoints store follow from the configuration.
        let mut unused = weights.unused.keys();
        if let Some(name) = unused.find(|name| !name.ends_with("rotary_emb.inv_freq")) {
            bail!(unsupported(format!(
                "its tensor {name:?} is no part of the Llama that its {CONFIG} describes"
            )));
        }
        Ok(weights)
    }

    fn plan(&mut self, config: &Config) -> Result<()> {
        let width = config.hidden_size as usize;
        let table = [config.vocab_size as usize, width];
        self.take(
            "model.embed_tokens.weight",
            "token_embd.weight",
            &table,
            Kept,
        )?;
        for layer in 0..config.num_hidden_layers {
            self.plan_layer(layer, config)?;
        }
        self.take("model.norm.weight", "output_norm.weight", &[width], Kept)?;
        // Without an output tensor, llama.cpp uses the embeddings.
        if !config.tie_word_embeddings || self.unused.contains_key("lm_head.weight") {
            self.take("lm_head.weight", "output.weight", &table, Kept)?;
        }
        if let Some(divisors) = config.frequency_divisors() {
            let shape = vec![divisors.len() as u64];
            self.tensors.push(NewTensor {
                name: "rope_freqs.weight".into(),
                shape,
                kind: TensorType::F32,
            });
            self.data.push(Data::Computed(divisors));
        }
        Ok(())
    }

    fn plan_layer(&mut self, layer: u32, config: &Config) -> Result<()> {
        let [width, inner, head_rows] = [
            config.hidden_size,
            config.intermediate_size,
            config.head_width(),
        ]
        .map(|n| n as usize);
        let queries = config.num_attention_heads as usize * head_rows;
        let keys = config.kv_heads() as usize * head_rows;
        let paired = RowOrder::Paired { head_rows };
        let parts: [(_, _, &[usize], _); 9] = [
            ("input_layernorm", "attn_norm", &[width], Kept),
            ("self_attn.q_proj", "attn_q", &[queries, width], paired),
            ("self_attn.k_proj", "attn_k", &[keys, width], paired),
            ("self_attn.v_proj", "attn_v", &[keys, width], Kept),
            ("self_attn.o_proj", "attn_output", &[width, queries], Kept),
            ("post_attention_layernorm", "ffn_norm", &[width], Kept),
            ("mlp.gate_proj", "ffn_gate", &[inner, width], Kept),
            ("mlp.up_proj", "ffn_up", &[inner, width], Kept),
            ("mlp.down_proj", "ffn_down", &[width, inner], Kept),
        ];
        for (theirs, ours, shape, order) in parts {
            let has_bias = config.attention_bias && theirs.starts_with("self_attn.")
                || config.mlp_bias && theirs.starts_with("mlp.");
            let theirs = |kind| format!("model.layers.{layer}.{theirs}.{kind}");
            let ours = |kind| format!("blk.{layer}.{ours}.{kind}");
            self.take(&theirs("weight"), &ours("weight"), shape, order)?;
            if has_bias {
                self.take(&theirs("bias"), &ours("bias"), &shape[..1], order)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, theirs: &str, ours: &str, shape: &[usize], order: RowOrder) -> Result<()> {
        let stored = self
            .unused
            .remove(theirs)
            .with_context(|| format!("it lacks the tensor {theirs}"))?;
        ensure!(
            stored.shape == shape,
            "{theirs} is {:?}, but its {CONFIG} implies {shape:?}",
            stored.shape
        );
        if !matches!(stored.dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16) {
            bail!(unsupported(format!(
                "{theirs} is stored as {:?}",
                stored.dtype
            )));
        }
        self.tensors.push(NewTensor {
            name: ours.to_owned(),
            shape: shape.iter().rev().map(|length| *length as u64).collect(),
            kind: if shape.len() == 1 {
                TensorType::F32
            } else {
                self.kind
            },
        });
        self.data.push(Data::Stored(stored, order));
        Ok(())
    }

    /// Writes the data of `self.tensors[index]`, a few rows at a time.
    pub fn copy(&self, index: usize, out: &mut dyn Write) -> Result<()> {
        let tensor = &self.tensors[index];
        let (stored, order) = match &self.data[index] {
            Data::Computed(values) => return Ok(out.write_all(&encode(values, tensor)?)?),
            Data::Stored(stored, order) => (stored, *order),
        };
        let mut file = File::open(&stored.path)?;
        file.seek(SeekFrom::Start(stored.offset))?;
        let rows = stored.shape[0];
        let row_bytes = stored.shape.get(1).unwrap_or(&1) * stored.dtype.bitsize() / 8;
        let step = match order {
            RowOrder::Kept => ROWS_AT_ONCE,
            RowOrder::Paired { head_rows } => head_rows,
        };
        for first in (0..rows).step_by(step) {
            let mut bytes = vec![0; step.min(rows - first) * row_bytes];
            file.read_exact(&mut bytes)?;
            if let RowOrder::Paired { .. } = order {
                let (low, high) = bytes.split_at(bytes.len() / 2);
                let pairs = low.chunks(row_bytes).zip(high.chunks(row_bytes));
                bytes = pairs.flat_map(<[_; 2]>::from).collect::<Vec<_>>().concat();
            }
            out.write_all(&encode(&decode(&bytes, stored.dtype), tensor)?)?;
        }
        Ok(())
    }
}

fn decode(bytes: &[u8], dtype: Dtype) -> Vec<f32> {
    let halves = bytes.as_chunks().0.iter();
    match dtype {
        Dtype::BF16 => halves
            .map(|cell| bf16::from_le_bytes(*cell).to_f32())
            .collect(),
        Dtype::F16 => halves
            .map(|cell| f16::from_le_bytes(*cell).to_f32())
            .collect(),
        _ => bytes
            .as_chunks()
            .0
            .iter()
            .map(|cell| f32::from_le_bytes(*cell))
            .collect(),
    }
}

/// Rounds to the nearest, ties to even, which every processor does alike.
fn encode(values: &[f32], tensor: &NewTensor) -> Result<Vec<u8>> {
    let limit = match tensor.kind {
        TensorType::F16 => f16::MAX.to_f32(),
        TensorType::BF16 => bf16::MAX.to_f32(),
        _ => f32::MAX,
    };
    if let Some(value) = values
        .iter()
        .find(|value| value.is_nan() || value.abs() > limit)
    {
        let remedy = if value.abs() <= bf16::MAX.to_f32() {
            "convert it to BF16"
        } else {
            "the checkpoint is damaged"
        };
        bail!(
            "{} holds {value}, which {} cannot; {remedy}",
            tensor.name,
            tensor.kind
        );
    }
    let halves = |round: fn(f32) -> [u8; 2]| Vec::from_iter(values.iter().copied().map(round));
    Ok(match tensor.kind {
        TensorType::F16 => halves(|value| f16::from_f32(value).to_le_bytes()).into_flattened(),
        TensorType::BF16 => halves(|value| bf16::from_f32(value).to_le_bytes()).into_flattened(),
        _ => values.iter().flat_map(|it| it.to_le_bytes()).collect(),
    })
}

fn list(path: &Path) -> Result<Vec<(String, Stored)>> {
    let mut file = File::open(path)?;
    let mut start = [0; 8];
    file.read_exact(&mut start).context("it is truncated")?;
    ensure!(
        &start != b"version ",
        "it is a Git LFS pointer; run `git lfs pull` to fetch the file itself"
    );
    let length = u64::from_le_bytes(start);
    ensure!(length <= MAX_HEADER_BYTES, "it is not a safetensors file");
    let mut json = Vec::new();
    (&mut file).take(length).read_to_end(&mut json)?;
    let metadata: Metadata = serde_json::from_slice(&json).context("its header is damaged")?;
    let (has, needs) = (
        file.metadata()?.len(),
        (8 + length).saturating_add(metadata.data_len() as u64),
    );
    ensure!(
        has >= needs,
        "it is truncated: it has {has} bytes of {needs}"
    );
    let stored = metadata.tensors().into_iter().map(|(name, info)| {
        let offset = 8 + length + info.data_offsets.0 as u64;
        (
            name,
            Stored {
                path: path.to_owned(),
                offset,
                dtype: info.dtype,
                shape: info.shape.clone(),
            },
        )
    });
    Ok(stored.collect())
}
