"""The catalogue of failures, which is only worth its tests."""

import re

from delegate.harness.config import load_config

PAGE = "program/failure-modes.md"
PARTS = ["Symptom", "Cause", "Guard", "Tests"]


def test_each_failure_has_its_symptom_cause_guard_and_test(page_at):
    entries = re.split(r"^### ", page_at(PAGE).text, flags=re.MULTILINE)[1:]

    assert len(entries) >= 18
    for number, entry in enumerate(entries, 1):
        assert entry.startswith(f"{number}. ")
        assert re.findall(r"^- \*\*(\w+)", entry, re.MULTILINE) == PARTS
        assert "::test_" in entry


def test_every_agent_gets_it(page_at):
    rules = page_at("program/README.md")

    assert "program" in load_config(rules.path.parents[1]).shared
    assert "(failure-modes.md)" in rules.text


def test_every_test_that_a_page_names_exists(page, page_at):
    for path, name in re.findall(r"`(tests/[\w/]+\.py)::(\w+)`", page.text):
        assert f"\ndef {name}(" in page_at(path).text


def test_every_stored_sample_is_on_the_page_of_formats(page_at):
    page = page_at("docs/formats.md")
    samples = {path.name for path in (page.path.parents[1] / "tests/fixtures").iterdir()}

    assert samples - set(re.findall(r"`(?:tests/fixtures/)?([\w.-]+)", page.text)) == set()
