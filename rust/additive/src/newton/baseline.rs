//! The constant model, which sets the scale of every tolerance, and what the rows are worth.

use crate::passes::Sums;
use crate::tuned::holdout::{LEAST_DESIGN_EFFECT, USUAL_RATE};

#[derive(Debug, Clone, Copy, Default)]
pub struct Baseline {
    /// The best constant score, and how far an offset has moved it.
    pub constant: f64,
    pub shift: f64,
    pub risk: f64,
    /// The factor on every tolerance: at most one.
    pub scale: f64,
    /// The independent rows of a usual fit that hold as much evidence. Copies and rare events both
    /// make it less than the number of rows.
    pub effective_rows: f64,
    /// The design effect: about the number of copies of a row.
    pub copies: f64,
    /// What one nat of evidence is worth in the mean risk.
    pub dispersion: f64,
}

impl Baseline {
    /// Like `effective_rows` but rougher, and exactly the same for repeated rows as for weights.
    pub fn independent_rows(&self) -> f64 {
        self.scale / self.dispersion
    }

    /// From the `sums` of so many rows at the best constant, which is `plain` without an offset.
    pub(super) fn new(rows: f64, constant: f64, plain: f64, sums: &Sums) -> Self {
        let [_, curvature, squares, fourths] = sums.totals;
        // Kish's effective size of the gradients, which for a rare event is the number of events.
        let events = if fourths > 0.0 { squares * squares / fourths } else { rows };
        let design_effect = sums.noise.squares() / squares;
        let copies = if design_effect > LEAST_DESIGN_EFFECT { design_effect } else { 1.0 };
        let risk = sums.training.risk / sums.training.weight;
        let usual_risk = -[USUAL_RATE, 1.0 - USUAL_RATE].map(|p| p * p.log2()).iter().sum::<f64>();
        Self {
            constant,
            shift: (constant - plain).abs(),
            risk,
            scale: if risk > 0.0 { (risk / usual_risk).clamp(1e-9, 1.0) } else { 1.0 },
            effective_rows: (rows.min(events / USUAL_RATE) / copies).max(1.0),
            copies,
            dispersion: (sums.noise.squares() / curvature / sums.training.weight)
                .clamp(1e-100, 1e100)
                .min(1.0),
        }
    }
}
