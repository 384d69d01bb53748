"""`python stopwatch.py FILE COMMAND...` runs a command, and writes the time that it took to FILE.

It runs inside the sandbox, from outside of which the command's CPU time cannot be seen.
"""

import json
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path


def main(file: str, *command: str) -> int:
    signal.signal(signal.SIGTERM, lambda *_: None)  # The command gets its own, and may save.
    started = time.monotonic()
    code = subprocess.call(command)
    seconds, used = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    Path(file).write_text(json.dumps({"seconds": seconds, "cpu_seconds": sum(used[:2])}))
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
