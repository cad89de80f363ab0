//! What a frame's columns hold, and which of its rows belong together.

#[pyo3::pymodule(submodule)]
pub mod intake {
    use std::cell::RefCell;

    use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
    use pyo3::prelude::*;
    use pyo3::types::PyList;
    use rayon::prelude::*;
    use stumprank_data::binning::{Bins, check_columns};
    use stumprank_data::cells::Picks;
    use stumprank_data::column::{Column, Frame};
    use stumprank_data::{Error, Result};
    use stumprank_intake::coded::Coded;
    use stumprank_intake::jitter::Points;
    use stumprank_intake::usual::{FEWEST_ROWS, Fault, Looks, Usual};
    use stumprank_intake::{distinct, keys};

    #[pymodule_export]
    use crate::columns::Imported;
    use crate::columns::PyFrame;
    use crate::holdout::slice;
    use crate::runtime::{run, to_python};
    use crate::tables::PyFeatures;
    use stumprank_intake::labels::{self, Cases, Tally};

    #[pymodule_export]
    const FEWEST_CHECKED_ROWS: usize = FEWEST_ROWS;

    fn numbers(column: &Column<'_>, rows: usize) -> Option<Vec<f64>> {
        let Column::Numbers(numbers) = column else { return None };
        let mut values = vec![0.0; rows];
        numbers.read(0..rows, &mut values);
        Some(values)
    }

    fn coded(frame: &Frame<'_>) -> Vec<Coded> {
        frame.columns.par_iter().map(|column| Coded::of(column, frame.rows)).collect()
    }

    /// A key's columns, any one column that gives it, its repeats and its likeness.
    type PyKey = (Vec<usize>, Option<usize>, f64, f64);

    #[pyclass(frozen)]
    struct Codes {
        columns: Vec<Coded>,
        rows: usize,
    }

    #[pymethods]
    impl Codes {
        #[new]
        fn new(py: Python<'_>, frame: PyFrame, threads: Option<usize>) -> PyResult<Self> {
            run(py, threads, || Result::Ok(Self { columns: coded(&frame.0), rows: frame.0.rows }))
        }

        /// Each column's number of values, and the chance that two rows agree in it.
        fn variety(&self) -> Vec<(usize, f64)> {
            self.columns.iter().map(|coded| (coded.distinct(), coded.collision())).collect()
        }

        fn column<'py>(&self, py: Python<'py>, at: usize) -> Bound<'py, PyArray1<u32>> {
            PyArray1::from_iter(py, self.columns[at].codes())
        }

        fn joint<'py>(&self, py: Python<'py>, places: Vec<usize>) -> Bound<'py, PyArray1<u32>> {
            let columns = places.iter().map(|&at| &self.columns[at]);
            PyArray1::from_iter(py, Coded::joint(columns, self.rows).codes())
        }

        fn only(&self, places: Vec<usize>) -> Self {
            let columns = places.iter().map(|&at| self.columns[at].clone()).collect();
            Self { columns, rows: self.rows }
        }

        /// Without the rows that repeat an earlier one in every column; and the rows
        /// that stay.
        fn distinct(
            this: Bound<'_, Self>,
        ) -> PyResult<(Bound<'_, Self>, Bound<'_, PyArray1<usize>>)> {
            let (py, all) = (this.py(), this.get());
            let rows = Coded::joint(&all.columns, all.rows).firsts();
            if rows.len() == all.rows {
                return Ok((this, rows.into_pyarray(py)));
            }
            let picks = Picks::new(&rows, all.rows);
            let columns = all.columns.iter().map(|coded| coded.take(&picks)).collect();
            Ok((Bound::new(py, Self { columns, rows: rows.len() })?, rows.into_pyarray(py)))
        }

        fn keys(
            &self,
            py: Python<'_>,
            outcomes: PyReadonlyArray1<'_, f64>,
            threads: Option<usize>,
        ) -> PyResult<Vec<PyKey>> {
            let outcomes = outcomes.as_slice()?;
            let found = run(py, threads, || Result::Ok(keys::propose(&self.columns, outcomes)))?;
            Ok(found
                .into_iter()
                .map(|key| (key.columns, key.id, key.repeats, key.likeness))
                .collect())
        }
    }

    /// Each column's number of values, without missing ones.
    #[pyfunction]
    fn count_distinct(
        py: Python<'_>,
        frame: PyFrame,
        threads: Option<usize>,
    ) -> PyResult<Vec<usize>> {
        let count = |column| distinct::count(column, frame.0.rows);
        run(py, threads, || Result::Ok(frame.0.columns.par_iter().map(count).collect()))
    }

    /// By label: its first row, its rows and whether it is proven. Then the witnesses' labels and cases.
    type PyTally<'py> =
        (Array<'py, usize>, Array<'py, u32>, Array<'py, bool>, Array<'py, u32>, Array<'py, u64>);
    type Array<'py, T> = Bound<'py, PyArray1<T>>;

    /// Rows are one case if they share an id, or else if they agree in the columns of `identity`.
    #[pyfunction]
    fn tally_labels<'py>(
        py: Python<'py>,
        frame: PyFrame,
        ids: Option<PyReadonlyArray1<'py, u64>>,
        identity: PyFrame,
        least: usize,
        all_rows: bool,
        threads: Option<usize>,
    ) -> PyResult<Vec<PyTally<'py>>> {
        let cases = match slice(&ids)? {
            Some(ids) => Cases::Ids(ids),
            None if identity.0.columns.is_empty() => Cases::Rows,
            None => Cases::Copies(&identity.0.columns),
        };
        let tally =
            |column| labels::tally(&Coded::of(column, frame.0.rows), cases, least, all_rows);
        let tallies: Vec<_> =
            run(py, threads, || Result::Ok(frame.0.columns.par_iter().map(tally).collect()))?;
        let convert = |Tally { first_rows, rows, is_proven, witnesses }| {
            let (labels, cases): (Vec<_>, Vec<_>) = witnesses.into_iter().unzip();
            (
                first_rows.into_pyarray(py),
                rows.into_pyarray(py),
                is_proven.into_pyarray(py),
                labels.into_pyarray(py),
                cases.into_pyarray(py),
            )
        };
        Ok(tallies.into_iter().map(convert).collect())
    }

    /// Of one column at ascending `rows`: texts or None, or floats.
    #[pyfunction]
    fn values_at<'py>(
        py: Python<'py>,
        frame: PyFrame,
        rows: PyReadonlyArray1<'py, usize>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (rows, found) = (rows.as_slice()?, RefCell::new(Vec::new()));
        let keep = |text: Option<&str>| {
            found.borrow_mut().push(text.map(String::from));
            found.borrow().len() as u32 - 1
        };
        match &frame.0.columns[0] {
            Column::Numbers(numbers) => PyList::new(py, numbers.gather(rows)),
            Column::Texts(texts) => {
                let text = |&row: &usize| {
                    let mut place = [0];
                    texts.map(row..row + 1, &keep, &mut place);
                    found.take().swap_remove(place[0] as usize)
                };
                PyList::new(py, rows.iter().map(text))
            }
        }
    }

    /// For each column of numbers whose values are all whole: the least and the greatest.
    #[pyfunction]
    fn whole_ranges(frame: PyFrame) -> Vec<Option<(f64, f64)>> {
        let range = |column: &Column<'_>| {
            let Column::Numbers(own) = column else { return None };
            // The cast settles nearly every value, and `fract` is a call on older processors.
            let whole = |&x: &f64| x as i64 as f64 == x || x.is_nan() || x.fract() == 0.0;
            let is_whole = |values: &Vec<f64>| values.iter().all(whole);
            // Most columns of fractions show it at once.
            numbers(column, frame.0.rows.min(64)).filter(is_whole)?;
            let values = Some(own.occurring(frame.0.rows)).filter(is_whole)?.into_iter();
            let ends = values.fold((f64::NAN, f64::NAN), |(a, b), x| (a.min(x), b.max(x)));
            (!ends.0.is_nan()).then_some(ends)
        };
        frame.0.columns.iter().map(range).collect()
    }

    /// For each row, the first of its jittered copies. `None` if rows have none.
    #[pyfunction]
    fn jittered<'py>(
        py: Python<'py>,
        fine: PyFrame,
        exact: PyFrame,
        threads: Option<usize>,
    ) -> PyResult<Option<Bound<'py, PyArray1<usize>>>> {
        let clusters = run(py, threads, || {
            let strata = Coded::joint(&coded(&exact.0), fine.0.rows);
            let columns = fine.0.columns.iter().filter_map(|column| numbers(column, fine.0.rows));
            let points = Points::new(columns.collect(), &strata);
            Ok::<_, Error>(points.radius().map(|radius| points.clusters(radius)))
        })?;
        Ok(clusters.map(|clusters| clusters.into_pyarray(py)))
    }

    /// The fields of `stumprank._spec.usual.Usual`, in order.
    #[pyfunction]
    fn usual(
        py: Python<'_>,
        features: PyFeatures,
        frame: PyFrame,
        threads: Option<usize>,
    ) -> PyResult<Vec<[f64; 7]>> {
        run(py, threads, || {
            check_columns(&features.0, &frame.0)?;
            let measure = |(bins, column)| {
                let Usual { low, high, small, large, commonest, missing, unseen } =
                    Usual::of(bins, column, frame.0.rows);
                [low, high, small, large, commonest, missing, unseen]
            };
            Result::Ok(features.0.par_iter().zip(&frame.0.columns).map(measure).collect())
        })
    }

    #[pyclass(frozen)]
    struct Watch {
        bins: Vec<Bins>,
        usual: Vec<Option<Usual>>,
    }

    #[pymethods]
    impl Watch {
        #[new]
        fn new(features: PyFeatures, usual: Vec<Option<[f64; 7]>>) -> Self {
            let read = |[low, high, small, large, commonest, missing, unseen]: [f64; 7]| Usual {
                low,
                high,
                small,
                large,
                commonest,
                missing,
                unseen,
            };
            Self { bins: features.0, usual: usual.into_iter().map(|each| each.map(read)).collect() }
        }

        /// The place of each column with a fault, its kind and its figure.
        fn faults(&self, frame: PyFrame) -> PyResult<Vec<(usize, &'static str, f64)>> {
            check_columns(&self.bins, &frame.0).map_err(to_python)?;
            let looks = Looks::new(frame.0.rows);
            let fault = |(at, column): (usize, &Column<'_>)| {
                Some(match self.usual.get(at)?.as_ref()?.fault(&self.bins[at], column, &looks)? {
                    Fault::Units(factor) => (at, "units", factor),
                    Fault::Outside(share) => (at, "outside", share),
                    Fault::Flood(share) => (at, "flood", share),
                    Fault::Missing(share) => (at, "missing", share),
                    Fault::Unseen(share) => (at, "unseen", share),
                })
            };
            Ok(frame.0.columns.iter().enumerate().filter_map(fault).collect())
        }
    }
}
