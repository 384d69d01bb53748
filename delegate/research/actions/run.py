"""Taking a study from its definition to committed records, from wherever it was left."""

from dataclasses import dataclass, replace

from delegate.research.actions.register import (
    changes_since,
    commit_results,
    read_study,
    register,
    valid_study,
)
from delegate.research.checkout import Checkout
from delegate.research.design.registration import Registration, differences
from delegate.research.evidence.records import append_record
from delegate.research.evidence.study import Study, StudyRun
from delegate.research.execution.cache import StepCache
from delegate.research.execution.cells import metrics_by_node, run_cells
from delegate.research.execution.cluster import ClusterCells, open_cluster
from delegate.research.execution.versions import Versions, drift, pin, versions_now
from delegate.research.forecasting.forecast import Forecast, forecast, room_needed
from delegate.research.layout import RECORDS
from delegate.research.planning.draft import Draft, load_draft
from delegate.research.planning.graph import StepGraph
from delegate.research.planning.site import Site
from delegate.research.sources.code import CodeScope, changed_paths
from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.output import note
from delegate.runtime.templates import listed


@dataclass(frozen=True)
class Registered:
    study: Study
    created: bool


def check_study(checkout: Checkout, study: str) -> Forecast:
    """What would stop the run here is only a warning: it may be meant for another machine."""
    draft, warnings = load_draft(checkout, study), []
    if draft.definition.pilot:
        draft.pilot_graph()  # Making it checks its settings.
    for latest in read_study(checkout, study).registrations[-1:]:
        if changes := changes_since(latest, draft):
            warnings.append(f"It has changed since registration: {'; '.join(changes)}")
        elif fault := _why_not_as_registered(latest, draft):
            warnings.append(f"It cannot run as it was registered. {fault}")
        else:
            registered = _registered_graph(latest, draft)
            if newer := list(differences(registered.filled(), draft.graph.filled(), "arms")):
                warnings.append(
                    "Defaults have changed since registration. The study keeps the values that it "
                    f"was registered with: {'; '.join(newer)}"
                )
            draft = replace(draft, graph=registered)
    try:
        cache = cache_for(draft, draft.graph, ready_versions(draft, draft.graph))
    except SetupError as error:
        cache = None
        warnings.insert(0, f"It cannot run here. {error}")
    if draft.definition.not_run:
        warnings.append(f"It is marked as not run: {draft.definition.not_run}")
    foreseen = forecast(draft, cache)
    return replace(foreseen, warnings=foreseen.warnings + warnings)


def register_study(
    checkout: Checkout, study: str, reason: str | None = None, site: Site | None = None
) -> Registered:
    draft = load_draft(checkout, study, site)
    with checkout.holding(study):
        before = valid_study(checkout, study)
        after = _register(checkout, before, draft, reason)
    return Registered(after, len(after.registrations) > len(before.registrations))


def run_study(
    checkout: Checkout,
    study: str,
    reason: str | None = None,
    replicate: bool = False,
    cluster: str | None = None,
    site: Site | None = None,
) -> StudyRun:
    """Register if need be, run the cells that have no result, and commit."""
    draft = load_draft(checkout, study, site)
    if draft.definition.not_run:
        raise InputError(
            f"{draft.graph.source} is marked as not run: {draft.definition.not_run} "
            "To run it, remove `not_run`, which is no amendment."
        )
    with checkout.holding(study), open_cluster(cluster, checkout, draft.graph) as nodes:
        found = valid_study(checkout, study)
        if not found.registrations:
            if replicate:
                raise InputError(f"{study} has not been run. Run it without --replicate.")
            # A registration counts as an attempt, so first see that this machine can make one.
            ready_versions(draft, draft.graph)
        found = _register(checkout, found, draft, reason)
        run = _next_run(found, replicate)
        if run.missing:
            _carry_out(checkout, draft, found, run, nodes)
            found = valid_study(checkout, study)
        commit_results(checkout, found)
    return found.run(run.registration, run.number)


def ready_versions(draft: Draft, graph: StepGraph) -> Versions:
    for node in graph:
        try:
            node.step.require_ready()
        except InputError as error:
            raise InputError(f"{graph.place(node.arm, node.name)}: {error}") from error
    return versions_now(_scope(draft), graph)


def cache_for(draft: Draft, graph: StepGraph, versions: Versions, pilot: bool = False) -> StepCache:
    def confirm() -> None:
        now = versions_now(_scope(draft), graph)
        if changed := now.changed_tools(versions.recorded_tools):
            raise InputError(
                f"{listed(changed)} changed while {draft.study} ran, so the last step is not "
                "kept. Restore that and run the study again to continue, or use --amend."
            )
        if changed := changed_paths(versions.files, now.files):
            raise InputError(
                f"The code changed while {draft.study} ran, in {listed(changed)}, so the last step "
                "is not kept. Restore that and run the study again to continue. If those files "
                f"are not its code, list what is under `code` in {graph.source}, and use --amend."
            )

    needed = metrics_by_node(draft.design, graph)
    return StepCache(graph.site, graph.site.store(), draft.study, versions, needed, pilot, confirm)


def _scope(draft: Draft) -> CodeScope:
    return CodeScope(draft.study, draft.design.code)


def _register(checkout: Checkout, found: Study, draft: Draft, reason: str | None) -> Study:
    drifted = False
    if reason and found.registrations:
        versions = versions_now(_scope(draft), draft.graph)
        last = found.runs_of(found.registrations[-1])[-1]
        drifted = drift(draft.graph.site.store(), last, versions) is not None
        drifted = drifted or _why_not_as_registered(last.registration, draft) is not None
    return register(checkout, found, draft, reason, drifted)


def _next_run(found: Study, replicate: bool) -> StudyRun:
    runs = found.runs_of(found.registrations[-1])
    if not replicate:
        return runs[0]
    if runs[0].missing:
        raise InputError(f"{found.id} is not finished. Run it without --replicate first.")
    return runs[-1] if runs[-1].missing else found.run(runs[-1].registration, runs[-1].number + 1)


def _registered_graph(registration: Registration, draft: Draft) -> StepGraph:
    arms = registration.design.arms
    graph = StepGraph(arms, draft.graph.site, draft.graph.source, is_registered=True)
    inputs = {text: existing.identity for text, existing in graph.existing.items()}
    if changed := changed_paths(registration.design.inputs, inputs):
        raise InputError(f"{listed(changed)} changed after registration. Restore that, or --amend.")
    for node in graph:
        for key, value in arms[node.arm][node.name].items():
            if not _agrees(value, node.table.get(key)):
                raise InputError(
                    f"{graph.place(node.arm, node.name)}: {key}: {value!r} is registered, and this "
                    f"code would run {node.table.get(key)!r}. Restore the code, or use --amend."
                )
    return graph


def _agrees(registered: object, now: object) -> bool:
    """What a registration leaves open, or lacks, is no disagreement."""
    if isinstance(registered, dict) and isinstance(now, dict):
        return all(_agrees(value, now.get(key)) for key, value in registered.items())
    return registered is None or registered == now


def _why_not_as_registered(registration: Registration, draft: Draft) -> InputError | None:
    try:
        _registered_graph(registration, draft)
    except InputError as error:
        return error
    return None


def _carry_out(
    checkout: Checkout, draft: Draft, found: Study, run: StudyRun, nodes: ClusterCells | None
) -> None:
    registration, folder, store = (
        run.registration,
        checkout.folder(found.id),
        draft.graph.site.store(),
    )
    graph = _registered_graph(registration, draft)
    versions = ready_versions(draft, graph)
    if change := drift(store, run, versions):
        raise InputError(
            f"Study {found.id} stays on the code that it started with, and since then {change}. "
            "To continue it, restore that, here or in a worktree. To start again on this code, "
            "pass --amend REASON: the steps that the change does not touch are kept."
        )
    if run.number > 1 and (change := drift(store, found.run(registration, 1), versions)):
        note(f"Since the first run {change}. The replication's records will show it.")
    cache = cache_for(draft, graph, versions)
    seeds = list(dict.fromkeys(seed for _, seed in run.missing))
    store.require_room(room_needed(graph, cache, seeds), f"study {found.id}")
    pin(store, run, versions)
    for record in run_cells(
        graph, cache, run.missing, registration.hash, run.number, folder, nodes
    ):
        append_record(folder / RECORDS, record)
