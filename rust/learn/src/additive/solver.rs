//! Proximal Newton: a pass, a step on the quadratic model, and a line search, until the
//! certificate is good enough.

use std::sync::Arc;

use stumprank_stats::cost::{Cost, Phi};

use super::certificate::Certificate;
use super::layout::{Block, Grouping, Layout, Penalty};
use super::problem::{Evaluation, Problem};
use super::roots;
use super::step::Stepping;
use crate::{Error, Result};

const MOST_FINAL_STEPS: usize = 600;
/// A solve that has taken this many steps goes over to the exact method, if it is small enough.
const PATIENCE: usize = 30;
const MOST_ROUGH_STEPS: usize = 12;
/// A rough solve stops at this share of the penalty's value. The gap is first order in the error,
/// so the risk is then far closer than that.
const ROUGH_GAP: f64 = 0.3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    Radius { radius: f64, ridge: f64 },
    Penalty(Penalty),
}

impl Goal {
    /// The same goal for a problem on part of the rows, where the same evidence is a larger share
    /// of the mean risk.
    pub fn for_part(self, problem: &Problem<'_>) -> Self {
        let share = problem.training_share();
        match self {
            Self::Penalty(Penalty { l1, ridge }) => {
                Self::Penalty(Penalty { l1: l1 / share.sqrt(), ridge: ridge / share })
            }
            radius => radius,
        }
    }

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
    pub stepping: Stepping,
}

impl<'a> Solver<'a> {
    /// Starts from `point`, or else from the best constant score.
    pub fn new(
        mut problem: Problem<'a>,
        layout: Arc<Layout>,
        point: Option<Vec<f64>>,
    ) -> Result<Self> {
        let point = match (point, problem.thinned()) {
            (Some(point), _) => point,
            (None, Some(thinned)) => Self::new_coarse(thinned, Arc::clone(&layout))?,
            (None, None) => constant_start(&problem, &layout),
        };
        Ok(Self {
            at: problem.evaluate(&layout, point)?,
            problem,
            layout,
            penalty: Penalty::default(),
            history: Vec::new(),
            stepping: Stepping::default(),
        })
    }

    /// Newton's first steps are far from the end, and need only a few of the rows.
    fn new_coarse(thinned: Problem<'a>, layout: Arc<Layout>) -> Result<Vec<f64>> {
        let steps = if thinned.thinned().is_some() { 1 } else { 2 };
        let mut solver = Self::new(thinned, layout, None)?;
        let units = solver.penalty_units();
        solver.penalty = Penalty { l1: 0.5 * units.l1, ridge: 2.0 * units.ridge };
        let goal = Goal::Penalty(solver.penalty);
        for _ in 0..steps {
            let certificate = solver.certificate(goal.ridge());
            solver.step(goal, &certificate, 0.3 * certificate.steepest)?;
        }
        Ok(solver.at.point)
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

    /// The risk as Σ (½·h·t² − y·t) in one block's values t, with the others held still: h and y.
    /// Each h is positive, even for a cost that has no curvature on part of the line.
    pub fn newton_targets(&self, block: &Block) -> (Vec<f64>, Vec<f64>) {
        let (at, mean) = (&self.at, self.mean_curvature().max(1e-9));
        let terms = |p: usize| {
            let curvature = 0.95 * at.curvature[p] + 0.05 * mean * (self.layout.masses[p] + 1e-9);
            (curvature, curvature * at.point[p] - at.gradient[p])
        };
        block.range.clone().map(terms).unzip()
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
        let hinge = matches!(self.problem.loss.cost, Cost::Hinge { .. });
        match (self.problem.is_small(), hinge) {
            (true, false) => 1e-6,
            (true, true) => 5e-5,
            (false, false) if self.problem.census.rows <= 250_000.0 => 1e-4,
            (false, false) => 5e-4,
            (false, true) => 1e-3,
        }
    }

    /// Returns the duality gap.
    pub fn solve(&mut self, goal: Goal, precision: Precision) -> Result<f64> {
        let is_final = precision == Precision::Final;
        let most_steps = if is_final { MOST_FINAL_STEPS } else { MOST_ROUGH_STEPS };
        let (mut steps, mut stalled, mut wider) = (0, false, None);
        loop {
            let certificate = self.certificate(goal.ridge());
            let norm = certificate.size.norm;
            if !(norm + self.at.risk).is_finite() {
                return Err(Error::Input(
                    "the risk overflowed; rescale the weights or use a smaller radius".into(),
                ));
            }
            let (radius, error, reach) = match goal {
                Goal::Radius { radius, .. } => {
                    let overshoot = (norm - radius).max(0.0) * certificate.steepest;
                    (radius, certificate.gap(radius.max(norm)) + overshoot, radius.max(1e-9))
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
                // A point that was solved for another goal must move at least once.
                Precision::Rough if steps == 0 => (1e-9, 0.0),
                Precision::Rough => (
                    ROUGH_GAP * certificate.size.cost(self.penalty).max(1e-2 * self.penalty.l1),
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
                // The gap of a sharp hinge can be huge at a point that is nearly right.
                let error = if slack > 0.0 { error.min(3.0 * slack) } else { error };
                let tolerance = self.step_tolerance(error, wanted, reach);
                stalled = !self.step(goal, &certificate, tolerance)?;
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
        if self.problem.is_small() { tolerance } else { tolerance.min(0.3 * self.at.noise) }
    }

    /// Halves the width of the hinge's corner, and returns the point from before. The minimiser is
    /// piecewise linear in the width, so that point and the `wider` one foretell the next.
    fn sharpen(&mut self, wider: Option<Vec<f64>>) -> Result<Vec<f64>> {
        if let Cost::Hinge { width } = &mut self.problem.loss.cost {
            *width /= 2.0;
        }
        let before = self.at.point.clone();
        self.restart()?;
        if let Some(wider) = wider {
            let next = self
                .problem
                .evaluate(&self.layout, self.layout.extrapolate(&wider, &before, 0.5))?;
            let objective =
                |at: &Evaluation| at.risk + self.layout.size(&at.point).cost(self.penalty);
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

    fn move_to(&mut self, point: Vec<f64>) -> Result<()> {
        self.stepping.secants.clear();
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
}

fn constant_start(problem: &Problem<'_>, layout: &Layout) -> Vec<f64> {
    let free = !problem.ranks && !layout.constant_is_paid;
    layout.constant_point(if free { best_constant(problem) } else { 0.0 })
}

fn best_constant(problem: &Problem<'_>) -> f64 {
    let (cost, flip) = (problem.loss.cost, problem.loss.flip_rate);
    let share = flip + (1.0 - 2.0 * flip) * problem.census.positive / problem.census.weight;
    let share = share.clamp(1e-15, 1.0 - 1e-15);
    let slope =
        |score: f64| ((1.0 - share) * cost.at(score).slope / (share * cost.at(-score).slope)).ln();
    roots::from_guess(|score| slope(score).clamp(-50.0, 50.0), 0.0, 1.0, 1e-13)
}
