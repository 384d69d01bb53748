"""Labelling: its rate, the share of its CPU time that is Stockfish's, and bytes a position.

The share covers the whole command, Python's start included. Flags go to `delegate data label`:

    python benchmarks/labelling.py --positions 50000 --depth 4
"""

import json
import resource
import sys
import tempfile
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

from delegate.cli.app import app

TARGET_SHARE = 0.95
TARGET_BYTES = 96


def cpu_seconds(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    flags = sys.argv[1:] or ["--positions", "50000", "--depth", "4"]
    with tempfile.TemporaryDirectory() as folder:
        with redirect_stdout(StringIO()) as output:
            app(["data", "label", folder, *flags, "--json"], standalone_mode=False)
        stored = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    result = json.loads(output.getvalue())
    positions, seconds = result["positions"], result["origins"][0]["seconds"]
    ours, theirs = cpu_seconds(resource.RUSAGE_SELF), cpu_seconds(resource.RUSAGE_CHILDREN)
    share, each = theirs / (ours + theirs), 1e6 / positions
    print(f"{positions:,} positions in {seconds:.1f} s: {positions / seconds:,.0f} a second")
    print(f"a position: {theirs * each:,.0f} µs in Stockfish, {ours * each:.0f} µs in delegate")
    print(f"CPU time in Stockfish: {share:.1%} (target at depth 4: {TARGET_SHARE:.0%})")
    print(f"bytes a position: {stored / positions:.1f} (target with 8 lines: {TARGET_BYTES})")


if __name__ == "__main__":
    main()
