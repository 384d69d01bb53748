"""What is sent to a machine: the very files that are running here, and what they depend on.

This works alike for a checkout, a wheel and an install from git. No machine has to reach a
repository, whose code might have changed.
"""

import functools
import io
import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Final

from delegate.runtime import hashing
from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.files import atomic
from delegate.runtime.output import size

ARCHIVE, JOB, SUPERVISOR = "archive.tar", "job.json", "supervisor.zip"
CODE: Final = "code"
WORK: Final = "work"
"""The archive's folders: one to import from, and the one in which the command runs."""

DISTRIBUTION = "delegate"
MOST_BYTES = 2 * 10**9

PackedFiles = Mapping[str, Path | bytes]
"""From a name in the archive to its content."""


def package_files(packages: Iterable[str]) -> dict[str, Path]:
    """The files of the packages that Python would import now, as `package/path`."""
    found: dict[str, Path] = {}
    for package in packages:
        if not (files := hashing.package_files(package)):
            raise SetupError(f"The package {package} cannot be imported. Install delegate again.")
        found |= files
    return found


def code_hash(files: Mapping[str, Path]) -> str:
    """A compiled extension is left out, because a machine may have to build its own."""
    sources = {name: file for name, file in files.items() if not name.endswith(".so")}
    return hashing.of_value({name: hashing.of_file(file) for name, file in sources.items()})


def require_code(packages: Iterable[str], submitted: str) -> None:
    files = package_files(packages)
    if (found := code_hash(files)) != submitted:
        homes = sorted({str(file).removesuffix(name) for name, file in files.items()})
        raise SetupError(
            f"This machine would run the code {found[:12]} in {', '.join(homes)}, and the job was "
            f"submitted with {submitted[:12]}. Keep --setup and --env from changing it."
        )


@functools.cache
def distribution_files() -> Mapping[str, bytes]:
    """Our entry points, and the versions of the libraries that are installed here."""
    own = metadata.distribution(DISTRIBUTION)
    folder, needs = f"{CODE}/{DISTRIBUTION}-{own.version}.dist-info", _needed(own.requires)
    texts = {
        **{f"{folder}/{n}": own.read_text(n) or "" for n in ("METADATA", "entry_points.txt")},
        "requirements.txt": "".join(f"{line}\n" for line in needs),
        "constraints.txt": "".join(sorted(pins(needs))),
    }
    return {name: text.encode() for name, text in texts.items()}


def checked_size(files: PackedFiles) -> int:
    """Their bytes in all. Too many are refused."""
    sizes = {
        name: len(content) if isinstance(content, bytes) else content.lstat().st_size
        for name, content in files.items()
    }
    if (total := sum(sizes.values())) > MOST_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise InputError(
            f"The job's files come to {size(total)}, and at most {size(MOST_BYTES)} are sent. The "
            f"largest is {largest.removeprefix(f'{WORK}/')}. Make large data in the job."
        )
    return total


def pack(files: PackedFiles, path: Path) -> None:
    """One archive, because SkyPilot's upload drops links, modes and what git ignores."""
    with atomic(path) as file, tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
            elif content.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content.readlink())
                archive.addfile(entry)
            else:
                entry.size = content.stat().st_size
                entry.mode = 0o755 if content.stat().st_mode & 0o100 else 0o644
                with content.open("rb") as source:
                    archive.addfile(entry, source)


def pack_supervisor(module: str, path: Path) -> None:
    """A program that runs `module` from the delegate that is running here.

    It is sent apart from the work's code, since an agent could edit that to undercount its hours.
    """
    with atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        main = f"import runpy\nrunpy.run_module({module!r}, run_name='__main__')\n"
        archive.writestr("__main__.py", main)
        for name, source in sorted(package_files(["delegate"]).items()):
            if name.endswith(".py"):
                archive.writestr(name, source.read_bytes())


def files_at(place: Path, name: str) -> dict[str, Path]:
    """A file, or all that a folder holds, under `name`. Links are followed."""
    found = place.rglob("*") if place.is_dir() else [place]
    return {
        (name / file.relative_to(place)).as_posix(): file.resolve()
        for file in found
        if file.is_file()
    }


def pins(requirements: Iterable[str]) -> Iterator[str]:
    """`NAME==VERSION` for these libraries and all that they need, as far as they are installed."""
    waiting, seen = list(requirements), set()
    while waiting:
        name = re.split(r"[^\w.-]", waiting.pop())[0].lower().replace("_", "-")
        if name not in seen:
            seen.add(name)
            with suppress(metadata.PackageNotFoundError):
                about = metadata.metadata(name)
                waiting += _needed(about.get_all("Requires-Dist"))
                # `2.6.0+cpu` names a build for this machine, which is no use to one with a GPU.
                yield f"{name}=={about['Version'].partition('+')[0]}\n"


def _needed(requirements: Iterable[str] | None) -> list[str]:
    return [line for line in requirements or () if not re.search(r"extra\s*==", line)]
