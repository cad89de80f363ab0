//! The strength of the penalties. It starts from the noise in the gradient, the marginal likelihood
//! scales it for each feature, and held-out rows may then overrule both.

use std::sync::OnceLock;

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_data::loss::Targets;

use super::freedom::Freedom;
use super::path::PathPoint;
use super::scales;
use crate::newton::folds::Folds;
use crate::newton::goal::Goal;
use crate::newton::solver::Solver;
use crate::terms::penalty::Strength;
use crate::tuned::scales::MOST_OCTAVES;
use crate::tuned::search::{FIRST_L1, FIRST_RIDGE, LEAST_GAIN, USUAL_FEATURES};

/// Where the search stands.
#[derive(Clone, Copy)]
pub struct Search {
    /// For a fit on all rows.
    first: Strength,
    ridge_is_given: bool,
    /// For each of the two penalties, how often the noise that it allows for has been halved.
    halvings: [i32; 2],
    /// How often `first` was read again from quieter residuals.
    renewals: i32,
    /// The octave around which the features' variances lie.
    centre: f64,
}

#[derive(Clone, Copy)]
enum Move<'f> {
    Halve([i32; 2]),
    /// Update the features' variances. Their overlap is measured once for each fold.
    Rescale(&'f [OnceLock<Freedom>]),
}

/// The search, with folds that are solved for it.
struct Trial<'a> {
    search: Search,
    folds: Folds<'a>,
    point: PathPoint,
    /// On the held-out rows; infinite if it is no number.
    risk: f64,
}

impl Search {
    /// From the solvers' residuals.
    pub fn new(solvers: &[Solver<'_>], given_ridge: Option<f64>) -> Self {
        let mean = |of: fn(Strength) -> f64| {
            solvers.iter().map(|solver| of(solver.penalty_units())).sum::<f64>()
                / solvers.len() as f64
        };
        let share = solvers[0].problem.training_share();
        let crowding = (solvers[0].layout.blocks.len() as f64 / USUAL_FEATURES).max(1.0).sqrt();
        let first = Strength {
            l1: FIRST_L1 * mean(|units| units.l1) * share.sqrt() * crowding.min(12.0),
            ridge: given_ridge
                .unwrap_or(FIRST_RIDGE * mean(|units| units.ridge) * share * crowding.sqrt()),
        };
        Self {
            first,
            ridge_is_given: given_ridge.is_some(),
            // With queries no feature gets a variance of its own, so the L1 penalty does more.
            halvings: [-i32::from(solvers[0].problem.census.queries > 0), 0],
            renewals: 0,
            centre: 0.0,
        }
    }

    pub fn goal(self) -> Goal {
        let [l1, ridge] = self.halvings.map(|halvings| 0.5_f64.powi(halvings));
        Goal::Penalty(Strength { l1: self.first.l1 * l1, ridge: self.first.ridge * ridge * ridge })
    }

    /// The halvings by which the two penalties lie under their usual values, by whatever means.
    pub fn relaxation(self) -> i32 {
        self.halvings[0] + self.halvings[1] + 2 * self.renewals + (self.centre / 2.0).round() as i32
    }

    /// Tries the moves side by side, takes the best, and goes on with those that gained. `folds`
    /// must not be empty, and ends solved for the result's goal.
    pub fn run(
        folds: &mut Folds<'_>,
        given_ridge: Option<f64>,
        path: &mut Vec<PathPoint>,
    ) -> Result<Self> {
        let search = Self::start(folds, given_ridge)?;
        let freedoms: Vec<OnceLock<Freedom>> = folds.0.iter().map(|_| OnceLock::new()).collect();
        let mut best = search.after(Move::Rescale(&freedoms), folds)?;
        path.push(best.point);
        let least_gain = LEAST_GAIN * best.folds.held_out_dispersion()?;
        if let Some(calmer) = best.retreat(folds.constant_risk()? + least_gain, path)? {
            best = calmer;
        }
        let mut moves = vec![Move::Halve([-1, 0])];
        if given_ridge.is_none() {
            moves.extend([Move::Halve([0, -1]), Move::Rescale(&freedoms)]);
        }
        for round in 0..MOST_OCTAVES {
            let try_out = |step| Result::Ok((step, best.search.after(step, &best.folds)?));
            let attempt = |&step| {
                let mut trials = vec![try_out(step)?];
                // The risk is about convex, so the way back gains no more than this way lost.
                if let Move::Halve(by) = step
                    && round == 0
                    && trials[0].1.risk > best.risk + least_gain
                {
                    let back = Move::Halve(by.map(|each| -each));
                    trials.push(try_out(back)?);
                }
                Ok(trials)
            };
            let trials = moves.par_iter().map(attempt).collect::<Result<Vec<_>>>()?;
            let mut trials: Vec<_> = trials.into_iter().flatten().collect();
            path.extend(trials.iter().map(|(_, trial)| trial.point));
            trials.retain(|(_, trial)| trial.risk < best.risk - least_gain);
            moves = trials.iter().map(|&(step, _)| step).collect();
            let Some((_, trial)) = trials.into_iter().min_by(|a, b| a.1.risk.total_cmp(&b.1.risk))
            else {
                break;
            };
            best = trial;
        }
        *folds = best.folds;
        Ok(best.search)
    }

    /// Leaves `folds` solved for the first strength. A real label may be nearly all signal, so that
    /// the constant model's residuals say little of its noise; it is then read from each better fit.
    fn start(folds: &mut Folds<'_>, given_ridge: Option<f64>) -> Result<Self> {
        let mut search = Self::new(&folds.0, given_ridge);
        folds.solve(search.goal())?;
        let is_real = folds.0[0].problem.loss.targets() != Targets::Signs;
        for renewals in (1..=MOST_OCTAVES / 2).filter(|_| is_real) {
            let renewed = Self { renewals, ..Self::new(&folds.0, given_ridge) };
            if 2.0 * renewed.first.l1 > search.first.l1 {
                break;
            }
            let mut trial = folds.clone();
            trial.solve(renewed.goal())?;
            if trial.held_out_risk()?.total_cmp(&folds.held_out_risk()?).is_ge() {
                break;
            }
            (*folds, search) = (trial, renewed);
        }
        Ok(search)
    }

    fn after<'a>(mut self, step: Move<'_>, folds: &Folds<'a>) -> Result<Trial<'a>> {
        let mut folds = folds.clone();
        match step {
            Move::Halve(by) => self.halvings = [0, 1].map(|k| self.halvings[k] + by[k]),
            Move::Rescale(freedoms) => {
                // Against the first ridge, so that what held-out rows asked for is not undone.
                let rescale = |(solver, freedom): (&mut Solver<'_>, _)| {
                    let first = Goal::Penalty(self.first).for_part(&solver.problem);
                    scales::update(solver, (!self.ridge_is_given).then_some(first.ridge()), freedom)
                };
                let centres = folds.0.par_iter_mut().zip(freedoms).map(rescale);
                let centres = centres.collect::<Result<Vec<f64>>>()?;
                self.centre = centres.iter().sum::<f64>() / centres.len() as f64;
            }
        }
        folds.solve(self.goal())?;
        let risk = folds.held_out_risk()?;
        let sizes: Vec<_> = folds.0.iter().map(|fold| fold.layout.size(&fold.at.point)).collect();
        let point = PathPoint {
            radius: sizes.iter().map(|size| size.plain_norm).sum::<f64>() / sizes.len() as f64,
            smoothing: self.goal().ridge(),
            steps: (sizes.iter().map(|size| size.steps).sum::<usize>() + sizes.len() / 2)
                / sizes.len(),
            training_risk: folds.mean(|fold| fold.at.risk),
            validation_risk: Some(risk),
        };
        Ok(Trial {
            search: self,
            folds,
            point,
            risk: if risk.is_nan() { f64::INFINITY } else { risk },
        })
    }
}

impl Trial<'_> {
    /// A fit whose risk is over `worst` has run away, and its neighbours say nothing. Returns the
    /// first stronger one that has not, or else the strongest if that is any better.
    fn retreat(&self, worst: f64, path: &mut Vec<PathPoint>) -> Result<Option<Self>> {
        let step = Move::Halve([-2, -i32::from(!self.search.ridge_is_given)]);
        let mut last: Option<Self> = None;
        for _ in (0..MOST_OCTAVES).filter(|_| self.risk > worst) {
            let from = last.as_ref().unwrap_or(self);
            let next = from.search.after(step, &from.folds)?;
            path.push(next.point);
            if next.risk <= worst {
                return Ok(Some(next));
            }
            last = Some(next);
        }
        Ok(last.filter(|last| last.risk < self.risk))
    }
}
