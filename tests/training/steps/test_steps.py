import gzip
import shutil
from pathlib import Path

import pytest

import engine
from delegate.research.actions.audit import audit
from delegate.research.actions.check import check_study
from delegate.research.actions.pilot import run_pilot
from delegate.research.actions.run import run_study
from delegate.research.checkout import Checkout
from delegate.research.design.definition import study_ids
from delegate.research.evidence.records import append_record
from delegate.research.execution.cells import run_cells
from delegate.research.execution.readiness import cache_for, ready_versions
from delegate.research.pages.status import read_program
from delegate.research.planning.draft import load_draft
from delegate.research.program.history import read_history
from delegate.runtime import hashing
from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.git import Git
from training.data.synthetic import synthesize
from training.stockfish import find_stockfish

THEORY = "---\ntitle: Soft targets help\npredictions:\n  P1: They do.\n---\n"
STUDY = """title = "Soft against hard"
theory = "soft"
seeds = [1, 2, 3]

[steps.data]
kind = "label"
positions = 150
depth = 1

[steps.held]
kind = "label"
positions = 50
depth = 1

[steps.net]
kind = "train"
data = "data"
network = "sparse-32"
epochs = 1

[steps.fit]
kind = "loss"
player = "net"
data = "held"

[steps.duel]
kind = "match"
arms = ["soft"]
player = "net"
opponent = "hard.net"
sims = 8
pairs = 2
max_plies = 40
threads = 1

[arms.soft]
[arms.hard]
net.targets = "hard"

[[tests]]
prediction = "P1"
metric = "duel.elo"
arm = "soft"
above = 0

[[tests]]
prediction = "P1"
metric = "fit.policy_loss"
arm = "soft"
against = "hard"
below = 0
"""
ONE_RUN = """title = "One run"
theory = "soft"
seeds = [1]
unit = "games"

[steps.strength]
kind = "rate"
player = "material"
sims = 4
anchor = 1500
games = 4
max_plies = 12
threads = 1

[[tests]]
prediction = "P1"
metric = "strength.elo"
above = 1000
"""


def checkout_with(root, definition):
    for path, text in {
        "program/theories/soft.md": THEORY,
        "studies/s/study.toml": definition,
    }.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    Git(root)("init", "--quiet")
    return Checkout.around(root)


def audited(checkout):
    return audit(checkout.root, "s", read_history(checkout.git))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    checkout = checkout_with(tmp_path_factory.mktemp("finished"), STUDY)
    return checkout, run_study(checkout, "s")


@pytest.fixture
def clone(finished, tmp_path):
    Git(tmp_path)("clone", "--quiet", finished[0].root, "clone")
    return Checkout.around(tmp_path / "clone")


def test_each_seed_has_its_own_data_which_its_arms_share(finished):
    _, run = finished
    assert run.state == "finished"

    def distinct(step):
        return len({str(record.steps[step].artifacts) for record in run.records})

    assert (distinct("data"), distinct("held"), distinct("net")) == (3, 3, 6)
    assert all(r.steps["data"].artifacts != r.steps["held"].artifacts for r in run.records)
    assert "sha256=" in run.records[0].tools["stockfish"]
    assert run.findings[0].scale.startswith("150 positions at depth 1; sparse-32, 1 epoch;")


def test_a_study_in_a_bucket_gives_the_folders_results(finished, s3, tmp_path):
    checkout = checkout_with(tmp_path, STUDY)
    (tmp_path / "delegate.toml").write_text(f'store = "{s3.url}/lab"')
    draft = load_draft(checkout, "s")
    cache = cache_for(draft, draft.graph, ready_versions(draft, draft.graph))
    here = finished[1].records[0]
    [there] = run_cells(draft.graph, cache, [(here.arm, here.seed)], "", 1, tmp_path)
    for name, done in here.steps.items():
        assert there.steps[name].artifacts == done.artifacts
    assert there.steps["duel"].metrics == here.steps["duel"].metrics
    assert (tmp_path / there.steps["duel"].games.path).exists()


def test_a_fresh_clone_recomputes_elo_from_the_games(clone, finished):
    result = audited(clone)
    assert result.passed
    assert "duel.elo" in result.recomputed and "fit.policy_loss" in result.reported
    games = gzip.decompress(next(clone.folder("s").glob("games/*")).read_bytes()).decode()
    assert '[Black "hard.net"]' in games and str(finished[0].root) not in games


def test_an_edited_game_is_invalid(clone):
    path = next(clone.folder("s").glob("games/*"))
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()).replace(b"net", b"ten", 1)))
    assert [finding.verdict for finding in audited(clone).study.runs[0].findings] == ["invalid"] * 2
    assert path.name in read_program(clone.root).problems[0]
    clone.git("commit", "--quiet", "--all", "-m", "Edit a game")
    assert path.name in read_program(clone.root).problems[0]


@pytest.mark.parametrize(
    ("forged", "said"), [("elo", "the games give elo"), ("game", "do not lead")]
)
def test_a_forgery_with_sound_hashes_and_history_is_caught_by_the_games(
    clone, finished, forged, said
):
    clone.git("reset", "--quiet", "HEAD~")
    folder, records = clone.folder("s"), [r.model_copy(deep=True) for r in finished[1].records]
    duel = records[0].steps["duel"]
    if forged == "elo":
        duel.metrics["elo"] += 50
    else:
        text = gzip.decompress((folder / duel.games.path).read_bytes())
        packed = gzip.compress(text.replace(b"1/2-1/2", b"1-0"))
        (folder / duel.games.path).write_bytes(packed)
        duel.games.sha256 = hashing.of_bytes(packed)
    (folder / "records.jsonl").unlink()
    for record in records:
        append_record(folder / "records.jsonl", record)

    assert said in audited(clone).study.problems[0]


def test_another_study_finds_the_data_and_networks_but_no_measurement(finished):
    checkout, _ = finished
    checkout.folder("twin").mkdir()
    (checkout.folder("twin") / "study.toml").write_text(STUDY)
    cached = {work.step: work.cached for work in check_study(checkout, "twin").steps}
    assert cached == {"data": 3, "held": 3, "net": 3, "fit": 0, "duel": 0}


def test_one_rating_is_judged_over_its_games(tmp_path):
    checkout = checkout_with(tmp_path, ONE_RUN)
    run = run_study(checkout, "s")
    metrics = run.records[0].steps["strength"].metrics
    assert run.findings[0].estimate == pytest.approx(
        [metrics[f"elo{e}"] for e in ("", "_low", "_high")]
    )
    assert "strength.elo" in audited(checkout).recomputed


def test_a_pilot_shrinks_its_steps_and_reads_an_existing_dataset(tmp_path):
    steps = """[steps.net]\nkind = "train"\ndata = "old"\nnetwork = "sparse-32"\nepochs = 9999
[steps.speed]\nkind = "bench"\nonly = ["sparse"]\nsparse = "net"\nseconds = 3600\n"""
    test = '[[tests]]\nprediction = "P1"\nmetric = "speed.sparse_sims_per_s"\nabove = 1\n'
    checkout = checkout_with(tmp_path, STUDY.partition("[steps")[0] + steps + test)
    synthesize(str(tmp_path / "old"), 300)
    ((_, (speed,)),) = run_pilot(checkout, "s").values
    assert speed > 0
    assert list(load_draft(checkout, "s").design.inputs) == ["old"]


def test_a_pilot_runs_even_if_shrinking_makes_the_arms_alike(tmp_path):
    longer = STUDY.replace('net.targets = "hard"', "net.epochs = 99")
    pilot = run_pilot(checkout_with(tmp_path, longer), "s")
    assert [record.error for record in pilot.records] == [None, None]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("positions = 150", "positons = 150", "did you mean `positions`"),
        ('net.targets = "hard"', 'net.target = "hard"', "did you mean `targets`"),
        ('"sparse-32"', '"spars-32"', "network"),
        ('data = "data"', 'data = "dta"', "did you mean `data`"),
        ('"hard.net"', '"hrad.net"', "did you mean `hard.net`"),
        ('"hard.net"', '"data"', "makes no network"),
        ("sims = 8", "b.sim = 8", "did you mean `sims`"),
        ("sims = 8", "a.depth = 8", "makes no use of depth"),
        ("sims = 8", "depth = 8", "makes no use of depth"),
        ("duel.elo", "duel.ello", "did you mean `elo`"),
        ('arms = ["soft"]', "", "the same player"),
        ('data = "held"', 'data = "data"', "learns from"),
        ("above = 0", "above = -5000", "cannot fail"),
        ('"duel.elo"', '"fit.top1_acc"', "cannot fail"),
        ('"fit.policy_loss"', '"data.positions"', "the very same"),
        ('"fit.policy_loss"', '"net.val_loss"', "do not compare"),
        ("[arms.soft]", "[arms.soft]\nheld.depth = 2", "do not compare"),
        ("[1, 2, 3]", '[1]\nunit = "games"', "no interval over games"),
    ],
)
def test_a_faulty_design_is_refused_before_any_compute(tmp_path, old, new, said):
    with pytest.raises(InputError, match=f"studies/s/study.toml.*{said}"):
        load_draft(checkout_with(tmp_path, STUDY.replace(old, new, 1)), "s")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"material"', '"stockfish:18OO"', "whole number"),
        ('"material"', '"stockfish:9999"', "takes UCI_Elo from"),
        ('"material"', '"stockfish:1500"\noption = ["Hush=1"]', "no option `Hush`"),
        ("anchor = 1500", "anchor = 15", "takes UCI_Elo from"),
        ("anchor = 1500", "rung = 1850", "not a rung"),
    ],
)
def test_a_mistyped_opponent_is_refused_before_registering(tmp_path, old, new, said):
    checkout = checkout_with(tmp_path, ONE_RUN.replace(old, new))
    for command in (check_study, run_study):
        with pytest.raises(InputError, match=f"study.toml: steps.strength: .*{said}"):
            command(checkout, "s")
    assert not (checkout.folder("s") / "registration.json").exists()


@pytest.mark.parametrize(("option", "said"), [("Hush=1", "no option"), ("Hash=0", "from 1 to")])
def test_a_label_steps_options_are_checked_with_the_study(tmp_path, option, said):
    study = STUDY.replace("depth = 1", f'depth = 1\noption = ["{option}"]', 1)
    with pytest.raises(InputError, match=f"study.toml: steps.data.*{said}"):
        check_study(checkout_with(tmp_path, study), "s")


def test_an_outside_engine_may_not_change_under_a_study(tmp_path):
    script = tmp_path / "engine.sh"
    script.write_text(f"exec {find_stockfish(None).path}\n")
    edit = f'[steps.edit]\nkind = "command"\nrun = "echo >> {script}; echo {{}}"\n[steps.strength]'
    study = ONE_RUN.replace('"material"', f'"uci:sh {script}"').replace("[steps.strength]", edit)
    with pytest.raises(InputError, match=r"engine\.sh` changed while s ran"):
        run_study(checkout_with(tmp_path / "repository", study), "s")


def test_code_imported_from_another_checkout_is_refused(tmp_path):
    checkout = checkout_with(tmp_path, STUDY)
    shutil.copytree(
        Path(engine.__file__).parents[1] / "training/steps", tmp_path / "training/steps"
    )
    with pytest.raises(SetupError, match="imported from another checkout"):
        run_study(checkout, "s")
    assert not (checkout.folder("s") / "registration.json").exists()


def test_the_projects_own_studies_are_well_formed(tmp_path):
    root = Path(__file__).parents[3]
    checkout = Checkout(root, tmp_path, tmp_path)
    assert {load_draft(checkout, study).study for study in study_ids(root)} >= {"first"}
