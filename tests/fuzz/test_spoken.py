"""What a GUI says to our engine, what an outside engine says to us, and FEN and move text."""

import os
import re

import chess

from engine._native.data import StopFlag, Teacher
from engine.rules import Game
from engine.uci.inbox import Inbox
from engine.uci.options import UciSettings
from engine.uci.session import Loaded, UciSession
from training.players import PlayerSettings, resolve_own

FEN = b"r3k2r/1P3ppp/8/3pP3/8/8/5PPP/R3K2R w KQkq d6 0 30"
GUI = b"""uci
setoption name MultiPV value 3
setoption name Cpuct value 1.5
setoption name Temperature value 1
setoption name Noise value 0.25
setoption name Seed value 7
ucinewgame
position fen %s moves e5d6 e8g8 b7a8q
go wtime 20 btime 20 winc 0 binc 0 movestogo 5 searchmoves f8a8 h7h6
isready
position startpos moves e2e4
go ponder nodes 9 depth 1 mate 1 movetime 1
ponderhit
"""
ENGINE = b"""id name Toy 1
option name MultiPV type spin default 1 min 1 max 500
option name Style type combo default Solid var Solid var Wild
uciok
readyok
info depth 1 score cp 3 lowerbound pv a2a3
info depth 2 seldepth 3 multipv 1 score cp 30 nodes 9 pv e2e4 e7e5
info depth 2 multipv 2 score mate -3 nodes 9 pv f2f3
bestmove e2e4 ponder e7e5
"""
# Says the file's lines, each batch when its turn has come, and ends when it has no more.
RECITER = """exec 3<"$0"
while read -r line; do
    case $line in uci) last=uciok;; isready) last=readyok;; go*) last=never;; *) continue;; esac
    while read -r said <&3 || exit; do
        printf '%s\\n' "$said"
        [ "$said" != $last ] || break
    done
done"""


def test_a_position_that_is_taken_has_the_moves_of_python_chess(fuzz):
    def read(data):
        fen, _, moves = data.decode(errors="replace").partition(" moves ")
        game = Game(fen, moves.split())
        assert sorted(game.legal_moves()) == sorted(
            move.uci() for move in chess.Board(game.fen).legal_moves
        )

    fuzz(FEN, read, 1000)
    fuzz(FEN + b" moves e5d6 e8g8 b7a8q", read, 1000)


def test_every_go_gets_one_move_and_the_engine_stays_ready(fuzz, tmp_path):
    player = resolve_own("material", PlayerSettings(sims=8))

    def read(data):
        # Each search is stopped at once, since a damaged limit may rightly ask for years.
        script, said = re.sub(rb"[\r\n]", b"\nstop\n", data + b"\n"), []
        (tmp_path / "input").write_bytes(script + b"isready\n")
        descriptor = os.open(tmp_path / "input", os.O_RDONLY)
        try:
            inbox = Inbox(descriptor)
            while not inbox.closed:
                inbox.receive(wait=True)
            loaded = Loaded("material", "x", player.evaluator, player.settings)
            UciSession(
                loaded, lambda _, same=loaded: same, UciSettings(), inbox, said.append
            ).serve()
        finally:
            os.close(descriptor)
        assert "readyok" in said
        searches = re.findall(rb"^go(?: |$)", script, re.MULTILINE)
        assert len([line for line in said if line.startswith("bestmove ")]) >= len(searches)

    fuzz(GUI % FEN, read, 100)


def test_an_outside_engines_replies(fuzz_file, tmp_path):
    def read():
        command, options = ["sh", "-c", RECITER, str(path)], [("Style", "wild")]
        limits = {"depth": 2, "nodes": None, "lines": 2, "timeout": 60}
        teacher = Teacher(command, options, **limits, stop=StopFlag())
        assert teacher.annotate([(1, chess.STARTING_FEN, (), "*")])

    path = tmp_path / "replies"
    path.write_bytes(ENGINE)
    fuzz_file(path, read, 100)
