"""The tutorials are followed as a reader would follow them, and print what they show.

A block after "Save this as `PATH`:" is saved, an `sh` block is run, and a `text` block is part of
what that printed.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from delegate.harness.backends.scripted import MODEL, Reply

from project import Project, summary, write
from scripts import Turns, bash

ROOT = Path(__file__).parents[2]
SMALLER = {
    "--positions 300000": "--positions 15000",
    "--epochs 4": "--epochs 1",
    "--pairs 20": "--pairs 2 --max-plies 2",
}
WITHOUT_ACCENTS = """cat > slug.py <<'END'
import unicodedata


def slug(title):
    letters = (c for c in unicodedata.normalize("NFD", title) if not unicodedata.combining(c))
    return "-".join("".join(letters).lower().split())
END"""
IDEAS = {
    "digits-idea-1": ("Raise the learning rate", "sed -i 's/64, 32, 0.05/64, 32, 0.15/' model.py"),
    "digits-idea-2": ("Shrink the hidden layer", "sed -i 's/= 64, 32/= 4, 32/' model.py"),
}


def model(request):
    """Does the task of the first tutorial, and has two ideas for the third."""
    name = re.search(r"worktrees/([\w-]+)`", request.prompts[0])[1]
    title, command = IDEAS.get(name, ("Drop accents from slugs", WITHOUT_ACCENTS))
    text = summary(result=f"{title}.").replace("\n## Result", f"\nSubject: {title}\n## Result")
    finish = Reply(tool="write", arguments={"filePath": "SUMMARY.md", "content": text})
    return Turns([bash(command), finish])(request)


def steps(page):
    """Each fenced block, with the path under which it is to be saved, if any."""
    for fence in page.nodes("fence"):
        before = fence.previous_sibling.children
        saved = before and re.search(r"Save\s+this\s+as\s+`(.+)`:$", before[0].content)
        yield fence.info, fence.content, saved and saved[1]


def run(lines, folder, variables):
    """What they print, and the folder that they end in."""
    script = f"exec 2>&1\n{lines.replace('provider/model', MODEL)}\necho; pwd"
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=variables, text=True, stdout=subprocess.PIPE
    )
    assert done.returncode == 0, f"{lines}\n{done.stdout}"
    printed, _, folder = done.stdout.rstrip().rpartition("\n")
    return printed, Path(folder)


def shape(text):
    """Without what differs from run to run: figures, times, moves and hashes."""
    return " ".join(re.sub(r"[-+]?\b([a-h]*\d[\w.,:%]*|[a-f]{10}\b)", "0", text).split())


def small_digits():
    """The example, with a fixed, small number of steps and the numpy that is at hand."""
    example = ROOT / "examples/digits"
    names = ("bench.py", "model.py", "briefs/digits.md", ".gitignore")
    files = {name: (example / name).read_text() for name in names}
    clock = "from itertools import count\ntime.process_time = count(0, 0.002).__next__\n"
    files["bench.py"] = files["bench.py"].replace("import time\n", f"import time\n{clock}")
    files["bench.py"] = files["bench.py"].replace("10_000", "2000").replace("(3000", "(500")
    files["delegate.toml"] = (
        f"setup = ['ln -sfn {sys.prefix} .venv']\n"
        "protected = ['bench.py']\n"
        "limits.quiet_minutes = 0\n"  # Or it would wait for the runs of other tests.
    )
    return {f"examples/digits/{name}": text for name, text in files.items()}


@pytest.mark.parametrize("name", ["task", "theory", "campaign", "chess"])
def test_a_tutorial_works_and_prints_what_it_shows(name, page_at, tmp_path, needs_sandbox):
    project, printed, shown = Project(folder := tmp_path / "clone"), "", 0
    project.write(small_digits())
    with project.model(model):
        path = f"{Path(sys.executable).parent}{os.pathsep}{project.variables['PATH']}"
        variables = os.environ | project.variables | {"PATH": path}
        for language, text, path in steps(page_at(f"docs/tutorials/{name}.md")):
            if path:
                write(folder, {path: text})
            elif language == "sh":
                for size, small in SMALLER.items():
                    text = text.replace(size, small)
                printed, folder = run(text, folder, variables)
            elif language == "text":
                parts = map(re.escape, map(shape, text.split("…")))
                assert re.search(".*".join(parts), shape(printed)), printed
                shown += 1
    assert shown >= 3
