//! The constants that shape a fit. Those that only affect speed or rounding stand beside their
//! kernels.

pub mod interactions;
pub mod page;

/// What the rows are worth, and how many of them judge a fit.
pub mod holdout {
    /// Tolerances and counts of rows are stated for a logistic fit with this share of positives, or
    /// a more balanced one. Rarer events make a row worth less.
    pub const USUAL_RATE: f64 = 0.08;
    /// A design effect under this is the noise of its estimate.
    pub const LEAST_DESIGN_EFFECT: f64 = 1.1;
    /// Folds are used until they have held out about this many effective rows. Few are enough to
    /// check the marginal likelihood; a choice that rests on them alone needs many.
    pub const ROWS_TO_CHECK: f64 = 1_500.0;
    pub const ROWS_TO_CHOOSE: f64 = 12_800.0;
    /// In their natural units the best penalties hardly depend on the number of rows, so a fold
    /// uses no more than this many. Tables need more to be found.
    pub const PENALTY_ROWS: f64 = 80_000.0;
    pub const TABLE_ROWS: f64 = 250_000.0;
}

/// The strength of the two penalties.
pub mod search {
    /// The first L1 penalty, in standard deviations of a stump's gradient. It is enough to flatten
    /// most of the noise, and the ridge shrinks what is left.
    pub const FIRST_L1: f64 = 0.15;
    /// The first ridge, in nats. It expects a feature to move the log-odds by about 0.6.
    pub const FIRST_RIDGE: f64 = 5.0;
    /// Among more features than this each is less likely to matter, so both start stronger.
    pub const USUAL_FEATURES: f64 = 25.0;
    /// A move must gain this many nats on the held-out rows, or it would only chase their noise.
    pub const LEAST_GAIN: f64 = 4.0;
    /// The search joins intervals into runs of about this many rows, and keeps at least as many
    /// runs. Finer ones cost more to sweep than the rows do.
    pub const ROWS_A_RUN: f64 = 32.0;
}

/// Each feature's own variance.
pub mod scales {
    /// A variance lies within this many octaves above the usual one, and half as many below, where
    /// a feature is already flat. The search makes no more moves than that either.
    pub const MOST_OCTAVES: i32 = 16;
    /// The evidence, in nats, that each octave away from the other features must be worth. Alone,
    /// a weak feature's variance is mostly noise.
    pub const DOUBT: f64 = 1.0;
    /// The octaves of price that a stump loses for each octave up, so that a few strong features
    /// among many do not pay the price that holds the rest flat.
    pub const DISCOUNT: f64 = 0.3;
    /// The usual variance of a label's value. It is wide, since a first fit that is too stiff
    /// leaves one column's effect to the others.
    pub const LABEL_VARIANCE: f64 = 0.5;
    /// The share of a feature's variance that follows its rows. The rest lets a thin tail move.
    pub const BY_ROWS: f64 = 0.6;
    /// One draw of noise says little of a small term's overlap with others. It counts as much as
    /// the whole model's once the term has this many degrees of freedom.
    pub const POOLED_FREEDOM: f64 = 8.0;
}

/// When a solve has come close enough.
pub mod stopping {
    /// A sharp hinge can need hundreds.
    pub const MOST_FINAL_STEPS: usize = 600;
    /// A solve that converges as it should needs fewer steps than this, and each step fewer sweeps.
    /// A rough one stops there, and a final one goes over to the exact method if it is small.
    pub const PATIENCE: usize = 12;
    /// A rough solve stops once its gap, or the gain of its last step, is this share of the
    /// penalty's value. Newton's next step would gain a hundredth of that.
    pub const ROUGH_SHARE: f64 = 0.3;
    /// A model is swept until a sweep gains this share of what the first did. It is no truer.
    pub const FORCING: f64 = 0.01;
}

/// Fitting for the head of a ranking.
pub mod head {
    /// The rows' weights are the mean of this many rounds', since one round's swing to and fro.
    pub const TOP_ROUNDS: usize = 5;
    /// Pairs' weights settle sooner, since they change smoothly with the ranks.
    pub const NDCG_ROUNDS: usize = 2;
    /// The weight left to a row far from the top, which keeps it from drifting in.
    pub const LEAST_EMPHASIS: f64 = 0.02;
    /// Graded labels are measured as the mean over this many cuts, which is all of five grades'.
    pub const LABEL_CUTS: usize = 4;
}
