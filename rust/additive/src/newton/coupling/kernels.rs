//! The loops of a sweep over the sampled rows.

use stumprank_data::binning::BYTE_SLOTS;
use stumprank_data::cells::Entry;
use stumprank_data::histogram::BySlot;

/// Neighbouring rows often share a slot; taking turns among several sums keeps them from waiting.
const LANES: usize = 4;

/// Σ curvature · shift by slot.
pub struct Lanes(BySlot<[f64; LANES]>);

impl Lanes {
    pub fn new() -> Self {
        Self([[0.0; LANES]; BYTE_SLOTS])
    }

    pub fn empty_into(&mut self, totals: &mut [f64]) {
        for (total, lanes) in totals.iter_mut().zip(&mut self.0) {
            let [a, b, c, d] = std::mem::take(lanes);
            *total += (a + b) + (c + d);
        }
    }

    pub fn sum(&mut self, slots: &[u8], curvatures: &[f64], shifts: &[f64]) {
        let rows = curvatures.as_chunks::<LANES>().0.iter().zip(shifts.as_chunks::<LANES>().0);
        for (slots, (curvatures, shifts)) in slots.as_chunks::<LANES>().0.iter().zip(rows) {
            self.add(slots, curvatures, shifts);
        }
        for row in slots.len() / LANES * LANES..slots.len() {
            self.0[usize::from(slots[row])][row % LANES] += curvatures[row] * shifts[row];
        }
    }

    pub fn sum_listed(&mut self, entries: &[Entry], curvatures: &[f64], shifts: &[f64]) {
        let (curvatures, (groups, rest)) =
            (&curvatures[..shifts.len()], entries.as_chunks::<LANES>());
        let mut add = |entries: &[Entry]| {
            for (lane, entry) in entries.iter().enumerate() {
                self.0[entry.slot()][lane % LANES] += curvatures[entry.row()] * shifts[entry.row()];
            }
        };
        groups.iter().for_each(|group| add(group));
        add(rest);
    }

    /// One loop for both jobs, so that each shift is loaded once.
    pub fn move_and_sum(
        &mut self,
        moved: &[u8],
        by: &BySlot<f64>,
        slots: &[u8],
        curvatures: &[f64],
        shifts: &mut [f64],
    ) {
        let inputs = moved.as_chunks::<LANES>().0.iter().zip(slots.as_chunks::<LANES>().0);
        let rows = curvatures.as_chunks::<LANES>().0.iter().zip(shifts.as_chunks_mut::<LANES>().0);
        for ((moved, slots), (curvatures, shifts)) in inputs.zip(rows) {
            *shifts = std::array::from_fn(|lane| shifts[lane] + by[usize::from(moved[lane])]);
            self.add(slots, curvatures, shifts);
        }
        for row in slots.len() / LANES * LANES..slots.len() {
            shifts[row] += by[usize::from(moved[row])];
            self.0[usize::from(slots[row])][row % LANES] += curvatures[row] * shifts[row];
        }
    }

    #[inline(always)]
    fn add(&mut self, slots: &[u8; LANES], curvatures: &[f64; LANES], shifts: &[f64; LANES]) {
        let products: [f64; LANES] = std::array::from_fn(|lane| curvatures[lane] * shifts[lane]);
        for lane in 0..LANES {
            self.0[usize::from(slots[lane])][lane] += products[lane];
        }
    }
}
