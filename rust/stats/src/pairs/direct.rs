//! Every pair in turn: eight upper rows, one in each vector lane, meet one lower row at a time.

use std::array::from_fn;
use std::f64::consts::LOG2_E;
use std::ops::Range;

use multiversion::multiversion;

use super::list::Ordered;
use super::{PairSums, extent, segments};
use crate::cost::{Cost, Phi};
use crate::math::{exp, ln_1p_unit};
use crate::with_phi;

/// Beyond this many rows the methods that avoid the pairs are faster.
pub(super) const MAX_DIRECT_ROWS: usize = 256;

/// e to this power is still a number.
const MAX_EXPONENT: f64 = 700.0;

const LANES: usize = 8;
pub(super) type Lanes = [f64; LANES];

/// A row's sums of slopes and curvatures, not yet added across the lanes.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Partial {
    slope: Lanes,
    curvature: Lanes,
}

impl Partial {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        self.slope = from_fn(|lane| self.slope[lane] + other.slope[lane]);
        self.curvature = from_fn(|lane| self.curvature[lane] + other.curvature[lane]);
    }
}

/// The weights of pairs.
pub(super) trait Weighting {
    /// What is known of eight upper rows.
    type Upper;

    fn upper(&self, rows: Range<usize>) -> Self::Upper;

    fn against(&self, upper: &Self::Upper, lower: usize) -> Lanes;
}

impl Weighting for [f64] {
    type Upper = Lanes;

    #[inline(always)]
    fn upper(&self, rows: Range<usize>) -> Lanes {
        lanes(&self[rows], 0.0)
    }

    #[inline(always)]
    fn against(&self, upper: &Lanes, lower: usize) -> Lanes {
        let weight = self[lower];
        from_fn(|lane| upper[lane] * weight)
    }
}

/// The first eight values, padded with `fill`.
#[inline(always)]
pub(super) fn lanes(values: &[f64], fill: f64) -> Lanes {
    match values.first_chunk() {
        Some(full) => *full,
        None => from_fn(|lane| values.get(lane).copied().unwrap_or(fill)),
    }
}

#[inline(always)]
fn total(lanes: Lanes) -> f64 {
    let half: [f64; 4] = from_fn(|lane| lanes[lane] + lanes[lane + 4]);
    (half[0] + half[2]) + (half[1] + half[3])
}

/// Space that one thread reuses from list to list.
#[derive(Default)]
pub(super) struct Direct {
    /// For each row, the number of rows with a smaller label.
    pub ranks: Vec<f64>,
    growths: Vec<f64>,
    partials: Vec<Partial>,
}

impl Direct {
    /// Returns the summed risk and slack.
    pub fn evaluate(&mut self, rows: Ordered, cost: Cost, out: &mut [[f64; 2]]) -> (f64, f64) {
        self.ranks.clear();
        for grade in segments(rows.bounds) {
            self.ranks.resize(grade.end, grade.start as f64);
        }
        if cost == Cost::Logit
            && let Some(risk) = unweighted_logit(self, rows, out)
        {
            return (risk, 0.0);
        }
        out.fill([0.0; 2]);
        let all = 0..out.len();
        let sums = self.add_pairs(cost, rows.weights, rows.scores, [all.clone(), all], out);
        (sums.risk, sums.slack)
    }

    /// Adds to `out` the pairs whose upper row is in `sides[0]` and whose lower row is in
    /// `sides[1]`. `ranks` must ascend within each side.
    pub fn add_pairs<W: Weighting + ?Sized>(
        &mut self,
        cost: Cost,
        weighting: &W,
        scores: &[f64],
        sides: [Range<usize>; 2],
        out: &mut [[f64; 2]],
    ) -> PairSums {
        let width = if let Cost::Hinge { width } = cost { width } else { 0.0 };
        let sums = with_phi!(cost, phi => weighted(self, phi, weighting, scores, sides, out));
        PairSums { slack: sums.slack * width, ..sums }
    }

    fn reset_partials(&mut self, len: usize) {
        self.partials.clear();
        self.partials.resize(len, Partial::default());
    }
}

/// The slack that this returns still lacks its factor, the width.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn weighted<P: Phi, W: Weighting + ?Sized>(
    space: &mut Direct,
    phi: P,
    weighting: &W,
    scores: &[f64],
    sides: [Range<usize>; 2],
    out: &mut [[f64; 2]],
) -> PairSums {
    let [uppers, lowers] = sides;
    space.reset_partials(lowers.len());
    let (mut risk, mut slack, mut weight) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
    for start in uppers.clone().step_by(LANES) {
        let rows = start..uppers.end.min(start + LANES);
        let ranks = lanes(&space.ranks[rows.clone()], 0.0);
        let upper_scores = lanes(&scores[rows.clone()], scores[start]);
        let upper = weighting.upper(rows.clone());
        let highest = space.ranks[rows.end - 1];
        let mut own = Partial::default();
        for (lower, partial) in lowers.clone().zip(&mut space.partials) {
            let (rank, score) = (space.ranks[lower], scores[lower]);
            if rank >= highest {
                break;
            }
            let weights = weighting.against(&upper, lower);
            let mut pair = Partial::default();
            for lane in 0..LANES {
                let share = if ranks[lane] > rank { weights[lane] } else { 0.0 };
                let terms = phi.at(score - upper_scores[lane]);
                pair.slope[lane] = share * terms.slope;
                pair.curvature[lane] = share * terms.curvature;
                risk[lane] += share * terms.value;
                slack[lane] += pair.slope[lane] * (1.0 - terms.slope.min(1.0));
                weight[lane] += share;
            }
            own.add(&pair);
            partial.add(&pair);
        }
        add_uppers(&own, 1.0, &mut out[rows]);
    }
    add_lowers(&space.partials, 1.0, &mut out[lowers]);
    PairSums { risk: total(risk), slack: total(slack), weight: total(weight) }
}

/// The logit risk with one exponential a row, one division a pair and one logarithm a lane, if
/// all weights are 1 and the scores are close enough for eˢ.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn unweighted_logit(space: &mut Direct, rows: Ordered<'_>, out: &mut [[f64; 2]]) -> Option<f64> {
    let (low, high) = extent(rows.scores);
    // This many factors 1 + e^(sⱼ − sᵢ) cannot overflow.
    let run = (MAX_EXPONENT / (high - low + 1.0)) as usize;
    if run == 0 || rows.weights.iter().fold(false, |any, &weight| any | (weight != 1.0)) {
        return None;
    }
    space.growths.resize(out.len(), 0.0);
    for (growth, score) in space.growths.iter_mut().zip(rows.scores) {
        *growth = exp(score - low);
    }
    space.reset_partials(rows.bounds[rows.bounds.len() - 2]);
    out.fill([0.0; 2]);

    let mut product = Product { mantissa: [1.0; LANES], exponent: [0; LANES] };
    for start in (rows.bounds[1]..out.len()).step_by(LANES) {
        let uppers = start..out.len().min(start + LANES);
        let ranks = lanes(&space.ranks[uppers.clone()], 0.0);
        let growths = lanes(&space.growths[uppers.clone()], 1.0);
        let decays: Lanes = from_fn(|lane| 1.0 / growths[lane]);
        let below = space.ranks[uppers.end - 1] as usize;
        let mut own = Partial::default();
        let mut first = 0;
        while first < below {
            let lowers = first..below.min(first + run);
            first = lowers.end;
            let known = space.ranks[lowers.clone()].iter().zip(&space.growths[lowers.clone()]);
            for ((&rank, &growth), partial) in known.zip(&mut space.partials[lowers]) {
                let mut pair = Partial::default();
                for lane in 0..LANES {
                    let odds = if ranks[lane] > rank { growth * decays[lane] } else { 0.0 };
                    let right = 1.0 / (1.0 + odds);
                    product.mantissa[lane] *= 1.0 + odds;
                    pair.slope[lane] = odds * right;
                    pair.curvature[lane] = odds * right * right;
                }
                own.add(&pair);
                partial.add(&pair);
            }
            product.normalize();
        }
        add_uppers(&own, LOG2_E, &mut out[uppers]);
    }
    add_lowers(&space.partials, LOG2_E, out);
    Some(product.log2())
}

/// Eight products of numbers no less than 1, with no limit on their size.
struct Product {
    mantissa: Lanes,
    exponent: [u64; LANES],
}

impl Product {
    /// Brings each mantissa back into [1, 2).
    #[inline(always)]
    fn normalize(&mut self) {
        for lane in 0..LANES {
            let bits = self.mantissa[lane].to_bits();
            let excess = (bits >> 52).wrapping_sub(1023);
            self.exponent[lane] = self.exponent[lane].wrapping_add(excess);
            self.mantissa[lane] = f64::from_bits(bits.wrapping_sub(excess << 52));
        }
    }

    #[inline(always)]
    fn log2(&self) -> f64 {
        total(from_fn(|lane| {
            self.exponent[lane] as f64 + ln_1p_unit(self.mantissa[lane] - 1.0) * LOG2_E
        }))
    }
}

#[inline(always)]
fn add_uppers(own: &Partial, scale: f64, out: &mut [[f64; 2]]) {
    for ((row, slope), curvature) in out.iter_mut().zip(own.slope).zip(own.curvature) {
        *row = [row[0] - scale * slope, row[1] + scale * curvature];
    }
}

#[inline(always)]
fn add_lowers(partials: &[Partial], scale: f64, out: &mut [[f64; 2]]) {
    for (row, partial) in out.iter_mut().zip(partials) {
        *row = [row[0] + scale * total(partial.slope), row[1] + scale * total(partial.curvature)];
    }
}
