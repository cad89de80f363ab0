//! Marginal likelihoods of Gaussian priors under a quadratic risk, in nats. See MacKay (1992),
//! "Bayesian interpolation".

use stumprank_stats::math::{ln, sum_by};

/// The variances tried, as powers of two of the one that halves the best known coefficient.
const OCTAVES: std::ops::Range<i32> = -2..14;
/// The search for a variance ends once the evidence is this many nats below its peak.
const PAST_THE_PEAK: f64 = 3.0;

/// How well a term is supported, and the variance at which it is best supported.
#[derive(Debug, Clone, Copy)]
pub struct Evidence {
    pub nats: f64,
    pub variance: f64,
}

pub fn best_variance(curvatures: &[f64], slopes: &[f64], dispersion: f64) -> Evidence {
    let stiffest = curvatures.iter().copied().fold(dispersion * 1e-6, f64::max);
    let mut best = Evidence { nats: f64::NEG_INFINITY, variance: dispersion / stiffest };
    for precision in OCTAVES.map(|octave| stiffest * 0.5_f64.powi(octave)) {
        let nats = log_likelihood(curvatures, slopes, precision, dispersion);
        if nats > best.nats {
            best = Evidence { nats, variance: dispersion / precision };
        } else if nats < best.nats - PAST_THE_PEAK {
            break;
        }
    }
    best
}

/// The log marginal likelihood of independent coefficients, over that of their being zero.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn log_likelihood(curvatures: &[f64], slopes: &[f64], precision: f64, dispersion: f64) -> f64 {
    let (variance, fit) = (precision.recip(), (precision * dispersion).recip());
    let mut terms = vec![0.0; curvatures.len()];
    for ((term, curvature), slope) in terms.iter_mut().zip(curvatures).zip(slopes) {
        let growth = 1.0 + curvature * variance;
        *term = fit * slope * slope / growth - ln(growth);
    }
    sum_by(terms.len(), |at| terms[at]) / 2.0
}

/// A log marginal likelihood, up to a constant, is half of `fit` less half of `complexity`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Marginal {
    pub fit: f64,
    /// A log-determinant. Its slope in the log of the variance is the degrees of freedom.
    pub complexity: f64,
}

impl Marginal {
    /// If the term takes only this share of its degrees of freedom, and other terms the rest.
    pub fn nats(self, own: f64) -> f64 {
        (self.fit - own * self.complexity) / 2.0
    }

    /// Of values that are each on a spring to zero, from their curvatures and targets.
    pub fn of_levels(rows: impl Iterator<Item = (f64, f64)>, spring: f64, dispersion: f64) -> Self {
        let (mut fit, mut growth, variance) = (0.0, LogProduct::default(), spring.recip());
        for (curvature, target) in rows {
            fit += target * target / (curvature + spring);
            growth.times(1.0 + curvature * variance);
        }
        Self { fit: fit / dispersion, complexity: growth.ln() }
    }

    /// Of values on springs to their neighbours, integrated out from the left. Each spring is
    /// divided by its length, if it has one.
    pub fn of_walk(
        mut rows: impl Iterator<Item = (f64, f64)>,
        (spring, lengths): (f64, &[f64]),
        dispersion: f64,
    ) -> Self {
        let Some((mut curvature, mut target)) = rows.next() else { return Self::default() };
        let (mut fit, mut growth, variance) = (0.0, LogProduct::default(), spring.recip());
        for (at, next) in rows.enumerate() {
            let variance = variance * lengths.get(at).unwrap_or(&1.0);
            let factor = 1.0 + curvature * variance;
            let passed = factor.recip();
            growth.times(factor);
            fit += target * target * variance * passed;
            (curvature, target) = (curvature * passed + next.0, target * passed + next.1);
        }
        Self {
            fit: (fit + target * target / curvature) / dispersion,
            complexity: growth.ln() + curvature.ln(),
        }
    }
}

impl std::ops::Add for Marginal {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { fit: self.fit + other.fit, complexity: self.complexity + other.complexity }
    }
}

/// One logarithm serves many factors, since it costs more than all the rest.
struct LogProduct {
    logs: f64,
    product: f64,
}

impl Default for LogProduct {
    fn default() -> Self {
        Self { logs: 0.0, product: 1.0 }
    }
}

impl LogProduct {
    fn times(&mut self, factor: f64) {
        self.product *= factor;
        if self.product > 1e100 {
            self.logs += std::mem::replace(&mut self.product, 1.0).ln();
        }
    }

    fn ln(&self) -> f64 {
        self.logs + self.product.ln()
    }
}

/// The log marginal likelihood, up to a constant, of one value on a spring to zero.
pub fn evidence(curvature: f64, target: f64, spring: f64, dispersion: f64) -> f64 {
    Marginal::of_levels([(curvature, target)].into_iter(), spring, dispersion).nats(1.0)
}

/// The same for values on equal springs to their neighbours.
pub fn walk_evidence<'a>(
    rows: impl Iterator<Item = (&'a f64, &'a f64)>,
    spring: f64,
    dispersion: f64,
) -> f64 {
    Marginal::of_walk(rows.map(|(h, y)| (*h, *y)), (spring, &[]), dispersion).nats(1.0)
}
