"""The self-play stage: rounds of games, training and a gate, and a rating for each champion.

Every phase continues by itself, and returns at once if it is done. So a round that was interrupted
is simply run again from its top.
"""

from itertools import count

from pydantic import BaseModel

from delegate.runtime.errors import InputError, TrainingError
from delegate.runtime.hashing import seed_from
from delegate.runtime.output import note
from delegate.runtime.store import Store, absolute
from training import code
from training.arena.play.entrants import anchor, identity, stockfish_at
from training.arena.play.openings import load_book
from training.arena.results.text import figure
from training.data.dataset import Dataset
from training.data.merge import merge
from training.networks.runs import DEFAULT, EARLIER_DEFAULTS, open_checkpoint
from training.players import resolve_own
from training.selfplay import window
from training.selfplay.games import Series, play_games
from training.selfplay.gate import can_be_passed, competitor, play_gate, promotes, rate_champion
from training.selfplay.ledger import Rated, Round, SelfplayFolder, SelfplayTerms
from training.selfplay.settings import SelfplaySettings
from training.selfplay.text import verdict
from training.trainer.settings import Choices

MAY_CHANGE = {"rounds", "threads", "device", "rating_games", "anchor", "stockfish"}
"""Settings that may differ between starts. The anchor is fixed once a champion is rated."""


class SelfplayResult(BaseModel):
    folder: str
    network: str
    champion: int
    """The round that it won, or 0 if no candidate has passed."""
    checkpoint: str
    digest: str
    promotions: int
    rounds: list[Round]
    ratings: list[Rated]


def selfplay(
    start: str, out: str, settings: SelfplaySettings, cluster: str | None = None
) -> SelfplayResult:
    """Improve the checkpoint `start` in the folder `out`, or go on doing so."""
    folder = SelfplayFolder(Store(out))
    if begun := folder.plan():
        settings = settings.searching_as(begun.terms)
        if start == DEFAULT and begun.terms["start"] in EARLIER_DEFAULTS:
            start = folder.champion(0)
    loop = _Loop(start, folder, settings, cluster)
    with loop.ledger.store.locked():
        loop.ledger.begin(loop.plan, loop.first)
        loop.finish()
    checkpoint = open_checkpoint(loop.ledger.champion(loop.champion))
    return SelfplayResult(
        folder=out,
        network=checkpoint.architecture.name,
        champion=loop.champion,
        checkpoint=checkpoint.source,
        digest=checkpoint.digest,
        promotions=sum(round.promoted for round in loop.rounds),
        rounds=loop.rounds,
        ratings=loop.ratings,
    )


class _Loop:
    def __init__(
        self, start: str, ledger: SelfplayFolder, settings: SelfplaySettings, cluster: str | None
    ) -> None:
        """Whatever can be wrong with the input is found here, before anything is written."""
        self.ledger, self._settings, self._cluster = ledger, settings, cluster
        self.rounds: list[Round] = []
        self.ratings: list[Rated] = []
        self.champion = 0
        if not (first := resolve_own(start, settings.searching).loaded):
            raise InputError(f"{start} has no weights to train. Name a checkpoint or a run.")
        self.first = first
        self._training = settings.training(self.first)
        self._teacher = self._open_teacher(settings.teacher) if settings.teacher else None
        self._require_one_scale()
        gate = settings.gate()
        book = load_book(gate.book, gate.book_plies, gate.seed, settings.gate_games // 2)
        if not can_be_passed(gate, len(book.openings)):
            note(
                f"warning: no candidate can be promoted. {settings.gate_games:,} games from "
                f"{len(book.openings):,} openings are too few for the gate's test, even if it wins "
                "them all. Raise --gate-games or --elo1, or name a larger --book."
            )
        self.plan = self._plan(book.description)

    def finish(self) -> None:
        self._rate()
        for number in count(1):
            round = self.ledger.round(number)
            if round is None and number > self._settings.rounds:
                return
            self.rounds.append(round or self._play(number))
            if self.rounds[-1].promoted:
                self.champion = number
                self._rate()

    def _play(self, number: int) -> Round:
        ledger, settings, champion = (
            self.ledger,
            self._settings,
            self.ledger.champion(self.champion),
        )
        self.first.architecture.source_files()  # Training needs them, and the games take long.
        note(f"Round {number} of {settings.rounds}: champion {self.champion} plays itself.")
        player = resolve_own(champion, settings.searching)
        seed = seed_from(settings.seed, f"round {number} of {player.digest}")
        series = Series(settings, seed, self._training.value_scale)
        games = play_games(str(ledger.place(number, "games")), player, series, self._cluster)

        data, from_teacher = self._window(number, seed)
        candidate = open_checkpoint(self._train(number, data, champion, seed))

        gate = play_gate(
            ledger.place(number, "gate"),
            competitor(candidate.source, f"candidate {number}", settings),
            competitor(champion, f"champion {self.champion}", settings),
            settings,
            sum(earlier.gate.games // 2 for earlier in self.rounds),
            self._cluster,
        )
        round = Round(
            round=number,
            champion=self.champion,
            games=games.games,
            positions=games.positions,
            window_positions=data.positions,
            teacher_positions=from_teacher,
            candidate=candidate.digest,
            promoted=promotes(gate.sprt),
            gate=gate,
        )
        if round.promoted:
            ledger.save_champion(number, candidate)
        ledger.record_round(round)
        note(f"Round {number}: {verdict(round)} after {gate.games:,} games.")
        return round

    def _window(self, number: int, seed: int) -> tuple[Dataset, int]:
        """What the candidate learns from, and how many of its positions are the teacher's."""
        ledger, settings = self.ledger, self._settings
        recent = window.in_window(number, settings.window)
        own = [Dataset(str(ledger.place(round, "games"))) for round in recent]
        mixed = []
        if self._teacher:
            positions = sum(dataset.positions for dataset in own)
            wanted = window.teacher_positions(positions, settings.teacher_share)
            mixed = window.sample(self._teacher, wanted, seed, str(ledger.place(number, "teacher")))
        parts = [str(dataset.store) for dataset in own + mixed]
        merged = merge(parts, str(ledger.place(number, "window")))
        return merged, sum(dataset.positions for dataset in mixed)

    def _train(self, number: int, data: Dataset, champion: str, seed: int) -> str:
        from training.trainer.train import train

        own = self._training.model_copy(update={"init_from": absolute(champion), "seed": seed})
        try:
            trained = train(str(data.store), str(self.ledger.place(number, "candidate")), own)
        except TrainingError as error:
            if not self.ledger.has_trained(1):
                raise
            raise TrainingError(
                f"The training of candidate {number} diverged. Go on from the champion with a "
                f"lower --lr, in a new folder: `delegate selfplay {self.ledger.store} --out NEW`."
            ) from error
        return trained.checkpoint

    def _rate(self) -> None:
        number, ledger = self.champion, self.ledger
        rated, settings = ledger.rated(number), self._settings.rating()
        if settings and not rated:
            champion = competitor(ledger.champion(number), f"champion {number}", self._settings)
            rating = rate_champion(
                ledger.place(number, "rating"), champion, settings, self._cluster
            )
            ledger.record_rating(rated := Rated(champion=number, rating=rating))
            note(f"Champion {number} is rated {figure(rating)}.")
        if rated:
            self.ratings.append(rated)

    def _open_teacher(self, location: str) -> Dataset:
        teacher = Dataset(location)
        if not teacher.finished:
            raise InputError(f"{location} is unfinished. Run the command that made it again first.")
        if not teacher.has_scores and self._training.value in ("score", "blend"):
            raise InputError(
                f"value={self._training.value} needs scores, and {location} has imported "
                "positions, which have none. Leave it out, to learn from results."
            )
        return teacher

    def _require_one_scale(self) -> None:
        if (settings := self._settings.rating()) is None:
            return
        if settings.anchor is not None:
            anchor(stockfish_at(settings.stockfish), settings.anchor)
        scale, earlier = settings.scale(), self.ledger.rated(0)
        if earlier and earlier.rating.scale != scale:
            raise InputError(
                f"The champions of {self.ledger.store} are rated on {earlier.rating.scale!r}, "
                f"which does not compare with {scale!r}. Use the same anchor and Stockfish, or "
                "--rating-games 0."
            )
        stockfish = stockfish_at(settings.stockfish)
        build = identity(stockfish.name, stockfish.sha256)
        if earlier and not all(each.setup.startswith(build) for each in earlier.rating.anchors):
            raise InputError(
                f"The champions of {self.ledger.store} are rated against another build of "
                f"{stockfish.name} than {stockfish.path}, so new ratings would not compare. Use "
                "that build, or --rating-games 0."
            )

    def _plan(self, book: str) -> SelfplayTerms:
        """Inputs are recorded by their hashes, so that they may move."""
        settings = self._settings
        choices = self._training.model_dump(include=set(Choices.model_fields) - {"epochs"})
        return SelfplayTerms(
            terms={
                "code": code.of_selfplay(),
                "start": self.first.digest,
                **settings.model_dump(mode="json", exclude=MAY_CHANGE | {"train", "lr"}),
                "teacher": self._teacher and self._teacher.fingerprint,
                "book": book,
                **{f"train {key}": value for key, value in choices.items()},
            }
        )
