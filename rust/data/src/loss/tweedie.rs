//! Half the deviance, under a log link, of labels whose variance is a power of their mean: Poisson
//! at 1, gamma at 2. See Jørgensen (1987), "Exponential dispersion models". It is convex in between.

use serde::{Deserialize, Serialize};
use stumprank_stats::cost::Terms;
use stumprank_stats::math::{exp, ln};

use super::row_loss::{Link, RowLoss, Targets, evaluate};
use crate::histogram::Derivatives;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tweedie {
    pub power: f64,
}

#[inline(always)]
fn poisson(count: f64, score: f64) -> Terms {
    let mean = exp(score);
    Terms {
        value: mean - count + count * (ln(count) - score),
        slope: mean - count,
        curvature: mean,
    }
}

#[inline(always)]
fn gamma(amount: f64, score: f64) -> Terms {
    let ratio = amount * exp(-score);
    Terms { value: ratio - 1.0 - (ln(amount) - score), slope: 1.0 - ratio, curvature: ratio }
}

#[inline(always)]
fn compound(power: f64, amount: f64, score: f64) -> Terms {
    let (down, up) = (power - 1.0, 2.0 - power);
    let (falling, rising) = (amount * exp(-down * score), exp(up * score));
    let least = if amount > 0.0 { exp(up * ln(amount)) / (down * up) } else { 0.0 };
    Terms {
        value: falling / down + rising / up - least,
        slope: rising - falling,
        curvature: down * falling + up * rising,
    }
}

impl RowLoss for Tweedie {
    fn named(name: &str, power: f64) -> Option<Self> {
        match name {
            "poisson" => Some(Self { power: 1.0 }),
            "gamma" => Some(Self { power: 2.0 }),
            "tweedie" => (1.0..=2.0).contains(&power).then_some(Self { power }),
            _ => None,
        }
    }

    fn at(&self, target: f64, score: f64) -> Terms {
        match self.power {
            1.0 => poisson(target, score),
            2.0 => gamma(target, score),
            power => compound(power, target, score),
        }
    }

    fn targets(&self) -> Targets {
        if self.power == 2.0 { Targets::Positive } else { Targets::NonNegative }
    }

    fn link(&self) -> Option<Link> {
        Some(Link::Log)
    }

    /// One kernel for each case, so that none has a branch in its loop.
    fn evaluate(
        &self,
        targets: &[f64],
        weights: &[f64],
        scores: &mut [f64],
        out: &mut [Derivatives],
    ) {
        match self.power {
            1.0 => evaluate(poisson, targets, weights, scores, out),
            2.0 => evaluate(gamma, targets, weights, scores, out),
            power => evaluate(
                #[inline(always)]
                move |target, score| compound(power, target, score),
                targets,
                weights,
                scores,
                out,
            ),
        }
    }
}
