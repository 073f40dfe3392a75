"""Keys and blocks, which name the runs that a study buys."""

from msgspec import Struct

MAIN = "main"


class Block(Struct, frozen=True, gc=False):
    """All planned keys of one task and repeat: one job, so that a halt leaves complete pairs."""

    phase: str
    task: str
    repeat: int

    def __str__(self) -> str:
        return f"{self.phase}/{self.task}/{self.repeat}"


class Key(Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    """The name of one planned run. A key may take several attempts."""

    phase: str
    task: str
    cell: str
    repeat: int
    """The number of the repeat, from 1."""
    part: str = ""
    """The piece of the task, for a task that comes in pieces."""

    @property
    def block(self) -> Block:
        return Block(self.phase, self.task, self.repeat)

    @property
    def is_check(self) -> bool:
        """Whether this is a check of a model or a set-up.

        A check costs money like a run, but is never graded or final.
        """
        return self.phase.startswith("_")  # No phase of a user's can start so.

    def __str__(self) -> str:
        return "/".join(
            filter(None, (self.phase, self.task, self.cell, self.part, str(self.repeat)))
        )
