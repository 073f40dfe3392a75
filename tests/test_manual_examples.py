"""The manual's examples work: the tutorial's commands, the code, and every piece of YAML."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import yaml
from support.study import CHECKOUT

from assay.errors import AssayError
from assay.study.yaml.file import YamlFile, load_schema

PAGES = sorted(
    str(page.relative_to(CHECKOUT))
    for page in CHECKOUT.glob("docs/*/*.md")
    if "```yaml" in page.read_text()
)


def blocks(page):
    """Return the language and the text of each fenced block."""
    text = (CHECKOUT / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def shell(script, folder):
    """Run a script with no API key, and return what it printed."""
    env = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def follow_tutorial(folder):
    """Do what each block says, check the output that it shows, and return the last folder."""
    printed, compared = "", 0
    for language, text in blocks("docs/tutorial.md"):
        if language == "sh":
            printed = shell(f"{text}pwd", folder)
            folder = Path(printed.splitlines()[-1])
        elif language == "yaml":
            (folder / "config/config.yaml").write_text(text)
        else:
            for line in text.splitlines():
                assert " ".join(line.split()) in " ".join(printed.split())
                compared += 1
    assert compared
    return folder


def test_tutorial_prints_what_it_shows_and_the_code_examples_read_its_study(tmp_path):
    study = follow_tutorial(tmp_path)
    assert (study / "results/report.html").exists()

    (tmp_path / "example.py").write_text(dict(blocks("docs/how-to/python.md"))["python"])
    assert re.search(r"large +small +0.83\d* +better", shell("python example.py", tmp_path))

    (_, snakefile), (_, command), *_ = blocks("docs/how-to/snakefile.md")
    (study / "Snakefile").write_text(snakefile)
    shell(command, study)
    assert (study / "cells.txt").read_text().split() == ["cell", "small", "large"]


def test_readmes_config_plans_a_study(folder, bubblewrap):
    settings = yaml.safe_load(dict(blocks("README.md"))["yaml"])
    folder.write("CLAUDE.md", "Run the tests.\n")
    folder.make(sandbox=[bubblewrap], **settings)
    assert "3 cells" in folder.assay("plan")


def mistakes(text, path):
    """Return what is wrong with this YAML in each place where a user might write it.

    The list is empty if it fits one of those places.
    """
    config, task = load_schema("config"), load_schema("task")
    nested = textwrap.indent(text, "    ")
    places = [
        (f"study: s\n{text}", config),
        (f"study: s\ncells:\n{nested}", config),
        (f"study: s\ncontamination:\n{nested}", config),
        (f"study: s\nenvironments:\n  e:\n    image: i\n{nested}", config),
        (f"repo: r\n{text}", task["$defs"]["repository"]),
        *((text, task["$defs"][name]) for name in ("repository", "release", "evidence", "suite")),
    ]
    found = []
    for content, schema in places:
        path.write_text(content)
        try:
            YamlFile(path, path.name).read(schema)
        except AssayError as error:
            found.append(str(error))
        else:
            return []
    return found


@pytest.mark.parametrize("page", PAGES)
def test_each_yaml_example_fits_a_schema(page, tmp_path):
    for language, text in blocks(page):
        if language == "yaml" and "default-resources" not in text:  # that is a Snakemake profile
            assert mistakes(text, tmp_path / "example.yaml") == [], text


def test_misspelt_setting_fits_no_schema(tmp_path):
    assert mistakes("limits: {run_uds: 1}\n", tmp_path / "example.yaml")
