"""What import-linter's layers leave open: circles within a layer, and names with two meanings."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parent.parent
PACKAGES = ("delegate", "training", "engine")


def test_no_import_leads_in_a_circle():
    """Imports inside functions count, and so do those for type checking."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}

    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def type_named_by(statement):
    if isinstance(statement, ast.ClassDef):
        return statement.name
    name = getattr(statement.targets[0], "id", "") if isinstance(statement, ast.Assign) else ""
    return name if re.fullmatch("([A-Z][a-z]+)+", name) else None


def test_no_two_types_share_a_name():
    files = (each for top in PACKAGES for each in (ROOT / top).rglob("*.py"))
    statements = (each for file in files for each in ast.parse(file.read_text()).body)
    rust = "".join(file.read_text() for file in (ROOT / "engine/src").rglob("*.rs"))

    for names in (
        map(type_named_by, statements),
        re.findall(r"(?m)^pub (?:struct|enum) (\w+)", rust),
    ):
        counts = Counter(filter(None, names))
        assert len(counts) > 50
        assert [name for name, count in counts.items() if count > 1] == []
