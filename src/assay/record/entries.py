"""Defines the ledger's entries. They hold only ids and numbers; free text lives in blobs.

These are stored. Add fields with defaults; never rename or reinterpret one.
"""

from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Raw, Struct
from msgspec.json import Decoder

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
    """A reference to a stored file, by its kind and the digest of its stored bytes."""

    kind: str
    sha256: str


class Entry(Struct, frozen=True, gc=False):
    """One line of the ledger. `prev` is the digest of the line before, or at first of the plan."""

    v: int
    seq: int
    prev: str
    time: str
    """The time by the author's clock, which readers do not trust."""
    type: str
    body: Raw
    files: tuple[Blob, ...]


class Body(Struct, frozen=True):
    """What an entry says. There is one subclass for each type of entry."""

    tag: ClassVar[str]
    """The entry's `type` in the ledger. It is stored, so it stays when a class is renamed."""


class Freeze(Body, frozen=True):
    """The first entry, which fixes the plan."""

    tag = "freeze"

    study: str
    key: str
    """The public key that verifies checkpoints."""
    max_retries: int
    code: Pins


class Amend(Body, frozen=True):
    """A new plan takes the place of the one in force."""

    tag = "amend"

    code: Pins


class Rekey(Body, frozen=True):
    """Another key signs the checkpoints from here on."""

    tag = "rekey"

    key: str


class Invocation(Body, frozen=True):
    """An invocation has work to do, under these operational settings."""

    tag = "leg"  # This older word for an invocation is in stored ledgers, so it cannot change.

    stop_loss_usd: Decimal | None
    cores: int
    code: Pins


class Reserve(Body, frozen=True, gc=False):
    """A block sets money aside against the stop-loss."""

    tag = "reserve"

    block: Block
    usd: Decimal
    """This replaces what the block held. Zero releases it."""


class Halt(Body, frozen=True):
    """The stop-loss leaves no room for this block, so the invocation stops."""

    tag = "halt"

    block: Block
    needed_usd: Decimal


class Start(Body, frozen=True, gc=False):
    """An attempt at a key begins. Attempts are numbered from 1."""

    tag = "start"

    key: Key
    attempt: int
    config_hash: str


class Usage(Struct, frozen=True, gc=False):
    """Tokens, as five counts that do not overlap, whatever the API."""

    uncached_input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    """This counts only writes of the default lifetime."""
    cache_write_1h_tokens: int = 0
    output_tokens: int = 0
    """This includes reasoning."""


class Spend(Struct, frozen=True, gc=False):
    """The totals of an attempt's model calls."""

    calls: int = 0
    """The number of calls that the provider may have billed."""
    unknown_calls: int = 0
    usage: Usage = Usage()
    cost_usd: Decimal = Decimal(0)
    """The cost of the calls whose cost is known."""
    charged_usd: Decimal = Decimal(0)
    """What counts against the stop-loss: the cost, plus each unknown call at its worst."""


class Finish(Body, frozen=True, gc=False):
    """An attempt ends, with its outcome and its spend."""

    tag = "finish"

    start: int
    """The `seq` of the attempt's start."""
    outcome: Outcome
    spend: Spend
    cause: str | None = None
    interrupted: bool = False
    """True for an `infra` outcome that uses up no retry."""
    exit_code: int | None = None
    wall_seconds: float | None = None
    """The time on the agent's clock, which stops for the provider's failures."""
    largest_call_usd: Decimal = Decimal(0)
    """The worst case of the attempt's costliest call. Later blocks reserve as much again."""
    waiting_seconds: float | None = None
    """The time off the agent's clock: on a failing provider, in a queue or awaiting money."""
    sandbox_seconds: float | None = None
    """The time to stage the workspace and start the sandbox, before the agent's clock started."""
    elsewhere: bool = False
    """True if the patch was made outside the study, at a cost that is unknown."""


class Seal(Body, frozen=True):
    """A phase's outputs are fixed. No attempt in it starts after this, and no score precedes it."""

    tag = "seal"

    phase: str
    attempts: int


class Grade(Body, frozen=True, gc=False):
    """The verdict on an attempt's patch. `criteria` is a digest of what it was tested against."""

    tag = "grade"

    start: int
    verdict: Verdict
    score: float
    criteria: str
    code: str


class Score(Body, frozen=True):
    """The scores of one worker's two outputs on one decomposition of an evidence task.

    An F1 of None is missing, never zero.
    """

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
    """The number of syntheses that gave an answer that could be read."""


class Pool(Body, frozen=True):
    """A phase's tasks are locked, as its rule chose them from the verdicts of `source`."""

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
    """The study ends early. No attempt starts after this."""

    tag = "close"


class Recovery(Body, frozen=True):
    """A crash left part of a line, which is now a blob."""

    tag = "recovery"


BODIES: dict[str, type[Body]] = {body.tag: body for body in Body.__subclasses__()}
ENTRY_DECODER = Decoder(Entry)
BODY_DECODERS = {tag: Decoder(body) for tag, body in BODIES.items()}


def blob_of(files: tuple[Blob, ...], kind: str) -> Blob | None:
    """Return the first of an entry's blobs that is of this kind."""
    for blob in files:
        if blob.kind == kind:
            return blob
    return None
