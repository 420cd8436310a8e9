//! A checkpoint's config.json, and the GGUF keys that say the same.

use std::f64::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{CONFIG, CheckpointFiles, read_json, unsupported};
use crate::artifact::gguf::{FileType, Value};

/// No real model comes near it, and products of three such numbers stay within 64 bits.
const MAX_LENGTH: u32 = 1 << 21;

/// The defaults are those of transformers' `LlamaConfig`.
#[derive(Deserialize)]
pub struct Config {
    pub vocab_size: u32,
    pub hidden_size: u32,
    pub intermediate_size: u32,
    pub num_hidden_layers: u32,
    pub num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: Option<u32>,
    rms_norm_eps: Option<f64>,
    rope_theta: Option<f64>,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    #[serde(default)]
    pub attention_bias: bool,
    #[serde(default)]
    pub mlp_bias: bool,
    #[serde(default)]
    pub bos_token_id: Json,
    #[serde(default)]
    pub eos_token_id: Json,
    #[serde(skip)]
    scaling: Scaling,
    /// Also the GGUF's architecture.
    model_type: String,
}

#[derive(Default)]
enum Scaling {
    #[default]
    None,
    Linear(f64),
    Llama3 {
        factor: f64,
        low: f64,
        high: f64,
        original_context: f64,
    },
}

impl Config {
    pub fn read(source: &CheckpointFiles) -> Result<Self> {
        let json: Json = read_json(&source.file(CONFIG)?)?;
        let class = &json["architectures"][0];
        let is_known = |(kind, name): (&str, &str)| {
            json["model_type"] == kind && (class.is_null() || class == name)
        };
        if ![
            ("llama", "LlamaForCausalLM"),
            ("smollm3", "SmolLM3ForCausalLM"),
        ]
        .into_iter()
        .any(is_known)
        {
            let name = if class.is_null() {
                &json["model_type"]
            } else {
                class
            };
            bail!(unsupported(format!("its architecture is {name}")));
        }
        // transformers 5 gathers all rotary settings under one key.
        let rope = [&json["rope_scaling"], &json["rope_parameters"]]
            .into_iter()
            .find(|r| !r.is_null());
        let rope = rope.unwrap_or(&Json::Null);
        let usual: [(&Json, &str, Json); _] = [
            (&json, "use_sliding_window", false.into()),
            (&json, "hidden_act", "silu".into()),
            (&json, "rope_interleaved", false.into()),
            (&json, "partial_rotary_factor", 1.0.into()),
            (rope, "partial_rotary_factor", 1.0.into()),
            (&json, "quantization_config", Json::Null),
            (&json, "auto_map", Json::Null),
        ];
        for (object, key, usual) in usual {
            if !object[key].is_null() && object[key] != usual {
                bail!(unsupported(format!("its {CONFIG} sets `{key}`")));
            }
        }
        // transformers 5 writes a setting only where it is not the architecture's default.
        let mut json = json.clone();
        if json["model_type"] == "smollm3" && json["tie_word_embeddings"].is_null() {
            json["tie_word_embeddings"] = true.into();
        }
        let mut config =
            Self::deserialize(&json).with_context(|| format!("cannot read its {CONFIG}"))?;
        config.rope_theta = rope["rope_theta"].as_f64().or(config.rope_theta);
        config.scaling = Scaling::read(rope)?;
        config.check()?;
        if config.is_smollm3() {
            config.check_smollm3(&json)?;
        }
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        let lengths = [
            ("vocab_size", self.vocab_size),
            ("hidden_size", self.hidden_size),
            ("intermediate_size", self.intermediate_size),
            ("num_hidden_layers", self.num_hidden_layers),
            ("num_attention_heads", self.num_attention_heads),
            ("num_key_value_heads", self.kv_heads()),
            ("head_dim", self.head_width()),
        ];
        for (key, length) in lengths {
            ensure!(
                (1..=MAX_LENGTH).contains(&length),
                "`{key}` is {length} in its {CONFIG}"
            );
        }
        ensure!(
            self.head_width().is_multiple_of(2)
                && self.num_attention_heads.is_multiple_of(self.kv_heads()),
            "the attention heads in its {CONFIG} do not divide evenly"
        );
        Ok(())
    }

    pub fn is_smollm3(&self) -> bool {
        self.model_type == "smollm3"
    }

    /// llama.cpp leaves out RoPE in every fourth layer, and the defaults here are Llama's.
    fn check_smollm3(&self, json: &Json) -> Result<()> {
        let usual =
            Json::from_iter((1..=self.num_hidden_layers).map(|layer| u32::from(layer % 4 != 0)));
        ensure!(
            json["no_rope_layers"] == usual,
            unsupported("its `no_rope_layers` are not every fourth")
        );
        ensure!(
            self.rope_theta.is_some()
                && self.num_key_value_heads.is_some()
                && self.max_position_embeddings.is_some()
                && !self.attention_bias
                && !self.mlp_bias,
            unsupported(format!(
                "its {CONFIG} has biases, or leaves a size to its default"
            ))
        );
        Ok(())
    }

    pub fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_width(&self) -> u32 {
        self.head_dim
            .or(self.hidden_size.checked_div(self.num_attention_heads))
            .unwrap_or(0)
    }

    fn theta(&self) -> f64 {
        self.rope_theta.unwrap_or(10_000.0)
    }

    pub fn metadata(&self, name: &str, file_type: FileType) -> Vec<(String, Value)> {
        let mut pairs: Vec<(&str, Value)> = vec![
            ("general.architecture", self.model_type.as_str().into()),
            ("general.type", "model".into()),
            ("general.name", name.into()),
            ("general.file_type", file_type.id.into()),
            ("general.quantization_version", 2_u32.into()),
            ("llama.vocab_size", self.vocab_size.into()),
            ("llama.block_count", self.num_hidden_layers.into()),
            (
                "llama.context_length",
                self.max_position_embeddings.unwrap_or(2048).into(),
            ),
            ("llama.embedding_length", self.hidden_size.into()),
            ("llama.feed_forward_length", self.intermediate_size.into()),
            (
                "llama.attention.head_count",
                self.num_attention_heads.into(),
            ),
            ("llama.attention.head_count_kv", self.kv_heads().into()),
            ("llama.attention.key_length", self.head_width().into()),
            ("llama.attention.value_length", self.head_width().into()),
            (
                "llama.attention.layer_norm_rms_epsilon",
                (self.rms_norm_eps.unwrap_or(1e-6) as f32).into(),
            ),
            ("llama.rope.dimension_count", self.head_width().into()),
            ("llama.rope.freq_base", (self.theta() as f32).into()),
        ];
        if let Scaling::Linear(factor) = self.scaling {
            pairs.push(("llama.rope.scaling.type", "linear".into()));
            pairs.push(("llama.rope.scaling.factor", (factor as f32).into()));
        }
        pairs
            .into_iter()
            .map(|(key, value)| (key.replace("llama", &self.model_type), value))
            .collect()
    }

    /// Llama 3.1's scaling, as what llama.cpp divides each rotary frequency by: 1 for short
    /// waves, `factor` for long ones, and a blend between.
    pub fn frequency_divisors(&self) -> Option<Vec<f32>> {
        let Scaling::Llama3 {
            factor,
            low,
            high,
            original_context,
        } = self.scaling
        else {
            return None;
        };
        let pairs = self.head_width() / 2;
        // In 64 bits, so that the last digit of a platform's `powf` is rounded away.
        let divisor = |pair: u32| {
            let wavelength = TAU * self.theta().powf(f64::from(pair) / f64::from(pairs));
            let turns = original_context / wavelength;
            let kept = if turns > high {
                1.0
            } else if turns <= low {
                0.0
            } else {
                (turns - low) / (high - low)
            };
            (1.0 / ((1.0 - kept) / factor + kept)) as f32
        };
        Some((0..pairs).map(divisor).collect())
    }
}

impl Scaling {
    fn read(rope: &Json) -> Result<Self> {
        let number = |key: &str| {
            let number = rope[key].as_f64().filter(|number| *number > 0.0);
            number.with_context(|| {
                format!("the rope scaling in its {CONFIG} lacks a positive `{key}`")
            })
        };
        Ok(match rope["rope_type"].as_str().or(rope["type"].as_str()) {
            None | Some("default") => Self::None,
            Some("linear") => Self::Linear(number("factor")?),
            Some("llama3") => Self::Llama3 {
                factor: number("factor")?,
                low: number("low_freq_factor")?,
                high: number("high_freq_factor")?,
                original_context: number("original_max_position_embeddings")?,
            },
            Some(other) => bail!(unsupported(format!("its rope scaling is {other:?}"))),
        })
    }
}
