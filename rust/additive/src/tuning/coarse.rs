//! Coarse to fine. With few rows in each interval, sweeps cost more for the intervals than for the
//! rows, so the search runs on runs of them.

use crate::terms::layout::Layout;
use crate::terms::stumps::Stumps;
use crate::tuned::search::ROWS_A_RUN;

pub fn coarsened(fine: &Layout, rows: f64) -> Layout {
    let most = (rows / ROWS_A_RUN).max(ROWS_A_RUN) as usize;
    let mut terms = fine.terms();
    for ((_, grouping), block) in terms.iter_mut().zip(&fine.blocks) {
        let intervals = block.intervals();
        if intervals > most
            && let Some(stumps) = grouping.penalty.kind_mut::<Stumps>()
        {
            let run = |group: usize| {
                if group < intervals { group * most / intervals } else { group - intervals + most }
            };
            grouping.group_of_slot.iter_mut().for_each(|group| *group = group.map(run));
            stumps.recut(intervals, most);
        }
    }
    Layout::new(terms, fine.constant_is_paid, fine.dispersion)
}

/// A coarse model, with its scales and its crosses, on the intervals of `fine`.
pub fn refined(coarse: &Layout, point: &[f64], fine: &Layout) -> (Layout, Vec<f64>) {
    let mut terms = coarse.terms();
    for (((_, grouping), own), block) in terms.iter_mut().zip(&coarse.blocks).zip(&fine.blocks) {
        grouping.group_of_slot.clone_from(&block.grouping.group_of_slot);
        if let Some(stumps) = grouping.penalty.kind_mut::<Stumps>() {
            stumps.recut(own.intervals(), block.intervals());
        }
    }
    let layout = Layout::new(terms, coarse.constant_is_paid, coarse.dispersion);
    let point = layout.carry_over(coarse, point);
    (layout, point)
}
