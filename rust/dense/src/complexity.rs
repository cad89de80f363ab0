//! Every stump of a table at once: the supremum inside a Rademacher average.
//!
//! Bartlett and Mendelson (2002), "Rademacher and Gaussian complexities".

use rayon::prelude::*;
use stumprank_data::binning::{Bins, check_columns};
use stumprank_data::column::Frame;
use stumprank_data::slots::{Slots, accumulate_rows};
use stumprank_data::{Error, Result, stumps};

struct Located {
    slots: Slots,
    slot_count: usize,
    /// Each interval's share of the rows that fall in intervals.
    shares: Vec<f64>,
}

pub struct StumpClass {
    rows: usize,
    features: Vec<Located>,
}

impl StumpClass {
    pub fn new(bins: &[Bins], frame: &Frame<'_>) -> Result<Self> {
        check_columns(bins, frame)?;
        let locate = |(bins, column): (&Bins, _)| {
            let shape = bins.shape();
            let slots = Slots::encode(bins, column, 0..frame.rows);
            let counts = sums_by_slot(&slots, shape.slots(), std::iter::repeat_n(1.0, frame.rows));
            let counts = &counts[..shape.intervals];
            let inside = counts.iter().sum::<f64>().max(1.0);
            let shares = counts.iter().map(|count| count / inside).collect();
            Located { slots, slot_count: shape.slots(), shares }
        };
        let features = bins.par_iter().zip(&frame.columns).map(locate).collect();
        Ok(Self { rows: frame.rows, features })
    }

    /// The largest |Σ vᵢ·g(xᵢ)| over the stumps g.
    pub fn best_alignment(&self, values: &[f64]) -> Result<f64> {
        if values.len() != self.rows {
            return Err(Error::Input(format!("{} values for {} rows", values.len(), self.rows)));
        }
        let best = |feature: &Located| {
            let sums = sums_by_slot(&feature.slots, feature.slot_count, values.iter().copied());
            stumps::best_alignment(&sums, &feature.shares)
        };
        Ok(self.features.par_iter().map(best).reduce(|| 0.0, f64::max))
    }
}

fn sums_by_slot(slots: &Slots, count: usize, values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sums = vec![0.0; count];
    accumulate_rows(slots, values.enumerate(), &mut sums, |sum, value| *sum += value);
    sums
}
