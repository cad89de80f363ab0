//! The constants that shape terms of several features.

/// What held-out rows must gain for more terms to be taken.
pub mod judge {
    /// In nats. Terms that fit only noise gain this much in about one small fit of a hundred.
    pub const LEAST_GAIN: f64 = 5.0;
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
