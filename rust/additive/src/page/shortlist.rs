//! The lines worth judging exactly, from histograms of the residuals.
//!
//! `boxes::Search` climbs to one good box over all features. A page needs the best of either sign
//! on every pair, each of whose conditions keeps enough rows out, so all corners are tried here.

use std::ops::Range;

use rayon::prelude::*;
use stumprank_data::binning::BYTE_SLOTS;
use stumprank_data::slots::Slot;

use super::line::{Condition, Form, Page};
use super::menu::{Ladder, Menu};
use super::sample::{Sample, Sums, minus, plus};
use crate::tuned::page::LISTED;

/// Rules are looked for among as few bands as let a byte hold a pair's cell. Their edges move later.
const BANDS: usize = BYTE_SLOTS.isqrt();

/// The gain from giving `part` of `all` a value of its own, and that value's sign.
fn gain(part: Sums, all: Sums) -> (f32, f32) {
    let share = part[1] / all[1].max(f32::MIN_POSITIVE);
    let residual = part[0] - share * all[0];
    (residual * residual / (part[1] * (1.0 - share).max(0.0) + 1.0), -residual)
}

fn best(mut found: Vec<(f32, Form)>) -> impl Iterator<Item = Form> {
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.into_iter().take(LISTED).map(|each| each.1)
}

/// The best cut of each bin. A feature without a table may also enter for its levels alone.
pub fn cuts(menu: &Menu, sample: &Sample<'_>, page: &Page) -> impl Iterator<Item = Form> {
    let of_ladder = |(ladder, own): (usize, &Ladder)| {
        let (sums, cuts) = (sample.histogram(ladder, None), page.cuts(ladder));
        let total = |rungs: Range<usize>| sums[rungs].iter().copied().fold([0.0; 4], plus);
        let is_open = page.has_table(ladder);
        let all = total(0..own.rungs());
        let levels = own.levels().filter(|_| !is_open);
        let of_levels: f32 = levels.map(|rung| gain(sums[rung], all).0).sum();
        let cost = if is_open { 1.0 } else { 1.0 + own.base_lines() as f32 };
        let urgency = if own.treatment.keep && cuts.is_empty() { f32::INFINITY } else { 0.0 };

        let mut found = Vec::new();
        for start in [0].into_iter().chain(cuts.iter().copied()) {
            let bin = own.bin_of(&cuts, start);
            let (all, mut above, mut highest) = (total(bin.clone()), [0.0; 4], (0.0, None));
            for at in bin.skip(1).rev() {
                above = plus(above, sums[at]);
                let (gain, sign) = gain(above, all);
                let is_better = gain > highest.0 && own.direction.allows(at - 1, sign.into());
                if is_better && menu.admits(ladder, &cuts, at) {
                    highest = (gain, Some(Form::Cut { ladder, at }));
                }
            }
            found.extend(highest.1.map(|form| (urgency + (highest.0 + of_levels) / cost, form)));
        }
        if let Some(rung) = own.levels().next().filter(|_| found.is_empty() && !is_open) {
            found.push((of_levels / cost, Form::Level { ladder, rung }));
        }
        found
    };
    best(menu.ladders.par_iter().enumerate().flat_map_iter(of_ladder).collect())
}

/// A ladder in a few bands, and the runs of them that may be a condition.
pub struct Banded {
    band_of_row: Vec<u8>,
    /// With each run: its condition, and whether a rule's value may be negative and positive.
    runs: Vec<(Range<usize>, Condition, [bool; 2])>,
}

impl Banded {
    pub fn new(menu: &Menu, sample: &Sample<'_>, ladder: usize) -> Self {
        let own = &menu.ladders[ladder];
        let apart = (own.rungs() - own.ordered).min(BANDS / 4);
        let (room, mut starts) = (BANDS - apart, vec![0]);
        for at in (1..own.ordered).filter(|&at| own.may_cut(at) || own.ordered <= room) {
            // The rows that are left share the bands that are left.
            let (from, left) = (starts[starts.len() - 1], room + 1 - starts.len());
            let is_full = own.rows(from..at + 1) * left as f64 > own.rows(from..own.ordered);
            starts.extend((left > 1 && (is_full || own.ordered <= room)).then_some(at));
        }
        let ordered = starts.len();
        starts.extend(own.ordered..own.ordered + apart);
        let mut band_of_rung = [0; BYTE_SLOTS];
        (0..).zip(&starts).for_each(|(band, &start)| band_of_rung[start..].fill(band));
        starts.push(own.rungs());

        let sides = (1..ordered).flat_map(|at| [0..at, at..ordered]);
        let singles = if own.treatment.categorical { 1..ordered.max(2) - 1 } else { 0..0 };
        let singles = singles.chain(ordered..ordered + apart).map(|at| at..at + 1);
        let run = |bands: Range<usize>| {
            let condition = Condition::new(ladder, starts[bands.start]..starts[bands.end]);
            (bands, condition, [-1.0, 1.0].map(|value| menu.follows(&condition, value)))
        };
        Self {
            band_of_row: sample.columns[ladder].iter().map(|r| band_of_rung[r.index()]).collect(),
            runs: sides.chain(singles).chain((apart > 0).then_some(0..ordered)).map(run).collect(),
        }
    }
}

/// For each pair of features, the best rule that raises the score and the best that lowers it.
pub fn rules(
    menu: &Menu,
    sample: &Sample<'_>,
    banded: &[Option<Banded>],
) -> impl Iterator<Item = Form> {
    let least = menu.least_rule as f32;
    let of_pair = |pair: &[usize; 2]| {
        let mut highest = [(0.0, None); 2];
        let [Some(a), Some(b)] = pair.map(|at| banded[at].as_ref()) else { return highest };
        let mut cells = [[0.0; 4]; BANDS * BANDS];
        for ((i, j), &row) in a.band_of_row.iter().zip(&b.band_of_row).zip(&sample.rows) {
            let cell = &mut cells[(i * BANDS as u8 + j).index()];
            *cell = plus(*cell, row);
        }
        let mut below = [[[0.0; 4]; BANDS + 1]; BANDS + 1];
        for (i, row) in cells.chunks(BANDS).enumerate() {
            let mut sum = [0.0; 4];
            for (j, &cell) in row.iter().enumerate() {
                sum = plus(sum, cell);
                below[i + 1][j + 1] = plus(below[i][j + 1], sum);
            }
        }
        let (every, all) = (&below[BANDS], below[BANDS][BANDS]);
        for (down, first, first_signs) in &a.runs {
            let strip: [Sums; BANDS + 1] =
                std::array::from_fn(|j| minus(below[down.end][j], below[down.start][j]));
            for (across, second, second_signs) in &b.runs {
                let inside = minus(strip[across.end], strip[across.start]);
                let (gain, sign) = gain(inside, all);
                let way = usize::from(sign > 0.0);
                if gain > highest[way].0 && first_signs[way] && second_signs[way] {
                    let alone = strip[BANDS][2].min(every[across.end][2] - every[across.start][2]);
                    if inside[2].min(alone - inside[2]) >= least {
                        highest[way] = (gain, Some(Form::Rule([*first, *second])));
                    }
                }
            }
        }
        highest
    };
    let found = menu.pairs.par_iter().flat_map_iter(of_pair);
    best(found.filter_map(|(gain, form)| Some((gain, form?))).collect())
}
