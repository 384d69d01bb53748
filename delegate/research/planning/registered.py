"""The steps of a study as it was registered, whatever today's defaults are."""

from delegate.research.design.registration import Registration
from delegate.research.planning.draft import Draft
from delegate.research.planning.graph import StepGraph
from delegate.runtime.changes import changed_keys
from delegate.runtime.errors import InputError
from delegate.runtime.templates import listed


def registered_graph(registration: Registration, draft: Draft) -> StepGraph:
    arms = registration.design.arms
    graph = StepGraph(
        arms, draft.graph.site, draft.graph.source, draft.graph.commits, is_registered=True
    )
    if changed := changed_keys(registration.design.inputs, graph.input_hashes):
        raise InputError(f"{listed(changed)} changed after registration. Restore that, or --amend.")
    for node in graph:
        for key, value in arms[node.arm][node.name].items():
            if not _agrees(value, node.table.get(key)):
                raise InputError(
                    f"{graph.place(node.arm, node.name)}: {key}: {value!r} is registered, and this "
                    f"code would run {node.table.get(key)!r}. Restore the code, or use --amend."
                )
    return graph


def why_not_as_registered(registration: Registration, draft: Draft) -> InputError | None:
    try:
        registered_graph(registration, draft)
    except InputError as error:
        return error
    return None


def _agrees(registered: object, now: object) -> bool:
    """A setting that is null in the registration, or absent from it, may have any value."""
    if isinstance(registered, dict) and isinstance(now, dict):
        return all(_agrees(value, now.get(key)) for key, value in registered.items())
    return registered is None or registered == now
