//! The constants that shape a card, and a model of few lines.

/// Evidence, in nats, that chance seldom gives: a Bayes factor of twenty.
pub const CLEAR_NATS: f64 = 3.0;
/// The share of what a cut, a feature or a model explains that may go for a plainer card: for a
/// rounder edge, a monotone shape or fewer features.
pub const SPARE_SHARE: f64 = 0.05;
/// A share of what a model explains that no measure of it shows: about 0.0001 of AUC.
pub const INVISIBLE_SHARE: f64 = 1e-3;
/// A rule is harder to read than a bin, so it must gain more, by this share of an average line.
pub const RULE_MARGIN: f64 = 0.01;
/// The independent rows that a rule needs to be believed.
pub const RULE_ROWS: f64 = 30.0;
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
