//! Tests each device with ordinary runs of tiny models, whose work the CPU checks as in any run.
//!
//! Each run has a process of its own, so that a back end that crashes costs one finding.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::artifact::gguf::random::{SHAPES, Shape, Tiny};
use crate::engine::{self, Device, host};
use crate::render::text::one_line;
use crate::schema::{CheckFigures, CpuCheck};
use crate::store::{RunFolder, json, layout};
use crate::util::{Reporter, files};

/// Each type has kernels of its own. The evals are small, and yet fill several slots of a batch.
const MANIFEST: &str = r#"
[[artifact]]
name = "random"
path = "random.gguf"
score = false

[[artifact]]
from = "random"
quantize = ["F16", "Q8_0", "Q4_0", "Q4_K_M"]

[[eval]]
dataset = "starter-if"
limit = 4
max_tokens = 24

[[eval]]
dataset = "starter-cloze"
limit = 4

[[eval]]
dataset = "starter-text"
window = 64
limit = 4
"#;

#[derive(Serialize)]
pub struct Diagnosis {
    pub devices: Vec<DeviceCheck>,
    /// What the back ends said as they started, and the first line of NVIDIA's driver.
    pub drivers: Vec<String>,
}

#[derive(Serialize)]
pub struct DeviceCheck {
    #[serde(flatten)]
    pub device: Device,
    /// The largest mean gap of any attempt from the CPU's one sequence at a time, in nats a token.
    pub largest_difference: Option<f64>,
    /// `None` if the device passed.
    pub fault: Option<String>,
}

/// `program` is this very one.
pub fn diagnose(program: &Path, reporter: &dyn Reporter) -> Result<Diagnosis> {
    let mut drivers = engine::startup_log()?.to_vec();
    let nvidia = std::fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
    drivers.extend(nvidia.lines().next().map(String::from));
    engine::warn_of_missing_gpu(reporter);
    let scratch = tempfile::tempdir()?;
    for shape in SHAPES {
        write_job(shape, &scratch.path().join(shape.to_string()))?;
    }
    let gpus = engine::gpus().into_iter().enumerate();
    let gpus = gpus.map(|(index, gpu)| (gpu, format!("--gpu={index}")));
    let devices = [(host::cpu()?, "--cpu".into())].into_iter().chain(gpus);
    let devices = devices.map(|(device, flag)| {
        let progress = reporter.progress(&device.name, SHAPES.len() as u64, "architectures");
        let mut largest_difference = None;
        let mut faults = Vec::new();
        for (done, shape) in (1..).zip(SHAPES) {
            match run(program, &scratch.path().join(shape.to_string()), &flag) {
                Ok(gap) => largest_difference = Some(gap.max(largest_difference.unwrap_or(0.0))),
                Err(error) => faults.push(format!("{shape}: {error:#}")),
            }
            progress.update(done, &"");
        }
        DeviceCheck {
            device,
            largest_difference,
            fault: (!faults.is_empty()).then(|| faults.join("; ")),
        }
    });
    Ok(Diagnosis {
        devices: devices.collect(),
        drivers,
    })
}

fn write_job(shape: Shape, folder: &Path) -> Result<()> {
    let model = Tiny {
        shape,
        name: shape.to_string(),
        width: 256,
        head: 64,
        ..Tiny::default()
    };
    files::write_with(&folder.join("random.gguf"), |out| model.write_to(out))?;
    files::write(&folder.join("job.toml"), MANIFEST)
}

/// Returns the largest gap that the CPU's check found.
fn run(program: &Path, folder: &Path, device_flag: &str) -> Result<f64> {
    let out = folder.join(device_flag.trim_start_matches('-'));
    let output = Command::new(program)
        .args(["run", "--quiet", device_flag])
        .arg(folder.join("job.toml"))
        .arg("--out")
        .arg(&out)
        .env("BURETTE_CACHE", folder.join("cache"))
        .stdin(Stdio::null())
        .output()
        .context("cannot start a run")?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let error = said.lines().find_map(|line| line.strip_prefix("error: "));
        let ending = format!("the run ended with {}", output.status);
        anyhow::bail!("{}", one_line(error.unwrap_or(&ending)));
    }
    for row in RunFolder::open(&out)?.rows()? {
        anyhow::ensure!(
            row.cpu_check == CpuCheck::Passed,
            "the CPU could not confirm {} on {}",
            row.quant,
            row.dataset
        );
    }
    let mut gaps = files::list(&out.join(layout::GAPS))?.into_iter();
    gaps.try_fold(0.0, |largest, path| {
        Ok(json::read::<CheckFigures>(&path)?.largest_gap.max(largest))
    })
}
