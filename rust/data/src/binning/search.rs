//! Counting the edges at or below each value, without branches.

use super::BYTE_SLOTS;

/// Node `i` has the children `2i` and `2i + 1`. NaN pads it: no value is at or above NaN.
type Heap<T> = [T; BYTE_SLOTS];

/// Comparing a value with up to so many edges is quicker than a search, and needs no heap built.
const FEW_EDGES: usize = 12;

#[derive(Debug, Clone)]
pub enum EdgeSearch {
    Few(Vec<f64>),
    Many(Box<Heaps>),
}

impl EdgeSearch {
    pub fn new(edges: &[f64]) -> Self {
        if edges.len() <= FEW_EDGES {
            Self::Few(edges.to_vec())
        } else {
            Self::Many(Box::new(Heaps::new(edges)))
        }
    }

    pub fn locate_f32(&self, values: &[f32], out: &mut [u8]) {
        match self {
            Self::Few(edges) => count_passed(edges.iter().map(|&edge| raised(edge)), values, out),
            Self::Many(heaps) => heaps.locate_f32(values, out),
        }
    }

    pub fn locate_f64(&self, values: &[f64], out: &mut [u8]) {
        match self {
            Self::Few(edges) => count_passed(edges.iter().copied(), values, out),
            Self::Many(heaps) => heaps.locate_f64(values, out),
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn count_passed<T: Copy + PartialOrd, I: Iterator<Item = T>>(
    edges: I,
    values: &[T],
    out: &mut [u8],
) {
    out.fill(0);
    for edge in edges {
        out.iter_mut().zip(values).for_each(|(out, &value)| *out += u8::from(value >= edge));
    }
}

/// The edge rounded up to float32, which float32 values cannot tell from the edge itself.
fn raised(edge: f64) -> f32 {
    let nearest = edge as f32;
    if f64::from(nearest) < edge { nearest.next_up() } else { nearest }
}

#[derive(Debug, Clone)]
pub struct Heaps {
    depth: u32,
    exact: Heap<f64>,
    raised: Heap<f32>,
    #[cfg(target_arch = "x86_64")]
    narrowed: Option<avx512::Narrowed>,
}

impl Heaps {
    fn new(edges: &[f64]) -> Self {
        let depth = usize::BITS - edges.len().leading_zeros();
        let exact: Heap<f64> = std::array::from_fn(|node| {
            if node == 0 || node >= 1 << depth {
                return f64::NAN;
            }
            let level = node.ilog2();
            let rank = ((2 * (node - (1 << level)) + 1) << (depth - 1 - level)) - 1;
            edges.get(rank).copied().unwrap_or(f64::NAN)
        });
        Self {
            depth,
            exact,
            raised: exact.map(raised),
            #[cfg(target_arch = "x86_64")]
            narrowed: avx512::Narrowed::new(edges, &exact),
        }
    }

    pub fn locate_f32(&self, values: &[f32], out: &mut [u8]) {
        #[cfg(target_arch = "x86_64")]
        if avx512::locate(&self.raised, self.depth, values, out) {
            return;
        }
        descend(&self.raised, self.depth, values, out);
    }

    pub fn locate_f64(&self, values: &[f64], out: &mut [u8]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(narrowed) = &self.narrowed {
            return narrowed.locate(self.depth, values, out);
        }
        descend(&self.exact, self.depth, values, out);
    }
}

/// Several searches advance together, so that one's load hides behind the others'.
fn descend<T: Copy + PartialOrd>(heap: &Heap<T>, depth: u32, values: &[T], out: &mut [u8]) {
    fn together<T: Copy + PartialOrd, const N: usize>(
        heap: &Heap<T>,
        depth: u32,
        values: &[T; N],
    ) -> [u8; N] {
        let mut nodes = [1_usize; N];
        for _ in 0..depth {
            for (node, value) in nodes.iter_mut().zip(values) {
                *node = 2 * *node + usize::from(*value >= heap[*node % BYTE_SLOTS]);
            }
        }
        nodes.map(|node| (node - (1 << depth)) as u8)
    }

    let (groups, rest) = values.as_chunks::<8>();
    let (out_groups, out_rest) = out.as_chunks_mut::<8>();
    for (values, out) in groups.iter().zip(out_groups) {
        *out = together(heap, depth, values);
    }
    for (&value, out) in rest.iter().zip(out_rest) {
        [*out] = together(heap, depth, &[value]);
    }
}

/// The whole heap fits in sixteen registers, so a step is a permutation and not a load.
#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Heap, descend};

    /// Values are fetched from memory this far ahead.
    const AHEAD: usize = 1024;

    /// Float64 values are searched as float32. Rounding keeps order, so if it keeps the edges
    /// apart the count is at most one too high, and one exact comparison corrects it.
    #[derive(Debug, Clone)]
    pub struct Narrowed {
        heap: Heap<f32>,
        lower_edges: Heap<f64>,
    }

    impl Narrowed {
        pub fn new(edges: &[f64], exact: &Heap<f64>) -> Option<Self> {
            let apart = edges.is_sorted_by(|&a, &b| (a as f32) < b as f32);
            (apart && is_x86_feature_detected!("avx512f")).then(|| Self {
                heap: exact.map(|edge| edge as f32),
                lower_edges: std::array::from_fn(|slot| {
                    edges.get(slot.wrapping_sub(1)).copied().unwrap_or(f64::NEG_INFINITY)
                }),
            })
        }

        pub fn locate(&self, depth: u32, values: &[f64], out: &mut [u8]) {
            let mut narrow = [0.0; 512];
            for (values, out) in values.chunks(512).zip(out.chunks_mut(512)) {
                narrow.iter_mut().zip(values).for_each(|(narrow, &x)| *narrow = x as f32);
                locate(&self.heap, depth, &narrow[..values.len()], out);
                for (slot, &value) in out.iter_mut().zip(values) {
                    *slot -= u8::from(value < self.lower_edges[usize::from(*slot)]);
                }
            }
        }
    }

    /// Returns false, having done nothing, on a processor without AVX-512.
    pub fn locate(heap: &Heap<f32>, depth: u32, values: &[f32], out: &mut [u8]) -> bool {
        let available = is_x86_feature_detected!("avx512f");
        if available {
            // SAFETY: the processor has the one feature that the function enables.
            unsafe { locate_in_registers(heap, depth, values, out) };
        }
        available
    }

    #[target_feature(enable = "avx512f")]
    fn locate_in_registers(heap: &Heap<f32>, depth: u32, values: &[f32], out: &mut [u8]) {
        // SAFETY: the types have one size, and every bit pattern is valid in both.
        let registers = unsafe { transmute::<Heap<f32>, [__m512; 16]>(*heap) };
        let one = _mm512_set1_epi32(1);
        let among_32 =
            |at: usize, node| _mm512_permutex2var_ps(registers[at], node, registers[at + 1]);
        let has_bit = |node, bit: i32| _mm512_test_epi32_mask(node, _mm512_set1_epi32(bit));
        let among_64 = |at: usize, node| {
            _mm512_mask_blend_ps(has_bit(node, 32), among_32(at, node), among_32(at + 2, node))
        };

        let (groups, rest) = values.as_chunks::<64>();
        let (out_groups, out_rest) = out.as_chunks_mut::<64>();
        for (values, out) in groups.iter().zip(out_groups) {
            // The processor's own prefetcher stops at each page's end. A hint never faults.
            for line in 0..4 {
                _mm_prefetch::<_MM_HINT_T1>(values.as_ptr().wrapping_add(AHEAD + 16 * line).cast());
            }
            // SAFETY: as above.
            let values = unsafe { transmute::<[f32; 64], [__m512; 4]>(*values) };
            let mut nodes = [one; 4];
            for level in 0..depth {
                for (node, &value) in nodes.iter_mut().zip(&values) {
                    let edge = match level {
                        0..5 => among_32(0, *node),
                        5 => among_32(2, *node),
                        6 => among_64(4, *node),
                        _ => {
                            let upper_half = has_bit(*node, 64);
                            _mm512_mask_blend_ps(
                                upper_half,
                                among_64(8, *node),
                                among_64(12, *node),
                            )
                        }
                    };
                    let left = _mm512_add_epi32(*node, *node);
                    let at_or_above = _mm512_cmp_ps_mask::<_CMP_GE_OQ>(value, edge);
                    *node = _mm512_mask_add_epi32(left, at_or_above, left, one);
                }
            }
            let first_leaf = _mm512_set1_epi32(1 << depth);
            let slots = nodes.map(|node| _mm512_cvtepi32_epi8(_mm512_sub_epi32(node, first_leaf)));
            // SAFETY: as above.
            *out = unsafe { transmute::<[__m128i; 4], [u8; 64]>(slots) };
        }
        descend(heap, depth, rest, out_rest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_portable_search_counts_edges() {
        for count in 0..=254 {
            let edges: Vec<f64> = (0..count).map(f64::from).collect();
            let values: Vec<f64> = (-3..520).map(|k| f64::from(k) / 2.0).collect();
            let (search, mut out) = (Heaps::new(&edges), vec![0; values.len()]);
            descend(&search.exact, search.depth, &values, &mut out);
            for (&slot, value) in out.iter().zip(&values) {
                assert_eq!(usize::from(slot), edges.iter().filter(|&edge| edge <= value).count());
            }
        }
    }
}
