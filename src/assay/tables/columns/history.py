"""Tables of what was planned, checked and changed."""

from decimal import Decimal

from assay.tables.columns import TableRow, shared

Timing = str
"""When it was done: `before runs`, `after runs` or `after scores`."""
GivenReason = str | None
"""The reason that the experimenter gave."""


class AmendmentsRow(TableRow, total=False):
    """One row is an amendment of the frozen plan."""

    entry: shared.Entry
    timing: Timing
    phases_with_runs: str
    """The phases that had runs by then."""
    phases_with_scores: str
    """The phases that had scores by then."""
    reason: GivenReason
    changes: str
    """What changed, up to 20 edits."""


class VoidsRow(TableRow, total=False):
    """One row is an attempt that was voided or regraded."""

    entry: shared.Entry
    action: str
    """`void` or `regrade`."""
    timing: Timing
    phase: shared.Phase
    task: shared.Task
    cell: shared.Cell
    repeat: shared.Repeat
    attempt: shared.AttemptNumber
    outcome: shared.Outcome
    verdict_before: str | None
    """The verdict that was set aside."""
    verdict_now: str | None
    """The verdict that the run has now."""
    reason: GivenReason
    part: shared.Part


class ExecutionRow(TableRow, total=False):
    """One row is something that was planned or done, under one of six topics.

    - `plan`: the first plan's hash against that at the first run, if they differ; that hash against
      the one in force; the freeze; and each amendment.
    - `runs`: for each phase and cell, the planned runs against those that are final, not `infra`,
      and in a finished block. A pool is planned at its most, and a synthesis even if it had nothing
      to read.
    - `head`: the ledger's size and head at each seal, pool lock and close, and as analysed. A
      checkpoint of that size or more covers it.
    - `set aside`: the voids and regrades of each cell.
    - `analysis`: whether the analysis was planned, its convention, and how many contrasts,
      interactions and models are planned and post hoc.
    - `code`: each code pin at registration, against each that ran, graded or analysed.
    """

    topic: str
    """One of the six topics."""
    item: str
    """What the row is about."""
    planned: str | int | None
    """What the plan said, if anything: a hash, a word or a count."""
    actual: str | int | None
    """What was done."""
    as_planned: bool | None
    """Whether the two are equal, where there was a plan to keep."""
    entry: int | None
    """The number (`seq`) of the ledger entry that the row is about, if there is one."""
    timing: str | None
    """When it was done, such as `before runs` or `after scores`."""
    detail: str | None
    """A count of attempts, scores or entries, or the version of Assay."""


class CorrectionsRow(TableRow, total=False):
    """One row is a figure as it was before a change to the data, the plan or the analysis code, and
    as it is now.

    Every rate, difference, interaction, model term and cost is listed, and any interval, p-value,
    count or conclusion that changed. The table is empty if nothing was corrected after scores.
    """

    entry: shared.Entry
    cause: str
    """`amend`, `void`, `regrade` or `analysis code`."""
    table: str
    """The table that holds the figure."""
    about: str
    """The row that holds it."""
    figure: str
    """The column that holds it."""
    original: str | Decimal | None
    """The figure before the change."""
    current: str | Decimal | None
    """The figure now."""
    changed: bool | None
    """Whether the two differ by more than the last digits."""
    source: str
    """Where the original comes from. `recomputed` is what today's code makes of the ledger just
    before the entry, if the study was then sealed and scored, and `assay verify` checks it.
    `shown by PIN at N entries` is what the old code showed, on the author's word. `none kept`
    means that the old code built no table, or its figures were deleted."""


class ChecksRow(TableRow, total=False):
    """One row is a check: a small paid call or run that is not one of the study's runs."""

    entry: shared.Entry
    kind: str
    """`drift`, `canary`, `live`, `outage`, or the kind of a drafting command."""
    cell: shared.Cell
    model: str | None
    """The model that was asked."""
    served_model: str | None
    """The names of the models that answered."""
    backend: str | None
    """Who served the calls, where a router says."""
    result: str
    """`passed`, `failed` or `inconclusive`."""
    cause: shared.Cause
    said_cutoff: str | None
    """The month that the model gave as its own training cutoff."""
    advice: str | None
    """What to do about the result."""
    seconds: float | None
    """How long the check took."""
    cost_usd: Decimal | None
    """The check's cost. It is empty if the cost of any of its calls is unknown."""
    cost_usd_at_most: Decimal
    """The cost with each unknown call at its worst."""
    note: str | None
    """The check's note, or `withheld` in a bundle that leaves it out."""


class ServedModelsRow(TableRow, total=False):
    """One row is a name that answered a cell's calls to one model, in the runs that count.

    It is built when the study has cells of its own.
    """

    cell: shared.Cell
    model: str
    """The model that was asked for."""
    served_model: str
    """The name that the provider answered with."""
    n_attempts: int
    """The number of attempts in which this name answered."""
    calls: int
    """The number of calls that it answered."""
    snapshots: int
    """The number of different snapshots among all the names that answered this cell for this
    model. It should be 1."""


class EligibilityRow(TableRow, total=False):
    """One row is a task, with the signs that a model could have seen it.

    It is built when `contamination` is set, or a task has `published` or `canaries`.
    """

    task: shared.Task
    published: str | None
    """The date on which the task became public."""
    eligibility_date: str
    """The date after which it must have been published. This and the next two columns are empty
    for a task that the rule does not cover."""
    binding_model: str | None
    """The model whose cutoff sets that date."""
    eligible: bool | None
    """Whether the task was published strictly after that date."""
    canary: str | None
    """`not emitted`, `emitted by` some models, or `unknown for` those that were not asked about
    every canary of the task."""
