"""What we hand to SkyPilot, before its own parsers. They run offline, and launch nothing."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from network import Unavailable, loopback_only

from delegate.cloud import sky
from delegate.cloud.machine.supervisor import EXIT_TO_RECOVER
from delegate.cloud.settings import GPUS

from project import write

PYTHON = (Path.home() / sky.OWN_FOLDER).with_name("skypilot") / "bin/python"
REGIONS = ["us-east-1", "eu-central-1"]

# Without a catalogue, SkyPilot would download one.
CATALOGUE = {
    "common/accelerators.csv": "AcceleratorName,Clouds\nL40S,\"['aws']\"\n",
    "aws/vms.csv": (
        "InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,GpuInfo,Price,SpotPrice,"
        "Region,AvailabilityZone,Arch\n"
        + "".join(f"g6e.xlarge,L40S,1,4,32,,2,1,{name},{name}a,x86_64\n" for name in REGIONS)
    ),
}


def ask_skypilot(home, **asked):
    assert PYTHON.exists(), "SkyPilot is not installed. Run `sh scripts/setup.sh --tests`."
    write(home / ".sky/catalogs/v8", CATALOGUE)
    environment = {
        "HOME": str(home),
        "PATH": os.defpath,
        "SKYPILOT_DISABLE_USAGE_COLLECTION": "1",
        "SKYPILOT_DISABLE_LOCAL_API_SERVER": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"],
    }
    try:
        with loopback_only() as inside:
            done = subprocess.run(
                [*inside, PYTHON, "-I", Path(__file__).with_name("sky_parser.py")],
                input=json.dumps(asked),
                env=environment,
                capture_output=True,
                text=True,
            )
    except Unavailable as error:
        pytest.skip(str(error))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_skypilot_reads_our_jobs_and_our_calls_as_they_are_meant(user, dataset, tmp_path):
    lines = [
        f"{user.train} --gpu L40S --when-fruitless on-demand",
        f"autoeval {user.run} --watch --markets on-demand --disk-gb 100",
        user.study,
    ]
    jobs = [user.launch(line) for line in lines]
    for flag in ("--follow", "--controller"):
        user(f"cloud logs {jobs[0]['name']} {flag}")
    user(f"cloud cancel {jobs[1]['name']}")
    texts = [*user.sky["submitted"], user.sky["submitted"][2].replace("us-east-1", "us-eats-1")]
    write(tmp_path, files := {f"{tmp_path}/{n}.yaml": text for n, text in enumerate(texts)})
    calls = {tuple(call[1:2] + call[3:]): call for call in user.sky["calls"] if call[1:]}
    calls = [*calls.values(), ["jobs", "queue", "--json"]]

    said = ask_skypilot(tmp_path / "home", files=list(files), calls=calls, rows=user.sky["rows"])

    (training, fallback), [autoeval], [study], misspelt = said["files"]
    spot, on_demand = ([[name, is_spot] for name in REGIONS] for is_spot in (True, False))
    assert training["tiers"] == study["tiers"] == spot + on_demand and training["is_ordered"]
    assert fallback["tiers"] == autoeval["tiers"] == on_demand
    assert (training["accelerators"], autoeval["disk_size"]) == ({"L40S": 1}, 100)
    assert EXIT_TO_RECOVER in study["recovery"]["recover_on_exit_codes"]
    assert [training["run"], fallback["run"]] == [task["run"] for task in jobs[0]["tasks"]]
    assert misspelt.startswith("refused") and said["calls"].pop().startswith("refused")

    assert not [each for each in said["calls"] if isinstance(each, str)]
    parsed = {call[1]: each for call, each in zip(calls, said["calls"], strict=False)}
    assert parsed["launch"].items() >= {"name": jobs[2]["name"], "detach_run": True}.items()
    assert parsed["queue"].items() >= {"output_format": "json", "refresh": False}.items()
    assert parsed["status"].items() >= {"output_format": "json", "all_status": False}.items()
    assert said["submission"] == sky.SUBMISSION and {"request_id", "name"} < {*said["request_keys"]}
    assert parsed["cancel"].items() >= {"job_ids": [2], "yes": True, "all": False}.items()
    assert parsed["logs"].items() >= {"job_id": 1, "controller": True, "follow": False}.items()

    for ours, theirs in zip(user.sky["rows"], said["rows"], strict=True):
        assert theirs.items() >= ours.items()
    entries = sky.parse_queue(json.dumps(said["rows"], indent=2))
    assert [entry.is_live for entry in entries] == [True, False, True]
    assert set(said["ended"]) == set(sky.ENDED) and set(GPUS) <= set(said["gpus"])
    assert said["no_controller"].startswith(sky.NO_CONTROLLER)
