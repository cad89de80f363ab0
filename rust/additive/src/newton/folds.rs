//! One solver for each fold, and what they say together.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_data::holdout::FOLDS;
use stumprank_stats::pairs::PairSums;

use super::goal::{Goal, Precision};
use super::problem::Problem;
use super::solver::Solver;
use crate::passes::{Tables, Task};
use crate::terms::grouping::Grouping;
use crate::terms::layout::{Block, Layout};
use crate::tuned::holdout::ROWS_TO_CHOOSE;
use stumprank_stats::math::add_scaled;

#[derive(Clone)]
pub struct Folds<'a>(pub Vec<Solver<'a>>);

impl<'a> Folds<'a> {
    /// As many as hold out about so many `rows`. A fold with nothing to train on or to measure is
    /// left out, so tiny data may have none.
    pub fn new(problem: &Problem<'a>, layout: &Arc<Layout>, rows: f64) -> Result<Self> {
        Self::start(problem, layout, 0..count(problem, rows))
    }

    /// Adds folds for a choice that rests on them. They take the others' scales, and are solved for `goal`.
    pub fn widen(&mut self, problem: &Problem<'a>, goal: Goal) -> Result<()> {
        let Some((layout, _)) = self.joined() else { return Ok(()) };
        let used = self
            .0
            .iter()
            .filter_map(|solver| solver.problem.held_out())
            .max()
            .map_or(1, |last| last + 1);
        let mut more =
            Self::start(problem, &Arc::new(layout), used..count(problem, ROWS_TO_CHOOSE))?;
        let dispersion = self.0[0].layout.dispersion;
        more.0
            .iter_mut()
            .for_each(|solver| Arc::make_mut(&mut solver.layout).dispersion = dispersion);
        more.solve(goal)?;
        self.0.append(&mut more.0);
        Ok(())
    }

    fn start(problem: &Problem<'a>, layout: &Arc<Layout>, folds: Range<u8>) -> Result<Self> {
        let start = |fold: u8| {
            let solver = Solver::new(problem.holding_out(fold), Arc::clone(layout), None)?;
            let has_minimum = problem.ranks || problem.loss.targets().is_interior(solver.at.mean);
            let is_usable =
                solver.at.weight > 0.0 && has_minimum && solver.held_out()?.weight > 0.0;
            Ok(is_usable.then_some(solver))
        };
        let solvers = folds.into_par_iter().map(start);
        Ok(Self(solvers.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()))
    }

    /// All of the training rows as one fold, with none held out.
    pub fn whole(problem: &Problem<'a>, layout: &Arc<Layout>) -> Result<Self> {
        Ok(Self(vec![Solver::new(problem.clone(), Arc::clone(layout), None)?]))
    }

    /// Solves each fold for what `goal` means on all rows.
    pub fn solve(&mut self, goal: Goal) -> Result<()> {
        self.0.par_iter_mut().try_for_each(|solver| {
            solver.solve(goal.for_part(&solver.problem), Precision::Rough).map(drop)
        })
    }

    pub fn mean(&self, of: impl Fn(&Solver<'a>) -> f64) -> f64 {
        self.0.iter().map(of).sum::<f64>() / self.0.len() as f64
    }

    pub fn held_out_risk(&self) -> Result<f64> {
        self.held_out().map(|total| total.risk / total.weight)
    }

    /// The same for the constant model.
    pub fn constant_risk(&self) -> Result<f64> {
        self.risk_of(|fold| Tables {
            intercept: fold.problem.baseline.constant,
            ..Tables::default()
        })
    }

    /// The shift of all scores that the held-out rows ask for, from a parabola through three.
    pub fn held_out_shift(&self) -> Result<f64> {
        let shifted = |by: f64| {
            self.risk_of(|fold| {
                let tables = fold.layout.tables(&fold.at.point);
                Tables { intercept: tables.intercept + by, ..tables }
            })
        };
        let (below, here, above) = (shifted(-0.25)?, self.held_out_risk()?, shifted(0.25)?);
        let shift = 0.125 * (below - above) / (below - 2.0 * here + above);
        Ok(if shift.is_finite() { shift.clamp(-1.0, 1.0) } else { 0.0 })
    }

    fn risk_of(&self, tables: impl Fn(&Solver<'a>) -> Tables) -> Result<f64> {
        let mut total = PairSums::default();
        for fold in &self.0 {
            total += fold.problem.judge().pass(Task::Risk, tables(fold))?.held_out;
        }
        Ok(total.risk / total.weight)
    }

    /// The change in that risk which is worth one nat.
    pub fn held_out_dispersion(&self) -> Result<f64> {
        let of_weight = self.mean(|solver| solver.penalty_units().ridge * solver.at.weight);
        Ok(of_weight / self.held_out()?.weight)
    }

    /// The folds' mean model, for all rows. A feature has the geometric mean of its widths, and a
    /// cross their mean, counting zero in a fold that lacks it.
    pub fn joined(&self) -> Option<(Layout, Vec<f64>)> {
        let (first, share) = (&self.0.first()?.layout, 1.0 / self.0.len() as f64);
        let mut terms = first.terms();
        terms.truncate(first.features().len());
        for (at, (_, grouping)) in terms.iter_mut().enumerate() {
            let mut logs = vec![0.0; grouping.penalty.widths().len()];
            for solver in &self.0 {
                let widths = solver.layout.blocks[at].penalty().widths();
                logs.iter_mut().zip(widths).for_each(|(log, width)| *log += share * width.ln());
            }
            grouping.penalty.set_widths(&logs.into_iter().map(f64::exp).collect::<Vec<_>>());
        }
        let place = |terms: &[(Arc<_>, Grouping)], block: &Block| {
            terms.iter().position(|(census, _)| Arc::ptr_eq(census, &block.census))
        };
        for block in
            self.0.iter().flat_map(|solver| &solver.layout.blocks[first.features().len()..])
        {
            let own = block.penalty().widths();
            let (at, mut widths) = match place(&terms, block) {
                Some(at) => (at, terms[at].1.penalty.widths()),
                None => {
                    terms.push((Arc::clone(&block.census), block.grouping.clone()));
                    (terms.len() - 1, vec![0.0; own.len()])
                }
            };
            add_scaled(&mut widths, share, &own);
            terms[at].1.penalty.set_widths(&widths);
        }

        let dispersion =
            self.mean(|solver| solver.layout.dispersion * solver.problem.training_share());
        let layout = Layout::new(terms.clone(), first.constant_is_paid, dispersion);
        let mut point = vec![0.0; layout.masses.len()];
        for solver in &self.0 {
            for (at, (block, values)) in solver.layout.parts(&solver.at.point).enumerate() {
                let at = if block.census.cross.is_some() { place(&terms, block)? } else { at };
                add_scaled(&mut point[layout.blocks[at].range.clone()], share, values);
            }
        }
        let point = layout.without_wrong_jumps(point);
        Some((layout, point))
    }

    fn held_out(&self) -> Result<PairSums> {
        let mut total = PairSums::default();
        for solver in &self.0 {
            total += solver.held_out()?;
        }
        Ok(total)
    }
}

fn count(problem: &Problem<'_>, held_out_rows: f64) -> u8 {
    let needed = held_out_rows * f64::from(FOLDS) / problem.baseline.effective_rows;
    if problem.validation.is_some() { 1 } else { (needed.ceil() as u8).clamp(1, FOLDS) }
}
