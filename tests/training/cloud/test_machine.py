"""A job's own `setup` and `run`, on machines that are evicted."""

import re
from itertools import count
from pathlib import Path
from signal import SIGKILL, SIGTERM

import pytest
import yaml

from delegate.cloud.archive import package_files
from delegate.cloud.job_history import JobHistory
from delegate.cloud.machine.supervisor import EXIT_TO_RECOVER
from delegate.runtime.store import Store
from training.cloud import PACKAGES
from training.networks.runs import is_finished, open_checkpoint
from training.trainer.settings import TrainSettings
from training.trainer.train import train

STALL = "echo stalled; sleep 600"
CHESS = """title = "A small network against material"
theory = "sugar"
seeds = [1]
unit = "games"
steps.data = { kind = "label", positions = 400, depth = 1 }
steps.net = { kind = "train", data = "data", network = "sparse-16", epochs = 5 }
steps.games = { kind = "match", player = "net", opponent = "material", pairs = 2, sims = 2 }
tests = [{ prediction = "P1", metric = "games.elo", above = 0 }]
"""


def evicted_while_stalled(user, job, number, **variables):
    machine = user.machine(job, **variables)
    machine.until(lambda: "stalled" in machine.output).evict(number)
    return machine.ends(EXIT_TO_RECOVER if number == SIGTERM else -SIGKILL)


def evicting_at_second_checkpoint(machine, number):
    uploads = count(1)

    def watch(request):
        if re.match(r"PUT .*/checkpoints/step-\d+\.safetensors", request) and next(uploads) == 2:
            machine.evict(number)

    return watch


def test_training_survives_evictions_and_ends_as_if_there_were_none(user, dataset, s3, tmp_path):
    job = user.launch(f"{user.train} --epochs 5")
    for number, code in [(SIGTERM, EXIT_TO_RECOVER), (SIGKILL, -SIGKILL)]:
        machine = user.machine(job)
        s3.on_request = evicting_at_second_checkpoint(machine, number)
        machine.ends(code)
        assert not is_finished(user.run)
    assert "resumes at step" in user.machine(job).ends(0).output

    here = train(user.data, str(tmp_path / "a"), TrainSettings(network="sparse-16", epochs=5))
    assert open_checkpoint(user.run).digest == here.digest
    status = user.status(job)
    assert status["state"] == "finished"
    assert [start["ending"] for start in status["starts"]] == ["interrupted", None, "finished"]
    assert user(f"cloud logs {job['name']}").out.count("in aws/us-east-1, on code") == 3


def test_a_study_survives_evictions_and_its_pulled_records_pass_the_audit(user):
    job = user.launch(user.study)
    hook = 'test "$DELEGATE_SEED" != {} || {{ touch "$DELEGATE_OUT/half" ../stalled; sleep 600; }}'
    for seed, number, code in [(2, SIGTERM, EXIT_TO_RECOVER), (3, SIGKILL, -SIGKILL)]:
        machine = user.machine(job, HOOK=hook.format(seed))
        machine.until((machine.folder / "stalled").exists).evict(number).ends(code)
    saved = [key for key in Store(job["store"]).keys("steps") if key.endswith("/half")]
    assert len(saved) == 1, "a step that is asked to stop stores what it has made"
    early = user("cloud pull cake --json").json
    assert early["state"] == "unfinished" and early["added"] > 0
    user.machine(job, HOOK='test "$DELEGATE_SEED" = 3 || exit 1').ends(0)

    pulled = user(f"cloud pull {job['name']} --json").json
    assert (early["added"] + pulled["added"], pulled["tests"][0]["verdict"]) == (3, "supported")
    assert user("study audit cake --json").json["state"] == "finished"
    assert user("cloud pull cake --json").json["added"] == 0
    assert user.project.sh("git status --porcelain") == ""


@pytest.mark.soak
def test_a_chess_study_runs_from_the_checkout_that_holds_its_steps(user, s3):
    project = user.project
    project.write({name: file.read_bytes() for name, file in package_files(PACKAGES).items()})
    project.commit({"studies/cake/study.toml": CHESS, ".gitignore": "*.so\n__pycache__/\n"})
    project.write({"training/players.py": project.read("training/players.py") + "# A change.\n"})
    project.variables = {"PYTHONPATH": str(project.root)}
    line = f"cloud launch {user.study} --hours 1 --regions aws/us-east-1"
    job = project.json(*line.split()) | {"tasks": [yaml.safe_load(user.sky["submitted"][0])]}
    for number, code in [(SIGTERM, EXIT_TO_RECOVER), (SIGKILL, -SIGKILL)]:
        machine = user.machine(job)
        s3.on_request = evicting_at_second_checkpoint(machine, number)
        machine.ends(code)
    user.machine(job).ends(0)

    assert project.json("cloud", "pull", "cake")["state"] == "finished"
    assert "games.elo" in project.json("study", "audit", "cake")["recomputed"]
    project.variables["DELEGATE_STORE"] = f"{user.url}/store"
    steps = project.json("study", "check", "cake")["steps"]
    assert [step["cached"] for step in steps] == [1, 1, 1], "its code and tools were ours"


@pytest.mark.soak
def test_records_that_would_fail_the_audit_stay_out(user):
    job = user.launch(user.study)
    user.machine(job).ends(0)
    user.project.commit({"bake.sh": 'test "$DELEGATE_SEED" = 1 && echo \'{"score": 1}\''})
    user("study run cake", code=1)
    before = user.project.read("studies/cake/records.jsonl")
    assert "made by other code" in user("cloud pull cake", code=1).err
    assert user.project.read("studies/cake/records.jsonl") == before
    user("study audit cake")


@pytest.mark.soak
def test_an_autoeval_worker_rates_a_run_with_the_stockfish_that_was_sent(user, dataset):
    train(user.data, user.run, TrainSettings(network="sparse-16", epochs=1))
    small = "--anchor 1350 --games 2 --sims 2 --max-plies 12 --promising 0"
    machine = user.machine(user.launch(f"autoeval {user.run} {small}")).ends(0)
    assert (machine.folder / ".venv/bin/stockfish").resolve().parent.name == "programs"
    assert len(Store(user.run).keys("autoeval/results")) == 2


def test_the_budget_is_counted_across_restarts_and_enforced_on_the_machine(user):
    job = user.launch(user.study, "--setup", STALL)
    evicted_while_stalled(user, job, SIGKILL)
    [lost] = user.starts(job)
    assert lost.seconds >= 30, "a machine that vanishes has paid for its beat"

    user.sky.report("FAILED")
    assert "has already spent" in user.cloud("launch", f"{user.study} --hours 0.005", code=2).err
    budget = (lost.seconds + 2 * lost.waited + 2) / 0.9
    job = user.launch(f"{user.study} --hours {budget / 3600}", "--setup", STALL)
    user.machine(job).ends(1)
    assert "installing" not in user.machine(job).ends(1).output
    assert [start.ending for start in user.starts(job)] == [None, "spent", "spent"]
    assert user.status(job)["why"].endswith("launch the job again with more --hours.")


def test_machines_that_work_at_once_share_one_budget(user):
    job = user.launch(user.study, "--setup", "echo stalled; until [ -e ../go ]; do sleep 0.1; done")
    machine = user.machine(job)
    machine.until(lambda: "stalled" in machine.output)
    twin = user.starts(job)[0].model_copy(update={"number": 2, "seconds": 3600})
    JobHistory(job["store"], job["name"]).add_start(twin)
    (machine.folder / "go").touch()
    machine.ends(1)
    assert user.starts(job)[0].ending == "spent"


def test_after_fruitless_starts_a_job_stops_and_says_why(user, dataset):
    job = user.launch(f"{user.train} --fruitless-starts 2", "--setup", STALL)
    for number in (SIGKILL, SIGTERM):
        evicted_while_stalled(user, job, number)
    user.sky.report("RECOVERING")
    assert user.status(job)["fruitless_starts"] == 2
    assert "stalled" not in user.machine(job).ends(1).output
    status = user.status(job)
    assert status["state"] == "stopped"
    assert status["why"].startswith("No new checkpoint came of 2 starts in a row, lost after")


@pytest.mark.soak
def test_after_fruitless_starts_a_job_moves_to_on_demand_if_asked_to(user):
    line = f"{user.study} --fruitless-starts 1 --when-fruitless on-demand"
    job = user.launch(line, "--setup", 'eval "${FATE:-}"')
    evicted_while_stalled(user, job, SIGKILL, FATE=STALL)
    user.machine(job).ends(0)
    user.sky.report("STARTING")
    why = user.status(job)["why"]
    assert "The job moves to on-demand machines." in why and "spot" not in why
    assert not any(tier["use_spot"] for tier in job["tasks"][1]["resources"]["ordered"])
    user.machine(job, stage=2).ends(0)
    assert user("cloud pull cake --json").json["state"] == "finished"


@pytest.mark.parametrize(
    ("programs", "complaint"),
    [
        ({}, "nvidia-smi finds no GPU"),
        pytest.param({"nvidia-smi": "true"}, "cuda:0 was asked for", marks=pytest.mark.soak),
    ],
)
def test_a_machine_whose_gpu_does_not_work_fails_before_the_work(
    user, dataset, programs, complaint
):
    job = user.launch(f"{user.train} --gpu L4")
    user.machine(job, programs=programs).ends(1)
    status = user.status(job)
    assert status["state"] == "failed" and complaint in status["why"]
    assert not Store(user.run).keys()


def test_a_machine_first_proves_that_it_can_use_its_store(user, dataset, s3):
    job = user.launch(user.train)
    with s3.outage():
        machine = user.machine(job, DELEGATE_S3_PATIENCE="0.1")
        assert machine.process.wait() in (1, 2)
    assert f"error: {job['store']}" in machine.output and "installing" not in machine.output
    assert not user.starts(job)


def test_a_machine_runs_the_submitted_code_or_none(user, dataset):
    job = user.launch(user.train, "--setup", "echo '# older' >>../code/training/players.py")
    user.machine(job).ends(1)
    assert f"was submitted with {job['code'][:12]}" in user.status(job)["why"]

    with Path(job["tasks"][0]["workdir"], "archive.tar").open("ab") as archive:
        archive.write(bytes(512))
    assert "archive.tar: FAILED" in user.machine(job).ends(1).output


def test_text_reaches_the_machine_as_it_was_given_and_a_secret_reaches_no_log(user, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "a-secret-of-ours")
    odd = 'it\'s $HOME; `id` "#" ünï'
    line = 'echo "$ODD $HUB_TOKEN ${OMP_NUM_THREADS:-every core}"; exit 3'
    job = user.launch(f"{user.study} --secrets HUB_TOKEN", "--env", f"ODD={odd}", "--setup", line)
    output = user.machine(job).ends(1).output
    assert user.status(job)["why"] == f"It failed while installing: {odd} [hidden] every core"
    assert "a-secret-of-ours" not in output + user(f"cloud logs {job['name']}").out
    assert "HUB_TOKEN did not reach" in user.machine(job, HUB_TOKEN="").ends(2).output
