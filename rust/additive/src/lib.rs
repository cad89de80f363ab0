//! The additive solver: the least risk, over rows or over pairs, in the L1 ball of stumps.
//!
//! Each folder uses only those before it: `passes`, `terms`, `newton`, `interactions`,
//! `page`, `tuning`, `errors`.

mod choices;
mod errors;
mod finish;
mod interactions;
mod newton;
mod page;
pub mod passes;
mod settings;
mod terms;
mod ties;
mod tuned;
mod tuning;

use std::sync::Arc;

use stumprank_data::binning::Shape;
use stumprank_data::{Error, Monitor, Result};

use choices::Choices;
pub use interactions::Interactions;
pub use interactions::banding::{GivenAxis, GivenBands};
pub use interactions::listing::Rule;
use interactions::listing::with_rules_apart;
use newton::goal::{Goal, Precision};
use newton::problem::Problem;
pub use newton::solver::Step;
use newton::solver::{FIRST_CORNER_WIDTH, Solver};
use passes::{Source, Tables, Task};
pub use settings::{PairWeight, Radius, Settings};
use terms::census::Census;
pub use terms::census::TermCensus;
pub use terms::direction::Direction;
use terms::held::Held;
use terms::layout::Layout;
use terms::slope::Slope;
pub use terms::treatment::{Missing, Monotone, Role, Treatment};
use ties::tied;
pub use tuning::calibration::FittedLink;
pub use tuning::holds::Locks;
pub use tuning::limits::Limits;
pub use tuning::path::PathPoint;
pub use tuning::support::Dropped;
use tuning::support::Support;

#[derive(Debug, Clone)]
pub struct Fit {
    pub tables: Tables,
    pub rules: Vec<Rule>,
    /// By feature and slot: slots with the same number were fitted as one.
    pub groups: Vec<Vec<usize>>,
    /// By feature: why the evidence did not keep it, if it had to.
    pub dropped: Vec<Option<Dropped>>,
    /// By feature: whether constraints hold some of its values.
    pub held: Vec<bool>,
    /// By feature and slot: the standard error of its value less the feature's mean, if it has one.
    pub errors: Vec<Option<Vec<f64>>>,
    /// For each of the tables.
    pub census: Vec<Arc<TermCensus>>,
    pub radius: f64,
    pub smoothing: f64,
    pub gap: f64,
    /// The gap that the solver aimed for.
    pub tolerance: f64,
    /// The constant model's risk over a usual one, if that is less than one.
    pub scale: f64,
    /// The steps by which held-out rows weakened the penalties from their usual values.
    pub relaxation: i32,
    /// Whether rows were weighted for the top, or pairs for NDCG.
    pub reweighted: bool,
    /// If it was refitted.
    pub link: Option<FittedLink>,
    pub top_cut: Option<f64>,
    pub path: Vec<PathPoint>,
    pub history: Vec<Step>,
    /// The fits for the budgets of lines before the last.
    pub smaller: Vec<Fit>,
}

/// `validation` holds any rows of the user's own that take the place of folds.
pub fn fit(
    source: &dyn Source,
    validation: Option<&dyn Source>,
    settings: &Settings,
    monitor: &Monitor,
) -> Result<Fit> {
    let (shapes, mut treatments): (Vec<Shape>, Vec<Treatment>) =
        settings.features.iter().copied().unzip();
    if settings.top.is_some() {
        source.store()?;
    }
    let ranks = settings.pair_weight.is_some();
    if ranks && settings.loss.pair_cost().is_none() {
        return Err(Error::Input("this loss is not defined on pairs, so it cannot rank".into()));
    }
    let census = Census::take(source, &shapes, settings.loss, ranks, monitor)?;
    let term = |(at, census): (usize, &Arc<TermCensus>)| {
        let mut grouping = match settings.interval_means.get(&at) {
            Some(means) => Slope::grouping(census, means, treatments[at].first_direction()),
            None => treatments[at].first_grouping(census),
        };
        if let Some(Some(ties)) = settings.ties.get(at) {
            grouping = tied(grouping, census, ties);
        }
        (Arc::clone(census), grouping)
    };
    let terms = census.features.iter().enumerate().map(term).collect();
    let mut loss = settings.loss;
    loss.smooth_corner(FIRST_CORNER_WIDTH);
    let mut problem = Problem::new(source, &census, monitor, loss, ranks)?;
    problem.validation = validation;
    problem.is_tuned = matches!(settings.radius, Radius::Validated);
    let mut layout =
        Layout::new(terms, !ranks && !settings.fit_intercept, problem.baseline.dispersion);
    let screen = || Support::without_copies(&problem, &mut layout, &mut treatments);
    let mut support = settings.limits.selects.then(screen).transpose()?;

    let Choices { mut solver, mut goal, reweighting, path, relaxation, shift, folds } =
        Choices::new(problem, Arc::new(layout), settings, &treatments)?;
    if let Some(support) = &mut support {
        let has_budget = !settings.limits.max_lines.is_empty();
        support.eliminate(&mut solver, goal, &treatments, &folds, has_budget)?;
    }
    drop(folds);
    if let Some(reweighting) = reweighting {
        solver.solve(goal, Precision::Rough)?;
        goal = reweighting.apply(&mut solver, goal)?;
    }
    let solvers = settings.limits.apply(solver, goal, &treatments, &settings.interactions)?;
    let dropped = support.map(|support| support.dropped).unwrap_or_default();
    let finished = |mut solver: Solver<'_>| -> Result<Fit> {
        let gap = solver.solve(goal, Precision::Final)?;
        let is_tuned = solver.problem.is_tuned && settings.smoothing.is_none();
        settings.limits.thin(&mut solver, &treatments, is_tuned)?;

        let mut last = PathPoint { smoothing: goal.ridge(), ..PathPoint::of(&solver) };
        if let Goal::Radius { radius, .. } = goal {
            last.radius = radius;
        }
        if settings.loss.corner().is_some() {
            solver.problem.loss.smooth_corner(0.0);
            let exact = solver.problem.pass(Task::Risk, solver.layout.tables(&solver.at.point))?;
            last.training_risk = exact.training.risk / exact.training.weight;
        }
        // Rows that were weighted by their own scores are no sample.
        let errors = match reweighting {
            None => errors::standard_errors(&solver, &treatments)?,
            Some(_) => vec![None; treatments.len()],
        };
        let mut tables = finish::tables(&mut solver, settings.fit_intercept)?;
        tables.intercept += shift;
        let reweighted = reweighting.is_some();
        let for_top =
            settings.top.map(|top| finish::for_top(&solver.problem, &mut tables, top, reweighted));
        let (top_cut, link) = for_top.transpose()?.unzip();
        let blocks = &solver.layout.blocks;
        Ok(with_rules_apart(Fit {
            tables,
            errors,
            rules: Vec::new(),
            groups: blocks.iter().map(|block| block.parameter_of_slot.clone()).collect(),
            dropped: dropped.clone(),
            held: solver
                .layout
                .features()
                .iter()
                .map(|block| block.penalty().kind::<Held>().is_some())
                .collect(),
            census: blocks.iter().map(|block| Arc::clone(&block.census)).collect(),
            radius: last.radius,
            smoothing: last.smoothing,
            gap,
            tolerance: solver.tolerance(),
            scale: solver.problem.baseline.scale,
            relaxation,
            reweighted,
            link: link.flatten(),
            top_cut,
            path: if path.is_empty() { vec![last] } else { path.clone() },
            history: solver.history,
            smaller: Vec::new(),
        }))
    };
    let mut smaller = solvers.into_iter().map(finished).collect::<Result<Vec<_>>>()?;
    let last = smaller.pop().ok_or_else(|| Error::Input("no budget of lines can be met".into()))?;
    Ok(Fit { smaller, ..last })
}
