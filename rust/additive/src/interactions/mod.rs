//! Tables of several features: finding them, banding them for people, and keeping them monotone.
//!
//! Pairs as printed tables are those of Lou, Caruana, Gehrke and Hooker (2013), "Accurate
//! intelligible models with pairwise interactions". Here each is a Gaussian process on its cells.

pub mod banding;
mod candidates;
mod documents;
mod judge;
mod lattice;
pub mod monotone;
pub mod selection;
mod sketch;
mod sparse;

/// Which tables of several features to fit.
#[derive(Debug, Clone, Default)]
pub enum Interactions {
    #[default]
    None,
    /// Those that held-out rows support, but no more than so many.
    Supported(usize),
    /// Exactly these tuples of features.
    Given(Vec<Vec<usize>>),
}
