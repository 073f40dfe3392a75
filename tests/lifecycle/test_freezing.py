import json
import shutil
from decimal import Decimal

import pytest
from support.billing import calling_cell
from support.study import FIX, GOLD, shell_cell, wait_until

from assay.common.files import sha256
from assay.errors import AssayError
from assay.execution.jobs import no_invocation
from assay.lifecycle import freezing
from assay.lifecycle.freezing import amend, freeze
from assay.lifecycle.validation import load_study

WRONG = {"harness": "shell-loop", "model": "scripted/wrong"}


def test_every_bad_task_is_named_before_anything_is_spent(folder):
    folder.make()
    folder.add_task("gold-fails", gold=GOLD.replace("+42", "+41"))
    folder.add_task("no-report", test="true {report}")
    output = folder.assay("run", fails=True)
    assert "tasks/gold-fails:" in output
    assert "tasks/no-report:" in output
    assert "tasks/t0:" not in output
    assert not (folder.root / "record").exists()


def test_an_unknown_price_stops_the_study_before_it_starts(folder, shop):
    cells = {"a": {"harness": "shell-loop", "model": "shop/unlisted"}}
    folder.make(cells=cells, **shop.settings())
    with pytest.raises(AssayError, match=r"cells\.a\.model: shop/unlisted has no known price"):
        freeze(folder.root, 1)
    assert not (folder.root / "record").exists()


def test_a_harness_that_caches_needs_its_cache_rates(folder, shop):
    settings = shop.settings() | {"prices": {"shop/m": {"input": 1, "output": 2}}}
    folder.make(cells={"a": {"harness": "claude-code", "model": "shop/m"}}, **settings)
    with pytest.raises(AssayError, match="add cache_read"):
        freeze(folder.root, 1)


def test_a_model_that_costs_money_needs_both_limits(folder):
    folder.make(cells={"a": {"harness": "shell-loop", "model": "anthropic/claude-opus-4-8"}})
    with pytest.raises(AssayError, match="set run_usd and stop_loss_usd"):
        freeze(folder.root, 1)


def test_no_sandbox_runs_only_the_built_in_agent_on_a_scripted_model(folder):
    folder.make(cells={"a": shell_cell(FIX)})
    with pytest.raises(AssayError, match="none: it runs only the shell-loop harness"):
        freeze(folder.root, 1)


def test_a_missing_key_stops_a_run_before_its_first_attempt(folder, shop, bubblewrap):
    settings = shop.settings()
    settings["providers"]["shop"]["key_env"] = ["UNSET_KEY_A", "UNSET_KEY_B"]
    cells = {"a": {"harness": "shell-loop", "model": "shop/m"}}
    folder.make(sandbox=bubblewrap, cells=cells, **settings).assay("freeze")
    assert "needs a key in UNSET_KEY_A or UNSET_KEY_B" in folder.assay("plan")
    assert "needs a key in UNSET_KEY_A or UNSET_KEY_B" in folder.assay("run", fails=True)
    assert not folder.record().state.attempts


def test_the_plan_hash_covers_config_tasks_and_prices_and_each_freeze_is_kept(folder):
    folder.make()
    edits = [
        lambda: None,
        lambda: folder.configure(repeats=2),
        lambda: folder.write("tasks/t0/prompt.md", "Another prompt."),
        lambda: folder.configure(prices={"scripted/right": {"input": 1, "output": 2}}),
    ]
    hashes = []
    for edit in edits:
        edit()
        hashes.append(freeze(folder.root, 1).record.plan_hash)
    assert len(set(hashes)) == 4
    state = freeze(folder.root, 1).record.state
    assert [plan.sha256 for plan in state.plans] == hashes
    assert {amendment.timing for amendment in state.amendments} == {"before runs"}


def test_the_record_holds_no_gold_no_bare_hash_of_it_and_no_secret(folder):
    freeze(folder.make().root, 1)
    stored = b"".join(folder.files("record").values())
    secrets = [folder.files("secrets")[f"secrets/s/{name}"] for name in ("salt", "signing-key")]
    for secret in (
        b"-0\n+42",  # "+42" alone can be in a key or a signature
        rb"-0\n+42",
        sha256(GOLD.encode()).encode(),
        *secrets,
        *(s.hex().encode() for s in secrets),
    ):
        assert secret not in stored


def test_an_amendment_keeps_every_run_buys_only_the_new_and_is_labelled(finished):
    before = finished.table("runs")
    finished.configure(repeats=2)
    assert "Amended, after scores" in finished.assay("amend", "-m", "More power")
    finished.assay("run")
    runs = finished.table("runs")
    assert len(runs) == 8
    kept = [(row["task"], row["cell"], row["wall_seconds"]) for row in runs if row["repeat"] == "1"]
    assert kept == [(row["task"], row["cell"], row["wall_seconds"]) for row in before]
    assert {row["analysis"] for row in runs} == {"post hoc"}
    provenance = json.loads((finished.root / "results/provenance.json").read_text())
    assert provenance["amendments"] == [{"timing": "after scores", "reason": "More power"}]


def test_new_prices_reprice_and_a_removed_cell_keeps_its_cost(finished):
    cost = Decimal(finished.table("costs")[0]["cost_usd"])
    bill = (finished.root / "logs/s.scripted-bill.jsonl").read_bytes()
    finished.configure(prices={"scripted/right": {"input": 10, "output": 50}})
    amend(finished.root, "The price was wrong", 1)
    finished.configure(cells={"wrong": WRONG})
    amend(finished.root, "Dropped", 1)
    finished.assay("run")
    assert {row["cell"]: Decimal(row["cost_usd"]) for row in finished.table("costs")} == {
        "wrong": 0,
        "right": 2 * cost,
    }
    assert [row["cell"] for row in finished.table("rates")] == ["wrong"]
    assert (finished.root / "logs/s.scripted-bill.jsonl").read_bytes() == bill


def test_amended_tests_are_graded_again_with_no_new_run(finished):
    strict = "test -e extra || echo 0 > answer.txt; sh tests/check.sh {report}"
    extra = "diff --git a/extra b/extra\nnew file mode 100644\n"
    extra += "--- /dev/null\n+++ b/extra\n@@ -0,0 +1 @@\n+x\n"
    finished.add_task("t0", gold=GOLD + extra, test=strict)
    amend(finished.root, "The tests were too weak", 1)
    finished.assay("run")
    verdicts = {(row["task"], row["cell"]): row["verdict"] for row in finished.table("runs")}
    assert (verdicts["t0", "right"], verdicts["t1", "right"]) == ("fail", "pass")
    assert len(finished.table("runs")) == 4


def test_a_cell_with_runs_keeps_its_model_even_by_way_of_removal(finished):
    finished.configure(cells={"wrong": WRONG})
    amend(finished.root, "Dropped", 1)
    finished.configure(cells={"wrong": WRONG, "right": WRONG})
    with pytest.raises(AssayError, match="Cell right has runs"):
        amend(finished.root, "Back again", 1)


def test_a_task_with_runs_keeps_its_prompt_and_base(finished):
    finished.write("tasks/t0/prompt.md", "A hint.")
    with pytest.raises(AssayError, match="answered its old prompt"):
        amend(finished.root, "Clearer", 1)
    finished.add_task("t0", base="0123abc")
    with pytest.raises(AssayError, match="the code they started from"):
        amend(finished.root, "Another base", 1)


def test_amending_nothing_is_refused(finished):
    with pytest.raises(AssayError, match="Nothing to amend"):
        amend(finished.root, "No reason", 1)


def test_lost_secrets_lose_no_run(finished):
    before = [row["rate"] for row in finished.table("rates")]
    shutil.rmtree(finished.root / "secrets")
    prompt = (finished.root / "tasks/t0/prompt.md").read_bytes()
    finished.write("tasks/t0/prompt.md", "A hint.")
    with pytest.raises(AssayError, match="answered its old prompt"):
        amend(finished.root, "Under cover of the loss", 1)
    finished.write("tasks/t0/prompt.md", prompt)
    amend(finished.root, "The secrets were lost", 1)
    finished.assay("run")
    assert [row["rate"] for row in finished.table("rates")] == before
    state = finished.record().state
    assert (len(state.attempts), len(state.signing_keys)) == (4, 2)


def test_a_command_with_runs_cannot_be_swapped_and_nothing_is_amended_mid_run(
    folder, shop, bubblewrap
):
    folder.make(sandbox=bubblewrap, cells={"a": calling_cell("a")}, **shop.settings())
    folder.assay("freeze")
    shop.stalls = {("t0", "a")}
    with folder.start("run") as run:
        wait_until(lambda: shop.sold)
        with pytest.raises(AssayError, match="The study is running"):
            amend(folder.root, "Too soon", 1)
        shop.reopen()
        run.communicate(timeout=120)
    folder.configure(cells={"a": calling_cell("another agent")})
    with pytest.raises(AssayError, match="harness, command and model cannot be amended"):
        amend(folder.root, "A better agent", 1)


def test_a_larger_sample_of_a_suite_holds_the_smaller(folder):
    def taken(size, seed="s"):
        folder.configure(tasks={"path": "tasks", "sample": size}, seed=seed)
        return set(load_study(folder.root).declaration.design.tasks)

    folder.make(tasks=12)
    assert len(taken(3)) == 3 and taken(3) < taken(6) != taken(6, "other")
    with pytest.raises(AssayError, match="sample: the suite has only 12"):
        taken(13)


@pytest.mark.parametrize(("policy", "n_tasks", "rate"), [("drop", "1", "1"), ("keep", "2", "0.5")])
def test_an_unqualified_task_is_dropped_or_stays_in_the_denominator(folder, policy, n_tasks, rate):
    folder.make(tasks=1)
    folder.add_task("broken", gold=GOLD.replace("+42", "+41"))
    folder.configure(tasks={"path": "tasks", "unqualified": policy})
    assert "broken does not qualify" in folder.assay("run")
    (row,) = folder.table("rates")
    assert (row["n_tasks"], row["rate"], row["dropped_tasks"]) == (n_tasks, rate, "0")
    assert "1 unqualified" in row["label"]
    assert "1 of the tasks do not qualify" in folder.assay("plan")


def test_a_clone_without_secrets_takes_a_bill_and_stays_planned(finished):
    shutil.rmtree(finished.root / "secrets")
    invoice = {"from": "2020-01-01", "to": "2099-01-01", "usd": 1}
    finished.configure(
        accounting={"billing": {"scripted": {"invoices": [invoice], "timezone": "UTC"}}}
    )
    _, edits = amend(finished.root, "The invoice", 1)
    assert len(edits) == 1
    finished.assay("run")
    assert [row["analysis"] for row in finished.table("contrasts")] == ["planned"]
    assert len(finished.table("billing")) == 1
    finished.configure(repeats=2)
    with pytest.raises(AssayError, match="needs secrets/s"):
        amend(finished.root, "More", 1)


def test_a_paid_study_whose_record_is_lost_is_not_frozen_again_beside_its_results(finished, shop):
    shutil.rmtree(finished.root / "record")
    finished.configure(cells={"a": calling_cell("a")}, **shop.settings())
    with pytest.raises(AssayError, match="record/s, which is gone"):
        freeze(finished.root, 1)


def test_a_plan_is_not_replaced_under_an_invocation_or_after_a_run(folder, monkeypatch):
    record = freeze(folder.make().root, 1).record
    folder.configure(cells={"a": WRONG})
    with no_invocation(record.study), pytest.raises(AssayError, match="The study is running"):
        freeze(folder.root, 1)

    def while_a_job_starts(*arguments, make=freezing._make_plan):
        record.start(record.plan.design.all_keys()[0])
        return make(*arguments)

    monkeypatch.setattr(freezing, "_make_plan", while_a_job_starts)
    with pytest.raises(AssayError, match="A run started while the plan was being made"):
        freeze(folder.root, 1, in_invocation=True)
    assert len(folder.record().state.plans) == 1
