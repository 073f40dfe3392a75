from datetime import date

import pytest
import yaml
from support.checks import rows

from assay.errors import AssayError
from assay.lifecycle.freezing import freeze
from assay.lifecycle.validation import load_study

PAPER = {
    "anthropic/claude-opus-4-8": {"date": "2026-01", "source": "the system card"},
    "openai/gpt-5.5": "2025-12-01",
    "google/gemini-3.5-flash": "2025-01",
}
UUID = "7c1e94d2-5b0a-4f63-9d87-e2a6c0b3f518"


def cells(*models, **settings):
    return {
        f"c{n}": {"harness": "command", "command": ["true"], "model": model, **settings}
        for n, model in enumerate(models)
    }


def declared(folder):
    return load_study(folder.root).declaration.design.contamination


def test_the_papers_eligibility_date_is_frozen_from_a_file(folder):
    scripted = {
        name: {"harness": "shell-loop", "model": f"scripted/{name}"}
        for name in ("gpt-5.5", "claude-opus-4-8")
    }
    rule = {"buffer_days": 30, "where": {"track": "contest"}}
    folder.make(cells=scripted, contamination={"cutoffs": "cutoffs.yaml", "eligibility": rule})
    folder.write("cutoffs.yaml", yaml.safe_dump(PAPER))
    folder.add_task("new", published="2026-03-03", labels={"track": "contest"})
    frozen = freeze(folder.root, 1).record.plan.design.contamination
    assert frozen.cutoffs["scripted/claude-opus-4-8"].source == "the system card"
    columns = "task", "published", "eligibility_date", "binding_model", "eligible"
    assert rows(folder, "eligibility", *columns) == [
        ("new", "2026-03-03", "2026-03-02", "scripted/claude-opus-4-8", True),
        ("t0", None, None, None, None),
    ]
    folder.write("cutoffs.yaml", yaml.safe_dump(PAPER | {"x/unused": "2026-09"}))
    assert load_study(folder.root).committed
    folder.write("cutoffs.yaml", yaml.safe_dump(PAPER | {"openai/gpt-5.5": "2025-11"}))
    (edit,) = load_study(folder.root).edits
    assert '"2025-12-01" -> "2025-11-30"' in edit


def test_every_offender_stops_the_freeze_and_no_look_alike_inherits_a_cutoff(folder):
    models = cells("google/gemini-3.5-flash-lite", "openrouter/gpt-5.5")
    models["more"] = cells("anthropic/claude-opus-4-8", other_models=["a"], served_as=["b"])["c0"]
    folder.make(cells=models, contamination={"cutoffs": PAPER, "eligibility": {}})
    folder.add_task("on-the-day", published="2026-03-02")
    folder.add_task("after", published="2026-03-03")
    with pytest.raises(AssayError, match=r"config.yaml:\d+: contamination.eligibility") as error:
        freeze(folder.root, 1)
    assert [line.split()[1] for line in str(error.value).splitlines()[1:]] == [
        *("google/gemini-3.5-flash-lite", "openrouter/gpt-5.5", "anthropic/a", "anthropic/b"),
        *("on-the-day", "t0"),
    ]
    assert not (folder.root / "record").exists()


def test_another_model_of_a_cell_can_bind(folder):
    cutoffs = PAPER | {"openai/newer": "2028-02"}
    folder.make(
        cells=cells("openai/gpt-5.5", other_models=["newer"]),
        contamination={"cutoffs": cutoffs, "eligibility": {"buffer_days": 0}},
    ).add_task("t0", published="2028-03-01")
    assert declared(folder).eligibility_date == date(2028, 2, 29)


def test_a_study_that_asks_for_no_eligibility_needs_no_dates(folder):
    folder.make(cells=cells("xai/grok-4.5", "openai/gpt-5.5"), contamination={"cutoffs": PAPER})
    assert list(declared(folder).cutoffs) == ["openai/gpt-5.5"]


@pytest.mark.parametrize(
    ("section", "task", "message"),
    [
        ({"cutoffs": {"a/b": "2026-02-30"}}, {}, "cutoffs.a/b: '2026-02-30' is not a date"),
        ({"cutoffs": {"a/b": {"source": "x"}}}, {}, "'date' is missing"),
        ({"cutoffs": {"b": "2026-01"}}, {}, "provider/name"),
        ({"cutoffs": "nowhere.yaml"}, {}, "there is no file"),
        ({"eligibility": {"where": {"track": "x"}}}, {}, "'track' is not a label"),
        ({}, {"published": "2026-03"}, r"task.yaml:\d: published: '2026-03' is not a date"),
        ({"canaries": [UUID[:20]]}, {}, "canaries.0: a canary needs 32 letters"),
        ({}, {"canaries": f"{UUID}\nmore"}, "canaries.0: a canary is one line"),
        ({}, {"canaries": [f"{UUID} {UUID}"]}, "its end repeats its start"),
    ],
)
def test_a_mistake_names_its_place_and_quotes_no_canary(folder, section, task, message):
    folder.make(contamination=section).add_task("t0", **task)
    with pytest.raises(AssayError, match=message) as error:
        declared(folder)
    assert UUID[:8] not in str(error.value)
