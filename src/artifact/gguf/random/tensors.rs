//! A random model's weights.

use std::borrow::Cow;

use super::{EOS, EXPERTS, RANK, STATE, Shape, Tiny, VOCABULARY, tokens};

/// A generator whose numbers never change, since tests pin the hashes of its models.
pub struct Random(pub u64);

impl Random {
    /// Uniform, with mean 0 and this standard deviation.
    pub fn values(&mut self, count: usize, deviation: f32) -> Vec<f32> {
        let mut next = || {
            self.0 = self
                .0
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            ((self.0 >> 40) as f32 / (1 << 23) as f32 - 1.0) * 3_f32.sqrt() * deviation
        };
        (0..count).map(|_| next()).collect()
    }
}

/// A tensor whose values are made only when it is written, so that a large model needs little memory.
pub struct Planned {
    pub name: String,
    pub shape: Vec<usize>,
    fill: Fill,
}

enum Fill {
    Constant(f32),
    /// With this standard deviation.
    Random(f32),
    Values(Vec<f32>),
}

impl Planned {
    fn new(name: impl Into<String>, shape: &[usize], fill: Fill) -> Self {
        Self {
            name: name.into(),
            shape: shape.into(),
            fill,
        }
    }

    pub fn values(&self, random: &mut Random) -> Cow<'_, [f32]> {
        let count = self.shape.iter().product();
        match &self.fill {
            Fill::Constant(value) => vec![*value; count].into(),
            Fill::Random(deviation) => random.values(count, *deviation).into(),
            Fill::Values(values) => values.into(),
        }
    }
}

impl Tiny {
    pub(super) fn tensors(&self, random: &mut Random) -> Vec<Planned> {
        let table = [self.width, self.vocabulary.max(VOCABULARY)];
        let [input, output] = self.embeddings(table[1], random);
        let norm = match self.shape {
            Shape::Lfm2 => "token_embd_norm.weight",
            _ => "output_norm.weight",
        };
        let mut tensors = vec![
            Planned::new("token_embd.weight", &table, Fill::Values(input)),
            Planned::new("output.weight", &table, Fill::Values(output)),
            Planned::new(norm, &[self.width], Fill::Constant(1.0)),
        ];
        tensors.extend((0..self.layers()).flat_map(|layer| self.layer(layer)));
        tensors
    }

    /// Every embedding has one large first number, which turns the output's first column into a bias.
    fn embeddings(&self, vocabulary: usize, random: &mut Random) -> [Vec<f32>; 2] {
        let width = self.width;
        let root = (width as f32).sqrt();
        let mut input = random.values(vocabulary * width, 1.0);
        let mut output = random.values(vocabulary * width, 1.5 / root);
        for id in 0..vocabulary {
            let chosen = self.bias.iter().find(|(token, _)| *token as usize == id);
            let usual = match id as i32 {
                10 | 32..=125 => 0.0,
                EOS if self.mean_length.is_none() => 2.0,
                _ if id >= VOCABULARY => 0.0,
                _ => -30.0,
            };
            input[id * width] = root;
            output[id * width] = chosen.map_or(usual, |(_, bias)| *bias) * 1.7 / root;
            // The second number is then the sign that the next token is the end.
            if let Some(mean_length) = self.mean_length {
                let is_last = id >= VOCABULARY && id.is_multiple_of(mean_length);
                input[id * width + 1] = if is_last { 2.0 * root } else { 0.0 };
                output[id * width + 1] = if id == EOS as usize { 65.0 / root } else { 0.0 };
            }
        }
        if let Some(text) = &self.says {
            let chain = [vec![10], tokens(text), vec![EOS]].concat();
            output.fill(0.0);
            for (place, pair) in chain.windows(2).enumerate() {
                if chain[..place].contains(&pair[0]) {
                    break;
                }
                let [before, after] = [pair[0], pair[1]].map(|id| id as usize * width);
                for column in 1..width {
                    output[after + column] += 4.0 * input[before + column];
                }
            }
        }
        if self.shape == Shape::Gemma3 {
            input.iter_mut().for_each(|value| *value /= root);
        }
        [input, output]
    }

    fn layer(&self, layer: usize) -> impl Iterator<Item = Planned> {
        // Where the last token decides the next, the layers must leave its embedding recognisable.
        let gain = match (&self.says, self.mean_length) {
            (Some(_), _) => 0.05,
            (_, Some(_)) => 0.5 / (self.layers() as f32).powf(0.25),
            _ => 1.0,
        };
        let matrices = self.matrices(layer).into_iter().map(move |(name, shape)| {
            // Sharp attention makes the output depend on what stands where in the context.
            let is_sharp = ["attn_q.weight", "attn_k.weight"].contains(&name);
            let sharpness = if is_sharp { 2.0 } else { 1.0 };
            let deviation = gain * sharpness / (shape[0] as f32).sqrt();
            (name, shape, Fill::Random(deviation))
        });
        let constants = self.constants(layer, gain).into_iter();
        matrices
            .chain(constants.map(|(name, shape, value)| (name, shape, Fill::Constant(value))))
            .map(move |(name, shape, fill)| {
                Planned::new(format!("blk.{layer}.{name}"), &shape, fill)
            })
    }

    fn matrices(&self, layer: usize) -> Vec<(&'static str, Vec<usize>)> {
        let width = self.width;
        let mut matrices = match self.shape {
            Shape::Mamba => {
                let inner = 2 * width;
                return vec![
                    ("ssm_in.weight", vec![width, 2 * inner]),
                    ("ssm_conv1d.weight", vec![4, inner]),
                    ("ssm_x.weight", vec![inner, RANK + 2 * STATE]),
                    ("ssm_dt.weight", vec![RANK, inner]),
                    ("ssm_out.weight", vec![inner, width]),
                ];
            }
            _ if self.has_attention(layer) => vec![
                ("attn_q.weight", vec![width, width]),
                ("attn_k.weight", vec![width, width / self.group]),
                ("attn_v.weight", vec![width, width / self.group]),
                ("attn_output.weight", vec![width, width]),
            ],
            _ => vec![
                ("shortconv.conv.weight", vec![3, width]),
                ("shortconv.in_proj.weight", vec![width, 3 * width]),
                ("shortconv.out_proj.weight", vec![width, width]),
            ],
        };
        if self.shape == Shape::Qwen3Moe {
            let inner = self.expert_width();
            matrices.extend([
                ("ffn_gate_inp.weight", vec![width, EXPERTS]),
                ("ffn_gate_exps.weight", vec![width, inner, EXPERTS]),
                ("ffn_up_exps.weight", vec![width, inner, EXPERTS]),
                ("ffn_down_exps.weight", vec![inner, width, EXPERTS]),
            ]);
        } else {
            let inner = self.feed_forward();
            matrices.extend([
                ("ffn_gate.weight", vec![width, inner]),
                ("ffn_up.weight", vec![width, inner]),
                ("ffn_down.weight", vec![inner, width]),
            ]);
        }
        matrices
    }

    fn constants(&self, layer: usize, gain: f32) -> Vec<(&'static str, Vec<usize>, f32)> {
        let width = self.width;
        let mut constants = vec![("attn_norm.weight", vec![width], 1.0)];
        if self.shape == Shape::Mamba {
            let inner = 2 * width;
            constants.push(("ssm_conv1d.bias", vec![inner], 0.0));
            constants.push(("ssm_dt.bias", vec![inner], -1.0));
            constants.push(("ssm_a", vec![STATE, inner], -0.2));
            constants.push(("ssm_d", vec![inner], 1.0));
        } else {
            constants.push(("ffn_norm.weight", vec![width], 1.0));
        }
        if self.shape != Shape::Llama && self.has_attention(layer) {
            constants.push(("attn_q_norm.weight", vec![self.head], 1.5));
            constants.push(("attn_k_norm.weight", vec![self.head], 1.5));
        }
        if self.shape == Shape::Gemma3 {
            constants.push(("post_attention_norm.weight", vec![width], 0.3 * gain));
            constants.push(("post_ffw_norm.weight", vec![width], 0.3 * gain));
        }
        constants
    }
}
