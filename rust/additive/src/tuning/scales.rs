//! How much each feature should move, read from a first fit.
//!
//! One pair of penalties suits neither a feature with sharp steps nor one that is noise. With the
//! other features held still, a feature's ridge is the precision of a Gaussian prior, whose
//! marginal likelihood has a closed form. It is weighed against a belief that features are alike.

use std::sync::Arc;

use crate::newton::solver::Solver;
use crate::terms::evidence::{evidence, walk_evidence};
use crate::terms::gaussian::Gaussian;
use crate::terms::layout::Block;
use crate::terms::rules::{FeatureRule, Role};
use crate::terms::stumps::Stumps;
use crate::tuned::scales::{
    DISCOUNT, DOUBT_OF_LESS, DOUBT_OF_MORE, FEWEST_ROWS, LABEL_BOOST, LEAST_LABEL_NATS,
    NO_EVIDENCE, OCTAVES, SURCHARGE,
};

/// Each feature's expected octave, given its rows.
fn octaves(solver: &Solver<'_>) -> Vec<f64> {
    let dispersion = solver.penalty_units().ridge;
    // Where curvature vanishes the evidence knows no bound, but a few rows can show only so much.
    let most = (solver.problem.baseline.independent_rows() / FEWEST_ROWS).powi(2).log2().max(0.0);
    let octave = |block: &Block| {
        let Some(stumps) = block.penalty().kind::<Stumps>() else { return 0.0 };
        let (curvatures, targets) = solver.newton_targets(block);
        let log_posterior = |octave: i32| {
            let ridge = solver.strength.ridge * 0.5_f64.powi(octave);
            let [on_jumps, on_levels] = stumps.stiffness.map(|stiffness| ridge * stiffness / 2.0);
            let anchor = solver.at.point[block.range.end - 1];
            let rows = || curvatures.iter().zip(&targets).take(block.anchor());
            let intervals = walk_evidence(rows().take(block.intervals()), on_jumps, dispersion);
            let level = |(h, y): (&f64, &f64)| evidence(*h, y - h * anchor, on_levels, dispersion);
            let doubt =
                if octave > 0 { DOUBT_OF_MORE } else { DOUBT_OF_LESS } * f64::from(octave.abs());
            intervals + rows().skip(block.intervals()).map(level).sum::<f64>() - doubt
        };
        let logs: Vec<f64> = OCTAVES.map(log_posterior).collect();
        let highest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let weights = logs.iter().map(|log| (log - highest).exp());
        let mean = weights.clone().zip(OCTAVES).map(|(w, at)| w * f64::from(at)).sum::<f64>()
            / weights.sum::<f64>();
        if mean.is_finite() { mean.min(most) } else { 0.0 }
    };
    solver.layout.blocks.iter().map(octave).collect()
}

/// Sets the variance of each feature with many labels and, if `stumps_too`, every other's scale.
pub fn adapt(solver: &mut Solver<'_>, rules: &[FeatureRule], stumps_too: bool) {
    let dispersion = solver.penalty_units().ridge;
    Arc::make_mut(&mut solver.layout).dispersion = dispersion;
    let many = (0..rules.len()).filter(|&feature| rules[feature].role == Role::ManyLabels);
    let boost = if many.clone().count() > 1 { LABEL_BOOST } else { 1.0 };
    for feature in many {
        let found = solver.evidence(&solver.layout.blocks[feature]);
        let block = &mut Arc::make_mut(&mut solver.layout).blocks[feature];
        if let Some((prior, found)) = block.grouping.penalty.kind_mut::<Gaussian>().zip(found) {
            prior.variance =
                found.variance * if found.nats > LEAST_LABEL_NATS { boost } else { NO_EVIDENCE };
        }
    }
    // A feature whose variance doubles gets half the ridge, and cheaper stumps.
    let octaves = if stumps_too { octaves(solver) } else { Vec::new() };
    for (block, octave) in Arc::make_mut(&mut solver.layout).blocks.iter_mut().zip(octaves) {
        let Some(stumps) = block.grouping.penalty.kind_mut::<Stumps>() else { continue };
        stumps.stiffness = stumps.stiffness.map(|stiffness| stiffness * (-octave).exp2());
        stumps.price *= (-octave * if octave > 0.0 { DISCOUNT } else { SURCHARGE }).exp2();
    }
}

/// Halves the variance of each feature with many labels. `None` if there is no such feature.
pub fn halve_labels(solver: &mut Solver<'_>, rules: &[FeatureRule]) -> Option<()> {
    let has_many = |rule: &FeatureRule| rule.role == Role::ManyLabels;
    rules.iter().any(has_many).then(|| {
        let blocks = Arc::make_mut(&mut solver.layout).blocks.iter_mut().zip(rules);
        for (block, _) in blocks.filter(|(_, rule)| has_many(rule)) {
            block
                .grouping
                .penalty
                .kind_mut::<Gaussian>()
                .into_iter()
                .for_each(|prior| prior.variance /= 2.0);
        }
    })
}
