//! Sparse networks as evaluators.

use std::sync::Arc;

use numpy::PyReadonlyArrayDyn;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use shakmaty::Position;

use crate::python::search::{PyEvaluator, PyGame};
use crate::sparse::{HEAD, Network, ShapeError, TWIN_POLICY_WIDTH, Twin, Weights};

#[pyfunction]
fn sparse_evaluator(weights: &Bound<'_, PyDict>) -> PyResult<PyEvaluator> {
    Ok(PyEvaluator(Arc::new(Network::new(&weights_of(weights)?)?)))
}

#[pyfunction]
fn twin_evaluator(weights: &Bound<'_, PyDict>) -> PyResult<PyEvaluator> {
    Ok(PyEvaluator(Arc::new(Twin::new(&weights_of(weights)?)?)))
}

impl From<ShapeError> for PyErr {
    fn from(error: ShapeError) -> PyErr {
        PyValueError::new_err(error.to_string())
    }
}

fn weights_of(weights: &Bound<'_, PyDict>) -> PyResult<Weights> {
    let numbers = |name: &str| -> PyResult<Vec<f32>> {
        let array: PyReadonlyArrayDyn<f32> = weights.as_any().get_item(name)?.extract()?;
        Ok(array.as_array().iter().copied().collect())
    };
    Ok(Weights {
        value_table: numbers("value_table")?,
        value_bias: numbers("value_bias")?,
        skip: numbers("skip")?,
        head: numbers("head")?,
        head_bias: numbers("head_bias")?,
        output: numbers("output")?,
        policy_table: numbers("policy_table")?,
        policy_bias: numbers("policy_bias")?,
        move_table: numbers("move_table")?,
    })
}

#[pyfunction]
fn random_sparse(width: usize, seed: u64) -> PyEvaluator {
    PyEvaluator(Arc::new(Network::untrained(width, seed)))
}

#[pyfunction]
fn policy_logits(evaluator: &PyEvaluator, game: &PyGame) -> Vec<f32> {
    let moves = game.0.position().legal_moves();
    let mut logits = vec![0.0; moves.len()];
    evaluator.0.policy(game.0.position(), &moves, &mut logits);
    logits
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("HEAD", HEAD)?;
    module.add("TWIN_POLICY_WIDTH", TWIN_POLICY_WIDTH)?;
    module.add_function(wrap_pyfunction!(sparse_evaluator, module)?)?;
    module.add_function(wrap_pyfunction!(twin_evaluator, module)?)?;
    module.add_function(wrap_pyfunction!(random_sparse, module)?)?;
    module.add_function(wrap_pyfunction!(policy_logits, module)?)
}
