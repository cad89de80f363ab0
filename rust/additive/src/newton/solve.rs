//! From a start to the goal: Newton steps until the certificate is good enough.

use std::sync::Arc;

use stumprank_data::{Error, Result};

use super::certificate::Certificate;
use super::goal::{Goal, Precision};
use super::problem::{Evaluation, Problem};
use super::quadratic::Enough;
use super::solver::{Solver, Step, Stepping};
use crate::terms::layout::Layout;
use crate::terms::penalty::Strength;
use crate::tuned::search::LEAST_GAIN;
use crate::tuned::stopping::{FORCING, MOST_FINAL_STEPS, PATIENCE, ROUGH_SHARE};

impl<'a> Solver<'a> {
    /// Starts from `point`, or else from the best constant score.
    pub fn new(
        mut problem: Problem<'a>,
        mut layout: Arc<Layout>,
        point: Option<Vec<f64>>,
    ) -> Result<Self> {
        if point.is_none() {
            Arc::make_mut(&mut layout).dispersion =
                problem.baseline.dispersion / problem.training_share();
        }
        let point = match (point, problem.thinned()) {
            (Some(point), _) => point,
            (None, Some(thinned)) => Self::new_coarse(thinned, Arc::clone(&layout))?,
            (None, None) => constant_start(&problem, &layout),
        };
        Ok(Self {
            at: problem.evaluate(&layout, point)?,
            problem,
            layout,
            strength: Strength::default(),
            history: Vec::new(),
            stepping: Stepping::default(),
        })
    }

    /// Newton's first steps are far from the end, and need only a few of the rows.
    fn new_coarse(thinned: Problem<'a>, layout: Arc<Layout>) -> Result<Vec<f64>> {
        let mut solver = Self::new(thinned, layout, None)?;
        let units = solver.penalty_units();
        solver.strength = Strength { l1: 0.5 * units.l1, ridge: 2.0 * units.ridge };
        let goal = Goal::Penalty(solver.strength);
        for _ in 0..2 {
            let certificate = solver.certificate(solver.strength);
            solver.step(goal, &certificate, Enough::gradient(0.3 * certificate.steepest))?;
        }
        Ok(solver.at.point)
    }

    /// Returns the duality gap.
    pub fn solve(&mut self, goal: Goal, precision: Precision) -> Result<f64> {
        (self.stepping.spent_models, self.stepping.is_final) = (0, precision == Precision::Final);
        match goal {
            Goal::Penalty(strength) if self.is_smooth(strength) => {
                self.solve_smooth(strength, precision)
            }
            _ => self.solve_any(goal, precision),
        }
    }

    fn is_smooth(&self, strength: Strength) -> bool {
        strength.ridge > 0.0
            && !self.layout.constant_is_paid
            && self.problem.loss.corner().is_none()
    }

    /// Inexact Newton, in the manner of Dembo, Eisenstat and Steihaug (1982): each model is solved
    /// only as well as it can be trusted.
    fn solve_smooth(&mut self, strength: Strength, precision: Precision) -> Result<f64> {
        let is_final = precision == Precision::Final;
        let (goal, mut gain) = (Goal::Penalty(strength), f64::INFINITY);
        self.strength = strength;
        let (most_steps, sweeps) = match precision {
            Precision::Short => (1, PATIENCE / 4),
            Precision::Rough => (PATIENCE, PATIENCE),
            Precision::Final => (MOST_FINAL_STEPS, usize::MAX),
        };
        let mut steps = 0;
        loop {
            let certificate = self.certificate(strength);
            let (gap, cost) = (certificate.penalised_gap(), certificate.size.cost(strength));
            let before = finite(self.at.risk + cost)?;
            self.record(&certificate, gap.min(before));
            let dispersion = self.penalty_units().ridge;
            // One parameter that is a standard error out costs half a nat.
            let wanted = if is_final { self.tolerance() } else { dispersion / 2.0 };
            let is_settled = !is_final && gain <= ROUGH_SHARE * cost + LEAST_GAIN * dispersion;
            if gap <= wanted || is_settled || steps == most_steps {
                return Ok(gap.min(before));
            }
            let share = (0.3 * wanted / gap).max(FORCING);
            if !self.step(
                goal,
                &certificate,
                Enough { gradient: 1e-3 * wanted / certificate.reach(), share, sweeps },
            )? {
                return Ok(gap.min(before));
            }
            gain = before - self.at.risk - self.layout.size(&self.at.point).cost(strength);
            steps += 1;
        }
    }

    fn solve_any(&mut self, goal: Goal, precision: Precision) -> Result<f64> {
        let is_final = precision == Precision::Final;
        let most_steps = if is_final { MOST_FINAL_STEPS } else { PATIENCE };
        let (mut steps, mut stalled, mut wider) = (0, false, None);
        let (mut last_error, mut care) = (f64::INFINITY, 1.0);
        loop {
            let certificate = self.certificate(Strength { l1: 0.0, ridge: goal.ridge() });
            let norm = certificate.size.norm;
            finite(norm + self.at.risk)?;
            let (radius, error, reach) = match goal {
                Goal::Radius { radius, .. } => {
                    let overshoot = (norm - radius).max(0.0) * certificate.steepest;
                    (radius, certificate.gap(radius.max(norm)) + overshoot, radius.max(1e-9))
                }
                Goal::Penalty(strength) => {
                    self.strength = strength;
                    (norm, certificate.excess(strength.l1), certificate.reach())
                }
            };
            let gap = certificate.gap(radius).max(0.0) + self.at.slack;
            self.record(&certificate, gap);
            let (wanted, slack) = match precision {
                Precision::Final => (self.tolerance(), self.at.slack),
                // A point that was solved for another goal must move at least once.
                _ if steps == 0 => (1e-9 * self.problem.baseline.scale, 0.0),
                _ => (
                    ROUGH_SHARE * certificate.size.cost(self.strength).max(1e-2 * self.strength.l1),
                    0.0,
                ),
            };

            let sharpen = slack > wanted / 2.0 && (error < slack || stalled);
            let gives_up = (stalled && !sharpen) || steps >= most_steps;
            if (error + slack <= wanted || gives_up) && (norm <= radius || !is_final) {
                return Ok(gap);
            } else if gives_up {
                self.shrink(radius / norm)?;
            } else if sharpen {
                wider = Some(self.sharpen(wider)?);
                stalled = false;
            } else {
                // Sweeps that change little may still be far from done.
                let is_stuck = slack == 0.0 && (error / last_error - 1.0).abs() < 0.1;
                (last_error, care) = (error, if is_stuck { 2.0 * care } else { care });
                // The gap of a sharp hinge can be huge at a point that is nearly right.
                let error = if slack > 0.0 { error.min(3.0 * slack) } else { error };
                let gradient = self.step_tolerance(error, wanted, reach) / care;
                stalled = !self.step(goal, &certificate, Enough::gradient(gradient))?;
            }
            steps += 1;
            self.stepping.sweeps_crawl |= steps == PATIENCE;
        }
    }

    /// The error to allow in a stump's gradient when the quadratic model is solved: about what the
    /// model itself will be wrong by.
    fn step_tolerance(&self, error: f64, wanted: f64, reach: f64) -> f64 {
        let share = if self.at.sample_is_complete { 0.1 } else { 0.3 };
        let tolerance = (share * error).max(wanted / 2.0) / reach;
        // On large data a pass costs many sweeps, so even the first models are solved well.
        if self.problem.is_small() { tolerance } else { tolerance.min(0.1 * self.at.noise) }
    }

    /// Halves the width of the hinge's corner, and returns the point from before. The minimiser is
    /// piecewise linear in the width, so that point and the `wider` one foretell the next.
    fn sharpen(&mut self, wider: Option<Vec<f64>>) -> Result<Vec<f64>> {
        if let Some(width) = self.problem.loss.corner() {
            self.problem.loss.smooth_corner(width / 2.0);
        }
        let before = self.at.point.clone();
        self.restart()?;
        if let Some(wider) = wider {
            let next = self
                .problem
                .evaluate(&self.layout, self.layout.extrapolate(&wider, &before, 0.5))?;
            let objective =
                |at: &Evaluation| at.risk + self.layout.size(&at.point).cost(self.strength);
            if objective(&next) < objective(&self.at) {
                self.at = next;
            }
        }
        Ok(before)
    }

    fn record(&mut self, certificate: &Certificate, gap: f64) {
        let size = certificate.size;
        let sweeps = std::mem::take(&mut self.stepping.sweeps);
        self.history.push(Step {
            norm: size.norm,
            steps: size.steps,
            risk: self.at.risk,
            gap,
            sweeps,
        });
    }

    /// Scales the stumps' weights by a little under `factor`, so that rounding cannot undo it.
    fn shrink(&mut self, factor: f64) -> Result<()> {
        let factor = if factor < 1e-9 { 0.0 } else { factor * (1.0 - 1e-9) };
        let mut point = self.at.point.clone();
        for block in self.layout.blocks.iter().filter(|block| block.penalty().is_sparse()) {
            let values = &mut point[block.range.clone()];
            let centre = if self.layout.constant_is_paid { 0.0 } else { values[block.anchor()] };
            values.iter_mut().for_each(|value| *value = centre + factor * (*value - centre));
        }
        self.move_to(point)
    }
}

fn finite(objective: f64) -> Result<f64> {
    let fault = "the risk overflowed; rescale the weights or use a smaller radius";
    if objective.is_finite() { Ok(objective) } else { Err(Error::Input(fault.into())) }
}

fn constant_start(problem: &Problem<'_>, layout: &Layout) -> Vec<f64> {
    let free = !problem.ranks && !layout.constant_is_paid;
    layout.constant_point(if free { problem.baseline.constant } else { 0.0 })
}
