//! The search for boxes, which are products of stumps: for rules, and for boosting.
//!
//! One histogram over a box's rows gives the best face to add to it on every axis. Dropping a face
//! and finding the best again moves the box uphill, as a power iteration does for a tensor.

mod banded;
mod faces;
#[cfg(test)]
mod tests;

pub use banded::{Banded, MOST_BANDS, Rows};
pub use faces::{Axis, Face};

use crate::histogram::Derivatives;
use faces::Merit;

/// A box, with the sums over its rows.
#[derive(Debug, Clone)]
pub struct Found {
    pub faces: Vec<Face>,
    /// Once the mean gradient is taken out.
    pub gradient: f64,
    /// What is left of its curvature beside a free constant.
    pub curvature: f64,
    /// The gradient's square over the curvature, with the search's [`Charges`].
    pub merit: f64,
}

/// What keeps a search from fitting noise.
#[derive(Debug, Clone, Copy)]
pub struct Charges {
    /// Added to a box's curvature, so that small boxes need more. It must be positive.
    pub cushion: f64,
    /// The merit that each label of a set costs beyond the first.
    pub label: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub most_faces: usize,
    /// Whether an axis may have several faces.
    pub may_repeat: bool,
}

/// Rows with their derivatives, on which boxes are found and given values.
pub struct Search<'a> {
    banded: &'a Banded,
    /// In `unit`s, since single precision halves the work and has a narrow range.
    derivatives: Vec<[f32; 2]>,
    unit: f64,
    /// The rows that have any.
    live: Rows,
    total: Derivatives,
    charges: Charges,
}

impl<'a> Search<'a> {
    pub fn new(banded: &'a Banded, derivatives: &[Derivatives], charges: Charges) -> Self {
        let total = [0, 1].map(|k| derivatives.iter().map(|row| row[k]).sum::<f64>());
        let unit = (total[1] / derivatives.len() as f64).max(f64::MIN_POSITIVE);
        Self {
            banded,
            derivatives: derivatives.iter().map(|row| row.map(|x| (x / unit) as f32)).collect(),
            unit,
            live: Rows::of(derivatives, |&row| row != [0.0; 2]),
            total: total.map(|sum| sum / unit),
            charges: Charges { cushion: charges.cushion / unit, label: charges.label / unit },
        }
    }

    /// The rows inside that have derivatives.
    pub fn inside(&self, faces: &[Face]) -> Rows {
        let mut rows = self.live.clone();
        faces.iter().for_each(|&face| self.banded.restrict(&mut rows, face));
        rows
    }

    /// Their share of the rows that have derivatives.
    pub fn share(&self, faces: &[Face]) -> f64 {
        self.inside(faces).count() as f64 / self.live.count() as f64
    }

    /// The best box with one more face, on an axis that `is_open`.
    pub fn extend(&self, faces: &[Face], is_open: impl Fn(usize) -> bool) -> Option<Found> {
        let axes = self.banded.axes();
        let signs = || faces.iter().map(|&face| axes[face.axis].sign_of(face.bands));
        let sign = signs().find(|&sign| sign != 0).unwrap_or(0);
        if signs().any(|own| own * sign < 0) {
            return None;
        }
        let [total, cushion, label_cost] =
            [self.total[1], self.charges.cushion, self.charges.label].map(|x| x as f32);
        let merit = Merit { total, cushion, label_cost, sign };
        let mean = (self.total[0] / self.total[1]) as f32;
        let histogram = self.banded.histogram(&self.inside(faces), &self.derivatives);
        let best_of = |(at, (axis, mut sums)): (usize, (&Axis, [[f32; 2]; MOST_BANDS]))| {
            let sums = &mut sums[..axis.bands];
            sums.iter_mut().for_each(|sum| sum[0] -= mean * sum[1]);
            let best = axis.best_face(sums, merit)?;
            Some((best.merit, Face { axis: at, bands: best.bands }, best.sums))
        };
        let open = axes.iter().zip(histogram).enumerate().filter(|(at, _)| is_open(*at));
        let (_, face, sums) = open.filter_map(best_of).max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(self.found([faces, &[face]].concat(), sums.map(f64::from)))
    }

    /// Adds, moves and drops faces until none of that helps. A face beyond the second must be worth
    /// `least_gain` of merit.
    pub fn climb(&self, mut best: Found, limits: Limits, least_gain: f64) -> Found {
        let extend = |faces: &[Face]| {
            self.extend(faces, |axis| {
                limits.may_repeat || faces.iter().all(|face| face.axis != axis)
            })
        };
        let worth = |own: &Found| own.merit - least_gain * own.faces.len().max(2) as f64;
        loop {
            let before = worth(&best);
            if best.faces.len() < limits.most_faces {
                best = extend(&best.faces).filter(|more| worth(more) > before).unwrap_or(best);
            }
            for _ in 0..best.faces.len() {
                let others = &best.faces[1..];
                let fewer = (others.len() > 1).then(|| self.measure(others));
                let trials = extend(others).into_iter().chain(fewer);
                match trials.max_by(|a, b| worth(a).total_cmp(&worth(b))) {
                    Some(trial) if worth(&trial) >= worth(&best) => best = trial,
                    _ => best.faces.rotate_left(1),
                }
            }
            // Sums in another order differ in their last digits.
            if worth(&best) - before <= 1e-4 * best.merit.abs() || best.merit.is_nan() {
                return best;
            }
        }
    }

    pub fn measure(&self, faces: &[Face]) -> Found {
        let mut sums = [0.0; 2];
        self.inside(faces).for_each(|row| {
            sums = [0, 1].map(|k| sums[k] + f64::from(self.derivatives[row][k]));
        });
        self.found(faces.to_vec(), [sums[0] - sums[1] * self.total[0] / self.total[1], sums[1]])
    }

    fn found(&self, faces: Vec<Face>, [gradient, curvature]: Derivatives) -> Found {
        let curvature = (curvature * (1.0 - curvature / self.total[1])).max(0.0);
        let labels = |&Face { axis, bands }: &Face| {
            self.banded.axes()[axis].further_labels(bands, self.banded.reached(axis))
        };
        let cost = self.charges.label * f64::from(faces.iter().map(labels).sum::<u32>());
        Found {
            faces,
            gradient: gradient * self.unit,
            curvature: curvature * self.unit,
            merit: (gradient * gradient / (curvature + self.charges.cushion) - cost) * self.unit,
        }
    }

    /// Moves the scores of these rows by `value`, on the risk's quadratic model.
    pub fn shift(&mut self, rows: &Rows, value: f64) {
        let (by, mut curvature) = (value as f32, 0.0);
        rows.for_each(|row| {
            let own = &mut self.derivatives[row];
            own[0] += by * own[1];
            curvature += f64::from(own[1]);
        });
        self.total[0] += value * curvature;
    }
}
