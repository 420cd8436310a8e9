//! Watches a model read a text, and adds up the squares of what each weight matrix is multiplied by.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::num::NonZeroU32;

use anyhow::Result;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_sys_2 as sys;

use super::context::Context;
use super::model::{Loading, Model};
use crate::artifact::Artifact;
use crate::engine::EngineOptions;
use crate::engine::quantize::ImportanceSums;

/// The windows are of one length. `progress` hears how many have been read.
pub fn importance_sums(
    artifact: &Artifact,
    windows: &[Vec<i32>],
    options: &EngineOptions,
    progress: &dyn Fn(usize) -> Result<()>,
) -> Result<ImportanceSums> {
    let model = Model::load(artifact, options, Loading::default())?;
    let length = u32::try_from(windows.first().map_or(0, Vec::len))?;
    let sums = RefCell::new(ImportanceSums::new());
    let parameters = LlamaContextParams::default()
        .with_n_ctx(NonZeroU32::new(length))
        .with_n_batch(model.memory.batch_size as u32);
    // `sums` outlives the context, since it is declared first.
    let mut context = Context::new(&model, parameters, |parameters| {
        parameters.cb_eval = Some(observe);
        parameters.cb_eval_user_data = std::ptr::from_ref(&sums).cast_mut().cast();
    })?;
    for (index, window) in windows.iter().enumerate() {
        context.truncate(0, 0)?;
        for (position, &token) in window.iter().enumerate() {
            // The last layer works only on the tokens that ask for logits.
            context.add(0, position, token, true)?;
            if context.pending() == context.batch_size() || position + 1 == window.len() {
                context.decode()?;
            }
        }
        progress(index + 1)?;
    }
    Ok(sums.take())
}

/// ggml first asks whether a node is wanted, and shows it again once it is computed.
unsafe extern "C" fn observe(
    node: *mut sys::ggml_tensor,
    is_asking: bool,
    sums: *mut c_void,
) -> bool {
    // SAFETY: ggml passes a live node, on the thread that decodes, with the pointer that it was given.
    let (node, sums) = unsafe { (&*node, &*sums.cast::<RefCell<ImportanceSums>>()) };
    // SAFETY: a node's sources are null or live.
    let [weights, inputs, experts] = [0, 1, 2].map(|index| unsafe { node.src[index].as_ref() });
    let is_product = [sys::GGML_OP_MUL_MAT, sys::GGML_OP_MUL_MAT_ID].contains(&node.op);
    let operands = weights
        .zip(inputs)
        .filter(|(_, inputs)| is_product && inputs.type_ == sys::GGML_TYPE_F32);
    let Some((name, weights, inputs)) =
        operands.and_then(|(weights, inputs)| Some((layer_weights(weights)?, weights, inputs)))
    else {
        return !is_asking;
    };
    if !is_asking {
        let experts = experts.filter(|_| node.op == sys::GGML_OP_MUL_MAT_ID);
        add(&mut sums.borrow_mut(), name, weights, inputs, experts);
    }
    true
}

/// The tensor's name in the file, if it is a layer's weights. A copy on another device is `DEVICE#NAME#0`.
fn layer_weights(tensor: &sys::ggml_tensor) -> Option<String> {
    // SAFETY: ggml ends every name with a NUL.
    let name = unsafe { CStr::from_ptr(tensor.name.as_ptr()) }
        .to_str()
        .ok()?;
    let name = name.split('#').nth(1).unwrap_or(name);
    (name.starts_with("blk.") && name.ends_with(".weight")).then(|| name.into())
}

fn add(
    sums: &mut ImportanceSums,
    name: String,
    weights: &sys::ggml_tensor,
    inputs: &sys::ggml_tensor,
    experts: Option<&sys::ggml_tensor>,
) {
    let (inputs, [.., matrices, _]) =
        (Host::copy(inputs), weights.ne.map(|length| length as usize));
    let [width, rows, planes, batches] = inputs.shape;
    let entry = sums.entry(name).or_default();
    entry.sums.resize(width * matrices, 0.0);
    entry.counts.resize(matrices, 0);
    let mut add_row = |matrix: usize, [row, plane, batch]: [usize; 3]| {
        let Some(own) = entry.sums.chunks_mut(width).nth(matrix) else {
            return;
        };
        for (column, sum) in own.iter_mut().enumerate() {
            *sum += f64::from(f32::from_ne_bytes(inputs.cell([column, row, plane, batch]))).powi(2);
        }
        entry.counts[matrix] += 1;
    };
    if let Some(experts) = experts.map(Host::copy) {
        // A plane is a token, with one row for all its experts or one for each.
        for (token, chosen) in pairs(planes, experts.shape[0]) {
            let expert = u32::from_ne_bytes(experts.cell([chosen, token, 0, 0]));
            add_row(expert as usize, [chosen % rows, token, 0]);
        }
    } else {
        for (batch, plane) in pairs(batches, planes) {
            (0..rows).for_each(|row| add_row(plane % matrices, [row, plane, batch]));
        }
    }
}

fn pairs(outer: usize, inner: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..outer).flat_map(move |first| (0..inner).map(move |second| (first, second)))
}

/// A tensor of four-byte cells, copied from wherever it was computed.
struct Host {
    bytes: Vec<u8>,
    shape: [usize; 4],
    strides: [usize; 4],
}

impl Host {
    fn copy(tensor: &sys::ggml_tensor) -> Self {
        // SAFETY: the tensor is live.
        let mut bytes = vec![0_u8; unsafe { sys::ggml_nbytes(tensor) }];
        // SAFETY: it has been computed, and `bytes` has its size.
        unsafe { sys::ggml_backend_tensor_get(tensor, bytes.as_mut_ptr().cast(), 0, bytes.len()) };
        Self {
            bytes,
            shape: tensor.ne.map(|length| length as usize),
            strides: tensor.nb,
        }
    }

    fn cell(&self, index: [usize; 4]) -> [u8; 4] {
        let offset: usize = index
            .iter()
            .zip(self.strides)
            .map(|(index, stride)| index * stride)
            .sum();
        self.bytes[offset..]
            .first_chunk()
            .copied()
            .unwrap_or_default()
    }
}
