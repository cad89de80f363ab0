//! Standard errors of the features' tables, from the quadratic model that chose their variances.
//!
//! A line's error is its root mean square distance from the truth, so it counts the bias of
//! shrinking too. Each feature's own posterior covariance is exact. What features share is added on
//! a few profiles of each, by Woodbury's formula.
//!
//! A random walk expects the same bias everywhere, but a real curve has it at its steps and bends.
//! Smoothing the smoothed curve again shows where. So the bias that this shows takes the place of
//! the bias that the prior expects it to show.

mod posterior;
mod profiles;

use nalgebra::{DMatrix, DMatrixView, DVector};
use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_stats::math::{add_scaled, dot, sum_by};

use self::posterior::Posterior;
use self::profiles::Profiles;
use crate::newton::solver::Solver;
use crate::terms::layout::Block;
use crate::terms::penalty::Spring;
use crate::terms::treatment::Treatment;
use crate::tuned::search::FIRST_RIDGE;
use crate::tuning::{freedom, scales};

/// Along a random walk, a bias has this many times the mean square of what smoothing again shows:
/// ∫ s(1 − s) / ∫ s²(1 − s), for the share s = 1 / (1 + ω²) that is kept of each frequency.
const BIAS_OVER_SHOWN: f64 = 4.0;

/// By feature and slot: the error of its line's value less the feature's mean, or zero for a slot
/// without a value. A feature has none if it is crossed, or its penalty is no prior.
pub fn standard_errors(
    solver: &Solver<'_>,
    treatments: &[Treatment],
) -> Result<Vec<Option<Vec<f64>>>> {
    let (layout, problem) = (&solver.layout, &solver.problem);
    let mut is_open = vec![!problem.ranks && problem.loss.corner().is_none(); treatments.len()];
    layout
        .blocks
        .iter()
        .flat_map(|block| block.census.crossed_features())
        .for_each(|at| is_open[at] = false);
    if !is_open.contains(&true) {
        return Ok(vec![None; treatments.len()]);
    }
    let profiles = Profiles::new(solver);
    let is_plain = problem.baseline.copies == 1.0 && !problem.census.has_weights;
    let own = if is_plain { vec![None; treatments.len()] } else { profiles.dispersions(solver)? };
    let usual = solver.penalty_units().ridge;
    let dispersions: Vec<f64> = own.into_iter().map(|own| own.unwrap_or(usual)).collect();

    // The priors are found afresh, since a given radius has none.
    let blocks = || layout.features().par_iter().zip(&dispersions);
    let likelihood = |(block, &own): (&Block, &f64)| {
        let found = scales::likelihood(solver, block, FIRST_RIDGE * own, own, 1.0)?;
        // Labels of a few rows each may show no variance by chance, and would then claim no error.
        // So its likelihood is multiplied by it, as Li and Lahiri (2010) do.
        let octaves =
            (0..).map(|at| if block.penalty().is_sparse() { 1.0 } else { 2_f64.powi(at) });
        Some(
            found.iter().zip(octaves).map(|(likelihood, variance)| likelihood * variance).collect(),
        )
    };
    let octaves = scales::expected_octaves(solver, &blocks().map(likelihood).collect::<Vec<_>>()).0;
    let features: Vec<Option<Feature<'_>>> = (blocks().zip(octaves).zip(&profiles.0))
        .map(|(((block, &own), octave), profiles)| {
            Feature::new(solver, block, own, octave?, profiles)
        })
        .collect();

    let starts: Vec<usize> = profiles
        .0
        .iter()
        .scan(0, |end, own| Some(std::mem::replace(end, *end + own.len())))
        .collect();
    let correlations = profiles.correlations(solver);
    let identity = DMatrix::identity(correlations.nrows(), correlations.nrows());
    // A feature without a prior follows all of what it shares.
    let mut misses = DVector::zeros(identity.nrows());
    let mut follows = identity.clone() * (1.0 - 1e-6);
    for (feature, &start) in
        features.iter().zip(&starts).filter_map(|(own, start)| Some((own.as_ref()?, start)))
    {
        follows.view_mut((start, start), feature.follows.shape()).copy_from(&feature.follows);
        misses.rows_mut(start, feature.responses.len()).copy_from_slice(&feature.profile_misses);
    }
    let shared = match correlations.is_empty() {
        true => Some(identity),
        false => (identity + &correlations * follows).lu().solve(&correlations),
    };
    let Some(shared) = shared else { return Ok(vec![None; treatments.len()]) };
    let forces = &shared * misses;
    let overfit = freedom::overfit(solver, features.iter().flatten().map(Feature::freedom).sum());
    let errors = |at: usize| {
        let (feature, count) =
            (features[at].as_ref().filter(|_| is_open[at])?, profiles.0[at].len());
        let shared = shared.view((starts[at], starts[at]), (count, count));
        let errors = feature.errors(
            shared,
            &forces.as_slice()[starts[at]..][..count],
            overfit * dispersions[at],
            treatments[at].fixed,
        );
        errors.iter().all(|error| error.is_finite()).then_some(errors)
    };
    Ok((0..treatments.len()).into_par_iter().map(errors).collect())
}

/// Its vectors have an entry for each value but the anchor.
struct Feature<'a> {
    block: &'a Block,
    values: &'a [f64],
    masses: &'a [f64],
    curvatures: Vec<f64>,
    posterior: Posterior,
    /// The fitted values less their posterior means with the others held still, and those along
    /// each profile.
    misses: Vec<f64>,
    profile_misses: Vec<f64>,
    /// What smoothing those means again does to them, and the share of the intervals' variance
    /// that this stands for.
    biases: Vec<f64>,
    shown: f64,
    /// How its values move for a unit of gradient along each profile, and how the profiles do.
    responses: Vec<Vec<f64>>,
    follows: DMatrix<f64>,
}

impl<'a> Feature<'a> {
    fn new(
        solver: &'a Solver<'_>,
        block: &'a Block,
        dispersion: f64,
        octave: f64,
        profiles: &[Vec<f64>],
    ) -> Option<Self> {
        let (count, mut penalty) = (block.anchor(), block.grouping.penalty.clone());
        penalty.set_octave(&block.shares, octave);
        let springs = penalty.springs(block.form(dispersion), count, FIRST_RIDGE * dispersion);
        springs.first()?;
        let (mut curvatures, targets) = solver.newton_targets(block);
        curvatures.truncate(count);
        let posterior = Posterior::new(&curvatures, &springs);
        let (values, anchor) =
            (&solver.at.point[block.range.clone()][..count], solver.at.point[block.range.end - 1]);
        let means =
            posterior.times(curvatures.iter().zip(targets).map(|(h, y)| y - h * anchor).collect());
        let mut biases =
            posterior.times(means.iter().zip(&curvatures).map(|(x, h)| x * h).collect());
        add_scaled(&mut biases, -1.0, &means);
        biases[block.intervals()..].fill(0.0);
        let shown = shown(&curvatures[..block.intervals()], &springs);
        let misses: Vec<f64> =
            values.iter().zip(means).map(|(value, mean)| value - anchor - mean).collect();
        let gradient = |profile: &Vec<f64>| {
            profile.iter().zip(&curvatures).map(|(value, h)| value * h).collect()
        };
        let gradients: Vec<Vec<f64>> = profiles.iter().map(gradient).collect();
        let responses: Vec<Vec<f64>> =
            gradients.iter().map(|each| posterior.times(each.clone())).collect();
        Some(Self {
            block,
            values,
            masses: &solver.layout.masses[block.range.clone()][..count],
            profile_misses: gradients.iter().map(|each| dot(each, &misses)).collect(),
            misses,
            biases,
            shown,
            follows: DMatrix::from_fn(profiles.len(), profiles.len(), |a, b| {
                dot(&gradients[a], &responses[b])
            }),
            curvatures,
            posterior,
            responses,
        })
    }

    /// Its degrees of freedom, but for the constant.
    fn freedom(&self) -> f64 {
        (dot(&self.curvatures, &self.posterior.variances) - 1.0).max(0.0)
    }

    /// Neighbouring intervals with one value are one line, unless the bins are `fixed`. Other
    /// features' misses push on its profiles with these `forces`.
    fn errors(
        &self,
        shared: DMatrixView<'_, f64>,
        forces: &[f64],
        dispersion: f64,
        fixed: bool,
    ) -> Vec<f64> {
        let with_mean = self.posterior.times(self.masses.to_vec());
        let (of_mean, mean_miss) = (dot(self.masses, &with_mean), dot(self.masses, &self.misses));
        let mean_bias = dot(self.masses, &self.biases);
        let mean_responses: Vec<f64> =
            self.responses.iter().map(|each| dot(self.masses, each)).collect();
        let (mut errors, mut weights) = (Vec::with_capacity(self.values.len()), Vec::new());
        let mut moves = DVector::zeros(self.responses.len());
        while errors.len() < self.values.len() {
            let start = errors.len();
            let is_same = |&at: &usize| !fixed && self.values[at] == self.values[start];
            let end = start + 1 + (start + 1..self.block.intervals()).take_while(is_same).count();
            let total = sum_by(end - start, |at| self.masses[start + at] + 1e-100);
            weights.clear();
            weights.extend(self.masses[start..end].iter().map(|mass| (mass + 1e-100) / total));
            let mean = |of: &[f64]| dot(&weights, &of[start..end]);
            for (at, response) in self.responses.iter().enumerate() {
                moves[at] = mean(response) - mean_responses[at];
            }
            let alone =
                self.posterior.variance_of(start, &weights) - 2.0 * mean(&with_mean) + of_mean;
            let overlap = -sum_by(moves.len(), |at| moves[at] * shared.column(at).dot(&moves));
            let left = if start < self.block.intervals() { 1.0 - self.shown } else { 1.0 };
            let variance = dispersion * (left * alone.max(0.0) + overlap.max(0.0))
                + BIAS_OVER_SHOWN * (mean(&self.biases) - mean_bias).powi(2);
            let miss = mean(&self.misses) - mean_miss - dot(forces, moves.as_slice());
            errors.resize(end, (variance + miss * miss).sqrt());
        }
        let error = |&at: &usize| errors.get(at).copied().unwrap_or(0.0);
        self.block.parameter_of_slot.iter().map(error).collect()
    }
}

/// The share of a walk's posterior variance that is a bias which smoothing again would show. The
/// sums over its frequencies are derivatives of its degrees of freedom, Σ s, in the springs' log.
fn shown(curvatures: &[f64], springs: &[Spring]) -> f64 {
    let freedom = |log: f64| {
        let factor = log.exp();
        let scaled = |own: &Spring| Spring { to_next: own.to_next * factor, ..*own };
        let springs: Vec<Spring> = springs[..curvatures.len()].iter().map(scaled).collect();
        dot(curvatures, &Posterior::new(curvatures, &springs).variances) - 1.0
    };
    let step: f64 = 0.1;
    let [looser, here, stiffer] = [-step, 0.0, step].map(freedom);
    // Σ s(1 − s), and Σ s²(1 − s).
    let bias = (looser - stiffer) / (2.0 * step);
    let seen = (bias - (looser - 2.0 * here + stiffer) / (step * step)) / 2.0;
    let share = (BIAS_OVER_SHOWN * seen).min(bias) / here;
    if share > 0.0 { share.min(1.0) } else { 0.0 }
}
