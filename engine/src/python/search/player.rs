//! `Player`, `Search` and `Searcher`. Whatever takes time runs with the GIL released.

use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::rules::texts;
use super::{PyEvaluator, PyGame, forward};
use crate::eval::AnyNetwork;
use crate::rules::{Clock, parse_move, uci};
use crate::search::{self, Limits, Player, Score, Search, Searcher};

#[pyclass(name = "Player", module = "engine._native.search", frozen)]
pub(crate) struct PyPlayer(pub Player);

#[pymethods]
impl PyPlayer {
    #[new]
    fn new(network: Bound<'_, PyAny>, settings: &Bound<'_, PyAny>) -> PyResult<Self> {
        let movetime: Option<u64> = settings.getattr("movetime")?.extract()?;
        let sims: u64 = settings.getattr("sims")?.extract()?;
        Ok(Self(Player {
            network: if network.is_callable() {
                forward::batched(network.unbind())
            } else {
                AnyNetwork::Direct(network.cast::<PyEvaluator>()?.get().0.clone())
            },
            params: settings.extract()?,
            limits: Limits {
                simulations: movetime.is_none().then_some(sims),
                time: movetime.map(Duration::from_millis),
                ..Limits::default()
            },
        }))
    }

    #[getter]
    fn batched(&self) -> bool {
        self.0.is_batched()
    }

    #[pyo3(signature = (seed=0))]
    fn search(&self, seed: u64) -> PySearch {
        PySearch(self.0.search(seed))
    }

    #[pyo3(signature = (games=1))]
    fn searcher(&self, py: Python<'_>, games: usize) -> PyResult<PySearcher> {
        Ok(PySearcher(py.detach(|| self.0.searcher(games))?))
    }
}

#[pyclass(name = "Search", module = "engine._native.search")]
pub(super) struct PySearch(Search);

#[pymethods]
impl PySearch {
    fn begin(&mut self, py: Python<'_>, game: &PyGame) {
        py.detach(|| self.0.begin(&game.0));
    }

    #[pyo3(signature = (game, *, sims=None, seconds=None, clock=None, only=Vec::new(), lines=1))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn begin_with(
        &mut self,
        py: Python<'_>,
        game: &PyGame,
        sims: Option<u64>,
        seconds: Option<f64>,
        clock: Option<(Duration, Duration, Option<u32>)>,
        only: Vec<String>,
        lines: usize,
    ) -> PyResult<()> {
        let time = seconds.map(Duration::try_from_secs_f64).transpose();
        let limits = Limits {
            simulations: sims,
            time: time.map_err(|error| PyValueError::new_err(error.to_string()))?,
            clock: clock.map(|(left, increment, moves_to_go)| Clock {
                left,
                increment,
                moves_to_go,
            }),
            lines,
        };
        let only = only.iter().map(|text| parse_move(game.0.position(), text));
        let only = only.collect::<Result<Vec<_>, _>>()?;
        py.detach(|| self.0.begin_with(&game.0, limits, &only));
        Ok(())
    }

    #[getter]
    fn done(&self) -> bool {
        self.0.is_done()
    }

    #[getter]
    fn simulations(&self) -> u64 {
        self.0.simulations()
    }

    #[getter]
    fn depth(&self) -> u32 {
        self.0.depth()
    }

    #[getter]
    fn tree_bytes(&self) -> usize {
        self.0.tree_bytes()
    }

    #[getter]
    fn fullness(&self) -> f64 {
        self.0.fullness()
    }

    #[pyo3(signature = (count=usize::MAX))]
    fn lines(&self, count: usize) -> Vec<PyLine> {
        let lines = self.0.lines(count).into_iter().map(|line| {
            let (value, mate) = match line.score {
                Score::Value(value) => (value, None),
                Score::Mate(moves) => (moves.signum() as f32, Some(moves)),
            };
            PyLine {
                moves: texts(&line.moves),
                visits: line.visits,
                value,
                centipawns: search::centipawns(value),
                mate,
                certain: line.certain,
            }
        });
        lines.collect()
    }

    fn choose(&mut self) -> Option<String> {
        self.0.choose().map(|m| uci(m).to_string())
    }
}

#[pyclass(name = "Line", module = "engine._native.search", frozen, get_all)]
pub(super) struct PyLine {
    moves: Vec<String>,
    visits: u32,
    value: f32,
    centipawns: i32,
    mate: Option<i32>,
    certain: bool,
}

#[pyclass(name = "Searcher", module = "engine._native.search")]
pub(super) struct PySearcher(Searcher);

#[pymethods]
impl PySearcher {
    fn step(&mut self, py: Python<'_>, mut searches: Vec<PyRefMut<'_, PySearch>>) -> PyResult<()> {
        let mut searches: Vec<&mut Search> = searches.iter_mut().map(|s| &mut s.0).collect();
        Ok(py.detach(|| self.0.step(&mut searches))?)
    }

    fn run(&mut self, py: Python<'_>, mut searches: Vec<PyRefMut<'_, PySearch>>) -> PyResult<()> {
        let mut searches: Vec<&mut Search> = searches.iter_mut().map(|s| &mut s.0).collect();
        while !searches.iter().all(|search| search.is_done()) {
            py.detach(|| self.0.step(&mut searches))?;
            py.check_signals()?;
        }
        Ok(())
    }
}
