//! The Hessian as the curvature sample gives it, applied one feature at a time.
//!
//! The state is `shifts`: how far a step moves each sampled row's score. With queries a row counts
//! only by how far it moves against its query's mean, since a query that moves as a whole keeps
//! its order.

use stumprank_stats::math::{dot, sum_by};

use super::layout::Layout;
use crate::binning::BYTE_SLOTS;
use crate::histogram::BySlot;
use crate::passes::Piece;

/// Neighbouring rows often share a slot; taking turns among several sums keeps them from waiting.
const LANES: usize = 4;

pub struct Coupling<'a> {
    layout: &'a Layout,
    pieces: &'a [Piece],
    /// One over the risk's total weight.
    scale: f64,
}

/// A change in one feature's values that the shifts do not hold yet.
pub struct Move {
    feature: usize,
    by_slot: BySlot<f64>,
}

impl<'a> Coupling<'a> {
    pub fn new(layout: &'a Layout, pieces: &'a [Piece], scale: f64) -> Self {
        Self { layout, pieces, scale }
    }

    pub fn rows(&self) -> usize {
        self.pieces.iter().map(|piece| piece.curvatures.len()).sum()
    }

    pub fn movement(&self, feature: usize, change: &[f64]) -> Move {
        let mut by_slot = [0.0; BYTE_SLOTS];
        let parameters = &self.layout.blocks[feature].parameter_of_slot;
        by_slot.iter_mut().zip(parameters).for_each(|(out, &at)| *out = change[at]);
        Move { feature, by_slot }
    }

    pub fn apply(&self, movement: &Move, shifts: &mut [f64]) {
        for (piece, shifts) in self.split(shifts) {
            apply(piece, movement, shifts);
        }
    }

    /// Applies `pending`, then writes the Hessian times the step for one feature's parameters.
    pub fn response(&self, pending: &Move, shifts: &mut [f64], feature: usize, out: &mut [f64]) {
        let mut sums = [[0.0; BYTE_SLOTS]; LANES];
        for (piece, shifts) in self.split(shifts) {
            let (slots, curvatures) = (piece.column(feature), piece.curvatures.as_slice());
            if piece.offsets.is_some() {
                apply(piece, pending, shifts);
                sum_by_slot(slots, &mut sums, |row| curvatures[row] * shifts[row]);
            } else {
                let (moved, curvatures) =
                    (&piece.column(pending.feature)[..slots.len()], &curvatures[..slots.len()]);
                let shifts = &mut shifts[..slots.len()];
                sum_by_slot(slots, &mut sums, |row| {
                    shifts[row] += pending.by_slot[usize::from(moved[row])];
                    curvatures[row] * shifts[row]
                });
            }
        }
        self.fold(feature, &sums, out);
    }

    /// Each of one feature's parameters' curvature in the sample.
    pub fn diagonal(&self, feature: usize, out: &mut [f64]) {
        let mut sums = [[0.0; BYTE_SLOTS]; LANES];
        for piece in self.pieces {
            sum_by_slot(piece.column(feature), &mut sums, |row| piece.curvatures[row]);
        }
        self.fold(feature, &sums, out);
    }

    /// The step times the Hessian times the step.
    pub fn energy(&self, mut shifts: &[f64]) -> f64 {
        let of_piece = |piece: &Piece| {
            let own = shifts.split_off(..piece.curvatures.len()).unwrap_or_default();
            sum_by(own.len(), |row| piece.curvatures[row] * own[row] * own[row])
        };
        self.pieces.iter().map(of_piece).sum::<f64>() * self.scale
    }

    fn split<'s>(
        &'s self,
        mut shifts: &'s mut [f64],
    ) -> impl Iterator<Item = (&'s Piece, &'s mut [f64])> {
        self.pieces
            .iter()
            .filter_map(move |piece| Some((piece, shifts.split_off_mut(..piece.curvatures.len())?)))
    }

    fn fold(&self, feature: usize, sums: &[BySlot<f64>; LANES], out: &mut [f64]) {
        out.fill(0.0);
        for (slot, &at) in self.layout.blocks[feature].parameter_of_slot.iter().enumerate() {
            out[at] += sums.iter().map(|lane| lane[slot]).sum::<f64>() * self.scale;
        }
    }
}

fn apply(piece: &Piece, movement: &Move, shifts: &mut [f64]) {
    for (shift, &slot) in shifts.iter_mut().zip(piece.column(movement.feature)) {
        *shift += movement.by_slot[usize::from(slot)];
    }
    for query in piece.offsets.as_deref().unwrap_or_default().windows(2) {
        let (curvatures, shifts) =
            (&piece.curvatures[query[0]..query[1]], &mut shifts[query[0]..query[1]]);
        let total = sum_by(curvatures.len(), |row| curvatures[row]);
        if total > 0.0 {
            let mean = dot(curvatures, shifts) / total;
            shifts.iter_mut().for_each(|shift| *shift -= mean);
        }
    }
}

#[inline(always)]
fn sum_by_slot(slots: &[u8], sums: &mut [BySlot<f64>; LANES], mut value: impl FnMut(usize) -> f64) {
    let whole = slots.len() / LANES;
    for group in 0..whole {
        for (lane, sums) in sums.iter_mut().enumerate() {
            let row = group * LANES + lane;
            sums[usize::from(slots[row])] += value(row);
        }
    }
    for row in whole * LANES..slots.len() {
        sums[0][usize::from(slots[row])] += value(row);
    }
}
