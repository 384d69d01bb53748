"""Fetching this user's own copy of the tested opencode."""

import base64
import hashlib
import os
import platform
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import IO

import httpx

from delegate.harness.backends.opencode.binary import TESTED, own_copy
from delegate.runtime.errors import SetupError
from delegate.runtime.files import atomic
from delegate.runtime.progress import progress

_DEFAULT_REGISTRY = "https://registry.npmjs.org"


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
