"""A pilot: a small run on seeds of its own, which writes to the store alone and is no evidence."""

from dataclasses import dataclass

from delegate.research.cells import run_cells
from delegate.research.checkout import Checkout
from delegate.research.definition import Test
from delegate.research.draft import load_draft
from delegate.research.forecast import Piloted, pilot_key
from delegate.research.nodes import open_nodes
from delegate.research.records import Record
from delegate.research.run import cache_for, ready_versions
from delegate.research.verdicts import seeds_of, values_of

MOST_SEEDS = 3


@dataclass(frozen=True)
class Pilot:
    records: list[Record]
    values: list[tuple[Test, list[float]]]
    """For each test, what the seeds gave on which every arm succeeded."""


def run_pilot(checkout: Checkout, study: str, cluster: str | None = None) -> Pilot:
    draft = load_draft(checkout, study)
    plan, design = draft.pilot_plan(), draft.design
    half = max(len(design.seeds) // 2, 1)
    seeds = seeds_of(study, design.seeds[: min(half, MOST_SEEDS)], run=0)
    cache = cache_for(draft, plan, ready_versions(draft, plan), pilot=True)
    wanted = [(arm, seed) for seed in seeds for arm in plan.arms]
    with open_nodes(cluster, checkout, plan) as nodes:
        records = list(run_cells(plan, cache, wanted, "", run=0, folder=None, spread=nodes))

    cells = {(record.arm, record.seed): record for record in records if record.error is None}
    whole = [seed for seed in seeds if all((arm, seed) in cells for arm in plan.arms)]
    values = [(test, values_of(test, cells, whole)) for test in design.tests]
    if whole:
        seconds = {}
        for node in plan:
            taken = [cells[node.arm, seed].steps[node.name].seconds for seed in whole]
            if known := [each for each in taken if each is not None]:
                seconds[node.identity] = sum(known) / len(known)
        piloted = Piloted(seconds=seconds, values=[each for _, each in values])
        cache.store.write(pilot_key(draft), piloted.model_dump_json())
    return Pilot(records, values)
