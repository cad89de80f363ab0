//! How alike features are, on the rows of the curvature sample.

use nalgebra::DMatrix;
use rayon::prelude::*;
use stumprank_data::slots::add_values;
use stumprank_stats::math::dot;

use crate::newton::solver::Solver;
use crate::passes::Piece;
use crate::terms::census::TermCensus;

/// A table of one feature, with a mean of zero and a length of one on the sample.
pub struct Profile<'a> {
    sample: &'a [Piece],
    feature: usize,
    by_slot: Vec<f64>,
    /// The length that it had.
    pub length: f64,
}

impl<'a> Profile<'a> {
    /// `None` if it is the same on all rows.
    pub fn new(solver: &'a Solver<'_>, feature: usize, by_slot: &[f64]) -> Option<Self> {
        let (sample, mut weights) = (&*solver.at.sample, vec![0.0; by_slot.len()]);
        for piece in sample {
            for (row, curvature) in piece.curvatures.iter().enumerate() {
                weights[piece.columns[feature].at(row)] += curvature;
            }
        }
        let total: f64 = weights.iter().sum();
        let mean = dot(&weights, by_slot) / total;
        let squares: f64 = weights.iter().zip(by_slot).map(|(w, x)| w * (x - mean).powi(2)).sum();
        let length = squares.sqrt();
        let by_slot = by_slot.iter().map(|value| (value - mean) / length).collect();
        (squares > 1e-20 * total).then_some(Self { sample, feature, by_slot, length })
    }

    /// Of the ranks of its intervals. With fewer than two, the slots are ranked by their outcomes,
    /// so that the labels' names do not matter.
    pub fn of_ranks(solver: &'a Solver<'_>, feature: usize) -> Option<Self> {
        let TermCensus { shape, weights, outcomes, .. } = &*solver.layout.blocks[feature].census;
        let mut slots: Vec<usize> = (0..shape.intervals).collect();
        if slots.len() < 2 {
            let rate = |slot: usize| outcomes[slot] / weights[slot];
            slots = (0..shape.slots()).filter(|&slot| weights[slot] > 0.0).collect();
            slots.sort_by(|&a, &b| rate(a).total_cmp(&rate(b)));
        }
        let total: f64 = slots.iter().map(|&slot| weights[slot]).sum();
        let (mut ranks, mut below) = (vec![0.5; shape.slots()], 0.0);
        for slot in slots {
            ranks[slot] = (below + weights[slot] / 2.0) / total;
            below += weights[slot];
        }
        Self::new(solver, feature, &ranks)
    }

    /// Whether the size of their correlation is at least `least`. Most pairs fail within a few rows.
    pub fn is_like(&self, other: &Self, least: f64) -> bool {
        let mut distances = [0.0; 2];
        self.sample.iter().all(|piece| {
            let [own, others] = [self, other].map(|each| &piece.columns[each.feature]);
            piece.curvatures.iter().enumerate().all(|(row, curvature)| {
                let (a, b) = (self.by_slot[own.at(row)], other.by_slot[others.at(row)]);
                distances[0] += curvature * (a - b).powi(2);
                distances[1] += curvature * (a + b).powi(2);
                distances[0].min(distances[1]) <= 2.0 * (1.0 - least)
            })
        })
    }
}

pub fn correlations(profiles: &[&Profile<'_>]) -> DMatrix<f64> {
    let mut sums = DMatrix::zeros(profiles.len(), profiles.len());
    for piece in profiles.first().map_or(&[][..], |first| first.sample) {
        let column = |profile: &&Profile<'_>| {
            let (mut values, table) = (vec![0.0; piece.curvatures.len()], &profile.by_slot[..]);
            add_values([(piece.columns[profile.feature].slots(), table)].into_iter(), &mut values);
            values.iter_mut().zip(&piece.curvatures).for_each(|(value, h)| *value *= h.sqrt());
            values
        };
        let columns: Vec<Vec<f64>> = profiles.par_iter().map(column).collect();
        let row = |at: usize| columns[..=at].iter().map(|other| dot(&columns[at], other)).collect();
        let rows: Vec<Vec<f64>> = (0..columns.len()).into_par_iter().map(row).collect();
        sums += DMatrix::from_fn(rows.len(), rows.len(), |a, b| rows[a.max(b)][a.min(b)]);
    }
    sums
}
