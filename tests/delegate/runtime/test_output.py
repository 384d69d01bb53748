import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from delegate.runtime.output import plain
from delegate.runtime.templates import code, fenced


@given(st.text(st.characters(max_codepoint=0xA0)))
def test_no_control_character_reaches_the_terminal(text):
    assert {c for c in plain(text) if unicodedata.category(c) == "Cc"} <= {"\n", "\t"}


@pytest.mark.parametrize("text", ["\x1b[31mred\x1b[0m", "\x1b]0;title\x07red"])
def test_escape_sequences_vanish_whole(text):
    assert plain(text) == "red"


@given(st.text("`~ a\n#").map(lambda text: f"x{text}"))
def test_quoted_text_cannot_end_its_quotation(text):
    (block,) = MarkdownIt().parse(fenced(text))
    (span,) = MarkdownIt().parseInline(code(text))[0].children

    assert (block.content, span.type) == (f"{text}\n", "code_inline")
