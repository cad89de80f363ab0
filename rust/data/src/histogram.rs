//! The two kernels of a pass over one byte a cell: look values up by slot, and sum values by slot.

use crate::binning::BYTE_SLOTS;

/// A value for every byte, so that indexing needs no bounds check.
pub type BySlot<T> = [T; BYTE_SLOTS];

/// A gradient and a curvature. A census borrows it for a weight and an outcome.
pub type Derivatives = [f64; 2];

/// Features handled in one loop. Their chains of dependent additions overlap, and each row's
/// value is loaded once.
pub const GROUP: usize = 4;

/// Adds each row's value to the slot that it has in each column.
pub fn accumulate_with<T: Copy>(
    columns: &[&[u8]],
    values: &[T],
    sums: &mut [BySlot<T>],
    add: impl Fn(T, T) -> T + Copy,
) {
    #[inline(never)]
    fn together<T: Copy, const N: usize>(
        columns: [&[u8]; N],
        values: &[T],
        sums: &mut [BySlot<T>; N],
        add: impl Fn(T, T) -> T,
    ) {
        let columns = columns.map(|column| &column[..values.len()]);
        for (row, &value) in values.iter().enumerate() {
            for feature in 0..N {
                let sum = &mut sums[feature][usize::from(columns[feature][row])];
                *sum = add(*sum, value);
            }
        }
    }

    let (groups, rest) = columns.as_chunks::<GROUP>();
    let (sum_groups, sum_rest) = sums.as_chunks_mut::<GROUP>();
    for (columns, sums) in groups.iter().zip(sum_groups) {
        together(*columns, values, sums, add);
    }
    for (column, sums) in rest.iter().zip(sum_rest) {
        together([column], values, std::array::from_mut(sums), add);
    }
}

/// Adds to each row's score its value in each table, in the order given.
pub fn add_lookups(terms: &[(&[u8], &BySlot<f64>)], scores: &mut [f64]) {
    fn together<const N: usize>(terms: [(&[u8], &BySlot<f64>); N], scores: &mut [f64]) {
        let terms = terms.map(|(column, table)| (&column[..scores.len()], table));
        for (row, score) in scores.iter_mut().enumerate() {
            *score = terms
                .iter()
                .fold(*score, |sum, (column, table)| sum + table[usize::from(column[row])]);
        }
    }

    let (groups, rest) = terms.as_chunks::<GROUP>();
    groups.iter().for_each(|terms| together(*terms, scores));
    rest.iter().for_each(|term| together([*term], scores));
}

/// `values` padded with zeros.
pub fn by_slot(values: &[f64]) -> BySlot<f64> {
    let mut table = [0.0; BYTE_SLOTS];
    table[..values.len()].copy_from_slice(values);
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{bits, uniform};

    #[test]
    fn kernels_match_naive_loops() {
        for features in 0..11 {
            let column = |j: usize| (0..300).map(|i| bits(j as u64, i) as u8).collect();
            let columns: Vec<Vec<u8>> = (0..features).map(column).collect();
            let columns: Vec<&[u8]> = columns.iter().map(Vec::as_slice).collect();
            let values: Vec<Derivatives> =
                (0..300).map(|i| [uniform(50, i), uniform(51, i)]).collect();
            let mut sums = vec![[[0.0; 2]; BYTE_SLOTS]; features];
            accumulate_with(&columns, &values, &mut sums, |a, b| [a[0] + b[0], a[1] + b[1]]);
            for (column, sums) in columns.iter().zip(&sums) {
                for (slot, sum) in sums.iter().enumerate() {
                    let rows = || (0..300).filter(|&row| usize::from(column[row]) == slot);
                    let naive = [0, 1].map(|k| rows().map(|row| values[row][k]).sum::<f64>());
                    assert_eq!(*sum, naive);
                }
            }

            let tables: Vec<BySlot<f64>> = sums.iter().map(|sums| sums.map(|sum| sum[0])).collect();
            let terms: Vec<_> = columns.iter().copied().zip(&tables).collect();
            let mut scores = vec![0.0; 300];
            add_lookups(&terms, &mut scores);
            for (row, &score) in scores.iter().enumerate() {
                let naive: f64 =
                    terms.iter().map(|(slots, table)| table[slots[row] as usize]).sum();
                assert_eq!(score, naive);
            }
        }
    }
}
