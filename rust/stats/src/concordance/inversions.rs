//! Weighted inversions of a permutation, for each element, in one stable partition per digit.
//!
//! A Fenwick tree does the same work with a cache miss at most steps, and on one thread.

use bytemuck::Zeroable;
use rayon::prelude::*;

const DIGIT_BITS: u32 = 4;
const DIGITS: usize = 1 << DIGIT_BITS;
const PARALLEL_ROWS: usize = 1 << 14;

/// `SMALLER[d][e]` is 1 where e < d, so that a row updates all the counters without a branch.
const SMALLER: [[f64; DIGITS]; DIGITS] = {
    let mut table = [[0.0; DIGITS]; DIGITS];
    let mut cell = 0;
    while cell < DIGITS * DIGITS {
        table[cell / DIGITS][cell % DIGITS] = (cell % DIGITS < cell / DIGITS) as u8 as f64;
        cell += 1;
    }
    table
};

#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed)]
pub struct Mover {
    pub target: u32,
    pub weight: f64,
    /// The weight that starts before this element and ends after it.
    pub overtaken: f64,
}

/// Moves each element to its target and fills in `overtaken`. The targets are `0..source.len()`.
pub fn settle<S>(source: &[S], mover: impl Fn(&S) -> Mover) -> Vec<Mover> {
    let shift = (source.len().max(1).ilog2() + 1).saturating_sub(DIGIT_BITS);
    let mut movers = bytemuck::zeroed_vec(source.len());
    partition(source.iter().map(mover), &mut movers, shift);
    movers.par_chunks_mut(1 << shift).with_min_len(PARALLEL_ROWS >> shift).for_each_init(
        Vec::new,
        |scratch, part| {
            scratch.resize(part.len(), Mover::zeroed());
            descend(part, scratch, shift);
            if !shift.div_ceil(DIGIT_BITS).is_multiple_of(2) {
                part.copy_from_slice(scratch);
            }
        },
    );
    movers
}

/// Settles targets that differ only in their last `bits`. Each digit swaps the two buffers.
fn descend(from: &mut [Mover], to: &mut [Mover], bits: u32) {
    if bits == 0 {
        return;
    }
    let shift = (bits - 1) / DIGIT_BITS * DIGIT_BITS;
    let inner = |mover: &Mover| Mover { target: mover.target % (1 << bits), ..*mover };
    partition(from.iter().map(inner), to, shift);
    if shift > 0 {
        let parts = to.chunks_mut(1 << shift).zip(from.chunks_mut(1 << shift));
        parts.for_each(|(from, to)| descend(from, to, shift));
    }
}

/// Targets are distinct and have no gaps, so each digit's place is known without counting.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn partition<I: Iterator<Item = Mover>>(from: I, to: &mut [Mover], shift: u32) {
    let mut next: [usize; DIGITS] = std::array::from_fn(|digit| digit << shift);
    let mut larger = [0.0; DIGITS];
    for mover in from {
        let digit = (mover.target >> shift) as usize % DIGITS;
        to[next[digit]] = Mover { overtaken: mover.overtaken + larger[digit], ..mover };
        next[digit] += 1;
        for (sum, smaller) in larger.iter_mut().zip(&SMALLER[digit]) {
            *sum += smaller * mover.weight;
        }
    }
}
