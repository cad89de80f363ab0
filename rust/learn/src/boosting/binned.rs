//! Columns as slots.

use std::ops::Range;

use rayon::prelude::*;

use crate::binning::{BYTE_SLOTS, Bins, Shape, check_columns};
use crate::column::{Column, Frame};
use crate::{Error, Monitor, Result};

pub enum Slots {
    Bytes(Vec<u8>),
    /// For a feature that keeps every threshold.
    Wide(Vec<u32>),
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
        match self {
            Self::Bytes(slots) => slots[row].into(),
            Self::Wide(slots) => slots[row] as usize,
        }
    }

    /// By slot: the rows, their weight, and the weight of those whose label is above zero.
    pub fn census(&self, shape: Shape, labels: &[f64], weights: Option<&[f64]>) -> Vec<[f64; 3]> {
        let mut census = vec![[0.0; 3]; shape.slots()];
        for (row, &label) in labels.iter().enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            let [rows, total, positive] = &mut census[self.at(row)];
            *rows += 1.0;
            *total += weight;
            *positive += weight * f64::from(label > 0.0);
        }
        census
    }
}

/// The training rows.
pub struct Binned {
    pub shapes: Vec<Shape>,
    pub columns: Vec<Slots>,
    pub rows: usize,
}

impl Binned {
    pub fn new(bins: &[Bins], frame: &Frame<'_>, monitor: &Monitor) -> Result<Self> {
        check_columns(bins, frame)?;
        if u32::try_from(frame.rows).is_err() {
            return Err(Error::Input("boosting takes fewer than 2³² rows; fit on a sample".into()));
        }
        let encode = |(bins, column)| {
            monitor.check()?;
            Ok(Slots::encode(bins, column, 0..frame.rows))
        };
        let columns = bins.par_iter().zip(&frame.columns).map(encode).collect::<Result<_>>()?;
        Ok(Self { shapes: bins.iter().map(Bins::shape).collect(), columns, rows: frame.rows })
    }
}
