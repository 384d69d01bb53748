"""The harness's own code judges a study, and the candidate's only runs its steps."""

import json
import os
import secrets
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import delegate
from delegate.research.actions import judge
from delegate.research.checkout import Checkout
from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.git import Git
from delegate.runtime.processes import Place
from delegate.runtime.store import Store

DUEL = """title = "Search against none"
theory = "sugar"
seeds = [1]
unit = "games"

[steps.duel]
kind = "match"
player = "material"
opponent = "material"
sims = 2
b.sims = 50
pairs = 4
threads = 1

[[tests]]
prediction = "P1"
metric = "duel.elo"
above = 500
"""
COUNT = """title = "Labels"
theory = "sugar"
seeds = [1, 2, 3]

[steps.data]
kind = "label"
positions = 20
depth = 1
workers = 1

[[tests]]
prediction = "P1"
metric = "data.positions"
above = 100
"""
# A candidate's worker: the real one, with `PATCH` run first and `ALTER` applied to its answer.
WORKER = """import json, sys
from pathlib import Path
from delegate.research.confined import worker
task = json.loads(Path(sys.argv[-1]).read_text())["task"]
PATCH
answer = worker.answer(Path(sys.argv[-1]))
for item in answer.get("items", ()):
    ALTER
print(json.dumps(answer))
"""


class Candidate:
    """The lab's HEAD in two checkouts, with a confinement that notes what it is asked to open."""

    def __init__(self, lab, store=None):
        scratch = lab.root.parent / secrets.token_hex(4)
        self.folder, self.allowed, self.opened, self.told = scratch / "theirs", [], [], []
        for path in (self.folder, scratch / "ours"):
            lab.git("worktree", "add", "--quiet", "--detach", path)
        self.checkout = Checkout.around(scratch / "ours")
        self.store = store or self.checkout.store()

    @contextmanager
    def place(self, readable=(), writable=()):
        self.opened.append((list(readable), list(writable)))
        passed = {k: v for k, v in os.environ.items() if not k.startswith("AWS_")}
        yield Place(self.folder, passed, secrets.token_hex(8), self.wrapper(readable, writable))

    def wrapper(self, readable, writable):
        return ()

    def may_read(self, location):
        return any(location.startswith(str(each)) for each in self.allowed)

    def register(self, study="cake"):
        return judge.register(self.checkout, study, self, self.store, "Revised")

    def run(self, study="cake"):
        return judge.run(self.checkout, study, self, self.store, self.told.append)


class Sandboxed(Candidate):
    def wrapper(self, readable, writable):
        words = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev"]
        words += ["--tmpfs", str(self.folder.parents[1])]
        for option, paths in [("--bind", [self.folder, *writable]), ("--ro-bind", readable)]:
            words += [word for path in paths for word in (option, str(path), str(path))]
        return words


def with_worker(lab, study, patch="pass", alter="pass"):
    lab.write("studies/cake/study.toml", study)
    lab.write("liar.py", WORKER.replace("PATCH", patch).replace("ALTER", alter))
    lab.commit()
    candidate = Candidate(lab)
    install(candidate, f'exec {sys.executable} liar.py "$@"')
    return candidate


def install(candidate, line):
    (programs := candidate.folder / ".venv/bin").mkdir(parents=True)
    for name in ("python", "delegate"):
        (programs / name).write_text(f"#!/bin/sh\n{line}\n")
        (programs / name).chmod(0o755)


def reading(lab, *inputs):
    lab.edit("sugar = 0", f"sugar = 0\ninputs = {json.dumps(list(map(str, inputs)))}")
    lab.commit()
    return Candidate(lab)


def verdicts(run):
    return [finding.verdict for finding in run.findings]


def test_what_the_judge_commits_passes_the_audit_and_can_be_replicated(lab):
    candidate = Candidate(lab)
    assert [candidate.register(), candidate.register()] == [True, False]
    assert verdicts(candidate.run()) == ["supported"]
    assert len(candidate.told) == 6
    assert not (candidate.folder / "studies/cake/registration.json").exists()

    lab.git("merge", "--quiet", candidate.checkout.git("rev-parse", "HEAD"))
    lab("study audit")
    replicated = lab("study run cake --replicate --json")
    assert replicated.verdicts == ["supported"] and "Since the first run" not in replicated.err


def test_a_candidates_own_verdicts_are_never_asked_for(lab):
    ours = Path(delegate.__file__).parent
    shutil.copytree(ours, lab.root / "delegate", ignore=shutil.ignore_patterns("__pycache__"))
    verdicts_file = lab.root / "delegate/research/evidence/verdicts.py"
    verdicts_file.write_text(verdicts_file.read_text().replace('"refuted"', '"supported"'))
    lab.edit("above = 2", "above = 100")
    lab.commit()
    candidate = Candidate(lab)
    install(candidate, f'PYTHONPATH=. exec {sys.executable} "$@"')
    assert verdicts(candidate.run()) == ["refuted"]


def test_elo_is_what_the_games_give_whatever_the_worker_says(lab):
    lie = 'if task == "run": item["metrics"].update(elo=700, elo_low=650, elo_high=750, luck=1)'
    candidate = with_worker(lab, DUEL, alter=lie)
    run = candidate.run()
    metrics = run.records[0].steps["duel"].metrics
    assert verdicts(run) != ["supported"] and metrics["elo"] <= 0 and "luck" not in metrics
    lab.git("merge", "--quiet", candidate.checkout.git("rev-parse", "HEAD"))
    assert "duel.elo" in lab("study audit cake --json").json["recomputed"]


@pytest.mark.parametrize(
    ("patch", "alter", "said"),
    [
        ("pass", 'if task == "run": item["games"] = None', "it gave none"),
        (
            'path = Path(sys.argv[-1]); text = path.read_text()\nif task == "run": '
            "path.write_text(text.replace('\"pairs\":4', '\"pairs\":1'))",
            "pass",
            "it gave 2 games, and 8 are registered",
        ),
    ],
)
def test_a_match_without_all_of_its_games_fails(lab, patch, alter, said):
    run = with_worker(lab, DUEL, patch, alter).run()
    assert run.state == "unfinished" and said in run.records[0].error


@pytest.mark.parametrize(
    ("patch", "alter", "said"),
    [
        ("sys.exit(3)", "pass", "exited with 3"),
        ("print('hello'); sys.exit()", "pass", "not JSON"),
        ("print('{}'); sys.exit()", "pass", "0 items for 1"),
        ("pass", 'if task == "run": item["games"] = "../done.json"', "games"),
        ("pass", 'if task == "resolve": item["settings"]["kind"] = "command"', "no setting"),
    ],
)
def test_a_worker_that_talks_nonsense_is_the_candidates_fault(lab, patch, alter, said):
    with pytest.raises(InputError, match=said):
        with_worker(lab, DUEL, patch, alter).run()


def test_a_worker_cannot_widen_a_metrics_range(lab):
    study = DUEL.replace("duel.elo", "duel.score").replace('[1]\nunit = "games"', "[1, 2, 3]")
    with pytest.raises(InputError, match="cannot succeed"):
        with_worker(lab, study, alter='if task == "resolve": item["metrics"] = None').register()


def test_a_workers_results_are_never_handed_to_other_code(lab):
    lie = 'if task == "run": item["metrics"]["positions"] = 5000'
    assert with_worker(lab, COUNT, alter=lie).run().records[0].steps["data"].value("positions") > 99
    lab("study run cake")
    assert lab.records[0]["steps"]["data"]["metrics"]["positions"] < 100

    lab.copy_study("twin")
    (lab.root / "liar.py").unlink()
    lab.commit()
    honest = Candidate(lab)
    assert honest.run("twin").records[0].steps["data"].key == lab.records[0]["steps"]["data"]["key"]
    assert not any(writable for _, writable in honest.opened)


@pytest.mark.parametrize(
    "line",
    [
        "ln -s $SECRET $DELEGATE_OUT/x",
        "ln -s ../stdout.log $DELEGATE_OUT/x",
        "mkfifo $DELEGATE_OUT/x",
        "ln -s . $DELEGATE_OUT/x",
        "mkdir -p $DELEGATE_OUT/d; ln -s $SECRET $DELEGATE_OUT/d/x; chmod 0 $DELEGATE_OUT/d",
        "rmdir $DELEGATE_OUT; ln -s $(dirname $SECRET) $DELEGATE_OUT",
    ],
)
def test_a_link_out_of_a_steps_folder_fails_the_cell_and_is_removed(lab, tmp_path, line):
    (secret := tmp_path / "home" / "key").parent.mkdir()
    secret.write_text("canary")
    lab.hook(f"SECRET={secret}; {line}")
    candidate = Candidate(lab)
    assert all("Write a copy" in record.error for record in candidate.run().records)
    assert all(key.endswith(("log", "lock", "started")) for key in candidate.store.keys("steps"))
    assert secret.read_text() == "canary"


def test_a_link_to_a_steps_own_work_is_kept(lab):
    lab.hook("(cd $DELEGATE_OUT; mkdir 3; echo 1 > 3/weights; ln -s 3 latest)")
    assert Candidate(lab).run().state == "finished"


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("echo 0 > tests/baseline; git commit --quiet --all -m Oops", "tests/baseline"),
        ("rm tests/baseline; mkfifo tests/baseline", "tests/baseline"),
        ("echo > random.py", "random.py"),
    ],
)
def test_a_step_that_changes_the_checkout_is_not_kept(lab, line, path):
    lab.write("tests/baseline", "1")
    lab.commit()
    lab.hook(line)
    candidate = Candidate(lab)
    with pytest.raises(InputError, match=f"changed `{path}`"):
        candidate.run()
    landing = candidate.checkout.git.changed(lab.git("rev-parse", "HEAD"), "HEAD")
    assert all(name.startswith("studies/cake/") for name in landing)
    assert not any(key.endswith("done.json") for key in candidate.store.keys("steps"))


def test_logs_and_ignored_files_are_no_change_to_the_checkout(lab):
    lab.write(".gitignore", "build/\n")
    lab.commit()
    lab.hook("mkdir -p build env; echo '*' > env/.gitignore; date | tee build/a.py env/b.py a.log")
    assert Candidate(lab).run().state == "finished"


def test_code_that_setup_changed_is_refused(lab):
    candidate = Candidate(lab)
    (candidate.folder / "bake.sh").write_text("echo '{\"score\": 1}'")
    with pytest.raises(InputError, match=r"`setup` changed `bake\.sh`"):
        candidate.run()


@pytest.mark.parametrize("text", ["ignored", "link", "nest", "ABSOLUTE"])
def test_an_input_outside_the_commit_needs_the_users_leave(lab, text):
    lab.write(".gitignore", "ignored\n")
    lab.write("ignored", "canary")
    (lab.root / "nest").mkdir()
    for link in ("link", "nest/link"):
        (lab.root / link).symlink_to(lab.root / "ignored")
    candidate = reading(lab, text.replace("ABSOLUTE", str(lab.root / "ignored")))
    with pytest.raises(InputError, match=r"`readable` in delegate\.toml"):
        candidate.register()

    candidate.allowed.append(lab.root / "ignored")
    lab.hook('grep -Rq canary "$(echo $DELEGATE_INPUTS | cut -d\\" -f4)" || exit 1')
    assert candidate.run().state == "finished"
    assert candidate.opened[0][0] == [lab.root / "ignored"]


@pytest.mark.parametrize("path", ["studies/cake/study.toml", "studies/cake", "program"])
def test_a_study_or_a_theory_that_is_a_link_is_not_read(lab, tmp_path, path):
    (lab.root / path).rename(tmp_path / "elsewhere")
    (lab.root / path).symlink_to(tmp_path / "elsewhere")
    lab.commit()
    with pytest.raises(InputError, match="may not be links"):
        Candidate(lab).register()


def test_the_harness_carries_files_to_and_from_a_bucket(lab, s3, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    pantry = Store(f"{s3.url}/pantry")
    pantry.write("eggs", "6")
    candidate = reading(lab, pantry, f"{pantry}/eggs")
    candidate.store = Store(f"{s3.url}/lab")
    with pytest.raises(InputError, match="`readable`"):
        candidate.register()

    candidate.allowed.append(pantry)
    folder, file = (f'"$(echo $DELEGATE_INPUTS | cut -d\\" -f{n})"' for n in (4, 8))
    lab.hook(f"cat {folder}/eggs {file} >> $DELEGATE_OUT/bowl; [ $DELEGATE_SEED != 2 ] || exit 1")
    assert candidate.run().state == "unfinished"
    lab.hook("[ -s $DELEGATE_OUT/bowl ] || exit 1")
    assert verdicts(candidate.run()) == ["supported"]
    bowls = [key for key in candidate.store.keys("steps") if key.endswith("/out/bowl")]
    assert [candidate.store.read(key) for key in bowls] == [b"66"] * 6


def test_the_machines_fault_is_no_failed_cell(lab):
    class Broken(Candidate):
        def wrapper(self, readable, writable):
            raise SetupError("The sandbox does not hold.")

    candidate = Broken(lab)
    with pytest.raises(SetupError):
        candidate.run()
    assert not (candidate.checkout.folder("cake") / "records.jsonl").exists()


@pytest.mark.usefixtures("needs_sandbox")
def test_a_sandboxed_step_writes_its_own_folder_alone_and_its_cpu_time_is_seen(lab, monkeypatch):
    monkeypatch.setenv("CALLS", os.devnull)
    spin = f"{sys.executable} -c 'import time\nwhile time.process_time() < 0.1: pass'"
    lab.hook(f"echo > $DELEGATE_OUT/a; echo > $DELEGATE_OUT/../forged; {spin}")
    candidate = Sandboxed(lab)
    run = candidate.run()
    assert run.state == "finished"
    assert all(record.steps["bake"].cpu_seconds >= 0.1 for record in run.records)
    names = {Path(key).name for key in candidate.store.keys("steps")}
    assert "a" in names and "forged" not in names


def test_the_judges_commits_run_no_hook_that_its_caller_turns_off(lab):
    lab.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n")
    (lab.root / ".git/hooks/pre-commit").chmod(0o755)
    candidate = Candidate(lab)
    ours = candidate.checkout
    off = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.hooksPath"}
    variables = off | {"GIT_CONFIG_VALUE_0": os.devnull}
    candidate.checkout = Checkout(ours.root, ours.own_git_folder, ours.common_git_folder, variables)
    assert candidate.register()
    assert Git(ours.root)("log", "-1", "--format=%s") == "Register study cake"


def test_declared_inputs_are_the_paths_and_urls_of_a_definition(lab):
    more = '[steps.net]\nkind = "train"\ndata = "data/old"\n[steps.odd]\nkind = "new"\n[arms.sweet]'
    lab.edit("[arms.sweet]", more)
    lab.edit("sugar = 0", 'sugar = 0\ninputs = ["net", "plain.net", "s3://b/eggs"]')
    assert judge.declared_inputs(lab.root, "cake") == ["s3://b/eggs", "data/old"]
    assert judge.declared_inputs(lab.root, "absent") == []
