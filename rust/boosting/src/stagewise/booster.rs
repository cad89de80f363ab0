//! One model in the making, advanced a round at a time.

use rayon::prelude::*;
use stumprank_data::histogram::Derivatives;
use stumprank_data::{Monitor, Result};
use stumprank_stats::cost::Cost;
use stumprank_stats::math::sum_by;

use super::objective::{BLOCK, Objective};
use super::{BaseClass, Fit, Gradient, Labels, Risk, Round, Settings, Step, Term, line_search};
use crate::tuned::{MAX_WEIGHT, NO_EDGE, NO_SLOPE};

/// What a step rule did.
struct Move {
    /// The alignment of the rule's sign over the largest possible one: 1 − 2 · error.
    edge: f64,
    weight: f64,
}

pub(super) struct Booster<'a, B: BaseClass> {
    objective: Box<dyn Objective + 'a>,
    base: B,
    settings: Settings,
    monitor: &'a Monitor,
    starts: Option<&'a [f64]>,
    pub scores: Vec<f64>,
    gradient: Gradient,
    risk: f64,
    /// The values of the rule under consideration.
    direction: Vec<f64>,
    /// The scores that a line search tries.
    trial: Vec<f64>,
    /// In an L1 ball: each rule's weight, and what is left of the radius.
    rule_weights: Vec<f64>,
    unspent: f64,
    done: bool,
    fit: Fit<B::Rule>,
}

impl<'a, B: BaseClass> Booster<'a, B> {
    pub fn new(
        labels: &'a Labels,
        marked: Option<&[bool]>,
        settings: Settings,
        base: B,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let (rows, starts) = (labels.values.len(), labels.starts.as_deref());
        let radius = if let Step::Ball(radius) = settings.step { radius } else { None };
        let (rules, terms, history, validation) = Default::default();
        let mut booster = Self {
            objective: labels.objective(settings.risk, settings.loss, marked),
            base,
            settings,
            monitor,
            starts,
            scores: starts.map_or_else(|| vec![0.0; rows], <[f64]>::to_vec),
            gradient: Gradient::new(vec![[0.0; 2]; rows]),
            risk: 0.0,
            direction: vec![0.0; rows],
            trial: Vec::new(),
            rule_weights: Vec::new(),
            unspent: radius.unwrap_or(0.0),
            done: false,
            fit: Fit { intercept: 0.0, rules, terms, history, validation, radius, gap: None },
        };
        booster.differentiate();
        if settings.step == Step::Newton && settings.risk == Risk::Rows {
            booster.start_from_best_constant()?;
        }
        Ok(booster)
    }

    pub fn rounds(&self) -> usize {
        self.fit.history.len()
    }

    /// Returns false, having changed nothing, once no rule lowers the risk.
    pub fn advance(&mut self) -> Result<bool> {
        let made = match self.next_rule()? {
            None => None,
            Some(rule) => match self.settings.step {
                Step::Newton => self.newton_step(rule)?,
                Step::Search | Step::Bound => self.signed_step(rule)?,
                Step::Ball(_) => self.pairwise_step(rule)?,
            },
        };
        let Some(Move { edge, weight }) = made else {
            self.done = true;
            return Ok(false);
        };
        self.differentiate();
        let l1_norm = match self.fit.radius {
            Some(radius) => radius - self.unspent,
            None => self.fit.history.last().map_or(0.0, |round| round.l1_norm) + weight,
        };
        let error = ((1.0 - edge) / 2.0).max(0.0);
        self.fit.history.push(Round { error, weight, l1_norm, risk: self.risk });
        Ok(true)
    }

    pub fn finish(mut self) -> Result<Fit<B::Rule>> {
        if let Some(radius) = self.fit.radius {
            self.done = false;
            let best = self.next_rule()?.map_or(0.0, |_| self.gradient.alignment(&self.direction));
            let fixed = self.starts.map_or(0.0, |starts| self.gradient.alignment(starts));
            let gap = radius * best.max(0.0) - self.gradient.alignment(&self.scores) + fixed;
            self.fit.gap = Some(gap.max(0.0) / self.objective.scale());
        }
        Ok(self.fit)
    }

    /// Also leaves the rule's values in `direction`.
    fn next_rule(&mut self) -> Result<Option<B::Rule>> {
        if self.done || self.gradient.magnitude < NO_SLOPE {
            return Ok(None);
        }
        let rule = self.base.search(&self.gradient, self.fit.history.len() as u64)?;
        Ok(rule.inspect(|rule| self.base.evaluate(rule, &mut self.direction)))
    }

    fn differentiate(&mut self) {
        self.risk = self.objective.evaluate(&self.scores, &self.scores, &mut self.gradient.rows);
        match self.settings.step {
            Step::Newton if self.is_smooth() => self.gradient.total(|[_, curvature]| curvature),
            Step::Newton => self.gradient.total(|[slope, curvature]| curvature.max(slope.abs())),
            // Least squares on the slopes' signs, weighted by their sizes, is Gini's criterion.
            _ => self.gradient.total(|[slope, _]| slope.abs()),
        }
    }

    /// Other losses have no curvature on part of the line, so their Newton steps are searched.
    fn is_smooth(&self) -> bool {
        self.settings.loss.corner().is_none() && !self.settings.loss.has_straight_tail()
    }

    fn start_from_best_constant(&mut self) -> Result<()> {
        self.direction.fill(1.0);
        let alignment = self.gradient.alignment(&self.direction);
        if alignment.abs() > NO_EDGE * self.gradient.magnitude {
            self.direction.fill(alignment.signum());
            let furthest = self.scores.iter().fold(0.0, |most, score| score.abs().max(most));
            let weight = self.search_line(alignment.abs(), 1.0, MAX_WEIGHT + furthest)?;
            self.fit.intercept = weight * alignment.signum();
            self.scores.iter_mut().for_each(|score| *score += self.fit.intercept);
            self.trial = Vec::new();
            self.differentiate();
        }
        Ok(())
    }

    fn newton_step(&mut self, rule: B::Rule) -> Result<Option<Move>> {
        let mut weight = self.settings.learning_rate;
        let blocks = self.gradient.rows.par_chunks(BLOCK).zip(self.direction.par_chunks(BLOCK));
        let sums: Vec<_> = blocks.map(|(rows, values)| sign_alignment(rows, values)).collect();
        let edge = sums.iter().map(|sum| sum.0).sum::<f64>() / self.gradient.magnitude;
        let largest = sums.iter().map(|sum| sum.1).fold(0.0, f64::max);
        if largest < NO_EDGE {
            return Ok(None);
        }
        if !self.is_smooth() {
            let alignment = self.gradient.alignment(&self.direction);
            let limit = MAX_WEIGHT / largest;
            weight *= if alignment > 0.0 { self.search_line(alignment, 1.0, limit)? } else { 0.0 };
        }
        self.add(rule, weight);
        Ok(Some(Move { edge, weight: weight * largest }))
    }

    fn signed_step(&mut self, rule: B::Rule) -> Result<Option<Move>> {
        let alignment = self.gradient.alignment(&self.direction);
        let is_bound = self.settings.step == Step::Bound;
        // A ±1 rule moves a pair's margin by two.
        let possible = if is_bound {
            2.0 * self.risk * self.objective.scale()
        } else {
            self.gradient.magnitude
        };
        let edge = (alignment / possible).min(1.0);
        if edge <= NO_EDGE {
            return Ok(None);
        }
        // ½ ln((1 − ε) / ε), which is the minimum itself for a ±1 rule and the exponential cost.
        let closed_form = edge.atanh().min(MAX_WEIGHT);
        let best = match self.settings.loss.pair_cost() {
            _ if is_bound => closed_form / 2.0,
            Some(Cost::Exp) => self.search_line(alignment, closed_form, MAX_WEIGHT)?,
            _ => self.search_line(alignment, edge, MAX_WEIGHT)?,
        };
        // The hinge gives no weight to rows beyond its margin, so a rule may yet be wrong on them.
        self.done = edge > 1.0 - 1e-14 && self.settings.loss.corner().is_none();
        let weight = best * self.settings.learning_rate;
        self.add(rule, weight);
        Ok(Some(Move { edge, weight }))
    }

    /// Moves weight to `rule` from the least aligned active rule, the unspent radius being one.
    fn pairwise_step(&mut self, rule: B::Rule) -> Result<Option<Move>> {
        let toward = self.gradient.alignment(&self.direction);
        let mut scratch = vec![0.0; self.scores.len()];
        let mut away = (None, if self.unspent > 0.0 { 0.0 } else { f64::INFINITY });
        for held in (0..self.rule_weights.len()).filter(|&held| self.rule_weights[held] > 0.0) {
            self.monitor.check()?;
            let alignment =
                self.base.alignment(&self.fit.rules[held], &self.gradient, &mut scratch);
            if alignment < away.1 {
                away = (Some(held), alignment);
            }
        }
        let (source, alignment) = (away.0, toward - away.1);
        if alignment <= 100.0 * NO_EDGE * self.gradient.magnitude {
            return Ok(None);
        }
        if let Some(held) = source {
            self.base.evaluate(&self.fit.rules[held], &mut scratch);
            self.direction.iter_mut().zip(scratch).for_each(|(value, away)| *value -= away);
        }
        let available = source.map_or(self.unspent, |held| self.rule_weights[held]);
        let best = self.search_line(alignment, alignment / self.gradient.magnitude, available)?;
        let weight = best * self.settings.learning_rate;

        let round = self.rounds();
        *source.map_or(&mut self.unspent, |held| &mut self.rule_weights[held]) -= weight;
        self.fit.terms.extend(source.map(|rule| Term { round, rule, weight: -weight }));
        let target = self.add(rule, weight);
        self.rule_weights.resize(self.fit.rules.len(), 0.0);
        self.rule_weights[target] += weight;
        Ok(Some(Move { edge: toward / self.gradient.magnitude, weight }))
    }

    /// Moves the scores along `direction`, and returns the rule's number.
    fn add(&mut self, rule: B::Rule, weight: f64) -> usize {
        let blocks = self.scores.par_chunks_mut(BLOCK).zip(self.direction.par_chunks(BLOCK));
        blocks.for_each(|(scores, values)| {
            scores.iter_mut().zip(values).for_each(|(score, value)| *score += weight * value);
        });
        let rules = &mut self.fit.rules;
        let known = self.fit.radius.and_then(|_| rules.iter().position(|known| *known == rule));
        let rule = known.unwrap_or_else(|| {
            rules.push(rule);
            rules.len() - 1
        });
        self.fit.terms.push(Term { round: self.fit.history.len(), rule, weight });
        rule
    }

    /// The weight of least risk along `direction`, whose alignment is positive. It overwrites the
    /// gradient's rows, which are taken afresh after every step.
    fn search_line(&mut self, alignment: f64, guess: f64, limit: f64) -> Result<f64> {
        let tolerance = 1e-10 * alignment + 1e-13 * self.gradient.magnitude;
        self.trial.resize(self.scores.len(), 0.0);
        let (scores, gradient) = (&mut self.trial, &mut self.gradient);
        let slope = |weight: f64| {
            self.monitor.check()?;
            let moved = scores.par_iter_mut().zip(&self.scores).zip(&self.direction);
            moved.with_min_len(BLOCK).for_each(|((to, from), value)| *to = from + weight * value);
            self.objective.evaluate(scores, &self.scores, &mut gradient.rows);
            Ok(-gradient.alignment(&self.direction))
        };
        line_search::minimise(slope, -alignment, guess, limit, tolerance)
    }
}

/// The alignment of the values' signs, and the largest value in size.
fn sign_alignment(rows: &[Derivatives], values: &[f64]) -> (f64, f64) {
    let values = &values[..rows.len()];
    // Sizes order as their bits do, and a maximum of integers vectorises.
    let largest = values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
    let alignment = -sum_by(rows.len(), |row| rows[row][0] * 1.0_f64.copysign(values[row]));
    (alignment, f64::from_bits(largest))
}
