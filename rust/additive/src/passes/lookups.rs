//! Summing many tables' values for each row, in fixed point.
//!
//! A value keeps 24 bits, so a table is three planes of 256 bytes. With AVX-512 VBMI those stay in
//! registers, and 64 rows are looked up at once. The sums are integers, and so the same everywhere.

use stumprank_data::binning::BYTE_SLOTS;
use stumprank_data::histogram::{BySlot, GROUP};

/// So many columns' bytes add up within 16 bits.
const MOST_COLUMNS: usize = 256;
/// Added to each value, so that none is negative.
const BIAS: f64 = (1 << 23) as f64;

type Column<'a> = (&'a [u8], BySlot<u32>);

/// Adds each row's value in each table, to within 2⁻²³ of the largest value. Does nothing, and
/// returns false, if the values do not fit such a scale.
pub fn add_rounded(terms: &[(&[u8], &[f64])], scores: &mut [f64]) -> bool {
    let values = terms.iter().flat_map(|term| term.1);
    if !values.clone().all(|value| value.abs() < 1e100) {
        return false;
    }
    let unit = values.fold(1e-100_f64, |most, value| most.max(value.abs())) / (BIAS - 1.0);
    let scale = unit.recip();
    for terms in terms.chunks(MOST_COLUMNS) {
        let rounded = |&(slots, table): &(_, &[f64])| {
            let mut own = [0; BYTE_SLOTS];
            own.iter_mut().zip(table).for_each(|(own, x)| *own = (x * scale + BIAS + 0.5) as u32);
            (slots, own)
        };
        let sums = sums(&terms.iter().map(rounded).collect::<Vec<_>>(), scores.len());
        let bias = BIAS * terms.len() as f64;
        scores
            .iter_mut()
            .zip(sums)
            .for_each(|(score, sum)| *score += (f64::from(sum) - bias) * unit);
    }
    true
}

fn sums(columns: &[Column<'_>], rows: usize) -> Vec<u32> {
    let mut sums = vec![0; rows];
    #[cfg(target_arch = "x86_64")]
    let done = vbmi::sum(columns, &mut sums);
    #[cfg(not(target_arch = "x86_64"))]
    let done = 0;
    add_one_by_one(columns, done, &mut sums[done..]);
    sums
}

fn add_one_by_one(columns: &[Column<'_>], first_row: usize, sums: &mut [u32]) {
    fn together<const N: usize>(columns: &[Column<'_>; N], first_row: usize, sums: &mut [u32]) {
        let columns =
            columns.each_ref().map(|(slots, table)| (&slots[first_row..][..sums.len()], table));
        for (row, sum) in sums.iter_mut().enumerate() {
            *sum +=
                columns.iter().map(|(slots, table)| table[usize::from(slots[row])]).sum::<u32>();
        }
    }

    let (groups, rest) = columns.as_chunks::<GROUP>();
    groups.iter().for_each(|columns| together(columns, first_row, sums));
    rest.iter().for_each(|column| together(std::array::from_ref(column), first_row, sums));
}

#[cfg(target_arch = "x86_64")]
mod vbmi {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::Column;

    const PLANES: usize = 3;
    /// The sums of this many blocks of 64 rows stay in the first-level cache.
    const TILE: usize = 32;

    /// Writes the sums of the first rows, and returns their number: none without the instructions.
    pub fn sum(columns: &[Column<'_>], sums: &mut [u32]) -> usize {
        if !(is_x86_feature_detected!("avx512vbmi") && is_x86_feature_detected!("avx512bw")) {
            return 0;
        }
        // SAFETY: the processor has the features that the function enables.
        unsafe { sum_in_registers(columns, sums.as_chunks_mut::<64>().0) };
        sums.len() / 64 * 64
    }

    #[target_feature(enable = "avx512vbmi,avx512bw")]
    fn sum_in_registers(columns: &[Column<'_>], sums: &mut [[u32; 64]]) {
        let planes = |(_, table): &Column<'_>| -> [[__m512i; 4]; PLANES] {
            let mut planes = [[0; 256]; PLANES];
            for (plane, shift) in planes.iter_mut().zip([0, 8, 16]) {
                plane
                    .iter_mut()
                    .zip(table)
                    .for_each(|(byte, value)| *byte = (value >> shift) as u8);
            }
            // SAFETY: the types have one size, and every bit pattern is valid in both.
            unsafe { transmute::<[[u8; 256]; PLANES], [[__m512i; 4]; PLANES]>(planes) }
        };
        let tables: Vec<_> = columns.iter().map(planes).collect();
        for (out, first) in sums.chunks_mut(TILE).zip((0..).step_by(TILE)) {
            // By block and plane: the sums of two rows' bytes read as one word, and of the upper.
            let mut words = [[[_mm512_setzero_si512(); 2]; PLANES]; TILE];
            for (at, ((slots, _), &table)) in columns.iter().zip(&tables).enumerate() {
                let next = columns.get(at + 1).map_or(*slots, |next| next.0).as_ptr();
                let blocks = slots.as_chunks::<64>().0[first..][..out.len()].iter();
                for ((block, words), place) in blocks.zip(&mut words).zip(first..) {
                    // A hint never faults.
                    _mm_prefetch::<_MM_HINT_T0>(next.wrapping_add(64 * place).cast());
                    // SAFETY: as above.
                    let slots = unsafe { transmute::<[u8; 64], __m512i>(*block) };
                    let is_high = _mm512_movepi8_mask(slots);
                    for ([a, b, c, d], [both, upper]) in table.into_iter().zip(words) {
                        let low = _mm512_permutex2var_epi8(a, slots, b);
                        let high = _mm512_permutex2var_epi8(c, slots, d);
                        let bytes = _mm512_mask_blend_epi8(is_high, low, high);
                        *both = _mm512_add_epi16(*both, bytes);
                        *upper = _mm512_add_epi16(*upper, _mm512_srli_epi16::<8>(bytes));
                    }
                }
            }
            for (out, words) in out.iter_mut().zip(words) {
                let [mut even, mut odd] = [[0_u32; 32]; 2];
                for ([both, upper], shift) in words.into_iter().zip([0, 8, 16]) {
                    let lower = _mm512_sub_epi16(both, _mm512_slli_epi16::<8>(upper));
                    // SAFETY: as above.
                    let [lower, upper] =
                        unsafe { transmute::<[__m512i; 2], [[u16; 32]; 2]>([lower, upper]) };
                    for pair in 0..32 {
                        even[pair] += u32::from(lower[pair]) << shift;
                        odd[pair] += u32::from(upper[pair]) << shift;
                    }
                }
                for pair in 0..32 {
                    (out[2 * pair], out[2 * pair + 1]) = (even[pair], odd[pair]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stumprank_data::random::{bits, uniform};

    #[test]
    fn rounded_sums_are_near_exact_ones_and_the_same_on_any_processor() {
        for (width, rows) in [(1, 5), (7, 2200), (300, 130)] {
            let slots = |j| (0..rows).map(|row| bits(j, row) as u8).collect::<Vec<_>>();
            let table = |j| (0..256).map(|at| 6.0 * uniform(j + 999, at) - 3.0).collect::<Vec<_>>();
            let columns: Vec<_> = (0..width).map(|j| (slots(j), table(j))).collect();
            let terms: Vec<_> = columns.iter().map(|(a, b)| (&a[..], &b[..])).collect();
            let mut scores = vec![1.0; rows as usize];
            assert!(add_rounded(&terms, &mut scores));
            for (row, score) in scores.iter().enumerate() {
                let naive: f64 =
                    terms.iter().map(|(slots, table)| table[slots[row] as usize]).sum();
                assert!((score - 1.0 - naive).abs() <= width as f64 * 3.0 / BIAS);
            }

            let whole = |j: usize| std::array::from_fn(|at| bits(j as u64, at as u64) as u32 >> 8);
            let columns: Vec<_> = terms
                .iter()
                .take(MOST_COLUMNS)
                .enumerate()
                .map(|(j, term)| (term.0, whole(j)))
                .collect();
            let mut plain = vec![0; scores.len()];
            add_one_by_one(&columns, 0, &mut plain);
            assert_eq!(sums(&columns, plain.len()), plain);
        }
        assert!(!add_rounded(&[(&[0], &[f64::NAN])], &mut [0.0]));
    }
}
