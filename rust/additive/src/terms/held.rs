//! A feature whose values are held by linear constraints. It has a ridge and no L1 price, so each
//! update and its gap are small quadratic programs.
//!
//! The constraints and the ridge are on the distances from the anchor, which is a free shift.

use nalgebra::{DMatrix, DVector};
use stumprank_stats::math::dot;

use super::penalty::{BlockProblem, Dual, Form, Penalty, Progress, Scratch, Size, Tangent};
use super::program::{self, Constraint, FAILURE};

/// Values that a constraint orders are made equal if they are this close.
const TIE: f64 = 1e-9;
/// A value that no spring reaches is kept finite by one of this many nats for each squared unit.
const SLACKEST: f64 = 0.01;

#[derive(Debug, Clone)]
pub struct Held {
    /// The ridge, in nats.
    springs: DMatrix<f64>,
    constraints: Vec<Constraint>,
}

impl Held {
    pub fn new(values: usize) -> Self {
        Self { springs: DMatrix::identity(values, values) * SLACKEST, constraints: Vec::new() }
    }

    /// Adds ½·`stiffness`·(Σ factor · value)² nats to the ridge.
    pub fn spring(&mut self, terms: &[(usize, f64)], stiffness: f64) {
        for &(row, a) in terms {
            terms.iter().for_each(|&(column, b)| self.springs[(row, column)] += stiffness * a * b);
        }
    }

    /// Σ factor · value must be `bound`.
    pub fn fix(&mut self, terms: Vec<(usize, f64)>, bound: f64) {
        self.constraints.push(Constraint { terms, bound, is_equality: true });
    }

    /// The jump from one value to another must be zero or have this sign.
    pub fn order(&mut self, from: usize, to: usize, sign: f64) {
        let terms = vec![(from, -sign), (to, sign)];
        self.constraints.push(Constraint { terms, bound: 0.0, is_equality: false });
    }

    /// The allowed distances nearest to `wanted`, if there are any.
    pub fn nearest(&self, weights: &[f64], wanted: &[f64]) -> Option<Vec<f64>> {
        let weights = DVector::from_column_slice(weights);
        let targets = weights.component_mul(&DVector::from_column_slice(wanted));
        self.solve(DMatrix::from_diagonal(&weights), targets)
    }

    /// The most that a linear risk and the ridge could lose together.
    fn gain(&self, values: &[f64], gradient: &[f64], precision: f64) -> f64 {
        let objective = |at: &[f64]| dot(gradient, at) + precision * self.energy(at) / 2.0;
        let best = self.solve(&self.springs * precision, -DVector::from_column_slice(gradient));
        best.map_or(f64::INFINITY, |best| objective(&distances(values)) - objective(&best)).max(0.0)
    }

    fn energy(&self, distances: &[f64]) -> f64 {
        let distances = DVector::from_column_slice(distances);
        distances.dot(&(&self.springs * &distances))
    }

    /// Locks and ties hold to the bit.
    fn solve(&self, hessian: DMatrix<f64>, targets: DVector<f64>) -> Option<Vec<f64>> {
        let mut best = program::minimise(hessian, targets, &self.constraints)?;
        for each in &self.constraints {
            match (each.is_equality, &each.terms[..]) {
                (true, &[(at, factor)]) => best[at] = each.bound / factor,
                (false, &[(from, _), (to, _)]) if each.miss(&best) > -TIE => best[to] = best[from],
                _ => {}
            }
        }
        Some(best)
    }
}

impl Penalty for Held {
    fn size(&self, form: Form<'_>, values: &[f64]) -> Size {
        let distances = distances(values);
        let is_allowed = self.constraints.iter().all(|each| each.miss(&distances) < FAILURE);
        Size::of_prior(if is_allowed {
            form.dispersion * self.energy(&distances) / 2.0
        } else {
            f64::INFINITY
        })
    }

    fn minimise(
        &self,
        problem: &BlockProblem<'_>,
        values: &mut [f64],
        _: &mut Scratch,
    ) -> Progress {
        let (curvatures, targets, precision) =
            (problem.curvatures, problem.targets, problem.form.dispersion);
        let anchor = curvatures.len();
        let gradient: Vec<f64> =
            (0..anchor).map(|at| curvatures[at] * values[at] - targets[at]).collect();
        let drift: f64 = gradient.iter().sum();
        let before =
            self.gain(values, &gradient, precision) + drift * drift / (2.0 * precision * SLACKEST);

        let mut hessian = (&self.springs * precision).resize(anchor + 1, anchor + 1, 0.0);
        for (at, curvature) in curvatures.iter().enumerate() {
            for place in [(at, at), (at, anchor), (anchor, at), (anchor, anchor)] {
                hessian[place] += curvature;
            }
        }
        let targets = DVector::from_column_slice(targets).push(targets.iter().sum());
        if let Some(best) = self.solve(hessian, targets) {
            values.fill(best[anchor]);
            values.iter_mut().zip(&best[..anchor]).for_each(|(value, by)| *value += by);
        }
        Progress { gap: before, gradient: 0.0 }
    }

    fn dual(&self, tangent: &Tangent<'_>, values: &[f64]) -> Dual {
        let precision = tangent.form.dispersion;
        let gain = self.gain(values, tangent.gradient, precision);
        let root = gain.sqrt() + tangent.drift / (2.0 * precision * SLACKEST).sqrt();
        Dual::outside(root * root, values)
    }
}

fn distances(values: &[f64]) -> Vec<f64> {
    let (own, anchor) = values.split_at(values.len() - 1);
    own.iter().map(|value| value - anchor[0]).collect()
}
