//! A network that runs wholly in Rust.

use std::sync::Arc;

use pyo3::prelude::*;

use super::PyGame;
use crate::eval::{Evaluator, Material, Random};

#[pyclass(name = "Evaluator", module = "engine._native.search", frozen)]
pub(crate) struct PyEvaluator(pub Arc<dyn Evaluator>);

#[pymethods]
impl PyEvaluator {
    #[staticmethod]
    fn material() -> Self {
        Self(Arc::new(Material))
    }

    #[staticmethod]
    fn random() -> Self {
        Self(Arc::new(Random))
    }

    fn value(&self, game: &PyGame) -> f32 {
        self.0.value(game.0.position())
    }
}
