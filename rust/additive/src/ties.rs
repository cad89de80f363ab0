//! Slots that the modeller joined, such as the missing values and an interval.

use crate::terms::census::TermCensus;
use crate::terms::grouping::Grouping;
use crate::terms::stumps::Stumps;

/// Stumps on one group for each number in `ties`. Tied intervals must be neighbours.
pub fn tied(finest: Grouping, census: &TermCensus, ties: &[usize]) -> Grouping {
    let mut numbers: Vec<usize> = Vec::new();
    for (tie, _) in ties.iter().zip(&finest.group_of_slot).filter(|each| each.1.is_some()) {
        if !numbers.contains(tie) {
            numbers.push(*tie);
        }
    }
    let group = |tie: &usize| numbers.iter().position(|number| number == tie);
    let group_of_slot: Vec<Option<usize>> = ties.iter().map(group).collect();
    let intervals = group_of_slot[..census.shape.intervals].iter().flatten().max();
    let penalty = Box::new(Stumps::over(intervals.map_or(0, |last| last + 1)));
    Grouping { group_of_slot, penalty, ..finest }
}
