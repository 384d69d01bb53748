//! Shards, and what is read from them: batches and a census.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::batch::{Labels, RowsBatch};
use crate::data::selection::Selection;
use crate::data::{Unreadable, batch, census, shard};
use crate::encoding::planes::PLANES;
use crate::encoding::sparse::MAX_INPUTS;
use crate::encoding::twin;

pyo3::import_exception!(delegate.runtime.errors, FormatError);

impl From<Unreadable> for PyErr {
    fn from(error: Unreadable) -> PyErr {
        FormatError::new_err(error.0)
    }
}

#[pyclass(frozen, module = "engine._native.data")]
pub(super) struct Shard(pub Arc<shard::Shard>);

#[pymethods]
impl Shard {
    #[new]
    #[pyo3(signature = (path, lines, positions, name = None))]
    fn new(path: PathBuf, lines: usize, positions: usize, name: Option<String>) -> PyResult<Self> {
        let name = name.unwrap_or_else(|| path.display().to_string());
        Ok(Self(Arc::new(shard::Shard::open(
            &path, name, lines, positions,
        )?)))
    }

    #[staticmethod]
    fn excerpt(
        py: Python<'_>,
        name: String,
        lines: usize,
        records: &[u8],
    ) -> PyResult<Option<Self>> {
        let shard = py.detach(|| shard::Shard::excerpt(name, lines, records))?;
        Ok(shard.map(|shard| Self(Arc::new(shard))))
    }

    fn game(&self, index: usize) -> u64 {
        self.0.game(index)
    }

    fn content(&self) -> &[u8] {
        self.0.content()
    }

    fn records(&self) -> PyResult<&[u8]> {
        for index in 0..self.0.positions() {
            self.0.read(index)?;
        }
        Ok(self.0.records())
    }
}

#[pyclass(frozen, module = "engine._native.data")]
struct Windows {
    /// Each with its first place in the epoch, and its seed.
    windows: Vec<(usize, u64, Selection)>,
    lines: usize,
}

/// A shard, a position in it, and a count.
type Piece<'py> = (PyRef<'py, Shard>, usize, usize);

#[pymethods]
impl Windows {
    #[new]
    fn new(windows: Vec<(usize, u64, Vec<Piece<'_>>)>, lines: usize) -> Self {
        let select = |(start, seed, pieces): (usize, u64, Vec<Piece<'_>>)| {
            let mut selection = Selection::default();
            for (shard, first, count) in pieces {
                selection.push(&shard.0, first, count);
            }
            (start, seed, selection)
        };
        let windows = windows.into_iter().map(select).collect();
        Self { windows, lines }
    }

    #[pyo3(signature = (layout, *, epoch, start, size, children = false))]
    fn batch<'py>(
        &self,
        py: Python<'py>,
        layout: &str,
        epoch: u64,
        start: usize,
        size: usize,
        children: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let rows: Vec<_> = py.detach(|| {
            let end = start.saturating_add(size);
            let each = self.windows.iter().flat_map(|(first, seed, selection)| {
                let places = start.saturating_sub(*first)..end.saturating_sub(*first);
                selection.shuffled(*seed, epoch, places)
            });
            each.collect()
        });
        let (count, lines, arrays) = (rows.len(), self.lines, PyDict::new(py));
        let labels = match layout {
            "planes" => {
                let batch = py.detach(|| batch::planes(&rows, lines))?;
                put(&arrays, "planes", batch.planes, &[count, PLANES, 8, 8])?;
                put(&arrays, "moves", batch.moves, &[count, lines])?;
                batch.labels
            }
            "sparse" => {
                let (batch, after) = py.detach(|| batch::sparse(&rows, lines, children))?;
                if children {
                    put(
                        &arrays,
                        "children",
                        after.into_flattened(),
                        &[count, lines, MAX_INPUTS],
                    )?;
                }
                put_rows(&arrays, batch)?
            }
            "twin" => {
                let (batch, valued) = py.detach(|| batch::twin(&rows, lines, children))?;
                let (views, count) = (valued.views.into_flattened(), valued.phases.len());
                put(
                    &arrays,
                    "views",
                    views.into_flattened(),
                    &[count, 2, twin::MAX_INPUTS],
                )?;
                put(&arrays, "phases", valued.phases, &[count])?;
                put(&arrays, "valued", valued.targets, &[count])?;
                put_rows(&arrays, batch)?
            }
            _ => {
                return Err(PyValueError::new_err(format!(
                    "no layout is called {layout:?}"
                )));
            }
        };
        put(&arrays, "scores", labels.scores, &[count, lines])?;
        put(&arrays, "results", labels.results, &[count])?;
        Ok(arrays)
    }
}

fn put_rows<const R: usize>(arrays: &Bound<'_, PyDict>, batch: RowsBatch<R>) -> PyResult<Labels> {
    let count = batch.inputs.len();
    let (inputs, moves) = (batch.inputs.into_flattened(), batch.moves.into_flattened());
    put(arrays, "inputs", inputs, &[count, MAX_INPUTS])?;
    put(arrays, "moves", moves, &[count, batch.most_moves, R])?;
    Ok(batch.labels)
}

/// Hands `values` over to numpy, without a copy.
fn put<T: Element>(
    arrays: &Bound<'_, PyDict>,
    name: &str,
    values: Vec<T>,
    shape: &[usize],
) -> PyResult<()> {
    arrays.set_item(
        name,
        PyArray1::from_vec(arrays.py(), values).reshape(shape)?,
    )
}

#[pyclass(module = "engine._native.data")]
struct Census(census::Census);

#[pymethods]
impl Census {
    #[new]
    fn new() -> Self {
        Self(census::Census::default())
    }

    fn add(&mut self, py: Python<'_>, shard: &Shard) -> PyResult<()> {
        Ok(py.detach(|| self.0.add(&shard.0))?)
    }

    #[getter]
    fn scores(&self) -> Vec<u64> {
        self.0.scores.into()
    }

    #[getter]
    fn phases(&self) -> Vec<u64> {
        self.0.phases.into()
    }

    #[getter]
    fn results(&self) -> Vec<u64> {
        self.0.results.into()
    }

    #[getter]
    fn duplicate_share(&self) -> f64 {
        self.0.duplicates.share()
    }
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Shard>()?;
    module.add_class::<Windows>()?;
    module.add_class::<Census>()?;
    module.add("SHARD_HEADER", shard::HEADER)
}
