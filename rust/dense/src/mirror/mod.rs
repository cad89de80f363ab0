//! Mirror averaging: stochastic mirror descent on the λ-simplex over a pool of predictors, and the
//! mean of its iterates. A learner's whole state is a function of the rows seen, in their order, so
//! batches change no bit.
//!
//! Juditsky, Nazin, Tsybakov and Vayatis (2005), "Recursive aggregation of estimators by the mirror
//! descent algorithm with averaging".
//!
//! # Proof of the bound
//!
//! The notation is that of `docs/mirror-averaging.md`.
//!
//! Let W_β(ζ) = λβ ln((1/M) Σₖ exp(−ζₖ/β)). It is the maximum over the λ-simplex of −ζ·θ − βV(θ),
//! where the entropy V(θ) = Σₖ θₖ ln(Mθₖ/λ) lies in [0, λ ln M]. Three facts follow.
//!
//! 1. W_β(ζ) does not increase with β, because V ≥ 0.
//! 2. W_β(ζ) ≥ −ζ·θ − βλ ln M for every θ in the simplex.
//! 3. The gradient of W_β at ζ is −λ softmax(−ζ/β). Its second derivative along u is λ/β times
//!    the variance of u's entries under that softmax, which is at most ‖u‖∞². So W_β(ζ + u) ≤
//!    W_β(ζ) − u·λ softmax(−ζ/β) + λ‖u‖∞²/(2β).
//!
//! Imagine one more row, n + 1. By 3 at β = βᵢ₋₁, for i from 1 to n + 1,
//!
//! ```text
//! uᵢ·θᵢ₋₁ ≤ W_{βᵢ₋₁}(ζᵢ₋₁) − W_{βᵢ₋₁}(ζᵢ) + λ‖uᵢ‖∞²/(2βᵢ₋₁)
//! ```
//!
//! The temperatures rise, so by 1 the sum of the differences is at most W_{β₀}(0) − W_{βₙ}(ζₙ₊₁),
//! and the first of these is 0. By 2, for any θ,
//!
//! ```text
//! Σ uᵢ·(θᵢ₋₁ − θ) ≤ λβₙ ln M + Σ λ‖uᵢ‖∞²/(2βᵢ₋₁)
//! ```
//!
//! Scores lie in [−λ, λ] and φ′ does not decrease, so ‖uᵢ‖∞² ≤ Sᵢ − Sᵢ₋₁ ≤ L² for both
//! temperatures. Hence βᵢ₋₁ ≥ √(Sᵢ/ln M), and since (Sᵢ − Sᵢ₋₁)/(2√Sᵢ) ≤ √Sᵢ − √Sᵢ₋₁, the last
//! sum is at most λ√(Sₙ₊₁ ln M) ≤ λ√((L² + Sₙ) ln M). The first term equals that too, so on every
//! stream
//!
//! ```text
//! Σ uᵢ·(θᵢ₋₁ − θ) ≤ 2λ √((L² + Sₙ) ln M)
//! ```
//!
//! Row i is independent of θᵢ₋₁, so given the past, the mean of uᵢ is a subgradient of A at θᵢ₋₁,
//! and E uᵢ·(θᵢ₋₁ − θ) ≥ E A(θᵢ₋₁) − A(θ). Sum over i, divide by n + 1, and use the convexity of
//! A once more for θ̂, the mean of θ₀, …, θₙ. This gives the bound with L² in place of 2L²; the
//! larger form is reported so that it agrees with Theorem 13. ∎

mod pools;
mod softmax;

use std::f64::consts::LOG2_E;

use serde::{Deserialize, Serialize};
use stumprank_data::{Error, Result};
use stumprank_stats::cost::{Cost, Phi, Terms};

pub use pools::{Batch, Pool};
use softmax::Softmax;

/// Predictions are written this many at a time, which is no fewer than are read at a time.
const RUN: usize = 24;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Loss {
    Cost(Cost),
    /// (1 + x/λ)², four times the Brier score of a mean of probabilities. The costs are least for
    /// log-odds, so on a vote in [−1, 1] they favour whichever predictor is the most confident.
    Squared,
}

impl Loss {
    fn at(self, x: f64, radius: f64) -> Terms {
        match self {
            Self::Cost(cost) => cost.at(x),
            Self::Squared => {
                let miss = 1.0 + x / radius;
                let curvature = 2.0 / (radius * radius);
                Terms { value: miss * miss, slope: 2.0 * miss / radius, curvature }
            }
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    pub loss: Loss,
    pub radius: f64,
    /// Whether the temperature follows the gradients seen, or the worst that they could be.
    pub adaptive: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Checkpoint {
    pub rows: u64,
    /// The mean loss so far, each row scored by the iterate from just before it.
    pub online_risk: f64,
    /// Of the expected excess risk. Rows of unequal weight have none.
    pub bound: Option<f64>,
}

/// Sums over the rows. Weights are in units of the first row's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Totals {
    rows: u64,
    first_weight: f64,
    greatest_weight: f64,
    unequal_weights: bool,
    weight: f64,
    loss: f64,
    /// Σ ‖gradient‖∞², or its worst case.
    squares: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Learner {
    settings: Settings,
    softmax: Softmax,
    /// The last row's negative gradient in its score, which `softmax` has yet to apply.
    step: f64,
    totals: Totals,
    /// After 1, 2, 4, … rows.
    checkpoints: Vec<Checkpoint>,
    /// For each slot of each feature of a pool of stumps: its rows, weight and positive weight.
    census: Vec<Vec<[f64; 3]>>,
}

impl Learner {
    pub fn new(settings: Settings, pool: &Pool) -> Self {
        Self {
            settings,
            softmax: Softmax::new(pool.predictors(), matches!(pool, Pool::Stumps(_))),
            step: 0.0,
            totals: Totals::default(),
            checkpoints: Vec::new(),
            census: pool.empty_census(),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("numbers and vectors always serialise")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes)
            .map_err(|_| Error::Input("the learner's state is damaged; fit it afresh".into()))
    }

    /// The mean of θ₀, …, θₙ. In a pool of stumps each is followed by its negation.
    pub fn weights(&self) -> Vec<f64> {
        let mut softmax = self.softmax.clone();
        softmax.advance(self.step, self.inverse_temperature(), &self.blank_predictions());
        let scale = self.settings.radius / (self.totals.rows + 1) as f64;
        softmax.weight_sums().into_iter().map(|sum| sum * scale).collect()
    }

    /// The checkpoints, ending with the present.
    pub fn history(&self) -> Vec<Checkpoint> {
        let earlier = self.checkpoints.iter().filter(|point| point.rows < self.totals.rows);
        earlier.copied().chain([self.checkpoint()]).collect()
    }

    pub fn census(&self) -> &[Vec<[f64; 3]>] {
        &self.census
    }

    /// Room for a row's predictions, and for a last run written past their end.
    fn blank_predictions(&self) -> Vec<f64> {
        vec![0.0; self.softmax.len() + RUN]
    }

    /// `largest` is the greatest magnitude among the predictions.
    fn learn_row(&mut self, predictions: &[f64], largest: f64, sign: f64, weight: f64) {
        let Settings { loss, radius, adaptive } = self.settings;
        let score =
            radius * self.softmax.advance(self.step, self.inverse_temperature(), predictions);
        let terms = loss.at(-sign * score, radius);
        let norm = if adaptive { terms.slope * largest } else { self.steepest() };

        let totals = &mut self.totals;
        if totals.rows == 0 {
            totals.first_weight = weight;
        }
        let weight = weight / totals.first_weight;
        self.step = weight * sign * terms.slope;
        totals.rows += 1;
        totals.greatest_weight = totals.greatest_weight.max(weight);
        totals.unequal_weights |= weight != 1.0;
        totals.weight += weight;
        totals.loss += weight * terms.value;
        totals.squares += (weight * norm).powi(2);
        if totals.rows.is_power_of_two() {
            self.checkpoints.push(self.checkpoint());
        }
    }

    /// L = φ′(λ).
    fn steepest(&self) -> f64 {
        let Settings { loss, radius, .. } = self.settings;
        loss.at(radius, radius).slope
    }

    fn log_pool_size(&self) -> f64 {
        (self.softmax.pool_size() as f64).ln()
    }

    /// One over the temperature, for powers of two.
    fn inverse_temperature(&self) -> f64 {
        let next_at_most = self.steepest() * self.totals.greatest_weight.max(1.0);
        LOG2_E * (self.log_pool_size() / (next_at_most.powi(2) + self.totals.squares)).sqrt()
    }

    fn checkpoint(&self) -> Checkpoint {
        let totals = &self.totals;
        let root = (self.log_pool_size() * (2.0 * self.steepest().powi(2) + totals.squares)).sqrt();
        let bound = 2.0 * self.settings.radius * root / (totals.rows + 1) as f64;
        Checkpoint {
            rows: totals.rows,
            online_risk: totals.loss / totals.weight,
            bound: (!totals.unequal_weights).then_some(bound),
        }
    }
}
