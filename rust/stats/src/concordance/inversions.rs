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

/// Moves each element to its target and fills in `overtaken`. The targets are `0..movers.len()`.
pub fn settle(mut movers: Vec<Mover>) -> Vec<Mover> {
    let levels = movers.len().max(1).ilog2() / DIGIT_BITS + 1;
    let mut other = bytemuck::zeroed_vec(movers.len());
    descend(&mut movers, &mut other, (levels - 1) * DIGIT_BITS);
    if levels.is_multiple_of(2) { movers } else { other }
}

fn descend(from: &mut [Mover], to: &mut [Mover], shift: u32) {
    partition(from, to, shift);
    let Some(next) = shift.checked_sub(DIGIT_BITS) else { return };
    let part = 1 << shift;
    if from.len() >= PARALLEL_ROWS {
        let parts = to.par_chunks_mut(part).zip(from.par_chunks_mut(part));
        parts.for_each(|(from, to)| descend(from, to, next));
    } else {
        let parts = to.chunks_mut(part).zip(from.chunks_mut(part));
        parts.for_each(|(from, to)| descend(from, to, next));
    }
}

/// Targets are distinct and have no gaps, so each digit's place is known without counting.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn partition(from: &[Mover], to: &mut [Mover], shift: u32) {
    let mut next: [usize; DIGITS] = std::array::from_fn(|digit| digit << shift);
    let mut larger = [0.0; DIGITS];
    for &mover in from {
        let digit = (mover.target >> shift) as usize % DIGITS;
        to[next[digit]] = Mover { overtaken: mover.overtaken + larger[digit], ..mover };
        next[digit] += 1;
        for (sum, smaller) in larger.iter_mut().zip(&SMALLER[digit]) {
            *sum += smaller * mover.weight;
        }
    }
}
