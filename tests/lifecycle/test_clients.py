"""A plan pins how each cell's harness talks to its provider, and checks that it knows the model."""

import json

import pytest
from support.provider import KEY, FakeProvider, reply
from support.study import FIX

from assay.errors import AssayError
from assay.execution.block import run_block
from assay.harnesses.shell_loop.harness import ShellLoop
from assay.lifecycle.freezing import amend, freeze
from assay.lifecycle.invocation import prepare_invocation
from assay.study.providers import Provider, vendor_of

GPT = {"harness": "shell-loop", "model": "fake/gpt-6.2-sol"}


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("FAKE_KEY", KEY)
    with FakeProvider() as server:
        yield server


def run_blocks(folder, *numbers):
    record = prepare_invocation(folder.record().study, 1).record
    for number in numbers:
        run_block(record.study, record.plan.design.blocks()[number])


@pytest.mark.parametrize(
    ("name", "base_url", "platform", "vendor"),
    [
        ("openai", "https://proxy.example.com/v1", None, "openai"),
        ("second-key", "https://api.openai.com/v1", None, "openai"),
        ("openai", "https://openrouter.ai/api/v1", None, "openrouter"),
        ("work", "https://mine.openai.azure.com/openai/v1", None, "azure"),
        ("openai", "https://proxy.example.com", "azure", "azure"),
        ("lab", "http://gpu-box:8000/v1", None, None),
    ],
)
def test_vendor_is_told_by_platform_then_address_then_name(name, base_url, platform, vendor):
    assert vendor_of(name, Provider("openai", base_url, platform=platform)) == vendor


def test_cell_keeps_the_client_of_its_runs(folder, provider, bubblewrap, monkeypatch):
    folder.make(
        2, sandbox=[bubblewrap], cells={"a": GPT}, **provider.settings("openai", "gpt-6.2-sol")
    )
    with monkeypatch.context() as older:  # as a release that knew only the generic client
        older.setattr(ShellLoop, "client", lambda *_: None)
        freeze(folder.root, 1)
    run_blocks(folder, 0)
    folder.configure(cells={"a": GPT, "b": GPT | {"append_system_prompt": "I am b."}})
    amend(folder.root, "Another cell.", 1)
    run_blocks(folder, 0, 1)
    runs = [each for each in provider.requests if "tools" in each.body]
    routes = sorted((b"I am b." in each.raw, each.path) for each in runs)
    assert routes == [(False, "/v1/chat/completions")] * 2 + [(True, "/v1/responses")] * 2


def test_amendment_moves_a_cell_with_no_run_to_its_client(
    folder, provider, bubblewrap, monkeypatch
):
    folder.make(
        sandbox=[bubblewrap], cells={"a": GPT}, **provider.settings("openai", "gpt-6.2-sol")
    )
    with monkeypatch.context() as older:
        older.setattr(ShellLoop, "client", lambda *_: None)
        freeze(folder.root, 1)
    _, edits = amend(folder.root, "Upgraded.", 1)
    assert edits == ['clients.a: null -> "responses"']
    provider.will(reply(tool="shell", arguments={"command": FIX}), reply())
    run_blocks(folder, 0)
    assert {each.path for each in provider.requests} == {"/v1/responses"}


@pytest.mark.parametrize("harness", ["codex", "codex-sdk"])
def test_codex_is_refused_a_short_name_and_tells_of_a_model_it_lacks(
    folder, provider, bubblewrap, capfd, harness
):
    def configure(*models):
        cells = {f"c{n}": {"harness": harness, "model": f"fake/{m}"} for n, m in enumerate(models)}
        settings = provider.settings("openai")
        prices = {cell["model"]: settings["prices"]["fake/m"] for cell in cells.values()}
        folder.configure(cells=cells, **settings | {"prices": prices})

    folder.make(sandbox=[bubblewrap])
    configure("gpt-5.6")
    with pytest.raises(AssayError, match=r"full name: gpt-5\.6-sol or gpt-5\.6-terra"):
        freeze(folder.root, 1)
    configure("openai/gpt-5.6-sol", "gpt-5.5-2026-04-23", "qwen9")
    freeze(folder.root, 1)
    said = [line for line in "".join(capfd.readouterr()).splitlines() if "does not know" in line]
    assert len(said) == 1 and "qwen9" in said[0] and not provider.requests


def test_scripted_model_answers_a_compaction_and_goes_on_from_it(folder, bubblewrap):
    folder.write("config/codex.toml", "model_auto_compact_token_limit = 100")
    cell = {"harness": "codex", "model": "scripted/gpt-5.5"}
    cell["add_files"] = {"~/.codex/config.toml": "config/codex.toml"}
    script = {"commands": ["echo once >> log.txt", FIX]}
    folder.make(sandbox=[bubblewrap], scripted={"gpt-5.5": script}, cells={"a": cell})
    freeze(folder.root, 1)
    run_blocks(folder, 0)
    record = folder.record()
    (run,) = record.state.final.values()
    files = {blob.kind: record.blobs.get(blob) for blob in run.files}
    assert run.finish.outcome == "completed" and b"compaction_trigger" in files["transcript"]
    assert files["patch"].count(b"+once") == files["patch"].count(b"+42") == 1
    assert run.finish.spend.calls == 5  # two commands, a compaction after each, and a last word
    assert (
        json.loads(files["report"])["usage"]["output_tokens"]
        == run.finish.spend.usage.output_tokens
    )
