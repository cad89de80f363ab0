//! Every feature's variance, by the marginal likelihood of the risk's quadratic model.
//!
//! One penalty suits neither a feature with sharp steps nor one that is noise. Read as a Gaussian
//! prior, a feature's penalty has a marginal likelihood in closed form while the others are held
//! still. Its complexity is then cut to the feature's own share of its degrees of freedom, which
//! gives it the slope of the joint marginal likelihood. So a fixed point is one of the
//! Fellner–Schall update. A feature of stumps has too few degrees of freedom to show its variance,
//! so those are taken to be alike, around a centre that is estimated with them.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_stats::math::{dot, sum_by};

use super::freedom::{self, Freedom};
use crate::newton::solver::Solver;
use crate::terms::layout::{Block, Layout};
use crate::terms::penalty::{BlockProblem, Strength};
use crate::terms::stumps::Stumps;
use crate::tuned::holdout::FEWEST_ROWS;
use crate::tuned::scales::{BY_ROWS, DOUBT, MOST_OCTAVES};

/// Lets each feature's random walk go by its rows, so that a step out of a crowded bin is cheap.
pub fn walk_by_rows(layout: &mut Layout) {
    for block in &mut layout.blocks {
        if let Some(stumps) = block.grouping.penalty.kind_mut::<Stumps>() {
            stumps.by_rows = BY_ROWS;
        }
    }
}

/// Labels that are to be grouped all need a value, however rare, so their price goes by their
/// noise. A stump on the share p of the rows has about 2√p of the noise of an even one.
pub fn price_labels(layout: &mut Layout, is_grouped: impl Fn(usize) -> bool) {
    for (at, block) in layout.blocks.iter_mut().enumerate() {
        let stumps = block.grouping.penalty.kind_mut::<Stumps>();
        if let Some(stumps) = stumps.filter(|_| block.shares.is_empty() && is_grouped(at)) {
            let labels = (block.range.len() - 1) as f64;
            stumps.usual_price = (2.0 / labels.sqrt()).min(1.0);
            stumps.price = stumps.usual_price;
        }
    }
}

/// Updates the variances once, at the solver's point. Stumps' are stated against `ridge`, and stay
/// as they are if there is none. Returns the octave of their centre.
pub fn update(
    solver: &mut Solver<'_>,
    ridge: Option<f64>,
    known: &OnceLock<Freedom>,
) -> Result<f64> {
    // The risk of a query's pairs is no likelihood, and ranks worse when it is taken for one.
    let ridge = ridge.filter(|_| solver.problem.census.queries == 0);
    let is_tuned = |block: &Block| ridge.is_some() || !block.penalty().is_sparse();
    if !solver.layout.features().iter().any(is_tuned) {
        return Ok(0.0);
    }
    let freedom = match known.get() {
        Some(freedom) => freedom,
        None => freedom::measure(solver).map(|freedom| known.get_or_init(|| freedom))?,
    };
    let dispersion = solver.penalty_units().ridge * freedom::overfit(solver, freedom.total);
    let of_feature = |(block, &own): (&Block, &f64)| {
        is_tuned(block).then(|| likelihood(solver, block, ridge.unwrap_or(0.0), dispersion, own))?
    };
    let features = solver.layout.features().par_iter();
    let likelihoods: Vec<_> = features.zip(&freedom.own_shares).map(of_feature).collect();
    let (found, centre) = expected_octaves(solver, &likelihoods);
    let layout = Arc::make_mut(&mut solver.layout);
    layout.dispersion = dispersion;
    for (block, octave) in layout.blocks.iter_mut().zip(found) {
        octave.inspect(|&octave| block.grouping.penalty.set_octave(&block.shares, octave));
    }
    Ok(centre)
}

fn octaves() -> Vec<f64> {
    (-MOST_OCTAVES / 2..=MOST_OCTAVES).map(f64::from).collect()
}

/// Of each octave of a feature's variance, if it has one and keeps its `own` share of its freedom.
pub fn likelihood(
    solver: &Solver<'_>,
    block: &Block,
    ridge: f64,
    dispersion: f64,
    own: f64,
) -> Option<Vec<f64>> {
    if block.grouping.is_dropped() {
        return None;
    }
    let (curvatures, targets) = solver.newton_targets(block);
    let problem = BlockProblem {
        form: block.form(dispersion),
        curvatures: &curvatures[..block.anchor()],
        targets: &targets[..block.anchor()],
        strength: Strength { ridge, ..solver.strength },
        other_constant: None,
    };
    let values = &solver.at.point[block.range.clone()];
    let marginals = block.penalty().marginals(&problem, values, &octaves());
    relative(marginals.iter().map(|marginal| marginal.nats(own)).collect())
}

/// From the features' likelihoods: each one's octave, and their centre.
pub fn expected_octaves(
    solver: &Solver<'_>,
    likelihoods: &[Option<Vec<f64>>],
) -> (Vec<Option<f64>>, f64) {
    let (features, octaves) = (|| solver.layout.blocks.iter().zip(likelihoods), octaves());
    let stumps = features().filter(|(block, _)| block.penalty().is_sparse());
    let centre = expected_centre(stumps.filter_map(|(_, each)| each.as_deref()), &octaves);
    // Any other is as likely to be noise as to have a variance, of whatever size.
    let (alike, mut alone) = (around(centre, &octaves), vec![1.0; octaves.len()]);
    alone[0] = octaves.len() as f64;
    // Where a few rows are separable, or weights are extreme, the evidence knows no bound.
    let most = (solver.problem.baseline.independent_rows() / FEWEST_ROWS).powi(2).log2().max(0.0);
    let octave = |(block, likelihood): (&Block, &Option<Vec<f64>>)| {
        let prior = if block.penalty().is_sparse() { &alike } else { &alone };
        Some(expected_octave(likelihood.as_ref()?, prior, &octaves).min(most))
    };
    (features().map(octave).collect(), centre)
}

/// Likelihoods from their logs, as shares of their sum. `None` unless they are numbers.
fn relative(logs: Vec<f64>) -> Option<Vec<f64>> {
    let highest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let weights: Vec<f64> = logs.iter().map(|log| (log - highest).exp()).collect();
    let total: f64 = weights.iter().sum();
    total.is_normal().then(|| weights.iter().map(|weight| weight / total).collect())
}

/// The prior on a feature's octave.
fn around(centre: f64, octaves: &[f64]) -> Vec<f64> {
    relative(octaves.iter().map(|octave| -DOUBT * (octave - centre).abs()).collect())
        .unwrap_or_default()
}

/// The centre lies about zero as a feature lies about the centre.
fn expected_centre<'a>(
    likelihoods: impl Iterator<Item = &'a [f64]> + Clone,
    octaves: &[f64],
) -> f64 {
    let log_posterior = |&centre: &f64| {
        let prior = around(centre, octaves);
        likelihoods.clone().map(|each| dot(each, &prior).ln()).sum::<f64>() - DOUBT * centre.abs()
    };
    relative(octaves.iter().map(log_posterior).collect())
        .map_or(0.0, |chances| dot(&chances, octaves))
}

/// That of the expected variance.
fn expected_octave(likelihood: &[f64], prior: &[f64], octaves: &[f64]) -> f64 {
    let variance = sum_by(octaves.len(), |at| likelihood[at] * prior[at] * octaves[at].exp2());
    (variance / dot(likelihood, prior)).log2()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a feature whose rows put it at `octave`, give or take `error`.
    fn near(octave: f64, error: f64) -> Vec<f64> {
        relative(octaves().iter().map(|at| -((at - octave) / error).powi(2) / 2.0).collect())
            .unwrap()
    }

    #[test]
    fn the_centre_follows_the_many_and_not_the_strongest() {
        let mut features = vec![near(-3.0, 1.0); 30];
        let centre =
            |features: &[Vec<f64>]| expected_centre(features.iter().map(Vec::as_slice), &octaves());
        let before = centre(&features);
        features.push(near(14.0, 0.3));
        assert!((before + 3.0).abs() < 0.7 && (centre(&features) - before).abs() < 0.3);
    }

    #[test]
    fn a_clear_feature_keeps_its_octave_and_a_vague_one_joins_the_others() {
        let prior = around(-2.0, &octaves());
        assert!((expected_octave(&near(9.0, 0.3), &prior, &octaves()) - 9.0).abs() < 0.1);
        assert!((expected_octave(&near(-7.0, 5.0), &prior, &octaves()) + 2.0).abs() < 2.0);
    }

    #[test]
    fn logs_that_are_no_numbers_give_no_likelihood() {
        assert!(relative(vec![0.0, f64::NAN]).is_none() && relative(Vec::new()).is_none());
        assert_eq!(relative(vec![-1e6, -1e6]), Some(vec![0.5, 0.5]));
    }
}
