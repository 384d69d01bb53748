//! A ResNet's forward pass, which is a Python callable, as a [`BatchEvaluator`].

use std::sync::Arc;

use numpy::{PyArray4, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PySlice;

use crate::encoding::planes::{BOARD_FLOATS, MOVES, PLANES, move_index, write_planes};
use crate::eval::{BatchEvaluator, EvalError, Leaf, Network};

pyo3::import_exception!(delegate.runtime.errors, FormatError);

impl From<PyErr> for EvalError {
    fn from(error: PyErr) -> Self {
        Self(Box::new(error))
    }
}

impl From<EvalError> for PyErr {
    fn from(error: EvalError) -> Self {
        match error.0.downcast::<PyErr>() {
            Ok(original) => *original,
            Err(other) => PyRuntimeError::new_err(other.to_string()),
        }
    }
}

/// The network of `open`, which takes the largest batch and returns a forward pass for one thread.
pub(super) fn batched(open: Py<PyAny>) -> Network {
    Network::Batched(Arc::new(move |capacity| {
        Python::attach(|py| {
            let forward = Forward {
                call: open.call1(py, (capacity,))?,
                planes: PyArray4::zeros(py, [capacity, PLANES, 8, 8], false).unbind(),
            };
            Ok(Box::new(forward) as Box<dyn BatchEvaluator>)
        })
    }))
}

struct Forward {
    call: Py<PyAny>,
    planes: Py<PyArray4<f32>>,
}

impl BatchEvaluator for Forward {
    fn evaluate(&mut self, leaves: &mut [&mut Leaf]) -> Result<(), EvalError> {
        Ok(Python::attach(|py| self.run(py, leaves))?)
    }
}

impl Forward {
    fn run(&self, py: Python<'_>, leaves: &mut [&mut Leaf]) -> PyResult<()> {
        let planes = self.planes.bind(py);
        {
            let mut writable = planes.try_readwrite()?;
            let boards = writable.as_slice_mut()?.chunks_exact_mut(BOARD_FLOATS);
            let pairs = leaves.iter().zip(boards);
            py.detach(|| pairs.for_each(|(leaf, board)| write_planes(&leaf.position, board)));
        }
        let filled = planes.get_item(PySlice::new(py, 0, leaves.len() as isize, 1))?;
        let (logits, values): (PyReadonlyArray2<f32>, PyReadonlyArray1<f32>) =
            self.call.bind(py).call1((filled,))?.extract()?;
        let (logits, values) = (logits.as_slice()?, values.as_slice()?);
        if values.len() != leaves.len() || logits.len() != leaves.len() * MOVES {
            let fault = "the forward pass did not answer each position with a value and a policy";
            return Err(PyRuntimeError::new_err(fault));
        }
        if py.detach(|| read_answers(leaves, logits, values)) {
            return Ok(());
        }
        Err(FormatError::new_err(
            "The network gave an output that is not a number. Use an earlier checkpoint.",
        ))
    }
}

/// Picks out each leaf's legal moves, and tells whether all that it picked is finite.
fn read_answers(leaves: &mut [&mut Leaf], logits: &[f32], values: &[f32]) -> bool {
    let answers = logits.chunks_exact(MOVES).zip(values);
    leaves.iter_mut().zip(answers).all(|(leaf, (row, &value))| {
        let logit = |&m| row[usize::from(move_index(m))];
        leaf.logits = leaf.moves.iter().map(logit).collect();
        leaf.value = value;
        value.is_finite() && leaf.logits.iter().all(|logit| logit.is_finite())
    })
}
