//! Asking an engine what it is, and what driving it costs.

use std::collections::BTreeMap;
use std::time::Duration;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use shakmaty::{Chess, Position};

use crate::client::{self, Engine, Fault, Limits, OptionKind};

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

#[pyclass(frozen, get_all, module = "engine._native.data")]
#[derive(Clone)]
struct EngineOption {
    kind: &'static str,
    default: Option<String>,
    min: Option<i64>,
    max: Option<i64>,
    choices: Vec<String>,
}

impl From<&client::EngineOption> for EngineOption {
    fn from(option: &client::EngineOption) -> Self {
        let (kind, range, choices) = match &option.kind {
            OptionKind::Check => ("check", None, vec![]),
            OptionKind::Spin { min, max } => ("spin", Some((*min, *max)), vec![]),
            OptionKind::Combo(choices) => ("combo", None, choices.clone()),
            OptionKind::Button => ("button", None, vec![]),
            OptionKind::Text => ("string", None, vec![]),
        };
        let (min, max) = range.unzip();
        EngineOption {
            kind,
            default: option.default.clone(),
            min,
            max,
            choices,
        }
    }
}

#[pyclass(frozen, get_all, module = "engine._native.data")]
struct EngineInfo {
    name: String,
    options: BTreeMap<String, EngineOption>,
}

pub(super) fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}

#[pyfunction]
#[pyo3(signature = (command, timeout = 10.0))]
fn probe_engine(py: Python<'_>, command: Vec<String>, timeout: f64) -> PyResult<EngineInfo> {
    py.detach(|| {
        let engine = Engine::start(&command, duration(timeout))?;
        let options = engine.options().iter();
        Ok(EngineInfo {
            name: engine.name().to_owned(),
            options: options.map(|o| (o.name.clone(), o.into())).collect(),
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
    let limits = Limits {
        depth: Some(depth),
        ..Limits::default()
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
    module.add_class::<EngineOption>()?;
    module.add_class::<EngineInfo>()?;
    module.add_function(wrap_pyfunction!(probe_engine, module)?)?;
    module.add_function(wrap_pyfunction!(client_overhead, module)?)
}
