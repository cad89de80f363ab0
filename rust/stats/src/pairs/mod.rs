//! The pair risk Σ wᵢwⱼ φ(sⱼ − sᵢ) over the pairs with yᵢ > yⱼ, and its derivatives in each score,
//! without forming the pairs.
//!
//! | rows | cost | method | time |
//! |---|---|---|---|
//! | any | exp | `factored`: running sums in label order | n |
//! | few | others | `direct`: every pair, eight at a time | n² |
//! | many | logit | `mesh`: a convolution on a grid of scores | n |
//! | many | hinge, psi, and logit beyond the grid's reach | `merge`: sweeps in a merge sort | n log n |

mod direct;
mod factored;
mod lanes;
mod list;
mod merge;
mod mesh;
mod ndcg;
mod queries;
#[cfg(test)]
mod tests;
mod tile;

use std::ops::{Add, AddAssign, Range};

use serde::{Deserialize, Serialize};

pub use list::Pairs;
pub use queries::Queries;

/// Work on fewer rows than this stays on one thread.
const BLOCK: usize = 8192;

/// Sums over pairs. The mean pair risk is `risk / weight`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct PairSums {
    pub risk: f64,
    /// The hinge's Σ width · slope · (1 − slope), weighted like `risk`; zero for other costs.
    pub slack: f64,
    pub weight: f64,
}

impl PairSums {
    fn scaled(self, factor: f64) -> Self {
        Self { risk: self.risk * factor, slack: self.slack * factor, weight: self.weight * factor }
    }
}

impl AddAssign for PairSums {
    fn add_assign(&mut self, other: Self) {
        self.risk += other.risk;
        self.slack += other.slack;
        self.weight += other.weight;
    }
}

impl Add for PairSums {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}

/// The rows of each segment `bounds[k]..bounds[k + 1]`.
fn segments(bounds: &[usize]) -> impl DoubleEndedIterator<Item = Range<usize>> {
    bounds.windows(2).map(|pair| pair[0]..pair[1])
}

/// The index of an inner bound next to the middle row. There must be two segments or more.
fn middle(bounds: &[usize]) -> usize {
    let row = bounds[0].midpoint(bounds[bounds.len() - 1]);
    bounds.partition_point(|&bound| bound < row).clamp(1, bounds.len() - 2)
}

/// Sums `work(segment indices, their part of rows)` over runs of whole segments, in parallel. The
/// runs and the order of the additions depend on `bounds` alone.
fn sum_over_blocks<Row: Send, Sum: Add<Output = Sum> + Send>(
    bounds: &[usize],
    indices: Range<usize>,
    rows: &mut [Row],
    work: &(impl Fn(Range<usize>, &mut [Row]) -> Sum + Sync),
) -> Sum {
    if rows.len() <= BLOCK || indices.len() < 2 {
        return work(indices, rows);
    }
    let cut = indices.start + middle(&bounds[indices.start..=indices.end]);
    let (left, right) = rows.split_at_mut(bounds[cut] - bounds[indices.start]);
    let (left, right) = rayon::join(
        || sum_over_blocks(bounds, indices.start..cut, left, work),
        || sum_over_blocks(bounds, cut..indices.end, right, work),
    );
    left + right
}
