//! A column's distinct values and their weights, in a sample of its rows.

use std::sync::OnceLock;

use stumprank_stats::sort::{Item, Keyed, by_score, by_value, score_of};

use super::BYTE_SLOTS;
use crate::column::{Listed, Numbers};

/// Whole numbers within this of each other are counted in place, with no sort.
const COUNTED_SPAN: usize = 1 << 12;

/// Some of a frame's rows, shared by its columns.
pub struct Sample<'a> {
    /// They ascend.
    pub rows: Vec<usize>,
    weights: Option<&'a [f64]>,
    /// A bit for each row of the frame, up to the last of these, and their total weight.
    members: OnceLock<(Vec<u64>, f64)>,
}

/// The distinct ordinary values in ascending order, with their weights.
#[derive(Default)]
pub struct Tally {
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
    pub has_others: bool,
}

impl<'a> Sample<'a> {
    pub fn new(rows: Vec<usize>, weights: Option<&'a [f64]>) -> Self {
        Self { rows, weights, members: OnceLock::new() }
    }

    /// A value is ordinary if it is finite and not `special`.
    pub fn tally(&self, column: &dyn Numbers, special: &[f64]) -> Tally {
        match column.listed() {
            Some(listed) => self.tally_listed(listed, special),
            None => Tally::of(column.gather(&self.rows), self.weights_at(&self.rows), special),
        }
    }

    fn weights_at(&self, rows: &[usize]) -> Option<Vec<f64>> {
        self.weights.map(|weights| rows.iter().map(|&row| weights[row]).collect())
    }

    fn tally_listed(&self, column: Listed<'_>, special: &[f64]) -> Tally {
        let weight_of = |rows: &[usize]| {
            self.weights_at(rows).map_or(rows.len() as f64, |weights| weights.iter().sum())
        };
        let (members, total) = self.members.get_or_init(|| {
            let mut members = vec![0_u64; self.rows.last().map_or(0, |last| last / 64 + 1)];
            self.rows.iter().for_each(|row| members[row / 64] |= 1 << (row % 64));
            (members, weight_of(&self.rows))
        });
        let is_member =
            |row: usize| members.get(row / 64).is_some_and(|word| word >> (row % 64) & 1 == 1);
        let entries = column.rows.iter().map(|&row| row as usize).zip(column.all_values());
        let (rows, values): (Vec<_>, Vec<_>) = entries.filter(|entry| is_member(entry.0)).unzip();

        let mut tally = Tally::of(values, self.weights_at(&rows), special);
        if rows.len() < self.rows.len() && is_ordinary(column.usual, special) {
            let place = tally.values.partition_point(|&value| value < column.usual);
            if tally.values.get(place) != Some(&column.usual) {
                tally.values.insert(place, column.usual + 0.0);
                tally.weights.insert(place, 0.0);
            }
            tally.weights[place] += (total - weight_of(&rows)).max(f64::MIN_POSITIVE);
        } else {
            tally.has_others |= rows.len() < self.rows.len();
        }
        tally
    }
}

fn is_ordinary(value: f64, special: &[f64]) -> bool {
    value.is_finite() && !special.contains(&value)
}

impl Tally {
    fn of(mut values: Vec<f64>, mut weights: Option<Vec<f64>>, special: &[f64]) -> Self {
        let has_others = !values.iter().all(|&value| is_ordinary(value, special));
        if has_others {
            let mut own = values.iter();
            let mut is_kept =
                |_: &f64| own.next().is_some_and(|&value| is_ordinary(value, special));
            weights.iter_mut().for_each(|weights| weights.retain(&mut is_kept));
            values.retain(|&value| is_ordinary(value, special));
        }
        let sorted = || match &weights {
            Some(weights) => {
                let sorted = by_value(&values, |&value| value, |row, _| weights[row]);
                Self::of_sorted(&sorted, |tied| tied.iter().map(|row| row.item).sum())
            }
            None => Self::of_sorted(&by_score(&values, |_| ()), |tied| tied.len() as f64),
        };
        Self { has_others, ..Self::counted(&values, weights.as_deref()).unwrap_or_else(sorted) }
    }

    /// `None` unless the values are whole numbers that lie close together.
    fn counted(values: &[f64], weights: Option<&[f64]>) -> Option<Self> {
        let (mut low, mut high) = (i32::MAX, i32::MIN);
        for some in values.chunks(256) {
            let mut are_whole = true;
            for &value in some {
                let whole = value as i32;
                are_whole &= f64::from(whole) == value;
                (low, high) = (low.min(whole), high.max(whole));
            }
            if !are_whole || high.abs_diff(low) as usize >= COUNTED_SPAN.min(8 * values.len()) {
                return None;
            }
        }
        values.first()?;
        let mut sums = vec![(0_u32, 0.0); high.abs_diff(low) as usize + 1];
        let place = |value: f64| (value as i32).abs_diff(low) as usize;
        values.iter().for_each(|&value| sums[place(value)].0 += 1);
        for (&value, weight) in values.iter().zip(weights.unwrap_or_default()) {
            sums[place(value)].1 += weight;
        }
        let met = (low..=high).zip(sums).filter(|(_, (rows, _))| *rows > 0);
        let entry = |(value, (rows, weight)): (i32, (u32, f64))| {
            (f64::from(value), if weights.is_some() { weight } else { rows.into() })
        };
        let (values, weights) = met.map(entry).unzip();
        Some(Self { values, weights, has_others: false })
    }

    fn of_sorted<T: Item>(descending: &[Keyed<T>], weigh: impl Fn(&[Keyed<T>]) -> f64) -> Self {
        let [mut values, mut weights] = [(); 2].map(|()| Vec::with_capacity(descending.len()));
        for tied in descending.chunk_by(|a, b| a.key == b.key).rev() {
            values.push(score_of(tied[0].key));
            weights.push(weigh(tied));
        }
        Self { values, weights, has_others: false }
    }

    /// With each value rounded to float32, so that a column has the same bins in either width.
    /// `None` for whole numbers, which are exact, and for values that float32 would blur.
    pub fn rounded(&self) -> Option<Self> {
        let is_within = |value: &f64| value.abs() < f64::from(f32::MAX) / 2.0;
        if self.values.iter().all(|x| x.fract() == 0.0) || !self.values.iter().all(is_within) {
            return None;
        }
        let (mut values, mut weights) = (Vec::new(), Vec::<f64>::new());
        for (&value, &weight) in self.values.iter().zip(&self.weights) {
            let value = f64::from(value as f32);
            match weights.last_mut() {
                Some(last) if values.last() == Some(&value) => *last += weight,
                _ => {
                    values.push(value);
                    weights.push(weight);
                }
            }
        }
        let is_sharp = values.len() > (self.values.len() / 2).min(BYTE_SLOTS);
        is_sharp.then_some(Self { values, weights, has_others: self.has_others })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::column::List;
    use crate::random::{bits, uniform};

    #[test]
    fn every_way_of_counting_matches_a_scan_for_each_value() {
        let weights: Vec<f64> = (0..3000).map(|row| 1.0 + (bits(1, row) % 4) as f64).collect();
        for (unit, usual) in [(1.0, 0.0), (0.1, 0.3), (1e5, f64::NAN), (1.0, -2.0)] {
            let other = |row| ((bits(3, row) % 9) as f64 - 4.0) * unit;
            let value = |row| if uniform(2, row) < 0.08 { other(row) } else { usual };
            let dense: Vec<f64> = (0..3000).map(value).collect();
            let list = List::of(&dense.as_slice(), 3000).unwrap();
            let listed = Listed { usual, rows: &list.rows, values: &list.values.as_slice() };
            for weights in [None, Some(weights.as_slice())] {
                let sample = Sample::new((0..2900).step_by(2).collect(), weights);
                let mut values = dense.as_slice().gather(&sample.rows);
                values.retain(|&value| is_ordinary(value, &[-2.0]));
                values.sort_by(f64::total_cmp);
                values.dedup();
                let weight = |value: &f64| {
                    let rows = sample.rows.iter().filter(|&&row| dense[row] == *value);
                    rows.map(|&row| weights.map_or(1.0, |weights| weights[row])).sum()
                };
                let naive: Vec<f64> = values.iter().map(weight).collect();
                for column in [&dense.as_slice() as &dyn Numbers, &listed] {
                    let tally = sample.tally(column, &[-2.0]);
                    assert_eq!((&tally.values, &tally.weights), (&values, &naive));
                    assert_eq!(tally.has_others, unit != 0.1);
                }
            }
        }
    }
}
