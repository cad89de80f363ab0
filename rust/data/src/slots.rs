//! A column as slots: a byte a row where its slots are few enough, and otherwise a word.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::binning::{BYTE_SLOTS, Bins};
use crate::column::Column;
use crate::histogram::{GROUP, add_lookups, by_slot};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Slots {
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Wide(Vec<u32>),
}

/// Evaluates `$body` with `$slots` bound to the column's vector, whose items are [`Slot`]s.
#[macro_export]
macro_rules! with_slots {
    ($column:expr, $slots:ident => $body:expr) => {
        match $column {
            $crate::slots::Slots::Bytes($slots) => $body,
            $crate::slots::Slots::Wide($slots) => $body,
        }
    };
}

/// Lets a kernel be written once for both widths.
pub trait Slot: Copy + Send + Sync {
    fn index(self) -> usize;
}

impl Slot for u8 {
    #[inline(always)]
    fn index(self) -> usize {
        self.into()
    }
}

impl Slot for u32 {
    #[inline(always)]
    fn index(self) -> usize {
        self as usize
    }
}

impl Slots {
    pub fn encode(bins: &Bins, column: &Column<'_>, rows: Range<usize>) -> Self {
        const PIECE: usize = 1 << 16;
        let piece = |at: usize, len: usize| rows.start + at * PIECE..rows.start + at * PIECE + len;
        if bins.shape().slots() <= BYTE_SLOTS {
            let mut slots = vec![0; rows.len()];
            let pieces = slots.par_chunks_mut(PIECE).enumerate();
            pieces.for_each(|(at, out)| bins.encode(column, piece(at, out.len()), out));
            Self::Bytes(slots)
        } else {
            let mut slots = vec![0; rows.len()];
            let pieces = slots.par_chunks_mut(PIECE).enumerate();
            pieces.for_each(|(at, out)| bins.encode_wide(column, piece(at, out.len()), out));
            Self::Wide(slots)
        }
    }

    #[inline(always)]
    pub fn at(&self, row: usize) -> usize {
        with_slots!(self, slots => slots[row].index())
    }

    pub fn len(&self) -> usize {
        with_slots!(self, slots => slots.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn bytes(&self) -> usize {
        with_slots!(self, slots => size_of_val(slots.as_slice()))
    }

    pub fn take(&self, rows: &[usize]) -> Self {
        match self {
            Self::Bytes(slots) => Self::Bytes(rows.iter().map(|&row| slots[row]).collect()),
            Self::Wide(slots) => Self::Wide(rows.iter().map(|&row| slots[row]).collect()),
        }
    }

    /// Appends the rows of `from`. It must be empty, or at least as wide.
    pub fn append(&mut self, from: &Self) {
        match (self, from) {
            (Self::Bytes(own), Self::Bytes(from)) => own.extend(from),
            (Self::Wide(own), from) => own.extend((0..from.len()).map(|row| from.at(row) as u32)),
            (own, wide) => *own = wide.clone(),
        }
    }
}

/// Adds each `(row, value)` to the row's slot. Unlike the kernels of [`crate::histogram`] it takes any rows, and
/// slots of either width, but one column at a time.
#[inline(always)]
pub fn accumulate_rows<T>(
    column: &Slots,
    rows: impl Iterator<Item = (usize, T)>,
    sums: &mut [T],
    add: impl Fn(&mut T, T),
) {
    with_slots!(column, slots => rows.for_each(|(row, value)| add(&mut sums[slots[row].index()], value)));
}

/// Adds to each row's score its value in each column's table, in the order given.
pub fn add_values<'a>(terms: impl Iterator<Item = (&'a Slots, &'a [f64])>, scores: &mut [f64]) {
    let mut waiting: Vec<(&[u8], Cow<'_, _>)> = Vec::with_capacity(GROUP);
    let flush = |waiting: &mut Vec<(&[u8], Cow<'_, [f64; BYTE_SLOTS]>)>, scores: &mut [f64]| {
        add_lookups(
            &waiting.iter().map(|(slots, table)| (*slots, &**table)).collect::<Vec<_>>(),
            scores,
        );
        waiting.clear();
    };
    for (column, table) in terms {
        match column {
            Slots::Bytes(slots) => {
                let padded =
                    table.try_into().map_or_else(|_| Cow::Owned(by_slot(table)), Cow::Borrowed);
                waiting.push((slots, padded));
                if waiting.len() == GROUP {
                    flush(&mut waiting, scores);
                }
            }
            Slots::Wide(slots) => {
                flush(&mut waiting, scores);
                scores
                    .iter_mut()
                    .zip(slots)
                    .for_each(|(score, slot)| *score += table[slot.index()]);
            }
        }
    }
    flush(&mut waiting, scores);
}
