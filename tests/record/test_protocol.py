"""Each edit here passes replay: only the plan shows that it is a breach."""

import pytest
from support.rechained import STORED, Rechained

from assay.costs.calls import price_calls
from assay.errors import AssayError
from assay.record.audit import audit
from assay.study.pins import current_pins


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir()))
def test_an_honest_record_passes_and_only_its_imports_go_unchecked(name, tmp_path):
    record = Rechained(name, tmp_path).open()
    unchecked = audit(record, pricer=price_calls)
    assert len(unchecked) == bool(record.plan.design.imports)
    assert all("Imported runs" in sentence for sentence in unchecked)


def seal_early(forged):
    """After the first block of screening."""
    del forged.entries[6:]
    forged.entries.append({**forged.entries[0], "type": "seal", "files": []})
    forged.entries[-1]["body"] = {"phase": "screening", "attempts": 2}


def pick_the_other_task(forged):
    del forged.entries[16:]
    forged.body("pool")["tasks"] = ["t1"]


def lock_before_the_last_verdict(forged):
    del forged.entries[16:], forged.entries[14]


def change_the_model(forged):
    def change(plan):
        plan["design"]["cells"]["scripted"]["model"] = "scripted/right"

    forged.edit_blob(forged.entry("amend")["files"][0], change)


def change_the_prompt(forged):
    def change(plan):
        plan["design"]["tasks"]["t0"]["files"]["prompt.md"] = "0" * 64

    forged.edit_blob(forged.entry("amend")["files"][0], change)


def change_the_lock(forged):
    forged.edit_blob(forged.entry("pool")["files"][0], lambda lock: lock["screened"].clear())


def lose_the_patch(forged):
    finish = forged.entry("finish")
    finish["files"] = [blob for blob in finish["files"] if blob["kind"] != "patch"]


BREACHES = [
    ("v1", lambda f: f.body("freeze").update(max_retries=9), "line 1 .* has 2 retries"),
    ("v1", lambda f: f.body("freeze").update(study="other"), "of the same study"),
    ("v1", lambda f: f.body("rekey").update(key="assay/s/0+0+0"), "named for the study"),
    ("v1", lambda f: f.body("start")["key"].update(repeat=2), "line 4 .* only a planned key"),
    ("v1", lambda f: f.body("start", 2).update(config_hash="0"), "plan's config hash"),
    ("v1", lambda f: f.body("finish")["spend"].update(cost_usd="-1"), "a charge covers"),
    ("v1", lambda f: f.body("grade").update(criteria="0"), "the plan's criteria"),
    ("v1", lambda f: f.body("grade", 2).update(score=1.0), "1 for a pass"),
    ("v1", lambda f: f.entry("close").update(type="recovery"), "no planned key unfinished"),
    ("v1", lose_the_patch, "no patch is an apply_error"),
    ("v1", change_the_model, "keeps its harness and model"),
    ("v1", change_the_prompt, "keeps its source and prompt"),
    ("v1-phases", seal_early, "no planned key unfinished"),
    ("v1-phases", pick_the_other_task, "what its rule gives"),
    ("v1-phases", change_the_lock, "agrees with its lock"),
    ("v1-phases", lock_before_the_last_verdict, "waits for every verdict"),
    ("v1-phases", lambda f: f.entry("pool").update(type="recovery"), "only a planned key"),
    ("v1-evidence", lambda f: f.body("score").update(criteria="0"), "cites its gold"),
    ("v1-evidence", lambda f: f.body("score").update(starts=[2]), "all its runs"),
    ("v1-evidence", lambda f: f.body("score").update(f1_a=1.5), "from 0 to 1"),
    ("v1-evidence", lambda f: f.body("score")["output"].update(part="D2"), "of an output"),
]


@pytest.mark.parametrize(("name", "edit", "rule"), BREACHES, ids=[each[2] for each in BREACHES])
def test_a_breach_is_refused_by_its_line_and_rule(name, edit, rule, tmp_path):
    edit(forged := Rechained(name, tmp_path))
    record = forged.open()
    with pytest.raises(AssayError, match=rule):
        audit(record)


def test_a_plan_that_does_not_hold_together_is_one_error(tmp_path):
    forged = Rechained("v1", tmp_path)
    forged.edit_blob(forged.entry("amend")["files"][0], lambda plan: plan["tests"].clear())
    with pytest.raises(AssayError, match="does not hold together"):
        audit(forged.open())


def test_a_redacted_plan_still_holds_a_cell_to_one_config_hash(tmp_path):
    forged = Rechained("v1", tmp_path)
    for index in range(4):
        forged.body("start", index)["config_hash"] = "unknowable"
    assert "private settings are withheld" in audit(forged.open(), redacted=True)[0]
    forged.body("start", 3)["config_hash"] = "another"
    with pytest.raises(AssayError, match="config hash"):
        audit(forged.open(), redacted=True)


def test_a_spend_that_its_calls_do_not_give_is_a_breach_under_the_same_code(tmp_path):
    forged = Rechained("v1", tmp_path)
    forged.body("finish")["spend"]["cost_usd"] = "0.01"
    assert "spend of 4 attempt(s) was not checked" in audit(forged.open())[0]
    assert "calls of 1 attempt(s), which another" in audit(forged.open(), pricer=price_calls)[0]
    forged.body("leg")["code"]["execution"] = current_pins().execution
    with pytest.raises(AssayError, match="the price of its calls"):
        audit(forged.open(), pricer=price_calls)
