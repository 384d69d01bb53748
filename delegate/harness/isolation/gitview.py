"""The git folder that confined code sees: a stand-in, which borrows the repository's objects.

git works on it as usual. The harness never reads it, so nothing that is written there can plant a
hook, a filter or a ref. Nor does it hold the user's tokens, or anything of other runs.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from delegate.harness.isolation.planting import plant_file, plant_folder, uproot
from delegate.harness.isolation.sandbox import IS_SEATBELT
from delegate.harness.isolation.secrecy import may_be_secret, text_of, without_passwords
from delegate.harness.isolation.walls import Swap, Walls
from delegate.research.layout import ATTEMPT_REFS
from delegate.runtime.git import Git

_KEPT_SETTINGS = re.compile(
    r"user\.(name|email)|init\.defaultbranch|index\.sparse|safe\.directory"
    r"|core\.(autocrlf|eol|safecrlf|filemode|ignorecase|symlinks|precomposeunicode|whitespace)"
    r"|core\.(quotepath|sparsecheckout\w*|commentchar)|http\.ssl(cainfo|capath|verify)"
    r"|(filter|diff|merge|protocol|hook|hooks|branch)\..+|remote\..+\.(url|fetch)"
    r"|submodule\..+\.(url|active)|url\..+\.insteadof"
)
# Any section that is not git's own may be a hook's, as `secrets` is.
_OF_GIT_OR_A_LOGIN = re.compile(
    r"(core|extensions|include|includeif|credential|http|url|remote|submodule|user|gpg|commit|tag"
    r"|push|ssh|lfs|alias|pager|gc|maintenance|index|sendemail|imap|github|gitlab)\..*"
    r"|.*\.\w*(pass|token|key|auth|secret|cookie|login)\w*"
)
_REFS = ("refs/heads", "refs/tags", "refs/remotes", ATTEMPT_REFS)

Setting = tuple[str, str]


@dataclass(frozen=True)
class GitSettings:
    """What git is set to in one checkout, in the order in which it reads that."""

    of_user: list[Setting]
    of_repository: list[Setting]

    @classmethod
    def of(cls, git: Git) -> "GitSettings":
        words = git.paths("config", "--list", "--show-scope")
        settings = cls([], [])
        for scope, entry in zip(words[::2], words[1::2], strict=True):
            key, has_value, value = entry.partition("\n")
            if scope != "command":
                is_local = scope in ("local", "worktree")
                into = settings.of_repository if is_local else settings.of_user
                into.append((key, value if has_value else "true"))
        return settings

    def matching(self, pattern: str) -> dict[str, str]:
        every = [*self.of_user, *self.of_repository]
        return {key: value for key, value in every if re.fullmatch(pattern, key)}


def stand_in(git: Git, settings: GitSettings, own: Path, may_commit: bool) -> Walls:
    """Bring the folder `own` up to date with the checkout of `git`."""
    about = ("--path-format=absolute", "--git-dir", "--git-common-dir", "--show-object-format")
    *folders, hashing = git("rev-parse", *about).split("\n")
    real, common = map(Path, folders)

    for stale in ("refs", "objects", "index.lock"):
        uproot(own, stale)
    plant_folder(own, "refs")
    branch = git.branch()
    plant_file(own, "HEAD", f"ref: {branch}\n" if branch else f"{git.id_of('HEAD')}\n")
    refs = git.refs(*_REFS)
    plant_file(own, "packed-refs", "".join(f"{id} {name}\n" for name, id in refs.items()))
    plant_file(own, "objects/info/alternates", f"{common / 'objects'}\n")
    for file in [real / "index", *real.glob("sharedindex.*"), real / "info/sparse-checkout"]:
        if file.is_file():
            plant_file(own, file.relative_to(real), file.read_bytes())
    for name in ("shallow", "info/attributes"):
        if (common / name).is_file():
            plant_file(own, name, (common / name).read_bytes())
    ignored = [Path(path).expanduser() for path in settings.matching("core.excludesfile").values()]
    plant_file(own, "info/exclude", "\n".join(map(text_of, [*ignored, common / "info/exclude"])))
    if not (own / "config").exists():  # Setup may have added to it, as for submodules.
        layout = [("core.repositoryformatversion", "1"), ("extensions.objectformat", hashing)]
        if hashing == "sha1":
            layout = [("core.repositoryformatversion", "0")]
        plant_file(own, "config", config_text([*layout, *harmless(settings.of_repository)]))

    # A submodule's folder points here, and must work for the user too.
    (real / "modules").mkdir(exist_ok=True)
    swaps = [Swap(real, own)]
    if not may_commit:  # A commit or a stash here would be lost, with the work in it.
        swaps.append(Swap(real / "objects", own / "objects", writable=False))
    readable = [git.folder / ".git", *_object_stores(common / "objects"), common / "lfs/objects"]
    if IS_SEATBELT:  # It cannot put the stand-in in place, so git reads the real folder.
        names = ("HEAD", "config", "refs", "packed-refs", "reftable", "info", "shallow")
        readable += [real, *(common / name for name in names)]
    return Walls(readable, [real / "modules"], hidden=[common], swapped=swaps)


def harmless(settings: Iterable[Setting]) -> list[Setting]:
    return [
        (key, without_passwords(value))
        for key, value in settings
        if (_KEPT_SETTINGS.fullmatch(key) or not _OF_GIT_OR_A_LOGIN.fullmatch(key))
        and key == without_passwords(key)
        and not may_be_secret(key)
    ]


def config_text(settings: Iterable[Setting]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        heading = f"{section} {quoted(subsection)}" if subsection else section
        lines.append(f"[{heading}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines)


def _object_stores(objects: Path, depth: int = 6) -> Iterator[Path]:
    """With those that it borrows from, as deep as git follows them."""
    yield objects
    for line in text_of(objects / "info/alternates").splitlines() if depth else ():
        if line and not line.startswith("#"):
            yield from _object_stores((objects / line).resolve(), depth - 1)
