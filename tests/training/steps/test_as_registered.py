"""Chess steps run what was registered, are keyed by all their code, and are billed alike."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from delegate.research.actions.run import register_study, run_study
from delegate.research.checkout import Checkout
from delegate.research.planning.draft import load_draft
from delegate.research.site import resolve_step
from delegate.research.sources.code import code_in, installed_code
from delegate.research.sources.scope import CodeScope, is_under
from delegate.research.sources.tree import reader, working_files
from delegate.research.steps import Job, kinds
from delegate.runtime.errors import InputError
from delegate.runtime.git import Git
from delegate.runtime.store import Store
from training.data.synthetic import synthesize
from training.networks.runs import open_checkpoint
from training.networks.untrained import untrained
from training.steps.defaults import RegisteredSelfplay
from training.steps.games import Match
from training.trainer.settings import Rules, TrainSettings
from training.trainer.train import train

ROOT = Path(__file__).parents[3]
STUDY = """title = "Two trainings"
theory = "soft"
seeds = [1, 2, 3]

[steps.net]
kind = "train"
data = "old"
network = "sparse-32"
epochs = 1

[arms.one]
[arms.other]
net.schedule = "constant"

[[tests]]
prediction = "P1"
metric = "net.val_value_loss"
arm = "one"
against = "other"
below = 0
"""
# In a fresh process, prints the libraries that a step loads while its clock runs.
LATE_IMPORTS = """import json, sys
from pathlib import Path
from delegate.research.site import resolve_step
from delegate.research.steps import Job
from delegate.runtime.store import Store
step = resolve_step(json.loads(sys.argv[1]), "")[1]
step.warm_up()
before = set(sys.modules)
step.run(Job(Path(), Store("out"), {}, "main", 1, 1, False))
print(json.dumps(sorted(set(sys.modules) - before)))
"""


@pytest.fixture
def study(tmp_path):
    synthesize(str(tmp_path / "old"), 300)
    Git(tmp_path)("init", "--quiet")

    def write(text=STUDY):
        theory = "---\ntitle: Soft targets help\npredictions:\n  P1: They do.\n---\n"
        for path, content in {
            "program/theories/soft.md": theory,
            "studies/s/study.toml": text,
        }.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(content)
        return Checkout.around(tmp_path)

    return write


def code_of(kind, read=None):
    return code_in(
        working_files(Git(ROOT)), read or reader(ROOT), CodeScope("s", None), kinds()[kind]
    )


def test_a_default_that_changes_later_leaves_a_registered_study_alone(study, monkeypatch):
    checkout = study()
    register_study(checkout, "s")
    try:
        with monkeypatch.context() as later_release:
            later_release.setattr(Rules.model_fields["batch_size"], "default", 16)
            Rules.model_rebuild(force=True)
            assert Rules().batch_size == 16
            done = run_study(checkout, "s").records[0].steps["net"]
    finally:
        Rules.model_rebuild(force=True)
    recipe = open_checkpoint(checkout.store().name_of(f"steps/train-{done.key}/out")).training
    assert recipe["recipe"]["batch_size"] == 512
    assert done.settings == {
        "batch_size": 512,
        "weight_decay": 0.3,
        "difference_decay": 3.0,
        "targets": "soft",
        "value": "score",
    }


def test_self_play_trains_and_gates_by_its_registered_defaults():
    defaults = {"train": {"warmup": 0.5}, "rules": {"batch_size": 8}, "fine_tuning": 0.5}
    table = {"kind": "selfplay", "player": "net", "train": ["top_k=5"]}
    step = resolve_step(table | {"defaults": defaults | {"gate": {"alpha": 0.2}}}, "")[1]
    settings = step.narrowed(RegisteredSelfplay)
    training = settings.training(untrained("sparse-32", 0))
    assert (training.warmup, training.top_k, training.lr) == (0.5, 5, 0.005)
    assert (training.rules().batch_size, settings.gate().alpha) == (8, 0.2)


def test_every_setting_has_a_value_for_the_projects_own_registrations():
    """If this fails, a new setting lacks its `Formerly`."""
    ran = set()
    for path in ROOT.glob("studies/*/registration.json"):
        for steps in json.loads(path.read_text())["design"]["arms"].values():
            for table in steps.values():
                now = resolve_step(table, str(path), is_registered=True)[1].filled_in()
                ran |= {(key, now[key]) for key in {"settle", "comebacks"} & now.keys() - {*table}}
    assert ran == {("settle", 0), ("comebacks", 0)}


@pytest.mark.parametrize(
    ("common", "other", "compares"),
    [
        ("", "net.max_positions = 100", True),
        ("", 'net.network = "sparse-64"', True),
        ("value_weight = 1", 'net.network = "resnet-1x4"', False),
        ("value_weight = 1\nline_values = false", 'net.network = "resnet-1x4"', True),
        ("", "net.value_scale = 1", False),
        ("", 'net.defaults.value = "result"', False),
        ('validation = "held"', 'net.validation = "third"', False),
        ('validation = "held"', 'net.data = "third"', False),
        ('validation = "held"\ntargets = "soft"\nvalue = "score"', 'net.data = "third"', True),
    ],
)
def test_losses_compare_only_under_one_loss_function(study, tmp_path, common, other, compares):
    for name in ("held", "third"):
        (tmp_path / name).write_text(name)
    text = STUDY.replace("epochs = 1", f"epochs = 1\n{common}")
    checkout = study(text.replace('net.schedule = "constant"', other))
    if compares:
        assert load_draft(checkout, "s").design.tests
    else:
        with pytest.raises(InputError, match="do not compare"):
            load_draft(checkout, "s")


def test_a_new_module_that_the_trainer_imports_is_code_of_training_alone():
    edits = {
        "training/trainer/losses.py": b"from training import my_loss",
        "training/my_loss.py": b"",
    }

    def read(path):
        return edits.get(path, reader(ROOT)(path))

    assert "training/my_loss.py" in code_of("train", read)
    assert "training/my_loss.py" not in code_of("label", read)
    assert all("training/steps/chess.py" in code_of(kind) for kind in ("label", "import", "loss"))


def test_labelling_runs_none_of_the_code_that_its_key_leaves_out(tmp_path):
    kind, step = resolve_step({"kind": "label", "positions": 20, "depth": 1}, "")
    ran = set()

    def trace(frame, *_):
        ran.add(frame.f_code.co_filename)

    threading.setprofile(trace)
    sys.setprofile(trace)
    try:
        step.run(Job(tmp_path, Store(tmp_path / "out"), {}, "main", 1, 1, False))
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    paths = {str(Path(file).relative_to(ROOT)) for file in ran if file.startswith(f"{ROOT}/")}
    ours = {path for path in paths if is_under(path, ["training", "engine", "delegate"])}
    assert "training/data/label.py" in ours and ours <= code_of(kind.name).keys()


@pytest.mark.parametrize(
    "table",
    [
        {"kind": "train", "data": "old", "network": "sparse-32", "epochs": 1},
        {"kind": "train", "data": "old", "network": "resnet-1x4", "epochs": 1},
        {"kind": "match", "player": "net", "opponent": "material", "sims": 2, "pairs": 1},
    ],
)
def test_no_step_is_billed_for_loading_a_library(study, tmp_path, table):
    if table["kind"] == "match":
        train(
            str(tmp_path / "old"),
            str(tmp_path / "net"),
            TrainSettings(network="resnet-1x4", epochs=1),
        )
    command = [sys.executable, "-c", LATE_IMPORTS, json.dumps(table)]
    ran = subprocess.run(command, cwd=study().root, capture_output=True, text=True, check=True)
    late = json.loads(ran.stdout)
    assert len(late) < 10, " ".join(late)


def test_what_cargo_builds_is_not_the_code_of_a_study_in_another_repository(tmp_path):
    files = installed_code(kinds()["match"], tmp_path)
    assert "engine/src/lib.rs" in files
    assert not [path for path in files if is_under(path, ["engine/target"])]


def test_a_pilot_of_a_timed_match_shortens_the_clock_and_sets_no_other_limit():
    limits = Match(player="default", opponent="material", tc="60+0.6").for_pilot()
    assert limits.keys() == {"pairs", "tc"}
    assert float(limits["tc"].partition("+")[0]) < 60
