"""The answer in sentences, from the tables: for the end of a run, and the top of the report."""

import csv
from collections import Counter
from pathlib import Path

from assay.tables.output.text import from_csv_cell, plural

MOST_SENTENCES = 15
REVERSED = {"better": "worse", "worse": "better"}
_MOST_NAMES = 8
_VERBS = {
    ("cost", "better"): "costs less",
    ("cost", "worse"): "costs more",
    ("time", "better"): "is quicker",
    ("time", "worse"): "is slower",
}

Row = dict[str, str]


def read_table(results: Path, name: str) -> list[Row]:
    with (results / f"tables/{name}.csv").open(newline="", encoding="utf-8") as file:
        return [
            {column: from_csv_cell(text) for column, text in row.items()}
            for row in csv.DictReader(file)
        ]


def answer(contrasts: list[Row], rates: list[Row]) -> list[str]:
    """One sentence for each contrast; or, where there are many, who leads and who is level."""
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


def describe_contrast(row: Row) -> str:
    first, second, scope = row["first"], row["second"], _scope(row)
    if row["conclusion"] == "not_estimable":
        return f"{scope}{first} and {second} cannot be compared: {row['reason']}."
    evidence = f"{_tasks(row['n_tasks'])}, adjusted p = {float(row['p_adjusted']):.2g}"
    if row.get("difference_at_least"):
        ends = (_amount(row, float(row[f"difference_at_{end}"]), "+") for end in ("least", "most"))
        evidence += "; calls of unknown cost put it between {} and {}".format(*ends)
    difference = float(row["difference"])
    if row["conclusion"] in ("better", "worse"):
        size = _amount(row, abs(difference))
        verb = _VERBS.get((row["measure"], row["conclusion"]), f"is {row['conclusion']}")
        return f"{scope}{first} {verb} than {second} by {size} ({evidence})."
    seen = _amount(row, difference, sign="+")
    if row["conclusion"] == "equivalent":
        margin = _amount(row, float(row["margin"]))
        seen += f" on {_tasks(row['n_tasks'])}"
        return f"{scope}{first} and {second} are equivalent to within {margin} ({seen})."
    text = f"{scope}{first} against {second} is unresolved ({seen} on {evidence})."
    if row["worse_by_at_most"]:
        worse, better = (
            _amount(row, float(row[f"{way}_by_at_most"])) for way in ("worse", "better")
        )
        text += f" It is worse by at most {worse}, and better by at most {better}."
    if row["more_tasks"]:
        return f"{text} About {_tasks(row['more_tasks'], 'more ')} would settle it."
    if row["margin"] or row["n_tasks"] == "1" or row.get("difference_at_least"):
        return f"{text} No number of tasks can be named that would settle it."
    return f"{text} Only a declared margin could settle it."


def _leader(contrasts: list[Row], rates: list[Row]) -> list[str]:
    first = rates[0]
    alike = [
        row
        for row in rates
        if row["rate"] and all(row[name] == first[name] for name in ("measure", "decomposition"))
    ]
    if not alike:
        return []
    best = max(alike, key=lambda row: float(row["rate"]))
    name = best["cell"]
    groups: dict[str, list[str]] = {"better": [], "worse": [], "level": []}
    for row in contrasts:
        plain = not row["where"] and all(
            row[each] == first[each] for each in ("measure", "decomposition", "convention")
        )
        if plain and name in (row["first"], row["second"]) and row["conclusion"] != "not_estimable":
            flipped = row["second"] == name
            found = REVERSED.get(row["conclusion"], "") if flipped else row["conclusion"]
            groups[found if found in groups else "level"].append(
                row["first" if flipped else "second"]
            )
    order = {row["cell"]: -float(row["rate"]) for row in alike}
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
    closest = f", of which the highest are {', '.join(cells[:_MOST_NAMES])}" * listed
    return f"{len(cells)} other cells{closest}"


def _rate(row: Row) -> str:
    if not row["rate"]:
        return f"{row['cell']} has no graded run."
    rate, low, high = (float(row[name]) for name in ("rate", "ci_low", "ci_high"))
    part = f" of {row['decomposition']}" if row["decomposition"] else ""
    interval = f"95% interval {low:.1%} to {high:.1%}"
    return f"{row['cell']} scores {rate:.1%} on {_tasks(row['n_tasks'])}{part} ({interval})."


def _scope(row: Row) -> str:
    measure = {"cost": "on cost", "time": "on time", "score_b": "after synthesis"}.get(
        row["measure"]
    )
    late = row["analysis"] == "post hoc" and "imported" not in row["label"].split(", ")
    parts = [
        row["name"],
        measure,
        row["decomposition"],
        row["where"],
        row["convention"] * (row["convention"] != "all_graded"),
        "post hoc" * late,
        "not concurrent" * (row["concurrent"] == "no"),
    ]
    return f"[{'; '.join(filter(None, parts))}] " if any(parts) else ""


def _amount(row: Row, size: float, sign: str = "") -> str:
    if row["measure"] == "cost":
        return f"{size:{sign}z#.3g}".rstrip(".") + " dollars a run"
    if row["measure"] == "time":
        return f"{size:{sign}z.1f} seconds a run"
    return f"{100 * size:{sign}z.1f} points"


def _tasks(count: str, more: str = "") -> str:
    return plural(int(count), f"{more}task")
