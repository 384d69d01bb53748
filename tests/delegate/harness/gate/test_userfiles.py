"""The user's checkout, when the disk fills or they use git during a landing."""

import os
import shutil
import subprocess

import pytest

from project import Project


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path.resolve() / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "none", folder]).returncode:
        pytest.skip("needs to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def before_git(monkeypatch, tmp_path, words, line):
    """Have `line` run once, just before the first git command that holds `words`."""
    (folder := tmp_path / "bin").mkdir()
    real, done = shutil.which("git"), tmp_path / "done"
    (folder / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *"{words}"*) [ -e {done} ] || {{ touch {done}; {line}; }} '
        f'</dev/null >/dev/null 2>&1;; esac\nexec {real} "$@"\n'
    )
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return done


@pytest.mark.parametrize("words", ["update-ref -m", "read-tree -m -u"])
@pytest.mark.parametrize("switch", ["other", "-c fresh"])
def test_only_the_base_moves_whenever_the_user_switches(
    project, monkeypatch, tmp_path, words, switch
):
    project.sh("git branch other")
    before = project.tip
    project.work()
    done = before_git(monkeypatch, tmp_path, words, f"git -C '{project.root}' switch {switch}")
    run = project.land()
    assert (run.outcome, done.exists(), project.tip) == ("landed", True, run.landing.commit)
    assert set(project.sh("git branch --format='%(objectname)' --list other fresh").split()) == {
        before
    }
    assert project.sh("git status --porcelain") == ""


def test_an_update_that_runs_out_of_room_is_taken_back(project, monkeypatch, tmp_path):
    project.write({"b.txt": "the user's edit\n"})
    project.work("echo edited > a.txt; mkdir d; echo new > d/new.txt; seq 500000 > z.txt")
    before_git(monkeypatch, tmp_path, "read-tree -m -u", "trap '' XFSZ; ulimit -f 100")
    assert project.land().outcome == "ready"
    assert (
        project.sh("git status --porcelain; ls")
        == " M b.txt\na.txt\nb.txt\nbriefs\nsummaries\nworktrees"
    )
    assert project.land().outcome == "landed"
    assert project.read("z.txt").endswith("\n500000\n")


def test_the_users_own_copy_of_an_incoming_file_is_in_nobodys_way(project):
    project.work()
    project.write({"new.txt": "new\n"})
    assert project.land().outcome == "landed"
    assert project.sh("git status --porcelain") == ""


@pytest.mark.soak  # Mounting needs root.
@pytest.mark.parametrize("kilobytes", [1, 3000])
def test_discard_and_clean_work_on_a_full_disk(small_disk, kilobytes):
    project = Project(small_disk / "repo")
    project.work(f"head -c {kilobytes}000 /dev/urandom > new.bin")
    subprocess.run(f"cat /dev/zero > {small_disk}/filler", shell=True, capture_output=True)
    assert project.json("ls")[0]["name"] == "job"
    assert project.json("discard", "job")["state"] == "discarded"
    subprocess.run(f"cat /dev/zero >> {small_disk}/filler", shell=True, capture_output=True)
    project.delegate("clean", "--backups")
    assert shutil.disk_usage(small_disk).free >= kilobytes * 900
