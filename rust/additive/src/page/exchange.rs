//! Choosing among the present lines and a shortlist, by the gain for each printed line.
//!
//! Each is judged with all the others refitted. A table's first cut brings its other lines with it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::gram::{self, Products};
use super::line::{Form, Line, Page};
use super::menu::Menu;
use super::sample::Sample;
use super::sweep::Sweep;

/// Above any gain: that of the first cut of a feature that must be kept.
const URGENT: f64 = 1e100;

/// The intercept's column is the last.
#[derive(Clone)]
pub struct Exchange<'a> {
    menu: &'a Menu,
    forms: Vec<Form>,
    /// By ladder: the columns of its levels, and those of its cuts in ascending order.
    tables: BTreeMap<usize, [Vec<usize>; 2]>,
    sweep: Sweep,
    /// By column: the rules that too few rows tell it from. Together they would give those rows a
    /// value of their own.
    twins: Rc<[Vec<usize>]>,
    /// Those that broke a constraint, and so must not come back.
    is_barred: Vec<bool>,
    /// The gain of the page that it started from.
    start: f64,
    /// The nats that a line must be worth.
    price: f64,
    /// The nats by which a rule must beat a bin, which is easier to read.
    margin: f64,
}

/// Columns that go in or out together, and their worth for each printed line.
type Move = (f64, Vec<usize>);

impl<'a> Exchange<'a> {
    pub fn new(
        menu: &'a Menu,
        sample: &Sample<'_>,
        page: &Page,
        mut forms: Vec<Form>,
        price: f64,
        margin: f64,
    ) -> Self {
        forms.extend(page.lines.iter().map(|line| line.form));
        let staying = (0..menu.ladders.len()).filter(|&at| menu.ladders[at].treatment.stays());
        let mut tables: BTreeMap<usize, [Vec<usize>; 2]> = forms
            .iter()
            .filter_map(Form::table)
            .chain(staying)
            .map(|at| (at, [vec![], vec![]]))
            .collect();
        for &ladder in tables.keys() {
            forms.extend(menu.ladders[ladder].levels().map(|rung| Form::Level { ladder, rung }));
        }
        forms.sort_unstable();
        forms.dedup();
        for (column, form) in forms.iter().enumerate() {
            if let Some(table) = form.table().and_then(|ladder| tables.get_mut(&ladder)) {
                table[usize::from(matches!(form, Form::Cut { .. }))].push(column);
            }
        }

        let lines: Vec<_> =
            forms.iter().map(|form| menu.conditions(form)).chain([vec![]]).collect();
        let products = gram::products(&sample.columns, &sample.rows, &lines);
        let rules = forms.partition_point(|form| form.table().is_some())..forms.len();
        let mut twins = vec![Vec::new(); forms.len()];
        for a in rules.clone() {
            for b in (rules.start..a).filter(|&b| products.are_alike(a, b, menu.least_rule)) {
                twins[a].push(b);
                twins[b].push(a);
            }
        }
        let Products { mut gram, residuals, .. } = products;
        let mut values = BTreeMap::from([(forms.len(), page.intercept)]);
        for line in &page.lines {
            *values.entry(forms.partition_point(|own| *own < line.form)).or_default() += line.value;
        }
        let fitted = |gram: &[Vec<f64>], i: usize| -> f64 {
            values.iter().map(|(&j, value)| gram[i.max(j)][i.min(j)] * value).sum()
        };
        let targets: Vec<f64> = (0..lines.len()).map(|i| fitted(&gram, i) - residuals[i]).collect();
        // A prior of unit variance keeps lines with the same rows apart.
        for (at, row) in gram.iter_mut().enumerate() {
            row[at] += 1e-9 * row[at] + if at < forms.len() { 1.0 } else { 1e-9 };
        }
        let gains = values.iter().map(|(&i, value)| value * (targets[i] - fitted(&gram, i) / 2.0));
        let (start, is_barred) = (gains.sum(), vec![false; forms.len()]);

        let mut sweep = Sweep::new(&gram, &targets);
        values.keys().rev().for_each(|&column| sweep.toggle(column));
        for (_, [levels, _]) in tables.iter().filter(|own| menu.ladders[*own.0].treatment.stays()) {
            levels.iter().filter(|at| !values.contains_key(at)).for_each(|&at| sweep.toggle(at));
        }
        let twins = twins.into();
        let mut exchange =
            Self { menu, forms, tables, sweep, twins, is_barred, start, price, margin };
        exchange.toggle(&[]);
        exchange
    }

    /// Grows past the limit and is cut back, so that a table can take the place of other lines.
    pub fn resize(&mut self, most: usize) {
        while let Some((_, cut)) = self.best_addition(usize::MAX).filter(|own| own.0 >= URGENT) {
            self.toggle(&cut);
        }
        self.prune(most);
        self.fill(most);
        for extra in [most / 4 + 4, 3] {
            self.attempt(|trial| {
                trial.fill(most + extra);
                trial.prune(most);
                trial.fill(most);
            });
        }
    }

    /// Offers the place of each cut and each rule to the others.
    pub fn swap(&mut self, most: usize) {
        for at in 0..self.forms.len() {
            let stays = |ladder: usize| {
                self.menu.ladders[ladder].treatment.keep
                    && self.taken(&self.tables[&ladder][1]).len() < 2
            };
            let form = self.forms[at];
            let is_held = matches!(form, Form::Level { .. }) || form.table().is_some_and(stays);
            if self.sweep.is_in(at) && !is_held {
                self.attempt(|trial| {
                    trial.is_barred[at] = true;
                    trial.toggle(&[at]);
                    trial.fill(most);
                });
            }
        }
    }

    fn attempt(&mut self, change: impl Fn(&mut Self)) {
        let net = |own: &Self| {
            let rules = own.rules().filter(|&at| own.sweep.is_in(at)).count();
            own.sweep.gain() - own.price * own.lines() as f64 - own.margin * rules as f64
        };
        let mut trial = self.clone();
        change(&mut trial);
        if net(&trial) > net(self) {
            *self = trial;
        }
    }

    /// With the nats by which it is better than the one before.
    pub fn page(&self) -> (Page, f64) {
        let line = |at: usize| Line {
            form: self.forms[at],
            value: self.sweep.value(at),
            worth: self.sweep.worth(&[at]).0,
        };
        let lines = (0..self.forms.len()).filter(|&at| self.sweep.is_in(at)).map(line).collect();
        let (intercept, printed) = (self.sweep.value(self.forms.len()), self.lines());
        (Page { intercept, lines, printed }, self.sweep.gain() - self.start)
    }

    fn fill(&mut self, most: usize) {
        while let Some((_, columns)) = self.best_addition(most).filter(|own| own.0 > self.price) {
            self.toggle(&columns);
        }
    }

    fn prune(&mut self, most: usize) {
        while let Some((worth, columns)) = self.best_removal() {
            if worth >= self.price && self.lines() <= most {
                break;
            }
            self.toggle(&columns);
        }
    }

    /// Lines that this turns the wrong way or makes too small go, as does the lesser of two twins.
    fn toggle(&mut self, columns: &[usize]) {
        columns.iter().for_each(|&column| self.sweep.toggle(column));
        loop {
            let is_wrong = |&at: &usize| {
                self.sweep.is_in(at)
                    && (self.has_twin(at)
                        || !self.menu.allows(&self.forms[at], self.sweep.value(at)))
            };
            let wrong = (0..self.forms.len()).filter(is_wrong);
            let size = |at: &usize| self.sweep.value(*at).abs();
            let Some(at) = wrong.min_by(|a, b| size(a).total_cmp(&size(b))) else { return };
            self.sweep.toggle(at);
            self.is_barred[at] = true;
        }
    }

    fn has_twin(&self, column: usize) -> bool {
        self.twins[column].iter().any(|&twin| self.sweep.is_in(twin))
    }

    fn taken(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().copied().filter(|&at| self.sweep.is_in(at)).collect()
    }

    fn rules(&self) -> Range<usize> {
        self.forms.partition_point(|form| form.table().is_some())..self.forms.len()
    }

    fn margin_on(&self, columns: &[usize]) -> f64 {
        if columns.iter().any(|&at| self.forms[at].table().is_none()) { self.margin } else { 0.0 }
    }

    fn is_open(&self, ladder: usize) -> bool {
        let has_line = self.tables[&ladder].iter().flatten().any(|&at| self.sweep.is_in(at));
        has_line || self.menu.ladders[ladder].treatment.stays()
    }

    fn lines(&self) -> usize {
        let open = self.tables.keys().filter(|&&ladder| self.is_open(ladder));
        let is_printed = |&at: &usize| !matches!(self.forms[at], Form::Level { .. });
        let own = (0..self.forms.len()).filter(is_printed).filter(|&at| self.sweep.is_in(at));
        own.count() + open.map(|&ladder| self.menu.ladders[ladder].base_lines()).sum::<usize>()
    }

    fn best_addition(&self, most: usize) -> Option<Move> {
        let (room, mut best) = (most.saturating_sub(self.lines()), None::<Move>);
        let mut offer = |columns: &[usize], cost: usize, is_urgent: bool| {
            let Some(&last) = columns.last().filter(|_| cost <= room) else { return };
            let (worth, value) = self.sweep.worth(columns);
            let rate = (worth - self.margin_on(columns)) / cost as f64;
            let rate = if is_urgent { URGENT * (1.0 + rate) } else { rate };
            let is_better = best.as_ref().is_none_or(|best| rate > best.0) && rate.is_finite();
            if is_better && self.menu.allows(&self.forms[last], value) {
                best = Some((rate, columns.to_vec()));
            }
        };
        let is_free = |at: &usize| !self.sweep.is_in(*at) && !self.is_barred[*at];
        let place = |column: usize| match self.forms[column] {
            Form::Cut { at, .. } => at,
            _ => 0,
        };
        for (&ladder, [levels, cuts]) in &self.tables {
            let own = &self.menu.ladders[ladder];
            let (mut columns, base) =
                if self.is_open(ladder) { (vec![], 0) } else { (levels.clone(), own.base_lines()) };
            offer(&columns, base, false);
            let made: Vec<usize> = self.taken(cuts).into_iter().map(place).collect();
            for cut in cuts.iter().copied().filter(is_free) {
                if self.menu.admits(ladder, &made, place(cut)) {
                    columns.push(cut);
                    offer(&columns, base + 1, own.treatment.keep && made.is_empty());
                    columns.pop();
                }
            }
        }
        let rules = self.rules().filter(is_free).filter(|&rule| !self.has_twin(rule));
        rules.for_each(|rule| offer(&[rule], 1, false));
        best
    }

    fn best_removal(&self) -> Option<Move> {
        let mut best = None::<Move>;
        let mut offer = |columns: &[usize], saved: usize| {
            let rate = (self.sweep.worth(columns).0 - self.margin_on(columns)) / saved as f64;
            if !columns.is_empty() && best.as_ref().is_none_or(|best| rate < best.0) {
                best = Some((rate, columns.to_vec()));
            }
        };
        for (&ladder, [levels, cuts]) in &self.tables {
            let (own, made) = (&self.menu.ladders[ladder], self.taken(cuts));
            if made.len() > usize::from(own.treatment.keep) {
                made.iter().for_each(|&cut| offer(&[cut], 1));
            }
            if !own.treatment.stays() {
                offer(&[&self.taken(levels), &made[..]].concat(), own.base_lines() + made.len());
            }
        }
        self.rules().filter(|&at| self.sweep.is_in(at)).for_each(|rule| offer(&[rule], 1));
        best
    }
}
