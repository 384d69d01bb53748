"""Streaming the arrays of an `.npz` file, or of a folder of `.npy` files, row by row.

numpy would load a compressed array whole, and a mapped one would count against our memory.
"""

import lzma
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from delegate.runtime.errors import FormatError, InputError
from training.data.downloads import require_usual_growth

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    tokenize.TokenError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    ValueError,
)


class Array:
    """An array of numbers whose rows are read in order."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        with _reading(name):
            read_header = np.lib.format.read_array_header_2_0
            if np.lib.format.read_magic(file) == (1, 0):
                read_header = np.lib.format.read_array_header_1_0
            self.shape, by_column, self.dtype = read_header(file)
            self._start = file.tell()
        if self.dtype.kind not in "biuf":
            raise FormatError(f"{name} holds {self.dtype}, not numbers. Save it as numbers.")
        if by_column:
            raise FormatError(f"{name} is in Fortran order. Save it with `np.ascontiguousarray`.")
        self._row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize

    def seek(self, row: int) -> None:
        with _reading(self._name):
            self._file.seek(self._start + row * self._row_bytes)

    def read(self, rows: int) -> NDArray[Any]:
        with _reading(self._name):
            content = self._file.read(rows * self._row_bytes)
            if len(content) < rows * self._row_bytes:
                raise EOFError("it ends early")
        return np.frombuffer(content, self.dtype).reshape(rows, *self.shape[1:])


@contextmanager
def open_arrays(
    path: Path, wanted: tuple[str, ...]
) -> Iterator[tuple[dict[str, Array], list[str]]]:
    """Those of the `wanted` arrays that `path` has, and the names of all that it has."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    with ExitStack() as stack:
        with _reading(str(path)):
            if not (path.is_dir() or path.is_file()):
                raise ValueError("it is not a file")
            folder = (
                path if path.is_dir() else _folder_in(stack.enter_context(zipfile.ZipFile(path)))
            )
            files = {
                file.name[:-4]: file for file in folder.iterdir() if file.name.endswith(".npy")
            }
            arrays = {
                key: Array(stack.enter_context(files[key].open("rb")), f"`{key}` of {path}")
                for key in wanted
                if key in files
            }
        yield arrays, sorted(files)


def _folder_in(archive: zipfile.ZipFile) -> zipfile.Path:
    # Planes and results are mostly zeros. Only the moves tell real rows from endless ones.
    for entry in (each for each in archive.infolist() if each.filename == "moves.npy"):
        require_usual_growth(archive.filename, entry.compress_size, entry.file_size)
    return zipfile.Path(archive)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise FormatError(
            f"{name} is truncated, damaged or not numpy's ({str(error)[:200]}). "
            "Name a whole .npz file, or a folder of .npy files."
        ) from error
