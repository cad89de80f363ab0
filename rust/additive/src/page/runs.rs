//! A feature with its intervals, or its labels, joined into runs.

use crate::terms::grouping::Grouping;
use crate::terms::layout::Block;
use crate::terms::stumps::Stumps;

/// `runs` has the run of each of `slots`, and `values` are the block's as fitted. Its other slots
/// stay apart.
pub fn grouping(block: &Block, values: &[f64], slots: &[usize], runs: &[usize]) -> Grouping {
    let mut grouping = block.grouping.clone();
    let count = runs.iter().max().map_or(0, |last| last + 1);
    let mut run_of_slot = vec![None; grouping.group_of_slot.len()];
    slots.iter().zip(runs).for_each(|(&slot, &run)| run_of_slot[slot] = Some(run));
    let mut others = count..;
    for (group, run) in grouping.group_of_slot.iter_mut().zip(&run_of_slot) {
        *group = run.or_else(|| group.and_then(|_| others.next()));
    }
    grouping.direction = block.direction_among(|slot| run_of_slot[slot].unwrap_or(0));
    let Some(stumps) = grouping.penalty.kind_mut::<Stumps>() else { return grouping };
    if block.intervals() == 0 && count > 0 {
        // The groups were read off the fit, so each keeps its labels' ridge and price. As one
        // label it would take their noise for signal.
        let (mut counts, mut sums) = (vec![0.0; count], vec![0.0; count]);
        for (&slot, &run) in slots.iter().zip(runs) {
            counts[run] += 1.0;
            sums[run] += values[block.parameter_of_slot[slot]] - values[block.anchor()];
        }
        // All groups share one factor, so it is that of the groups that pay most.
        let squares = || sums.iter().zip(&counts).map(|(sum, count)| (sum / count).powi(2));
        let paid: f64 = squares().zip(&counts).map(|(square, count)| square * count).sum();
        let members = (paid / squares().sum::<f64>()).max(1.0);
        stumps.stiffness[1] *= members;
        stumps.price *= members;
    }
    stumps.recut(block.intervals(), count);
    grouping
}
