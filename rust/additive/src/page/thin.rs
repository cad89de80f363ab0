//! Dropping the steps that change nothing measurable.
//!
//! Neighbours join at their mean, the cheapest first, as in Ward's clustering. A mean lies between
//! its members, so every shape is kept.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use stumprank_data::Result;
use stumprank_stats::math::dot;

use crate::newton::solver::{Solver, Step};
use crate::passes::Task;
use crate::terms::boxes::Boxes;
use crate::terms::layout::Block;
use crate::terms::treatment::Treatment;
use crate::tuned::page::INVISIBLE_SHARE;

/// Parameters that share a value.
#[derive(Clone, Copy)]
struct Run {
    value: f64,
    curvature: f64,
    /// The places of its neighbours.
    before: Option<usize>,
    after: Option<usize>,
}

/// Joins every two neighbours that differ by less than `least_step`, which for labels are those
/// next in value. If it may `spend`, it also gives up an invisible share of what the features
/// explain, or of the risk if that is less. Only the features that are `free` change. A rule that
/// adds less than `least_step` goes.
pub fn thin(
    solver: &mut Solver<'_>,
    treatments: &[Treatment],
    is_free: impl Fn(usize) -> bool,
    least_step: f64,
    spends: bool,
) -> Result<()> {
    let solved = solver.at.point.clone();
    let (mut runs, mut parameters) = (Vec::new(), Vec::new());
    for (at, block) in solver.layout.features().iter().enumerate() {
        let (values, curvatures) =
            (&solver.at.point[block.range.clone()], solver.newton_targets(block).0);
        // Only a card prints labels of one value as one line.
        let has_labels = treatments[at].categorical || treatments[at].ordered_labels;
        if !is_free(at) || (has_labels && least_step == 0.0) {
            continue;
        }
        let order = in_order(block, values, treatments[at].categorical);
        for (place, &own) in order.iter().enumerate() {
            let before = (place > 0).then(|| runs.len() - 1);
            let after = (place + 1 < order.len()).then_some(runs.len() + 1);
            runs.push(Run { value: values[own], curvature: curvatures[own], before, after });
            parameters.push(block.range.start + own);
        }
    }
    let allowance = INVISIBLE_SHARE * explained(solver).min(solver.at.risk);
    let is_joined = join(&mut runs, least_step, if spends { allowance } else { 0.0 });

    let mut value = 0.0;
    for ((run, is_joined), at) in runs.iter().zip(is_joined).zip(parameters) {
        value = if is_joined { value } else { run.value };
        solver.at.point[at] = value;
    }
    for block in solver.layout.features() {
        block.centre(&mut solver.at.point[block.range.clone()]);
    }
    drop_small_rules(solver, least_step);

    // The history ends with the model that is returned.
    if let Some(&last) = solver.history.last().filter(|_| solver.at.point != solved) {
        let size = solver.layout.size(&solver.at.point);
        let sums =
            solver.problem.pass(Task::Risk, solver.layout.tables(&solver.at.point))?.training;
        let risk = sums.risk / sums.weight;
        solver.history.push(Step { norm: size.norm, steps: size.steps, risk, sweeps: 0, ..last });
    }
    Ok(())
}

/// The mean score stays.
fn drop_small_rules(solver: &mut Solver<'_>, least: f64) {
    let has_rules = |block: &&Block| least > 0.0 && block.penalty().kind::<Boxes>().is_some();
    for block in solver.layout.blocks.iter().filter(has_rules) {
        let values = &mut solver.at.point[block.range.clone()];
        let weights = (0..block.anchor().ilog2()).map(|rule| values[1 << rule] - values[0]);
        if weights.clone().all(|weight| weight.abs() >= least) {
            continue;
        }
        let large = weights.map(|weight| if weight.abs() < least { 0.0 } else { weight });
        let (new, masses) =
            (Boxes::values(&large.collect::<Vec<_>>()), &solver.layout.masses[block.range.clone()]);
        let shift = dot(values, masses) - dot(&new, masses);
        values.iter_mut().zip(new).for_each(|(value, new)| *value = new + shift);
    }
}

/// The nats that a line must be worth: an invisible share of what a feature explains, on average.
/// More than one is no longer noise.
pub fn line_price(solver: &Solver<'_>) -> f64 {
    let features = solver.layout.features().iter().filter(|block| !block.grouping.is_dropped());
    let nats = explained(solver) / solver.penalty_units().ridge;
    (INVISIBLE_SHARE * nats / features.count() as f64).min(1.0)
}

/// The sum of the risks that the features take off, each as if it were alone.
fn explained(solver: &Solver<'_>) -> f64 {
    let of_feature = |block: &Block| -> f64 {
        let curvatures = solver.newton_targets(block).0;
        let weighted = || solver.at.point[block.range.clone()].iter().zip(&curvatures);
        let mean = weighted().map(|(x, h)| x * h).sum::<f64>() / curvatures.iter().sum::<f64>();
        weighted().map(|(x, h)| h * (x - mean).powi(2) / 2.0).sum()
    };
    solver.layout.features().iter().map(of_feature).sum()
}

/// The parameters of its intervals, or those of its labels by value.
fn in_order(block: &Block, values: &[f64], of_labels: bool) -> Vec<usize> {
    if !of_labels {
        return (0..block.intervals()).collect();
    }
    let shape = block.census.shape;
    let labels = &block.grouping.group_of_slot[shape.first_level()..shape.missing()];
    let mut order: Vec<usize> = labels.iter().flatten().copied().collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]).then(a.cmp(&b)));
    order.dedup();
    order
}

/// Whether each run has joined the one before it, which then has their value.
fn join(runs: &mut [Run], least_step: f64, mut allowance: f64) -> Vec<bool> {
    // Steps that are too small come first. The bits of a cost order as the cost does.
    let offer = |runs: &[Run], at: usize| {
        let (a, b) = (runs[runs[at].before?], runs[at]);
        let (step, weight) =
            (b.value - a.value, a.curvature * b.curvature / (a.curvature + b.curvature));
        Some(Reverse((step.abs() >= least_step, (weight * step * step / 2.0).to_bits(), at)))
    };
    let mut offers: BinaryHeap<_> = (0..runs.len()).filter_map(|at| offer(runs, at)).collect();
    let mut is_joined = vec![false; runs.len()];
    while let Some(best @ Reverse((is_large, cost, at))) = offers.pop() {
        let own = runs[at];
        let Some(first) = own.before.filter(|_| offer(runs, at) == Some(best)) else { continue };
        allowance -= f64::from_bits(cost);
        if is_large && allowance < 0.0 {
            break;
        }
        let run = &mut runs[first];
        (run.curvature, run.after) = (run.curvature + own.curvature, own.after);
        run.value += (own.value - run.value) * (own.curvature / run.curvature);
        (is_joined[at], runs[at].before) = (true, None);
        own.after.inspect(|&next| runs[next].before = Some(first));
        offers.extend([first].into_iter().chain(own.after).filter_map(|at| offer(runs, at)));
    }
    is_joined
}
