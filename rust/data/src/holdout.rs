//! Which rows are one source of evidence, and so share a fold.
//!
//! A row's [`Unit`] is a hash: of its group if the user names one, and otherwise of its slots, so
//! that copies agree wherever they are stored. No table of rows is kept, and no shard needs another.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::cells::Cells;
use crate::column::{Column, Run};
use crate::random::bits;
use crate::slots::Slot;
use crate::{Error, Result, with_slots};

pub const FOLDS: u8 = 5;
/// A [`Sketch`]'s estimate of a variance is off by about √(2 / BUCKETS), or 2%.
const BUCKETS: usize = 1 << 12;

/// Where a distinct row has this many matches by chance alone, matches say nothing about copies.
const CROWDED: f64 = 0.5;
/// A pattern this many times as frequent as the usual one is a common case, such as an applicant
/// with no history, unless its rows all share an uncommon label.
const COMMON: usize = 12;
/// A document recurs with every visit to its query, so a common one must also be this share of all.
const COMMON_DOCUMENT: f64 = 0.01;

/// A row's fold, its place in a [`Sketch`], and its turn to be left out when rows are thinned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unit(u32);

impl Unit {
    /// Rows with one `together` share their fold, and rows with one `source` their noise.
    fn new(together: u64, source: u64) -> Self {
        let fold = ((together >> 32) * u64::from(FOLDS)) >> 32;
        Self((fold << 29 | (source >> 16 & 0x1fff) << 16 | together & 0xffff) as u32)
    }

    #[inline(always)]
    pub fn fold(self) -> u8 {
        (self.0 >> 29) as u8
    }

    /// Its fold, if there were `parts` of them.
    pub fn part(self, parts: u8) -> u8 {
        let place = u32::from(self.fold()) << 16 | self.0 & 0xffff;
        (place * u32::from(parts) / (u32::from(FOLDS) << 16)) as u8
    }

    /// Whether it is among the units that thinning to `share` keeps.
    #[inline(always)]
    pub fn is_within(self, share: f64) -> bool {
        f64::from(self.0 & 0xffff) < share * 65_536.0
    }

    /// Random bits that the rows of one source have in common.
    pub fn draw(self, seed: u64) -> u64 {
        bits(seed, self.0.into())
    }
}

/// Sums by unit, in bounded memory: Alon, Matias and Szegedy (1999), "The space complexity of
/// approximating the frequency moments". Its square estimates the cluster-robust variance of Liang
/// and Zeger (1986), in which k copies of a row count as one row of weight k.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sketch(Vec<f64>);

impl Sketch {
    pub fn of(units: &[Unit], values: impl Iterator<Item = f64>) -> Self {
        let mut sums = vec![0.0; BUCKETS];
        for (unit, value) in units.iter().zip(values) {
            let sign = u64::from(unit.0 >> 28 & 1) << 63;
            sums[(unit.0 >> 16) as usize % BUCKETS] += f64::from_bits(value.to_bits() ^ sign);
        }
        Self(sums)
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0.0);
        self.0.iter_mut().zip(&other.0).for_each(|(sum, term)| *sum += term);
    }

    /// The sum over units of the square of each one's total.
    pub fn squares(&self) -> f64 {
        stumprank_stats::math::dot(&self.0, &self.0)
    }
}

/// What it means when two rows have the same slots.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Matches {
    /// Nothing: the features are too few to tell cases apart.
    Chance,
    /// They are copies, unless their fingerprint is among these, which ascend.
    Copies { common: Vec<u64> },
}

impl Matches {
    /// Judges from the slots and labels of `share` of all rows. Only distinct rows and relative
    /// counts bear on it, so that repeating rows and weighting them give the same answer.
    pub fn survey(columns: &[&Cells], labels: &[f64], share: f64, has_queries: bool) -> Self {
        // By fingerprint: the first row, the count, and whether the labels differ.
        let mut patterns: HashMap<u64, (usize, usize, bool)> = HashMap::default();
        patterns.reserve(labels.len());
        let mut distinct = Vec::with_capacity(labels.len());
        for (row, print) in fingerprints(columns, labels.len()).into_iter().enumerate() {
            let (first, count, mixed) = patterns.entry(print).or_insert((row, 0, false));
            (*count, *mixed) = (*count + 1, *mixed || labels[*first] != labels[row]);
            distinct.extend((*count == 1).then_some(row));
        }

        let mut chance_matches = distinct.len() as f64 / share;
        for column in columns {
            if chance_matches >= CROWDED {
                let slots = column.transient_slots();
                chance_matches *= collision_rate(distinct.iter().map(|&row| slots.at(row)));
            }
        }
        // Dependent columns match more often than that, but only copies also agree on the label.
        let mixed = patterns.values().filter(|pattern| pattern.2).count();
        let disagree = !has_queries && 2 * mixed > distinct.len();
        if chance_matches >= CROWDED || disagree || distinct.is_empty() {
            return Self::Chance;
        }

        let mut counts: Vec<usize> = patterns.values().map(|pattern| pattern.1).collect();
        let mut sorted: Vec<f64> = distinct.iter().map(|&row| labels[row]).collect();
        let middle = distinct.len() / 2;
        let usual_label = *sorted.select_nth_unstable_by(middle, f64::total_cmp).1;
        let documents = if has_queries { COMMON_DOCUMENT * labels.len() as f64 } else { 0.0 };
        let least = (COMMON * *counts.select_nth_unstable(middle).1).max(documents as usize);
        let is_common = |&(first, count, mixed): &(usize, usize, bool)| {
            count >= least && (mixed || labels[first] == usual_label)
        };
        let mut common: Vec<u64> =
            patterns.iter().filter(|(_, pattern)| is_common(pattern)).map(|(&at, _)| at).collect();
        common.sort_unstable();
        Self::Copies { common }
    }
}

/// The chance that two draws from `slots` are equal.
fn collision_rate(slots: impl ExactSizeIterator<Item = usize>) -> f64 {
    let (total, mut counts) = (slots.len() as f64, Vec::new());
    for slot in slots {
        counts.resize(counts.len().max(slot + 1), 0.0);
        counts[slot] += 1.0;
    }
    counts.iter().map(|count: &f64| (count / total).powi(2)).sum()
}

/// How rows go to folds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Holdout {
    Folds {
        seed: u64,
        matches: Matches,
    },
    /// The user's own validation rows, which all make the fold 0.
    Given,
}

/// What tells some rows apart.
#[derive(Clone, Copy)]
pub struct Identities<'a> {
    pub rows: usize,
    /// The first one's number among all rows of the fit.
    pub first_row: usize,
    pub columns: &'a [&'a Cells],
    /// A hash of each row's validation group.
    pub groups: Option<&'a [u64]>,
    /// Query `q` is the rows from `queries[q]` to `queries[q + 1]`.
    pub queries: Option<&'a [usize]>,
}

impl Holdout {
    pub fn units(&self, of: Identities<'_>) -> Result<Vec<Unit>> {
        let Self::Folds { seed, matches } = self else { return Ok(vec![Unit(0); of.rows]) };
        let unit =
            |together: u64, source: u64| Unit::new(bits(*seed, together), bits(*seed, source));
        if let (Some(groups), None) = (of.groups, of.queries) {
            return Ok(groups.iter().map(|&group| unit(group, group)).collect());
        }
        // `None` for a row that stands alone, whatever it matches.
        let prints: Vec<Option<u64>> = match matches {
            Matches::Copies { common } => (fingerprints(of.columns, of.rows).into_iter())
                .map(|print| common.binary_search(&print).is_err().then_some(print))
                .collect(),
            // Within a group, even a crowded pattern is most likely the same document.
            Matches::Chance if of.groups.is_some() => {
                fingerprints(of.columns, of.rows).into_iter().map(Some).collect()
            }
            Matches::Chance => vec![None; of.rows],
        };
        let identity = |row: usize| prints[row].unwrap_or((of.first_row + row) as u64);
        let Some(queries) = of.queries else {
            return Ok((0..of.rows).map(|row| unit(identity(row), identity(row))).collect());
        };

        let mut units = Vec::with_capacity(of.rows);
        for rows in queries.windows(2).map(|query| query[0]..query[1]).filter(|r| !r.is_empty()) {
            let group = of.groups.map(|groups| &groups[rows.clone()]);
            if group.is_some_and(|group| group.iter().any(|&each| each != group[0])) {
                return Err(Error::Input(
                    "a query has rows in two validation groups; each must lie within one".into(),
                ));
            }
            let group = group.map(|group| group[0]);
            // Two visits agree on the least fingerprint as often as they share documents: Broder
            // (1997), "On the resemblance and containment of documents".
            let content = prints[rows.clone()].iter().flatten().copied().min();
            let together = group.or(content).unwrap_or((of.first_row + rows.start) as u64);
            // A query's gradients sum to zero, so its noise is counted by document.
            units.extend(rows.map(|row| unit(together, identity(row) ^ group.unwrap_or(0))));
        }
        Ok(units)
    }
}

/// A hash of each row's slots.
fn fingerprints(columns: &[&Cells], rows: usize) -> Vec<u64> {
    let ([mut low, mut high], mut of_all) = ([vec![0_u32; rows], vec![0; rows]], [0_u32; 2]);
    for (at, column) in columns.iter().enumerate() {
        let factors = [0, 32].map(|half| (bits(0, at as u64) >> half) as u32 | 1);
        let Some(sparse) = column.sparse() else {
            with_slots!(column.slots(), slots => absorb(slots, factors, &mut low, &mut high));
            continue;
        };
        let common = sparse.common() as u32;
        add_multiples(of_all.each_mut(), common, factors);
        for entry in sparse.entries() {
            let difference = (entry.slot() as u32).wrapping_sub(common);
            add_multiples([&mut low[entry.row()], &mut high[entry.row()]], difference, factors);
        }
    }
    let print = |(low, high): (u32, u32)| {
        let [low, high] = [low.wrapping_add(of_all[0]), high.wrapping_add(of_all[1])];
        bits(u64::from(high) << 32 | u64::from(low), 0)
    };
    low.into_iter().zip(high).map(print).collect()
}

/// Two sums of random multiples. In 32 bits each they vectorise.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn absorb<S: Slot>(slots: &[S], factors: [u32; 2], low: &mut [u32], high: &mut [u32]) {
    for ((slot, low), high) in slots.iter().zip(low).zip(high) {
        add_multiples([low, high], slot.index() as u32, factors);
    }
}

#[inline(always)]
fn add_multiples([low, high]: [&mut u32; 2], slot: u32, factors: [u32; 2]) {
    *low = low.wrapping_add(slot.wrapping_mul(factors[0]));
    *high = high.wrapping_add(slot.wrapping_mul(factors[1]));
}

/// A hash of each row's values that is the same in every process and release.
pub fn hash_columns<'a>(
    columns: impl IntoIterator<Item = &'a Column<'a>>,
    rows: usize,
) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    for column in columns {
        match column {
            Column::Numbers(numbers) => numbers.runs(0..rows, &mut |place, run| match run {
                Run::F32(values) => hash_numbers(values, &mut hashes[place]),
                Run::F64(values) => hash_numbers(values, &mut hashes[place]),
            }),
            // A text maps to 32 bits at a time, which alone would join some of a million groups.
            Column::Texts(texts) => {
                for half in [0, 32] {
                    let mut codes = vec![0; rows];
                    texts.map(0..rows, &|text| (hash_text(text) >> half) as u32, &mut codes);
                    hashes
                        .iter_mut()
                        .zip(codes)
                        .for_each(|(hash, code)| *hash = bits(*hash, code.into()));
                }
            }
        }
    }
    hashes
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn hash_numbers<T: Copy + Into<f64>>(values: &[T], hashes: &mut [u64]) {
    for (hash, &value) in hashes.iter_mut().zip(values) {
        *hash = bits(*hash, word_of(value.into()));
    }
}

/// Equal for equal numbers: every NaN is one value, and adding zero turns −0 into +0.
#[inline(always)]
pub fn word_of(number: f64) -> u64 {
    if number.is_nan() { u64::MAX } else { (number + 0.0).to_bits() }
}

/// FNV-1a, then mixed.
fn hash_text(text: Option<&str>) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    text.map_or(0, |text| bits(text.bytes().fold(0xcbf2_9ce4_8422_2325, step), 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::uniform;
    use crate::slots::Slots;

    fn units_of(columns: &[Cells], labels: &[f64]) -> Vec<Unit> {
        let columns: Vec<&Cells> = columns.iter().collect();
        let matches = Matches::survey(&columns, labels, 1.0, false);
        let (rows, groups, queries) = (labels.len(), None, None);
        let of = Identities { rows, first_row: 0, columns: &columns, groups, queries };
        Holdout::Folds { seed: 1, matches }.units(of).unwrap()
    }

    /// `levels` values in each of three columns, in which row i + `period` is a copy of row i.
    fn frame(rows: u64, period: u64, levels: u64) -> (Vec<Cells>, Vec<f64>) {
        let column = |j| (0..rows).map(|row| (bits(j, row % period) % levels) as u8).collect();
        let labels = (0..rows).map(|row| (bits(9, row % period) % 2) as f64).collect();
        ((0..3).map(|j| Cells::new(Slots::Bytes(column(j)))).collect(), labels)
    }

    #[test]
    fn copies_share_a_unit_and_count_as_a_weight() {
        let (columns, labels) = frame(15_000, 5000, 200);
        let units = units_of(&columns, &labels);
        assert!(units[..5000] == units[5000..10_000] && units[..5000] == units[10_000..]);
        for fold in 0..FOLDS {
            let count = units.iter().filter(|unit| unit.fold() == fold).count();
            assert!((2700..3300).contains(&count));
        }
        let value = |row: u64| uniform(4, row % 5000) - 0.5;
        let exact: f64 = (0..5000).map(|row| (3.0 * value(row)).powi(2)).sum();
        let sketched = Sketch::of(&units, (0..15_000).map(value)).squares();
        assert!((sketched / exact - 1.0).abs() < 0.08);
    }

    #[test]
    fn a_fingerprint_is_the_same_in_either_form_of_a_column() {
        let slot =
            |j, row| if bits(j, row).is_multiple_of(9) { bits(row, j) as u8 } else { j as u8 };
        let column = |j| Slots::Bytes((0..500).map(|row| slot(j, row)).collect());
        let forms = [Cells::new, Cells::Dense].map(|form| [1, 2, 3].map(column).map(form));
        assert!(forms[0].iter().all(|cells| cells.sparse().is_some()));
        let [sparse, dense] = forms.map(|columns| fingerprints(&columns.each_ref(), 500));
        assert_eq!(sparse, dense);
    }

    #[test]
    fn rows_that_match_by_chance_stand_alone() {
        let (columns, labels) = frame(20_000, 20_000, 4);
        let sketch = Sketch::of(&units_of(&columns, &labels), std::iter::repeat(1.0));
        assert!((sketch.squares() / 20_000.0 - 1.0).abs() < 0.08);
    }
}
