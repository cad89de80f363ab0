//! Merging a grid's rows and columns while the risk hardly moves, so that people can read it.

use std::sync::Arc;

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_data::cross::Cross;

use super::lattice::Lattice;
use crate::newton::solver::Solver;
use crate::terms::axis::AxisBasis;
use crate::terms::gaussian::{Basis, Gaussian, GridBasis};
use crate::terms::grouping::Grouping;
use crate::terms::layout::Block;
use crate::tuned::grids::SPARE_SHARE;

#[derive(Debug, Clone, Copy)]
pub struct Banding {
    /// The most bands of intervals or of categories.
    pub most: Option<usize>,
    /// The least share of the rows in a band of intervals or of categories.
    pub least_share: f64,
    /// Whether a grid stays even if it explains nothing.
    pub keeps_all: bool,
}

/// By axis: each slot's new band, and what the risk would lose if a band joined the one before.
pub struct Bands {
    pub band_of_slot: Vec<Vec<usize>>,
    pub cut_gains: Vec<Vec<f64>>,
}

/// A feature, and the band of each of its slots unless those are to be chosen.
pub type GivenAxis = (usize, Option<Vec<usize>>);

/// The grids that a refit keeps, by their axes.
#[derive(Debug, Clone, Default)]
pub struct GivenBands {
    pub grids: Vec<Vec<GivenAxis>>,
}

impl GivenBands {
    pub fn of(&self, block: &Block) -> Option<&Vec<GivenAxis>> {
        let features = || block.census.crossed_features();
        self.grids.iter().find(|axes| features().eq(axes.iter().map(|at| at.0)))
    }

    /// `plans`, with these bands in place of the chosen ones.
    pub fn imposed(
        &self,
        solver: &Solver<'_>,
        mut plans: Vec<Option<Bands>>,
    ) -> Vec<Option<Bands>> {
        let crosses = &solver.layout.blocks[solver.layout.features().len()..];
        for (given, plan) in crosses.iter().map(|block| self.of(block)).zip(&mut plans) {
            let chosen = plan.iter_mut().flat_map(|plan| &mut plan.band_of_slot);
            for (chosen, (_, bands)) in chosen.zip(given.into_iter().flatten()) {
                bands.iter().for_each(|bands| chosen.clone_from(bands));
            }
        }
        plans
    }
}

pub fn axes_of(block: &Block) -> &[Arc<AxisBasis>] {
    match block.penalty().kind() {
        Some(Gaussian { basis: Basis::Grid(grid), .. }) => &grid.axes,
        _ => &[],
    }
}

impl Banding {
    /// The bands for each cross. A sparse one has no axes to band, and one that says nothing `None`.
    pub fn plan(self, solver: &Solver<'_>) -> Vec<Option<Bands>> {
        let crosses = &solver.layout.blocks[solver.layout.features().len()..];
        crosses.par_iter().map(|block| self.bands(solver, block)).collect()
    }

    fn bands(self, solver: &Solver<'_>, block: &Block) -> Option<Bands> {
        let (axes, cells) = (axes_of(block), block.range.start..block.range.end - 1);
        if axes.is_empty() {
            return Some(Bands { band_of_slot: Vec::new(), cut_gains: Vec::new() });
        }
        let sizes: Vec<usize> = axes.iter().map(|basis| basis.axis.bands).collect();
        let lattice = Lattice(&sizes);
        let weights = lattice.filled(&solver.at.curvature[cells.clone()], solver.layout.dispersion);
        let mut values = solver.at.point[cells.clone()].to_vec();
        for axis in (0..axes.len()).cycle().take(5 * axes.len()) {
            let totals = lattice.margin(axis, weights.iter().copied());
            let sums = lattice.margin(axis, weights.iter().zip(&values).map(|(w, x)| w * x));
            values
                .iter_mut()
                .zip(lattice.places(axis))
                .for_each(|(x, at)| *x -= sums[at] / totals[at]);
        }
        let explained: f64 = weights.iter().zip(&values).map(|(w, x)| w * x * x / 2.0).sum();
        let mut spare = SPARE_SHARE * explained;

        let masses = &solver.layout.masses[cells];
        let merging = |(axis, basis): (usize, &Arc<AxisBasis>)| Side {
            band_of_old: (0..sizes[axis]).collect(),
            open: (0..basis.ordered.max(basis.labels.end)).collect(),
            is_ordered: basis.ordered > 0,
            shares: lattice.margin(axis, masses.iter().copied()),
            lines: lattice.lines(axis),
            stride: lattice.stride(axis),
        };
        let mut sides: Vec<Side> = axes.iter().enumerate().map(merging).collect();
        let mut table = Merged { weights, values };
        while let Some((cost, axis, pair)) = self.next_merge(&sides, &table, spare) {
            spare -= cost;
            sides[axis].merge(pair, &mut table);
        }

        let varies = |side: &Side| side.shares.iter().filter(|&&share| share > 0.0).count() > 1;
        let band_of_slot = |(side, basis): (&Side, &Arc<AxisBasis>)| {
            basis.axis.band_of_slot.iter().map(|&old| side.band_of_old[old as usize]).collect()
        };
        let cut_gains = |side: &Side| {
            let mut gains = vec![0.0; side.shares.len()];
            side.open
                .windows(2)
                .for_each(|pair| gains[pair[1]] = side.cost([pair[0], pair[1]], &table));
            gains
        };
        sides.iter().all(varies).then(|| Bands {
            band_of_slot: sides.iter().zip(axes).map(band_of_slot).collect(),
            cut_gains: sides.iter().map(cut_gains).collect(),
        })
    }

    /// The cheapest merge if `spare` pays for it, and otherwise the cheapest that a limit demands.
    fn next_merge(
        self,
        sides: &[Side],
        table: &Merged,
        spare: f64,
    ) -> Option<(f64, usize, [usize; 2])> {
        let mut best: Option<(f64, usize, [usize; 2])> = None;
        for (axis, side) in sides.iter().enumerate() {
            let reached = side.shares.iter().filter(|&&share| share > 0.0).count();
            for (at, &a) in side.open.iter().enumerate().filter(|_| reached > 2 || !self.keeps_all)
            {
                for &b in
                    side.open[at + 1..].iter().take(if side.is_ordered { 1 } else { usize::MAX })
                {
                    let cost = side.cost([a, b], table);
                    let is_demanded = self.most.is_some_and(|most| side.open.len() > most)
                        || side.shares[a].min(side.shares[b]) < self.least_share;
                    if (cost <= spare || is_demanded) && best.is_none_or(|best| cost < best.0) {
                        best = Some((cost, axis, [a, b]));
                    }
                }
            }
        }
        best
    }
}

/// A table in which a merged band's cells hold the totals, and its partner's have no weight.
struct Merged {
    weights: Vec<f64>,
    values: Vec<f64>,
}

/// One axis of it.
struct Side {
    band_of_old: Vec<usize>,
    /// The bands that may still merge.
    open: Vec<usize>,
    is_ordered: bool,
    shares: Vec<f64>,
    lines: Vec<usize>,
    stride: usize,
}

impl Side {
    fn cells(&self, [a, b]: [usize; 2]) -> impl Iterator<Item = (usize, usize)> {
        self.lines.iter().map(move |line| (line + a * self.stride, line + b * self.stride))
    }

    /// Ward's criterion.
    fn cost(&self, pair: [usize; 2], Merged { weights, values }: &Merged) -> f64 {
        let cells = self.cells(pair).filter(|&(a, _)| weights[a] > 0.0);
        let cost = |(a, b): (usize, usize)| {
            weights[a] * weights[b] / (weights[a] + weights[b]) * (values[a] - values[b]).powi(2)
        };
        cells.map(cost).sum::<f64>() / 2.0
    }

    fn merge(&mut self, [kept, gone]: [usize; 2], Merged { weights, values }: &mut Merged) {
        for (a, b) in self.cells([kept, gone]) {
            if weights[a] > 0.0 {
                weights[a] += weights[b];
                values[a] += std::mem::take(&mut weights[b]) / weights[a] * (values[b] - values[a]);
            }
        }
        self.shares[kept] += std::mem::take(&mut self.shares[gone]);
        self.open.retain(|&band| band != gone);
        self.band_of_old.iter_mut().filter(|band| **band == gone).for_each(|band| *band = kept);
    }
}

/// Puts each cross on its new bands, with its prior, and counts all rows in it.
pub fn apply(solver: &mut Solver<'_>, plans: Vec<Option<Bands>>) -> Result<()> {
    let (layout, census) = (&solver.layout, solver.problem.census);
    let reband = |(block, plan): (&Block, Option<Bands>)| {
        let (plan, prior) = (plan?, block.penalty().kind::<Gaussian>()?.clone());
        let (old, values) = (axes_of(block), &solver.at.point[block.range.clone()]);
        if old.is_empty() {
            return Some((block.census.cross.clone()?, prior, values.to_vec()));
        }
        let axis = |(basis, bands): (&Arc<AxisBasis>, &Vec<usize>)| {
            Arc::new(basis.rebanded(bands, &census.features[basis.axis.feature]))
        };
        let grid = GridBasis::new(old.iter().zip(&plan.band_of_slot).map(axis).collect());
        if grid.is_empty() {
            return None;
        }
        let cross = Cross::new(grid.axes.iter().map(|basis| basis.axis.clone()).collect(), None);
        let curvatures = &solver.at.curvature[block.range.clone()];
        let [weights, sums] = gathered(old, &cross, curvatures, values);
        let (prior, mut start) =
            (Gaussian { basis: Basis::Grid(Arc::new(grid)), ..prior }, vec![0.0; sums.len() + 1]);
        // The values are already shrunk, so they are followed closely.
        prior.improve(&weights, &sums, &mut start, 0.01 * layout.dispersion);
        Some((Arc::new(cross), prior, start))
    };
    let blocks = layout.blocks[layout.features().len()..].par_iter();
    let banded: Vec<_> = blocks.zip(plans).filter_map(reband).collect();
    let crosses: Vec<Arc<Cross>> = banded.iter().map(|each| Arc::clone(&each.0)).collect();
    let problem = &solver.problem;
    let counted = census.of_crosses(&crosses, problem.source, problem.loss, problem.monitor)?;
    let term = |((cross, prior, values), census): ((Arc<Cross>, _, _), _)| {
        (census, Grouping::by_slot(cross.slots(), prior), values)
    };
    solver.replace_crosses(
        |block| block.penalty().kind::<Gaussian>().is_none(),
        banded.into_iter().zip(counted).map(term).collect(),
    )
}

/// The curvature, and that times the value, in each cell of `cross`.
fn gathered(
    old: &[Arc<AxisBasis>],
    cross: &Cross,
    curvatures: &[f64],
    values: &[f64],
) -> [Vec<f64>; 2] {
    let sizes: Vec<usize> = old.iter().map(|basis| basis.axis.bands).collect();
    let mut cells = vec![0; Lattice(&sizes).cells()];
    for (at, (old, new)) in old.iter().zip(cross.axes()).enumerate() {
        let mut new_of_old = vec![0; sizes[at]];
        old.axis
            .band_of_slot
            .iter()
            .zip(&new.band_of_slot)
            .for_each(|(&old, &new)| new_of_old[old as usize] = new as usize);
        let places = Lattice(&sizes).places(at);
        cells
            .iter_mut()
            .zip(places)
            .for_each(|(cell, place)| *cell = *cell * new.bands + new_of_old[place]);
    }
    let [mut weights, mut sums] = [0, 1].map(|_| vec![0.0; cross.slots()]);
    for ((cell, curvature), value) in cells.into_iter().zip(curvatures).zip(values) {
        weights[cell] += curvature;
        sums[cell] += curvature * value;
    }
    [weights, sums]
}
