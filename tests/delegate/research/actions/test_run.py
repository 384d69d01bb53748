import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from delegate.research.checkout import Checkout
from delegate.research.command import CommandStep
from delegate.runtime.errors import DiskFullError, StoppedError, StoreError


def test_a_study_is_registered_run_reported_and_committed(lab):
    ran = lab("study run cake --json").json

    (test,) = ran["tests"]
    assert (test["prediction"], test["verdict"]) == ("P1", "supported")
    assert test["estimate"] == pytest.approx(10.2)
    assert test["interval"] == pytest.approx([10.2 - 0.24841, 10.2 + 0.24841], abs=1e-4)
    assert lab.calls == [f"{arm} {seed}" for seed in (1, 2, 3) for arm in ("sweet", "plain")]
    subjects = lab.git("log", "--format=%s").split("\n")
    assert subjects == ["Record the results of study cake", "Register study cake", "Work"]
    assert lab.git("status", "--porcelain") == ""
    for words in ("Sugar raises the score", "**supported**", "| 3 | 13.3 | 3 |", "--replicate"):
        assert words in re.sub(" +", " ", lab.report)
    assert b"<svg" in (lab.study / "figures/registration-1-test-1.svg").read_bytes()

    assert lab("study run studies/cake/ --json").json == ran
    assert len(lab.calls) == 6
    assert lab.git("rev-list", "--count", "HEAD") == "3"


def test_a_refutation_is_a_success(lab):
    lab.edit("above = 2", "above = 20")
    assert lab("study run cake --json").verdicts == ["refuted"]


def test_commits_take_the_study_alone_even_on_a_detached_head(lab):
    lab.git("checkout", "--quiet", "--detach")
    lab.write(".gitignore", "*.jsonl\n*.json\n")
    lab.write("staged.md", "staged")
    lab.git("add", "staged.md")
    lab.write("studies/other/study.toml", "")
    lab.write("studies/cake/notes [1].md", "mine")
    before = lab.git("status", "--porcelain", "--", ":!studies/cake")

    lab("study run cake")

    assert lab.git("status", "--porcelain") == before
    changed = lab.git.changed("main", "HEAD")
    assert all(path.startswith("studies/cake/") for path in changed)
    assert {"studies/cake/records.jsonl", "studies/cake/notes [1].md"} <= set(changed)


def test_nothing_runs_until_the_registration_is_committed(lab):
    hook = lab.root / ".git/hooks/pre-commit"
    lab.write(hook, "#!/bin/sh\necho not today; exit 1\n")
    hook.chmod(0o755)
    assert "not today" in lab("study run cake", code=1).err
    assert lab.calls == []
    hook.unlink()
    lab("study run cake")
    lab("study audit cake")


def test_a_failed_cell_is_recorded_and_tried_again(lab):
    lab.hook('if [ "$DELEGATE_ARM $DELEGATE_SEED" = "plain 2" ]; then echo burnt >&2; exit 3; fi')
    ran = lab("study run cake --json", code=1)
    assert (ran.json["state"], ran.verdicts) == ("unfinished", [None])
    assert "exited with 3.\nburnt" in lab.records[3]["error"]
    assert lab.git("status", "--porcelain") == ""
    assert lab.status()["status"] == "untested"

    lab.hook("")
    assert lab("study run cake --json").verdicts == ["supported"]
    assert lab.calls[6:] == ["plain 2"]
    assert "burnt" in lab.report


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("done", "must be a JSON object"),
        ('{"score": NaN}', "`score` is nan"),
        ('{"score": 1e300}', "no test can use"),
        ('{"scor": 1}', "did you mean `scor`"),
    ],
)
def test_output_that_gives_no_number_fails_the_cell(lab, output, said):
    lab.hook(f"echo '{output}'; exit 0")
    assert said in lab("study run cake", code=1).out


def test_metrics_may_be_printed_over_several_lines(lab):
    lab.hook(r"""printf '{\n  "score": 7\n}\n'; exit 0""")
    lab.edit('against = "plain"', "")
    assert lab("study run cake --pilot --json").json["tests"][0]["values"] == [7]


def test_a_command_that_overruns_fails(lab):
    lab.edit("sugar = 0", "sugar = 0\ntimeout_minutes = 0.001")
    lab.hook("sleep 60")
    assert "ran out of time" in lab("study run cake --pilot", code=1).out


def test_a_killed_study_continues_where_it_was(lab, tmp_path):
    hook = f'[ "$DELEGATE_SEED" = 2 ] && kill -9 $(cat {tmp_path}/pid) && sleep 60'
    line = f'echo $$ > {tmp_path}/pid; exec "{sys.executable}" -m delegate study run cake'
    assert subprocess.run(["sh", "-c", line], env=os.environ | {"HOOK": hook}).returncode == -9
    assert len(lab.records) == 2

    assert lab("study run cake --json").verdicts == ["supported"]
    assert lab.calls.count("sweet 1") == 1
    lab("study audit cake")


@pytest.mark.parametrize("error", [StoppedError, DiskFullError, StoreError])
def test_a_signal_a_full_disk_or_an_outage_ends_the_study_and_fails_no_cell(
    lab, monkeypatch, error
):
    def run(step, job):
        raise error("Enough.")

    monkeypatch.setattr(CommandStep, "run", run)
    assert lab("study run cake", code=error.exit_code).err.count("Enough.") == 1
    assert not (lab.study / "records.jsonl").exists()


def test_a_second_process_is_told_who_has_the_study(lab):
    with Checkout.around(lab.root).holding("cake"):
        assert f"process {os.getpid()}" in lab("study run cake", code=1).err


def test_a_glance_at_its_lock_does_not_turn_a_study_away(lab, monkeypatch):
    lab.write(".git/delegate/studies/cake.lock", "")
    with (lab.root / ".git/delegate/studies/cake.lock").open() as glance:
        fcntl.flock(glance, fcntl.LOCK_SH)  # As the dashboard does, to see who holds it.
        monkeypatch.setattr(time, "sleep", lambda _: glance.close())
        with Checkout.around(lab.root).holding("cake"):
            assert glance.closed


def test_arms_share_a_step_and_seeds_never_do(lab):
    line = "echo mix $DELEGATE_SEED >> $CALLS; echo $DELEGATE_SEED > $DELEGATE_OUT/dough; echo {}"
    mix = f'[steps.mix]\nkind = "command"\nshared = true\nrun = "{line}"\n'
    lab.edit("[steps.bake]", f"{mix}[steps.bake]")
    lab.hook(
        '[ $(cat $(echo "$DELEGATE_INPUTS" | cut -d\\" -f4)/dough) = $DELEGATE_SEED ] || exit 1'
    )

    lab("study run cake")

    assert [call for call in lab.calls if "mix" in call] == ["mix 1", "mix 2", "mix 3"]
    assert len({record["steps"]["mix"]["artifacts"]["out"] for record in lab.records}) == 3


def test_another_study_takes_its_own_measurements(lab):
    lab.copy_study("twin")
    lab("study run cake")
    lab("study run twin")
    assert len(lab.calls) == 12


def test_a_replication_is_an_independent_run_that_needs_no_store(lab):
    assert "without --replicate" in lab("study run cake --replicate", code=2).err
    lab("study run cake")
    shutil.rmtree(lab.root / ".git/delegate/store")
    lab.edit("some chatter", "other chatter", "bake.sh")

    ran = lab("study run cake --replicate --json")

    assert "the code has changed" in ran.err
    assert ran.json["run"] == 2
    assert len(set(lab.calls)) == 12
    assert "Replication 1" in lab.report
    assert lab.status()["attempts"] == 2
    lab("study audit cake")


def test_a_pilot_writes_to_the_store_alone_and_is_no_evidence(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("DELEGATE_STORE", str(tmp_path / "store"))
    lab.edit("[[tests]]", "[pilot]\nbake.timeout_minutes = 5\n[[tests]]")
    lab.hook('[ "$DELEGATE_PILOT" = 1 ] || exit 1')
    before = {path: path.stat().st_mtime_ns for path in lab.root.rglob("*")}

    assert lab("study run cake --pilot --json").verdicts == [None]

    assert {path: path.stat().st_mtime_ns for path in lab.root.rglob("*")} == before
    assert lab.status()["attempts"] == 0
    lab.hook("")
    lab("study run cake")
    assert len(lab.calls) == len(set(lab.calls)) == 2 + 6


def test_a_study_marked_as_not_run_is_registered_only(lab):
    lab.edit("seeds =", 'not_run = "It needs a bakery."\nseeds =')
    lab("study register cake")
    assert "bakery" in lab("study run cake", code=2).err
    assert "**Registered and not run.** It needs a bakery." in lab.report
    assert "not run" in lab("status").out

    lab.edit('not_run = "It needs a bakery."', "")
    lab("study run cake")
    assert lab.status()["attempts"] == 1


def test_a_step_that_ignores_its_seed_is_pointed_out_and_reported(lab):
    lab.hook("DELEGATE_SEED=7")
    assert "is the same for every seed" in lab("study run cake").err
    assert "is the same for every seed" in lab.report


def test_one_run_can_be_judged_over_its_games(lab):
    lab.edit("seeds = [1, 2, 3]", 'seeds = [1]\nunit = "games"')
    lab.edit('against = "plain"', "")
    lab.hook(f"echo '{json.dumps({'score': 5, 'score_low': 3, 'score_high': 9})}'; exit 0")

    (test,) = lab("study run cake --json").json["tests"]

    assert (test["verdict"], test["interval"]) == ("supported", pytest.approx([3, 9]))
    for text in (test["scale"], lab.report, lab("status").out):
        assert "these checkpoints only" in text


def test_text_from_a_definition_stays_text_in_the_report(lab):
    lab.edit('"Sugar against none"', r'"<img src=x> | [a](b) \u001b[31m{{ 7 * 7 }}"')
    lab("study register cake")
    assert lab.report.startswith(r"# \<img src=x> \| [a]\(b) {{ 7 \* 7 }}")


def test_the_stored_sample_of_a_step_is_taken_for_its_result(lab):
    sample = Path(__file__).parents[3] / "fixtures/step/done.json"
    lab.hook('[ "$DELEGATE_SEED" != 3 ] || exit 1')
    lab("study run cake", code=1)
    for log in lab.root.glob(".git/delegate/store/steps/*/stdout.log"):
        shutil.copy(sample, log.parent)

    lab("study run cake")
    assert lab.records[-1]["steps"]["bake"]["metrics"] == {"score": 13.3}
