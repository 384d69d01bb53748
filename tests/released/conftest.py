"""What the first release wrote, unpacked for today's commands."""

import json
import os
import runpy
import shlex
import sqlite3
import sys
import tarfile
from contextlib import closing
from io import BytesIO
from lzma import decompress
from pathlib import Path
from typing import NamedTuple

import pytest

WRITTEN_IN = "/tmp/sample"


class Ran(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def delegate(monkeypatch, capsys):
    """Runs a command line in this process, which spares each command the loading of libraries."""

    def run(line, code=0):
        monkeypatch.setattr(sys, "argv", ["delegate", *shlex.split(line)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            runpy.run_module("delegate", run_name="__main__")
        ran = Ran(*capsys.readouterr())
        assert ended.value.code == code, ran.out + ran.err
        return ran

    return run


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parents[1] / "fixtures" / "released"


@pytest.fixture(scope="session")
def archives(samples):
    """By the name of the folder that each holds. Unlike a compressed one, they can be sought in."""
    return {
        path.name.partition(".")[0]: tarfile.TarFile(fileobj=BytesIO(decompress(path.read_bytes())))
        for path in samples.glob("*.tar.xz")
    }


@pytest.fixture
def enter(archives, tmp_path, monkeypatch):
    """Unpacks one folder of the samples as if it had been written there, and goes into it."""
    home = tmp_path.resolve()

    def relink(member, _):
        return member.replace(linkname=member.linkname.replace(WRITTEN_IN, str(home)), deep=False)

    def unpack(folder):
        archive = archives[folder.partition("/")[0]]
        members = [each for each in archive if f"{each.name}/".startswith(f"{folder}/")]
        archive.extractall(home, members, filter=relink)
        relocate(home / folder, str(home))
        monkeypatch.chdir(home / folder)
        return home / folder

    return unpack


def relocate(folder, home):
    """git's worktrees, the journals and opencode's database all hold absolute paths."""
    for database in folder.rglob("sessions.db"):
        relocate_database(database, home)
    for file in folder.rglob("*"):
        if file.name in (".git", "gitdir", "journal.jsonl") and file.is_file():
            file.write_bytes(file.read_bytes().replace(WRITTEN_IN.encode(), os.fsencode(home)))


def relocate_database(path, home):
    columns = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND c.type LIKE 'text'"""
    with closing(sqlite3.connect(path)) as database, database:
        for table, column in database.execute(columns).fetchall():
            update = f'UPDATE "{table}" SET "{column}" = replace("{column}", ?, ?)'
            database.execute(update, (WRITTEN_IN, home))
