//! `cargo bench`: one module of criterion benchmarks for each family of kernels.

mod cost;

mod pairs;

criterion::criterion_main! {
    cost::benches,
    pairs::benches,
}
