"""What import-linter's layers leave open: circles within a layer, and names with two meanings."""

from graphlib import TopologicalSorter

import grimp

PACKAGES = ("delegate", "training", "engine")


def test_no_import_leads_in_a_circle():
    """Imports inside functions count, and so do those for type checking."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}

    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100
