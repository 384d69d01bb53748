"""The manual's examples really run, in order and in an empty folder, at a fraction of the size."""

import re
import signal
import sys
from pathlib import Path

import pytest

from delegate.cli.app import main
from delegate.harness.config import Config
from delegate.harness.terms.brief import parse_brief
from delegate.research.design.definition import parse_definition
from delegate.runtime.documents import read_toml
from delegate.runtime.settings import validated
from training.networks.runs import checkpoint_key
from training.networks.untrained import untrained

# Of a flag that is given twice the last counts, so these take the place of a line's own.
SMALLER = {
    "data label": "--positions 200 --workers 1",
    "data merge": "",
    "data info": "",
    "train": "--epochs 1",
    "match": "--pairs 1 --sims 2 --max-plies 4 --threads 1",
    "rate": "--games 2 --sims 2 --max-plies 4 --threads 1",
}
# What a test does not have at hand, or would take minutes over.
OUT_OF_REACH = re.compile(r"s3://|uci:|cuda|@|--(cluster|puzzles|source|ladder)|\$")
PARTS_OF_A_STUDY = {"steps", "arms", "grid", "commits", "tests"}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


def supply_runs(text):
    """A page may play a run that another page trained."""
    for seed, run in enumerate(sorted(set(re.findall(r"\bruns/\w+", text)))):
        if f"--out {run}" not in text:
            Path(run, checkpoint_key(1)).parent.mkdir(parents=True)
            Path(run, checkpoint_key(1)).write_bytes(untrained("sparse-32", seed).to_bytes())


@pytest.mark.parametrize("name", ["docs/data.md", "docs/training.md", "docs/arena.md"])
def test_the_chess_commands_run(name, page_at, monkeypatch, capsys):
    lines, ran = page_at(name).command_lines, 0
    Path("examples").symlink_to(Path(__file__).parents[2] / "examples")
    supply_runs("\n".join(map(" ".join, lines)))
    for words in lines:
        smaller = SMALLER.get(" ".join(words[:2]), SMALLER.get(words[0]))
        if smaller and "--tc" in words:
            smaller = smaller.replace("--sims 2", "")
        if smaller is not None and not OUT_OF_REACH.search(" ".join(words)):
            monkeypatch.setattr(sys, "argv", ["delegate", *words, *smaller.split()])
            with pytest.raises(SystemExit) as ended:
                main()
            assert ended.value.code == 0, f"{' '.join(words)}\n{capsys.readouterr().err}"
            ran += 1
    assert ran


def test_the_python_runs(page):
    examples = [] if page.path.parent.name == "tutorials" else page.blocks("python")
    supply_runs("\n".join(examples))
    for example in examples:
        exec(re.sub(r"(?<=positions=)[\d_]+", "200", example), {})


def test_briefs_configs_and_studies_are_accepted(page):
    for block in page.blocks("yaml"):
        front = block if block.startswith("---") else f"---\n{block}---\n"
        assert parse_brief(f"{front}Go.", "example", page.path).notes == []
    for block in page.blocks("toml"):
        Path("example.toml").write_text(block)
        values = read_toml(Path("example.toml"))
        if "title" in values:
            parse_definition(values, str(page.path))
        elif not values.keys() & PARTS_OF_A_STUDY:
            validated(Config, values, page.path)
