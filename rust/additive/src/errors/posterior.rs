//! One feature's covariance with the others held still. Its precision is tridiagonal.

use crate::terms::penalty::Spring;

pub struct Posterior {
    /// Given the values after it, each has this variance, and this multiple of the next as its mean.
    softness: Vec<f64>,
    pivots: Vec<f64>,
    pub variances: Vec<f64>,
}

impl Posterior {
    pub fn new(curvatures: &[f64], springs: &[Spring]) -> Self {
        let mut passed = 0.0;
        let eliminate = |(curvature, spring): (&f64, &Spring)| {
            let own = curvature + spring.to_anchor + passed;
            let softness = (own + spring.to_next).recip();
            passed = own * spring.to_next * softness;
            (softness, spring.to_next * softness)
        };
        let (softness, pivots): (Vec<f64>, Vec<f64>) =
            curvatures.iter().zip(springs).map(eliminate).unzip();
        let (mut variances, mut next) = (softness.clone(), 0.0);
        for (variance, pivot) in variances.iter_mut().zip(&pivots).rev() {
            *variance += pivot * pivot * next;
            next = *variance;
        }
        Self { softness, pivots, variances }
    }

    /// The covariance times `vector`.
    pub fn times(&self, mut vector: Vec<f64>) -> Vec<f64> {
        for at in 1..vector.len() {
            vector[at] += self.pivots[at - 1] * vector[at - 1];
        }
        let mut next = 0.0;
        for (at, value) in vector.iter_mut().enumerate().rev() {
            next = *value * self.softness[at] + self.pivots[at] * next;
            *value = next;
        }
        vector
    }

    /// The variance of Σ weight · value, over the values from `start` on.
    pub fn variance_of(&self, start: usize, weights: &[f64]) -> f64 {
        let (mut total, mut with_later) = (0.0, 0.0);
        for (at, weight) in (start..start + weights.len()).zip(weights).rev() {
            let own = weight * self.variances[at];
            with_later = own + self.pivots[at] * with_later;
            total += weight * (2.0 * with_later - own);
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use stumprank_data::random::uniform;

    use super::*;

    #[test]
    fn matches_the_inverse_written_out() {
        let draws = |seed: u64| DVector::from_fn(8, |at, _| 0.01 + uniform(seed, at as u64));
        let (curvatures, strengths, vector) = (draws(1), draws(2), draws(3));
        let mut precision = DMatrix::from_diagonal(&curvatures);
        let mut springs = [Spring::default(); 8];
        for at in 0..5 {
            springs[at].to_next = 5.0 * strengths[at];
            let jump = DVector::from_fn(8, |k, _| f64::from(k == at + 1) - f64::from(k == at));
            precision += &jump * jump.transpose() * springs[at].to_next;
        }
        for at in 6..8 {
            springs[at].to_anchor = strengths[at];
            precision[(at, at)] += strengths[at];
        }
        let (found, dense) =
            (Posterior::new(curvatures.as_slice(), &springs), precision.try_inverse().unwrap());
        assert!(
            (DVector::from_vec(found.times(vector.as_slice().into())) - &dense * &vector).norm()
                < 1e-10
        );
        let part = vector.rows(2, 5);
        let variance = part.dot(&(dense.view((2, 2), (5, 5)) * part));
        assert!((found.variance_of(2, part.as_slice()) - variance).abs() < 1e-10);
    }
}
