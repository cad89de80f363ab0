//! `cargo bench`: one module of criterion benchmarks for each family of kernels.

mod boosting;

mod cost;

mod metrics;
mod mirror;

mod pairs;

criterion::criterion_main! {
    boosting::benches,
    cost::benches,
    mirror::benches,
    metrics::benches,
    pairs::benches,
}
