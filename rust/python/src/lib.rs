//! `stumprank._core`: argument conversion around the core crates, and no algorithms.

mod additive;

mod boosting;

mod columns;

mod dense;

mod mirror;

mod runtime;

mod complexity;

mod letor;

mod stats;

mod tables;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use crate::boosting::boosting;

    #[pymodule_export]
    use crate::complexity::complexity;

    #[pymodule_export]
    use crate::letor::letor;

    #[pymodule_export]
    use crate::dense::dense;

    #[pymodule_export]
    use crate::mirror::mirror;

    #[pymodule_export]
    use crate::additive::additive;

    #[pymodule_export]
    use crate::stats::stats;

    #[pymodule_export]
    use crate::tables::tables;
}
