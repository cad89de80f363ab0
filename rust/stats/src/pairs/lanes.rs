//! Eight numbers at a time. The compiler does not vectorise these kernels well unaided, so they
//! use explicit vectors. Nothing is fused or reordered: the bits are the same on every processor.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

pub(super) const LANES: usize = 8;
pub(super) type Lanes = [f64; LANES];

/// The first eight values, padded with `fill`.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, values: &[f64], fill: f64) -> f64x8<S> {
    if let Some(full) = values.first_chunk() {
        return f64x8::load_array_ref(simd, full);
    }
    let mut padded = [fill; LANES];
    padded[..values.len()].copy_from_slice(values);
    f64x8::load_array(simd, padded)
}

#[inline(always)]
pub(super) fn add_into<S: Simd>(simd: S, sum: &mut Lanes, term: f64x8<S>) {
    (f64x8::load_array_ref(simd, sum) + term).store_array(sum);
}

/// The sum of the lanes of each of two vectors.
#[inline(always)]
pub(super) fn totals<S: Simd>(first: f64x8<S>, second: f64x8<S>) -> [f64; 2] {
    let (low, high) = (first.zip_low(second) + first.zip_high(second)).split();
    let (low, high) = (low + high).split();
    (low + high).to_array()
}

/// The least and the greatest value that is a number.
pub(super) fn extent(values: &[f64]) -> (f64, f64) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, values: &[f64]) -> (f64, f64) {
        let mut low = f64x8::splat(simd, f64::INFINITY);
        let mut high = -low;
        for group in values.chunks(LANES) {
            let group = load(simd, group, group[0]);
            low = group.simd_lt(low).select(group, low);
            high = group.simd_gt(high).select(group, high);
        }
        (low.reduce_min(), high.reduce_max())
    }
    dispatch!(Level::new(), simd => kernel(simd, values))
}
