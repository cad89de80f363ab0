//! Arrow arrays as the core's columns, read in place.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type,
    UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrayRef, UInt32Array, downcast_dictionary_array};
use arrow_schema::{DataType, Field};
use pyo3::intern;
use pyo3::prelude::*;
use stumprank_data::column::{self, Column, Frame, Listed, Numbers, Run, Texts};
use stumprank_data::random::bits;

use crate::arrow_stream;
use crate::runtime::InputError;

/// Values that need converting pass through a buffer of this length.
const BUFFER: usize = 1024;

/// A list of Polars Series or sparse columns of one length, or `Imported` ones, as an argument.
pub struct PyFrame(pub Frame<'static>);

/// Series that several calls read, since importing a small one costs more than scoring it.
#[pyclass(frozen)]
pub struct Imported(Vec<Stored>);

enum Stored {
    Arrow(Field, Vec<ArrayRef>),
    Sparse(Sparse),
}

/// The storage of a `stumprank._data.sparse.SparseColumn`.
#[pyclass(frozen)]
#[derive(Clone)]
pub struct Sparse {
    pub length: usize,
    usual: f64,
    rows: UInt32Array,
    values: Arc<Chunks>,
}

#[pymethods]
impl Imported {
    #[new]
    fn new(series: &Bound<'_, PyAny>) -> PyResult<Self> {
        let read = |series: Bound<'_, PyAny>| {
            // A missing attribute would cost more than the import, so the class is asked.
            if series.get_type().name()? == "SparseColumn" {
                let stored = series.getattr(intern!(series.py(), "stored"))?;
                return Ok(Stored::Sparse(stored.cast::<Sparse>()?.get().clone()));
            }
            arrow_stream::read(&series).map(|(field, chunks)| Stored::Arrow(field, chunks))
        };
        series.try_iter()?.map(|series| read(series?)).collect::<PyResult<_>>().map(Self)
    }
}

impl Imported {
    fn frame(&self) -> PyResult<PyFrame> {
        let length = |stored: &Stored| match stored {
            Stored::Arrow(_, chunks) => chunks.iter().map(|chunk| chunk.len()).sum(),
            Stored::Sparse(sparse) => sparse.length,
        };
        let rows = self.0.first().map_or(0, length);
        if self.0.iter().any(|array| length(array) != rows) {
            return Err(InputError::new_err("the columns differ in length"));
        }
        let columns = self.0.iter().map(|stored| match stored {
            Stored::Arrow(field, chunks) => column(field, chunks),
            Stored::Sparse(sparse) => Ok(Column::Numbers(Box::new(sparse.clone()))),
        });
        Ok(PyFrame(Frame { columns: columns.collect::<PyResult<_>>()?, rows }))
    }
}

impl Sparse {
    /// `None` unless `rows` ascend within the length, and each has a value.
    pub fn new(length: usize, usual: f64, rows: UInt32Array, values: ArrayRef) -> Option<Self> {
        let is_sound = rows.len() == values.len()
            && rows.values().is_sorted_by(|a, b| a < b)
            && rows.values().last().is_none_or(|&last| (last as usize) < length);
        is_sound.then(|| Self { length, usual, rows, values: Arc::new(Chunks::new(&[values])) })
    }

    pub fn view(&self) -> Listed<'_> {
        Listed { usual: self.usual, rows: self.rows.values(), values: self.values.as_ref() }
    }
}

impl Numbers for Sparse {
    fn runs(&self, rows: Range<usize>, visit: &mut dyn FnMut(Range<usize>, Run<'_>)) {
        self.view().runs(rows, visit);
    }

    fn gather(&self, rows: &[usize]) -> Vec<f64> {
        self.view().gather(rows)
    }

    fn listed(&self) -> Option<Listed<'_>> {
        Some(self.view())
    }
}

impl<'py> FromPyObject<'_, 'py> for PyFrame {
    type Error = PyErr;

    fn extract(series: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match series.cast::<Imported>() {
            Ok(imported) => imported.get().frame(),
            Err(_) => Imported::new(&series)?.frame(),
        }
    }
}

fn column(field: &Field, arrays: &[ArrayRef]) -> PyResult<Column<'static>> {
    let chunks = Box::new(Chunks::new(arrays));
    match field.data_type() {
        DataType::Utf8View => Ok(Column::Texts(chunks)),
        DataType::Dictionary(_, values) if **values == DataType::Utf8View => {
            Ok(Column::Texts(chunks))
        }
        DataType::Boolean | DataType::Float32 | DataType::Float64 => Ok(Column::Numbers(chunks)),
        other if other.is_integer() => Ok(Column::Numbers(chunks)),
        other => Err(InputError::new_err(format!(
            "column '{}' has the unsupported Arrow type {other}",
            field.name()
        ))),
    }
}

struct Chunks {
    arrays: Vec<ArrayRef>,
    ends: Vec<usize>,
}

impl Chunks {
    fn new(arrays: &[ArrayRef]) -> Self {
        let ends = arrays.iter().scan(0, |end, array| {
            *end += array.len();
            Some(*end)
        });
        Self { ends: ends.collect(), arrays: arrays.to_vec() }
    }

    /// The chunks that `rows` touches, each with the range inside it and its place inside `rows`.
    fn pieces(
        &self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (&dyn Array, Range<usize>, Range<usize>)> {
        let first = self.ends.partition_point(|&end| end <= rows.start);
        self.arrays[first..].iter().zip(&self.ends[first..]).map_while(move |(array, &end)| {
            let start = end - array.len();
            let (from, to) = (rows.start.max(start), rows.end.min(end));
            (start < rows.end).then(|| {
                (array.as_ref(), from - start..to - start, from - rows.start..to - rows.start)
            })
        })
    }
}

impl Numbers for Chunks {
    fn runs(&self, rows: Range<usize>, visit: &mut dyn FnMut(Range<usize>, Run<'_>)) {
        for (array, inside, place) in self.pieces(rows) {
            match array.data_type() {
                DataType::Float32 if array.null_count() == 0 => {
                    visit(place, Run::F32(&array.as_primitive::<Float32Type>().values()[inside]));
                }
                DataType::Float64 if array.null_count() == 0 => {
                    visit(place, Run::F64(&array.as_primitive::<Float64Type>().values()[inside]));
                }
                _ => {
                    let mut buffer = [0.0; BUFFER];
                    for (from, at) in inside.clone().step_by(BUFFER).zip(place.step_by(BUFFER)) {
                        let out = &mut buffer[..BUFFER.min(inside.end - from)];
                        widen(array, Rows::Run(from), out);
                        visit(at..at + out.len(), Run::F64(out));
                    }
                }
            }
        }
    }

    fn gather(&self, rows: &[usize]) -> Vec<f64> {
        let mut out = vec![0.0; rows.len()];
        let mut done = 0;
        for (array, &end) in self.arrays.iter().zip(&self.ends) {
            let (start, until) = (end - array.len(), rows.partition_point(|&row| row < end));
            widen(array, Rows::Chosen(&rows[done..until], start), &mut out[done..until]);
            done = until;
        }
        out
    }
}

/// The rows of a chunk to read.
#[derive(Clone, Copy)]
enum Rows<'a> {
    /// From this one on.
    Run(usize),
    /// These, less the number of the chunk's first.
    Chosen(&'a [usize], usize),
}

impl Rows<'_> {
    #[inline(always)]
    fn for_each(self, out: &mut [f64], visit: impl Fn(&mut f64, usize)) {
        match self {
            Self::Run(first) => out.iter_mut().zip(first..).for_each(|(out, row)| visit(out, row)),
            Self::Chosen(rows, start) => {
                out.iter_mut().zip(rows).for_each(|(out, row)| visit(out, row - start));
            }
        }
    }
}

fn widen(array: &dyn Array, rows: Rows<'_>, out: &mut [f64]) {
    macro_rules! copy {
        ($arrow:ty) => {{
            let values: &[_] = array.as_primitive::<$arrow>().values();
            match rows {
                Rows::Run(first) => column::widen(&values[first..], |value| value as f64, out),
                _ => rows.for_each(out, |out, row| *out = values[row] as f64),
            }
        }};
    }
    match array.data_type() {
        DataType::Float32 => copy!(Float32Type),
        DataType::Float64 => copy!(Float64Type),
        DataType::Int8 => copy!(Int8Type),
        DataType::Int16 => copy!(Int16Type),
        DataType::Int32 => copy!(Int32Type),
        DataType::Int64 => copy!(Int64Type),
        DataType::UInt8 => copy!(UInt8Type),
        DataType::UInt16 => copy!(UInt16Type),
        DataType::UInt32 => copy!(UInt32Type),
        DataType::UInt64 => copy!(UInt64Type),
        _ => {
            let flags = array.as_boolean().values();
            let (bytes, offset) = (flags.values(), flags.offset());
            rows.for_each(out, |out, row| *out = f64::from(bit(bytes, offset + row)));
        }
    }
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        let (bytes, offset) = (nulls.validity(), nulls.offset());
        // Setting bits makes a NaN with no branch.
        let blank =
            |row: usize| u64::from(bit(bytes, offset + row)).wrapping_sub(1) & f64::NAN.to_bits();
        rows.for_each(out, |out, row| *out = f64::from_bits(out.to_bits() | blank(row)));
    }
}

#[inline(always)]
fn bit(bytes: &[u8], at: usize) -> u8 {
    bytes[at / 8] >> (at % 8) & 1
}

const REMEMBERED_TEXTS: usize = 256;

impl Texts for Chunks {
    fn map(&self, rows: Range<usize>, code: &dyn Fn(Option<&str>) -> u32, out: &mut [u32]) {
        let missing = code(None);
        let code_at = |texts: &arrow_array::StringViewArray, at: usize| {
            if texts.is_null(at) { missing } else { code(Some(texts.value(at))) }
        };
        for (array, inside, place) in self.pieces(rows) {
            let cells = out[place].iter_mut().zip(inside);
            downcast_dictionary_array! {
                array => {
                    let texts = array.values().as_string_view();
                    // Translating the dictionary pays only if it is shorter than the rows.
                    let known: Vec<u32> = if texts.len() <= cells.len() {
                        (0..texts.len()).map(|key| code_at(texts, key)).collect()
                    } else {
                        Vec::new()
                    };
                    let translate = |key| known.get(key).copied().unwrap_or_else(|| code_at(texts, key));
                    cells.for_each(|(out, row)| *out = array.key(row).map_or(missing, translate));
                }
                _ => {
                    let texts = array.as_string_view();
                    if cells.len() < REMEMBERED_TEXTS {
                        cells.for_each(|(out, row)| *out = code_at(texts, row));
                        continue;
                    }
                    // A view holds a short text, or says where a long one is, so equal views are
                    // equal texts. No view is all ones.
                    let (views, mut recent) = (texts.views(), [(u128::MAX, 0); REMEMBERED_TEXTS]);
                    for (out, row) in cells {
                        if texts.is_null(row) {
                            *out = missing;
                            continue;
                        }
                        let view = views[row];
                        let hash = bits(view as u64, (view >> 64) as u64);
                        let entry = &mut recent[hash as usize % REMEMBERED_TEXTS];
                        if entry.0 != view {
                            *entry = (view, code(Some(texts.value(row))));
                        }
                        *out = entry.1;
                    }
                }
            }
        }
    }
}
