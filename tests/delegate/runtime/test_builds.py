import subprocess

import pytest

from delegate.runtime.builds import BuildError, built, commit_of, setup_of
from delegate.runtime.errors import InputError
from delegate.runtime.git import Git

SETUP = 'setup = ["echo made >> $BUILDS", "cc -o answer answer.c"]\n'


def commit(git, **files):
    for name, text in files.items():
        (git.folder / name.replace("_", ".")).write_text(text)
    git("add", "--all")
    git("commit", "--quiet", "-m", "Work")
    return git.id_of("HEAD")


def repository(folder, *options):
    folder.mkdir()
    git = Git(folder)
    git("init", "--quiet", *options)
    return git


@pytest.fixture
def git(tmp_path, monkeypatch, request):
    monkeypatch.setenv("BUILDS", str(tmp_path / "builds"))
    git = repository(tmp_path / "project", *getattr(request, "param", ()))
    commit(git, delegate_toml=SETUP, answer_c="int main() { return 1; }")
    return git


def run(build, line):
    place = build.place()
    options = {"cwd": place.folder, "env": place.environment, "capture_output": True}
    return subprocess.run(line, shell=True, text=True, **options)


@pytest.mark.parametrize("git", [(), ["--object-format=sha256"]], indirect=True)
def test_each_commit_is_built_once_and_the_users_checkout_stays_as_it_was(git, tmp_path):
    commit(git, answer_c="int main() { return 2; }")
    (git.folder / "answer.c").write_text("unsaved")
    before = git("status", "--porcelain"), git("worktree", "list"), git.refs()

    builds = [built(git, commit_of(git, name)) for name in ("main~", "main", "HEAD~1")]

    assert [run(each, "./answer").returncode for each in builds] == [1, 2, 1]
    assert (tmp_path / "builds").read_text().count("made") == 2
    assert run(builds[0], "git rev-parse HEAD; git diff").stdout.strip() == builds[0].commit
    assert (git("status", "--porcelain"), git("worktree", "list"), git.refs()) == before

    (builds[0].folder / "answer.c").write_text("spoilt by a step")
    assert "return 1" in (built(git, builds[0].commit).folder / "answer.c").read_text()
    assert (tmp_path / "builds").read_text().count("made") == 3


def test_a_commit_that_does_not_build_fails_with_the_compilers_message_each_time(git):
    broken = commit(git, answer_c="int main() { return undeclared_name; }")
    for _ in range(2):
        with pytest.raises(BuildError, match=rf"(?s){broken[:12]} does not build.*undeclared_name"):
            built(git, broken)


def test_a_commit_is_built_by_its_own_setup_or_else_by_todays(git):
    first, bare = git.id_of("HEAD"), commit(git, delegate_toml="")
    (git.folder / "delegate.toml").write_text('setup = "make"')
    assert (len(setup_of(git, first)), setup_of(git, bare)) == (2, ["make"])


def test_a_command_imports_the_commits_modules_and_not_the_working_trees(git, monkeypatch):
    (git.folder / "lib").mkdir()
    old = commit(git, **{"lib/value_py": "print('old')"})
    commit(git, **{"lib/value_py": "print('new')"})
    monkeypatch.setenv("PYTHONPATH", str(git.folder / "lib"))
    assert run(built(git, old, []), "python3 -c 'import value'").stdout == "old\n"


def test_a_submodule_is_there_at_the_commit_that_was_recorded(git, tmp_path):
    inner = repository(tmp_path / "inner")
    commit(inner, part_txt="old")
    git("-c", "protocol.file.allow=always", "submodule", "add", inner.folder, "inner")
    recorded = commit(git)
    commit(Git(git.folder / "inner"), part_txt="new")
    assert (built(git, recorded, []).folder / "inner/part.txt").read_text() == "old"


@pytest.mark.parametrize("text", ["nope", "", "--all", "^HEAD", "HEAD:answer.c", "a\0b", "f" * 40])
def test_what_names_no_commit_is_refused(git, text):
    with pytest.raises(InputError, match="names no commit"):
        commit_of(git, text)
