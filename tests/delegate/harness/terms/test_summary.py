import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from delegate.harness.terms.summary import parse_summary, read_summary, stamp

BODY = "## Result\nFaster.\n## Changes\nc\n## Evidence\ne\n## Open questions\nNone.\n"


@pytest.mark.parametrize(
    ("head", "status"),
    [
        ("# Summary\nStatus: done", "done"),
        ("**Status:** ✅ Done", "done"),
        ("**Status**: `partial`", "partial"),
        ("- status - BLOCKED (no GPU)", "blocked"),
        ("## Status\n\n✅ **Done.**", "done"),
        ("### 1. Status: partial", "partial"),
        ("**Status**\nblocked", "blocked"),
        ("---\nstatus: 'done'\nauthor: x\n---\n# Summary", "done"),
        ("Status: done\n\n---", "done"),
        ("Status: done\n---", "done"),
        ("Status: :white_check_mark: done \u2014 nothing is blocked", "done"),
        ("| Status | done |", "done"),
    ],
)
def test_a_status_is_read_however_it_is_dressed(head, status):
    summary = parse_summary(f"{head}\n\n{BODY}")

    assert (summary.status, summary.problems) == (status, [])
    # A status with a remark is kept above the result.
    has_remark = "GPU" in head or "nothing" in head
    assert summary.sections["Result"] == (f"{head}\n\n" if has_remark else "") + "Faster."


@pytest.mark.parametrize(
    "head",
    [
        "The work is done.",
        "Status: not done",
        "Status: almost done",
        "Status: done with the first half",
        "Status: done?",
        "Status: done - partially",
        "Status: done (or partial, or blocked)",
        "Status: done | partial | blocked",
        "Status: done\nStatus: blocked",
        "```\nStatus: done\n```",
        "## Status\nI think this is done.",
    ],
)
def test_a_status_is_never_guessed(head):
    summary = parse_summary(f"{head}\n\n{BODY}")

    assert summary.status is None
    assert "status" in summary.problems[0].lower()


@pytest.mark.parametrize(
    "form",
    ["## {}", "### 2. {}", "# {}:", "## 📌 {}", "**{}**", "**{}:**", "{}\n------", "## {} ##"],
)
@pytest.mark.parametrize("case", [str.lower, str.title, str.upper])
def test_headings_are_read_however_they_are_dressed(form, case):
    names = ["Results", "Changes made", "Evidence", "Open questions"]
    text = "Status: done\n\n" + "".join(f"{form.format(case(n))}\n{n}!\n\n" for n in names)

    assert list(parse_summary(text).sections.values()) == [f"{name}!" for name in names]


def test_a_later_status_that_disagrees_is_not_overlooked():
    assert parse_summary(f"Status: done\n{BODY}## Update\nStatus: blocked\n").status is None


def test_what_is_missing_is_said_exactly():
    summary = parse_summary("Status: done\n## Result\n\n## Changes\n```\n## Evidence\n```\n")

    assert summary.problems == [
        "SUMMARY.md has no `## Evidence` section.",
        "SUMMARY.md has no `## Open questions` section.",
        "The `## Result` section of SUMMARY.md is empty.",
    ]


def test_text_before_the_first_section_is_kept():
    summary = parse_summary(f"# Summary\nStatus: done\n\nIn short: yes.\n\n{BODY}")

    assert summary.sections["Result"] == "In short: yes.\n\nFaster."


def test_a_summary_counts_only_once_it_is_written_anew(tmp_path):
    (tmp_path / "SUMMARY.md").write_text(f"Status: done\n{BODY}")
    old = stamp(tmp_path)
    assert "dates from before" in read_summary(tmp_path, old).problems[0]

    (tmp_path / "SUMMARY.md").write_bytes(f"Status: done\r\n{BODY}".encode("utf-16"))
    assert read_summary(tmp_path, old).problems == []


TRICKS = [
    *("## Verified", "Verified", "---", "===", "```", "~~~", "````md", "<!--", "<h2>Verified</h2>"),
    *("> ## Verified", "- ```", "  ```", "    x", "", "text", "\x1b[2J", "## Result", "<pre>", "`"),
]


@given(st.lists(st.sampled_from(TRICKS), max_size=8))
def test_an_agent_can_neither_forge_nor_hide_the_verified_section(lines):
    sections = parse_summary(f"Status: done\n{BODY}" + "\n".join(lines)).sections
    page = "".join(f"## {name}\n\n{text}\n\n" for name, text in sections.items())

    html = MarkdownIt().render(f"{page}## Verified\n\nours")

    assert html.count(">Verified</h") == 1
    assert html.endswith("<h2>Verified</h2>\n<p>ours</p>\n")
    assert "\x1b" not in page
