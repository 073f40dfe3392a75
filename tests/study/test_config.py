import re
from decimal import Decimal

import pytest

from assay.errors import AssayError
from assay.lifecycle.declaration import declare
from assay.study.config.reader import Config
from assay.study.digests import Digests

CLEAN = """\
study: s
tasks: tasks
environments:
  python: {host: true}
cells:
  a: {harness: shell-loop, model: scripted/x}
  b: {harness: command, command: [sh, -c, my-agent]}
"""


def pairs(design):
    return [(contrast.first.cell, contrast.second.cell) for contrast in design.contrasts()]


@pytest.fixture
def read(folder):
    folder.make()

    def read(text):
        folder.write("config/config.yaml", text)
        return declare(Config(folder.root), Digests()).design

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "repets: 2\n", ":8: repets: unknown key; did you mean 'repeats'?"),
        (CLEAN + "Repeats: 2\n", "did you mean 'repeats'?"),
        (
            CLEAN + "  c: {harnes: codex}\n",
            ":8: cells.c.harnes: unknown key; did you mean 'harness'?",
        ),
        (CLEAN + "  a: {harness: codex}\n", ":8: cells.a: duplicate key, first on line 6"),
        (CLEAN + "  c: {harness: claude_code}\n", "did you mean 'claude-code'?"),
        (CLEAN + "  c: {harness: codex}\n", "cells.c.model: the codex harness needs this"),
        (CLEAN + "  c: {harness: codex, model: gpt-5.5}\n", "not of the form provider/model"),
        (CLEAN + "  c: {harness: codex, model: opnai/gpt-5.5}\n", "did you mean 'openai'?"),
        (
            CLEAN + "  c: {harness: codex, model: anthropic/x}\n",
            "codex cannot speak the anthropic API",
        ),
        (CLEAN + "  c: {harness: codex, model: openai/x, effort: hihg}\n", "did you mean 'high'?"),
        (CLEAN + "  c: {harness: shell-loop, model: scripted/x, effort: high}\n", "cannot honour"),
        (CLEAN + "  ../c: {harness: codex}\n", "'../c' is not a name"),
        (CLEAN + "sandbox: bubblewarp\n", "did you mean 'bubblewrap'?"),
        (CLEAN + "contrasts: [[a, c]]\n", ":8: contrasts.0.second: 'c' is not a cell"),
        (CLEAN + "contrasts: [[a, b], [b, a]]\n", "each pair of two cells once"),
        (CLEAN + "repeats: two\n", "expected a whole number, found 'two'"),
        (CLEAN + "limits: {wall_seconds: 20:00}\n", "expected a number, found '20:00'"),
        (CLEAN + "label: Witnessed\n", "only the record can earn 'Witnessed'"),
        (CLEAN + "repeats:\n", "found nothing"),
        (CLEAN + "limits: {run_usd: $8}\n", "limits.run_usd: expected a number, found '$8'"),
        (CLEAN + "limits: {stop_loss_usd: .nan}\n", "expected a number"),
        (CLEAN + "limits: {run_usd: -1}\n", "less than or equal to the minimum of 0"),
        (CLEAN + "limits:\n\twall_seconds: 3\n", ":9: this is not YAML"),
        (CLEAN.replace("study: s\n", ""), "'study' is missing"),
        (CLEAN.replace("tasks: tasks", "tasks: elsewhere"), ":2: tasks: there is no folder"),
        (CLEAN + "seed: " + "[" * 50 + "]" * 50, "nested more than 20 deep"),
        (CLEAN + "seed: &a [*a]\n", "expands to more than"),
        ((CLEAN + "# café\n").encode("latin-1"), "not UTF-8"),
        ("", "is empty"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named_with_its_place_and_the_nearest_name(read, text, message):
    with pytest.raises(AssayError, match=rf"^config/config\.yaml.*{re.escape(message)}"):
        read(text)


@pytest.mark.parametrize(
    "provider",
    ["{base_url: 'https://me:hunter2-secret@127.0.0.1'}", "{key_env: sk-hunter2-secret}"],
)
def test_a_secret_in_the_config_is_refused_and_not_repeated(read, provider):
    with pytest.raises(AssayError) as caught:
        read(CLEAN + f"providers: {{openai: {provider}}}\n")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        f"---\n# A title\n\n{CLEAN}\n\n",
        CLEAN + "repeats: '1'\nlimits: {wall_seconds: 1.2e3, test_seconds: 0600}\n",
        CLEAN.replace("true", "Yes"),
        CLEAN + "repeats: 1.0\nlimits: {wall_seconds: 1200.0}\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_design(read, saved):
    assert read(saved) == read(CLEAN)


def test_text_is_taken_as_typed(read):
    cells = "  on: {harness: command, command: [sleep, 1.10, no, 010]}\ncontrasts: [[on, a]]\n"
    design = read(CLEAN + cells)
    assert design.cells["on"].command == ("sleep", "1.10", "no", "010")
    assert pairs(design) == [("on", "a")]


def test_a_cell_overrides_repeats_and_limits_key_by_key(read):
    cell = (
        "  c: {<<: {harness: shell-loop, model: scripted/x}, repeats: 3, limits: {run_usd: 0.1}}\n"
    )
    design = read(CLEAN + cell + "repeats: 2\nlimits: {run_usd: 8, wall_seconds: 60}\n")
    limits = design.cells["c"].limits
    assert (limits.run_usd, limits.wall_seconds) == (Decimal("0.1"), 60)
    assert sorted(len(design.keys(block)) for block in design.blocks()) == [1, 3, 3]
    assert pairs(design) == [("a", "b"), ("a", "c"), ("b", "c")]


def test_the_order_is_seeded_and_survives_more_repeats(read):
    few, more = read(CLEAN + "repeats: 10\n").blocks(), read(CLEAN + "repeats: 20\n").blocks()
    assert [block for block in more if block.repeat <= 10] == few
    assert [block.repeat for block in few] != list(range(1, 11))
    assert read(CLEAN + "repeats: 10\nseed: other\n").blocks() != few
