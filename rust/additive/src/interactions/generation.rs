//! Column generation in one fold: a box joins the problem when its gradient beats its price.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_data::boxes::{Banded, Charges, Face, Found, Search};
use stumprank_data::cross::{Axis, Cross, MOST_BOXES};
use stumprank_data::histogram::Derivatives;
use stumprank_data::random::bits;

use super::monotone;
use super::screen::{Screen, among, derivatives};
use super::walk::Walk;
use crate::newton::goal::{Goal, Precision};
use crate::newton::solver::Solver;
use crate::terms::boxes::{Boxes, Charge};
use crate::terms::census::TermCensus;
use crate::terms::grouping::Grouping;
use crate::tuned::rules::{PRECISION, PRICE, STRONG, TRIES};

/// What a model that is limited for people's sake asks of each of its few rules.
#[derive(Debug, Clone, Copy)]
pub struct Coverage {
    pub least_rows: f64,
    pub least_events: f64,
}

pub struct Generator<'s> {
    screen: &'s Screen<'s>,
    axes: Vec<&'s Axis>,
    banded: Banded,
    goal: Goal,
    coverage: Option<Coverage>,
}

#[derive(Clone, Copy)]
pub struct Round {
    pub number: u64,
    pub is_strong: bool,
    pub variance: f64,
}

/// The evidence of the grids that might do a strong rule's work, as the round began.
struct Rivals<'d> {
    derivatives: &'d [Derivatives],
    dispersion: f64,
    evidence: BTreeMap<[usize; 2], f64>,
    /// Those that beat the best box on them unaided. Another climb would end at the same box.
    winners: BTreeSet<[usize; 2]>,
}

struct NewRule {
    faces: Vec<Face>,
    charge: Charge,
    weight: f64,
}

impl<'s> Generator<'s> {
    pub fn new(
        screen: &'s Screen<'s>,
        features: &[usize],
        goal: Goal,
        coverage: Option<Coverage>,
    ) -> Self {
        let parts: Vec<_> = features.par_iter().filter_map(|&at| screen.box_axis(at)).collect();
        let (kinds, axes, columns): (_, _, Vec<_>) = parts.into_iter().collect();
        Self { screen, axes, banded: Banded::new(kinds, &columns), goal, coverage }
    }

    /// Takes rules one after another on the risk's quadratic model, and then refits. False if it
    /// found none.
    pub fn grow(
        &self,
        solver: &mut Solver<'_>,
        taken: &mut Vec<Vec<Face>>,
        round: Round,
    ) -> Result<bool> {
        if self.axes.len() < 2 {
            return Ok(false);
        }
        let (dispersion, l1) = (solver.penalty_units().ridge, solver.strength.l1);
        let (bar, tries) = if round.is_strong { (STRONG, TRIES / 4) } else { (PRICE, TRIES) };
        let least_merit = bar * bar * dispersion;
        let derivatives = derivatives(solver)?.0;
        let charges = Charges { cushion: dispersion, label: bar * dispersion };
        let seed = bits(round.number, solver.problem.held_out().map_or(0, u64::from));
        let mut walk =
            Walk::new(Search::new(&self.banded, &derivatives, charges), self.banded.axes(), seed);
        let mut rivals = Rivals {
            derivatives: &derivatives,
            dispersion,
            evidence: BTreeMap::new(),
            winners: BTreeSet::new(),
        };
        let charge = |curvature: f64| {
            let price = match self.goal {
                // In a given ball a box costs what a stump does, and as ±1 it has half the weight.
                Goal::Radius { .. } => 0.5,
                Goal::Penalty(_) => PRICE * ((curvature + dispersion) * dispersion).sqrt() / l1,
            };
            let learning = if round.is_strong { 0.0 } else { PRECISION.1 * curvature / dispersion };
            Charge { price, stiffness: PRECISION.0 + learning, allows: [true; 2] }
        };

        let (mut known, mut new): (BTreeSet<_>, _) = (taken.iter().cloned().collect(), Vec::new());
        for turn in 0..tries {
            solver.problem.monitor.check()?;
            if turn % 2 == 0 {
                walk.restart(taken);
            }
            let Some(mut found) = walk.stride().filter(|own| own.merit > least_merit) else {
                continue;
            };
            if round.is_strong {
                let pairs = self.pairs_in(&found);
                if pairs.iter().any(|pair| rivals.winners.contains(pair)) {
                    continue;
                }
                found = walk.summit(found, least_merit / 2.0);
                found.curvature *= beyond_main_effects(&walk.search, &found.faces);
            }
            let search = &mut walk.search;
            let (own, faces) = (charge(found.curvature), self.settled(&found.faces, round, search));
            let (excess, rows) = (found.gradient.abs() - l1 * own.price, search.inside(&faces));
            if faces.len() < 2
                || excess <= 0.0
                || (round.is_strong && !self.beats_grids(&found, &mut rivals))
                || !self.screen.are_enough_to_store(&rows)
                || !known.insert(faces.clone())
            {
                continue;
            }
            let spring = dispersion * own.stiffness / round.variance;
            let weight = -excess.copysign(found.gradient) / (found.curvature + spring);
            search.shift(&rows, weight);
            // The features' own penalties were chosen without it, and may not let them take back
            // its main effects. So its faces join as stumps, unless the features' bins are limited.
            for &face in faces.iter().filter(|_| round.is_strong) {
                let weight = -weight * search.share(&faces) / search.share(&[face]);
                search.shift(&search.inside(&[face]), weight);
                if self.coverage.is_none() {
                    new.push(NewRule { faces: vec![face], charge: own, weight });
                }
            }
            taken.push(faces.clone());
            new.push(NewRule { faces, charge: own, weight });
        }
        self.admit(solver, new, round, round.variance * solver.layout.dispersion / dispersion)
    }

    /// Whether a box explains more than the grids on its features would, so that it is no rough
    /// copy of something smooth.
    fn beats_grids(&self, found: &Found, rivals: &mut Rivals<'_>) -> bool {
        let gain = found.gradient * found.gradient / (found.curvature + rivals.dispersion) / 2.0;
        let mut total = 0.0;
        for pair in self.pairs_in(found) {
            let nats = *rivals.evidence.entry(pair).or_insert_with(|| {
                self.screen.candidate(&pair).map_or(0.0, |grid| {
                    let [gradient, curvatures] = self.screen.sums(&grid, rivals.derivatives);
                    grid.basis.evidence(&curvatures, &gradient, rivals.dispersion).nats.max(0.0)
                })
            });
            rivals.winners.extend((nats * rivals.dispersion > gain).then_some(pair));
            total += nats * rivals.dispersion;
        }
        total <= gain
    }

    fn pairs_in(&self, found: &Found) -> Vec<[usize; 2]> {
        let mut features: Vec<usize> =
            found.faces.iter().map(|face| self.axes[face.axis].feature).collect();
        features.sort_unstable();
        among(&features)
    }

    /// The faces that leave some rows out, in order, with a side for values that training never
    /// saw. For a strong rule that is the outside, as its sentence suggests. Weak rules share
    /// effects among them, so there such a value must go with most rows, as an unseen label does.
    fn settled(&self, faces: &[Face], round: Round, search: &Search<'_>) -> Vec<Face> {
        let settle = |&face: &Face| {
            let (axis, share) = (self.banded.axes()[face.axis], search.share(&[face]));
            let unseen = axis.every() & !self.banded.reached(face.axis);
            let unseen = unseen >> axis.ordered << axis.ordered;
            let is_inside = share > 0.5 && (!round.is_strong || axis.ordered == 0);
            let bands = if is_inside { face.bands | unseen } else { face.bands & !unseen };
            (share < 1.0).then_some(Face { bands, ..face })
        };
        let mut faces: Vec<Face> = faces.iter().filter_map(settle).collect();
        faces.sort_unstable();
        faces
    }

    fn admit(
        &self,
        solver: &mut Solver<'_>,
        mut new: Vec<NewRule>,
        round: Round,
        variance: f64,
    ) -> Result<bool> {
        // Rules that overlap are best minimised together: a rule and its faces, or those on the
        // same features. But a rule that is a term of its own can stay or go with its features.
        if !new.iter().any(|rule| rule.faces.len() == 1) {
            new.sort_by(|a, b| a.faces.cmp(&b.faces));
        }
        let groups = || new.chunks(if self.coverage.is_some() { 1 } else { MOST_BOXES });
        let condition = |face: &Face| {
            let Axis { feature, band_of_slot, .. } = self.axes[face.axis];
            (*feature, band_of_slot.iter().map(|band| face.bands >> band & 1 == 1).collect())
        };
        let cross = |rules: &[NewRule]| {
            let boxes = rules.iter().map(|rule| rule.faces.iter().map(condition).collect());
            Arc::new(Cross::of_boxes(&boxes.collect::<Vec<_>>()))
        };
        let (crosses, own): (Vec<_>, _) = (groups().map(cross).collect(), &solver.problem);
        let counted = own.census.of_crosses(&crosses, own.source, own.loss, own.monitor)?;
        let term = |(rules, census): (&[NewRule], Arc<TermCensus>)| {
            let (charges, weights): (_, Vec<_>) =
                rules.iter().map(|own| (own.charge, own.weight)).unzip();
            let mut grouping = Grouping::by_slot(1 << rules.len(), Boxes { charges, variance });
            let mut values = Boxes::values(&weights);
            monotone::constrain_rules(&solver.layout, &census, &mut grouping, &mut values);
            let is_covered = |least: Coverage| {
                census.counts[1] >= least.least_rows && census.events[1] >= least.least_events
            };
            self.coverage.is_none_or(is_covered).then_some((census, grouping, values))
        };
        let terms: Vec<_> = groups().zip(counted).filter_map(term).collect();
        if terms.is_empty() {
            return Ok(false);
        }
        for block in &mut Arc::make_mut(&mut solver.layout).blocks {
            if let Some(earlier) = block.grouping.penalty.kind_mut::<Boxes>() {
                earlier.variance = earlier.variance.max(variance);
            }
        }
        solver.replace_crosses(|_| true, terms)?;
        // Weak rules start near their values, and fit new rows better for stopping short.
        let precision = if round.is_strong { Precision::Rough } else { Precision::Short };
        solver.solve(self.goal.for_part(&solver.problem), precision).map(|_| true)
    }
}

/// The share of a box's variance that main effects cannot hold, if its faces are independent.
fn beyond_main_effects(search: &Search<'_>, faces: &[Face]) -> f64 {
    let shares: Vec<f64> = faces.iter().map(|&face| search.share(&[face])).collect();
    let inside: f64 = shares.iter().product();
    1.0 - shares.iter().map(|own| inside * (1.0 - own) / own).sum::<f64>() / (1.0 - inside)
}
