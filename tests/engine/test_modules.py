"""The Rust modules import one way, as import-linter makes the Python ones."""

import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import engine

SOURCES = Path(engine.__file__).parent / "src"
PATH = re.compile(r"\b((?:\w+::)+)(\w+|\{[^}]*\})")
EXPORT = re.compile(r"^pub(?:\(\w+\))? use [^;]*;", re.MULTILINE)


def code_of(file):
    """Without its comments and its tests."""
    return re.sub(r"//.*", "", file.read_text().partition("#[cfg(test)]\nmod tests {")[0])


def paths_in(code):
    for prefix, ends in PATH.findall(code):
        for end in re.findall(r"[\w:]+", ends):
            yield (prefix + end).split("::")


def imports(sources):
    """For each module, the others that define what it names. A re-export only forwards."""
    code = {
        tuple(
            p for p in file.relative_to(sources).with_suffix("").parts if p not in ("mod", "lib")
        ): code_of(file)
        for file in sources.rglob("*.rs")
        if file.stem != "tests"
    }

    def definer(module, path):
        for word in path:
            exports = paths_in("".join(EXPORT.findall(code[module])))
            if word in ("crate", "super"):
                module = () if word == "crate" else module[:-1]
            elif (*module, word) in code:
                module = (*module, word)
            elif export := next((each for each in exports if each[-1] == word), None):
                return definer(module, export)
            else:
                break
        return module

    return {
        module: {definer(module, path) for path in paths_in(EXPORT.sub("", text))} - {module}
        for module, text in code.items()
    }


def test_no_rust_module_imports_one_that_imports_it():
    graph = imports(SOURCES)
    assert ("client", "fault") in graph["arena", "seat"]
    TopologicalSorter(graph).prepare()


def test_nor_does_a_folder():
    folders = {}
    for module, imported in imports(SOURCES).items():
        folders.setdefault(module[:1], set()).update(
            {other[:1] for other in imported} - {module[:1]}
        )
    TopologicalSorter(folders).prepare()


def test_a_circle_through_a_re_export_is_found(tmp_path):
    (tmp_path / "lib.rs").write_text("mod a;\nmod b;\npub use a::{A, Other};\n")
    (tmp_path / "a.rs").write_text("use crate::b::B;\n")
    (tmp_path / "b.rs").write_text("use super::{A};\n")
    with pytest.raises(CycleError):
        TopologicalSorter(imports(tmp_path)).prepare()
