"""What the ledger can say. Entries hold ids and numbers only; free text lives in blobs.

Add fields with defaults; never rename or reinterpret one.
"""

from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Raw, Struct

from assay.study.keys import Block, Key
from assay.study.pins import Pins

FORMAT_VERSION = 1

Outcome = Literal[
    "completed",
    "ceiling_wallclock",
    "ceiling_tool_calls",
    "ceiling_budget",
    "parse_failure",
    "agent_error",
    "infra",
]
Verdict = Literal["pass", "fail", "timeout", "apply_error"]
ZeroCause = Literal["no_survivors", "synthesis_failed", "miss"]


class Blob(Struct, frozen=True, gc=False):
    kind: str
    sha256: str


class Entry(Struct, frozen=True, gc=False):
    v: int
    seq: int
    prev: str
    time: str
    """The author's clock: untrusted."""
    type: str
    body: Raw
    files: tuple[Blob, ...]


class Body(Struct, frozen=True):
    """What an entry says. There is one subclass for each type of entry."""

    tag: ClassVar[str]
    """The entry's `type` in the ledger. It is stored, so it stays when a class is renamed."""


class Freeze(Body, frozen=True):
    tag = "freeze"

    study: str
    key: str
    """The verifier key for checkpoints."""
    max_retries: int
    code: Pins


class Amend(Body, frozen=True):
    tag = "amend"

    code: Pins


class Rekey(Body, frozen=True):
    tag = "rekey"

    key: str


class Invocation(Body, frozen=True):
    """An invocation that has work to do, and its operational settings."""

    tag = "leg"

    stop_loss_usd: Decimal | None
    cores: int
    code: Pins


class Reserve(Body, frozen=True, gc=False):
    tag = "reserve"

    block: Block
    usd: Decimal
    """Replaces what the block held. Zero releases it."""


class Halt(Body, frozen=True):
    tag = "halt"

    block: Block
    needed_usd: Decimal


class Start(Body, frozen=True, gc=False):
    tag = "start"

    key: Key
    attempt: int
    config_hash: str


class Usage(Struct, frozen=True, gc=False):
    """Five counts that do not overlap, whatever the API."""

    uncached_input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    """Writes of the default lifetime only."""
    cache_write_1h_tokens: int = 0
    output_tokens: int = 0
    """Includes reasoning."""


class Spend(Struct, frozen=True, gc=False):
    calls: int = 0
    """Those that the provider may have billed."""
    unknown_calls: int = 0
    usage: Usage = Usage()
    cost_usd: Decimal = Decimal(0)
    """Of the calls whose cost is known."""
    charged_usd: Decimal = Decimal(0)
    """What counts against the stop-loss: the cost, plus each unknown call at its worst."""


class Finish(Body, frozen=True, gc=False):
    tag = "finish"

    start: int
    """The `seq` of the attempt's start."""
    outcome: Outcome
    spend: Spend
    cause: str | None = None
    interrupted: bool = False
    """An `infra` outcome that uses up no retry."""
    exit_code: int | None = None
    wall_seconds: float | None = None
    """On the agent's clock, which stops for the provider's failures."""
    largest_call_usd: Decimal = Decimal(0)
    """The worst case of its dearest call. Later blocks reserve as much again."""
    waiting_seconds: float | None = None
    """Off the agent's clock: on a failing provider, in a queue, or for money."""
    sandbox_seconds: float | None = None
    """Before the agent's clock started: staging its workspace, and starting its sandbox."""
    elsewhere: bool = False
    """Its patch was made outside the study, at a cost that is unknown."""


class Seal(Body, frozen=True):
    tag = "seal"

    phase: str
    attempts: int


class Grade(Body, frozen=True, gc=False):
    tag = "grade"

    start: int
    verdict: Verdict
    score: float
    criteria: str
    code: str


class Score(Body, frozen=True):
    """Both outputs of one worker on one decomposition. An F1 of None is missing, never zero."""

    tag = "score"

    output: Key
    starts: tuple[int, ...]
    """The final attempts that it rests on: the packets, then the syntheses."""
    criteria: str
    code: str
    f1_a: float | None
    f1_b: float | None
    zero_a: ZeroCause | None = None
    zero_b: ZeroCause | None = None
    instability: float | None = None
    syntheses: int = 0
    """How many gave an answer that could be read."""


class Pool(Body, frozen=True):
    """Locks a phase's tasks, as its rule chose them from the verdicts of `source`."""

    tag = "pool"

    phase: str
    source: str
    tasks: tuple[str, ...]


class Void(Body, frozen=True):
    """These final attempts leave the analysis and keep their cost. Their keys are open again."""

    tag = "void"

    starts: tuple[int, ...]


class Regrade(Body, frozen=True):
    """These attempts' verdicts are set aside, to be given again."""

    tag = "regrade"

    starts: tuple[int, ...]


class Reanalyse(Body, frozen=True):
    """The analysis code has changed. A `figures` blob holds what the code before it showed."""

    tag = "reanalyse"

    code: Pins


class Close(Body, frozen=True):
    """No attempt starts after it."""

    tag = "close"


class Recovery(Body, frozen=True):
    """A crash left part of a line, which is now a blob."""

    tag = "recovery"


BODIES: dict[str, type[Body]] = {body.tag: body for body in Body.__subclasses__()}


def blob_of(files: tuple[Blob, ...], kind: str) -> Blob | None:
    for blob in files:
        if blob.kind == kind:
            return blob
    return None
