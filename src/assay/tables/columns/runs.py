"""Tables of runs, and of how they ended."""

from decimal import Decimal

from assay.tables.columns import TableRow, shared

Sampled = int
"""The number of runs behind that median."""


class RunsRow(TableRow, total=False):
    """One row is an attempt, whether it was scored, retried or voided.

    Checks are in `checks` instead. In an evidence study, a row is an attempt at a packet or a
    synthesis.
    """

    phase: shared.Phase
    task: shared.Task
    decomposition: shared.Decomposition
    cell: shared.Cell
    repeat: shared.Repeat
    attempt: shared.AttemptNumber
    outcome: shared.Outcome
    cause: shared.Cause
    verdict: str | None
    """`pass`, `fail`, `timeout` or `apply_error`. It is empty if the attempt was not graded, or
    was voided."""
    score: float | None
    """The score, from 0 to 1."""
    counted: bool
    """Whether the attempt is in the rates."""
    cost_usd: Decimal | None
    """The attempt's cost. It is empty if the cost of any of its calls is unknown."""
    cost_usd_at_most: Decimal | None
    """The cost with each unknown call at its worst."""
    calls: int | None
    """The number of model calls."""
    unknown_calls: int | None
    """The number of calls of unknown cost, such as cut streams."""
    uncached_input_tokens: shared.UncachedInputTokens
    cache_read_tokens: shared.CacheReadTokens
    cache_write_tokens: shared.CacheWriteTokens
    cache_write_1h_tokens: shared.CacheWrite1hTokens
    output_tokens: shared.OutputTokens
    wall_seconds: shared.WallSeconds
    tool_calls: shared.ToolCalls
    config_hash: str | None
    """The hash of the cell's settings when the attempt was made."""
    voided: bool
    """Whether `assay void` struck the attempt out. It still counts in the costs."""
    model_seconds: shared.ModelSeconds
    tool_seconds: shared.ToolSeconds
    waiting_seconds: shared.WaitingSeconds
    reported_cost_usd: Decimal | None
    """The cost that the harness itself reported."""
    report_matches: bool | None
    """Whether all five of the harness's token counts equal the gateway's."""
    part: shared.Part
    sandbox_seconds: shared.SandboxSeconds


class OutcomesRow(TableRow, total=False):
    """One row is a cell, in the primary phase.

    Each planned run is counted once by outcome, and once by verdict if it has one. In an evidence
    study, outputs are counted and not packets. An import brings no plan, so its planned runs are
    taken as every task that any cell tried, at this cell's usual number of repeats.
    """

    cell: shared.Cell
    planned: int
    """The number of planned runs."""
    completed: shared.Completed
    ceiling_wallclock: shared.CeilingWallclock
    ceiling_tool_calls: shared.CeilingToolCalls
    ceiling_budget: shared.CeilingBudget
    parse_failure: shared.ParseFailure
    agent_error: shared.AgentError
    infra: shared.Infra
    unreported: int
    """How many were imported with no outcome."""
    not_run: shared.NotRun
    pass_: int
    """How many passed the required tests."""
    fail: int
    """How many failed a required test."""
    timeout: int
    """How many had tests that ran out of time."""
    apply_error: int
    """How many left a patch that did not apply."""
    ungraded: int
    """How many have no score, whether or not they ran."""
    attempts: int
    """The number of attempts, retries included."""
    infra_attempts: shared.InfraAttempts
    interrupted_attempts: shared.InterruptedAttempts
    voided_attempts: shared.VoidedAttempts


class MissingRow(TableRow, total=False):
    """One row is a planned run that has no score."""

    phase: shared.Phase
    task: shared.Task
    decomposition: shared.Decomposition
    cell: shared.Cell
    repeat: shared.Repeat
    reason: str
    """`ungraded` if it ran, `absent` if an import lacks it, or `halted` if the study ended
    before its block had finished."""


class CeilingsRow(TableRow, total=False):
    """One row is a cell and a limit that stopped some of its runs, in the primary phase.

    In an evidence study, packets are counted.
    """

    cell: shared.Cell
    outcome: str
    """The limit: `ceiling_wallclock`, `ceiling_tool_calls` or `ceiling_budget`."""
    n_runs: int
    """The number of the cell's finished runs."""
    stopped: int
    """How many of them this limit stopped."""
    passed: int
    """How many of those passed all the same, since a stopped run is still graded."""


class TimingRow(TableRow, total=False):
    """One row is a cell, with medians over its graded runs in the primary phase.

    In an evidence study, they are over packets. `runs` defines each kind of time.
    """

    cell: shared.Cell
    n_runs: int
    """The number of graded runs."""
    median_wall_seconds: float | None
    """The median of `wall_seconds`."""
    n_wall_seconds: Sampled
    median_completed_wall_seconds: float | None
    """The same over completed runs alone, since a stopped run's time is the limit's."""
    n_completed_wall_seconds: Sampled
    median_tool_calls: float | None
    """The median of `tool_calls`."""
    n_tool_calls: Sampled
    median_model_seconds: float | None
    """The median of `model_seconds`."""
    n_model_seconds: Sampled
    median_tool_seconds: float | None
    """The median of `tool_seconds`."""
    n_tool_seconds: Sampled
    median_waiting_seconds: float | None
    """The median of `waiting_seconds`."""
    n_waiting_seconds: Sampled
    median_sandbox_seconds: float | None
    """The median of `sandbox_seconds`."""
    n_sandbox_seconds: Sampled


class ToolOutputsRow(TableRow, total=False):
    """One row is a cell and phase, with the lengths of its tools' outputs and how many were cut
    short.

    It is built when the study has cells of its own.
    """

    cell: shared.Cell
    phase: shared.Phase
    tool_output_chars: int | None
    """The cell's cap on a tool's output, if it sets one."""
    n_attempts: int
    """The number of attempts that made a model call or a tool call."""
    tool_calls: int
    """The number of their tool calls."""
    any_cut: str
    """`yes`, `no` or `unknown`. It is `no` only if no output is unknown. A comparison of caps
    says nothing unless this is `yes` on one side."""
    cut: int
    """The number of outputs of which the model was shown only a part."""
    whole: int
    """The number that were shown whole, colours and white space aside."""
    unknown: int
    """The number for which that cannot be told."""
    never_shown: int
    """The number that no later request gave to the model."""
    attempts_with_cut: int
    """The number of attempts in which an output was cut."""
    n_shown: int
    """The number of outputs whose shown length is known."""
    mean_shown_chars: float | None
    """Their mean length, in characters."""
    max_shown_chars: int | None
    """Their greatest length."""
    n_raw: int
    """The number of outputs whose full length the harness reported."""
    mean_raw_chars: float | None
    """Their mean full length, in characters."""
    max_raw_chars: int | None
    """Their greatest full length."""
    unreadable_attempts: int
    """The number of attempts whose transcript or report could not be read."""
