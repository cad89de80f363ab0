//! Learning and scoring over slices. Parallel work runs in the caller's rayon pool, and its result
//! does not depend on the pool's size.

pub mod additive;
pub mod binning;
pub mod boosting;
pub mod column;
pub mod complexity;
pub mod dense;
pub mod error;
pub mod histogram;
pub mod mirror;
pub mod monitor;
pub mod passes;
pub mod random;
pub mod scoring;
pub mod stumps;
pub mod svm;

pub use error::{Error, Result};
pub use monitor::Monitor;
