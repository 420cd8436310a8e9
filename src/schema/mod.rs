//! Every type that is stored or hashed. `docs/format.md` defines their files.

mod artifact;
mod cpu_check;
mod dataset;
mod gate;
mod graders;
mod item;
mod local;
mod lock;
mod markers;
mod metric;
mod protocol;
mod records;
mod row;
mod scope;
mod setting;
mod settings;
mod version;

pub use artifact::{Calibration, Facts, LockedArtifact, Origin, TensorOverrides};
pub use cpu_check::{CheckFigures, CheckRecord, CpuCheck};
pub use dataset::{DatasetInfo, TextPolicy, content_sha256};
pub use gate::{Decision, Gate};
pub use graders::{NONE, PROGRAM, Program};
pub use item::{Columns, Item, Items, Length, Message, Tokenized, columns_sha256};
pub use local::{Checkpoint, Failure, Local, Speed};
pub use lock::{Eval, Lock, PlannedEval, manifest_sha256};
pub use markers::Markers;
pub use metric::{Measures, Metric};
pub use protocol::{Protocol, differing_settings};
pub use records::{
    Attempt, EarlyStop, Execution, ExecutionKind, Graded, Stop, TokenScores, backend_kind,
};
pub use row::{CategoryScore, QualityRow};
pub use scope::Scope;
pub use setting::{Kind, Setting, Settings};
pub use settings::{
    Chat, Extent, Generation, KvCache, LoopStop, Method, SamplerSource, Sources, Thinking,
};
pub use version::FormatVersion;
