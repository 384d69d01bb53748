import pytest

from delegate.harness.config import Config
from delegate.harness.workspace import shared
from delegate.runtime.errors import InputError

from project import shell


@pytest.fixture
def held(project):
    project.commit({"docs/a.md": "committed", "delegate.toml": "shared = ['docs']"})
    project.write({"docs/draft.md": "never committed"})
    held = project.prepare()
    shared.remember(held.space, held.terms.shared)
    return held


def test_links_are_live_and_never_land(project, held):
    project.write({"docs/draft.md": "edited just now"})

    assert (held.space.worktree / ".shared/docs/draft.md").read_text() == "edited just now"
    project.work("git add -f .shared")
    assert project.land().outcome == "landed"
    assert ".shared" not in project.sh("git ls-tree main")
    assert project.read("docs/draft.md") == "edited just now"


@pytest.mark.parametrize("harm", ["rm -rf .shared/docs/ || true", "echo x > .shared/docs/draft.md"])
def test_harm_through_a_link_is_reported_and_recoverable(project, held, harm):
    project.work(harm)

    assert project.land().outcome == "landed"

    saved = ".git/delegate/runs/job/1/shared/saved-1"
    verified = project.read("summaries/job.md").partition("## Verified")[2]
    assert "`docs/draft.md`" in verified
    assert saved in verified
    assert project.read(f"{saved}/docs/draft.md") == "never committed"


def test_commits_to_the_docs_and_mere_touches_are_not_reported(project, held):
    shell(project.root, "echo newer > docs/a.md; git commit -qam docs; touch docs/draft.md")

    shared.review(held.space, held.terms.shared)

    assert held.log.run.remarks.warnings == []


@pytest.mark.parametrize("entries", [["."], [".."], ["absent"], ["briefs", "briefs/job.md"]])
def test_what_cannot_be_shared_is_refused(project, entries):
    with pytest.raises(InputError, match=r"delegate\.toml: shared"):
        shared.sources(project.root, Config(shared=entries), required=True)
