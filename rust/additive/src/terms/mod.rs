//! The model's parameters: how slots map to them, and a file for each kind of `penalty`.

pub mod axis;
pub mod boxes;
pub mod census;
pub mod chain;
pub mod direction;
pub mod evidence;
pub mod gaussian;
pub mod grouping;
pub mod held;
pub mod kronecker;
pub mod layout;
pub mod multiple;
pub mod penalty;
mod program;
pub mod segments;
pub mod slope;
pub mod stumps;
pub mod treatment;
