"""Time to read and score 100,000 records over a synthetic 100 MB corpus. The limit is 10 s.

uv run python benchmarks/evidence_speed.py
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from assay.tasks.evidence.answers import AnswerRecord
from assay.tasks.evidence.corpus import Corpus
from assay.tasks.evidence.gold import Gold, GoldEntry
from assay.tasks.evidence.pooling import pool, read_packet, score_pool

RECORDS = 100_000
PASSAGE_BYTES = 1_000
LIMIT_SECONDS = 10


def passages() -> list[str]:
    """Words with Zipf's frequencies, so that phrases recur, and an entity amid each passage."""
    draw = random.Random(0)
    letters = "etaoinshrdlucm"
    words = ["".join(draw.choices(letters, k=draw.randint(2, 9))) for _ in range(20_000)]
    weights = 1 / np.arange(1, len(words) + 1)
    generator = np.random.default_rng(0)
    made = []
    for _ in range(RECORDS // 1000):
        chosen = generator.choice(len(words), (1000, 250), p=weights / weights.sum())
        for row in chosen.tolist():
            text = " ".join([words[index] for index in row])
            made.append(f"{text[:500]} Item{len(made)} {text[500:]}"[: PASSAGE_BYTES - 1] + "\n")
    return made


def measure(folder: Path, texts: list[str], documents: int, hits: bool) -> float:
    draw, each = random.Random(1), RECORDS // documents
    entries, records = [], []
    for number, text in enumerate(texts):
        entity, document = f"Item{number}", f"{number // each}.txt"
        excerpt = text[500 - draw.randint(0, 150) : 511 + draw.randint(0, 150)]
        entries.append(GoldEntry(entity, "listed", (document,)))
        # A miss that is wrong only in its last character is the slowest to rule out.
        records.append(AnswerRecord(entity, document, excerpt if hits else excerpt + "!"))
    gold, output = Gold(entries), msgspec.json.encode(records)
    wall, cpu = time.perf_counter(), time.process_time()
    pooled = pool([read_packet("1", "completed", output)])
    result = score_pool(gold, Corpus(folder, "corpus"), pooled)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    assert len(pooled.records) == RECORDS and result.f1 == hits, result.f1
    kind = "hits" if hits else "misses"
    print(f"{documents:>6,} documents, {kind:<6}  {cpu:5.1f} s CPU  {wall:5.1f} s wall", flush=True)
    return cpu


if __name__ == "__main__":
    texts, seconds = passages(), []
    for documents in 2, 1_000, 20_000:
        each = RECORDS // documents
        with tempfile.TemporaryDirectory() as scratch:
            for number in range(documents):
                text = "".join(texts[number * each : (number + 1) * each])
                Path(scratch, f"{number}.txt").write_text(text)
            seconds += [measure(Path(scratch), texts, documents, hits) for hits in (True, False)]
    sys.exit(max(seconds) >= LIMIT_SECONDS)
