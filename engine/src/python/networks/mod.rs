//! The Python face of the encodings and of the sparse networks.

mod encoding;
mod kernels;
mod sparse;

use pyo3::prelude::*;

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    encoding::register(module)?;
    kernels::register(module)?;
    sparse::register(module)
}
