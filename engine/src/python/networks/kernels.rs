//! The training kernels. They write into arrays that torch allocated, with the GIL released.

use numpy::{PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::sparse::HEAD;
use crate::sparse::kernels::{self, BLOCK, Lists, Policy, Projection};

type Matrix<'py> = PyReadonlyArray2<'py, f32>;
type Target<'py> = PyReadwriteArray2<'py, f32>;

#[pyfunction]
fn gather(
    py: Python,
    table: Matrix,
    inputs: PyReadonlyArray2<i16>,
    mut sums: Target,
) -> PyResult<()> {
    let (blocks, lists) = lists(table.shape(), &inputs, sums.shape())?;
    let (table, sums) = (read(&table)?, write(&mut sums)?);
    py.detach(|| kernels::gather(table, blocks, lists, sums));
    Ok(())
}

#[pyfunction]
fn scatter(
    py: Python,
    sums: Matrix,
    inputs: PyReadonlyArray2<i16>,
    mut table: Target,
) -> PyResult<()> {
    let (blocks, lists) = lists(table.shape(), &inputs, sums.shape())?;
    let (sums, table) = (read(&sums)?, write(&mut table)?);
    py.detach(|| kernels::scatter(sums, blocks, lists, table));
    Ok(())
}

#[pyfunction]
fn project(py: Python, sums: Matrix, weights: Matrix, mut out: Target) -> PyResult<()> {
    let projection = projection(&sums, &weights, out.shape())?;
    let out = write(&mut out)?;
    py.detach(|| projection.forward(out));
    Ok(())
}

#[pyfunction]
fn project_gradients(
    py: Python,
    sums: Matrix,
    weights: Matrix,
    of_out: Matrix,
    mut of_sums: Target,
    mut of_weights: Target,
) -> PyResult<()> {
    let projection = projection(&sums, &weights, of_out.shape())?;
    require(of_sums.shape() == sums.shape() && of_weights.shape() == weights.shape())?;
    let (of_out, of_sums, of_weights) = (
        read(&of_out)?,
        write(&mut of_sums)?,
        write(&mut of_weights)?,
    );
    py.detach(|| projection.backward(of_out, of_sums, of_weights));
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
    let (of_logits, of_hidden, of_table) = (
        of_logits.as_slice()?,
        write(&mut of_hidden)?,
        write(&mut of_table)?,
    );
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
    Ok((table[1] / BLOCK, Lists { numbers, length }))
}

fn projection<'a>(
    sums: &'a Matrix,
    weights: &'a Matrix,
    out: &[usize],
) -> PyResult<Projection<'a>> {
    let (rows, width) = (sums.shape()[0], sums.shape()[1]);
    require(weights.shape() == [Projection::ROWS, width] && out == [rows, HEAD + 1])?;
    Ok(Projection {
        sums: read(sums)?,
        weights: read(weights)?,
        blocks: width / BLOCK,
    })
}

fn policy<'a>(
    hidden: &'a Matrix,
    table: &'a Matrix,
    moves: &'a PyReadonlyArray3<i16>,
    logits: &[usize],
) -> PyResult<Policy<'a>> {
    let numbers = moves.as_slice()?;
    require(
        moves.shape() == [logits[0], logits[1], 3]
            && hidden.shape() == [logits[0], BLOCK]
            && table.shape()[1] == BLOCK
            && within(numbers, table.shape()[0]),
    )?;
    let moves = Lists {
        numbers: numbers.as_chunks().0,
        length: logits[1],
    };
    Ok(Policy {
        hidden: read(hidden)?,
        table: read(table)?,
        moves,
    })
}

fn read<'a, const N: usize>(matrix: &'a Matrix) -> PyResult<&'a [[f32; N]]> {
    require(matrix.shape()[1].is_multiple_of(N))?;
    Ok(matrix.as_slice()?.as_chunks().0)
}

fn write<'a, const N: usize>(matrix: &'a mut Target) -> PyResult<&'a mut [[f32; N]]> {
    require(matrix.shape()[1].is_multiple_of(N))?;
    Ok(matrix.as_slice_mut()?.as_chunks_mut().0)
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
    module.add("BLOCK", BLOCK)?;
    module.add_function(wrap_pyfunction!(gather, module)?)?;
    module.add_function(wrap_pyfunction!(scatter, module)?)?;
    module.add_function(wrap_pyfunction!(project, module)?)?;
    module.add_function(wrap_pyfunction!(project_gradients, module)?)?;
    module.add_function(wrap_pyfunction!(move_logits, module)?)?;
    module.add_function(wrap_pyfunction!(move_gradients, module)?)
}
