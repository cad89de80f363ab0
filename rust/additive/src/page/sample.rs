//! The rows on which a page learns from a larger model.
//!
//! A row's residual is its gradient under the page less that under the larger model. For the usual
//! losses the label cancels, so the choice of lines is free of its noise, and few rows are enough.

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_data::binning::BYTE_SLOTS;
use stumprank_data::histogram::BySlot;
use stumprank_data::random::uniform;
use stumprank_data::slots::Slot;
use stumprank_data::with_slots;

use super::line::Condition;
use super::menu::Ladder;
use crate::newton::problem::Problem;
use crate::passes::{Piece, Tables, Task};
use crate::tuned::holdout::ROWS_TO_CHOOSE;

/// A residual and a curvature in nats, and a number of training rows. The fourth fills a register.
pub type Sums = [f32; 4];

#[inline(always)]
pub fn plus(a: Sums, b: Sums) -> Sums {
    std::array::from_fn(|k| a[k] + b[k])
}

#[inline(always)]
pub fn minus(a: Sums, b: Sums) -> Sums {
    std::array::from_fn(|k| a[k] - b[k])
}

pub struct Sample<'a> {
    problem: Problem<'a>,
    /// For each piece of a pass: the rows that are drawn.
    drawn: Vec<Vec<usize>>,
    /// What turns each row's derivatives into nats.
    factors: Vec<f64>,
    /// The larger model's gradient, curvature and score.
    teacher: Vec<[f64; 3]>,
    /// By ladder: each row's rung.
    pub columns: Vec<Vec<u8>>,
    pub rows: Vec<Sums>,
}

impl<'a> Sample<'a> {
    /// `dispersion` is one nat in the mean risk.
    pub fn new(
        whole: &Problem<'a>,
        teacher: &Tables,
        ladders: &[Ladder],
        dispersion: f64,
    ) -> Result<Self> {
        let mut problem = whole.sampled(2.0 * ROWS_TO_CHOOSE);
        let constant = Tables { intercept: problem.baseline.constant, ..Tables::default() };
        let flat = problem.pass(Task::Rows, constant)?.sample;
        let sums = problem.pass(Task::Rows, teacher.clone())?;
        let count = flat.iter().map(|piece| piece.curvatures.len()).sum::<usize>() as f64;

        // A row counts where either model is unsure of it.
        let totals = [&flat, &sums.sample].map(|pieces| {
            pieces.iter().flat_map(|piece| &piece.curvatures).sum::<f64>().max(f64::MIN_POSITIVE)
        });
        let (mut drawn, mut chances, mut seen) = (Vec::new(), Vec::new(), 0);
        for (flat, piece) in flat.iter().zip(&sums.sample) {
            let draw = |&row: &usize| {
                let share = flat.curvatures[row] / totals[0] + piece.curvatures[row] / totals[1];
                let chance = if count <= ROWS_TO_CHOOSE {
                    1.0
                } else {
                    (ROWS_TO_CHOOSE * share / 2.0).min(1.0)
                };
                seen += 1;
                let is_drawn = uniform(0, seen) < chance;
                chances.extend(is_drawn.then_some(chance));
                is_drawn
            };
            drawn.push((0..piece.curvatures.len()).filter(draw).collect::<Vec<_>>());
        }

        let column = |ladder: &Ladder| {
            let mut rung_of_slot = vec![0; ladder.census.shape.slots()];
            ladder.slot_of_rung.iter().zip(0..=u8::MAX).for_each(|(&s, at)| rung_of_slot[s] = at);
            let pieces = sums.sample.iter().zip(&drawn);
            let slots = pieces.flat_map(|(piece, rows)| {
                rows.iter().map(|&row| piece.columns[ladder.feature].at(row))
            });
            slots.map(|slot| rung_of_slot[slot]).collect()
        };
        let stands_for = |chance: &f64| (whole.census.rows / count / chance) as f32;
        Ok(Self {
            factors: chances
                .iter()
                .map(|own| (own * sums.training.weight * dispersion).recip())
                .collect(),
            teacher: read(&sums.sample, &drawn, teacher),
            columns: ladders.par_iter().map(column).collect(),
            rows: chances.iter().map(|chance| [0.0, 0.0, stands_for(chance), 0.0]).collect(),
            problem,
            drawn,
        })
    }

    /// The training rows for each of these.
    pub fn rows_each(&self) -> f64 {
        self.problem.census.rows / self.rows.len() as f64
    }

    /// Takes the derivatives at these tables. No row's Newton step passes the larger model's score.
    pub fn move_to(&mut self, tables: &Tables) -> Result<()> {
        let pieces = self.problem.pass(Task::Rows, tables.clone())?.sample;
        let (own, ranks) = (read(&pieces, &self.drawn, tables), self.problem.ranks);
        for (row, [gradient, curvature, score]) in own.into_iter().enumerate() {
            let residual = gradient - self.teacher[row][0];
            let distance = score - self.teacher[row][2];
            // A pair's gradient depends on the other row's score too.
            let secant = if ranks || distance.abs() < 1e-6 { 0.0 } else { residual / distance };
            self.rows[row][0] = (residual * self.factors[row]) as f32;
            self.rows[row][1] = (curvature.max(secant) * self.factors[row]) as f32;
        }
        Ok(())
    }

    /// By rung, over the rows that meet `among`.
    pub fn histogram(&self, ladder: usize, among: Option<&Condition>) -> BySlot<Sums> {
        let mut sums = [[[0.0; 4]; BYTE_SLOTS]; 2];
        let (other, inside) = self.test(ladder, among);
        for ((rung, other), &row) in self.columns[ladder].iter().zip(other).zip(&self.rows) {
            let sum = &mut sums[usize::from(inside[other.index()])][rung.index()];
            *sum = plus(*sum, row);
        }
        sums[1]
    }

    /// Adds `by_rung` to the scores of the rows that meet `among`.
    pub fn shift(&mut self, ladder: usize, among: Option<&Condition>, by_rung: &BySlot<f32>) {
        let mut rows = std::mem::take(&mut self.rows);
        let (other, inside) = self.test(ladder, among);
        for ((rung, other), row) in self.columns[ladder].iter().zip(other).zip(&mut rows) {
            row[0] += row[1] * by_rung[rung.index()] * f32::from(inside[other.index()]);
        }
        self.rows = rows;
    }

    fn test(&self, ladder: usize, among: Option<&Condition>) -> (&[u8], BySlot<bool>) {
        let column = &self.columns[among.map_or(ladder, |own| own.ladder)];
        (column, among.map_or([true; BYTE_SLOTS], Condition::by_rung))
    }
}

/// The gradient, curvature and score of each row that is drawn.
fn read(pieces: &[Piece], drawn: &[Vec<usize>], tables: &Tables) -> Vec<[f64; 3]> {
    let mut found = Vec::new();
    for (piece, rows) in pieces.iter().zip(drawn) {
        let first = found.len();
        let start = |&row: &usize| [piece.gradients[row], piece.curvatures[row], tables.intercept];
        found.extend(rows.iter().map(start));
        let terms = piece.columns.iter().zip(&tables.values);
        for (column, table) in terms.filter(|(_, table)| table.iter().any(|&value| value != 0.0)) {
            with_slots!(column.slots(), slots => for (own, &row) in found[first..].iter_mut().zip(rows) {
                own[2] += table[slots[row].index()];
            });
        }
    }
    found
}
