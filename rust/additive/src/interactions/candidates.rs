//! The tables that might join a model, and their sums over the screen's rows.

use std::sync::{Arc, OnceLock};

use stumprank_data::binning::Shape;
use stumprank_data::cross::{Axis, Cross};
use stumprank_data::histogram::{Derivatives, GROUP};
use stumprank_data::slots::{Slot, Slots};
use stumprank_data::with_slots;

use super::screen::Screen;
use crate::passes::{Packed, Piece};
use crate::terms::axis::AxisBasis;
use crate::terms::census::TermCensus;
use crate::terms::gaussian::{Basis, GridBasis};
use crate::tuned::grids::BANDS;

pub struct Candidate {
    pub features: Vec<usize>,
    pub basis: Basis,
    /// Made when first needed, since most pairs are only ever weighed.
    cross: OnceLock<Arc<Cross>>,
    /// Each row's slot, unless it is quicker to work out from two bands.
    column: Option<Slots>,
    census: OnceLock<Arc<TermCensus>>,
    /// For a sparse table: the pairs of labels that have any rows.
    pub occurring: usize,
}

impl Screen<'_> {
    /// `None` if one of the features has only one value.
    pub fn candidate(&self, features: &[usize]) -> Option<Candidate> {
        if self.is_sparse(features) {
            return Some(self.sparse(features)).filter(|table| table.slots() > 1);
        }
        // A table of three features has as many cells as one of two.
        let axis = |&feature: &usize| match features.len() {
            2 => Arc::clone(&self.axis(feature).0),
            _ => Arc::new(self.new_axis(feature, (BANDS.0 as f64).powf(2.0 / 3.0) as usize)),
        };
        let grid = GridBasis::new(features.iter().map(axis).collect());
        let basis = (!grid.is_empty()).then(|| Basis::Grid(Arc::new(grid)))?;
        let mut candidate = Candidate::new(features, basis);
        candidate.column = (features.len() > 2).then(|| self.encode(candidate.cross()));
        Some(candidate)
    }

    /// Calls `visit` with each row's number and its slot in `candidate`.
    #[inline(always)]
    pub fn for_each_row(&self, candidate: &Candidate, mut visit: impl FnMut(usize, usize)) {
        if let Some(column) = &candidate.column {
            return with_slots!(column, slots => slots.iter().enumerate().for_each(|(row, slot)| visit(row, slot.index())));
        }
        let ((_, first), (axis, second)) =
            (self.axis(candidate.features[0]), self.axis(candidate.features[1]));
        let bands = axis.axis.bands;
        first
            .iter()
            .zip(second)
            .enumerate()
            .for_each(|(row, (a, b))| visit(row, a.index() * bands + b.index()));
    }

    /// The gradient and the curvature in each of the candidate's slots.
    pub fn sums(&self, candidate: &Candidate, derivatives: &[Derivatives]) -> [Vec<f64>; 2] {
        let mut sums = vec![[0.0; 2]; candidate.slots()];
        self.for_each_row(candidate, |row, slot| {
            let (sum, term) = (&mut sums[slot], derivatives[row]);
            *sum = [sum[0] + term[0], sum[1] + term[1]];
        });
        [0, 1].map(|k| sums.iter().map(|sum| sum[k]).collect())
    }

    /// As `sums` to fewer digits, for up to [`GROUP`] grids of two features at once.
    pub fn quick_sums<'c>(
        &self,
        grids: impl Iterator<Item = &'c Candidate>,
        packed: &Packed,
    ) -> Vec<[Vec<f64>; 2]> {
        let axes: Vec<_> = grids.map(|grid| [0, 1].map(|k| self.axis(grid.features[k]))).collect();
        // A short group repeats its last grid.
        let group: [_; GROUP] = std::array::from_fn(|at| axes[at.min(axes.len() - 1)]);
        let shapes = group.map(|pair| pair.map(|axis| axis.0.axis.bands));
        let sums = sum_by_cell(group.map(|pair| pair.map(|axis| &*axis.1)), shapes, &packed.rows);
        let read =
            |sums: &Vec<i64>| [0, 1].map(|k| sums.iter().map(|&sum| packed.read(sum)[k]).collect());
        sums[..axes.len()].iter().map(read).collect()
    }

    /// A count of these rows alone. A table that stays is counted again on all rows.
    pub fn census(&self, candidate: &Candidate) -> Arc<TermCensus> {
        Arc::clone(candidate.census.get_or_init(|| {
            let mut counts = vec![0.0; candidate.slots()];
            self.for_each_row(candidate, |_, slot| counts[slot] += 1.0);
            let shape = Shape { intervals: 0, levels: counts.len() - 2 };
            let cross = Some(Arc::clone(candidate.cross()));
            Arc::new(TermCensus {
                events: Vec::new(),
                shape,
                cross,
                weights: counts.clone(),
                counts,
                outcomes: Vec::new(),
            })
        }))
    }

    /// A slot for each pair of labels that enough independent rows carry. How often it occurs is a
    /// trend in its value.
    pub fn sparse(&self, features: &[usize]) -> Candidate {
        let axis = |&feature: &usize| {
            let bands = self.terms[feature].shape.slots();
            Axis { feature, band_of_slot: (0..bands as u32).collect(), bands }
        };
        let every = Cross::new(features.iter().map(axis).collect(), None);
        let of_piece = |piece: &Piece| {
            every.cells(|at| piece.columns[at].slots()).into_iter().zip(piece.units.clone())
        };
        let mut rows: Vec<_> = self.pieces.iter().flat_map(of_piece).collect();
        rows.sort_unstable();
        let least =
            features.iter().map(|&at| self.treatments[at].min_label_rows).max().unwrap_or(1);
        let mut runs: Vec<_> = rows.chunk_by(|a, b| a.0 == b.0).collect();
        let occurring = runs.len();
        runs.retain(|run| run.chunk_by(|a, b| a.1 == b.1).nth(least - 1).is_some());
        let listed = runs.iter().map(|run| run[0].0).collect();
        let cross = Cross::new(every.axes().to_vec(), Some(listed));
        let log_count = |run: &&[_]| (run.len() as f64 / self.copies).max(1.0).ln();
        let logs = runs.iter().map(|run| run.len() as f64 * log_count(run));
        let mean = logs.sum::<f64>() / rows.len() as f64;
        let trend = runs.iter().map(log_count).chain([0.0]).map(|log| log - mean).collect();
        let mut candidate = Candidate::new(features, Basis::Labels { trend: Some(trend) });
        candidate.column = Some(self.encode(&cross));
        candidate.cross = Arc::new(cross).into();
        candidate.occurring = occurring;
        candidate
    }

    fn encode(&self, cross: &Cross) -> Slots {
        let of_piece = |piece: &Piece| {
            let slots = cross.encode(|feature| piece.columns[feature].slots());
            (0..slots.len()).map(move |row| slots.at(row) as u32)
        };
        Slots::Wide(self.pieces.iter().flat_map(of_piece).collect())
    }
}

impl Candidate {
    fn new(features: &[usize], basis: Basis) -> Self {
        Self {
            features: features.to_vec(),
            basis,
            cross: OnceLock::new(),
            column: None,
            census: OnceLock::new(),
            occurring: 0,
        }
    }

    fn axes(&self) -> &[Arc<AxisBasis>] {
        if let Basis::Grid(grid) = &self.basis { &grid.axes } else { &[] }
    }

    fn cross(&self) -> &Arc<Cross> {
        let axes = || self.axes().iter().map(|basis| basis.axis.clone()).collect();
        self.cross.get_or_init(|| Arc::new(Cross::new(axes(), None)))
    }

    pub fn slots(&self) -> usize {
        let every = || self.axes().iter().map(|basis| basis.axis.bands).product();
        self.cross.get().map_or_else(every, |cross| cross.slots())
    }
}

/// A stretch's cells are worked out first, because that vectorises.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn sum_by_cell(
    bands: [[&[u8]; 2]; GROUP],
    shapes: [[usize; 2]; GROUP],
    values: &[i64],
) -> [Vec<i64>; GROUP] {
    const STRETCH: usize = 256;
    let (mut sums, mut cells) =
        (shapes.map(|[rows, columns]| vec![0; rows * columns]), [[0; STRETCH]; GROUP]);
    for (start, values) in (0..).step_by(STRETCH).zip(values.chunks(STRETCH)) {
        for ((cells, [first, second]), shape) in cells.iter_mut().zip(bands).zip(shapes) {
            for (cell, (&a, &b)) in
                cells.iter_mut().zip(first[start..].iter().zip(&second[start..]))
            {
                *cell = u16::from(a) * shape[1] as u16 + u16::from(b);
            }
        }
        for (row, value) in values.iter().enumerate().take(STRETCH) {
            for (sums, cells) in sums.iter_mut().zip(&cells) {
                sums[usize::from(cells[row])] += value;
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use stumprank_data::random::uniform;

    #[test]
    fn sums_by_cell_match_a_plain_loop() {
        for rows in [0, 1, 256, 700] {
            let shapes: [[usize; 2]; GROUP] = std::array::from_fn(|at| [2 + 7 * at, 40 - at]);
            let column = |bands: usize| -> Vec<u8> {
                (0..rows).map(|row| (uniform(bands as u64, row) * bands as f64) as u8).collect()
            };
            let columns = shapes.map(|shape| shape.map(column));
            let values: Vec<i64> =
                (0..rows).map(|row| (uniform(0, row) * 99.0) as i64 - 50).collect();

            let bands = columns.each_ref().map(|pair| pair.each_ref().map(Vec::as_slice));
            let found = sum_by_cell(bands, shapes, &values);

            for ((found, [first, second]), [height, width]) in found.iter().zip(bands).zip(shapes) {
                let mut expected = vec![0; height * width];
                for (row, value) in values.iter().enumerate() {
                    expected[usize::from(first[row]) * width + usize::from(second[row])] += value;
                }
                assert_eq!(found, &expected);
            }
        }
    }
}
