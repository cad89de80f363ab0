//! The constants that shape tables of several features.

/// A grid's axes and their prior.
pub mod axes {
    /// An axis keeps a function for every two bands, but at least this many. Rougher ones have too
    /// little variance to matter.
    pub const LEAST_RANK: usize = 16;
    /// Bands this far apart, on a scale from 0 to 1, have a prior correlation of 1/e.
    pub const CORRELATION_LENGTH: f64 = 0.3;
    /// A main effect that varies less than this in all says nothing about where to cut.
    pub const LEAST_VARIATION: f64 = 0.02;
    /// The bands of an axis before banding: of a pair, once the main effects have gained so many
    /// nats and so show how much detail the rows support; and of a table of more features.
    pub const PAIR_BANDS: [(f64, usize); 3] =
        [(15_000.0, 64), (5_000.0, 48), (f64::NEG_INFINITY, 32)];
    pub const FEWER_BANDS: usize = 10;
    /// All pairs are weighed if they are this few, or if that visits so few rows, a pair's own
    /// algebra counting for some. Otherwise those of the strongest features are, and the best of a
    /// sketch of all the rest.
    pub const ALL_PAIRS: usize = 300;
    pub const ALL_PAIRS_ROWS: usize = 40_000_000;
    pub const ROWS_A_PAIR: usize = 12_000;
    pub const STRONGEST: usize = 16;
    pub const SKETCHED: usize = 180;
}

/// Which grids are taken.
pub mod grids {
    /// The evidence, in nats, that a table needs in each stage. Held-out risk says where to stop.
    pub const STAGES: [f64; 5] = [12.0, 6.0, 2.0, 0.5, 0.25];
    /// In stages that ask for this much, a table must keep half of it beside the others.
    pub const STRICT: f64 = 6.0;
    /// A stage weighs this many of the best again, one at a time, and takes no more than so many.
    pub const TRIES: usize = 36;
    pub const MOST_A_STAGE: usize = 12;
    /// The candidates that stay for the next stage.
    pub const SHORTLIST: usize = 150;
    /// The held-out nats that the first tables must gain, and each later stage.
    pub const FIRST_GAIN: f64 = 6.0;
    pub const NEXT_GAIN: f64 = 3.0;
    /// A query's documents err together, so their nats overstate the evidence.
    pub const FIRST_GAIN_IN_QUERIES: f64 = 20.0;
    /// A later stage must also gain this share of the gain so far, since it refines the earlier
    /// tables too, and that alone would let false ones in.
    pub const NEXT_SHARE: f64 = 0.01;
    /// Tables gain no more than about this share of their evidence on the held-out rows, which are
    /// a quarter as many. A stage that cannot reach the share above is not run.
    pub const HELD_OUT_RETURN: f64 = 0.5;
    /// A new table starts at this share of its own Newton step, since others overlap it.
    pub const FIRST_STEP: f64 = 0.8;
}

/// Which sparse tables are taken.
pub mod sparse {
    /// The pairs tried, among this many of the strongest features.
    pub const MOST_PAIRS: usize = 16;
    pub const MOST_FEATURES: usize = 12;
    /// A pair's variance is one of these times the geometric mean of its features' variances, each
    /// of which is taken to be at least this.
    pub const FACTORS: [f64; 4] = [0.125, 0.5, 2.0, 8.0];
    pub const LEAST_VARIANCE: f64 = 0.02;
    /// The next factor is tried if the last one made this share of the gain.
    pub const ENOUGH_TO_GO_ON: f64 = 0.5;
    /// A pair with under this many cells for each label of its finer feature only repeats that one.
    pub const NESTED: f64 = 1.1;
    /// Two features tell documents apart if each has this many intervals, and their rows fill no
    /// more than this share of the cells that chance would.
    pub const FINE: usize = 64;
    pub const MOST_OCCUPIED: f64 = 0.5;
    /// Chance keeps what the two have in common, down to blocks of this many intervals.
    pub const BLOCK: usize = 16;
}

/// How grids are banded.
pub mod banding {
    /// Merging may give up this many nats, and this share of what the grid explains.
    pub const SPARE_NATS: f64 = 0.05;
    pub const SPARE_SHARE: f64 = 0.005;
    /// The bands of intervals or of categories that may stay: eight over half of them, or this
    /// many.
    pub const USUAL_BANDS: usize = 24;
    /// A cell without rows counts for this share of what its row and column suggest.
    pub const EMPTY_CELL: f64 = 0.05;
}
