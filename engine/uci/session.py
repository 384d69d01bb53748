"""One conversation with a GUI. Between the steps of a search, it reads what has been said."""

import time
from collections.abc import Callable
from dataclasses import replace

from delegate.runtime.errors import InputError
from engine.rules import Game
from engine.search import Network, Player
from engine.settings import SearchSettings
from engine.uci.go import Go, left_out, parse_go, perft_depth
from engine.uci.inbox import Inbox
from engine.uci.info import info_lines
from engine.uci.options import UciSettings, describe, set_option

SECONDS_BETWEEN_INFO = 0.5


class UciSession:
    def __init__(
        self,
        name: str,
        network: Network,
        settings: SearchSettings,
        uci: UciSettings,
        inbox: Inbox,
        say: Callable[[str], None],
    ) -> None:
        self._name, self._network, self._inbox, self._say = name, network, inbox, say
        self._settings, self._uci = settings, uci
        self._game: Game | None = Game()
        self._games = 0
        self._searcher = Player(network, settings).searcher()
        self._forget()

    def serve(self) -> None:
        """Answer commands until `quit` or the end of the input."""
        while (words := self._inbox.next())[0] != "quit":
            try:
                self._obey(words[0], words[1:])
            except InputError as error:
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
        self._say(f"id name {self._name}")
        self._say("id author the delegate project")
        for line in describe(self._settings, SearchSettings) + describe(self._uci, UciSettings):
            self._say(line)
        self._say("uciok")

    def _set_option(self, words: list[str]) -> None:
        settings, seed = self._settings, self._uci.seed
        self._settings, self._uci = set_option(words, self._settings, self._uci)
        if self._settings != settings:
            self._searcher = Player(self._network, self._settings).searcher()
        if (self._settings, self._uci.seed) != (settings, seed):
            self._forget()

    def _forget(self) -> None:
        self._search = Player(self._network, self._settings).search(self._uci.seed + self._games)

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
        go = replace(go, only=tuple(move for move in go.only if move in legal))
        if not go.ponder or self._think(game, Go(only=go.only, infinite=True, ponder=True)):
            self._think(game, replace(go, ponder=False))
        self._answer(game)

    def _think(self, game: Game, go: Go) -> bool:
        """Search until it is time to move, and say whether that was because of a `ponderhit`."""
        search, inbox = self._search, self._inbox
        started = reported = time.monotonic()
        search.begin_with(
            game, sims=go.sims, seconds=go.seconds, saves_time=go.on_clock, only=go.only
        )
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
            if over or search.done or now - reported >= SECONDS_BETWEEN_INFO:
                reported = now
                for line in info_lines(search, self._uci.multipv, now - started):
                    self._say(line)
            if over:
                return hit
            inbox.receive(wait=search.done)

    def _answer(self, game: Game) -> None:
        move = self._search.choose()
        if move is None:
            self._say(f"info depth 0 score {'mate' if game.ending == 'checkmate' else 'cp'} 0")
            self._say("bestmove 0000")
            return
        expected = next((line.moves for line in self._search.lines(1)), [])
        ponder = self._uci.ponder and expected[:1] == [move] and len(expected) > 1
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
