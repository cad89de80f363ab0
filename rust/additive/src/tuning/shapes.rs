//! The direction of each feature whose shape the data choose.

use rayon::prelude::*;
use stumprank_data::Result;

use crate::newton::solver::Solver;
use crate::terms::chain::{Chain, JumpCost};
use crate::terms::direction::Direction;
use crate::terms::stumps::Stumps;
use crate::terms::treatment::Monotone;
use crate::tuned::page::{CLEAR_NATS, SPARE_SHARE};

/// A feature to which `monotone` gives nothing keeps its direction.
pub fn directions(
    solver: &Solver<'_>,
    monotone: impl Fn(usize) -> Option<Monotone> + Sync,
) -> Result<Vec<Direction>> {
    let choose = |feature: usize| {
        solver.problem.monitor.check()?;
        let chosen = monotone(feature).and_then(|monotone| direction(solver, feature, monotone));
        Ok(chosen.unwrap_or(solver.layout.blocks[feature].grouping.direction))
    };
    (0..solver.layout.features().len()).into_par_iter().map(choose).collect()
}

pub fn impose(solver: &mut Solver<'_>, directions: &[Direction]) -> Result<()> {
    let mut groupings = solver.layout.groupings();
    groupings.iter_mut().zip(directions).for_each(|(own, &direction)| own.direction = direction);
    solver.regroup(groupings)
}

/// Compares one Newton step for this feature alone, taken in each direction that it may have.
fn direction(solver: &Solver<'_>, feature: usize, monotone: Monotone) -> Option<Direction> {
    let block = &solver.layout.blocks[feature];
    if matches!(monotone, Monotone::Given(_)) || block.intervals() < 2 {
        return None;
    }
    let stumps = block.penalty().kind::<Stumps>()?;
    let (curvatures, mut targets) = solver.newton_targets(block);
    targets.truncate(block.intervals());
    let spring = solver.strength.ridge * stumps.stiffness[0] / 2.0;
    let objective = |direction: Direction, price: f64| {
        let (mut values, cost) = (vec![0.0; targets.len()], JumpCost { price, spring });
        Chain::default().solve(&curvatures, &targets, cost, direction, &mut values);
        let rows = values.iter().zip(curvatures.iter().zip(&targets));
        let risk: f64 = rows.map(|(t, (h, y))| t * (h * t / 2.0 - y)).sum();
        let jumps = values.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        risk + jumps.map(|jump| jump * (price + spring * jump / 2.0)).sum::<f64>()
    };
    let price = solver.strength.l1 * stumps.price / 2.0;
    let choices = monotone.choices(block.intervals());
    let costs: Vec<f64> = choices.iter().map(|&way| objective(way, price)).collect();
    let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
    // Where the penalty makes no difference between them, the unpenalised fits decide.
    let tied = choices.into_iter().zip(costs).filter(|each| each.1 == least).map(|each| each.0);
    let best = tied.min_by(|&a, &b| objective(a, 0.0).total_cmp(&objective(b, 0.0)))?;
    if monotone != Monotone::WhereSupported {
        return Some(best);
    }

    let [free, flat] = [price, f64::MAX].map(|price| objective(Direction::Free, price));
    let is_clear = least - free > CLEAR_NATS * solver.penalty_units().ridge;
    let is_large = least - free > SPARE_SHARE * (flat - free);
    let is_turned = is_mostly_crossed(solver, feature) || is_opposed(solver, feature, best);
    (!(is_clear && is_large || is_turned)).then_some(best)
}

/// Whether one of a feature's tables with others varies more than its main effect, so that the
/// score is likely to rise with it for some rows and fall for others.
fn is_mostly_crossed(solver: &Solver<'_>, feature: usize) -> bool {
    let layout = &solver.layout;
    let spread = |block| layout.spread(block, &solver.at.point);
    let crosses = &layout.blocks[layout.features().len()..];
    let mut own =
        crosses.iter().filter(|block| block.census.crossed_features().any(|at| at == feature));
    own.any(|block| spread(block) > spread(&layout.blocks[feature]))
}

/// Whether its rules step against `direction` by more than its main effect moves in all.
fn is_opposed(solver: &Solver<'_>, feature: usize, direction: Direction) -> bool {
    let main = &solver.layout.blocks[feature];
    let mut against = 0.0;
    for (block, values) in solver.layout.parts(&solver.at.point) {
        let rules = block.census.cross.iter().flat_map(|cross| cross.boxes()).enumerate();
        for (rule, conditions) in rules {
            let value = values[1 << rule] - values[0];
            let own = conditions.iter().filter(|own| own.0 == feature);
            let steps = own.flat_map(|own| own.1[..main.census.shape.intervals].windows(2));
            let jumps = steps.map(|pair| value * (f64::from(pair[1]) - f64::from(pair[0])));
            against += jumps.filter(|&jump| !direction.allows(0, jump)).map(f64::abs).sum::<f64>();
        }
    }
    let values = &solver.at.point[main.range.clone()];
    against > (values[main.intervals() - 1] - values[0]).abs()
}
