//! Whether held-out rows support more terms.

use stumprank_data::Result;

use crate::newton::folds::Folds;
use crate::tuned::interactions::judge::{FIRST_GAIN_IN_QUERIES, LEAST_GAIN, LEAST_SHARE};

/// Keeps the last folds whose terms clearly lowered the held-out risk.
pub struct Judge<'f, 'a> {
    pub best: &'f mut Folds<'a>,
    dispersion: f64,
    first_gain: f64,
    plain_risk: f64,
    lowest_risk: f64,
}

impl<'f, 'a> Judge<'f, 'a> {
    pub fn new(best: &'f mut Folds<'a>) -> Result<Self> {
        let (dispersion, risk) = (best.held_out_dispersion()?, best.held_out_risk()?);
        let has_queries = best.0[0].problem.census.queries > 0;
        let first_gain = if has_queries { FIRST_GAIN_IN_QUERIES } else { LEAST_GAIN };
        Ok(Self { best, dispersion, first_gain, plain_risk: risk, lowest_risk: risk })
    }

    /// In nats, as is what `offer` returns.
    pub fn gain_so_far(&self) -> f64 {
        (self.plain_risk - self.lowest_risk) / self.dispersion
    }

    /// What `trial` gains over the best before it.
    pub fn offer(&mut self, trial: &Folds<'a>) -> Result<f64> {
        let (risk, so_far) = (trial.held_out_risk()?, self.gain_so_far());
        let gain = (self.lowest_risk - risk) / self.dispersion;
        if gain >= if so_far > 0.0 { LEAST_GAIN.max(LEAST_SHARE * so_far) } else { self.first_gain }
        {
            (*self.best, self.lowest_risk) = (trial.clone(), risk);
        }
        Ok(gain)
    }
}
