//! Measures of ranked lists, one query at a time.

/// NDCG at `k` of one query, with gain 2^grade − 1 and tied scores averaged; `None` if nothing is
/// relevant. Grades below zero count as zero.
pub fn query_ndcg(grades: &[f64], scores: &[f64], k: usize) -> Option<f64> {
    let gain = |grade: f64| if grade > 0.0 { grade.exp2() - 1.0 } else { 0.0 };
    let discount = |place: usize| 1.0 / (place as f64 + 2.0).log2();
    let mut rows: Vec<_> = scores.iter().zip(grades).map(|(&s, &g)| (s + 0.0, gain(g))).collect();
    rows.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
    let ideal: f64 = rows.iter().take(k).enumerate().map(|(i, row)| row.1 * discount(i)).sum();
    rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let (mut start, mut found) = (0, 0.0);
    for tied in rows.chunk_by(|a, b| a.0 == b.0) {
        if start >= k {
            break;
        }
        let mean = tied.iter().map(|row| row.1).sum::<f64>() / tied.len() as f64;
        found += mean * (start..k.min(start + tied.len())).map(discount).sum::<f64>();
        start += tied.len();
    }
    (ideal > 0.0).then(|| found / ideal)
}
