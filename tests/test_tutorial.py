"""The tutorial's commands work, and print what it shows. The README's config is a valid one."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml
from support.study import CHECKOUT


def blocks(page):
    """Return the language and the text of each fenced block."""
    text = (CHECKOUT / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_tutorial_runs_with_no_key_and_prints_what_it_shows(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    folder, printed, compared = tmp_path, "", 0
    for language, text in blocks("docs/tutorial.md"):
        if language == "sh":
            done = subprocess.run(
                ["sh", "-ec", f"{text}pwd"],
                cwd=folder,
                env=env | {"PATH": path},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                check=False,
            )
            assert done.returncode == 0, done.stdout
            printed, folder = " ".join(done.stdout.split()), Path(done.stdout.splitlines()[-1])
        elif language == "yaml":
            (folder / "config/config.yaml").write_text(text)
        else:
            for line in text.splitlines():
                assert " ".join(line.split()) in printed
                compared += 1
    assert compared
    assert (folder / "results/report.html").exists()


def test_readmes_config_plans_a_study(folder, bubblewrap):
    settings = yaml.safe_load(dict(blocks("README.md"))["yaml"])
    folder.write("CLAUDE.md", "Run the tests.\n")
    folder.make(sandbox=[bubblewrap], **settings)
    assert "3 cells" in folder.assay("plan")
