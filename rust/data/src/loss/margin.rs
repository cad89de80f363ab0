//! Losses of the margin: a score f on a label y = ±1 loses φ(−y·f). See Bartlett, Jordan and
//! McAuliffe (2006), "Convexity, classification, and risk bounds".

use serde::{Deserialize, Serialize};
use stumprank_stats::cost::{Cost, Phi, Terms};
use stumprank_stats::with_phi;

use super::row_loss::{Link, RowLoss, Targets, evaluate};
use crate::histogram::Derivatives;
use crate::roots;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Margin {
    pub cost: Cost,
    /// Label smoothing: the expected loss if each label flipped at this rate.
    pub flip_rate: f64,
}

#[inline(always)]
fn plain(phi: impl Phi, label: f64, score: f64) -> Terms {
    let terms = phi.at(-label * score);
    Terms { slope: -label * terms.slope, ..terms }
}

#[inline(always)]
fn smoothed(phi: impl Phi, flip_rate: f64, label: f64, score: f64) -> Terms {
    let (given, flipped) = (plain(phi, label, score), plain(phi, -label, score));
    let mix = |given: f64, flipped: f64| (1.0 - flip_rate) * given + flip_rate * flipped;
    Terms {
        value: mix(given.value, flipped.value),
        slope: mix(given.slope, flipped.slope),
        curvature: mix(given.curvature, flipped.curvature),
    }
}

impl RowLoss for Margin {
    fn named(name: &str, flip_rate: f64) -> Option<Self> {
        name.parse().ok().map(|cost| Self { cost, flip_rate })
    }

    fn at(&self, label: f64, score: f64) -> Terms {
        smoothed(self.cost, self.flip_rate, label, score)
    }

    fn targets(&self) -> Targets {
        Targets::Signs
    }

    fn link(&self) -> Option<Link> {
        match self.cost {
            Cost::Exp => Some(Link::HalfLogit),
            Cost::Logit | Cost::Psi => Some(Link::Logit),
            Cost::Hinge { .. } => None,
        }
    }

    fn best_constant(&self, mean: f64) -> f64 {
        let Self { cost, flip_rate } = *self;
        let share = (flip_rate + (1.0 - 2.0 * flip_rate) * mean).clamp(1e-15, 1.0 - 1e-15);
        let slope = |score: f64| {
            ((1.0 - share) * cost.at(score).slope / (share * cost.at(-score).slope)).ln()
        };
        roots::from_guess(|score| slope(score).clamp(-50.0, 50.0), 0.0, 1.0, 1e-13)
    }

    /// The hinge's best constant is ±1, and no other cost's exceeds the log-odds.
    fn constant_bound(&self, mean: f64) -> f64 {
        Link::Logit.score(mean).abs().clamp(1.0, 750.0)
    }

    /// One kernel for each cost, so that none has a branch in its loop.
    fn evaluate(
        &self,
        labels: &[f64],
        weights: &[f64],
        scores: &mut [f64],
        out: &mut [Derivatives],
    ) {
        let flip = self.flip_rate;
        with_phi!(self.cost, phi => if flip == 0.0 {
            evaluate(#[inline(always)] move |y, f| plain(phi, y, f), labels, weights, scores, out);
        } else {
            evaluate(#[inline(always)] move |y, f| smoothed(phi, flip, y, f), labels, weights, scores, out);
        });
    }

    fn pair_cost(&self) -> Option<Cost> {
        Some(self.cost)
    }

    fn has_straight_tail(&self) -> bool {
        self.cost == Cost::Psi
    }

    fn corner(&self) -> Option<f64> {
        if let Cost::Hinge { width } = self.cost { Some(width) } else { None }
    }

    fn smooth_corner(&mut self, to: f64) {
        if let Cost::Hinge { width } = &mut self.cost {
            *width = to;
        }
    }

    fn slack(&self, labels: &[f64], weights: &[f64], scores: &[f64]) -> f64 {
        let (Some(width), flip) = (self.corner(), self.flip_rate) else { return 0.0 };
        let spread = |x: f64| {
            let slope = self.cost.at(x).slope;
            width * slope * (1.0 - slope)
        };
        let rows = labels.iter().zip(weights).zip(scores);
        rows.map(|((y, w), s)| w * ((1.0 - flip) * spread(-y * s) + flip * spread(y * s))).sum()
    }
}
