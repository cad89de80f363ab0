//! Choosing the radius with no rows held out.

use stumprank_data::Result;
use stumprank_data::random::bits;
use stumprank_data::stumps::best_alignment;

use super::path::PathPoint;
use crate::newton::goal::{Goal, Precision};
use crate::newton::solver::Solver;
use crate::passes::Task;
use crate::terms::penalty::Strength;

/// Each pass makes two draws.
const SIGN_PASSES: u64 = 10;
/// The least ratio of one penalty on the path to the one before.
const SHRINKAGE: f64 = 0.25;
/// On separable data the residuals vanish with the penalty, and the rule alone would never stop.
const MOST_POINTS: usize = 40;

/// The first model on the path whose steepest stump is no steeper than half of what random signs
/// on its residuals would give.
pub fn by_residuals(
    solver: &mut Solver<'_>,
    ridge: f64,
    seed: u64,
    path: &mut Vec<PathPoint>,
) -> Result<Goal> {
    let mut strength =
        Strength { l1: solver.certificate(Strength { l1: 0.0, ridge }).steepest.max(1e-12), ridge };
    for _ in 0..MOST_POINTS {
        solver.solve(Goal::Penalty(strength), Precision::Rough)?;
        path.push(PathPoint::of(solver));
        let threshold = chance_alignment(solver, seed)? / 2.0;
        if strength.l1 <= threshold * 1.01 || solver.at.risk < 1e-4 * solver.problem.baseline.scale
        {
            break;
        }
        // The threshold falls with the residuals, so a step down to it cannot pass the first point.
        strength.l1 = threshold.max(strength.l1 * SHRINKAGE);
    }
    Ok(Goal::Penalty(strength))
}

/// The mean, over draws of signs ε, of the largest |Σ εᵢ·rᵢ·g(xᵢ)| among the stumps g.
fn chance_alignment(solver: &mut Solver<'_>, seed: u64) -> Result<f64> {
    let (layout, mut total) = (solver.layout.as_ref(), 0.0);
    for pass in 0..SIGN_PASSES {
        let task = Task::RandomSigns { seed: bits(seed, pass) };
        let sums = solver.problem.pass(task, layout.tables(&solver.at.point))?;
        for draw in layout.fold(&sums.by_slot, solver.at.weight.recip()) {
            let features = layout.parts(&draw);
            let best = features
                .map(|(block, sums)| best_alignment(&sums[..block.anchor()], &block.shares));
            total += best.fold(0.0, f64::max);
        }
    }
    Ok(total / (2 * SIGN_PASSES) as f64)
}

/// The radius with the least training risk plus its own charge, among ascending `(radius, charge)`.
pub fn by_charges(
    solver: &mut Solver<'_>,
    ridge: f64,
    charges: &[(f64, f64)],
    path: &mut Vec<PathPoint>,
) -> Result<Goal> {
    let mut best = (f64::INFINITY, 0.0);
    for &(radius, charge) in charges {
        if charge >= best.0 {
            break;
        }
        solver.solve(Goal::Radius { radius, ridge }, Precision::Final)?;
        path.push(PathPoint { radius, ..PathPoint::of(solver) });
        if solver.at.risk + charge < best.0 {
            best = (solver.at.risk + charge, radius);
        }
    }
    Ok(Goal::Radius { radius: best.1, ridge })
}
