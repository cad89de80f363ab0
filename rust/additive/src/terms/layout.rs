//! The solver's parameters, and what they cost.
//!
//! Each term is a block. A feature has a value for each run of intervals, one for each level, and
//! last the anchor. A block may shift as a whole, so the intercept needs no parameter of its own.

use std::ops::Range;
use std::sync::Arc;

use stumprank_data::histogram::Derivatives;
use stumprank_stats::math::dot;

use super::census::TermCensus;
use super::direction::Direction;
use super::grouping::Grouping;
use super::penalty::{Form, Penalty, Size};
use crate::passes::Tables;

#[derive(Debug, Clone)]
pub struct Block {
    pub range: Range<usize>,
    /// Counted from the block's start.
    pub parameter_of_slot: Vec<usize>,
    /// Each interval parameter's share of the weight in intervals.
    pub shares: Vec<f64>,
    pub grouping: Grouping,
    pub census: Arc<TermCensus>,
}

impl Block {
    pub fn intervals(&self) -> usize {
        self.shares.len()
    }

    /// The anchor's place, which is also the number of other parameters.
    pub fn anchor(&self) -> usize {
        self.range.len() - 1
    }

    pub fn penalty(&self) -> &dyn Penalty {
        self.grouping.penalty.as_ref()
    }

    pub fn form(&self, dispersion: f64) -> Form<'_> {
        Form { shares: &self.shares, direction: self.grouping.direction, dispersion }
    }

    /// Its part in the model's constant.
    pub fn constant(&self, values: &[f64]) -> f64 {
        self.penalty().constant(&self.shares, values)
    }

    /// Its direction once each slot's interval has another place.
    pub fn direction_among(&self, place_of_slot: impl Fn(usize) -> usize) -> Direction {
        let moved = |turn: usize| {
            place_of_slot(self.parameter_of_slot.iter().position(|&at| at == turn).unwrap_or(0))
        };
        match self.grouping.direction {
            Direction::Peak(top) => Direction::Peak(moved(top)),
            Direction::Valley(bottom) => Direction::Valley(moved(bottom)),
            direction => direction,
        }
    }

    pub fn is_flat(&self, values: &[f64]) -> bool {
        values.iter().all(|&value| value == values[0])
    }

    pub fn centre(&self, values: &mut [f64]) {
        self.penalty().centre(&self.shares, values);
    }
}

#[derive(Debug, Clone)]
pub struct Layout {
    pub blocks: Vec<Block>,
    /// Each parameter's share of the total weight.
    pub masses: Vec<f64>,
    /// Whether the constant is a stump, paid for out of the radius.
    pub constant_is_paid: bool,
    /// The mean risk that one nat of the priors is worth.
    pub dispersion: f64,
}

impl Layout {
    /// The features come first, and then any crosses.
    pub fn new(
        terms: Vec<(Arc<TermCensus>, Grouping)>,
        constant_is_paid: bool,
        dispersion: f64,
    ) -> Self {
        let (mut blocks, mut masses) = (Vec::new(), Vec::new());
        for (census, grouping) in terms {
            let count =
                |slots: &[Option<usize>]| slots.iter().flatten().max().map_or(0, |last| last + 1);
            let anchor = count(&grouping.group_of_slot);
            let intervals = count(&grouping.group_of_slot[..census.shape.intervals]);
            let parameter_of_slot: Vec<usize> =
                grouping.group_of_slot.iter().map(|group| group.unwrap_or(anchor)).collect();
            let start = masses.len();
            masses.resize(start + anchor + 1, 0.0);
            let all: f64 = census.weights.iter().sum();
            for (parameter, weight) in parameter_of_slot.iter().zip(&census.weights) {
                masses[start + parameter] += weight / all;
            }
            let inside = &masses[start..start + intervals];
            let total: f64 = inside.iter().sum();
            let share =
                |mass: &f64| if total > 0.0 { mass / total } else { 1.0 / intervals as f64 };
            let shares = inside.iter().map(share).collect();
            blocks.push(Block {
                range: start..masses.len(),
                parameter_of_slot,
                shares,
                grouping,
                census,
            });
        }
        Self { blocks, masses, constant_is_paid, dispersion }
    }

    pub fn terms(&self) -> Vec<(Arc<TermCensus>, Grouping)> {
        self.blocks
            .iter()
            .map(|block| (Arc::clone(&block.census), block.grouping.clone()))
            .collect()
    }

    pub fn features(&self) -> &[Block] {
        &self.blocks[..self.blocks.partition_point(|block| block.census.cross.is_none())]
    }

    pub fn is_crossed(&self, feature: usize) -> bool {
        let crosses = &self.blocks[self.features().len()..];
        crosses.iter().any(|block| block.census.crossed_features().any(|at| at == feature))
    }

    /// The variance of each term's values over the rows.
    pub fn spreads(&self, point: &[f64]) -> Vec<f64> {
        self.blocks.iter().map(|block| self.spread(block, point)).collect()
    }

    pub fn spread(&self, block: &Block, point: &[f64]) -> f64 {
        let values = &point[block.range.clone()];
        let weighted = || values.iter().zip(&self.masses[block.range.clone()]);
        let mean: f64 = weighted().map(|(value, mass)| value * mass).sum();
        let variance = weighted().map(|(value, mass)| mass * (value - mean).powi(2)).sum();
        if block.grouping.is_dropped() || block.is_flat(values) { 0.0 } else { variance }
    }

    /// The features' groupings.
    pub fn groupings(&self) -> Vec<Grouping> {
        self.features().iter().map(|block| block.grouping.clone()).collect()
    }

    /// Each block with its part of `point`.
    pub fn parts<'a>(&'a self, point: &'a [f64]) -> impl Iterator<Item = (&'a Block, &'a [f64])> {
        self.blocks.iter().map(|block| (block, &point[block.range.clone()]))
    }

    pub fn constant_point(&self, score: f64) -> Vec<f64> {
        let mut point = vec![0.0; self.masses.len()];
        point[self.blocks[0].range.clone()].fill(score);
        point
    }

    pub fn constant(&self, point: &[f64]) -> f64 {
        self.parts(point).map(|(block, values)| block.constant(values)).sum()
    }

    pub fn size(&self, point: &[f64]) -> Size {
        let mut size = Size::default();
        let is_free = |block: &Block, values| block.is_flat(values) && block.penalty().is_sparse();
        for (block, values) in self.parts(point).filter(|&(block, own)| !is_free(block, own)) {
            size += block.penalty().size(block.form(self.dispersion), values);
        }
        if self.constant_is_paid {
            let constant = self.constant(point).abs();
            size.norm += constant;
            size.plain_norm += constant;
        }
        size
    }

    /// The anchors make the intercept, and each table holds the distances from its anchor.
    pub fn tables(&self, point: &[f64]) -> Tables {
        let table = |(block, values): (&Block, &[f64])| {
            block.parameter_of_slot.iter().map(|&at| values[at] - values[block.anchor()]).collect()
        };
        let intercept = self.parts(point).map(|(block, values)| values[block.anchor()]).sum();
        let crosses = self.blocks.iter().filter_map(|block| block.census.cross.clone()).collect();
        Tables { intercept, values: self.parts(point).map(table).collect(), crosses }
    }

    /// Sums by slot as sums by parameter, times `scale`.
    pub fn fold(&self, by_slot: &[Derivatives], scale: f64) -> [Vec<f64>; 2] {
        let mut folded = [0, 1].map(|_| vec![0.0; self.masses.len()]);
        let places = self.blocks.iter().flat_map(|block| {
            block.parameter_of_slot.iter().map(|parameter| block.range.start + parameter)
        });
        for (at, sum) in places.zip(by_slot) {
            folded[0][at] += sum[0] * scale;
            folded[1][at] += sum[1] * scale;
        }
        folded
    }

    /// The nearest point to `point` of the layout `from`, with wrong-way jumps flattened.
    pub fn carry_over(&self, from: &Self, point: &[f64]) -> Vec<f64> {
        let mut carried = vec![0.0; self.masses.len()];
        let mut left_behind = 0.0;
        for (at, (old, values)) in from.parts(point).enumerate() {
            let is_same = |block: &&Block| Arc::ptr_eq(&block.census, &old.census);
            let Some(block) = self.blocks.get(at).into_iter().chain(&self.blocks).find(is_same)
            else {
                left_behind += dot(values, &from.masses[old.range.clone()]);
                continue;
            };
            let out = &mut carried[block.range.clone()];
            if block.parameter_of_slot == old.parameter_of_slot && out.len() == values.len() {
                out.copy_from_slice(values);
            } else {
                out.fill(values[old.anchor()]);
                let mut seen = vec![0.0; out.len()];
                for (slot, &at) in block.parameter_of_slot.iter().enumerate() {
                    let (weight, value) =
                        (block.census.weights[slot], values[old.parameter_of_slot[slot]]);
                    seen[at] += weight;
                    out[at] = if seen[at] == weight {
                        value
                    } else {
                        out[at] + weight / seen[at] * (value - out[at])
                    };
                }
            }
            if block.grouping.is_dropped() {
                out[1] = out[0];
            }
            block.centre(out);
        }
        carried[self.blocks[0].range.clone()].iter_mut().for_each(|value| *value += left_behind);
        self.without_wrong_jumps(carried)
    }

    /// Whether no value in the points' tables, nor their intercepts, differ by over `distance`.
    pub fn is_within(&self, a: &[f64], b: &[f64], distance: f64) -> bool {
        let mut intercept = 0.0;
        let is_near = |block: &Block| {
            let (a, b) = (&a[block.range.clone()], &b[block.range.clone()]);
            let anchor = a[block.anchor()] - b[block.anchor()];
            intercept += anchor;
            a.iter().zip(b).enumerate().all(|(at, (a, b))| {
                let moved = (a - b - anchor).abs();
                moved <= distance || moved <= distance * block.penalty().leverage(at)
            })
        };
        self.blocks.iter().all(is_near) && intercept.abs() <= distance
    }

    /// The point that goes on past `to` by `share` of the way from `from`.
    pub fn extrapolate(&self, from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
        self.without_wrong_jumps(
            from.iter().zip(to).map(|(from, to)| to + share * (to - from)).collect(),
        )
    }

    /// Flattens jumps against a feature's direction, such as those that rounding leaves.
    pub fn without_wrong_jumps(&self, mut point: Vec<f64>) -> Vec<f64> {
        for block in self.blocks.iter().filter(|block| block.grouping.direction != Direction::Free)
        {
            let values = &mut point[block.range.clone()];
            for at in 1..block.intervals() {
                if !block.grouping.direction.allows(at - 1, values[at] - values[at - 1]) {
                    values[at] = values[at - 1];
                    block.centre(values);
                }
            }
        }
        point
    }
}
