import tarfile
from pathlib import Path

import pytest
import yaml

from delegate.cloud import archive
from delegate.runtime.store import Store
from training.cloud import work
from training.data.dataset import Dataset


def names_in(job):
    with tarfile.open(Path(job["tasks"][0]["workdir"], archive.ARCHIVE)) as tar:
        return set(tar.getnames())


def test_plan_prints_the_job_and_spends_nothing(user, dataset, s3):
    s3.requests.clear()
    printed = user.cloud("plan", f"{user.train} --gpu l40s").out
    assert printed.startswith(f"# delegate {user.train} --device cuda\n# Budget: 1 machine-hours")
    assert yaml.safe_load(printed)["resources"]["accelerators"] == "L40S:1"
    assert not user.sky["calls"]
    assert {request.split()[0] for request in s3.requests} <= {"GET", "HEAD"}


def test_every_region_is_tried_in_order_in_one_market_before_the_next(user, dataset):
    job = user.plan(f"{user.train} --regions aws/us-west-2,gcp/us-east1 --regions aws/eu-west-1")
    regions = ["aws/us-west-2", "gcp/us-east1", "aws/eu-west-1"]
    assert job["tasks"][0]["resources"]["ordered"] == [
        {"infra": region, "use_spot": spot} for spot in (True, False) for region in regions
    ]
    assert "Name the regions" in user(f"cloud plan {user.train} --hours 1", code=2).err
    assert "Name a second" in user.cloud("plan", f"{user.train} --regions aws/us-west-2").err


def test_every_job_has_a_budget_and_flags_replace_the_repositorys_defaults(user, dataset):
    user.project.write({"delegate.toml": '[cloud]\nregions = "aws/a-1"\nmarkets = ["on-demand"]\n'})
    assert "Every job has a budget" in user(f"cloud plan {user.train}", code=2).err
    job = user(f"cloud plan {user.train} --hours 2 --regions aws/b-2 --json").json
    assert (job["hours"], job["tiers"]) == (2, ["aws/b-2 on-demand"])
    user.project.write({"delegate.toml": "[cloud]\nregion = 1\n"})
    assert "did you mean `regions`" in user.cloud("plan", user.train, code=2).err


def test_the_disk_is_sized_from_the_data(user, dataset, monkeypatch):
    def enlarged(location):
        found = Dataset(location)
        found.bytes = 145 * 10**9
        return found

    assert user.plan(user.train)["tasks"][0]["resources"]["disk_size"] == 65
    monkeypatch.setattr(work, "Dataset", enlarged)
    assert user.plan(user.train)["tasks"][0]["resources"]["disk_size"] == 246
    assert "Ask for 246 or more" in user.cloud("plan", f"{user.train} --disk-gb 200", code=2).err


def test_a_job_is_named_after_its_run_whatever_else_changes(user, dataset):
    lines = [user.train, f"train --out {user.run}/ {user.data} --hours 9", f"{user.train} --out"]
    first, same = (user.plan(line)["name"] for line in lines[:2])
    assert first == same != user.plan(lines[2], f"{user.url}/other/a")["name"]


def test_a_command_that_would_fail_on_the_machine_is_refused_before_it_is_paid_for(user, dataset):
    for line, complaint in {
        f"trian {user.data}": "cannot start with 'trian'",
        f"{user.train} --epoch 3": "No such option",
        f"train {user.data}": "--out",
        f"{user.train} --epochs 0": "--epochs",
        f"{user.train} --network sparse": "sparse",
        f"{user.train} --blend 0.5": "--blend has no effect",
        f"{user.train} --init-from absent": "no checkpoint",
        f"train {user.url}/none --out {user.run}": "is not a dataset",
        f"train {user.data} --out runs/a": "Name an s3:// URL",
        f"{user.train} --device cuda": "would have no GPUs",
        f"{user.train} --device cpu --gpu L4": "never used",
        f"{user.train} --gpu L41": "Names: T4",
        f"{user.train} --regions us-east-1": "like aws/us-east-1",
        f"{user.train} --name 'A job'": "cannot name a job",
        f"autoeval {user.run}": "has no checkpoint",
        f"autoeval {user.run} --watch --stockfish /opt/sf": "The machine has no /opt/sf",
        "study run cake": "Give --store",
        f"{user.study} --pilot": "Run a pilot here",
        f"{user.study} --replicate": "has not been run",
        f"study pie --store {user.url}": "pie",
        f"{user.train} --setup 'if true; then'": "is not valid shell",
        f"{user.train} --setup 'cat <<END'": "is not valid shell",
    }.items():
        assert complaint in user.cloud("launch", line, code=2).err, line
    assert not user.sky["calls"]


def test_an_unset_or_empty_value_is_refused(user, dataset, monkeypatch):
    monkeypatch.setenv("BLANK", " ")
    for words, complaint in [
        (["--out", ""], "'' after '--out' is empty"),
        (["--out="], "is empty"),
        (["--out", "s3:///runs/a"], "has an empty part"),
        (["--out", f"{user.url}//a"], "has an empty part"),
        (["--out", f"{user.url}/$RUN_ID"], "that nothing will expand"),
        (["--env", "NEVER_SET"], "NEVER_SET is not set"),
        (["--env", "BLANK"], "BLANK is empty"),
        (["--env", "A="], "A is empty"),
        (["--secrets", "NEVER_SET"], "NEVER_SET is not set"),
        (["--setup", ""], "a line is empty"),
        (["--regions", "aws/us-east-1,"], "'' is not valid"),
        (["--name", ""], "cannot name a job"),
    ]:
        assert complaint in user.cloud("launch", user.train, *words, code=2).err, words
    assert not user.sky["calls"]


def test_no_secret_is_written_or_printed(user, dataset, monkeypatch):
    secret = "wJalrXUtnFEMI-K7MDENG"
    for name in ("AWS_SECRET_ACCESS_KEY", "HUB_TOKEN"):
        monkeypatch.setenv(name, secret)
    shown = [user.cloud("launch", f"{user.train} --secrets HUB_TOKEN --json")]
    for words in [
        ["--env", "HUB_TOKEN"],
        ["--env", f"INNOCENT={secret}"],
        ["--secrets", f"HUB_TOKEN={secret}"],
        ["--setup", f"login {secret}"],
        ["--env", "INDEX=https://me:hunter2@example.invalid"],
    ]:
        shown.append(user.cloud("plan", user.train, *words, code=2))
    store = Store(shown[0].json["store"])
    written = [file.read_bytes() for file in Path("../cache/delegate/cloud").rglob("*.*ml")]
    written += [store.read(key) for key in store.keys()]  # noqa: SIM118
    assert len(written) == 3 and secret not in f"{shown}{written}{user.sky['calls']}"
    assert "hunter2" not in str(shown)
    assert user.sky["calls"][-1][-2:] == ["--secret", "HUB_TOKEN"]


def test_a_study_takes_its_code_and_inputs_and_no_stray_file(user, tmp_path):
    (tmp_path / "flour").write_text("rye")
    user.project.commit({".gitignore": "pantry\nbuild/\n"})
    user.project.write({"new.py": "", ".env": "KEY=1", "build/big.py": ""})
    path = "studies/cake/study.toml"
    inputs = 'inputs = ["pantry/flour"]\n[[tests]]'
    user.project.write({path: user.project.read(path).replace("[[tests]]", inputs)})
    (user.project.root / "pantry").symlink_to(tmp_path)
    before = user.project.tip
    job = user.plan(user.study)
    sent = names_in(job)
    assert {"work/bake.sh", "work/new.py", "work/pantry/flour", "code/engine/src/lib.rs"} <= sent
    assert not {"work/.env", "work/build/big.py", "programs/stockfish"} & sent
    assert user.project.tip == before and "is not registered yet" in job["warnings"][0]


def test_files_past_the_limit_are_refused_by_name(user, monkeypatch):
    user.project.commit({"weights.bin": bytes(20_000_000)})
    monkeypatch.setattr(archive, "MOST_BYTES", 20_000_000)
    assert "The largest is weights.bin" in user.cloud("plan", user.study, code=2).err


@pytest.mark.parametrize("gpus", [1, 4])
def test_several_gpus_train_under_torchrun(user, dataset, gpus):
    launcher = user.plan(f"{user.train} --gpu A100:{gpus}")["launcher"]
    assert launcher[-1:] == ([] if gpus == 1 else ["--nproc-per-node=4"])
