//! Edges that people would write.

use std::sync::Arc;

use stumprank_data::Result;
use stumprank_data::binning::edges::threshold;
use stumprank_data::cross::Cross;

use crate::newton::solver::Solver;
use crate::terms::census::TermCensus;
use crate::terms::layout::Block;
use crate::terms::segments::Item;
use crate::tuned::page::{CLEAR_NATS, SPARE_SHARE};

/// Of two edges of a feature, the rounder has the higher.
pub type Roundness = i32;

/// It grows with the place of the last digit that is not zero, and is a step higher if that is a five.
pub fn roundness(edge: f64) -> Roundness {
    // The edge of a column that is compared in float32 comes as its threshold.
    let text = if threshold(edge) == edge {
        format!("{:e}", edge.abs() as f32)
    } else {
        format!("{:e}", edge.abs())
    };
    match text
        .split_once('e')
        .map(|(digits, power)| (digits.replace('.', ""), power.parse::<i32>()))
    {
        Some((digits, Ok(power))) if edge != 0.0 => {
            2 * (power - digits.len() as i32) + i32::from(digits.ends_with('5'))
        }
        _ => Roundness::MAX - 1,
    }
}

/// Among places for an edge with their costs in nats, the roundest that the evidence cannot tell
/// from the best: it loses no clear evidence, and only a spare share of its `worth`. Of equals, the cheapest, and then the nearest to `now`.
pub fn roundest(
    costs: &[(usize, f64)],
    now: usize,
    worth: f64,
    roundness: impl Fn(usize) -> Roundness,
) -> usize {
    let least = costs.iter().map(|each| each.1).fold(f64::INFINITY, f64::min);
    let most = least + (SPARE_SHARE * worth).clamp(0.0, CLEAR_NATS);
    let near =
        costs.iter().filter(|each| each.1 <= most).map(|&(at, cost)| (at, cost, roundness(at)));
    let best = near.min_by(|a, b| {
        b.2.cmp(&a.2).then(a.1.total_cmp(&b.1)).then(a.0.abs_diff(now).cmp(&b.0.abs_diff(now)))
    });
    best.map_or(now, |each| each.0)
}

/// Moves each cut between `runs` of intervals to a round edge. The items' weights are in nats, and
/// each cut has paid `price`. Every run keeps the `least` rows and events.
pub fn round_runs(items: &[Item], runs: &mut [usize], edges: &[f64], least: [f64; 2], price: f64) {
    let mut below = vec![[0.0; 4]];
    for (at, item) in items.iter().enumerate() {
        let terms = [item.count, item.events, item.weight, item.weight * item.value];
        below.push(std::array::from_fn(|k| below[at][k] + terms[k]));
    }
    let sums = |from: usize, to: usize| [0, 1, 2, 3].map(|k| below[to][k] - below[from][k]);
    for run in 1..=runs.last().copied().unwrap_or(0) {
        let [start, cut, end] =
            [run - 1, run, run + 1].map(|k| runs.partition_point(|&own| own < k));
        // What grids gain by this cut wanes as it moves across a neighbouring run.
        let (of_grids, all) = (items[cut].cut_gain + price, sums(start, end));
        let narrower = sums(start, cut)[2].min(sums(cut, end)[2]);
        let gain = |at: usize| {
            let (a, b) = (sums(start, at), sums(at, end));
            let kept = 1.0 - sums(cut, at)[2].abs() / narrower;
            let gain = (a[3] / a[2] - b[3] / b[2]).powi(2) * a[2] * b[2] / all[2] + kept * of_grids;
            let is_large = (0..2).all(|k| a[k].min(b[k]) >= least[k]);
            (at == cut || is_large && gain.is_finite()).then_some(gain)
        };
        let costs: Vec<_> = (start + 1..end).filter_map(|at| Some((at, -gain(at)?))).collect();
        let to = roundest(&costs, cut, gain(cut).unwrap_or(0.0), |at| roundness(edges[at - 1]));
        runs[start..to].fill(run - 1);
        runs[to..end].fill(run);
    }
}

/// Moves the edges of the solver's rules to those of their features' tables, or to round ones. A
/// rule is taken to lose the share of its worth that its rows change by. It keeps `least` rows.
pub fn round_rules(solver: &mut Solver<'_>, edges: &[Vec<f64>], least: f64) -> Result<()> {
    let (layout, dispersion) = (Arc::clone(&solver.layout), solver.penalty_units().ridge);
    let is_rule =
        |block: &Block| block.census.cross.as_ref().is_some_and(|cross| cross.boxes().len() == 1);
    let rounded = |block: &Block| {
        let mut boxes = block.census.cross.as_ref()?.boxes();
        let (values, curvatures) =
            (&solver.at.point[block.range.clone()], solver.newton_targets(block).0);
        let worth =
            (values[1] - values[0]).powi(2) * curvatures[0].min(curvatures[1]) / (2.0 * dispersion);
        for (feature, inside) in &mut boxes[0] {
            let (main, own) = (&layout.blocks[*feature], &edges[*feature]);
            let counts = &main.census.counts;
            let rows: f64 =
                counts.iter().zip(&*inside).filter(|each| *each.1).map(|each| each.0).sum();
            let cuts: Vec<usize> =
                (1..=own.len()).filter(|&at| inside[at] != inside[at - 1]).collect();
            for (place, &cut) in cuts.iter().enumerate() {
                let from = (1..cut).rfind(|&at| inside[at] != inside[at - 1]).unwrap_or(0) + 1;
                let end = cuts.get(place + 1).copied().unwrap_or(own.len() + 1);
                let moved = |at: usize| counts[at.min(cut)..at.max(cut)].iter().sum::<f64>() / rows;
                let costs: Vec<_> = (from..end).map(|at| (at, worth * moved(at))).collect();
                let to = roundest(&costs, cut, worth, |at| {
                    let is_shared = main.parameter_of_slot[at] != main.parameter_of_slot[at - 1];
                    if is_shared { Roundness::MAX } else { roundness(own[at - 1]) }
                });
                inside[to.min(cut)..to.max(cut)].iter_mut().for_each(|is| *is ^= true);
            }
        }
        Some(Arc::new(Cross::of_boxes(&boxes)))
    };
    let rules = || layout.blocks.iter().filter(|block| is_rule(block));
    let (crosses, problem): (Vec<_>, _) = (rules().filter_map(rounded).collect(), &solver.problem);
    let counted =
        problem.census.of_crosses(&crosses, problem.source, problem.loss, problem.monitor)?;
    let term = |(block, census): (&Block, Arc<TermCensus>)| {
        let census = if census.counts[1] >= least { census } else { Arc::clone(&block.census) };
        (census, block.grouping.clone(), solver.at.point[block.range.clone()].to_vec())
    };
    let terms: Vec<_> = rules().zip(counted).map(term).collect();
    if terms.is_empty() { Ok(()) } else { solver.replace_crosses(|block| !is_rule(block), terms) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounder_numbers_come_first() {
        let edges = [0.0, -2000.0, 2500.0, 2400.0, 50.0, 70.0, 25.0, 1.0, 0.5, 0.7, 0.75, 0.69874];
        assert!(edges.map(roundness).is_sorted_by(|a, b| a > b));
        assert_eq!(edges.map(threshold).map(roundness), edges.map(roundness));
    }
}
