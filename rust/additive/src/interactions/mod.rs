//! Terms of several features: finding tables and rules, banding tables for people, and keeping
//! both monotone.
//!
//! Pairs as printed tables are those of Lou, Caruana, Gehrke and Hooker (2013), "Accurate
//! intelligible models with pairwise interactions". Here each is a Gaussian process on its cells.

pub mod banding;
mod candidates;
mod documents;
mod generation;
mod grids;
mod judge;
pub mod lattice;
pub mod listing;
pub mod monotone;
mod rules;
mod screen;
pub mod selection;
mod sketch;
mod sparse;
mod walk;

/// Which tables of several features to fit.
#[derive(Debug, Clone, Default)]
pub enum Interactions {
    #[default]
    None,
    /// Those that held-out rows support: no more than so many tables, or any tables and rules.
    Supported(Option<usize>),
    /// Exactly these tuples of features.
    Given(Vec<Vec<usize>>),
}
