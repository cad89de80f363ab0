//! Choosing rules. A few strong ones are sought first, so that no grid does a rule's work. Many
//! weak ones may follow the grids, round by round, for as long as held-out rows gain.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_data::boxes::Face;

use super::generation::{Coverage, Generator, Round};
use super::judge::{Judge, Verdict};
use super::screen::Screen;
use crate::newton::goal::Goal;
use crate::tuned::rules::{LOOSEST, ROUNDS};

pub struct Hunt<'s> {
    /// By fold, as are the rules that it has taken.
    generators: Vec<Arc<Generator<'s>>>,
    taken: Vec<Vec<Vec<Face>>>,
}

impl<'s> Hunt<'s> {
    /// Each fold has `features` of its own: another's were chosen on the rows that it holds out.
    pub fn new(
        screen: &'s Screen<'s>,
        features: &[Vec<usize>],
        goal: Goal,
        coverage: Option<Coverage>,
    ) -> Self {
        let generator = |own: &Vec<usize>| Arc::new(Generator::new(screen, own, goal, coverage));
        let first = generator(&features[0]);
        let shared = |own: &Vec<usize>| {
            let is_same = BTreeSet::from_iter(own) == BTreeSet::from_iter(&features[0]);
            if is_same { Arc::clone(&first) } else { generator(own) }
        };
        Self {
            generators: features.par_iter().map(shared).collect(),
            taken: vec![Vec::new(); features.len()],
        }
    }

    pub fn strong(&mut self, judge: &mut Judge<'_, '_>) -> Result<()> {
        self.offer(judge, [Round { number: 0, is_strong: true, variance: LOOSEST }]).map(drop)
    }

    /// Whether any were kept.
    pub fn weak(&mut self, judge: &mut Judge<'_, '_>) -> Result<bool> {
        let round = |number: u64| Round {
            number,
            is_strong: false,
            variance: LOOSEST.min(3_f64.powi(number as i32 - 1)),
        };
        self.offer(judge, (1..=ROUNDS.0).map(round))
    }

    /// Each round builds on the last, for as long as that lowered the held-out risk.
    fn offer(
        &mut self,
        judge: &mut Judge<'_, '_>,
        rounds: impl IntoIterator<Item = Round>,
    ) -> Result<bool> {
        let mut any_kept = false;
        let (mut trial, mut taken) = (judge.trial(), self.taken.clone());
        for round in rounds.into_iter() {
            let folds = trial.0.par_iter_mut().zip(&mut taken).zip(&self.generators);
            let grown = folds.map(|((solver, taken), own)| own.grow(solver, taken, round));
            if !grown.collect::<Result<Vec<bool>>>()?.contains(&true) {
                break;
            }
            let before = judge.lowest_risk;
            match judge.offer(&trial)? {
                Verdict::Kept => (self.taken, any_kept) = (taken.clone(), true),
                Verdict::Promising => continue,
                Verdict::Hopeless => break,
            }
            let nat_a_row = trial.mean(|fold| {
                let own = &fold.problem;
                fold.penalty_units().ridge * own.training_share() * own.census.rows
                    / own.baseline.copies
            });
            if round.number > 1 && before - judge.lowest_risk < ROUNDS.1 * nat_a_row {
                break;
            }
        }
        Ok(any_kept)
    }
}
