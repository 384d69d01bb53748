"""Reading a run's terms from the user's checkout. They never get weaker by a file's absence."""

from collections.abc import Iterator
from contextlib import suppress

from delegate.harness.config import FILE, Config, load_config
from delegate.harness.state.journal import BRIEF_SNAPSHOT, CONFIG_SNAPSHOT, Journal
from delegate.harness.state.repository import Repository
from delegate.harness.terms.brief import MAX_BYTES, Brief, parse_brief
from delegate.runtime.documents import parse_toml
from delegate.runtime.errors import InputError
from delegate.runtime.files import read_text, write_atomically
from delegate.runtime.git import Git
from delegate.runtime.output import note
from delegate.runtime.settings import validated


def config_for_new_run(repository: Repository, replaced: Journal | None = None) -> Config:
    """`replaced` is an unfinished run of the same brief, which the new one starts over."""
    if (repository.root / FILE).exists():
        return load_config(repository.root)
    committed = _text(repository.git, "HEAD", FILE)
    for text in filter(None, [committed, *_stashed(repository.git, FILE)]):
        note(f"{FILE} is missing from the checkout, so the one that git keeps applies.")
        return _config(text)
    return _last_config(replaced) if replaced else Config()


def config_of(repository: Repository, journal: Journal) -> Config:
    """For a run that goes on. It keeps the last one that it read while that is only put aside."""
    checkout, last = repository.of(journal.run), _last_config(journal)
    if not _is_on_base(checkout, journal) or not (checkout.root / FILE).exists():
        return last
    config = load_config(checkout.root)
    if config == last:
        return config
    is_committed = _is_committed(checkout.git, FILE, read_text(checkout.root / FILE, MAX_BYTES))
    for text in _stashed(checkout.git, FILE):
        with suppress(InputError):
            if is_committed and _config(text) == last:
                note(f"The {FILE} that this run last read is in a stash, and still applies.")
                return last
    write_atomically(journal.folder / CONFIG_SNAPSHOT, config.model_dump_json(exclude_unset=True))
    return config


def last_brief(journal: Journal) -> Brief:
    snapshot = journal.folder / BRIEF_SNAPSHOT
    return parse_brief(snapshot.read_bytes().decode(), journal.run.name, snapshot)


def brief_of(repository: Repository, journal: Journal, present: Brief) -> Brief:
    """For a run that goes on: `present`, unless a stash or another branch put that there."""
    checkout, last, path = repository.of(journal.run), last_brief(journal), journal.run.order.brief
    if present.text == last.text or not _is_committed(checkout.git, path, present.text):
        return present
    if _is_on_base(checkout, journal) and last.text.strip() not in map(
        str.strip, _stashed(checkout.git, path)
    ):
        return present
    note(f"{path} is stashed or on another branch. The run's own text still applies.")
    return last


def _last_config(journal: Journal) -> Config:
    return Config.model_validate_json((journal.folder / CONFIG_SNAPSHOT).read_bytes())


def _config(text: str) -> Config:
    return validated(Config, parse_toml(text, FILE), FILE)


def _is_on_base(checkout: Repository, journal: Journal) -> bool:
    return checkout.git.branch() == f"refs/heads/{journal.run.branch}"


def _is_committed(git: Git, path: str, text: str) -> bool:
    """Whether HEAD has the file with just this text."""
    return text.strip() == _text(git, "HEAD", path).strip()


def _stashed(git: Git, path: str) -> Iterator[str]:
    """The versions of a file that stashes have taken away, the newest first."""
    for stash in git.stashes():
        if git.resolve(f"{stash}:{path}") != git.resolve(f"{stash}^:{path}"):
            yield _text(git, stash, path)
        if untracked := _text(git, f"{stash}^3", path):
            yield untracked


def _text(git: Git, revision: str, path: str) -> str:
    return (git.text(revision, path) or "").removeprefix("\ufeff").replace("\r\n", "\n")
