//! Sums by slot over the rows of one leaf.
//!
//! The sums are fixed-point integers. So any division of the rows among threads gives the same
//! bits, and a parent's histogram less one child's is exactly the other child's.

use std::ops::{AddAssign, Range, SubAssign};
use std::sync::{Mutex, PoisonError};

use multiversion::multiversion;
use rayon::prelude::*;

use super::Gradient;
use super::binned::{Binned, Slots};
use super::criterion::Sums;
use crate::binning::BYTE_SLOTS;
use crate::histogram::{BySlot, Pair};
use crate::{Monitor, Result};

/// The features in a panel. A leaf's rows are scattered, and each costs a cache line a panel.
const PANEL: usize = 32;
/// The features summed in one loop, whose cells fit the first-level cache together.
const GROUP: usize = 8;
/// The rows gathered at a time.
const TILE: usize = 2048;
/// Additions below which another thread does not pay.
const MIN_TASK: usize = 100_000;

/// A slope; then a curvature, with a count of rows in its low bits.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(align(16))]
pub(super) struct Cell([i64; 2]);

impl AddAssign for Cell {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.0 = [0, 1].map(|k| self.0[k].wrapping_add(other.0[k]));
    }
}

impl SubAssign for Cell {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        self.0 = [0, 1].map(|k| self.0[k].wrapping_sub(other.0[k]));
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
pub(super) struct Scale {
    to_integer: Pair,
    to_real: Pair,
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
    fn cell(&self, row: Pair) -> Cell {
        // Adding 1.5 · 2⁵² rounds to an integer and leaves it in the low bits.
        const ROUNDER: f64 = 6_755_399_441_055_744.0;
        let [slope, curvature] = [0, 1].map(|k| {
            (row[k] * self.to_integer[k] + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
        });
        Cell([slope, curvature << self.count_bits | 1])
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
    Bytes { rows: Vec<Row>, features: usize },
    Wide { column: &'a [u32], slots: usize },
}

/// The training rows again, with the slots of a row side by side.
pub struct Panels<'a> {
    pub(super) binned: &'a Binned,
    panels: Vec<Panel<'a>>,
    /// Each feature's panel, and its cells there.
    places: Vec<(usize, Range<usize>)>,
    /// Histograms to reuse: fresh memory would cost more than a small leaf's sums.
    spare: Mutex<Vec<Histogram>>,
}

/// The cells of each panel.
pub(super) struct Histogram(Vec<Vec<Cell>>);

/// The rows whose entry in `leaves` is `leaf`, of which there are about `count`.
#[derive(Clone, Copy)]
pub(super) struct Members<'a> {
    pub leaves: &'a [u8],
    pub leaf: u8,
    pub count: usize,
}

impl<'a> Panels<'a> {
    pub fn new(binned: &'a Binned, monitor: &Monitor) -> Result<Self> {
        let (mut panels, mut narrow) = (Vec::new(), Vec::new());
        let mut places = vec![(0, 0..0); binned.columns.len()];
        for (feature, column) in binned.columns.iter().enumerate() {
            let slots = binned.shapes[feature].slots();
            match column {
                Slots::Bytes(column) => narrow.push((feature, column.as_slice(), slots)),
                Slots::Wide(column) => {
                    places[feature] = (panels.len(), 0..slots);
                    panels.push(Panel::Wide { column, slots });
                }
            }
        }
        for members in narrow.chunks(PANEL) {
            monitor.check()?;
            for (at, &(feature, _, slots)) in members.iter().enumerate() {
                places[feature] = (panels.len(), at * BYTE_SLOTS..at * BYTE_SLOTS + slots);
            }
            let row = |row: usize| {
                Row(std::array::from_fn(|at| members.get(at).map_or(0, |member| member.1[row])))
            };
            let rows = (0..binned.rows).into_par_iter().with_min_len(TILE).map(row).collect();
            panels.push(Panel::Bytes { rows, features: members.len() });
        }
        Ok(Self { binned, panels, places, spare: Mutex::default() })
    }

    pub(super) fn cells<'h>(&self, histogram: &'h Histogram, feature: usize) -> &'h [Cell] {
        let (panel, cells) = &self.places[feature];
        &histogram.0[*panel][cells.clone()]
    }

    pub(super) fn total(&self, histogram: &Histogram) -> Cell {
        let mut total = Cell::default();
        self.cells(histogram, 0).iter().for_each(|&cell| total += cell);
        total
    }

    pub(super) fn histogram_bytes(&self) -> usize {
        self.panels.iter().map(Panel::cells).sum::<usize>() * size_of::<Cell>()
    }

    pub(super) fn build(&self, members: Members, gradient: &Gradient, scale: Scale) -> Histogram {
        let tasks = (members.count * self.places.len() / MIN_TASK).min(members.count / TILE);
        let tasks = tasks.min(rayon::current_num_threads());
        self.build_part(0..self.binned.rows, tasks, members, &gradient.rows, scale)
    }

    pub(super) fn subtract(&self, from: &mut Histogram, part: &Histogram) {
        self.combine(from, part, |cell, other| *cell -= other);
    }

    pub(super) fn recycle(&self, histogram: Histogram) {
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
        gradient: &[Pair],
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
        let (mut next, mut tile, mut values) = (rows.start, Vec::new(), Vec::new());
        while next < rows.end {
            next = find_members(&members.leaves[..rows.end], members.leaf, next, &mut tile);
            values.clear();
            values.extend(tile.iter().map(|&row| scale.cell(gradient[row as usize])));
            let panels = self.panels.par_iter().zip(&mut histogram.0).with_min_len(4);
            panels.for_each_init(Vec::new, |gathered, (panel, cells)| {
                panel.add(&tile, &values, gathered, cells);
            });
        }
        histogram
    }
}

impl Panel<'_> {
    fn cells(&self) -> usize {
        match self {
            Self::Bytes { features, .. } => features * BYTE_SLOTS,
            Self::Wide { slots, .. } => *slots,
        }
    }

    fn add(&self, tile: &[u32], values: &[Cell], gathered: &mut Vec<Row>, cells: &mut [Cell]) {
        match (self, tile) {
            (Self::Wide { column, .. }, _) => {
                for (&row, &value) in tile.iter().zip(values) {
                    cells[column[row as usize] as usize] += value;
                }
            }
            (Self::Bytes { rows, .. }, &[first, .., last])
                if (last - first) as usize + 1 == tile.len() =>
            {
                add_rows(&rows[first as usize..=last as usize], values, cells.as_chunks_mut().0);
            }
            (Self::Bytes { rows, .. }, _) => {
                gathered.clear();
                gathered.extend(tile.iter().map(|&row| rows[row as usize]));
                add_rows(gathered, values, cells.as_chunks_mut().0);
            }
        }
    }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
fn add_rows(rows: &[Row], values: &[Cell], cells: &mut [BySlot<Cell>]) {
    #[inline(always)]
    fn together<const N: usize>(
        rows: &[Row],
        values: &[Cell],
        group: usize,
        cells: &mut [BySlot<Cell>],
    ) {
        let cells = &mut cells[..N];
        for (row, &value) in rows.iter().zip(values) {
            let slots = &row.0.as_chunks::<GROUP>().0[group % (PANEL / GROUP)];
            for feature in 0..N {
                cells[feature][usize::from(slots[feature])] += value;
            }
        }
    }

    for (group, cells) in cells.chunks_mut(GROUP).enumerate() {
        match cells.len() {
            1 => together::<1>(rows, values, group, cells),
            2 => together::<2>(rows, values, group, cells),
            3 => together::<3>(rows, values, group, cells),
            4 => together::<4>(rows, values, group, cells),
            5 => together::<5>(rows, values, group, cells),
            6 => together::<6>(rows, values, group, cells),
            7 => together::<7>(rows, values, group, cells),
            _ => together::<GROUP>(rows, values, group, cells),
        }
    }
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
