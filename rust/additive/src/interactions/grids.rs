//! Choosing grids, in stages that ask for less and less evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use stumprank_data::histogram::{Derivatives, GROUP};
use stumprank_data::{Error, Result};

use super::banding::axes_of;
use super::candidates::Candidate;
use super::judge::{Judge, Verdict};
use super::screen::{Screen, derivatives};
use crate::newton::folds::Folds;
use crate::newton::goal::{Goal, Precision};
use crate::newton::solver::Solver;
use crate::passes::Packed;
use crate::terms::census::TermCensus;
use crate::terms::evidence::Evidence;
use crate::terms::gaussian::Gaussian;
use crate::terms::grouping::Grouping;
use crate::terms::layout::Block;
use crate::tuned::grids::{MOST_AT_ONCE, STAGES};
use crate::tuned::judge::CLEAR_GAIN;

/// Gives every fold the tables of these features, whatever their evidence.
pub fn take_given(
    folds: &mut Folds<'_>,
    goal: Goal,
    screen: &Screen<'_>,
    tuples: &[Vec<usize>],
) -> Result<()> {
    let candidate = |features: &Vec<usize>| {
        screen.candidate(features).ok_or_else(|| {
            Error::Input("interactions names a feature that has only one value".into())
        })
    };
    let given = tuples.iter().map(candidate).collect::<Result<Vec<_>>>()?;
    folds.0.par_iter_mut().try_for_each(|solver| {
        let mut stage = Stage::new(solver, screen)?;
        for candidate in &given {
            stage.take(candidate, f64::NEG_INFINITY);
        }
        stage.finish(goal)
    })
}

/// Offers `judge` each stage's grids, from each fold's `pairs`, up to `most` tables in all.
/// After the first, other terms are tried instead, and the stages end if any are kept.
pub fn select(
    judge: &mut Judge<'_, '_>,
    goal: Goal,
    screen: &Screen<'_>,
    pairs: &[Vec<[usize; 2]>],
    most: usize,
    mut try_instead: impl FnMut(&mut Judge<'_, '_>) -> Result<bool>,
) -> Result<()> {
    let mut trial = judge.trial();
    let mut distinct: BTreeSet<[usize; 2]> = pairs.iter().flatten().copied().collect();
    for table in
        trial.0[0].layout.blocks.iter().filter(|own| own.penalty().kind::<Gaussian>().is_some())
    {
        distinct.retain(|&pair| !table.census.crossed_features().eq(pair));
    }
    let made = distinct.into_par_iter().filter_map(|pair| Some((pair, screen.candidate(&pair)?)));
    let candidates: BTreeMap<[usize; 2], Candidate> = made.collect();
    let pool = |pairs: &Vec<[usize; 2]>| {
        let own = BTreeSet::from_iter(pairs).into_iter().filter_map(|pair| candidates.get(pair));
        Pool { ranked: own.map(|candidate| (0.0, candidate)).collect(), is_stale: true }
    };
    let mut pools: Vec<Pool<'_>> = pairs.iter().map(pool).collect();

    let mut any_kept = false;
    for (stage, threshold) in STAGES.into_iter().enumerate() {
        let folds = trial.0.par_iter_mut().zip(&mut pools);
        let taken =
            folds.map(|(solver, pool)| pool.run_stage(solver, goal, screen, threshold, most));
        let is_changed = taken.collect::<Result<Vec<bool>>>()?.contains(&true);
        let verdict = if is_changed { judge.offer(&trial)? } else { Verdict::Promising };
        any_kept |= verdict == Verdict::Kept;
        // Weak evidence is worth a look only beside strong: each look is a chance to be fooled.
        let is_over = verdict == Verdict::Hopeless || (stage > 0 && !any_kept);
        if (stage == 0 && try_instead(judge)?) || is_over {
            break;
        }
        judge.resume(&trial)?;
    }
    Ok(())
}

/// How many tables it may take next.
pub fn room(solver: &Solver<'_>, most: usize) -> usize {
    MOST_AT_ONCE.min(most - (solver.layout.blocks.len() - solver.layout.features().len()))
}

/// The tables that one fold has not taken, with their evidence in descending order.
struct Pool<'c> {
    ranked: Vec<(f64, &'c Candidate)>,
    /// Whether the fit has changed since they were weighed.
    is_stale: bool,
}

impl Pool<'_> {
    /// Whether it took any table.
    fn run_stage(
        &mut self,
        solver: &mut Solver<'_>,
        goal: Goal,
        screen: &Screen<'_>,
        threshold: f64,
        most: usize,
    ) -> Result<bool> {
        let room = room(solver, most);
        if room == 0
            || !self.ranked.first().is_some_and(|best| self.is_stale || best.0 >= threshold)
        {
            return Ok(false);
        }
        let mut stage = Stage::new(solver, screen)?;
        if self.is_stale {
            self.rank(&stage)?;
        }
        self.ranked.retain(|&(first, candidate)| {
            // One that has lost half of its evidence to those just taken waits for the next stage.
            let is_tried = first >= threshold && stage.taken.len() < room;
            !(is_tried && stage.take(candidate, threshold.max(first / 2.0)))
        });
        self.is_stale = !stage.taken.is_empty();
        stage.finish(goal)?;
        if self.is_stale && threshold > CLEAR_GAIN {
            drop_unsupported(solver, threshold / 2.0)?;
        }
        Ok(self.is_stale)
    }

    /// Those with no evidence at all go.
    fn rank(&mut self, stage: &Stage<'_, '_>) -> Result<()> {
        let (screen, packed) = (stage.screen, Packed::new(&stage.derivatives));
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
        self.ranked.retain(|each| each.0 > 0.0);
        self.ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(())
    }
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
    derivatives: Vec<Derivatives>,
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
        targets.iter_mut().for_each(|target| *target = -*target);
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
