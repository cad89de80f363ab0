//! The quadratic model's exact minimiser, by an active-set method on the stumps' weights.
//!
//! A sharp hinge is nearly a linear program, on which sweeps crawl. Its solutions use few stumps,
//! so their Hessian can be formed and factored.

use nalgebra::{Cholesky, DMatrix, DVector};
use stumprank_data::stumps::alignments;
use stumprank_data::{Monitor, Result};
use stumprank_stats::math::{add_scaled, dot};

use super::goal::Goal;
use super::problem::Evaluation;
use super::quadratic::Quadratic;
use crate::terms::layout::Layout;
use crate::terms::penalty::Strength;
use crate::terms::stumps::{Stumps, allows};

const MOST_STUMPS: usize = 250;
/// The most numbers kept for Hessian columns.
const MOST_ENTRIES: usize = 1 << 23;

struct Member {
    /// The feature and the stump's place in it; `None` is the constant.
    name: Option<(usize, usize)>,
    feature: usize,
    /// Its values in that feature's block.
    shape: Vec<f64>,
    /// The Hessian times it, over all parameters.
    column: Vec<f64>,
    /// The products of `column` with this and the earlier members' shapes.
    products: Vec<f64>,
    /// Zero for a free intercept.
    price: f64,
    stiffness: f64,
    start: f64,
    weight: f64,
    /// The sign that it may take, or zero while it is held at zero.
    sign: f64,
}

pub struct ActiveSet<'a> {
    layout: &'a Layout,
    at: &'a Evaluation,
    model: &'a Quadratic<'a>,
    /// By feature.
    stumps: Vec<Stumps>,
    members: Vec<Member>,
}

impl<'a> ActiveSet<'a> {
    /// `None` if the point has too many stumps, or is not made of stumps alone.
    pub fn new(layout: &'a Layout, at: &'a Evaluation, model: &'a Quadratic<'a>) -> Option<Self> {
        let stumps = layout.blocks.iter().map(|block| block.penalty().kind().copied());
        let mut set =
            Self { layout, at, model, stumps: stumps.collect::<Option<_>>()?, members: Vec::new() };
        if !set.has_room(layout.size(&at.point).steps + 10) {
            return None;
        }
        set.admit(None, layout.constant(&at.point));
        for (feature, (block, values)) in layout.parts(&at.point).enumerate() {
            for (place, (weight, _)) in set.stumps[feature]
                .weights(&block.shares, values)
                .enumerate()
                .filter(|(_, stump)| stump.0 != 0.0)
            {
                set.admit(Some((feature, place)), weight);
            }
        }
        Some(set)
    }

    /// The minimiser, its penalty, and the modelled change in the risk there.
    pub fn minimise(
        mut self,
        goal: Goal,
        tolerance: f64,
        monitor: &Monitor,
    ) -> Result<(Vec<f64>, Strength, f64)> {
        if let Goal::Radius { radius, .. } = goal {
            let factor =
                radius / self.members.iter().map(|m| m.price * m.weight.abs()).sum::<f64>();
            let paid = self.members.iter_mut().filter(|member| member.price > 0.0);
            paid.for_each(|member| member.weight *= factor.min(1.0));
        }
        let mut strength = Strength { l1: 0.0, ridge: goal.ridge() };
        for _ in 0..4 * MOST_STUMPS {
            monitor.check()?;
            let active: Vec<usize> =
                (0..self.members.len()).filter(|&k| self.members[k].sign != 0.0).collect();
            let wanted;
            (wanted, strength.l1) = self.solve_face(&active, goal);
            if self.advance(&active, &wanted) && !self.open_steepest(strength, tolerance) {
                break;
            }
        }
        let (point, gradient) = (self.point(), self.gradient());
        let mean_slope =
            |m: &Member| (self.along(m, &gradient) + self.along(m, &self.at.gradient)) / 2.0;
        Ok((
            point,
            strength,
            self.members.iter().map(|m| (m.weight - m.start) * mean_slope(m)).sum(),
        ))
    }

    fn has_room(&self, stumps: usize) -> bool {
        stumps <= MOST_STUMPS && stumps * self.at.point.len() <= MOST_ENTRIES
    }

    fn admit(&mut self, name: Option<(usize, usize)>, weight: f64) {
        let feature = name.map_or(0, |name| name.0);
        let (block, stumps) = (&self.layout.blocks[feature], self.stumps[feature]);
        let (shape, price, stiffness) = match name {
            None => (vec![1.0; block.range.len()], f64::from(self.layout.constant_is_paid), 0.0),
            Some((_, place)) => {
                let is_level = place + 1 >= block.intervals();
                (
                    stumps.unit(&block.shares, block.range.len(), place),
                    stumps.price,
                    stumps.stiffness[usize::from(is_level)],
                )
            }
        };
        let mut step = vec![0.0; self.at.point.len()];
        step[block.range.clone()].copy_from_slice(&shape);
        let column = self.model.hessian_times(&step);
        let mut products: Vec<f64> =
            self.members.iter().map(|member| self.along(member, &column)).collect();
        products.push(dot(&shape, &column[block.range.clone()]));
        let sign = weight.signum();
        self.members.push(Member {
            name,
            feature,
            shape,
            column,
            products,
            price,
            stiffness,
            start: weight,
            weight,
            sign,
        });
    }

    fn along(&self, member: &Member, vector: &[f64]) -> f64 {
        dot(&member.shape, &vector[self.layout.blocks[member.feature].range.clone()])
    }

    /// The model's gradient at the current weights, by parameter.
    fn gradient(&self) -> Vec<f64> {
        let mut gradient = self.at.gradient.clone();
        self.members.iter().for_each(|m| add_scaled(&mut gradient, m.weight - m.start, &m.column));
        gradient
    }

    /// Built from the weights alone, so that a stump at zero leaves no trace of rounding.
    fn point(&self) -> Vec<f64> {
        let mut point = vec![0.0; self.at.point.len()];
        for member in &self.members {
            add_scaled(
                &mut point[self.layout.blocks[member.feature].range.clone()],
                member.weight,
                &member.shape,
            );
        }
        point
    }

    /// The best weights with the signs fixed, and the L1 penalty that goes with them.
    fn solve_face(&self, active: &[usize], goal: Goal) -> (Vec<f64>, f64) {
        let (gradient, ridge) = (self.gradient(), 2.0 * goal.ridge());
        let members = || active.iter().map(|&k| &self.members[k]);
        // Stumps can depend on each other, so each diagonal entry is raised a little.
        let entry = |a: usize, b: usize| {
            let (later, earlier) = (&self.members[active[a.max(b)]], active[a.min(b)]);
            let product = later.products[earlier];
            if a == b { (product + ridge * later.stiffness) * (1.0 + 1e-13) } else { product }
        };
        let hessian = DMatrix::from_fn(active.len(), active.len(), entry);
        let tiny =
            hessian.diagonal().iter().fold(1e-300, |most, entry| f64::max(most, 1e-13 * entry));
        let factor = Cholesky::new_with_substitute(hessian, tiny);
        let solve = |values: Vec<f64>| match &factor {
            Some(factor) => factor.solve(&DVector::from_vec(values)).data.into(),
            None => vec![0.0; values.len()],
        };
        let descent = members().map(|m| -self.along(m, &gradient) - ridge * m.stiffness * m.weight);
        let costs: Vec<f64> = members().map(|member| member.price * member.sign).collect();
        let (mut wanted, retreat) = (solve(descent.collect()), solve(costs.clone()));
        wanted.iter_mut().zip(members()).for_each(|(wanted, member)| *wanted += member.weight);
        let l1 = match goal {
            Goal::Penalty(strength) => strength.l1,
            // A hair inside, so that rounding cannot take the result out.
            Goal::Radius { radius, .. } => {
                let excess = dot(&costs, &wanted) - radius * (1.0 - 1e-8);
                if excess > 0.0 {
                    excess / dot(&costs, &retreat).max(f64::MIN_POSITIVE)
                } else {
                    0.0
                }
            }
        };
        add_scaled(&mut wanted, -l1, &retreat);
        (wanted, l1)
    }

    /// Moves until a weight reaches zero, which then stays there. True if none did.
    fn advance(&mut self, active: &[usize], wanted: &[f64]) -> bool {
        let reach = |(&k, &to): (&usize, &f64)| {
            let member = &self.members[k];
            (member.price > 0.0 && to * member.sign < 0.0)
                .then(|| (member.weight / (member.weight - to), k))
        };
        let first = active.iter().zip(wanted).filter_map(reach).min_by(|a, b| a.0.total_cmp(&b.0));
        for (&k, to) in active.iter().zip(wanted) {
            let weight = &mut self.members[k].weight;
            *weight += first.map_or(1.0, |first| first.0) * (to - *weight);
        }
        first
            .inspect(|&(_, k)| (self.members[k].weight, self.members[k].sign) = (0.0, 0.0))
            .is_none()
    }

    /// Frees the idle stump that most exceeds its price. False if there is none, or no room for it.
    fn open_steepest(&mut self, strength: Strength, tolerance: f64) -> bool {
        let gradient = self.gradient();
        let find = |name| self.members.iter().position(|member| member.name == name);
        let (mut steepest, mut best) = (strength.l1 + tolerance, None);
        let mut consider = |name, slope: f64, price: f64| {
            if slope.abs() / price > steepest
                && find(name).is_none_or(|k| self.members[k].sign == 0.0)
            {
                (steepest, best) = (slope.abs() / price, Some((name, -slope.signum())));
            }
        };
        consider(None, self.along(&self.members[0], &gradient), 1.0);
        for (feature, (block, sums)) in self.layout.parts(&gradient).enumerate() {
            for (place, (stump, slope)) in
                alignments(&sums[..block.anchor()], &block.shares).enumerate()
            {
                if allows(block.grouping.direction, stump, -slope) {
                    consider(Some((feature, place)), slope, self.stumps[feature].price);
                }
            }
        }
        let Some((name, sign)) = best else { return false };
        let place = find(name).unwrap_or(self.members.len());
        if place == self.members.len() {
            if !self.has_room(place + 1) {
                return false;
            }
            self.admit(name, 0.0);
        }
        self.members[place].sign = sign;
        true
    }
}
