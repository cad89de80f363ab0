//! Many queries: pairs form within a query, and each query counts by its mean over its pairs.

use std::ops::Range;

use super::direct::Direct;
use super::lanes::extent;
use super::list::Ordered;
use super::ndcg::Ndcg;
use super::{PairSums, segments, sum_over_blocks};
use crate::cost::Cost;

/// A row's position within its query, and whether it is the last row of its grade.
#[derive(Debug, Clone, Copy, Default)]
struct Slot(u32);

impl Slot {
    const ENDS_GRADE: u32 = 1 << 31;

    fn row(self) -> usize {
        (self.0 & !Self::ENDS_GRADE) as usize
    }

    fn ends_grade(self) -> bool {
        self.0 & Self::ENDS_GRADE != 0
    }
}

/// The pairs within each of many queries, ready to be evaluated at many scores.
#[derive(Debug, Clone)]
pub struct Queries {
    offsets: Vec<usize>,
    /// Each query's rows by ascending label. Rows of zero weight come last, and end no grade.
    slots: Vec<Slot>,
    /// 2 to the power of each slot's label, over the greatest such power in its query. Only
    /// differences of gains matter, and only up to a factor, so this stands for 2^label − 1.
    gains: Vec<f32>,
    /// In the order of the input.
    weights: Option<Vec<f64>>,
}

/// Space that one thread reuses from query to query.
#[derive(Default)]
struct Space {
    bounds: Vec<usize>,
    weights: Vec<f64>,
    scores: Vec<f64>,
    derivatives: Vec<[f64; 2]>,
    direct: Direct,
    ndcg: Ndcg,
}

impl Queries {
    /// Query q is the rows `offsets[q]..offsets[q + 1]`, fewer than 2³¹ of them. Labels must not be
    /// NaN, nor weights negative. A row of zero weight is as good as absent.
    pub fn new(labels: &[f64], weights: Option<&[f64]>, offsets: &[usize]) -> Self {
        assert!(offsets.first() == Some(&0) && offsets.last() == Some(&labels.len()));
        let mut rows = vec![(Slot::default(), 0.0); labels.len()];
        sum_over_blocks(offsets, 0..offsets.len() - 1, &mut rows, &|queries, out| {
            let mut sorted = Vec::new();
            for query in segments(&offsets[queries.start..=queries.end]) {
                let len = i32::try_from(query.len()).expect("a query has fewer than 2³¹ rows");
                let counts = |row: usize| weights.is_none_or(|weights| weights[row] > 0.0);
                sorted.clear();
                // Adding zero turns −0 into +0.
                sorted.extend(
                    (query.clone().zip(0..len.unsigned_abs()))
                        .filter(|&(row, _)| counts(row))
                        .map(|(row, position)| (labels[row] + 0.0, position)),
                );
                sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
                fill_slots(&sorted, &mut out[query.start - offsets[queries.start]..]);
            }
            0
        });
        let (slots, gains) = rows.into_iter().unzip();
        Self { offsets: offsets.to_vec(), slots, gains, weights: weights.map(<[f64]>::to_vec) }
    }

    /// `risk` is the sum of each query's mean loss over its pairs, and `weight` the number of
    /// queries that have a pair; both count a query by its mean row weight. `derivatives[i]` becomes
    /// the first and second derivative of `risk` in score i. Queries that `include` rejects add
    /// nothing and get zero derivatives.
    ///
    /// With `ndcg_ranking`, a pair also counts by the change in its query's NDCG if its rows swapped
    /// places in that ranking, averaged over ties. A query of more than 256 rows keeps the pairs
    /// that have a row in the top 128. If ties hide its top, or no pair would count, its pairs count
    /// as they do without a ranking.
    pub fn evaluate(
        &self,
        cost: Cost,
        scores: &[f64],
        ndcg_ranking: Option<&[f64]>,
        include: impl Fn(usize) -> bool + Sync,
        derivatives: &mut [[f64; 2]],
    ) -> PairSums {
        assert!(scores.len() == self.slots.len() && derivatives.len() == scores.len());
        let offsets = &self.offsets;
        sum_over_blocks(offsets, 0..offsets.len() - 1, derivatives, &|queries, out| {
            out.fill([0.0; 2]);
            let (mut space, mut sums) = (Space::default(), PairSums::default());
            let first = offsets[queries.start];
            for query in queries.filter(|&query| include(query)) {
                let rows = offsets[query]..offsets[query + 1];
                let out = &mut out[rows.start - first..rows.end - first];
                sums += self.evaluate_query(rows, cost, scores, ndcg_ranking, &mut space, out);
            }
            sums
        })
    }

    fn evaluate_query(
        &self,
        query: Range<usize>,
        cost: Cost,
        scores: &[f64],
        ranking: Option<&[f64]>,
        space: &mut Space,
        out: &mut [[f64; 2]],
    ) -> PairSums {
        let slots = &self.slots[query.clone()];
        space.bounds.clear();
        space.bounds.push(0);
        for (at, slot) in slots.iter().enumerate() {
            if slot.ends_grade() {
                space.bounds.push(at + 1);
            }
        }
        let [_, _, .., len] = space.bounds[..] else { return PairSums::default() };
        let slots = &slots[..len];
        let ordered = || slots.iter().map(|slot| query.start + slot.row());

        space.scores.clear();
        space.scores.extend(ordered().map(|row| scores[row]));
        space.derivatives.resize(len, [0.0; 2]);
        let query_weight = self.relative_weights(ordered(), &mut space.weights);
        let rows =
            Ordered { bounds: &space.bounds, weights: &space.weights, scores: &space.scores };

        let mut sums = PairSums::default();
        if ranking.is_some_and(|ranking| space.ndcg.rank(ordered().map(|row| ranking[row]))) {
            let gains = &self.gains[query.clone()];
            sums =
                space.ndcg.evaluate(rows, gains, cost, &mut space.direct, &mut space.derivatives);
        }
        if !sums.weight.is_normal() {
            sums = rows.evaluate(cost, &mut space.direct, &mut space.derivatives);
        }
        if !sums.weight.is_normal() {
            return PairSums::default();
        }
        let scale = query_weight / sums.weight;
        for (slot, row) in slots.iter().zip(&space.derivatives) {
            out[slot.row()] = [row[0] * scale, row[1] * scale];
        }
        PairSums { weight: query_weight, ..sums.scaled(scale) }
    }

    /// Writes the rows' weights over the greatest of them, so that equal weights become ones and
    /// take the fastest path. Returns their mean.
    fn relative_weights(
        &self,
        rows: impl ExactSizeIterator<Item = usize>,
        relative: &mut Vec<f64>,
    ) -> f64 {
        relative.clear();
        let Some(weights) = &self.weights else {
            relative.resize(rows.len(), 1.0);
            return 1.0;
        };
        relative.extend(rows.map(|row| weights[row]));
        let greatest = extent(relative).1;
        relative.iter_mut().for_each(|weight| *weight /= greatest);
        greatest * (relative.iter().sum::<f64>() / relative.len() as f64)
    }
}

/// `sorted` holds one query's labels, ascending, each with its row's position.
fn fill_slots(sorted: &[(f64, u32)], out: &mut [(Slot, f32)]) {
    let mut end = 0;
    for grade in sorted.chunk_by(|a, b| a.0 == b.0) {
        let gain = (grade[0].0 - sorted[sorted.len() - 1].0).exp2() as f32;
        for &(_, position) in grade {
            out[end] = (Slot(position), gain);
            end += 1;
        }
        out[end - 1].0.0 |= Slot::ENDS_GRADE;
    }
}
