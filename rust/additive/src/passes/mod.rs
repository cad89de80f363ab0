//! Passes over binned rows.
//!
//! A pass is a pure function of a shard and a [`Request`], and its [`Sums`] add. A solver sees
//! only a [`Source`] of sums, so memory, disk and a cluster all serve the same solver.

mod answer;
mod lookups;
mod remote;
mod sample;
mod shard;
mod store;
mod tally;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stumprank_data::cross::Cross;
use stumprank_data::histogram::Derivatives;
use stumprank_data::holdout::Sketch;
use stumprank_data::loss::Loss;
use stumprank_data::{Monitor, Result};
use stumprank_stats::pairs::PairSums;

pub use remote::{Remote, answer_encoded};
pub use sample::{Piece, Query};
pub use shard::{Batch, Encoding};
pub use store::{LARGEST_THINNED_SHARE, RowData, Store, THINNING};
pub use tally::Packed;

/// An additive model over slots.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tables {
    pub intercept: f64,
    /// A value for each slot of each term: the features, then the crosses.
    pub values: Vec<Vec<f64>>,
    pub crosses: Vec<Arc<Cross>>,
}

pub trait Source: Sync {
    fn answer(&self, request: &Request<'_>, monitor: &Monitor) -> Result<Sums>;

    /// The rows themselves, for work that ranks them all. A cluster has none to give.
    fn store(&self) -> Result<&Store>;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request<'a> {
    pub task: Task,
    pub tables: Tables,
    /// Shards that have queries use its pair cost.
    pub loss: Loss,
    /// The fold that is measured and not trained on.
    pub held_out: Option<u8>,
    /// The share of the rows to use. Less than one gives a cheap first approximation.
    pub row_share: f64,
    /// Whether seven digits of the tables' values are enough.
    pub may_round: bool,
    /// The model whose ranking gives pairs their NDCG weights.
    pub ndcg_ranking: Option<Cow<'a, Tables>>,
    /// A factor on each row's weight. It has a value a row, so it never leaves this machine.
    #[serde(skip)]
    pub emphasis: Option<&'a [f64]>,
    /// Each row's derivatives, where they depend on rows in other shards. Local, like `emphasis`.
    #[serde(skip)]
    pub derivatives: Option<&'a [Derivatives]>,
}

impl Request<'_> {
    pub fn census(loss: Loss, weighted: bool, crosses: &[Arc<Cross>]) -> Self {
        Self {
            task: Task::Census { weighted },
            tables: Tables { crosses: crosses.to_vec(), ..Tables::default() },
            loss,
            held_out: None,
            row_share: 1.0,
            may_round: false,
            ndcg_ranking: None,
            emphasis: None,
            derivatives: None,
        }
    }
}

/// What to sum by slot.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Task {
    /// Rows and their outcomes, by count or by weight: in the crosses if there are any, and
    /// otherwise in the features.
    Census { weighted: bool },
    /// The risk's gradient and curvature, with about this share of the rows as a sample.
    Derivatives { sample_share: f64, seed: u64 },
    /// Nothing: only the risks and the totals are wanted.
    Risk,
    /// Nothing; the sample is every training row, with its gradient.
    Rows,
    /// The gradient under two draws of random signs.
    RandomSigns { seed: u64 },
    /// Nothing; `held_out` gets the held-out queries' total NDCG@10 and their number.
    Ndcg,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sums {
    pub training: PairSums,
    pub held_out: PairSums,
    /// Σ weight · outcome over the training rows.
    pub outcome: f64,
    /// In a census: a label that the loss does not take, if there is one.
    pub wrong_label: Option<f64>,
    /// The gradients by unit. Its square is a stump's gradient's variance if labels were noise.
    pub noise: Sketch,
    /// For [`Task::Risk`], sums over the rows: of the gradient, the curvature, and the gradient's
    /// second and fourth powers.
    pub totals: [f64; 4],
    pub queries: usize,
    pub has_weights: bool,
    /// The terms' slots, end to end.
    pub by_slot: Vec<Derivatives>,
    pub sample: Vec<Piece>,
}

impl Sums {
    fn merge(mut self, other: Self) -> Self {
        self.training += other.training;
        self.held_out += other.held_out;
        self.outcome += other.outcome;
        self.wrong_label = self.wrong_label.or(other.wrong_label);
        self.noise.merge(&other.noise);
        self.totals.iter_mut().zip(other.totals).for_each(|(sum, term)| *sum += term);
        self.queries += other.queries;
        self.has_weights |= other.has_weights;
        self.by_slot.resize(self.by_slot.len().max(other.by_slot.len()), [0.0; 2]);
        let pairs = self.by_slot.as_flattened_mut().iter_mut().zip(other.by_slot.as_flattened());
        pairs.for_each(|(sum, term)| *sum += term);
        self.sample.extend(other.sample);
        self
    }
}
