//! The tables that might join a model, and the rows on which they are weighed.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use stumprank_data::Result;
use stumprank_data::binning::Shape;
use stumprank_data::boxes::{self, MOST_BANDS, Rows};
use stumprank_data::cross::{Axis, Cross};
use stumprank_data::histogram::{Derivatives, GROUP};
use stumprank_data::slots::{Slot, Slots};
use stumprank_data::translate::translated;
use stumprank_data::with_slots;

use super::sketch;
use crate::newton::solver::Solver;
use crate::passes::{Packed, Piece, Task};
use crate::terms::axis::AxisBasis;
use crate::terms::census::TermCensus;
use crate::terms::direction::Direction;
use crate::terms::gaussian::{Basis, GridBasis};
use crate::terms::treatment::{Monotone, Role, Treatment};
use crate::tuned::grids::{BANDS, PAIRS};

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

/// The rows of the search, with those of every fold. They come in the order of the passes.
pub struct Screen<'a> {
    treatments: &'a [Treatment],
    pieces: Vec<Piece>,
    /// Where each piece starts.
    starts: Vec<usize>,
    terms: Vec<Arc<TermCensus>>,
    effects: Vec<Vec<f64>>,
    /// By feature: its axis in a pair, and each row's band.
    axes: Vec<OnceLock<(Arc<AxisBasis>, Vec<u8>)>>,
    /// The features that may interact, by the size of their main effects.
    by_strength: Vec<usize>,
    /// The copies of a typical row.
    copies: f64,
    bands: usize,
}

/// Each row's gradient and curvature, as parts of the mean risk.
pub fn derivatives(solver: &mut Solver<'_>) -> Result<(Vec<Derivatives>, Vec<Piece>)> {
    let sums = solver.problem.pass(Task::Rows, solver.layout.tables(&solver.at.point))?;
    let scale = solver.at.weight.recip();
    let rows = sums.sample.iter().flat_map(|piece| piece.gradients.iter().zip(&piece.curvatures));
    Ok((
        rows.map(|(gradient, curvature)| [gradient * scale, curvature * scale]).collect(),
        sums.sample,
    ))
}

impl<'a> Screen<'a> {
    /// `effects` are the main effects by slot.
    pub fn new(
        solver: &mut Solver<'_>,
        treatments: &'a [Treatment],
        effects: Vec<Vec<f64>>,
    ) -> Result<Self> {
        let pieces = derivatives(solver)?.1;
        let terms: Vec<_> = solver.problem.census.features.clone();
        let strength = |feature: usize| {
            let weighted = || terms[feature].weights.iter().zip(&effects[feature]);
            let mean = weighted().map(|(w, x)| w * x).sum::<f64>() / solver.problem.census.weight;
            weighted().map(|(w, x)| w * (x - mean).powi(2)).sum::<f64>()
        };
        let varies =
            |feature: usize| terms[feature].weights.iter().filter(|&&w| w > 0.0).count() > 1;
        let usable = (0..treatments.len()).filter(|&at| treatments[at].may_cross && varies(at));
        let mut ranked: Vec<(f64, usize)> = usable.map(|at| (strength(at), at)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let gain = (solver.problem.baseline.risk - solver.at.risk) / solver.penalty_units().ridge;
        let lengths = pieces.iter().map(|piece| piece.curvatures.len());
        Ok(Self {
            treatments,
            starts: lengths
                .scan(0, |end, rows| Some(std::mem::replace(end, *end + rows)))
                .collect(),
            pieces,
            axes: treatments.iter().map(|_| OnceLock::new()).collect(),
            by_strength: ranked.into_iter().map(|each| each.1).collect(),
            bands: (gain.sqrt() as usize).clamp(BANDS.0, BANDS.1),
            copies: solver.problem.baseline.copies,
            terms,
            effects,
        })
    }

    /// The pairs worth weighing against these derivatives: all, or the best of a sketch of all
    /// and then those of the strongest features.
    pub fn pairs(&self, derivatives: &[Derivatives]) -> Vec<[usize; 2]> {
        let all = &self.by_strength;
        let is_few = all.len() * all.len().saturating_sub(1) <= 2 * PAIRS;
        let mut pairs = among(if is_few { all } else { &all[..PAIRS.isqrt()] });
        if !is_few {
            let halves = |feature: usize| {
                let table: Vec<u32> = self.upper_half(feature).into_iter().map(u32::from).collect();
                self.by_row(feature, &table)
            };
            pairs.splice(..0, sketch::strongest_pairs(all, derivatives, halves, PAIRS / 2));
        }
        pairs.retain(|pair| !self.is_sparse(pair));
        pairs.iter_mut().for_each(|pair| pair.sort_unstable());
        pairs
    }

    /// The features for rules: the strongest in `fold`, with those of the first few `pairs`.
    /// Those that are strongest in all folds would owe it partly to its held-out rows.
    pub fn first_features(
        &self,
        fold: &Solver<'_>,
        pairs: &[[usize; 2]],
        most: usize,
    ) -> Vec<usize> {
        let mut is_new = vec![true; self.treatments.len()];
        let (spreads, mut strongest) =
            (fold.layout.spreads(&fold.at.point), self.by_strength.clone());
        strongest.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]).then(a.cmp(&b)));
        let (first, later) = strongest.split_at(strongest.len().min(most / 4));
        let best = pairs.as_flattened().iter().take(most / 4);
        let all = first.iter().chain(best).chain(later).copied();
        all.filter(|&at| std::mem::take(&mut is_new[at])).take(most).collect()
    }

    /// A feature as an axis of boxes, with each slot's band and each row's. `None` if its shape
    /// turns, since a rule cannot know where, or if it has too many codes.
    pub fn box_axis(&self, feature: usize) -> Option<(boxes::Axis, &Axis, &[u8])> {
        let TermCensus { shape, weights, .. } = &*self.terms[feature];
        let trend = match self.treatments[feature].monotone {
            Monotone::Given(Direction::Free) | Monotone::WhereSupported => 0,
            Monotone::Given(Direction::Up) => 1,
            Monotone::Given(Direction::Down) => -1,
            Monotone::Auto => {
                let upper = self.upper_half(feature);
                let mean = |side: bool| {
                    let slots = (0..shape.intervals).filter(|&slot| upper[slot] == side);
                    let sum: f64 =
                        slots.clone().map(|at| weights[at] * self.effects[feature][at]).sum();
                    sum / slots.map(|at| weights[at]).sum::<f64>()
                };
                if mean(true) < mean(false) { -1 } else { 1 }
            }
            _ => return None,
        };
        let (basis, bands) = self.axis(feature);
        let kind = boxes::Axis { ordered: basis.ordered, bands: basis.axis.bands, trend };
        (kind.bands <= MOST_BANDS).then_some((kind, &basis.axis, bands))
    }

    /// Whether these rows hold so many independent ones that a model may tell of them.
    pub fn are_enough_to_store(&self, rows: &Rows) -> bool {
        let least =
            self.treatments.iter().map(|treatment| treatment.min_label_rows).max().unwrap_or(1);
        let mut seen = BTreeSet::new();
        rows.iter().any(|row| {
            let piece = self.starts.partition_point(|&start| start <= row) - 1;
            seen.insert(self.pieces[piece].units[row - self.starts[piece]]) && seen.len() >= least
        })
    }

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

    /// The features with many labels.
    pub fn with_many_labels(&self) -> Vec<usize> {
        self.by_strength
            .iter()
            .copied()
            .filter(|&at| self.treatments[at].role == Role::ManyLabels)
            .collect()
    }

    /// The features with at least so many intervals, whose shape and bins the user has left free.
    pub fn with_free_intervals(&self, least: usize) -> Vec<usize> {
        let is_free = |&at: &usize| {
            let Treatment { monotone, fixed, max_levels, .. } = self.treatments[at];
            let is_fine = self.terms[at].shape.intervals >= least;
            is_fine
                && monotone == Monotone::Given(Direction::Free)
                && !fixed
                && max_levels.is_none()
        };
        self.by_strength.iter().copied().filter(is_free).collect()
    }

    /// The width of a table of two features' own slots, and the rows in each of its cells.
    pub fn fine_counts(&self, [a, b]: [usize; 2]) -> (usize, Vec<f64>) {
        let [height, width] = [a, b].map(|at| self.terms[at].shape.slots());
        let mut counts = vec![0.0; height * width];
        for Piece { columns, .. } in &self.pieces {
            for row in 0..columns[a].len() {
                counts[columns[a].at(row) * width + columns[b].at(row)] += 1.0;
            }
        }
        (width, counts)
    }

    fn is_sparse(&self, features: &[usize]) -> bool {
        features.len() == 2
            && features.iter().all(|&at| self.treatments[at].role == Role::ManyLabels)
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

    fn new_axis(&self, feature: usize, bands: usize) -> AxisBasis {
        let categorical = self.treatments[feature].categorical;
        AxisBasis::new(feature, &self.terms[feature], categorical, &self.effects[feature], bands)
    }

    /// Two halves of a feature's slots: by weight if it is ordered, and otherwise by turns.
    fn upper_half(&self, feature: usize) -> Vec<bool> {
        let TermCensus { shape, weights, .. } = &*self.terms[feature];
        let (inside, outside) = weights.split_at(shape.intervals);
        let (half, mut below) = (inside.iter().sum::<f64>() / 2.0, 0.0);
        let mut upper: Vec<bool> = inside
            .iter()
            .map(|weight| {
                below += weight;
                below - weight / 2.0 > half
            })
            .collect();
        // Each other slot joins the lighter side.
        let mut lead: f64 =
            inside.iter().zip(&upper).map(|(w, &is)| if is { *w } else { -w }).sum();
        for weight in outside {
            upper.push(lead < 0.0);
            lead += if lead < 0.0 { *weight } else { -weight };
        }
        upper
    }

    /// Each row's byte in a table of a feature's slots. A sparse column stays sparse.
    fn by_row(&self, feature: usize, table: &[u32]) -> Vec<u8> {
        let of_piece = |piece: &Piece| translated(&piece.columns[feature].transient_slots(), table);
        self.pieces.iter().map(of_piece).collect::<Vec<_>>().concat()
    }

    fn axis(&self, feature: usize) -> &(Arc<AxisBasis>, Vec<u8>) {
        self.axes[feature].get_or_init(|| {
            let basis = self.new_axis(feature, self.bands);
            let bands = self.by_row(feature, &basis.axis.band_of_slot);
            (Arc::new(basis), bands)
        })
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

pub fn among(features: &[usize]) -> Vec<[usize; 2]> {
    let later = features.iter().enumerate();
    later.flat_map(|(at, &a)| features[at + 1..].iter().map(move |&b| [a, b])).collect()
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
