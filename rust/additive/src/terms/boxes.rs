//! Up to eight rules as one term. A slot's bits say which of them hold, and its value is the anchor
//! plus their weights. So a pass over a byte serves all eight, and they are minimised together.

use stumprank_data::cross::MOST_BOXES;

use super::penalty::{BlockProblem, Dual, Form, Penalty, Progress, Scratch, Size, Tangent};

/// Weights are differences of values, so one this small is rounding.
pub const NO_WEIGHT: f64 = 1e-10;
/// Of coordinate descent among the eight. The solver's next sweep goes on from there.
const ROUNDS: usize = 4;

#[derive(Debug, Clone)]
pub struct Boxes {
    pub charges: Vec<Charge>,
    /// Of the Gaussian prior on each weight.
    pub variance: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Charge {
    /// What each unit of a rule's weight takes out of the radius.
    pub price: f64,
    /// The factor on the precision of its prior.
    pub stiffness: f64,
    /// Whether the weight may be below zero, and above.
    pub allows: [bool; 2],
}

impl Charge {
    fn admits(self, weight: f64) -> bool {
        self.allows[usize::from(weight > 0.0)]
    }

    /// The size of a gradient, if the weight may go down it.
    fn descent(self, gradient: f64) -> f64 {
        if self.admits(-gradient) { gradient.abs() } else { 0.0 }
    }
}

impl Boxes {
    /// The term's values, with the anchor at zero.
    pub fn values(weights: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; (1 << weights.len()) + 1];
        spread(0.0, weights, &mut values);
        values
    }

    /// Sets to zero the weights whose sign is not allowed.
    pub fn obey(&self, values: &mut [f64]) {
        let kept =
            |(charge, weight): (Charge, f64)| if charge.admits(weight) { weight } else { 0.0 };
        spread(values[0], &self.weights(values).map(kept).collect::<Vec<_>>(), values);
    }

    fn weights(&self, values: &[f64]) -> impl Iterator<Item = (Charge, f64)> {
        self.charges.iter().enumerate().map(|(rule, &own)| (own, values[1 << rule] - values[0]))
    }
}

impl Penalty for Boxes {
    fn size(&self, form: Form<'_>, values: &[f64]) -> Size {
        let mut size = Size::default();
        for (charge, weight) in self.weights(values).filter(|each| each.1.abs() > NO_WEIGHT) {
            size.norm +=
                if charge.admits(weight) { charge.price * weight.abs() } else { f64::INFINITY };
            size.plain_norm += weight.abs();
            size.prior +=
                form.dispersion * charge.stiffness * weight * weight / (2.0 * self.variance);
            size.steps += 1;
        }
        size
    }

    fn minimise(
        &self,
        problem: &BlockProblem<'_>,
        values: &mut [f64],
        _: &mut Scratch,
    ) -> Progress {
        let (h, y) = (sums_inside(problem.curvatures), sums_inside(problem.targets));
        let (count, spring) = (self.charges.len(), problem.form.dispersion / self.variance);
        // The anchor is free, so each rule is centred.
        let (mut weights, mut targets) = ([0.0; MOST_BOXES], [0.0; MOST_BOXES]);
        let mut hessian = [[0.0; MOST_BOXES]; MOST_BOXES];
        for (rule, (_, weight)) in self.weights(values).enumerate() {
            let share = h[1 << rule] / h[0];
            (weights[rule], targets[rule]) = (weight, y[1 << rule] - share * y[0]);
            for (other, entry) in hessian[rule][..count].iter_mut().enumerate() {
                *entry = h[1 << rule | 1 << other] - share * h[1 << other];
            }
        }
        let before = weights;
        for (rule, charge) in self.charges.iter().enumerate().cycle().take(ROUNDS * count) {
            weights[rule] = 0.0;
            let others: f64 = hessian[rule].iter().zip(weights).map(|(h, w)| h * w).sum();
            let target = targets[rule] - others;
            let excess = (charge.descent(-target) - problem.strength.l1 * charge.price).max(0.0);
            weights[rule] =
                excess.copysign(target) / (hessian[rule][rule] + spring * charge.stiffness);
        }
        let explained: f64 = (0..count).map(|rule| h[1 << rule] * weights[rule]).sum();
        spread((y[0] - explained) / h[0], &weights[..count], values);
        let moved = |rule: usize| {
            (weights[rule] - before[rule]).abs() * hessian[rule][rule] / self.charges[rule].price
        };
        Progress { gradient: (0..count).map(moved).fold(0.0, f64::max), gap: 0.0 }
    }

    fn dual(&self, tangent: &Tangent<'_>, values: &[f64]) -> Dual {
        let (inside, mut dual) = (sums_inside(tangent.gradient), Dual::default());
        for (rule, (charge, weight)) in self.weights(values).enumerate() {
            let spring = tangent.form.dispersion * charge.stiffness / self.variance;
            let (gradient, price) = (inside[1 << rule], tangent.strength.l1 * charge.price);
            dual.along_weights += (gradient + spring * weight) * weight;
            dual.steepest =
                dual.steepest.max(charge.descent(gradient + spring * weight) / charge.price);
            let gap = |gradient: f64| {
                let unpaid = (charge.descent(gradient) - price).max(0.0);
                gradient * weight + unpaid * unpaid / (2.0 * spring)
            };
            dual.gap_inside += gap(gradient - tangent.drift).max(gap(gradient + tangent.drift))
                + (price + spring * weight.abs() / 2.0) * weight.abs();
        }
        dual
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn widths(&self) -> Vec<f64> {
        vec![self.variance]
    }

    fn set_widths(&mut self, widths: &[f64]) {
        self.variance = widths[0];
    }
}

fn spread(anchor: f64, weights: &[f64], values: &mut [f64]) {
    values[0] = anchor;
    for (rule, weight) in weights.iter().enumerate() {
        let (without, with) = values.split_at_mut(1 << rule);
        with.iter_mut().zip(without).for_each(|(with, without)| *with = *without + weight);
    }
    values[1 << weights.len()] = anchor;
}

/// For each set of rules, the sum over the slots in which all of them hold.
pub fn sums_inside(by_slot: &[f64]) -> [f64; 1 << MOST_BOXES] {
    let mut sums = [0.0; 1 << MOST_BOXES];
    sums[..by_slot.len()].copy_from_slice(by_slot);
    for rule in 0..by_slot.len().ilog2() {
        for pair in sums[..by_slot.len()].chunks_exact_mut(2 << rule) {
            let (without, with) = pair.split_at_mut(1 << rule);
            without.iter_mut().zip(with).for_each(|(sum, term)| *sum += *term);
        }
    }
    sums
}
