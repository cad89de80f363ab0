//! A Cholesky factor whose matrix gains and loses a row and column at a time.

use stumprank_stats::math::{add_scaled, dot};

/// The rows of the lower triangle.
#[derive(Debug, Default)]
pub struct Factor(Vec<Vec<f64>>);

impl Factor {
    /// `row` has the new last row of the matrix. A pivot under `least` is raised to it.
    pub fn push(&mut self, mut row: Vec<f64>, least: f64) {
        let last = self.0.len();
        self.forward(&mut row);
        row[last] = (row[last] - dot(&row[..last], &row[..last])).max(least).sqrt();
        self.0.push(row);
    }

    /// Each later row is then one entry too long, which a rotation of two columns mends.
    pub fn remove(&mut self, place: usize) {
        self.0.remove(place);
        let mut rotations: Vec<[f64; 2]> = Vec::new();
        for row in &mut self.0[place..] {
            for ([cos, sin], at) in rotations.iter().zip(place..) {
                (row[at], row[at + 1]) =
                    (cos * row[at] + sin * row[at + 1], cos * row[at + 1] - sin * row[at]);
            }
            let (last, extra) = (row.len() - 2, row.pop().unwrap_or_default());
            let length = (row[last] * row[last] + extra * extra).sqrt();
            rotations.push([row[last] / length, extra / length]);
            row[last] = length;
        }
    }

    pub fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        self.forward(&mut values);
        for (at, row) in self.0.iter().enumerate().rev() {
            values[at] /= row[at];
            let own = values[at];
            add_scaled(&mut values[..at], -own, row);
        }
        values
    }

    fn forward(&self, values: &mut [f64]) {
        for (at, row) in self.0.iter().enumerate() {
            values[at] = (values[at] - dot(&row[..at], values)) / row[at];
        }
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use stumprank_data::random::{bits, uniform};

    use super::*;

    #[test]
    fn it_solves_as_a_fresh_factor_does_after_any_changes() {
        let root = DMatrix::from_fn(40, 30, |a, b| uniform(a as u64, b as u64) - 0.3);
        let (matrix, mut factor, mut kept) = (root.tr_mul(&root), Factor::default(), Vec::new());
        for turn in 0..200 {
            let chosen = bits(1, turn) as usize % 30;
            if let Some(place) = kept.iter().position(|&each| each == chosen) {
                kept.remove(place);
                factor.remove(place);
            } else {
                kept.push(chosen);
                factor.push(kept.iter().map(|&other| matrix[(chosen, other)]).collect(), 0.0);
            }
            let values: Vec<f64> = kept.iter().map(|&at| uniform(turn, at as u64)).collect();
            let fresh = matrix.select_rows(&kept).select_columns(&kept).cholesky().unwrap();
            let expected = fresh.solve(&DVector::from_vec(values.clone()));
            assert!((DVector::from_vec(factor.solve(values)) - expected).norm() < 1e-9);
        }
    }
}
