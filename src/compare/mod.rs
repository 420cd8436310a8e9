//! What artifacts lost against a baseline. Nothing here loads a model.

mod advice;
mod batch_layout;
mod broken;
mod comparison;
pub mod diff;
mod evidence;
mod flips;
mod gate;
mod pairing;
mod question;
mod ranking;
mod reach;
pub mod responses;
mod row;
mod scores;
mod selection;
pub mod summary;
pub mod transcript;

pub use comparison::{Comparison, compare, comparison_rows};
pub use gate::{decide_early, decide_in_full};
pub use pairing::{Pairing, Pairings};
pub use question::{GatedRows, IntervalScope, Question};
pub use reach::reach;
pub use responses::Responses;
pub use row::ComparisonRow;
pub use selection::{Selection, copies_of_evals, distinct_evals, find_scored};
