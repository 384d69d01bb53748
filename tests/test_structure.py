"""What import-linter's layers leave open: circles within a layer, and names with two meanings."""

import ast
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


def test_no_two_classes_share_a_name():
    files = (each for top in PACKAGES for each in (ROOT / top).rglob("*.py"))
    statements = (each for file in files for each in ast.parse(file.read_text()).body)
    names = Counter(each.name for each in statements if isinstance(each, ast.ClassDef))

    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
