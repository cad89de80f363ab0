//! The rows on which interactions are sought, and the features that may take part.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use stumprank_data::Result;
use stumprank_data::boxes::{self, MOST_BANDS, Rows};
use stumprank_data::cross::Axis;
use stumprank_data::histogram::Derivatives;
use stumprank_data::translate::translated;

use super::sketch;
use crate::newton::solver::Solver;
use crate::passes::{Piece, Task};
use crate::terms::axis::AxisBasis;
use crate::terms::census::TermCensus;
use crate::terms::direction::Direction;
use crate::terms::treatment::{Monotone, Role, Treatment};
use crate::tuned::grids::{BANDS, PAIRS};

/// The rows of the search, with those of every fold. They come in the order of the passes.
pub struct Screen<'a> {
    pub treatments: &'a [Treatment],
    pub pieces: Vec<Piece>,
    /// Where each piece starts.
    starts: Vec<usize>,
    pub terms: Vec<Arc<TermCensus>>,
    effects: Vec<Vec<f64>>,
    /// By feature: its axis in a pair, and each row's band.
    axes: Vec<OnceLock<(Arc<AxisBasis>, Vec<u8>)>>,
    /// The features that may interact, by the size of their main effects.
    by_strength: Vec<usize>,
    /// The copies of a typical row.
    pub copies: f64,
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

    pub fn is_sparse(&self, features: &[usize]) -> bool {
        features.len() == 2
            && features.iter().all(|&at| self.treatments[at].role == Role::ManyLabels)
    }

    pub fn new_axis(&self, feature: usize, bands: usize) -> AxisBasis {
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

    pub fn axis(&self, feature: usize) -> &(Arc<AxisBasis>, Vec<u8>) {
        self.axes[feature].get_or_init(|| {
            let basis = self.new_axis(feature, self.bands);
            let bands = self.by_row(feature, &basis.axis.band_of_slot);
            (Arc::new(basis), bands)
        })
    }
}

pub fn among(features: &[usize]) -> Vec<[usize; 2]> {
    let later = features.iter().enumerate();
    later.flat_map(|(at, &a)| features[at + 1..].iter().map(move |&b| [a, b])).collect()
}
