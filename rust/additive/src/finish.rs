//! From the solver's last point to the tables that a model keeps.

use stumprank_data::Result;
use stumprank_data::loss::{Link, Loss, Targets};
use stumprank_stats::math::dot;

use crate::newton::problem::Problem;
use crate::newton::solver::Solver;
use crate::passes::Tables;
use crate::tuning::calibration::FittedLink;
use crate::tuning::reweighting;

/// The tables, with the intercept that the settings ask for.
pub fn tables(solver: &mut Solver<'_>, fit_intercept: bool) -> Result<Tables> {
    let (layout, point) = (&solver.layout, &solver.at.point);
    let mut tables = layout.tables(point);
    for ((block, values), table) in layout.parts(point).zip(&mut tables.values) {
        block.penalty().finish(values, table);
    }
    match (solver.problem.ranks, fit_intercept) {
        (false, true) if solver.problem.loss.targets() != Targets::Signs => {
            tables.intercept = balanced_intercept(solver.problem.clone(), &tables)?;
        }
        (false, true) => {}
        (true, true) => tables.intercept -= dot(point, &layout.masses),
        (true, false) => tables.intercept = 0.0,
        (false, false) => {
            // A constant that is paid for is a stump like the others, and lives in a table.
            let constant = std::mem::take(&mut tables.intercept);
            let kept = layout.blocks.iter().position(|block| !block.grouping.is_dropped());
            tables.values[kept.unwrap_or(0)].iter_mut().for_each(|value| *value += constant);
        }
    }
    Ok(tables)
}

/// The intercept at which a regressor's fitted total is the observed one. For the gamma and
/// Tweedie losses that is not the best one, but the Poisson loss's.
fn balanced_intercept(mut problem: Problem<'_>, tables: &Tables) -> Result<f64> {
    if problem.loss.link() == Some(Link::Log) {
        problem.loss = Loss::named("poisson", 0.0)?;
    }
    Ok(problem.best_intercept(tables.clone())?.0)
}

/// The score that selects the `top` share, and any new link of a reweighted classifier.
/// A score of zero stays at even odds.
pub fn for_top(
    problem: &Problem<'_>,
    tables: &mut Tables,
    top: f64,
    reweighted: bool,
) -> Result<(f64, Option<FittedLink>)> {
    let store = problem.source.store()?;
    let rows = store.row_data()?;
    let (weights, mut link) = (rows.weights.as_deref(), None);
    if reweighted && !problem.ranks && problem.loss.link().is_some() {
        let scores = store.scores(tables, problem.monitor)?;
        let fitted = FittedLink::of(&scores, &rows.labels, weights, problem.baseline.dispersion);
        let shift = (1.0 - 2.0 * fitted.base_rate).ln();
        tables.intercept += (fitted.shift - shift) / fitted.slope;
        link = Some(FittedLink { shift, ..fitted });
    }
    Ok((reweighting::top_cut(&store.scores(tables, problem.monitor)?, weights, top), link))
}
