//! Sums by slot over the rows of one leaf.
//!
//! The sums are fixed-point integers. So any division of the rows among threads gives the same
//! bits, and a parent's histogram less one child's is exactly the other child's.

use std::ops::{AddAssign, Range, SubAssign};
use std::sync::{Mutex, OnceLock, PoisonError};

use multiversion::multiversion;
use rayon::prelude::*;
use stumprank_data::binning::BYTE_SLOTS;
use stumprank_data::histogram::{BySlot, Derivatives, accumulate_with};
use stumprank_data::slots::{Slots, accumulate_rows};
use stumprank_stats::math::ROUNDER;

use super::binned::Binned;
use super::criterion::Sums;
use crate::stagewise::Gradient;

/// The features in a panel. A leaf's rows are scattered, and each costs a cache line a panel.
const PANEL: usize = 32;
/// The features summed in one loop, whose cells fit the first-level cache together.
const GROUP: usize = 8;
/// The rows gathered at a time.
const TILE: usize = 4096;
/// Additions below which another thread does not pay.
const MIN_TASK: usize = 100_000;

/// A slope; then a curvature, with a count of rows in its low bits.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(align(16))]
pub(crate) struct Cell([i64; 2]);

impl AddAssign for Cell {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.0 = [self.0[0].wrapping_add(other.0[0]), self.0[1].wrapping_add(other.0[1])];
    }
}

impl SubAssign for Cell {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        self.0 = [self.0[0].wrapping_sub(other.0[0]), self.0[1].wrapping_sub(other.0[1])];
    }
}

impl Cell {
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0[1] == 0
    }
}

/// The fixed point of one round, chosen so that no sum can overflow.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scale {
    to_integer: Derivatives,
    to_real: Derivatives,
    count_bits: u32,
}

impl Scale {
    pub fn new(gradient: &Gradient) -> Self {
        let count_bits = usize::BITS - gradient.rows.len().leading_zeros();
        let room = [50, (62 - count_bits).min(50)].map(|bits| (1_u64 << bits) as f64);
        let curvature = gradient.curvature.max(1e-30 * gradient.magnitude);
        let to_real = [gradient.magnitude / room[0], curvature / room[1]];
        Self { to_integer: to_real.map(f64::recip), to_real, count_bits }
    }

    #[inline(always)]
    fn cell(&self, row: Derivatives) -> Cell {
        let round = |x: f64| (x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
        let curvature = round(row[1] * self.to_integer[1]);
        Cell([round(row[0] * self.to_integer[0]), curvature << self.count_bits | 1])
    }

    #[inline(always)]
    pub fn sums(&self, Cell([slope, rest]): Cell) -> Sums {
        Sums {
            slope: slope as f64 * self.to_real[0],
            curvature: (rest >> self.count_bits) as f64 * self.to_real[1],
            rows: (rest & ((1 << self.count_bits) - 1)) as f64,
        }
    }
}

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Row([u8; PANEL]);

enum Panel<'a> {
    /// `rows` copies the columns row by row, once a leaf's rows are first found scattered.
    Bytes {
        rows: OnceLock<Vec<Row>>,
        columns: Vec<&'a [u8]>,
    },
    Wide {
        column: &'a Slots,
        slots: usize,
    },
}

/// The training columns in groups, each of which is summed in one sweep over a leaf.
pub struct Panels<'a> {
    pub(crate) binned: &'a Binned,
    panels: Vec<Panel<'a>>,
    /// Each feature's panel, and its cells there.
    places: Vec<(usize, Range<usize>)>,
    /// Histograms to reuse: fresh memory would cost more than a small leaf's sums.
    spare: Mutex<Vec<Histogram>>,
}

/// The cells of each panel.
pub(crate) struct Histogram(Vec<Vec<Cell>>);

/// The rows whose entry in `leaves` is `leaf`, of which there are about `count`.
#[derive(Clone, Copy)]
pub(crate) struct Members<'a> {
    pub leaves: &'a [u8],
    pub leaf: u8,
    pub count: usize,
}

impl<'a> Panels<'a> {
    pub fn new(binned: &'a Binned) -> Self {
        let (mut panels, mut narrow) = (Vec::new(), Vec::new());
        let mut places = vec![(0, 0..0); binned.columns.len()];
        for (feature, column) in binned.columns.iter().enumerate() {
            let slots = binned.shapes[feature].slots();
            match column {
                Slots::Bytes(column) => narrow.push((feature, column.as_slice(), slots)),
                Slots::Wide(_) => {
                    places[feature] = (panels.len(), 0..slots);
                    panels.push(Panel::Wide { column, slots });
                }
            }
        }
        for members in narrow.chunks(PANEL) {
            for (at, &(feature, _, slots)) in members.iter().enumerate() {
                places[feature] = (panels.len(), at * BYTE_SLOTS..at * BYTE_SLOTS + slots);
            }
            let columns = members.iter().map(|&(_, column, _)| column).collect();
            panels.push(Panel::Bytes { rows: OnceLock::new(), columns });
        }
        Self { binned, panels, places, spare: Mutex::default() }
    }

    pub(crate) fn cells<'h>(&self, histogram: &'h Histogram, feature: usize) -> &'h [Cell] {
        let (panel, cells) = &self.places[feature];
        &histogram.0[*panel][cells.clone()]
    }

    pub(crate) fn total(&self, histogram: &Histogram) -> Cell {
        let mut total = Cell::default();
        self.cells(histogram, 0).iter().for_each(|&cell| total += cell);
        total
    }

    pub(crate) fn histogram_bytes(&self) -> usize {
        self.panels.iter().map(Panel::cells).sum::<usize>() * size_of::<Cell>()
    }

    pub(crate) fn build(&self, members: Members, gradient: &Gradient, scale: Scale) -> Histogram {
        // Each task also blanks and merges a histogram of its own.
        let least = MIN_TASK.max(2 * self.histogram_bytes() / size_of::<Cell>());
        let tasks = (members.count * self.places.len() / least).min(2 * members.count / TILE);
        let tasks = tasks.min(rayon::current_num_threads());
        self.build_part(0..self.binned.rows, tasks, members, &gradient.rows, scale)
    }

    pub(crate) fn subtract(&self, from: &mut Histogram, part: &Histogram) {
        self.combine(from, part, |cell, other| *cell -= other);
    }

    pub(crate) fn recycle(&self, histogram: Histogram) {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner).push(histogram);
    }

    fn combine(&self, into: &mut Histogram, other: &Histogram, apply: impl Fn(&mut Cell, Cell)) {
        for (panel, cells) in &self.places {
            let pairs =
                into.0[*panel][cells.clone()].iter_mut().zip(&other.0[*panel][cells.clone()]);
            pairs.for_each(|(cell, &other)| apply(cell, other));
        }
    }

    fn blank(&self) -> Histogram {
        let spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let Some(mut histogram) = spare else {
            let cells = |panel: &Panel| vec![Cell::default(); panel.cells()];
            return Histogram(self.panels.iter().map(cells).collect());
        };
        for (panel, cells) in &self.places {
            histogram.0[*panel][cells.clone()].fill(Cell::default());
        }
        histogram
    }

    fn build_part(
        &self,
        rows: Range<usize>,
        tasks: usize,
        members: Members,
        gradient: &[Derivatives],
        scale: Scale,
    ) -> Histogram {
        if tasks > 1 {
            let middle = rows.start + rows.len() / tasks * (tasks / 2);
            let (mut first, second) = rayon::join(
                || self.build_part(rows.start..middle, tasks / 2, members, gradient, scale),
                || self.build_part(middle..rows.end, tasks - tasks / 2, members, gradient, scale),
            );
            self.combine(&mut first, &second, |cell, other| *cell += other);
            self.recycle(second);
            return first;
        }
        let mut histogram = self.blank();
        let (mut current, mut upcoming, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let leaves = &members.leaves[..rows.end];
        let mut next = find_members(leaves, members.leaf, rows.start, &mut upcoming);
        while !upcoming.is_empty() {
            std::mem::swap(&mut current, &mut upcoming);
            next = find_members(leaves, members.leaf, next, &mut upcoming);
            values.clear();
            values.extend(current.iter().map(|&row| scale.cell(gradient[row as usize])));
            let tile = Tile { rows: &current, values: &values, upcoming: &upcoming };
            let panels = self.panels.par_iter().zip(&mut histogram.0).enumerate().with_min_len(4);
            panels.for_each_init(Vec::new, |gathered, (at, (panel, cells))| {
                panel.add(tile, if at == 0 { gradient } else { &[] }, gathered, cells);
            });
        }
        histogram
    }
}

/// Some of a leaf's rows with their values, and the rows that come next.
#[derive(Clone, Copy)]
struct Tile<'a> {
    rows: &'a [u32],
    values: &'a [Cell],
    upcoming: &'a [u32],
}

impl Panel<'_> {
    fn cells(&self) -> usize {
        match self {
            Self::Bytes { columns, .. } => columns.len() * BYTE_SLOTS,
            Self::Wide { slots, .. } => *slots,
        }
    }

    /// Meanwhile the upcoming rows are fetched, from this panel and from `gradient`.
    fn add(
        &self,
        tile: Tile,
        gradient: &[Derivatives],
        gathered: &mut Vec<Row>,
        cells: &mut [Cell],
    ) {
        match self {
            Self::Wide { column, .. } => {
                let rows =
                    tile.rows.iter().zip(tile.values).map(|(&row, &value)| (row as usize, value));
                accumulate_rows(column, rows, cells, Cell::add_assign);
            }
            Self::Bytes { rows: all, columns } => {
                let (first, len) = (tile.rows[0] as usize, tile.rows.len());
                let cells = cells.as_chunks_mut().0;
                if tile.rows[len - 1] as usize == first + len - 1 {
                    // Neighbouring rows are read by column, which leaves the cache to the cells.
                    let columns: Vec<_> = columns.iter().map(|column| &column[first..]).collect();
                    accumulate_with(&columns, tile.values, cells, |mut sum, value| {
                        sum += value;
                        sum
                    });
                } else {
                    let all = all.get_or_init(|| by_rows(columns));
                    gathered.clear();
                    gathered.extend(tile.rows.iter().map(|&row| all[row as usize]));
                    add_rows(gathered, tile, all, gradient, cells);
                }
            }
        }
    }
}

/// On one thread: while it waited for others, it could take up a task that waits for its result.
fn by_rows(columns: &[&[u8]]) -> Vec<Row> {
    let row = |row: usize| {
        let mut slots = [0; PANEL];
        slots.iter_mut().zip(columns).for_each(|(slot, column)| *slot = column[row]);
        Row(slots)
    };
    (0..columns[0].len()).map(row).collect()
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
fn add_rows(
    rows: &[Row],
    tile: Tile,
    all: &[Row],
    gradient: &[Derivatives],
    cells: &mut [BySlot<Cell>],
) {
    #[inline(always)]
    fn together<const N: usize, T>(
        rows: &[Row],
        tile: Tile,
        group: usize,
        wanted: &[T],
        cells: &mut [BySlot<Cell>],
    ) {
        let cells = &mut cells[..N];
        let upcoming = if wanted.is_empty() { &[] } else { tile.upcoming };
        for (at, (row, &value)) in rows.iter().zip(tile.values).enumerate() {
            if let Some(&later) = upcoming.get(at) {
                prefetch(wanted.as_ptr().wrapping_add(later as usize));
            }
            let slots = &row.0.as_chunks::<GROUP>().0[group % (PANEL / GROUP)];
            for feature in 0..N {
                cells[feature][usize::from(slots[feature])] += value;
            }
        }
    }

    for (group, cells) in cells.chunks_mut(GROUP).enumerate() {
        let wanted = if group == 0 { all } else { &[] };
        match cells.len() {
            1 => together::<1, _>(rows, tile, group, wanted, cells),
            2 => together::<2, _>(rows, tile, group, wanted, cells),
            3 => together::<3, _>(rows, tile, group, wanted, cells),
            4 => together::<4, _>(rows, tile, group, wanted, cells),
            5 => together::<5, _>(rows, tile, group, wanted, cells),
            6 => together::<6, _>(rows, tile, group, wanted, cells),
            7 => together::<7, _>(rows, tile, group, wanted, cells),
            _ if group == 2 => together::<GROUP, _>(rows, tile, group, gradient, cells),
            _ => together::<GROUP, _>(rows, tile, group, wanted, cells),
        }
    }
}

/// Into the second-level cache, so that the cells keep the first.
#[inline(always)]
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Lists about a tile of the leaf's rows from `start` on, and returns where to go on from.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+bmi1+popcnt", "x86_64+avx2+bmi1+popcnt"))]
fn find_members(leaves: &[u8], leaf: u8, start: usize, tile: &mut Vec<u32>) -> usize {
    tile.clear();
    let mut next = start;
    for group in leaves[start..].as_chunks::<64>().0 {
        let mut mask = 0_u64;
        for (bit, &own) in group.iter().enumerate() {
            mask |= u64::from(own == leaf) << bit;
        }
        tile.extend((0..mask.count_ones()).map(|_| {
            let row = next as u32 + mask.trailing_zeros();
            mask &= mask - 1;
            row
        }));
        next += 64;
        if tile.len() >= TILE {
            return next;
        }
    }
    tile.extend((next..leaves.len()).filter(|&row| leaves[row] == leaf).map(|row| row as u32));
    leaves.len()
}
