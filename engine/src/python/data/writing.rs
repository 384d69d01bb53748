//! The three sources of records, and packing records as a shard. Records cross as `bytes`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use shakmaty::{Chess, KnownOutcome, Move, Position};

use super::client::duration;
use super::reading::Shard;
use crate::client::{Engine, GoLimits};
use crate::data::import::{self, ImportedGame, Row};
use crate::data::pupil::Pupil;
use crate::data::record::{self, bytes_of};
use crate::data::teacher::{self, game_id, set_result};
use crate::data::variety::Variety;
use crate::data::{shard, synthetic};
use crate::encoding::planes::BOARD_FLOATS;
use crate::eval::AnyNetwork;
use crate::python::search::PyPlayer;
use crate::rules;

#[pyclass(frozen, module = "engine._native.data")]
struct StopFlag(Arc<AtomicBool>);

#[pymethods]
impl StopFlag {
    #[new]
    fn new() -> Self {
        Self(Arc::default())
    }

    fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[pyclass(module = "engine._native.data")]
struct Teacher {
    teacher: teacher::Teacher,
    pupil: Option<Pupil>,
    lines: usize,
}

#[pymethods]
impl Teacher {
    #[new]
    #[pyo3(signature = (command, options, *, depth, nodes, lines, timeout, stop, pupil=None, factor=1.0))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        py: Python<'_>,
        command: Vec<String>,
        options: Vec<(String, String)>,
        depth: Option<u32>,
        nodes: Option<u64>,
        lines: u8,
        timeout: f64,
        stop: &StopFlag,
        pupil: Option<&PyPlayer>,
        factor: f64,
    ) -> PyResult<Self> {
        const SECONDS_TO_START: f64 = 30.0;
        let mut engine = py.detach(|| Engine::start(&command, duration(SECONDS_TO_START)))?;
        engine.stop_on(stop.0.clone());
        engine.set("MultiPV", &lines.to_string())?;
        for (name, value) in options {
            engine.set(&name, &value)?;
        }
        let teacher = teacher::Teacher {
            engine,
            limits: GoLimits {
                depth,
                nodes,
                ..GoLimits::default()
            },
            timeout: duration(timeout),
            factor,
        };
        Ok(Self {
            teacher,
            pupil: pupil.map(pupil_of).transpose()?,
            lines: lines.into(),
        })
    }

    fn play(
        &mut self,
        py: Python<'_>,
        seed: u64,
        numbers: Vec<u64>,
        variety: Variety,
    ) -> PyResult<Vec<u8>> {
        py.detach(|| {
            self.teacher.engine.new_game()?;
            let mut bytes = Vec::new();
            for number in numbers {
                let id = game_id(seed, number);
                let records = self.teacher.play(id, &variety, self.pupil.as_ref())?;
                bytes.extend(bytes_of(&records, id, self.lines));
            }
            Ok(bytes)
        })
    }

    fn annotate(
        &mut self,
        py: Python<'_>,
        games: Vec<(u64, String, Vec<String>, String)>,
    ) -> PyResult<Vec<u8>> {
        py.detach(|| {
            self.teacher.engine.new_game()?;
            let mut bytes = Vec::new();
            for (id, fen, moves, result) in games {
                let start = rules::parse_fen(&fen)?;
                let moves = parse_line(start.clone(), &moves)?;
                let mut records = self.teacher.annotate(start, &moves)?;
                if let Ok(outcome) = result.parse::<KnownOutcome>() {
                    set_result(&mut records, outcome.winner());
                }
                bytes.extend(bytes_of(&records, id, self.lines));
            }
            Ok(bytes)
        })
    }
}

fn pupil_of(PyPlayer(player): &PyPlayer) -> PyResult<Pupil> {
    let AnyNetwork::Direct(evaluator) = &player.network else {
        return Err(PyValueError::new_err("a pupil must answer at once"));
    };
    Ok(Pupil {
        evaluator: evaluator.clone(),
        params: player.params,
        limits: player.limits,
    })
}

fn parse_line(mut position: Chess, texts: &[String]) -> PyResult<Vec<Option<Move>>> {
    let mut moves = Vec::with_capacity(texts.len());
    for text in texts {
        if text == "0000"
            && let Ok(passed) = position.clone().swap_turn()
        {
            position = passed;
            moves.push(None);
        } else {
            let m = rules::parse_move(&position, text)?;
            position.play_unchecked(m);
            moves.push(Some(m));
        }
    }
    Ok(moves)
}

#[pyclass(module = "engine._native.data")]
struct Importer(import::Importer);

type Ended = (usize, Vec<u8>);

fn ended(game: ImportedGame) -> Ended {
    (game.rows, game.records)
}

#[pymethods]
impl Importer {
    #[new]
    fn new(lines: u8) -> Self {
        Self(import::Importer::new(lines.into()))
    }

    fn remember(&mut self, shard: &Shard) {
        self.0.remember(&shard.0);
    }

    #[expect(clippy::too_many_arguments, reason = "one for each array of the file")]
    fn feed(
        &mut self,
        first_row: usize,
        temperature: f32,
        states: PyReadonlyArray2<'_, f32>,
        moves: PyReadonlyArray1<'_, i64>,
        zs: PyReadonlyArray1<'_, f32>,
        indices: PyReadonlyArray2<'_, i64>,
        log_probabilities: PyReadonlyArray2<'_, f32>,
    ) -> PyResult<Vec<Ended>> {
        let lines = indices.shape()[1];
        let (states, indices) = (states.as_slice()?, indices.as_slice()?);
        let logs = log_probabilities.as_slice()?;
        let mut games = Vec::new();
        for (at, (&played, &result)) in moves.as_slice()?.iter().zip(zs.as_slice()?).enumerate() {
            let row = Row {
                planes: &states[at * BOARD_FLOATS..][..BOARD_FLOATS],
                played,
                result,
                indices: &indices[at * lines..][..lines],
                log_probabilities: &logs[at * lines..][..lines],
            };
            let named = |fault| PyValueError::new_err(format!("row {}: {fault}", first_row + at));
            games.extend(self.0.push(&row, temperature).map_err(named)?.map(ended));
        }
        Ok(games)
    }

    fn end_game(&mut self) -> Option<Ended> {
        self.0.end_game().map(ended)
    }
}

#[pyfunction]
fn synthetic_game(seed: u64, number: u64, lines: u8) -> Vec<u8> {
    let (id, lines) = (game_id(seed, number), usize::from(lines));
    bytes_of(&synthetic::game(id, lines), id, lines)
}

#[pyfunction]
fn record_size(lines: u8) -> usize {
    record::record_size(lines.into())
}

#[pyfunction]
fn pack_shard(py: Python<'_>, records: &[u8], lines: u8) -> (Vec<u8>, usize, usize) {
    let packed = py.detach(|| shard::pack(records, lines.into()));
    (packed.file, packed.games, packed.results)
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MOST_LINES", record::MOST_LINES)?;
    module.add_class::<StopFlag>()?;
    module.add_class::<Teacher>()?;
    module.add_class::<Importer>()?;
    module.add_function(wrap_pyfunction!(synthetic_game, module)?)?;
    module.add_function(wrap_pyfunction!(record_size, module)?)?;
    module.add_function(wrap_pyfunction!(pack_shard, module)?)
}
