"""Assay's workflow as part of a user's own, and the Snakemake conventions that it keeps."""

import re
import sys

import pytest
from support.study import Folder

INCLUDE = "include: assay.SNAKEFILE"
MODULE = "module study:\n    snakefile: assay.SNAKEFILE\n{}\nuse rule * from study{}"
OWN = """
import assay

configfile: "mine.yaml"
PLAN = TABLES = "mine"

rule all:
    input: "mine/a/b.txt"

onstart:
    print("My own start.")

{assay}

dag = None

rule count:
    input: "results/tables/rates.csv"
    output: "mine/{{task}}.txt"
    params: words=[config["seed"], PLAN, TABLES]
    shell: "(echo {{params.words}}; cut -d, -f1 {{input}}) > {{output}}"

rule unrelated:
    output: touch("unrelated")

onsuccess:
    print("My own end.")
"""


class OwnWorkflow(Folder):
    """A study that is driven by plain Snakemake, with none of Assay's profile."""

    def program(self):
        return [sys.executable, "-m", "snakemake", "--cores", "1"]

    def embed(self, assay):
        self.write("Snakefile", OWN.format(assay=assay))
        self.write("mine.yaml", "seed: hello\n")
        return self


@pytest.mark.parametrize(
    "assay", [INCLUDE, MODULE.format("", " as study_*")], ids=["include", "module"]
)
def test_a_users_rule_reads_the_tables_with_a_config_and_hooks_of_its_own(tmp_path, assay):
    study = OwnWorkflow(tmp_path).make().embed(assay)
    output = study.assay()
    first_column = next(iter(study.table("rates")[0].items()))
    assert (tmp_path / "mine/a/b.txt").read_text().split() == [
        "hello",
        "mine",
        "mine",
        *first_column,
    ]
    assert all(text in output for text in ("My own start.", "My own end.", "Results are in"))
    assert len(study.record().state.attempts) == 1
    assert "Nothing to be done" in study.assay()


def test_a_users_unrelated_target_runs_nothing_of_the_study(tmp_path):
    study = OwnWorkflow(tmp_path).make().embed(INCLUDE)
    assert "My own end." in study.assay("unrelated")
    assert not (tmp_path / "record").exists()


@pytest.mark.parametrize(
    ("directive", "named"), [('config: {"repeats": 3}', "'repeats'"), ('prefix: "x"', "`prefix`")]
)
def test_a_module_refuses_what_it_would_otherwise_ignore(tmp_path, directive, named):
    study = OwnWorkflow(tmp_path).make().embed(MODULE.format(f"    {directive}\n", ""))
    assert named in study.assay(fails=True)
    assert not (tmp_path / "record").exists()


def test_every_job_declares_its_outputs_a_log_and_its_memory(folder):
    output = folder.make(limits={"memory_mb": 1000}).assay("run", "-n", "--cores", "3", "results")
    jobs = dict(re.findall(r"^(?:local)?rule (\w+):\n((?: .*\n)+)", output, re.MULTILINE))
    del jobs["results"]
    assert len(jobs) == 10
    assert all(re.search("(?s)output: .*log: logs/jobs/.*mem_mb=", job) for job in jobs.values())
    assert "mem_mb=3560," in jobs["run_block"] and "mem_mb=5560," in jobs["commit"]


def test_a_limit_on_memory_is_obeyed_and_each_block_has_its_own_log(folder):
    folder.make(tasks=3)
    folder.assay("run", "results/provenance.json", "--cores", "3", "--resources", "mem_mb=15000")
    (log,) = folder.files(".snakemake/log").values()
    assert b"threads: " not in log, "two tasks were qualified at once"
    events = re.findall(rb"^(?:local)?(rule) |^(Finished) jobid", log, re.MULTILINE)
    assert [b"".join(event) for event in events] == [b"rule", b"Finished"] * 11
    logs = folder.files("logs/jobs/run_block")
    assert [set(re.findall(rb"\bt\d\b", logs[name])) for name in sorted(logs)] == [
        {b"t0"},
        {b"t1"},
        {b"t2"},
    ]


def test_a_failing_jobs_message_is_shown_under_no_hooks_and_is_in_its_log(folder):
    folder.make().add_task("t0", test="true {report}")
    output = folder.assay("run", "--no-hooks", fails=True)
    log = (folder.root / "logs/jobs/commit.log").read_text()
    assert "t0" in log and "Nothing was" in log
    assert all(line in output for line in log.splitlines())


def test_the_preregistration_is_a_target_of_its_own(finished):
    page = finished.root / "results/preregistration.md"
    before = page.read_bytes()
    page.unlink()
    finished.assay("run", "results/preregistration.md")
    assert page.read_bytes() == before
