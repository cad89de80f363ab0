//! A feature as a sum of stumps, each with an L1 price and a ridge.
//!
//! A stump's weight is half of a jump between intervals, or half of a level's distance from the
//! anchor. The anchor is the intervals' weighted mean, or free if there are none.

use stumprank_data::roots;
use stumprank_data::stumps::{Stump, alignments};
use stumprank_stats::math::sum_by;

use super::chain::JumpCost;
use super::direction::Direction;
use super::evidence::Marginal;
use super::penalty::{BlockProblem, Dual, Form, Penalty, Progress, Scratch, Size, Spring, Tangent};
use crate::tuned::scales::DISCOUNT;

/// The share of a block's own move that the force on its anchor may be wrong by.
const NEGLIGIBLE: f64 = 0.05;

#[derive(Debug, Clone, Copy)]
pub struct Stumps {
    /// What each unit of their weights takes out of the radius.
    pub price: f64,
    /// The ridge's factor on the threshold stumps and on the level stumps.
    pub stiffness: [f64; 2],
    /// Read as a prior, the ridge makes the intervals a random walk. This share of its variance
    /// goes by the rows that a jump passes, and the rest is the same for every jump.
    pub by_rows: f64,
    /// The price at the usual variance.
    pub usual_price: f64,
}

/// With this factor on its jumps, the ridge on a steady slope hardly depends on how finely the
/// slope is cut.
pub fn jump_stiffness(intervals: usize) -> f64 {
    (intervals + 3) as f64
}

/// Whether a stump's weight may have the sign of `weight`.
pub fn allows(direction: Direction, stump: Stump, weight: f64) -> bool {
    match stump {
        Stump::From(interval) => direction.allows(interval - 1, weight),
        Stump::Level(_) => true,
    }
}

impl Penalty for Stumps {
    fn size(&self, form: Form<'_>, values: &[f64]) -> Size {
        let (intervals, levels, anchor) = split(form.shares, values);
        let jumps = intervals.len().saturating_sub(1);
        let jump = |at: usize| intervals[at + 1] - intervals[at];
        let mut size = self.size_of(jumps, jump, self.lengths(form.shares), self.stiffness[0]);
        size += self.size_of(levels.len(), |at| levels[at] - anchor, |_| 1.0, self.stiffness[1]);
        let direction = form.direction;
        if direction != Direction::Free && !(0..jumps).all(|at| direction.allows(at, jump(at))) {
            size.norm = f64::INFINITY;
        }
        size
    }

    fn minimise(
        &self,
        problem: &BlockProblem<'_>,
        values: &mut [f64],
        scratch: &mut Scratch,
    ) -> Progress {
        scratch.lengths.clear();
        let shares = problem.form.shares;
        scratch.lengths.extend((0..shares.len().saturating_sub(1)).map(self.lengths(shares)));
        scratch.before.clear();
        scratch.before.extend_from_slice(values);
        self.solve(problem, values, scratch);
        let (mut running, mut largest) = (0.0, 0.0_f64);
        for ((curvature, value), before) in
            problem.curvatures.iter().zip(&*values).zip(&scratch.before)
        {
            running += curvature * (value - before);
            largest = largest.max(running.abs());
        }
        Progress { gradient: 2.0 * largest / self.price, gap: 0.0 }
    }

    fn dual(&self, tangent: &Tangent<'_>, values: &[f64]) -> Dual {
        let &Tangent { form, gradient, drift, strength } = tangent;
        let (mut dual, price) = (Dual::default(), strength.l1 * self.price);
        let stumps = alignments(gradient, form.shares).zip(self.weights(form.shares, values));
        for ((stump, alignment), (weight, stiffness)) in stumps {
            let spring = 2.0 * strength.ridge * stiffness;
            let descent =
                |slope: f64| if allows(form.direction, stump, -slope) { slope.abs() } else { 0.0 };
            dual.along_weights += (alignment + spring * weight) * weight;
            dual.steepest = dual.steepest.max(descent(alignment + spring * weight));
            let softness = 0.5 / spring;
            let gap =
                |slope: f64| slope * weight + (descent(slope) - price).max(0.0).powi(2) * softness;
            dual.gap_inside += gap(alignment - drift).max(gap(alignment + drift))
                + (price + spring * weight.abs() / 2.0) * weight.abs();
        }
        Dual { steepest: dual.steepest / self.price, ..dual }
    }

    fn marginals(
        &self,
        problem: &BlockProblem<'_>,
        values: &[f64],
        octaves: &[f64],
    ) -> Vec<Marginal> {
        let BlockProblem { form, curvatures, targets, strength, .. } = problem;
        let (intervals, anchor) = (form.shares.len(), values[curvatures.len()]);
        let lengths: Vec<f64> =
            (0..intervals.saturating_sub(1)).map(self.lengths(form.shares)).collect();
        let rows = || curvatures.iter().copied().zip(targets.iter().copied());
        let marginal = |octave: &f64| {
            let spring = strength.ridge * (-octave).exp2() / 2.0;
            let springs = (spring * jump_stiffness(intervals), &lengths[..]);
            let levels = rows().skip(intervals).map(|(h, y)| (h, y - h * anchor));
            Marginal::of_walk(rows().take(intervals), springs, form.dispersion)
                + Marginal::of_levels(levels, spring, form.dispersion)
        };
        octaves.iter().map(marginal).collect()
    }

    fn set_octave(&mut self, shares: &[f64], octave: f64) {
        self.stiffness = Self::over(shares.len()).stiffness.map(|usual| usual * (-octave).exp2());
        self.price = self.usual_price * (-DISCOUNT * octave.max(0.0)).exp2();
    }

    fn springs(&self, form: Form<'_>, values: usize, ridge: f64) -> Vec<Spring> {
        let (intervals, length) = (form.shares.len(), self.lengths(form.shares));
        let [on_jumps, on_levels] = self.stiffness.map(|stiffness| ridge * stiffness / 2.0);
        let spring = |at: usize| Spring {
            to_anchor: if at < intervals { 0.0 } else { on_levels },
            to_next: if at + 1 < intervals { on_jumps / length(at) } else { 0.0 },
        };
        (0..values).map(spring).collect()
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn widths(&self) -> Vec<f64> {
        [self.price, self.stiffness[0], self.stiffness[1]].map(f64::recip).into()
    }

    fn set_widths(&mut self, widths: &[f64]) {
        (self.price, self.stiffness) = (widths[0].recip(), [widths[1].recip(), widths[2].recip()]);
    }

    /// What is left when the ±1 stumps are taken away.
    fn constant(&self, shares: &[f64], values: &[f64]) -> f64 {
        let (intervals, levels, anchor) = split(shares, values);
        let ends = intervals.first().zip(intervals.last());
        let middle = ends.map_or(anchor, |(first, last)| (first + last) / 2.0);
        middle + levels.iter().map(|level| (level - anchor) / 2.0).sum::<f64>()
    }

    /// At the intervals' mean, which is exact when they are all equal.
    fn centre(&self, shares: &[f64], values: &mut [f64]) {
        if !shares.is_empty() {
            let rises =
                shares.iter().zip(&*values).map(|(share, value)| share * (value - values[0]));
            values[values.len() - 1] = values[0] + rises.sum::<f64>();
        }
    }
}

/// The intervals' values, the levels', and the anchor.
fn split<'a>(shares: &[f64], values: &'a [f64]) -> (&'a [f64], &'a [f64], f64) {
    let (intervals, levels) = values[..values.len() - 1].split_at(shares.len());
    (intervals, levels, values[values.len() - 1])
}

impl Stumps {
    /// The usual penalty for so many intervals.
    pub fn over(intervals: usize) -> Self {
        Self {
            price: 1.0,
            stiffness: [jump_stiffness(intervals), 1.0],
            by_rows: 0.0,
            usual_price: 1.0,
        }
    }

    /// How far the walk goes in the jump after an interval. The mean is one.
    #[inline(always)]
    fn lengths<'a>(&self, shares: &'a [f64]) -> impl Fn(usize) -> f64 + use<'a> {
        let (even, scale) = match shares {
            [first, .., last] => (
                1.0 - self.by_rows,
                self.by_rows * (shares.len() - 1) as f64 / (2.0 - first - last),
            ),
            _ => (1.0, 0.0),
        };
        move |at| even + scale * (shares[at] + shares[at + 1])
    }

    /// The stiffness of the stump at `place` in the order of [`alignments`].
    pub fn stiffness_at(&self, shares: &[f64], place: usize) -> f64 {
        if place + 1 < shares.len() {
            self.stiffness[0] / self.lengths(shares)(place)
        } else {
            self.stiffness[1]
        }
    }

    /// Keeps the ridge on a steady slope when the number of intervals changes.
    pub fn recut(&mut self, from: usize, to: usize) {
        self.stiffness[0] *= jump_stiffness(to) / jump_stiffness(from);
    }

    /// Each stump's weight and stiffness, in the order of [`alignments`].
    pub fn weights<'a>(
        &self,
        shares: &'a [f64],
        values: &'a [f64],
    ) -> impl Iterator<Item = (f64, f64)> + use<'a> {
        let ((intervals, levels, anchor), [on_jumps, on_levels]) =
            (split(shares, values), self.stiffness);
        let length = self.lengths(shares);
        let jumps = intervals.windows(2).enumerate();
        let jumps = jumps.map(move |(at, pair)| ((pair[1] - pair[0]) / 2.0, on_jumps / length(at)));
        jumps.chain(levels.iter().map(move |level| ((level - anchor) / 2.0, on_levels)))
    }

    /// The `count` values that hold only the stump at `place` in that order, with a weight of one.
    pub fn unit(&self, shares: &[f64], count: usize, place: usize) -> Vec<f64> {
        let (mut values, intervals) = (vec![-1.0; count], shares.len());
        if place + 1 < intervals {
            values[place + 1..intervals].fill(1.0);
            self.centre(shares, &mut values);
            let mean = values[count - 1];
            values[intervals..].fill(mean);
        } else {
            values[place + intervals.min(1)] = 1.0;
        }
        values
    }

    /// Of stumps whose weights are half of these differences.
    #[inline(always)]
    fn size_of(
        &self,
        count: usize,
        difference: impl Fn(usize) -> f64,
        length: impl Fn(usize) -> f64,
        stiffness: f64,
    ) -> Size {
        let norm = sum_by(count, |at| difference(at).abs()) / 2.0;
        Size {
            norm: self.price * norm,
            plain_norm: norm,
            roughness: stiffness * sum_by(count, |at| difference(at).powi(2) / length(at)) / 4.0,
            prior: 0.0,
            steps: (0..count).filter(|&at| difference(at) != 0.0).count(),
        }
    }

    /// `values` holds the starting point, and then the result.
    fn solve(&self, problem: &BlockProblem<'_>, values: &mut [f64], scratch: &mut Scratch) {
        let Some(other) = problem.other_constant else {
            return self.solve_with_multiplier(problem, 0.0, values, scratch);
        };
        // |constant| costs at most ±l1 for each unit; inside that range the constant is zero.
        let first =
            problem.strength.l1.copysign(other + self.constant(problem.form.shares, values));
        let mut shortfall = |multiplier: f64| {
            self.solve_with_multiplier(problem, multiplier, values, scratch);
            -(other + self.constant(problem.form.shares, values))
        };
        let near = (first, shortfall(first));
        if near.1 * first > 0.0 {
            let far = (-first, shortfall(-first));
            if far.1 * first < 0.0 {
                roots::between(shortfall, near, far, 1e-13);
            }
        }
    }

    /// With `multiplier` times the block's constant added to the objective.
    fn solve_with_multiplier(
        &self,
        problem: &BlockProblem<'_>,
        multiplier: f64,
        values: &mut [f64],
        scratch: &mut Scratch,
    ) {
        let &BlockProblem { form, curvatures, targets, strength, .. } = problem;
        let (intervals, anchor) = (form.shares.len(), curvatures.len());
        let [on_jumps, on_levels] = self.stiffness.map(|stiffness| JumpCost {
            price: strength.l1 * self.price / 2.0,
            spring: strength.ridge * stiffness / 2.0,
        });
        let levels = intervals..anchor;
        let excess = |level: usize, anchor: f64| {
            targets[level] - multiplier / 2.0 - curvatures[level] * anchor
        };
        let offset = |level: usize, anchor: f64| {
            let excess = excess(level, anchor);
            let beyond_price = excess - excess.clamp(-on_levels.price, on_levels.price);
            beyond_price / (curvatures[level] + on_levels.spring)
        };
        // The force of the levels on the anchor, which falls as the anchor rises.
        let levels_force = |anchor: f64| -> f64 {
            let of_level = |level: usize| {
                excess(level, anchor).clamp(-on_levels.price, on_levels.price)
                    + on_levels.spring * offset(level, anchor)
                    + multiplier / 2.0
            };
            levels.clone().map(of_level).sum()
        };
        let scale: f64 = targets.iter().map(|target| target.abs()).sum();
        let tolerance = 1e-9 * on_levels.price + 1e-15 * scale;

        if intervals == 0 {
            let slope = curvatures.iter().sum();
            values[anchor] = roots::from_guess(
                |at| multiplier - levels_force(at),
                values[anchor],
                slope,
                tolerance,
            );
        } else {
            // The anchor is the intervals' mean, so its force spreads over them by their shares.
            let (before, start) = (values[anchor], levels_force(values[anchor]));
            let weight: f64 =
                if levels.is_empty() { 0.0 } else { curvatures[..intervals].iter().sum() };
            let imbalance = |force: f64| {
                let pushed = &mut scratch.targets;
                pushed.clear();
                pushed.extend(targets.iter().zip(form.shares).map(|(y, share)| y + force * share));
                pushed[0] -= multiplier / 2.0;
                pushed[intervals - 1] -= multiplier / 2.0;
                let (direction, inside) = (form.direction, &mut values[..intervals]);
                scratch.chain.solve_uneven(
                    &curvatures[..intervals],
                    pushed,
                    (on_jumps, &scratch.lengths),
                    direction,
                    inside,
                );
                self.centre(form.shares, values);
                let imbalance = force - levels_force(values[anchor]);
                // An error this small beside the move itself is left to the next sweep.
                let moved = weight * (values[anchor] - before).abs();
                if imbalance.abs() <= NEGLIGIBLE * moved && multiplier == 0.0 {
                    0.0
                } else {
                    imbalance
                }
            };
            roots::from_guess(imbalance, start, 1.0, tolerance);
        }
        for level in levels.clone() {
            values[level] = values[anchor] + offset(level, values[anchor]);
        }
    }
}
