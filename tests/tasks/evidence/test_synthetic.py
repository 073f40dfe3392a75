import re

import yaml

from assay.tasks.evidence.answers import AnswerRecord
from assay.tasks.evidence.corpus import Corpus
from assay.tasks.evidence.gold import read_gold
from assay.tasks.evidence.metric import score
from assay.tasks.evidence.qualification import qualify
from assay.tasks.evidence.synthetic import write_suite

NAME = re.compile(r"\b[A-Z]{2}\d{3}\b|\w+-\d\.0(?:\.1|\+|-lite)?")


def test_suite_has_the_papers_shape_and_rewards_careful_reading(tmp_path):
    write_suite(tmp_path)
    tasks = sorted(tmp_path.iterdir())
    settings = [yaml.safe_load((task / "task.yaml").read_bytes()) for task in tasks]
    plans = [plan for each in settings for plan in each["decompositions"].values()]
    assert (len(tasks), len(plans), sum(len(plan["packets"]) for plan in plans)) == (12, 14, 69)
    for task in tasks:
        gold = read_gold((task / "gold.json").read_bytes(), "gold.json")
        corpus = Corpus(task / "corpus", "corpus")
        qualify(gold, corpus, (task / "prompt.md").read_text())
        hasty = [
            AnswerRecord(NAME.search(line)[0], document, line)
            for document, text in corpus.items()
            for line in text.splitlines()
            if re.search("approv", line, re.IGNORECASE)
        ]
        careful = [each for each in hasty if not re.search("failed|withdrawn|hopes", each.excerpt)]
        assert score(gold, corpus, careful).f1 == 1
        assert score(gold, corpus, hasty).f1 < 0.7


def test_seed_fixes_the_suite(tmp_path):
    def written(name, seed):
        write_suite(tmp_path / name, seed=seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert written("a", 0) == written("b", 0) != written("c", 1)
