"""One conversation with a GUI. Between the steps of a search, it reads what has been said."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from delegate.runtime.errors import DelegateError, InputError
from engine._native.search import SIMS_AT_DEPTH_ZERO
from engine.rules import Game
from engine.search import Network, Player
from engine.settings import SearchSettings
from engine.uci.go import Go, left_out, parse_go, perft_depth
from engine.uci.inbox import Inbox
from engine.uci.info import info_lines
from engine.uci.options import (
    CLEAR_HASH,
    PLAYER,
    SYZYGY_PATH,
    UciSettings,
    describe,
    is_named,
    name_and_value,
    set_option,
)

SECONDS_BETWEEN_INFO = 0.5


class Loaded(NamedTuple):
    player: str
    """As the user named it."""
    title: str
    network: Network
    settings: SearchSettings


class UciSession:
    def __init__(
        self,
        first: Loaded,
        load: Callable[[str], Loaded],
        uci: UciSettings,
        inbox: Inbox,
        say: Callable[[str], None],
    ) -> None:
        self._loaded, self._load, self._inbox, self._say = first, load, inbox, say
        self._settings, self._uci = first.settings, uci
        self._game: Game | None = Game()
        self._games = 0
        self._restart()

    def serve(self) -> None:
        """Answer commands until `quit` or the end of the input."""
        while (words := self._inbox.next())[0] != "quit":
            try:
                self._obey(words[0], words[1:])
            except DelegateError as error:
                self._say(f"info string {error}")
                if words[0] == "go" and "perft" not in words:
                    self._say("bestmove 0000")

    def _obey(self, command: str, words: list[str]) -> None:
        match command:
            case "uci":
                self._introduce()
            case "isready":
                self._say("readyok")
            case "setoption":
                self._set_option(words)
            case "ucinewgame":
                self._game, self._games = Game(), self._games + 1
                self._forget()
            case "position":
                self._game = None  # If this position is refused, `go` must not use the old one.
                self._game = _position(words)
            case "go":
                self._go(words)
            case "stop" | "ponderhit" | "debug" | "register":
                pass
            case _:
                raise InputError(f"Unknown command: {command[:60]!a}.")

    def _introduce(self) -> None:
        self._say(f"id name {self._loaded.title}")
        self._say("id author the delegate project")
        for line in describe(self._settings, SearchSettings) + describe(self._uci, UciSettings):
            self._say(line)
        self._say(f"option name {CLEAR_HASH} type button")
        self._say(f"option name {PLAYER} type string default {self._loaded.player}")
        self._say(f"option name {SYZYGY_PATH} type string default <empty>")
        self._say("uciok")

    def _set_option(self, words: list[str]) -> None:
        name, value = name_and_value(words)
        if is_named(name, CLEAR_HASH):
            self._forget()
        elif is_named(name, PLAYER):
            self._loaded = self._load(value)
            self._restart()
        elif is_named(name, SYZYGY_PATH):
            if value and any(Path(value).glob("*.rtbw")):
                self._say("info string The tablebases are not used: this engine reads none.")
        else:
            settings, seed = self._settings, self._uci.seed
            self._settings, self._uci = set_option(name, value, self._settings, self._uci)
            if (self._settings, self._uci.seed) != (settings, seed):
                self._restart()

    def _restart(self) -> None:
        self._player = Player(self._loaded.network, self._settings)
        self._searcher = self._player.searcher()
        self._forget()

    def _forget(self) -> None:
        self._search = self._player.search(self._uci.seed + self._games)

    def _go(self, words: list[str]) -> None:
        game = self._game
        if game is None:
            raise InputError("The last position was refused. Send another.")
        if "perft" in words:
            self._perft(game, perft_depth(words))
            return
        go = parse_go(words, game.white_to_move, self._uci.move_overhead, self._settings)
        legal = game.legal_moves()
        for reason in left_out(words, legal):
            self._say(f"info string go: {reason}, and is left out.")
        only = tuple(move for move in go.only if move in legal)
        if go.only and legal and not only:
            raise InputError("go: searchmoves names no legal move.")
        # Each line needs a simulation to get its score.
        least = min(self._uci.multipv, len(only or legal))
        go = replace(go, only=only, sims=go.sims and max(go.sims, least))
        if not go.ponder or self._think(game, Go(only=go.only, infinite=True, ponder=True)):
            self._think(game, replace(go, ponder=False))
        self._answer(game)

    def _think(self, game: Game, go: Go) -> bool:
        """Search until it is time to move, and say whether that was because of a `ponderhit`."""
        search, inbox = self._search, self._inbox
        started = reported = time.monotonic()
        search.begin_with(
            game,
            sims=go.sims,
            seconds=go.seconds,
            clock=go.clock,
            only=go.only,
            lines=self._uci.multipv,
        )
        next_depth = 2 * SIMS_AT_DEPTH_ZERO
        while True:
            self._searcher.step([search])
            now = time.monotonic()
            inbox.receive(wait=False)
            while inbox.take("isready"):
                self._say("readyok")
            hit = go.ponder and inbox.take("ponderhit")
            heard = inbox.ahead()
            # No `stop` can follow the end of the input, and one after a `go` is not for us.
            over = (hit or inbox.closed or "go" in heard) if go.infinite else search.done
            over = over or "stop" in heard or "quit" in heard
            is_deeper = search.simulations >= next_depth
            if over or search.done or is_deeper or now - reported >= SECONDS_BETWEEN_INFO:
                reported = now
                if is_deeper:
                    next_depth = SIMS_AT_DEPTH_ZERO << search.depth + 1
                for line in info_lines(search, self._uci, now - started, go.depth):
                    self._say(line)
            if over:
                return hit
            inbox.receive(wait=search.done)

    def _answer(self, game: Game) -> None:
        move = self._search.choose()
        if move is None:
            self._say(f"info depth 0 score {'mate' if game.ending == 'checkmate' else 'cp'} 0")
            self._say("bestmove (none)")
            return
        expected = next((line.moves for line in self._search.lines(1)), [])
        ponder = expected[:1] == [move] and len(expected) > 1
        self._say(f"bestmove {move} ponder {expected[1]}" if ponder else f"bestmove {move}")

    def _perft(self, game: Game, depth: int) -> None:
        total = 0 if depth else 1
        for move in game.legal_moves() if depth else []:
            count = Game(game.fen, [move]).perft(depth - 1)
            self._say(f"{move}: {count}")
            total += count
        self._say("")
        self._say(f"Nodes searched: {total}")


def _position(words: list[str]) -> Game:
    split = words.index("moves") if "moves" in words else len(words)
    match words[:split]:
        case ["startpos"]:
            return Game(None, words[split + 1 :])
        case ["fen", *fields]:
            return Game(" ".join(fields), words[split + 1 :])
    raise InputError("Write `position startpos` or `position fen FEN`, then any `moves`.")
