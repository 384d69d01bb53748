"""The opencode program: the one on PATH, else this user's copy of the tested version."""

import base64
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import IO

import httpx

from delegate.runtime.errors import SetupError
from delegate.runtime.files import atomic, cache_folder, write_atomically
from delegate.runtime.progress import progress

TESTED = "1.19.5"
_CURE = f"`delegate doctor --install` fetches opencode {TESTED}"
_DEFAULT_REGISTRY = "https://registry.npmjs.org"


def own_copy() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return data / "delegate" / f"opencode-{TESTED}" / "opencode"


def find() -> tuple[Path, str]:
    """A program of the tested major version, and its version."""
    problem = f"opencode is not on PATH. {_CURE}."
    on_path = shutil.which("opencode")
    if on_path:
        version = _version_of(Path(on_path).absolute())
        if version and version.split(".")[0] == TESTED.split(".")[0]:
            return Path(on_path).absolute(), version
        fault = f"is version {version}, an untested major version" if version else "does not run"
        problem = f"The opencode at {on_path} {fault}. {_CURE}, and leaves yours alone."
    if own_copy().exists():
        return own_copy(), TESTED
    raise SetupError(problem)


def install() -> Path:
    """Fetch this platform's build from its npm package, which needs no Node.js."""
    registry = (os.environ.get("npm_config_registry") or _DEFAULT_REGISTRY).rstrip("/")  # noqa: SIM112
    package = _package()
    try:
        with (
            httpx.Client(follow_redirects=True, timeout=60) as web,
            tempfile.TemporaryFile() as tar,
        ):
            listing = web.get(
                f"{registry}/{package}", headers={"Accept": "application/vnd.npm.install-v1+json"}
            )
            dist = listing.raise_for_status().json()["versions"][TESTED]["dist"]
            if _download(web, dist["tarball"], tar) != dist["integrity"]:
                raise SetupError(f"The download of {package} is damaged. Try again.")
            _unpack(tar)
    except (httpx.HTTPError, KeyError, ValueError) as error:
        raise SetupError(
            f"Could not fetch {package} {TESTED}: {error}. Check the network, or install it "
            f"yourself with `npm install --global opencode-ai@{TESTED}`."
        ) from error
    return own_copy()


def _download(web: httpx.Client, url: str, file: IO[bytes]) -> str:
    digest = hashlib.sha512()
    with web.stream("GET", url) as response:
        total = int(response.raise_for_status().headers.get("content-length", 0))
        with progress("Fetching opencode", total or None) as report:
            for chunk in response.iter_bytes():
                file.write(chunk)
                digest.update(chunk)
                report(file.tell())
    return f"sha512-{base64.b64encode(digest.digest()).decode()}"


def _unpack(tar: IO[bytes]) -> None:
    tar.seek(0)
    with tarfile.open(fileobj=tar) as archive, atomic(own_copy()) as target:
        program = archive.extractfile("package/bin/opencode")
        assert program
        shutil.copyfileobj(program, target)
        os.fchmod(target.fileno(), 0o755)


def _package() -> str:
    machine = platform.machine().lower()
    arch = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, machine)
    name = f"opencode-{sys.platform}-{arch}"
    if sys.platform == "linux":
        if arch == "x64" and "avx2" not in Path("/proc/cpuinfo").read_text():
            name += "-baseline"
        if platform.libc_ver()[0] != "glibc":
            name += "-musl"
    return name


def _version_of(program: Path) -> str | None:
    """Remembered by file, since opencode takes most of a second to say."""
    state = program.stat()
    key = hashlib.sha256(f"{program} {state.st_size} {state.st_ctime_ns}".encode()).hexdigest()
    remembered = cache_folder() / "opencode-versions" / key[:16]
    if remembered.exists():
        return remembered.read_text()
    try:
        said = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r"\d+\.\d+\.\d+", said.stdout.decode(errors="replace"))
    if said.returncode or not match:
        return None
    write_atomically(remembered, match[0])
    return match[0]
