import pytest
from hypothesis import given
from hypothesis import strategies as st

from delegate.harness.terms.brief import load_brief, parse_brief
from delegate.harness.terms.names import name_of
from delegate.runtime.errors import InputError

TEXT = "---\nchecks: [true]\nlimits:\n  cost: 2.5\n---\n# Café\n\nUse {{ x }} and {y}.\n"


def parse(text):
    return parse_brief(text, "b", "b.md")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_every_usual_way_of_saving_reads_alike(tmp_path, encoding, newline):
    path = tmp_path / "My Brief (v2).md"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))

    brief = load_brief(path)

    assert brief.name == "my-brief-v2"
    assert (brief.settings.checks, brief.settings.limits.given()) == (["true"], {"cost": 2.5})
    assert brief.body == "# Café\n\nUse {{ x }} and {y}.\n"


@pytest.mark.parametrize(
    "text",
    [
        "# Title\n\n---\nchecks: [x]\n---\n",
        "---\nA rule, then some prose.\n\n---\nMore.",
        "---\n# A heading under a rule\n",
        "```sh\n# not a heading\n```\n{% raw %}",
    ],
)
def test_without_front_matter_on_line_one_all_is_body(text):
    assert (parse(text).body, parse(text).settings.checks) == (text, [])


def test_front_matter_pasted_with_no_break_spaces_keeps_its_limits():
    assert parse(TEXT.replace(" ", "\xa0")).settings.limits.given() == {"cost": 2.5}


def test_foreign_keys_and_misplaced_front_matter_get_a_note():
    assert parse("---\ntitle: T\nmode: agent\nscope:\n---\nGo.").notes == [
        "b.md: ignoring the key `title`.",
        "b.md: ignoring the key `mode`.",
    ]
    assert "only on line 1" in parse("\n---\nscope: src\n---\nGo.").notes[0]


@pytest.mark.parametrize(
    ("front", "message"),
    [
        ("check: [x]", "did you mean `checks`"),
        ("Scope: x", "did you mean `scope`"),
        ("limits: {minute: 3}", "limits.minute: unknown key; did you mean `minutes`"),
        ("limits: {cost: -1}", "limits.cost: input should be greater than 0"),
        ("limits: {cost: .nan}", "limits.cost"),
        ("cost: 3", "belongs under `limits:`"),
        ("setup: make", "belongs in delegate.toml"),
        ("model: gpt 4", "provider/model"),
        ("agent: cursor", "acp:COMMAND"),
        ("scope: ../x", "not in the repository"),
        ("checks: [a]\nchecks: [b]", "line 3.*given twice"),
        ("checks: [a", "not valid YAML"),
        ("title: Net #2 wins", "starts a comment"),
        ("a: &a [x]\nb: *a", "aliases"),
        ("a: " + "[" * 30, "nests more than 20"),
        ("b: " + "[" * 5000, "nest"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_front_matter_names_the_cause(front, message):
    with pytest.raises(InputError, match=rf"^b\.md.*{message}"):
        parse(f"---\n{front}\n---\nGo.")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "is empty"),
        (b"---\nscope: x\n---\n", "is empty"),
        (b"---\nscope: x\nGo.", "never ends"),
        (b"ok\ncaf\xe9", "line 2: not UTF-8"),
        ("Go.".encode("utf-16-le"), "Save it as UTF-8"),
        (b"x" * 1_000_001, "limit of 1.0 MB"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_file_that_is_no_brief_is_refused(tmp_path, content, message):
    (tmp_path / "b.md").write_bytes(content)

    with pytest.raises(InputError, match=message):
        load_brief(tmp_path / "b.md")


@given(st.text().filter(str.strip))
def test_the_body_is_never_altered(body):
    assert parse(f"---\nscope: src\n---\n{body}").body == body


@given(st.text(alphabet="-:[]{}&*!|>'\"#?, \n\tab", max_size=40))
def test_any_front_matter_is_read_or_refused_by_name(front):
    try:
        assert parse(f"---\nk: {front}\n---\nGo.").body.endswith("Go.")
    except InputError as error:
        assert str(error).startswith("b.md")


@given(st.text(max_size=12))
def test_a_name_is_its_own_slug_and_a_single_word(text):
    name = name_of(f"x{text.replace('/', '')}.md")

    assert name_of(name) == name
    assert name.replace("-", "").isalnum()
