"""Theories, and studies with their curves."""

import json
import math

from hypothesis import given
from hypothesis import strategies as st

from delegate.dashboard.charts import TextChart, draw, side_by_side
from delegate.dashboard.curves import of_history
from delegate.dashboard.lines import strip_of

THEORY = "---\ntitle: Sugar [red]helps[/]\npredictions:\n  P1: Sugar raises the score.\n---\n"
STUDY = """title = "Sugar against none"
theory = "sugar"
seeds = [1, 2, 3]
steps.bake = { kind = "command", run = "sh bake.sh", sugar = 0 }
arms = { sweet.bake.sugar = 10, plain = {} }
tests = [{ prediction = "P1", metric = "bake.score", arm = "sweet", against = "plain", above = 2 }]
"""
BAKE = """echo '[{"epoch": 1, "heat": 0.5}, {"epoch": 2, "heat": 0.75}]' \\
  > "$DELEGATE_OUT/history.json"
while [ "$DELEGATE_SEED" = 3 ] && [ ! -e "$GATE" ]; do sleep 0.05; done
echo "{\\"score\\": $(echo "$DELEGATE_PARAMS" | tr -cd 0-9).$DELEGATE_SEED}"
"""


def test_a_study_in_another_checkout_is_followed_to_its_verdict(project, watch):
    project.commit(
        {"program/theories/sugar.md": THEORY, "studies/cake/study.toml": STUDY, "bake.sh": BAKE}
    )
    project.sh("git worktree add -q -b elsewhere ../elsewhere")
    gate = project.root.parent / "gate"
    project.variables = {"GATE": str(gate)}
    study = project.start("study", "run", "cake", cwd=project.root.parent / "elsewhere")

    async def scene(user):
        await user.press("r")
        await user.sees_row("cake running 4/6 cells")
        await user.sees_row("sugar untested 1 open Sugar [red]helps[/]")
        await user.press("g")
        await user.sees("bake.score by seed", "sweet 10.2", "plain 0.2")
        await user.press("z")
        await user.sees("heat 0.75")
        await user.press("z")
        gate.touch()
        assert study.wait() == 0
        project.sh("git merge -q elsewhere")
        await user.sees_row("sugar supported 0 open")
        await user.sees("P1 supported Sugar raises the score.")
        await user.press("down")
        await user.sees("sweet 10.3")
        await user.press("r")
        await user.sees("No runs yet")

    try:
        watch(scene)
    finally:
        gate.touch()
        study.communicate()


def test_a_malformed_theory_is_named(project, watch):
    project.commit({"program/theories/sugar.md": "No front matter.\n"})

    async def scene(user):
        await user.press("r")
        await user.sees("sugar.md has no front matter")

    watch(scene)


def test_a_history_gives_its_measures_and_not_its_counters():
    rows = [
        {"version": 1, "epoch": 1, "loss": 2, "val_loss": None, "plateau": False, "note": "x"},
        {"version": 1, "epoch": 2, "loss": 1.5, "val_loss": math.nan, "plateau": True},
        {"version": 1, "epoch": 3, "loss": 10**400, "val_loss": 1.75},
    ]
    assert of_history(json.dumps(rows).encode()) == [
        TextChart("loss", {"loss": [2, 1.5, None], "val_loss": [None, None, 1.75]})
    ]
    assert of_history(b'{"a": [0.5, 1], "b": 3}') == [TextChart("a", {"a": [0.5, 1]})]
    assert of_history(b'[{"loss": 1.') == of_history(b"7") == of_history(b"[1]") == []


def test_a_falling_series_runs_from_the_top_left_to_the_bottom_right():
    drawn = [strip_of(each).text for each in draw(TextChart("loss", {"train": [4, 2]}), 20)]
    assert drawn[1].startswith("        4│⠑")
    assert drawn[5].startswith("        2│ ")
    assert drawn[5].endswith("⢄")


_NUMBERS = st.none() | st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.lists(_NUMBERS, max_size=30), max_size=4), st.integers(20, 200))
def test_any_numbers_fit_the_width(series, width):
    charts = [TextChart("title", {"a": each, "b": each[::2]}) for each in series]
    assert all(strip_of(each).cell_length <= width for each in side_by_side(charts, width))
