//! The best few steps for a sequence of values, by the dynamic programming of Fisher (1958).

#[derive(Debug, Clone, Copy)]
pub struct Item {
    pub value: f64,
    pub weight: f64,
    pub count: f64,
    pub events: f64,
    /// What a cut just before it gains elsewhere, as a squared error.
    pub cut_gain: f64,
}

/// Each item's segment in the split into at most `most` runs, each with `least` rows and
/// `least_events` or more, that leaves the least weighted squared error. A cut that gains nothing
/// is not made.
pub fn split(items: &[Item], most: usize, least: f64, least_events: f64) -> Vec<usize> {
    let mut sums = vec![[0.0; 5]];
    for (at, item) in items.iter().enumerate() {
        let (value, last) = (item.value - items[0].value, sums[at]);
        let terms = [
            item.weight,
            item.weight * value,
            item.weight * value * value,
            item.count,
            item.events,
        ];
        sums.push(std::array::from_fn(|k| last[k] + terms[k]));
    }
    let count = items.len();
    let least_gain = 1e-10 * sums[count][2] + f64::MIN_POSITIVE;
    let gain = |from: usize, to: usize| {
        let [weight, total, _, rows, events] = std::array::from_fn(|k| sums[to][k] - sums[from][k]);
        let allowed = (rows >= least && events >= least_events) || (from, to) == (0, count);
        if allowed {
            total * total / weight.max(f64::MIN_POSITIVE) - least_gain
                + items.get(from).map_or(0.0, |item| item.cut_gain)
        } else {
            f64::NEG_INFINITY
        }
    };

    // best[k][to] is the gain of the best split of the first `to` items into k + 1 runs, and the
    // start of its last run.
    let mut best: Vec<Vec<(f64, usize)>> = vec![(0..=count).map(|to| (gain(0, to), 0)).collect()];
    let higher = |a: (f64, usize), b: (f64, usize)| if b.0 > a.0 { b } else { a };
    for runs in 1..most.min(count).min((sums[count][3] / least) as usize) {
        let extend = |to: usize| {
            let options = (runs..to).map(|from| (best[runs - 1][from].0 + gain(from, to), from));
            options.fold((f64::NEG_INFINITY, 0), higher)
        };
        best.push((0..=count).map(extend).collect());
    }
    let totals = best.iter().enumerate().map(|(cuts, row)| (row[count].0, cuts));
    let (mut segments, mut end) = (vec![0; count], count);
    for segment in (0..=totals.fold((f64::NEG_INFINITY, 0), higher).1).rev() {
        let start = best[segment][end].1;
        segments[start..end].fill(segment);
        end = start;
    }
    segments
}

#[cfg(test)]
mod tests {
    use super::*;
    use stumprank_data::random::uniform;

    #[test]
    fn matches_trying_every_split() {
        for seed in 0..200 {
            let item = |at: u64| Item {
                value: uniform(seed, at),
                weight: 0.1 + uniform(seed, at + 20),
                count: (uniform(seed, at + 40) * 10.0).floor(),
                events: (uniform(seed, at + 60) * 3.0).floor(),
                cut_gain: 0.0,
            };
            let items: Vec<Item> = (0..8).map(item).collect();
            let (most, least) = (1 + seed as usize % 6, (seed % 13) as f64);
            let least_events = (seed % 5) as f64;
            let error = |segments: &[usize]| {
                let of_run = |run: usize| {
                    let own = || {
                        items.iter().zip(segments).filter(move |(_, s)| **s == run).map(|(i, _)| i)
                    };
                    let mean = own().map(|i| i.weight * i.value).sum::<f64>()
                        / own().map(|i| i.weight).sum::<f64>();
                    let allowed = run < most
                        && (segments[7] == 0
                            || (own().map(|i| i.count).sum::<f64>() >= least
                                && own().map(|i| i.events).sum::<f64>() >= least_events));
                    if allowed {
                        own().map(|i| i.weight * (i.value - mean).powi(2)).sum()
                    } else {
                        f64::INFINITY
                    }
                };
                (0..=segments[7]).map(of_run).sum::<f64>()
            };
            let from_cuts = |cuts: u32| {
                (0..8).map(|at| (cuts & ((1 << at) - 1)).count_ones() as usize).collect::<Vec<_>>()
            };
            let lowest = (0..128).map(|cuts| error(&from_cuts(cuts))).fold(f64::INFINITY, f64::min);
            assert!((error(&split(&items, most, least, least_events)) - lowest).abs() < 1e-8);
        }
    }
}
