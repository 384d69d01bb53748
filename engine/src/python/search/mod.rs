//! The Python face of the rules and the search.

mod evaluator;
mod forward;
mod peer;
mod player;
mod rules;

use pyo3::prelude::*;

use crate::search::{QUICK_MATE, SIMULATIONS_AT_DEPTH_ZERO};
pub(crate) use evaluator::PyEvaluator;
pub(crate) use player::PyPlayer;
pub(crate) use rules::PyGame;

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyGame>()?;
    module.add_class::<PyEvaluator>()?;
    module.add_class::<PyPlayer>()?;
    module.add_class::<peer::Peer>()?;
    module.add_class::<player::PySearch>()?;
    module.add_class::<player::PySearcher>()?;
    module.add_class::<player::PyLine>()?;
    module.add("QUICK_MATE", QUICK_MATE)?;
    module.add("SIMS_AT_DEPTH_ZERO", SIMULATIONS_AT_DEPTH_ZERO)
}
