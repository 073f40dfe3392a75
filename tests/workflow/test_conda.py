"""`--sdm conda`."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from support.study import CHECKOUT, FIX, shell_cell

from assay.record.entries import blob_of
from assay.study.layout import Study
from assay.study.pins import PACKAGE
from assay.workflow import conda


def test_the_conda_file_pins_what_the_lock_does():
    made = subprocess.check_output([sys.executable, CHECKOUT / ".ci/conda_pins.py"], text=True)
    remedy = "run: python .ci/conda_pins.py > envs/assay.yaml"
    assert (CHECKOUT / "envs/assay.yaml").read_text() == made, remedy
    assert f"snakemake=={version('snakemake')}" in yaml.safe_load(made)["dependencies"][-1]["pip"]


def test_every_rule_that_runs_a_job_names_the_environment():
    rules = "".join(path.read_text() for path in (CHECKOUT / "rules").glob("*.smk"))
    assert (
        len(re.findall(r"(?m)^ +conda:$", rules)) == len(re.findall(r"(?m)^ +shell:$", rules)) > 0
    )


def test_another_python_gets_the_controllers_assay_and_release_but_not_its_libraries(tmp_path):
    study, bare = Study(tmp_path, "s"), tmp_path / "bare"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", bare], check=True)
    (tmp_path / "job.py").write_text(
        "import assay, importlib.metadata as m, importlib.util as u, os, sys\n"
        "print(sys.prefix, os.path.realpath(assay.__path__[0]), m.version('agent-assay'),"
        " u.find_spec('msgspec'), sep='\\n')"
    )
    path = {"PATH": f"{bare}/bin:{os.environ['PATH']}"}
    said = subprocess.check_output([*conda.launcher(study), "job.py"], cwd=tmp_path, env=path)
    expected = [str(bare), str(PACKAGE.resolve()), version("agent-assay"), "None"]
    assert said.decode().splitlines() == expected
    wanted = yaml.safe_load(Path(conda.environment_file(study, CHECKOUT)).read_text())
    assert "python={}.{}".format(*sys.version_info) in wanted["dependencies"]


@pytest.mark.conda
def test_jobs_run_on_the_environments_python_and_give_the_same_tables(folder, bubblewrap, tmp_path):
    if not shutil.which("conda"):
        pytest.skip("needs conda")
    # A `host` environment lends the agent its worker's Python.
    cell = shell_cell(f"{FIX}; python3 -c 'import sys; print(sys.prefix)'")
    folder.make(2, sandbox=bubblewrap, cells={"a": cell, "b": shell_cell("true")}).assay("freeze")
    folder.assay("run", "--sdm", "conda", "--conda-prefix", tmp_path / "conda")
    record = folder.record()
    ran = [each for key, each in record.state.final.items() if key.cell == "a"]
    (prefix,) = {record.blobs.get(blob_of(each.files, "stdout")).decode() for each in ran}
    assert prefix.startswith(str(tmp_path / "conda"))
    assert [each.grade.verdict for each in ran] == ["pass"] * 2
    tables = folder.files("results/tables")
    shutil.rmtree(folder.root / "results")
    folder.assay("run")
    assert folder.files("results/tables") == tables
