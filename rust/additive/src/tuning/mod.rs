//! Everything that is chosen by solving more than once: penalties, weights, limits and the link.

mod bayes_factor;
pub mod calibration;
pub mod coarse;
pub mod freedom;
pub mod holds;
mod likeness;
pub mod limits;
pub mod path;
pub mod penalized;
pub mod reweighting;
pub mod scales;
mod shapes;
pub mod support;
pub mod validation;
