"""Why a command failed, from its output. torchrun buries that in a report, and always exits 1."""

import re
import signal

LONGEST_CAUSE = 2000

_REPORT = re.compile(
    r"^(?:[WE]\d{4} .*(?:elastic|distributed)|.*\bChildFailedError\b)", re.MULTILINE
)
_RANKS_CODE = re.compile(r"^\s*exitcode\s*: (-?\d+)", re.MULTILINE)
_ERROR = re.compile(r"^error: (.*(?:\n(?!error: ).*)*)", re.MULTILINE)


def exit_code(output: str, code: int) -> int:
    """`code` or, under torchrun, that of the rank which failed first, as a shell gives it."""
    codes = [int(each) for each in _RANKS_CODE.findall(output)] if _REPORT.search(output) else []
    if not codes:
        return code
    # The root cause is listed last. A rank that was killed may be noticed after those it stranded.
    first = -signal.SIGKILL if -signal.SIGKILL in codes else codes[-1]
    return first if first >= 0 else 128 - first


def cause(output: str) -> str:
    """The command's error message, or else its last line."""
    parts = _REPORT.split(output)
    # torchrun also warns of things as it starts.
    own = next((part for part in parts if _ERROR.search(part) or "[rank" in part), None)
    if len(parts) > 1 and own is None:
        return f"a process exited with {exit_code(output, 1)}."
    own = (own or output).strip()
    if errors := _ERROR.findall(own):
        # Under torchrun, the later ones are of ranks that the first left behind.
        return str(errors[0 if len(parts) > 1 else -1]).strip()[:LONGEST_CAUSE]
    of_ranks = [line for line in own.splitlines() if line.startswith("[rank")]
    return (of_ranks or own.splitlines() or [""])[-1][-LONGEST_CAUSE:]
