//! One multiple, never negative, of a given table. The anchor stays at zero.

use std::sync::Arc;

use stumprank_stats::math::{dot, sum_by};

use super::evidence::{Evidence, best_variance};
use super::penalty::{BlockProblem, Dual, Form, Penalty, Progress, Scratch, Size, Tangent};

#[derive(Debug, Clone)]
pub struct Multiple {
    pub table: Arc<[f64]>,
    /// Of the Gaussian prior on the multiple.
    pub variance: f64,
}

impl Multiple {
    fn of(&self, values: &[f64]) -> f64 {
        dot(&self.table, &values[..self.table.len()]) / dot(&self.table, &self.table)
    }

    fn curvature(&self, curvatures: &[f64]) -> f64 {
        sum_by(self.table.len(), |at| curvatures[at] * self.table[at] * self.table[at])
    }
}

impl Penalty for Multiple {
    fn size(&self, form: Form<'_>, values: &[f64]) -> Size {
        Size::of_prior(match self.of(values) {
            ..0.0 => f64::INFINITY,
            multiple => form.dispersion * (multiple * multiple) / (2.0 * self.variance),
        })
    }

    fn minimise(
        &self,
        problem: &BlockProblem<'_>,
        values: &mut [f64],
        _: &mut Scratch,
    ) -> Progress {
        let precision = problem.form.dispersion / self.variance;
        let curvature = precision + self.curvature(problem.curvatures);
        let (before, best) =
            (self.of(values), (dot(&self.table, problem.targets) / curvature).max(0.0));
        values.iter_mut().zip(self.table.iter()).for_each(|(value, entry)| *value = best * entry);
        Progress { gap: (curvature * (best - before)).powi(2) / (2.0 * precision), gradient: 0.0 }
    }

    fn dual(&self, tangent: &Tangent<'_>, values: &[f64]) -> Dual {
        let precision = tangent.form.dispersion / self.variance;
        let (own, slope) = (self.of(values), dot(&self.table, tangent.gradient));
        let best = (-slope / precision).max(0.0);
        let gain = slope * (own - best) + precision * (own * own - best * best) / 2.0;
        let widest = self.table.iter().fold(0.0_f64, |most, entry| most.max(entry.abs()));
        let residual = (2.0 * precision * gain.max(0.0)).sqrt() + tangent.drift * widest;
        Dual::outside(residual * residual / (2.0 * precision), values)
    }

    fn evidence(&self, curvatures: &[f64], gradient: &[f64], dispersion: f64) -> Option<Evidence> {
        Some(best_variance(
            &[self.curvature(curvatures)],
            &[dot(&self.table, gradient)],
            dispersion,
        ))
    }

    fn widths(&self) -> Vec<f64> {
        vec![self.variance]
    }

    fn set_widths(&mut self, widths: &[f64]) {
        self.variance = widths[0];
    }
}
