//! Copies of a row to which a little noise was added.
//!
//! Rows that share a cell of a shifted grid are compared. Among independent rows, pairs grow more
//! numerous with their distance. Copies show as a gap: many close pairs, and few twice as far.

use rayon::prelude::*;
use stumprank_data::random::{bits, uniform};

use crate::coded::Coded;

/// In units of a column's spread, two rows drawn at random are about 0.5 apart.
const RADII: [f32; 7] = [0.002, 0.005, 0.01, 0.02, 0.04, 0.07, 0.11];
/// What nearly all of a column spans, in those units.
const SPAN: f64 = 1.3;
const GRID_AXES: usize = 6;
const GRIDS: u64 = 12;
const FEWEST_PAIRS: usize = 30;
/// A gap holds under this share of the number of closer pairs.
const GAP: f64 = 0.25;
const NEARLY_ALL: f64 = 0.95;
const QUANTILE_ROWS: usize = 512;

pub struct Points<'a> {
    columns: Vec<Vec<f32>>,
    /// Copies have one code here.
    strata: &'a Coded,
    width: f32,
}

impl<'a> Points<'a> {
    pub fn new(columns: Vec<Vec<f64>>, strata: &'a Coded) -> Self {
        let columns: Vec<_> = columns.par_iter().map(|values| standardised(values)).collect();
        let crowd = strata.collision() * strata.rows() as f64;
        let steps = crowd.powf((columns.len().min(GRID_AXES) as f64).recip()).max(2.0);
        Self { columns, strata, width: (SPAN / steps) as f32 }
    }

    /// The distance within which rows are copies, if there is a gap beyond it.
    pub fn radius(&self) -> Option<f32> {
        let distances: Vec<f32> = self.neighbours(0).map(|link| self.distance(link)).collect();
        let within = |radius: f32| distances.iter().filter(|&&d| 0.0 < d && d <= radius).count();
        // A narrower cell would itself keep distant rows apart.
        let mut radii = RADII.into_iter().filter(|radius| 4.0 * radius <= self.width);
        let has_gap = |&radius: &f32| {
            let close = within(radius);
            close >= FEWEST_PAIRS && ((within(2.0 * radius) - close) as f64) < GAP * close as f64
        };
        // Each copy has several links, so a few may be lost; a wider reach would join strangers.
        let most = within(radii.clone().rfind(has_gap)?);
        radii.find(|&radius| within(radius) as f64 >= NEARLY_ALL * most as f64)
    }

    /// For each row, the first of those that it reaches by steps within `radius`.
    pub fn clusters(&self, radius: f32) -> Vec<usize> {
        let close = |grid| self.neighbours(grid).filter(|&link| self.distance(link) <= radius);
        let links: Vec<_> = (0..GRIDS).into_par_iter().flat_map_iter(close).collect();
        let mut parents: Vec<usize> = (0..self.strata.rows()).collect();
        for link in links {
            let [a, b] = link.map(|row| root(&mut parents, row));
            parents[a.max(b)] = a.min(b);
        }
        (0..parents.len()).map(|row| root(&mut parents, row)).collect()
    }

    fn neighbours(&self, grid: u64) -> impl Iterator<Item = [usize; 2]> + use<> {
        let mut cells: Vec<u64> = self.strata.codes().map(u64::from).collect();
        let axes = self.columns.iter().cycle().skip(grid as usize);
        for (column, axis) in axes.zip(0..self.columns.len().min(GRID_AXES) as u64) {
            let shift = uniform(grid, axis) as f32;
            let step =
                |x: f32| if x.is_nan() { i64::MIN } else { (x / self.width + shift + 64.0) as i64 };
            cells.iter_mut().zip(column).for_each(|(cell, &x)| *cell = bits(*cell, step(x) as u64));
        }
        Coded::new(cells.into_iter()).links().into_iter()
    }

    /// The root mean square over the columns. A value is as far as can be from a missing one.
    fn distance(&self, [a, b]: [usize; 2]) -> f32 {
        let square = |column: &Vec<f32>| match (column[a].is_nan(), column[b].is_nan()) {
            (false, false) => (column[a] - column[b]).powi(2),
            (x, y) => f32::from(x != y),
        };
        (self.columns.iter().map(square).sum::<f32>() / self.columns.len() as f32).sqrt()
    }
}

fn root(parents: &mut [usize], mut row: usize) -> usize {
    while parents[row] != row {
        parents[row] = parents[parents[row]];
        row = parents[row];
    }
    row
}

/// Distances from the median in spreads, with the tails drawn in so that noise in proportion to a
/// large value stays small.
fn standardised(values: &[f64]) -> Vec<f32> {
    let some = values.iter().step_by(values.len() / QUANTILE_ROWS + 1);
    let mut sorted: Vec<f64> = some.copied().filter(|x| x.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    let quantile =
        |percent: usize| sorted.get(sorted.len() * percent / 100).copied().unwrap_or(0.0);
    let spreads = [10, 1, 0].map(|tail| quantile(99 - tail) - quantile(tail));
    let (centre, spread) = (quantile(50), spreads.into_iter().find(|&s| s > 0.0).unwrap_or(1.0));
    let squash = |z: f32| z / (1.0 + z.abs() / 2.0).sqrt();
    values.iter().map(|x| squash(((x - centre) / spread) as f32)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(count: u64, noise: f64) -> Vec<Vec<f64>> {
        let value = |j, row| uniform(j, row % count) + noise * uniform(j + 9, row);
        (0..6).map(|j| (0..4000).map(|row| value(j, row)).collect()).collect()
    }

    #[test]
    fn jittered_copies_join_their_source_and_no_other_row() {
        let strata = Coded::new((0..4000).map(|_| 0));
        let points = Points::new(sources(500, 0.01), &strata);
        let clusters = points.clusters(points.radius().unwrap());
        let right = clusters.iter().enumerate().filter(|&(row, &first)| first == row % 500);
        assert!(right.count() > 3950);
    }

    #[test]
    fn independent_rows_leave_no_gap() {
        let strata = Coded::new((0..4000).map(|_| 0));
        assert_eq!(Points::new(sources(4000, 0.01), &strata).radius(), None);
    }
}
