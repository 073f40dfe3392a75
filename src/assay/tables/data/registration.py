"""Finds the plan that a study registers: the one in force at its first run, or else its latest."""

from dataclasses import dataclass

from msgspec.structs import replace

from assay.record.entries import Amend
from assay.record.store import Record
from assay.study.pins import Pins
from assay.study.plan import Plan


@dataclass(frozen=True)
class Registration:
    """The registered plan, with its code and signing key. It is fixed once a run has started."""

    plan: Plan
    """The plan, without any pool that was locked later."""
    plan_hash: str
    earlier_hashes: list[str]
    """The hashes of the plans that it replaced before the first run."""
    seq: int
    """The ledger entry that committed it."""
    code: Pins
    key: str


def registration(record: Record) -> Registration:
    state = record.state
    assert state.freeze
    early = state.amendments[: state.registered_index]
    seq, body = (early[-1].seq, early[-1].body) if early else (0, None)
    code = body.code if isinstance(body, Amend) else state.freeze.code
    *earlier, plan_hash = (blob.sha256 for blob in state.plans[: len(early) + 1])
    # A new key is entered just after the amendment that it first signs.
    key = state.signing_keys[max(at for at in state.signing_keys if at <= seq + bool(early))]
    plan = record.plan_history[len(early)]
    unlocked = replace(plan, design=replace(plan.design, pools={}))
    return Registration(unlocked, plan_hash, earlier, seq, code, key)
