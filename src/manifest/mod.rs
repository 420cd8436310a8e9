//! The TOML file that a person writes, and the flags that change it.

pub mod changes;
mod file;
#[cfg(test)]
mod json_schema;
mod overrides;
mod slurm;
mod with_settings;

pub use file::{ArtifactEntry, ArtifactSource, Checkpoint, EvalEntry, Manifest, Precision};
pub use overrides::Overrides;
pub use slurm::Resources;
pub use with_settings::WithSettings;
