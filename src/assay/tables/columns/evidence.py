"""Tables of evidence studies. An import has only the first of them."""

from assay.tables.columns import TableRow, shared

Stage = str
"""`packet`, `synthesis` for the primary synthesis, or `variance` for a repeated one."""
Worker = str
"""The cell whose evidence this is."""


class EvidenceRow(TableRow, total=False):
    """One row is a cell's repeat of one task and decomposition, with both of its outputs."""

    task: shared.Task
    decomposition: shared.Decomposition
    cell: shared.Cell
    repeat: shared.Repeat
    f1_a: float | None
    """The F1 of Output A, the cell's own pooled evidence."""
    f1_b: float | None
    """The F1 of Output B, the synthesis of that evidence."""


class CompletionRow(TableRow, total=False):
    """One row is a stage, decomposition and cell, with its planned runs by outcome."""

    stage: Stage
    decomposition: shared.Decomposition
    cell: Worker
    planned: int
    """The number of planned runs."""
    completed: shared.Completed
    ceiling_wallclock: shared.CeilingWallclock
    ceiling_tool_calls: shared.CeilingToolCalls
    ceiling_budget: shared.CeilingBudget
    parse_failure: shared.ParseFailure
    agent_error: shared.AgentError
    infra: shared.Infra
    not_needed: int
    """How many are syntheses that had nothing to read."""
    not_run: shared.NotRun
    infra_attempts: shared.InfraAttempts
    interrupted_attempts: shared.InterruptedAttempts
    voided_attempts: shared.VoidedAttempts


class PacketsRow(TableRow, total=False):
    """One row is the last attempt at a packet or a synthesis."""

    stage: Stage
    task: shared.Task
    decomposition: shared.Decomposition
    cell: Worker
    repeat: shared.Repeat
    number: int
    """The number of the packet or synthesis, from 1."""
    outcome: shared.Outcome
    cause: shared.Cause
    attempts: int
    """The number of attempts that it took."""
    wall_seconds: shared.WallSeconds
    model_seconds: shared.ModelSeconds
    tool_seconds: shared.ToolSeconds
    corpus_seconds: float
    """The part of `tool_seconds` that Assay took to answer requests to the corpus."""
    sandbox_seconds: shared.SandboxSeconds
    waiting_seconds: shared.WaitingSeconds
    tool_calls: shared.ToolCalls
    corpus_requests: int
    """The number of requests to the corpus."""


class ZerosRow(TableRow, total=False):
    """One row is an output, decomposition and cell, with its scores of zero by cause."""

    output: str
    """`A` or `B`."""
    decomposition: shared.Decomposition
    cell: Worker
    planned: int
    """The number of planned outputs."""
    missing: int
    """How many have no score."""
    zeros: int
    """How many scored 0."""
    no_survivors: int
    """The zeros for which no packet completed."""
    synthesis_failed: int
    """The zeros for which the synthesis failed by its own fault."""
    miss: int
    """The other zeros: an answer was given, and it earned nothing."""


class InstabilityRow(TableRow, total=False):
    """One row is an output that the seed picked for repeated syntheses.

    It is built when the study has a `synthesis`.
    """

    decomposition: shared.Decomposition
    task: shared.Task
    cell: Worker
    repeat: shared.Repeat
    planned_calls: int
    """The number of planned syntheses, the primary one included."""
    answers: int | None
    """The number of syntheses that were compared."""
    instability: float | None
    """The mean Jaccard distance between them, each taken as its set of earned pairs and false
    positives. It is 0 if all agree, and 1 if no two share anything."""
    f1_b: float | None
    """The F1 of the primary synthesis, which alone is Output B."""
    f1_lowest: float | None
    """The lowest F1 of any of the syntheses."""
    f1_highest: float | None
    """The highest."""
