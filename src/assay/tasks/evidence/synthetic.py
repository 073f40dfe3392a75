"""Writes a synthetic suite in the fixed-plan paper's shape: 12 tasks, 14 plans, 69 packets."""

import json
import random
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec
import yaml

from assay.tasks.evidence.corpus import Documents
from assay.tasks.evidence.gold import GoldEntry
from assay.tasks.evidence.prompts import MERGE

_SUBJECTS = (
    ("pump", "salt water"),
    ("lamp", "deep frost"),
    ("valve", "live steam"),
    ("cable", "direct burial"),
    ("glue", "wet timber"),
    ("kiln", "indoor firing"),
    ("buoy", "pack ice"),
    ("crane", "high wind"),
    ("filter", "volcanic ash"),
    ("battery", "air freight"),
    ("paint", "bare zinc"),
    ("winch", "mine shafts"),
)
_STARTS = ("Bral", "Cind", "Dov", "Fesk", "Glim", "Hask", "Jov", "Kelv", "Morv", "Quil", "Tarn")
_ENDS = ("adex", "eron", "ivex", "olux", "umar")
_NEAR_MISSES = ("{}.1", "{}+", "Ultra{}", "{}-lite")
_APPROVALS = (
    "{name} passed its trial, and is approved for {use}.",
    "After a second trial, {name} is now approved for {use}.",
    "Approval for {use} was granted to {name} without conditions.",
)
_REFUSALS = (
    "{name} failed its trial, and is not approved for {use}.",
    "{name} was once approved for {use}, but that approval is withdrawn.",
    "The maker of {name} hopes to see it approved for {use}; no trial has been held.",
)
_BULLETINS = 10
_BANNER = "Synthetic text: every product and finding here is invented."


def write_task(
    folder: Path,
    prompt: str,
    documents: Documents,
    gold: Iterable[GoldEntry],
    packets: Mapping[str, Sequence[str]],
    **settings: object,
) -> None:
    """Write one evidence task's folder. `packets` has each decomposition's prompts."""
    (folder / "corpus").mkdir(parents=True)
    plans = {name: {"packets": list(each), "synthesis": MERGE} for name, each in packets.items()}
    files = {
        "prompt.md": f"{prompt}\n",
        "gold.json": json.dumps(msgspec.to_builtins(list(gold)), indent=1) + "\n",
        "task.yaml": yaml.safe_dump(
            {"kind": "evidence", **settings, "decompositions": plans}, sort_keys=False
        ),
        **{f"corpus/{name}": text for name, text in documents.items()},
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())


def split_reading(documents: Sequence[str], packets: int) -> list[str]:
    """Return prompts that deal the documents out to this many packets."""
    return [
        f"Report only on these documents: {', '.join(documents[first::packets])}."
        for first in range(packets)
    ]


def write_suite(folder: Path, environment: str = "python", seed: int = 0) -> None:
    """Write twelve tasks. Each has a D1 of 5 packets, and two also have a D2, of 5 and of 4."""
    for number, (thing, use) in enumerate(_SUBJECTS):
        documents, gold = _invent(random.Random(f"{seed} {thing}"), thing, use)
        bulletins = [name for name in documents if name.startswith("bulletin")]
        packets = {"D1": split_reading(bulletins, 5)}
        if number < 2:
            packets["D2"] = split_reading(bulletins[::-1], 4) if number else _by_initial()
        prompt = (
            f"This is a synthetic task about invented products. Find every {thing} that a bulletin "
            f"shows to be approved for {use} today, and cite that bulletin. Similar names are "
            "different products. catalogue.txt gives each product's code, which also names it."
        )
        settings = {"environment": environment, "labels": {"data": "synthetic"}}
        write_task(folder / f"{thing}-approvals", prompt, documents, gold, packets, **settings)


def _by_initial() -> list[str]:
    spans = ("A to C", "D to F", "G to J", "K to P", "Q to Z")
    return [f"Report only on products whose names start with {span}." for span in spans]


def _invent(draw: random.Random, thing: str, use: str) -> tuple[dict[str, str], list[GoldEntry]]:
    stems = draw.sample([start + end for start in _STARTS for end in _ENDS], 16)
    names = [f"{stem}-{draw.randint(2, 9)}.0" for stem in stems]
    approved = names[: draw.randint(7, 10)]
    names += [form.format(name) for form, name in zip(_NEAR_MISSES, approved, strict=False)]
    serials = draw.sample(range(100, 1000), len(names))
    codes = {name: f"{thing[:2].upper()}{n}" for name, n in zip(names, serials, strict=True)}
    findings: dict[str, list[str]] = {f"bulletin-{n + 1:02}.txt": [] for n in range(_BULLETINS)}
    gold = []
    for number, name in enumerate(names):
        home = list(findings)[number % _BULLETINS]
        cited = sorted({home, draw.choice(list(findings))} if number % 4 == 0 else {home})
        form = draw.choice(_APPROVALS if name in approved else _REFUSALS)
        for document in cited:
            called = codes[name] if draw.random() < 0.3 else name
            findings[document].append(form.format(name=called, use=use))
        if name in approved:
            gold.append(GoldEntry(name, f"approved for {use}", tuple(cited), (codes[name],)))
    pages = {name: draw.sample(lines, len(lines)) for name, lines in findings.items()}
    pages["catalogue.txt"] = [f"{name} is the {thing} {codes[name]}." for name in sorted(names)]
    return {name: "\n\n".join([_BANNER, *lines]) + "\n" for name, lines in pages.items()}, gold
