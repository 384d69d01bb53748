"""Labelling on two Ray nodes of one CPU each, against two local workers, on this machine.

Both label the same positions twice, in the order local, Ray, Ray, local, so that a drift in the
machine's speed falls on both. Ray runs in a network namespace that has only loopback. The first
argument is the seconds of one turn, and other flags go to `delegate data label`:

    python benchmarks/cluster.py 10 --depth 2
"""

import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from network import Unavailable
from ray_cluster import Cluster, ray_cluster

TARGET = 0.85


class Turn(NamedTuple):
    positions: int
    labelling: float
    """Seconds from the first task sent to the last game stored, Stockfish's start included."""
    whole: float
    shards: list[bytes]


def turn(cluster: Cluster, name: str, flags: list[object]) -> Turn:
    folder, began = cluster.private / name, time.monotonic()
    done = cluster.run("-m", "delegate", "data", "label", folder, *flags, "--json", cwd=Path.cwd())
    whole = time.monotonic() - began
    if done.returncode:
        sys.exit(done.stderr)
    facts = json.loads(done.stdout)
    shards = [path.read_bytes() for path in sorted(folder.rglob("*.shard"))]
    return Turn(facts["positions"], facts["origins"][0]["seconds"], whole, shards)


def main() -> None:
    seconds, *flags = sys.argv[1:] or ["10"]
    with ray_cluster() as cluster:
        cluster.add("head")
        cluster.add("second")
        first = turn(cluster, "a", [*flags, "--workers", 2, "--minutes", float(seconds) / 60])
        same = [*flags, "--positions", first.positions]
        ray = [turn(cluster, name, [*same, "--cluster", cluster.address]) for name in "bc"]
        local = [first, turn(cluster, "d", [*same, "--workers", 2])]

    rates = []
    for title, turns in [("two local workers", local), ("two Ray nodes", ray)]:
        rates.append(sum(t.positions for t in turns) / sum(t.labelling for t in turns))
        each = " and ".join(f"{t.positions / t.labelling:,.0f}" for t in turns)
        start = sum(t.whole - t.labelling for t in turns) / len(turns)
        print(f"{title}: {each} positions a second, after {start:.1f} s to start")
    print(f"Ray labels at {rates[1] / rates[0]:.0%} of the local rate (target: {TARGET:.0%})")
    if any(each.shards != first.shards for each in local + ray):
        sys.exit("The datasets differ.")
    print(f"all four datasets of {first.positions:,} positions are the same, byte for byte")


if __name__ == "__main__":
    try:
        main()
    except Unavailable as reason:
        sys.exit(f"Ray is only run where it cannot reach outside hosts, and there is {reason}")
