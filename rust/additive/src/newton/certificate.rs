//! How far a point can be from the optimum, read from one pass's gradient.
//!
//! The risk lies above its tangent, so each bound is the most that the tangent and the penalty
//! could lose together. A free intercept's best value moves no further than the scores do.

use super::problem::{Evaluation, Problem};
use crate::terms::layout::Layout;
use crate::terms::penalty::{Size, Strength, Tangent};

#[derive(Debug, Clone)]
pub struct Certificate {
    pub size: Size,
    /// By feature: the fastest that an allowed stump of unit weight lowers the objective.
    pub steepest_by_feature: Vec<f64>,
    pub steepest: f64,
    /// The objective's gradient times the stumps' weights.
    along_weights: f64,
    /// The Fenchel gaps of the stumps, which is infinite without a ridge, and of the other terms.
    in_stumps: f64,
    in_priors: f64,
    /// The size of a free intercept's gradient, and a bound on its distance from its best value.
    drift: f64,
    intercept_error: f64,
    /// A bound on its distance from the best value that it would have without stumps.
    intercept_reach: f64,
    objective: f64,
}

impl Certificate {
    /// The objective is the risk plus the ridge and the priors.
    pub fn new(
        problem: &Problem<'_>,
        layout: &Layout,
        at: &Evaluation,
        strength: Strength,
    ) -> Self {
        let total = |values: &[f64]| values[layout.blocks[0].range.clone()].iter().sum::<f64>();
        let slope = total(&at.gradient);
        let drift = if problem.ranks || layout.constant_is_paid { 0.0 } else { slope.abs() };
        let (mut along_weights, mut in_stumps, mut in_priors, mut farthest) = (0.0, 0.0, 0.0, 0.0);
        let mut steepest_by_feature = Vec::with_capacity(layout.blocks.len());
        for (block, values) in layout.parts(&at.point) {
            let gradient = &at.gradient[block.range.clone()][..block.anchor()];
            let tangent =
                Tangent { form: block.form(layout.dispersion), gradient, drift, strength };
            let dual = block.penalty().dual(&tangent, values);
            along_weights += dual.along_weights;
            in_stumps += dual.gap_inside;
            in_priors += dual.gap_outside;
            farthest += dual.farthest;
            steepest_by_feature.push(dual.steepest);
        }
        let mut steepest = steepest_by_feature.iter().copied().fold(0.0, f64::max);

        let (constant, size, loss) =
            (layout.constant(&at.point), layout.size(&at.point), problem.loss);
        if layout.constant_is_paid {
            along_weights += slope * constant;
            steepest = steepest.max(slope.abs());
        }
        let best_constant = loss.constant_bound(at.mean) + problem.baseline.shift;
        let plain_reach = constant.abs() + best_constant + farthest;
        let mut intercept_error = plain_reach + size.plain_norm;
        let newton_step = drift / total(&at.curvature);
        if newton_step < 0.5 && loss.corner().is_none() && !loss.has_straight_tail() {
            // These losses' curvatures change by at most a factor of e for each unit of score.
            intercept_error = intercept_error.min(2.0 * newton_step);
        }
        let has_gap = strength.ridge > 0.0 && !layout.constant_is_paid;
        Self {
            size,
            steepest_by_feature,
            steepest,
            along_weights,
            in_stumps: if has_gap { in_stumps.max(0.0) } else { f64::INFINITY },
            in_priors,
            drift,
            intercept_error,
            intercept_reach: plain_reach.min(intercept_error + size.plain_norm),
            objective: at.risk + strength.ridge * size.roughness + size.prior,
        }
    }

    /// The gap of Frank and Wolfe (1956): a bound on the objective's excess over its least value
    /// in the ball. No objective is negative.
    pub fn gap(&self, radius: f64) -> f64 {
        let gap = self.along_weights + self.steepest * radius + self.outside_stumps(radius);
        gap.min(self.objective)
    }

    /// A bound on the penalised objective's excess, and so on the gap at the point's own norm. The
    /// ridge makes it second order in the error, where the Frank–Wolfe gap is first order.
    pub fn penalised_gap(&self) -> f64 {
        self.in_stumps + self.in_priors + self.drift * self.intercept_error
    }

    /// Zero exactly at the minimiser for the penalty `l1`, and never under the gap at its own norm.
    pub fn excess(&self, l1: f64) -> f64 {
        let unpaid = (self.steepest - l1).max(0.0) * self.reach();
        unpaid
            + (self.along_weights + l1 * self.size.norm).abs()
            + self.outside_stumps(self.size.norm)
    }

    /// The norm, kept away from zero so that an empty model is not taken for optimal.
    pub fn reach(&self) -> f64 {
        self.size.norm.max(0.1)
    }

    fn outside_stumps(&self, radius: f64) -> f64 {
        self.in_priors + self.drift * (self.intercept_reach + radius)
    }
}
