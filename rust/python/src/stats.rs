#[pyo3::pymodule(submodule)]
pub mod stats {
    use numpy::PyReadonlyArray1 as Array;
    use pyo3::prelude::*;
    use stumprank_stats::binary;

    use crate::runtime;

    /// A sample with two classes, sorted once for any number of statistics.
    #[pyclass(frozen)]
    struct Ranking(binary::Ranking);

    #[pymethods]
    impl Ranking {
        #[new]
        fn new(
            py: Python<'_>,
            positive: Array<'_, bool>,
            scores: Array<'_, f64>,
            weights: Option<Array<'_, f64>>,
        ) -> PyResult<Self> {
            let (positive, scores) = (positive.as_slice()?, scores.as_slice()?);
            let weights = weights.as_ref().map(Array::as_slice).transpose()?;
            runtime::run(py, None, || binary::Ranking::new(positive, scores, weights)).map(Self)
        }

        fn positive_rate(&self) -> f64 {
            self.0.positive_rate()
        }

        fn local_auc(&self, py: Python<'_>, top: f64) -> PyResult<f64> {
            runtime::run(py, None, || self.0.local_auc(top))
        }
    }
}
