"""The parts of the user's buckets that confined code may read, and write."""

import re
from collections.abc import Iterable

from delegate.runtime.errors import InputError
from delegate.runtime.store.bucket import Bucket

_JOB_HISTORY = re.compile("/cloud/[^/]+/(launches|starts)/")
"""Where a cloud job's budget and spent hours are kept, in any store."""


class BucketAccess:
    """A prefix covers the object of that name and all below it: `s3://b/a`, but not `s3://b/ab`."""

    def __init__(self, readable: Iterable[str], writable: Iterable[str]) -> None:
        self._writable = [Bucket(prefix).location for prefix in writable]
        self._readable = [*(Bucket(prefix).location for prefix in readable), *self._writable]

    def require_readable(self, url: str) -> None:
        if not _is_under(url, self._readable):
            raise InputError(
                f"This run may not read {url}. It may read {_listed(self._readable)}. Only the "
                "user can open more, with `readable` or `writable` in delegate.toml."
            )

    def require_writable(self, url: str) -> None:
        if _JOB_HISTORY.search(url):
            raise InputError(
                f"This run may not write {url}, whatever `writable` in delegate.toml says. A cloud "
                "job's hours are counted there."
            )
        if not _is_under(url, self._writable):
            raise InputError(
                f"This run may not write {url}. It may write {_listed(self._writable)}. Only the "
                "user can open more, with `writable` in delegate.toml."
            )


def _is_under(url: str, prefixes: Iterable[str]) -> bool:
    """A key that some service would take for another, as a path with `..` is, lies nowhere."""
    if "\\" in url or {"", ".", ".."} & set(url.removeprefix("s3://").removesuffix("/").split("/")):
        return False
    return any(f"{url}/".startswith(f"{prefix}/") for prefix in prefixes)


def _listed(prefixes: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(prefixes)) or "nothing on S3"
