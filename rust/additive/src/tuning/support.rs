//! Keeping only the features that the data support.
//!
//! Copies go before anything is tuned, since they would share one effect and each look weak. The
//! rest are eliminated from the weakest up, until that one's Bayes factor beats the odds against
//! it. Those are the odds of Scott and Berger (2010) for an unknown share of real features: long
//! when few candidates stand, and short when most do. A feature that is clear on its own was not
//! picked by chance, and faces no such odds.
//!
//! Few rows cannot show a modest effect. So where nearly all candidates seem real, those that the
//! rows do not speak against come back. So do as many as held-out rows ask for, where the signal is
//! spread over effects that are each too small to show. Under a budget of lines a feature must win
//! its place anyway, so it faces only the odds that all the candidates' evidence gives.

use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_stats::math::{dot, sigmoid};

use super::bayes_factor;
use super::likeness::{self, Profile};
use crate::newton::folds::Folds;
use crate::newton::goal::{Goal, Precision};
use crate::newton::problem::Problem;
use crate::newton::solver::Solver;
use crate::passes::Task;
use crate::terms::layout::Layout;
use crate::terms::treatment::Treatment;
use crate::tuned::page::{
    CAUTION, CLEAR_NATS, COPY, INFORMATION, LEAST_STANDING, MOST_COMPARED, SPARE_SHARE,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dropped {
    Constant,
    CopyOf(usize),
    Redundant,
    Chance,
}

pub struct Support {
    pub dropped: Vec<Option<Dropped>>,
    /// Each feature's evidence with no other in the model.
    alone: Vec<f64>,
}

impl Support {
    /// Drops constant columns and copies from `layout`, and bars them from crosses.
    pub fn without_copies(
        problem: &Problem<'_>,
        layout: &mut Layout,
        treatments: &mut [Treatment],
    ) -> Result<Self> {
        let start = layout.constant_point(problem.baseline.constant);
        let solver = Solver::new(problem.clone(), Arc::new(layout.clone()), Some(start))?;
        let weigh = |at: usize| {
            (
                bayes_factor::nats(&solver, at, treatments[at], 1.0, 1.0),
                Profile::of_ranks(&solver, at),
            )
        };
        let (alone, ranks): (Vec<f64>, Vec<_>) =
            (0..treatments.len()).into_par_iter().map(weigh).unzip();
        let (mut dropped, mut originals) = (vec![None; treatments.len()], Vec::<usize>::new());
        let mut order: Vec<usize> = (0..treatments.len()).collect();
        order.sort_by_key(|&at| !treatments[at].stays());
        for at in order {
            problem.monitor.check()?;
            if treatments[at].stays() {
                originals.push(at);
                continue;
            }
            let is_like = |&other: &usize| {
                ranks[at]
                    .as_ref()
                    .zip(ranks[other].as_ref())
                    .is_some_and(|(a, b)| a.is_like(b, COPY))
            };
            match originals.par_iter().position_first(is_like) {
                None if alone[at] == f64::NEG_INFINITY => dropped[at] = Some(Dropped::Constant),
                None => originals.push(at),
                Some(place) => {
                    let other = originals[place];
                    if alone[at] > alone[other] + CLEAR_NATS && !treatments[other].stays() {
                        (originals[place], dropped[other]) = (at, Some(Dropped::CopyOf(other)));
                        let copies = dropped.iter_mut().flatten();
                        copies
                            .filter(|why| **why == Dropped::CopyOf(other))
                            .for_each(|why| *why = Dropped::CopyOf(at));
                    } else {
                        dropped[at] = Some(Dropped::CopyOf(other));
                    }
                }
            }
        }
        let mut terms = layout.terms();
        for at in (0..treatments.len()).filter(|&at| dropped[at].is_some()) {
            terms[at].1.drop_term();
            treatments[at].may_cross = false;
        }
        *layout = Layout::new(terms, layout.constant_is_paid, layout.dispersion);
        Ok(Self { dropped, alone })
    }

    pub fn eliminate(
        &mut self,
        solver: &mut Solver<'_>,
        goal: Goal,
        treatments: &[Treatment],
        folds: &Folds<'_>,
        has_budget: bool,
    ) -> Result<()> {
        solver.solve(goal, Precision::Rough)?;
        let mut standing: Vec<usize> =
            (0..treatments.len()).filter(|&at| self.dropped[at].is_none()).collect();
        let (mut doubted, mut groupings) = (Vec::new(), solver.layout.groupings());
        let clear = CLEAR_NATS + (standing.len() as f64).ln();
        let mut overlap = Overlap::new(solver);
        let may_go: Vec<bool> = (0..treatments.len())
            .map(|at| !treatments[at].stays() && !solver.layout.is_crossed(at))
            .collect();
        let weigh = |at: usize, [gain, own]: [f64; 2]| {
            bayes_factor::nats(solver, at, treatments[at], gain, own)
        };
        let mut inputs: Vec<[f64; 2]> = (0..treatments.len()).map(|at| overlap.of(at)).collect();
        let mut nats: Vec<f64> =
            inputs.par_iter().enumerate().map(|(at, &own)| weigh(at, own)).collect();
        let needed = loop {
            solver.problem.monitor.check()?;
            let odds = (doubted.len() + 1) as f64 / standing.len() as f64;
            let needed = (CAUTION * odds.max(1.0)).ln();
            // Of equals, the later column goes.
            let open = || standing.iter().copied().rev().filter(|&at| may_go[at]);
            let is_weak =
                |&at: &usize| nats[at] < if self.alone[at] > clear { CAUTION.ln() } else { needed };
            let weak = open().filter(is_weak).min_by(|&a, &b| nats[a].total_cmp(&nats[b]));
            // Evidence mostly grows as others go, so all are weighed again only at the end.
            let is_stale =
                |&at: &usize| weak.is_none_or(|weak| weak == at) && inputs[at] != overlap.of(at);
            let stale: Vec<usize> = open().filter(is_stale).collect();
            for &at in &stale {
                (nats[at], inputs[at]) = (weigh(at, overlap.of(at)), overlap.of(at));
            }
            if !stale.is_empty() {
                continue;
            }
            let Some(at) = weak else { break needed };
            standing.retain(|&other| other != at);
            overlap.remove(at);
            // One that only repeats others is no sign that candidates tend to be noise.
            if self.alone[at] > clear {
                self.dropped[at] = Some(Dropped::Redundant);
            } else {
                self.dropped[at] = Some(Dropped::Chance);
                doubted.push(at);
            }
        };

        let weighed: Vec<f64> = standing.iter().chain(&doubted).map(|&at| nats[at]).collect();
        let odds = odds_of_noise(&weighed);
        let mut enough = f64::INFINITY;
        if standing.len() as f64 >= LEAST_STANDING * weighed.len() as f64 {
            let information = solver.mean_curvature() / solver.penalty_units().ridge;
            let least = (information / INFORMATION).powi(2);
            enough = (CAUTION * odds.powi(2)).max(least);
        }
        if has_budget {
            enough = enough.min(CAUTION * odds.max(CAUTION));
        }
        // Most of its information must be its own.
        let returns = |&at: &usize| nats[at] >= enough.ln() && inputs[at][1] >= 0.5;
        (0..treatments.len()).filter(returns).for_each(|at| self.dropped[at] = None);
        doubted.retain(|&at| self.dropped[at].is_some());
        let kept: Vec<usize> =
            (0..treatments.len()).filter(|&at| self.dropped[at].is_none()).collect();
        let returning = missed(solver, goal, folds, treatments, &kept, &doubted)?;
        doubted.iter().rev().take(returning).for_each(|&at| self.dropped[at] = None);
        for at in (0..treatments.len()).filter(|&at| self.dropped[at].is_some()) {
            groupings[at].drop_term();
        }
        // Tuning shrinks a weak feature to nothing. One that the user wants gets the usual scale.
        for &at in standing.iter().filter(|&&at| treatments[at].keep && nats[at] < needed) {
            groupings[at] = treatments[at].first_grouping(&solver.layout.blocks[at].census);
        }
        solver.regroup(groupings)
    }
}

/// How many of the `doubted` features must come back, for held-out rows to lose no more than a
/// spare share of what all features gain there. Each fold ranks the features for itself.
fn missed(
    solver: &Solver<'_>,
    goal: Goal,
    folds: &Folds<'_>,
    treatments: &[Treatment],
    kept: &[usize],
    doubted: &[usize],
) -> Result<usize> {
    let spreads = solver.layout.spreads(&solver.at.point);
    let at_stake: f64 = doubted.iter().map(|&at| spreads[at]).sum();
    if folds.0.is_empty() || at_stake <= CAUTION.powi(2) * SPARE_SHARE * spreads.iter().sum::<f64>()
    {
        return Ok(0);
    }
    let (problem, mut folds) = (&folds.0[0].problem, folds.clone());
    folds.widen(problem, goal)?;
    let halves =
        std::iter::successors(Some(doubted.len()), |&count| (count > 0).then_some(count / 2));
    let counts: Vec<usize> = halves.collect();
    let risks_of = |fold: &Solver<'_>| -> Result<Vec<f64>> {
        let weighed = |&at: &usize| (bayes_factor::nats(fold, at, treatments[at], 1.0, 1.0), at);
        let mut ranked: Vec<(f64, usize)> = kept.iter().chain(doubted).map(weighed).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut point, mut judge) = (fold.at.point.clone(), fold.problem.judge());
        let risk = |count: &usize| {
            for (_, at) in ranked.drain(kept.len() + count..) {
                let range = fold.layout.blocks[at].range.clone();
                let mean = dot(&point[range.clone()], &fold.layout.masses[range.clone()]);
                point[range].fill(mean);
            }
            let sums = judge.pass(Task::Risk, fold.layout.tables(&point))?.held_out;
            Ok(sums.risk)
        };
        counts.iter().map(risk).collect()
    };
    let by_fold = folds.0.par_iter().map(risks_of).collect::<Result<Vec<_>>>()?;
    let weight = folds.0.iter().map(|fold| Ok(fold.held_out()?.weight)).sum::<Result<f64>>()?;
    let risk = |at: usize| by_fold.iter().map(|risks| risks[at]).sum::<f64>() / weight;
    let least = (0..counts.len()).map(risk).fold(f64::INFINITY, f64::min);
    let spare = SPARE_SHARE * (folds.constant_risk()? - least);
    // The least of many noisy risks is too low, so the first return needs more.
    let doubt = CAUTION.powi(2) * spare.max(CLEAR_NATS * folds.held_out_dispersion()?);
    let most = least + if risk(counts.len() - 1) > least + doubt { spare } else { doubt };
    Ok((0..counts.len()).rfind(|&at| risk(at) <= most).map_or(0, |at| counts[at]))
}

/// The odds that a feature is noise, from all their Bayes factors and one imagined sure case of
/// noise, by expectation-maximisation.
fn odds_of_noise(nats: &[f64]) -> f64 {
    (0..200).fold(1.0, |odds: f64, _| {
        let real: f64 =
            nats.iter().map(|nats| sigmoid((nats - odds.ln()).clamp(-50.0, 50.0))).sum();
        (nats.len() as f64 + 1.0 - real) / real
    })
}

/// The regression of each feature's fitted effect on the others', kept up as features go.
struct Overlap {
    place_of_feature: Vec<Option<usize>>,
    /// Of the effects' correlations.
    inverse: DMatrix<f64>,
    /// Each effect's size as fitted, and once it has taken over from those that went.
    fitted: Vec<f64>,
    sizes: Vec<f64>,
}

impl Overlap {
    fn new(solver: &Solver<'_>) -> Self {
        let tables = solver.layout.tables(&solver.at.point).values;
        let features = (0..solver.layout.features().len()).into_par_iter();
        let mut effects: Vec<_> =
            features.filter_map(|at| Some((at, Profile::new(solver, at, &tables[at])?))).collect();
        effects.sort_by(|a, b| b.1.length.total_cmp(&a.1.length));
        effects.truncate(MOST_COMPARED);
        let mut place_of_feature = vec![None; tables.len()];
        effects.iter().enumerate().for_each(|(place, each)| place_of_feature[each.0] = Some(place));
        let profiles: Vec<&Profile<'_>> = effects.iter().map(|each| &each.1).collect();
        let identity = DMatrix::identity(profiles.len(), profiles.len());
        let factor = (likeness::correlations(&profiles) + &identity * (1.0 - COPY)).cholesky();
        let sizes: Vec<f64> = profiles.iter().map(|profile| profile.length).collect();
        let inverse = factor.map_or(identity, |factor| factor.inverse());
        Self { place_of_feature, inverse, fitted: sizes.clone(), sizes }
    }

    /// The factor by which its effect has grown, and 1 − R².
    fn of(&self, feature: usize) -> [f64; 2] {
        self.place_of_feature[feature].map_or([1.0; 2], |at| {
            [self.sizes[at] / self.fitted[at], self.inverse[(at, at)].recip().min(1.0)]
        })
    }

    fn remove(&mut self, feature: usize) {
        let Some(at) = self.place_of_feature[feature].take() else { return };
        let (column, size) = (self.inverse.column(at).into_owned(), self.sizes[at]);
        self.sizes.iter_mut().zip(&column).for_each(|(own, by)| *own -= size * by / column[at]);
        self.inverse.ger(-column[at].recip(), &column, &column, 1.0);
    }
}
