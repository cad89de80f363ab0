//! One Newton step: minimise the damped quadratic model, then search along the way there.

use stumprank_data::Result;
use stumprank_stats::math::dot;

use super::active_set::ActiveSet;
use super::certificate::Certificate;
use super::coupling::Coupling;
use super::goal::Goal;
use super::quadratic::{Enough, LONGEST_STEP, Quadratic, Secant};
use super::radius::Aim;
use super::solver::{FIRST_CORNER_WIDTH, Solver, Stepping};
use crate::terms::penalty::{Size, Strength};

const SECANT_MEMORY: usize = 3;
/// After this many models that use up their sweeps, a small problem is solved exactly.
const SPENT_MODELS: usize = 3;

impl Solver<'_> {
    /// False if no step lowers the objective.
    pub fn step(
        &mut self,
        goal: Goal,
        certificate: &Certificate,
        mut enough: Enough,
    ) -> Result<bool> {
        let scale =
            self.mean_curvature().max(certificate.steepest).max(1e-9 * self.problem.baseline.scale);
        // A corner's curvature says little about any point but this one.
        let least =
            if self.problem.loss.corner().is_some() { 1e-4 * certificate.steepest } else { 0.0 };
        // So may the first point of any cost that has no curvature on part of the line.
        let is_first = self.stepping.damping == 0.0;
        if self.at.sample.is_empty()
            || (is_first && (least > 0.0 || self.problem.loss.has_straight_tail()))
        {
            self.stepping.damping = self.stepping.damping.max(0.1 * scale);
        }
        let mut failures = 0;
        for _ in 0..16 {
            self.stepping.damping = self.stepping.damping.max(1e-8 * scale).max(least);
            let (target, modelled) = self.propose(goal, certificate, enough)?;
            if !self.layout.is_within(&target, &self.at.point, LONGEST_STEP) {
                self.stepping.damping = (10.0 * self.stepping.damping).max(1e-4 * scale);
            } else if let Some(agreement) = self.search_line(goal, target, modelled)? {
                if agreement < 0.25 {
                    self.stepping.damping = (4.0 * self.stepping.damping).max(1e-4 * scale);
                } else if agreement > 0.6 {
                    self.stepping.damping /= 4.0;
                }
                return Ok(true);
            } else if failures < 3 {
                failures += 1;
                self.stepping.sweeps_crawl = true;
                enough = Enough {
                    gradient: enough.gradient / 10.0,
                    share: enough.share / 100.0,
                    ..enough
                };
                self.stepping.damping = (4.0 * self.stepping.damping).max(1e-3 * scale);
            } else {
                break;
            }
        }
        Ok(false)
    }

    /// The model's minimiser, and the change in the risk that the model expects there.
    pub fn propose(
        &mut self,
        goal: Goal,
        certificate: &Certificate,
        enough: Enough,
    ) -> Result<(Vec<f64>, f64)> {
        let (layout, at, monitor) = (self.layout.as_ref(), &self.at, self.problem.monitor);
        let tolerance = enough.gradient;
        let diagonal = at.sample_is_complete.then_some(at.curvature.as_slice());
        let coupling = Coupling::new(layout, &at.sample, at.weight.recip(), diagonal);
        let Stepping { damping, spent_models, is_final, ref secants, .. } = self.stepping;
        // A rough solve earns no more sweeps, though its two methods still take turns.
        let spent = if is_final { spent_models } else { spent_models % 2 };
        let mut model = Quadratic::new(layout, at, &coupling, certificate, damping, secants, spent);
        let is_sharp = self.problem.loss.corner().is_some_and(|width| width < FIRST_CORNER_WIDTH);
        if (is_sharp || self.stepping.sweeps_crawl)
            && let Some(stumps) = ActiveSet::new(layout, at, &model, is_sharp)
        {
            let (point, strength, modelled) = stumps.minimise(goal, tolerance, monitor)?;
            self.strength = strength;
            return Ok((layout.without_wrong_jumps(point), modelled));
        }
        match goal {
            Goal::Penalty(strength) => model.minimise(strength, enough, monitor)?,
            Goal::Radius { radius, ridge } => {
                // The guess for small data ignores the number of rows, so that integer weights
                // take the same steps as repeated rows.
                let guess = if self.problem.is_small() {
                    certificate.steepest / 16.0
                } else {
                    at.noise / 2.0
                };
                let start = Strength {
                    l1: if self.strength.l1 > 0.0 { self.strength.l1 } else { guess },
                    ridge,
                };
                let aim =
                    Aim { radius, floor: self.tolerance() / (4.0 * radius.max(1.0)), tolerance };
                self.strength =
                    self.stepping.radius_search.find(&mut model, start, aim, monitor)?;
            }
        }
        self.stepping.sweeps += model.sweeps;
        if model.is_spent() && !model.has_run_away() {
            self.stepping.spent_models += 1;
            self.stepping.sweeps_crawl |= self.stepping.spent_models >= SPENT_MODELS;
        }
        Ok((model.point().to_vec(), model.risk_change()))
    }

    /// Moves towards `target`, and returns the share of the predicted gain that the whole step made.
    fn search_line(&mut self, goal: Goal, target: Vec<f64>, modelled: f64) -> Result<Option<f64>> {
        // Inside the ball norm is free, and charging for it would hide the gain of using it.
        let wanted = self.layout.size(&target);
        let free_norm = if matches!(goal, Goal::Radius { .. }) { wanted.norm } else { 0.0 };
        let cost = |size: Size| Size { norm: size.norm.max(free_norm), ..size }.cost(self.strength);
        let cost_here = cost(self.layout.size(&self.at.point));
        let (start, added_cost) = (self.at.risk + cost_here, cost(wanted) - cost_here);
        let predicted = modelled + added_cost;
        if predicted >= 0.0 || predicted.is_nan() {
            return Ok(None);
        }
        let step = difference(&target, &self.at.point);
        let slope = dot(&self.at.gradient, &step) + added_cost;
        let (mut length, mut point, mut agreement) = (1.0, target, None);
        for _ in 0..20 {
            let next = self.problem.evaluate(&self.layout, point)?;
            let size = if length == 1.0 { wanted } else { self.layout.size(&next.point) };
            let change = next.risk + cost(size) - start;
            // Below this the risk's rounding hides the gain, and the model is trusted.
            let unmeasurable = -predicted < 1e-13 * start && change < 1e-11 * start;
            let agreement =
                *agreement.get_or_insert(if unmeasurable { 1.0 } else { change / predicted });
            if change <= 1e-3 * length * predicted || unmeasurable {
                if self.problem.ranks {
                    let step = difference(&next.point, &self.at.point);
                    self.stepping.secants.push(Secant {
                        step,
                        change: difference(&next.gradient, &self.at.gradient),
                    });
                    self.stepping
                        .secants
                        .drain(..self.stepping.secants.len().saturating_sub(SECANT_MEMORY));
                }
                self.at = next;
                return Ok(Some(agreement));
            }
            let parabola = -slope * length / (2.0 * (change - slope * length));
            length *= if parabola.is_nan() { 0.1 } else { parabola.clamp(0.1, 0.5) };
            let target = self.at.point.iter().zip(&step).map(|(from, step)| from + length * step);
            point = self.layout.without_wrong_jumps(target.collect());
        }
        Ok(None)
    }
}

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}
