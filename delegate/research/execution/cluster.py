"""A study's cells on a cluster: what a node must have for them, and what is sent to it.

Steps read and write the store themselves, so every node must reach it. A node that sees this
checkout works in it. Any other gets a copy of the files that the study reads.
"""

import secrets
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, nullcontext, redirect_stderr
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from delegate.cluster.pool import Needs, Pool, open_pool
from delegate.research.checkout import Checkout
from delegate.research.execution.cells import Cell, CellRunner, FinishedCell, by_arm
from delegate.research.planning.graph import ExistingInput, StepGraph
from delegate.research.site import Site
from delegate.research.sources.tree import working_files
from delegate.runtime import hashing
from delegate.runtime.changes import changed_keys
from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.files import write_atomically
from delegate.runtime.output import size
from delegate.runtime.store import Store
from delegate.runtime.templates import listed

MOST_BYTES = 250_000_000
"""The limit on a copy, which is held in memory here and on each worker."""

Copy = Mapping[str, tuple[bytes, int]]
"""From a path in the checkout to the file's content and mode."""


@dataclass(frozen=True)
class ClusterCells:
    pool: Pool
    marker: Path
    """A file by which a node can tell whether it shares this checkout's disk."""
    files: Mapping[str, Path]

    def __call__(self, runner: CellRunner, cells: Sequence[Cell]) -> Generator[FinishedCell]:
        copy = {name: (path.read_bytes(), path.stat().st_mode) for name, path in self.files.items()}
        runner.cache.confirm()
        return self.pool.map(
            partial(_OnNode, runner, self.marker, copy), by_arm(runner.graph, cells)
        )


@contextmanager
def open_cluster(
    cluster: str | None, checkout: Checkout, graph: StepGraph
) -> Iterator[ClusterCells | None]:
    """The cluster, once each of its nodes is seen to be able to run `graph`."""
    if cluster is None:
        yield None
        return
    if graph.commits:
        raise InputError(
            f"{graph.source}: [commits] are built on this machine. Leave out --cluster."
        )
    token, store, files = secrets.token_hex(8), graph.site.store(), _files_read(checkout, graph)
    key, marker = f".cluster-{token}", checkout.own_git_folder / "delegate" / f"cluster-{token}"
    total_bytes = sum(path.stat().st_size for path in files.values())
    facts = partial(_facts, graph, store, key, checkout.root, marker, total_bytes)
    try:
        write_atomically(marker, "")
        store.write(key, token)
        with open_pool(cluster, 1, Needs(_packages(graph), facts, cores=None)) as pool:
            yield ClusterCells(pool, marker, files if total_bytes <= MOST_BYTES else {})
    finally:
        marker.unlink(missing_ok=True)
        store.delete(key)


@dataclass(frozen=True)
class _OnNode:
    runner: CellRunner
    marker: Path
    copy: Copy

    def __call__(self, cell: Cell) -> FinishedCell:
        # Hours of progress belong in the node's log, where they can be followed.
        with (
            self._in_a_checkout() as runner,
            redirect_stderr(sys.__stderr__),
            chdir(runner.graph.site.root),
        ):
            return runner(cell)

    def stop(self) -> None:
        """A node interrupts a task as Ctrl-C does, at which a step saves its work."""

    @contextmanager
    def _in_a_checkout(self) -> Iterator[CellRunner]:
        if self.marker.exists():
            yield self.runner
            return
        with TemporaryDirectory(prefix="delegate-cell-") as scratch:
            root, runner = Path(scratch).resolve(), self.runner
            for name, (content, mode) in self.copy.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(content)
                (root / name).chmod(mode)
            site = Site(Checkout(root, root, root))
            graph = StepGraph(runner.graph.filled(), site, runner.graph.source, {})
            if changed := changed_keys(runner.graph.input_hashes, graph.input_hashes):
                raise InputError(f"{listed(changed)} changed while the study ran. Restore that.")
            cache = replace(runner.cache, site=site, confirm=partial(self._confirm, root))
            yield replace(runner, graph=graph, cache=cache)

    def _confirm(self, root: Path) -> None:
        if changed := [
            name
            for name in sorted(self.copy.keys() & self.runner.cache.versions.files.keys())
            if not (root / name).is_file() or (root / name).read_bytes() != self.copy[name][0]
        ]:
            raise InputError(
                f"A step changed the study's code, in {listed(changed)}, so it is not kept. If "
                "those files are not its code, list what is under `code`, and use --amend."
            )


def _packages(graph: StepGraph) -> list[str]:
    paths = {path for node in graph for path in node.kind.code or ()}
    modules = {node.kind.target.partition(":")[0] for node in graph}
    return sorted({name.partition("/")[0].partition(".")[0] for name in paths | modules})


def _files_read(checkout: Checkout, graph: StepGraph) -> dict[str, Path]:
    runs_own_code = any(node.kind.code is None for node in graph)
    names = working_files(checkout.git) if runs_own_code else {}
    files = {name: checkout.root / name for name in names}
    for existing in graph.existing.values():
        if existing.path and _is_inside(existing.name):
            for path in [existing.path, *existing.path.rglob("*")]:
                files[Path(existing.name, path.relative_to(existing.path)).as_posix()] = path
    return {name: path for name, path in files.items() if path.is_file()}


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _reaches(existing: ExistingInput) -> bool:
    """Whether a node that works in a copy has this input."""
    if existing.path is None or _is_inside(existing.name):
        return True
    is_there = Path(existing.name).is_absolute() and existing.path.exists()
    return is_there and hashing.of_path(existing.path) == existing.identity


def _facts(
    graph: StepGraph, store: Store, key: str, root: Path, marker: Path, total_bytes: int
) -> dict[str, str]:
    """Runs on every node. Raises if the study cannot run there, else gives its tools' versions."""
    if not store.exists(key):
        raise SetupError(
            f"it does not see the study's store, {store}. Set `store` in delegate.toml to an "
            "s3:// URL, or to a folder that every node has at the same path."
        )
    if not marker.exists():
        if total_bytes > MOST_BYTES:
            raise SetupError(
                f"it does not see {root}, and the {size(total_bytes)} that the study reads there "
                f"are over the {size(MOST_BYTES)} that can be sent. Mount it at the same path."
            )
        for existing in graph.existing.values():
            if not _reaches(existing):
                raise SetupError(
                    f"it lacks this machine's {existing.name}, and only what lies inside the "
                    "repository is sent. Move it there, or give every node the same absolute path."
                )
    with chdir(root) if marker.exists() else nullcontext():
        for node in graph:
            node.step.require_ready()
        return {name: version for node in graph for name, version in node.step.tools().items()}
