//! Limits on the fitted table. Each is read from the fit so far and fixed in the layout, and then
//! the values are refitted under it.

use rayon::prelude::*;
use stumprank_data::Result;

use super::holds::{self, Locks};
use super::shapes;
use crate::interactions::banding::{self, Banding, Bands, GivenBands, axes_of};
use crate::interactions::{Interactions, monotone};
use crate::newton::goal::{Goal, Precision};
use crate::newton::solver::Solver;
use crate::page::{self, Brief, labels, rounding, runs, thin};
use crate::terms::direction::Direction;
use crate::terms::grouping::Grouping;
use crate::terms::segments::{self, Item};
use crate::terms::stumps::Stumps;
use crate::terms::treatment::{Monotone, Role, Treatment};
use crate::tuned::holdout::TABLE_ROWS;
use crate::tuned::page::{CLEAR_NATS, MOST_LIMITED_BANDS};

#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub min_bin_share: Option<f64>,
    /// The fewest positive rows in a bin.
    pub min_bin_events: Option<f64>,
    pub max_features: Option<usize>,
    /// Ascending budgets of lines, each of which gets a fit. Empty, if there is no limit.
    pub max_lines: Vec<usize>,
    /// Whether it is a card: a feature then needs evidence to stay, and so does a bin.
    pub selects: bool,
    /// Neighbouring bins that differ by less are one.
    pub least_step: f64,
    /// For each feature; or empty, if none has any.
    pub locks: Vec<Option<Locks>>,
    pub bands: GivenBands,
    /// Each feature's candidate edges, of which a card or a page takes round ones.
    pub edges: Vec<Vec<f64>>,
}

impl Limits {
    /// The solver under these limits: one for each budget that can be met, or just one.
    pub fn apply<'a>(
        &self,
        mut solver: Solver<'a>,
        goal: Goal,
        treatments: &[Treatment],
        interactions: &Interactions,
    ) -> Result<Vec<Solver<'a>>> {
        let chooses =
            treatments.iter().any(|treatment| !matches!(treatment.monotone, Monotone::Given(_)));
        let has_budget = !self.max_lines.is_empty();
        if chooses || has_budget {
            solver.solve(goal, Precision::Rough)?;
        }
        let directions = shapes::directions(&solver, |feature| Some(treatments[feature].monotone))?;
        if chooses && !has_budget {
            shapes::impose(&mut solver, &directions)?;
        }
        if let Some(most) = self.max_features.filter(|&most| most < treatments.len()) {
            select_features(&mut solver, goal, most, treatments)?;
            if has_budget {
                solver.solve(goal, Precision::Rough)?;
            }
        }
        let mut solvers = if has_budget {
            let (least_bin, least_step, edges) =
                (self.least_bin(&solver), self.least_step, &self.edges);
            let brief = Brief {
                treatments,
                directions: &directions,
                interactions,
                least_bin,
                least_step,
                edges,
            };
            page::pages(&solver, &brief, &self.max_lines)?
        } else {
            vec![self.simplified(solver, goal, treatments, interactions)?]
        };
        for solver in &mut solvers {
            holds::apply(solver, goal, treatments, &self.locks, self.least_bin(solver)[1])?;
        }
        Ok(solvers)
    }

    /// Joins the bins of a finished fit that hardly differ. Unless its penalties were all `tuned`,
    /// the user has asked for their optimum; and bins that were chosen under a limit are few already.
    pub fn thin(
        &self,
        solver: &mut Solver<'_>,
        treatments: &[Treatment],
        tuned: bool,
    ) -> Result<()> {
        let is_plain = !treatments.iter().any(|treatment| self.joins_bins(treatment));
        let spends = is_plain && tuned && !solver.layout.constant_is_paid;
        let is_free = |at: usize| {
            let is_locked = matches!(self.locks.get(at), Some(Some(_)));
            treatments[at].role == Role::Stumps && !treatments[at].fixed && !is_locked
        };
        if spends || self.least_step > 0.0 {
            thin::thin(solver, treatments, is_free, self.least_step, spends)?;
        }
        Ok(())
    }

    /// The fewest rows and events. A regressor's outcomes may sum to less than zero.
    fn least_bin(&self, solver: &Solver<'_>) -> [f64; 2] {
        let rows = self.min_bin_share.unwrap_or(0.0) * solver.problem.census.rows;
        [rows * (1.0 - 1e-12), self.min_bin_events.unwrap_or(f64::NEG_INFINITY)]
    }

    pub fn joins_bins(&self, treatment: &Treatment) -> bool {
        !self.max_lines.is_empty() || self.coarsens(treatment)
    }

    fn coarsens(&self, treatment: &Treatment) -> bool {
        let has_least = self.min_bin_share.is_some() || self.min_bin_events.is_some();
        self.selects || has_least || treatment.max_levels.is_some()
    }

    /// A card's few bins may not hold what its grids found, while its features have left part of
    /// their effects to those grids. If most is lost so, they must beat the card without them.
    fn simplified<'a>(
        &self,
        mut solver: Solver<'a>,
        goal: Goal,
        treatments: &[Treatment],
        interactions: &Interactions,
    ) -> Result<Solver<'a>> {
        let crossed = |own: &Solver<'_>| -> f64 {
            own.layout.spreads(&own.at.point)[treatments.len()..].iter().sum()
        };
        let is_chosen = self.selects && matches!(interactions, Interactions::Supported(_));
        let before = is_chosen.then(|| solver.clone());
        self.simplify(&mut solver, goal, treatments, interactions)?;
        let Some(mut plain) = before.filter(|own| 2.0 * crossed(&solver) < crossed(own)) else {
            return Ok(solver);
        };
        plain.replace_crosses(|_| false, Vec::new())?;
        self.simplify(&mut plain, goal, treatments, interactions)?;
        for each in [&mut solver, &mut plain] {
            each.solve(goal, Precision::Rough)?;
        }
        let gain = (plain.at.risk - solver.at.risk) / plain.penalty_units().ridge;
        Ok(if gain > CLEAR_NATS { solver } else { plain })
    }

    /// Joins the bins of features and of grids.
    fn simplify(
        &self,
        solver: &mut Solver<'_>,
        goal: Goal,
        treatments: &[Treatment],
        interactions: &Interactions,
    ) -> Result<()> {
        let crosses = |solver: &Solver<'_>| solver.layout.blocks.len() - treatments.len();
        let coarsens = treatments.iter().any(|treatment| self.coarsens(treatment));
        if !coarsens && crosses(solver) == 0 {
            return Ok(());
        }
        // On very many rows, the grids that the search found already show where to cut.
        if coarsens || solver.problem.baseline.effective_rows <= 2.0 * TABLE_ROWS {
            solver.solve(goal, Precision::Rough)?;
        }
        let levels =
            treatments.iter().try_fold(0, |most, treatment| Some(treatment.max_levels?.max(most)));
        let banding = Banding {
            most: levels.map(|most| most.min(MOST_LIMITED_BANDS)),
            least_share: self.min_bin_share.unwrap_or(0.0),
            keeps_all: matches!(interactions, Interactions::Given(_)),
        };
        let mut bands = banding.plan(solver);
        if coarsens {
            let price = if self.selects { thin::line_price(solver) } else { 0.0 };
            let coarsen = |(feature, &treatment): (usize, &Treatment)| {
                solver.problem.monitor.check()?;
                Ok(self.coarsen(solver, feature, treatment, &bands, price))
            };
            let groupings: Vec<_> =
                treatments.par_iter().enumerate().map(coarsen).collect::<Result<_>>()?;
            follow_groups(solver, &groupings, &mut bands);
            // A feature without a cut of its own is not dropped, so no cross goes.
            solver.regroup(groupings)?;
            if treatments.iter().any(|treatment| treatment.monotone.turns()) {
                let turning = |at: usize| Some(treatments[at].monotone).filter(|way| way.turns());
                shapes::impose(solver, &shapes::directions(solver, turning)?)?;
            }
        }
        if crosses(solver) > 0 {
            banding::apply(solver, self.bands.imposed(solver, bands))?;
            if self.selects {
                rounding::round_rules(solver, &self.edges, self.least_bin(solver)[0])?;
            }
            monotone::constrain(solver, &self.bands)?;
        }
        Ok(())
    }

    fn coarsen(
        &self,
        solver: &Solver<'_>,
        feature: usize,
        treatment: Treatment,
        bands: &[Option<Bands>],
        price: f64,
    ) -> Grouping {
        let block = &solver.layout.blocks[feature];
        let has_stumps = block.penalty().kind::<Stumps>().is_some() && !block.grouping.is_dropped();
        if treatment.fixed || !self.coarsens(&treatment) || !has_stumps {
            return block.grouping.clone();
        }
        let (census, most) = (&block.census, treatment.max_levels.unwrap_or(usize::MAX));
        let least @ [least_rows, least_events] = self.least_bin(solver);
        let (values, curvatures) =
            (&solver.at.point[block.range.clone()], solver.newton_targets(block).0);
        // Over this, a squared error is in nats.
        let dispersion = 2.0 * solver.penalty_units().ridge;
        let cut_gains = cut_gains(solver, feature, bands);
        // Labels that are alike on their own may differ in a grid.
        let price =
            if treatment.categorical && solver.layout.is_crossed(feature) { 0.0 } else { price };
        let item = |slot: usize| {
            let at = block.parameter_of_slot[slot];
            Item {
                value: values[at],
                weight: curvatures[at] / dispersion,
                count: census.counts[slot],
                events: census.events[slot],
                cut_gain: cut_gains[slot] / dispersion - price,
            }
        };

        let mut slots: Vec<usize> = (0..census.shape.intervals).collect();
        if treatment.categorical {
            slots = (census.shape.first_level()..census.shape.missing()).collect();
            let is_large = |&slot: &usize| {
                census.counts[slot] >= least_rows && census.events[slot] >= least_events
            };
            if slots.len() <= most && slots.iter().all(is_large) && price == 0.0 {
                return block.grouping.clone();
            }
            slots.sort_by(|&a, &b| item(a).value.total_cmp(&item(b).value));
        }
        let items: Vec<Item> = slots.iter().map(|&slot| item(slot)).collect();
        let by_grids = || labels::groups(solver, feature, (&slots, &items), most, least);
        let runs = treatment.categorical.then(by_grids).flatten();
        let mut runs =
            runs.unwrap_or_else(|| segments::split(&items, most, least_rows, least_events));
        if self.selects && !self.edges[feature].is_empty() {
            rounding::round_runs(&items, &mut runs, &self.edges[feature], least, price);
        }
        let mut grouping = runs::grouping(block, values, &slots, &runs);
        if treatment.monotone.turns() {
            // The turn is chosen again among the new bins.
            grouping.direction = Direction::Free;
        }
        grouping
    }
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

/// Backward elimination. Each round drops the weaker half of the excess, so that of two features
/// that share an effect the survivor has it all before it is judged.
fn select_features(
    solver: &mut Solver<'_>,
    goal: Goal,
    most: usize,
    treatments: &[Treatment],
) -> Result<()> {
    loop {
        solver.solve(goal, Precision::Rough)?;
        let mut ranked: Vec<(f64, usize)> = (0..treatments.len())
            .map(|at| (if treatments[at].keep { f64::INFINITY } else { 0.0 }, at))
            .collect();
        for (at, (block, spread)) in
            solver.layout.blocks.iter().zip(solver.layout.spreads(&solver.at.point)).enumerate()
        {
            let features =
                block.census.crossed_features().chain((at < treatments.len()).then_some(at));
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
