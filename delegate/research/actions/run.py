"""Taking a study from its definition to committed records, from wherever it was left."""

from contextlib import closing
from dataclasses import dataclass, replace

from delegate.research.actions.register import (
    changes_since,
    commit_results,
    register,
    valid_study,
)
from delegate.research.checkout import Checkout
from delegate.research.evidence.records import append_record
from delegate.research.evidence.study import Study, StudyRun
from delegate.research.execution.cells import run_cells
from delegate.research.execution.cluster import ClusterCells, open_cluster
from delegate.research.execution.jobs import side_by_side
from delegate.research.execution.readiness import cache_for, ready_versions, scope_of
from delegate.research.execution.versions import drift, pin, versions_now
from delegate.research.forecasting.forecast import room_needed
from delegate.research.layout import RECORDS
from delegate.research.planning.draft import Draft, load_draft
from delegate.research.planning.registered import registered_graph, why_not_as_registered
from delegate.research.site import Site
from delegate.runtime.errors import InputError
from delegate.runtime.output import note


@dataclass(frozen=True)
class Registered:
    study: Study
    created: bool


def register_study(
    checkout: Checkout, study: str, reason: str | None = None, site: Site | None = None
) -> Registered:
    draft = load_draft(checkout, study, site, amending=bool(reason))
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
    jobs: int = 1,
    fresh: bool = False,
) -> StudyRun:
    """Register if need be, run the cells that have no result, and commit.

    `fresh` runs every step again, whatever the store and the records hold.
    """
    draft = load_draft(checkout, study, site, amending=bool(reason))
    if draft.definition.not_run:
        raise InputError(
            f"{draft.graph.source} is marked as not run: {draft.definition.not_run} "
            "To run it, remove `not_run`, which is no amendment."
        )
    with checkout.holding(study), open_cluster(cluster, checkout, draft.graph) as nodes:
        found = valid_study(checkout, study)
        if replicate and not found.registrations:
            raise InputError(f"{study} has not been run. Run it without --replicate.")
        if fresh or not found.registrations or changes_since(found.registrations[-1], draft):
            # A registration cannot be taken back, so first check that the study can run here.
            ready_versions(draft, draft.graph)
        found = _register(checkout, found, draft, reason, fresh)
        run = _next_run(found, replicate)
        if run.missing:
            _run_missing_cells(checkout, draft, found, run, nodes, jobs)
            found = valid_study(checkout, study)
        commit_results(checkout, found)
    return found.run(run.registration, run.number)


def _register(
    checkout: Checkout, found: Study, draft: Draft, reason: str | None, fresh: bool = False
) -> Study:
    drifted = False
    if (reason or fresh) and found.registrations:
        versions = versions_now(scope_of(draft), draft.graph)
        last = found.runs_of(found.registrations[-1])[-1]
        drifted = drift(draft.graph.site.store(), last, versions) is not None
        drifted = drifted or why_not_as_registered(last.registration, draft) is not None
        was_interrupted = last.registration.is_fresh and last.number == 1 and bool(last.missing)
        if was_interrupted and not drifted and not changes_since(last.registration, draft):
            fresh = False  # The same command again continues it.
    return register(checkout, found, draft, reason, drifted, fresh)


def _next_run(found: Study, replicate: bool) -> StudyRun:
    runs = found.runs_of(found.registrations[-1])
    if not replicate:
        return runs[0]
    if runs[0].missing:
        raise InputError(f"{found.id} is not finished. Run it without --replicate first.")
    return runs[-1] if runs[-1].missing else found.run(runs[-1].registration, runs[-1].number + 1)


def _run_missing_cells(
    checkout: Checkout,
    draft: Draft,
    found: Study,
    run: StudyRun,
    nodes: ClusterCells | None,
    jobs: int,
) -> None:
    registration, folder = run.registration, checkout.folder(found.id)
    store = draft.graph.site.store()
    graph = registered_graph(registration, draft)
    versions = ready_versions(draft, graph)
    if change := drift(store, run, versions):
        raise InputError(
            f"Study {found.id} stays on the code that it started with, and since then {change}. "
            "To continue it, restore that, here or in a worktree. To start again on this code, "
            "pass --amend REASON: the steps that the change does not touch are kept."
        )
    if run.number > 1 and (change := drift(store, found.run(registration, 1), versions)):
        note(f"Since the first run {change}. The replication's records will show it.")
    cache = replace(cache_for(draft, graph, versions), fresh_since=registration.fresh_since)
    seeds = list(dict.fromkeys(seed for _, seed in run.missing))
    store.require_room(room_needed(graph, cache, seeds), f"study {found.id}")
    pin(store, run, versions)
    pool = nodes or side_by_side(registration.design, graph, jobs)
    records = run_cells(graph, cache, run.missing, registration.hash, run.number, folder, pool)
    with closing(records):
        for record in records:
            append_record(folder / RECORDS, record)
