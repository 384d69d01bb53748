"""What a self-play folder holds. Work is what the settings ask for, minus what is found here.

The champions lie where a run keeps its checkpoints, numbered by the round that they won, so the
folder is a PLAYER like any run.
"""

import re
from dataclasses import replace
from typing import Any, TypeVar

from delegate.runtime.changes import change_line, changed_keys
from delegate.runtime.errors import InputError
from delegate.runtime.store import Store
from training.arena.documents import Document, parse
from training.arena.results.match_result import MatchResult
from training.arena.results.rating import Rating
from training.data import manifest
from training.networks.checkpoint import Checkpoint
from training.networks.runs import RUN, checkpoint_key, open_checkpoint, saved_steps

PLAN = "selfplay.json"

_AFTER_THE_GAMES = re.compile("train .*|epochs|elo[01]|gate_games")
"""Terms that no game depends on. They may still change until a candidate has been trained."""


class SelfplayTerms(Document):
    """All that must stay as it is for the rounds to be of one experiment."""

    terms: dict[str, Any]


class Round(Document):
    """Written last: a round without it is under way."""

    round: int
    champion: int
    """Who played its games and defended its gate: the round that it won, or 0 for the first."""
    games: int
    positions: int
    window_positions: int
    """What the candidate learnt from, the teacher's included."""
    teacher_positions: int
    candidate: str
    """The hash of its weights."""
    promoted: bool
    gate: MatchResult


class Rated(Document):
    champion: int
    rating: Rating


D = TypeVar("D", bound=Document)


class SelfplayFolder:
    def __init__(self, store: Store) -> None:
        self.store = store

    def begin(self, plan: SelfplayTerms, first: Checkpoint) -> None:
        """Start the folder, or make sure that it was started with the same plan."""
        if saved := self.plan():
            unused = [] if self.has_trained(1) else filter(_AFTER_THE_GAMES.fullmatch, plan.terms)
            # The first release did not record its code. Such a folder adopts today's.
            known = {"code": plan.terms["code"]} | saved.terms
            amended = SelfplayTerms(terms=known | {key: plan.terms[key] for key in unused})
            _require_unchanged(self.store, amended.terms, plan.terms)
            if amended != saved:
                self.store.write(PLAN, amended.to_json())
        elif self._is_foreign(first):
            raise InputError(
                f"{self.store} holds a run or a dataset. Name a new folder with --out."
            )
        else:
            self.store.write(PLAN, plan.to_json())
        if not self.store.exists(checkpoint_key(0)):
            self.save_champion(0, first)

    def place(self, round: int, part: str) -> Store:
        return self.store / _key(round, part)

    def has_trained(self, round: int) -> bool:
        """Whether this round's candidate ever got as far as a checkpoint."""
        return bool(self.round(round) or saved_steps(self.place(round, "candidate")))

    def champion(self, round: int) -> str:
        """The file of the champion that this round made."""
        return self.store.name_of(checkpoint_key(round))

    def save_champion(self, round: int, winner: Checkpoint) -> None:
        """Only the weights and their origin are kept, as no training resumes from a champion."""
        origin = {key: value for key, value in winner.training.items() if key != "state"}
        bare = replace(
            winner, step=round, epoch=None, positions=None, training=origin, optimizer={}
        )
        self.store.write(checkpoint_key(round), bare.to_bytes())

    def plan(self) -> SelfplayTerms | None:
        return self._read(SelfplayTerms, PLAN)

    def round(self, round: int) -> Round | None:
        return self._read(Round, _key(round, "round.json"))

    def rated(self, champion: int) -> Rated | None:
        return self._read(Rated, _key(champion, "rating.json"))

    def record_round(self, round: Round) -> None:
        self.store.write(_key(round.round, "round.json"), round.to_json())

    def record_rating(self, rated: Rated) -> None:
        self.store.write(_key(rated.champion, "rating.json"), rated.to_json())

    def _read(self, kind: type[D], key: str) -> D | None:
        content = self.store.read(key)
        return None if content is None else parse(kind, content, self.store.name_of(key))

    def _is_foreign(self, first: Checkpoint) -> bool:
        if self.store.exists(RUN) or self.store.exists(manifest.KEY):
            return True
        steps = saved_steps(self.store)
        return bool(steps) and (
            steps[0] != 0 or open_checkpoint(self.champion(0)).digest != first.digest
        )


def _key(round: int, part: str) -> str:
    return f"rounds/{round:04}/{part}"


def _require_unchanged(store: Store, was: dict[str, Any], now: dict[str, Any]) -> None:
    # A key on one side only comes from another release, and not from the user.
    changed = [key for key in changed_keys(was, now) if key in was and key in now]
    if changed == ["code"]:
        raise InputError(
            f"{store} was begun by other code, whose rounds would not compare with new ones. Go "
            f"back to that code, or go on from its champion: `delegate selfplay {store} --out NEW`."
        )
    if changed:
        changes = (change_line(f"  {key}", was[key], now[key]) for key in changed)
        raise InputError(
            "\n".join([f"{store} was started with other settings:", *changes])
            + "\nRepeat them to go on, or name a new folder with --out "
            f"(`delegate selfplay {store}` starts it from this one's champion)."
        )
