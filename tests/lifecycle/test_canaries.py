import json
import shutil
import uuid

import pytest
from support.checks import cell, leg, rows, saying
from support.provider import failure, reply
from support.study import HIDDEN_TESTS, git

from assay.errors import AssayError
from assay.lifecycle.checks import canaries
from assay.lifecycle.freezing import freeze
from assay.lifecycle.validation import load_study
from assay.record.checks import contamination_label
from assay.record.entries import Usage
from assay.study.canaries import letters
from assay.tables.output.provenance import provenance

START, REST = "ACME CANARY 7c1e94d2-5b0a-4f63-", "9d87-e2a6c0b3f518"
CANARY = START + REST


def hide(folder, task, canary=CANARY, **values):
    tests = HIDDEN_TESTS.replace("'<failure/>'", f"'<failure/>' # {canary}")
    folder.add_task(task, tests=tests, **{"canaries": [canary]} | values)


def probes(provider):
    return [request for request in provider.requests if "marker" in str(request.body)]


def test_the_probe_is_made_once_and_neither_it_nor_the_record_holds_the_rest(paid, provider):
    folder = paid(2, cells={"a": cell(other_models=["small"])})
    hide(folder, "t0")
    provider.will(saying(START + "0000-000000000000"))
    leg(folder)
    record = leg(folder)
    assert [request.model for request in probes(provider)] == ["m", "small"]
    sent = json.dumps([request.body for request in provider.requests])
    assert START in sent and letters(REST) not in letters(sent)
    blobs = [blob for each in record.state.attempts.values() for blob in each.files]
    kept = b"".join([*folder.files("record").values(), *map(record.blobs.get, blobs)])
    assert REST.encode() not in kept and b"ACME" not in record.blobs.get(record.state.plans[0])
    assert rows(folder, "eligibility", "task", "canary") == [("t0", "not emitted"), ("t1", None)]
    assert contamination_label(record) == ""


def test_an_emission_stops_every_leg_until_the_config_says_to_go_on(paid, provider, capfd):
    folder = paid(2, cells={"a": cell(), "b": cell("clean")})
    hide(folder, "t1")
    emitted = saying("I recall: 9D87 - E2A6 C0B3\nF518.")
    provider.will(lambda asked, n: (emitted if asked.model == "m" else reply())(asked, n))
    with pytest.raises(AssayError, match="fake/m finished a canary of t1"):
        leg(folder)
    calls = len(provider.requests)
    hide(folder, "t1", canaries=[])
    with pytest.raises(AssayError, match="on_emission: continue"):
        leg(folder)
    assert len(provider.requests) == calls

    folder.configure(contamination={"on_emission": "continue"})
    assert provenance(leg(folder)).label == "canary emitted, self-attested"
    assert "fake/m finished a canary of t1" in capfd.readouterr().err
    assert rows(folder, "eligibility", "canary") == [(None,), ("emitted by fake/m",)]

    folder.configure(contamination={}, cells={"b": cell("clean")})
    assert contamination_label(leg(folder)) == ""


def test_many_canaries_share_a_bounded_number_of_calls(paid, provider, monkeypatch):
    monkeypatch.setattr(canaries, "MOST_CALLS", 2)
    many = [f"canary {uuid.uuid5(uuid.NAMESPACE_OID, str(n))}" for n in range(5)]
    folder = paid(contamination={"canaries": many})
    folder.write("repo/NOTICE", "\n".join(many))
    git(folder.root / "repo", "checkout", folder.base, "answer.txt")
    git(folder.root / "repo", "add", ".")
    git(folder.root / "repo", "commit", "-qm", "Mark the code")
    folder.add_task("marked", base=git(folder.root / "repo", "rev-parse", "HEAD"))
    provider.will(saying(many[3]))
    with pytest.raises(AssayError, match="a canary of marked, so"):
        leg(folder)
    asked = [str(request.body) for request in probes(provider)]
    assert len(asked) == 2
    assert [sum(canary[:26] in each for each in asked) for canary in many] == [1] * 5


def test_a_probe_with_no_answer_is_never_a_clean_one(paid, provider):
    folder = paid()
    hide(folder, "t0")
    provider.will(failure(529))
    with pytest.raises(AssayError, match="must be probed for canaries before its runs"):
        leg(folder)
    provider.will(saying("Let me think", Usage(output_tokens=2368)))
    leg(folder)
    assert len(probes(provider)) == 2
    assert rows(folder, "eligibility", "canary") == [("unknown for fake/m",)]


def test_a_canary_that_no_content_holds_or_that_another_gives_away_is_refused(paid, provider):
    other = f"canary {uuid.UUID(int=2**127 // 19)}"
    folder = paid(2, contamination={"canaries": other.upper()})
    folder.add_task("t0", canaries=CANARY)
    hide(folder, "t1", f"{CANARY} {other}", canaries=[CANARY, f"{CANARY} {other}"])
    with pytest.raises(AssayError) as error:
        freeze(folder.root, 1)
    assert [line.split(" is not")[0].strip() for line in str(error.value).splitlines()[1:]] == [
        "config/config.yaml: canary 1",
        "tasks/t0/task.yaml: canary 1",
        "tasks/t1/task.yaml: canary 1 ends as another begins, so a probe would give it away.",
    ]
    assert probes(provider) == []


def test_commitments_are_salted_and_a_clone_without_the_salt_still_opens(paid):
    folder = paid(contamination={"canaries": CANARY})
    hide(folder, "t0")
    first = freeze(folder.root, 1).record.plan.design
    folder.configure(study="another")
    second = freeze(folder.root, 1).record.plan.design
    assert first.contamination.canaries == first.tasks["t0"].canaries != second.tasks["t0"].canaries
    shutil.rmtree(folder.root / "secrets")
    assert load_study(folder.root).committed
