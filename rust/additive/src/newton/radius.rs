//! Finding the L1 penalty at which a quadratic model's minimiser has a given norm.

use stumprank_data::{Monitor, Result};

use super::quadratic::{Enough, Quadratic};
use crate::terms::penalty::Strength;

/// The penalty changes by at most this much in a step, on the log scale.
const LONGEST_STEP: f64 = 1.4;
/// The most that a result may fall short of the radius, as a share of it.
const WIDEST_MARGIN: f64 = 0.03;

/// What one search learned, for the next.
#[derive(Debug, Clone, Default)]
pub struct RadiusSearch {
    /// The norm lost when the penalty's logarithm gains one.
    slope: Option<f64>,
    /// If the sweeps ran out first: the factor by which the penalty was about to change.
    unfinished: Option<f64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Aim {
    pub radius: f64,
    /// The least penalty. If the norm is still inside the radius there, the ball does not bind.
    pub floor: f64,
    /// The error allowed in a stump's gradient.
    pub tolerance: f64,
}

struct Trial {
    l1: f64,
    norm: f64,
    precision: f64,
    state: Vec<f64>,
}

impl RadiusSearch {
    /// Leaves `model` at the minimiser, and returns its penalty.
    ///
    /// The search aims just inside the radius. Falling short by a share ε adds only ε·l1·radius to
    /// the gap, where scaling back from outside would disturb every gradient.
    pub fn find(
        &mut self,
        model: &mut Quadratic<'_>,
        start: Strength,
        aim: Aim,
        monitor: &Monitor,
    ) -> Result<Strength> {
        let Aim { radius, floor, tolerance } = aim;
        let slope = self.slope.get_or_insert(0.4 * radius.max(1e-3));
        // The norm that called for it was still settling, so it is only half believed.
        let factor = self.unfinished.take().map_or(1.0, f64::sqrt);
        let mut l1 = (start.l1 * factor).max(floor);
        let mut precision = tolerance.max(0.5 * (l1 - l1 / factor).abs());
        let (mut outside, mut inside, mut last): (
            Option<Trial>,
            Option<Trial>,
            Option<(f64, f64)>,
        ) = (None, None, None);
        loop {
            let strength = Strength { l1, ..start };
            model.minimise(strength, Enough::gradient(precision), monitor)?;
            let norm = model.norm();
            let margin = radius * (0.5 * tolerance / l1).min(WIDEST_MARGIN);
            let fits = norm <= radius && (norm >= radius - margin || l1 <= floor);
            if fits && precision > tolerance && !model.is_spent() {
                precision = tolerance;
                continue;
            }
            if fits || !norm.is_finite() {
                return Ok(strength);
            }
            if let Some((earlier_l1, earlier_norm)) =
                last.replace((l1, norm)).filter(|last| last.0 != l1)
            {
                let measured = (earlier_norm - norm) / (l1 / earlier_l1).ln();
                *slope =
                    measured.clamp(*slope / 3.0, *slope * 3.0).clamp(1e-9, 1e3 * radius.max(1.0));
            }
            let wanted = radius - margin / 2.0;
            let trial = Some(Trial { l1, norm, precision, state: model.state().to_vec() });
            *(if norm > radius { &mut outside } else { &mut inside }) = trial;

            let mut next = l1 * ((norm - wanted) / *slope).clamp(-LONGEST_STEP, LONGEST_STEP).exp();
            if let (Some(out), Some(within)) = (&outside, &inside) {
                let (share, width) =
                    ((out.norm - wanted) / (out.norm - within.norm), within.l1 - out.l1);
                let doubt = out.precision.max(within.precision);
                if model.is_spent() || width.max(doubt) <= tolerance {
                    // Where the risk is nearly linear the norm leaps as the penalty passes one
                    // value, and the answer lies between the minimisers on either side.
                    model.blend(&out.state, &within.state, share);
                    return Ok(Strength { l1: out.l1 + share * width, ..start });
                } else if width > tolerance.max(doubt / 4.0) {
                    next = out.l1 + width * share.clamp(0.1, 0.9);
                } else {
                    // One of them was too rough to trust at this width.
                    (outside, inside) = (
                        outside.filter(|t| t.precision < doubt),
                        inside.filter(|t| t.precision < doubt),
                    );
                }
            } else if model.is_spent() {
                self.unfinished = Some(next / l1);
                return Ok(strength);
            }
            precision = tolerance.max(0.5 * (next - l1).abs());
            l1 = next.max(floor);
        }
    }
}
