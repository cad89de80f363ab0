//! Choosing terms. Each fold searches for itself, so that its held-out rows judge it honestly.

use rayon::prelude::*;
use stumprank_data::Result;

use super::generation::Coverage;
use super::judge::Judge;
use super::rules::Hunt;
use super::screen::{Screen, derivatives};
use super::{Interactions, documents, grids, sparse};
use crate::newton::folds::Folds;
use crate::newton::goal::Goal;
use crate::newton::problem::Problem;
use crate::newton::solver::Solver;
use crate::settings::Settings;
use crate::terms::treatment::Treatment;
use crate::tuned::grids::PAIRS;
use crate::tuned::holdout::ROWS_TO_CHECK;

/// Leaves each of `folds`, which are solved for `goal`, with the terms that it found.
pub fn select<'a>(
    folds: &mut Folds<'a>,
    problem: &Problem<'a>,
    goal: Goal,
    settings: &Settings,
    treatments: &[Treatment],
) -> Result<()> {
    let Some((layout, point)) = folds.joined() else { return Ok(()) };
    let screen = Screen::new(&mut folds.0[0], treatments, layout.tables(&point).values)?;
    let given = match &settings.interactions {
        Interactions::None => return Ok(()),
        Interactions::Given(tuples) => return grids::take_given(folds, goal, &screen, tuples),
        Interactions::Supported(most) => *most,
    };
    let most = given.unwrap_or(usize::MAX);
    let has_terms =
        |folds: &Folds<'_>| folds.0.iter().any(|fold| fold.layout.blocks.len() > treatments.len());
    sparse::select(&mut Judge::new(folds)?, goal, &screen, most)?;
    let has_room = folds.0.iter().all(|fold| grids::room(fold, most) > 0);
    if problem.census.queries > 0 && has_room && settings.limits.min_bin_share.is_none() {
        documents::select(&mut Judge::new(folds)?, goal, &screen)?;
    }

    let mut wider = folds.clone();
    if !has_terms(folds) {
        wider.widen(problem, goal)?;
    }
    let pairs = wider.0.par_iter_mut().map(|fold| Ok(screen.pairs(&derivatives(fold)?.0)));
    let pairs = pairs.collect::<Result<Vec<_>>>()?;
    let coverage = coverage(problem, settings, treatments);
    // Rules may use twice as many features as there could be with all their pairs weighed.
    let features =
        |(fold, pairs): (_, &Vec<_>)| screen.first_features(fold, pairs, 2 * (2 * PAIRS).isqrt());
    let mut hunt = given.is_none().then(|| {
        let features: Vec<_> = wider.0.iter().zip(&pairs).map(features).collect();
        Hunt::new(&screen, &features, goal, coverage)
    });
    let mut judge = Judge::new(&mut wider)?;
    hunt.iter_mut().try_for_each(|hunt| hunt.strong(&mut judge))?;
    // With fewer rows there would be a weak rule for every other one, and no telling if they help.
    let can_check = problem.census.rows >= ROWS_TO_CHECK;
    let mut weak = hunt.filter(|_| coverage.is_none() && can_check);
    let try_rules =
        |judge: &mut Judge<'_, '_>| weak.as_mut().map_or(Ok(false), |hunt| hunt.weak(judge));
    grids::select(&mut judge, goal, &screen, &pairs, most, try_rules)?;
    // Where no term is taken, the fit is the plain one.
    if has_terms(&wider) {
        *folds = wider;
    }
    Ok(())
}

/// `None` unless the model is limited for people's sake.
fn coverage(
    problem: &Problem<'_>,
    settings: &Settings,
    treatments: &[Treatment],
) -> Option<Coverage> {
    let limits = &settings.limits;
    let is_limited = limits.selects
        || !limits.max_lines.is_empty()
        || limits.max_features.is_some()
        || limits.min_bin_share.or(limits.min_bin_events).is_some()
        || treatments.iter().any(|treatment| treatment.max_levels.is_some());
    is_limited.then(|| Coverage {
        least_rows: limits.min_bin_share.unwrap_or(0.0) * problem.census.rows,
        least_events: limits.min_bin_events.unwrap_or(f64::NEG_INFINITY),
    })
}

/// The folds may have found different tables, and so more than `most` in all.
pub fn keep_largest(solver: &mut Solver<'_>, most: usize) -> Result<()> {
    let spreads = solver.layout.spreads(&solver.at.point);
    let mut crosses: Vec<usize> = (solver.layout.features().len()..spreads.len()).collect();
    if crosses.len() <= most {
        return Ok(());
    }
    crosses.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
    let kept: Vec<_> =
        crosses[..most].iter().map(|&at| solver.layout.blocks[at].range.clone()).collect();
    solver.replace_crosses(|block| kept.contains(&block.range), Vec::new())
}
