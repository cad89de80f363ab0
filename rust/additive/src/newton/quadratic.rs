//! The risk's quadratic model at a point, minimised with the penalty by backfitting (Buja, Hastie
//! and Tibshirani, 1989). Its gradient is exact, and its Hessian comes from the curvature sample.

use rayon::prelude::*;
use stumprank_data::{Monitor, Result};
use stumprank_stats::math::{add_scaled, dot, sum_by};

use super::anderson::Anderson;
use super::certificate::Certificate;
use super::coupling::{Coupling, Cursor};
use super::momentum::{Momentum, shuffle};
use super::problem::Evaluation;
use crate::terms::layout::Layout;
use crate::terms::penalty::{BlockProblem, Scratch, Size, Strength};

/// A parameter that the sample nearly missed is raised to this share of its exact curvature.
const CURVATURE_FLOOR: f64 = 0.7;
/// A flat feature sits out unless its steepest stump is this close to paying its price.
const NEARLY_ACTIVE: f64 = 0.8;
/// No value moves further in a step: where curvature vanishes, the model knows no limit.
pub const LONGEST_STEP: f64 = 12.0;
const SWEEP_MEMORY: usize = 6;
/// From this many terms, sweeps take them in a random order.
const MANY_TERMS: usize = 12;
/// One sweep in this many also visits the flat terms.
const FULL_SWEEPS: usize = 4;
/// A model gets this many sweeps, since its last digits are wasted on a Newton step far from the end.
/// Each earlier model of the solve that needed them all earns it half as many again.
const SWEEPS_A_MODEL: usize = 40;
const MOST_SWEEPS: usize = 2000;
/// After those first ones it stops once it has visited about this many cells.
const CELLS_A_MODEL: usize = 400_000_000;

/// When a model's sweeps may stop: at whichever of these comes first.
#[derive(Debug, Clone, Copy)]
pub struct Enough {
    /// No stump's gradient changes by more than this in a sweep.
    pub gradient: f64,
    /// A sweep gains no more than this share of what the first one did.
    pub share: f64,
    pub sweeps: usize,
}

impl Enough {
    pub fn gradient(gradient: f64) -> Self {
        Self { gradient, share: 0.0, sweeps: usize::MAX }
    }
}

/// A step that the solver took, and the change in the gradient over it.
#[derive(Debug, Clone)]
pub struct Secant {
    pub step: Vec<f64>,
    pub change: Vec<f64>,
}

pub struct Quadratic<'a> {
    layout: &'a Layout,
    origin: &'a [f64],
    gradient: &'a [f64],
    /// Each feature's steepest stump at the origin.
    steepest: &'a [f64],
    /// What turns an error in a stump's gradient into one in the objective.
    reach: f64,
    coupling: &'a Coupling<'a>,
    /// Curvature added to the sample's, by parameter.
    added: Vec<f64>,
    /// What a block's update takes for its curvature: never under half of the model's.
    diagonal: Vec<f64>,
    /// BFGS terms ±z·zᵀ. A pair risk's Hessian is not a sum over rows, and they make up for that.
    corrections: Vec<(f64, Vec<f64>)>,
    /// The point, the sample's shifts, and each correction's z·step. All are affine in the point,
    /// so states can be combined.
    state: Vec<f64>,
    cursor: Cursor<'a>,
    scratch: Scratch,
    /// The cells that its sweeps have visited.
    work: usize,
    /// The earlier models of this solve that used up their sweeps.
    spent_models: usize,
    pub sweeps: usize,
}

impl<'a> Quadratic<'a> {
    pub fn new(
        layout: &'a Layout,
        at: &'a Evaluation,
        coupling: &'a Coupling<'a>,
        certificate: &'a Certificate,
        damping: f64,
        secants: &[Secant],
        spent_models: usize,
    ) -> Self {
        let mut diagonal = coupling.diagonal().to_vec();
        let mut added = vec![0.0; diagonal.len()];
        for (p, (added, diagonal)) in added.iter_mut().zip(&mut diagonal).enumerate() {
            let shortfall = (CURVATURE_FLOOR * at.curvature[p] - *diagonal).max(0.0);
            *added = shortfall + damping * (layout.masses[p] + 1e-4);
            *diagonal += *added;
        }
        layout.blocks.iter().for_each(|block| added[block.range.end - 1] = 0.0);
        let mut model = Self {
            layout,
            origin: &at.point,
            gradient: &at.gradient,
            steepest: &certificate.steepest_by_feature,
            reach: certificate.reach(),
            coupling,
            added,
            diagonal,
            corrections: Vec::new(),
            state: Vec::new(),
            cursor: coupling.cursor(),
            scratch: Scratch::default(),
            work: 0,
            spent_models,
            sweeps: 0,
        };
        model.correct(secants);
        model.state = at.point.clone();
        model.state.resize(at.point.len() + coupling.width() + model.corrections.len(), 0.0);
        model
    }

    pub fn point(&self) -> &[f64] {
        &self.state[..self.origin.len()]
    }

    /// The modelled change in the risk.
    pub fn risk_change(&self) -> f64 {
        self.risk_change_at(&self.state)
    }

    pub fn norm(&self) -> f64 {
        self.layout.size(self.point()).norm
    }

    pub fn state(&self) -> &[f64] {
        &self.state
    }

    /// Moves to the state that lies `share` of the way from one earlier state to another.
    pub fn blend(&mut self, from: &[f64], to: &[f64], share: f64) {
        self.state =
            from.iter().zip(to).map(|(from, to)| (1.0 - share) * from + share * to).collect();
    }

    /// Whether it has had all the sweeps that one model is worth.
    pub fn is_spent(&self) -> bool {
        (self.sweeps >= SWEEPS_A_MODEL && self.work >= CELLS_A_MODEL)
            || self.sweeps >= MOST_SWEEPS.min(SWEEPS_A_MODEL * (2 + self.spent_models) / 2)
            || (self.sweeps >= 12 && self.has_run_away())
    }

    /// Those of the sample, in all terms.
    pub fn cells(&self) -> usize {
        (0..self.layout.blocks.len()).map(|term| self.coupling.cells(term)).sum()
    }

    pub fn has_run_away(&self) -> bool {
        !self.layout.is_within(self.point(), self.origin, 2.0 * LONGEST_STEP)
    }

    pub fn minimise(
        &mut self,
        strength: Strength,
        enough: Enough,
        monitor: &Monitor,
    ) -> Result<()> {
        let is_close = |&term: &usize| self.steepest[term] >= NEARLY_ACTIVE * strength.l1;
        let all = 0..self.layout.blocks.len();
        let terms: Vec<usize> = all.filter(|term| is_close(term) || self.works(*term)).collect();
        let cells: usize = terms.iter().map(|&term| self.coupling.cells(term)).sum();
        let (mut anderson, mut first) = (Anderson::new(SWEEP_MEMORY), None);
        // Where many terms can fit the same few rows, only Anderson's method gets far. So the two
        // take turns until one of them finishes a model.
        let is_shuffled = terms.len() >= MANY_TERMS && self.spent_models.is_multiple_of(2);
        let mut momentum = is_shuffled.then(Momentum::default);
        for round in 0.. {
            monitor.check()?;
            // Terms that are flat are asked only now and then, and before the end.
            let (mut working, resting): (Vec<_>, Vec<_>) =
                terms.iter().partition(|&&term| round % FULL_SWEEPS == 0 || self.works(term));
            if is_shuffled {
                shuffle(&mut working, self.sweeps as u64);
            }
            let mut change = vec![0.0; self.origin.len()];
            let mut largest = self.sweep(&working, strength, &mut change);
            self.sweeps += 1;
            self.work += cells + 20 * self.origin.len();
            let mut is_small = |largest: f64, change: &[f64]| {
                let gain = dot(change, change);
                let is_slow = gain <= enough.share * *first.get_or_insert(gain);
                largest <= enough.gradient || is_slow
            };
            let mut is_done = is_small(largest, &change);
            if is_done && !resting.is_empty() {
                largest = largest.max(self.sweep(&resting, strength, &mut change));
                is_done = is_small(largest, &change);
            }
            if is_done || self.sweeps >= enough.sweeps || self.is_spent() || largest.is_nan() {
                break;
            }
            if let Some(momentum) = &mut momentum {
                let objective = self.objective_at(&self.state, &terms, strength);
                momentum.carry_on(&mut self.state, objective);
            } else if let Some(state) = anderson.extrapolate(&self.state, change)
                && self.objective_at(&state, &terms, strength)
                    < self.objective_at(&self.state, &terms, strength)
            {
                self.state = state;
            }
        }
        Ok(())
    }

    /// Whether a term is in the working set. The first carries the intercept when no other moves.
    fn works(&self, term: usize) -> bool {
        let block = &self.layout.blocks[term];
        term == 0
            || !block.is_flat(&self.state[block.range.clone()])
            || !block.penalty().is_sparse()
    }

    /// Minimises over each term in turn. Returns the largest change that it made to a stump's
    /// gradient, and writes the changes in their parameters, scaled by the curvature.
    fn sweep(&mut self, terms: &[usize], strength: Strength, changes: &mut [f64]) -> f64 {
        let (point, rest) = self.state.split_at_mut(self.origin.len());
        let (shifts, projections) = rest.split_at_mut(self.coupling.width());
        let mut constant = self.layout.constant_is_paid.then(|| self.layout.constant(point));
        let (mut largest, mut in_priors, mut targets) = (0.0_f64, 0.0, Vec::new());
        for &term in terms {
            let block = &self.layout.blocks[term];
            let (range, anchor) = (block.range.clone(), block.anchor());
            let (values, curvatures) = (&mut point[range.clone()], &self.diagonal[range.clone()]);
            targets.resize(values.len(), 0.0);
            self.cursor.response(shifts, term, &mut targets);
            for ((sign, z), projection) in self.corrections.iter().zip(&*projections) {
                add_scaled(&mut targets, sign * projection, &z[range.clone()]);
            }
            let [gradient, added, origin] =
                [self.gradient, &self.added, self.origin].map(|all| &all[range.clone()]);
            for at in 0..values.len() {
                let gradient = gradient[at] + targets[at] + added[at] * (values[at] - origin[at]);
                targets[at] = curvatures[at] * values[at] - gradient;
            }

            let change = &mut changes[range.clone()];
            change.copy_from_slice(values);
            let other_constant = constant.map(|total| total - block.constant(values));
            let (curvatures, targets) = (&curvatures[..anchor], &targets[..anchor]);
            let form = block.form(self.layout.dispersion);
            let problem = BlockProblem { form, curvatures, targets, strength, other_constant };
            let progress = block.penalty().minimise(&problem, values, &mut self.scratch);
            largest = largest.max(progress.gradient);
            in_priors += progress.gap;
            constant = other_constant.map(|other| other + block.constant(values));
            change.iter_mut().zip(&*values).for_each(|(change, value)| *change = value - *change);

            for ((_, z), projection) in self.corrections.iter().zip(projections.iter_mut()) {
                *projection += dot(change, &z[range.clone()]);
            }
            self.cursor.push(shifts, term, change);
            change.iter_mut().zip(curvatures).for_each(|(change, h)| *change *= h.sqrt());
            change[anchor] = 0.0;
        }
        self.cursor.flush(shifts);
        largest.max(in_priors / self.reach)
    }

    /// But for the cost of terms other than `terms`, which do not move.
    fn objective_at(&self, state: &[f64], terms: &[usize], strength: Strength) -> f64 {
        let (layout, mut size) = (self.layout, Size::default());
        for block in terms.iter().map(|&term| &layout.blocks[term]) {
            size +=
                block.penalty().size(block.form(layout.dispersion), &state[block.range.clone()]);
        }
        size.norm += if layout.constant_is_paid { layout.constant(state).abs() } else { 0.0 };
        self.risk_change_at(state) + size.cost(strength)
    }

    fn risk_change_at(&self, state: &[f64]) -> f64 {
        let (point, rest) = state.split_at(self.origin.len());
        let (shifts, projections) = rest.split_at(self.coupling.width());
        let separable = sum_by(point.len(), |p| {
            let step = point[p] - self.origin[p];
            step * (self.gradient[p] + self.added[p] * step / 2.0)
        });
        let corrections = self.corrections.iter().zip(projections);
        let corrected: f64 = corrections.map(|((sign, _), along)| sign * along * along).sum();
        separable + (self.coupling.energy(shifts) + corrected) / 2.0
    }

    fn correct(&mut self, secants: &[Secant]) {
        let products: Vec<Vec<f64>> =
            secants.par_iter().map(|secant| self.times(&secant.step)).collect();
        for (Secant { step, change }, mut modelled) in secants.iter().zip(products) {
            for (sign, z) in &self.corrections {
                add_scaled(&mut modelled, sign * dot(z, step), z);
            }
            let (expected, found) = (dot(step, &modelled), dot(step, change));
            // A ratio far from one says that the secant is stale or mere rounding.
            if expected > 0.0 && (0.01..10.0).contains(&(found / expected)) {
                let unit = |z: &[f64], length: f64| z.iter().map(|z| z / length.sqrt()).collect();
                self.corrections
                    .extend([(-1.0, unit(&modelled, expected)), (1.0, unit(change, found))]);
            }
        }
        for block in self.layout.blocks.iter().filter(|_| !secants.is_empty()) {
            let raising = self.corrections.iter().filter(|(sign, _)| *sign > 0.0);
            let relative = |z: &[f64]| {
                block.range.clone().map(|p| z[p] * z[p] / self.diagonal[p]).sum::<f64>()
            };
            let bound = 1.0 + raising.map(|(_, z)| relative(z)).sum::<f64>();
            self.diagonal[block.range.clone()]
                .iter_mut()
                .for_each(|h| *h *= (0.6 * bound).max(1.0));
        }
    }

    pub fn hessian_times(&self, step: &[f64]) -> Vec<f64> {
        let mut product = self.times(step);
        self.corrections
            .iter()
            .for_each(|(sign, z)| add_scaled(&mut product, sign * dot(z, step), z));
        product
    }

    /// The uncorrected Hessian times `step`.
    fn times(&self, step: &[f64]) -> Vec<f64> {
        let mut product = self.coupling.times(step);
        product.iter_mut().zip(self.added.iter().zip(step)).for_each(|(out, (h, s))| *out += h * s);
        product
    }
}
