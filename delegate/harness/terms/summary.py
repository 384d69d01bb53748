"""Reading SUMMARY.md, in the many ways that models write it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt

from delegate.runtime.errors import InputError
from delegate.runtime.files import read_text
from delegate.runtime.output import plain

FILE = "SUMMARY.md"
OTHER_FILE = "RUN-SUMMARY.md"
"""Takes its place in a repository that has a SUMMARY.md of its own."""
MAX_BYTES = 200_000
SECTIONS = ("Result", "Changes", "Evidence", "Open questions")

_WORD = "(done|partial|blocked)"
_STATUS_LINE = re.compile(r"\W*(?:\d+\W+)?status[\s*_`]*[:=|\u2013\u2014-](.*)", re.IGNORECASE)
# The word must stand apart: "done with the first half" is prose.
_STATUS_VALUE = re.compile(rf"[\W_]*(?:\[x\]\W*)?{_WORD}_*(?![\w?]|[-' ]\w|\s+\w)(.*)")
_ANOTHER_STATUS = re.compile(rf"\W*(?:or\W+)?{_WORD}")
_SUBJECT_LINE = re.compile(r"\W*(?:commit )?subject[*_`]*:[*_]*\s*(.*)", re.IGNORECASE)
_BOLD_LINE = re.compile(r"(?:\d+[.)]\s*)?(\*\*|__)([^*_]+)\1:?\s*")
_WRAPPED = re.compile(r"\s*(`{3,})(?:markdown|md)?\n(.*)\n\1\s*", re.DOTALL)
_CODE_OR_TAG = re.compile(r"((?<!`)(`++).*?(?<!`)\2(?!`))|<(?=[A-Za-z/!?])")


@dataclass(frozen=True)
class Summary:
    status: str | None = None
    sections: dict[str, str] = field(default_factory=dict)
    """Markdown that cannot pass for the harness's own, nor hide what follows it."""
    problems: list[str] = field(default_factory=list)
    """What keeps it from being valid, in words for the agent."""
    subject: str | None = None
    """For the commit."""


def name_in(worktree: Path) -> str:
    return OTHER_FILE if os.path.lexists(worktree / OTHER_FILE) else FILE


def stamp(worktree: Path) -> str:
    """Changes whenever the summary is written."""
    try:
        state = (worktree / name_in(worktree)).lstat()
    except FileNotFoundError:
        return ""
    return f"{state.st_mtime_ns}:{state.st_size}"


def read_summary(worktree: Path, stale: str = "") -> Summary:
    """The worktree's summary. One that still has the stamp `stale` does not count."""
    if not stamp(worktree):
        return Summary(problems=[f"There is no {FILE} at the root of the worktree."])
    if stamp(worktree) == stale:
        return Summary(problems=[f"{FILE} dates from before this work. Write it again."])
    if (
        worktree / name_in(worktree)
    ).is_symlink():  # It could lead to a file that the agent may not read.
        return Summary(problems=[f"{FILE} is a link. Write it as a file."])
    try:
        return parse_summary(read_text(worktree / name_in(worktree), MAX_BYTES))
    except InputError as error:
        return Summary(problems=[str(error)])


def parse_summary(text: str) -> Summary:
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[2]
    text, subject = _without_subject(plain(text))
    parts = _split(text)
    lead = parts.pop("Lead", [])
    # An indented or listed status deep in a section is about something else.
    claims = _claims(lead) or _claims(parts.get("Status", []), bare=True)
    elsewhere = _claims([line for part in parts.values() for line in part], unlisted=True)
    claims += filter(_status, elsewhere) if claims else elsewhere
    statuses = {_status(claim) for claim in claims}
    status = statuses.pop() if len(statuses) == 1 else None
    if "Result" in parts:
        parts["Result"][:0] = _preamble([*lead, *parts.get("Status", [])])
    sections = {name: _join(parts[name]) for name in SECTIONS if name in parts}

    problems = [f"{FILE} has no `## {name}` section." for name in SECTIONS if name not in parts]
    if sections.get("Result") == "":
        problems.append(f"The `## Result` section of {FILE} is empty.")
    if not claims:
        problems.insert(0, f"{FILE} has no `Status:` line.")
    elif status is None:
        said = " and ".join(repr(claim.strip()[:80]) for claim in claims[:3])
        problems.insert(0, f"The status must be one of done, partial or blocked, not {said}.")
    return Summary(status, sections, problems, subject)


def _without_subject(text: str) -> tuple[str, str | None]:
    """A `Subject:` line counts above the first section."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if _known(line)[0] in SECTIONS:
            break
        if found := _SUBJECT_LINE.match(line):
            del lines[number]
            return "\n".join(lines), re.sub(r"^`([^`]+)`$", r"\1", found[1].strip()) or None
    return text, None


@dataclass(frozen=True)
class _Line:
    text: str
    is_code: bool = False


def _split(text: str) -> dict[str, list[_Line]]:
    """The lines under each known heading, and under "Lead" those before the first."""
    lines = re.sub(r"\A---\s*\n(.*?)\n---\s*\n", _status_of_front, text, flags=re.S).split("\n")
    headings, code = _outline(lines)
    parts: dict[str, list[_Line]] = {}
    current = "Lead"
    for number, line in enumerate(lines):
        title = headings.get(number)
        bold = None if number in code else _BOLD_LINE.fullmatch(line)
        known, rest = _known(title or (bold[2] if bold else ""))
        if known == "Status" and rest:
            parts.setdefault("Lead", []).append(_Line(f"Status: {rest}"))
        elif known and known not in parts:
            current = known
            parts.setdefault(current, []).append(_Line(_without_html(rest)))
        elif title is None:
            safe = line if number in code else _without_html(line)
            parts.setdefault(current, []).append(_Line(safe, number in code))
        elif title:
            title = re.sub(
                r"^\W*verified\W*$", "Claimed", _without_html(title), flags=re.IGNORECASE
            )
            parts.setdefault(current, []).append(_Line(f"### {title}"))
    return parts


def _status_of_front(front: re.Match[str]) -> str:
    """Of front matter only the status counts: the figures are the harness's to give."""
    return "".join(f"{line}\n\n" for line in front[1].split("\n") if _STATUS_LINE.match(line))


def _outline(lines: list[str]) -> tuple[dict[int, str], set[int]]:
    """Each heading's title by line, and the lines of code. Closes a fence that was left open."""
    tokens = MarkdownIt("commonmark", {"html": False}).disable("inline").parse("\n".join(lines))
    headings: dict[int, str] = {}
    code: set[int] = set()
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        first, end = token.map or (0, 0)
        if token.type in ("fence", "code_block"):
            code.update(range(first, end))
            unclosed = end - first == len(token.content.splitlines()) + 1
            if token.type == "fence" and token.level == 0 and unclosed:
                code.add(len(lines))
                lines.append(token.markup)
        elif token.type == "heading_open" and following:
            *above, title = following.content.split("\n")
            # An underlined paragraph is far more often text above a rule than a long title.
            headings[first + len(above)] = title
            headings.update(dict.fromkeys(range(first + len(above) + 1, end), ""))
    return headings, code


def _known(title: str) -> tuple[str | None, str]:
    """The section that a heading opens, and the text after its colon."""
    head, _, rest = title.partition(":")
    words = " ".join(re.findall("[a-z]+", re.sub(r"\(.*\)|\s[/&].*", "", head.lower())))
    for name in (*SECTIONS, "Status"):
        if words.removesuffix(" made").rstrip("s") == name.lower().rstrip("s"):
            return name, rest.strip(" *_")
    return None, ""


def _claims(lines: list[_Line], bare: bool = False, unlisted: bool = False) -> list[str]:
    prose = [line.text for line in lines if line.text.strip() and not line.is_code]
    if unlisted:
        prose = [text for text in prose if not re.match(r"\s|[-*+>|] |\d", text)]
    found = [match[1] for text in prose if (match := _STATUS_LINE.match(text))]
    return found or (prose[:1] if bare else [])


def _preamble(lines: list[_Line]) -> list[_Line]:
    """What the agent said above its first section, less the title and the bare status."""
    bare = re.compile(rf"\W*summary\W*|[\W\d]*(status\W*)?(:\w+:)?\W*{_WORD}\W*|[-=]+", re.I)
    text = _join([line for line in lines if line.is_code or not bare.fullmatch(line.text)])
    return [_Line(text)] if text else []


def _status(claim: str) -> str | None:
    match = _STATUS_VALUE.match(re.sub(r":\w+:|~~.*?~~|\[ \].*", "", claim.lower()))
    if match is None:
        # Taking a hedged word for one of these lands nothing.
        return (
            hedged[1] if (hedged := re.match(r"[\W_]*(blocked) (on|by) ", claim.lower())) else None
        )
    return None if _ANOTHER_STATUS.match(match[2]) else match[1]


def _without_html(line: str) -> str:
    return _CODE_OR_TAG.sub(lambda match: match[1] or "&lt;", line)


def _join(lines: list[_Line]) -> str:
    return "\n".join(line.text for line in lines).strip("\n").rstrip()
