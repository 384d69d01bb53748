"""What is too large to land. It is found before hashing, so it never enters the object store."""

import posixpath
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from delegate.harness.config import FILE, Config
from delegate.runtime.git import Git, joined
from delegate.runtime.output import size
from delegate.runtime.templates import listed


class Excess(NamedTuple):
    paths: set[str]
    problems: list[str]


def excess(
    git: Git, config: Config, altered: Collection[str], added: Collection[str], exempt: set[str]
) -> Excess:
    """Over a bound on the whole commit, the fullest folders go first, so the rest is backed up.

    The files `exempt` do not count towards those bounds.
    """
    sizes = _sizes(git, [*altered, *added])
    large = sorted(path for path, count in sizes.items() if count > config.max_file_mb * 1e6)
    paths, problems = set(large), []
    if large:
        problems.append(
            f"These are over the limit of {config.max_file_mb:g} MB a file, so they must be "
            f"removed or ignored: {listed(large)}."
        )
    skipped = paths | exempt
    sizes = {path: count for path, count in sizes.items() if path not in skipped}
    bounds = [
        (
            dict.fromkeys(set(added) - skipped, 1),
            config.max_new_files,
            "max_new_files",
            "{:,.0f} files".format,
        ),
        (sizes, config.max_commit_mb * 1e6, "max_commit_mb", size),
    ]
    for weights, bound, key, shown in bounds:
        if folders := _fullest(weights, bound):
            paths.update(*folders.values())
            problems.append(
                f"The work adds {shown(sum(weights.values()))}, and `{key}` in {FILE} allows "
                f"{shown(bound)}. Most are in {listed(list(folders), 5)}. Remove or ignore what is "
                "generated."
            )
    return Excess(paths, problems)


def _fullest(weights: dict[str, int], bound: float) -> dict[str, list[str]]:
    """The files of as many folders as must go for the rest to keep within `bound`."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for path in weights:
        groups[posixpath.dirname(path) or "."].append(path)
    loads = {folder: sum(weights[path] for path in paths) for folder, paths in groups.items()}
    left, found = sum(loads.values()), {}
    for folder in sorted(loads, key=lambda each: -loads[each]):
        if left > bound:
            found[folder] = groups[folder]
            left -= loads[folder]
    return found


def _sizes(git: Git, paths: list[str]) -> dict[str, int]:
    """Of the files that git itself would hold, and not Git LFS."""
    files = [path for path in paths if (git.folder / path).is_file()]
    if files and git.ask("config", "filter.lfs.clean"):
        answers = git.paths("check-attr", "--stdin", "filter", stdin=joined(files))
        files = [p for p, kind in zip(answers[::3], answers[2::3], strict=True) if kind != "lfs"]
    return {path: (git.folder / path).lstat().st_size for path in files}
