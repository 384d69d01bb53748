"""The benchmark as one function, from its settings to its figures."""

import os
import time
from dataclasses import dataclass, field
from enum import StrEnum
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.output import note
from delegate.runtime.settings import Formerly, Settings, validated
from engine._native.arena import usable_cores
from engine._native.data import client_overhead
from engine._native.networks import random_sparse
from engine._native.search import Peer
from engine.search import Evaluator, Network, Player
from engine.settings import MOST_SIMS
from training.bench.signature import signature
from training.bench.workloads import (
    ManyGames,
    Workload,
    fresh_searches,
    in_threads,
    peer_searches,
    repeated,
    side_by_side,
)
from training.networks.families.sparse.family import Sparse
from training.networks.inference import load
from training.networks.registry import architecture_named
from training.networks.untrained import untrained
from training.players import PlayerSettings, resolve_own
from training.stockfish import find_stockfish

LC0_OPTIONS = {
    "Backend": "random",
    "Threads": "1",
    "TaskWorkers": "0",
    "NNCacheSize": "0",
    "MaxPrefetch": "0",
    "SmartPruningFactor": "0",
}
"""One thread, and no shortcut that would make its count of nodes differ from ours."""
LC0_MINIBATCHES = (32, 256)
"""Which is quicker depends on the machine, so both run and the better counts."""
GAMES_ON_CPU, GAMES_ON_GPU = 16, 256
MOST_THREADS_ON_GPU = 4
RESNET_ON_GPU = "resnet-20x256"
TRAINED_TWIN = "twin-128"
TRAINING_TIMES = 4
"""A training is timed once, and so for longer than a figure that is a median."""
POSITIONS_A_SECOND = 200_000
SHARED_SIMS = 40_000
"""About a move's worth on a fast clock. A search of 800 is over before a thread could help."""


class Measure(StrEnum):
    """What `delegate bench --only` takes, with the keys that each adds to `--json`."""

    TREE = "tree"
    """The search with an evaluator that answers from a hash, as lc0's `random` backend does:
    `tree_sims_per_s`, `tree_vs_peer`."""
    DEFAULT = "default"
    """The search with the shipped network: `default_sims_per_s`, `default_vs_peer`."""
    SPARSE = "sparse"
    """The search with `--sparse`: `sparse_sims_per_s`, `sparse_vs_peer`."""
    CPU = "cpu"
    """The same by CPU time, which other programs disturb less. Only if asked for:
    `sparse_sims_per_cpu_s`."""
    THREADS = "threads"
    """Two `sparse` searches at once: `two_threads_sims_per_s`, `two_threads_vs_one`."""
    SHARED = "shared"
    """`default` with two threads on one tree against one, at 40,000 simulations:
    `shared_sims_per_s`, `unshared_sims_per_s`, `shared_vs_one`."""
    RESNET = "resnet"
    """The positions that `--resnet` evaluates for many games, cache hits aside, against its bare
    forward pass: `resnet_evals_per_s`, `forward_evals_per_s`, `resnet_vs_forward`."""
    CLIENT = "client"
    """Our CPU time when driving Stockfish at depth 4 with 8 lines: `client_us_per_position`."""
    SIGNATURE = "signature"
    """A hash of the visits in 24 searches each by a seeded `sparse-128` and by `default`:
    `signature`."""
    PARITY = "parity"
    """On a GPU, or if asked for. A ResNet's forward pass and twelve training steps of each family,
    against the CPU's, and sixteen short games: `forward_error`, `resnet_step_error` (both within
    3%), `sparse_step_error`, `twin_step_error` (0.5%), `arena_games`."""
    TRAINING = "training"
    """On a GPU, or if asked for. The trainer's speed against its bare step:
    `resnet_training_vs_step`, `twin_training_vs_step`."""


class BenchSettings(Settings):
    only: list[Measure] = Field(default_factory=list)
    """Take only this measure. May be repeated."""
    peer: str | None = None
    """The path of lc0, or of another UCI engine, to run beside ours."""
    seconds: float = Field(2.0, gt=0, le=3600)
    """The time spent on each figure."""
    sims: int = Field(800, ge=1, le=MOST_SIMS)
    """Simulations in each search."""
    sparse: str = "sparse-128"
    """The sparse network: an architecture, for seeded weights, or a checkpoint or run."""
    resnet: str = "resnet-5x64"
    """The ResNet: an architecture, or a checkpoint or run. On a GPU, resnet-20x256."""
    games: int | None = Field(None, ge=1, le=4096)
    """The ResNet's games in each batch. By default, 16 on the CPU and 256 on a GPU."""
    device: str = "cpu"
    """cpu, cuda or cuda:N. On a GPU, every CUDA path is checked and measured too."""
    compile: Annotated[bool, Formerly(True)] = True
    """On a GPU, train a ResNet through torch.compile."""
    int8: bool = False
    """Run the ResNet on the CPU in 8-bit integers."""
    stockfish: str | None = None
    """The Stockfish that the UCI client is timed with, if not the installed one."""

    def wants(self, measure: Measure) -> bool:
        if self.only:
            return measure in self.only
        if measure in (Measure.PARITY, Measure.TRAINING):
            return self.device != "cpu"
        return measure != Measure.CPU


@dataclass
class BenchResult:
    figures: dict[str, float] = field(default_factory=dict)
    signature: str | None = None
    peer: str | None = None

    @property
    def unequal(self) -> list[str]:
        """The paths that do not compute what the CPU does. An error of NaN counts."""
        return [key for key, most in MOST_ERROR.items() if not self.figures.get(key, 0) <= most]


RATIOS = {
    "tree_vs_peer": ("tree_sims_per_s", "peer_nodes_per_s"),
    "default_vs_peer": ("default_sims_per_s", "peer_nodes_per_s"),
    "shared_vs_one": ("shared_sims_per_s", "unshared_sims_per_s"),
    "sparse_vs_peer": ("sparse_sims_per_s", "peer_nodes_per_s"),
    "two_threads_vs_one": ("two_threads_sims_per_s", "sparse_sims_per_s"),
    "resnet_vs_forward": ("resnet_evals_per_s", "forward_evals_per_s"),
    "resnet_training_vs_step": ("resnet_training_per_s", "resnet_step_per_s"),
    "twin_training_vs_step": ("twin_training_per_s", "twin_step_per_s"),
}
MOST_ERROR = {
    "forward_error": 0.03,
    "resnet_step_error": 0.03,
    "sparse_step_error": 0.005,
    "twin_step_error": 0.005,
}
"""A ResNet plays and trains in 16 bits on a GPU. The others train in 32."""


def bench(settings: BenchSettings) -> BenchResult:
    chosen = settings.model_dump(include={"sims", "device", "int8"})
    playing = validated(PlayerSettings, chosen, "bench")
    result = BenchResult()
    workloads: dict[str, Workload] = {}
    if settings.peer is not None:
        for size in LC0_MINIBATCHES:
            peer = Peer(settings.peer, LC0_OPTIONS | {"MinibatchSize": str(size)})
            workloads[f"peer {size}"] = peer_searches(peer, settings.sims)
            result.peer = peer.name
    workloads |= _own_workloads(settings, playing)

    figures = result.figures = side_by_side(workloads, settings.seconds)
    if result.peer is not None:
        figures["peer_nodes_per_s"] = max(figures.pop(f"peer {size}") for size in LC0_MINIBATCHES)
    if settings.wants(Measure.PARITY) or settings.wants(Measure.TRAINING):
        figures |= _with_torch(settings)
    for ratio, (ours, yardstick) in RATIOS.items():
        if ours in figures and figures.get(yardstick):
            figures[ratio] = figures[ours] / figures[yardstick]
    if settings.wants(Measure.CLIENT):
        figures |= _client(settings)
    if settings.wants(Measure.SIGNATURE):
        result.signature = signature()
    return result


def _own_workloads(settings: BenchSettings, playing: PlayerSettings) -> dict[str, Workload]:
    workloads = {}
    if settings.wants(Measure.TREE):
        workloads["tree_sims_per_s"] = fresh_searches(Player(Evaluator.random(), playing))
    is_timed = settings.wants(Measure.SPARSE) or settings.wants(Measure.THREADS)
    if is_timed or settings.wants(Measure.CPU):
        sparse = Player(_network(settings.sparse, playing), playing)
        if sparse.batched:
            raise InputError(f"--sparse: {settings.sparse} is a ResNet. Give it as --resnet.")
        if is_timed:
            workloads["sparse_sims_per_s"] = fresh_searches(sparse)
        if settings.wants(Measure.CPU):
            workloads["sparse_sims_per_cpu_s"] = fresh_searches(sparse, time.process_time)
        if settings.wants(Measure.THREADS):
            both = [fresh_searches(sparse) for _ in range(2)]
            workloads["two_threads_sims_per_s"] = in_threads(both)
    if settings.wants(Measure.DEFAULT) or settings.wants(Measure.SHARED):
        workloads |= _shipped(settings, playing)
    if settings.wants(Measure.RESNET):
        lanes = _many_games(settings, playing)
        workloads["resnet_evals_per_s"] = in_threads([repeated(one.step) for one in lanes])
        workloads["forward_evals_per_s"] = in_threads([repeated(one.bare_forward) for one in lanes])
    return workloads


def _shipped(settings: BenchSettings, playing: PlayerSettings) -> dict[str, Workload]:
    network, workloads = resolve_own("default", playing).evaluator, {}
    if settings.wants(Measure.DEFAULT):
        workloads["default_sims_per_s"] = fresh_searches(Player(network, playing))
    if settings.wants(Measure.SHARED):
        for key, threads in (("unshared_sims_per_s", 1), ("shared_sims_per_s", 2)):
            long = playing.model_copy(update={"sims": SHARED_SIMS, "search_threads": threads})
            workloads[key] = fresh_searches(Player(network, long))
    return workloads


def _many_games(settings: BenchSettings, playing: PlayerSettings) -> list[ManyGames]:
    """Threads share a GPU, so that the tree work of one overlaps the forward pass of another."""
    open_forward = _network(settings.resnet, playing)
    if isinstance(open_forward, Evaluator):
        raise InputError(f"--resnet: {settings.resnet} is not a ResNet. Give it as --sparse.")
    on_cpu = playing.device == "cpu"
    games = settings.games or (GAMES_ON_CPU if on_cpu else GAMES_ON_GPU)
    threads = 1 if on_cpu else min(usable_cores(), MOST_THREADS_ON_GPU)
    in_one_batch = playing.model_copy(update={"batch": games})
    return [ManyGames(open_forward(games), games, in_one_batch, seed) for seed in range(threads)]


def _network(text: str, playing: PlayerSettings) -> Network:
    if not _is_architecture(text):
        return resolve_own(text, playing).evaluator
    try:
        architecture = architecture_named(text)
    except ValueError as error:
        raise InputError(str(error)) from error
    if type(architecture) is Sparse:
        # An untrained network's policy is flat. This one's is not, so its tree gets deep.
        return random_sparse(architecture.width, 0)
    return load(untrained(text), playing.device, playing.int8)


def _with_torch(settings: BenchSettings) -> dict[str, float]:
    from training.bench import learning, parity
    from training.data.synthetic import synthesize
    from training.networks.devices import explaining_failures
    from training.networks.runs import open_checkpoint

    device, seconds = settings.device, TRAINING_TIMES * settings.seconds
    figures: dict[str, float] = {}
    with (
        TemporaryDirectory(prefix="delegate-bench-") as folder,
        explaining_failures("Name a smaller --resnet"),
    ):
        dataset = synthesize(folder, min(2000 + int(POSITIONS_A_SECOND * seconds), 2_000_000))
        if settings.wants(Measure.PARITY):
            note(f"Comparing {device} with the CPU.")
            figures |= parity.errors(dataset, device, settings.compile)
        if settings.wants(Measure.TRAINING):
            resnet = settings.resnet
            if not _is_architecture(resnet):
                resnet = open_checkpoint(resnet).architecture.name
            for family, network in (("resnet", resnet), ("twin", TRAINED_TWIN)):
                note(f"Training {network} on {device}.")
                rates = learning.rates(dataset, network, device, settings.compile, seconds)
                figures[f"{family}_training_per_s"], figures[f"{family}_step_per_s"] = rates
    return figures


def _is_architecture(text: str) -> bool:
    return text.startswith(("sparse-", "twin-", "resnet-")) and not os.path.lexists(text)


def _client(settings: BenchSettings) -> dict[str, float]:
    try:
        stockfish = find_stockfish(settings.stockfish)
    except SetupError as error:
        if settings.only or settings.stockfish:
            raise
        note(f"The UCI client is not timed. {error}")
        return {}
    positions = max(round(settings.seconds * 500), 20)
    return {"client_us_per_position": 1e6 * client_overhead([str(stockfish.path)], positions)}
