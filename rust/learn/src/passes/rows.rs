//! The risk of single rows, and its derivatives in their scores.

use multiversion::multiversion;
use stumprank_stats::cost::{Cost, Phi};
use stumprank_stats::math::dot;
use stumprank_stats::pairs::PairSums;
use stumprank_stats::with_phi;

use super::Loss;
use crate::histogram::Pair;

/// Overwrites `scores` with each row's loss and `derivatives` with its weighted derivatives.
pub fn evaluate(
    loss: Loss,
    labels: &[f64],
    weights: &[f64],
    scores: &mut [f64],
    derivatives: &mut [Pair],
) -> PairSums {
    let slack = match loss.cost {
        Cost::Hinge { width } => {
            let spread = |x: f64| {
                let slope = loss.cost.at(x).slope;
                width * slope * (1.0 - slope)
            };
            let rows = labels.iter().zip(weights).zip(scores.iter());
            let flip = loss.flip_rate;
            rows.map(|((y, w), s)| w * ((1.0 - flip) * spread(-y * s) + flip * spread(y * s))).sum()
        }
        _ => 0.0,
    };
    with_phi!(loss.cost, phi => {
        differentiate(phi, loss.flip_rate, labels, weights, scores, derivatives);
    });
    PairSums { risk: dot(scores, weights), slack, weight: total(weights) }
}

pub fn total(values: &[f64]) -> f64 {
    stumprank_stats::math::sum_by(values.len(), |at| values[at])
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn differentiate<P: Phi>(
    phi: P,
    flip_rate: f64,
    labels: &[f64],
    weights: &[f64],
    scores: &mut [f64],
    derivatives: &mut [Pair],
) {
    let rows = labels.iter().zip(weights).zip(scores.iter_mut().zip(derivatives));
    if flip_rate == 0.0 {
        for ((label, weight), (score, out)) in rows {
            let terms = phi.at(-label * *score);
            *out = [-label * weight * terms.slope, weight * terms.curvature];
            *score = terms.value;
        }
    } else {
        for ((label, weight), (score, out)) in rows {
            let (given, flipped) = (phi.at(-label * *score), phi.at(label * *score));
            let mix = |given: f64, flipped: f64| (1.0 - flip_rate) * given + flip_rate * flipped;
            let slope = mix(given.slope, -flipped.slope);
            *out = [-label * weight * slope, weight * mix(given.curvature, flipped.curvature)];
            *score = mix(given.value, flipped.value);
        }
    }
}
