import subprocess
import sys

import pytest

from training.data import writer


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(writer, "SHARD_POSITIONS", 500)


@pytest.fixture
def data_command(tmp_path):
    """Run `delegate data ...` in the test's folder."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "delegate", "data", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


@pytest.fixture
def everything():
    """All of a dataset's positions, or of one side of it, as one batch."""

    def everything(source, layout="planes"):
        positions = source.split(0)[0] if hasattr(source, "split") else source
        return positions.batch(layout, seed=0, epoch=0, start=0, size=10**9, children=True)

    return everything
