//! Learning and scoring over slices. Parallel work runs in the caller's rayon pool, and its result
//! does not depend on the pool's size.

pub mod error;

pub mod monitor;

pub use error::{Error, Result};
pub use monitor::Monitor;
