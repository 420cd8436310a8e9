//! The built-in back end in a build without llama.cpp: nothing can be loaded.

use anyhow::{Result, bail};

use super::{Backend, EngineOptions};
use crate::artifact::Artifact;
use crate::util::Reporter;

pub fn refuse<T>() -> Result<T> {
    bail!(
        "this build has no engine, so it cannot load a model; install Burette without --no-default-features"
    )
}

pub fn built_in(_: &Artifact, _: &EngineOptions, _: &dyn Reporter) -> Result<Box<dyn Backend>> {
    refuse()
}

pub fn gpus() -> Vec<super::Device> {
    Vec::new()
}

pub fn description() -> String {
    "no engine: this build loads no model".into()
}

pub fn arithmetic() -> Result<serde_json::Value> {
    refuse()
}

pub fn startup_log() -> Result<&'static [String]> {
    refuse()
}

pub fn has_finite_weights(_: &Artifact) -> bool {
    true
}

pub fn allow_gpus(_: Vec<usize>) {}

pub fn warn_of_missing_gpu(_: &dyn Reporter) {}

pub fn echo_log(_: fn(&str)) {}

pub fn exit_on_abort(_: u8) {}

pub fn importance_sums(
    _: &Artifact,
    _: &[Vec<i32>],
    _: &EngineOptions,
    _: &dyn Fn(usize) -> Result<()>,
) -> Result<super::quantize::ImportanceSums> {
    refuse()
}
