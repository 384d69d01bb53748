//! A ResNet's forward pass, which is a Python callable over its own buffers, as a [`BatchEvaluator`].

use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyArray4, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::encoding::planes::{BOARD_FLOATS, MOVES, PLANES, move_index, write_planes};
use crate::eval::{AnyNetwork, BatchEvaluator, EvalError, Leaf};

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
pub(super) fn batched(open: Py<PyAny>) -> AnyNetwork {
    AnyNetwork::Batched(Arc::new(move |capacity| {
        let forward =
            Python::attach(|py| Forward::new(open.bind(py).call1((capacity,))?, capacity));
        Ok(Box::new(forward?) as Box<dyn BatchEvaluator>)
    }))
}

struct Forward {
    call: Py<PyAny>,
    planes: Py<PyArray4<f32>>,
    policy: Py<PyArray2<f32>>,
    value: Py<PyArray1<f32>>,
}

impl BatchEvaluator for Forward {
    fn evaluate(&mut self, leaves: &mut [&mut Leaf]) -> Result<(), EvalError> {
        Ok(Python::attach(|py| self.run(py, leaves))?)
    }
}

impl Forward {
    fn new(call: Bound<'_, PyAny>, capacity: usize) -> PyResult<Self> {
        let planes = call.getattr("planes")?.cast_into::<PyArray4<f32>>()?;
        let policy = call.getattr("policy")?.cast_into::<PyArray2<f32>>()?;
        let value = call.getattr("value")?.cast_into::<PyArray1<f32>>()?;
        if planes.shape() != [capacity, PLANES, 8, 8]
            || policy.shape() != [capacity, MOVES]
            || value.shape() != [capacity]
        {
            let fault = format!("the forward pass's buffers do not hold {capacity} positions");
            return Err(PyValueError::new_err(fault));
        }
        Ok(Self {
            call: call.unbind(),
            planes: planes.unbind(),
            policy: policy.unbind(),
            value: value.unbind(),
        })
    }

    fn run(&self, py: Python<'_>, leaves: &mut [&mut Leaf]) -> PyResult<()> {
        {
            let mut planes = self.planes.bind(py).try_readwrite()?;
            let boards = planes.as_slice_mut()?.chunks_exact_mut(BOARD_FLOATS);
            let pairs = leaves.iter().zip(boards);
            py.detach(|| pairs.for_each(|(leaf, board)| write_planes(&leaf.position, board)));
        }
        self.call.call1(py, (leaves.len(),))?;
        let policy = self.policy.bind(py).try_readonly()?;
        let value = self.value.bind(py).try_readonly()?;
        let (logits, values) = (policy.as_slice()?, value.as_slice()?);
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
        // A user's module may be unbounded, and no guess may outweigh a mate.
        leaf.value = value.clamp(-1.0, 1.0);
        value.is_finite() && leaf.logits.iter().all(|logit| logit.is_finite())
    })
}
