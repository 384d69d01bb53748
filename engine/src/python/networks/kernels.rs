//! The training kernels. They write into arrays that torch allocated, with the GIL released.

use numpy::{
    PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::sparse::kernels::{self, Lists, PROJECTION_ROWS, Policy, Projection};
use crate::sparse::{HEAD, TWIN_POLICY_WIDTH};

/// The kernels take widths that are multiples of this.
const BLOCK: usize = 32;

type Matrix<'py> = PyReadonlyArray2<'py, f32>;
type Target<'py> = PyReadwriteArray2<'py, f32>;

/// Evaluates `$work` with `$n` set to the widest block that divides `$width`, and stays in registers.
macro_rules! in_blocks {
    ($n:ident, $width:expr, $work:block) => {
        if $width.is_multiple_of(2 * BLOCK) {
            const $n: usize = 2 * BLOCK;
            $work
        } else {
            const $n: usize = BLOCK;
            $work
        }
    };
}

/// The same with `$n` and `$r` set to the policy's width and a move's rows, by the kind of network.
macro_rules! by_policy {
    ($n:ident, $r:ident, $moves:expr, $work:block) => {
        if $moves.shape()[2] == 4 {
            const $n: usize = TWIN_POLICY_WIDTH;
            const $r: usize = 4;
            $work
        } else {
            const $n: usize = BLOCK;
            const $r: usize = 3;
            $work
        }
    };
}

#[pyfunction]
fn gather(
    py: Python,
    table: Matrix,
    inputs: PyReadonlyArray2<i16>,
    mut sums: Target,
) -> PyResult<()> {
    let (width, lists) = lists(table.shape(), &inputs, sums.shape())?;
    in_blocks!(N, width, {
        let (table, sums) = (read::<N>(&table)?, write(&mut sums)?);
        py.detach(|| kernels::gather(table, width / N, lists, sums));
    });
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
    in_blocks!(N, width, {
        let (sums, table) = (read::<N>(&sums)?, write(&mut table)?);
        py.detach(|| kernels::scatter(sums, width / N, lists, table));
    });
    Ok(())
}

#[pyfunction]
fn project(
    py: Python,
    sums: Matrix,
    phases: PyReadonlyArray1<i16>,
    weights: Matrix,
    mut out: Target,
) -> PyResult<()> {
    in_blocks!(N, sums.shape()[1], {
        let projection = projection::<N>(&sums, &phases, &weights, out.shape())?;
        let out = write(&mut out)?;
        py.detach(|| projection.forward(out));
    });
    Ok(())
}

#[pyfunction]
fn project_gradients(
    py: Python,
    sums: Matrix,
    phases: PyReadonlyArray1<i16>,
    weights: Matrix,
    of_out: Matrix,
    mut of_sums: Target,
    mut of_weights: Target,
) -> PyResult<()> {
    require(of_sums.shape() == sums.shape() && of_weights.shape() == weights.shape())?;
    in_blocks!(N, sums.shape()[1], {
        let projection = projection::<N>(&sums, &phases, &weights, of_out.shape())?;
        let (of_out, of_sums, of_weights) = (
            read(&of_out)?,
            write(&mut of_sums)?,
            write(&mut of_weights)?,
        );
        py.detach(|| projection.backward(of_out, of_sums, of_weights));
    });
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
    by_policy!(N, R, moves, {
        let policy = policy::<N, R>(&hidden, &table, &moves, logits.shape())?;
        let logits = logits.as_slice_mut()?;
        py.detach(|| policy.forward(logits));
    });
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
    by_policy!(N, R, moves, {
        let policy = policy::<N, R>(&hidden, &table, &moves, of_logits.shape())?;
        require(of_hidden.shape() == hidden.shape() && of_table.shape() == table.shape())?;
        let (of_logits, of_hidden, of_table) = (
            of_logits.as_slice()?,
            write(&mut of_hidden)?,
            write(&mut of_table)?,
        );
        py.detach(|| policy.backward(of_logits, of_hidden, of_table));
    });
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

fn projection<'a, const N: usize>(
    sums: &'a Matrix,
    phases: &'a PyReadonlyArray1<i16>,
    weights: &'a Matrix,
    out: &[usize],
) -> PyResult<Projection<'a, N>> {
    let (rows, width, phases) = (sums.shape()[0], sums.shape()[1], phases.as_slice()?);
    let count = weights.shape()[0] / PROJECTION_ROWS;
    require(weights.shape() == [count * PROJECTION_ROWS, width] && out == [rows, HEAD + 1])?;
    require(phases.len() == rows && phases.iter().all(|&phase| (phase as usize) < count))?;
    Ok(Projection {
        sums: read(sums)?,
        phases,
        weights: read(weights)?,
        blocks: width / N,
    })
}

fn policy<'a, const N: usize, const R: usize>(
    hidden: &'a Matrix,
    table: &'a Matrix,
    moves: &'a PyReadonlyArray3<i16>,
    logits: &[usize],
) -> PyResult<Policy<'a, N, R>> {
    let numbers = moves.as_slice()?;
    require(
        moves.shape() == [logits[0], logits[1], R]
            && hidden.shape() == [logits[0], N]
            && table.shape()[1] == N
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
