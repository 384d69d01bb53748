//! An outside engine, timed beside ours by the benchmark.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;

use super::PyGame;
use crate::client::{Engine, Fault, GoLimits};

const PATIENCE: Duration = Duration::from_secs(20);

#[pyclass(module = "engine._native.search", frozen)]
pub(super) struct Peer {
    engine: Mutex<Engine>,
    #[pyo3(get)]
    name: String,
}

#[pymethods]
impl Peer {
    #[new]
    fn new(py: Python<'_>, path: String, options: BTreeMap<String, String>) -> PyResult<Self> {
        py.detach(|| {
            let mut engine = Engine::start(&[path], PATIENCE)?;
            for (name, value) in &options {
                if engine.option(name).is_some() {
                    engine.set(name, value)?;
                }
            }
            Ok(Self {
                name: engine.name().to_owned(),
                engine: Mutex::new(engine),
            })
        })
    }

    fn search(&self, py: Python<'_>, game: &PyGame, nodes: u64) -> PyResult<(u64, f64)> {
        let limits = GoLimits {
            nodes: Some(nodes),
            ..GoLimits::default()
        };
        let reply = py.detach(|| -> Result<_, Fault> {
            let mut engine = self.engine.lock().unwrap_or_else(PoisonError::into_inner);
            engine.new_game()?;
            engine.go(game.0.start(), game.0.moves(), &limits, PATIENCE)
        })?;
        let searched = Some(reply.summary.nodes)
            .filter(|&n| n > 0)
            .unwrap_or(nodes);
        Ok((searched, reply.elapsed.as_secs_f64()))
    }
}
