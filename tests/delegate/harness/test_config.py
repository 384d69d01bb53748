import pytest

from delegate.harness.config import load_config
from delegate.harness.orders import holding
from delegate.runtime.errors import InputError

from project import amend


def load(folder, content):
    (folder / "delegate.toml").write_bytes(content)
    return load_config(folder)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path, encoding):
    text = "checks = \"make\"\r\nprotected = ['.\\ci\\']\r\n[limits]\r\ncost = 3\r\n"

    config = load(tmp_path, text.encode(encoding))

    assert (config.checks, config.protected, config.limits.cost) == (["make"], ["ci"], 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("check = []", "did you mean `checks`"),
        ("[limits]\nchecks = []", "limits.checks: unknown key"),
        ("checks = [1]", "checks.0: 1 is not text"),
        ("checks = [", "not valid TOML"),
        ("checks = [\u201cmake\u201d]", "not valid TOML: .*line 1, column 11"),
        ("a = " + "[" * 9000, "nests too deeply"),
        ("a" + ".a" * 9000 + " = 1", "nests too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"delegate\.toml.*{message}"):
        load(tmp_path, text.encode())


def test_flags_outrank_the_brief_which_outranks_the_repository(project):
    project.commit(
        {
            "delegate.toml": "model = 'a/a'\n[limits]\ncost = 1\nminutes = 1\nresumes = 1",
            "briefs/job.md": "---\nmodel: b/b\nlimits: {cost: 2, minutes: 2}\n---\nGo.",
        }
    )
    amend(project.prepare().log.journal, order={"limits": {"cost": 3}})

    with holding.taking(project.repository, "job", project.view) as held:
        limits = held.terms.limits
        assert (held.terms.author.model, limits.cost, limits.minutes, limits.resumes) == (
            "b/b",
            3,
            2,
            1,
        )
