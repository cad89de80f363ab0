//! From values to slots.
//!
//! A feature's slots are its intervals in order, then its levels (special codes or groups of
//! categories), then missing. A feature without intervals has one slot in their place, for values
//! that match no level.

mod decimal;
pub mod edges;
mod labels;
mod search;
mod tally;

use std::ops::Range;

use multiversion::multiversion;

use crate::column::{Column, Frame, Numbers, Run};
use crate::{Error, Result};
use labels::Labels;
use search::EdgeSearch;

/// The number of slots that one byte can tell apart.
pub const BYTE_SLOTS: usize = 256;

/// Values are handled in pieces that stay in the first-level cache.
const PIECE: usize = 2048;

/// With no more codes than this, a vector scan for each beats a search for each value.
const FEW_CODES: usize = 16;

/// The values that make up each level.
#[derive(Debug, Clone)]
pub enum Levels {
    Numbers(Vec<Vec<f64>>),
    Texts(Vec<Vec<String>>),
}

/// How many slots of each kind a feature has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub intervals: usize,
    pub levels: usize,
}

impl Shape {
    pub fn first_level(self) -> usize {
        self.intervals.max(1)
    }

    pub fn missing(self) -> usize {
        self.first_level() + self.levels
    }

    pub fn slots(self) -> usize {
        self.missing() + 1
    }
}

#[derive(Debug, Clone)]
pub struct Bins {
    shape: Shape,
    edges: Vec<f64>,
    search: Option<EdgeSearch>,
    /// Numeric level members with their slots, in ascending order.
    codes: Vec<(f64, u32)>,
    /// Present exactly for text features.
    texts: Option<Labels>,
}

impl Bins {
    /// Intervals are `[lower, upper)`. `None` is a feature with no intervals.
    pub fn new(edges: Option<Vec<f64>>, levels: Levels) -> Result<Self> {
        let intervals = edges.as_ref().map_or(0, |edges| edges.len() + 1);
        let edges = edges.unwrap_or_default();
        if !edges.is_sorted_by(|a, b| a < b) || edges.iter().any(|edge| !edge.is_finite()) {
            return Err(Error::Input("edges must be finite and strictly increasing".into()));
        }
        let first_level = intervals.max(1) as u32;
        let (levels, mut codes, texts) = match levels {
            Levels::Numbers(groups) => (groups.len(), members(groups, first_level).collect(), None),
            Levels::Texts(groups) => {
                (groups.len(), Vec::new(), Some(Labels::new(members(groups, first_level))))
            }
        };
        codes.sort_by(|a: &(f64, u32), b| a.0.total_cmp(&b.0));
        let shape = Shape { intervals, levels };
        let fits_byte = shape.slots() <= BYTE_SLOTS && texts.is_none();
        let search = fits_byte.then(|| EdgeSearch::new(&edges));
        Ok(Self { shape, edges, search, codes, texts })
    }

    /// Also takes a label in another case or padding, unless it folds to one of `ambiguous`.
    pub fn lenient(self, ambiguous: Vec<String>) -> Self {
        Self { texts: self.texts.map(|labels| labels.lenient(ambiguous)), ..self }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn edges(&self) -> &[f64] {
        &self.edges
    }

    pub fn is_text(&self) -> bool {
        self.texts.is_some()
    }

    /// The slot of a missing value or of a level's member.
    pub fn level_of(&self, value: f64) -> Option<u32> {
        if value.is_nan() {
            return Some(self.shape.missing() as u32);
        }
        let nearest = self.codes.get(self.codes.partition_point(|&(code, _)| code < value));
        nearest.filter(|(code, _)| *code == value).map(|&(_, slot)| slot)
    }

    pub fn slot_of_number(&self, value: f64) -> u32 {
        let interval = || self.edges.partition_point(|&edge| edge <= value) as u32;
        self.level_of(value).unwrap_or_else(interval)
    }

    pub fn slot_of_text(&self, text: Option<&str>) -> u32 {
        text.map_or(self.shape.missing() as u32, |text| {
            self.texts.as_ref().and_then(|labels| labels.slot(text)).unwrap_or(0)
        })
    }

    /// The slots of `rows`, for a feature with at most [`BYTE_SLOTS`] of them.
    pub fn encode(&self, column: &Column<'_>, rows: Range<usize>, out: &mut [u8]) {
        assert!(self.shape.slots() <= BYTE_SLOTS, "more slots than a byte can hold");
        let Column::Numbers(numbers) = column else {
            let mut wide = vec![0; rows.len()];
            self.encode_wide(column, rows, &mut wide);
            return out.iter_mut().zip(wide).for_each(|(out, slot)| *out = slot as u8);
        };
        let Some(listed) = numbers.listed() else {
            return self.encode_numbers(numbers.as_ref(), rows, out);
        };
        let entries = listed.within(&rows);
        let mut slots = vec![0; entries.len()];
        self.encode_numbers(listed.values, entries.clone(), &mut slots);
        out.fill(self.slot_of_number(listed.usual) as u8);
        for (&row, slot) in listed.rows[entries].iter().zip(slots) {
            out[row as usize - rows.start] = slot;
        }
    }

    fn encode_numbers(&self, numbers: &dyn Numbers, rows: Range<usize>, out: &mut [u8]) {
        let Some(search) = self.search.as_ref().filter(|_| self.codes.len() <= FEW_CODES) else {
            let mut values = vec![0.0; rows.len()];
            numbers.read(rows, &mut values);
            return out
                .iter_mut()
                .zip(values)
                .for_each(|(out, x)| *out = self.slot_of_number(x) as u8);
        };
        let missing = self.shape.missing() as u8;
        numbers.runs(rows, &mut |place, run| match run {
            Run::F32(values) => {
                for (values, out) in values.chunks(PIECE).zip(out[place].chunks_mut(PIECE)) {
                    search.locate_f32(values, out);
                    mark_levels(values, &self.codes, missing, out);
                }
            }
            Run::F64(values) => {
                for (values, out) in values.chunks(PIECE).zip(out[place].chunks_mut(PIECE)) {
                    search.locate_f64(values, out);
                    mark_levels(values, &self.codes, missing, out);
                }
            }
        });
    }

    /// The slots of `rows`, however many the feature has.
    pub fn encode_wide(&self, column: &Column<'_>, rows: Range<usize>, out: &mut [u32]) {
        match column {
            Column::Texts(texts) => texts.map(rows, &|text| self.slot_of_text(text), out),
            Column::Numbers(numbers) => {
                let mut values = vec![0.0; rows.len()];
                numbers.read(rows, &mut values);
                out.iter_mut().zip(values).for_each(|(out, x)| *out = self.slot_of_number(x));
            }
        }
    }
}

/// Refuses a frame whose columns are not, in number and kind, those of `bins`.
pub fn check_columns(bins: &[Bins], frame: &Frame<'_>) -> Result<()> {
    let kinds = frame.columns.iter().map(|column| matches!(column, Column::Texts(_)));
    if kinds.eq(bins.iter().map(Bins::is_text)) {
        Ok(())
    } else {
        Err(Error::Input("the columns do not match the features".into()))
    }
}

fn members<T>(groups: Vec<Vec<T>>, first_slot: u32) -> impl Iterator<Item = (T, u32)> {
    let slots = groups.into_iter().zip(first_slot..);
    slots.flat_map(|(group, slot)| group.into_iter().map(move |member| (member, slot)))
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn mark_levels<T: Copy + PartialOrd + Into<f64>>(
    values: &[T],
    codes: &[(f64, u32)],
    missing: u8,
    out: &mut [u8],
) {
    for (out, value) in out.iter_mut().zip(values) {
        *out = if value.partial_cmp(value).is_none() { missing } else { *out };
    }
    for &(code, slot) in codes {
        for (out, &value) in out.iter_mut().zip(values) {
            *out = if value.into() == code { slot as u8 } else { *out };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::uniform;

    #[test]
    fn fast_encoding_matches_a_linear_scan() {
        for (seed, edge_count) in
            [0, 1, 2, 7, 15, 16, 31, 40, 63, 64, 127, 200, 252].iter().enumerate()
        {
            // The tiny step makes neighbouring edges equal as float32.
            for step in [0.1, 1.0, 1e-11] {
                let edges: Vec<f64> =
                    (0..*edge_count).map(|k| -3.0 + f64::from(k) * step).collect();
                let levels = Levels::Numbers(vec![vec![0.0], vec![-9.0, -8.0]]);
                let bins = Bins::new(Some(edges.clone()), levels).unwrap();
                let mut doubles = vec![f64::NAN, f64::INFINITY, -f64::INFINITY, -0.0, -8.0, 1e300];
                doubles.extend(edges.iter().flat_map(|&e| [e.next_down(), e, e.next_up()]));
                doubles.extend((0..500).map(|i| (uniform(seed as u64, i) * 300.0 - 40.0) * step));
                let singles: Vec<f32> = doubles.iter().map(|&x| x as f32).collect();
                let naive = |x: f64| match x {
                    _ if x.is_nan() => edges.len() + 3,
                    0.0 => edges.len() + 1,
                    -9.0 | -8.0 => edges.len() + 2,
                    _ => edges.iter().filter(|&&edge| edge <= x).count(),
                };

                let rows = 0..doubles.len();
                let (mut bytes, mut wide) = (vec![0; rows.len()], vec![0; rows.len()]);
                bins.encode(&doubles.as_slice().into(), rows.clone(), &mut bytes);
                bins.encode_wide(&doubles.as_slice().into(), rows.clone(), &mut wide);
                for (row, &x) in doubles.iter().enumerate() {
                    assert_eq!((bytes[row] as usize, wide[row] as usize), (naive(x), naive(x)));
                }
                bins.encode(&singles.as_slice().into(), rows, &mut bytes);
                for (&slot, &x) in bytes.iter().zip(&singles) {
                    assert_eq!(slot as usize, naive(x.into()), "{x}");
                }
            }
        }
    }
}
