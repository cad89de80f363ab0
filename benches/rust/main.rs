//! `cargo bench`: one module of criterion benchmarks for each family of kernels.

mod cost;

criterion::criterion_main! {
    cost::benches,
}
