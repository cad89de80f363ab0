//! Columns that list only the rows in which they differ from their usual value.

#[pyo3::pymodule(submodule)]
pub mod sparse {
    use std::sync::Arc;

    use arrow_array::cast::AsArray;
    use arrow_array::types::UInt32Type;
    use arrow_array::{Array, Float64Array};
    use numpy::PyReadonlyArray1;
    use pyo3::prelude::*;
    use rayon::prelude::*;
    use stumprank_data::Result;
    use stumprank_data::column::{Column, List, Order};

    use crate::arrow_stream;
    use crate::columns::PyFrame;
    #[pymodule_export]
    use crate::columns::Sparse;
    use crate::runtime::{InputError, run};

    fn stored(list: List, length: usize) -> Option<Sparse> {
        Sparse::new(length, list.usual, list.rows.into(), Arc::new(Float64Array::from(list.values)))
    }

    /// The columns of a compressed matrix, which share the memory of the two Series.
    #[pyfunction]
    fn of_matrix(
        rows: &Bound<'_, PyAny>,
        values: &Bound<'_, PyAny>,
        starts: Vec<usize>,
        length: usize,
        usual: f64,
    ) -> PyResult<Vec<Sparse>> {
        let (rows, values) = (arrow_stream::read(rows)?.1, arrow_stream::read(values)?.1);
        let column = |ends: &[usize]| {
            let ([rows], [values]) = (&rows[..], &values[..]) else { return None };
            let rows = rows.as_primitive_opt::<UInt32Type>()?;
            let count =
                ends[1].checked_sub(ends[0]).filter(|_| ends[1] <= rows.len().min(values.len()))?;
            Sparse::new(length, usual, rows.slice(ends[0], count), values.slice(ends[0], count))
        };
        let columns: Option<Vec<_>> = starts.windows(2).map(column).collect();
        columns.ok_or_else(|| {
            InputError::new_err("the sparse data's indices are out of order or of range")
        })
    }

    /// For each column of numbers that is mostly one value.
    #[pyfunction]
    fn of_columns(
        py: Python<'_>,
        frame: PyFrame,
        threads: Option<usize>,
    ) -> PyResult<Vec<Option<Sparse>>> {
        let list = |column: &Column<'_>| {
            let Column::Numbers(numbers) = column else { return None };
            stored(List::of(numbers.as_ref(), frame.0.rows)?, frame.0.rows)
        };
        run(py, threads, || Result::Ok(frame.0.columns.par_iter().map(list).collect()))
    }

    /// The rows at these positions, of columns of one length.
    #[pyfunction]
    fn take(
        columns: Vec<PyRef<'_, Sparse>>,
        rows: PyReadonlyArray1<'_, usize>,
    ) -> PyResult<Vec<Option<Sparse>>> {
        let rows = rows.as_slice()?;
        let order = Order::new(rows, columns.first().map_or(0, |column| column.length));
        Ok(columns.iter().map(|column| stored(column.view().take(&order), rows.len())).collect())
    }
}
