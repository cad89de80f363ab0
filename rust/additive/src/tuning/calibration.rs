//! The link from scores to probabilities, for a fit whose weights bent it.
//!
//! A fit for the top hardly ranks the other rows, so their risk levels off above zero.

use nalgebra::{Matrix3, Vector3};
use stumprank_stats::math::sigmoid;

/// The evidence, in nats, that a base rate needs.
const LEAST_GAIN: f64 = 3.0;
const HIGHEST_BASE_RATE: f64 = 0.45;

/// The probability `base_rate` + (1 − `base_rate`) · σ(`slope` · score + `shift`).
#[derive(Debug, Clone, Copy)]
pub struct FittedLink {
    pub slope: f64,
    pub shift: f64,
    pub base_rate: f64,
}

struct Rows<'a> {
    scores: &'a [f64],
    labels: &'a [f64],
    weights: Option<&'a [f64]>,
}

impl FittedLink {
    /// The likeliest for labels of ±1, with a positive slope. `dispersion` is a nat in the mean risk.
    pub fn of(scores: &[f64], labels: &[f64], weights: Option<&[f64]>, dispersion: f64) -> Self {
        let rows = Rows { scores, labels, weights };
        let (plain, risk) = Self { slope: 1.0, shift: 0.0, base_rate: 0.0 }.improved(&rows, false);
        let (raised, lower) = Self { base_rate: 1e-3, ..plain }.improved(&rows, true);
        if risk - lower > LEAST_GAIN * dispersion { raised } else { plain }
    }

    /// By Fisher scoring with step halving. Also gives the mean risk.
    fn improved(mut self, rows: &Rows<'_>, frees_base_rate: bool) -> (Self, f64) {
        let (mut risk, mut gradient, mut information) = self.measure(rows);
        for _ in 0..100 {
            if !frees_base_rate {
                gradient.z = 0.0;
                information.fill_row(2, 0.0);
                information.fill_column(2, 0.0);
            }
            let ridge = Matrix3::from_diagonal(&information.diagonal().map(|x| 1e-9 * x + 1e-30));
            let Some(factor) = (information + ridge).cholesky() else { break };
            let step = -factor.solve(&gradient);
            let trials = (0..20).map(|halvings| self.moved(step / f64::from(1 << halvings)));
            let mut measured = trials.map(|link| (link, link.measure(rows)));
            let Some((link, next)) = measured.find(|trial| trial.1.0 < risk) else { break };
            let is_settled = risk - next.0 < 1e-13;
            (self, (risk, gradient, information)) = (link, next);
            if is_settled {
                break;
            }
        }
        (self, risk)
    }

    fn moved(self, by: Vector3<f64>) -> Self {
        Self {
            slope: (self.slope + by.x).clamp(1e-3, 1e2),
            shift: self.shift + by.y,
            base_rate: (self.base_rate + by.z).clamp(self.base_rate / 10.0, HIGHEST_BASE_RATE),
        }
    }

    /// The mean risk, its gradient and its Fisher information.
    fn measure(self, rows: &Rows<'_>) -> (f64, Vector3<f64>, Matrix3<f64>) {
        let (mut total, mut risk) = (0.0, 0.0);
        let (mut gradient, mut information) = (Vector3::zeros(), Matrix3::zeros());
        for (row, (&score, &label)) in rows.scores.iter().zip(rows.labels).enumerate() {
            let weight = rows.weights.map_or(1.0, |weights| weights[row]);
            let z = (self.slope * score + self.shift).clamp(-30.0, 30.0);
            let (up, down) = (sigmoid(z), sigmoid(-z));
            let against = (1.0 - self.base_rate) * down;
            let chance = self.base_rate + (1.0 - self.base_rate) * up;
            let slopes = Vector3::new(against * up * score, against * up, down);
            let own = if label > 0.0 { chance } else { against };
            total += weight;
            risk -= weight * own.ln();
            gradient -= slopes * (weight * label / own);
            information += slopes * slopes.transpose() * (weight / (chance * against));
        }
        (risk / total, gradient / total, information / total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovers_a_known_link() {
        let scores: Vec<f64> = (0..200).map(|row| f64::from(row / 2) / 5.0 - 9.0).collect();
        let labels: Vec<f64> = (0..200).map(|row| f64::from(row % 2 * 2 - 1)).collect();
        for base_rate in [0.0, 0.07] {
            let chance = |score: f64| base_rate + (1.0 - base_rate) * sigmoid(0.4 * score - 1.5);
            let weight = |(&s, &y): (&f64, &f64)| if y > 0.0 { chance(s) } else { 1.0 - chance(s) };
            let weights: Vec<f64> = scores.iter().zip(&labels).map(weight).collect();
            let found = FittedLink::of(&scores, &labels, Some(&weights), 1e-7);
            assert!((found.slope - 0.4).abs() < 1e-6 && (found.shift + 1.5).abs() < 1e-6);
            assert!((found.base_rate - base_rate).abs() < 1e-6);
        }
    }
}
