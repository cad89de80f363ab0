//! Scoring many rules at once, on bit sets over a tile of rows.
//!
//! A feature's slots that no condition tells apart form a class. One pass over a tile gives the
//! rows below each class, and a condition's rows are the exclusive or of those sets at the classes
//! where it turns on or off. So a row costs one step a feature, not one a condition.

use std::array::from_fn;

use multiversion::multiversion;

use crate::slots::{Slot, Slots};
use crate::with_slots;

pub const MOST_CONDITIONS: usize = 3;
const TILE_ROWS: usize = 512;
/// Rules whose rows stay in the first-level cache while they are added.
const HELD_RULES: usize = 128;
/// Rows whose scores stay in registers while every rule is added.
const HELD_ROWS: usize = 32;

/// A bit for each row of a tile.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct RowSet([u8; TILE_ROWS / 8]);

const NO_ROWS: RowSet = RowSet([0; _]);

impl RowSet {
    #[inline(always)]
    fn with(mut self, other: &Self, combine: impl Fn(u8, u8) -> u8) -> Self {
        for (own, &other) in self.0.iter_mut().zip(&other.0) {
            *own = combine(*own, other);
        }
        self
    }
}

/// Each bit of a byte, spread over a word.
static SPREAD: [[u64; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        table[at / 8][at % 8] = (((at / 8) >> (at % 8)) as u64 & 1).wrapping_neg();
        at += 1;
    }
    table
};

/// A feature, and whether each of its slots is inside.
type Condition = (usize, Vec<bool>);

/// A value for the rows that meet every condition.
#[derive(Debug, Clone)]
pub struct Rule {
    pub conditions: Vec<Condition>,
    pub value: f64,
}

/// The distinct conditions on one feature.
struct Tests {
    feature: usize,
    class_of_slot: Vec<u32>,
    classes: usize,
    /// For each condition, the classes after which it turns on or off. It is off beyond the last.
    turns: Vec<Vec<u32>>,
}

impl Tests {
    fn new(conditions: &[&Condition]) -> Self {
        let (feature, first) = conditions[0];
        let (mut class_of_slot, mut classes) = (vec![0; first.len()], 1);
        for (_, inside) in conditions {
            let mut split = vec![[None; 2]; std::mem::take(&mut classes)];
            for (class, &is_inside) in class_of_slot.iter_mut().zip(inside) {
                *class = *split[*class as usize][usize::from(is_inside)].get_or_insert_with(|| {
                    classes += 1;
                    classes as u32 - 1
                });
            }
        }
        let turns = |(_, inside): &&Condition| {
            let mut by_class = vec![false; classes + 1];
            class_of_slot.iter().zip(inside).for_each(|(&at, &is)| by_class[at as usize] = is);
            let turns = (0..classes).filter(|&class| by_class[class] != by_class[class + 1]);
            turns.map(|class| class as u32).collect()
        };
        let turns = conditions.iter().map(turns).collect();
        Self { feature: *feature, class_of_slot, classes, turns }
    }

    /// Sets `up_to` to the rows of each class.
    fn sort(&self, slots: &[impl Slot], up_to: &mut [RowSet]) {
        up_to.fill(NO_ROWS);
        let mut mark = |byte: usize, slots: &[_]| {
            for (bit, &slot) in slots.iter().enumerate() {
                up_to[self.class_of_slot[Slot::index(slot)] as usize].0[byte] |= 1 << bit;
            }
        };
        let (whole, rest) = slots.as_chunks::<8>();
        (0..TILE_ROWS / 8).zip(whole).for_each(|(byte, slots)| mark(byte, slots));
        mark(whole.len(), rest);
    }
}

pub struct Rules {
    rules: Vec<Rule>,
    tests: Vec<Tests>,
    /// Each rule's conditions, by their places among those of all the tests. It may repeat one.
    places: Vec<[usize; MOST_CONDITIONS]>,
    values: Vec<f64>,
}

impl Rules {
    /// Each has from one to [`MOST_CONDITIONS`]. Those on a feature agree on its number of slots.
    pub fn new(rules: Vec<Rule>) -> Self {
        let mut distinct: Vec<&Condition> =
            rules.iter().flat_map(|rule| &rule.conditions).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let tests = distinct.chunk_by(|a, b| a.0 == b.0).map(Tests::new).collect();
        let places = |Rule { conditions, .. }: &Rule| {
            from_fn(|at| distinct.partition_point(|&own| *own < conditions[at % conditions.len()]))
        };
        let places = rules.iter().map(places).collect();
        let values = rules.iter().map(|rule| rule.value).collect();
        Self { rules, tests, places, values }
    }

    pub fn features(&self) -> impl Iterator<Item = usize> {
        self.tests.iter().map(|tests| tests.feature)
    }

    /// Adds to each row's score the value of each rule that it meets, in the rules' order.
    pub fn add(&self, columns: &[Slots], scores: &mut [f64]) {
        let Some(classes) = self.tests.iter().map(|tests| tests.classes).max() else { return };
        let (mut up_to, mut met) = (vec![NO_ROWS; classes], Vec::new());
        let mut inside = [NO_ROWS; HELD_RULES];
        for (tile, scores) in scores.chunks_mut(TILE_ROWS).enumerate() {
            let rows = tile * TILE_ROWS..tile * TILE_ROWS + scores.len();
            met.clear();
            for tests in &self.tests {
                let up_to = &mut up_to[..tests.classes];
                with_slots!(&columns[tests.feature], own => tests.sort(&own[rows.clone()], up_to));
                push_met(up_to, &tests.turns, &mut met);
            }
            for (places, values) in
                self.places.chunks(HELD_RULES).zip(self.values.chunks(HELD_RULES))
            {
                intersect(&met, places, &mut inside);
                add_inside(&inside, values, scores);
            }
        }
    }

    /// As [`Self::add`], for one row, given its slot in each feature.
    pub fn add_to_one(&self, slots: &[u32], score: f64) -> f64 {
        let holds = |(feature, inside): &Condition| inside[slots[*feature] as usize];
        let met = self.rules.iter().filter(|rule| rule.conditions.iter().all(holds));
        met.fold(score, |score, rule| score + rule.value)
    }
}

/// Appends the rows that meet each condition. `up_to` starts as each class's own rows.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn push_met(up_to: &mut [RowSet], turns: &[Vec<u32>], met: &mut Vec<RowSet>) {
    let mut seen = NO_ROWS;
    for own in up_to.iter_mut() {
        seen = seen.with(own, |a, b| a | b);
        *own = seen;
    }
    for turns in turns {
        let mut rows = NO_ROWS;
        for &class in turns {
            rows = rows.with(&up_to[class as usize], |a, b| a ^ b);
        }
        met.push(rows);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn intersect(met: &[RowSet], places: &[[usize; MOST_CONDITIONS]], inside: &mut [RowSet]) {
    for (inside, &[a, b, c]) in inside.iter_mut().zip(places) {
        *inside = met[a].with(&met[b], |a, b| a & b).with(&met[c], |a, b| a & b);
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
            for (sum, &mask) in held.iter_mut().zip(&rows.0.as_chunks::<16>().0[at]) {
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
                let masks = &SPREAD[usize::from(rows.0[at * (HELD_ROWS / 8) + byte])];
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
