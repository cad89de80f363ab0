//! Whether held-out rows support more terms.

use stumprank_data::Result;

use crate::newton::folds::Folds;
use crate::tuned::judge::{CLEAR_GAIN, FIRST_GAIN_IN_QUERIES};

/// Keeps the last folds whose terms clearly lowered the held-out risk.
pub struct Judge<'f, 'a> {
    pub best: &'f mut Folds<'a>,
    pub lowest_risk: f64,
    /// The fall in that risk which a trial must show.
    needed: f64,
    /// Of the last trial, whether or not it was kept.
    last_risk: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Kept,
    /// A trial that builds on it may yet be kept.
    Promising,
    Hopeless,
}

impl<'f, 'a> Judge<'f, 'a> {
    pub fn new(best: &'f mut Folds<'a>) -> Result<Self> {
        let (dispersion, risk) = (best.held_out_dispersion()?, best.held_out_risk()?);
        let has_queries = best.0[0].problem.census.queries > 0;
        let needed = dispersion * if has_queries { FIRST_GAIN_IN_QUERIES } else { CLEAR_GAIN };
        Ok(Self { best, lowest_risk: risk, needed, last_risk: risk })
    }

    /// The best folds, to be tried with more terms.
    pub fn trial(&mut self) -> Folds<'a> {
        self.last_risk = self.lowest_risk;
        self.best.clone()
    }

    /// The next offer builds on `trial`, whatever was offered since.
    pub fn resume(&mut self, trial: &Folds<'a>) -> Result<()> {
        trial.held_out_risk().map(|risk| self.last_risk = risk)
    }

    pub fn offer(&mut self, trial: &Folds<'a>) -> Result<Verdict> {
        let risk = trial.held_out_risk()?;
        let (gain, before) =
            (self.lowest_risk - risk, std::mem::replace(&mut self.last_risk, risk));
        if gain >= self.needed {
            self.needed = CLEAR_GAIN * trial.held_out_dispersion()?;
            (*self.best, self.lowest_risk) = (trial.clone(), risk);
            return Ok(Verdict::Kept);
        }
        // Two more trials that gain as much as this one did would be enough.
        Ok(if before - risk >= (self.needed - gain) / 2.0 {
            Verdict::Promising
        } else {
            Verdict::Hopeless
        })
    }
}
