//! The constants that shape a card.

/// Shapes that the data choose.
pub mod shapes {
    /// The data contradict a monotone shape if it loses this much evidence, in nats, and also this
    /// share of what the feature explains.
    pub const CONTRADICTING_EVIDENCE: f64 = 3.0;
    pub const CONTRADICTING_SHARE: f64 = 0.2;
    /// So does a grid with this share of the variance of the feature's main effect.
    pub const CROSSED_SHARE: f64 = 1.0;
    /// Where bins are limited for people's sake, a grid has no more rows or columns than this.
    pub const MOST_LIMITED_BANDS: usize = 6;
}

/// Which features a card keeps.
pub mod support {
    /// The rank correlation from which two columns are one.
    pub const COPY: f64 = 0.995;
    /// Of two copies the earlier stays, unless the later has this many nats more.
    pub const BETTER_COPY: f64 = 3.0;
    /// The factor on the odds, and the Bayes factor that every feature needs.
    pub const CAUTION: f64 = 2.0;
    pub const LEAST_FACTOR: f64 = 2.0;
    /// Features may come back if this share of the candidates stood, and if that much of their
    /// information is their own.
    pub const LEAST_STANDING: f64 = 0.25;
    pub const LEAST_OWN: f64 = 0.5;
    /// They need a Bayes factor of one for this much information about the log-odds, which is a
    /// little under the number of bad rows. It goes with the square of that, but never below the
    /// least.
    pub const INFORMATION: f64 = 250.0;
    pub const LEAST_LENIENT_FACTOR: f64 = 0.3;
    /// Only this many of the largest effects are compared with each other.
    pub const MOST_COMPARED: usize = 256;
    /// Added to their correlations with themselves, so that equal effects can be told apart.
    pub const DISTINCTNESS: f64 = 1e-3;
    /// The evidence is worked out again once its inputs have moved by this share.
    pub const STALE: f64 = 0.01;
    /// A feature with this many nats alone predicts the label, even if it adds nothing to the
    /// others.
    pub const CLEAR_NATS: f64 = 5.0;
}
