use std::hint::black_box;

use criterion::{Criterion, criterion_group};
use stumprank_stats::cost::{Logit, Phi};

fn logit(criterion: &mut Criterion) {
    let margins: Vec<f64> = (0..4096).map(|i| f64::from(i) / 256.0 - 8.0).collect();
    criterion.bench_function("logit cost, 4096 margins", |bencher| {
        bencher.iter(|| black_box(&margins).iter().map(|&x| Logit.at(x).value).sum::<f64>());
    });
}

criterion_group!(benches, logit);
