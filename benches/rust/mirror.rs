use criterion::{Criterion, Throughput, criterion_group};
use stumprank_data::Monitor;
use stumprank_data::binning::{Bins, Levels};
use stumprank_data::column::Frame;
use stumprank_data::random::uniform;
use stumprank_dense::mirror::{Batch, Learner, Loss, Pool, Settings};
use stumprank_stats::cost::Cost;

const ROWS: u64 = 2000;
const FEATURES: u64 = 200;

fn stumps(criterion: &mut Criterion) {
    let draw = |seed| (0..ROWS).map(|row| uniform(seed, row)).collect::<Vec<_>>();
    let values: Vec<_> = (0..FEATURES).map(draw).collect();
    let signs: Vec<f64> = values[0].iter().map(|value| (value - 0.5).signum()).collect();
    let columns = values.iter().map(|column| column.as_slice().into()).collect();
    let frame = Frame { columns, rows: signs.len() };
    let batch = Batch { frame: &frame, signs: &signs, weights: None };
    // Nineteen edges and the missing value, each with two signs.
    let edges = (1..20).map(|k| f64::from(k) / 20.0).collect();
    let bins = Bins::new(Some(edges), Levels::Numbers(Vec::new())).unwrap();
    let pool = Pool::Stumps(vec![bins; values.len()]);
    let mut learner = Learner::new(
        Settings { loss: Loss::Cost(Cost::Logit), radius: 12.0, adaptive: true },
        &pool,
    );

    let mut group = criterion.benchmark_group("mirror averaging");
    group.throughput(Throughput::Elements(ROWS));
    group.bench_function("8,002 stumps", |bencher| {
        bencher.iter(|| learner.learn(&pool, &batch, &Monitor::default()).unwrap());
    });
}

criterion_group!(benches, stumps);
