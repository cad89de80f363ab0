//! Choosing the two penalties by the risk on held-out folds.

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_data::loss::Targets;

use super::path::PathPoint;
use super::scales;
use crate::newton::folds::Folds;
use crate::newton::goal::Goal;
use crate::terms::penalty::Strength;
use crate::terms::rules::{FeatureRule, Role};
use crate::tuned::scales::MOST_LABEL_HALVINGS;
use crate::tuned::search::{
    CELL_LIMITS, CLEAR_LOSS, CLEAR_SHARE, FIRST, LEAST_GAIN, MOST_RENEWALS, MOST_RETREAT, QUIETER,
    RATIOS, USUAL_FEATURES, WORSE_THAN_NONE,
};

/// A place on the search's grid: how often each penalty has been divided by its ratio.
type Cell = [i32; 2];

fn path_point(folds: &Folds<'_>, smoothing: f64) -> Result<PathPoint> {
    let sizes: Vec<_> = folds.0.iter().map(|solver| solver.layout.size(&solver.at.point)).collect();
    Ok(PathPoint {
        radius: sizes.iter().map(|size| size.plain_norm).sum::<f64>() / sizes.len() as f64,
        smoothing,
        steps: (sizes.iter().map(|size| size.steps).sum::<usize>() + sizes.len() / 2) / sizes.len(),
        training_risk: folds.mean(|solver| solver.at.risk),
        validation_risk: Some(folds.held_out_risk()?),
    })
}

/// The penalties at a cell, for a fit on all rows.
pub struct Grid {
    units: Strength,
    fixed_ridge: Option<f64>,
}

impl Grid {
    pub fn new(mut units: Strength, features: usize, fixed_ridge: Option<f64>) -> Self {
        // Among many features each is less likely to matter, and together they can fit more noise.
        let crowding = (features as f64 / USUAL_FEATURES).max(1.0).sqrt();
        units.l1 *= crowding.min(12.0);
        units.ridge *= crowding.sqrt();
        Self { units, fixed_ridge }
    }

    pub fn first(&self) -> Strength {
        self.strength([0, 0])
    }

    fn strength(&self, cell: Cell) -> Strength {
        let ridge = self.units.ridge * FIRST[1] * RATIOS[1].powi(-cell[1]);
        Strength {
            l1: self.units.l1 * FIRST[0] * RATIOS[0].powi(-cell[0]),
            ridge: self.fixed_ridge.unwrap_or(ridge),
        }
    }
}

/// Leaves `folds` solved at the grid's first cell, and says how often its units were renewed.
///
/// The units come from the residuals. A real label may be nearly all signal, so that the constant
/// model's residuals say little of its noise; they are then read again from each better fit.
fn first_grid(folds: &mut Folds<'_>, fixed_ridge: Option<f64>) -> Result<(Grid, i32)> {
    let grid_of = |folds: &Folds<'_>| {
        let share = folds.0[0].problem.training_share();
        let units = Strength {
            l1: folds.mean(|solver| solver.penalty_units().l1) * share.sqrt(),
            ridge: folds.mean(|solver| solver.penalty_units().ridge) * share,
        };
        Grid::new(units, folds.0[0].layout.blocks.len(), fixed_ridge)
    };
    let (mut grid, mut renewals) = (grid_of(folds), 0);
    folds.solve(Goal::Penalty(grid.first()))?;
    while renewals < MOST_RENEWALS && folds.0[0].problem.loss.targets() != Targets::Signs {
        let renewed = grid_of(folds);
        if renewed.units.ridge * QUIETER > grid.units.ridge {
            break;
        }
        let mut trial = folds.clone();
        trial.solve(Goal::Penalty(renewed.first()))?;
        if trial.held_out_risk()?.total_cmp(&folds.held_out_risk()?).is_ge() {
            break;
        }
        (*folds, grid, renewals) = (trial, renewed, renewals + 1);
    }
    Ok((grid, renewals))
}

/// Walks downhill along one penalty at a time. `folds` must not be empty, and ends at the best cell.
/// Also returns the steps by which it weakened the penalties.
pub fn search(
    folds: &mut Folds<'_>,
    rules: &[FeatureRule],
    fixed_ridge: Option<f64>,
    path: &mut Vec<PathPoint>,
) -> Result<(Strength, i32)> {
    let (grid, renewals) = first_grid(folds, fixed_ridge)?;
    let mut measure = |folds: &mut Folds<'_>, cell: Cell| -> Result<f64> {
        let strength = grid.strength(cell);
        folds.solve(Goal::Penalty(strength))?;
        let point = path_point(folds, strength.ridge)?;
        path.push(point);
        Ok(point.validation_risk.unwrap_or(f64::INFINITY))
    };

    let mut best: Cell = [0, 0];
    if fixed_ridge.is_none() || rules.iter().any(|rule| rule.role == Role::ManyLabels) {
        folds
            .0
            .par_iter_mut()
            .for_each(|solver| scales::adapt(solver, rules, fixed_ridge.is_none()));
    }
    let least_gain = LEAST_GAIN * folds.held_out_dispersion()?;
    let (mut lowest, mut tried) = (measure(folds, best)?, vec![best]);
    // A fit that does worse than none has run away, and its neighbours say nothing.
    let worst = folds.constant_risk()? * WORSE_THAN_NONE + least_gain;
    while (lowest.is_nan() || lowest > worst) && best[0] > -MOST_RETREAT {
        best = [best[0] - 2, best[1] - 1];
        lowest = measure(folds, best)?;
        tried.push(best);
    }
    // How much of a label's noise the other columns have fitted, only held-out rows can tell.
    for _ in 0..MOST_LABEL_HALVINGS {
        let mut trial = folds.clone();
        let halved = trial.0.iter_mut().filter_map(|solver| scales::halve_labels(solver, rules));
        if halved.count() == 0 {
            break;
        }
        let risk = measure(&mut trial, best)?;
        if risk.is_nan() || risk >= lowest - least_gain {
            break;
        }
        (*folds, lowest) = (trial, risk);
    }
    let is_real = folds.0[0].problem.loss.targets() != Targets::Signs;
    let axes = if fixed_ridge.is_some() { 1 } else { 2 };
    // Stronger penalties first: their fits are cheaper.
    let moves = [(0, -1), (0, 1), (1, -1), (1, 1)];
    // For each move: the lowest risk when it last failed, and what it lost then.
    let mut failures = [None; 4];
    for (at, &(axis, by)) in moves[..2 * axes].iter().enumerate().cycle().take(8) {
        // The other penalty has hardly changed the fit, so it cannot have turned that loss around.
        if failures[at].is_some_and(|(then, lost)| lost > CLEAR_LOSS * (then - lowest)) {
            continue;
        }
        loop {
            let mut cell = best;
            cell[axis] += by;
            if tried.contains(&cell) || !CELL_LIMITS[axis].contains(&cell[axis]) {
                break;
            }
            tried.push(cell);
            let mut trial = folds.clone();
            let risk = measure(&mut trial, cell)?;
            let least_gain =
                if is_real { least_gain.min(CLEAR_SHARE * lowest) } else { least_gain };
            if risk.is_nan() || risk >= lowest - least_gain {
                failures[at] = Some((lowest, risk - lowest));
                // The risk is about convex, so the other way gains no more than this way lost.
                if risk < lowest + least_gain {
                    cell[axis] -= 2 * by;
                    tried.push(cell);
                }
                break;
            }
            (*folds, best, lowest) = (trial, cell, risk);
        }
    }
    Ok((grid.strength(best), best[0] + best[1] + 2 * renewals))
}
