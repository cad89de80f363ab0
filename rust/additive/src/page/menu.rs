//! The lines that a page may have, and what they cost.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use stumprank_data::cross::{Conditions, Cross, MOST_BOXES};

use super::line::{Condition, Form, Page};
use crate::passes::Tables;
use crate::terms::boxes::Boxes;
use crate::terms::census::TermCensus;
use crate::terms::direction::Direction;
use crate::terms::treatment::Treatment;

/// A feature's slots as rungs. First come its intervals, or its labels in the order of their
/// effects, which cuts divide. Then come the other slots that have rows.
pub struct Ladder {
    pub feature: usize,
    pub treatment: Treatment,
    pub direction: Direction,
    pub census: Arc<TermCensus>,
    pub slot_of_rung: Vec<usize>,
    pub ordered: usize,
    /// The rows and the events below each rung.
    below: Vec<[f64; 2]>,
    /// By rung: whether a cut may come just before it.
    may_cut: Vec<bool>,
}

impl Ladder {
    /// `effect` is the feature's table in the larger model.
    pub fn new(
        feature: usize,
        treatment: Treatment,
        direction: Direction,
        census: &Arc<TermCensus>,
        effect: &[f64],
    ) -> Self {
        let (shape, has_rows) = (census.shape, |slot: &usize| census.counts[*slot] > 0.0);
        let mut slots: Vec<usize> = (0..shape.intervals).collect();
        if treatment.categorical {
            slots = (shape.first_level()..shape.missing()).filter(has_rows).collect();
            slots.sort_by(|&a, &b| effect[a].total_cmp(&effect[b]));
        }
        // Labels with one effect are in no order.
        let differs = |pair: &[usize]| !treatment.categorical || effect[pair[0]] != effect[pair[1]];
        let may_cut = [false].into_iter().chain(slots.windows(2).map(differs)).collect();
        let ordered = slots.len();
        let others = (0..shape.slots()).filter(|slot| has_rows(slot) && !slots.contains(slot));
        slots.extend(others.collect::<Vec<_>>());
        let mut below = vec![[0.0; 2]];
        for (rung, &slot) in slots.iter().enumerate() {
            let [rows, events] = below[rung];
            below.push([rows + census.counts[slot], events + census.events[slot]]);
        }
        let census = Arc::clone(census);
        Self { feature, treatment, direction, census, slot_of_rung: slots, ordered, below, may_cut }
    }

    pub fn rungs(&self) -> usize {
        self.slot_of_rung.len()
    }

    pub fn rows(&self, rungs: Range<usize>) -> f64 {
        self.below[rungs.end][0] - self.below[rungs.start][0]
    }

    pub fn may_cut(&self, at: usize) -> bool {
        self.may_cut.get(at).is_some_and(|&may| may)
    }

    /// The rungs that a table lists one by one.
    pub fn levels(&self) -> impl Iterator<Item = usize> {
        let first = if self.treatment.fixed { 0 } else { self.ordered };
        (first..self.rungs()).filter(|&rung| self.rows(rung..rung + 1) > 0.0)
    }

    /// The lines of its table before any cut. Unseen labels are printed apart, even in an order.
    pub fn base_lines(&self) -> usize {
        let has_bin = !self.treatment.fixed && self.ordered > 0;
        let has_unseen = has_bin && self.treatment.ordered_labels && self.rows(0..1) > 0.0;
        self.levels().count() + usize::from(has_bin) + usize::from(has_unseen)
    }

    /// Those of a feature that must stay.
    pub fn fewest_lines(&self) -> usize {
        self.base_lines() + usize::from(!self.treatment.fixed && self.ordered > 1)
    }

    /// Where a condition on intervals changes, if it does.
    pub fn edge(&self, condition: &Condition) -> Option<usize> {
        let intervals = if self.treatment.categorical { 0 } else { self.ordered };
        (1..intervals).find(|&at| condition.holds(at) != condition.holds(0))
    }

    /// The bin among ascending `cuts` that has this rung.
    pub fn bin_of(&self, cuts: &[usize], rung: usize) -> Range<usize> {
        let next = cuts.partition_point(|&cut| cut <= rung);
        next.checked_sub(1).map_or(0, |last| cuts[last])..*cuts.get(next).unwrap_or(&self.ordered)
    }

    fn slots(&self, condition: &Condition) -> impl Iterator<Item = usize> {
        (0..self.rungs()).filter(|&rung| condition.holds(rung)).map(|rung| self.slot_of_rung[rung])
    }
}

pub struct Menu {
    pub ladders: Vec<Ladder>,
    /// The pairs of ladders that a rule may name.
    pub pairs: Vec<[usize; 2]>,
    /// The fewest rows and events of a bin.
    pub least_bin: [f64; 2],
    /// The fewest rows that a rule covers, and that each of its conditions keeps out.
    pub least_rule: f64,
    /// The least size of a step or of a rule's value.
    pub least_step: f64,
}

impl Menu {
    /// Whether a table with these ascending cuts may have one more.
    pub fn admits(&self, ladder: usize, cuts: &[usize], at: usize) -> bool {
        let own = &self.ladders[ladder];
        let is_large = |from: usize, to: usize| {
            let size = |k: usize| own.below[to][k] - own.below[from][k];
            size(0) > 0.0 && (0..2).all(|k| size(k) >= self.least_bin[k])
        };
        let bin = own.bin_of(cuts, at);
        let has_room = own.treatment.max_levels.is_none_or(|most| cuts.len() + 1 < most);
        let is_open = has_room && !own.treatment.fixed && own.may_cut(at);
        is_open && is_large(bin.start, at) && is_large(at, bin.end)
    }

    /// Whether a line with this value goes with every direction, and is large enough to print.
    pub fn allows(&self, form: &Form, value: f64) -> bool {
        let follows = match *form {
            Form::Level { .. } => return true,
            Form::Cut { ladder, at } => self.ladders[ladder].direction.allows(at - 1, value),
            Form::Rule(conditions) => conditions.iter().all(|each| self.follows(each, value)),
        };
        follows && value.abs() >= self.least_step
    }

    /// Whether adding `value` under this condition goes with its feature's direction.
    pub fn follows(&self, condition: &Condition, value: f64) -> bool {
        let own = &self.ladders[condition.ladder];
        own.edge(condition).is_none_or(|at| {
            own.direction.allows(at - 1, if condition.holds(at) { value } else { -value })
        })
    }

    pub fn conditions(&self, form: &Form) -> Vec<Condition> {
        match *form {
            Form::Cut { ladder, at } => {
                vec![Condition::new(ladder, at..self.ladders[ladder].ordered)]
            }
            Form::Level { ladder, rung } => vec![Condition::new(ladder, rung..rung + 1)],
            Form::Rule(conditions) => conditions.to_vec(),
        }
    }

    /// The page's rules, by feature and slot, with their values. Equal ones are one.
    pub fn rules(&self, page: &Page) -> Vec<(Conditions, f64)> {
        let by_slot = |condition: Condition| {
            let own = &self.ladders[condition.ladder];
            let mut inside = vec![false; own.census.shape.slots()];
            own.slots(&condition).for_each(|slot| inside[slot] = true);
            (own.feature, inside)
        };
        let mut rules = BTreeMap::<Conditions, f64>::new();
        for line in &page.lines {
            if let Form::Rule(conditions) = line.form {
                *rules.entry(conditions.map(by_slot).to_vec()).or_default() += line.value;
            }
        }
        rules.into_iter().collect()
    }

    /// `blank` has the table of each feature before any line.
    pub fn tables(&self, page: &Page, blank: &[Vec<f64>]) -> Tables {
        let (mut values, mut crosses) = (blank.to_vec(), Vec::new());
        for line in &page.lines {
            if let [only] = self.conditions(&line.form)[..] {
                let own = &self.ladders[only.ladder];
                own.slots(&only).for_each(|slot| values[own.feature][slot] += line.value);
            }
        }
        for some in self.rules(page).chunks(MOST_BOXES) {
            let (boxes, weights): (Vec<_>, Vec<_>) = some.iter().cloned().unzip();
            crosses.push(Arc::new(Cross::of_boxes(&boxes)));
            values.push(Boxes::values(&weights)[..1 << boxes.len()].to_vec());
        }
        Tables { intercept: page.intercept, values, crosses }
    }
}
