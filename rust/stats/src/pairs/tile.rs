//! A flat run of pairs, over which the compiler vectorises a cost's own scalar code.

use std::f64::consts::{LOG2_E, SQRT_2};

use multiversion::multiversion;

use super::lanes::{LANES, Lanes};
use crate::cost::{Phi, Terms};

/// The number of lower rows whose pairs with eight upper rows are costed in one go.
pub(super) const TILE: usize = 64;

#[repr(align(64))]
pub(super) struct Tile {
    /// The cost's arguments on the way in, and its values on the way out.
    pub values: [Lanes; TILE],
    pub slopes: [Lanes; TILE],
    pub curvatures: [Lanes; TILE],
}

impl Default for Tile {
    fn default() -> Self {
        let zeros = [[0.0; LANES]; TILE];
        Self { values: zeros, slopes: zeros, curvatures: zeros }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn apply<P: Phi>(phi: P, tile: &mut Tile, count: usize) {
    let (slopes, curvatures) = (tile.slopes.as_flattened_mut(), tile.curvatures.as_flattened_mut());
    let values = tile.values[..count].as_flattened_mut();
    for ((value, slope), curvature) in values.iter_mut().zip(slopes).zip(curvatures) {
        let terms = phi.at(*value);
        (*value, *slope, *curvature) = (terms.value, terms.slope, terms.curvature);
    }
}

/// The logit cost at x, given the odds eˣ, to 10⁻¹¹ at a third of the work.
#[derive(Clone, Copy)]
pub(super) struct LogitOfOdds;

impl Phi for LogitOfOdds {
    #[inline(always)]
    fn at(self, odds: f64) -> Terms {
        // The integer in the low bits of 2⁵² is the float's excess over it.
        const TWO_TO_52: f64 = 4_503_599_627_370_496.0;

        // 1 + odds = 2^power · (1 + rest), with 1 + rest within a factor √2 of 1.
        let sum = 1.0 + odds;
        let power = ((sum * SQRT_2).to_bits() >> 52).wrapping_sub(1023);
        let reduced = f64::from_bits(sum.to_bits().wrapping_sub(power << 52));
        let rest = if power == 0 { odds } else { reduced - 1.0 };
        let inverse = 1.0 / (sum * (2.0 + rest));
        let (right, ratio) = (inverse * (2.0 + rest), inverse * sum * rest);
        let mut series = 0.0;
        for k in [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
            series = series * (ratio * ratio) + 2.0 * LOG2_E / k;
        }
        let slope = odds * right * LOG2_E;
        let power = f64::from_bits(TWO_TO_52.to_bits() | power) - TWO_TO_52;
        Terms { value: power + ratio * series, slope, curvature: slope * right }
    }
}
