import json
import signal
import sys
import time
from pathlib import Path

import chess.pgn
import psutil
import pytest

from delegate.runtime.errors import BusyError, EngineError, FormatError, InputError
from training.arena.audit import recompute
from training.arena.match import MatchSettings, play_match
from training.arena.results.pgn import open_games, read

PGN = Path("games.pgn")


def play(a, b, pgn=PGN, **settings):
    return play_match(a, b, MatchSettings(**settings), pgn)[0]


def games_in(path):
    with path.open() as file:
        return list(iter(lambda: chess.pgn.read_game(file), None))


def test_each_opening_is_played_once_with_each_colour(player):
    result = play(player(sims=100), player(sims=5), pairs=6)
    games = games_in(PGN)

    assert [game.headers["White"] for game in games] == ["material (A)", "material (B)"] * 6
    openings = [tuple(game.mainline_moves())[:8] for game in games]
    assert openings[::2] == openings[1::2]
    assert len(set(openings)) == 6
    for game in games:
        assert not game.errors
        assert game.end().board().result(claim_draw=True) == game.headers["Result"]
    assert max(map(len, PGN.read_text().splitlines())) < 80

    a_won = ["1-0", "0-1"] * 6
    assert result.wins == sum(g.headers["Result"] == w for g, w in zip(games, a_won, strict=True))
    assert result.wins > result.losses
    assert recompute(PGN) == result


def test_the_command_keeps_its_contract(delegate, save_checkpoint):
    save_checkpoint("runs/a", 1)
    done = delegate("match runs/a stockfish:1350 --sims 8 --pairs 1 --pgn a.pgn --json")
    result = json.loads(done.stdout)

    assert done.returncode == 0
    assert result["interval"][0] <= result["elo"] <= result["interval"][1]
    assert (result["games"], result["distinct_games"], sum(result["pentanomial"])) == (2, 2, 1)
    assert "sims=8 " in result["a"]["setup"]
    assert "Stockfish" in result["b"]["setup"]
    assert "sha256=" in games_in(Path("a.pgn"))[0].headers["SetupB"]


def test_each_side_has_its_own_settings(delegate):
    done = delegate("match material material --sims 9 --b sims=3 --b cpuct=2 --pairs 1")
    assert "material sims=9 settings=" in done.stdout
    assert "material sims=3 cpuct=2.0 settings=" in done.stdout
    assert len(list(Path("games").glob("*.pgn"))) == 1


def test_families_meet_and_placement_does_not_change_the_games(player, save_checkpoint):
    resnet = player(str(save_checkpoint("r", 1, "resnet-1x8")), sims=6)
    sparse = player(str(save_checkpoint("s", 1)), sims=20, noise=0.3)
    for threads in (1, 3):
        play(resnet, sparse, Path(f"{threads}.pgn"), pairs=5, max_plies=20, threads=threads)
    assert [game.line for game in read(Path("1.pgn"))] == [g.line for g in read(Path("3.pgn"))]


def test_one_opening_and_greedy_players_make_two_games_not_a_hundred(player):
    Path("book.epd").write_text("rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq -\n")
    sides = player(sims=20), player(sims=10)
    many = play(*sides, pairs=52, book=Path("book.epd"))
    assert (many.games, many.distinct_games) == (104, 2)
    assert many.interval == play(*sides, Path("one.pgn"), pairs=1, book=Path("book.epd")).interval
    assert games_in(PGN)[0].board().turn == chess.BLACK


def test_the_sprt_stops_at_one_pair_on_any_number_of_threads(player):
    sides, test = (player(sims=60), player(sims=5)), {"sprt": True, "elo1": 80, "pairs": 300}
    alone, together = (play(*sides, Path(f"{n}.pgn"), threads=n, **test) for n in (1, 4))
    assert alone.sprt.accepted == "H1"
    assert alone == together == play(*sides, Path("4.pgn"), **test) == recompute(Path("4.pgn"))
    assert len(read(Path("4.pgn"))) == alone.games < 600
    assert play(*sides, sprt=True, pairs=2).sprt.accepted is None


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_match_continues(how, start, delegate):
    command = "match material material --sims 60 --b sims=50 --json --pgn"
    process = start(command, PGN, "--pairs", 2000)
    while not PGN.exists() or PGN.read_text().count("[Round") < 3:
        time.sleep(0.01)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    pairs = max(game.round[0] for game in read(PGN)) + 3

    continued = delegate(command, PGN, "--pairs", pairs)
    delegate(command, "unbroken.pgn", "--pairs", pairs)
    assert "Continuing from" in continued.stderr
    assert recompute(PGN) == recompute(Path("unbroken.pgn"))


def test_a_file_cut_anywhere_is_repaired(player):
    sides = player(sims=8), player(sims=4)
    whole, text = play(*sides, pairs=2, max_plies=10), PGN.read_text()
    for length in [*range(0, len(text), 97), len(text) - 1, len(text) - 3]:
        PGN.write_text(text[:length])
        assert play(*sides, pairs=2, max_plies=10) == whole
        assert len(games_in(PGN)) == 4


def test_another_matchs_file_is_refused_and_left_alone(player):
    play(player(sims=8), player(sims=4), pairs=1)
    before = PGN.read_bytes()
    with pytest.raises(InputError, match=r"SetupA: was material sims=8 .*, now material sims=9"):
        play(player(sims=9), player(sims=4), pairs=1)
    assert PGN.read_bytes() == before

    PGN.write_text('[Event "My best game"]\n\n1. e4 1-0\n')
    with pytest.raises(InputError, match="not written by a match of ours"):
        play(player(), player())
    assert "My best game" in PGN.read_text()


def test_two_matches_cannot_share_a_file(player):
    with open_games(PGN, {}), pytest.raises(BusyError):
        play(player(), player())


@pytest.mark.parametrize(
    ("fault", "termination"),
    [("crash", "abandoned"), ("hang", "time forfeit"), ("illegal_move", "rules infraction")],
)
def test_a_fault_is_recorded_and_the_engine_replaced(fault, termination, player, faulty):
    engine = player(faulty(fault, "once"), hang_seconds=2 if fault == "hang" else 60)
    result = play(engine, player(sims=4), pairs=2, max_plies=6, threads=1)

    assert result.endings == {fault: 1, "ply_cap": 3}
    assert (result.losses, result.counted_pairs, len(result.faults)) == (1, 1, 1)
    assert "forfeited 1 of 4 games" in result.warnings[0]
    assert games_in(PGN)[0].headers["Termination"] == termination
    assert recompute(PGN) == result
    assert not [child for child in psutil.Process().children() if "once" in child.cmdline()]


def test_an_engine_that_always_fails_gives_no_result(player, faulty, delegate):
    with pytest.raises(EngineError, match="forfeited 2 games"):
        play(player(faulty("crash")), player(), max_faults=1)

    done = delegate("match", faulty("crash"), "material", "--pairs", 1)
    assert done.returncode == 1
    assert "unknown" in done.stdout and "superiority" not in done.stdout

    done = delegate("match", faulty("crash"), "material", "--pairs", 1, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["games"]) == (1, 2)
    assert result["elo"] is result["interval"] is result["los"] is None


def test_an_edited_script_is_another_engine(player):
    script = Path("engine.py")
    script.write_text(Path(__file__).with_name("faulty_engine.py").read_text())
    text = f"uci:{sys.executable} engine.py crash"
    before = player(text).setup
    script.write_text(script.read_text() + "# Mended.\n")
    assert player(text).setup != before


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("match material material --a depth=9", "material makes no use of depth."),
        ("match material material --depth 9", "material makes no use of depth."),
        ("match material material --movetime 1 --a sims=9", "no use of sims beside movetime."),
        ("match default material --a leaves=4", "default makes no use of leaves."),
        ("rate stockfish:1500 --sims 9", "stockfish:1500 makes no use of sims."),
    ],
)
def test_a_setting_that_does_nothing_is_refused_before_any_game(delegate, line, reason):
    done = delegate(line)
    assert done.returncode == 2 and reason in done.stderr
    assert not Path("games").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("material stockfish:1000", "takes UCI_Elo from"),
        ("material stockfish:1800 --option Hush=3", "Hush"),
        ("material material --a simms=4", "did you mean `sims`"),
        ("material material --elo1 30", "Add --sprt"),
        ("material material --elo-model logistic", "Add --sprt"),
        ("material material --pgn .", "not a file"),
    ],
)
def test_bad_input_is_refused_before_any_game(arguments, message, delegate):
    done = delegate("match", *arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not list(Path().rglob("*.pgn"))


def test_the_stored_sample_is_recomputed_and_edits_are_noticed(fixtures):
    text = (fixtures / "games" / "match.pgn").read_text()
    assert recompute(fixtures / "games" / "match.pgn").pentanomial == [0, 0, 0, 0, 2]

    for edited, message in [
        (text.replace("1-0", "0-1"), "do not lead to 0-1"),
        (text.replace('"1-0"', '"0-1"', 1), "game 1 is damaged"),
        (text.replace('DelegateFormat "1"', 'DelegateFormat "3"'), "format 3"),
    ]:
        PGN.write_text(edited)
        with pytest.raises(FormatError, match=message):
            recompute(PGN)


def test_games_of_the_first_release_are_audited_and_never_continued(fixtures, player):
    released = (fixtures / "released" / "match.pgn").read_bytes()
    PGN.write_bytes(released)
    assert recompute(PGN).games == len(read(PGN)) // 2 * 2 > 0

    with pytest.raises(InputError, match="Code: was None"):
        play(player(sims=64), player(sims=16), max_plies=40)
    assert PGN.read_bytes() == released


def test_a_stored_sweep_has_the_figure_that_its_format_reported(fixtures):
    first, second = (recompute(fixtures / "games" / name) for name in ("match.pgn", "match-2.pgn"))
    assert first.interval == second.interval
    assert (first.elo, second.elo) == (first.interval[0], 470.44)


def test_games_meant_for_a_bucket_do_not_go_to_a_folder_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="local file"), open_games(Path("s3://a/b.pgn"), {}):
        pass
    assert not Path("s3:").exists()
