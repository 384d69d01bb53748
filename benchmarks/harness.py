"""What the harness adds to a scripted conversation on a bare `opencode serve`.

Usage: python benchmarks/harness.py [PAIRS]
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from project import Project
from scripts import Turns, bash, summarize

SCRIPT = Turns([bash("echo new > new.txt"), summarize()])


def bare(project: Project) -> float:
    """Seconds to start a server, hold the conversation and kill the server."""
    environment = os.environ | project.variables | {"OPENCODE_DB": str(project.root.parent / "db")}
    command = ["opencode", "serve", "--hostname", "127.0.0.1", "--port", "0"]
    client = httpx.Client(params={"directory": str(project.root)}, timeout=300, trust_env=False)
    began = time.monotonic()
    with subprocess.Popen(
        command, cwd=project.root, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        address = next(m[0] for line in server.stdout if (m := re.search(r"http://\S+", line)))
        session = client.post(f"{address}/session", json={"title": "bare"}).json()["id"]
        parts = [{"type": "text", "text": "Do the job."}]
        client.post(f"{address}/session/{session}/message", json={"parts": parts})
        server.kill()
    assert (project.root / "SUMMARY.md").exists()
    return time.monotonic() - began


def harnessed(project: Project) -> tuple[float, int]:
    """Seconds from `delegate run` to the landing, and the peak memory of it and its keeper."""
    began, peak = time.monotonic(), 0
    run = project.start("run", "briefs/job.md")
    while True:
        with suppress(psutil.Error):
            own = psutil.Process(run.pid)
            keepers = [child for child in own.children() if "python" in child.name()]
            peak = max(peak, sum(each.memory_info().rss for each in [own, *keepers]))
        with suppress(subprocess.TimeoutExpired):
            said = run.communicate(timeout=0.25)
            assert run.returncode == 0, said
            return time.monotonic() - began, peak


def answer_time(project: Project, *arguments: str) -> float:
    def once() -> float:
        began = time.monotonic()
        project.delegate(*arguments)
        return time.monotonic() - began

    return statistics.median(once() for _ in range(9))


def main(pairs: int) -> None:
    bare_times, times, peaks = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(2 * pairs):
            (Path(scratch) / str(number)).mkdir()
            project = Project(Path(scratch) / str(number) / "repo")
            # Both sides without opencode's snapshots, which the harness turns off.
            files = {"opencode.json": '{"snapshot": false}', "delegate.toml": "checks = ['true']"}
            project.commit(files)
            with project.model(SCRIPT):
                if number % 4 in (0, 3):
                    bare_times.append(bare(project))
                    continue
                seconds, peak = harnessed(project)
            times.append(seconds)
            peaks.append(peak)
            landed = project
        without, within = statistics.median(bare_times), statistics.median(times)
        print(f"bare opencode    {without:6.2f} s   {[round(t, 1) for t in bare_times]}")
        print(f"delegate run     {within:6.2f} s   {[round(t, 1) for t in times]}")
        print(f"added            {within - without:6.2f} s   target: at most 2.5")
        print(f"memory           {max(peaks) / 1e6:6.0f} MB  target: under 150")
        for arguments in ("--help", "ls"):
            print(f"{arguments:16} {answer_time(landed, arguments):6.2f} s   target: at most 0.4")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
