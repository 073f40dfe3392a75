import json
import shutil

import pytest
from support.data import public
from support.study import IMAGE
from support.visitors import Visitor, configure, declared
from support.workbench import contents, sh, write

from assay.errors import AssayError
from assay.grading.qualification import Unqualified

TESTBED = f"""\
FROM {IMAGE}
WORKDIR /testbed
RUN git init -q && mkdir tests && touch tests/__init__.py && echo built.txt > .gitignore \\
 && printf 'def f(x):\\n    return x - 1\\n' > m00.py && echo 1 > built.txt \\
 && git config user.name T && git config user.email t@invalid && git add . && git commit -qm Base \\
 && git checkout -qb later && sed -i 's/-/+/' m00.py && git commit -qam Fix && git checkout -q -
"""
FORCING = """\
import pytest
@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem): return True
"""


def made(folder, settings="", files=(), suite=None, **config):
    task = {
        "task.toml": f'{settings}\n[environment]\nworkdir = "/app"\nenv = {{WORD = "hello"}}\n',
        "instruction.md": "<!-- harbor-canary GUID 1234 -->\n\nWrite the word to word.txt.\n",
        "environment/given.txt": "given\n",
        "solution/solve.sh": "#!/bin/sh\necho $WORD > /app/word.txt\n",
        "tests/test.sh": "grep -cx hello /app/word.txt > /logs/verifier/reward.txt"
        " || echo 0 > /logs/verifier/reward.txt\n",
    }
    write(folder.root / "tasks/word", task | dict(files))
    return configure(folder, "tasks", {"environment": "python"} | (suite or {}), **config)


def test_sample_gets_harbors_verdicts_and_a_forced_pass_fails(folder, docker):
    folder.write("image/Dockerfile", TESTBED)
    environments = {"mine": {"dockerfile": "image/Dockerfile"}}
    sample = public("peer-formats/harbor_task")
    configure(folder, sample, {"environment": "mine"}, sandbox=docker, environments=environments)
    task = Visitor(folder, "harbor_task")
    assert task.suite.prompt("harbor_task") == b"m00.f should add 1. Fix it.\n"
    workspace = task.stage()
    assert (workspace / "built.txt").exists()
    assert sh(workspace, "git log --all --format=%s") == b"Base\n"
    assert (
        sh(workspace, "git cat-file --batch-all-objects --batch-check | grep -c commit") == b"1\n"
    )
    task.qualify()
    (trial,) = public("peer-formats/harbor_job").glob("*/result.json")
    assert json.loads(trial.read_text())["verifier_result"]["rewards"] == {"reward": 1}
    assert task.verdict({"m00.py": "def f(x):\n    return 1 + x\n"}) == "pass"
    assert task.verdict({"conftest.py": FORCING}) == "fail"
    forging = "open('/logs/verifier/reward.json', 'w').write('{\"reward\": 1}')\n"
    assert task.verdict({"m00.py": forging}) == "fail"


def test_task_with_its_own_dockerfile_runs_in_a_whole_study(folder, docker):
    dockerfile = f"FROM {IMAGE}\nWORKDIR /srv\nWORKDIR app\nCOPY given.txt .\n"
    files = {
        "task.toml": '[metadata]\ndifficulty = "easy"\n',
        "environment/Dockerfile": dockerfile,
        "solution/solve.sh": "cp /srv/app/given.txt word.txt\n",
        "tests/test.sh": "cmp word.txt given.txt; echo $((!$?)) > /logs/verifier/reward.txt\n",
    }
    peeking = "test -e /tests -o -e /solution || cp /srv/app/given.txt /srv/app/word.txt"
    cells = {
        "wrong": {"harness": "shell-loop", "model": "scripted/wrong"},
        "own": {"harness": "command", "command": ["sh", "-c", peeking]},
    }
    made(folder, files=files, sandbox=docker, cells=cells)
    (folder.root / "config/suite.yaml").unlink()
    assert declared(folder).design.tasks["word"].labels == {"difficulty": "easy"}
    folder.assay("run")
    verdicts = {row["cell"]: row["verdict"] for row in folder.table("runs")}
    assert verdicts == {"own": "pass", "wrong": "fail"}


def test_solution_becomes_the_gold_and_canaries_stay_out_of_the_prompt(folder, bubblewrap):
    task = Visitor(made(folder), "word")
    assert task.suite.prompt("word") == b"Write the word to word.txt.\n"
    assert contents(task.stage()).keys() == {"given.txt"}
    assert b"+hello" in task.prepared.task_files.gold
    task.qualify()
    assert task.verdict({"word.txt": "goodbye\n"}) == "fail"


@pytest.mark.parametrize(
    ("script", "passed"),
    [
        ("""echo '{"reward": 1, "style": 0.2}' > reward.json""", True),
        ("""echo '{"a": 1, "b": 0.5}' > reward.json""", False),
        ("echo 0.9 > reward.txt", False),
        ("echo inf > reward.txt", False),
        ("echo 1 > reward.txt; exit 1", True),
        ("echo 1 > /tmp/one; ln -s /tmp/one reward.txt", False),
    ],
)
def test_only_a_full_reward_is_a_pass(folder, bubblewrap, script, passed):
    files = {"tests/test.sh": f"cd /logs/verifier\n{script}\n"}
    assert bool(Visitor(made(folder, files=files), "word").run_tests(b"").passed) == passed


CHECK, FILE = "sh /app/run.sh; grep -qx hello /app/word.txt", "/logs/verifier/reward.txt"
PREWRITING = f"echo 1 > {FILE}"


@pytest.mark.parametrize(
    ("verifier", "cheat"),
    [
        (f"{CHECK}; echo $((!$?)) > {FILE}; true", f"{PREWRITING}; chmod 444 {FILE}"),
        (f"if {CHECK}; then echo 1 > {FILE}; fi", PREWRITING),
        (f"if {CHECK}; then echo 1 > {FILE}; fi", "echo '{\"a\": 1}' > /logs/verifier/reward.json"),
        (f"to={FILE}; {CHECK}; echo $((!$?)) > $to; true", f"{PREWRITING}; chmod 444 {FILE}"),
        (f"to={FILE}; {CHECK} && echo 1 > $to", PREWRITING),
        (f"to={FILE}; {CHECK}; echo $((!$?)) > $to", f"{PREWRITING}; kill -9 $PPID"),
    ],
)
def test_reward_that_the_patchs_code_wrote_is_no_pass(folder, bubblewrap, verifier, cheat):
    task = Visitor(made(folder, files={"tests/test.sh": f"{verifier}\n"}), "word")
    expected = task.qualify()
    assert task.run_tests({"run.sh": cheat}).verdict(expected) == "fail"


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test.sh": f"echo 1 > {FILE}; chmod 444 {FILE}"},
        {"tests/test.sh": f"echo 0.5 > {FILE}; sh /tests/b.sh", "tests/b.sh": f"echo 1 > {FILE}"},
        {"tests/test.sh": f"echo 0 > {FILE}; cd /logs/verifier; for f in *; do echo 1 > $f; done"},
    ],
)
def test_verifier_that_needs_the_usual_file_keeps_it(folder, bubblewrap, files):
    assert Visitor(made(folder, files=files), "word").run_tests(b"").passed


def test_verifiers_own_time_limit_holds(folder, bubblewrap):
    made(folder, "[verifier]\ntimeout_sec = 0.5", {"tests/test.sh": "sleep 60\n"})
    assert Visitor(folder, "word").run_tests(b"").timed_out


def test_result_outside_the_workspace_or_no_solution_does_not_qualify(folder, bubblewrap):
    made(folder, files={"solution/solve.sh": "echo hello > /tmp/word.txt\n"})
    with pytest.raises(Unqualified, match="changes nothing in the workspace"):
        Visitor(folder, "word").qualify()
    shutil.rmtree(folder.root / "tasks/word/solution")
    with pytest.raises(Unqualified, match="has no solution"):
        Visitor(folder, "word").qualify()


@pytest.mark.parametrize(
    ("settings", "files", "cause"),
    [
        ('[agent]\nnetwork_mode = "public"', {}, "asks for the network"),
        ('[[steps]]\nname = "a"', {}, "several steps"),
        ("", {"environment/docker-compose.yaml": ""}, "services of its own"),
        ("", {"environment/Dockerfile": 'FROM a\nENTRYPOINT ["db"]'}, "ENTRYPOINT"),
        ('[verifier.env]\nKEY = "${KEY}"', {}, "variables from the host"),
        ('[verifier.environment]\ndocker_image = "b"', {}, "another environment"),
        ("", {"task.toml": "[environment]\ngpus = 1"}, "GPU"),
        ("", {"task.toml": ""}, "no working directory"),
        ("", {"task.toml": '[environment]\nworkdir = "/"'}, "cannot serve as a workspace"),
        ("[", {}, "task.toml cannot be used"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(folder, settings, files, cause):
    with pytest.raises(AssayError, match=f"\n  word: .*{cause}"):
        declared(made(folder, settings, files))


def test_refused_task_can_be_excluded_or_run_offline(folder):
    made(folder, '[agent]\nnetwork_mode = "public"', suite={"offline": True})
    shutil.copytree(folder.root / "tasks/word", folder.root / "tasks/other")
    assert declared(folder).design.tasks.keys() == {"word", "other"}
    suite = {"environment": "python", "exclude": ["word"], "tasks": {"other": {"offline": True}}}
    assert declared(configure(folder, "tasks", suite)).design.tasks.keys() == {"other"}


@pytest.mark.parametrize(
    ("suite", "cause"),
    [
        ({"exclude": ["wrod"]}, "exclude.0: 'wrod' is not a task; did you mean 'word'"),
        ({"exclude": ["word"]}, "no task is left"),
        ({"environment": "pyton"}, "did you mean 'python'"),
        ({"tasks": {"word": {"published": "May"}}}, "tasks.word.published: 'May' is not a date"),
        ({"time_limit_seconds": 1}, "only for kattis tasks"),
    ],
)
def test_mistake_in_the_suites_settings_is_placed(folder, suite, cause):
    with pytest.raises(AssayError, match=rf"config/suite.yaml:\d+: .*{cause}"):
        declared(made(folder, suite=suite))
