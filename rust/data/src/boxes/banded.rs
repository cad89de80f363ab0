//! Rows by their bands: row by row for histograms, and as sets of bits to find a box's rows.

use std::iter::successors;

use rayon::prelude::*;

use super::faces::{Axis, Face};

/// A face is a bit for each band.
pub const MOST_BANDS: usize = 64;
/// The axes that one turn of the histogram's inner loop takes.
const TOGETHER: usize = 4;
/// A histogram of more rows than this is made in halves, which two threads can share.
const SHARED_ROWS: usize = 1 << 14;

type Histogram = Vec<[[f32; 2]; MOST_BANDS]>;

/// A set of rows, as a bit for each.
#[derive(Debug, Clone, PartialEq)]
pub struct Rows(Vec<u64>);

impl Rows {
    pub fn of<T>(rows: &[T], is_in: impl Fn(&T) -> bool) -> Self {
        let word = |rows: &[T]| rows.iter().rfold(0, |word, row| word << 1 | u64::from(is_in(row)));
        Self(rows.chunks(64).map(word).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..).step_by(64).zip(&self.0).flat_map(|(first, &word)| {
            let left = successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            left.take_while(|&word| word != 0)
                .map(move |word| first + word.trailing_zeros() as usize)
        })
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn for_each(&self, visit: impl FnMut(usize)) {
        for_each_bit(&self.0, 0, visit);
    }
}

#[inline(always)]
fn for_each_bit(words: &[u64], start: usize, mut visit: impl FnMut(usize)) {
    for (first, mut word) in (start..).step_by(64).zip(words.iter().copied()) {
        while word != 0 {
            visit(first + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}

pub struct Banded {
    axes: Vec<Axis>,
    /// Row after row, each padded to whole groups of axes.
    cells: Vec<[u8; TOGETHER]>,
    /// By axis and band: the rows in that band or an earlier one.
    through: Vec<Vec<Rows>>,
    /// By axis: the bands that have rows.
    reached: Vec<u64>,
}

impl Banded {
    /// `columns` has each row's band, for each of `axes`.
    pub fn new(axes: Vec<Axis>, columns: &[&[u8]]) -> Self {
        let rows = columns.first().map_or(0, |column| column.len());
        let groups = axes.len().div_ceil(TOGETHER).max(1);
        let mut cells = vec![[0; TOGETHER]; rows * groups];
        cells.par_chunks_mut(256 * groups).enumerate().for_each(|(block, cells)| {
            for (at, column) in columns.iter().enumerate() {
                for (row, &band) in cells.chunks_exact_mut(groups).zip(&column[256 * block..]) {
                    row[at / TOGETHER][at % TOGETHER] = band;
                }
            }
        });
        let through = |(axis, column): (&Axis, &&[u8])| {
            let mut sets = vec![Rows(Vec::with_capacity(rows.div_ceil(64))); axis.bands];
            for chunk in column.chunks(64) {
                let (mut words, mut so_far) = ([0_u64; MOST_BANDS], 0);
                (0..).zip(chunk).for_each(|(bit, &band)| words[usize::from(band)] |= 1 << bit);
                for (set, word) in sets.iter_mut().zip(words) {
                    so_far |= word;
                    set.0.push(so_far);
                }
            }
            sets
        };
        let through: Vec<Vec<Rows>> = axes.par_iter().zip(columns).map(through).collect();
        let reached = |sets: &Vec<Rows>| {
            let has_rows = |band: usize| match band.checked_sub(1) {
                Some(before) => sets[band] != sets[before],
                None => sets[0].count() > 0,
            };
            (0..sets.len()).rfold(0, |bands, band| bands << 1 | u64::from(has_rows(band)))
        };
        Self { axes, cells, reached: through.iter().map(reached).collect(), through }
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The bands of an axis that have rows.
    pub fn reached(&self, axis: usize) -> u64 {
        self.reached[axis]
    }

    /// Keeps the rows that `face` holds.
    pub(super) fn restrict(&self, rows: &mut Rows, face: Face) {
        // Each end of a run of bands flips the rows up to it.
        let mut held = vec![0; rows.0.len()];
        let (through, bands) =
            (&self.through[face.axis], self.axes[face.axis].every() & face.bands);
        Rows(vec![bands ^ bands >> 1]).for_each(|end| {
            held.iter_mut().zip(&through[end].0).for_each(|(word, own)| *word ^= own);
        });
        rows.0.iter_mut().zip(held).for_each(|(word, held)| *word &= held);
    }

    /// The sums of these rows' values, by axis and band.
    pub(super) fn histogram(&self, rows: &Rows, values: &[[f32; 2]]) -> Histogram {
        self.histogram_from(0, &rows.0, values)
    }

    fn histogram_from(&self, start: usize, words: &[u64], values: &[[f32; 2]]) -> Histogram {
        if 64 * words.len() > SHARED_ROWS {
            let (left, right) = words.split_at(words.len() / 2);
            let (mut sums, more) = rayon::join(
                || self.histogram_from(start, left, values),
                || self.histogram_from(start + 64 * left.len(), right, values),
            );
            let all = sums.as_flattened_mut().as_flattened_mut().iter_mut();
            all.zip(more.as_flattened().as_flattened()).for_each(|(sum, term)| *sum += term);
            return sums;
        }
        let groups = self.axes.len().div_ceil(TOGETHER).max(1);
        let mut sums = vec![[[[0.0_f32; 2]; MOST_BANDS]; TOGETHER]; groups];
        for_each_bit(words, start, |row| {
            let value = values[row];
            for (sums, bands) in sums.iter_mut().zip(&self.cells[row * groups..][..groups]) {
                for (sums, &band) in sums.iter_mut().zip(bands) {
                    let sum = &mut sums[usize::from(band) % MOST_BANDS];
                    *sum = [sum[0] + value[0], sum[1] + value[1]];
                }
            }
        });
        sums.into_flattened()
    }
}
