"""Files as people download them: compressed, in an archive, or arriving through a pipe."""

import atexit
import os
import sys
from collections.abc import Iterator
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from functools import cache, partial
from pathlib import Path, PurePath
from tempfile import mkdtemp
from typing import IO, NamedTuple

from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.files import remove_tree
from delegate.runtime.output import size

STANDARD_INPUT = Path("-")
PLAIN = (".pgn", ".epd", ".fen", ".csv", ".jsonl")
BLOCK_BYTES = 2**16
MOST_GROWTH = 200
"""Games shrink to a tenth or so. What grows this much is one thing repeated without end."""
GROWTH_COUNTS_FROM = 8 * 10**6
MOST_MEMBERS = 100_000
MOST_COPIED = 10**9

_ARCHIVES = ("zip", "tar", "7zip", "rar", "rar5", "empty")
_COMPRESSIONS = ("zstd", "bzip2", "xz", "lzma", "lz4")
_GZIP = b"\x1f\x8b\x08"


class Unpacked(NamedTuple):
    """One file's content, which must be read before that of the next."""

    name: str
    """For messages."""
    suffix: str
    """In small letters, without that of a compression. Empty for a pipe."""
    blocks: Iterator[bytes]
    is_archived: bool = False


def is_pipe(path: Path) -> bool:
    """Whether it can be read only once."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def members(path: Path) -> Iterator[Unpacked]:
    """What `path` holds, unpacked as it is read."""
    try:
        with open_bytes(path) as file:
            if path.suffix.lower() in PLAIN and not is_pipe(path):
                blocks = iter(partial(file.read, BLOCK_BYTES), b"")
                yield Unpacked(str(path), path.suffix.lower(), blocks)
            else:
                yield from _unpacked(file, path)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except OSError as error:
        raise InputError(f"{name_of(path)} cannot be read: {error.strerror}.") from error


def open_bytes(path: Path) -> IO[bytes]:
    if path != STANDARD_INPUT:
        return path.open("rb")
    if sys.stdin.isatty():
        raise InputError("`-` reads a pipe, and this is a terminal. Name a file, or pipe one in.")
    return os.fdopen(os.dup(sys.stdin.fileno()), "rb")


@cache
def rereadable(path: Path) -> Path:
    """`path` or, for a pipe, a copy that lasts as long as this process."""
    if not is_pipe(path):
        return path
    folder = Path(mkdtemp(prefix="delegate-"))
    atexit.register(remove_tree, folder)
    with open_bytes(path) as pipe, (copy := folder / "piped").open("wb") as file:
        while block := pipe.read(BLOCK_BYTES):
            if file.write(block) and file.tell() > MOST_COPIED:
                raise InputError(f"{name_of(path)} is over {size(MOST_COPIED)}. Name a file.")
    return copy


def require_usual_growth(name: object, packed: int, unpacked: int) -> None:
    if unpacked > max(GROWTH_COUNTS_FROM, MOST_GROWTH * packed):
        raise InputError(
            f"{name} unpacks from {size(packed)} to {size(unpacked)} or more. The limit is "
            f"{MOST_GROWTH} times, which no real data comes near. Check that it is the right file."
        )


def _unpacked(file: IO[bytes], path: Path) -> Iterator[Unpacked]:
    try:
        from libarchive import ArchiveError, ffi, read
    except (AttributeError, OSError) as error:
        raise SetupError(
            f"Reading {name_of(path)} needs libarchive. Install it, with `apt install "
            "libarchive-tools` or `brew install libarchive`."
        ) from error

    name, unpacked = name_of(path), 0

    def damaged(error: ArchiveError) -> InputError:
        return InputError(
            f"{name} cannot be unpacked ({error.msg}). If it is cut short or damaged, download it "
            "again. If it has a password, is a piped 7z or needs zstd's --long, unpack it with "
            "its own tool, into a pipe."
        )

    def counted(blocks: Iterator[bytes]) -> Iterator[bytes]:
        nonlocal unpacked
        try:
            for block in blocks:
                unpacked += len(block)
                require_usual_growth(name, archive.bytes_read, unpacked)
                yield block
        except ArchiveError as error:
            raise damaged(error) from error

    try:
        # `raw` takes whatever is no archive. `all` would take some plain text for a listing.
        with read.new_archive_read("raw", "none") as handle:
            for kind in _ARCHIVES:
                ffi.get_read_format_function(kind)(handle)
            for kind in _COMPRESSIONS:
                ffi.get_read_filter_function(kind)(handle)
            # libarchive's own gzip does not verify the checksum.
            types = [c_void_p, c_char_p, c_char_p, c_size_t]
            by_program = ffi.ffi("read_support_filter_program_signature", types, c_int)
            by_program(handle, b"gzip -dq", _GZIP, len(_GZIP))
            ffi.read_open_fd(handle, file.fileno(), BLOCK_BYTES)
            archive = read.ArchiveRead(handle)
            for count, entry in enumerate(archive):
                if count >= MOST_MEMBERS:
                    raise InputError(f"{name} holds over {MOST_MEMBERS:,} files. Join them.")
                blocks = counted(entry.get_blocks(BLOCK_BYTES))
                inner = PurePath(os.fsdecode(entry.pathname or ""))
                if archive.format_name == b"raw":
                    yield Unpacked(name, PurePath(path.stem).suffix.lower(), blocks)
                elif entry.isreg and not inner.name.startswith("."):
                    yield Unpacked(f"{inner} in {name}", inner.suffix.lower(), blocks, True)
                for _ in blocks:  # What nobody wants must not unpack without end either.
                    pass
    except ArchiveError as error:
        raise damaged(error) from error
