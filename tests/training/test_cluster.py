"""Every stage on two real Ray nodes, neither of which can see the driver's files."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE

import pytest
import s3
from network import Unavailable
from ray_cluster import ray_cluster, until

import training
from delegate.runtime.git import Git
from training.arena.audit import recompute
from training.arena.match import MatchSettings, play_match
from training.arena.play.entrants import enter
from training.arena.play.side import SideSettings
from training.arena.results.pgn import read
from training.data.label import LabelSettings, label
from training.networks.untrained import untrained
from training.stockfish import locate_stockfish

S3_PORT = 9000
S3 = s3.OFFLINE | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}"}
PAWNS = ["pppppppp", "1ppppppp", "p1pppppp", "pp1ppppp", "ppp1pppp"]


@pytest.fixture(scope="module")
def shared():
    try:
        with ray_cluster() as cluster:
            cluster.add("head", **S3)
            yield cluster
    except Unavailable as reason:
        pytest.skip(f"Ray is only run where it cannot reach outside hosts, and there is {reason}")


@pytest.fixture
def cluster(shared):
    if "second" not in shared.nodes:
        shared.add("second", **S3)
    return shared


@pytest.fixture
def here(cluster, monkeypatch):
    """The current folder, which the nodes do not have."""
    folder = Path(tempfile.mkdtemp(dir=cluster.private))
    (folder / "net.safetensors").write_bytes(untrained("sparse-32", seed=1).to_bytes())
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def delegate(cluster, here):
    def run(line, code=0):
        done = cluster.run("-m", "delegate", *line.split(), "--cluster", cluster.address, cwd=here)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def shards(dataset):
    return {path.name: path.read_bytes() for path in Path(dataset).rglob("*.shard")}


def test_a_match_has_the_games_that_it_has_here(delegate, here):
    Path("book.epd").write_text(
        "".join(f"rnbqkbnr/{pawns}/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -\n" for pawns in PAWNS)
    )
    terms = "--sims 20 --pairs 5 --max-plies 30 --book book.epd"
    done = delegate(f"match net.safetensors material {terms} --pgn there.pgn --json")

    a, b = (enter(text, SideSettings(sims=20)) for text in ("net.safetensors", "material"))
    settings = MatchSettings(pairs=5, max_plies=30, book=Path("book.epd"))
    result, path = play_match(a, b, settings, Path("here.pgn"))
    assert [game.line for game in read(Path("there.pgn"))] == [game.line for game in read(path)]
    assert recompute(Path("there.pgn")) == result
    assert json.loads(done.stdout)["distinct_games"] == 10
    assert "2 workers on 2 nodes" in done.stderr
    assert "on the cluster's 2 CPU workers, and about" in done.stderr


def test_a_rating_meets_each_nodes_own_stockfish(delegate):
    done = delegate("rate net.safetensors --sims 5 --games 4 --max-plies 4 --anchor 1400 --json")
    rating = json.loads(done.stdout)
    assert rating["games"] == recompute(Path(rating["pgn"])).games == 4
    assert "They go to the cluster" in done.stderr


# No GPU is at hand, so a player that is far quicker here than on a worker stands in for one.
ON_A_DEVICE = """
import sys
from dataclasses import replace
from pathlib import Path
from training.arena.play.entrants import enter
from training.arena.play.side import SideSettings
from training.arena.match import MatchSettings, play_match

quick, slow = (enter("material", s) for s in (SideSettings(sims=2), SideSettings(movetime=50)))
side = replace(quick, device="cuda", recreate=slow.recreate)
play_match(side, side, MatchSettings(pairs=2, max_plies=20), Path("a.pgn"), cluster=sys.argv[1])
play_match(quick, quick, MatchSettings(pairs=2, max_plies=20), Path("b.pgn"))
"""


def test_a_match_is_not_moved_to_cpu_workers_from_a_faster_device(cluster, here):
    done = cluster.run("-c", ON_A_DEVICE, cluster.address, cwd=here)
    assert done.returncode == 0, done.stderr
    assert "on this machine's cuda, and " in done.stderr
    assert "2 CPU workers. They stay here, where it is faster." in done.stderr
    assert [game.line for game in read(Path("a.pgn"))] == [
        game.line for game in read(Path("b.pgn"))
    ]


SELF_PLAY = """
import sys
from training.players import resolve_own
from training.selfplay.games import Series, play_games
from training.selfplay.settings import SelfplaySettings

settings = SelfplaySettings(games=6, sims=8, max_plies=12)
champion = resolve_own("net.safetensors", settings.searching)
for out, cluster in [("here", None), ("there", sys.argv[1])]:
    print(play_games(out, champion, Series(settings, 1, 3.0), cluster).games)
"""


def test_self_play_makes_the_dataset_that_it_makes_here(cluster, here):
    done = cluster.run("-c", SELF_PLAY, cluster.address, cwd=here)
    assert done.stdout.split() == ["6", "6"], done.stderr
    assert "2 workers on 2 nodes" in done.stderr
    assert shards("there") == shards("here") != {}


STUDY = """title = "Thought against haste"
theory = "thought"
seeds = [1, 2, 3]

[steps.note]
kind = "command"
run = "./count.sh"
inputs = ["ignored.txt"]
shared = true

[steps.play]
kind = "match"
player = "net.safetensors"
opponent = "material"
pairs = 2
max_plies = 10
sims = 4

[arms.slow]
play.a = { sims = 16 }
[arms.quick]

[[tests]]
prediction = "P1"
metric = "play.score"
arm = "slow"
against = "quick"
above = 0
"""


@pytest.fixture
def study(here):
    for path, text in {
        "program/theories/thought.md": "---\ntitle: Thought\npredictions:\n  P1: It helps.\n---\n",
        "studies/think/study.toml": STUDY,
        ".gitignore": "ignored.txt\n*.safetensors\n",
        "ignored.txt": "12345",
    }.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    count = """echo "{\\"bytes\\": $(wc -c < ignored.txt), \\"node\\": ${#NODE}}" """
    script(here / "count.sh", count)
    for command in ("init --quiet", "add --all", "commit --quiet -m Start"):
        Git(here)(*command.split())
    return here / "studies/think"


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path / "store")


@pytest.fixture
def bucket(cluster, here, monkeypatch):
    """On a server inside the cluster's namespace."""
    for name, value in S3.items():
        monkeypatch.setenv(name, value)
    support = Path(s3.__file__).parent
    command = [*cluster.inside, sys.executable, support / "s3_server.py", s3.ACCESS_KEY]
    with subprocess.Popen([*command, str(S3_PORT)], stdin=PIPE, stdout=PIPE) as server:
        server.stdout.readline()
        making = f"import s3; print(s3.Server({S3_PORT}).bucket().url)"
        yield cluster.run("-c", making, cwd=support).stdout.strip()


def test_a_study_whose_store_the_nodes_cannot_see_is_not_registered(study, delegate):
    refused = delegate("study run think", code=2)
    assert "is refused: it does not see the study's store" in refused.stderr
    assert not (study / "registration.json").exists()


@pytest.mark.parametrize("store", ["folder", pytest.param("bucket", marks=pytest.mark.soak)])
def test_a_studys_cells_need_only_the_store_and_pass_the_audit(
    store, study, delegate, request, monkeypatch
):
    monkeypatch.setenv("DELEGATE_STORE", request.getfixturevalue(store))
    done = delegate("study run think --json")
    assert json.loads(done.stdout)["tests"][0]["verdict"] != "invalid"
    records = list(map(json.loads, (study / "records.jsonl").read_text().splitlines()))
    assert len({(record["arm"], record["seed"]) for record in records}) == len(records) == 6
    for metrics in (record["steps"]["note"]["metrics"] for record in records):
        assert metrics["bytes"] == 5 and metrics["node"] in (len("head"), len("second"))

    command = [sys.executable, "-m", "delegate", "study", "audit", "think"]
    audit = subprocess.run(command, capture_output=True, text=True)
    assert audit.returncode == 0 and "play.score" in audit.stdout, audit.stdout + audit.stderr


def test_a_node_with_another_stockfish_is_refused(cluster, delegate, here):
    line = f'exec {locate_stockfish(None)} "$@"'
    script(here / "fish", line)
    script(cluster.instead / here.name / "fish", f"{line} # patched")
    done = delegate("data label d --stockfish ./fish", code=2)
    assert "Node 127.0.0.1 (" in done.stderr and "is refused: Stockfish is " in done.stderr
    assert not Path("d").exists()


# The second node stops for good in the middle of a game, while the head waits to be released.
STALLING = """while read -r line; do
  case $NODE:$line in
    second:go*) [ $((n += 1)) = 400 ] && touch {0}/stalled && sleep 1000 ;;
    head:go*) until [ -e {0}/released ]; do sleep 2; done ;;
  esac
  echo "$line"
done | {1}"""


def test_a_killed_node_and_a_late_stranger_leave_the_dataset_as_it_is_here(cluster, here, tmp_path):
    fish = script(tmp_path / "fish", STALLING.format(tmp_path, locate_stockfish(None)))
    other = shutil.copytree(Path(training.__file__).parent, tmp_path / "other/training")
    with (other / "data/label.py").open("a") as source:
        source.write("# An older release.\n")
    settings = {"positions": 1500, "depth": 1, "timeout": 1000, "stockfish": str(fish)}
    flags = [f"--{key}={value}" for key, value in settings.items()]

    command = ("-m", "delegate", "data", "label", "there", "--json", "--cluster", cluster.address)
    with cluster.started(*command, *flags, cwd=here, stdout=here / "printed") as (driver, log):
        until((tmp_path / "stalled").exists, driver, log)
        cluster.add("late", PYTHONPATH=str(other.parent))
        until(lambda: "The work goes on without it." in log.read_text(), driver, log)
        until(lambda: "Waiting for the cluster: " in log.read_text(), driver, log)
        cluster.kill("late")
        cluster.kill("second")
        until(lambda: "is gone." in log.read_text(), driver, log)
        (tmp_path / "released").touch()
        assert driver.wait() == 0, log.read_text()

    assert "is refused: its code differs: training/data/label.py is " in log.read_text()
    games = label("here", LabelSettings(**settings)).games
    assert json.loads(Path("printed").read_text())["games"] == games > 5
    assert shards("there") == shards("here") != {}
