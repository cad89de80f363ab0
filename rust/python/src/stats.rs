#[pyo3::pymodule(submodule)]
pub mod stats {
    use pyo3::prelude::*;
    use stumprank_stats::cost::{Cost, Phi};

    use crate::runtime;

    #[pyfunction]
    fn phi(py: Python<'_>, cost: &str, x: f64) -> PyResult<f64> {
        runtime::run(py, None, || cost.parse::<Cost>().map(|cost| cost.at(x).value))
    }
}
