//! Bytes through a table of bytes.

use crate::binning::BYTE_SLOTS;
use crate::histogram::BySlot;
use crate::slots::{Slot, Slots};

/// Each row's entry in `table`, of which only the low byte is kept.
pub fn translated(column: &Slots, table: &[u32]) -> Vec<u8> {
    let bytes = match column {
        Slots::Bytes(bytes) => bytes,
        Slots::Wide(slots) => return slots.iter().map(|slot| table[slot.index()] as u8).collect(),
    };
    let mut padded: BySlot<u8> = [0; BYTE_SLOTS];
    padded.iter_mut().zip(table).for_each(|(own, &entry)| *own = entry as u8);
    let mut out = bytes.clone();
    #[cfg(target_arch = "x86_64")]
    let rest = vbmi::translate(&mut out, &padded);
    #[cfg(not(target_arch = "x86_64"))]
    let rest = &mut out;
    rest.iter_mut().for_each(|byte| *byte = padded[byte.index()]);
    out
}

#[cfg(target_arch = "x86_64")]
mod vbmi {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::BySlot;

    /// Returns the bytes that it left: all of them, without the instructions.
    pub fn translate<'b>(bytes: &'b mut [u8], table: &BySlot<u8>) -> &'b mut [u8] {
        if !(is_x86_feature_detected!("avx512vbmi") && is_x86_feature_detected!("avx512bw")) {
            return bytes;
        }
        let (blocks, rest) = bytes.as_chunks_mut();
        // SAFETY: the processor has the features that the function enables.
        unsafe { in_registers(blocks, table) };
        rest
    }

    #[target_feature(enable = "avx512vbmi,avx512bw")]
    fn in_registers(blocks: &mut [[u8; 64]], table: &BySlot<u8>) {
        // SAFETY: the types have one size, and every bit pattern is valid in both.
        let [a, b, c, d] = unsafe { transmute::<BySlot<u8>, [__m512i; 4]>(*table) };
        for block in blocks {
            // SAFETY: as above.
            let slots = unsafe { transmute::<[u8; 64], __m512i>(*block) };
            let low = _mm512_permutex2var_epi8(a, slots, b);
            let high = _mm512_permutex2var_epi8(c, slots, d);
            let bytes = _mm512_mask_blend_epi8(_mm512_movepi8_mask(slots), low, high);
            // SAFETY: as above.
            *block = unsafe { transmute::<__m512i, [u8; 64]>(bytes) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::bits;

    #[test]
    fn either_width_matches_a_plain_lookup() {
        for (rows, slots) in [(0, 1), (63, 7), (64, 256), (1000, 200)] {
            let table: Vec<u32> = (0..slots).map(|at| bits(1, at) as u32 % 256).collect();
            let column: Vec<u32> = (0..rows).map(|row| (bits(2, row) % slots) as u32).collect();
            let naive: Vec<u8> = column.iter().map(|&at| table[at as usize] as u8).collect();
            let bytes = Slots::Bytes(column.iter().map(|&at| at as u8).collect());
            assert_eq!(translated(&bytes, &table), naive);
            assert_eq!(translated(&Slots::Wide(column), &table), naive);
        }
    }
}
