//! How much better a feature's rows are explained with it than without it.
//!
//! The risk is taken as quadratic and the other terms are held still. The prior is a mixture: the
//! intervals take a random walk or one step, the levels differ from them, or both, each at one of
//! several sizes.

use crate::newton::solver::Solver;
use crate::terms::evidence::{evidence, walk_evidence};
use crate::terms::treatment::{Missing, Treatment};

/// The prior variances of the whole rise over the intervals, as powers of two. A level's is half.
const OCTAVES: [i32; 5] = [-6, -4, -2, 0, 2];

/// The log of the Bayes factor, if the feature's fitted values were `gain` times larger and only
/// the `own` share of its information were not also in other features.
pub fn nats(solver: &Solver<'_>, feature: usize, treatment: Treatment, gain: f64, own: f64) -> f64 {
    let block = &solver.layout.blocks[feature];
    let (curvatures, targets) = solver.newton_targets(block);
    let (values, dispersion) =
        (&solver.at.point[block.range.clone()], solver.penalty_units().ridge / own);
    let total: f64 = curvatures.iter().sum();
    let mean = curvatures.iter().zip(values).map(|(h, value)| h * value).sum::<f64>() / total;
    let row = |at: usize| {
        let added = (gain - 1.0) * (values[at] - mean) - mean;
        [curvatures[at], targets[at] + curvatures[at] * added]
    };
    let rows: Vec<Row> = (0..block.anchor()).map(row).collect();
    let (intervals, mut levels) = rows.split_at(block.intervals());
    // The last level is that of missing values, if there are any.
    if treatment.missing != Missing::Fitted
        && block.census.counts[block.census.shape.missing()] > 0.0
    {
        levels = &levels[..levels.len().saturating_sub(1)];
    }
    let springs = OCTAVES.map(|octave| dispersion * 0.5_f64.powi(octave));

    let of_intervals = (intervals.len() > 1).then(|| {
        let (all, cuts) = (sum(intervals), intervals.len() - 1);
        let chain = |rows: &[Row], spring: f64| {
            walk_evidence(
                rows.iter().map(|[curvature, target]| (curvature, target)),
                spring,
                dispersion,
            )
        };
        let walks = springs.map(|spring| chain(intervals, spring * cuts as f64));
        let mut below = [0.0; 2];
        let steps = intervals[..cuts].iter().flat_map(|&row| {
            below = sum(&[below, row]);
            let sides = [below, [(all[0] - below[0]).max(0.0), all[1] - below[1]]];
            springs.map(|spring| chain(&sides, spring))
        });
        let step = log_mean(&steps.collect::<Vec<_>>());
        log_mean(&[log_mean(&walks), step]) - flat(all, dispersion)
    });
    let of_levels = (levels.len() + intervals.len().min(1) > 1).then(|| {
        let around = |spring: f64| {
            let (mut centre, mut nats) = (sum(intervals), 0.0);
            for &[curvature, target] in levels {
                let passed = spring / (curvature + spring);
                centre = sum(&[centre, [curvature * passed, target * passed]]);
                nats += evidence(curvature, target, spring, dispersion);
            }
            nats + flat(centre, dispersion)
        };
        let all = sum(&[sum(intervals), sum(levels)]);
        log_mean(&springs.map(|spring| around(2.0 * spring))) - flat(all, dispersion)
    });
    match (of_intervals, of_levels) {
        (Some(a), Some(b)) => log_mean(&[a, b, a + b]),
        (a, b) => a.or(b).unwrap_or(f64::NEG_INFINITY),
    }
}

/// A curvature and a target.
type Row = [f64; 2];

fn sum(rows: &[Row]) -> Row {
    rows.iter().fold([0.0; 2], |sum, row| [sum[0] + row[0], sum[1] + row[1]])
}

/// The log marginal likelihood, up to a constant, of one value with a flat prior.
fn flat([curvature, target]: Row, dispersion: f64) -> f64 {
    walk_evidence([(&curvature, &target)].into_iter(), 0.0, dispersion)
}

fn log_mean(logs: &[f64]) -> f64 {
    let highest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    highest + (logs.iter().map(|log| (log - highest).exp()).sum::<f64>() / logs.len() as f64).ln()
}
