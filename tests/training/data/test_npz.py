import json
import random
import subprocess
import sys
import zipfile

import chess
import numpy as np
import pytest

from delegate.runtime.errors import FormatError, InputError
from training.data.npz import ImportSettings, import_arrays
from training.data.writer import Writer

GAMES, PLIES, LINES = 8, 150, 4

pytestmark = pytest.mark.usefixtures("small_shards")


@pytest.fixture(scope="module")
def arrays(oracle):
    rng, rows = random.Random(0), []
    for _ in range(GAMES):
        board, result = chess.Board(), rng.choice([-1, 0, 1])
        while not board.is_game_over() and board.ply() < PLIES:
            legal = list(board.legal_moves)
            moves = rng.sample(legal, min(LINES, len(legal)))
            pawns = np.array(sorted((rng.randrange(-300, 300) / 100 for _ in moves), reverse=True))
            padding = LINES - len(moves)
            indices = [oracle.index(move) for move in moves] + [-1] * padding
            logs = [*pawns - np.log(np.exp(pawns).sum()), *[-np.inf] * padding]
            if board.ply() >= 6:
                rows.append((oracle.planes(board), indices[0], result, indices, logs))
            board.push(moves[0])
            result = -result
    keys = ("states", "moves", "zs", "multipv_indices", "multipv_logprobs")
    types = (np.float32, np.int64, np.float32, np.int64, np.float32)
    return dict(zip(keys, map(np.array, zip(*rows, strict=True), types), strict=True))


@pytest.fixture
def imported(tmp_path):
    def imported(*files, name="data", **settings):
        paths = [tmp_path / f"{name}{number}.npz" for number in range(len(files))]
        for path, arrays in zip(paths, files, strict=True):
            np.savez_compressed(path, **arrays)
        return import_arrays(
            paths, str(tmp_path / name), ImportSettings(**{"temperature": 1} | settings)
        )

    return imported


def test_every_row_comes_back_and_games_are_found(arrays, imported, everything):
    dataset = imported(arrays | {"K": LINES, "temperature_pawns": np.float32(1)})
    assert (dataset.games, dataset.has_scores, dataset.has_results) == (GAMES, False, True)
    batch = everything(dataset)
    ours, theirs = (
        sorted(range(dataset.positions), key=lambda row: (bytes(planes[row]), bytes(moves[row])))
        for planes, moves in [
            (batch["planes"], batch["moves"].astype(np.int64)),
            (arrays["states"], arrays["multipv_indices"]),
        ]
    )
    assert np.array_equal(batch["planes"][ours], arrays["states"][theirs])
    assert np.array_equal(batch["moves"][ours], arrays["multipv_indices"][theirs])
    assert np.array_equal(batch["results"][ours], arrays["zs"][theirs])
    weights = np.exp(batch["scores"][ours] / 100)
    expected = np.exp(arrays["multipv_logprobs"][theirs])
    assert np.allclose(weights / weights.sum(axis=1, keepdims=True), expected, atol=1e-5)


def test_chunks_repeats_folders_and_history_planes_give_the_same(arrays, imported, tmp_path):
    expected = imported(arrays).fingerprint
    head, tail = ({k: v[part] for k, v in arrays.items()} for part in (slice(77), slice(77, None)))
    assert imported(head, tail, arrays, name="chunks").fingerprint == expected
    history = np.pad(arrays["states"], [(0, 0), (84, 0), (0, 0), (0, 0)])
    assert imported(arrays | {"states": history}, name="history").fingerprint == expected
    for key, array in arrays.items():
        np.save(tmp_path / key, array.astype(array.dtype.newbyteorder()))
    assert (
        import_arrays([tmp_path], str(tmp_path / "f"), ImportSettings(temperature=1)).fingerprint
        == expected
    )


def test_the_files_own_temperature_is_undone(arrays, imported):
    hotter = {"multipv_logprobs": arrays["multipv_logprobs"] / 2, "temperature_pawns": 2.0}
    assert imported(arrays | hotter, name="hot").fingerprint == imported(arrays).fingerprint


def test_no_temperature_is_guessed(arrays, imported):
    with pytest.raises(InputError, match=r"data0\.npz has no `temperature_pawns`"):
        imported(arrays, temperature=None)
    colder = {"multipv_logprobs": arrays["multipv_logprobs"] * 2}
    told = imported(arrays | colder, name="cold", temperature=0.5)
    assert told.fingerprint == imported(arrays).fingerprint
    assert imported({k: arrays[k] for k in ("states", "moves", "zs")}, name="x", temperature=None)


def test_arrays_that_unpack_without_end_are_refused(arrays, imported):
    with pytest.raises(InputError, match="The limit is 200 times"):
        imported(arrays | {"moves": np.zeros(2_000_000, np.int64)})


def test_a_stopped_import_continues_and_knows_repeats(arrays, imported, monkeypatch, capsys):
    add = Writer.add

    def add_until_interrupted(writer, records, cursor):
        add(writer, records, cursor)
        if writer.positions > 700:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "add", add_until_interrupted)
        imported(arrays, arrays)
    assert "Stopped, with " in capsys.readouterr().err
    assert imported(arrays, arrays).entries == imported(arrays, name="whole").entries


def test_max_positions_keeps_whole_games_and_can_be_raised(arrays, imported):
    assert 400 - PLIES < imported(arrays, max_positions=400).positions <= 400
    assert (imported(arrays).positions, imported(arrays).games) == (len(arrays["zs"]), GAMES)


def test_hard_labels_alone_are_one_line(arrays, imported):
    assert imported({key: arrays[key] for key in ("states", "moves", "zs")}).lines == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: {"images": a["states"]}, "lacks states, moves, zs, and has images"),
        (lambda a: a | {"states": a["states"][:, :12]}, "`states` has the shape"),
        (lambda a: a | {"zs": a["zs"][1:]}, "`zs` has the shape"),
        (lambda a: a | {"zs": a["zs"].astype(object)}, "not numbers"),
        (lambda a: a | {"states": np.asfortranarray(a["states"])}, "Fortran order"),
        (lambda a: a | {"states": a["states"] / 2}, "row 0: `states` does not hold a chess board"),
        (lambda a: a | {"moves": a["moves"] + 4672}, "row 0: `moves` holds .* no legal move"),
        (lambda a: a | {"zs": a["zs"] + 0.5}, "row 0: `zs` holds"),
        (lambda a: a | {"multipv_logprobs": a["multipv_logprobs"] * np.nan}, "holds NaN"),
    ],
)
def test_a_foreign_file_is_named_with_its_fault(arrays, imported, change, message):
    with pytest.raises(FormatError, match=message) as error:
        imported(change(arrays))
    assert "data0.npz" in str(error.value)


def test_the_command_imports_and_names_a_truncated_file(arrays, data_command, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    done = data_command("import", "a.npz", "--out", "a", "--temperature", 1, "--json")
    assert json.loads(done.stdout)["games"] == GAMES
    (tmp_path / "b.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:-1000])
    failed = data_command("import", "b.npz", "--out", "b")
    assert (failed.returncode, "error: b.npz is truncated" in failed.stderr) == (2, True)


def test_a_file_larger_than_the_bound_on_memory_is_imported_within_it(arrays, tmp_path):
    most, copies = 200e6, 50
    assert copies * arrays["states"].nbytes > most
    with zipfile.ZipFile(tmp_path / "big.npz", "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w") as file:
                header = np.lib.format.header_data_from_array_1_0(array)
                header["shape"] = (copies * len(array), *array.shape[1:])
                np.lib.format.write_array_header_1_0(file, header)
                for _ in range(copies):
                    file.write(array.tobytes())
    # A child's peak starts from its parent's, so a small process stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [
        sys.executable,
        "-m",
        "delegate",
        "data",
        "import",
        "big.npz",
        "--out",
        "data",
        "--temperature",
        "1",
    ]
    said = subprocess.check_output([sys.executable, "-c", measure, *command], cwd=tmp_path)
    (tmp_path / "big.npz").unlink()

    assert f"of {GAMES} games".encode() in said
    assert int(said.split()[-1]) * (1 if sys.platform == "darwin" else 1024) < most


def test_a_file_whose_labels_have_changed_is_not_taken_for_imported(arrays, imported):
    imported(arrays)
    with pytest.raises(InputError, match="before a change to the files"):
        imported(arrays | {"multipv_logprobs": 2 * arrays["multipv_logprobs"]})
