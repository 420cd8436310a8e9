use anyhow::{Context, Result};
use serde_json::json;

use super::Outcome;
use super::args::Output;
use super::terminal::Terminal;
use crate::doctor::{self, Diagnosis};
use crate::engine;
use crate::render::Column::{Left, Right};
use crate::render::number::approximate_size;
use crate::render::{Block, Format, Grid};

/// List the back ends, devices and drivers that this build finds, and test each device on tiny models
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: Output,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let program = std::env::current_exe().context("cannot tell where this program is")?;
    let Diagnosis { devices, drivers } = doctor::diagnose(&program, &Terminal)?;
    let mut grid = Grid::new(&[
        Left("back end"),
        Left("device"),
        Right("memory"),
        Right("free"),
        Right("largest difference"),
        Left("check"),
    ]);
    for check in &devices {
        let device = &check.device;
        grid.push([
            device.backend.clone(),
            device.name.clone(),
            approximate_size(device.memory_bytes),
            approximate_size(device.free_bytes),
            check
                .largest_difference
                .map(|nats| format!("{nats:.4} nats"))
                .unwrap_or_default(),
            check
                .fault
                .as_ref()
                .map_or("passed".into(), |fault| format!("FAILED: {fault}")),
        ]);
    }
    let (version, engine) = (env!("CARGO_PKG_VERSION"), engine::description());
    let text = Format::Text.document(&[
        Block::Paragraph(format!("burette {version}, {engine}")),
        Block::Table(grid),
        Block::List(drivers.clone()),
    ]);
    args.output.print(
        &format!("{}\n", text.trim_end()),
        json!({"version": version, "engine": engine, "devices": devices, "drivers": drivers}),
    )?;
    Ok(Outcome::of(
        devices.iter().all(|device| device.fault.is_none()),
    ))
}
