"""Reading the text that people write, and writing files that are whole or absent."""

import codecs
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from delegate.runtime.errors import DiskFullError, InputError
from delegate.runtime.output import size


def encoding_of(head: bytes) -> str:
    """The codec for a file that starts with `head`: UTF-8, unless a byte order mark differs."""
    return "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, as `decode_text` gives it."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is not a file. Name a text file.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {size(limit)}. Shorten it.")
    return decode_text(data, path)


def decode_text(data: bytes, source: object) -> str:
    """The text of a file or a git blob, with no byte order mark, and every line ending `\\n`."""
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{source} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """A file that replaces `path`, durably, once the block ends without an error."""
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with naming_full_disk(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
            sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with atomic(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def sync_folder(folder: Path) -> None:
    """Make a new or renamed entry of `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    """Turn a full disk into an error that says what could not be written."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DiskFullError(
            f"No space to write {path}: {error.strerror}. What was written before is intact. "
            "Free some space and run the command again."
        ) from error


def remove_tree(folder: Path) -> None:
    """Remove a folder, if it is there, read-only parts and all. Links are never followed."""
    try:
        _unlink_files(folder)
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except PermissionError:
        for parent, inner, _ in os.walk(folder):
            for path in (Path(parent, name) for name in inner):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder)


def _unlink_files(folder: Path) -> None:
    """Many at once: some disks wait a millisecond for each, and a virtualenv has 50,000."""
    from concurrent.futures import ThreadPoolExecutor, wait

    with ThreadPoolExecutor(32) as pool:
        for _, _, names, parent in os.fwalk(folder):
            # What fails here is met again, and reported, by `rmtree`.
            wait([pool.submit(os.unlink, name, dir_fd=parent) for name in names])


def cache_folder() -> Path:
    """Where this user's downloads and measurements are kept. It is safe to delete."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "delegate"
