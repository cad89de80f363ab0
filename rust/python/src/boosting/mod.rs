//! Stagewise boosting, and scoring its trees and regions.

mod fitting;
mod records;

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use stumprank_data::{Monitor, Result};

use crate::runtime::{run, run_watched};

/// Fewer rows than this are scored before anyone could press Ctrl-C, so nothing watches them.
const WATCHED_ROWS: usize = 1024;

fn scores(
    py: Python<'_>,
    rows: usize,
    threads: Option<usize>,
    score: impl FnOnce(&mut [f64], &Monitor) -> Result<()> + Send,
) -> PyResult<Bound<'_, PyArray1<f64>>> {
    let mut out = vec![0.0; rows];
    if rows < WATCHED_ROWS {
        run(py, threads, || score(&mut out, &Monitor::default()))?;
    } else {
        run_watched(py, threads, None, |monitor| score(&mut out, monitor))?;
    }
    Ok(out.into_pyarray(py))
}

#[pyo3::pymodule(submodule)]
pub mod boosting {
    use numpy::{IntoPyArray, PyArray1};
    use pyo3::prelude::*;
    use stumprank_boosting::search::criterion::Criterion;
    use stumprank_boosting::{Folds, Labels, Problem, regions, trees};

    use super::fitting::{Arguments, Outcome, Targets};
    use super::records::{AxisRecord, RegionRecord, TreeRecord, convert, read};
    use super::scores;
    use crate::columns::PyFrame;
    use crate::holdout::slice;
    use crate::runtime::{run_watched, to_python};
    use crate::tables::PyFeatures;

    type Floats<'py> = Bound<'py, PyArray1<f64>>;

    #[pymodule_export]
    const MAX_LEAVES: usize = trees::MAX_LEAVES;

    #[pyfunction]
    fn fit(
        features: PyFeatures,
        columns: PyFrame,
        monotone: Vec<f64>,
        targets: Targets<'_>,
        plan: Arguments,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Outcome> {
        let labels = &Labels {
            values: targets.values.as_slice()?.into(),
            weights: slice(&targets.weights)?.map(Into::into),
            offsets: targets.offsets,
            starts: slice(&targets.starts)?.map(Into::into),
        };
        let first_given = targets.first_given;
        let folds = match targets.folds {
            Some((ref of_row, count)) => {
                Some(Folds { of_row: of_row.as_slice()?, count, first_given })
            }
            None => None,
        };
        run_watched(targets.values.py(), threads, progress.as_ref(), |monitor| {
            let (frame, bins, settings) = (&columns.0, &features.0, plan.settings()?);
            let criterion = Criterion::new(&settings, plan.leaf_ridge, plan.min_leaf_rows);
            let problem = Problem { frame, bins, labels, folds, settings, criterion, monitor };
            plan.solve(&problem, &monotone)
        })
    }

    #[pyclass(frozen)]
    struct TreeScorer(trees::TreeScorer);

    #[pymethods]
    impl TreeScorer {
        #[new]
        fn new(features: PyFeatures, trees: &Bound<'_, PyAny>, intercept: f64) -> PyResult<Self> {
            let trees = read::<TreeRecord>(trees)?.into_iter().map(TryInto::try_into);
            let trees = trees.collect::<PyResult<_>>()?;
            trees::TreeScorer::new(features.0, trees, intercept).map(Self).map_err(to_python)
        }

        fn score<'py>(
            &self,
            py: Python<'py>,
            columns: PyFrame,
            threads: Option<usize>,
        ) -> PyResult<Floats<'py>> {
            scores(py, columns.0.rows, threads, |out, monitor| {
                self.0.score(&columns.0, out, monitor)
            })
        }

        fn explain<'py>(
            &self,
            py: Python<'py>,
            columns: PyFrame,
            threads: Option<usize>,
        ) -> PyResult<(Vec<Floats<'py>>, f64)> {
            let (parts, mean) =
                run_watched(py, threads, None, |monitor| self.0.explain(&columns.0, monitor))?;
            Ok((parts.into_iter().map(|part| part.into_pyarray(py)).collect(), mean))
        }
    }

    #[pyclass(frozen)]
    struct RegionScorer(regions::RegionScorer);

    #[pymethods]
    impl RegionScorer {
        #[new]
        fn new(
            features: PyFeatures,
            axes: &Bound<'_, PyAny>,
            regions: &Bound<'_, PyAny>,
            intercept: f64,
        ) -> PyResult<Self> {
            let axes = convert(read::<AxisRecord>(axes)?);
            let regions = convert(read::<RegionRecord>(regions)?);
            regions::RegionScorer::new(features.0, axes, regions, intercept)
                .map(Self)
                .map_err(to_python)
        }

        fn score<'py>(
            &self,
            py: Python<'py>,
            columns: PyFrame,
            threads: Option<usize>,
        ) -> PyResult<Floats<'py>> {
            scores(py, columns.0.rows, threads, |out, monitor| {
                self.0.score(&columns.0, out, monitor)
            })
        }
    }
}
