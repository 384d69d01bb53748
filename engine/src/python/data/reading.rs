//! Shards, and what is read from them: batches and a census.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::selection::Selection;
use crate::data::{Unreadable, batch, census, shard};
use crate::encoding::planes::PLANES;
use crate::encoding::sparse::MAX_INPUTS;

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
    fn new(path: PathBuf, lines: usize, positions: usize) -> PyResult<Self> {
        Ok(Self(Arc::new(shard::Shard::open(&path, lines, positions)?)))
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
struct Positions(Selection);

#[pymethods]
impl Positions {
    fn __len__(&self) -> usize {
        self.0.positions()
    }

    #[pyo3(signature = (layout, *, seed, epoch, start, size, children = false))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn batch<'py>(
        &self,
        py: Python<'py>,
        layout: &str,
        seed: u64,
        epoch: u64,
        start: usize,
        size: usize,
        children: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let rows = py.detach(|| {
            self.0
                .shuffled(seed, epoch, start..start.saturating_add(size))
        });
        let (count, lines, arrays) = (rows.len(), self.0.lines(), PyDict::new(py));
        let labels = match layout {
            "planes" => {
                let batch = py.detach(|| batch::planes(&rows, lines))?;
                put(&arrays, "planes", batch.planes, &[count, PLANES, 8, 8])?;
                put(&arrays, "moves", batch.moves, &[count, lines])?;
                batch.labels
            }
            "sparse" => {
                let batch = py.detach(|| batch::sparse(&rows, lines, children))?;
                let (inputs, moves) = (batch.inputs.into_flattened(), batch.moves.into_flattened());
                put(&arrays, "inputs", inputs, &[count, MAX_INPUTS])?;
                put(&arrays, "moves", moves, &[count, batch.most_moves, 3])?;
                if children {
                    let inputs = batch.children.into_flattened();
                    put(&arrays, "children", inputs, &[count, lines, MAX_INPUTS])?;
                }
                batch.labels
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

#[pyfunction]
fn split_shards(
    py: Python<'_>,
    shards: Vec<PyRef<'_, Shard>>,
    share: f64,
    max_positions: Option<usize>,
) -> (Positions, Positions) {
    let shards: Vec<_> = shards.iter().map(|shard| shard.0.clone()).collect();
    let (training, validation) = py.detach(|| Selection::split(&shards, share));
    let training = training.at_most(max_positions.unwrap_or(usize::MAX));
    (Positions(training), Positions(validation))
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
    module.add_class::<Positions>()?;
    module.add_class::<Census>()?;
    module.add_function(wrap_pyfunction!(split_shards, module)?)
}
