//! Keeping the whole score monotone. A grid on a monotone feature becomes the nearest table that
//! is monotone itself, and the solver then chooses only its multiple. A rule gets a sign. A sum of
//! monotone terms is monotone, and the problem stays convex.

use stumprank_data::Result;

use super::banding::{GivenBands, axes_of};
use super::lattice::Lattice;
use crate::newton::solver::Solver;
use crate::terms::boxes::Boxes;
use crate::terms::census::TermCensus;
use crate::terms::chain::{Chain, JumpCost};
use crate::terms::direction::Direction;
use crate::terms::grouping::Grouping;
use crate::terms::layout::{Block, Layout};
use crate::terms::multiple::Multiple;

/// Rounds of Dykstra's alternating projections, where two axes are monotone.
const ROUNDS: usize = 30;
/// The widest prior on a multiple, for a table that its own prior hardly charges.
const VARIANCE: f64 = 4.0;

pub fn constrain(solver: &mut Solver<'_>, given: &GivenBands) -> Result<()> {
    let layout = solver.layout.clone();
    let direction = |feature: usize| layout.blocks[feature].grouping.direction;
    let is_free = |block: &Block| {
        let is_bound = |feature: usize| direction(feature) != Direction::Free;
        let has_order = !axes_of(block).is_empty() || block.penalty().kind::<Boxes>().is_some();
        !(has_order && block.census.crossed_features().any(is_bound))
    };
    let shaped = |block: &Block| {
        if block.penalty().kind::<Boxes>().is_some() {
            let (census, mut grouping) = (block.census.clone(), block.grouping.clone());
            let mut values = solver.at.point[block.range.clone()].to_vec();
            constrain_rules(&layout, &census, &mut grouping, &mut values);
            return Some((census, grouping, values));
        }
        let shape = monotone_shape(solver, block);
        let is_flat = shape.iter().all(|value| value.abs() < 1e-9);
        let (slots, values) = (shape.len(), [&shape[..], &[0.0]].concat());
        // A grid that must stay holds a constant, which its prior leaves to the intercept.
        let table = if is_flat { vec![1.0; slots] } else { shape };
        let values = if is_flat { vec![0.0; slots + 1] } else { values };
        // The table was fitted to these very rows, so a free multiple would undo its shrinking.
        // The multiple pays what the grid's own prior would charge for it.
        let nats =
            block.penalty().size(block.form(1.0), &solver.at.point[block.range.clone()]).prior;
        let prior = Multiple { table: table.into(), variance: (2.0 * nats).recip().min(VARIANCE) };
        (!is_flat || given.of(block).is_some())
            .then(|| (block.census.clone(), Grouping::by_slot(slots, prior), values))
    };
    if layout.blocks.iter().all(is_free) {
        return Ok(());
    }
    let shapes = layout.blocks.iter().filter(|block| !is_free(block)).filter_map(shaped).collect();
    solver.replace_crosses(is_free, shapes)
}

/// Allows each rule of a term only the signs with which it steps as its features may.
pub fn constrain_rules(
    layout: &Layout,
    census: &TermCensus,
    grouping: &mut Grouping,
    values: &mut [f64],
) {
    let Some((cross, rules)) = census.cross.as_ref().zip(grouping.penalty.kind_mut::<Boxes>())
    else {
        return;
    };
    for (conditions, charge) in cross.boxes().iter().zip(&mut rules.charges) {
        charge.allows = [-1.0, 1.0].map(|sign| {
            conditions.iter().all(|(feature, inside)| {
                let main = &layout.blocks[*feature];
                let direction = main.direction_among(|slot| slot);
                let jump = |pair: &[bool]| sign * (f64::from(pair[1]) - f64::from(pair[0]));
                let steps = inside[..main.census.shape.intervals].windows(2);
                steps.enumerate().all(|(place, pair)| direction.allows(place, jump(pair)))
            })
        });
    }
    rules.obey(values);
}

fn monotone_shape(solver: &Solver<'_>, block: &Block) -> Vec<f64> {
    let (layout, axes, cells) =
        (&solver.layout, axes_of(block), block.range.start..block.range.end - 1);
    let sizes: Vec<usize> = axes.iter().map(|basis| basis.axis.bands).collect();
    let lattice = Lattice(&sizes);
    let weights = lattice.filled(&solver.at.curvature[cells.clone()], layout.dispersion);
    let mut values = solver.at.point[cells].to_vec();

    // Each monotone axis's direction, and the cells of each of its lines of intervals.
    let mut constraints: Vec<(Direction, Vec<Vec<usize>>)> = Vec::new();
    for (at, basis) in axes.iter().enumerate() {
        let (feature, main) = (basis.axis.feature, &layout.blocks[basis.axis.feature]);
        if main.grouping.direction == Direction::Free {
            continue;
        }
        // The grid may lean on its share of the main effect's slope.
        let sharers = layout
            .blocks
            .iter()
            .flat_map(axes_of)
            .filter(|each| each.axis.feature == feature)
            .count();
        let mut means = vec![[1e-300, 0.0]; sizes[at]];
        for (slot, &band) in
            basis.axis.band_of_slot.iter().enumerate().take(main.census.shape.intervals)
        {
            let value = solver.at.point[main.range.start + main.parameter_of_slot[slot]];
            let (sums, weight) = (&mut means[band as usize], main.census.weights[slot] + 1e-100);
            let value = value - solver.at.point[main.range.end - 1];
            *sums = [sums[0] + weight, sums[1] + weight * value / sharers as f64];
        }
        values
            .iter_mut()
            .zip(lattice.places(at))
            .for_each(|(x, band)| *x += means[band][1] / means[band][0]);
        let line = |first: usize| {
            (0..basis.ordered).map(|band| first + band * lattice.stride(at)).collect()
        };
        constraints.push((
            main.direction_among(|slot| basis.axis.band_of_slot[slot] as usize),
            lattice.lines(at).into_iter().map(line).collect(),
        ));
    }

    let (mut chain, mut corrections) =
        (Chain::default(), vec![vec![0.0; values.len()]; constraints.len()]);
    for _ in 0..if constraints.len() > 1 { ROUNDS } else { 1 } {
        for ((direction, lines), correction) in constraints.iter().zip(&mut corrections) {
            for line in lines.iter().filter(|line| line.len() > 1) {
                let own: Vec<f64> = line.iter().map(|&cell| weights[cell]).collect();
                let targets: Vec<f64> = line
                    .iter()
                    .map(|&cell| weights[cell] * (values[cell] + correction[cell]))
                    .collect();
                let mut fitted = vec![0.0; line.len()];
                chain.solve(
                    &own,
                    &targets,
                    JumpCost { price: 0.0, spring: 0.0 },
                    *direction,
                    &mut fitted,
                );
                for (&cell, fitted) in line.iter().zip(fitted) {
                    correction[cell] += std::mem::replace(&mut values[cell], fitted) - fitted;
                }
            }
        }
    }

    // A running extreme along one axis keeps the order along the others, so this is exact.
    for (direction, lines) in &constraints {
        for (at, step) in lines.iter().flat_map(|line| line.windows(2).enumerate()) {
            if !direction.allows(at, values[step[1]] - values[step[0]]) {
                values[step[1]] = values[step[0]];
            }
        }
    }
    // What all lines climb goes back to the main effect.
    for (_, lines) in &constraints {
        for band in 1..lines[0].len() {
            let jumps = lines.iter().map(|line| values[line[band]] - values[line[band - 1]]);
            let common = jumps.min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
            lines.iter().flat_map(|line| &line[band..]).for_each(|&cell| values[cell] -= common);
        }
    }
    let mean =
        weights.iter().zip(&values).map(|(w, x)| w * x).sum::<f64>() / weights.iter().sum::<f64>();
    values.iter().map(|value| value - mean).collect()
}
