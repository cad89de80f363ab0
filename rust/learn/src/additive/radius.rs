//! Finding the L1 penalty at which a quadratic model's minimiser has a given norm.

use crate::Result;

/// The penalty changes by at most this much in a step, on the log scale.
const LONGEST_STEP: f64 = 1.4;

/// What one search learned, for the next.
#[derive(Debug, Clone, Default)]
pub struct RadiusSearch {
    /// The norm lost when the penalty's logarithm gains one.
    slope: Option<f64>,
}

impl RadiusSearch {
    /// `minimise(l1, tolerance)` returns the minimiser's norm, and whether it may be called again.
    ///
    /// The search aims just inside the radius. Falling short by a share ε adds only ε·l1·radius to
    /// the gap, where scaling back from outside would disturb every gradient.
    pub fn find(
        &mut self,
        mut minimise: impl FnMut(f64, f64) -> Result<(f64, bool)>,
        radius: f64,
        start: f64,
        floor: f64,
        tolerance: f64,
    ) -> Result<f64> {
        let slope = self.slope.get_or_insert(0.4 * radius.max(1e-3));
        let (mut l1, mut precision, mut longest) = (start, tolerance, LONGEST_STEP);
        let mut last: Option<(f64, f64)> = None;
        loop {
            let (norm, may_continue) = minimise(l1, precision)?;
            let margin = radius * (0.5 * tolerance / l1).min(0.2);
            let fits = norm <= radius && (norm >= radius - margin || l1 <= floor);
            if !may_continue || !norm.is_finite() || (fits && precision <= tolerance) {
                return Ok(l1);
            }
            if fits {
                precision = tolerance;
                continue;
            }
            let excess = norm - (radius - margin / 2.0);
            if let Some((step, earlier)) = last {
                *slope = ((earlier - excess) / step).clamp(*slope / 3.0, *slope * 3.0).max(1e-9);
                let crossed = earlier * excess < 0.0;
                longest =
                    if crossed { 0.8 * step.abs() } else { (2.0 * longest).min(LONGEST_STEP) };
            }
            let step = (excess / *slope).clamp(-longest, longest);
            last = (step != 0.0).then_some((step, excess));
            precision = tolerance.max(0.2 * l1 * step.abs());
            l1 = (l1 * step.exp()).max(floor);
        }
    }
}
