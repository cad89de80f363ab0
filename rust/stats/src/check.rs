//! The conditions that every statistic puts on its input.

use crate::{Error, Result};

pub fn require(holds: bool, message: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error(message.into())) }
}

pub const NAN_SCORES: &str = "the scores hold NaN; drop or fill those rows";

/// One label, score and weight a row, and few enough rows to number in 32 bits.
pub fn lengths(labels: usize, scores: &[f64], weights: Option<&[f64]>) -> Result<()> {
    let equal = labels == scores.len() && weights.is_none_or(|weights| weights.len() == labels);
    require(equal, "the labels, scores and weights differ in length")?;
    require(u32::try_from(labels).is_ok(), "a statistic takes at most 4,294,967,295 rows")
}

pub fn fraction(name: &str, value: f64) -> Result<()> {
    if value > 0.0 && value <= 1.0 {
        return Ok(());
    }
    Err(Error(format!("{name} must be a fraction above 0 and at most 1, not {value}")))
}

/// The power of two that brings the largest weight near 1. Scaling by it is exact, and keeps
/// products of weights from overflowing or vanishing.
pub fn weight_scale(weights: Option<&[f64]>) -> Result<f64> {
    let Some(weights) = weights else { return Ok(1.0) };
    // Among finite numbers of zero or more the bits rise with the value; all others lie above.
    let bits = weights.iter().map(|weight| (weight + 0.0).to_bits()).max().unwrap_or(0);
    require(bits < f64::INFINITY.to_bits(), "the weights must be finite and not negative")?;
    Ok(f64::from_bits((2046 - (bits >> 52).min(2045)) << 52))
}
