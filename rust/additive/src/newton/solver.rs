//! The solver's state, and what can be read from it.

use std::sync::Arc;

use stumprank_data::Result;

use super::certificate::Certificate;
use super::problem::{Evaluation, Problem};
use super::quadratic::Secant;
use super::radius::RadiusSearch;
use crate::passes::Task;
use crate::terms::census::TermCensus;
use crate::terms::evidence::Evidence;
use crate::terms::grouping::Grouping;
use crate::terms::layout::{Block, Layout};
use crate::terms::penalty::Strength;
use stumprank_stats::math::dot;
use stumprank_stats::pairs::PairSums;

/// A loss's corner is smoothed over this width at first, and in all comparisons of models.
pub const FIRST_CORNER_WIDTH: f64 = 0.5;

/// Once this many models of a solve have used up their sweeps, its digits are no longer cheap.
const CRAWLING_MODELS: usize = 16;

/// What one step passes on to the next.
#[derive(Debug, Clone, Default)]
pub struct Stepping {
    /// Curvature added for each unit of a parameter's mass.
    pub damping: f64,
    pub radius_search: RadiusSearch,
    pub sweeps_crawl: bool,
    /// The models of this solve that used up their sweeps.
    pub spent_models: usize,
    pub is_final: bool,
    pub secants: Vec<Secant>,
    /// Sweeps since the history was last written.
    pub sweeps: usize,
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
    pub strength: Strength,
    pub history: Vec<Step>,
    pub stepping: Stepping,
}

impl Solver<'_> {
    /// To be called once `problem` has changed.
    pub fn restart(&mut self) -> Result<()> {
        self.move_to(self.at.point.clone())
    }

    /// Gives the features these groupings. A cross on a feature that this drops goes with it.
    pub fn regroup(&mut self, groupings: Vec<Grouping>) -> Result<()> {
        let mut terms = self.layout.terms();
        let goes =
            |(new, old): (&Grouping, &(_, Grouping))| new.is_dropped() && !old.1.is_dropped();
        let is_dropped: Vec<bool> = groupings.iter().zip(&terms).map(goes).collect();
        terms.iter_mut().zip(groupings).for_each(|(term, grouping)| term.1 = grouping);
        terms.retain(|(census, _)| census.crossed_features().all(|feature| !is_dropped[feature]));
        let point = self.lay_out(terms);
        self.move_to(point)
    }

    /// Goes on with the crosses that `keeps` chooses, and with new ones at the given values.
    pub fn replace_crosses(
        &mut self,
        keeps: impl Fn(&Block) -> bool,
        new: Vec<(Arc<TermCensus>, Grouping, Vec<f64>)>,
    ) -> Result<()> {
        let before = dot(&self.at.point, &self.layout.masses);
        let kept =
            self.layout.blocks.iter().filter(|block| block.census.cross.is_none() || keeps(block));
        let mut point: Vec<f64> =
            kept.clone().flat_map(|block| &self.at.point[block.range.clone()]).copied().collect();
        let mut terms: Vec<_> =
            kept.map(|block| (Arc::clone(&block.census), block.grouping.clone())).collect();
        for (census, grouping, values) in new {
            terms.push((census, grouping));
            point.extend(values);
        }
        self.layout =
            Arc::new(Layout::new(terms, self.layout.constant_is_paid, self.layout.dispersion));
        // The mean score stays.
        let shift = before - dot(&point, &self.layout.masses);
        point[self.layout.blocks[0].range.clone()].iter_mut().for_each(|value| *value += shift);
        self.move_to(point)
    }

    /// Changes the layout, and returns the point in it.
    fn lay_out(&mut self, terms: Vec<(Arc<TermCensus>, Grouping)>) -> Vec<f64> {
        let layout = Layout::new(terms, self.layout.constant_is_paid, self.layout.dispersion);
        let point = layout.carry_over(&self.layout, &self.at.point);
        self.layout = Arc::new(layout);
        point
    }

    /// The total risk on the held-out rows, and their weight.
    pub fn held_out(&self) -> Result<PairSums> {
        if self.problem.validation.is_none() {
            return Ok(self.at.held_out);
        }
        Ok(self.problem.judge().pass(Task::Risk, self.layout.tables(&self.at.point))?.held_out)
    }

    pub fn certificate(&self, strength: Strength) -> Certificate {
        Certificate::new(&self.problem, &self.layout, &self.at, strength)
    }

    /// The risk's second derivative in a shift of all scores, as the rows' curvatures give it.
    pub fn mean_curvature(&self) -> f64 {
        self.at.curvature[self.layout.blocks[0].range.clone()].iter().sum()
    }

    /// The risk as Σ (½·h·t² − y·t) in one block's values t, with the others held still: h and y.
    /// Each h is positive, even for a cost that has no curvature on part of the line.
    pub fn newton_targets(&self, block: &Block) -> (Vec<f64>, Vec<f64>) {
        let (at, mean) = (&self.at, self.mean_curvature().max(1e-9 * self.problem.baseline.scale));
        let terms = |p: usize| {
            let curvature = 0.95 * at.curvature[p] + 0.05 * mean * (self.layout.masses[p] + 1e-9);
            (curvature, curvature * at.point[p] - at.gradient[p])
        };
        block.range.clone().map(terms).unzip()
    }

    /// The support for a term, with the others held still.
    pub fn evidence(&self, block: &Block) -> Option<Evidence> {
        let (at, cells) = (&self.at, block.range.start..block.range.end - 1);
        let without =
            |p: usize| at.gradient[p] - at.curvature[p] * (at.point[p] - at.point[cells.end]);
        let gradient: Vec<f64> = cells.clone().map(without).collect();
        block.penalty().evidence(&at.curvature[cells], &gradient, self.penalty_units().ridge)
    }

    /// The natural units of the two penalties: the noise in a stump's gradient, and the ridge that
    /// one row's evidence is worth.
    pub fn penalty_units(&self) -> Strength {
        let scale = self.problem.baseline.scale;
        let noise = self.at.noise.max(1e-12 * scale);
        Strength { l1: noise, ridge: noise * noise / self.mean_curvature().max(1e-6 * scale) }
    }

    /// The gap at which a final solve stops. Newton's method with an exact Hessian gains digits
    /// cheaply; with a sampled one, or a corner, each costs more passes.
    pub fn tolerance(&self) -> f64 {
        // Tables overlap their main effects, so their last digits cost many sweeps too. With a
        // given radius the user has asked for them.
        let has_tables = self.layout.blocks.len() > self.layout.features().len();
        let is_loose = has_tables && self.problem.is_tuned;
        let is_cheap =
            self.stepping.spent_models < CRAWLING_MODELS || self.problem.loss.corner().is_some();
        let is_exact = self.problem.is_small() && !is_loose && is_cheap;
        let Problem { baseline, loss, .. } = &self.problem;
        baseline.scale
            * match (is_exact, loss.corner().is_some()) {
                (true, false) => 1e-6,
                (true, true) => 5e-5,
                (false, false) if baseline.effective_rows <= 250_000.0 && !is_loose => 1e-4,
                (false, false) => 5e-4,
                (false, true) => 1e-3,
            }
    }

    pub(super) fn move_to(&mut self, point: Vec<f64>) -> Result<()> {
        self.stepping.secants.clear();
        self.at = self.problem.evaluate(&self.layout, point)?;
        Ok(())
    }
}
