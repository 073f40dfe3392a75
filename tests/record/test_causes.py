import re
from typing import get_args

from support.study import CHECKOUT

from assay.record.causes import CAUSES, Cause


def test_every_cause_has_a_policy_and_only_the_agents_fault_is_graded():
    assert set(CAUSES) == set(get_args(Cause))
    for policy in CAUSES.values():
        assert (policy.fault == "agent") == (policy.outcome != "infra")
        assert policy.uses_retry + policy.pauses + (policy.fault == "agent") <= 1


def test_manual_says_of_each_cause_what_the_table_says():
    page = (CHECKOUT / "docs/reference/outcomes.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| [^|]+ \| (\w+) \| (yes|no) \| (yes|no) \|$", page, re.M)
    said = {cause: (fault, retry == "yes", pause == "yes") for cause, fault, retry, pause in rows}
    assert said == {
        cause: (policy.fault, policy.uses_retry, policy.pauses)
        for cause, policy in CAUSES.items()
        if policy.outcome == "infra" and cause != "rejected"
    }
