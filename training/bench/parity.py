"""Whether each path on a device computes what the CPU does. The figures are relative errors."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from engine.search import Evaluator, Forward
from training.arena.play.entrants import own_entrant
from training.arena.play.local import LocalRunner
from training.arena.play.openings import load_book
from training.arena.play.side import SideSettings
from training.data.dataset import Dataset
from training.networks.checkpoint import Checkpoint
from training.networks.inference import load
from training.networks.untrained import untrained
from training.players import own_player
from training.trainer.feed import batches
from training.trainer.learner import Learner
from training.trainer.settings import TrainSettings, complete_recipe

RESNET, SPARSE, TWIN = "resnet-2x32", "sparse-64", "twin-64"
CAPACITY, THREADS = 40, 4
STEPS, BATCH = 12, 128
GAMES = 16


def errors(dataset: Dataset, device: str, compile: bool) -> dict[str, float]:
    figures, resnet = {}, untrained(RESNET)
    for network in (RESNET, SPARSE, TWIN):
        ours, _ = _trained(network, dataset, device, compile)
        reference, learnt = _trained(network, dataset, "cpu", compile=False)
        figures[f"{learnt.architecture.family}_step_error"] = _error(ours, reference)
        resnet = learnt if network == RESNET else resnet
    figures["forward_error"] = _forward_error(resnet, dataset, device)
    figures["arena_games"] = _games_played(resnet, device)
    return figures


def _trained(
    network: str, dataset: Dataset, device: str, compile: bool
) -> tuple[list[float], Checkpoint]:
    """The policy's and the value's loss at each of some steps, and the weights after them."""
    recipe = complete_recipe(TrainSettings(batch_size=BATCH), network, dataset)
    start, place = untrained(network), torch.device(device)
    learner = Learner(start, recipe, place, compile)
    with closing(batches(dataset.split(0)[0], recipe, place)) as feed:
        # One batch again and again, so that a wrong gradient shows in the next losses.
        batch = next(feed)
    losses = [learner.learn(batch, recipe.lr / 4)[1:3].tolist() for _ in range(STEPS)]
    return np.ravel(losses).tolist(), replace(start, weights=learner.weights())


def _forward_error(checkpoint: Checkpoint, dataset: Dataset, device: str) -> float:
    """The worst over every count of positions, on several threads at once."""
    positions, _ = dataset.split(0)
    planes = positions.batch("planes", seed=0, epoch=0, start=0, size=CAPACITY + THREADS)["planes"]
    on_cpu, on_device = load(checkpoint), load(checkpoint, device)
    assert not isinstance(on_cpu, Evaluator) and not isinstance(on_device, Evaluator)

    def answers(forward: Forward, first: int, count: int) -> tuple[ArrayLike, ArrayLike]:
        forward.planes[:count] = planes[first : first + count]
        forward(count)
        return forward.policy[:count].copy(), forward.value[:count].copy()

    def worst(first: int) -> float:
        """Each thread has other positions, so that it would notice another's answers."""
        reference, forward = answers(on_cpu(CAPACITY), first, CAPACITY), on_device(CAPACITY)
        return float(
            np.max(
                [
                    _error(ours, np.asarray(theirs)[:count], scale=theirs)
                    for count in range(1, CAPACITY + 1)
                    for ours, theirs in zip(answers(forward, first, count), reference, strict=True)
                ]
            )
        )

    with ThreadPoolExecutor(THREADS) as pool:
        return float(np.max(list(pool.map(worst, range(THREADS)))))


def _games_played(checkpoint: Checkpoint, device: str) -> int:
    side = SideSettings(sims=16, device=device)
    entrant = own_entrant(own_player("a", checkpoint, side), side)
    book = load_book(None, 0, 0)
    fixtures = [(book[number].game(), True, number) for number in range(GAMES)]
    return sum(not played.fault for played in LocalRunner(None, 8).play(entrant, entrant, fixtures))


def _error(ours: ArrayLike, reference: ArrayLike, scale: ArrayLike | None = None) -> float:
    size = np.sqrt(np.mean(np.square(reference if scale is None else scale)))
    return float(np.sqrt(np.mean(np.square(np.subtract(ours, reference)))) / size)
