//! One position at a time. Moves come in the order of `Game.legal_moves`.

use numpy::{PyArray1, PyArray3, PyArrayMethods};
use pyo3::prelude::*;
use shakmaty::Position;

use crate::encoding::planes::{self, BOARD_FLOATS, MOVES, PLANES};
use crate::encoding::sparse::{INPUTS, MAX_INPUTS, MOVE_ROWS, PLACEMENTS, View};
use crate::encoding::twin;
use crate::python::search::PyGame;

#[pyfunction]
fn board_planes<'py>(py: Python<'py>, game: &PyGame) -> PyResult<Bound<'py, PyArray3<f32>>> {
    let mut numbers = vec![0.0; BOARD_FLOATS];
    planes::write_planes(game.0.position(), &mut numbers);
    PyArray1::from_vec(py, numbers).reshape([PLANES, 8, 8])
}

#[pyfunction]
fn move_indices(game: &PyGame) -> Vec<u16> {
    game.0
        .position()
        .legal_moves()
        .into_iter()
        .map(planes::move_index)
        .collect()
}

#[pyfunction]
fn sparse_inputs(game: &PyGame) -> [i16; MAX_INPUTS] {
    View::new(game.0.position()).inputs()
}

#[pyfunction]
fn move_rows(game: &PyGame) -> Vec<[i16; 3]> {
    let position = game.0.position();
    let view = View::new(position);
    position
        .legal_moves()
        .into_iter()
        .map(|m| view.move_rows(m))
        .collect()
}

#[pyfunction]
fn twin_rows(game: &PyGame) -> ([[i16; twin::MAX_INPUTS]; 2], usize, Vec<[i16; 4]>) {
    let position = game.0.position();
    let view = View::new(position);
    let moves = position.legal_moves().into_iter();
    let moves = moves.map(|m| view.four_move_rows(m)).collect();
    (view.both_views().rows, twin::phase(position.board()), moves)
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("PLANES", PLANES)?;
    module.add("MOVES", MOVES)?;
    module.add("INPUTS", INPUTS)?;
    module.add("PLACEMENTS", PLACEMENTS)?;
    module.add("MOVE_ROWS", MOVE_ROWS)?;
    module.add("TWIN_INPUTS", twin::INPUTS)?;
    module.add("TWIN_MOVE_ROWS", twin::MOVE_ROWS)?;
    module.add("THREAT_KINDS", twin::THREAT_KINDS)?;
    module.add("PAWN_ROWS_A_SQUARE", twin::PAWN_ROWS_A_SQUARE)?;
    module.add("PHASES", twin::PHASES)?;
    module.add_function(wrap_pyfunction!(twin_rows, module)?)?;
    module.add_function(wrap_pyfunction!(board_planes, module)?)?;
    module.add_function(wrap_pyfunction!(move_indices, module)?)?;
    module.add_function(wrap_pyfunction!(sparse_inputs, module)?)?;
    module.add_function(wrap_pyfunction!(move_rows, module)?)
}
