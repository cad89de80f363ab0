//! The risks that boosting lowers, and their derivatives in each row's score.

use std::borrow::Cow;

use rayon::prelude::*;
use stumprank_data::histogram::Derivatives;
use stumprank_data::loss::Loss;
use stumprank_stats::cost::Cost;
use stumprank_stats::math::{dot, sum_by};
use stumprank_stats::pairs::PairSet;

use crate::tuned::CLOSE;

/// Sums over rows are taken in blocks of this many, and the blocks are added in order.
pub(crate) const BLOCK: usize = 16_384;
/// The losses of this many rows wait on the stack to be summed.
const PIECE: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Risk {
    Rows,
    Pairs,
    /// Pairs weighted by the change in their query's NDCG if they swapped.
    NdcgPairs,
}

pub struct Labels<'a> {
    /// The loss's targets for the row risk, and grades for the pair risks.
    pub values: Cow<'a, [f64]>,
    /// Positive, with a mean near one.
    pub weights: Option<Cow<'a, [f64]>>,
    /// Query q is the rows `offsets[q]..offsets[q + 1]`.
    pub offsets: Option<Vec<usize>>,
    /// Each row's score before the first round.
    pub starts: Option<Cow<'a, [f64]>>,
}

impl Labels<'_> {
    /// The labels of ascending `rows`, to judge their whole scores by.
    pub(super) fn take(&self, rows: &[usize]) -> Labels<'static> {
        let take = |all: &[f64]| rows.iter().map(|&row| all[row]).collect();
        let offsets = self.offsets.as_ref().map(|offsets| {
            let mut kept: Vec<_> =
                offsets.iter().map(|&start| rows.partition_point(|&row| row < start)).collect();
            kept.dedup();
            kept
        });
        let weights = self.weights.as_deref().map(take);
        Labels { values: take(&self.values), weights, offsets, starts: None }
    }

    /// The objective over the `marked` rows, or over all.
    pub(super) fn objective(
        &self,
        risk: Risk,
        loss: Loss,
        marked: Option<&[bool]>,
    ) -> Box<dyn Objective + '_> {
        let weight = |row: usize| self.weights.as_ref().map_or(1.0, |weights| weights[row]);
        let weights: Option<Cow<[f64]>> = match marked {
            None => self.weights.as_deref().map(Cow::Borrowed),
            Some(marked) => {
                Some((0..).zip(marked).map(|(row, &kept)| weight(row) * f64::from(kept)).collect())
            }
        };
        let total = weights.as_ref().map_or(self.values.len() as f64, |all| all.iter().sum());
        let Some(cost) = loss.pair_cost().filter(|_| risk != Risk::Rows) else {
            return Box::new(RowRisk { targets: &self.values, weights, total, loss });
        };
        let pairs = match PairSet::new(&self.values, weights.as_deref(), self.offsets.as_deref()) {
            PairSet::Queries(queries) => PairSet::Queries(queries.favouring_pairs_within(CLOSE)),
            list @ PairSet::List(_) => list,
        };
        Box::new(PairRisk { pairs, cost, by_ndcg: risk == Risk::NdcgPairs, total })
    }
}

pub(super) trait Objective: Send + Sync {
    /// The mean risk. `out` gets its first and second derivatives times [`Self::scale`]. `ranking`
    /// holds the scores that decide the pairs' weights.
    fn evaluate(&self, scores: &[f64], ranking: &[f64], out: &mut [Derivatives]) -> f64;

    /// Makes a typical row's derivatives of the order of one, so that a ridge means the same in
    /// every objective.
    fn scale(&self) -> f64;
}

struct RowRisk<'a> {
    targets: &'a [f64],
    weights: Option<Cow<'a, [f64]>>,
    total: f64,
    loss: Loss,
}

impl Objective for RowRisk<'_> {
    fn evaluate(&self, scores: &[f64], _: &[f64], out: &mut [Derivatives]) -> f64 {
        let block = |(block, out): (usize, &mut [Derivatives])| {
            let (ones, mut losses, mut risk) = ([1.0; PIECE], [0.0; PIECE], 0.0);
            for (start, out) in (block * BLOCK..).step_by(PIECE).zip(out.chunks_mut(PIECE)) {
                let (rows, losses) = (start..start + out.len(), &mut losses[..out.len()]);
                let weights = self.weights.as_ref().map_or(&ones[..], |weights| &weights[start..]);
                losses.copy_from_slice(&scores[rows.clone()]);
                self.loss.evaluate(&self.targets[rows], weights, losses, out);
                risk += dot(losses, weights);
            }
            risk
        };
        let sums: Vec<f64> = out.par_chunks_mut(BLOCK).enumerate().map(block).collect();
        sums.iter().sum::<f64>() / self.total
    }

    fn scale(&self) -> f64 {
        self.total
    }
}

struct PairRisk {
    pairs: PairSet,
    cost: Cost,
    by_ndcg: bool,
    total: f64,
}

impl Objective for PairRisk {
    fn evaluate(&self, scores: &[f64], ranking: &[f64], out: &mut [Derivatives]) -> f64 {
        let sums = self.pairs.evaluate(self.cost, scores, self.by_ndcg.then_some(ranking), out);
        if sums.weight == 0.0 {
            return 0.0;
        }
        let factor = self.scale() / sums.weight;
        out.par_iter_mut()
            .with_min_len(BLOCK)
            .for_each(|row| *row = [row[0] * factor, row[1] * factor]);
        sums.risk / sums.weight
    }

    /// A pair touches two rows.
    fn scale(&self) -> f64 {
        self.total / 2.0
    }
}

/// Each row's slope and curvature. Both are zero on rows that are held out.
pub struct Gradient {
    pub rows: Vec<Derivatives>,
    /// Σ |slope|.
    pub magnitude: f64,
    /// Σ curvature.
    pub curvature: f64,
}

impl Gradient {
    pub fn new(rows: Vec<Derivatives>) -> Self {
        let mut gradient = Self { rows, magnitude: 0.0, curvature: 0.0 };
        gradient.total(|[_, curvature]| curvature);
        gradient
    }

    /// Replaces each row's curvature with the one that the search is to use, and takes the sums.
    pub(super) fn total(&mut self, curvature: impl Fn(Derivatives) -> f64 + Sync) {
        let block = |rows: &mut [Derivatives]| {
            rows.iter_mut().for_each(|row| row[1] = curvature(*row));
            [sum_by(rows.len(), |row| rows[row][0].abs()), sum_by(rows.len(), |row| rows[row][1])]
        };
        let sums: Vec<Derivatives> = self.rows.par_chunks_mut(BLOCK).map(block).collect();
        [self.magnitude, self.curvature] = [0, 1].map(|k| sums.iter().map(|sum| sum[k]).sum());
    }

    /// How fast the risk falls along `direction`: −Σ slope · direction.
    pub fn alignment(&self, direction: &[f64]) -> f64 {
        let block = |(rows, direction): (&[Derivatives], &[f64])| {
            sum_by(rows.len(), |row| rows[row][0] * direction[row])
        };
        let blocks = self.rows.par_chunks(BLOCK).zip(direction.par_chunks(BLOCK));
        -blocks.map(block).collect::<Vec<_>>().iter().sum::<f64>()
    }
}
