//! One slope over a feature's intervals, each of which stands at its mean value. Special codes and
//! missing have values of their own. The anchor is the score at the mean.

use std::sync::Arc;

use stumprank_stats::math::{dot, sum_by};

use super::census::TermCensus;
use super::direction::Direction;
use super::grouping::Grouping;
use super::penalty::{BlockProblem, Dual, Form, Penalty, Progress, Scratch, Size, Tangent};

/// The priors only keep a fit finite where the rows would not, so it is an ordinary regression's.
/// The slope's is for a change of one spread.
const SLOPE_VARIANCE: f64 = 100.0;
const LEVEL_VARIANCE: f64 = 4.0;
/// The spread is the width of this middle share of the rows, so that no outlier sets it.
const BULK: f64 = 0.8;

#[derive(Debug, Clone)]
pub struct Slope {
    /// Each interval's distance from the mean, in spreads. They rise.
    places: Arc<[f64]>,
}

impl Slope {
    /// `means` has one for each interval.
    pub fn grouping(census: &TermCensus, means: &[f64], direction: Direction) -> Grouping {
        let weights = &census.weights[..means.len()];
        let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let quantile = |share: f64| {
            let mut below = 0.0;
            let reached = weights.iter().position(|weight| {
                below += weight;
                below >= share * total
            });
            means[reached.unwrap_or(0)]
        };
        let (low, high) = (quantile(0.5 - BULK / 2.0), quantile(0.5 + BULK / 2.0));
        // Where nearly all rows have one value, the others' middle distance from it is the measure.
        let mut distances: Vec<f64> =
            means.iter().filter(|&&mean| mean != low).map(|mean| (mean - low).abs()).collect();
        distances.sort_by(f64::total_cmp);
        let of_others = distances.get(distances.len() / 2).copied().unwrap_or(1.0);
        let spread = if high > low { high - low } else { of_others };
        let centre = sum_by(means.len(), |at| weights[at] / total * means[at]);
        let places = means.iter().map(|mean| (mean - centre) / spread).collect();
        Grouping { penalty: Box::new(Self { places }), ..Grouping::finest(census, direction) }
    }

    fn of(&self, values: &[f64]) -> f64 {
        let last = self.places.len() - 1;
        let width = self.places[last] - self.places[0];
        if width > 0.0 { (values[last] - values[0]) / width } else { 0.0 }
    }

    /// Each level's distance from the anchor.
    fn levels<'a>(&self, values: &'a [f64]) -> impl Iterator<Item = f64> + use<'a> {
        let anchor = values.len() - 1;
        values[self.places.len()..anchor].iter().map(move |value| value - values[anchor])
    }
}

fn allowed(direction: Direction, slope: f64) -> f64 {
    if direction.allows(0, slope) { slope } else { 0.0 }
}

impl Penalty for Slope {
    fn size(&self, form: Form<'_>, values: &[f64]) -> Size {
        let slope = self.of(values);
        if !form.direction.allows(0, slope) {
            return Size::of_prior(f64::INFINITY);
        }
        let levels: f64 = self.levels(values).map(|level| level * level).sum();
        let energy = slope * slope / SLOPE_VARIANCE + levels / LEVEL_VARIANCE;
        Size::of_prior(form.dispersion * energy / 2.0)
    }

    /// With the levels eliminated, the anchor and the slope solve a 2 × 2 system.
    fn minimise(
        &self,
        problem: &BlockProblem<'_>,
        values: &mut [f64],
        _: &mut Scratch,
    ) -> Progress {
        let (x, count, anchor) = (&self.places, self.places.len(), values.len() - 1);
        let (h, y, dispersion) = (problem.curvatures, problem.targets, problem.form.dispersion);
        let (on_slope, on_level) = (dispersion / SLOPE_VARIANCE, dispersion / LEVEL_VARIANCE);
        let passed = |at: usize| if at < count { 1.0 } else { on_level / (h[at] + on_level) };
        let weight = sum_by(anchor, |at| passed(at) * h[at]);
        let level = sum_by(anchor, |at| passed(at) * y[at]) / weight;
        let centre = dot(&h[..count], x) / weight;
        let distance = |at: usize| x.get(at).unwrap_or(&0.0) - centre;
        let curvature = on_slope + sum_by(anchor, |at| passed(at) * h[at] * distance(at).powi(2));
        let along = sum_by(anchor, |at| passed(at) * distance(at) * (y[at] - h[at] * level));
        let slope = allowed(problem.form.direction, along / curvature);

        let mut gap = (curvature * (slope - self.of(values))).powi(2) / (2.0 * on_slope);
        values[anchor] = level - slope * centre;
        for at in 0..count {
            values[at] = values[anchor] + slope * x[at];
        }
        for at in count..anchor {
            let best = (y[at] + on_level * values[anchor]) / (h[at] + on_level);
            gap += ((h[at] + on_level) * (best - values[at])).powi(2) / (2.0 * on_level);
            values[at] = best;
        }
        Progress { gap, gradient: 0.0 }
    }

    fn dual(&self, tangent: &Tangent<'_>, values: &[f64]) -> Dual {
        let Tangent { form, gradient, drift, .. } = *tangent;
        let (x, count) = (&self.places, self.places.len());
        let (on_slope, on_level) =
            (form.dispersion / SLOPE_VARIANCE, form.dispersion / LEVEL_VARIANCE);
        let own = self.of(values);
        let gain = |along: f64| {
            let best = allowed(form.direction, -along / on_slope);
            along * (own - best) + on_slope * (own * own - best * best) / 2.0
        };
        // The best intercept follows the slope by about the rows' usual distance from the mean.
        let doubt = drift * sum_by(count, |at| form.shares[at] * x[at].abs());
        let along = dot(x, &gradient[..count]);
        let levels = self.levels(values).zip(&gradient[count..]);
        let in_levels: f64 =
            levels.map(|(level, own)| ((own + on_level * level).abs() + drift).powi(2)).sum();
        let in_slope = gain(along - doubt).max(gain(along + doubt)).max(0.0);
        Dual::outside(in_slope + in_levels / (2.0 * on_level), values)
    }

    fn centre(&self, _shares: &[f64], values: &mut [f64]) {
        values[values.len() - 1] = values[0] - self.of(values) * self.places[0];
    }

    fn leverage(&self, at: usize) -> f64 {
        self.places.get(at).map_or(1.0, |place| place.abs().max(1.0))
    }
}
