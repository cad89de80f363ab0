//! Limits on the fitted table. Each is read from the fit so far and fixed in the layout, and then
//! the values are refitted under it.

use crate::interactions::banding::{self, Banding, Bands, GivenBands, axes_of};
use crate::interactions::{Interactions, monotone};
use crate::terms::rules::{FeatureRule, Monotone};
use rayon::prelude::*;
use stumprank_data::Result;

use super::holds::{self, Locks};
use crate::newton::goal::{Goal, Precision};
use crate::newton::solver::Solver;
use crate::terms::chain::{Chain, JumpCost};
use crate::terms::direction::Direction;
use crate::terms::grouping::Grouping;
use crate::terms::segments::{self, Item};
use crate::terms::stumps::Stumps;
use crate::tuned::holdout::TABLE_ROWS;
use crate::tuned::page::shapes::{
    CONTRADICTING_EVIDENCE, CONTRADICTING_SHARE, CROSSED_SHARE, MOST_LIMITED_BANDS,
};

#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub min_bin_share: Option<f64>,
    /// The fewest positive rows in a bin.
    pub min_bin_events: Option<f64>,
    pub max_features: Option<usize>,
    /// Whether a feature needs evidence to stay.
    pub selects: bool,
    /// For each feature; or empty, if none has any.
    pub locks: Vec<Option<Locks>>,
    pub bands: GivenBands,
}

impl Limits {
    pub fn apply(
        &self,
        solver: &mut Solver<'_>,
        goal: Goal,
        rules: &[FeatureRule],
        interactions: &Interactions,
    ) -> Result<()> {
        if rules.iter().any(|rule| !matches!(rule.monotone, Monotone::Given(_))) {
            solver.solve(goal, Precision::Rough)?;
            choose_directions(solver, |feature| Some(rules[feature].monotone))?;
        }
        if let Some(most) = self.max_features.filter(|&most| most < rules.len()) {
            select_features(solver, goal, most, rules)?;
        }
        self.simplify(solver, goal, rules, interactions)?;
        holds::apply(solver, goal, rules, &self.locks, self.least_events())
    }

    /// A regressor's outcomes may sum to less than zero.
    fn least_events(&self) -> f64 {
        self.min_bin_events.unwrap_or(f64::NEG_INFINITY)
    }

    fn coarsens(&self, rule: &FeatureRule) -> bool {
        rule.max_levels.is_some() || self.min_bin_share.is_some() || self.min_bin_events.is_some()
    }

    /// Joins the bins of features and of grids.
    fn simplify(
        &self,
        solver: &mut Solver<'_>,
        goal: Goal,
        rules: &[FeatureRule],
        interactions: &Interactions,
    ) -> Result<()> {
        let crosses = |solver: &Solver<'_>| solver.layout.blocks.len() - rules.len();
        let coarsens = rules.iter().any(|rule| self.coarsens(rule));
        if !coarsens && crosses(solver) == 0 {
            return Ok(());
        }
        // On very many rows, the grids that the search found already show where to cut.
        if coarsens || solver.problem.baseline.effective_rows <= 2.0 * TABLE_ROWS {
            solver.solve(goal, Precision::Rough)?;
        }
        let levels = rules.iter().try_fold(0, |most, rule| Some(rule.max_levels?.max(most)));
        let banding = Banding {
            most: levels.map(|most| most.min(MOST_LIMITED_BANDS)),
            least_share: self.min_bin_share.unwrap_or(0.0),
            keeps_all: matches!(interactions, Interactions::Given(_)),
        };
        let mut bands = banding.plan(solver);
        if coarsens {
            let groupings = each_feature(solver, |solver, feature| {
                self.coarsen(solver, feature, rules[feature], &bands)
            })?;
            follow_groups(solver, &groupings, &mut bands);
            // A feature without a cut of its own is not dropped, so no cross goes.
            solver.regroup(groupings)?;
            if rules.iter().any(|rule| rule.monotone.turns()) {
                choose_directions(solver, |at| Some(rules[at].monotone).filter(|way| way.turns()))?;
            }
        }
        if crosses(solver) > 0 {
            banding::apply(solver, self.bands.imposed(solver, bands))?;
            monotone::constrain(solver, &self.bands)?;
        }
        Ok(())
    }

    fn coarsen(
        &self,
        solver: &Solver<'_>,
        feature: usize,
        rule: FeatureRule,
        bands: &[Option<Bands>],
    ) -> Grouping {
        let (block, census) =
            (&solver.layout.blocks[feature], &solver.layout.blocks[feature].census);
        let mut grouping = block.grouping.clone();
        if rule.fixed || !self.coarsens(&rule) || grouping.is_dropped() {
            return grouping;
        }
        let Some(mut stumps) = block.penalty().kind::<Stumps>().copied() else { return grouping };
        let most = rule.max_levels.unwrap_or(usize::MAX);
        let least_events = self.least_events();
        let least = self.min_bin_share.unwrap_or(0.0) * solver.problem.census.rows * (1.0 - 1e-12);
        let (values, curvatures) =
            (&solver.at.point[block.range.clone()], solver.newton_targets(block).0);
        let cut_gains = cut_gains(solver, feature, bands);
        let item = |slot: usize| {
            let at = block.parameter_of_slot[slot];
            Item {
                value: values[at],
                weight: curvatures[at],
                count: census.counts[slot],
                events: census.events[slot],
                cut_gain: cut_gains[slot],
            }
        };

        let mut slots: Vec<usize> = (0..census.shape.intervals).collect();
        if rule.categorical {
            slots = (census.shape.first_level()..census.shape.missing()).collect();
            let is_large =
                |&slot: &usize| census.counts[slot] >= least && census.events[slot] >= least_events;
            if slots.len() <= most && slots.iter().all(is_large) {
                return grouping;
            }
            slots.sort_by(|&a, &b| item(a).value.total_cmp(&item(b).value));
        }
        let segments = segments::split(
            &slots.iter().map(|&slot| item(slot)).collect::<Vec<_>>(),
            most,
            least,
            least_events,
        );
        let runs = segments.last().map_or(0, |last| last + 1);
        let mut others = runs..;
        for (slot, group) in grouping.group_of_slot.iter_mut().enumerate() {
            let place = slots.iter().position(|&member| member == slot);
            *group =
                place.map(|place| segments[place]).or_else(|| group.and_then(|_| others.next()));
        }
        if rule.monotone.turns() {
            // The turn is chosen again among the new bins.
            grouping.direction = Direction::Free;
        }
        if rule.categorical && runs > 0 {
            // The groups were read off the fit, so each keeps its labels' ridge, and its price
            // grows as their noise does. As one label it would take that noise for signal.
            let (mut counts, mut sums) = (vec![0.0; runs], vec![0.0; runs]);
            for (&slot, &segment) in slots.iter().zip(&segments) {
                counts[segment] += 1.0;
                sums[segment] += item(slot).value - values[block.anchor()];
            }
            // All groups share one factor, so it is that of the groups that pay most.
            let squares = || sums.iter().zip(&counts).map(|(sum, count)| (sum / count).powi(2));
            let paid: f64 = squares().zip(&counts).map(|(square, count)| square * count).sum();
            let members = (paid / squares().sum::<f64>()).max(1.0);
            stumps.stiffness[1] *= members;
            stumps.price *= members.sqrt();
        }
        stumps.recut(block.intervals(), runs);
        Grouping { penalty: Box::new(stumps), ..grouping }
    }
}

/// The grouping that `choose` reads off the fit for each feature.
fn each_feature(
    solver: &Solver<'_>,
    choose: impl Fn(&Solver<'_>, usize) -> Grouping + Sync,
) -> Result<Vec<Grouping>> {
    let features = (0..solver.layout.features().len()).into_par_iter();
    features
        .map(|feature| solver.problem.monitor.check().map(|()| choose(solver, feature)))
        .collect()
}

/// By slot: the squared error that a feature's grids lose if it joins the interval before it.
fn cut_gains(solver: &Solver<'_>, feature: usize, bands: &[Option<Bands>]) -> Vec<f64> {
    let shape = solver.layout.blocks[feature].census.shape;
    let mut gains = vec![0.0; shape.slots()];
    for (block, bands) in solver.layout.blocks[solver.layout.features().len()..].iter().zip(bands) {
        let axis = axes_of(block).iter().position(|basis| basis.axis.feature == feature);
        if let Some((axis, Bands { band_of_slot, cut_gains })) = axis.zip(bands.as_ref()) {
            for slot in (1..shape.intervals)
                .filter(|&slot| band_of_slot[axis][slot] != band_of_slot[axis][slot - 1])
            {
                gains[slot] += 2.0 * cut_gains[axis][band_of_slot[axis][slot]];
            }
        }
    }
    gains
}

/// Puts all slots of a group in the band of its heaviest, so that a grid's margins fit its
/// features' tables.
fn follow_groups(solver: &Solver<'_>, groupings: &[Grouping], bands: &mut [Option<Bands>]) {
    for (block, bands) in solver.layout.blocks[groupings.len()..].iter().zip(bands) {
        for (basis, band_of_slot) in
            axes_of(block).iter().zip(bands.iter_mut().flat_map(|bands| &mut bands.band_of_slot))
        {
            let feature = basis.axis.feature;
            let (groups, weights) =
                (&groupings[feature].group_of_slot, &solver.layout.blocks[feature].census.weights);
            let mut votes = vec![vec![0.0; basis.axis.bands]; groups.len()];
            for (slot, group) in groups.iter().enumerate() {
                group.inspect(|&group| votes[group][band_of_slot[slot]] += weights[slot] + 1e-300);
            }
            for (band, group) in band_of_slot.iter_mut().zip(groups) {
                let heaviest = |group: usize| {
                    (0..basis.axis.bands)
                        .max_by(|&a, &b| votes[group][a].total_cmp(&votes[group][b]))
                };
                *band = group.and_then(heaviest).unwrap_or(*band);
            }
        }
    }
}

/// For the features to which `monotone` gives a rule.
fn choose_directions(
    solver: &mut Solver<'_>,
    monotone: impl Fn(usize) -> Option<Monotone> + Sync,
) -> Result<()> {
    let choose = |solver: &Solver<'_>, feature: usize| match monotone(feature) {
        Some(monotone) => choose_direction(solver, feature, monotone),
        None => solver.layout.blocks[feature].grouping.clone(),
    };
    solver.regroup(each_feature(solver, choose)?)
}

/// Compares one Newton step for this feature alone, taken in each direction that it may have.
fn choose_direction(solver: &Solver<'_>, feature: usize, monotone: Monotone) -> Grouping {
    let block = &solver.layout.blocks[feature];
    let mut grouping = block.grouping.clone();
    if matches!(monotone, Monotone::Given(_)) || block.intervals() < 2 {
        return grouping;
    }
    let Some(stumps) = block.penalty().kind::<Stumps>() else { return grouping };
    let (curvatures, mut targets) = solver.newton_targets(block);
    targets.truncate(block.intervals());
    let spring = solver.strength.ridge * stumps.stiffness[0] / 2.0;
    let objective = |direction: Direction, price: f64| {
        let mut values = vec![0.0; targets.len()];
        Chain::default().solve(
            &curvatures,
            &targets,
            JumpCost { price, spring },
            direction,
            &mut values,
        );
        let fit = values
            .iter()
            .zip(curvatures.iter().zip(&targets))
            .map(|(t, (h, y))| t * (h * t / 2.0 - y));
        let jumps = values.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        fit.sum::<f64>() + jumps.map(|jump| jump * (price + spring * jump / 2.0)).sum::<f64>()
    };
    let price = solver.strength.l1 * stumps.price / 2.0;
    let choices = monotone.choices(block.intervals());
    let costs: Vec<f64> = choices.iter().map(|&way| objective(way, price)).collect();
    let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
    let mut best: Vec<Direction> =
        choices.into_iter().zip(costs).filter(|each| each.1 == least).map(|each| each.0).collect();
    if best.len() > 1 {
        // Where the penalty makes no difference between them, the unpenalised fits decide.
        let costs = best.iter().map(|&way| (objective(way, 0.0), way));
        best = costs.min_by(|a, b| a.0.total_cmp(&b.0)).iter().map(|each| each.1).collect();
    }
    let [free, flat] = [price, f64::MAX].map(|price| objective(Direction::Free, price));
    let loss = least - free;
    let contradicted = loss > CONTRADICTING_EVIDENCE * solver.penalty_units().ridge
        && loss > CONTRADICTING_SHARE * (flat - free);
    if monotone != Monotone::WhereSupported || !(contradicted || is_mostly_crossed(solver, feature))
    {
        grouping.direction = best.first().copied().unwrap_or(grouping.direction);
    }
    grouping
}

/// Whether one of a feature's grids varies so much, beside its main effect, that the score is
/// likely to rise with it for some rows and fall for others.
fn is_mostly_crossed(solver: &Solver<'_>, feature: usize) -> bool {
    let layout = &solver.layout;
    let spread = |block| layout.spread(block, &solver.at.point);
    let crosses = &layout.blocks[layout.features().len()..];
    let mut own =
        crosses.iter().filter(|block| block.census.crossed_features().any(|at| at == feature));
    own.any(|block| spread(block) > CROSSED_SHARE * spread(&layout.blocks[feature]))
}

/// Backward elimination. Each round drops the weaker half of the excess, so that of two features
/// that share an effect the survivor has it all before it is judged.
fn select_features(
    solver: &mut Solver<'_>,
    goal: Goal,
    most: usize,
    rules: &[FeatureRule],
) -> Result<()> {
    loop {
        solver.solve(goal, Precision::Rough)?;
        let mut ranked: Vec<(f64, usize)> = (0..rules.len())
            .map(|at| (if rules[at].keep { f64::INFINITY } else { 0.0 }, at))
            .collect();
        for (at, (block, spread)) in
            solver.layout.blocks.iter().zip(solver.layout.spreads(&solver.at.point)).enumerate()
        {
            let features = block.census.crossed_features().chain((at < rules.len()).then_some(at));
            features.for_each(|feature| ranked[feature].0 += spread);
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let active = ranked.iter().filter(|(spread, _)| *spread > 0.0).count();
        let kept = most + active.saturating_sub(most) / 2;
        let mut groupings = solver.layout.groupings();
        ranked[kept.min(ranked.len())..]
            .iter()
            .for_each(|&(_, feature)| groupings[feature].drop_term());
        solver.regroup(groupings)?;
        if kept == most {
            return Ok(());
        }
    }
}
