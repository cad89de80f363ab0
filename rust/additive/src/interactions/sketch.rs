//! A first look at all pairs of many features, with one bit for each feature and each gradient.
//! Sixty-four rows cost one instruction a pair, and the rows are capped, so it is no pass.

use rayon::prelude::*;
use stumprank_data::histogram::Derivatives;
use stumprank_data::random::uniform;

/// The rows drawn, and a cap on them times the number of pairs.
const ROWS: f64 = 32_768.0;
const MOST_WORK: f64 = 4e9;

/// The `count` pairs of `features` whose halves interact most, the best first.
/// `halves` gives a feature's half, 0 or 1, for each row.
pub fn strongest_pairs(
    features: &[usize],
    derivatives: &[Derivatives],
    halves: impl Fn(usize) -> Vec<u8> + Sync,
    count: usize,
) -> Vec<[usize; 2]> {
    // Drawn in proportion to the gradient's size, its sign says as much as the gradient does.
    let wanted = ROWS.min(2.0 * MOST_WORK / (features.len() as f64).powi(2));
    let mut sizes: Vec<f64> = derivatives.iter().map(|pair| pair[0].abs()).collect();
    let total: f64 = sizes.iter().sum();
    let large = *sizes.select_nth_unstable_by(derivatives.len() * 99 / 100, f64::total_cmp).1;
    let certain = large.max(total / wanted);
    let drawn = [1.0, -1.0].map(|sign| {
        let is_drawn = |&row: &usize| sign * derivatives[row][0] > certain * uniform(0, row as u64);
        (0..derivatives.len()).filter(is_drawn).collect::<Vec<_>>()
    });
    let rows = drawn.each_ref().map(|rows| rows.len() as f64);

    let pack = |&feature: &usize| {
        let own = halves(feature);
        let word =
            |rows: &[usize]| rows.iter().fold(0, |word, &row| word << 1 | u64::from(own[row]));
        let bits = drawn.each_ref().map(|rows| rows.chunks(64).map(word).collect::<Vec<u64>>());
        let ones = bits.each_ref().map(|bits| common_ones(bits, bits));
        (bits, ones, (ones[0] + ones[1]) / (rows[0] + rows[1]).max(1.0))
    };
    let packed: Vec<_> = features.par_iter().map(pack).collect();
    let score = |a: usize, b: usize| {
        let ((bits_a, ones_a, mean_a), (bits_b, ones_b, mean_b)) = (&packed[a], &packed[b]);
        let (mut sum, mut squares) = (0.0, 1e-9);
        for (side, sign) in [1.0, -1.0].into_iter().enumerate() {
            let both = common_ones(&bits_a[side], &bits_b[side]);
            let (only_a, only_b) = (ones_a[side] - both, ones_b[side] - both);
            let neither = rows[side] - both - only_a - only_b;
            for (rows, x, y) in
                [(both, 1.0, 1.0), (only_a, 1.0, 0.0), (only_b, 0.0, 1.0), (neither, 0.0, 0.0)]
            {
                let product = (x - mean_a) * (y - mean_b);
                (sum, squares) = (sum + sign * rows * product, squares + rows * product * product);
            }
        }
        (sum * sum / squares, [features[a], features[b]])
    };
    let best = |mut scored: Vec<(f64, [usize; 2])>| {
        if scored.len() > count {
            scored.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            scored.truncate(count);
        }
        scored
    };
    let of_feature = |b: usize| best((0..b).map(|a| score(a, b)).collect());
    let scored = (0..features.len()).into_par_iter().map(of_feature);
    let mut scored = scored.reduce(Vec::new, |a, b| best([a, b].concat()));
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    scored.into_iter().map(|each| each.1).collect()
}

#[multiversion::multiversion(targets("x86_64+avx2+popcnt"))]
fn common_ones(a: &[u64], b: &[u64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| u64::from((a & b).count_ones())).sum::<u64>() as f64
}

#[cfg(test)]
mod tests {
    use stumprank_data::random::bits;

    use super::*;

    #[test]
    fn a_pair_with_no_main_effect_comes_first_among_many() {
        let is_upper = |feature: usize, row: usize| bits(feature as u64, row as u64) & 1 == 1;
        let gradient = |row: usize| {
            let chance = if is_upper(17, row) == is_upper(64, row) { 0.6 } else { 0.4 };
            [f64::from(uniform(999, row as u64) < chance) - 0.5, 0.25]
        };
        let (features, derivatives): (Vec<_>, Vec<_>) =
            ((0..80).collect(), (0..2000).map(gradient).collect());
        let halves = |feature| (0..2000).map(|row| is_upper(feature, row).into()).collect();
        assert_eq!(strongest_pairs(&features, &derivatives, halves, 1), [[17, 64]]);
    }
}
