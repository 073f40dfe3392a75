"""Finds the changes in a history that might make tasks."""

from dataclasses import dataclass
from datetime import date

from assay.errors import AssayError
from assay.mining.history import GitCommit, History


class Dropped(Exception):
    """A candidate makes no task. `reason` is a key of `tally.MEANINGS`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class Scope:
    """The part of a history to mine."""

    path: str = ""
    """A package's folder, from the top of the repository."""
    since: date = date.min
    until: date = date.max
    last: int | None = None
    """The number of commits to take, counting from the newest and leaving out merges."""


@dataclass(frozen=True)
class Candidate:
    """A commit, or a merge with the branch that it brought in."""

    commit: GitCommit
    members: tuple[GitCommit, ...] = ()
    """The branch's commits, oldest first."""

    @property
    def day(self) -> date:
        """Return the first day on which any of the change could have been seen."""
        return min(each.day for each in (self.commit, *self.members))


def find_candidates(history: History, scope: Scope) -> list[Candidate]:
    """Return the candidates in scope, oldest first, so that a merge follows its branch."""
    commits = history.commits
    touching = history.touching(scope.path) if scope.path else set(commits)
    if not touching:
        raise AssayError(f"No commit changes anything in the folder {scope.path}. Check --path.")
    plain = {name for name in touching if len(commits[name].parents) < 2}
    dated = [name for name, each in commits.items() if scope.since <= each.day <= scope.until]
    chosen = set([name for name in dated if name in plain][: scope.last])
    if not chosen:
        days = [commits[name].day for name in touching]
        raise AssayError(f"No commit is in those dates. They run from {min(days)} to {max(days)}.")
    found = []
    for name in reversed(dated):
        members = history.branches.get(name, [])
        own = plain.intersection(members)
        if name in chosen or (own and own <= chosen):
            found.append(Candidate(commits[name], tuple(commits[each] for each in members)))
    return found
