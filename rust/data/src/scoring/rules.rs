//! Scoring many rules at once, on bit sets over a tile of rows.
//!
//! A feature's slots that no condition tells apart form a class. One pass over a tile gives the
//! rows below each class, and a condition's rows are the exclusive or of those sets at the classes
//! where it turns on or off. So a row costs one step a feature, not one a condition.

use std::array::from_fn;

use multiversion::multiversion;

use crate::slots::{Slot, Slots};
use crate::with_slots;

const TILE_ROWS: usize = 512;
/// Rows whose scores stay in registers while every rule is added.
const HELD_ROWS: usize = 32;

/// A bit for each row of a tile.
type RowSet = [u8; TILE_ROWS / 8];

/// Each bit of a byte, spread over a word.
static SPREAD: [[u64; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        table[at / 8][at % 8] = (((at / 8) >> (at % 8)) as u64 & 1).wrapping_neg();
        at += 1;
    }
    table
};

/// A value for the rows that meet every condition.
#[derive(Debug, Clone)]
pub struct Rule {
    /// A feature, and whether each of its slots is inside.
    pub conditions: Vec<(usize, Vec<bool>)>,
    pub value: f64,
}

/// What the rules ask of one feature.
struct Tests {
    feature: usize,
    class_of_slot: Vec<u32>,
    classes: usize,
    /// A rule, and the classes at which its condition turns on or off, counting from the last.
    turns: Vec<(usize, Vec<u32>)>,
}

impl Tests {
    fn new(feature: usize, conditions: &[(usize, &[bool])]) -> Self {
        let mut class_of_slot = vec![0; conditions[0].1.len()];
        let mut classes = 1;
        for (_, inside) in conditions {
            let mut split = vec![[None; 2]; std::mem::take(&mut classes)];
            for (class, &is_inside) in class_of_slot.iter_mut().zip(*inside) {
                *class = *split[*class as usize][usize::from(is_inside)].get_or_insert_with(|| {
                    classes += 1;
                    classes as u32 - 1
                });
            }
        }
        let turns = |&(rule, inside): &(usize, &[bool])| {
            let mut by_class = vec![false; classes + 1];
            class_of_slot.iter().zip(inside).for_each(|(&at, &is)| by_class[at as usize] = is);
            let turns = (0..classes).filter(|&class| by_class[class] != by_class[class + 1]);
            (rule, turns.map(|class| class as u32).collect())
        };
        let turns = conditions.iter().map(turns).collect();
        Self { feature, class_of_slot, classes, turns }
    }
}

pub struct Rules {
    rules: Vec<Rule>,
    tests: Vec<Tests>,
    values: Vec<f64>,
}

impl Rules {
    /// All conditions on one feature must have the same number of slots.
    pub fn new(rules: Vec<Rule>) -> Self {
        let mut conditions = Vec::new();
        for (at, rule) in rules.iter().enumerate() {
            conditions.extend(rule.conditions.iter().map(|(j, inside)| (*j, (at, &inside[..]))));
        }
        conditions.sort_by_key(|&(feature, _)| feature);
        let tests = conditions.chunk_by(|a, b| a.0 == b.0).map(|own| {
            Tests::new(own[0].0, &own.iter().map(|&(_, condition)| condition).collect::<Vec<_>>())
        });
        let (tests, values) = (tests.collect(), rules.iter().map(|rule| rule.value).collect());
        Self { rules, tests, values }
    }

    pub fn features(&self) -> impl Iterator<Item = usize> {
        self.tests.iter().map(|tests| tests.feature)
    }

    /// Adds to each row's score the value of each rule that it meets, in the rules' order.
    pub fn add(&self, columns: &[Slots], scores: &mut [f64]) {
        let Some(classes) = self.tests.iter().map(|tests| tests.classes).max() else { return };
        let mut up_to = vec![[0; _]; classes];
        let mut inside = vec![[0; _]; self.values.len()];
        for (tile, scores) in scores.chunks_mut(TILE_ROWS).enumerate() {
            let rows = tile * TILE_ROWS..tile * TILE_ROWS + scores.len();
            inside.fill([u8::MAX; _]);
            for tests in &self.tests {
                let up_to: &mut [RowSet] = &mut up_to[..tests.classes];
                up_to.fill([0; _]);
                with_slots!(&columns[tests.feature], slots => {
                    for (row, slot) in slots[rows.clone()].iter().enumerate() {
                        up_to[tests.class_of_slot[slot.index()] as usize][row / 8] |= 1 << (row % 8);
                    }
                });
                narrow(up_to, &tests.turns, &mut inside);
            }
            add_inside(&inside, &self.values, scores);
        }
    }

    /// As [`Self::add`], for one row, given its slot in each feature.
    pub fn add_to_one(&self, slots: &[u32], score: f64) -> f64 {
        let holds = |(feature, inside): &(usize, Vec<bool>)| inside[slots[*feature] as usize];
        let met = self.rules.iter().filter(|rule| rule.conditions.iter().all(holds));
        met.fold(score, |score, rule| score + rule.value)
    }
}

/// Keeps in each rule the rows that meet its condition. `up_to` starts as each class's own rows.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn narrow(up_to: &mut [RowSet], turns: &[(usize, Vec<u32>)], inside: &mut [RowSet]) {
    let mut seen: RowSet = [0; _];
    for own in up_to.iter_mut() {
        seen.iter_mut().zip(&*own).for_each(|(seen, own)| *seen |= own);
        *own = seen;
    }
    for (rule, turns) in turns {
        let mut met: RowSet = [0; _];
        for &class in turns {
            met.iter_mut().zip(&up_to[class as usize]).for_each(|(met, rows)| *met ^= rows);
        }
        inside[*rule].iter_mut().zip(met).for_each(|(inside, met)| *inside &= met);
    }
}

fn add_inside(inside: &[RowSet], values: &[f64], scores: &mut [f64]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512dq")
        && let Ok(tile) = scores.try_into()
    {
        // SAFETY: the processor has AVX-512DQ, and so the foundation too.
        return unsafe { add_under_masks(inside, values, tile) };
    }
    add_spread(inside, values, scores);
}

/// A byte of a row set is the mask of one addition to eight rows.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512dq")]
fn add_under_masks(inside: &[RowSet], values: &[f64], scores: &mut [f64; TILE_ROWS]) {
    use std::arch::x86_64::{__m512d, _mm512_mask_add_pd, _mm512_set1_pd};
    use std::mem::transmute;

    for (at, scores) in scores.as_chunks_mut::<128>().0.iter_mut().enumerate() {
        // SAFETY: both are 1,024 bytes, and any bits are valid in either.
        let mut held = unsafe { transmute::<[f64; 128], [__m512d; 16]>(*scores) };
        for (rows, &value) in inside.iter().zip(values) {
            for (sum, &mask) in held.iter_mut().zip(&rows.as_chunks::<16>().0[at]) {
                *sum = _mm512_mask_add_pd(*sum, mask, *sum, _mm512_set1_pd(value));
            }
        }
        // SAFETY: as above.
        *scores = unsafe { transmute::<[__m512d; 16], [f64; 128]>(held) };
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn add_spread(inside: &[RowSet], values: &[f64], scores: &mut [f64]) {
    for (at, scores) in (0..TILE_ROWS / HELD_ROWS).zip(scores.chunks_mut(HELD_ROWS)) {
        let mut held: [f64; HELD_ROWS] = from_fn(|row| scores.get(row).copied().unwrap_or(0.0));
        for (rows, value) in inside.iter().zip(values) {
            for byte in 0..HELD_ROWS / 8 {
                let masks = &SPREAD[usize::from(rows[at * (HELD_ROWS / 8) + byte])];
                for bit in 0..8 {
                    held[byte * 8 + bit] += f64::from_bits(value.to_bits() & masks[bit]);
                }
            }
        }
        let len = scores.len();
        scores.copy_from_slice(&held[..len]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{bits, uniform};

    #[test]
    fn tiles_match_each_row_alone() {
        let sizes = [2, 7, 256, 1000];
        for (rows, count) in [(1, 1), (33, 5), (512, 70), (1301, 300)] {
            let slot = |j: usize, row: usize| (bits(j as u64, row as u64) % sizes[j]) as u32;
            let column = |j: usize| match sizes[j] {
                ..=256 => Slots::Bytes((0..rows).map(|row| slot(j, row) as u8).collect()),
                _ => Slots::Wide((0..rows).map(|row| slot(j, row)).collect()),
            };
            let rule = |at: u64| {
                let condition = |k: u64| {
                    let (j, seed) = (((at + k) % 4) as usize, 10 + at * 3 + k);
                    let [a, b] = [0, 1].map(|end| bits(seed, end) % (sizes[j] + 1));
                    let inside = |slot: u64| match seed % 4 {
                        0 => slot < a,
                        1 => (slot >= a) != (slot >= b),
                        2 => slot >= a || slot == b,
                        _ => uniform(seed, slot) < 0.6,
                    };
                    (j, (0..sizes[j]).map(inside).collect())
                };
                let conditions = (0..2 + at % 2).map(condition).collect();
                Rule { conditions, value: uniform(7, at) - 0.5 }
            };
            let rules = Rules::new((0..count).map(rule).collect());
            let start = |row: usize| uniform(8, row as u64);
            let mut scores: Vec<f64> = (0..rows).map(start).collect();
            rules.add(&[0, 1, 2, 3].map(column), &mut scores);
            for (row, score) in scores.into_iter().enumerate() {
                let slots = [0, 1, 2, 3].map(|j| slot(j, row));
                assert_eq!(score, rules.add_to_one(&slots, start(row)));
            }
        }
    }
}
