//! How much of its freedom each term keeps beside the others.
//!
//! A term's degrees of freedom are how far it follows noise in the labels. Terms that overlap share
//! that noise, so each follows less of it than it would alone. One draw of noise measures both, as
//! in a randomised estimate of a trace, at the cost of a few sweeps and with no matrix.

use stumprank_data::Result;
use stumprank_stats::math::{add_scaled, dot};

use crate::newton::goal::Goal;
use crate::newton::quadratic::Enough;
use crate::newton::solver::Solver;
use crate::passes::Task;
use crate::terms::layout::Block;
use crate::terms::penalty::{BlockProblem, Scratch};
use crate::tuned::scales::POOLED_FREEDOM;
use crate::tuned::stopping::{FORCING, PATIENCE};

pub struct Freedom {
    /// By feature: its degrees of freedom in the whole model, over those with the others held still.
    pub own_shares: Vec<f64>,
    pub total: f64,
}

/// The factor by which residuals understate the noise, once a fit has so many degrees of freedom.
pub fn overfit(solver: &Solver<'_>, freedom: f64) -> f64 {
    let rows = solver.problem.baseline.independent_rows() * solver.problem.training_share();
    if freedom > 0.0 { (1.0 - (freedom / rows).min(0.5)).recip() } else { 1.0 }
}

pub fn measure(solver: &Solver<'_>) -> Result<Freedom> {
    let (layout, strength, mut probe) = (&solver.layout, solver.strength, solver.clone());
    let sums =
        probe.problem.pass(Task::RandomSigns { seed: 0 }, layout.tables(&solver.at.point))?;
    let [mut noise, _] = layout.fold(&sums.by_slot, solver.at.weight.recip());
    // The intercept's part is no term's.
    let total: f64 = noise[layout.blocks[0].range.clone()].iter().sum();
    add_scaled(&mut noise, -total / solver.mean_curvature().max(1e-300), &solver.at.curvature);
    add_scaled(&mut probe.at.gradient, -1.0, &noise);

    let enough = Enough { gradient: 0.0, share: FORCING, sweeps: PATIENCE };
    probe.stepping.damping = probe.stepping.damping.max(1e-8 * solver.mean_curvature());
    let together = probe.propose(Goal::Penalty(strength), &probe.certificate(strength), enough)?.0;
    let (dispersion, mut scratch) = (solver.penalty_units().ridge, Scratch::default());
    let freedoms = |block: &Block| {
        let (range, anchor) = (block.range.clone(), block.anchor());
        let (curvatures, targets) = probe.newton_targets(block);
        let problem = BlockProblem {
            form: block.form(layout.dispersion),
            curvatures: &curvatures[..anchor],
            targets: &targets[..anchor],
            strength,
            other_constant: None,
        };
        let mut alone = solver.at.point[range.clone()].to_vec();
        let (noise, before) = (&noise[range.clone()], dot(&noise[range.clone()], &alone));
        block.penalty().minimise(&problem, &mut alone, &mut scratch);
        [&together[range], &alone].map(|values| (dot(noise, values) - before) / dispersion)
    };
    let freedoms: Vec<[f64; 2]> = layout.features().iter().map(freedoms).collect();

    // One draw says little of a small term, so its share leans on that of them all.
    let share = |[together, alone]: [f64; 2], usual: f64| {
        let share = (together + POOLED_FREEDOM * usual) / (alone.max(0.0) + POOLED_FREEDOM);
        if share.is_finite() { share.clamp(0.1, 1.0) } else { usual }
    };
    let totals = [0, 1].map(|k| freedoms.iter().map(|each| each[k]).sum());
    let usual = share(totals, 1.0);
    Ok(Freedom {
        own_shares: freedoms.into_iter().map(|each| share(each, usual)).collect(),
        total: totals[0],
    })
}
