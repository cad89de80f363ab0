//! The training rows as slots.

use rayon::prelude::*;
use stumprank_data::binning::{Bins, Shape, check_columns};
use stumprank_data::column::Frame;
use stumprank_data::slots::{Slots, accumulate_rows};
use stumprank_data::{Error, Monitor, Result};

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

/// By slot: the rows, their weight, and the weight of those whose label is above zero.
pub(crate) fn census(
    slots: &Slots,
    shape: Shape,
    labels: &[f64],
    weights: Option<&[f64]>,
) -> Vec<[f64; 3]> {
    let mut census = vec![[0.0; 3]; shape.slots()];
    let rows = labels.iter().enumerate().map(|(row, &label)| {
        let weight = weights.map_or(1.0, |weights| weights[row]);
        (row, [1.0, weight, weight * f64::from(label > 0.0)])
    });
    accumulate_rows(slots, rows, &mut census, |sum, row| *sum = [0, 1, 2].map(|k| sum[k] + row[k]));
    census
}
