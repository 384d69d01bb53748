"""Programs that a system lacks or has too old. `provide` in scripts/setup.sh installs them."""

import os
from pathlib import Path

import pytest

# Found on import, because some tests change HOME.
PROVIDED = Path.home() / ".local/share/delegate/programs"


def provided(name):
    program = PROVIDED / name / "bin" / name
    if not program.exists():
        pytest.skip(f"needs a current {name}. Run `sh scripts/setup.sh --tests`")
    return program


@pytest.fixture
def new_git(monkeypatch):
    """Puts a git first on PATH that has reftable, and hooks that are declared in config."""
    monkeypatch.setenv("PATH", str(provided("git").parent), prepend=os.pathsep)


@pytest.fixture
def new_bwrap(monkeypatch):
    """Puts a bubblewrap first on PATH that has overlays."""
    monkeypatch.setenv("PATH", str(provided("bwrap").parent), prepend=os.pathsep)
