//! Linear and kernel models: scoring them, and fitting the ranking SVM.

use pyo3::prelude::*;
use stumprank_dense::encoding::{Coding, Encoder};

use crate::runtime::to_python;
use crate::tables::PyFeatures;

/// A `stumprank._spec.bodies.dense.Coding`, as an argument.
#[derive(FromPyObject)]
pub struct PyCoding {
    centre: f64,
    factor: f64,
    ends: (f64, f64),
    indicators: bool,
}

pub fn encoder(features: PyFeatures, codings: Vec<PyCoding>) -> PyResult<Encoder> {
    let coding =
        |PyCoding { centre, factor, ends, indicators }| Coding { centre, factor, ends, indicators };
    Encoder::new(features.0, codings.into_iter().map(coding).collect()).map_err(to_python)
}

#[pyo3::pymodule(submodule)]
pub mod dense {
    use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1 as Array};
    use pyo3::prelude::*;
    use stumprank_dense::encoding::{self, Gaussian, Point};
    use stumprank_dense::svm::{self, Labels, Rbf};

    use super::{PyCoding, encoder};
    use crate::columns::PyFrame;
    use crate::runtime::{run_watched, to_python};
    use crate::tables::PyFeatures;

    /// Gamma, and each landmark's numbers and slots.
    type Kernel = (f64, Vec<(Vec<f64>, Vec<u8>)>);

    #[pyclass(frozen)]
    struct DenseScorer(encoding::DenseScorer);

    #[pymethods]
    impl DenseScorer {
        #[new]
        fn new(
            features: PyFeatures,
            codings: Vec<PyCoding>,
            kernel: Option<Kernel>,
            weights: Vec<f64>,
        ) -> PyResult<Self> {
            let kernel = kernel.map(|(gamma, points)| {
                let points = points.into_iter().map(|(numbers, slots)| Point { numbers, slots });
                Gaussian { gamma, landmarks: points.collect() }
            });
            let scorer = encoding::DenseScorer::new(encoder(features, codings)?, kernel, weights);
            scorer.map(Self).map_err(to_python)
        }

        fn score<'py>(
            &self,
            py: Python<'py>,
            columns: PyFrame,
            threads: Option<usize>,
        ) -> PyResult<Bound<'py, PyArray1<f64>>> {
            let scores = run_watched(py, threads, None, |watch| self.0.score(&columns.0, watch))?;
            Ok(scores.into_pyarray(py))
        }
    }

    #[pyclass(frozen, get_all)]
    struct SvmFit {
        codings: Vec<(f64, f64, (f64, f64), bool)>,
        shares: Vec<Vec<f64>>,
        kernel: Option<Kernel>,
        weights: Vec<f64>,
        risk: f64,
        converged: bool,
        history: Vec<(f64, f64, f64)>,
    }

    impl From<svm::Fit> for SvmFit {
        fn from(svm::Fit { profiles, kernel, solution }: svm::Fit) -> Self {
            let codings = profiles.iter().map(|profile| profile.coding);
            let parts = |point: Point| (point.numbers, point.slots);
            Self {
                codings: codings.map(|of| (of.centre, of.factor, of.ends, of.indicators)).collect(),
                shares: profiles.into_iter().map(|profile| profile.shares).collect(),
                kernel: kernel.map(|of| (of.gamma, of.landmarks.into_iter().map(parts).collect())),
                history: solution
                    .history
                    .iter()
                    .map(|at| (at.width, at.objective, at.gap))
                    .collect(),
                weights: solution.weights,
                risk: solution.risk,
                converged: solution.converged,
            }
        }
    }

    #[pyfunction]
    #[allow(clippy::too_many_arguments)]
    fn fit_svm(
        py: Python<'_>,
        features: PyFeatures,
        columns: PyFrame,
        grades: Array<'_, f64>,
        weights: Option<Array<'_, f64>>,
        offsets: Option<Vec<usize>>,
        c: f64,
        rbf: Option<(Option<f64>, usize, u64)>,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<SvmFit> {
        let weights = weights.as_ref().map(Array::as_slice).transpose()?;
        let labels = Labels { grades: grades.as_slice()?, weights, offsets: offsets.as_deref() };
        let rbf = rbf.map(|(gamma, max_landmarks, seed)| Rbf { gamma, max_landmarks, seed });
        run_watched(py, threads, progress.as_ref(), |monitor| {
            svm::fit(features.0, &columns.0, labels, c, rbf, monitor).map(SvmFit::from)
        })
    }
}
