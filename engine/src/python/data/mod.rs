//! The Python face of the UCI client and of datasets.

use pyo3::prelude::*;

mod client;
mod files;
mod reading;
mod writing;

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    client::register(module)?;
    files::register(module)?;
    reading::register(module)?;
    writing::register(module)
}
