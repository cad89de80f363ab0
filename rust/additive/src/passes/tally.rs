//! Summing a shard's pairs by slot, exactly or in fixed point.

use multiversion::multiversion;
use stumprank_data::binning::BYTE_SLOTS;
use stumprank_data::cells::{Cells, Entry, Sparse};
use stumprank_data::histogram::{Derivatives, GROUP, accumulate_with};
use stumprank_data::slots::{Slots, accumulate_rows};
use stumprank_stats::math::{ROUNDER, sum_by};

/// Of a packed integer, the low bits hold the second sum and the rest the first.
const LOW_BITS: u32 = 26;

/// A difference under this share of the total has lost too many digits.
const CANCELLED: f64 = 1e-6;

/// A column, and its number of slots.
type Counted<'a> = (&'a Cells, usize);

pub(super) fn exactly(columns: &[Counted<'_>], values: &[Derivatives]) -> Vec<Derivatives> {
    let mut by_slot = tally(columns, values, values, |sum| sum);
    // A slot of weights or of events that holds nothing must say exactly that.
    let mut rest = by_slot.as_mut_slice();
    for &(column, count) in columns {
        let Some((sparse, sums)) = column.sparse().zip(rest.split_off_mut(..count)) else {
            continue;
        };
        let is_lost = |k: usize| {
            let size: f64 = sums.iter().map(|sum| sum[k].abs()).sum();
            sums[sparse.common()][k].abs() < CANCELLED * size
        };
        if is_lost(0) || is_lost(1) {
            sums.fill([0.0; 2]);
            add_one_by_one(&column.transient_slots(), values, sums);
        }
    }
    by_slot
}

/// Falls back on exact sums where the values do not pack.
pub(super) fn packed(columns: &[Counted<'_>], values: &[Derivatives]) -> Vec<Derivatives> {
    let Some(packed) = Packed::new(values) else { return exactly(columns, values) };
    tally(columns, values, &packed.rows, |sum| packed.read(sum))
}

/// Pairs as integers, so that both sums take one addition, which is nearly twice as fast. The first
/// is kept to 2⁻³⁶ of the rows' total size and the second, which must not be negative, to 2⁻²⁵.
/// Counts stay exact.
pub struct Packed {
    pub rows: Vec<i64>,
    units: Derivatives,
}

impl Packed {
    pub fn new(values: &[Derivatives]) -> Option<Self> {
        let totals = [0, 1].map(|k| sum_by(values.len(), |row| values[row][k].abs()));
        let is_usual = |&total: &f64| total == 0.0 || (1e-200..1e200).contains(&total);
        // Each range is left half empty, for the rows' rounding.
        let unit = |total: f64, bits: u32| {
            let exponent = (total.max(1e-200).to_bits() >> 52).wrapping_add(1);
            f64::from_bits(exponent << 52) / (1_u64 << bits) as f64
        };
        let units = [unit(totals[0], 62 - LOW_BITS), unit(totals[1], LOW_BITS - 1)];
        (values.len() < 1 << 20 && totals.iter().all(is_usual))
            .then(|| Self { rows: pack(values, units.map(f64::recip)), units })
    }

    /// The pair that a sum of rows stands for.
    pub fn read(&self, sum: i64) -> Derivatives {
        let (high, low) = (sum >> LOW_BITS, sum & ((1 << LOW_BITS) - 1));
        [high as f64 * self.units[0], low as f64 * self.units[1]]
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn pack(values: &[Derivatives], scales: [f64; 2]) -> Vec<i64> {
    let round = |x: f64| ((x + ROUNDER).to_bits() as i64).wrapping_sub(ROUNDER.to_bits() as i64);
    let mut integers = vec![0; values.len()];
    for (out, value) in integers.iter_mut().zip(values) {
        *out = (round(value[0] * scales[0]) << LOW_BITS) + round(value[1].max(0.0) * scales[1]);
    }
    integers
}

/// A form in which pairs are summed.
trait Sum: Copy + Default {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
}

impl Sum for Derivatives {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        [self[0] + other[0], self[1] + other[1]]
    }

    fn minus(self, other: Self) -> Self {
        [self[0] - other[0], self[1] - other[1]]
    }
}

impl Sum for i64 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn minus(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }
}

/// `rows` are `values` in another form. Dense columns of bytes go a few at a time, and wide ones
/// are summed exactly.
fn tally<T: Sum>(
    columns: &[Counted<'_>],
    values: &[Derivatives],
    rows: &[T],
    read: impl Fn(T) -> Derivatives,
) -> Vec<Derivatives> {
    let mut by_slot = vec![[0.0; 2]; columns.iter().map(|column| column.1).sum()];
    let (mut rest, mut dense, mut total) = (by_slot.as_mut_slice(), Vec::new(), None);
    let mut lanes = [[T::default(); GROUP]; BYTE_SLOTS];
    for &(column, count) in columns {
        let out = rest.split_off_mut(..count).unwrap_or_default();
        match column {
            Cells::Dense(Slots::Bytes(slots)) => dense.push((slots.as_slice(), out)),
            Cells::Dense(wide) => add_one_by_one(wide, values, out),
            Cells::Sparse(sparse) => {
                let mut left = *total.get_or_insert_with(|| sum_of(rows));
                add_listed(sparse, rows, &mut lanes);
                for (out, lanes) in out.iter_mut().zip(&mut lanes) {
                    let sum = std::mem::take(lanes).into_iter().fold(T::default(), T::plus);
                    (*out, left) = (read(sum), left.minus(sum));
                }
                out[sparse.common()] = read(left);
            }
        }
    }
    for group in dense.chunks_mut(GROUP) {
        let bytes: Vec<&[u8]> = group.iter().map(|column| column.0).collect();
        let mut sums = [[T::default(); BYTE_SLOTS]; GROUP];
        accumulate_with(&bytes, rows, &mut sums[..bytes.len()], T::plus);
        for ((_, out), sums) in group.iter_mut().zip(&sums) {
            out.iter_mut().zip(sums).for_each(|(out, &sum)| *out = read(sum));
        }
    }
    by_slot
}

/// Neighbouring entries often share a slot; taking turns among sums keeps them from waiting.
fn add_listed<T: Sum>(column: &Sparse, rows: &[T], lanes: &mut [[T; GROUP]; BYTE_SLOTS]) {
    let (groups, rest) = column.entries().as_chunks::<GROUP>();
    let mut add = |entries: &[Entry]| {
        for (lane, entry) in entries.iter().enumerate() {
            let sum = &mut lanes[entry.slot()][lane % GROUP];
            *sum = sum.plus(rows[entry.row()]);
        }
    };
    groups.iter().for_each(|group| add(group));
    add(rest);
}

fn add_one_by_one(column: &Slots, values: &[Derivatives], sums: &mut [Derivatives]) {
    let rows = values.iter().copied().enumerate();
    accumulate_rows(column, rows, sums, |sum, value| *sum = sum.plus(value));
}

/// By halves, since every column's commonest slot inherits its rounding.
fn sum_of<T: Sum>(rows: &[T]) -> T {
    if rows.len() <= 64 {
        return rows.iter().copied().fold(T::default(), T::plus);
    }
    let (left, right) = rows.split_at(rows.len() / 2);
    sum_of(left).plus(sum_of(right))
}

#[cfg(test)]
mod tests {
    use super::*;
    use stumprank_data::random::uniform;

    #[test]
    fn a_sparse_column_has_the_sums_of_a_dense_one() {
        let slot = |row| if uniform(1, row) < 0.9 { 4 } else { (uniform(2, row) * 9.0) as u8 };
        let slots = Slots::Bytes((0..3001).map(slot).collect());
        let [sparse, dense] = [Cells::new, Cells::Dense].map(|form| form(slots.clone()));
        assert!(sparse.sparse().is_some());
        for in_common in [1.0, 1e-13, 0.0] {
            let second = |row| uniform(4, row) * if slot(row) == 4 { in_common } else { 1.0 };
            let values: Vec<Derivatives> =
                (0..3001).map(|r| [uniform(3, r) - 0.5, second(r)]).collect();
            let sums = exactly(&[(&dense, 10), (&sparse, 10)], &values);
            for (naive, fast) in sums[..10].as_flattened().iter().zip(sums[10..].as_flattened()) {
                assert!((fast - naive).abs() <= 1e-11 * naive.abs());
            }
        }
    }

    #[test]
    fn packed_sums_match_exact_ones() {
        let rows = 5000;
        let narrow: Vec<u8> = (0..rows).map(|row| (uniform(1, row).powi(3) * 9.0) as u8).collect();
        let wide = Cells::new(Slots::Wide(narrow.iter().map(|&slot| slot.into()).collect()));
        let rare = Cells::new(Slots::Bytes(narrow.iter().map(|&slot| slot.max(6)).collect()));
        let narrow = Cells::Dense(Slots::Bytes(narrow));
        let columns = [(&wide, 10), (&rare, 10), (&narrow, 10)];

        let counts: Vec<Derivatives> = (0..rows).map(|row| [1.0, (row % 2) as f64]).collect();
        assert_eq!(packed(&columns, &counts), exactly(&columns, &counts));
        for scale in [1e-250, 1e-9, 1.0, 1e30] {
            let values: Vec<Derivatives> = (0..rows)
                .map(|row| [uniform(2, row) - 0.8, uniform(3, row)].map(|x| x * scale))
                .collect();
            for (fast, exact) in packed(&columns, &values).iter().zip(exactly(&columns, &values)) {
                assert!(
                    (fast[0] - exact[0]).abs() < 1e-5 * scale
                        && (fast[1] - exact[1]).abs() < 1e-2 * scale
                );
            }
        }
    }
}
