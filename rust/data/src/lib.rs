//! What every learner shares: the way from columns to slots to sums, and the losses of a row.
//! Parallel work runs in the caller's rayon pool, and its result does not depend on the pool's size.

pub mod binning;
pub mod boxes;
pub mod cells;
pub mod column;
pub mod cross;
mod error;
pub mod histogram;
pub mod holdout;
pub mod loss;
mod monitor;
pub mod random;
pub mod roots;
pub mod scoring;
pub mod slots;
pub mod stumps;
pub mod translate;

pub use error::{Error, Result};
pub use monitor::Monitor;
