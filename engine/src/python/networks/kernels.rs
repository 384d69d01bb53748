//! The training kernels. They write into arrays that torch allocated, with the GIL released.

use numpy::{PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::sparse::kernels::{self, Lists, POLICY_STEP, Policy};

type Matrix<'py> = PyReadonlyArray2<'py, f32>;
type Target<'py> = PyReadwriteArray2<'py, f32>;

#[pyfunction]
fn gather(
    py: Python,
    table: Matrix,
    inputs: PyReadonlyArray2<i16>,
    mut sums: Target,
) -> PyResult<()> {
    let (width, lists) = lists(table.shape(), &inputs, sums.shape())?;
    let (table, sums) = (table.as_slice()?, sums.as_slice_mut()?);
    py.detach(|| kernels::gather(table, width, lists, sums));
    Ok(())
}

#[pyfunction]
fn scatter(
    py: Python,
    sums: Matrix,
    inputs: PyReadonlyArray2<i16>,
    mut table: Target,
) -> PyResult<()> {
    let (width, lists) = lists(table.shape(), &inputs, sums.shape())?;
    let (sums, table) = (sums.as_slice()?, table.as_slice_mut()?);
    py.detach(|| kernels::scatter(sums, width, lists, table));
    Ok(())
}

#[pyfunction]
fn move_logits(
    py: Python,
    hidden: Matrix,
    table: Matrix,
    moves: PyReadonlyArray3<i16>,
    mut logits: Target,
) -> PyResult<()> {
    let policy = policy(&hidden, &table, &moves, logits.shape())?;
    let logits = logits.as_slice_mut()?;
    py.detach(|| policy.forward(logits));
    Ok(())
}

#[pyfunction]
fn move_gradients(
    py: Python,
    hidden: Matrix,
    table: Matrix,
    moves: PyReadonlyArray3<i16>,
    of_logits: Matrix,
    mut of_hidden: Target,
    mut of_table: Target,
) -> PyResult<()> {
    let policy = policy(&hidden, &table, &moves, of_logits.shape())?;
    require(of_hidden.shape() == hidden.shape() && of_table.shape() == table.shape())?;
    let of_logits = of_logits.as_slice()?;
    let (of_hidden, of_table) = (of_hidden.as_slice_mut()?, of_table.as_slice_mut()?);
    py.detach(|| policy.backward(of_logits, of_hidden, of_table));
    Ok(())
}

fn lists<'a>(
    table: &[usize],
    inputs: &'a PyReadonlyArray2<i16>,
    sums: &[usize],
) -> PyResult<(usize, Lists<'a, i16>)> {
    let (numbers, length) = (inputs.as_slice()?, inputs.shape()[1]);
    require(sums == [inputs.shape()[0], table[1]] && within(numbers, table[0]))?;
    Ok((table[1], Lists { numbers, length }))
}

fn policy<'a>(
    hidden: &'a Matrix,
    table: &'a Matrix,
    moves: &'a PyReadonlyArray3<i16>,
    logits: &[usize],
) -> PyResult<Policy<'a>> {
    let (numbers, width) = (moves.as_slice()?, table.shape()[1]);
    require(
        moves.shape() == [logits[0], logits[1], 3]
            && hidden.shape() == [logits[0], width]
            && width.is_multiple_of(POLICY_STEP)
            && within(numbers, table.shape()[0]),
    )?;
    Ok(Policy {
        hidden: hidden.as_slice()?,
        table: table.as_slice()?,
        width,
        moves: Lists {
            numbers: numbers.as_chunks().0,
            length: logits[1],
        },
    })
}

fn within(numbers: &[i16], rows: usize) -> bool {
    (numbers
        .iter()
        .fold(0, |largest, &number| number.max(largest)) as usize)
        < rows
}

fn require(fitting: bool) -> PyResult<()> {
    fitting
        .then_some(())
        .ok_or_else(|| PyValueError::new_err("the arrays do not fit each other"))
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(gather, module)?)?;
    module.add_function(wrap_pyfunction!(scatter, module)?)?;
    module.add_function(wrap_pyfunction!(move_logits, module)?)?;
    module.add_function(wrap_pyfunction!(move_gradients, module)?)
}
