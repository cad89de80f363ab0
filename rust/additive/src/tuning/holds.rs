//! Bins whose values are policy: locked, neutral, or as bad as the worst.
//!
//! A feature's values mean something only against a reference, since the intercept can undo any
//! shift. So the weighted mean of its other ordinary bins, which are its intervals or else its
//! categories, is held too.

use stumprank_data::{Error, Result};

use crate::newton::goal::{Goal, Precision};
use crate::newton::solver::Solver;
use crate::terms::direction::Direction;
use crate::terms::grouping::Grouping;
use crate::terms::held::Held;
use crate::terms::layout::Block;
use crate::terms::stumps::Stumps;
use crate::terms::treatment::{Missing, Monotone, Treatment};

/// By slot: a feature's bins as an earlier fit printed them.
#[derive(Debug, Clone)]
pub struct Locks {
    pub groups: Vec<usize>,
    /// A locked slot has the value that it must keep.
    pub values: Vec<f64>,
    pub is_locked: Vec<bool>,
    /// What to say if the feature's shape cannot go through these values.
    pub conflict: String,
}

/// The last change to the layout: a held feature cannot be regrouped.
pub fn apply(
    solver: &mut Solver<'_>,
    goal: Goal,
    treatments: &[Treatment],
    locks: &[Option<Locks>],
    least_events: f64,
) -> Result<()> {
    let locks_of = |feature: usize| locks.get(feature).and_then(Option::as_ref);
    let drafts = |solver: &Solver<'_>| -> Vec<(usize, Draft)> {
        let draft = |at: usize| {
            Some((at, Draft::new(solver, at, treatments[at], locks_of(at), least_events)?))
        };
        (0..treatments.len()).filter_map(draft).collect()
    };
    if drafts(solver).is_empty() {
        return Ok(());
    }
    solver.solve(goal, Precision::Rough)?;
    let (mut groupings, mut starts) = (solver.layout.groupings(), Vec::new());
    for (feature, draft) in drafts(solver) {
        let is_crossed = solver.layout.is_crossed(feature);
        let Some((direction, mut held, distances)) = draft.settle(treatments[feature], is_crossed)
        else {
            let conflict = locks_of(feature).map(|locks| locks.conflict.clone());
            return Err(Error::Input(
                conflict.unwrap_or("the limits contradict each other".into()),
            ));
        };
        draft.add_springs(&mut held, goal.ridge() / solver.layout.dispersion);
        starts.push((feature, draft.start(&distances)));
        groupings[feature] = Grouping { direction, penalty: Box::new(held), ..draft.grouping };
    }
    solver.regroup(groupings)?;
    for (feature, start) in starts {
        solver.at.point[solver.layout.blocks[feature].range.clone()].copy_from_slice(&start);
    }
    solver.restart()
}

/// One group of slots.
#[derive(Debug, Clone, Copy, Default)]
struct Bin {
    /// Its share of the weight, which is never zero.
    mass: f64,
    /// Its value in the fit so far, and the distance from the anchor that it should start near.
    value: f64,
    wanted: f64,
    is_locked: bool,
    is_ordinary: bool,
    follows_worst: bool,
}

struct Draft {
    grouping: Grouping,
    stiffness: [f64; 2],
    intervals: usize,
    bins: Vec<Bin>,
}

/// A shape, the constraints that go with it, and allowed distances from the anchor.
type Settled = (Direction, Held, Vec<f64>);

impl Draft {
    /// `None` if nothing holds the feature.
    fn new(
        solver: &Solver<'_>,
        feature: usize,
        treatment: Treatment,
        locks: Option<&Locks>,
        least_events: f64,
    ) -> Option<Self> {
        let block = &solver.layout.blocks[feature];
        let (census, shape) = (&block.census, block.census.shape);
        let is_blank = |slot: usize| slot == shape.missing() || (slot == 0 && shape.intervals == 0);
        // A slot that is tied to an ordinary bin is part of it. Other tied ones pool their events.
        let group_of = &block.grouping.group_of_slot;
        let tied =
            |slot: usize| (0..shape.slots()).filter(move |&at| group_of[at] == group_of[slot]);
        let is_ordinary =
            |slot: usize| slot < shape.intervals || (shape.intervals == 0 && !is_blank(slot));
        let is_joined = |slot: usize| group_of[slot].is_some() && tied(slot).any(is_ordinary);
        let events = |slot: usize| tied(slot).map(|at| census.events[at]).sum::<f64>();
        let policy = |slot: usize| match treatment.missing {
            _ if slot < shape.intervals => Missing::Fitted,
            Missing::Neutral | Missing::Worst if is_blank(slot) => treatment.missing,
            _ if treatment.categorical && !is_blank(slot) => Missing::Fitted,
            _ if least_events > 0.0 && events(slot) < least_events && !is_joined(slot) => {
                Missing::Neutral
            }
            _ => Missing::Fitted,
        };
        // The categories' anchor is not their mean, which a neutral value must be.
        let recentres = treatment.missing == Missing::Neutral && shape.intervals == 0;
        let has_policy = (0..shape.slots())
            .any(|slot| census.counts[slot] > 0.0 && policy(slot) != Missing::Fitted);
        let stiffness = block.penalty().kind::<Stumps>()?.stiffness;
        if block.grouping.is_dropped() || !(locks.is_some() || has_policy || recentres) {
            return None;
        }

        let grouping =
            locks.map_or_else(|| block.grouping.clone(), |locks| regrouped(block, locks));
        let count = |slots: &[Option<usize>]| slots.iter().flatten().max().map_or(0, |at| at + 1);
        let mut bins = vec![Bin::default(); count(&grouping.group_of_slot)];
        let values = &solver.at.point[block.range.clone()];
        for (slot, group) in grouping.group_of_slot.iter().enumerate() {
            let Some(bin) = group.map(|group| &mut bins[group]) else { continue };
            let mass = census.weights[slot] / solver.problem.census.weight + 1e-6;
            bin.mass += mass;
            bin.value += (values[block.parameter_of_slot[slot]] - bin.value) * mass / bin.mass;
            bin.wanted = locks.map_or(bin.value - values[block.anchor()], |own| own.values[slot]);
            bin.is_ordinary |= is_ordinary(slot);
            bin.is_locked = locks.is_some_and(|locks| locks.is_locked[slot]);
            match policy(slot) {
                Missing::Neutral if !bin.is_locked => (bin.is_locked, bin.wanted) = (true, 0.0),
                Missing::Worst => bin.follows_worst = !bin.is_locked,
                _ => {}
            }
        }
        let intervals = count(&grouping.group_of_slot[..shape.intervals]);
        let mut draft = Self { grouping, stiffness, intervals, bins };
        if locks.is_none() && (recentres || draft.bins.iter().any(|bin| bin.is_locked)) {
            let mean = draft.reference().1;
            draft.bins.iter_mut().filter(|bin| !bin.is_locked).for_each(|bin| bin.wanted -= mean);
        }
        Some(draft)
    }

    /// The shares of the free ordinary bins, and their mean.
    fn reference(&self) -> (Vec<(usize, f64)>, f64) {
        let free = || self.bins.iter().enumerate().filter(|(_, b)| b.is_ordinary && !b.is_locked);
        let mass: f64 = free().map(|(_, bin)| bin.mass).sum();
        let shares = free().map(|(at, bin)| (at, bin.mass / mass)).collect();
        (shares, free().map(|(_, bin)| bin.mass * bin.wanted / mass).sum())
    }

    /// A shape that the data chose gives way to locks. If none can hold the reference, two locks
    /// take its place.
    fn settle(&self, treatment: Treatment, is_crossed: bool) -> Option<Settled> {
        let chosen = self.grouping.direction;
        let others = match treatment.monotone {
            Monotone::WhereSupported => vec![Direction::Free],
            // Its grids already have the chosen shape.
            _ if is_crossed => Vec::new(),
            monotone => monotone.choices(self.intervals),
        };
        let distance = |(.., found): &Settled| -> f64 {
            self.bins.iter().zip(found).map(|(bin, at)| bin.mass * (at - bin.wanted).powi(2)).sum()
        };
        let attempt = |holds_mean: bool| {
            let first = self.constrain(chosen, holds_mean);
            if first.is_some() && !treatment.monotone.turns() {
                return first;
            }
            let others = others.iter().filter_map(|&other| self.constrain(other, holds_mean));
            first.into_iter().chain(others).min_by(|a, b| distance(a).total_cmp(&distance(b)))
        };
        let locks = self.bins.iter().filter(|bin| bin.is_locked && bin.is_ordinary).count();
        attempt(true).or_else(|| attempt(false).filter(|_| locks > 1))
    }

    fn constrain(&self, direction: Direction, holds_mean: bool) -> Option<Settled> {
        let (bins, mut held) = (&self.bins, Held::new(self.bins.len()));
        for (at, bin) in bins.iter().enumerate().filter(|(_, bin)| bin.is_locked) {
            held.fix(vec![(at, 1.0)], bin.wanted);
        }
        let (shares, mean) = self.reference();
        if holds_mean && !shares.is_empty() {
            held.fix(shares, mean);
        }
        for to in (1..self.intervals).filter(|_| direction != Direction::Free) {
            held.order(to - 1, to, if direction.allows(to - 1, 1.0) { 1.0 } else { -1.0 });
        }
        let (masses, wanted): (Vec<f64>, Vec<f64>) =
            bins.iter().map(|b| (b.mass, b.wanted)).unzip();
        let mut found = held.nearest(&masses, &wanted)?;

        // Of equals, the worst is the one towards which the shape rises.
        let rises = |at: usize| at + 1 < self.intervals && !direction.allows(at, -1.0);
        let falls = |at: usize| (1..self.intervals).contains(&at) && !direction.allows(at - 1, 1.0);
        let tops =
            (0..bins.len()).filter(|&at| !(bins[at].follows_worst || rises(at) || falls(at)));
        let worst = tops.max_by(|&a, &b| found[a].total_cmp(&found[b]));
        if let Some(worst) = worst.filter(|_| bins.iter().any(|bin| bin.follows_worst)) {
            for at in (0..bins.len()).filter(|&at| at != worst) {
                held.order(worst, at, -1.0);
                if bins[at].follows_worst {
                    held.order(worst, at, 1.0);
                }
            }
            found = held.nearest(&masses, &found)?;
        }
        Some((direction, held, found))
    }

    /// The ridge, among the values that are fitted: a lock is no evidence about its neighbours.
    fn add_springs(&self, held: &mut Held, ridge: f64) {
        let [on_jumps, on_levels] = self.stiffness.map(|each| ridge * each / 2.0);
        let is_fitted = |at: usize| !(self.bins[at].is_locked || self.bins[at].follows_worst);
        for at in (0..self.bins.len()).filter(|&at| is_fitted(at)) {
            if at >= self.intervals {
                held.spring(&[(at, 1.0)], on_levels);
            } else if at > 0 && is_fitted(at - 1) {
                held.spring(&[(at - 1, -1.0), (at, 1.0)], on_jumps);
            }
        }
    }

    /// The block's values, with the anchor at which the rows of the free bins move least.
    fn start(&self, distances: &[f64]) -> Vec<f64> {
        let weight = |bin: &Bin| bin.mass * if bin.is_locked { 1e-6 } else { 1.0 };
        let moves = self.bins.iter().zip(distances).map(|(bin, at)| weight(bin) * (bin.value - at));
        let anchor = moves.sum::<f64>() / self.bins.iter().map(weight).sum::<f64>();
        distances.iter().chain(&[0.0]).map(|distance| anchor + distance).collect()
    }
}

fn regrouped(block: &Block, locks: &Locks) -> Grouping {
    Grouping {
        group_of_slot: locks.groups.iter().copied().map(Some).collect(),
        direction: block.direction_among(|slot| locks.groups[slot]),
        ..block.grouping.clone()
    }
}
