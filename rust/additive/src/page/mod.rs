//! The best model of a few printed lines.
//!
//! The model that the solver holds is the teacher. Cuts and rules that mimic it are grown under a
//! budget, in rounds: histograms give a shortlist, least squares chooses among it and the present
//! lines, and then the edges move. The solver fits the values of the lines that are chosen.

mod adopt;
mod exchange;
mod gram;
mod growth;
pub mod labels;
mod line;
mod menu;
mod polish;
pub mod rounding;
pub mod runs;
mod sample;
mod shortlist;
mod sweep;
pub mod thin;

use std::collections::BTreeMap;

use rayon::prelude::*;
use stumprank_data::{Error, Result};

use crate::interactions::Interactions;
use crate::newton::solver::Solver;
use crate::terms::census::TermCensus;
use crate::terms::direction::Direction;
use crate::terms::treatment::{Role, Treatment};
use crate::tuned::holdout::FEWEST_ROWS;
use crate::tuned::page::{LISTED, RULE_MARGIN};
use growth::Growth;
use line::Page;
use menu::{Ladder, Menu};
use sample::Sample;
use shortlist::Banded;

/// What a page must keep to.
pub struct Brief<'a> {
    pub treatments: &'a [Treatment],
    pub directions: &'a [Direction],
    pub interactions: &'a Interactions,
    /// The fewest rows and events of a bin.
    pub least_bin: [f64; 2],
    pub least_step: f64,
    /// Each feature's candidates.
    pub edges: &'a [Vec<f64>],
}

/// A solver for each of these ascending budgets, laid out as its page and near its values.
pub fn pages<'a>(
    teacher: &Solver<'a>,
    brief: &Brief<'_>,
    budgets: &[usize],
) -> Result<Vec<Solver<'a>>> {
    let tables = teacher.layout.tables(&teacher.at.point);
    let mut menu = menu(teacher, brief, &tables.values);
    // A slope stays as the teacher has it until the page's values are fitted.
    let is_slope = |at: usize| brief.treatments[at].role == Role::Linear;
    let start =
        |at: usize| tables.values[at].iter().map(move |&own| if is_slope(at) { own } else { 0.0 });
    let blank: Vec<Vec<f64>> = (0..brief.treatments.len()).map(|at| start(at).collect()).collect();
    let lines_of_slope = |at: usize| {
        let TermCensus { shape, counts, .. } = &*teacher.layout.blocks[at].census;
        1 + counts[shape.first_level()..].iter().filter(|&&rows| rows > 0.0).count()
    };
    let of_slopes: usize = (0..blank.len()).filter(|&at| is_slope(at)).map(lines_of_slope).sum();
    // Features that must be kept are only forced in if they are left out, so that asking for one
    // that is there anyway, as a lock does, changes no bin.
    let kept: Vec<usize> =
        (0..menu.ladders.len()).filter(|&at| menu.ladders[at].treatment.keep).collect();
    let fewest = |menu: &Menu| -> usize {
        menu.ladders.iter().filter(|own| own.treatment.stays()).map(Ladder::fewest_lines).sum()
    };
    let needed = of_slopes + fewest(&menu);
    kept.iter().for_each(|&at| menu.ladders[at].treatment.keep = false);
    if let Some(most) = budgets.last().filter(|&&most| most < needed) {
        return Err(Error::Input(format!(
            "max_lines={most} is too few: the features that must stay, and the bins that are \
             given, take {needed} lines"
        )));
    }
    let dispersion = teacher.penalty_units().ridge;
    let sample = Sample::new(&teacher.problem, &tables, &menu.ladders, dispersion)?;
    let least_rule = menu.least_rule;
    // Twice the error of a count from the sample, so that few rules fail the exact count.
    menu.least_rule += 2.0 * (least_rule * (sample.rows_each() - 1.0)).max(0.0).sqrt();
    let is_paired = |at: usize| menu.pairs.as_flattened().contains(&at);
    let band = |at: usize| is_paired(at).then(|| Banded::new(&menu, &sample, at));
    let banded: Vec<Option<Banded>> = (0..menu.ladders.len()).into_par_iter().map(band).collect();

    let least_price = thin::line_price(teacher);
    let mut growth = Growth {
        page: Page { intercept: teacher.problem.baseline.constant, ..Page::default() },
        most: fewest(&menu),
        gained: 0.0,
        menu,
        sample,
        banded,
        blank,
        least_price,
        margin: margin(teacher, brief.interactions),
    };
    let mut found = Vec::new();
    for budget in budgets.iter().filter(|&&own| own >= needed).map(|own| own - of_slopes) {
        growth.settle(budget)?;
        if !kept.iter().all(|&at| growth.page.has_table(at)) {
            kept.iter().for_each(|&at| growth.menu.ladders[at].treatment.keep = true);
            growth.settle(budget)?;
        }
        let page = growth.rounded(brief.edges)?;
        found.push(adopt::adopted(teacher, &growth.menu, &page, &growth.blank, least_rule)?);
    }
    Ok(found)
}

fn menu(teacher: &Solver<'_>, brief: &Brief<'_>, effects: &[Vec<f64>]) -> Menu {
    let ladders: Vec<Ladder> = (teacher.layout.features().iter().enumerate())
        .filter(|(at, block)| {
            brief.treatments[*at].role == Role::Stumps && !block.grouping.is_dropped()
        })
        .map(|(at, block)| {
            Ladder::new(at, brief.treatments[at], brief.directions[at], &block.census, &effects[at])
        })
        .collect();
    Menu {
        pairs: pairs(teacher, brief.interactions, &ladders),
        ladders,
        least_bin: brief.least_bin,
        least_rule: brief.least_bin[0].max(FEWEST_ROWS * teacher.problem.baseline.copies),
        least_step: brief.least_step,
    }
}

/// The share of an average line by which a rule must beat a bin. The less the features interact,
/// the likelier it only stands in for two tables, so rules fade out with the interactions.
fn margin(teacher: &Solver<'_>, interactions: &Interactions) -> f64 {
    let spreads = teacher.layout.spreads(&teacher.at.point);
    let crossed: f64 = spreads[teacher.layout.features().len()..].iter().sum();
    let is_chosen = matches!(interactions, Interactions::Supported(_)) && crossed > 0.0;
    RULE_MARGIN * if is_chosen { spreads.iter().sum::<f64>() / crossed } else { 1.0 }
}

/// A rule on any two features would save lines, as a table needs two. But only on those that
/// interact does it say something true: the teacher's largest pairs, and as many again among the
/// features that interact most.
fn pairs(teacher: &Solver<'_>, interactions: &Interactions, ladders: &[Ladder]) -> Vec<[usize; 2]> {
    let spreads = teacher.layout.spreads(&teacher.at.point);
    let mut strengths = vec![0.0; ladders.len()];
    let mut sizes = BTreeMap::<[usize; 2], f64>::new();
    for (block, spread) in teacher.layout.blocks.iter().zip(spreads) {
        let place = |feature: usize| ladders.iter().position(|own| own.feature == feature);
        let named: Vec<usize> = block.census.crossed_features().filter_map(place).collect();
        named.iter().for_each(|&at| strengths[at] += spread);
        among(&named).for_each(|pair| *sizes.entry(pair).or_default() += spread);
    }
    let mut pairs: Vec<[usize; 2]> = sizes.keys().copied().collect();
    pairs.sort_by(|a, b| sizes[b].total_cmp(&sizes[a]));
    if let &Interactions::Supported(most) = interactions {
        let most = most.unwrap_or(usize::MAX);
        pairs.truncate(most.min(LISTED));
        let mut strongest: Vec<usize> =
            (0..ladders.len()).filter(|&at| strengths[at] > 0.0).collect();
        strongest.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
        strongest.truncate((2 * LISTED).isqrt());
        let more: Vec<_> = among(&strongest).filter(|pair| !pairs.contains(pair)).collect();
        if pairs.len() + more.len() <= most {
            pairs.extend(more);
        }
    }
    pairs
}

fn among(places: &[usize]) -> impl Iterator<Item = [usize; 2]> {
    let with = |(at, &a): (usize, &usize)| places[..at].iter().map(move |&b| [a.min(b), a.max(b)]);
    places.iter().enumerate().flat_map(with)
}
