//! The Python face of the UCI client and of datasets.

use pyo3::prelude::*;

mod client;

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    client::register(module)
}
