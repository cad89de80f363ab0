//! Scoring an additive model: one search a feature, and one lookup a term.

mod rules;

use std::ops::Range;

use rayon::prelude::*;

use crate::binning::{BYTE_SLOTS, Bins, check_columns};
use crate::column::{Column, Frame};
use crate::cross::Cross;
use crate::histogram::GROUP;
use crate::slots::{Slots, add_values};
use crate::{Error, Result};
pub use rules::Rule;
use rules::{MOST_CONDITIONS, Rules};

const BLOCK_ROWS: usize = 16_384;

/// In a feature's intervals, `rate * (value - centre)` is added to the table's value.
#[derive(Debug, Clone, Copy)]
pub struct Slope {
    pub rate: f64,
    pub centre: f64,
}

pub struct AdditiveScorer {
    bins: Vec<Bins>,
    crosses: Vec<Cross>,
    /// For each feature and then each cross, padded to at least [`BYTE_SLOTS`] values.
    tables: Vec<Vec<f64>>,
    /// For each feature and then each cross.
    slopes: Vec<Option<Slope>>,
    /// The terms with a slope, or a value other than zero.
    active: Vec<usize>,
    rules: Rules,
    intercept: f64,
}

impl AdditiveScorer {
    pub fn new(
        bins: Vec<Bins>,
        crosses: Vec<Cross>,
        mut tables: Vec<Vec<f64>>,
        intercept: f64,
    ) -> Result<Self> {
        let slots = || bins.iter().map(|bins| bins.shape().slots());
        let axes_fit = crosses.iter().flat_map(Cross::axes).all(|axis| {
            slots().nth(axis.feature) == Some(axis.band_of_slot.len())
                && axis.band_of_slot.iter().all(|&band| (band as usize) < axis.bands)
        });
        let sizes = slots().chain(crosses.iter().map(Cross::slots));
        if !axes_fit || !sizes.eq(tables.iter().map(Vec::len)) {
            return Err(Error::Input("each feature needs one score for each of its slots".into()));
        }
        let active = (0..tables.len()).filter(|&j| tables[j].iter().any(|&x| x != 0.0)).collect();
        tables.iter_mut().for_each(|table| table.resize(table.len().max(BYTE_SLOTS), 0.0));
        let (slopes, rules) = (vec![None; tables.len()], Rules::new(Vec::new()));
        Ok(Self { bins, crosses, tables, slopes, active, rules, intercept })
    }

    /// Rules are added after every table.
    pub fn with_rules(self, rules: Vec<Rule>) -> Result<Self> {
        let fits = |(feature, inside): &(usize, Vec<bool>)| {
            self.bins.get(*feature).is_some_and(|bins| bins.shape().slots() == inside.len())
        };
        let is_short = |rule: &Rule| (1..=MOST_CONDITIONS).contains(&rule.conditions.len());
        if !rules.iter().all(|rule| is_short(rule) && rule.conditions.iter().all(fits)) {
            return Err(Error::Input("a rule needs up to three conditions on the features".into()));
        }
        Ok(Self { rules: Rules::new(rules), ..self })
    }

    /// Each is for a numeric feature, and runs through all of that feature's intervals.
    pub fn with_slopes(mut self, slopes: Vec<(usize, Slope)>) -> Result<Self> {
        for (feature, slope) in slopes {
            if self.bins.get(feature).is_none_or(Bins::is_text) {
                return Err(Error::Input("a slope needs a numeric feature".into()));
            }
            self.slopes[feature] = Some(slope);
            self.active.push(feature);
        }
        self.active.sort_unstable();
        self.active.dedup();
        Ok(self)
    }

    pub fn bins(&self) -> &[Bins] {
        &self.bins
    }

    /// The intercept plus each term's value, added in the terms' order.
    pub fn score(&self, frame: &Frame<'_>, out: &mut [f64]) -> Result<()> {
        check_columns(&self.bins, frame)?;
        out.par_chunks_mut(BLOCK_ROWS).enumerate().for_each(|(block, scores)| {
            let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + scores.len();
            let encode =
                |at: usize| Slots::encode(&self.bins[at], &frame.columns[at], rows.clone());
            // Only the columns that crosses and rules read are kept, so the rest stay in the cache.
            let mut kept = vec![Slots::Bytes(Vec::new()); self.bins.len()];
            let crossed = self.crosses.iter().flat_map(Cross::axes).map(|axis| axis.feature);
            for feature in crossed.chain(self.rules.features()) {
                if kept[feature].is_empty() {
                    kept[feature] = encode(feature);
                }
            }
            let column = |&term: &usize| match kept.get(term) {
                Some(slots) if slots.is_empty() => encode(term),
                Some(slots) => slots.clone(),
                None => self.crosses[term - kept.len()].encode(|feature| &kept[feature]),
            };
            scores.fill(self.intercept);
            let are_flat = |&a: &usize, &b: &usize| self.slopes[a].or(self.slopes[b]).is_none();
            for terms in self.active.chunk_by(are_flat).flat_map(|run| run.chunks(GROUP)) {
                let columns: Vec<Slots> = terms.iter().map(column).collect();
                if self.slopes[terms[0]].is_some() {
                    self.add_slope(terms[0], frame, rows.clone(), &columns[0], scores);
                    continue;
                }
                let tables = terms.iter().map(|&term| self.tables[term].as_slice());
                add_values(columns.iter().zip(tables), scores);
            }
            self.rules.add(&kept, scores);
        });
        Ok(())
    }

    fn add_slope(
        &self,
        term: usize,
        frame: &Frame<'_>,
        rows: Range<usize>,
        slots: &Slots,
        scores: &mut [f64],
    ) {
        let Column::Numbers(numbers) = &frame.columns[term] else { return };
        let mut values = vec![0.0; scores.len()];
        numbers.read(rows, &mut values);
        for (row, score) in scores.iter_mut().enumerate() {
            *score += self.part(term, slots.at(row), || values[row]);
        }
    }

    #[inline(always)]
    fn part(&self, term: usize, slot: usize, value: impl FnOnce() -> f64) -> f64 {
        let entry = self.tables[term][slot];
        match self.slopes[term] {
            Some(Slope { rate, centre }) if slot < self.bins[term].shape().first_level() => {
                entry + rate * (value() - centre)
            }
            _ => entry,
        }
    }

    /// The score of one row, given its slot in each feature, and its value in those with a slope.
    pub fn score_slots(&self, slots: &[u32], value_in: impl Fn(usize) -> f64) -> f64 {
        let slot_in = |feature: usize| slots[feature] as usize;
        let slot = |term: usize| match term.checked_sub(self.bins.len()) {
            Some(cross) => self.crosses[cross].slot_of(slot_in),
            None => slot_in(term),
        };
        let parts = self.active.iter().map(|&term| self.part(term, slot(term), || value_in(term)));
        self.rules.add_to_one(slots, parts.fold(self.intercept, |score, part| score + part))
    }
}

/// Every row's slot in one feature.
pub fn locate(bins: &Bins, column: &Column<'_>, out: &mut [u32]) {
    out.par_chunks_mut(BLOCK_ROWS).enumerate().for_each(|(block, out)| {
        let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + out.len();
        if bins.is_text() || bins.shape().slots() > BYTE_SLOTS {
            return bins.encode_wide(column, rows, out);
        }
        let mut bytes = vec![0; out.len()];
        bins.encode(column, rows, &mut bytes);
        out.iter_mut().zip(bytes).for_each(|(out, slot)| *out = slot.into());
    });
}
