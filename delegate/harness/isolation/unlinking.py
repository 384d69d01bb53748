"""Making a checkout usable from another sandbox than the one that set it up.

Setup may link to files that only its own sandbox has, as uv does to its cache. In another sandbox
such a link leads nowhere, or to that one's own file. So it is replaced by a copy.
"""

import json
import os
import shutil
import sys
from pathlib import Path

Stamp = list[int] | None


def links_in(folder: Path, private: Path) -> dict[str, Stamp]:
    """What each link leads to outside the sandbox, whose own files lie in `private`."""
    return {
        str(path): None if Path(os.path.realpath(path)).is_relative_to(private) else _stamp(path)
        for path in folder.rglob("*")
        if path.is_symlink()
    }


def copy_private_targets(outside: dict[str, Stamp]) -> None:
    """Runs in the sandbox, so that a link can bring nothing that confined code may not read."""
    for name, stamp in outside.items():
        link = Path(name)
        if _stamp(link) not in (None, stamp):
            target = link.resolve()
            link.unlink()
            (shutil.copytree if target.is_dir() else shutil.copy2)(target, link)


def _stamp(path: Path) -> Stamp:
    try:
        found = path.stat()
    except OSError:
        return None
    return [found.st_size, found.st_mtime_ns]


if __name__ == "__main__":
    copy_private_targets(json.loads(Path(sys.argv[1]).read_text()))
