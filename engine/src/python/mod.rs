//! `engine._native`: one submodule per area, each typed in `engine/_native/AREA.pyi`.

use pyo3::prelude::*;

pub(crate) mod arena;
pub(crate) mod data;
pub(crate) mod networks;
pub(crate) mod search;

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

#[pymodule]
fn _native(root: &Bound<'_, PyModule>) -> PyResult<()> {
    let areas: [(&str, Register); 4] = [
        ("arena", arena::register),
        ("data", data::register),
        ("networks", networks::register),
        ("search", search::register),
    ];
    let modules = root.py().import("sys")?.getattr("modules")?;
    for (name, register) in areas {
        let path = format!("engine._native.{name}");
        let area = PyModule::new(root.py(), &path)?;
        register(&area)?;
        root.add(name, &area)?;
        // An extension is not a package, so `import engine._native.search` needs this entry.
        modules.set_item(path, area)?;
    }
    root.add("SOURCES", env!("ENGINE_SOURCES"))
}
