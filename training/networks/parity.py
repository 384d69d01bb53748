"""The check that a network plays as it was trained.

A checkpoint holds torch's answers for some positions, and whatever runs it must give the same. The
engine is thus compared with torch at every load, without loading torch.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delegate.runtime.errors import SetupError
from engine._native.networks import board_planes, move_indices, policy_logits
from engine.rules import Game
from engine.search import Evaluator, Network
from training.networks.checkpoint import Checkpoint

POSITIONS = (
    "rnbqkb1r/pp2pppp/2p2n2/3p4/3P4/2N1P1P1/PPP2P1P/R1BQKBNR b KQkq - 0 4",
    "r1b1kbnr/pppp1ppp/2n1p3/8/2BPq3/2P5/PP3PPP/RNBQK1NR w KQkq - 0 5",
    "rnbqkb1r/ppp2ppp/4pn2/3pP3/3P4/8/PPP2PPP/RNBQKBNR w KQkq d6 0 4",
    "r4rk1/1bqnppbp/2p3p1/pP1p4/P2Pn3/4PNP1/NPQ2PBP/R1B1R1K1 w - - 1 15",
    "2b2rk1/rpp2pp1/p2bpn1p/n2p3q/PP1P4/2PBBN1P/3NQPP1/3RK2R b - - 0 15",
    "r3k2r/pppq1ppp/2n2n2/3pp3/3PP3/2N2N2/PPPQ1PPP/R3K2R b KQkq - 4 9",
    "r5k1/r2b1pbp/1n3np1/p1Np4/P2Pp2N/4PPP1/1P1B3P/R1R2BK1 b - - 9 26",
    "r5r1/pb1p1qnk/np4Rp/2pP1p1P/2P1p3/P1N1P3/1P3P2/R1BQKB2 b - - 13 27",
    "4q1r1/p6k/bp1B4/2pP1P1p/2P1n1nQ/P1N5/1P2B3/3RK3 w - - 0 44",
    "5bk1/2p2p2/p1N1r1pp/2P5/6b1/P3B1P1/2P2P1P/2R3K1 w - - 2 28",
    "8/1P1r4/R1R2pkp/4p3/2P5/3p3P/5PK1/8 w - - 2 44",
    "2N5/5p2/1B6/5k1p/p2b2p1/P5P1/2P2P1P/6K1 b - - 1 44",
)
"""From all phases of a game, with a check, castling, en passant and promotions among them."""


class Outputs(NamedTuple):
    value: float
    logits: NDArray[Any]
    """Of the legal moves, in the order of `Game.legal_moves`."""


def recorded(checkpoint: Checkpoint, answers: Sequence[Outputs]) -> dict[str, Any]:
    """The answers for `POSITIONS`, as a checkpoint stores them."""
    positions = {}
    for fen, (value, logits) in zip(POSITIONS, answers, strict=True):
        rounded = (round(logit, 5) for logit in logits.tolist())
        moves = dict(zip(Game(fen).legal_moves(), rounded, strict=True))
        positions[fen] = {"value": round(value, 6), "logits": moves}
    return {"weights": checkpoint.digest, "positions": positions}


def questions(checkpoint: Checkpoint) -> list[str]:
    """The positions that it has answers for. Empty if those were computed from other weights."""
    if not checkpoint.answers or checkpoint.answers["weights"] != checkpoint.digest:
        return []
    return list(checkpoint.answers["positions"])


def by_engine(network: Network, fens: Sequence[str]) -> list[Outputs]:
    games = [Game(fen) for fen in fens]
    if isinstance(network, Evaluator):
        return [Outputs(network.value(g), np.array(policy_logits(network, g))) for g in games]
    forward = network(len(games))
    forward.planes[:] = [board_planes(game) for game in games]
    forward(len(games))
    rows = zip(games, forward.value, forward.policy, strict=True)
    return [Outputs(float(value), logits[move_indices(game)]) for game, value, logits in rows]


def require_same(checkpoint: Checkpoint, given: Sequence[Outputs], by: str) -> None:
    """`given` are the answers of `by` for the checkpoint's `questions`."""
    stored = checkpoint.answers["positions"]
    values = np.array([each["value"] for each in stored.values()])
    logits = [
        np.array([each["logits"][move] for move in Game(fen).legal_moves()])
        for fen, each in stored.items()
    ]
    outputs = {
        "values": (values, np.array([answer.value for answer in given])),
        "logits": (_centred(logits), _centred([answer.logits for answer in given])),
    }
    least, share = checkpoint.architecture.tolerance
    for name, (trained, played) in outputs.items():
        error, allowed = _size(played - trained), least + share * _size(trained)
        if not error <= allowed:
            raise SetupError(
                f"{by} does not compute the network that {checkpoint.source} was trained as: its "
                f"{name} are off by {error:.2g}, where rounding explains {allowed:.2g}. A change "
                "to a network must be made for training and for play alike: in "
                f"{checkpoint.architecture.definitions}."
            )


def _centred(logits: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([row - row.mean() for row in logits])


def _size(numbers: NDArray[Any]) -> float:
    return float(np.sqrt(np.mean(np.square(numbers, dtype=np.float64))))
