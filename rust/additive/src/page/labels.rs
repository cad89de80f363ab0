//! Groups of labels for a feature that is in a grid.
//!
//! A group shares its band in every grid, so labels that are alike on their own must be alike there
//! too. Ward's clustering joins them by all of their values at once.

use crate::interactions::banding::axes_of;
use crate::interactions::lattice::Lattice;
use crate::newton::solver::Solver;
use crate::terms::segments::Item;

/// The group of each of `slots`, which have these `items`, or `None` if no grid has a band for each.
/// There are at `most` so many groups, each with the `least` rows and events.
pub fn groups(
    solver: &Solver<'_>,
    feature: usize,
    (slots, items): (&[usize], &[Item]),
    most: usize,
    least: [f64; 2],
) -> Option<Vec<usize>> {
    let mut points: Vec<Vec<f64>> = items.iter().map(|item| vec![item.value]).collect();
    for (block, values) in solver.layout.parts(&solver.at.point) {
        let axes = axes_of(block);
        let Some(axis) = axes.iter().position(|own| own.axis.feature == feature) else { continue };
        // Where rare labels share a band, the few common ones would take all the groups.
        if axes[axis].axis.bands < slots.len() {
            continue;
        }
        let sizes: Vec<usize> = axes.iter().map(|own| own.axis.bands).collect();
        let (lattice, masses) = (Lattice(&sizes), &solver.layout.masses[block.range.clone()]);
        for first in lattice.lines(axis) {
            let cell = |band: usize| first + band * lattice.stride(axis);
            let scale = (0..sizes[axis]).map(|band| masses[cell(band)]).sum::<f64>().sqrt();
            for (point, &slot) in points.iter_mut().zip(slots) {
                point.push(scale * values[cell(axes[axis].axis.band_of_slot[slot] as usize)]);
            }
        }
    }
    (points.first()?.len() > 1).then(|| clusters(&points, items, most, least))
}

/// They are numbered in the order of their first members.
fn clusters(points: &[Vec<f64>], items: &[Item], most: usize, least: [f64; 2]) -> Vec<usize> {
    let mut sizes: Vec<[f64; 3]> =
        items.iter().map(|own| [own.count, own.events, own.weight + 1e-100]).collect();
    let cost = |a: usize, b: usize| {
        let squares: f64 = points[a].iter().zip(&points[b]).map(|(x, y)| (x - y).powi(2)).sum();
        squares / (sizes[a][2].recip() + sizes[b][2].recip())
    };
    let mut open: Vec<usize> = (0..items.len()).collect();
    let mut costs: Vec<Vec<f64>> =
        open.iter().map(|&a| open.iter().map(|&b| cost(a, b)).collect()).collect();
    let mut group_of_item = open.clone();
    loop {
        let is_small = |at: usize| (0..2).any(|k| sizes[at][k] < least[k]);
        let pairs =
            open.iter().enumerate().flat_map(|(at, &b)| open[..at].iter().map(move |&a| (a, b)));
        // Small groups go first, since that may be enough.
        let has_small = open.iter().any(|&at| is_small(at));
        let due =
            pairs.filter(
                |&(a, b)| if has_small { is_small(a) || is_small(b) } else { open.len() > most },
            );
        let Some((kept, gone)) = due.min_by(|x, y| costs[x.0][x.1].total_cmp(&costs[y.0][y.1]))
        else {
            return group_of_item.iter().map(|own| open.partition_point(|at| at < own)).collect();
        };
        open.retain(|&at| at != gone);
        // The update of Lance and Williams.
        for &other in open.iter().filter(|&&at| at != kept) {
            let [a, b, c] = [kept, gone, other].map(|at| sizes[at][2]);
            let sum = (a + c) * costs[kept][other] + (b + c) * costs[gone][other];
            costs[kept][other] = (sum - c * costs[kept][gone]) / (a + b + c);
            costs[other][kept] = costs[kept][other];
        }
        sizes[kept] = std::array::from_fn(|k| sizes[kept][k] + sizes[gone][k]);
        group_of_item.iter_mut().filter(|own| **own == gone).for_each(|own| *own = kept);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_with_one_value_stay_apart_if_a_grid_tells_them_apart() {
        let item = |count| Item { value: 0.0, weight: count, count, events: 0.0, cut_gain: 0.0 };
        let items = [100.0, 100.0, 100.0, 100.0, 5.0].map(item);
        let points = [1.0, -1.0, 0.8, -0.7, -0.9].map(|in_grid| vec![0.0, in_grid]);
        assert_eq!(clusters(&points, &items, 8, [10.0, 0.0]), [0, 1, 2, 3, 1]);
        assert_eq!(clusters(&points, &items, 2, [10.0, 0.0]), [0, 1, 0, 1, 1]);
        assert_eq!(clusters(&points, &items, 8, [1e6, 0.0]), [0; 5]);
    }
}
