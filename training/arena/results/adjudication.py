"""Adjudication by score: its settings, and the check of a saved game against its comments."""

import math
import re
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from delegate.runtime.settings import Formerly, Settings
from engine.arena import Adjudication
from engine.rules import Game
from training.arena.results.pgn import SavedGame

TAG, NONE = "Adjudication", "none"

_SCORE = re.compile(r"([+-]?)(?:M\d+|(\d+\.\d\d))/")


class AdjudicationSettings(Settings):
    model_config = ConfigDict(title="The games")

    adjudicate: Annotated[bool, Formerly(False)] = False
    """End a game once both players' scores agree on a win or a draw."""
    win_score: Annotated[int, Formerly(600)] = Field(600, ge=1, le=100_000)
    """The centipawns by which both players must put the winner ahead."""
    win_moves: Annotated[int, Formerly(3)] = Field(3, ge=0, le=1000)
    """For so many moves of each. 0 adjudicates no wins."""
    draw_score: Annotated[int, Formerly(20)] = Field(20, ge=0, le=100_000)
    """The centipawns from level within which both players must score a draw."""
    draw_moves: Annotated[int, Formerly(8)] = Field(8, ge=0, le=50)
    """For so many moves of each, without a capture or a pawn's move. 0 adjudicates no draws."""
    draw_after: Annotated[int, Formerly(34)] = Field(34, ge=0, le=10_000)
    """No draw is adjudicated until this move has been played."""

    @model_validator(mode="after")
    def _describe_a_rule(self) -> Self:
        changed = self.model_dump(include=set(Adjudication._fields), exclude_defaults=True)
        if changed and not self.adjudicate:
            raise ValueError(
                f"{min(changed)} has no effect without adjudication. Add --adjudicate."
            )
        if self.adjudicate and not (self.win_moves or self.draw_moves):
            raise ValueError("with win_moves and draw_moves at 0, nothing is adjudicated.")
        return self

    @property
    def adjudication(self) -> Adjudication | None:
        if not self.adjudicate:
            return None
        return Adjudication(**self.model_dump(include=set(Adjudication._fields)))


def to_tag(rule: Adjudication | None) -> str:
    return " ".join(f"{key}={value}" for key, value in rule._asdict().items()) if rule else NONE


def adjudicated(saved: SavedGame, replayed: Game) -> tuple[str, str] | None:
    """The result and the ending that the game's last scores give under its own rule, if any."""
    values = re.findall(r"=(\d{1,9})\b", saved.tags.get(TAG, NONE))
    if len(values) != len(Adjudication._fields):
        return None
    rule, scores = Adjudication(*map(int, values)), _whites_scores(saved, replayed)

    def within(moves: int, low: float, high: float) -> bool:
        recent = scores[-2 * moves :]
        return 0 < 2 * moves == len(recent) and all(low <= score <= high for score in recent)

    if within(rule.win_moves, rule.win_score, math.inf):
        return "1-0", "adjudicated_win"
    if within(rule.win_moves, -math.inf, -rule.win_score):
        return "0-1", "adjudicated_win"
    quiet_plies, move_number = map(int, replayed.fen.split()[-2:])
    is_due = move_number > rule.draw_after and quiet_plies >= 2 * rule.draw_moves
    if is_due and within(rule.draw_moves, -rule.draw_score, rule.draw_score):
        return "1/2-1/2", "adjudicated_draw"
    return None


def _whites_scores(saved: SavedGame, replayed: Game) -> list[float]:
    """In centipawns, for the last moves that have a score. A mate is infinite."""
    scores, by_white = [], not replayed.white_to_move
    for comment in reversed(saved.comments):
        if not (found := _SCORE.match(comment)):
            break
        size = round(100 * float(found[2]), 0) if found[2] else math.inf
        scores.append(size if (found[1] != "-") == by_white else -size)
        by_white = not by_white
    return scores[::-1]
