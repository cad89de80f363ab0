//! Choosing a numeric feature's candidate edges.

use super::decimal::{shortest_between, shortest_between_rounded};
use super::tally::Sample;
use crate::column::Numbers;
use crate::random::uniform;

/// Up to this many rows, every one is read.
const ALL_ROWS: usize = 1 << 16;
/// Enough to see that a column has fractions.
const FEW_ROWS: usize = 512;
/// Enough for quantiles.
const SMALL_SAMPLE: usize = 1 << 14;
/// For columns with many ties, whose rare values a small sample would miss.
pub const LARGE_SAMPLE: usize = 1 << 18;

/// One row from each of `size` equal stretches, so that sorted data is covered evenly.
pub fn sample_rows(rows: usize, size: usize) -> Vec<usize> {
    if rows <= size {
        return (0..rows).collect();
    }
    let start = |stretch: usize| (stretch as u128 * rows as u128 / size as u128) as usize;
    let pick = |stretch: usize| {
        let length = start(stretch + 1) - start(stretch);
        start(stretch) + (uniform(0, stretch as u64) * length as f64) as usize
    };
    (0..size).map(pick).collect()
}

/// The least float64 that float32 does not round to below the edge.
pub fn threshold(edge: f64) -> f64 {
    let edge = edge as f32;
    if edge == 0.0 {
        // Engines flush numbers as small as its own would be.
        return 0.0;
    }
    let middle = (f64::from(edge) + f64::from(edge.next_down())) / 2.0;
    if middle as f32 == edge { middle } else { middle.next_up() }
}

#[derive(Debug, Clone, Default)]
pub struct EdgeRule {
    /// `None` puts an edge between every two distinct values. With 1, only `rounded` is wanted.
    pub max_intervals: Option<usize>,
    /// Values that belong to no interval.
    pub special: Vec<f64>,
    /// Whether the values are microseconds.
    pub clock: bool,
    /// Whether an edge may leave its quantile, by up to half an interval, for a shorter number.
    pub short: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Edges {
    pub values: Vec<f64>,
    /// Whether they are chosen for values that are first rounded to float32.
    pub rounded: bool,
}

/// The rows that edges are taken from, shared by all columns.
pub struct EdgeFinder<'a> {
    rows: usize,
    small: Sample<'a>,
    large: Sample<'a>,
    weights: Option<&'a [f64]>,
}

impl<'a> EdgeFinder<'a> {
    pub fn new(rows: usize, weights: Option<&'a [f64]>) -> Self {
        let large = sample_rows(rows, LARGE_SAMPLE);
        // Taken from the large sample, so that a frame of only those rows gives the same edges.
        let size = if rows <= ALL_ROWS { rows } else { SMALL_SAMPLE };
        let small = sample_rows(large.len(), size).into_iter().map(|at| large[at]).collect();
        Self {
            rows,
            small: Sample::new(small, weights),
            large: Sample::new(large, weights),
            weights,
        }
    }

    /// `None` if the column is constant or has no ordinary value, and so needs no interval.
    pub fn find(&self, column: &dyn Numbers, rule: &EdgeRule) -> Option<Edges> {
        let (small, tally) =
            (&self.small.rows, |sample: &Sample<'_>| sample.tally(column, &rule.special));
        if rule.max_intervals == Some(1) {
            // A column of fractions shows it in a few rows, so the rest need no sort.
            let few = sample_rows(small.len(), FEW_ROWS).into_iter().map(|at| small[at]);
            let tally = tally(&Sample::new(few.collect(), self.weights));
            if tally.values.len() > 1 && tally.rounded().is_some() {
                return Some(Edges { values: Vec::new(), rounded: true });
            }
        }
        let tally = match rule.max_intervals {
            None => tally(&Sample::new(sample_rows(self.rows, self.rows), self.weights)),
            Some(_) => {
                let first = tally(&self.small);
                let is_tied = first.values.len() < small.len() / 8;
                if is_tied && small.len() < self.large.rows.len() {
                    tally(&self.large)
                } else {
                    first
                }
            }
        };
        if tally.values.is_empty() || (tally.values.len() == 1 && !tally.has_others) {
            return None;
        }
        let rounded = tally.rounded();
        let (is_rounded, tally) = (rounded.is_some(), rounded.unwrap_or(tally));
        let cuts = cut_points(&tally.weights, rule.max_intervals.unwrap_or(usize::MAX));
        let between = |low: usize, high: usize| match (tally.values[low], tally.values[high]) {
            (low, high) if is_rounded => shortest_between_rounded(low as f32, high as f32),
            (low, high) => shortest_between(low, high, rule.clock),
        };
        let edge = |(place, &at): (usize, &usize)| {
            let before = place.checked_sub(1).map_or(0, |last| cuts[last] + 1);
            let after = cuts.get(place + 1).copied().unwrap_or(tally.values.len() - 1);
            // An interval of one value keeps it to itself. But the edge above a heap, such as 56,000,
            // would then be as odd as the next value is near. Only zero stays apart from the rest.
            let is_heap = || {
                let next: f64 = tally.weights[at + 1..=after].iter().sum();
                tally.weights[at] > 2.0 * next && tally.values[at] != 0.0
            };
            if rule.short && at + 1 < after && (before < at || is_heap()) {
                between((before + at).div_ceil(2), (at + 1 + after).div_ceil(2))
            } else {
                between(at, at + 1)
            }
        };
        Some(Edges { values: cuts.iter().enumerate().map(edge).collect(), rounded: is_rounded })
    }
}

/// The values after which to cut. A value that fills an interval alone gets one, and the remaining
/// intervals share the other values evenly.
fn cut_points(weights: &[f64], max_intervals: usize) -> Vec<usize> {
    // Rescaling the weights must not move a cut that falls exactly on a value.
    const ROUNDING: f64 = 1.0 - 1e-9;

    if weights.len() <= max_intervals {
        return (0..weights.len() - 1).collect();
    }
    let (mut light_weight, mut light_intervals) = (weights.iter().sum::<f64>(), max_intervals);
    let mut heavy_from = f64::INFINITY;
    loop {
        let share = light_weight / light_intervals as f64 * ROUNDING;
        let newly_heavy = weights.iter().filter(|&&weight| share <= weight && weight < heavy_from);
        let (count, weight) = newly_heavy.fold((0, 0.0), |(n, sum), weight| (n + 1, sum + weight));
        if count == 0 || count >= light_intervals {
            break;
        }
        (heavy_from, light_weight) = (share, light_weight - weight);
        light_intervals -= count;
    }

    let (mut cuts, mut filled) = (Vec::new(), 0.0);
    for (at, pair) in weights.windows(2).enumerate() {
        if pair[0] < heavy_from {
            filled += pair[0];
            let full = filled * light_intervals as f64 >= light_weight * ROUNDING;
            if light_intervals == 1 || !(full || pair[1] >= heavy_from) {
                continue;
            }
            light_intervals -= 1;
        }
        cuts.push(at);
        light_weight -= filled;
        filled = 0.0;
    }
    cuts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edges_of(values: &[f64], max_intervals: usize) -> Option<Vec<f64>> {
        let rule = EdgeRule { max_intervals: Some(max_intervals), ..EdgeRule::default() };
        EdgeFinder::new(values.len(), None).find(&values, &rule).map(|edges| edges.values)
    }

    #[test]
    fn a_heavy_value_takes_one_interval() {
        let mut values = vec![0.0; 9000];
        values.extend((1..=900).map(f64::from));
        let edges = edges_of(&values, 10).unwrap();
        assert_eq!(edges, [1.0, 101.0, 201.0, 301.0, 401.0, 501.0, 601.0, 701.0, 801.0]);
    }

    #[test]
    fn constant_and_empty_columns_have_no_interval() {
        assert_eq!(edges_of(&[3.0, 3.0], 10), None);
        assert_eq!(edges_of(&[f64::NAN], 10), None);
        assert_eq!(edges_of(&[3.0, f64::NAN], 10), Some(vec![]));
    }

    #[test]
    fn either_float_width_gives_the_same_edges() {
        let doubles: Vec<f64> =
            (0..3000).map(|i| (uniform(1, i) * 900.0).round() / 100.0).collect();
        let singles: Vec<f64> = doubles.iter().map(|&x| f64::from(x as f32)).collect();
        assert_eq!(edges_of(&doubles, 255), edges_of(&singles, 255));
        assert_eq!(edges_of(&[0.3, 0.1 + 0.2, 0.31], 9), Some(vec![0.31]));
    }

    #[test]
    fn values_that_float32_would_blur_keep_their_edges() {
        let values: Vec<f64> = (0..100).map(|k| 1e6 + f64::from(k) * 1e-4).collect();
        assert_eq!(edges_of(&values, 255).unwrap().len(), 99);
    }

    #[test]
    fn cuts_never_exceed_the_limit() {
        for seed in 0..500 {
            let weights: Vec<f64> = (0..80).map(|i| uniform(seed, i).powi(-2)).collect();
            let limit = 1 + seed as usize % 60;
            assert!(cut_points(&weights, limit).len() < limit);
        }
    }
}
