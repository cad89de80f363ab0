//! What the solvers may ask of a loss.

use multiversion::multiversion;
use stumprank_stats::cost::{Cost, Terms};
use stumprank_stats::math::dot;

use crate::histogram::Derivatives;
use crate::{Error, Result};

/// A convex function of a row's score that is never negative, as the duality gap requires.
///
/// A *mean* is the weighted mean of the rows' [outcomes](Targets::outcome).
pub trait RowLoss: Send + Sync {
    /// The loss of this name, if it is this kind. `parameter` is the one number that it may take.
    fn named(name: &str, parameter: f64) -> Option<Self>
    where
        Self: Sized;

    /// The value, and its first two derivatives in the score. To vectorise it must be
    /// `#[inline(always)]`, and use the functions of `stumprank_stats::math`.
    fn at(&self, target: f64, score: f64) -> Terms;

    fn targets(&self) -> Targets;

    /// `None` if the best score does not tell the mean.
    fn link(&self) -> Option<Link>;

    /// The one score with the least risk on rows of this mean.
    fn best_constant(&self, mean: f64) -> f64 {
        self.link().map_or(0.0, |link| link.score(mean))
    }

    /// The best constant lies no further from zero than this.
    fn constant_bound(&self, mean: f64) -> f64 {
        self.best_constant(mean).abs()
    }

    /// Overwrites `scores` with each row's loss, and `out` with its weighted gradient and curvature.
    /// It is compiled for each loss, so a call through `dyn` costs one jump for all the rows.
    fn evaluate(
        &self,
        targets: &[f64],
        weights: &[f64],
        scores: &mut [f64],
        out: &mut [Derivatives],
    ) {
        evaluate(
            #[inline(always)]
            |target, score| self.at(target, score),
            targets,
            weights,
            scores,
            out,
        );
    }

    /// The cost of a misordered pair, for a loss that can rank.
    fn pair_cost(&self) -> Option<Cost> {
        None
    }

    /// Whether it has no corner, and yet no curvature on part of the line.
    fn has_straight_tail(&self) -> bool {
        false
    }

    /// The width over which its corner is smoothed, if it has one.
    fn corner(&self) -> Option<f64> {
        None
    }

    fn smooth_corner(&mut self, _width: f64) {}

    /// How far the rows' exact losses can lie above the tangents of the smoothed ones, in all.
    fn slack(&self, _targets: &[f64], _weights: &[f64], _scores: &[f64]) -> f64 {
        0.0
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn evaluate<F: Fn(f64, f64) -> Terms>(
    at: F,
    targets: &[f64],
    weights: &[f64],
    scores: &mut [f64],
    out: &mut [Derivatives],
) {
    for ((target, weight), (score, out)) in
        targets.iter().zip(weights).zip(scores.iter_mut().zip(out))
    {
        let terms = at(*target, *score);
        *out = [weight * terms.slope, weight * terms.curvature];
        *score = terms.value;
    }
}

/// The score as a function of the mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Identity,
    Log,
    Logit,
    HalfLogit,
}

impl Link {
    pub fn score(self, mean: f64) -> f64 {
        match self {
            Self::Identity => mean,
            Self::Log => mean.ln(),
            Self::Logit => (mean / (1.0 - mean)).ln(),
            Self::HalfLogit => Self::Logit.score(mean) / 2.0,
        }
    }
}

/// The values that a loss's targets may take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Targets {
    /// −1 or +1.
    Signs,
    /// From 0 to 1.
    Shares,
    Positive,
    NonNegative,
    Real,
}

impl Targets {
    pub fn allows(self, target: f64) -> bool {
        match self {
            Self::Signs => target.abs() == 1.0,
            Self::Shares => (0.0..=1.0).contains(&target),
            Self::Positive => target.is_finite() && target > 0.0,
            Self::NonNegative => target.is_finite() && target >= 0.0,
            Self::Real => target.is_finite(),
        }
    }

    pub fn check(self, targets: &[f64]) -> Result<()> {
        let Some(target) = targets.iter().find(|&&target| !self.allows(target)) else {
            return Ok(());
        };
        let wanted = match self {
            Self::Signs => "-1 or 1",
            Self::Shares => "from 0 to 1",
            Self::Positive => "finite and above 0",
            Self::NonNegative => "finite and not negative",
            Self::Real => "finite",
        };
        Err(Error::Input(format!("this loss needs labels that are {wanted}, but one is {target}")))
    }

    /// The target on the scale of the mean: a sign, or a ranker's grade, counts as 0 or 1.
    #[inline(always)]
    pub fn outcome(self, target: f64) -> f64 {
        if self == Self::Signs { f64::from(target > 0.0) } else { target }
    }

    /// Σ weight · outcome, given `total`, the sum of the weights.
    pub fn total_outcome(self, targets: &[f64], weights: &[f64], total: f64) -> f64 {
        let sum = dot(weights, targets);
        if self == Self::Signs { (total + sum) / 2.0 } else { sum }
    }

    /// Whether rows of this mean have a finite best constant. For signs: both classes are present.
    pub fn is_interior(self, mean: f64) -> bool {
        match self {
            Self::Signs | Self::Shares => (1e-12..1.0 - 1e-12).contains(&mean),
            Self::Positive | Self::NonNegative => mean > 0.0,
            Self::Real => true,
        }
    }
}
