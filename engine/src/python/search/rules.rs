//! `Game`, and the errors of the rules as Python's.

use pyo3::prelude::*;
use pyo3::types::PyString;
use shakmaty::{Chess, Move, Position};

use crate::rules::{self, Ending, Game, RulesError};

pyo3::import_exception!(delegate.runtime.errors, FenError);
pyo3::import_exception!(delegate.runtime.errors, IllegalMoveError);

impl From<RulesError> for PyErr {
    fn from(error: RulesError) -> Self {
        match error {
            RulesError::Fen { .. } => FenError::new_err(error.to_string()),
            RulesError::IllegalMove { .. } => IllegalMoveError::new_err(error.to_string()),
        }
    }
}

#[pyclass(name = "Game", module = "engine._native.search")]
pub(crate) struct PyGame(pub Game);

#[pymethods]
impl PyGame {
    #[new]
    #[pyo3(signature = (fen=None, moves=Vec::new()))]
    fn new(fen: Option<&Bound<'_, PyString>>, moves: Vec<Bound<'_, PyString>>) -> PyResult<Self> {
        let mut game = Self(match fen {
            Some(fen) => Game::from_fen(&fen.to_string_lossy())?,
            None => Game::default(),
        });
        moves.iter().try_for_each(|text| game.play(text))?;
        Ok(game)
    }

    #[pyo3(signature = (text, /))]
    fn play(&mut self, text: &Bound<'_, PyString>) -> PyResult<()> {
        self.0.play_uci(&text.to_string_lossy())?;
        Ok(())
    }

    #[getter]
    fn fen(&self) -> String {
        rules::fen(self.0.position())
    }

    #[getter]
    fn white_to_move(&self) -> bool {
        self.0.position().turn().is_white()
    }

    #[getter]
    fn moves(&self) -> Vec<String> {
        texts(self.0.moves())
    }

    #[getter]
    fn ending(&self) -> Option<&'static str> {
        self.0.ending().map(Ending::name)
    }

    fn legal_moves(&self) -> Vec<String> {
        texts(&self.0.position().legal_moves())
    }

    fn perft(&self, py: Python<'_>, depth: u8) -> PyResult<u64> {
        perft(py, self.0.position(), depth.into())
    }
}

pub(super) fn texts(moves: &[Move]) -> Vec<String> {
    moves.iter().map(|&m| rules::uci(m).to_string()).collect()
}

/// Counts in pieces that are small enough for Ctrl-C to be answered between them.
fn perft(py: Python<'_>, position: &Chess, depth: u32) -> PyResult<u64> {
    if depth <= 4 {
        py.check_signals()?;
        return Ok(py.detach(|| shakmaty::perft(position, depth)));
    }
    let below = |m| {
        let mut next = position.clone();
        next.play_unchecked(m);
        perft(py, &next, depth - 1)
    };
    position.legal_moves().into_iter().map(below).sum()
}
