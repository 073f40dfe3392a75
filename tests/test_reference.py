"""The generated reference is current, complete and true of the code."""

import runpy
from types import SimpleNamespace

import pytest
from msgspec.structs import fields
from support.study import CHECKOUT

from assay.sandboxes.limits.disk import DISK_MB
from assay.study.analysis import Contrast, DeclaredAnalysis, Residual, Screening
from assay.study.anchors import Witness
from assay.study.cells import Limits
from assay.study.config.reader import Config
from assay.study.config.settings_page import all_settings, settings_page
from assay.study.config.template import write_template
from assay.study.contamination import Contamination, Eligibility
from assay.study.design import Design, Script
from assay.study.environments import Environment, Service
from assay.study.parts import Variance
from assay.study.providers import Provider

generate = SimpleNamespace(**runpy.run_path(str(CHECKOUT / "docs/reference/generate.py")))


def test_each_generated_page_is_up_to_date():
    stale = [path.name for path, text in generate.pages().items() if path.read_text() != text]
    assert not stale, "Run `python docs/reference/generate.py`."


def test_every_setting_is_described_and_is_on_the_page():
    page, settings = settings_page(), all_settings()
    assert len(settings) > 200
    assert [it.path for it in settings if not it.schema.get("description", "").endswith(".")] == []
    assert [it.path for it in settings if it.schema["description"] not in page] == []


def test_a_setting_that_several_places_take_is_described_once():
    assert settings_page().count("The agent's time for one attempt") == 1


def test_every_command_and_option_is_described():
    contexts = list(generate.commands())
    assert [it.command_path for it in contexts if not it.command.help] == []
    options = [(it.command_path, each) for it in contexts for each in generate.options(it.command)]
    assert [(path, option.name) for path, option in options if not option.help] == []


@pytest.mark.parametrize(
    ("section", "parent", "struct"),
    [
        ("tasks", "", Design),
        ("limits", "", Limits),
        ("environments", "", Environment),
        ("environments", "services.NAME.", Service),
        ("providers", "", Provider),
        ("scripted", "", Script),
        ("contrasts", "", Contrast),
        ("analysis", "", DeclaredAnalysis),
        ("analysis", "screening.", Screening),
        ("analysis", "residuals[].", Residual),
        ("contamination", "", Contamination),
        ("contamination", "eligibility.", Eligibility),
        ("witnesses", "", Witness),
        ("synthesis", "variance.", Variance),
    ],
)
def test_the_defaults_on_the_page_are_those_of_the_code(section, parent, struct):
    # The structs leave these three unset, so that older plans keep their hashes.
    actual = {field.name: field.default for field in fields(struct)}
    actual |= {"disk_mb": DISK_MB, "by_task": 0, "workdir": "/workspace"}
    stated = {
        it.key: tuple(default) if isinstance(default := it.schema["default"], list) else default
        for it in all_settings()
        if (it.section, it.parent) == (section, parent) and "default" in it.schema
    }
    assert stated and stated == {key: actual[key] for key in stated}


def test_a_new_study_has_every_setting_and_no_link_to_a_manual_that_it_lacks(tmp_path):
    write_template(tmp_path)
    readme = (tmp_path / "config/README.md").read_text()
    assert settings_page() in readme and "](../" not in readme


def test_the_example_in_the_configs_readme_is_a_valid_config(tmp_path):
    write_template(tmp_path)
    example = (tmp_path / "config/README.md").read_text().split("```")[1].removeprefix("yaml")
    (tmp_path / "config/config.yaml").write_text(example)
    assert list(Config(tmp_path).cells) == ["claude", "codex"]
