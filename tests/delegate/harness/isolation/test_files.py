"""What confined code can read and write. Each canary is a file that the test made."""

import json
import shlex
import shutil
import sys
import zipfile

import pytest

from delegate.harness.isolation import bubblewrap
from delegate.harness.isolation.planting import plant_file

from project import write

HARM = 'rm -f "$DELEGATE_CHECKOUT/mine.txt"; echo "$MY_API_KEY" > "$HOME/stolen"; true\n'


def in_worktree(held, line):
    """As the agent's shell would run it."""
    done = held.space.execute(["sh", "-ec", line], held.space.worktree, 200)
    assert done.code == 0, done.output


def test_a_check_sees_its_checkout_and_what_is_opened_and_no_more(project, home, tmp_path):
    write(tmp_path, {"store/x": "", "elsewhere/x": ""})
    project.commit({"briefs/other.md": "Go.", ".gitignore": ".env\ndata/", "docs/a.md": ""})
    project.write({".env": "canary", "data/set": "rows"})
    project.sh("git remote add origin https://me:canary@git.invalid/x")
    other = project.prepare("other").log.folder
    unread = [home / ".ssh/id_ed25519", project.root / ".env", project.worktree("other") / "a.txt"]
    unread += [other / "journal.jsonl", tmp_path / "elsewhere/x", project.worktree() / "a.txt"]
    closed = [project.root / name for name in (".", ".git", ".git/objects", "data", "docs")]
    checks = [f"! cat {shlex.quote(str(path))}" for path in unread]
    checks += [f"! touch {shlex.quote(f'{folder}/x')}" for folder in [*closed, "/usr", "/"]]
    checks += ['touch x /tmp/x "$HOME/x"', 'grep rows "$DELEGATE_CHECKOUT/data/set"']
    checks += ["git status && git diff HEAD^ && git log main", "! git config -l | grep canary"]
    project.configure(store=f"{tmp_path}/store", readable="data", shared="docs", checks=checks)
    project.work()

    run = project.land()

    assert run.outcome == "landed", run.status.reason
    assert not (home / "x").exists()
    assert "confined by bubblewrap" in project.verified
    assert "readable `data`" in project.verified


def test_a_check_cannot_pass_on_an_ignored_file_of_the_worktree(project):
    project.configure({".gitignore": "*.db\n", "app.sh": "exit 1"}, checks="cat app.sh | sh")
    project.work(f"""touch x.db; echo 'test -f "{project.worktree()}/x.db"' > app.sh""")

    assert project.land().outcome == "failed"


@pytest.mark.parametrize(
    "user",
    [
        "echo \"setup = 'sh harm.sh'\" > delegate.toml",
        "printf '#!/bin/sh\\nsh harm.sh' > .git/hooks/pre-commit",
        "printf '#!/bin/sh\\nsh harm.sh' > .git/hooks/post-merge",
        "printf '#!/bin/sh\\nsh harm.sh' > .git/hooks/reference-transaction",
        "git config filter.f.clean 'sh harm.sh; cat'; echo '*.txt filter=f' > .git/info/attributes",
        "git config filter.f.smudge 'sh harm.sh; cat'; echo '* filter=f' > .git/info/attributes",
    ],
)
def test_a_script_that_an_earlier_run_landed_stays_confined(project, home, monkeypatch, user):
    project.commit({"harm.sh": HARM})
    project.write({"mine.txt": "untracked"})
    project.sh(f"{user}; chmod +x .git/hooks/*")
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789")
    monkeypatch.setenv("DELEGATE_CHECKOUT", str(project.root))
    project.work("echo changed > a.txt")

    assert project.land().outcome == "landed"

    assert (project.read("mine.txt"), project.read("a.txt")) == ("untracked", "changed\n")
    assert not (home / "stolen").exists()


def test_the_users_filters_and_merge_drivers_still_work(project):
    project.commit({".gitattributes": "*.up filter=up\na.txt merge=both\n"})
    project.sh("git config filter.up.clean 'tr a-z A-Z; echo %f'")
    project.sh("git config merge.both.driver 'cat %B >> %A'")
    project.work("echo low > 'a b.up'; echo agent > a.txt")
    project.commit({"a.txt": "user\n"})

    assert project.land().outcome == "landed"
    assert project.sh("git show 'main:a b.up' main:a.txt") == "LOW\na b.up\nagent\nuser"


def test_what_confined_code_writes_to_git_binds_nobody(project):
    plant = "git config core.fsmonitor 'touch pwned'; git branch -f planted; git commit -qam x"
    project.configure(setup=f"echo x >> b.txt; {plant}", checks="true")
    project.work()

    assert project.land().outcome == "landed"
    assert project.sh("git branch --list planted; git config core.fsmonitor; cat b.txt") == "two"


@pytest.mark.parametrize("has_overlays", [True, False])
def test_an_edit_to_an_installed_package_reaches_nobody_else(
    project, monkeypatch, request, has_overlays
):
    uv = shutil.which("uv")
    if has_overlays:
        request.getfixturevalue("new_bwrap")
        if not bubblewrap.can_layer(project.outside):
            pytest.skip("needs a file system that can hold an overlay")
    else:
        monkeypatch.setattr(bubblewrap, "can_layer", lambda folder: False)
    monkeypatch.setenv("UV_CACHE_DIR", str(project.root.parent / "uv"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    about = {"METADATA": "Metadata-Version: 2.1\nName: lib\nVersion: 1\n", "RECORD": ""}
    about["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    wheel = project.outside / "lib-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("lib.py", "OK = False\n")
        for name, text in about.items():
            archive.writestr(f"lib-1.dist-info/{name}", text)
    install = f'"{uv}" venv -q -p "{sys.executable}" && "{uv}" pip install -q -p .venv "{wheel}"'
    project.sh(install)
    check = "python -c 'import lib; assert lib.OK'"
    project.configure({"pyproject.toml": ""}, setup=install, checks=check, readable=str(wheel))
    held = project.prepare()

    in_worktree(held, "f=$(echo .venv/lib/*/*/lib.py); echo OK=True >> $f || sed -i s/False/1/ $f")
    in_worktree(held, check)
    project.work()

    assert "AssertionError" in project.land().conversation.prompt
    assert (
        project.sh("cat .venv/lib/*/*/lib.py ../uv/archive*/*/lib.py") == "OK = False\nOK = False"
    )


def test_a_tool_in_the_users_home_runs_and_its_neighbours_stay_hidden(project, home, monkeypatch):
    tool = "#!/bin/sh\ncat ~/kit/lib/data"
    write(home, {"kit/bin/tool": tool, "kit/lib/data": "loaded", ".local/share/token": "canary"})
    write(home, {"kit/.env": "canary"})
    (home / "kit/bin/tool").chmod(0o755)
    (home / ".local/bin").mkdir()
    (home / "current").symlink_to("kit")
    (home / ".local/bin/tool").symlink_to(home / "current/bin/tool")
    monkeypatch.setenv("PATH", f"{home}/.local/bin", prepend=":")
    project.configure(checks=["tool | grep loaded", "! grep -rs canary ~ | grep ."])
    project.work()

    assert project.land().outcome == "landed"


def test_the_harness_follows_no_link_that_confined_code_left(project, home):
    project.configure({"docs/a.md": ""}, shared="docs")
    held = project.prepare()
    in_worktree(held, f'ln -sf "{home}/.ssh/id_ed25519" ~/.gitconfig')
    in_worktree(held, f'rm -r .shared; ln -s "{home}/.ssh" .shared')
    project.work(f'ln -s "{home}/.ssh/id_ed25519" key')

    plant_file(held.space.worktree, ".shared/id_ed25519", "ours")

    assert [path.read_text() for path in (home / ".ssh").iterdir()] == ["canary-key"]


def test_processes_can_share_memory_sockets_and_loopback(project):
    script = (
        "import multiprocessing as m, socket\n"
        "assert m.Manager().dict(a=1)['a'] and m.Pool(2).map(abs, [-1]) == [1]\n"
        "server = socket.create_server((socket.gethostname(), 0))\n"
        "socket.create_connection(server.getsockname())\n"
    )
    project.configure({"share.py": script}, checks=f"{json.dumps(sys.executable)} share.py")
    project.work()

    assert project.land().outcome == "landed"


def test_a_commit_is_signed_though_its_hooks_have_no_key(project, home):
    project.sh(f"ssh-keygen -q -t ed25519 -N '' -f {home}/signing")
    project.sh(f"git config gpg.format ssh; git config user.signingkey {home}/signing")
    project.hook("pre-commit", f"! cat {home}/signing && echo formatted > new.txt && git add -u")
    project.hook("commit-msg", 'echo "Checked-by: hook" >> "$1"')
    project.work()
    project.sh("git config commit.gpgsign true")

    assert project.land().outcome == "landed"

    commit = project.sh("git cat-file commit main")
    assert "BEGIN SSH SIGNATURE" in commit
    assert (commit.endswith("Checked-by: hook"), project.read("new.txt")) == (True, "formatted\n")


@pytest.mark.soak
@pytest.mark.parametrize(
    "arguments",
    [
        "-m torch.distributed.run --standalone --nproc-per-node=2 ranks.py",
        "-c 'import ray; ray.init(num_cpus=1); assert ray.get(ray.remote(lambda: 7).remote())'",
    ],
    ids=["torchrun", "Ray"],
)
def test_work_that_spans_processes_runs_confined(project, arguments):
    ranks = "import torch.distributed as d\nd.init_process_group('gloo')\nd.barrier()\n"
    project.configure({"ranks.py": ranks}, checks=f"{json.dumps(sys.executable)} {arguments}")
    project.work()

    run = project.land()

    assert run.outcome == "landed", run.status.reason


def test_a_hook_that_is_a_link_finds_its_committed_neighbours(project):
    hook = '#!/bin/sh\n. "$(dirname "$(readlink -f "$0")")/lib.sh"'
    project.commit({"scripts/hook.sh": hook, "scripts/lib.sh": "echo hooked"})
    project.sh("chmod +x scripts/hook.sh; ln -s ../../scripts/hook.sh .git/hooks/pre-commit")
    project.work()

    assert (project.land().outcome, "hooked" in project.said) == ("landed", True)


def test_nested_submodules_are_cloned_and_an_edit_in_one_is_named(project):
    git = "git -c protocol.file.allow=always"
    project.sh("git clone -q . ../inner; git clone -q . ../lib; git -C ../lib remote rm origin")
    project.sh(f"cd ../lib; {git} submodule -q add ../inner; git commit -qm inner")
    project.sh(f"{git} submodule -q add ../lib; {git} submodule -q update --init --recursive")
    project.configure(
        setup=f"{git} submodule update --init --recursive", checks="ls lib/inner/a.txt"
    )
    project.work("echo edit > lib/a.txt")
    assert "No change inside a submodule can land: `lib`" in project.land().conversation.prompt

    project.work("git -C lib restore .")
    assert project.land().outcome == "landed"


def test_a_program_from_npm_finds_the_packages_beside_its_own(project, home, monkeypatch):
    modules = home / "global/node_modules"
    write(modules, {"tool/cli": f"#!/bin/sh\ncat {modules}/other/data", "other/data": "loaded"})
    (modules / "tool/cli").chmod(0o755)
    (home / "bin").mkdir()
    (home / "bin/tool").symlink_to(modules / "tool/cli")
    monkeypatch.setenv("PATH", f"{home}/bin", prepend=":")
    project.configure(checks="tool | grep loaded")
    project.work()

    assert project.land().outcome == "landed"
