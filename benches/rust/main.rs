//! `cargo bench`: one module of criterion benchmarks for each family of kernels.

mod additive;
mod boosting;
mod metrics;
mod mirror;
mod pairs;

criterion::criterion_main! {
    boosting::benches,
    additive::benches,
    mirror::benches,
    metrics::benches,
    pairs::benches,
}
