"""Making and checking the commits that may land: one, or for a study, one for each stage."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from delegate.harness.gate import checks, committing, doubts, measure, steering, writeup
from delegate.harness.gate.checks import Checker
from delegate.harness.gate.merge import Merged
from delegate.harness.gate.rejection import Rejection
from delegate.harness.terms import guards
from delegate.harness.terms.names import SUMMARIES
from delegate.harness.terms.summary import Summary
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import snapshot, worktree
from delegate.harness.workspace.space import Workspace
from delegate.research.layout import STATUS, THEORIES, folder_of, is_generated
from delegate.runtime import hashing
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.git import Git
from delegate.runtime.gitreader import FILE_MODE, TreeEntry
from delegate.runtime.output import plain
from delegate.runtime.templates import listed

MAX_SUBJECT = 72
MAX_GIVEN_SUBJECT = 200


@dataclass(frozen=True)
class Candidate:
    space: Workspace
    terms: Terms
    merged: Merged
    summary: Summary

    @property
    def checker(self) -> Checker:
        return Checker(self.space, self.terms.limits.check_minutes)

    @cached_property
    def unsteered(self) -> steering.Unsteered | None:
        return steering.unsteered(self.space, self.terms, self.merged)

    def build(self) -> None:
        """Record, as the run's commit, one that passed every guard, hook and check."""
        space, merged, path = self.space, self.merged, self._summary_path
        lines = [] if space.run.order.summary_only else self.terms.checks
        found = [*self._doubts_of_steering(lines), *doubts.doubts_about(space, self.terms, merged)]
        text = self._summary_text(found)
        digest = self._digest(merged.tree, lines, text, space.run.study.commits, self._subject)
        if digest == space.run.landing.checked:
            return
        with self._checkout(merged.tree, lines) as folder:
            git, tree, subject = space.git_in(folder), merged.tree, self._subject
            if space.run.study.commits and not space.run.order.summary_only:
                head = self._commit_stages(folder)
                tree = git.tree_of(head)
                text += f"- The study's files were committed in order up to the commit `{head}`.\n"
                subject = self.summary.subject or f"Add the summary of {space.run.name}"
            own = {path: text} | self._missing_brief() | self._status_page(git.id_of("HEAD"), tree)
            commit = self._commit(
                folder, self._with_files(tree, own), self._message(subject, path), list(own)
            )
            self.checker.check(folder, lines, merged.tip)
        space.repository.git("update-ref", space.run.ref("checked"), commit)
        space.log.record(
            replace(
                space.run.landing,
                commit=commit,
                onto=merged.tip,
                checked=digest,
                summary=path,
                doubts=found,
            )
        )

    def build_for_study(self) -> None:
        """The checked commit on which the study is to run."""
        with self._checkout(self.merged.tree, self.terms.checks) as folder:
            head = self._commit_stages(folder)
            self.checker.check(folder, self.terms.checks, self.merged.tip)
        self.space.repository.git("update-ref", self.space.run.ref("studied"), head)

    @contextmanager
    def trial(self, tree: str) -> Iterator[Path]:
        """A checkout of `tree` with a summary, for checks that only decide what comes next."""
        tree = self._with_files(
            tree, {self._summary_path: self._summary_text([])} | self._missing_brief()
        )
        with self._checkout(tree, self.terms.checks) as folder:
            message = self._message(self._subject, self._summary_path)
            committing.commit(self.checker, folder, tree, message)
            yield folder

    def _doubts_of_steering(self, lines: list[str]) -> Iterator[str]:
        if not (unsteered := self.unsteered):
            return
        log, files = self.space.log, listed(unsteered.paths)
        is_checked = lines or committing.has_hooks(self.space)
        if (
            is_checked
            and (digest := self._digest(unsteered.tree, lines)) != log.run.landing.unsteered
        ):
            log.say(
                f"The work changes {files}, so it is first checked with what the base has there"
            )
            failure = ""
            try:
                with self.trial(unsteered.tree) as folder:
                    self.checker.check(folder, lines, self.merged.tip)
            except Rejection as rejection:
                failure = rejection.reason
            log.record(replace(log.run.landing, unsteered=digest, unsteered_failure=failure))
        if is_checked and (failure := log.run.landing.unsteered_failure):
            yield f"The checks pass only with its changes to {files}. Without those: {failure}"
        claim = self.terms.brief.settings.metric
        if (
            claim
            and not self.terms.is_rehearsal
            and not measure.clears(claim, log.run.measurement.unsteered_pairs)
        ):
            yield f"The gain was shown only with its changes to {files}."

    def _digest(self, *parts: object) -> str:
        ingredients = [self.merged.tip, self.terms.config.setup, *parts]
        return hashing.of_text(repr(ingredients))

    def _summary_text(self, found: list[str]) -> str:
        restored = self.unsteered.paths if self.unsteered else []
        return writeup.for_landing(
            self.space, self.terms, self.summary, self.merged, found, restored
        )

    @contextmanager
    def _checkout(self, tree: str, lines: list[str]) -> Iterator[Path]:
        try:
            with checks.clean_checkout(self.space, self.merged.tip, "checks") as folder:
                self.space.git_in(folder)("read-tree", "--reset", "-u", tree)
                if lines or committing.has_hooks(self.space):
                    self.checker.set_up(folder)
                yield folder
        except Rejection as rejection:
            if self.merged.caches:
                rejection.reason += f" {writeup.left_out(self.merged)}"
            if lacking := worktree.left_behind(self.space, self.merged.work):
                rejection.reason += (
                    f" git ignores {listed(lacking, 10)}, which the commit thus lacks."
                )
            raise

    def _commit(self, folder: Path, tree: str, message: str, own: list[str]) -> str:
        git = self.space.repository.git
        sift = partial(self._without_overreach, tree, own)
        commit = committing.commit(self.checker, folder, tree, message, sift)
        if not git.changed(tree, commit):
            return commit
        secrets = self.space.log.secrets.values
        found = guards.objections(git, tree, commit, self.terms.bounds, secrets, but=own)
        # A hook may run the agent's code, and comes after the work was weighed and measured.
        hooked = Merged(tree, git.tree_of(commit), tree)
        found += doubts.doubts_about(self.space, self.terms, hooked)
        if steered := steering.unsteered(self.space, self.terms, hooked):
            found.append(f"They changed what controls the checks: {listed(steered.paths)}.")
        if found:
            raise Rejection(" ".join(["After the commit hooks ran:", *found]))
        return commit

    def _without_overreach(self, tree: str, own: list[str], hooked: str) -> str:
        """A formatter may tidy what the work may not touch, which no agent can prevent."""
        git = self.space.repository.git

        def is_overreach(path: str) -> bool:
            if path in own:
                return _words(git, tree, path) != _words(git, hooked, path)
            return bool(guards.trespasses([path], self.terms.bounds))

        if not (undone := list(filter(is_overreach, git.changed(tree, hooked)))):
            return hooked
        self.space.log.say(f"What the commit hooks changed in {listed(undone)} is left out")
        entries = git.entries(tree)
        return snapshot.with_entries(
            self.space, hooked, {path: entries.get(path) for path in undone}
        )

    def _commit_stages(self, folder: Path) -> str:
        """The code, and then each registration and set of records, in the order of their making."""
        space, git, study = (
            self.space,
            self.space.repository.git,
            str(self.terms.brief.settings.study),
        )
        # The code keeps its first subject, as one written after the report may give the result.
        made = space.run.study.commits
        subject = git.message(f"{made[0]}^").partition("\n")[0] if made else self._subject
        head = self._commit(folder, self.merged.tree, self._message(subject), own=[])
        for original in space.run.study.commits:
            paths = git.changed(f"{original}^", original)
            if foreign := [
                p for p in paths if not (is_generated(p) and guards.covers(folder_of(study), p))
            ]:
                raise DelegateError(
                    f"The study's commits change {listed(foreign)}. Start over with --again."
                )
            if leaking := guards.leaks(git, f"{original}^", original, space.log.secrets.values):
                raise DelegateError(
                    f"A step put a secret of yours into {listed(leaking)}, and records cannot be "
                    "edited. Take it out of `pass_env`, and start over with --again."
                )
            with snapshot.scratch_index(space, git, head) as private:
                if private.attempt("read-tree", "-m", "-i", f"{original}^", original).returncode:
                    raise DelegateError(
                        f"The study {study} was changed on {space.run.branch} while this run "
                        "worked on it, and records cannot be merged. Start over with --again."
                    )
                tree = private("write-tree")
            # Without hooks, as these files are chained by hashes that none may rewrite.
            message = git.message(original)
            head = committing.sign(space, folder, head, tree, message)
        return head

    def _status_page(self, head: str, tree: str) -> dict[str, str]:
        """Made at each landing and by no agent, so that parallel briefs never conflict over it."""
        if not self.space.repository.git.resolve(f"{tree}:{THEORIES}"):
            return {}
        from delegate.research.pages.status import render_status

        # In a checkout of its own, as setup may have changed any file of the other.
        with checks.clean_checkout(self.space, head, "status") as folder:
            self.space.git_in(folder)("read-tree", "--reset", "-u", tree)
            try:
                page = render_status(folder)
            except InputError as error:
                raise Rejection(f"{STATUS} cannot be made: {error}") from error
        return {STATUS: page} if page else {}

    def _missing_brief(self) -> dict[str, str]:
        """One that git lacks lands with its work, so that any clone can read it."""
        path, text = writeup.brief_path(self.space.run), self.terms.brief.text
        is_there = self.space.repository.git.resolve(f"{self.merged.tree}:{path}")
        return {} if is_there else {path: self.space.log.secrets.hide(text)}

    @cached_property
    def _summary_path(self) -> str:
        """`NAME.md`, then `NAME.2.md` and on. No name has a dot, so these are never another's."""
        name, git = self.space.run.order.lands_as or self.space.run.name, self.space.repository.git
        suffixes = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
        paths = (f"{SUMMARIES}/{name}{suffix}.md" for suffix in suffixes)
        return next(path for path in paths if not git.resolve(f"{self.merged.tip}:{path}"))

    def _with_files(self, tree: str, files: dict[str, str]) -> str:
        git = self.space.repository.git
        entries = {path: TreeEntry(FILE_MODE, git.store_text(text)) for path, text in files.items()}
        return snapshot.with_entries(self.space, tree, entries)

    @property
    def _subject(self) -> str:
        run = self.space.run
        if self.summary.subject:
            return self.summary.subject
        if run.order.summary_only or self.terms.is_rehearsal:
            return f"{'Rehearse' if self.terms.is_rehearsal else 'Keep the summary of'} {run.name}"
        if run.order.follow_up:
            return plain(run.order.follow_up).strip().partition("\n")[0]
        heading = re.match(r"\s*#+ +(.+)", self.terms.brief.body)
        return plain(heading[1]).strip() if heading else f"Carry out {run.name}"

    def _message(self, subject: str, summary_path: str | None = None) -> str:
        most = MAX_GIVEN_SUBJECT if self.summary.subject else MAX_SUBJECT
        if len(subject) > most:
            subject = subject[: most - 1] + "…"
        trailer = f"Summary: {summary_path}\n" if summary_path else ""
        return f"{subject}\n\nBrief: {plain(writeup.brief_path(self.space.run))}\n{trailer}"


def _words(git: Git, tree: str, path: str) -> list[str]:
    """What a formatter leaves as it is."""
    text = git.text(tree, path) or ""
    return re.findall(r"(?<![\w-])-(?=\d)|[^\W_]+", text)
