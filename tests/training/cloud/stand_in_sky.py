"""Takes the place of `sky`, keeping its queue in a JSON file. It launches nothing.

test_skypilot.py holds the calls that it gets, and the rows that it prints, against the real one.
"""

import json
import sys
from pathlib import Path

path, arguments = Path(sys.argv[1]), sys.argv[2:]
state = json.loads(path.read_text())
state["calls"].append(arguments)
rows, code = state["rows"], 0

match arguments:
    case ["--version"]:
        print("skypilot, version 0.14.1")
    case ["jobs", "launch", file, "--name", name, *_]:
        failure = state["failures"].pop(0) if state["failures"] else {}
        if failure.get("submits", not failure):
            row = {"job_id": len(rows) + 1, "task_id": 0, "job_name": name, "status": "PENDING"}
            rows.append(row | {"details": None, "failure_reason": None})
            state["submitted"].append(Path(file).read_text())
        print(failure.get("text", f"Managed job {name!r} is submitted."), file=sys.stderr)
        code = int(bool(failure))
    case ["api", "status", *_]:
        # Each answer takes an interrupted launch one step nearer to the queue.
        name, steps = state["submitting"] or (None, 0)
        if name and not steps:
            rows.append(
                {"job_id": len(rows) + 1, "task_id": 0, "job_name": name, "status": "PENDING"}
            )
        state["submitting"] = [name, steps - 1] if steps else None
        names = ["sky.jobs.queue", "sky.jobs.launch"] if steps else ["sky.jobs.queue"]
        print(json.dumps([{"request_id": "1f2e", "name": each} for each in names], indent=2))
    case ["jobs", "queue", *_] if not rows:
        print("sky.exceptions.ClusterNotUpError: No in-progress managed jobs.", file=sys.stderr)
        code = 1
    case ["jobs", "queue", *_]:
        for row in (row for row in rows if row["status"] == "CANCELLING"):
            state["lingering"] -= 1
            row["status"] = "CANCELLING" if state["lingering"] >= 0 else "CANCELLED"
        print("\x1b[33m[a line of the server's log]\x1b[0m")
        print(json.dumps(rows[::-1], indent=2))
    case ["jobs", "cancel", "--yes", *ids]:
        for row in (row for row in rows if str(row["job_id"]) in ids):
            row["status"] = "CANCELLING"
    case ["jobs", "logs", job, *_]:
        print(f"\x1b]0;a title\x07the log of job {job}")
    case _:
        code = 2

path.write_text(json.dumps(state))
sys.exit(code)
