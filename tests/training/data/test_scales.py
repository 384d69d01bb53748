"""Labels mean the same whatever the limit of the search, and whichever Stockfish made them."""

import json
import subprocess
import sys

import numpy as np
import pytest

from delegate.runtime.errors import InputError
from training.data import scales
from training.data.label import LabelSettings, label
from training.data.merge import merge
from training.stockfish import find_stockfish

FENS = list(json.loads(scales.SAMPLE.read_text()))
DOUBLING = """#!{python} -IS
import re, subprocess
with subprocess.Popen(["{real}"], stdout=subprocess.PIPE, text=True) as real:
    for line in real.stdout:
        line = re.sub(r" cp (-?\\d+)", lambda found: f" cp {{2 * int(found[1])}}", line)
        print(re.sub("^id name .*", "id name Stockfish 14", line), end="", flush=True)
"""


@pytest.fixture
def labelled(tmp_path):
    def labelled(name, fens=FENS, **settings):
        (source := tmp_path / f"{name}.epd").write_text("\n".join(fens))
        return label(str(tmp_path / name), LabelSettings(source=source, workers=1, **settings))

    return labelled


@pytest.fixture
def doubling(tmp_path):
    """The real Stockfish under another name, with a pawn that is worth twice as much."""
    script = tmp_path / "doubling"
    script.write_text(DOUBLING.format(python=sys.executable, real=find_stockfish().path))
    script.chmod(0o755)
    return str(script)


def test_another_versions_scores_are_converted_and_then_merge(
    labelled, doubling, everything, tmp_path
):
    if find_stockfish().name != scales.REFERENCE:
        pytest.skip(f"needs {scales.REFERENCE}")
    ours, theirs = labelled("ours", depth=1), labelled("theirs", depth=1, stockfish=doubling)
    assert theirs.manifest.parts[0].origin.recipe[scales.FACTOR] == 0.5
    assert np.array_equal(everything(ours)["scores"], everything(theirs)["scores"])
    merge([str(tmp_path / "ours"), str(tmp_path / "theirs")], str(tmp_path / "both"))

    labelled("raw", depth=1, stockfish=doubling, calibrate=False)
    with pytest.raises(InputError, match="count in different centipawns"):
        merge([str(tmp_path / "ours"), str(tmp_path / "raw")], str(tmp_path / "mixed"))


def scores_by_depth(fen, depth):
    script = f"setoption name Hash value 1\nsetoption name MultiPV value 4\nposition fen {fen}\n"
    with subprocess.Popen([find_stockfish().path], stdin=-1, stdout=-1, text=True) as engine:
        print(f"{script}go depth {depth}", file=engine.stdin, flush=True)
        found = {}
        while "bestmove" not in (words := engine.stdout.readline().split()):
            if "cp" in words:
                found.setdefault(words[2], []).append(int(words[words.index("cp") + 1]))
        engine.stdin.close()
    return list(found.values())


@pytest.mark.parametrize("nodes", [1, 3000])
def test_a_limit_of_nodes_gives_the_scores_of_one_whole_iteration(labelled, everything, nodes):
    for number, fen in enumerate(FENS[:6]):
        dataset = labelled(str(number), [fen], nodes=nodes, lines=4, calibrate=False)
        scores = everything(dataset)["scores"][0]
        assert scores[np.isfinite(scores)].tolist() in scores_by_depth(fen, 1 if nodes == 1 else 9)
