"""The tune stage: SPSA over the search's constants, and then a match on fresh games."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field

from delegate.runtime.errors import InputError
from delegate.runtime.files import write_atomically
from delegate.runtime.output import note
from delegate.runtime.progress import progress
from engine.settings import SearchSettings, tuned_constants
from training.arena.documents import Document, parse
from training.arena.match import MatchSettings, play_match
from training.arena.play.entrants import Entrant, own_entrant
from training.arena.play.openings import load_book
from training.arena.play.pairing import GameSettings, default_path
from training.arena.play.runner import GameRunner
from training.arena.play.side import SideSettings
from training.arena.play.unused_settings import of_the_other_family
from training.arena.results import adjudication
from training.arena.results.adjudication import AdjudicationSettings
from training.arena.results.match_result import MatchResult
from training.arena.statistics.spsa import Constant, Setpoint, Spsa
from training.players import OwnPlayer

_WHITES_LEAD = {"1-0": 1, "0-1": -1}


class TuneSettings(AdjudicationSettings, GameSettings):
    constant: list[str] = Field(default_factory=list)
    """A constant to tune, as NAME or NAME=STEP. Repeatable. By default cpuct, cpuct_growth, fpu,
    policy_temperature, burst and, with --tc, the three of the clock."""
    pairs: int = Field(2000, ge=1, le=1_000_000)
    """Pairs of games to tune on."""
    round_pairs: int = Field(8, ge=1, le=4096)
    """Pairs that are played before the constants move. Give several for each core."""
    confirm_pairs: int = Field(500, ge=1, le=100_000)
    """Pairs of fresh games between the tuned constants and the first ones."""


class TuningRounds(Document):
    terms: dict[str, str]
    leads: list[int]
    """For each round, the wins less the losses of the first rival."""


@dataclass(frozen=True)
class Tuning:
    start: Setpoint
    tuned: Setpoint
    confirmation: MatchResult
    pgn: Path

    @property
    def confirmed(self) -> bool:
        return not self.confirmation.withheld and self.confirmation.interval[0] > 0


def tune(
    player: OwnPlayer, side: SideSettings, settings: TuneSettings, cluster: str | None = None
) -> Tuning:
    def entrant(values: Setpoint) -> Entrant:
        return own_entrant(
            replace(player, settings=player.settings.model_copy(update=values)), side
        )

    constants = constants_named(settings.constant, player, side)
    spsa = Spsa(constants, settings.pairs, settings.seed)
    start = spsa.path[0]
    wanted = settings.pairs + settings.confirm_pairs
    book = load_book(settings.book, settings.book_plies, settings.seed, wanted)
    # The confirmation gets the openings that follow these, and no others.
    for_tuning = min(settings.pairs, len(book.openings) - settings.confirm_pairs)
    if for_tuning < min(settings.pairs, settings.round_pairs):
        raise InputError(
            f"The book's {len(book.openings):,} openings are too few to tune on, once "
            f"{settings.confirm_pairs:,} are kept for the confirmation. Name a larger --book, or "
            "lower --confirm-pairs."
        )
    terms = {
        "Setup": entrant(start).setup,
        "Constants": " ".join(f"{name}={each.step}" for name, each in constants.items()),
        "Pairs": f"{settings.pairs} in rounds of {settings.round_pairs}",
        "Book": f"the first {for_tuning} of {book.description}",
        "Seed": str(settings.seed),
        "MaxPlies": str(settings.max_plies),
        adjudication.TAG: adjudication.to_tag(settings.adjudication),
    }
    path = default_path(f"{player.name} tuned", terms).with_suffix(".json")
    leads = parse(TuningRounds, path.read_bytes(), path).leads if path.exists() else []
    if leads:
        note(f"Continuing from the {len(leads):,} rounds in {path}.")
    for lead in leads:
        spsa.learn(lead)

    games, done = 2 * settings.pairs, len(leads) * settings.round_pairs
    runner = GameRunner(cluster, settings.threads, settings.max_plies, games, settings.adjudication)
    path.parent.mkdir(exist_ok=True)
    with progress(f"Tuning {player.name}", games, min(2 * done, games)) as report:
        for first in range(done, settings.pairs, settings.round_pairs):
            pairs = range(first, min(first + settings.round_pairs, settings.pairs))
            scheduled = [
                (book[pair % for_tuning], white, pair) for pair in pairs for white in (True, False)
            ]
            a, b = map(entrant, spsa.rivals())
            with closing(runner.play(a, b, scheduled)) as played:
                lead = sum(
                    _WHITES_LEAD.get(game.result, 0) * (1 if scheduled[game.fixture][1] else -1)
                    for game in played
                )
            spsa.learn(lead)
            leads.append(lead)
            write_atomically(path, TuningRounds(terms=terms, leads=leads).to_json())
            report(2 * pairs.stop, as_flags(spsa.path[-1]))

    tuned = spsa.best()
    if tuned == start:
        raise InputError("No constant moved, so there is nothing to test. Raise --pairs or a step.")
    shared = settings.model_dump(include=set(MatchSettings.model_fields), exclude_unset=True)
    match = MatchSettings(**shared | {"pairs": settings.confirm_pairs})
    result, pgn = play_match(entrant(tuned), entrant(start), match, None, for_tuning, cluster)
    return Tuning(start, tuned, result, pgn)


def constants_named(
    given: Sequence[str], player: OwnPlayer, start: SideSettings
) -> dict[str, Constant]:
    """From each `NAME` or `NAME=STEP`, or all that can be tuned if none is given."""
    marks, foreign = tuned_constants(), of_the_other_family(player.native)
    usable = [name for name in marks if name not in foreign]
    usable_now = [name for name in usable if start.tc or not marks[name].on_a_clock]
    ranges, constants = SearchSettings.model_json_schema()["properties"], {}
    for text in given or usable_now:
        name, has_step, step = text.partition("=")
        name = name.replace("-", "_")
        if name not in usable_now:
            cure = "Add --tc" if name in usable else f"Name one of {', '.join(usable_now)}"
            raise InputError(f"--constant: {name!r} cannot be tuned for {player.name}. {cure}.")
        if name in constants:
            raise InputError(f"--constant: {name} is named twice.")
        low, high = ranges[name]["minimum"], ranges[name]["maximum"]
        size = _step(step, high - low) if has_step else marks[name].step
        constants[name] = Constant(getattr(start, name), size, low, high)
    return constants


def as_flags(values: Mapping[str, float]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value:.3g}" for name, value in values.items())


def _step(text: str, most: float) -> float:
    try:
        step = float(text)
    except ValueError:
        step = math.nan
    if not 0 < step < most:
        raise InputError(
            f"--constant: the step {text!r} is not a number above 0 and below {most:g}."
        )
    return step
