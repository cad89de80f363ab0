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
use crate::terms::treatment::Treatment;
use crate::tuned::holdout::{PENALTY_ROWS, ROWS_TO_CHECK, ROWS_TO_CHOOSE, TABLE_ROWS};
use crate::tuning::path::PathPoint;
use crate::tuning::reweighting::Reweighting;
use crate::tuning::validation::Search;
use crate::tuning::{coarse, penalized, scales};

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
        mut layout: Arc<Layout>,
        settings: &Settings,
        treatments: &[Treatment],
    ) -> Result<Self> {
        let candidate = match (settings.top, settings.pair_weight) {
            (Some(top), _) => (top < 1.0).then_some(Reweighting::Top(top)),
            (_, Some(PairWeight::Auto)) => Some(Reweighting::Ndcg),
            _ => None,
        };
        let validated = matches!(settings.radius, Radius::Validated);
        let is_scaled = validated && settings.smoothing.is_none();
        // A risk over pairs does not weigh a bin by its rows.
        if is_scaled && !problem.ranks {
            scales::walk_by_rows(Arc::make_mut(&mut layout));
            let is_grouped = |at: usize| settings.limits.joins_bins(&treatments[at]);
            scales::price_labels(Arc::make_mut(&mut layout), is_grouped);
        }
        let screens = matches!(settings.interactions, Interactions::Supported(_));
        let has_tables = !matches!(settings.interactions, Interactions::None);
        let sampled = problem.sampled(if has_tables { TABLE_ROWS } else { PENALTY_ROWS });
        let mut folds = Folds(Vec::new());
        if validated || screens || candidate.is_some() {
            // The user's own rows judge the very model that is returned.
            let rows = if validated && problem.validation.is_none() {
                problem.baseline.independent_rows()
            } else {
                f64::INFINITY
            };
            let held_out = if is_scaled { ROWS_TO_CHECK } else { ROWS_TO_CHOOSE };
            folds = Folds::new(&sampled, &Arc::new(coarse::coarsened(&layout, rows)), held_out)?;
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
                let search = Search::run(&mut folds, settings.smoothing, &mut path)?;
                relaxation = search.relaxation();
                search.goal()
            }
            Radius::Validated => {
                Search::new(std::slice::from_ref(solver.insert(start(None)?)), settings.smoothing)
                    .goal()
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
        if candidate.is_some() && can_judge {
            folds.widen(&sampled, goal)?;
        }
        if has_tables {
            selection::select(&mut folds, &sampled, goal, settings, treatments)?;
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
