"""Checking that a study can run here, and opening the cache that its cells go through."""

from delegate.research.design.registration import Design
from delegate.research.execution.cache import StepCache
from delegate.research.execution.cells import metrics_by_node
from delegate.research.execution.versions import Versions, versions_now
from delegate.research.planning.draft import Draft
from delegate.research.planning.graph import StepGraph
from delegate.research.sources.scope import CodeScope
from delegate.runtime.changes import changed_keys
from delegate.runtime.errors import InputError
from delegate.runtime.templates import listed


def ready_versions(draft: Draft, graph: StepGraph) -> Versions:
    for node in graph:
        try:
            node.step.require_ready()
        except InputError as error:
            raise InputError(f"{graph.place(node.arm, node.name)}: {error}") from error
    return versions_now(scope_of(draft), graph)


def cache_for(draft: Draft, graph: StepGraph, versions: Versions) -> StepCache:
    return open_cache(draft.study, draft.design, graph, versions)


def open_cache(study: str, design: Design, graph: StepGraph, versions: Versions) -> StepCache:
    def confirm() -> None:
        now = versions_now(CodeScope(study, design.code), graph)
        if changed := now.changed_tools(versions.recorded_tools):
            raise InputError(
                f"{listed(changed)} changed while {study} ran, so the last step is not "
                "kept. Restore that and run the study again to continue, or use --amend."
            )
        if changed := changed_keys(versions.files, now.files):
            raise InputError(
                f"The code changed while {study} ran, in {listed(changed)}, so the last step "
                "is not kept. Restore that and run the study again to continue. If those files "
                f"are not its code, list what is under `code` in {graph.source}, and use --amend."
            )

    needed = metrics_by_node(design, graph)
    return StepCache(graph.site, graph.site.store(), study, versions, needed, confirm=confirm)


def scope_of(draft: Draft) -> CodeScope:
    return CodeScope(draft.study, draft.design.code)
