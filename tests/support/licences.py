"""Evidence tasks from the public licence corpus, whose tags are choosealicense.com's."""

import json

from assay.tasks.evidence.gold import GoldEntry
from assay.tasks.evidence.synthetic import split_reading, write_task
from support.data import public


def licence_task(folder, *criteria, packets=3, **settings):
    """Writes a task for tags such as `conditions/same-license`, and returns a perfect answer."""
    source = public("licence-corpus")
    aliases = json.loads((source / "aliases.json").read_bytes())
    documents = {path.name: path.read_bytes().decode() for path in sorted(source.glob("docs/*"))}
    rows = map(json.loads, (source / "gold.jsonl").read_bytes().splitlines())
    gold = [
        GoldEntry(
            row["entity"], row["criterion"], row["evidence_docs"], aliases.get(row["entity"], ())
        )
        for row in rows
        if row["criterion"] in criteria
    ]
    prompt = f"Find every licence with these terms: {', '.join(criteria)}. Give its SPDX id."
    plans = {"D1": split_reading(list(documents), packets)}
    write_task(folder, prompt, documents, gold, plans, **settings)
    return [
        {
            "entity": entry.entity,
            "document": entry.documents[0],
            "excerpt": documents[entry.documents[0]].splitlines()[0],
            "criterion": entry.criterion,
        }
        for entry in gold
    ]
