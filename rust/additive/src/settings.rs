//! What a fit is asked for.

use std::collections::BTreeMap;

use stumprank_data::binning::Shape;
use stumprank_data::loss::Loss;

use crate::interactions::Interactions;
use crate::terms::treatment::Treatment;
use crate::tuning::limits::Limits;

#[derive(Debug, Clone)]
pub enum Radius {
    Given(f64),
    /// By held-out risk.
    Validated,
    /// By the residual-weighted Rademacher rule.
    Residual,
    /// By training risk plus a charge, among these ascending `(radius, charge)`.
    Charged(Vec<(f64, f64)>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PairWeight {
    Uniform,
    Ndcg,
    /// Whichever gives the higher NDCG on held-out queries.
    Auto,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub loss: Loss,
    /// `None` fits the loss of rows.
    pub pair_weight: Option<PairWeight>,
    pub radius: Radius,
    /// `None` is tuned along with a validated radius, and otherwise zero.
    pub smoothing: Option<f64>,
    pub fit_intercept: bool,
    pub top: Option<f64>,
    pub limits: Limits,
    pub features: Vec<(Shape, Treatment)>,
    /// For each feature that has any: slots with the same number here share a value.
    pub ties: Vec<Option<Vec<usize>>>,
    /// By linear feature: the mean value in each of its intervals.
    pub interval_means: BTreeMap<usize, Vec<f64>>,
    pub interactions: Interactions,
    pub seed: u64,
}
