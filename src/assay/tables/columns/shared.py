"""Columns that mean the same in several tables."""

from assay.tables.columns import TableRow

Cell = str
"""The cell's name."""
Task = str
"""The task's name."""
Phase = str
"""The phase's name. The phase of a check starts with `_`."""
Repeat = int
"""The number of the repeat, from 1."""
AttemptNumber = int
"""The number of the attempt at its key, from 1."""
Decomposition = str
"""For evidence tasks, the decomposition. Otherwise it is empty."""
Part = str
"""For evidence tasks, the packet or synthesis, as a key spells it."""
Outcome = str | None
"""How the attempt ended, such as `completed` or `infra`."""
Cause = str | None
"""Why the attempt ended that way, where the outcome does not say it all."""
Entry = int
"""The number (`seq`) of the ledger entry."""
Reason = str | None
"""Why a value in this row is missing or could not be estimated."""
Name = str
"""The name that the analysis was declared with, if any."""
Measure = str
"""What is measured: `score`, `cost` or `time`. For evidence tasks `score` is Output A, `score_b`
is Output B, and `attenuation` is B less A."""
Where = str
"""The task labels that the contrast is restricted to, if any."""
Convention = str
"""The verdict convention, which says which runs count: `all_graded`, `pass_fail` or `planned`."""
First = str
"""The first cell. A difference is the first less the second."""
Second = str
"""The second cell."""
PairedTasks = int
"""The number of tasks that have a value in both cells."""
DroppedPairs = int | None
"""The number of planned tasks left out for lack of a value in both cells."""
CiLow = float | None
"""The lower end of the 95% interval."""
CiHigh = float | None
"""The upper end of the 95% interval."""
UncachedInputTokens = int | None
"""Input tokens that were neither read from cache nor written to it."""
CacheReadTokens = int | None
"""Input tokens that were read from cache."""
CacheWriteTokens = int | None
"""Input tokens that were written to cache for the default lifetime."""
CacheWrite1hTokens = int | None
"""Input tokens that were written to cache for an hour."""
OutputTokens = int | None
"""Output tokens, reasoning included."""
WallSeconds = float | None
"""The agent's clock: `model_seconds`, `tool_seconds`, and any call that failed by the agent's
own fault."""
ModelSeconds = float | None
"""Seconds with an answered call in flight, counting calls that overlap once. It is unknown for a
login, and for an agent with no model. If an agent is stopped during a call, up to its start-up
time can pass for the model's."""
ToolSeconds = float | None
"""The rest of the agent's clock: tools, and the harness's own work."""
WaitingSeconds = float | None
"""Seconds spent on failed calls, before retries, in a queue or waiting for money. They are off
the agent's clock, so they cause no timeout."""
SandboxSeconds = float | None
"""Seconds spent staging and starting the sandbox, which are off the agent's clock."""
ToolCalls = int | None
"""The number of tool calls that the model asked for."""
Completed = int
"""How many ended because the agent finished."""
CeilingWallclock = int
"""How many were stopped by the limit on time."""
CeilingToolCalls = int
"""How many were stopped by the limit on tool calls."""
CeilingBudget = int
"""How many were stopped by the run's cap on cost."""
ParseFailure = int
"""How many left output that could not be read."""
AgentError = int
"""How many ended in an error of the agent's own."""
Infra = int
"""How many were lost to infrastructure in their last attempt."""
NotRun = int
"""How many have no final attempt that counts."""
InfraAttempts = int
"""The number of attempts that failed on infrastructure and used up a retry."""
InterruptedAttempts = int
"""The number of attempts that were interrupted, which uses up no retry."""
VoidedAttempts = int
"""The number of attempts that `assay void` struck out."""


class Scope(TableRow, total=False):
    """The columns that say which contrast a row is about."""

    first: First
    second: Second
    name: Name
    measure: Measure
    decomposition: Decomposition
    where: Where
    convention: Convention
