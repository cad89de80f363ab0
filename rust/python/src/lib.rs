//! `stumprank._core`: argument conversion around the core crates, and no algorithms.

mod additive;
mod arrow_stream;
mod boosting;
mod columns;
mod complexity;
mod dense;
mod holdout;
mod intake;
mod letor;
mod mirror;
mod records;
mod runtime;
mod sparse;
mod stats;
mod tables;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use crate::{
        additive::additive, boosting::boosting, complexity::complexity, dense::dense,
        holdout::holdout, intake::intake, letor::letor, mirror::mirror, records::records,
        sparse::sparse, stats::stats, tables::tables,
    };
}
