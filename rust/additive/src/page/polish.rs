//! Moving the edges of a page's lines, one at a time and with every value held still.

use stumprank_data::binning::BYTE_SLOTS;

use super::line::{Condition, Form, Line, Page};
use super::menu::Menu;
use super::rounding::{Roundness, roundest, roundness};
use super::sample::Sample;

/// Each edge goes to its best place or, given each feature's `edges`, to the roundest that is
/// about as good. A label or a level changes sides in a rule if that gains `price`.
///
/// Tables go first, and then the rules by their worth. A rule takes an edge that an earlier line
/// has, or keeps a bin's rows away from them all.
pub fn polish(
    menu: &Menu,
    sample: &mut Sample<'_>,
    page: &mut Page,
    price: f64,
    edges: Option<&[Vec<f64>]>,
) {
    let rank = |line: &Line| if line.form.table().is_some() { f64::INFINITY } else { line.worth };
    page.lines.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    let mut settled = vec![Vec::new(); menu.ladders.len()];
    for place in 0..page.lines.len() {
        let line = page.lines[place];
        let sides = match line.form {
            Form::Level { .. } => 0,
            Form::Cut { .. } => 1,
            Form::Rule(_) => 2,
        };
        for side in 0..sides {
            let mut conditions = menu.conditions(&page.lines[place].form);
            let (old, other) = (conditions[side], conditions.get(1 - side).copied());
            let (ladder, own) = (old.ladder, &menu.ladders[old.ladder]);
            let sums = sample.histogram(ladder, other.as_ref());
            // What it costs, and how many rows it adds, if this rung changes sides.
            let change = |rung: usize| {
                let [residual, curvature, rows, _] = sums[rung].map(f64::from);
                let way = if old.holds(rung) { -1.0 } else { 1.0 };
                [line.value * (way * residual + line.value * curvature / 2.0), way * rows]
            };
            let rows = |is_in: bool| -> f64 {
                let rungs = (0..own.rungs()).filter(|&rung| old.holds(rung) == is_in);
                rungs.map(|rung| f64::from(sums[rung][2])).sum()
            };
            let (inside, outside) = (rows(true), rows(false));
            let covers = |added: f64| (inside + added).min(outside - added) >= menu.least_rule;

            let (mut new, mut added, mut cuts) = (old, 0.0, page.cuts(ladder));
            let edge = match line.form {
                Form::Cut { at, .. } => Some(at),
                _ => own.edge(&old),
            };
            if let Some(edge) = edge {
                cuts.retain(|&cut| other.is_some() || cut != edge);
                let bin = if other.is_some() { 0..own.ordered } else { own.bin_of(&cuts, edge) };
                let jump = if old.holds(edge) { line.value } else { -line.value };
                let mut totals = vec![[0.0; 2]; own.ordered];
                let moves = (edge + 1..bin.end).map(|at| (at, at - 1, at - 1));
                for (at, from, rung) in
                    moves.chain((bin.start + 1..edge).rev().map(|at| (at, at + 1, at)))
                {
                    let [cost, rows] = change(rung);
                    totals[at] = [totals[from][0] + cost, totals[from][1] + rows];
                }
                let is_open = |&at: &usize| {
                    let fits =
                        other.map_or(menu.admits(ladder, &cuts, at), |_| covers(totals[at][1]));
                    at == edge || (fits && own.direction.allows(at - 1, jump))
                };
                let earlier: &[usize] = if other.is_some() { &settled[ladder] } else { &[] };
                let is_apart = |at: &usize| {
                    let is_far =
                        |&from: &usize| own.rows(from.min(*at)..from.max(*at)) >= menu.least_rule;
                    earlier.contains(at) || earlier.iter().all(is_far)
                };
                let places = bin.skip(1).filter(is_open).filter(is_apart);
                let costs: Vec<_> = places.map(|at| (at, totals[at][0])).collect();
                let to = roundest(&costs, edge, line.worth, |at| match edges {
                    Some(_) if earlier.contains(&at) => Roundness::MAX,
                    Some(all) => all[own.feature].get(at - 1).copied().map_or(0, roundness),
                    None => 0,
                });
                settled[ladder].push(to);
                (new, added) =
                    ((to.min(edge)..to.max(edge)).fold(old, Condition::toggled), totals[to][1]);
                if other.is_none() {
                    page.lines[place].form = Form::Cut { ladder, at: to };
                }
            }
            if other.is_some() {
                for rung in if own.treatment.categorical { 0 } else { own.ordered }..own.rungs() {
                    let [cost, rows] = change(rung);
                    if cost < -price && covers(added + rows) {
                        (new, added) = (new.toggled(rung), added + rows);
                    }
                }
                conditions[side] = new;
                page.lines[place].form = Form::Rule([conditions[0], conditions[1]]);
            }
            if new != old {
                let moved = |rung: usize| f32::from(new.holds(rung)) - f32::from(old.holds(rung));
                let by_rung: [f32; BYTE_SLOTS] =
                    std::array::from_fn(|at| line.value as f32 * moved(at));
                sample.shift(ladder, other.as_ref(), &by_rung);
            }
        }
    }
}
