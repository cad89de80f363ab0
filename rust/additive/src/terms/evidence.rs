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

/// The log marginal likelihood, up to a constant, of one value on a spring to zero.
pub fn evidence(curvature: f64, target: f64, spring: f64, dispersion: f64) -> f64 {
    (target * target / (curvature + spring) / dispersion - (curvature / spring).ln_1p()) / 2.0
}

/// The same for values on springs to their neighbours, integrated out from the left.
pub fn walk_evidence<'a>(
    rows: impl Iterator<Item = (&'a f64, &'a f64)>,
    spring: f64,
    dispersion: f64,
) -> f64 {
    // One logarithm serves many rows, since it costs more than all the rest.
    let (mut fit, mut growth, mut logs, mut carried) = (0.0, 1.0, 0.0, None);
    for (&curvature, &target) in rows {
        let (before, inherited) = carried.map_or((0.0, 0.0), |(curvature, target): (f64, f64)| {
            let softness = (curvature + spring).recip();
            fit += target * target * softness;
            growth *= 1.0 + curvature / spring;
            if growth > 1e100 {
                logs += std::mem::replace(&mut growth, 1.0_f64).ln();
            }
            (curvature * spring * softness, target * spring * softness)
        });
        carried = Some((before + curvature, inherited + target));
    }
    let last = carried.map_or(0.0, |(curvature, target)| {
        target * target / curvature / dispersion - curvature.ln()
    });
    (fit / dispersion - logs - growth.ln() + last) / 2.0
}
