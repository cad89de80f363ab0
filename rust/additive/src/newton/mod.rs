//! Proximal Newton for one goal: `solve` takes a `step` on a `quadratic` model of the `problem`
//! until the `certificate` is good enough. See Lee, Sun and Saunders (2014), "Proximal Newton-type
//! methods for minimizing composite functions".

mod active_set;
mod anderson;
pub mod baseline;
pub mod certificate;
pub mod coupling;
mod factor;
pub mod folds;
pub mod goal;
mod momentum;
pub mod problem;
pub mod quadratic;
mod radius;
mod solve;
pub mod solver;
mod step;
