//! Terms with many small values, which a Gaussian prior shrinks better than an L1 penalty.

use std::sync::Arc;

use stumprank_stats::math::{dot, sum_by};

use super::axis::AxisBasis;
use super::evidence::{Evidence, Marginal, best_variance, log_likelihood};
use super::kronecker::{Factor, transform};
use super::penalty::{BlockProblem, Dual, Form, Penalty, Progress, Scratch, Size, Spring, Tangent};
use crate::tuned::scales::LABEL_VARIANCE;

/// The prior variance of the slope on a label's trend.
const TREND_VARIANCE: f64 = 0.1;
/// A grid's update takes up to this many steps of conjugate gradients, and stops at this share of
/// its first residual. The next sweep goes on from there.
const MOST_STEPS: usize = 4;
const ENOUGH: f64 = 0.1;

#[derive(Debug, Clone)]
pub struct Gaussian {
    pub variance: f64,
    pub basis: Basis,
}

#[derive(Debug, Clone)]
pub enum Basis {
    /// Independent values around the anchor, plus a multiple of any trend.
    Labels { trend: Option<Arc<[f64]>> },
    /// Products of one function from each axis. The anchor stays at zero.
    Grid(Arc<GridBasis>),
}

#[derive(Debug)]
pub struct GridBasis {
    pub axes: Vec<Arc<AxisBasis>>,
    /// Each product's share of the variance.
    spreads: Vec<f64>,
}

impl GridBasis {
    pub fn new(axes: Vec<Arc<AxisBasis>>) -> Self {
        let outer = |spreads: Vec<f64>, axis: &Arc<AxisBasis>| {
            spreads.iter().flat_map(|a| axis.variances.iter().map(move |b| a * b)).collect()
        };
        Self { spreads: axes.iter().fold(vec![1.0], outer), axes }
    }

    /// Whether some axis has only one band with rows, so that there is nothing to fit.
    pub fn is_empty(&self) -> bool {
        self.spreads.is_empty()
    }

    fn apply(&self, factor: fn(&AxisBasis) -> &Factor, array: &[f64]) -> Vec<f64> {
        transform(self.axes.iter().map(|axis| factor(axis)), array)
    }
}

impl Penalty for Gaussian {
    fn size(&self, form: Form<'_>, values: &[f64]) -> Size {
        Size::of_prior(self.cost(values, form.dispersion))
    }

    fn minimise(
        &self,
        problem: &BlockProblem<'_>,
        values: &mut [f64],
        _: &mut Scratch,
    ) -> Progress {
        let gap =
            self.improve(problem.curvatures, problem.targets, values, problem.form.dispersion);
        Progress { gap, gradient: 0.0 }
    }

    fn dual(&self, tangent: &Tangent<'_>, values: &[f64]) -> Dual {
        Dual::outside(
            self.gap(values, tangent.gradient, tangent.drift, tangent.form.dispersion),
            values,
        )
    }

    fn evidence(&self, curvatures: &[f64], gradient: &[f64], dispersion: f64) -> Option<Evidence> {
        Some(self.basis.evidence(curvatures, gradient, dispersion))
    }

    /// Only labels without a trend have any. The anchor is held still.
    fn marginals(
        &self,
        problem: &BlockProblem<'_>,
        values: &[f64],
        octaves: &[f64],
    ) -> Vec<Marginal> {
        let Basis::Labels { trend: None } = &self.basis else { return Vec::new() };
        let BlockProblem { form, curvatures, targets, .. } = problem;
        let anchor = values[curvatures.len()];
        let rows = || curvatures.iter().zip(*targets).map(|(h, y)| (*h, y - h * anchor));
        let marginal = |octave: &f64| {
            let spring = form.dispersion / (LABEL_VARIANCE * octave.exp2());
            Marginal::of_levels(rows(), spring, form.dispersion)
        };
        octaves.iter().map(marginal).collect()
    }

    fn set_octave(&mut self, _: &[f64], octave: f64) {
        self.variance = LABEL_VARIANCE * octave.exp2();
    }

    fn springs(&self, form: Form<'_>, values: usize, _: f64) -> Vec<Spring> {
        let Basis::Labels { trend: None } = &self.basis else { return Vec::new() };
        vec![Spring { to_anchor: form.dispersion / self.variance, to_next: 0.0 }; values]
    }

    fn widths(&self) -> Vec<f64> {
        vec![self.variance]
    }

    fn set_widths(&mut self, widths: &[f64]) {
        self.variance = widths[0];
    }

    /// A training row counted itself in its cell's trend. For a new row the count is one higher.
    fn finish(&self, values: &[f64], table: &mut [f64]) {
        if let Basis::Labels { trend: Some(trend) } = &self.basis
            && let Some((least, listed)) = trend.split_last()
        {
            let slope = self.slope(values);
            for (value, log) in table.iter_mut().zip(listed) {
                *value += slope * (least - log).exp().ln_1p();
            }
        }
    }
}

impl Gaussian {
    /// `values` ends with the anchor, here and below.
    fn cost(&self, values: &[f64], dispersion: f64) -> f64 {
        let (anchor, cells) = (values[values.len() - 1], &values[..values.len() - 1]);
        let squares = match &self.basis {
            Basis::Labels { trend: None } => sum_by(cells.len(), |at| (cells[at] - anchor).powi(2)),
            Basis::Labels { trend: Some(trend) } => {
                let slope = self.slope(values);
                sum_by(cells.len(), |at| (cells[at] - anchor - slope * trend[at]).powi(2))
                    + slope * slope * self.variance / TREND_VARIANCE
            }
            Basis::Grid(grid) => {
                let weights = grid.apply(|axis| &axis.analyse, cells);
                sum_by(weights.len(), |at| weights[at] * weights[at] / grid.spreads[at])
            }
        };
        dispersion * squares / (2.0 * self.variance)
    }

    /// The multiple of the trend in `values`.
    fn slope(&self, values: &[f64]) -> f64 {
        let Basis::Labels { trend: Some(trend) } = &self.basis else { return 0.0 };
        let along = sum_by(trend.len(), |at| trend[at] * (values[at] - values[trend.len()]));
        along / (dot(trend, trend) + self.variance / TREND_VARIANCE)
    }

    /// The Fenchel gap: the most that the risk, if it were linear, and the prior could lose
    /// together. `drift` is the size of a free intercept's gradient, since the best intercept
    /// moves with this term's values.
    fn gap(&self, values: &[f64], gradient: &[f64], drift: f64, dispersion: f64) -> f64 {
        let (anchor, cells) = (values[values.len() - 1], &values[..values.len() - 1]);
        let precision = dispersion / self.variance;
        // The residual's square, and the largest variance of a cell, both over `self.variance`.
        let (squares, widest) = match &self.basis {
            Basis::Labels { trend } => {
                let (slope, trend) = (self.slope(values), trend.as_deref());
                let x = |at: usize| trend.map_or(0.0, |trend| trend[at]);
                let residual =
                    |at: usize| gradient[at] + precision * (cells[at] - anchor - slope * x(at));
                let along = sum_by(cells.len(), |at| residual(at) * x(at));
                let farthest =
                    trend.unwrap_or_default().iter().fold(0.0_f64, |most, x| most.max(x * x));
                let ratio = TREND_VARIANCE / self.variance;
                (
                    sum_by(cells.len(), |at| residual(at).powi(2)) + ratio * along * along,
                    1.0 + ratio * farthest,
                )
            }
            Basis::Grid(grid) => {
                let weights = grid.apply(|axis| &axis.analyse, cells);
                let slopes = grid.apply(|axis| &axis.project, gradient);
                let term = |at: usize| {
                    (slopes[at] * grid.spreads[at] + precision * weights[at]).powi(2)
                        / grid.spreads[at]
                };
                (sum_by(weights.len(), term), grid.axes.iter().map(|axis| axis.widest()).product())
            }
        };
        (squares.sqrt() + drift * widest.sqrt()).powi(2) / (2.0 * precision)
    }

    /// Moves `values` to, or towards, the minimiser of Σ (½·h·t² − y·t) plus the cost. Returns
    /// about the gap from which it started.
    pub fn improve(
        &self,
        curvatures: &[f64],
        targets: &[f64],
        values: &mut [f64],
        dispersion: f64,
    ) -> f64 {
        let (precision, count) = (dispersion / self.variance, curvatures.len());
        match &self.basis {
            Basis::Labels { trend } => {
                let no_trend = if trend.is_none() { vec![0.0; count] } else { Vec::new() };
                let trend = trend.as_deref().unwrap_or(&no_trend);
                solve_labels(
                    [curvatures, targets, trend],
                    [precision, dispersion / TREND_VARIANCE],
                    values,
                )
            }
            Basis::Grid(grid) => {
                descend(grid, precision, curvatures, targets, &mut values[..count])
            }
        }
    }
}

impl Basis {
    /// From each cell's curvature, and the gradient that it would have if the term were zero. The
    /// coefficients are taken to be independent, which spares factoring their Hessian.
    pub fn evidence(&self, curvatures: &[f64], gradient: &[f64], dispersion: f64) -> Evidence {
        match self {
            Self::Grid(grid) => {
                let mut slopes = grid.apply(|axis| &axis.project, gradient);
                let mut stiffness = grid.apply(|axis| &axis.project_squares, curvatures);
                for ((slope, stiffness), spread) in
                    slopes.iter_mut().zip(&mut stiffness).zip(&grid.spreads)
                {
                    (*slope, *stiffness) = (*slope * spread.sqrt(), *stiffness * spread);
                }
                best_variance(&stiffness, &slopes, dispersion)
            }
            Self::Labels { trend: None } => best_variance(curvatures, gradient, dispersion),
            Self::Labels { trend: Some(trend) } => {
                let own = best_variance(curvatures, gradient, dispersion);
                let curvature = sum_by(trend.len(), |at| curvatures[at] * trend[at] * trend[at]);
                let along = log_likelihood(
                    &[curvature],
                    &[dot(trend, gradient)],
                    dispersion / TREND_VARIANCE,
                    dispersion,
                );
                Evidence { nats: own.nats + along.max(0.0), ..own }
            }
        }
    }
}

/// With the labels' own values eliminated, the anchor and the slope solve a 2 × 2 system.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn solve_labels(columns: [&[f64]; 3], precisions: [f64; 2], values: &mut [f64]) -> f64 {
    let ([precision, on_slope], count) = (precisions, values.len() - 1);
    let [curvatures, targets, trend] = columns.map(|column| &column[..count]);
    let softness: Vec<f64> = curvatures.iter().map(|h| 1.0 / (h + precision)).collect();
    let mut passed: Vec<f64> = softness.iter().map(|soft| soft * precision).collect();
    let (a, y) = (dot(&passed, curvatures), dot(&passed, targets));
    passed.iter_mut().zip(trend).for_each(|(passed, x)| *passed *= x);
    let (b, xy) = (dot(&passed, curvatures), dot(&passed, targets));
    passed.iter_mut().zip(trend).for_each(|(passed, x)| *passed *= x);
    let c = dot(&passed, curvatures) + on_slope;
    let (anchor, slope) = ((c * y - b * xy) / (a * c - b * b), (a * xy - b * y) / (a * c - b * b));

    let (own, mut residuals) = (&mut values[..count], passed);
    for at in 0..count {
        let total = targets[at] + precision * (anchor + slope * trend[at]);
        residuals[at] = total - (curvatures[at] + precision) * own[at];
        own[at] = total * softness[at];
    }
    values[count] = anchor;
    dot(&residuals, &residuals) / (2.0 * precision)
}

/// Conjugate gradients on the coefficients, preconditioned by their own curvatures.
fn descend(
    grid: &GridBasis,
    precision: f64,
    curvatures: &[f64],
    targets: &[f64],
    cells: &mut [f64],
) -> f64 {
    let gradient: Vec<f64> =
        curvatures.iter().zip(&*cells).zip(targets).map(|((h, t), y)| h * t - y).collect();
    let weights = grid.apply(|axis| &axis.analyse, cells);
    let springs: Vec<f64> = grid.spreads.iter().map(|spread| precision / spread).collect();
    let mut diagonal = grid.apply(|axis| &axis.project_squares, curvatures);
    let mut residual = grid.apply(|axis| &axis.project, &gradient);
    for at in 0..weights.len() {
        diagonal[at] += springs[at];
        residual[at] = -residual[at] - springs[at] * weights[at];
    }
    let gap = sum_by(springs.len(), |at| residual[at] * residual[at] / springs[at]) / 2.0;

    let (mut direction, mut first, mut last) = (vec![0.0; weights.len()], None, 1.0);
    for step in 1..=MOST_STEPS {
        let size = sum_by(diagonal.len(), |at| residual[at] * residual[at] / diagonal[at]);
        if size <= ENOUGH * ENOUGH * *first.get_or_insert(size) || !size.is_normal() {
            break;
        }
        for at in 0..direction.len() {
            direction[at] = residual[at] / diagonal[at] + size / last * direction[at];
        }
        let mut moved = grid.apply(|axis| &axis.expand, &direction);
        let bend = sum_by(moved.len(), |at| curvatures[at] * moved[at] * moved[at])
            + sum_by(direction.len(), |at| springs[at] * direction[at] * direction[at]);
        let length = size / bend;
        cells.iter_mut().zip(&moved).for_each(|(cell, moved)| *cell += length * moved);
        if step < MOST_STEPS {
            moved.iter_mut().zip(curvatures).for_each(|(moved, curvature)| *moved *= curvature);
            let pushed = grid.apply(|axis| &axis.project, &moved);
            for at in 0..residual.len() {
                residual[at] -= length * (pushed[at] + springs[at] * direction[at]);
            }
        }
        last = size;
    }
    gap
}

#[cfg(test)]
mod tests;
