//! The normal equations of lines, by counting bits.
//!
//! Rows of nearly one curvature share a word and take their mean curvature, so the product of two
//! lines is a weighted count of bits. The residuals stay exact, and with them the solution.

use std::collections::BTreeMap;

use multiversion::multiversion;
use rayon::prelude::*;
use stumprank_data::slots::Slot;

use super::line::Condition;
use super::sample::Sums;

/// Curvatures count as one if they agree in their exponent and this many more bits.
const BITS: u32 = 1;
/// Those under this share of the mean do too.
const NEGLIGIBLE: f32 = 1.0 / 256.0;

pub struct Products {
    /// The triangle of Σ curvature · a · b.
    pub gram: Vec<Vec<f64>>,
    /// Each line's Σ residual · a.
    pub residuals: Vec<f64>,
    /// Each line's rows, as bits.
    met: Vec<Vec<u64>>,
    /// By word: the training rows that a bit stands for.
    rows_each: Vec<f64>,
}

impl Products {
    /// Whether fewer than `least` training rows meet one of two lines and not the other.
    pub fn are_alike(&self, a: usize, b: usize, least: f64) -> bool {
        let mut apart = 0.0;
        self.met[a].iter().zip(&self.met[b]).zip(&self.rows_each).all(|((a, b), each)| {
            apart += each * f64::from((a ^ b).count_ones());
            apart < least
        })
    }
}

/// For lines that are products of these conditions.
pub fn products(columns: &[Vec<u8>], rows: &[Sums], lines: &[Vec<Condition>]) -> Products {
    let words = words(rows);
    let [weights, rows_each] = [1, 2].map(|k| {
        let sum = |word: &[u32]| word.iter().map(|&row| rows[row as usize][k]).sum::<f32>();
        words.iter().map(|word| f64::from(sum(word) / word.len() as f32)).collect::<Vec<_>>()
    });
    let residuals: Vec<[f32; 64]> = in_words(&words, |row| rows[row][0]);

    let mut distinct = lines.concat();
    distinct.sort_unstable();
    distinct.dedup();
    let of_ladder = |own: &[Condition]| {
        let rungs = in_words(&words, |row| columns[own[0].ladder][row]);
        own.iter().map(|each| (*each, bits(&rungs, each))).collect::<Vec<_>>()
    };
    let by_ladder = distinct.par_chunk_by(|a, b| a.ladder == b.ladder);
    let met: BTreeMap<Condition, Vec<u64>> = by_ladder.flat_map_iter(of_ladder).collect();
    let of_line = |conditions: &Vec<Condition>| {
        let mut own: Vec<u64> = words.iter().map(|word| u64::MAX >> (64 - word.len())).collect();
        for condition in conditions {
            own.iter_mut().zip(&met[condition]).for_each(|(word, met)| *word &= met);
        }
        own
    };
    let lines: Vec<Vec<u64>> = lines.iter().map(of_line).collect();
    let row = |at: usize| (overlaps(&lines[..=at], &weights), sum_inside(&lines[at], &residuals));
    let (gram, residuals) = (0..lines.len()).into_par_iter().map(row).unzip();
    Products { gram, residuals, met: lines, rows_each }
}

/// The rows of each word.
fn words(rows: &[Sums]) -> Vec<Vec<u32>> {
    let least = NEGLIGIBLE * rows.iter().map(|row| row[1]).sum::<f32>() / rows.len() as f32;
    let (mut words, mut filling) = (Vec::<Vec<u32>>::new(), [usize::MAX; 1 << (9 + BITS)]);
    for (row, sums) in (0..).zip(rows) {
        let word = &mut filling[(sums[1].max(least).to_bits() >> (23 - BITS)) as usize];
        if words.get(*word).is_none_or(|own| own.len() == 64) {
            *word = words.len();
            words.push(Vec::with_capacity(64));
        }
        words[*word].push(row);
    }
    words
}

fn in_words<T: Copy + Default>(words: &[Vec<u32>], of_row: impl Fn(usize) -> T) -> Vec<[T; 64]> {
    let gather = |word: &Vec<u32>| {
        let mut own = [T::default(); 64];
        own.iter_mut().zip(word).for_each(|(own, &row)| *own = of_row(row as usize));
        own
    };
    words.iter().map(gather).collect()
}

fn bits(rungs: &[[u8; 64]], condition: &Condition) -> Vec<u64> {
    let inside = condition.by_rung();
    // The product moves the lowest bit of each byte into the top byte.
    let byte = |rungs: [u8; 8]| {
        let flags = u64::from_le_bytes(rungs.map(|rung| inside[rung.index()].into()));
        (flags.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    let word = |rungs: &[u8; 64]| {
        u64::from_le_bytes(std::array::from_fn(|at| byte(rungs.as_chunks().0[at])))
    };
    rungs.iter().map(word).collect()
}

/// Of the last line with each.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx512vpopcntdq", "x86_64+avx2+popcnt"))]
fn overlaps(lines: &[Vec<u64>], weights: &[f64]) -> Vec<f64> {
    let (own, mut found) = (&lines[lines.len() - 1], Vec::with_capacity(lines.len()));
    let ((a, a_rest), (w, w_rest)) = (own.as_chunks::<8>(), weights.as_chunks::<8>());
    for other in lines {
        let ((b, b_rest), mut sums) = (other.as_chunks::<8>(), [0.0; 8]);
        for ((a, b), w) in a.iter().zip(b).zip(w) {
            (0..8).for_each(|k| sums[k] += w[k] * f64::from((a[k] & b[k]).count_ones()));
        }
        for ((a, b), w) in a_rest.iter().zip(b_rest).zip(w_rest) {
            sums[0] += w * f64::from((a & b).count_ones());
        }
        found.push(sums.iter().sum());
    }
    found
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn sum_inside(line: &[u64], values: &[[f32; 64]]) -> f64 {
    let mut sums = [0.0_f32; 32];
    for (word, values) in line.iter().zip(values) {
        for (half, values) in
            [*word as u32, (word >> 32) as u32].iter().zip(values.as_chunks::<32>().0)
        {
            (0..32).for_each(|k| sums[k] += if half >> k & 1 == 1 { values[k] } else { 0.0 });
        }
    }
    sums.into_iter().map(f64::from).sum()
}

#[cfg(test)]
mod tests {
    use stumprank_data::random::{bits, uniform};

    use super::*;

    #[test]
    fn matches_sums_over_rows_whose_curvatures_are_powers_of_two() {
        let column = |j: u64| (0..1500).map(|row| bits(j, row) as u8).collect();
        let columns: Vec<Vec<u8>> = (0..2).map(column).collect();
        let row = |at| [uniform(2, at) as f32 - 0.5, (1 << (bits(3, at) % 5)) as f32, 1.0, 0.0];
        let rows: Vec<Sums> = (0..1500).map(row).collect();
        let (a, b) = (Condition::new(0, 70..256), Condition::new(1, 0..100).toggled(200));
        let lines = [vec![], vec![a], vec![b], vec![a, b], vec![Condition::new(0, 0..1)]];
        let found = products(&columns, &rows, &lines);
        let Products { gram, residuals, .. } = &found;

        let naive = |conditions: &[Condition], k: usize| -> f64 {
            let meets =
                |at: &usize| conditions.iter().all(|c| c.holds(columns[c.ladder][*at].into()));
            (0..rows.len()).filter(meets).map(|at| f64::from(rows[at][k])).sum()
        };
        let apart = naive(&[a], 2) - naive(&[a, b], 2);
        assert!(found.are_alike(1, 3, apart + 0.5) && !found.are_alike(1, 3, apart));
        for (i, line) in lines.iter().enumerate() {
            assert!((residuals[i] - naive(line, 0)).abs() < 1e-3);
            (0..=i)
                .for_each(|j| assert_eq!(gram[i][j], naive(&[&line[..], &lines[j]].concat(), 1)));
        }
    }
}
