//! Makes a recipe's overrides change exactly the tensors that they name.
//!
//! llama.cpp counts layers as it applies its stock rules, and does not count a tensor that an
//! override took. Other layers would then get other types, so every tensor's type is spelt out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::artifact::gguf::{FileType, Header, Tensor, TensorType};
use crate::engine::quantize::{Quantization, Types};

const OUTPUT: &str = "output.weight";
const EMBEDDINGS: &str = "token_embd.weight";
const LAYER_EMBEDDINGS: &str = "per_layer_token_embd.weight";

/// The type of each tensor that the quantizer may change.
pub struct TensorTypes(BTreeMap<String, TensorType>);

struct Override<'h> {
    /// As the user would write it.
    text: String,
    kind: TensorType,
    named: Vec<&'h Tensor>,
}

impl TensorTypes {
    pub fn of(job: &Quantization, header: &Header) -> Result<Self> {
        let plan = |file| {
            let types = &Types::stock(file);
            Quantization { types, ..*job }.changed_types()
        };
        // Whatever its type, a tensor that can be quantized is changed by one of these two.
        let mut quantizable = BTreeSet::new();
        for name in ["F32", "F16"] {
            quantizable.extend(plan(FileType::named(name)?)?.into_keys());
        }
        let mut overridden = BTreeMap::new();
        for mut one in overrides(job.types, header)? {
            let first = one.named.first().map(|tensor| &tensor.name);
            let first = first.with_context(|| {
                format!(
                    "{} matches no weight matrix; their names are like blk.0.attn_v.weight",
                    one.text
                )
            })?;
            one.named
                .retain(|tensor| quantizable.contains(&tensor.name));
            ensure!(
                !one.named.is_empty(),
                "{} names only tensors such as {first}, which llama.cpp never quantizes; leave it out",
                one.text
            );
            one.apply(&mut overridden)?;
        }
        let mut stock = plan(job.types.file)?;
        let tensors = header.tensors.iter();
        let types = tensors
            .filter(|tensor| quantizable.contains(&tensor.name))
            .map(|Tensor { name, kind, .. }| {
                let planned = overridden.remove(&**name).or_else(|| stock.remove(name));
                (name.clone(), planned.unwrap_or(*kind))
            });
        Ok(Self(types.collect()))
    }

    /// What to give the quantizer.
    pub fn spelt_out(&self, file: FileType) -> Types {
        let patterns = self.0.iter().map(|(name, kind)| {
            let pattern = format!("^{}$", regex::escape(name).replace("\\-", "-"));
            (pattern, *kind)
        });
        Types {
            file,
            patterns: patterns.collect(),
            // Under a type that is not quantized, llama.cpp heeds these two and no pattern.
            output: self.0.get(OUTPUT).copied(),
            token_embedding: self.0.get(EMBEDDINGS).copied(),
        }
    }

    /// Fails unless the file that was written has these types.
    pub fn check(&self, written: &Header) -> Result<()> {
        for Tensor { name, kind, .. } in &written.tensors {
            let wanted = self.0.get(name).unwrap_or(kind);
            ensure!(
                wanted == kind,
                "llama.cpp's quantizer made {name} {kind} and not {wanted}; choose other overrides"
            );
        }
        Ok(())
    }
}

/// In the order in which they count, which is llama-quantize's.
fn overrides<'h>(types: &Types, header: &'h Header) -> Result<Vec<Override<'h>>> {
    let matching = |is_named: &dyn Fn(&str) -> bool| {
        let tensors = header.tensors.iter();
        Vec::from_iter(tensors.filter(|it| it.elements > it.width && is_named(&it.name)))
    };
    let patterns = types.patterns.iter();
    let patterns = patterns.map(|(pattern, kind)| Ok((Regex::new(pattern)?, *kind)));
    let patterns = patterns.collect::<Result<Vec<_>>>()?;
    let has_pattern = |name: &str| patterns.iter().any(|(regex, _)| regex.is_match(name));
    let embeddings = types.token_embedding.map(|kind| Override {
        text: format!("the token embedding type {kind}"),
        kind,
        named: matching(&|name| {
            name == EMBEDDINGS || name == LAYER_EMBEDDINGS && !has_pattern(name)
        }),
    });
    // A model without an output tensor uses its embeddings as one.
    let is_tied = header.tensors.iter().all(|tensor| tensor.name != OUTPUT);
    let output = types.output.map(|kind| Override {
        text: format!("the output tensor type {kind}"),
        kind,
        named: matching(&|name| name == if is_tied { EMBEDDINGS } else { OUTPUT }),
    });
    let patterns = patterns.iter().map(|(regex, kind)| Override {
        text: format!("the pattern `{regex}`"),
        kind: *kind,
        named: matching(&|name| regex.is_match(name)),
    });
    Ok(embeddings
        .into_iter()
        .chain(output)
        .chain(patterns)
        .collect())
}

impl<'h> Override<'h> {
    /// A tensor keeps the type that an earlier override gave it.
    fn apply(&self, overridden: &mut BTreeMap<&'h str, TensorType>) -> Result<()> {
        let kind = self.kind;
        let mut is_applied = false;
        for tensor in &self.named {
            let Tensor { name, width, .. } = tensor;
            if *overridden.entry(name).or_insert(kind) == kind {
                ensure!(
                    kind.bytes(*width, tensor.elements).is_some(),
                    "{name} has rows of {width} weights, which do not divide into blocks of {kind}; choose another type"
                );
                is_applied = true;
            }
        }
        let first = &self.named[0].name;
        ensure!(
            is_applied,
            "{} would change nothing, because another override makes {first} {}; leave out one of the two",
            self.text,
            overridden[&**first]
        );
        Ok(())
    }
}
