//! The sort under every statistic: one partition into cache-sized buckets, then radix passes.

use std::slice::IterMut;

use bytemuck::Zeroable;
use rayon::prelude::*;

/// A row's key with what travels along. Packed, because the sort is bound by memory traffic.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed)]
pub struct Keyed<T> {
    pub key: u64,
    pub item: T,
}

pub trait Item: Copy + Zeroable + Send + Sync {}
impl<T: Copy + Zeroable + Send + Sync> Item for T {}

/// Below this, a comparison sort beats clearing the radix counters.
const RADIX_ROWS: usize = 512;
const DIGIT_BITS: u32 = 11;
const DIGITS: usize = 1 << DIGIT_BITS;
/// A bucket of this size and its scratch copy stay in the second-level cache.
const BUCKET_ROWS: usize = 1 << 15;
const MAX_BUCKETS: usize = 1 << 11;
const SAMPLES_PER_BUCKET: usize = 16;
const MAX_CELL_BITS: u32 = 18;
const MAX_BLOCKS: usize = 32;

/// A key that rises as the score falls. Both zeros share one, and NaN lies beyond the infinities.
#[inline]
pub fn descending_key(score: f64) -> u64 {
    flip((score + 0.0).to_bits())
}

#[inline]
pub fn score_of(key: u64) -> f64 {
    f64::from_bits(flip(key))
}

#[inline]
fn flip(bits: u64) -> u64 {
    bits ^ (!((bits as i64) >> 63) as u64 >> 1)
}

/// Whether sorted rows hold a NaN, which can only be at an end.
pub fn has_nan<T: Item>(sorted: &[Keyed<T>]) -> bool {
    [sorted.first(), sorted.last()].into_iter().flatten().any(|row| score_of(row.key).is_nan())
}

/// `item(row)` for every row, from the highest score down. Tied rows keep their order.
pub fn by_score<T: Item>(scores: &[f64], item: impl Fn(usize) -> T + Sync) -> Vec<Keyed<T>> {
    by_value(scores, |&score| score, |row, _| item(row))
}

/// The same for any `source` whose elements have a `value`.
pub fn by_value<S: Sync, T: Item>(
    source: &[S],
    value: impl Fn(&S) -> f64 + Sync,
    item: impl Fn(usize, &S) -> T + Sync,
) -> Vec<Keyed<T>> {
    let key = |element: &S| descending_key(value(element));
    let keyed = |(row, element)| Keyed { key: key(element), item: item(row, element) };
    if source.len() < 4 * BUCKET_ROWS {
        let mut rows: Vec<_> = source.iter().enumerate().map(keyed).collect();
        sort_bucket(&mut rows, &mut Vec::new());
        return rows;
    }
    let buckets = Buckets::sampled(source, key);
    let block_rows = source.len().div_ceil(MAX_BLOCKS);
    let blocks = source.par_chunks(block_rows);
    let counts: Vec<_> = blocks.clone().map(|block| buckets.count(block.iter().map(key))).collect();

    let mut rows = bytemuck::zeroed_vec(source.len());
    let slots = block_slots(&mut rows, &counts);
    blocks.zip(slots).enumerate().for_each(|(index, (block, mut slots))| {
        buckets.deal((index * block_rows..).zip(block).map(keyed), &mut slots);
    });

    let mut rest = rows.as_mut_slice();
    let parts: Vec<_> = (0..buckets.len)
        .filter_map(|bucket| rest.split_off_mut(..counts.iter().map(|block| block[bucket]).sum()))
        .collect();
    parts.into_par_iter().for_each_init(Vec::new, |scratch, part| sort_bucket(part, scratch));
    rows
}

/// For each block of input and each bucket, the places that the block's rows will fill.
fn block_slots<'a, R>(mut rows: &'a mut [R], counts: &[Vec<usize>]) -> Vec<Vec<IterMut<'a, R>>> {
    let mut slots: Vec<_> = counts.iter().map(|block| Vec::with_capacity(block.len())).collect();
    for bucket in 0..counts[0].len() {
        for (slots, block) in slots.iter_mut().zip(counts) {
            slots.push(rows.split_off_mut(..block[bucket]).unwrap_or_default().iter_mut());
        }
    }
    slots
}

/// A rising map from keys to buckets of about equal size, through a table of equal cells.
struct Buckets {
    low: u64,
    shift: u32,
    of_cell: Vec<u16>,
    len: usize,
}

impl Buckets {
    fn sampled<S>(source: &[S], key: impl Fn(&S) -> u64) -> Self {
        let wanted = (source.len() / BUCKET_ROWS).min(MAX_BUCKETS);
        // An odd stride does not fall in step with data that repeats in powers of two or ten.
        let stride = (source.len() / (wanted * SAMPLES_PER_BUCKET)) | 1;
        let mut sample: Vec<_> = source.iter().step_by(stride).map(key).collect();
        sample.sort_unstable();
        let mut cuts: Vec<_> = sample.into_iter().step_by(SAMPLES_PER_BUCKET).skip(1).collect();
        cuts.dedup();

        // The widest cells that keep most cuts apart, because a small table stays in the cache.
        let mut gaps: Vec<_> = cuts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        gaps.sort_unstable();
        let narrow = gaps.get(gaps.len() / 8).map_or(0, |gap| gap.ilog2());
        let (low, high) = (cuts[0], cuts[cuts.len() - 1]);
        let shift = bit_length(high - low).saturating_sub(MAX_CELL_BITS).max(narrow);

        let mut of_cell = Vec::new();
        for (bucket, cut) in (0..).zip(&cuts) {
            of_cell.resize(((cut - low) >> shift) as usize + 1, bucket);
        }
        of_cell.push(cuts.len() as u16);
        Self { low, shift, of_cell, len: cuts.len() + 1 }
    }

    /// The map, holding its fields by value so that stores in a loop do not make it reload them.
    #[inline]
    fn map(&self) -> impl Fn(u64) -> usize {
        let (low, shift, of_cell) = (self.low, self.shift, self.of_cell.as_slice());
        let last = of_cell.len() - 1;
        move |key| usize::from(of_cell[((key.saturating_sub(low) >> shift) as usize).min(last)])
    }

    fn count(&self, keys: impl Iterator<Item = u64>) -> Vec<usize> {
        let (bucket, mut counts) = (self.map(), vec![0; self.len]);
        keys.for_each(|key| counts[bucket(key)] += 1);
        counts
    }

    fn deal<T: Item>(&self, rows: impl Iterator<Item = Keyed<T>>, slots: &mut [IterMut<Keyed<T>>]) {
        let bucket = self.map();
        for row in rows {
            if let Some(slot) = slots[bucket(row.key)].next() {
                *slot = row;
            }
        }
    }
}

fn bit_length(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// Sorts on the two leading digits in which the keys differ, then the few runs that share both.
fn sort_bucket<T: Item>(rows: &mut [Keyed<T>], scratch: &mut Vec<Keyed<T>>) {
    if rows.len() < RADIX_ROWS || u32::try_from(rows.len()).is_err() {
        return rows.sort_by_key(|row| row.key);
    }
    let (low, high) =
        rows.iter().fold((u64::MAX, 0), |(low, high), row| (low.min(row.key), high.max(row.key)));
    if low == high {
        return;
    }
    let shift = bit_length(high - low).saturating_sub(2 * DIGIT_BITS);
    let prefix = |row: &Keyed<T>| ((row.key - low) >> shift) as usize;
    let minor = |row: &Keyed<T>| prefix(row) % DIGITS;
    let major = |row: &Keyed<T>| (prefix(row) >> DIGIT_BITS) % DIGITS;

    let mut counts = [[0; DIGITS]; 2];
    for row in rows.iter() {
        counts[0][minor(row)] += 1;
        counts[1][major(row)] += 1;
    }
    if scratch.len() < rows.len() {
        *scratch = bytemuck::zeroed_vec(rows.len());
    }
    scatter(rows, scratch, &mut counts[0], minor);
    scatter(&scratch[..rows.len()], rows, &mut counts[1], major);

    let mut done = 0;
    while let Some(at) = rows[done..].windows(2).position(|pair| pair[0].key > pair[1].key) {
        let at = done + at;
        let shared = prefix(&rows[at]);
        let start = at - rows[..at].iter().rev().take_while(|row| prefix(row) == shared).count();
        done = at + rows[at..].iter().take_while(|row| prefix(row) == shared).count();
        sort_bucket(&mut rows[start..done], scratch);
    }
}

#[inline]
fn scatter<R: Copy>(
    from: &[R],
    to: &mut [R],
    next: &mut [u32; DIGITS],
    digit: impl Fn(&R) -> usize,
) {
    let mut start = 0;
    for count in next.iter_mut() {
        start += std::mem::replace(count, start);
    }
    for row in from {
        let place = &mut next[digit(row)];
        to[*place as usize] = *row;
        *place += 1;
    }
}
