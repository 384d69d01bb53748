"""The import stage, for either kind of source."""

import zipfile
from pathlib import Path

from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from training.data.dataset import Dataset
from training.data.downloads import is_pipe
from training.data.evaluations import import_evaluations
from training.data.npz import import_arrays
from training.data.settings import ImportSettings


def import_files(paths: list[Path], location: str, settings: ImportSettings) -> Dataset:
    """Make the dataset at `location` from numpy's arrays or Lichess's evaluations, or continue."""
    evaluations = [path for path in paths if _holds_evaluations(path)]
    if not evaluations:
        return import_arrays(paths, location, settings)
    if len(evaluations) < len(paths):
        raise InputError("Import arrays and evaluations apart, and merge the two datasets.")
    if settings.temperature:
        note("warning: --temperature has no effect on evaluations, which are scores.")
    return import_evaluations(paths, location, settings)


def _holds_evaluations(path: Path) -> bool:
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return not any(name.endswith(".npy") for name in archive.namelist())
    suffixes = {suffix.lower() for suffix in path.suffixes}
    packed = {".zst", ".gz", ".bz2", ".xz", ".lz4", ".7z", ".tar", ".tgz"}
    return is_pipe(path) or bool(suffixes & {".jsonl", ".json", *packed})
