//! The Python face of the rules and the search.

mod forward;
mod peer;
mod player;
mod rules;

use std::sync::Arc;

use pyo3::prelude::*;

use crate::eval::{Evaluator, Material, Random};
pub(crate) use player::PyPlayer;
pub(crate) use rules::PyGame;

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

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyGame>()?;
    module.add_class::<PyEvaluator>()?;
    module.add_class::<PyPlayer>()?;
    module.add_class::<peer::Peer>()?;
    module.add_class::<player::PySearch>()?;
    module.add_class::<player::PySearcher>()?;
    module.add_class::<player::PyLine>()
}
