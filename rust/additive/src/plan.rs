//! Everything that is chosen by comparing fits.

use std::sync::Arc;

use stumprank_data::loss::Targets;
use stumprank_data::{Error, Result};

use crate::interactions::{Interactions, selection};
use crate::newton::folds::Folds;
use crate::newton::goal::Goal;
use crate::newton::problem::Problem;
use crate::newton::solver::Solver;
use crate::settings::{PairWeight, Radius, Settings};
use crate::terms::layout::{Block, Layout};
use crate::terms::rules::FeatureRule;
use crate::tuned::holdout::{PENALTY_ROWS, TABLE_ROWS};
use crate::tuning::path::PathPoint;
use crate::tuning::reweighting::Reweighting;
use crate::tuning::validation::{self, Grid};
use crate::tuning::{coarse, penalized};

pub struct Choices<'a> {
    /// On all rows, starting from what those fits found.
    pub solver: Solver<'a>,
    pub goal: Goal,
    pub reweighting: Option<Reweighting>,
    pub path: Vec<PathPoint>,
    pub relaxation: i32,
    /// What held-out rows add to the intercept.
    pub shift: f64,
    /// They may be none.
    pub folds: Folds<'a>,
}

impl<'a> Choices<'a> {
    pub fn new(
        problem: Problem<'a>,
        layout: Arc<Layout>,
        settings: &Settings,
        rules: &[FeatureRule],
    ) -> Result<Self> {
        let candidate = match (settings.top, settings.pair_weight) {
            (Some(top), _) => (top < 1.0).then_some(Reweighting::Top(top)),
            (_, Some(PairWeight::Auto)) => Some(Reweighting::Ndcg),
            _ => None,
        };
        let validated = matches!(settings.radius, Radius::Validated);
        let screens = matches!(settings.interactions, Interactions::Supported(_));
        let has_tables = !matches!(settings.interactions, Interactions::None);
        let sampled = problem.sampled(if has_tables { TABLE_ROWS } else { PENALTY_ROWS });
        let mut folds = Folds(Vec::new());
        if validated || screens || candidate.is_some() {
            let rows = if validated { problem.baseline.independent_rows() } else { f64::INFINITY };
            folds = Folds::new(&sampled, &Arc::new(coarse::coarsened(&layout, rows)))?;
        }
        let start = |joined: Option<(Layout, Vec<f64>)>| {
            let (own, point) =
                joined.map(|(own, point)| coarse::refined(&own, &point, &layout)).unzip();
            let solver = Solver::new(
                problem.clone(),
                own.map_or_else(|| Arc::clone(&layout), Arc::new),
                point,
            )?;
            if solver.at.weight > 0.0 {
                return Ok(solver);
            }
            let fault = "no two rows of a query have different labels, so there is nothing to rank";
            Err(Error::Input(fault.into()))
        };

        let ridge = settings.smoothing.unwrap_or(0.0);
        let (mut path, mut relaxation, mut solver) = (Vec::new(), 0, None);
        let searches = validated && !folds.0.is_empty();
        let goal = match &settings.radius {
            Radius::Validated if searches => {
                let strength;
                (strength, relaxation) =
                    validation::search(&mut folds, rules, settings.smoothing, &mut path)?;
                Goal::Penalty(strength)
            }
            Radius::Validated => {
                let units = solver.insert(start(None)?).penalty_units();
                Goal::Penalty(Grid::new(units, rules.len(), settings.smoothing).first())
            }
            &Radius::Given(radius) => Goal::Radius { radius, ridge },
            Radius::Charged(charges) => {
                penalized::by_charges(solver.insert(start(None)?), ridge, charges, &mut path)?
            }
            Radius::Residual => penalized::by_residuals(
                solver.insert(start(None)?),
                ridge,
                settings.seed,
                &mut path,
            )?,
        };
        let can_judge = !folds.0.is_empty();
        if !can_judge && matches!(settings.interactions, Interactions::Given(_)) {
            folds = Folds::whole(&sampled, &layout)?;
        }
        if !searches {
            folds.solve(goal)?;
        }
        if has_tables {
            selection::select(&mut folds, &sampled, goal, settings, rules)?;
        }

        let mut solver = match (folds.joined(), solver) {
            (None, Some(solver)) => solver,
            (joined, _) => start(joined)?,
        };
        if let Interactions::Supported(Some(most)) = settings.interactions {
            selection::keep_largest(&mut solver, most)?;
        }
        if let Some(fold) = folds.0.first() {
            solver.strength.l1 = fold.strength.l1 * fold.problem.training_share().sqrt();
        }
        // Sparse tables fit their own rows so closely that new rows' probabilities come out too low.
        let is_sparse = |block: &Block| {
            block.census.cross.as_ref().is_some_and(|cross| cross.listed().is_some())
        };
        let classifies = !problem.ranks && problem.loss.targets() == Targets::Signs;
        let is_shifted = can_judge && classifies && solver.layout.blocks.iter().any(is_sparse);
        let shift = if is_shifted { folds.held_out_shift()? } else { 0.0 };
        let reweighting = match candidate {
            Some(candidate) => {
                (can_judge && candidate.helps(folds.clone(), goal)?).then_some(candidate)
            }
            None => (settings.pair_weight == Some(PairWeight::Ndcg)).then_some(Reweighting::Ndcg),
        };
        Ok(Self { solver, goal, reweighting, path, relaxation, shift, folds })
    }
}
