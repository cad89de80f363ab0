//! A fit's rules, one by one.

use std::collections::BTreeMap;

use stumprank_data::cross::Conditions;

use crate::Fit;
use crate::terms::boxes::{NO_WEIGHT, sums_inside};

#[derive(Debug, Clone)]
pub struct Rule {
    pub conditions: Conditions,
    pub value: f64,
    /// The counts, the weights and the outcomes: of the rows inside, and of the rest.
    pub census: [[f64; 2]; 3],
}

/// Moves the terms of boxes from the fit's tables to its rules. Equal rules become one, those
/// that add nothing go, and a single condition joins its feature's table.
pub fn with_rules_apart(mut fit: Fit) -> Fit {
    let mut rules: BTreeMap<Conditions, (f64, _)> = BTreeMap::new();
    let features = fit.census.len() - fit.tables.crosses.len();
    for at in (features..fit.census.len()).rev() {
        let boxes = fit.tables.crosses[at - features].boxes();
        if boxes.is_empty() {
            continue;
        }
        fit.tables.crosses.remove(at - features);
        fit.groups.remove(at);
        let (table, census) = (fit.tables.values.remove(at), fit.census.remove(at));
        fit.tables.intercept += table[0];
        let sums =
            [&census.counts, &census.weights, &census.outcomes].map(|sums| sums_inside(sums));
        for (rule, conditions) in boxes.into_iter().enumerate() {
            if let [(feature, inside)] = &conditions[..] {
                let values =
                    fit.tables.values[*feature].iter_mut().zip(inside).filter(|each| *each.1);
                values.for_each(|(value, _)| *value += table[1 << rule] - table[0]);
                continue;
            }
            let tally = sums.each_ref().map(|sums| [sums[1 << rule], sums[0] - sums[1 << rule]]);
            rules.entry(conditions).or_insert((0.0, tally)).0 += table[1 << rule] - table[0];
        }
    }
    let rule = |(conditions, (value, census))| Rule { conditions, value, census };
    fit.rules =
        rules.into_iter().map(rule).filter(|rule| rule.value.abs() > 10.0 * NO_WEIGHT).collect();
    fit
}
