"""Pairs of games, one with each colour from one opening, played into a match's file."""

import re
from collections.abc import Generator, Mapping
from contextlib import closing
from datetime import date
from pathlib import Path

from pydantic import ConfigDict, Field

from delegate.runtime import hashing
from delegate.runtime.errors import EngineError
from delegate.runtime.settings import Settings
from engine.arena import Adjudication
from training import code
from training.arena.play.entrants import Entrant
from training.arena.play.openings import INITIAL, Opening, load_book
from training.arena.play.runner import FinishedGame, GameRunner
from training.arena.results.pgn import FORMAT, ON_TIME, GameFile, SavedGame, tag_value

GAMES_FOLDER = Path("games")

_TERMINATIONS = {
    "ply_cap": "adjudication",
    "crash": "abandoned",
    "adjudicated_win": "adjudication",
    "adjudicated_draw": "adjudication",
    "hang": "time forfeit",
    "time_forfeit": "time forfeit",
    "movetime_forfeit": "time forfeit",
    "illegal_move": "rules infraction",
}


class GameSettings(Settings):
    model_config = ConfigDict(title="The games")

    book: Path | None = None
    """Openings: an EPD or PGN file, or `unbalanced`. By default our own `balanced` book."""
    book_plies: int = Field(16, ge=0, le=1000)
    """How much of each game in a PGN book is the opening."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Decides the order of the openings and our players' random choices."""
    max_plies: int = Field(400, ge=1, le=20_000)
    """Plies after the opening at which a game is drawn."""
    threads: int | None = Field(None, ge=1, le=1024)
    """Threads that play. By default a short measurement chooses."""
    max_faults: int = Field(10, ge=0)
    """Give up after more crashes, hangs, illegal moves and oversteps of a movetime than this."""
    stockfish: str | None = None
    """The Stockfish program. By default the one that is installed."""


class Pairing:
    def __init__(
        self,
        settings: GameSettings,
        planned_games: int,
        used_openings: int = 0,
        cluster: str | None = None,
        adjudication: Adjudication | None = None,
    ) -> None:
        self._settings = settings
        self._runner = GameRunner(
            cluster, settings.threads, settings.max_plies, planned_games, adjudication
        )
        wanted = used_openings + planned_games // 2
        book = load_book(settings.book, settings.book_plies, settings.seed, wanted)
        self.book = book.after(used_openings)
        self.terms = {
            "Book": self.book.description,
            "Seed": str(settings.seed),
            "MaxPlies": str(settings.max_plies),
            "Code": code.of_refereeing(),
        }

    def play(
        self, file: GameFile, a: Entrant, b: Entrant, pairs: int, tags: Mapping[str, str]
    ) -> Generator[None]:
        """Play what `file` lacks of its first `pairs`, yielding after each game is saved."""
        saved = file.games.by_round
        faults = [game.tags["Fault"] for game in saved.values() if game.is_void]
        rounds = [
            (pair, leg) for pair in range(pairs) for leg in (0, 1) if (pair, leg) not in saved
        ]
        scheduled = [(self.book[pair], leg == 0, self._seed(pair, leg)) for pair, leg in rounds]
        self._check_faults(faults, file)
        with closing(self._runner.play(a, b, scheduled)) as games:
            for played in games:
                pair, leg = rounds[played.fixture]
                own = _tags(played, self.book[pair], pair, leg, (a, b))
                # PGN wants its seven standard tags first, and Event is the first of those.
                every = {"Event": "", **own, **file.terms, **tags}
                game = SavedGame({k: tag_value(v) for k, v in every.items()}, played.movetext)
                file.append(game)
                if game.is_void:
                    faults.append(game.tags["Fault"])
                    self._check_faults(faults, file)
                yield

    def _seed(self, pair: int, leg: int) -> int:
        digest = hashing.of_text(f"{self._settings.seed} {pair} {leg}")
        return int(digest[:16], 16)

    def _check_faults(self, faults: list[str], file: GameFile) -> None:
        if len(faults) > self._settings.max_faults:
            raise EngineError(
                f"The players forfeited {len(faults)} games, all recorded in {file.path}. "
                f"The last: {faults[-1].rstrip('.')}. Fix the cause and start a new file, or "
                "raise --max-faults to go on."
            )


def default_path(title: str, terms: Mapping[str, str]) -> Path:
    """The same for the same terms, so that a command run again finds its games."""
    digest = hashing.of_value(dict(terms))
    return GAMES_FOLDER / f"{slug(title)[-80:]}-{digest[:8]}.pgn"


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")


def _tags(
    played: FinishedGame, opening: Opening, pair: int, leg: int, sides: tuple[Entrant, Entrant]
) -> dict[str, str]:
    a, b = sides
    names = (f"{a.name} (A)", f"{b.name} (B)") if a.name == b.name else (a.name, b.name)
    fault = played.fault
    if played.ending in ON_TIME:
        fault = f"{names[leg] if played.result == '0-1' else names[1 - leg]} {fault}"
    return {
        "Site": "?",
        "Date": f"{date.today():%Y.%m.%d}",
        "Round": f"{pair + 1}.{leg + 1}",
        "White": names[leg],
        "Black": names[1 - leg],
        "Result": played.result,
        **({} if opening.fen == INITIAL else {"SetUp": "1", "FEN": opening.fen}),
        **_clock_tags(sides[leg], sides[1 - leg]),
        "PlyCount": str(played.plies),
        "Termination": _TERMINATIONS.get(played.ending, "normal"),
        "Ending": played.ending,
        **({"Fault": fault} if fault else {}),
        "DelegateFormat": str(FORMAT.version),
        "SetupA": a.setup,
        "SetupB": b.setup,
    }


def _clock_tags(white: Entrant, black: Entrant) -> dict[str, str]:
    if white.tc != black.tc:
        return {"WhiteTimeControl": white.tc or "-", "BlackTimeControl": black.tc or "-"}
    return {"TimeControl": white.tc} if white.tc else {}
