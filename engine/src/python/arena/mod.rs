//! The Python face of the arena.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;

use super::search::{PyGame, PyPlayer};
use crate::arena::{
    self, Adjudication, ArenaError, Contestant, Fixture, Outcome, Terms, TimeLimit,
};
use crate::client::GoLimits;
use crate::data::record::{Record, bytes_of};
use crate::rules;
use crate::selfplay::Scoring;

#[pyclass(frozen, module = "engine._native.arena")]
struct Outside(Arc<arena::Outside>);

#[pymethods]
impl Outside {
    #[new]
    #[pyo3(signature = (command, options, *, timeout, depth=None, nodes=None, movetime=None))]
    fn new(
        command: Vec<String>,
        options: Vec<(String, String)>,
        timeout: Duration,
        depth: Option<u32>,
        nodes: Option<u64>,
        movetime: Option<Duration>,
    ) -> Self {
        let limits = GoLimits {
            depth,
            nodes,
            movetime,
            ..GoLimits::default()
        };
        Self(Arc::new(arena::Outside {
            command,
            options,
            limits,
            timeout,
        }))
    }
}

#[pyclass(frozen, module = "engine._native.arena")]
struct Labeller(Contestant);

#[pymethods]
impl Labeller {
    #[new]
    fn new(player: &PyPlayer, lines: u8, scale: f32) -> Self {
        let lines = lines.into();
        Self(Contestant::Own(
            Box::new(player.0.clone()),
            Some(Scoring { lines, scale }),
        ))
    }
}

#[derive(FromPyObject)]
enum Side<'py> {
    Own(PyRef<'py, PyPlayer>),
    Labeller(PyRef<'py, Labeller>),
    Outside(PyRef<'py, Outside>),
}

impl From<Side<'_>> for Contestant {
    fn from(side: Side<'_>) -> Self {
        match side {
            Side::Own(player) => Self::Own(Box::new(player.0.clone()), None),
            Side::Labeller(labeller) => labeller.0.clone(),
            Side::Outside(outside) => Self::Outside(Arc::clone(&outside.0)),
        }
    }
}

#[pyclass(frozen, module = "engine._native.arena")]
struct Played {
    #[pyo3(get)]
    fixture: usize,
    #[pyo3(get)]
    result: &'static str,
    #[pyo3(get)]
    ending: &'static str,
    #[pyo3(get)]
    fault: Option<String>,
    #[pyo3(get)]
    plies: usize,
    #[pyo3(get)]
    last_move: Option<String>,
    #[pyo3(get)]
    movetext: String,
    labels: Vec<Record>,
}

#[pymethods]
impl Played {
    fn records(&self, id: u64, lines: u8) -> Vec<u8> {
        bytes_of(&self.labels, id, lines.into())
    }
}

impl From<arena::Played> for Played {
    fn from(played: arena::Played) -> Self {
        let moves = played.game.moves();
        Self {
            fixture: played.fixture,
            result: played.result(),
            ending: played.ending(),
            fault: match &played.outcome {
                Outcome::Forfeit(fault) => Some(fault.to_string()),
                Outcome::OutOfTime { complaint, .. } => Some(complaint.clone()),
                _ => None,
            },
            plies: moves.len(),
            last_move: moves.last().map(|&last| rules::uci(last).to_string()),
            movetext: arena::movetext(&played.game, &played.thoughts, played.result()),
            labels: played.labels,
        }
    }
}

impl From<ArenaError> for PyErr {
    fn from(error: ArenaError) -> Self {
        match error {
            ArenaError::Engine(fault) => fault.into(),
            ArenaError::Network(error) => error.into(),
        }
    }
}

#[pyclass(frozen, module = "engine._native.arena")]
struct Tournament(Mutex<arena::Tournament>);

impl Tournament {
    fn lock(&self) -> MutexGuard<'_, arena::Tournament> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Tournament {
    #[new]
    fn new(
        sides: (Side<'_>, Side<'_>),
        fixtures: Vec<(PyRef<'_, PyGame>, bool, u64)>,
        max_plies: usize,
        max_width: usize,
        time_limits: [Option<TimeLimit>; 2],
        adjudication: Option<Adjudication>,
    ) -> Self {
        let fixtures = fixtures
            .into_iter()
            .map(|(opening, first_is_white, seed)| Fixture {
                opening: opening.0.clone(),
                white: usize::from(!first_is_white),
                seed,
            })
            .collect();
        let terms = Terms {
            time_limits,
            adjudication,
            contestants: [sides.0.into(), sides.1.into()],
            max_plies,
            max_width,
        };
        Self(Mutex::new(arena::Tournament::new(terms, fixtures)))
    }

    fn place(&self, threads: usize, width: usize) {
        self.lock().place(threads, width);
    }

    fn next(&self, py: Python<'_>, patience: Duration) -> PyResult<Option<Played>> {
        let report = py.detach(|| self.lock().next(patience));
        Ok(report.transpose()?.map(Played::from))
    }

    fn stop(&self, py: Python<'_>) {
        py.detach(|| self.lock().stop());
    }

    #[getter]
    fn running(&self) -> bool {
        self.lock().is_running()
    }

    #[getter]
    fn started(&self) -> usize {
        self.lock().progress().started.load(Relaxed)
    }

    #[getter]
    fn finished(&self) -> usize {
        self.lock().progress().finished.load(Relaxed)
    }

    #[getter]
    fn moves(&self) -> [u64; 2] {
        let tournament = self.lock();
        let moves = &tournament.progress().moves;
        moves.each_ref().map(|count| count.load(Relaxed))
    }

    #[getter]
    fn simulations(&self) -> [u64; 2] {
        let tournament = self.lock();
        let simulations = &tournament.progress().simulations;
        simulations.each_ref().map(|count| count.load(Relaxed))
    }
}

#[pyfunction]
fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Outside>()?;
    module.add_class::<Labeller>()?;
    module.add_class::<Played>()?;
    module.add_class::<Tournament>()?;
    module.add_function(wrap_pyfunction!(usable_cores, module)?)
}
