//! Mirror averaging. A learner never changes: a batch gives a new one.

#[pyo3::pymodule(submodule)]
pub mod mirror {
    use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1 as Array};
    use pyo3::prelude::*;
    use stumprank_dense::mirror::{self, Batch, Loss, Settings};

    use crate::columns::PyFrame;
    use crate::dense::{PyCoding, encoder};
    use crate::runtime::{run_watched, to_python};
    use crate::tables::PyFeatures;

    #[pyclass(frozen)]
    struct Pool(mirror::Pool);

    #[pymethods]
    impl Pool {
        /// The features' stumps or, with `codings`, the columns themselves.
        #[new]
        fn new(features: PyFeatures, codings: Option<Vec<PyCoding>>) -> PyResult<Self> {
            Ok(Self(match codings {
                Some(codings) => mirror::Pool::Columns(encoder(features, codings)?),
                None => mirror::Pool::Stumps(features.0),
            }))
        }
    }

    #[pyclass(frozen)]
    struct Learner(mirror::Learner);

    #[pymethods]
    impl Learner {
        #[new]
        fn new(pool: &Pool, cost: &str, radius: f64, adaptive: bool) -> PyResult<Self> {
            let loss = match cost {
                "squared" => Loss::Squared,
                _ => Loss::Cost(cost.parse().map_err(to_python)?),
            };
            Ok(Self(mirror::Learner::new(Settings { loss, radius, adaptive }, &pool.0)))
        }

        #[staticmethod]
        fn from_bytes(state: &[u8]) -> PyResult<Self> {
            mirror::Learner::from_bytes(state).map(Self).map_err(to_python)
        }

        fn to_bytes(&self) -> Vec<u8> {
            self.0.to_bytes()
        }

        fn after(
            &self,
            py: Python<'_>,
            pool: &Pool,
            columns: PyFrame,
            signs: Array<'_, f64>,
            weights: Option<Array<'_, f64>>,
        ) -> PyResult<Self> {
            let weights = weights.as_ref().map(Array::as_slice).transpose()?;
            let batch = Batch { frame: &columns.0, signs: signs.as_slice()?, weights };
            // Each row depends on the one before, so there is work for one thread only.
            run_watched(py, Some(1), None, |monitor| {
                let mut learner = self.0.clone();
                learner.learn(&pool.0, &batch, monitor).map(|()| Self(learner))
            })
        }

        fn weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
            self.0.weights().into_pyarray(py)
        }

        fn history(&self) -> Vec<(u64, f64, Option<f64>)> {
            self.0.history().iter().map(|at| (at.rows, at.online_risk, at.bound)).collect()
        }

        fn census<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyArray1<f64>>> {
            let slots = self.0.census().iter();
            slots.map(|slots| PyArray1::from_slice(py, slots.as_flattened())).collect()
        }
    }
}
