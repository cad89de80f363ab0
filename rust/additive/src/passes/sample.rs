//! Rows drawn in proportion to their curvature, which stand in for the Hessian between features.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stumprank_data::cells::{Cells, Picks, for_each_unlike};
use stumprank_data::histogram::Derivatives;
use stumprank_data::holdout::Unit;
use stumprank_data::random::{bits, uniform};
use stumprank_stats::math::sum_by;

use super::shard::Shard;

/// A drawn query keeps about this many rows: enough to know its mean, few enough to draw many.
const ROWS_A_QUERY: usize = 48;

/// One shard's part of the sample.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Piece {
    /// One for each term.
    pub columns: Arc<[Arc<Cells>]>,
    /// Each row's curvature over its chance of being drawn.
    pub curvatures: Vec<f64>,
    /// Empty, unless the rows themselves were asked for.
    pub gradients: Vec<f64>,
    /// Likewise.
    pub units: Vec<Unit>,
    /// Those that have any curvature.
    pub queries: Option<Vec<Query>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Query {
    pub rows: Range<usize>,
    /// The sum over its rows.
    pub curvature: f64,
}

fn queries(starts: &[usize], curvatures: &[f64]) -> Vec<Query> {
    let query =
        |rows: Range<usize>| Query { curvature: curvatures[rows.clone()].iter().sum(), rows };
    let all = starts.windows(2).map(|ends| query(ends[0]..ends[1]));
    all.filter(|query| query.curvature > 0.0).collect()
}

/// All of the shard's rows, with no copy of their slots.
pub(super) fn whole(
    shard: &Shard,
    terms: &Arc<[Arc<Cells>]>,
    derivatives: &[Derivatives],
    with_gradients: bool,
) -> Piece {
    let curvatures: Vec<f64> = derivatives.iter().map(|pair| pair[1].max(0.0)).collect();
    Piece {
        columns: Arc::clone(terms),
        queries: shard.query_starts.as_ref().map(|starts| queries(starts, &curvatures)),
        curvatures,
        gradients: if with_gradients {
            derivatives.iter().map(|pair| pair[0]).collect()
        } else {
            Vec::new()
        },
        units: if with_gradients { shard.units.clone() } else { Vec::new() },
    }
}

/// Flags each row with the chance that its curvature has to `certain`.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx512bw", "x86_64+avx2"))]
fn toss<F: Fn(usize) -> usize>(
    rows: &[Derivatives],
    certain: f64,
    seed: u64,
    origin: F,
    flags: &mut [u8],
) {
    for (at, (flag, row)) in flags.iter_mut().zip(rows).enumerate() {
        *flag = u8::from(row[1] > certain * uniform(seed, origin(at) as u64));
    }
}

/// About `share` of the shard's rows, or all that have curvature if `share` is one.
pub(super) fn draw(
    shard: &Shard,
    terms: &Arc<[Arc<Cells>]>,
    derivatives: &[Derivatives],
    share: f64,
    seed: u64,
) -> Option<Piece> {
    let total = sum_by(derivatives.len(), |row| derivatives[row][1]);
    if share == 0.0 || total <= 0.0 {
        return None;
    }
    if share >= 1.0 && 2 * derivatives.iter().filter(|pair| pair[1] > 0.0).count() > shard.len() {
        return Some(whole(shard, terms, derivatives, false));
    }

    let [row_seed, query_seed] = [0, 1].map(|stream| bits(seed, stream));
    // A row with this much curvature or more is certain to be drawn.
    let certain = if share >= 1.0 { 0.0 } else { total / (share * shard.len() as f64) };
    let (mut rows, mut curvatures) = (Vec::new(), Vec::new());
    let mut is_drawn = vec![0; shard.len()];
    let mut draw_among = |range: Range<usize>, certain: f64, chance: f64| {
        let (own, flags) = (&derivatives[range.clone()], &mut is_drawn[range.clone()]);
        match &shard.origins {
            Some(origins) => toss(own, certain, row_seed, |at| origins[range.start + at], flags),
            None => toss(own, certain, row_seed, |at| shard.first_row + range.start + at, flags),
        }
        for_each_unlike(flags, 0, |at| {
            rows.push(range.start + at);
            curvatures.push(own[at][1].max(certain) / chance);
        });
        rows.len()
    };
    let mut ends = vec![0];
    for query in shard.query_starts.as_deref().unwrap_or(&[0, shard.len()]).windows(2) {
        let range = query[0]..query[1];
        if shard.query_starts.is_none() {
            draw_among(range, certain, 1.0);
            break;
        }
        let curvature: f64 = derivatives[range.clone()].iter().map(|pair| pair[1]).sum();
        let chance = (curvature / certain / range.len().min(ROWS_A_QUERY) as f64).min(1.0);
        if uniform(query_seed, shard.origin(range.start) as u64) < chance {
            let certain = if range.len() <= ROWS_A_QUERY { 0.0 } else { certain * chance };
            ends.push(draw_among(range, certain, chance));
        }
    }

    if rows.is_empty() {
        return None;
    }
    let picks = Picks::new(&rows, shard.len());
    Some(Piece {
        columns: terms.iter().map(|column| Arc::new(column.take(&picks))).collect(),
        queries: shard.query_starts.as_ref().map(|_| queries(&ends, &curvatures)),
        curvatures,
        gradients: Vec::new(),
        units: Vec::new(),
    })
}
