//! Fitting for the head of the ranking: the model's own ranks give new weights, and it is refitted.

use std::sync::Arc;

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_stats::local_auc;
use stumprank_stats::math::sigmoid;

use crate::newton::folds::Folds;
use crate::newton::goal::{Goal, Precision};
use crate::newton::solver::Solver;
use crate::passes::{RowData, Task};
use crate::terms::penalty::Strength;
use crate::tuned::head::{LABEL_CUTS, LEAST_EMPHASIS, NDCG_ROUNDS, TOP_ROUNDS};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reweighting {
    /// Rows, for the local AUC of this top fraction.
    Top(f64),
    /// Pairs, by their effect on their query's NDCG.
    Ndcg,
}

impl Reweighting {
    /// Refits from a plain fit, and returns the goal as it stands under the last weights.
    pub fn apply(self, solver: &mut Solver<'_>, mut goal: Goal) -> Result<Goal> {
        let mut closeness = Vec::new();
        for round in 1..=if self == Self::Ndcg { NDCG_ROUNDS } else { TOP_ROUNDS } {
            let tables = solver.layout.tables(&solver.at.point);
            if let Self::Top(top) = self {
                let store = solver.problem.source.store()?;
                let scores = store.scores(&tables, solver.problem.monitor)?;
                let ranks = ranks_from_top(&scores, store.row_data()?.weights.as_deref());
                closeness.resize(ranks.len(), 0.0);
                closeness
                    .iter_mut()
                    .zip(ranks)
                    .for_each(|(sum, rank)| *sum += sigmoid(4.0 - rank / top));
                let emphasis =
                    |sum: &f64| LEAST_EMPHASIS + (1.0 - LEAST_EMPHASIS) * sum / round as f64;
                solver.problem.emphasise(closeness.iter().map(emphasis).collect());
            } else {
                solver.problem.ndcg_ranking = Some(tables);
            }
            // Uneven weights leave fewer effective rows, and the penalties follow the noise.
            let before = solver.penalty_units();
            solver.restart()?;
            let after = solver.penalty_units();
            Arc::make_mut(&mut solver.layout).dispersion *= after.ridge / before.ridge;
            if let Goal::Penalty(Strength { l1, ridge }) = &mut goal {
                *l1 *= after.l1 / before.l1;
                *ridge *= after.ridge / before.ridge;
            }
            solver.solve(goal, Precision::Rough)?;
        }
        Ok(goal)
    }

    /// Whether it beats the plain fits in `folds` on their held-out rows.
    pub fn helps(self, folds: Folds<'_>, goal: Goal) -> Result<bool> {
        let gain = |mut solver: Solver<'_>| {
            let (plain, support) = self.measure(&solver)?;
            let goal = goal.for_part(&solver.problem);
            self.apply(&mut solver, goal)?;
            Ok(((self.measure(&solver)?.0 - plain) * support, support))
        };
        let gains = folds.0.into_par_iter().map(gain).collect::<Result<Vec<_>>>()?;
        let (gain, support) =
            gains.iter().fold((0.0, 0.0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
        // For two models that rank much alike, about one standard error of the difference.
        let margin = if self == Self::Ndcg { 0.05 } else { 0.25 } / f64::sqrt(support);
        Ok(gain / support > margin)
    }

    /// The held-out measure, and the number of queries or positive rows behind it.
    fn measure(self, solver: &Solver<'_>) -> Result<(f64, f64)> {
        let tables = solver.layout.tables(&solver.at.point);
        let mut judge = solver.problem.judge();
        let Self::Top(top) = self else {
            let sums = judge.pass(Task::Ndcg, tables)?.held_out;
            return Ok((sums.risk / sums.weight.max(1.0), sums.weight));
        };
        let store = judge.source.store()?;
        let RowData { labels, weights, folds } = store.row_data()?;
        let held_out = |values: Vec<f64>| -> Vec<f64> {
            let rows = values.into_iter().zip(&folds);
            rows.filter(|(_, fold)| Some(**fold) == judge.held_out()).map(|row| row.0).collect()
        };
        let scores = held_out(store.scores(&tables, solver.problem.monitor)?);
        let (labels, weights) = (held_out(labels), weights.map(held_out));
        let (mut total, mut support, cuts) = (0.0, 0.0, label_cuts(&labels));
        for &cut in &cuts {
            let positive: Vec<bool> = labels.iter().map(|&label| label >= cut).collect();
            total += local_auc(&positive, &scores, weights.as_deref(), top)? / cuts.len() as f64;
            support += positive.iter().filter(|&&is| is).count() as f64 / cuts.len() as f64;
        }
        Ok((total, support))
    }
}

/// Distinct labels near the quantiles, each above the lowest label.
fn label_cuts(labels: &[f64]) -> Vec<f64> {
    let mut sorted = labels.to_vec();
    sorted.par_sort_unstable_by(f64::total_cmp);
    let above = &sorted[sorted.partition_point(|&label| label <= sorted[0])..];
    let quantile = |k: usize| above.get(above.len() * k / (LABEL_CUTS + 1)).copied();
    let mut cuts: Vec<f64> = (1..=LABEL_CUTS).filter_map(quantile).collect();
    cuts.dedup();
    cuts
}

/// Calls `visit` on each group of tied scores from the highest down, with the shares of the weight
/// that lie above the group and in it.
fn for_each_tie(
    scores: &[f64],
    weights: Option<&[f64]>,
    mut visit: impl FnMut(&[(f64, usize)], f64, f64),
) {
    let mut order: Vec<(f64, usize)> = scores.iter().copied().zip(0..).collect();
    order.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let total = weights.map_or(scores.len() as f64, |weights| weights.iter().sum());
    let mut above = 0.0;
    for tie in order.chunk_by(|a, b| a.0 == b.0) {
        let weight: f64 =
            tie.iter().map(|&(_, row)| weights.map_or(1.0, |weights| weights[row])).sum();
        visit(tie, above / total, weight / total);
        above += weight;
    }
}

fn ranks_from_top(scores: &[f64], weights: Option<&[f64]>) -> Vec<f64> {
    let mut ranks = vec![0.0; scores.len()];
    for_each_tie(scores, weights, |tie, above, share| {
        tie.iter().for_each(|&(_, row)| ranks[row] = above + share / 2.0);
    });
    ranks
}

/// The lowest score that has a share in the top fraction `top` of the weight.
pub fn top_cut(scores: &[f64], weights: Option<&[f64]>, top: f64) -> f64 {
    let mut cut = f64::NAN;
    for_each_tie(scores, weights, |tie, above, _| {
        if above < top * (1.0 - 1e-12) {
            cut = tie[0].0;
        }
    });
    cut
}
