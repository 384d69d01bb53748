//! The Python face of the UCI client and of datasets.

use pyo3::prelude::*;

mod client;
mod reading;
mod writing;

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    client::register(module)?;
    reading::register(module)?;
    writing::register(module)
}
