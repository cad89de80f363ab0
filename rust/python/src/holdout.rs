//! Which rows share a fold.

use numpy::{Element, PyReadonlyArray1};
use pyo3::prelude::*;
use stumprank_data::holdout::{Holdout, Matches};

/// `stumprank._data.holdout.Holdout`.
#[derive(FromPyObject)]
pub struct PyHoldout {
    seed: Option<u64>,
    common: Option<Vec<u64>>,
}

impl From<PyHoldout> for Holdout {
    fn from(PyHoldout { seed, common }: PyHoldout) -> Self {
        let matches = common.map_or(Matches::Chance, |common| Matches::Copies { common });
        seed.map_or(Self::Given, |seed| Self::Folds { seed, matches })
    }
}

pub fn slice<'a, T: Element>(
    array: &'a Option<PyReadonlyArray1<'_, T>>,
) -> PyResult<Option<&'a [T]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}

#[pyo3::pymodule(submodule)]
pub mod holdout {
    use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
    use pyo3::prelude::*;
    use rayon::prelude::*;
    use stumprank_data::Result;
    use stumprank_data::binning::{Bins, check_columns};
    use stumprank_data::cells::Cells;
    use stumprank_data::column::Frame;
    use stumprank_data::holdout::{Holdout, Identities, Matches, Sketch};
    use stumprank_data::slots::Slots;

    use super::{PyHoldout, slice};
    use crate::columns::PyFrame;
    use crate::runtime::run;
    use crate::tables::PyFeatures;

    fn encode(bins: &[Bins], frame: &Frame<'_>) -> Result<Vec<Cells>> {
        check_columns(bins, frame)?;
        let columns = bins.par_iter().zip(&frame.columns);
        let encode = |(bins, column)| Cells::new(Slots::encode(bins, column, 0..frame.rows));
        Ok(columns.map(encode).collect())
    }

    /// The fingerprints of common rows, or `None` if all rows match by chance.
    #[pyfunction]
    fn survey(
        py: Python<'_>,
        features: PyFeatures,
        columns: PyFrame,
        labels: PyReadonlyArray1<'_, f64>,
        share: f64,
        has_queries: bool,
        threads: Option<usize>,
    ) -> PyResult<Option<Vec<u64>>> {
        let labels = labels.as_slice()?;
        run(py, threads, || {
            let slots = encode(&features.0, &columns.0)?;
            Result::Ok(
                match Matches::survey(&slots.iter().collect::<Vec<_>>(), labels, share, has_queries)
                {
                    Matches::Copies { common } => Some(common),
                    Matches::Chance => None,
                },
            )
        })
    }

    /// `stumprank._data.holdout.FoldRows`.
    #[derive(FromPyObject)]
    struct FoldRows<'py> {
        columns: PyFrame,
        groups: Option<PyReadonlyArray1<'py, u64>>,
        queries: Option<Vec<usize>>,
        residuals: PyReadonlyArray1<'py, f64>,
    }

    /// Each row's fold among `parts`, and the sum of the squares of the residuals' totals by source.
    #[pyfunction]
    fn folds<'py>(
        py: Python<'py>,
        features: PyFeatures,
        cases: FoldRows<'py>,
        holdout: PyHoldout,
        parts: u8,
        threads: Option<usize>,
    ) -> PyResult<(Bound<'py, PyArray1<u8>>, f64)> {
        let (groups, queries) = (slice(&cases.groups)?, cases.queries.as_deref());
        let (frame, residuals) = (&cases.columns.0, cases.residuals.as_slice()?);
        let units = run(py, threads, || {
            let slots = encode(&features.0, frame)?;
            let (rows, columns) = (frame.rows, &slots.iter().collect::<Vec<_>>());
            let identities = Identities { rows, first_row: 0, columns, groups, queries };
            Holdout::from(holdout).units(identities)
        })?;
        let folds: Vec<u8> = units.iter().map(|unit| unit.part(parts)).collect();
        Ok((folds.into_pyarray(py), Sketch::of(&units, residuals.iter().copied()).squares()))
    }

    /// A hash of each row's values that is the same in every process and release.
    #[pyfunction]
    fn hash_rows(py: Python<'_>, columns: PyFrame) -> Bound<'_, PyArray1<u64>> {
        stumprank_data::holdout::hash_columns(&columns.0.columns, columns.0.rows).into_pyarray(py)
    }
}
