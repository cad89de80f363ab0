//! From columns to standardised coordinates.

use std::ops::Range;

use rayon::prelude::*;
use stumprank_data::binning::{Bins, check_columns};
use stumprank_data::column::{Column, Frame};
use stumprank_data::slots::{Slots, accumulate_rows};
use stumprank_data::{Monitor, Result};

use crate::tuned::MAX_INDICATORS;

/// The coordinate is `x / scale − shift`, with x held within `[low, high]`. With a `slot`, x is 1
/// there and 0 elsewhere. Without, x is the value, and a row outside the intervals sits at zero.
#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    pub feature: usize,
    pub slot: Option<usize>,
    pub low: f64,
    pub high: f64,
    pub scale: f64,
    pub shift: f64,
}

impl Axis {
    pub(super) fn fits(&self, bins: &[Bins]) -> bool {
        let has_source = |bins: &Bins| match self.slot {
            Some(slot) => slot < bins.shape().slots(),
            None => !bins.is_text(),
        };
        bins.get(self.feature).is_some_and(has_source) && self.low <= self.high && self.scale > 0.0
    }

    fn coordinate(&self, x: f64) -> f64 {
        if x.is_nan() { 0.0 } else { x.clamp(self.low, self.high) / self.scale - self.shift }
    }
}

/// A column of coordinates for each axis.
pub struct Points(pub(super) Vec<Vec<f64>>);

impl Points {
    pub fn new(
        axes: &[Axis],
        bins: &[Bins],
        frame: &Frame<'_>,
        rows: Range<usize>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let of_feature = |axes: &[Axis]| {
            monitor.check()?;
            let (bins, column) = (&bins[axes[0].feature], &frame.columns[axes[0].feature]);
            let slots = Slots::encode(bins, column, rows.clone());
            let coordinates = |axis: &Axis| {
                let mut values = match axis.slot {
                    Some(slot) => {
                        (0..rows.len()).map(|row| (slots.at(row) == slot).into()).collect()
                    }
                    None => ordinary_values(bins, column, &slots, rows.clone()),
                };
                values.iter_mut().for_each(|x| *x = axis.coordinate(*x));
                values
            };
            Ok(axes.iter().map(coordinates).collect::<Vec<_>>())
        };
        let features = axes.par_chunk_by(|a, b| a.feature == b.feature).map(of_feature);
        Ok(Self(features.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()))
    }
}

/// NaN outside the intervals.
fn ordinary_values(
    bins: &Bins,
    column: &Column<'_>,
    slots: &Slots,
    rows: Range<usize>,
) -> Vec<f64> {
    let mut values = vec![f64::NAN; rows.len()];
    if let Column::Numbers(numbers) = column {
        numbers.read(rows, &mut values);
    }
    for (row, value) in values.iter_mut().enumerate() {
        *value = if slots.at(row) < bins.shape().intervals { *value } else { f64::NAN };
    }
    values
}

/// An axis for each feature whose values vary, and one for each common category, code or missing,
/// in the first so many rows.
pub fn find_axes(
    bins: &[Bins],
    frame: &Frame<'_>,
    rows: usize,
    weights: Option<&[f64]>,
    monitor: &Monitor,
) -> Result<Vec<Axis>> {
    check_columns(bins, frame)?;
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    let of_feature = |(feature, (bins, column)): (usize, (&Bins, &Column))| {
        monitor.check()?;
        let (shape, slots) = (bins.shape(), Slots::encode(bins, column, 0..rows));
        let values = ordinary_values(bins, column, &slots, 0..rows);
        let mut by_slot = vec![0.0; shape.slots()];
        let rows = (0..rows).map(|row| (row, weight(row)));
        accumulate_rows(&slots, rows, &mut by_slot, |sum, weight| *sum += weight);
        let total: f64 = by_slot.iter().sum();
        let varies = |&slot: &usize| 0.0 < by_slot[slot] && by_slot[slot] < total;
        let mut common: Vec<usize> = (shape.intervals..shape.slots()).filter(varies).collect();
        common.sort_by(|&a, &b| by_slot[b].total_cmp(&by_slot[a]));
        // Scaling an indicator by its spread would put the rows of a rare category far from all others.
        let indicators = common.into_iter().take(MAX_INDICATORS).map(|slot| {
            let shift = by_slot[slot] / total;
            Axis { feature, slot: Some(slot), low: 0.0, high: 1.0, scale: 1.0, shift }
        });
        Ok(standardise(feature, &values, weight).into_iter().chain(indicators).collect())
    };
    let features = bins.par_iter().zip(&frame.columns).enumerate().map(of_feature);
    Ok(features.collect::<Result<Vec<Vec<Axis>>>>()?.concat())
}

fn standardise(feature: usize, values: &[f64], weight: impl Fn(usize) -> f64) -> Option<Axis> {
    let finite = || values.iter().enumerate().filter(|(_, x)| x.is_finite());
    let low = finite().map(|(_, &x)| x).reduce(f64::min)?;
    let high = finite().map(|(_, &x)| x).reduce(f64::max)?;
    // In units of the largest value, no square can overflow.
    let unit = low.abs().max(high.abs());
    let total: f64 = finite().map(|(row, _)| weight(row)).sum();
    let mean_of = |term: &dyn Fn(f64) -> f64| {
        finite().map(|(row, x)| weight(row) * term(x / unit)).sum::<f64>() / total
    };
    let mean = mean_of(&|x| x);
    let spread = mean_of(&|x| (x - mean) * (x - mean)).sqrt();
    let (scale, shift) = (spread * unit, mean / spread);
    (low < high && scale > 0.0).then_some(Axis { feature, slot: None, low, high, scale, shift })
}
