//! Ranking statistics over slices. Parallel work runs in the caller's rayon pool, and its result
//! does not depend on the pool's size.

pub mod binary;
pub mod censored;
mod check;
pub mod concordance;
pub mod cost;
pub mod error;
pub mod math;
pub mod pairs;
pub mod retrieval;
pub mod sort;
#[cfg(test)]
mod tests;
pub mod top;

pub use binary::{auc, local_auc};
pub use error::{Error, Result};
