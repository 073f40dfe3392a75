import json

import pytest
import yaml
from support import evidence
from support.checks import saying
from support.evidence import CRITERION, finish, table, writes
from support.provider import KEY, USAGE_USD
from support.study import shell_cell

from assay.errors import AssayError
from assay.lifecycle.decomposing import decompose
from assay.lifecycle.freezing import freeze

PLAN = {"packets": ["Trees A to B.", "Trees C to Z."], "synthesis": "Merge them."}
TASK = "# Mine.\nkind: evidence\n"


@pytest.fixture
def study(folder, bubblewrap, provider, monkeypatch):
    monkeypatch.setenv("FAKE_KEY", KEY)
    settings = provider.settings("anthropic") | {"planner": {"model": "fake/m"}}
    evidence.make(folder, bubblewrap, {"a": shell_cell(writes([]))}, None, **settings)
    folder.write("tasks/t0/task.yaml", TASK)
    return folder


def test_the_planner_sees_only_the_prompt_and_is_paid_once(study, provider):
    provider.will(saying(f"I {{think}} so:\n```json\n{json.dumps(PLAN)}\n```"))
    with pytest.raises(AssayError, match="assay freeze"):
        decompose(study.root, (), "D1", 2)
    freeze(study.root, 1)
    with pytest.raises(AssayError, match="have no decomposition"):
        finish(study)
    for _ in range(2):
        study.write("tasks/t0/task.yaml", TASK)
        assert "Drafted D1 for 1 task(s)" in study.assay("decompose", "--packets", "2")
    (request,) = provider.requests
    asked = json.dumps(request.body)
    assert "Find the hardy trees." in asked and "tools" not in request.body
    assert "Alder" not in asked and CRITERION not in asked
    written = (study.root / "tasks/t0/task.yaml").read_text()
    assert written.startswith(TASK) and yaml.safe_load(written)["decompositions"] == {"D1": PLAN}
    freeze(study.root, 1)
    record = finish(study)
    assert table(record, "completion", "cell", "completed") == [("a", 2)]
    assert table(record, "costs", "cost_usd", cell="planner") == [(USAGE_USD,)]


def test_an_answer_that_is_no_plan_changes_no_task(study, provider):
    provider.will(saying('{"packets": []}'))
    freeze(study.root, 1)
    assert "no usable plan for t0" in study.assay("decompose", "--packets", "2", fails=True)
    assert (study.root / "tasks/t0/task.yaml").read_text() == TASK
