"""A pilot: a small run on seeds of its own, which writes to the store alone and is no evidence."""

from dataclasses import dataclass, replace

from delegate.research.checkout import Checkout
from delegate.research.design.tests import Test
from delegate.research.evidence.records import Record
from delegate.research.evidence.verdicts import seeds_of, values_of
from delegate.research.execution.cells import now, run_cells
from delegate.research.execution.cluster import open_cluster
from delegate.research.execution.jobs import side_by_side
from delegate.research.execution.readiness import cache_for, ready_versions
from delegate.research.forecasting.forecast import Piloted, pilot_key
from delegate.research.planning.draft import load_draft

MOST_SEEDS = 3


@dataclass(frozen=True)
class Pilot:
    records: list[Record]
    values: list[tuple[Test, list[float]]]
    """For each test, what the seeds gave on which every arm succeeded."""


def run_pilot(
    checkout: Checkout, study: str, cluster: str | None = None, jobs: int = 1, fresh: bool = False
) -> Pilot:
    draft = load_draft(checkout, study)
    graph, design = draft.pilot_graph(), draft.design
    half = max(len(design.seeds) // 2, 1)
    seeds = seeds_of(study, design.seeds[: min(half, MOST_SEEDS)], run=0)
    cache = cache_for(draft, graph, ready_versions(draft, graph))
    cache = replace(cache, pilot=True, fresh_since=now() if fresh else None)
    wanted = [(arm, seed) for seed in seeds for arm in graph.arms]
    with open_cluster(cluster, checkout, graph) as nodes:
        pool = nodes or side_by_side(design, graph, jobs)
        records = list(run_cells(graph, cache, wanted, "", run=0, folder=None, spread=pool))

    cells = {(record.arm, record.seed): record for record in records if record.error is None}
    whole = [seed for seed in seeds if all((arm, seed) in cells for arm in graph.arms)]
    values = [(test, values_of(test, cells, whole)) for test in design.tests]
    if whole:
        seconds = {}
        for node in graph:
            taken = [cells[node.arm, seed].steps[node.name].seconds for seed in whole]
            if known := [each for each in taken if each is not None]:
                seconds[node.identity] = sum(known) / len(known)
        piloted = Piloted(seconds=seconds, values=[each for _, each in values])
        cache.store.write(pilot_key(draft), piloted.model_dump_json())
    return Pilot(records, values)
