//! The quadratic model's exact minimiser, by an active-set method on the stumps' weights.
//!
//! A sharp hinge is nearly a linear program, on which sweeps crawl. Its solutions use few stumps,
//! so their Hessian can be formed and factored.

use stumprank_data::stumps::alignments;
use stumprank_data::{Monitor, Result};
use stumprank_stats::math::{add_scaled, dot};

use super::factor::Factor;
use super::goal::Goal;
use super::problem::Evaluation;
use super::quadratic::Quadratic;
use crate::terms::layout::Layout;
use crate::terms::penalty::Strength;
use crate::terms::stumps::{Stumps, allows};

/// Each stump's Hessian column costs a sweep. This many are always worth it. A sharp hinge has no
/// other way, and gets up to the second number while they visit no more than so many cells.
const USUAL_STUMPS: usize = 250;
const MOST_STUMPS: usize = 600;
const MOST_CELLS: usize = 10_000_000;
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
    /// The model's slope along it, at the current weights.
    slope: f64,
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
    most_stumps: usize,
    members: Vec<Member>,
    /// The members that may move, and the factor of their Hessian.
    active: Vec<usize>,
    factor: Factor,
}

impl<'a> ActiveSet<'a> {
    /// `None` if the point has too many stumps, or is not made of stumps alone.
    pub fn new(
        layout: &'a Layout,
        at: &'a Evaluation,
        model: &'a Quadratic<'a>,
        is_sharp: bool,
    ) -> Option<Self> {
        let affordable = if is_sharp { MOST_CELLS / model.cells().max(1) } else { 0 };
        let stumps = layout.blocks.iter().map(|block| block.penalty().kind().copied());
        let mut set = Self {
            layout,
            at,
            model,
            stumps: stumps.collect::<Option<_>>()?,
            most_stumps: affordable.clamp(USUAL_STUMPS, MOST_STUMPS),
            members: Vec::new(),
            active: Vec::new(),
            factor: Factor::default(),
        };
        if !set.has_room(layout.size(&at.point).steps + 10) {
            return None;
        }
        set.admit(None, layout.constant(&at.point), &at.gradient);
        for (feature, (block, values)) in layout.parts(&at.point).enumerate() {
            for (place, (weight, _)) in set.stumps[feature]
                .weights(&block.shares, values)
                .enumerate()
                .filter(|(_, stump)| stump.0 != 0.0)
            {
                set.admit(Some((feature, place)), weight, &at.gradient);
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
        let gradient = self.gradient();
        self.read_slopes(&gradient);
        (0..self.members.len()).for_each(|member| self.activate(member, strength.ridge));
        for _ in 0..4 * self.most_stumps {
            monitor.check()?;
            let wanted;
            (wanted, strength.l1) = self.solve_face(goal);
            if self.advance(&wanted) && !self.open_steepest(strength, tolerance) {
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
        stumps <= self.most_stumps && stumps * self.at.point.len() <= MOST_ENTRIES
    }

    fn admit(&mut self, name: Option<(usize, usize)>, weight: f64, gradient: &[f64]) {
        let feature = name.map_or(0, |name| name.0);
        let (block, stumps) = (&self.layout.blocks[feature], self.stumps[feature]);
        let (shape, price, stiffness) = match name {
            None => (vec![1.0; block.range.len()], f64::from(self.layout.constant_is_paid), 0.0),
            Some((_, place)) => (
                stumps.unit(&block.shares, block.range.len(), place),
                stumps.price,
                stumps.stiffness_at(&block.shares, place),
            ),
        };
        let mut step = vec![0.0; self.at.point.len()];
        step[block.range.clone()].copy_from_slice(&shape);
        let column = self.model.hessian_times(&step);
        let mut products: Vec<f64> =
            self.members.iter().map(|member| self.along(member, &column)).collect();
        products.push(dot(&shape, &column[block.range.clone()]));
        let (sign, slope) = (weight.signum(), dot(&shape, &gradient[block.range.clone()]));
        self.members.push(Member {
            name,
            feature,
            shape,
            column,
            products,
            slope,
            price,
            stiffness,
            start: weight,
            weight,
            sign,
        });
    }

    fn product(&self, a: usize, b: usize) -> f64 {
        self.members[a.max(b)].products[a.min(b)]
    }

    fn activate(&mut self, member: usize, ridge: f64) {
        self.active.push(member);
        let mut row: Vec<f64> =
            self.active.iter().map(|&other| self.product(member, other)).collect();
        let own = &mut row[self.active.len() - 1];
        // Stumps can depend on each other, so the diagonal entry is raised a little.
        *own = (*own + 2.0 * ridge * self.members[member].stiffness) * (1.0 + 1e-13);
        let least = (1e-13 * *own).max(1e-300);
        self.factor.push(row, least);
    }

    fn read_slopes(&mut self, gradient: &[f64]) {
        for at in 0..self.members.len() {
            self.members[at].slope = self.along(&self.members[at], gradient);
        }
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
    fn solve_face(&self, goal: Goal) -> (Vec<f64>, f64) {
        let members = || self.active.iter().map(|&k| &self.members[k]);
        let descent = members().map(|m| -m.slope - 2.0 * goal.ridge() * m.stiffness * m.weight);
        let costs: Vec<f64> = members().map(|member| member.price * member.sign).collect();
        let [mut wanted, retreat] =
            [descent.collect(), costs.clone()].map(|each| self.factor.solve(each));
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
    fn advance(&mut self, wanted: &[f64]) -> bool {
        let reach = |(place, (&k, &to)): (usize, (&usize, &f64))| {
            let member = &self.members[k];
            (member.price > 0.0 && to * member.sign < 0.0)
                .then(|| (member.weight / (member.weight - to), place))
        };
        let reaches = self.active.iter().zip(wanted).enumerate().filter_map(reach);
        let first = reaches.min_by(|a, b| a.0.total_cmp(&b.0));
        let mut moves = vec![0.0; self.members.len()];
        for (&k, to) in self.active.iter().zip(wanted) {
            moves[k] = first.map_or(1.0, |first| first.0) * (to - self.members[k].weight);
            self.members[k].weight += moves[k];
        }
        let Some((_, place)) = first else { return true };
        let mut changes = vec![0.0; moves.len()];
        for (k, member) in self.members.iter().enumerate() {
            changes[k] += dot(&member.products, &moves);
            add_scaled(&mut changes[..k], moves[k], &member.products);
        }
        self.members.iter_mut().zip(changes).for_each(|(member, change)| member.slope += change);
        let stopped = &mut self.members[self.active.remove(place)];
        (stopped.weight, stopped.sign) = (0.0, 0.0);
        self.factor.remove(place);
        false
    }

    /// Frees the idle stump that most exceeds its price. False if there is none, or no room for it.
    fn open_steepest(&mut self, strength: Strength, tolerance: f64) -> bool {
        let gradient = self.gradient();
        self.read_slopes(&gradient);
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
            self.admit(name, 0.0, &gradient);
        }
        self.members[place].sign = sign;
        self.activate(place, strength.ridge);
        true
    }
}
