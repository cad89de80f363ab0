//! Features, their edges, and scoring by lookup.

use pyo3::prelude::*;
use stumprank_data::binning::{Bins, Levels};

use crate::runtime::to_python;

/// A list of `stumprank._data.feature.Feature`, as an argument.
pub struct PyFeatures(pub Vec<Bins>);

impl<'py> FromPyObject<'_, 'py> for PyFeatures {
    type Error = PyErr;

    fn extract(features: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let bins = |feature: Bound<'py, PyAny>| {
            let feature = feature.getattr("literal")?;
            let levels = feature.getattr("levels")?;
            let levels = if feature.getattr("type")?.eq("text")? {
                Levels::Texts(levels.extract()?)
            } else {
                Levels::Numbers(levels.extract()?)
            };
            let bins =
                Bins::new(feature.getattr("edges")?.extract()?, levels).map_err(to_python)?;
            if feature.getattr("lenient")?.is_truthy()? {
                return Ok(bins.lenient(feature.getattr("ambiguous")?.extract()?));
            }
            Ok(bins)
        };
        features.try_iter()?.map(|feature| bins(feature?)).collect::<PyResult<_>>().map(Self)
    }
}

#[pyo3::pymodule(submodule)]
pub mod tables {
    use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
    use pyo3::prelude::*;
    use pyo3::pybacked::PyBackedBytes;
    use pyo3::types::{PyFloat, PyInt, PyString, PyTuple};
    use rayon::prelude::*;
    use stumprank_data::binning::edges::{self, EdgeFinder, EdgeRule};
    use stumprank_data::binning::{Bins, check_columns};
    use stumprank_data::column::Column;
    use stumprank_data::cross::{Axis, Cross};
    use stumprank_data::{Error, scoring};

    use super::PyFeatures;
    use crate::columns::PyFrame;
    use crate::runtime::{run, run_watched, to_python};

    #[pymodule_export]
    const EDGE_SAMPLE_ROWS: usize = edges::LARGE_SAMPLE;

    #[pyfunction]
    fn sample_rows(py: Python<'_>, rows: usize, size: usize) -> Bound<'_, PyArray1<usize>> {
        edges::sample_rows(rows, size).into_pyarray(py)
    }

    #[pyfunction]
    fn thresholds(edges: Vec<f64>) -> Vec<f64> {
        edges.into_iter().map(edges::threshold).collect()
    }

    /// A column's edges, and whether they are for values rounded to float32.
    type PyEdges = (Vec<f64>, bool);

    #[pyfunction]
    fn find_edges(
        py: Python<'_>,
        columns: PyFrame,
        rules: Vec<(Option<usize>, Vec<f64>, bool)>,
        short: bool,
        weights: Option<PyReadonlyArray1<'_, f64>>,
        threads: Option<usize>,
    ) -> PyResult<Vec<Option<PyEdges>>> {
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        run_watched(py, threads, None, |monitor| {
            let finder = EdgeFinder::new(columns.0.rows, weights);
            let find = |(column, (max_intervals, special, clock)): (&Column<'_>, _)| {
                monitor.check()?;
                let Column::Numbers(numbers) = column else { return Ok(None) };
                let rule = EdgeRule { max_intervals, special, clock, short };
                Ok(finder.find(numbers.as_ref(), &rule).map(|edges| (edges.values, edges.rounded)))
            };
            columns.0.columns.par_iter().zip(rules).map(find).collect()
        })
    }

    #[pyfunction]
    fn locate<'py>(
        py: Python<'py>,
        features: PyFeatures,
        columns: PyFrame,
        threads: Option<usize>,
    ) -> PyResult<Vec<Bound<'py, PyArray1<u32>>>> {
        let slots = run(py, threads, || {
            check_columns(&features.0, &columns.0)?;
            let locate = |(bins, column)| {
                let mut slots = vec![0; columns.0.rows];
                scoring::locate(bins, column, &mut slots);
                slots
            };
            Ok::<Vec<_>, Error>(features.0.par_iter().zip(&columns.0.columns).map(locate).collect())
        })?;
        Ok(slots.into_iter().map(|slots| slots.into_pyarray(py)).collect())
    }

    /// Each axis's feature, band of each slot and number of bands; and any listed cells.
    type PyCross = (Vec<(usize, Vec<u32>, usize)>, Option<Vec<u64>>);

    /// Each condition's feature and whether each of its slots is inside; and the value.
    type PyRule = (Vec<(usize, PyBackedBytes)>, f64);

    #[pyclass(frozen)]
    struct AdditiveScorer(scoring::AdditiveScorer);

    #[pymethods]
    impl AdditiveScorer {
        #[new]
        fn new(
            features: PyFeatures,
            crosses: Vec<PyCross>,
            tables: Vec<Vec<f64>>,
            intercept: f64,
            rules: Vec<PyRule>,
            slopes: Vec<(usize, f64, f64)>,
        ) -> PyResult<Self> {
            let axis = |(feature, band_of_slot, bands)| Axis { feature, band_of_slot, bands };
            let cross =
                |(axes, listed): PyCross| Cross::new(axes.into_iter().map(axis).collect(), listed);
            let crosses = crosses.into_iter().map(cross).collect();
            let mask = |(feature, inside): (usize, PyBackedBytes)| {
                (feature, inside.iter().map(|&byte| byte != 0).collect())
            };
            let rule = |(masks, value): PyRule| scoring::Rule {
                conditions: masks.into_iter().map(mask).collect(),
                value,
            };
            let slope = |(feature, rate, centre)| (feature, scoring::Slope { rate, centre });
            scoring::AdditiveScorer::new(features.0, crosses, tables, intercept)
                .and_then(|scorer| scorer.with_rules(rules.into_iter().map(rule).collect()))
                .and_then(|scorer| scorer.with_slopes(slopes.into_iter().map(slope).collect()))
                .map(Self)
                .map_err(to_python)
        }

        fn score<'py>(
            &self,
            py: Python<'py>,
            columns: PyFrame,
            threads: Option<usize>,
        ) -> PyResult<Bound<'py, PyArray1<f64>>> {
            let scores = PyArray1::zeros(py, columns.0.rows, false);
            let mut writer = scores.readwrite();
            let out = writer.as_slice_mut()?;
            run(py, threads, || self.0.score(&columns.0, out))?;
            drop(writer);
            Ok(scores)
        }

        fn score_row(&self, row: &Bound<'_, PyTuple>, positions: Vec<usize>) -> Option<f64> {
            let cells = self.0.bins().iter().zip(&positions);
            let slots = cells.map(|(bins, &at)| slot(bins, &row.get_item(at).ok()?));
            let value = |feature: usize| {
                row.get_item(positions[feature]).and_then(|cell| cell.extract()).unwrap_or(f64::NAN)
            };
            let score = self.0.score_slots(&slots.collect::<Option<Vec<_>>>()?, value);
            score.is_finite().then_some(score)
        }
    }

    /// `None` for a value that only the general path can convert or refuse.
    fn slot(bins: &Bins, value: &Bound<'_, PyAny>) -> Option<u32> {
        if value.is_none() {
            Some(bins.shape().missing() as u32)
        } else if bins.is_text() {
            Some(bins.slot_of_text(Some(value.cast::<PyString>().ok()?.to_str().ok()?)))
        } else if value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>() {
            Some(bins.slot_of_number(value.extract().ok()?))
        } else {
            None
        }
    }
}
