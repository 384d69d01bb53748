"""Files as they are downloaded: compressed, archived, piped, cut short, or without end."""

import gzip
import json
import os
import random
import struct
import subprocess
import sys
import threading
import zipfile

import chess
import libarchive
import pytest

from delegate.runtime.errors import InputError
from training.arena.puzzles import read_puzzles
from training.data.dataset import Dataset
from training.data.games import read_games
from training.data.label import LabelSettings, label

PUZZLES = "PuzzleId,FEN,Moves\nx,3r2k1/p4ppp/8/8/8/8/4RPPP/4R1K1 b - - 0 1,a7a6 e2e8\n"


def games(count, seed=0):
    """As Lichess writes them, with a clock after each move."""
    rng, texts = random.Random(seed), []
    for number in range(count):
        board, words = chess.Board(), []
        while board.ply() < 8 and not board.is_game_over():
            move = rng.choice(list(board.legal_moves))
            words.append(f"{board.fullmove_number}. {board.san(move)}?! {{ [%clk 0:03:00] }}")
            board.push(move)
        texts.append(f'[Event "Rated {number}"]\n[Result "0-1"]\n\n{" ".join(words)} 0-1\n\n')
    return "".join(texts).encode()


def pack(path, files, kind="raw", compression=None):
    with libarchive.file_writer(str(path), kind, compression) as archive:
        for name, content in files.items():
            archive.add_file_from_memory(name, len(content), content)
    return path


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "games.pgn"
    path.write_bytes(games(300))
    return path


@pytest.mark.parametrize(
    ("name", "kind", "compression"),
    [
        ("games.pgn.zst", "raw", "zstd"),
        ("games.pgn.gz", "raw", "gzip"),
        ("games.PGN.bz2", "raw", "bzip2"),
        ("games.xz", "raw", "xz"),
        ("games.txt", "raw", None),
        ("games.zip", "zip", None),
        ("games.pgn.7z", "7zip", None),
        ("games.tar.gz", "ustar", "gzip"),
    ],
)
def test_any_packing_gives_the_same_games(plain, tmp_path, name, kind, compression):
    packed = pack(tmp_path / name, {"a/games.pgn": plain.read_bytes()}, kind, compression)
    assert list(read_games(packed)) == list(read_games(plain))


def test_the_frames_of_a_parallel_compressor_are_one_file(plain, tmp_path):
    content, joined = plain.read_bytes(), b""
    for half in (content[:5001], content[5001:]):
        frame = pack(tmp_path / "frame", {"": half}, "raw", "zstd").read_bytes()
        joined += struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame
    (tmp_path / "month.pgn.zst").write_bytes(joined)
    assert list(read_games(tmp_path / "month.pgn.zst")) == list(read_games(plain))


def test_an_archive_gives_all_its_games_and_names_what_it_leaves_out(tmp_path, capsys):
    files = {"README.txt": b"Hello", "__MACOSX/._a.pgn": b"\0\5", "a.pgn": games(2)}
    packed = pack(tmp_path / "week.zip", files | {"b.pgn": games(3, seed=1)}, "zip")
    assert len(list(read_games(packed))) == 5
    assert "Left out 1 file not named as PGN or EPD: README.txt" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"no file named as PGN or EPD, only README\.txt"):
        list(read_games(pack(tmp_path / "none.zip", {"README.txt": b"Hello"}, "zip")))


@pytest.mark.parametrize("compression", ["zstd", "gzip", "xz", "bzip2"])
def test_a_download_that_was_cut_short_is_not_taken_for_whole(plain, tmp_path, compression):
    packed = pack(tmp_path / "games.pgn.z", {"": plain.read_bytes()}, "raw", compression)
    packed.write_bytes(packed.read_bytes()[:-700])
    with pytest.raises(InputError, match="cut short or damaged"):
        list(read_games(packed))


@pytest.mark.parametrize(
    ("unit", "limit"),
    [
        (b"x", "Break it up"),
        (b"\0", "holds no games"),
        (b" " * 99 + b"\n", "has ended for over"),
        (b"{" * 99 + b"\n", "over"),
    ],
)
def test_text_without_end_is_refused(tmp_path, unit, limit):
    (tmp_path / "a.pgn.gz").write_bytes(gzip.compress(unit * (2**20 // len(unit))) * 5000)
    with pytest.raises(InputError, match=limit):
        list(read_games(tmp_path / "a.pgn.gz"))


def test_so_is_a_game_without_end_and_a_file_that_nobody_wants(tmp_path):
    game = b"{" + b" " * 10_000 + b"} 1. e4 *\n"
    (tmp_path / "a.pgn.gz").write_bytes(gzip.compress(game * 100) * 5000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes.txt", bytes(30 * 10**6))
    for name in ("a.pgn.gz", "a.zip"):
        with pytest.raises(InputError, match="The limit is 200 times"):
            list(read_games(tmp_path / name))


@pytest.mark.parametrize("content", [PUZZLES, "6k1/5ppp/8/8/8/8/8/R3K3 w - - bm Ra8#;\n"])
def test_a_pipe_is_known_by_its_content(tmp_path, content):
    os.mkfifo(pipe := tmp_path / "63")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(content.encode())]).start()
    assert len(list(read_puzzles(pipe))) == 1


def test_labelling_from_a_pipe_continues_and_equals_that_from_the_file(plain, tmp_path):
    def run(name, source, positions, content=b""):
        flags = f"{name} --source {source} --positions {positions} --depth 1 --lines 2 --json"
        command = [sys.executable, "-m", "delegate", "data", "label", *flags.split()]
        return subprocess.run(command, input=content, cwd=tmp_path, capture_output=True)

    packed = gzip.compress(plain.read_bytes())
    assert json.loads(run("piped", "-", 100, packed).stdout)["positions"] == 104
    assert b"Continuing" in run("piped", "-", 200, packed).stderr
    assert b"made differently" in run("piped", "-", 300, games(120, seed=1)).stderr
    run("filed", plain, 200)

    def records(name):
        content = b"".join(
            shard.whole().records() for shard in Dataset(str(tmp_path / name)).shards
        )
        return sorted(content[start : start + 48] for start in range(0, len(content), 48))

    assert records("piped") == records("filed")


def test_a_flipped_bit_in_gzip_is_noticed(tmp_path):
    packed = bytearray(gzip.compress(games(3), compresslevel=0))
    packed[packed.index(b"Rated")] ^= 1
    (tmp_path / "a.pgn.gz").write_bytes(packed)
    with pytest.raises(InputError, match="cut short or damaged"):
        list(read_games(tmp_path / "a.pgn.gz"))


@pytest.fixture
def piped(tmp_path):
    def piped(content):
        os.mkfifo(pipe := tmp_path / str(len(content)))
        threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
        return label(str(tmp_path / "data"), LabelSettings(source=pipe, depth=1, lines=1))

    return piped


def test_a_pipe_that_broke_off_loses_nothing_when_it_is_continued(piped, capsys):
    whole = games(130)
    assert piped(whole[: whole.rindex(b"3.")]).games == 129
    assert "ends in the middle of" in capsys.readouterr().err
    assert piped(whole).positions == 130 * 8


def test_nor_does_one_of_positions(piped):
    lines = [b"4k3/8/8/8/8/8/8/R3K3 w - - 0 %d\n" % number for number in range(1, 201)]
    assert piped(b"".join(lines[:120])).positions == 120
    assert piped(b"".join(lines)).positions == 200


def test_a_pipe_that_only_repeats_itself_is_refused(piped):
    with pytest.raises(InputError, match="10,001 repeated or empty games in a row"):
        piped(b"1. e4 *\n" * 10_002)
