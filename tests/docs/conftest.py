"""The manual's pages, parsed. A test that takes `page` is run for each."""

import re
import shlex
from functools import cache, cached_property
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

ROOT = Path(__file__).parents[2]
PATTERNS = [
    *("README.md", "CHANGELOG.md", "docs/**/*.md"),
    *("program/README.md", "program/failure-*.md", "briefs/*.md"),
]


class Page:
    def __init__(self, path):
        self.path, self.text = path, path.read_text()

    @cached_property
    def _tree(self):
        return SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(self.text))

    def nodes(self, *kinds):
        return [node for node in self._tree.walk() if node.type in kinds]

    def blocks(self, *languages):
        return [node.content for node in self.nodes("fence") if node.info in languages]

    @property
    def command_lines(self):
        """The arguments of each `delegate` command in the page's shell blocks."""
        lines = "\n".join(self.blocks("sh", "")).replace("\\\n", " ").splitlines()
        found = (re.match(r"(?:[^#|]* )??(?:-m )?delegate ([a-z-].*)", line) for line in lines)
        commands = (re.split(r" (?:\||>|&|;)", each[1])[0] for each in found if each)
        return [shlex.split(command, comments=True) for command in commands]

    @property
    def tables(self):
        """Each row as a map from its columns' titles to its cells' Markdown."""
        for table in self.nodes("table"):
            rows = (node for node in table.walk() if node.type == "tr")
            titles, *body = ([cell.children[0].content for cell in row.children] for row in rows)
            yield [dict(zip(titles, row, strict=True)) for row in body]

    @property
    def anchors(self):
        titles = (node.children[0].content.lower() for node in self.nodes("heading"))
        return {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}


@pytest.fixture
def page_at():
    return cache(lambda path: Page(ROOT / path))


def pytest_generate_tests(metafunc):
    if "page" in metafunc.fixturenames:
        paths = [path for pattern in PATTERNS for path in sorted(ROOT.glob(pattern))]
        names = [str(path.relative_to(ROOT)) for path in paths]
        metafunc.parametrize("page", [Page(path) for path in paths], ids=names)
