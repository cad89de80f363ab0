//! Columns as dense codes, on which rows are cheap to compare.

use std::cell::RefCell;
use std::hash::Hash;

use foldhash::HashMap;
use stumprank_data::binning::BYTE_SLOTS;
use stumprank_data::cells::{Cells, Picks};
use stumprank_data::column::{Column, Listed};
use stumprank_data::holdout::word_of;
use stumprank_data::random::bits;
use stumprank_data::slots::{Slot, Slots};
use stumprank_data::with_slots;

/// Distinct values are numbered in the order in which they first occur. Missing is a value.
#[derive(Debug, Clone)]
pub struct Coded {
    codes: Cells,
    /// The rows of each code.
    pub counts: Vec<u32>,
}

impl Coded {
    pub fn new<T: Hash + Eq>(values: impl ExactSizeIterator<Item = T>) -> Self {
        let (mut known, mut counts) = (HashMap::default(), Vec::new());
        known.reserve(values.len().min(1 << 15));
        let code = |value| {
            let code = *known.entry(value).or_insert(counts.len() as u32);
            if code as usize == counts.len() {
                counts.push(0);
            }
            counts[code as usize] += 1;
            code
        };
        let codes = values.map(code).collect();
        counts.shrink_to_fit();
        Self::of_codes(codes, counts)
    }

    fn of_codes(codes: Vec<u32>, counts: Vec<u32>) -> Self {
        let bytes = || Slots::Bytes(codes.iter().map(|&code| code as u8).collect());
        let slots = if counts.len() <= BYTE_SLOTS { bytes() } else { Slots::Wide(codes) };
        Self { codes: Cells::Dense(slots), counts }
    }

    /// `None` if it has more values than a byte can hold.
    fn of_listed(column: Listed<'_>, rows: usize) -> Option<Self> {
        // The usual value takes its turn at the first row that is not listed.
        let first = (0..).zip(column.rows).take_while(|(at, row)| at == *row).count();
        let mut values = column.all_values();
        values.insert(first, column.usual);
        let Self { codes, mut counts } = Self::new(values.into_iter().map(word_of));
        let Cells::Dense(Slots::Bytes(mut own)) = codes else { return None };
        let usual = own.remove(first);
        counts[usual.index()] += rows.checked_sub(column.rows.len() + 1)? as u32;
        let mut codes = vec![usual; rows];
        column.rows.iter().zip(own).for_each(|(&row, code)| codes[row as usize] = code);
        Some(Self { codes: Cells::new(Slots::Bytes(codes)), counts })
    }

    pub fn of(column: &Column<'_>, rows: usize) -> Self {
        let texts = match column {
            Column::Texts(texts) => texts,
            Column::Numbers(numbers) => {
                let in_full = || {
                    let mut values = vec![0.0; rows];
                    numbers.read(0..rows, &mut values);
                    Self::new(values.into_iter().map(word_of))
                };
                let listed = numbers.listed().and_then(|listed| Self::of_listed(listed, rows));
                return listed.unwrap_or_else(in_full);
            }
        };
        // One lookup a row, or one for each entry of a dictionary.
        let known = RefCell::new(HashMap::<String, u32>::default());
        let number = |text: Option<&str>| {
            let (Some(text), mut known) = (text, known.borrow_mut()) else { return 0 };
            let next = known.len() as u32 + 1;
            known.get(text).copied().unwrap_or_else(|| *known.entry(text.into()).or_insert(next))
        };
        let mut codes = vec![0; rows];
        texts.map(0..rows, &number, &mut codes);
        let (mut places, mut counts) = (vec![None; known.borrow().len() + 1], Vec::new());
        for code in &mut codes {
            *code = *places[*code as usize].get_or_insert_with(|| {
                counts.push(0);
                counts.len() as u32 - 1
            });
            counts[*code as usize] += 1;
        }
        Self::of_codes(codes, counts)
    }

    /// Rows share a code if they do in all of `columns`.
    pub fn joint<'a>(columns: impl IntoIterator<Item = &'a Self>, rows: usize) -> Self {
        let mut hashes = vec![0_u64; rows];
        for (column, at) in columns.into_iter().zip(0..) {
            let factor = bits(0, at) | 1;
            let add = |hash: &mut u64, code: u64| {
                *hash = hash.wrapping_add(factor.wrapping_mul(code));
            };
            match &column.codes {
                Cells::Sparse(codes) => codes.entries().iter().for_each(|entry| {
                    let difference = (entry.slot() as u64).wrapping_sub(codes.common() as u64);
                    add(&mut hashes[entry.row()], difference);
                }),
                Cells::Dense(codes) => with_slots!(codes, codes => {
                    hashes.iter_mut().zip(codes).for_each(|(hash, code)| add(hash, code.index() as u64));
                }),
            }
        }
        Self::new(hashes.into_iter())
    }

    pub fn take(&self, picks: &Picks<'_>) -> Self {
        let (codes, mut counts) = (self.codes.take(picks), vec![0; self.counts.len()]);
        match &codes {
            Cells::Sparse(own) => {
                own.entries().iter().for_each(|entry| counts[entry.slot()] += 1);
                counts[own.common()] += (codes.len() - codes.stored()) as u32;
            }
            Cells::Dense(own) => {
                with_slots!(own, own => own.iter().for_each(|code| counts[code.index()] += 1))
            }
        }
        Self { codes, counts }
    }

    pub fn rows(&self) -> usize {
        self.codes.len()
    }

    #[inline]
    pub fn code(&self, row: usize) -> usize {
        self.codes.at(row)
    }

    pub fn slots(&self) -> &Slots {
        self.codes.slots()
    }

    pub fn codes(&self) -> impl Iterator<Item = u32> {
        let codes = self.codes.slots();
        (0..codes.len()).map(|row| codes.at(row) as u32)
    }

    pub fn distinct(&self) -> usize {
        self.counts.iter().filter(|&&count| count > 0).count()
    }

    /// The chance that two different rows agree.
    pub fn collision(&self) -> f64 {
        let pairs = |count: f64| count * (count - 1.0);
        let agreeing: f64 = self.counts.iter().map(|&count| pairs(count.into())).sum();
        agreeing / pairs(self.codes.len() as f64).max(1.0)
    }

    /// The first row of each code.
    pub fn firsts(&self) -> Vec<usize> {
        let mut is_met = vec![false; self.counts.len()];
        let is_first = |&row: &usize| !std::mem::replace(&mut is_met[self.code(row)], true);
        (0..self.codes.len()).filter(is_first).take(self.distinct()).collect()
    }

    /// Each row that has an earlier one with its code, after the nearest such row.
    pub fn links(&self) -> Vec<[usize; 2]> {
        let mut last = vec![None; self.counts.len()];
        let link = |(row, code): (usize, u32)| Some([last[code as usize].replace(row)?, row]);
        self.codes().enumerate().filter_map(link).collect()
    }
}

#[cfg(test)]
mod tests {
    use stumprank_data::column::Numbers;

    use super::*;

    #[test]
    fn a_listed_column_has_the_codes_of_a_full_one() {
        for (seed, rows) in (0..40).zip([3, 50, 900].into_iter().cycle()) {
            let is_listed =
                |&row: &u32| u64::from(row) < seed % 4 || bits(seed, row.into()).is_multiple_of(9);
            let listed: Vec<u32> = (0..rows).filter(is_listed).collect();
            let values: Vec<f64> =
                listed.iter().map(|&row| (bits(7, row.into()) % 5) as f64).collect();
            let column = Listed { usual: 2.0, rows: &listed, values: &values.as_slice() };
            let rows = rows as usize;
            let full = Coded::new(column.gather(&Vec::from_iter(0..rows)).into_iter().map(word_of));
            let short = Coded::of(&Column::Numbers(Box::new(column)), rows);
            let some: Vec<usize> = (0..rows).step_by(3).collect();
            let [full, short] = [full, short].map(|coded| {
                let forms =
                    [Coded::joint([&coded], rows), coded.take(&Picks::new(&some, rows)), coded];
                forms.map(|form| (form.codes().collect::<Vec<_>>(), form.counts))
            });
            assert_eq!(full, short);
        }
    }

    #[test]
    fn joint_codes_and_their_counts_match_a_comparison_of_all_pairs() {
        let column = |j| Coded::new((0..200_u32).map(|row| bits(j, row.into()) % 4));
        let columns = [column(1), column(2), column(3)];
        let joint = Coded::joint(&columns, 200);
        let mut agreeing = 0.0;
        for (a, b) in (0..200).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let agree = columns.iter().all(|column| column.code(a) == column.code(b));
            assert_eq!(joint.code(a) == joint.code(b), agree);
            agreeing += f64::from(agree);
        }
        assert!((joint.collision() - agreeing / 19_900.0).abs() < 1e-12);
        assert_eq!(joint.links().len() + joint.firsts().len(), 200);
        assert_eq!(joint.firsts().len(), joint.distinct());
    }
}
