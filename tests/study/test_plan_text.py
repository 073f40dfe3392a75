import msgspec
import pytest
from msgspec.structs import replace

from assay.errors import AssayError
from assay.lifecycle.freezing import freeze
from assay.study import plan_text
from assay.study.cells import Cell, Limits, McpServer
from assay.study.design import Design, Script
from assay.study.environments import Environment, Service
from assay.study.keys import Key
from assay.study.plan import PinnedEnvironment, Plan
from assay.study.plan_text import TOPICS, Texts, bare_topics, join_plan, split_plan
from assay.study.tasks import Release, Releases, Task

SEED = bytes(32)


def make_plan(text='private "\N{SNOWMAN}"\n'):
    env, release = {"NAME": text}, Release(text, text)
    cell = Cell("command", 1, Limits(), "p/m", command=(text,), env=env, remove_files=(text,))
    servers = {"server": McpServer((text,), env)}
    cell = replace(cell, system_prompt=text, append_system_prompt=text, mcp_servers=servers)
    service = Service("db", "postgres", text, env, health=text, migrate=text)
    environment = Environment("image", env=env, setup=text, lockfiles=(text,), services=(service,))
    task = Task("release", Releases(text, release, release, (text,), (text,)), "e", text, {})
    scripted, cells = {"p/m": Script(commands=(text,))}, {"a": cell}
    environments = {"e": environment, "file": Environment(f"/{text}.sif")}
    design = Design("s", "s", (), environments, {}, {}, scripted, cells, Limits(), (), {"t": task})
    return Plan(replace(design, refusals={"t": text}), "none", {}, {}, {}, {}, {})


def texts_of(blobs):
    return [pair for topic in TOPICS for pair in msgspec.json.decode(blobs[topic], type=Texts)]


def test_a_stored_plan_has_no_private_text_and_joins_again_to_the_same_plan():
    plan = make_plan()
    blobs = split_plan(plan, SEED, [])
    assert b"private" not in blobs["plan"] and b"p/m" in blobs["plan"]
    joined, key = join_plan(blobs["plan"], texts_of(blobs)), Key("main", "t", "a", 1)
    assert joined == plan and joined.config_hash(key) == plan.config_hash(key)
    assert bare_topics(plan) == {*TOPICS}
    assert bare_topics(msgspec.json.decode(blobs["plan"], type=Plan)) == set()


def test_a_salted_plan_withholds_an_images_digests_and_gives_them_back():
    pinned_environments = {
        "e": PinnedEnvironment("sha256:private", "x86_64", contents=("private layers",))
    }
    plan = make_plan()
    tasks = {"t": replace(plan.design.tasks["t"], files={"prompt.md": "private digest"})}
    design = replace(plan.design, tasks=tasks)
    plan = replace(plan, design=design, environments=pinned_environments, salt="private salt")
    blobs = split_plan(plan, SEED, [])
    assert b"private" not in blobs["plan"]
    kinds = msgspec.json.decode(blobs["plan"], type=Plan).digests
    digests = [pair for kind in kinds for pair in msgspec.json.decode(blobs[kind], type=Texts)]
    assert (
        join_plan(blobs["plan"], texts_of(blobs), digests).without_salts() == plan.without_salts()
    )


def test_a_commitment_depends_on_the_seed_and_outlives_it():
    first = split_plan(make_plan(), SEED, [])
    assert split_plan(make_plan(), b"another", [])["plan"] != first["plan"]
    assert split_plan(make_plan(), None, texts_of(first)) == first


def test_another_text_does_not_open_a_commitment():
    blobs = split_plan(make_plan(), SEED, [])
    swapped = [(salt, "another") for salt, _ in texts_of(blobs)]
    assert join_plan(blobs["plan"], swapped).design.tasks["t"].test.startswith("withheld:")


def test_a_text_cannot_be_repeated_past_the_limit(monkeypatch):
    monkeypatch.setattr(plan_text, "MAX_PLAN_BYTES", 10_000)
    blobs = split_plan(make_plan("x" * 1000), SEED, [])
    with pytest.raises(AssayError, match="larger than"):
        join_plan(blobs["plan"], texts_of(blobs))


def test_a_study_whose_plan_has_lost_its_text_does_not_open(folder):
    record = freeze(folder.make().root, 1).record
    digest = record.decode(record.state.plans[0], Plan).texts["plan_commands"]
    next(folder.root.rglob(digest)).unlink()
    with pytest.raises(AssayError, match=r"\(plan_commands\) is missing"):
        _ = folder.record().plan
