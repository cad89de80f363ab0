//! A page as the solver's terms.

use std::sync::Arc;

use stumprank_data::Result;
use stumprank_data::cross::{Conditions, Cross, MOST_BOXES};

use super::line::Page;
use super::menu::{Ladder, Menu};
use super::runs;
use crate::newton::solver::Solver;
use crate::terms::boxes::{Boxes, Charge, sums_inside};
use crate::terms::census::TermCensus;
use crate::terms::grouping::Grouping;
use crate::terms::layout::Layout;

/// A rule goes unless it covers `least_rule` of all rows, and the events of a bin.
pub fn adopted<'a>(
    teacher: &Solver<'a>,
    menu: &Menu,
    page: &Page,
    blank: &[Vec<f64>],
    least_rule: f64,
) -> Result<Solver<'a>> {
    let mut terms = teacher.layout.terms();
    terms.truncate(blank.len());
    let mut tables = menu.tables(page, blank).values;
    tables.truncate(blank.len());
    for (at, own) in menu.ladders.iter().enumerate() {
        if own.treatment.stays() || page.has_table(at) {
            terms[own.feature].1 = grouping(teacher, own, &page.cuts(at));
        } else {
            terms[own.feature].1.drop_term();
        }
    }

    let problem = &teacher.problem;
    let counted = |rules: &[(Conditions, f64)]| {
        let cross = |some: &[(Conditions, f64)]| {
            Arc::new(Cross::of_boxes(&some.iter().map(|own| own.0.clone()).collect::<Vec<_>>()))
        };
        let crosses: Vec<_> = rules.chunks(MOST_BOXES).map(cross).collect();
        problem.census.of_crosses(&crosses, problem.source, problem.loss, problem.monitor)
    };
    let mut rules = menu.rules(page);
    let censuses = counted(&rules)?;
    let mut places = 0..;
    rules.retain(|&(_, value)| {
        let at = places.next().unwrap_or(0);
        let inside = |sums: &[f64]| sums_inside(sums)[1 << (at % MOST_BOXES)];
        let TermCensus { counts, events, .. } = &*censuses[at / MOST_BOXES];
        inside(counts) >= least_rule && inside(events) >= menu.least_bin[1] && value != 0.0
    });
    let censuses = if rules.len() == places.start { censuses } else { counted(&rules)? };
    for (census, some) in censuses.into_iter().zip(rules.chunks(MOST_BOXES)) {
        let weights: Vec<f64> = some.iter().map(|own| own.1).collect();
        // It pays as a step does, has a prior as wide as the teacher's value, and keeps its sign.
        let charge = |&value: &f64| Charge {
            price: 0.5,
            stiffness: value.powi(-2),
            allows: [value < 0.0, value > 0.0],
        };
        let penalty = Boxes { charges: weights.iter().map(charge).collect(), variance: 1.0 };
        terms.push((census, Grouping::by_slot(1 << some.len(), penalty)));
        tables.push(Boxes::values(&weights));
    }

    let layout = Layout::new(terms, teacher.layout.constant_is_paid, teacher.layout.dispersion);
    let mut point = vec![0.0; layout.masses.len()];
    for (block, table) in layout.blocks.iter().zip(&tables) {
        let values = &mut point[block.range.clone()];
        block.parameter_of_slot.iter().zip(table).for_each(|(&at, &value)| values[at] = value);
        if block.census.cross.is_none() && block.intervals() == 0 {
            let (levels, anchor) = values.split_at_mut(block.anchor());
            anchor[0] = levels.iter().sum::<f64>() / levels.len().max(1) as f64;
        }
        block.centre(values);
    }
    point[layout.blocks[0].range.clone()].iter_mut().for_each(|value| *value += page.intercept);
    let mut solver = teacher.clone();
    solver.at.point = layout.without_wrong_jumps(point);
    solver.layout = Arc::new(layout);
    solver.restart()?;
    Ok(solver)
}

fn grouping(teacher: &Solver<'_>, ladder: &Ladder, cuts: &[usize]) -> Grouping {
    let mut block = teacher.layout.blocks[ladder.feature].clone();
    block.grouping.direction = ladder.direction;
    if ladder.treatment.fixed {
        return block.grouping;
    }
    let run = |rung: usize| cuts.partition_point(|&cut| cut <= rung);
    let runs: Vec<usize> = (0..ladder.ordered).map(run).collect();
    let values = &teacher.at.point[block.range.clone()];
    runs::grouping(&block, values, &ladder.slot_of_rung[..ladder.ordered], &runs)
}
