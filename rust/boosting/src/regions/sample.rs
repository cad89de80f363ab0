//! The rows on which a region is searched, and the best threshold along any order of them.

use rayon::prelude::*;
use stumprank_data::Monitor;
use stumprank_data::random::{bits, uniform};

use super::{Bound, Points};
use crate::search::criterion::{Criterion, Sums};
use crate::stagewise::Gradient;
use crate::tuned::SAMPLE_ROWS;

pub(super) struct Sample<'a> {
    pub points: Points,
    /// Scaled up to stand for the rows that were not drawn.
    pub rows: Vec<Sums>,
    total: Sums,
    criterion: Criterion,
    seed: u64,
    pub monitor: &'a Monitor,
}

impl<'a> Sample<'a> {
    /// Draws rows systematically, with chances in proportion to their slope and curvature.
    pub fn draw(
        points: &Points,
        gradient: &Gradient,
        criterion: Criterion,
        seed: u64,
        monitor: &'a Monitor,
    ) -> Self {
        let takes_all = gradient.rows.len() <= SAMPLE_ROWS;
        let rate = SAMPLE_ROWS as f64 / (gradient.magnitude + gradient.curvature);
        let (mut drawn, mut rows, mut position) = (Vec::new(), Vec::new(), uniform(seed, 0));
        for (row, &[slope, curvature]) in gradient.rows.iter().enumerate() {
            let size = slope.abs() + curvature;
            let chance = if takes_all { f64::from(size > 0.0) } else { (size * rate).min(1.0) };
            position += chance;
            if position >= 1.0 {
                position -= 1.0;
                drawn.push(row);
                let copies = 1.0 / chance;
                rows.push(Sums {
                    slope: slope * copies,
                    curvature: curvature * copies,
                    rows: copies,
                });
            }
        }
        let take = |axis: &Vec<f64>| drawn.iter().map(|&row| axis[row]).collect();
        let points = Points(points.0.par_iter().with_min_len(16).map(take).collect());
        let total = rows.iter().fold(Sums::default(), |sum, &row| sum + row);
        Self { points, rows, total, criterion, seed, monitor }
    }

    pub fn axes(&self) -> usize {
        self.points.0.len()
    }

    /// The `index`th uniform number of one of this round's streams.
    pub fn uniform(&self, stream: usize, index: usize) -> f64 {
        uniform(bits(self.seed, 1 + stream as u64), index as u64)
    }

    /// At most `count` axes, drawn afresh each round.
    pub fn some_axes(&self, count: usize) -> Vec<usize> {
        let mut axes: Vec<usize> = (0..self.axes()).collect();
        axes.sort_by_key(|&axis| bits(!self.seed, axis as u64));
        axes.truncate(count);
        axes
    }

    /// The merit of a region that holds these rows.
    pub fn gain(&self, inside: Sums) -> f64 {
        let (criterion, outside) = (&self.criterion, self.total - inside);
        if criterion.signs {
            inside.slope.abs() + outside.slope.abs()
        } else if inside.rows.min(outside.rows) < criterion.min_rows {
            f64::NEG_INFINITY
        } else {
            criterion.gain(inside, criterion.value(inside))
                + criterion.gain(outside, criterion.value(outside))
        }
    }

    pub fn sums_where(&self, is_in: &[bool]) -> Sums {
        let rows = self.rows.iter().zip(is_in).filter(|row| *row.1);
        rows.fold(Sums::default(), |sum, row| sum + *row.0)
    }

    /// The rows' slopes and curvatures for a search by least squares, and its ridge. The gain of
    /// signs is flat until a side's majority changes, so there a slope's size is its curvature.
    pub fn least_squares(&self) -> (Vec<[f64; 2]>, f64) {
        let curvature =
            |row: &Sums| if self.criterion.signs { row.slope.abs() } else { row.curvature };
        let mean = self.rows.iter().map(curvature).sum::<f64>() / self.rows.len() as f64;
        let rows = self.rows.iter().map(|row| [row.slope, curvature(row)]);
        (rows.collect(), self.criterion.ridge.max(mean))
    }

    /// The rows with their measures, by ascending measure.
    pub fn order(&self, bound: &Bound) -> Vec<(f64, usize)> {
        let measures = bound.measure(&self.points, 0..self.rows.len());
        let mut order: Vec<_> = measures.into_iter().zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        order
    }

    /// The gain and the limit of the best region made of the first of these rows.
    pub fn best_limit(&self, order: impl Iterator<Item = (f64, usize)>) -> (f64, f64) {
        let (mut best, mut inside, mut last) =
            ((f64::NEG_INFINITY, 0.0), Sums::default(), f64::NAN);
        for (measure, row) in order {
            if measure > last {
                let gain = self.gain(inside);
                if gain > best.0 {
                    best = (gain, last.midpoint(measure).max(last.next_up()));
                }
            }
            (inside, last) = (inside + self.rows[row], measure);
        }
        best
    }
}
