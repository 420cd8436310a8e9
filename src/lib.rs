//! Burette tells you what a quantized language model has lost.
//!
//! ```text
//! manifest ─lock→ lock ─generate→ attempts ─grade→ verdicts ─summarize→ quality rows ─compare→ decision
//!    Job          └──────────────────────── Run ────────────────────────────────┘           Comparison
//! ```
//!
//! 1. A [`Job`] says which artifacts (GGUF files) to score on which datasets.
//! 2. [`Job::lock`] hashes every input and setting. [`Job::run`] goes on to generate and grade.
//! 3. A [`Run`] is the folder that holds the result: one [`QualityRow`] for each artifact and dataset.
//! 4. [`compare`] sets each artifact against a baseline, and [`verify`] takes every step again.
//!
//! ```
//! let run = burette::Run::open("tests/released/finished")?;
//! for row in run.rows()? {
//!     println!("{} on {}: {:.3}", row.artifact, row.dataset, row.score);
//! }
//! # Ok::<(), burette::Error>(())
//! ```
//!
//! The library prints nothing and handles no signal: notes and progress go to a [`Reporter`].
//! Graders are in [`scorers`].

#![warn(missing_docs)]

mod api;
mod artifact;
mod audit;
mod bench;
mod cli;
mod compare;
mod dataset;
mod device;
mod doctor;
mod drift;
mod engine;
mod grade;
mod input;
mod manifest;
mod net;
mod pipette;
mod prepare;
mod publish;
mod release;
mod render;
mod replay;
mod run;
mod schema;
mod signing;
mod slurm;
mod stats;
mod store;
mod util;

pub use api::{Comparison, Difference, Error, Job, Run, Verification, compare, verify};
/// For this project's own tests, and no part of the interface.
#[doc(hidden)]
pub use artifact::gguf::random;
pub use burette_scorers as scorers;
pub use cli::main;
/// For this project's own tests, and no part of the interface.
#[doc(hidden)]
pub use run::generate_scripted;
pub use schema::{CategoryScore, CpuCheck, Decision, Gate, QualityRow};
pub use util::hash::{ArtifactSha, DatasetSha, ManifestSha, NotAHash, ProtocolSha};
pub use util::{Progress, Reporter, Silent};
