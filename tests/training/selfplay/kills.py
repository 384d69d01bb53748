"""Runs `delegate` again and again, and kills it with SIGKILL just before chosen writes.

    python kills.py PATTERN ARGUMENT...

Each start dies at the first write whose place matches PATTERN and at which no earlier start died.
The places go to standard error. Every candidate is promoted, and every game is saved at once.
"""

import os
import re
import signal
import sys
import tempfile
from collections import Counter

import training.data.writer
import training.selfplay.loop
import training.trainer.reports
import training.trainer.train  # Once, and not in every child: it loads torch.
from delegate.cli.app import main
from delegate.runtime.store import Store
from training.arena.results.pgn import GameFile


def die_before(owner, method, place_of, pattern, deaths):
    original, met = getattr(owner, method), Counter()

    def guarded(self, first, *rest):
        place = re.sub(r".*/(?=rounds/)", "", place_of(self, first))
        met[place] += 1
        point = f"{place} #{met[place]}"
        deaths.seek(0)
        if re.search(pattern, point) and point not in deaths.read().splitlines():
            print(point, file=deaths, flush=True)
            print(f"killed before {point}", file=sys.stderr, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
        return original(self, first, *rest)

    setattr(owner, method, guarded)


def pgn_place(file, _):
    return "rating game" if "Scale" in file.terms else "gate game"


if __name__ == "__main__":
    pattern = sys.argv.pop(1)
    training.selfplay.loop.promotes = lambda _: True
    training.data.writer.SECONDS_BETWEEN_SAVES = 0
    training.trainer.reports.write_plot = lambda *_: None
    with tempfile.TemporaryFile("a+") as deaths:
        while child := os.fork():
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if code != -signal.SIGKILL:
                sys.exit(code)
        die_before(Store, "write", Store.name_of, pattern, deaths)
        die_before(GameFile, "append", pgn_place, pattern, deaths)
        main()
