//! What the solver knows of a kind of term.
//!
//! A term is a block of `values`: one for each group of its slots, and last the anchor, from which
//! its table is measured. Its [`Penalty`] says what those values cost, and which are allowed.
//! Costs and gaps are in units of the mean risk.

use std::any::Any;
use std::fmt::Debug;

use super::chain::Chain;
use super::direction::Direction;
use super::evidence::{Evidence, Marginal};

/// The two weights that all terms share. The objective is the risk + `l1`·norm + `ridge`·roughness,
/// plus what priors charge.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Strength {
    pub l1: f64,
    pub ridge: f64,
}

pub trait Penalty: Any + Debug + Send + Sync + Boxed {
    /// Its value. One of the parts is infinite if `values` break a constraint.
    fn size(&self, form: Form<'_>, values: &[f64]) -> Size;

    /// Moves `values` to, or towards, the minimiser of the problem plus the penalty.
    fn minimise(
        &self,
        problem: &BlockProblem<'_>,
        values: &mut [f64],
        scratch: &mut Scratch,
    ) -> Progress;

    /// Its part in the certificate.
    fn dual(&self, tangent: &Tangent<'_>, values: &[f64]) -> Dual;

    /// Its support, from each group's curvature and the gradient that it would have at zero.
    fn evidence(
        &self,
        _curvatures: &[f64],
        _gradient: &[f64],
        _dispersion: f64,
    ) -> Option<Evidence> {
        None
    }

    /// Reads the penalty as a Gaussian prior, and gives the problem's marginal likelihood at each
    /// of these octaves of its kind's usual variance. A feature that gives any is tuned by them.
    fn marginals(
        &self,
        _problem: &BlockProblem<'_>,
        _values: &[f64],
        _octaves: &[f64],
    ) -> Vec<Marginal> {
        Vec::new()
    }

    /// Takes the variance at such an octave.
    fn set_octave(&mut self, _shares: &[f64], _octave: f64) {}

    /// The same prior's precision, if springs can hold it. A feature needs it for standard errors.
    fn springs(&self, _form: Form<'_>, _values: usize, _ridge: f64) -> Vec<Spring> {
        Vec::new()
    }

    /// Whether it is paid for by the L1 norm. It then lies inside the radius, and sits out of the
    /// sweeps while it is flat and its dual norm is small.
    fn is_sparse(&self) -> bool {
        false
    }

    /// The tuned numbers that say how freely it moves, such as a variance. Folds average them.
    fn widths(&self) -> Vec<f64> {
        Vec::new()
    }

    fn set_widths(&mut self, _widths: &[f64]) {}

    /// Its part in the model's constant, which is paid for when there is no intercept.
    fn constant(&self, _shares: &[f64], values: &[f64]) -> f64 {
        values[values.len() - 1]
    }

    /// Puts the anchor in its place, if the other values fix that.
    fn centre(&self, _shares: &[f64], _values: &mut [f64]) {}

    /// How many times further than usual the value at this place may move in one step.
    fn leverage(&self, _at: usize) -> f64 {
        1.0
    }

    /// Corrects the fitted table, by slot, where new rows should score otherwise than training rows.
    fn finish(&self, _values: &[f64], _table: &mut [f64]) {}
}

/// How a block is laid out, and what its numbers are worth.
#[derive(Debug, Clone, Copy)]
pub struct Form<'a> {
    /// The first values are runs of intervals, with these shares of the intervals' weight.
    pub shares: &'a [f64],
    /// The constraint on the jumps between them.
    pub direction: Direction,
    /// The mean risk that one nat of evidence is worth: the model's dispersion over its rows.
    pub dispersion: f64,
}

/// Σ (½·h·t² − y·t) over the values t but the anchor.
pub struct BlockProblem<'a> {
    pub form: Form<'a>,
    /// h, which is positive.
    pub curvatures: &'a [f64],
    /// y.
    pub targets: &'a [f64],
    pub strength: Strength,
    /// If the model's constant is paid for, the other blocks' part of it.
    pub other_constant: Option<f64>,
}

/// What holds one value: to the anchor, and to the next value.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spring {
    pub to_anchor: f64,
    pub to_next: f64,
}

/// How far from its minimiser a block was, by whichever measure the penalty has.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    /// The largest change in a gradient, for each unit of the norm.
    pub gradient: f64,
    /// About the Fenchel gap.
    pub gap: f64,
}

#[derive(Debug, Default)]
pub struct Scratch {
    pub chain: Chain,
    pub targets: Vec<f64>,
    pub before: Vec<f64>,
    pub lengths: Vec<f64>,
}

/// The risk's tangent at a point.
pub struct Tangent<'a> {
    pub form: Form<'a>,
    /// For each value but the anchor.
    pub gradient: &'a [f64],
    /// The size of a free intercept's gradient, since the best intercept moves with the values.
    pub drift: f64,
    pub strength: Strength,
}

/// A Fenchel gap is the most that the tangent and the penalty could lose together. A sparse
/// penalty fills in the first three fields, and any other the last two.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dual {
    /// The dual norm: the fastest that an allowed move lowers the risk plus the ridge, for each
    /// unit of the norm.
    pub steepest: f64,
    /// The gradient of the risk plus the ridge, times the weights.
    pub along_weights: f64,
    /// The Fenchel gap, which is read only when there is a ridge.
    pub gap_inside: f64,
    /// The Fenchel gap of a term outside the radius.
    pub gap_outside: f64,
    /// The largest distance of such a term's values from its anchor.
    pub farthest: f64,
}

impl Dual {
    /// For a term outside the radius, with this gap.
    pub fn outside(gap: f64, values: &[f64]) -> Self {
        let anchor = values[values.len() - 1];
        let farthest = values.iter().fold(0.0_f64, |most, value| most.max((value - anchor).abs()));
        Self { gap_outside: gap, farthest, ..Self::default() }
    }
}

/// The size of a point, as the penalties see it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    /// Σ price·|w|, which is what the L1 penalty and the radius see.
    pub norm: f64,
    pub plain_norm: f64,
    pub roughness: f64,
    /// What is charged whatever the [`Strength`].
    pub prior: f64,
    /// The weights that are not zero.
    pub steps: usize,
}

impl Size {
    pub fn of_prior(prior: f64) -> Self {
        Self { prior, ..Self::default() }
    }

    pub fn cost(self, strength: Strength) -> f64 {
        strength.l1 * self.norm + strength.ridge * self.roughness + self.prior
    }
}

impl std::ops::AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        self.norm += other.norm;
        self.plain_norm += other.plain_norm;
        self.roughness += other.roughness;
        self.prior += other.prior;
        self.steps += other.steps;
    }
}

/// Lets a boxed penalty be cloned. Deriving `Clone` is enough.
pub trait Boxed {
    fn boxed(&self) -> Box<dyn Penalty>;
}

impl<P: Penalty + Clone> Boxed for P {
    fn boxed(&self) -> Box<dyn Penalty> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Penalty> {
    fn clone(&self) -> Self {
        self.boxed()
    }
}

impl dyn Penalty {
    /// For code that makes or tunes one kind. The solver has no need of it.
    pub fn kind<P: Penalty>(&self) -> Option<&P> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn kind_mut<P: Penalty>(&mut self) -> Option<&mut P> {
        (self as &mut dyn Any).downcast_mut()
    }
}

#[cfg(test)]
mod tests;
