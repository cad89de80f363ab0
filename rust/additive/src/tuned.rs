//! The constants that shape a fit. Those that only affect speed or rounding stand beside their
//! kernels.

pub mod interactions;
pub mod page;

/// What the rows are worth, and how many of them judge a fit.
pub mod holdout {
    /// A logistic fit with this risk, in bits, has 8% positives. Tolerances are stated for such a
    /// fit or a more balanced one, and shrink with the risk below it.
    pub const USUAL_RISK: f64 = 0.4;
    /// Such a fit has this many rows for each event.
    pub const ROWS_AN_EVENT: f64 = 12.0;
    /// A design effect under this is the noise of its estimate.
    pub const LEAST_DESIGN_EFFECT: f64 = 1.1;
    /// Folds are used until they have held out about this many effective rows, or are this many: to
    /// choose penalties, and to choose tables, which gain from each fold's own finds.
    pub const FOR_PENALTIES: (f64, u8) = (8_000.0, 4);
    pub const FOR_TABLES: (f64, u8) = (16_000.0, 4);
    /// With queries the folds also choose the pairs' weights, by a measure that is far noisier.
    pub const FOR_QUERIES: (f64, u8) = (20_000.0, 5);
    /// Up to this many cells, tables are chosen on every fold.
    pub const CHEAP_CELLS: f64 = 150_000.0;
    /// In their natural units the best penalties hardly depend on the number of rows, so a fold
    /// uses no more than this many. Tables need more to be found.
    pub const PENALTY_ROWS: f64 = 80_000.0;
    pub const TABLE_ROWS: f64 = 250_000.0;
}

/// The search of the two penalties.
pub mod search {
    /// Where the search starts, in the natural units of the L1 penalty and the ridge, and the
    /// ratios that it moves by.
    pub const FIRST: [f64; 2] = [0.2, 5.0];
    pub const USUAL_FEATURES: f64 = 25.0;
    pub const RATIOS: [f64; 2] = [2.0, 4.0];
    /// A move must gain this many nats on the held-out rows, or it would only chase their noise.
    pub const LEAST_GAIN: f64 = 3.0;
    /// A move is not tried again while it has lost this many times what the others have gained.
    pub const CLEAR_LOSS: f64 = 2.0;
    /// Beyond this multiple of the constant model's held-out risk, both penalties grow fourfold at
    /// a time, to at most this many doublings.
    pub const WORSE_THAN_NONE: f64 = 1.1;
    pub const MOST_RETREAT: i32 = 20;
    /// A few huge labels can make a nat seem very dear, so for a real label this share of the risk
    /// is a gain too.
    pub const CLEAR_SHARE: f64 = 0.03;
    /// The units are renewed, up to so many times, while the residuals' variance falls by this
    /// factor.
    pub const QUIETER: f64 = 4.0;
    pub const MOST_RENEWALS: i32 = 8;
    pub const CELL_LIMITS: [std::ops::RangeInclusive<i32>; 2] = [-6..=8, -4..=6];
    /// A run has about this many rows, but a feature keeps at least so many runs.
    pub const ROWS_A_RUN: f64 = 32.0;
    pub const FEWEST_RUNS: usize = 32;
}

/// Each feature's own scale.
pub mod scales {
    /// The prior variances tried, as powers of two of the first fit's.
    pub const OCTAVES: std::ops::RangeInclusive<i32> = -8..=16;
    /// A variance may grow by no more than the square of the independent rows over this.
    pub const FEWEST_ROWS: f64 = 25.0;
    /// The evidence, in nats, that each octave up and each octave down must be worth.
    pub const DOUBT_OF_MORE: f64 = 1.0;
    pub const DOUBT_OF_LESS: f64 = 1.5;
    /// The octaves of price that a stump loses for each octave up, and gains for each octave down.
    pub const DISCOUNT: f64 = 0.45;
    pub const SURCHARGE: f64 = 0.1;
    /// Other such columns have already fitted some of a label's noise, so its variance is found
    /// too small.
    pub const LABEL_BOOST: f64 = 2.0;
    /// Held-out rows may take that back, and as much again.
    pub const MOST_LABEL_HALVINGS: usize = 2;
    /// Labels with less evidence than this tell nothing, and get this factor on their variance.
    pub const LEAST_LABEL_NATS: f64 = 3.0;
    pub const NO_EVIDENCE: f64 = 1e-3;
    /// The first guess at the variance of a label's value, before its marginal likelihood is known.
    pub const LABEL_VARIANCE: f64 = 0.5;
}

/// When a solve has come close enough.
pub mod stopping {
    pub const MOST_FINAL_STEPS: usize = 600;
    /// A solve that has taken this many steps goes over to the exact method, if it is small enough.
    pub const PATIENCE: usize = 30;
    pub const MOST_ROUGH_STEPS: usize = 12;
    /// A rough solve stops at this share of the penalty's value. The gap is first order in the
    /// error, so the risk is then far closer than that.
    pub const ROUGH_GAP: f64 = 0.3;
    /// With a ridge it stops at a gap of this many nats, or after a step that gained under this
    /// share of the penalty's value plus so many nats. Newton's next step would gain a hundredth of
    /// that.
    pub const ROUGH_NATS: f64 = 0.5;
    pub const SETTLED_SHARE: f64 = 0.3;
    pub const SETTLED_NATS: f64 = 5.0;
    pub const MOST_ROUGH_SWEEPS: usize = 12;
    /// A model is swept until a sweep gains this share of what the first did, or the smaller share
    /// if its Hessian is exact and the solve final.
    pub const FORCING: f64 = 0.01;
    pub const EXACT_FORCING: f64 = 1e-3;
}

/// Fitting for the head of a ranking.
pub mod head {
    pub const TOP_ROUNDS: usize = 5;
    pub const NDCG_ROUNDS: usize = 2;
    /// The weight left to a row far from the top.
    pub const LEAST_EMPHASIS: f64 = 0.02;
    /// Graded labels are measured as the mean over this many cuts into two classes.
    pub const LABEL_CUTS: usize = 4;
}
