//! The quick parts of reading users' files.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use shakmaty::fen::Fen;
use shakmaty::san::SanPlus;
use shakmaty::{CastlingMode, Chess, EnPassantMode, Position};
use xxhash_rust::xxh3::xxh3_64;

use crate::data::{evaluations, remembered};
use crate::rules;

#[pyfunction]
fn plain_fen(text: &str) -> Option<&str> {
    let position: Chess = text
        .parse::<Fen>()
        .ok()?
        .into_position(CastlingMode::Standard)
        .ok()?;
    (Fen::from_position(&position, EnPassantMode::Always).to_string() == text).then_some(text)
}

#[pyfunction]
fn plain_moves(fen: &str, words: Vec<PyBackedStr>) -> Option<Vec<String>> {
    let mut position = rules::parse_fen(fen).ok()?;
    let play = |word: &PyBackedStr| {
        let written: SanPlus = word.trim_end_matches(['!', '?']).parse().ok()?;
        let m = written.san.to_move(&position).ok()?;
        position.play_unchecked(m);
        Some(rules::uci(m).to_string())
    };
    words.iter().map(play).collect()
}

#[pyfunction]
fn evaluated_records(rows: Vec<PyBackedStr>, lines: u8, most: usize) -> PyResult<(usize, Vec<u8>)> {
    let (mut bytes, mut made) = (Vec::new(), 0);
    for (place, row) in rows.iter().enumerate() {
        if made == most {
            return Ok((place, bytes));
        }
        let named = |fault: serde_json::Error| PyValueError::new_err((place, fault.to_string()));
        if let Some(record) = evaluations::record_of(row).map_err(named)? {
            // It has no game, so each position is one.
            let id = xxh3_64(rules::fen(&record.position).as_bytes());
            record.write(id, lines.into(), &mut bytes);
            made += 1;
        }
    }
    Ok((rows.len(), bytes))
}

#[pyclass(module = "engine._native.data")]
#[derive(Default)]
struct Remembered(remembered::Remembered);

#[pymethods]
impl Remembered {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn is_new(&mut self, id: u64) -> bool {
        self.0.is_new(id)
    }
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Remembered>()?;
    module.add_function(wrap_pyfunction!(plain_fen, module)?)?;
    module.add_function(wrap_pyfunction!(plain_moves, module)?)?;
    module.add_function(wrap_pyfunction!(evaluated_records, module)?)
}
