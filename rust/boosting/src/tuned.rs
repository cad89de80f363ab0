//! The constants that shape a fit. Those that only affect speed stand beside their kernels.

// Steps.

/// The weight of a rule that makes no error, in place of infinity.
pub const MAX_WEIGHT: f64 = 20.0;
/// An alignment below this share of the largest possible one is rounding error.
pub const NO_EDGE: f64 = 1e-11;
/// Slopes that sum to less than this have nothing left to teach, and would soon underflow.
pub const NO_SLOPE: f64 = 1e-200;
/// No Newton step moves a score further than this. On the logit cost a longer one can overshoot by
/// more than it corrects.
pub const MAX_NEWTON_STEP: f64 = 2.0;
/// The half-width of the parabola that rounds a loss's corner, at which single steps would stick.
pub const CORNER_WIDTH: f64 = 0.1;
/// Scores this far apart halve their pair's NDCG weight. The value is LightGBM's.
pub const CLOSE: f64 = 0.01;

// Validation.

/// Rounds without a better held-out loss after which a fit stops.
pub const PATIENCE: usize = 50;
/// NDCG is judged by its mean over many rounds, which lags.
pub const NDCG_PATIENCE: usize = 100;
/// A smaller fall in the loss does not count, or separable data would never stop.
pub const MIN_IMPROVEMENT: f64 = 1e-6;
/// The depth at which search results are usually judged.
pub const NDCG_DEPTH: usize = 10;
/// The risk changes slowly with the radius, so doubling it is fine enough.
pub const RADII: [f64; 9] = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0];

// Splits.

/// Categories are put in order as if each had this many more rows like the leaf's mean, so that
/// rare ones stay near the middle.
pub const PRIOR_ROWS: f64 = 20.0;
/// A gain below this share of the slopes' magnitude is rounding error.
pub const NO_GAIN: f64 = 1e-12;
/// Alignments that differ by less than this share of the largest possible one are equal, and the
/// earlier stump wins.
pub const TIE: f64 = 1e-12;

// Regions. Their search is a heuristic, and these bound the work of a round.

/// The slots outside a feature's intervals that get an axis: those with the most weight.
pub const MAX_INDICATORS: usize = 32;
/// The rows on which a region is searched. Every guess sorts them.
pub const SAMPLE_ROWS: usize = 4096;
/// The axes drawn for a box. Each new face is sought on both sides of them all.
pub const BOX_AXES: usize = 64;
/// Each new face moves all the others, so the work grows with the square of this.
pub const MAX_FACES: usize = 8;
/// All but two begin with a random face, since on an exclusive or no single face helps.
pub const BOX_STARTS: usize = 5;
/// The axes tried as a hyperplane's normal, so that it can do what a stump does.
pub const SINGLE_AXES: usize = 16;
/// For labels that least squares cannot see, such as an exclusive or.
pub const RANDOM_GUESSES: usize = 8;
/// The sizes of the random moves that refine the best guess, stage by stage.
pub const MOVE_SIZES: [f64; 4] = [0.6, 0.3, 0.15, 0.05];
/// The moves tried in each stage.
pub const MOVES: usize = 6;
/// Least squares only gives a first guess, so it need not converge.
pub const CONJUGATE_GRADIENT_STEPS: usize = 20;
/// Keeps least squares well posed on collinear axes.
pub const LEAST_SQUARES_RIDGE: f64 = 1e-4;
