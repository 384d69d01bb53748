import contextlib
import json
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import chess
import numpy as np
import psutil
import pytest

from delegate.runtime.errors import DiskFullError, EngineError, InputError
from delegate.runtime.store import Store
from training.data.dataset import Dataset
from training.data.label import LabelSettings, label
from training.data.manifest import read_manifest
from training.data.merge import merge
from training.networks.untrained import untrained
from training.stockfish import find_stockfish

FOOLS_MATE = "1. f3 e5 2. g4 Qh4# 0-1\n"
QUICK = {"depth": 1, "lines": 3, "workers": 1}


@pytest.fixture
def labelled(tmp_path):
    def labelled(name="data", **settings):
        return label(str(tmp_path / name), LabelSettings(**QUICK | settings))

    return labelled


@pytest.fixture
def file(tmp_path):
    def file(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return file


@pytest.fixture
def flaky_stockfish(file):
    """The real Stockfish, to which `mishap` happens at its 150th search, `times` times."""

    def flaky_stockfish(mishap, times=1):
        marks = file("marks", "")
        script = file(
            "flaky",
            f"""#!/bin/bash
exec '{find_stockfish().path}' < <(while read -r line; do
    if [[ $line == go* ]] && (( ++searches == 150 || {times} > 1 )); then
        if (( $(wc -l < '{marks}') < {times} )); then echo >> '{marks}'; kill -{mishap} $$; fi
    fi
    echo "$line"
done)""",
        )
        script.chmod(0o755)
        return str(script)

    return flaky_stockfish


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def test_games_depend_on_the_seed_and_not_on_the_workers(labelled):
    alone = labelled("alone", positions=600, depth=3)
    assert alone.positions >= 600
    assert labelled("three", positions=600, depth=3, workers=3).fingerprint == alone.fingerprint
    assert labelled("other", positions=600, depth=3, seed=1).fingerprint != alone.fingerprint


def test_a_larger_budget_adds_the_games_that_come_next(labelled, everything):
    labelled("grown", positions=200)
    datasets = labelled("grown", positions=700), labelled("whole", positions=700)
    grown, whole = (sorted(map(bytes, everything(each)["planes"])) for each in datasets)
    assert grown == whole


def test_a_budget_in_minutes_counts_earlier_attempts(labelled):
    first = labelled(minutes=0.005)
    assert first.manifest.parts[0].seconds >= 0.3
    assert labelled(minutes=0.005).fingerprint == first.fingerprint


def test_a_search_by_nodes_gives_sorted_distinct_lines(labelled, everything):
    batch = everything(labelled(positions=300, depth=None, nodes=300, lines=8))
    assert (batch["scores"][:, :-1] >= batch["scores"][:, 1:]).all()
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() > 0 for row in batch["moves"])


def test_comebacks_keep_more_positions_close(labelled, everything):
    def close(comebacks):
        dataset = labelled(f"with-{comebacks}", positions=2_500, comebacks=comebacks)
        return np.mean(abs(everything(dataset)["scores"][:, 0]) < 300)

    assert close(1) > 1.2 * close(0)


def test_changed_settings_are_refused_with_the_difference(labelled):
    before = labelled(positions=1)
    with pytest.raises(InputError, match="depth: was 1, now 2"):
        labelled(positions=500, depth=2)
    with pytest.raises(InputError, match=r"comebacks: was 0\.7, now off"):
        labelled(positions=500, comebacks=0)
    assert Dataset(before.store.location).fingerprint == before.fingerprint


def test_an_option_is_checked_against_stockfishs_own_range(labelled):
    with pytest.raises(InputError, match="from 0 to 20 for Skill Level"):
        labelled(option=["Skill Level=21"])


def test_a_pgn_gives_each_position_its_result_and_repeats_once(labelled, file, everything, oracle):
    dataset = labelled(source=file("a.pgn", FOOLS_MATE * 2 + "1. d4 -- 2. c4 *"))
    assert (dataset.positions, dataset.games) == (7, 2)
    batch, board = everything(dataset), chess.Board()
    for move, result in [("f3", 1), ("e5", -1), ("g4", 1)]:
        board.push_san(move)
        (row,) = np.flatnonzero((batch["planes"] == oracle.planes(board)).all(axis=(1, 2, 3)))
        assert batch["results"][row] == result
    assert batch["moves"][row, 0] == oracle.index(board.parse_san("Qh4#"))
    assert np.isnan(batch["results"]).sum() == 3


def test_a_mate_ranks_above_any_material(labelled, file, everything):
    ahead, mated = "6k1/5ppp/8/8/8/8/8/QQQ1K3 w - -", "Q5k1/5ppp/8/8/8/8/8/4K3 b - -"
    dataset = labelled(source=file("a.epd", f"{ahead}\n{mated}\n"), lines=60)
    (scores,) = everything(dataset)["scores"]
    assert not dataset.has_results
    assert scores[0] == 29_900
    assert 1000 < scores[scores <= 20_000].max() < scores[0]


def test_an_epd_file_is_continued_where_it_stopped(labelled, file):
    lines = [f"4k3/8/8/8/8/8/8/R3K3 w - - 0 {number}" for number in range(1, 121)]
    source = file("a.epd", "\n".join(lines))
    assert labelled(source=source, positions=1).positions < 120
    finished = labelled(source=source)
    assert (finished.positions, finished.games) == (120, 120)


def test_a_bad_game_stops_the_work_before_it_starts_unless_skipped(labelled, file, tmp_path):
    games = file("a.pgn", f"{FOOLS_MATE}1. e5 *\n1. e4 *")
    with pytest.raises(InputError, match=r"line 2 \(game 2\).*--skip-bad-games"):
        labelled(source=games)
    assert not (tmp_path / "data").exists()
    assert labelled(source=games, skip_bad_games=True).positions == 5


def test_games_without_moves_are_no_dataset(labelled, file):
    with pytest.raises(InputError, match="no moves to label"):
        labelled(source=file("a.pgn", '[Event "a"]\n\n*\n'))


@pytest.mark.parametrize("mishap", ["KILL", "STOP"])
def test_a_crashed_or_hung_stockfish_is_replaced(labelled, flaky_stockfish, capsys, mishap):
    timeout = 2 if mishap == "STOP" else None
    dataset = labelled(positions=400, stockfish=flaky_stockfish(mishap), timeout=timeout)
    assert "Starting another" in capsys.readouterr().err
    assert dataset.fingerprint == labelled("calm", positions=400).fingerprint


def test_a_stockfish_that_always_crashes_is_given_up(labelled, flaky_stockfish):
    with pytest.raises(EngineError, match=r"SIGKILL.*last of 3 tries"):
        labelled(stockfish=flaky_stockfish("KILL", times=1000))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_job_leaves_no_engine_and_continues_exactly(labelled, tmp_path, ending):
    script = """
from training.data import writer
writer.SECONDS_BETWEEN_SAVES = 0
from delegate.cli.app import main
main()
"""
    location = tmp_path / "data"
    flags = ["--depth=1", "--lines=3", "--workers=2", "--minutes=4"]
    job = subprocess.Popen([sys.executable, "-c", script, "data", "label", location, *flags])
    try:
        wait_until(
            lambda: job.poll() or ((m := read_manifest(Store(location))) and m.parts[0].shards)
        )
        engines = psutil.Process(job.pid).children()
        for engine in engines:
            engine.suspend()
    finally:
        job.send_signal(ending)
        job.wait()
    assert engines
    for engine in engines:
        with contextlib.suppress(psutil.NoSuchProcess):
            wait_until(lambda engine=engine: engine.status() == psutil.STATUS_ZOMBIE)
    positions = Dataset(str(location)).positions + 300
    resumed, whole = labelled(positions=positions), labelled("whole", positions=positions)
    assert resumed.fingerprint == whole.fingerprint


def test_a_full_disk_is_named_and_harms_nothing(labelled, data_command):
    before = labelled(positions=1)
    full = data_command(
        *("label", "data", "--depth=1", "--lines=3", "--positions=1000"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert (full.returncode, "error: No space to write data/shards/" in full.stderr) == (1, True)
    assert Dataset(before.store.location).fingerprint == before.fingerprint
    assert labelled(positions=1000).positions >= 1000


@pytest.mark.parametrize(("depth", "fits"), [(2, False), (15, True)])
def test_the_room_for_a_budget_in_minutes_follows_the_depth(labelled, monkeypatch, depth, fits):
    def start(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e9))
    monkeypatch.setattr("training.data.label._collect", start)
    with pytest.raises(KeyboardInterrupt if fits else DiskFullError):
        labelled(depth=depth, lines=8, minutes=16 * 60)


def test_the_commands_label_merge_and_describe(data_command):
    made = [
        json.loads(data_command("label", name, "--positions=1", f"--seed={seed}", "--json").stdout)
        for seed, name in enumerate("ab")
    ]
    assert made[0]["origins"][0]["recipe"]["engine_sha256"] == find_stockfish().sha256
    assert data_command("merge", "a", "b", "--out", "ab").returncode == 0
    shown = data_command("info", "ab").stdout
    assert f"ab: {sum(each['positions'] for each in made)} positions of 2 games" in shown
    assert "middlegame" in shown
    missing = data_command("info", "nowhere")
    assert (missing.returncode, "nowhere is not a dataset" in missing.stderr) == (2, True)


def test_a_merge_warns_of_parts_that_share_a_seed_or_a_file(labelled, file, tmp_path, capsys):
    labelled("a", positions=1)
    labelled("seed", positions=1, seed=1)
    labelled("hash", positions=1, option=["Hash=2"])
    labelled("file", source=file("a.pgn", FOOLS_MATE))
    labelled("copy", source=file("b.pgn", FOOLS_MATE))
    names = ("a", "seed", "hash", "file", "copy")
    merge([str(tmp_path / name) for name in names], str(tmp_path / "all"))
    warned = re.findall(r"/(\w+) and \S+/(\w+) come from the same", capsys.readouterr().err)
    assert warned == [("a", "hash"), ("file", "copy")]


def test_flags_that_cannot_work_are_named(data_command, file):
    source = file("a.pgn", FOOLS_MATE)
    idle = data_command("label", "a", "--source", source, "--depth=1", "--random-moves=0.5")
    assert (idle.returncode, "--random-moves has no effect" in idle.stderr) == (0, True)
    with pytest.raises(ValueError, match="only standard chess"):
        LabelSettings(option=["UCI_Chess960=true"])
    with pytest.raises(InputError, match="--source"):
        Dataset(str(source))


def test_a_players_games_give_few_labels_each_whoever_labels_them(tmp_path):
    def made(name, **settings):
        chosen = {"player": "default", "positions": 700, "depth": 1} | settings
        return label(str(tmp_path / name), LabelSettings(**chosen))

    whole = made("whole", workers=1)
    assert 5 < whole.positions / whole.games < 40
    assert whole.manifest.parts[0].shards[0].results > 0.9 * whole.positions
    made("continued", positions=100, workers=2)
    continued = made("continued", workers=2)
    assert (continued.positions, continued.games) == (whole.positions, whole.games)
    assert made("again", workers=2).fingerprint == whole.fingerprint
    with pytest.raises(InputError, match=r"made differently \(player"):
        made("whole", player="material")


def test_a_resnet_is_too_slow_to_make_the_moves(tmp_path):
    (tmp_path / "slow.safetensors").write_bytes(untrained("resnet-1x8").to_bytes())
    with pytest.raises(InputError, match="cost more than a label"):
        label(str(tmp_path / "data"), LabelSettings(player=str(tmp_path / "slow.safetensors")))
