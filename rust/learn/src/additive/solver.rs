//! Proximal Newton: a pass, a step on the quadratic model, and a line search, until the
//! certificate is good enough.

use std::sync::Arc;

use stumprank_stats::cost::{Cost, Phi};
use stumprank_stats::math::dot;

use super::certificate::Certificate;
use super::coupling::Coupling;
use super::layout::{Grouping, Layout, Penalty};
use super::problem::{Evaluation, Problem};
use super::quadratic::{Quadratic, Secant};
use super::radius::RadiusSearch;
use super::roots;
use crate::Result;

/// No parameter moves further in a step: where curvature vanishes, the model knows no limit.
const LONGEST_STEP: f64 = 12.0;
const SECANT_MEMORY: usize = 3;
/// A model's sweeps stop after visiting about this many cells.
const CELLS_A_MODEL: usize = 400_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    Radius { radius: f64, ridge: f64 },
    Penalty(Penalty),
}

impl Goal {
    pub fn ridge(self) -> f64 {
        match self {
            Self::Radius { ridge, .. } | Self::Penalty(Penalty { ridge, .. }) => ridge,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// Enough to compare models: the gap is a fraction of the penalty. The hinge stays smoothed.
    Rough,
    Final,
}

/// One point on the solver's way.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub norm: f64,
    pub steps: usize,
    pub risk: f64,
    pub gap: f64,
    pub sweeps: usize,
}

#[derive(Clone)]
pub struct Solver<'a> {
    pub problem: Problem<'a>,
    pub layout: Arc<Layout>,
    pub at: Evaluation,
    /// The penalty for which the point was last solved.
    pub penalty: Penalty,
    pub history: Vec<Step>,
    damping: f64,
    secants: Vec<Secant>,
    radius_search: RadiusSearch,
    sweeps: usize,
}

impl<'a> Solver<'a> {
    /// Starts from `point`, or else from the best constant score.
    pub fn new(
        mut problem: Problem<'a>,
        layout: Arc<Layout>,
        point: Option<Vec<f64>>,
    ) -> Result<Self> {
        let point = point.unwrap_or_else(|| {
            let free = !problem.ranks && !layout.constant_is_paid;
            layout.constant_point(if free { best_constant(&problem) } else { 0.0 })
        });
        Ok(Self {
            at: problem.evaluate(&layout, point)?,
            problem,
            layout,
            penalty: Penalty::default(),
            history: Vec::new(),
            damping: 0.0,
            secants: Vec::new(),
            radius_search: RadiusSearch::default(),
            sweeps: 0,
        })
    }

    /// To be called once `problem` has changed.
    pub fn restart(&mut self) -> Result<()> {
        self.move_to(self.at.point.clone())
    }

    pub fn regroup(&mut self, groupings: Vec<Grouping>) -> Result<()> {
        let layout = Layout::new(self.problem.census, groupings, self.layout.constant_is_paid);
        let point = layout.carry_over(self.problem.census, &self.layout, &self.at.point);
        self.layout = Arc::new(layout);
        self.move_to(point)
    }

    pub fn certificate(&self, ridge: f64) -> Certificate {
        Certificate::new(&self.layout, &self.at, ridge, self.problem.ranks)
    }

    /// The risk's second derivative in a shift of all scores, as the rows' curvatures give it.
    pub fn mean_curvature(&self) -> f64 {
        self.at.curvature[self.layout.blocks[0].range.clone()].iter().sum()
    }

    /// The natural units of the two penalties: the noise in a stump's gradient, and the ridge that
    /// one row's evidence is worth.
    pub fn penalty_units(&self) -> Penalty {
        let noise = self.at.noise.max(1e-12);
        Penalty { l1: noise, ridge: noise * noise / self.mean_curvature().max(1e-6) }
    }

    /// The gap at which a final solve stops. Newton's method with an exact Hessian gains digits
    /// cheaply; with a sampled one, or a corner, each costs more passes.
    pub fn tolerance(&self) -> f64 {
        match (self.problem.is_small(), self.problem.loss.cost) {
            (true, Cost::Hinge { .. }) => 5e-5,
            (false, Cost::Hinge { .. }) => 1e-3,
            (true, _) => 1e-6,
            (false, _) => 1e-4,
        }
    }

    /// Returns the duality gap.
    pub fn solve(&mut self, goal: Goal, precision: Precision) -> Result<f64> {
        let most_steps = if precision == Precision::Final { 200 } else { 12 };
        let mut stalled = false;
        for step in 0.. {
            let certificate = self.certificate(goal.ridge());
            let norm = certificate.size.norm;
            let (radius, error, reach) = match goal {
                Goal::Radius { radius, .. } => {
                    let overshoot = (norm - radius).max(0.0) * certificate.steepest;
                    (radius, certificate.gap(radius.max(norm)) + overshoot, radius)
                }
                Goal::Penalty(penalty) => {
                    self.penalty = penalty;
                    (norm, certificate.excess(penalty.l1), certificate.reach())
                }
            };
            let gap = certificate.gap(radius).max(0.0) + self.at.slack;
            self.record(&certificate, gap);
            let (wanted, slack) = match precision {
                Precision::Final => (self.tolerance(), self.at.slack),
                Precision::Rough => (0.0, 0.0),
            };
            let wanted = if precision == Precision::Final {
                wanted
            } else if step == 0 {
                1e-9
            } else {
                super::knob("ROUGH", 0.3)
                    * certificate.size.cost(self.penalty).max(1e-2 * self.penalty.l1)
            };

            let sharpen = slack > wanted / 2.0 && (error < slack || stalled);
            let done = error + slack <= wanted || (stalled && !sharpen) || step >= most_steps;
            if done && (norm <= radius || precision == Precision::Rough) {
                return Ok(gap);
            } else if done && (stalled || step >= most_steps) {
                self.shrink(radius / norm)?;
            } else if sharpen && let Cost::Hinge { width } = &mut self.problem.loss.cost {
                *width /= 3.0;
                stalled = false;
                self.restart()?;
            } else {
                let share = if self.at.sample_is_complete {
                    super::knob("SH1", 0.05)
                } else {
                    super::knob("SH2", 0.1)
                };
                let tolerance = (share * error).max(wanted / 4.0) / reach.max(1e-9);
                stalled = !self.step(goal, &certificate, tolerance)?;
            }
        }
        unreachable!("the loop returns once its steps are spent")
    }

    fn record(&mut self, certificate: &Certificate, gap: f64) {
        let size = certificate.size;
        let sweeps = std::mem::take(&mut self.sweeps);
        self.history.push(Step {
            norm: size.norm,
            steps: size.steps,
            risk: self.at.risk,
            gap,
            sweeps,
        });
    }

    fn move_to(&mut self, point: Vec<f64>) -> Result<()> {
        self.secants.clear();
        self.at = self.problem.evaluate(&self.layout, point)?;
        Ok(())
    }

    /// Scales the stumps' weights by a little under `factor`, so that rounding cannot undo it.
    fn shrink(&mut self, factor: f64) -> Result<()> {
        let factor = if factor < 1e-9 { 0.0 } else { factor * (1.0 - 1e-9) };
        let mut point = self.at.point.clone();
        for block in &self.layout.blocks {
            let values = &mut point[block.range.clone()];
            let centre = if self.layout.constant_is_paid { 0.0 } else { values[block.anchor()] };
            values.iter_mut().for_each(|value| *value = centre + factor * (*value - centre));
        }
        self.move_to(point)
    }

    /// False if no step lowers the objective.
    fn step(&mut self, goal: Goal, certificate: &Certificate, tolerance: f64) -> Result<bool> {
        let scale = self.mean_curvature().max(certificate.steepest).max(1e-9);
        for _ in 0..12 {
            self.damping = self.damping.max(1e-8 * scale);
            let (target, predicted) = self.propose(goal, certificate, tolerance)?;
            let moves = target.iter().zip(&self.at.point).map(|(to, from)| (to - from).abs());
            if moves.clone().all(|distance| distance <= LONGEST_STEP) {
                if predicted >= 0.0 {
                    return Ok(false);
                }
                let Some(agreement) = self.search_line(target, predicted)? else {
                    return Ok(false);
                };
                if agreement < 0.25 {
                    self.damping = (4.0 * self.damping).max(super::knob("DAMP", 1e-3) * scale);
                } else if agreement > 0.6 {
                    self.damping /= 4.0;
                }
                return Ok(true);
            }
            self.damping = (10.0 * self.damping).max(1e-4 * scale);
        }
        Ok(false)
    }

    /// The model's minimiser, and the change in the objective that the model expects.
    fn propose(
        &mut self,
        goal: Goal,
        certificate: &Certificate,
        tolerance: f64,
    ) -> Result<(Vec<f64>, f64)> {
        let (layout, at, monitor) = (self.layout.as_ref(), &self.at, self.problem.monitor);
        let coupling = Coupling::new(layout, &at.sample, at.weight.recip());
        let cells = coupling.rows() * layout.blocks.len() + 20 * at.point.len();
        let budget = (CELLS_A_MODEL / cells).clamp(30, 2000);
        let steepest = &certificate.steepest_by_feature;
        let mut model =
            Quadratic::new(layout, at, &coupling, steepest, self.damping, &self.secants);
        match goal {
            Goal::Penalty(penalty) => model.minimise(penalty, tolerance, budget, monitor)?,
            Goal::Radius { radius, ridge } => {
                let floor = self.tolerance() / (4.0 * radius.max(1.0));
                let start = if self.penalty.l1 > 0.0 {
                    self.penalty.l1
                } else {
                    certificate.steepest / 16.0
                };
                let minimise = |l1: f64, tolerance: f64| {
                    model.minimise(Penalty { l1, ridge }, tolerance, budget, monitor)?;
                    Ok((layout.size(model.point()).norm, model.sweeps < budget))
                };
                let l1 = self.radius_search.find(
                    minimise,
                    radius,
                    start.max(floor),
                    floor,
                    tolerance,
                )?;
                self.penalty = Penalty { l1, ridge };
            }
        }
        self.sweeps += model.sweeps;
        let predicted = model.objective(self.penalty) - certificate.size.cost(self.penalty);
        Ok((model.point().to_vec(), predicted))
    }

    /// Moves towards `target`, and returns the share of `predicted` that the whole step gained.
    fn search_line(&mut self, target: Vec<f64>, predicted: f64) -> Result<Option<f64>> {
        let cost = |point: &[f64]| self.layout.size(point).cost(self.penalty);
        let start = self.at.risk + cost(&self.at.point);
        let step = difference(&target, &self.at.point);
        let slope = dot(&self.at.gradient, &step) + cost(&target) - cost(&self.at.point);
        let (mut length, mut point, mut agreement) = (1.0, target, None);
        for _ in 0..20 {
            let next = self.problem.evaluate(&self.layout, point)?;
            let change = next.risk + cost(&next.point) - start;
            // Below this the risk's rounding hides the gain, and the model is trusted.
            let unmeasurable = -predicted < 1e-13 * start && change < 1e-11 * start;
            let agreement =
                *agreement.get_or_insert(if unmeasurable { 1.0 } else { change / predicted });
            if change <= 1e-3 * length * predicted || unmeasurable {
                if self.problem.ranks {
                    let step = difference(&next.point, &self.at.point);
                    self.secants.push(Secant {
                        step,
                        change: difference(&next.gradient, &self.at.gradient),
                    });
                    self.secants.drain(..self.secants.len().saturating_sub(SECANT_MEMORY));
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

fn best_constant(problem: &Problem<'_>) -> f64 {
    let (cost, flip) = (problem.loss.cost, problem.loss.flip_rate);
    let share = flip + (1.0 - 2.0 * flip) * problem.census.positive / problem.census.weight;
    let slope =
        |score: f64| ((1.0 - share) * cost.at(score).slope / (share * cost.at(-score).slope)).ln();
    roots::from_guess(|score| slope(score).clamp(-50.0, 50.0), 0.0, 1.0, 1e-13)
}
