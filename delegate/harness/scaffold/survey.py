"""Reading a repository for the settings that suit it. None of its code is run."""

import posixpath
import re
from dataclasses import replace

from delegate.harness.scaffold import compiled, node, python
from delegate.harness.scaffold.folder import ProjectFolder, Toolset
from delegate.harness.terms.guards import covers
from delegate.runtime.git import Git

_LANGUAGES = (python.with_manifest, node.toolset, compiled.cargo, compiled.go)
_MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "package.json",
    "Cargo.toml",
    "go.mod",
)
# Up to two levels down, under a plain name, and not what only accompanies a project.
_MAY_HOLD_A_PROJECT = re.compile(
    r"(?!(.*/)?(docs?|examples?|samples?|tests?|testdata|fixtures|vendor|third.party)(/|$))"
    r"(?!(.*/)?node_modules)\w[\w. -]*(/\w[\w. -]*)?"
)
# These run outside the sandbox, with the repository's secrets, as soon as the work is pushed.
_CI = (".github/workflows", ".gitea/workflows", ".gitlab-ci.yml", ".circleci", "Jenkinsfile")
_TESTS = (
    *("tests", "test", "spec", "__tests__", "testdata", "*/tests", "*/test", "*/__tests__"),
    *(
        "*/testdata",
        "*_test.*",
        "*.test.*",
        "*.spec.*",
        "test_*",
        "*/test_*.py",
        "test.*",
        "tests.*",
    ),
)


def survey(git: Git) -> Toolset:
    tracked = set(git.paths("ls-files"))
    listed = {*tracked, *git.paths("ls-files", "--others", "--exclude-standard")}
    root = ProjectFolder(git.folder, {p for p in listed if (git.folder / p).is_file()}, tracked)

    found = _in(root)
    if not found.checks:
        inner = [_in(root.below(name)).inside(name) for name in _inner_projects(root)]
        found = Toolset.joined([found, *(each for each in inner if each.checks)])
    wanted = [*found.protected, *_CI]
    protected = [path for path in wanted if any(covers(path, file) for file in root.files)]
    return replace(found, protected=protected, tests=_tests(root))


def _in(folder: ProjectFolder) -> Toolset:
    """A language's own tools come before a Makefile, which may call programs of any kind."""
    languages = [found for read in _LANGUAGES if (found := read(folder))]
    if checked := [each for each in languages if each.checks]:
        return Toolset.joined(checked)
    other = compiled.make(folder) or python.without_manifest(folder)
    return Toolset.joined([*languages, other] if other else languages)


def _inner_projects(root: ProjectFolder) -> list[str]:
    """The outermost folders with a manifest, as a repository of several projects has them."""
    manifests = root.anywhere(*(f"*/{name}" for name in _MANIFESTS))
    folders = set(filter(_MAY_HOLD_A_PROJECT.fullmatch, map(posixpath.dirname, manifests)))
    return sorted(each for each in folders if posixpath.dirname(each) not in folders)


def _tests(root: ProjectFolder) -> list[str]:
    """Those of the usual patterns that cover a file which the earlier ones do not."""
    left, patterns = {path for path in root.files if "test" in path or "spec" in path}, []
    for pattern in _TESTS:
        if covered := {path for path in left if covers(pattern, path)}:
            patterns.append(pattern)
            left -= covered
    return patterns
