"""The base commit's submodules and git dependencies, for code that holds no keys.

The harness fetches each with the user's own login, and serves its copy read-only.
"""

import os
import re
import socket
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from delegate.harness.isolation.gitview import GitSettings, Setting
from delegate.harness.isolation.hosts import Host, as_web_address, local_folder
from delegate.harness.isolation.loopback import HOST, Loopback
from delegate.harness.isolation.secrecy import without_passwords
from delegate.runtime import hashing
from delegate.runtime.files import cache_folder
from delegate.runtime.git import Git
from delegate.runtime.locks import Lock

_REQUEST = re.compile(rb"git-upload-pack /(\d+)/(?:\.git)?/?\0")
_LOGINS = r"credential\..*|http\..*(extraheader|sslcert)|url\..*"


def local_git_folders(repositories: Sequence[str]) -> list[Path]:
    """Of those that lie on this machine, the part that a clone reads."""
    folders = [f for f in map(local_folder, repositories) if f]
    candidates = (each for folder in folders for each in (folder / ".git", folder))
    names = ("HEAD", "objects", "refs", "packed-refs", "reftable", "shallow")
    return [each / name for each in candidates if (each / "objects").is_dir() for name in names]


def redirect(
    repositories: Sequence[str], settings: GitSettings, loopback: Loopback
) -> list[Setting]:
    """The git settings that send clones to the harness, where the proxy would not do."""
    has_login = settings.matching(_LOGINS) or (Path.home() / ".netrc").exists()

    def needs_us(url: str) -> bool:
        is_public = url.startswith("https://") and url == without_passwords(url) and not has_login
        return not is_public or Host.parse(url).is_local

    served = [url for url in repositories if _is_remote(url) and needs_us(url)]
    if not served:
        return []
    port = loopback.offer(partial(_serve, served))
    return [
        (
            f"url.git://{HOST}:{port}/{number}/.insteadOf",
            without_passwords(url).removesuffix(".git"),
        )
        for number, url in enumerate(served)
    ]


def _is_remote(url: str) -> bool:
    if not re.match(r"(https?|ssh|git)://\w|\w[\w.@-]*:[^:]", url) or local_folder(url):
        return False
    try:
        host = Host.parse(as_web_address(url))
    except ValueError:
        return False
    return not host.name.startswith("169.254.")


def _serve(urls: Sequence[str], connection: socket.socket) -> None:
    """git's own protocol: one line that names the repository, and then `upload-pack` talks."""
    size = connection.recv(4, socket.MSG_WAITALL)
    if not re.fullmatch(b"0[0-9a-f]{3}", size) or int(size, 16) <= 4:
        return None
    request = connection.recv(int(size, 16) - 4, socket.MSG_WAITALL)
    found = _REQUEST.match(request)
    if not found or int(found[1]) >= len(urls):
        return _refuse(connection, "Only the base commit's own repositories can be fetched here.")
    url = urls[int(found[1])]
    copy = cache_folder() / "remotes" / hashing.of_bytes(os.fsencode(url))[:16]
    with Lock(copy.with_suffix(".lock")).held():
        failure = _update(url, copy)
    if not copy.exists():
        return _refuse(connection, without_passwords(failure))
    version = {"GIT_PROTOCOL": "version=2"} if b"\0version=2\0" in request else {}
    options = ["-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true"]
    subprocess.run(
        ["git", *options, "upload-pack", "--strict", copy],
        stdin=connection.fileno(),
        stdout=connection.fileno(),
        stderr=subprocess.DEVNULL,
        env=os.environ | version,
    )
    return None


def _update(url: str, copy: Path) -> str:
    """Returns what git said. Offline, an earlier copy still serves."""
    git = Git(copy.parent, {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git"})
    if not copy.exists():
        return git.attempt("clone", "--quiet", "--bare", "--", url, copy).stderr
    refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
    return git.attempt(f"--git-dir={copy}", "fetch", "--quiet", "--", url, *refs).stderr


def _refuse(connection: socket.socket, reason: str) -> None:
    line = f"ERR {reason}".encode(errors="replace")[:2000]
    connection.sendall(b"%04x%s" % (len(line) + 4, line))
