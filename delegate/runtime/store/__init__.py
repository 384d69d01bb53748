"""Where datasets and runs are kept: whole objects under keys such as `checkpoints/step-5`.

The interface is an object store's, on a folder as on `s3://`. Nothing is appended to or changed in
place, and the only way for two writers to agree is that one of them creates a key first.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from delegate.runtime.errors import LostLockError
from delegate.runtime.store.bucket import LOCK
from delegate.runtime.store.folder import Folder
from delegate.runtime.store.leases import inherit
from delegate.runtime.store.mirror import mirrored, snapshot
from delegate.runtime.store.objects import Objects, absolute, is_meant_for_s3, is_url
from delegate.runtime.store.variables import LEASE_SECONDS

__all__ = ["Store", "absolute", "is_meant_for_s3", "is_url"]


class Store(Objects):
    """Objects that can also be locked, and handed to a program as a real folder."""

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """The store as a real folder, for a program that writes files.

        A bucket gets the changes when the block ends, however it ends.
        """
        if self.is_remote:
            with mirrored(self) as folder:
                yield folder
        else:
            Path(self.location).mkdir(parents=True, exist_ok=True)
            yield Path(self.location)

    @contextmanager
    def fetched(self) -> Iterator[Path]:
        """The store as a real folder, for a program that only reads files."""
        if self.is_remote:
            with snapshot(self) as folder:
                yield folder
        else:
            yield Path(self.location)

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Keep other processes from locking this store. The lock ends with its process.

        A bucket's lock is a lease, which a holder who stalls can lose. Every write and delete
        through this store, or one made from it with `/`, then raises `LostLockError`.
        A living holder causes a `BusyError`. With `wait`, a bucket's holder is waited for instead.
        """
        if isinstance(self._backend, Folder):
            with self._backend.locked():
                yield
            return
        # The lease's own keys go through an unguarded copy, or each renewal would need a renewal.
        lease = inherit(Objects(self._name), LOCK, LEASE_SECONDS.value(), wait)

        def require_held() -> None:
            if not lease.renew():
                raise LostLockError(
                    f"Another process took {self} over while this one was stalled or cut off, so "
                    "this one writes no more. If the other has ended, run the command again."
                )

        with lease:
            self._guard = require_held
            try:
                yield
            finally:
                self._guard = None
