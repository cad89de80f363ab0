//! Choosing tables. Each fold screens for itself, so that its held-out rows judge it honestly.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use stumprank_data::histogram::{GROUP, Pair};
use stumprank_data::{Error, Result};

use super::Interactions;
use super::banding::axes_of;
use super::candidates::{Candidate, Screen, derivatives};
use super::judge::Judge;
use super::{documents, sparse};
use crate::newton::folds::Folds;
use crate::newton::goal::{Goal, Precision};
use crate::newton::problem::Problem;
use crate::newton::solver::Solver;
use crate::passes::Packed;
use crate::settings::Settings;
use crate::terms::census::TermCensus;
use crate::terms::evidence::Evidence;
use crate::terms::gaussian::Gaussian;
use crate::terms::grouping::Grouping;
use crate::terms::layout::Block;
use crate::terms::rules::FeatureRule;
use crate::tuned::interactions::grids::{
    FIRST_STEP, HELD_OUT_RETURN, MOST_A_STAGE, NEXT_GAIN, NEXT_SHARE, SHORTLIST, STAGES, STRICT,
    TRIES,
};

/// Leaves each of `folds`, which are solved for `goal`, with the tables that it found.
pub fn select<'a>(
    folds: &mut Folds<'a>,
    problem: &Problem<'a>,
    goal: Goal,
    settings: &Settings,
    rules: &[FeatureRule],
) -> Result<()> {
    let Some((layout, point)) = folds.joined() else { return Ok(()) };
    let screen = Screen::new(&mut folds.0[0], rules, layout.tables(&point).values)?;
    match &settings.interactions {
        Interactions::None => Ok(()),
        Interactions::Supported(most) => {
            let has_tables = |folds: &Folds<'_>| {
                folds.0.iter().any(|fold| fold.layout.blocks.len() > rules.len())
            };
            sparse::select(&mut Judge::new(folds)?, goal, &screen, *most)?;
            let has_room = folds.0.iter().all(|fold| room(fold, *most) > 0);
            if problem.census.queries > 0 && has_room && settings.limits.min_bin_share.is_none() {
                documents::select(&mut Judge::new(folds)?, goal, &screen)?;
            }
            let mut wider = folds.clone();
            if !has_tables(folds) {
                wider.widen(problem, goal)?;
            }
            select_grids(&mut Judge::new(&mut wider)?, goal, &screen, *most)?;
            // Where no table is taken, the fit is the plain one.
            if has_tables(&wider) {
                *folds = wider;
            }
            Ok(())
        }
        Interactions::Given(tuples) => {
            let candidate = |features: &Vec<usize>| {
                screen.candidate(features).ok_or_else(|| {
                    Error::Input("interactions names a feature that has only one value".into())
                })
            };
            let given = tuples.iter().map(candidate).collect::<Result<Vec<_>>>()?;
            folds.0.par_iter_mut().try_for_each(|solver| {
                let mut stage = Stage::new(solver, &screen)?;
                for candidate in &given {
                    stage.take(candidate, f64::NEG_INFINITY);
                }
                stage.finish(goal)
            })
        }
    }
}

fn select_grids(
    judge: &mut Judge<'_, '_>,
    goal: Goal,
    screen: &Screen<'_>,
    most: usize,
) -> Result<()> {
    let mut trial = judge.best.clone();
    let pairs = trial.0.par_iter_mut().map(|solver| Ok(screen.pairs(&derivatives(solver)?.0)));
    let pairs = pairs.collect::<Result<Vec<_>>>()?;
    let mut distinct = pairs.concat();
    distinct.sort_unstable();
    distinct.dedup();
    let taken = &trial.0[0].layout.blocks;
    distinct.retain(|&pair| !taken.iter().any(|block| block.census.crossed_features().eq(pair)));
    let made = distinct.into_par_iter().filter_map(|pair| Some((pair, screen.candidate(&pair)?)));
    let candidates: BTreeMap<[usize; 2], Candidate> = made.collect();
    let pool = |pairs: &Vec<[usize; 2]>| Pool {
        ranked: pairs.iter().filter_map(|pair| Some((0.0, candidates.get(pair)?))).collect(),
        is_stale: true,
    };
    let mut pools: Vec<Pool<'_>> = pairs.iter().map(pool).collect();

    for threshold in STAGES {
        let ranking = trial.0.par_iter_mut().zip(&mut pools);
        let promises = ranking.map(|(solver, pool)| pool.rank(solver, screen, most));
        let promise: f64 = promises.collect::<Result<Vec<f64>>>()?.iter().sum();
        if HELD_OUT_RETURN * promise < NEXT_SHARE * judge.gain_so_far() {
            break;
        }
        let stages = trial.0.par_iter_mut().zip(&mut pools);
        let taken =
            stages.map(|(solver, pool)| run_stage(solver, goal, screen, pool, threshold, most));
        if taken.collect::<Result<Vec<bool>>>()?.contains(&true) {
            let gain = judge.offer(&trial)?;
            if gain.is_nan() || gain < -NEXT_GAIN {
                break;
            }
        }
    }
    Ok(())
}

/// The tables that one fold has not taken, with their evidence in descending order.
struct Pool<'c> {
    ranked: Vec<(f64, &'c Candidate)>,
    /// Whether the fit has changed since they were weighed.
    is_stale: bool,
}

impl Pool<'_> {
    /// Returns the evidence of as many as one stage could take.
    fn rank(&mut self, solver: &mut Solver<'_>, screen: &Screen<'_>, most: usize) -> Result<f64> {
        let room = room(solver, most);
        if self.is_stale && room > 0 && !self.ranked.is_empty() {
            let stage = Stage::new(solver, screen)?;
            let packed = Packed::new(&stage.derivatives);
            self.ranked.par_chunks_mut(GROUP).try_for_each(|group| {
                let candidates = group.iter().map(|each| each.1);
                let sums = match &packed {
                    Some(packed) => screen.quick_sums(candidates, packed),
                    None => candidates.map(|each| screen.sums(each, &stage.derivatives)).collect(),
                };
                for ((nats, candidate), sums) in group.iter_mut().zip(&sums) {
                    *nats = stage.evidence(candidate, sums).nats;
                }
                stage.solver.problem.monitor.check()
            })?;
            self.ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            self.ranked.truncate(SHORTLIST);
            self.is_stale = false;
        }
        Ok(self.ranked.iter().take(room).map(|each| each.0.max(0.0)).sum())
    }
}

fn room(solver: &Solver<'_>, most: usize) -> usize {
    MOST_A_STAGE.min(most - (solver.layout.blocks.len() - solver.layout.features().len()))
}

/// The folds may have found different tables, and so more than `most` in all.
pub fn keep_largest(solver: &mut Solver<'_>, most: usize) -> Result<()> {
    let spreads = solver.layout.spreads(&solver.at.point);
    let mut crosses: Vec<usize> = (solver.layout.features().len()..spreads.len()).collect();
    if crosses.len() <= most {
        return Ok(());
    }
    crosses.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
    let kept: Vec<_> =
        crosses[..most].iter().map(|&at| solver.layout.blocks[at].range.clone()).collect();
    solver.replace_crosses(|block| kept.contains(&block.range), Vec::new())
}

/// Whether it took any table.
fn run_stage(
    solver: &mut Solver<'_>,
    goal: Goal,
    screen: &Screen<'_>,
    pool: &mut Pool<'_>,
    threshold: f64,
    most: usize,
) -> Result<bool> {
    let room = room(solver, most);
    if room == 0 || !pool.ranked.first().is_some_and(|best| best.0 >= threshold) {
        return Ok(false);
    }
    let (mut stage, mut tries) = (Stage::new(solver, screen)?, 0..TRIES);
    pool.ranked.retain(|&(first, candidate)| {
        // One that has lost half of its evidence to those just taken waits for the next stage.
        let is_tried = tries.next().is_some() && first >= threshold && stage.taken.len() < room;
        !(is_tried && stage.take(candidate, threshold.max(first / 2.0)))
    });
    let any = !stage.taken.is_empty();
    pool.is_stale = any;
    stage.finish(goal)?;
    if any && threshold >= STRICT {
        drop_unsupported(solver, threshold / 2.0)?;
    }
    Ok(any)
}

/// A missing table shows faintly in others through the link. Once it is fitted, they lose their
/// evidence.
fn drop_unsupported(solver: &mut Solver<'_>, threshold: f64) -> Result<()> {
    let is_weak = |block: &&Block| {
        let is_grid = !axes_of(block).is_empty();
        is_grid && solver.evidence(block).is_some_and(|evidence| evidence.nats < threshold)
    };
    let weak: Vec<usize> =
        solver.layout.blocks.iter().filter(is_weak).map(|block| block.range.start).collect();
    if weak.is_empty() {
        Ok(())
    } else {
        solver.replace_crosses(|block| !weak.contains(&block.range.start), Vec::new())
    }
}

/// Tables taken one after another on the risk's quadratic model.
struct Stage<'s, 'a> {
    solver: &'s mut Solver<'a>,
    screen: &'s Screen<'s>,
    derivatives: Vec<Pair>,
    /// By the noise of the residuals as they are now.
    dispersion: f64,
    taken: Vec<(Arc<TermCensus>, Grouping, Vec<f64>)>,
}

impl<'s, 'a> Stage<'s, 'a> {
    fn new(solver: &'s mut Solver<'a>, screen: &'s Screen<'s>) -> Result<Self> {
        let dispersion = solver.penalty_units().ridge;
        Ok(Self {
            derivatives: derivatives(solver)?.0,
            dispersion,
            solver,
            screen,
            taken: Vec::new(),
        })
    }

    fn evidence(&self, candidate: &Candidate, [gradient, curvatures]: &[Vec<f64>; 2]) -> Evidence {
        let mut evidence = candidate.basis.evidence(curvatures, gradient, self.dispersion);
        evidence.variance *= self.solver.layout.dispersion / self.dispersion;
        evidence
    }

    /// Takes it if it has this many nats.
    fn take(&mut self, candidate: &Candidate, threshold: f64) -> bool {
        let sums = self.screen.sums(candidate, &self.derivatives);
        let (evidence, [mut targets, curvatures]) = (self.evidence(candidate, &sums), sums);
        if evidence.nats < threshold {
            return false;
        }
        let prior = Gaussian { variance: evidence.variance, basis: candidate.basis.clone() };
        let mut values = vec![0.0; curvatures.len() + 1];
        targets.iter_mut().for_each(|target| *target *= -FIRST_STEP);
        prior.improve(&curvatures, &targets, &mut values, self.solver.layout.dispersion);
        self.screen.for_each_row(candidate, |row, slot| {
            let [gradient, curvature] = &mut self.derivatives[row];
            *gradient += *curvature * values[slot];
        });
        self.taken.push((
            self.screen.census(candidate),
            Grouping::by_slot(curvatures.len(), prior),
            values,
        ));
        true
    }

    fn finish(self, goal: Goal) -> Result<()> {
        if !self.taken.is_empty() {
            self.solver.replace_crosses(|_| true, self.taken)?;
            self.solver.solve(goal.for_part(&self.solver.problem), Precision::Rough)?;
        }
        Ok(())
    }
}
