"""Tables of cost."""

from decimal import Decimal
from typing import TypedDict

from assay.tables.columns import TableRow, shared

KnownCost = Decimal | None
"""All that is known of the cost of every attempt: retries, voided runs and checks too."""
Coverage = float | None
"""The share of attempts whose cost is wholly known."""
Attempts = int
"""The number of attempts, retries and checks included."""
Solves = int | None
"""The number of runs that scored exactly 1."""
CostPerSolve = float | None
"""The known cost of all attempts at the phase's runs, over `solves`. Retries and voided runs are
in it. Checks are not, and nor are runs that were made again under a new set-up."""
CostPerRun = float | None
"""The same cost, over the number of graded runs. In an evidence study, those are outputs."""
PerSolveAtLeast = float | None
"""The cost per solve, with each unknown call at nothing. A cell with an imported run of unknown
cost has only the `_at_least` figures."""
PerSolveAtMost = float | None
"""The cost per solve, with each unknown call at its worst."""
PerRunAtLeast = float | None
"""The cost per run, with each unknown call at nothing."""
PerRunAtMost = float | None
"""The cost per run, with each unknown call at its worst."""
Basis = str
"""Which dollars are used: `recorded`, the name of a price table, or `reported`. The last is the
harness's own figure for each run that has one, and the recorded one for the rest."""


class _OfCell(TypedDict, total=False):
    """The first column of `costs`."""

    cell: shared.Cell


class _OfPhase(_OfCell, total=False):
    """The first columns of `costs_by_phase`."""

    phase: shared.Phase


class CostTotals(TableRow, total=False):
    """The dollars and tokens of a set of attempts."""

    cost_usd: KnownCost
    cost_per_solve: CostPerSolve
    coverage: Coverage
    cost_usd_at_most: Decimal | None
    """The cost with each unknown call at its worst."""
    cost_per_run: CostPerRun
    n_attempts: Attempts
    solves: Solves
    calls: int | None
    """The number of model calls."""
    unknown_calls: int | None
    """The number of calls of unknown cost, such as cut streams."""
    uncached_input_tokens: shared.UncachedInputTokens
    cache_read_tokens: shared.CacheReadTokens
    cache_write_tokens: shared.CacheWriteTokens
    cache_write_1h_tokens: shared.CacheWrite1hTokens
    output_tokens: shared.OutputTokens
    checks_usd: Decimal | None
    """The part of `cost_usd` that went on checks."""
    n_checks: int
    """The number of checks."""
    voided_usd: Decimal | None
    """The part of `cost_usd` that went on voided attempts."""
    n_voided: int
    """The number of voided attempts."""
    login_usd: Decimal | None
    """The part of `cost_usd` that is the list price of a login's usage, which no provider bills."""
    cost_per_solve_at_least: PerSolveAtLeast
    cost_per_solve_at_most: PerSolveAtMost
    cost_per_run_at_least: PerRunAtLeast
    cost_per_run_at_most: PerRunAtMost


class CostsRow(_OfCell, CostTotals, total=False):
    """One row is a cell, with the dollars of all its attempts and the tokens of every call whose
    usage is known.

    The costs per solve and per run are of the primary phase. A run with an unknown call still
    counts: long runs have the most cut streams, so leaving them out would flatter a cell. In an
    evidence study, `synthesis` has a row of its own.
    """


class CostsByPhaseRow(_OfPhase, CostTotals, total=False):
    """One row is a cell and phase, or a cell and kind of check, with the figures of `costs`."""


class CostsByModelRow(TableRow, total=False):
    """One row is a cell and a model that it called. It is built when a cell has `other_models`."""

    cell: shared.Cell
    model: str
    """The model that was called."""
    n_attempts: int
    """The number of attempts that called it."""
    calls: int
    """The number of calls."""
    unknown_calls: int
    """The number of calls of unknown cost."""
    cost_usd: Decimal | None
    """The known cost of the calls."""
    cost_usd_at_most: Decimal
    """The cost with each unknown call at its worst."""
    share_of_cell: float | None
    """This model's share of the cell's known cost."""
    uncached_input_tokens: shared.UncachedInputTokens
    cache_read_tokens: shared.CacheReadTokens
    cache_write_tokens: shared.CacheWriteTokens
    cache_write_1h_tokens: shared.CacheWrite1hTokens
    output_tokens: shared.OutputTokens


class CostComponentsRow(TableRow, total=False):
    """One row is a cell and phase, by kind of token.

    It counts every call of known usage at that call's own rates, and its dollars add up to
    `cost_usd` exactly.
    """

    cell: shared.Cell
    phase: shared.Phase
    n_attempts: Attempts
    cost_usd: KnownCost
    coverage: Coverage
    uncached_input_usd: Decimal | None
    """The cost of uncached input."""
    cache_read_usd: Decimal | None
    """The cost of cache reads."""
    cache_write_usd: Decimal | None
    """The cost of cache writes for the default lifetime."""
    cache_write_1h_usd: Decimal | None
    """The cost of cache writes for an hour."""
    output_usd: Decimal | None
    """The cost of output."""
    unitemised_usd: Decimal | None
    """Dollars with no priced tokens behind them: an import's total, or a cost that a provider
    stated in place of a call's tokens."""
    uncached_input_cost_share: float | None
    """The share of `cost_usd` that went on uncached input."""
    cache_read_cost_share: float | None
    """The share that went on cache reads."""
    cache_write_cost_share: float | None
    """The share that went on cache writes for the default lifetime."""
    cache_write_1h_cost_share: float | None
    """The share that went on cache writes for an hour."""
    output_cost_share: float | None
    """The share that went on output."""
    uncached_input_tokens: shared.UncachedInputTokens
    cache_read_tokens: shared.CacheReadTokens
    cache_write_tokens: shared.CacheWriteTokens
    cache_write_1h_tokens: shared.CacheWrite1hTokens
    output_tokens: shared.OutputTokens
    input_tokens: int | None
    """The four kinds of input together."""
    cache_share: float | None
    """Cache reads over `input_tokens`. In any API, a prompt of 1,000 tokens with 900 read from
    cache and 50 written to it has a share of 0.9."""
    median_input_tokens: float | None
    """The median input tokens of a graded run."""
    n_input_tokens: int
    """The number of runs behind that median."""
    usage_coverage: float
    """The share of attempts whose usage is wholly known."""


class RepricedCostsRow(TableRow, total=False):
    """One row is a cell at the plan's prices, or under one price table.

    It is built when `accounting.price_tables` is set. A price table that was added or changed after
    the scores is `post hoc`.
    """

    basis: str
    """`recorded`, or the name of the price table."""
    cell: shared.Cell
    cost_usd: KnownCost
    over_recorded: float | None
    """The cost as a multiple of the recorded one, if both have the same coverage."""
    cost_per_solve: CostPerSolve
    cost_per_run: CostPerRun
    coverage: Coverage
    n_attempts: Attempts
    solves: Solves
    cost_per_solve_at_least: PerSolveAtLeast
    cost_per_solve_at_most: PerSolveAtMost
    cost_per_run_at_least: PerRunAtLeast
    cost_per_run_at_most: PerRunAtMost


class CostRatiosRow(TableRow, total=False):
    """One row is a pair of cells from a contrast on score or cost, on one basis of cost."""

    first: shared.First
    second: shared.Second
    n_tasks: int
    """The number of tasks that both cells ran."""
    ratio: float | None
    """The first cell's cost per solve over the second's."""
    ci_low: float | None
    """The lower end of the 95% bootstrap interval, which covers both bounds of the unknown
    calls."""
    ci_high: shared.CiHigh
    first_cost_per_solve: float | None
    """The first cell's known cost per solve, on these tasks."""
    second_cost_per_solve: float | None
    """The second cell's."""
    share_not_finite: float | None
    """The share of resamples that had no finite ratio."""
    basis: Basis
    decomposition: shared.Decomposition
    where: shared.Where
    reason: shared.Reason
    ratio_at_least: float | None
    """The least that the ratio could be, given calls of unknown cost."""
    ratio_at_most: float | None
    """The most that it could be."""


class ReconciliationRow(TableRow, total=False):
    """One row is a cell and a source of usage.

    It compares what the harness reported, and what the provider stated, with what the gateway
    counted.
    """

    cell: shared.Cell
    usage_source: str
    """`gateway`, `import`, or `harness only` for a login, where nothing can be compared."""
    n_attempts: Attempts
    n_reporting: int
    """The number of attempts whose harness gave tokens or dollars."""
    n_compared: int | None
    """The number with tokens from both the harness and the gateway."""
    exact_matches: int | None
    """The number of those in which all five counts agree. `report_matches` in `runs` says which."""
    input_tokens: int | None
    """The input tokens that the gateway counted in the compared attempts."""
    reported_input_tokens: int | None
    """The input tokens that the harness reported for them."""
    uncached_input_difference: int | None
    """Reported less counted tokens of uncached input."""
    cache_read_difference: int | None
    """The same for cache reads."""
    cache_write_difference: int | None
    """The same for cache writes of the default lifetime."""
    cache_write_1h_difference: int | None
    """The same for cache writes of an hour."""
    output_difference: int | None
    """The same for output."""
    n_cost_compared: int | None
    """The number of attempts with both a recorded and a reported cost."""
    cost_usd: Decimal | None
    """Their recorded cost."""
    reported_cost_usd: Decimal | None
    """Their cost by the harness, which uses its own price list."""
    cost_difference_usd: Decimal | None
    """The reported cost less the recorded one."""
    cost_difference_share: float | None
    """That difference over the recorded cost."""
    reason: shared.Reason
    stated_calls: int | None
    """The number of calls whose answers state a cost."""
    stated_usd: Decimal | None
    """What the provider says that those calls cost."""
    priced_usd: Decimal | None
    """What they cost at the plan's prices."""
    stated_difference_share: float | None
    """Stated less priced, over priced. Beyond 1%, the closing lines and the report say so. On
    OpenRouter the usual cause is a back end with a price of its own, which belongs under
    `prices:`."""


class BillingRow(TableRow, total=False):
    """One row is an account and a window of time, with its bill against the recorded calls.

    Calls on a login, and imported runs, are in no window. It is built when `accounting.billing` is
    set.
    """

    account: str
    """The account's name."""
    provider: str
    """The provider whose calls the account pays for."""
    window: str
    """`period` between two readings or on one invoice, `all periods`, or `outside` for the calls
    in none."""
    from_: str
    """The start of the window, as it was written in the config."""
    to: str
    """The end of the window."""
    billed_usd: Decimal | None
    """What the provider billed."""
    calls: int
    """The number of calls that are surely in the window."""
    known_usd: Decimal
    """The known cost of those calls."""
    at_most_usd: Decimal | None
    """The cost of every call that may be in the window, at its worst."""
    residual_usd: Decimal | None
    """Billed less known. It is empty if the two bounds below differ: give the readings a time of
    day."""
    residual_share: float | None
    """The residual over the bill."""
    unknown_calls: int
    """The number of calls of unknown cost, such as cut streams."""
    finding: str
    """`agrees` to the cent, `unknown calls can explain it`, `uncertain calls can explain it`,
    `unexplained`, or `billed less than known`."""
    uncertain_calls: int | None
    """The number of calls that may or may not be on this bill: made in the day or minute of a
    reading, in flight during it, or recorded with no credential's name."""
    uncertain_usd: Decimal | None
    """The known cost of those calls."""
    residual_low_usd: Decimal | None
    """The residual if all of them are on the bill."""
    residual_high_usd: Decimal | None
    """The residual if none is."""
    reason: str | None
    """A doubt about the account, such as a credential that no call names."""


class ResidualsRow(TableRow, total=False):
    """One row is a ratio of costs per solve under one split of billed dollars that no run explains.

    These are scenarios, not estimates. It is built when `analysis.residuals` or
    `accounting.billing` is set.
    """

    first: shared.First
    second: shared.Second
    n_tasks: int
    """The number of tasks that both cells ran."""
    basis: Basis
    unexplained_usd: float
    """The dollars to share out: those declared, or an account's residual over all periods. A
    residual that is a range is tried at both ends."""
    share_to_first: float | None
    """The share of them that is given to the first cell."""
    ratio: float | None
    """The first cell's cost per solve over the second's, after that."""
    reason: shared.Reason
    share_to_second: float | None
    """The share that is given to the second cell."""
    allocation: str
    """`none`, `declared`, `all to first`, `all to second` or `by unknown calls`. In the last,
    the unknown calls of other cells and phases take their share away."""
    account: str
    """The account whose residual this is, unless it was declared."""


class CallsRow(TypedDict, total=False):
    """One row is a model call, those of checks included.

    This file is `results/costs/calls.csv`, and of the closing columns it has only `label`.
    """

    phase: shared.Phase
    task: shared.Task
    cell: shared.Cell
    repeat: shared.Repeat
    attempt: shared.AttemptNumber
    call: int
    """The number of the call within its attempt."""
    dialect: str
    """The API that the call was made in."""
    model: str
    """The model that it is priced as."""
    served_model: str | None
    """The name of the model that answered, as the provider gave it."""
    result: str
    """`served` if it was answered in full. `sent` and `cut` have no complete answer, but may be
    billed. `rejected`, `unreached` and `refused` are not billed."""
    status: int | None
    """The HTTP status of the answer."""
    seconds: float | None
    """How long the call took."""
    tool_calls: int
    """The number of tool calls that the answer asked for."""
    uncached_input_tokens: shared.UncachedInputTokens
    cache_read_tokens: shared.CacheReadTokens
    cache_write_tokens: shared.CacheWriteTokens
    cache_write_1h_tokens: shared.CacheWrite1hTokens
    output_tokens: shared.OutputTokens
    cost_usd: Decimal | None
    """The call's cost at the plan's prices, if it is known."""
    cost_usd_at_most: Decimal
    """The most that it can have cost."""
    label: str
    """The study's provenance labels."""
    started: str
    """When the call was sent, in UTC."""
    credential: str | None
    """The name of the credential that it was sent with."""
    backend: str | None
    """Who served it, where a router says."""
    drifted: bool
    """Whether another model or back end served it, at a price that the plan does not know."""
    refused_model: str | None
    """The model that the agent asked for, if the gateway refused that."""
    part: shared.Part
    stop_reason: str | None
    """Why the answer ended, in the provider's own word."""
    refusal_category: str | None
    """The category of a refusal, if the provider gave one."""
    service_tier: str | None
    """The service tier that the answer names."""
    region: str | None
    """Where the model ran, if the answer says."""
    stated_usd: Decimal | None
    """The cost that the answer itself states, if any."""
