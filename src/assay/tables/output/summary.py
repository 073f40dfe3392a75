"""States a study's answer in sentences, for the end of a run and the top of the report."""

from collections import Counter
from pathlib import Path

from assay.tables.columns.scores import ContrastsRow, RatesRow
from assay.tables.output.reading import known, read_rows
from assay.tables.output.text import plural

MOST_SENTENCES = 15
REVERSED = {"better": "worse", "worse": "better"}
_MOST_NAMES = 8
_VERBS = {
    ("cost", "better"): "costs less",
    ("cost", "worse"): "costs more",
    ("time", "better"): "is quicker",
    ("time", "worse"): "is slower",
}


def answer(results: Path) -> list[str]:
    """Return the answer that the written tables `contrasts` and `rates` give."""
    return summarise(read_rows(results, ContrastsRow), read_rows(results, RatesRow))


def summarise(contrasts: list[ContrastsRow], rates: list[RatesRow]) -> list[str]:
    """Return a sentence for each contrast or, if there are many, say who leads and who is level."""
    if not contrasts:
        return [_rate(row) for row in rates[:MOST_SENTENCES]]
    if len(contrasts) <= MOST_SENTENCES:
        return [describe_contrast(row) for row in contrasts]
    counts = Counter(row["conclusion"].replace("worse", "better") for row in contrasts)
    words = {
        "better": "show a difference",
        "equivalent": "show equivalence",
        "unresolved": "are unresolved",
        "not_estimable": "cannot be estimated",
    }
    tally = ", ".join(f"{counts[name]:,} {text}" for name, text in words.items() if counts[name])
    return [*_leader(contrasts, rates), f"Of {len(contrasts):,} contrasts, {tally}."]


def describe_contrast(row: ContrastsRow) -> str:
    """State one contrast's conclusion, with its size and its evidence."""
    first, second, scope = row["first"], row["second"], _qualifiers(row)
    if row["conclusion"] == "not_estimable":
        return f"{scope}{first} and {second} cannot be compared: {row['reason']}."
    evidence = f"{_tasks(row['n_tasks'])}, adjusted p = {known(row['p_adjusted']):.2g}"
    least, most = row["difference_at_least"], row["difference_at_most"]
    if least is not None:
        ends = _amount(row, least, "+"), _amount(row, known(most), "+")
        evidence += "; calls of unknown cost put it between {} and {}".format(*ends)
    difference = known(row["difference"])
    if row["conclusion"] in ("better", "worse"):
        size = _amount(row, abs(difference))
        verb = _VERBS.get((row["measure"], row["conclusion"]), f"is {row['conclusion']}")
        return f"{scope}{first} {verb} than {second} by {size} ({evidence})."
    seen = _amount(row, difference, sign="+")
    if row["conclusion"] == "equivalent":
        margin = _amount(row, known(row["margin"]))
        seen += f" on {_tasks(row['n_tasks'])}"
        return f"{scope}{first} and {second} are equivalent to within {margin} ({seen})."
    text = f"{scope}{first} against {second} is unresolved ({seen} on {evidence})."
    if row["worse_by_at_most"] is not None:
        worse = _amount(row, row["worse_by_at_most"])
        better = _amount(row, known(row["better_by_at_most"]))
        text += f" It is worse by at most {worse}, and better by at most {better}."
    if row["more_tasks"] is not None:
        return f"{text} About {_tasks(row['more_tasks'], 'more ')} would settle it."
    if row["margin"] is not None or row["n_tasks"] == 1 or least is not None:
        return f"{text} No number of tasks can be named that would settle it."
    return f"{text} Only a declared margin could settle it."


def scope_of(row: ContrastsRow | RatesRow) -> tuple[str, str]:
    """Return a row's measure and decomposition. Only rows that share both can be compared."""
    return row["measure"], row["decomposition"]


def _leader(contrasts: list[ContrastsRow], rates: list[RatesRow]) -> list[str]:
    """Name the cell with the highest rate, and say how the others compare with it."""
    first = rates[0]
    alike = [row for row in rates if row["rate"] is not None and scope_of(row) == scope_of(first)]
    if not alike:
        return []
    best = max(alike, key=lambda row: known(row["rate"]))
    name = best["cell"]
    groups: dict[str, list[str]] = {"better": [], "worse": [], "level": []}
    for row in contrasts:
        plain = (
            not row["where"]
            and scope_of(row) == scope_of(first)
            and row["convention"] == first["convention"]
        )
        if plain and name in (row["first"], row["second"]) and row["conclusion"] != "not_estimable":
            flipped = row["second"] == name
            found = REVERSED.get(row["conclusion"], "") if flipped else row["conclusion"]
            groups[found if found in groups else "level"].append(
                row["first"] if flipped else row["second"]
            )
    order = {row["cell"]: -known(row["rate"]) for row in alike}
    sentences = [f"The highest rate: {_rate(best)}"]
    for group, words in (
        ("level", "cannot be told apart from"),
        ("better", "is better than"),
        ("worse", "is worse, on the tasks that they share, than"),
    ):
        if cells := sorted(groups[group], key=lambda cell: order.get(cell, 0)):
            sentences.append(f"It {words} {_name_cells(cells, listed=group != 'better')}.")
    return sentences


def _name_cells(cells: list[str], *, listed: bool) -> str:
    if len(cells) <= _MOST_NAMES:
        return ", ".join(cells)
    closest = f", of which the highest are {', '.join(cells[:_MOST_NAMES])}" if listed else ""
    return f"{len(cells)} other cells{closest}"


def _rate(row: RatesRow) -> str:
    if row["rate"] is None:
        return f"{row['cell']} has no graded run."
    rate, low, high = row["rate"], known(row["ci_low"]), known(row["ci_high"])
    part = f" of {row['decomposition']}" if row["decomposition"] else ""
    interval = f"95% interval {low:.1%} to {high:.1%}"
    return f"{row['cell']} scores {rate:.1%} on {_tasks(row['n_tasks'])}{part} ({interval})."


def _qualifiers(row: ContrastsRow) -> str:
    """Return a prefix in brackets that says what is unusual about a contrast, if anything is."""
    measure = {"cost": "on cost", "time": "on time", "score_b": "after synthesis"}.get(
        row["measure"]
    )
    late = row["analysis"] == "post hoc" and "imported" not in row["label"].split(", ")
    parts = [
        row["name"],
        measure,
        row["decomposition"],
        row["where"],
        row["convention"] if row["convention"] != "all_graded" else "",
        "post hoc" if late else "",
        "not concurrent" if row["concurrent"] == "no" else "",
    ]
    return f"[{'; '.join(filter(None, parts))}] " if any(parts) else ""


def _amount(row: ContrastsRow, size: float, sign: str = "") -> str:
    if row["measure"] == "cost":
        return f"{size:{sign}z#.3g}".rstrip(".") + " dollars a run"
    if row["measure"] == "time":
        return f"{size:{sign}z.1f} seconds a run"
    return f"{100 * size:{sign}z.1f} points"


def _tasks(count: int, more: str = "") -> str:
    return plural(count, f"{more}task")
