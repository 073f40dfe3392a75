"""Tables of rates, and of the differences between cells."""

from typing import TypedDict

from assay.tables.columns import TableRow, shared

RatedTasks = int
"""The number of tasks that have a score."""
Rate = float | None
"""The mean score. Each task weighs the same, whatever its repeats."""
CountedRuns = int
"""The number of runs that count under the convention."""
DroppedRuns = int
"""The number of planned runs that do not count."""
DroppedTasks = int
"""The number of planned tasks with no run that counts."""
AdjustedP = float | None
"""The p-value, adjusted within `family`."""
Family = str | None
"""The family of tests that are adjusted together. Planned and post hoc tests are adjusted apart."""
Adjustment = str
"""`holm`, or `bh` for Benjamini and Hochberg's method."""
FamilySize = int | None
"""The number of tests in the family, those that are not estimable included."""
PMethod = str
"""How the p-value was computed."""
TestConclusion = str
"""`differs` if `p_adjusted` is at most 0.05, or else `unresolved` or `not_estimable`."""


class RatesRow(TableRow, total=False):
    """One row is a cell in the primary phase, under the declared convention.

    An evidence study has a row for each measure and decomposition, over the tasks that have it.
    """

    cell: shared.Cell
    n_tasks: RatedTasks
    rate: Rate
    ci_low: shared.CiLow
    ci_high: shared.CiHigh
    n_runs: CountedRuns
    dropped_runs: DroppedRuns
    dropped_tasks: DroppedTasks
    rate_if_dropped_fail: float | None
    """The rate, had every dropped run failed."""
    rate_if_dropped_pass: float | None
    """The rate, had every dropped run passed."""
    n_configs: int | None
    """The number of different configurations that the cell's counted runs had."""
    measure: shared.Measure
    decomposition: shared.Decomposition
    convention: shared.Convention
    voided_runs: int
    """The number of the cell's attempts that were voided."""


class ConventionsRow(TableRow, total=False):
    """One row is a cell and phase, under one of the three verdict conventions."""

    cell: shared.Cell
    phase: shared.Phase
    convention: shared.Convention
    n_tasks: RatedTasks
    rate: Rate
    ci_low: shared.CiLow
    ci_high: shared.CiHigh
    n_runs: CountedRuns
    dropped_runs: DroppedRuns
    dropped_tasks: DroppedTasks
    measure: shared.Measure
    decomposition: shared.Decomposition


class PanelsRow(TableRow, total=False):
    """One row is a cell's rate on the tasks that have one value of a label.

    It is built when tasks have labels, for each label with at most 50 values. It only describes:
    `interactions` tests.
    """

    by: str
    """The label."""
    value: str
    """The label's value."""
    cell: shared.Cell
    n_tasks: RatedTasks
    rate: Rate
    ci_low: shared.CiLow
    ci_high: shared.CiHigh
    decomposition: shared.Decomposition


class PassAtKRow(TableRow, total=False):
    """One row is a cell whose scores are pass or fail, and a number of runs k."""

    cell: shared.Cell
    k: int
    """The number of runs: each from 1 to 10, and all of the repeats."""
    n_tasks: int
    """The number of tasks with at least k runs that count."""
    pass_at_k: float
    """pass@k, the chance that any of k runs passes."""
    ci_low: shared.CiLow
    ci_high: shared.CiHigh
    pass_hat_k: float
    """pass^k, the chance that all of k runs pass."""
    pass_at_k_planned: float
    """pass@k under the convention `planned`."""
    dropped_tasks: int
    """The number of tasks left out for having fewer than k runs."""
    decomposition: shared.Decomposition


class _Pair(TypedDict, total=False):
    """The first columns of `contrasts` and `attenuation`."""

    first: shared.First
    second: shared.Second
    n_tasks: shared.PairedTasks


class _Difference(TypedDict, total=False):
    """The estimate in `contrasts`."""

    difference: float | None
    """The mean over tasks of the first cell less the second. On `cost` it is of the known costs,
    where a task's cost is that of all its attempts over its graded runs."""


class _Attenuation(TypedDict, total=False):
    """The estimates in `attenuation`."""

    difference_a: float | None
    """The gap between the cells in Output A, over the runs that have both outputs."""
    difference_b: float | None
    """The gap between them in Output B, over the same runs."""
    attenuation: float | None
    """The gap in B less the gap in A."""


class _Inference(TableRow, total=False):
    """The intervals, tests and conclusion of a paired difference."""

    ci_low: float | None
    """The lower end of the 95% t interval, or of the guarded one if nothing varies. It is not
    adjusted for the family."""
    ci_high: shared.CiHigh
    p: float | None
    """The p-value of the two-sided sign-flip test."""
    p_adjusted: AdjustedP
    conclusion: str
    """`better` or `worse` if `p_adjusted` is at most 0.05, where less cost and less time are
    better. Otherwise it is `equivalent` if `p_equivalent_adjusted` is at most 0.05, or else
    `unresolved`. It is `not_estimable` if there is no test, as when a run's cost has no bound."""
    worse_by_at_most: float | None
    """If unresolved, the most by which the first cell could be worse. The bound holds for the
    whole family at once."""
    better_by_at_most: float | None
    """If unresolved, the most by which it could be better."""
    more_tasks: int | None
    """If unresolved, about how many more tasks would settle it, were the truth what was seen."""
    first_mean: float | None
    """The first cell's mean over these tasks."""
    second_mean: float | None
    """The second cell's mean over these tasks."""
    dropped_tasks: shared.DroppedPairs
    ci_method: str | None
    """The method of `ci_low` and `ci_high`."""
    guarded_low: float | None
    """The lower end of the guarded 95% interval, the one to trust below 30 tasks."""
    guarded_high: float | None
    """Its upper end."""
    bootstrap_low: float | None
    """The lower end of the 95% bootstrap interval."""
    bootstrap_high: float | None
    """Its upper end."""
    normal_low: float | None
    """The lower end of the 95% normal interval."""
    normal_high: float | None
    """Its upper end."""
    sign_flip_low: float | None
    """The lower end of the 95% interval that inverts the test, given up to 16 tasks."""
    sign_flip_high: float | None
    """Its upper end."""
    margin: float | None
    """The declared margin of equivalence. Without one, equivalence is not tested."""
    ci90_low: float | None
    """The lower end of the 90% interval that goes with the test of equivalence."""
    ci90_high: float | None
    """Its upper end."""
    p_equivalent: float | None
    """The p-value of the test that the difference is within the margin."""
    p_equivalent_adjusted: float | None
    """That p-value, adjusted within `family`."""
    concurrent: str
    """`yes` if both cells ran in the same blocks. It is `no` if one was added or imported later,
    ran in other phases or had runs voided, and `unknown` between imports."""
    name: shared.Name
    measure: shared.Measure
    decomposition: shared.Decomposition
    where: shared.Where
    convention: shared.Convention
    family: Family
    adjustment: Adjustment
    family_size: FamilySize
    p_method: PMethod
    reason: shared.Reason
    difference_at_least: float | None
    """On `cost`, the least that the difference could be, given calls of unknown cost. The test
    and the intervals must hold at both bounds."""
    difference_at_most: float | None
    """The most that it could be."""


class ContrastsRow(_Pair, _Difference, _Inference, total=False):
    """One row is a contrast: two cells, compared task by task.

    An evidence study has a row for each measure and decomposition.
    """


class AttenuationRow(_Pair, _Attenuation, _Inference, total=False):
    """One row is a pair of cells and a decomposition, with how far synthesis moves the gap between
    them.

    Its intervals and tests are those of `contrasts`, applied to `attenuation`. It is built for an
    evidence study, imported or not.
    """


class InteractionsRow(TableRow, total=False):
    """One row is a declared interaction, which tests whether the difference between two cells
    depends on a task label.

    It is built when one is declared.
    """

    first: shared.First
    second: shared.Second
    by: str
    """The label."""
    value: str
    """The value of the label that marks a task as inside."""
    n_inside: int
    """The number of tasks with that value."""
    n_outside: int
    """The number of tasks with another value."""
    difference_inside: float | None
    """The mean difference between the cells, on the tasks inside."""
    difference_outside: float | None
    """The mean difference on the tasks outside."""
    interaction: float | None
    """The difference inside less the difference outside."""
    ci_low: shared.CiLow
    ci_high: shared.CiHigh
    p: float | None
    """The p-value of the label shuffle."""
    p_adjusted: AdjustedP
    conclusion: TestConclusion
    p_stratified_sign_flip: float | None
    """The p-value of the stratified sign-flip test, which is not adjusted."""
    dropped_tasks: int | None
    """The number of planned tasks that lack the label, or a value in both cells."""
    name: shared.Name
    measure: shared.Measure
    decomposition: shared.Decomposition
    where: shared.Where
    convention: shared.Convention
    family: Family
    adjustment: Adjustment
    family_size: FamilySize
    p_method: PMethod
    reason: shared.Reason


class ModelsRow(TableRow, total=False):
    """One row is a term of a declared logistic model, fitted by GEE.

    It is built when one is declared. Only a term that is declared as a test has a family.
    """

    name: shared.Name
    term: str
    """The term, or the intercept."""
    log_odds: float | None
    """The term's coefficient, as a log odds ratio."""
    standard_error: float | None
    """Its sandwich standard error."""
    p: float | None
    """The p-value of the Wald test."""
    p_adjusted: AdjustedP
    conclusion: TestConclusion
    correlation: float | None
    """The estimated correlation between the runs of one task."""
    n_tasks: int | None
    """The number of tasks in the fit."""
    n_runs: int | None
    """The number of runs in the fit."""
    convention: shared.Convention
    family: Family
    adjustment: Adjustment
    family_size: FamilySize
    p_method: PMethod
    reason: shared.Reason


class FamiliesRow(TableRow, total=False):
    """One row is a test of any kind, listed beside the others of its family.

    It is built when families, interactions or models are declared.
    """

    family: Family
    test: str
    """The contrast, interaction or model term that is tested."""
    p: float | None
    """The p-value before adjustment."""
    p_adjusted: AdjustedP
    adjustment: Adjustment
    family_size: FamilySize
    name: shared.Name
    measure: shared.Measure
    decomposition: shared.Decomposition
    where: shared.Where
    convention: shared.Convention
    reason: shared.Reason


class McnemarRow(TableRow, total=False):
    """One row is a contrast whose scores are pass or fail. Its p-values are not adjusted."""

    first: shared.First
    second: shared.Second
    n_tasks: int | None
    """The number of tasks with a pair of runs."""
    n_pairs: int | None
    """The number of pairs of runs, matched by task and repeat."""
    first_only: int | None
    """The number of pairs in which only the first cell passed."""
    second_only: int | None
    """The number of pairs in which only the second cell passed."""
    p: float | None
    """The p-value of McNemar's exact test, which ignores that repeats share a task."""
    p_asymptotic: float | None
    """The p-value of the asymptotic form of that test."""
    durkalski_chi2: float | None
    """Durkalski's statistic, which takes the task as the unit."""
    durkalski_p: float | None
    """Its p-value."""
    name: shared.Name
    measure: shared.Measure
    decomposition: shared.Decomposition
    where: shared.Where
    convention: shared.Convention
    reason: shared.Reason


class PairedPassAtKRow(TableRow, total=False):
    """One row is a contrast whose scores are pass or fail, and a number of runs k."""

    first: shared.First
    second: shared.Second
    k: int
    """The number of runs, from 2."""
    n_tasks: int
    """The number of tasks with k runs in both cells."""
    first_pass_at_k: float | None
    """The first cell's pass@k on those tasks."""
    second_pass_at_k: float | None
    """The second cell's."""
    first_pass_hat_k: float | None
    """The first cell's pass^k on those tasks."""
    second_pass_hat_k: float | None
    """The second cell's."""
    first_pass_at_k_planned: float | None
    """The first cell's pass@k under the convention `planned`."""
    second_pass_at_k_planned: float | None
    """The second cell's."""
    name: shared.Name
    measure: shared.Measure
    decomposition: shared.Decomposition
    where: shared.Where
    convention: shared.Convention


class VarianceRow(TableRow, total=False):
    """One row is a contrast, with the variance of its differences split between runs and tasks.

    It needs repeats.
    """

    first: shared.First
    second: shared.Second
    n_tasks: int | None
    """The number of tasks with repeats in both cells."""
    total_variance: float | None
    """The variance of the tasks' differences."""
    run_variance: float | None
    """The part that comes from variation between the runs of a task."""
    task_variance: float | None
    """The rest, which comes from tasks. It can be negative."""
    run_share: float | None
    """`run_variance` over `total_variance`."""
    name: shared.Name
    measure: shared.Measure
    decomposition: shared.Decomposition
    where: shared.Where
    convention: shared.Convention
    reason: shared.Reason


class PowerRow(TableRow, total=False):
    """One row is a contrast, with what a next study could detect at the spread that this one saw.

    It is not observed power.
    """

    first: shared.First
    second: shared.Second
    n_tasks: shared.PairedTasks
    deviation: float | None
    """The standard deviation of the tasks' differences."""
    detectable_effect: float | None
    """The least difference that this many tasks detect, at 80% power and a level of 0.05."""
    detectable_effect_normal: float | None
    """The same by the normal approximation."""
    detectable_in_family: float | None
    """The same at 0.05 over the size of the family."""
    detectable_with_twice_the_tasks: float | None
    """The same within the family, with twice as many tasks."""
    name: shared.Name
    measure: shared.Measure
    decomposition: shared.Decomposition
    where: shared.Where
    convention: shared.Convention
    reason: shared.Reason


class ScreeningRow(TableRow, total=False):
    """One row is a declared screening, with how far its two cells agreed.

    A cell passes a task if it passed every graded run of it. It is built when `analysis.screening`
    is set.
    """

    first: shared.First
    second: shared.Second
    phase: shared.Phase
    n_tasks: int | None
    """The number of tasks graded in both cells."""
    both_pass: int | None
    """The number that both cells passed."""
    both_fail: int | None
    """The number that both cells failed."""
    discordant: int | None
    """The number that exactly one cell passed."""
    agreement: float | None
    """The share of tasks on which the cells agree."""
    kappa: float | None
    """Cohen's kappa. It is empty if every verdict is the same."""
    first_rate: float | None
    """The share of tasks that the first cell passed."""
    second_rate: float | None
    """The share of tasks that the second cell passed."""
    dropped_tasks: int | None
    """The number of tasks graded in only one of the cells."""
    reason: shared.Reason


class ReweightedRow(TableRow, total=False):
    """One row is a contrast on a screened pool, weighted back to the whole suite.

    It is built when `analysis.screening` is set.
    """

    first: shared.First
    second: shared.Second
    n_tasks: int
    """The number of the pool's tasks that were screened and have a value in both cells."""
    n_suite: int
    """The number of screened tasks in the suite."""
    pool_difference: float | None
    """The mean difference on the pool."""
    difference: float | None
    """The difference with each stratum of the screening weighted as in the suite."""
    suite_error: float | None
    """Its standard error, as an estimate for this suite."""
    suite_low: float | None
    """The lower end of the 95% interval for this suite."""
    suite_high: float | None
    """Its upper end."""
    population_error: float | None
    """The standard error, as an estimate for similar tasks."""
    population_low: float | None
    """The lower end of the 95% interval for similar tasks."""
    population_high: float | None
    """Its upper end."""
    dropped_tasks: int
    """The number of planned tasks that were not screened, or lack a value in both cells."""
    name: shared.Name
    measure: shared.Measure
    decomposition: shared.Decomposition
    where: shared.Where
    convention: shared.Convention
    reason: shared.Reason
