//! `stumprank._core`: argument conversion around the core crates, and no algorithms.

mod runtime;

mod stats;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use crate::stats::stats;
}
