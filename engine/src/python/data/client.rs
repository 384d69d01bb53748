//! Asking an engine what it is, and what driving it costs.

use std::collections::BTreeMap;
use std::time::Duration;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use shakmaty::{Chess, Position};

use crate::client::{Engine, EngineOption, Fault, GoLimits, OptionKind, setoption};
use crate::data::record::centipawns;
use crate::rules;

pyo3::import_exception!(delegate.runtime.errors, EngineError);
pyo3::import_exception!(delegate.runtime.errors, InputError);
pyo3::import_exception!(delegate.runtime.errors, SetupError);

const PATIENCE: Duration = Duration::from_secs(60);

impl From<Fault> for PyErr {
    fn from(fault: Fault) -> PyErr {
        match fault {
            Fault::Launch(text) => SetupError::new_err(text),
            Fault::BadOption(text) => InputError::new_err(text),
            Fault::Crashed(text) | Fault::Hung(text) | Fault::IllegalMove(text) => {
                EngineError::new_err(text)
            }
            Fault::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

#[pyclass(frozen, module = "engine._native.data")]
struct EngineInfo {
    #[pyo3(get)]
    name: String,
    options: Vec<EngineOption>,
}

#[pymethods]
impl EngineInfo {
    fn range_of(&self, name: &str) -> Option<(i64, i64)> {
        match self.options.iter().find(|option| option.name == name)?.kind {
            OptionKind::Spin { min, max } => Some((min, max)),
            _ => None,
        }
    }

    fn require_options(&self, values: BTreeMap<String, String>) -> PyResult<()> {
        for (name, value) in &values {
            setoption(&self.name, &self.options, name, value)?;
        }
        Ok(())
    }
}

pub(super) fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}

#[pyfunction]
#[pyo3(signature = (command, timeout = 10.0))]
fn probe_engine(py: Python<'_>, command: Vec<String>, timeout: f64) -> PyResult<EngineInfo> {
    py.detach(|| {
        let engine = Engine::start(&command, duration(timeout))?;
        Ok(EngineInfo {
            name: engine.name().to_owned(),
            options: engine.options().to_vec(),
        })
    })
}

#[pyfunction]
#[pyo3(signature = (command, positions = 2000, depth = 4, lines = 8))]
fn client_overhead(
    py: Python<'_>,
    command: Vec<String>,
    positions: usize,
    depth: u32,
    lines: usize,
) -> PyResult<f64> {
    const PLIES: usize = 120;
    let mut engine = py.detach(|| Engine::start(&command, PATIENCE))?;
    engine.set("MultiPV", &lines.to_string())?;
    let limits = GoLimits {
        depth: Some(depth),
        ..GoLimits::default()
    };
    let (mut position, mut moves) = (Chess::new(), Vec::new());
    let began = thread_time();
    for _ in 0..positions {
        py.check_signals()?;
        let reply = py.detach(|| engine.go(&Chess::new(), &moves, &limits, PATIENCE))?;
        position.play_unchecked(reply.best);
        moves.push(reply.best);
        if moves.len() == PLIES || position.is_game_over() {
            (position, moves) = (Chess::new(), Vec::new());
        }
    }
    Ok((thread_time() - began) / positions as f64)
}

#[pyfunction]
fn best_scores(
    py: Python<'_>,
    command: Vec<String>,
    options: Vec<(String, String)>,
    fens: Vec<String>,
    depth: u32,
) -> PyResult<Vec<i16>> {
    let mut engine = py.detach(|| Engine::start(&command, PATIENCE))?;
    for (name, value) in options {
        engine.set(&name, &value)?;
    }
    let limits = GoLimits {
        depth: Some(depth),
        ..GoLimits::default()
    };
    let score = |fen: &String| {
        py.check_signals()?;
        let position = rules::parse_fen(fen)?;
        let reply = py.detach(|| engine.go(&position, &[], &limits, PATIENCE))?;
        Ok(reply.summary.score.map_or(0, centipawns))
    };
    fens.iter().map(score).collect()
}

/// The CPU seconds that this thread has used, in the kernel too.
fn thread_time() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<EngineInfo>()?;
    module.add_function(wrap_pyfunction!(best_scores, module)?)?;
    module.add_function(wrap_pyfunction!(probe_engine, module)?)?;
    module.add_function(wrap_pyfunction!(client_overhead, module)?)
}
