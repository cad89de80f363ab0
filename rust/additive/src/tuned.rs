//! The constants that shape a fit. Those that only affect speed or rounding stand beside their
//! kernels.

/// What the rows are worth, and how many of them judge a fit.
pub mod holdout {
    /// Tolerances and counts of rows are stated for a logistic fit with this share of positives, or
    /// a more balanced one. Rarer events make a row worth less.
    pub const USUAL_RATE: f64 = 0.08;
    /// The independent rows that a value needs to be believed. A rule covers as many, and a variance
    /// grows by no more than the square of all rows over this.
    pub const FEWEST_ROWS: f64 = 30.0;
    /// A design effect under this is the noise of its estimate.
    pub const LEAST_DESIGN_EFFECT: f64 = 1.1;
    /// Folds are used until they have held out about this many effective rows. Few are enough to
    /// check the marginal likelihood; a choice that rests on them alone needs many. A page chooses
    /// its lines on as many.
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

/// What held-out rows must gain for more terms to be taken.
pub mod judge {
    /// In nats. Terms that fit only noise gain this much in about one small fit of a hundred.
    pub const CLEAR_GAIN: f64 = 5.0;
    /// A query's documents err together, so their nats overstate the evidence.
    pub const FIRST_GAIN_IN_QUERIES: f64 = 20.0;
}

/// Grids, and the bands that they share with rules.
pub mod grids {
    /// The fewest and the most bands of a feature. Between them, a pair has a cell for each nat that
    /// the main effects gained, which shows how much detail the rows support.
    pub const BANDS: (usize, usize) = (40, 60);
    /// Bands this far apart, on a scale from 0 to 1, have a prior correlation of 1/e.
    pub const CORRELATION_LENGTH: f64 = 0.3;
    /// The pairs that are weighed, each at the cost of a visit to every row.
    pub const PAIRS: usize = 300;
    /// The evidence, in nats, that a grid needs in each stage. Weak rules do better than the later
    /// stages, and take their place where they may.
    pub const STAGES: [f64; 4] = [12.0, 6.0, 2.0, 0.5];
    /// The tables taken between two refits. More would be judged on stale residuals.
    pub const MOST_AT_ONCE: usize = 12;
    /// Joining a grid's bands may give up this share of what it explains.
    pub const SPARE_SHARE: f64 = 0.015;
}

/// Tables that list pairs of labels, or documents.
pub mod sparse {
    /// Held-out rows choose a table's variance among these. For pairs of labels they multiply the
    /// geometric mean of the two features' own variances.
    pub const FACTORS: [f64; 4] = [0.125, 0.5, 2.0, 8.0];
    /// Each of those is taken to be at least this, for pairs whose labels say nothing alone.
    pub const LEAST_VARIANCE: f64 = 0.02;
    /// Two features tell documents apart if their rows fill no more than this share of the cells
    /// that chance would.
    pub const MOST_OCCUPIED: f64 = 0.5;
    /// Chance keeps what the two have in common, down to blocks of this many intervals.
    pub const BLOCK: usize = 16;
}

/// Rules. Sizes are in units of a box's own noise, and curvatures in nats.
pub mod rules {
    /// The size of gradient that makes a rule strong. The best of a million boxes has 5 by chance.
    pub const STRONG: f64 = 6.0;
    /// The gradient that a rule's weight must beat. Other terms have taken much of its noise.
    pub const PRICE: f64 = 0.5;
    /// The precision of a rule's prior: a part that holds small boxes back, and for a weak rule a
    /// multiple of its own curvature, which acts as boosting's learning rate does.
    pub const PRECISION: (f64, f64) = (40.0, 4.0);
    /// The prior's variance triples with each round of weak rules, up to this factor.
    pub const LOOSEST: f64 = 10.0;
    /// The most rounds, and the nats a row that one must gain for the next to be worth its
    /// time, which grows with the rules so far.
    pub const ROUNDS: (u64, f64) = (12, 0.0015);
    /// The boxes that a fold tries in a round. Their search then costs about what their fit does.
    pub const TRIES: usize = 120;
}

/// A card, and a model of few lines.
pub mod page {
    /// Evidence, in nats, that chance seldom gives: a Bayes factor of twenty.
    pub const CLEAR_NATS: f64 = 3.0;
    /// The share of what a cut, a feature or a model explains that may go for a plainer card: for a
    /// rounder edge, a monotone shape or fewer features.
    pub const SPARE_SHARE: f64 = 0.05;
    /// A share of what a model explains that no measure of it shows: about 0.0001 of AUC.
    pub const INVISIBLE_SHARE: f64 = 1e-3;
    /// A rule is harder to read than a bin, so it must gain more: by this share of an average line,
    /// over the share of the larger model that is interactions.
    pub const RULE_MARGIN: f64 = 0.004;
    /// The cuts, the rules and the pairs of features that a round of a page's growth weighs. Its
    /// time goes with the square of this.
    pub const LISTED: usize = 72;
    /// Where bins are limited for people's sake, a grid has no more rows or columns than this.
    pub const MOST_LIMITED_BANDS: usize = 6;
    /// The rank correlation from which two columns are one.
    pub const COPY: f64 = 0.995;
    /// The factor on the odds against a feature, and the Bayes factor that every feature needs.
    pub const CAUTION: f64 = 2.0;
    /// Only this many of the largest effects are compared with each other, since that is quadratic.
    pub const MOST_COMPARED: usize = 256;
    /// Features that the rows do not speak against come back if this share of the candidates stood.
    pub const LEAST_STANDING: f64 = 0.25;
    /// They need a Bayes factor of one for this much information about the log-odds, which is a little
    /// under the number of bad rows. It goes with the square of that.
    pub const INFORMATION: f64 = 250.0;
}
