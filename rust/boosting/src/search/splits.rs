//! The best way to cut one leaf in two, from its histogram.

use std::ops::Range;

use multiversion::multiversion;
use rayon::prelude::*;
use stumprank_data::binning::Shape;

use super::criterion::{Criterion, Sums};
use super::histograms::{Cell, Histogram, Panels, Scale};
use crate::tuned::PRIOR_ROWS;

/// The best of all thresholds gains about as much by chance as a split of this many labels.
const FREE_LABELS: usize = 8;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Split {
    pub feature: usize,
    /// Interval slots below this go left.
    pub cut: usize,
    /// The slots outside the intervals that go left, in ascending order.
    pub left_slots: Vec<usize>,
}

impl Split {
    #[inline]
    pub fn goes_left(&self, slot: usize) -> bool {
        (slot < self.cut) | self.left_slots.binary_search(&slot).is_ok()
    }

    /// The runs of slots that go right.
    pub fn right_runs(&self, shape: Shape) -> impl Iterator<Item = Range<usize>> {
        let starts = [self.cut].into_iter().chain(self.left_slots.iter().map(|slot| slot + 1));
        let ends = self.left_slots.iter().copied().chain([shape.slots()]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|run| !run.is_empty())
    }
}

pub(crate) struct Candidate {
    pub split: Split,
    /// Over leaving the leaf whole.
    pub gain: f64,
    pub sides: [Sums; 2],
    /// +1 if values must not fall from left to right, −1 if they must not rise, or 0.
    pub direction: f64,
}

pub(crate) struct Splitter<'a> {
    pub panels: &'a Panels<'a>,
    pub scale: Scale,
    /// By feature: +1 for increasing, −1 for decreasing, 0 for free.
    pub monotone: &'a [f64],
}

/// The best cut of one feature, with the slots outside its intervals that go left.
struct Cut {
    gain: f64,
    cut: usize,
    left: Sums,
    direction: f64,
    outside: Range<usize>,
}

#[derive(Default)]
struct Scratch {
    /// The sums below each cut that changes them, and those cuts.
    below: Vec<Cell>,
    cuts: Vec<usize>,
    gains: Vec<f64>,
    /// The slots outside the intervals that hold rows, by ascending mean slope.
    outside: Vec<(f64, usize, Cell)>,
}

impl Splitter<'_> {
    /// Of equal gains, the first feature's wins.
    pub fn best(
        &self,
        histogram: &Histogram,
        features: &[usize],
        criterion: &Criterion,
    ) -> Option<Candidate> {
        let total = self.scale.sums(self.panels.total(histogram));
        let search = |scratch: &mut Scratch, feature: usize| {
            self.best_cut(self.panels.cells(histogram, feature), feature, total, criterion, scratch)
        };
        let gains =
            features.par_iter().with_min_len(16).map_init(Scratch::default, |scratch, &feature| {
                search(scratch, feature).map(|cut| (feature, cut.gain))
            });
        let (feature, _) =
            gains.flatten_iter().reduce_with(|a, b| if b.1 > a.1 { b } else { a })?;

        let mut scratch = Scratch::default();
        let best = search(&mut scratch, feature)?;
        let (shape, sides) = (self.panels.binned.shapes[feature], [best.left, total - best.left]);
        let mut left_slots: Vec<_> =
            scratch.outside[best.outside].iter().map(|slot| slot.1).collect();
        // Values that the leaf has never seen follow the greater part of its rows.
        if sides[0].rows > sides[1].rows {
            let cells = self.panels.cells(histogram, feature);
            left_slots
                .extend((shape.intervals..cells.len()).filter(|&slot| cells[slot].is_empty()));
        }
        left_slots.sort_unstable();
        let gain = best.gain - criterion.gain(total, criterion.value(total));
        let split = Split { feature, cut: best.cut, left_slots };
        Some(Candidate { split, gain, sides, direction: best.direction })
    }

    /// Whatever the cut, the best set of outside slots to send left is at one end of their order
    /// (Fisher, 1958, "On grouping for maximum homogeneity").
    fn best_cut(
        &self,
        cells: &[Cell],
        feature: usize,
        total: Sums,
        criterion: &Criterion,
        scratch: &mut Scratch,
    ) -> Option<Cut> {
        let intervals = self.panels.binned.shapes[feature].intervals;
        scratch.accumulate(&cells[..intervals]);
        scratch.order_outside(cells, intervals, total, self.scale);
        let (count, last) = (scratch.outside.len(), scratch.below.len() - 1);
        let mut best: Option<Cut> = None;
        let mut consider =
            |outside: Range<usize>, extra: Cell, cuts: Range<usize>, direction: f64| {
                let below = &scratch.below[cuts.clone()];
                let scan =
                    Scan { criterion: *criterion, scale: self.scale, extra, total, direction };
                let least = best.as_ref().map_or(f64::NEG_INFINITY, |best| best.gain);
                if let Some((at, gain)) = scan_cuts(&scan, below, least, &mut scratch.gains) {
                    let (left, cut) = (scan.left(below[at]), scratch.cuts[cuts.start + at]);
                    best = Some(Cut { gain, cut, left, direction, outside });
                }
            };
        let (mut first, mut rest) = (Cell::default(), Cell::default());
        scratch.outside.iter().for_each(|slot| rest += slot.2);
        for end in 0..=count {
            if end > 0 {
                first += scratch.outside[end - 1].2;
                rest -= scratch.outside[end - 1].2;
                // With every interval on one side, no order among them is at stake.
                consider(0..end, first, 0..1, 0.0);
            }
            if 0 < end && end < count && last > 0 {
                consider(end..count, rest, 0..1, 0.0);
                consider(end..count, rest, 1..last, self.monotone[feature]);
            }
            if last > 1 {
                consider(0..end, first, 1..last, self.monotone[feature]);
            }
        }
        // Sorting labels by their slopes finds a gain in noise, and the more the more labels there
        // are. So each one beyond what a threshold offers pays for its freedom, as in Akaike's rule.
        let by_chance = criterion.chance_gain * count.saturating_sub(FREE_LABELS) as f64;
        best.map(|best| Cut { gain: best.gain - by_chance, ..best })
    }
}

impl Scratch {
    fn accumulate(&mut self, intervals: &[Cell]) {
        self.below.resize(intervals.len() + 2, Cell::default());
        self.cuts.resize(intervals.len() + 2, 0);
        let (below, cuts) = (&mut self.below[..], &mut self.cuts[..]);
        let (mut sum, mut len) = (Cell::default(), 1);
        for (slot, &cell) in intervals.iter().enumerate() {
            sum += cell;
            (below[len], cuts[len]) = (sum, slot + 1);
            len += usize::from(!cell.is_empty());
        }
        self.below.truncate(len);
    }

    fn order_outside(&mut self, cells: &[Cell], intervals: usize, total: Sums, scale: Scale) {
        let prior = PRIOR_ROWS / total.rows;
        self.outside.clear();
        for slot in (intervals..cells.len()).filter(|&slot| !cells[slot].is_empty()) {
            let own = scale.sums(cells[slot]);
            let mean =
                (own.slope + prior * total.slope) / (own.curvature + prior * total.curvature);
            self.outside.push((mean, slot, cells[slot]));
        }
        self.outside.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
}

struct Scan {
    criterion: Criterion,
    scale: Scale,
    /// The outside slots that go left.
    extra: Cell,
    total: Sums,
    direction: f64,
}

impl Scan {
    #[inline(always)]
    fn left(&self, mut below: Cell) -> Sums {
        below += self.extra;
        self.scale.sums(below)
    }
}

/// The first of the best allowed cuts and its gain, if that is above `least`.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn scan_cuts(
    scan: &Scan,
    below: &[Cell],
    least: f64,
    gains: &mut Vec<f64>,
) -> Option<(usize, f64)> {
    let criterion = &scan.criterion;
    gains.clear();
    gains.resize(below.len().next_multiple_of(8), f64::NEG_INFINITY);
    for (gain, &below) in gains.iter_mut().zip(below) {
        let left = scan.left(below);
        let right = scan.total - left;
        let values = [criterion.value(left), criterion.value(right)];
        let allowed = (left.rows >= criterion.min_rows)
            & (right.rows >= criterion.min_rows)
            & (scan.direction * (values[1] - values[0]) >= 0.0);
        let both = criterion.gain(left, values[0]) + criterion.gain(right, values[1]);
        *gain = if allowed { both } else { f64::NEG_INFINITY };
    }
    let mut lanes = [least; 8];
    for group in gains.as_chunks::<8>().0 {
        for (most, &gain) in lanes.iter_mut().zip(group) {
            *most = if gain > *most { gain } else { *most };
        }
    }
    let most = lanes.into_iter().fold(least, f64::max);
    let at = gains.iter().position(|&gain| gain == most).filter(|_| most > least)?;
    Some((at, most))
}
