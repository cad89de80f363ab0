use criterion::{Criterion, criterion_group};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use stumprank_stats::cost::Cost;
use stumprank_stats::pairs::{Pairs, Queries};

const ROWS: usize = 1_000_000;
const COSTS: [(&str, Cost); 4] = [
    ("logit", Cost::Logit),
    ("exp", Cost::Exp),
    ("psi", Cost::Psi),
    ("hinge", Cost::Hinge { width: 0.1 }),
];

/// Labels spread evenly over `grades`, and scores that follow them loosely.
fn sample(grades: u32) -> (Vec<f64>, Vec<f64>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let row = |_| {
        let label = f64::from(rng.random_range(0..grades));
        (label, 4.0 * label / f64::from(grades) + rng.random_range(-4.0..4.0))
    };
    (0..ROWS).map(row).unzip()
}

fn one_list(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pair risk, one list of 1M rows");
    group.sample_size(10);
    let mut derivatives = vec![[0.0; 2]; ROWS];
    for (kind, grades) in [("real", u32::MAX), ("binary", 2)] {
        let (labels, scores) = sample(grades);
        let pairs = Pairs::new(&labels, None);
        for (name, cost) in COSTS {
            group.bench_function(format!("{name}, {kind} labels"), |bencher| {
                bencher.iter(|| pairs.evaluate(cost, &scores, &mut derivatives));
            });
        }
    }
}

fn queries(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pair risk, 10,000 queries of 100 rows");
    group.sample_size(10);
    let mut derivatives = vec![[0.0; 2]; ROWS];
    let (labels, scores) = sample(5);
    let offsets: Vec<usize> = (0..=ROWS).step_by(100).collect();
    let queries = Queries::new(&labels, None, &offsets);
    let plain = COSTS.map(|(name, cost)| (name, cost, None));
    let by_ndcg = ("logit by NDCG", Cost::Logit, Some(&scores[..]));
    for (name, cost, ranking) in plain.into_iter().chain([by_ndcg]) {
        group.bench_function(name, |bencher| {
            bencher.iter(|| queries.evaluate(cost, &scores, ranking, |_| true, &mut derivatives));
        });
    }
}

criterion_group!(benches, one_list, queries);
