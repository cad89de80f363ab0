//! Pairs of features with many labels. Each cell has too few rows for one table's evidence to be
//! stable, so they are taken all together or not at all.

use rayon::prelude::*;
use stumprank_data::Result;

use super::candidates::Candidate;
use super::judge::{Judge, Verdict};
use super::screen::{Screen, among};
use crate::newton::folds::Folds;
use crate::newton::goal::Goal;
use crate::terms::gaussian::Gaussian;
use crate::terms::grouping::Grouping;
use crate::tuned::grids::MOST_AT_ONCE;
use crate::tuned::sparse::{FACTORS, LEAST_VARIANCE};

pub fn select<'a>(
    judge: &mut Judge<'_, 'a>,
    goal: Goal,
    screen: &Screen<'_>,
    most: usize,
) -> Result<()> {
    let mut trial: Folds<'a> = judge.trial();
    let variance = |feature: usize| {
        let own = trial.mean(|fold| {
            fold.layout.blocks[feature]
                .penalty()
                .kind::<Gaussian>()
                .map_or(0.0, |prior| prior.variance)
        });
        own.max(LEAST_VARIANCE)
    };
    let mut features = screen.with_many_labels();
    features.truncate(MOST_AT_ONCE);
    let mut pairs: Vec<(f64, [usize; 2])> = among(&features)
        .into_iter()
        .map(|[a, b]| ((variance(a) * variance(b)).sqrt(), [a.min(b), a.max(b)]))
        .collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let labels = |feature: usize| trial.0[0].layout.blocks[feature].census.shape.slots() as f64;
    let made = |&(variance, [a, b]): &(f64, [usize; 2])| {
        let candidate = screen.candidate(&[a, b])?;
        // A pair with no more cells than one of its features has labels only repeats that one.
        (candidate.occurring as f64 > labels(a).max(labels(b))).then_some((variance, candidate))
    };
    let mut tables = Vec::new();
    for some in pairs.chunks(MOST_AT_ONCE / 2) {
        if tables.len() < MOST_AT_ONCE.min(most) {
            tables.par_extend(some.par_iter().filter_map(made));
        }
    }
    tables.truncate(MOST_AT_ONCE.min(most));

    for factor in FACTORS.into_iter().filter(|_| !tables.is_empty()) {
        trial.0.par_iter_mut().try_for_each(|solver| {
            let first = solver.layout.features().len();
            let term = |(at, (variance, candidate)): (usize, &(f64, Candidate))| {
                let prior =
                    Gaussian { variance: factor * variance, basis: candidate.basis.clone() };
                let earlier = solver
                    .layout
                    .blocks
                    .get(first + at)
                    .map(|block| solver.at.point[block.range.clone()].to_vec());
                let values = earlier.unwrap_or_else(|| vec![0.0; candidate.slots() + 1]);
                (screen.census(candidate), Grouping::by_slot(candidate.slots(), prior), values)
            };
            let terms = tables.iter().enumerate().map(term).collect();
            solver.replace_crosses(|_| false, terms)
        })?;
        trial.solve(goal)?;
        if judge.offer(&trial)? == Verdict::Hopeless {
            break;
        }
    }
    Ok(())
}
