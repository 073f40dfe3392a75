import re
from datetime import date

import pytest
from support.data import public
from support.visitors import Visitor, configure, declared
from support.workbench import contents, write

from assay.errors import AssayError
from assay.grading.qualification import Unqualified
from assay.tasks.kattis.judge import ACCEPTED

DOUBLE = "print(2 * int(input()))\n"
NUMBERTREE = """
height, *path = input().split()
node = 1
for step in "".join(path):
    node = 2 * node + (step == "R")
print(2 ** (int(height) + 1) - node)
"""
ANY_EVEN_MULTIPLE = """
import sys
assert sys.argv[4:] == ["lenient"]
given = sys.stdin.read().split()
sys.exit(42 if given and int(given[0]) % int(open(sys.argv[2]).read()) == 0 else 43)
"""


def problem(folder, settings="", files=(), suite=None, seconds=30, **config):
    """Its time is ample: on a fresh machine, even to touch memory can take seconds of CPU."""
    limits = f"limits: {{time_limit: {seconds}, memory: 128, output: 1}}"
    package = {
        "problem.yaml": f"{limits}\n{settings}",
        "problem_statement/problem.en.tex": "Double it, 100\\% of the time. % hint: add\n",
        "data/sample/1.in": "1\n",
        "data/sample/1.ans": "2\n",
        "data/secret/large/1.in": "4321\n",
        "data/secret/large/1.ans": "8642\n",
    }
    write(folder.root / "problems/double", package | dict(files))
    return configure(folder, "problems", suite, **config)


def solving(text):
    return {"solution.py": text}


def test_agent_gets_the_statement_the_limits_and_only_the_samples(folder, bubblewrap):
    task = Visitor(problem(folder, suite={"languages": ["python"]}), "double")
    prompt = task.suite.prompt("double").decode()
    assert "100\\% of the time." in prompt and "30 s of CPU time and 128 MiB" in prompt
    assert "hint" not in prompt and "solution.cpp" not in prompt
    assert contents(task.stage()).keys() == {".gitignore", "samples/1.in", "samples/1.ans"}


def test_jurys_solution_is_the_gold_of_a_whole_study(folder, bubblewrap):
    cells = {
        name: {"harness": "shell-loop", "model": f"scripted/{name}"} for name in ("right", "wrong")
    }
    problem(folder, files={"submissions/accepted/a.py": DOUBLE}, cells=cells)
    assert "planted" not in folder.assay("run")
    verdicts = {row["cell"]: row["verdict"] for row in folder.table("runs")}
    assert verdicts == {"right": "pass", "wrong": "fail"}
    answer = re.compile(rb"(?<![\w.])8642\n")  # a digest may end in the same digits
    assert not any(map(answer.search, folder.files("record").values()))


@pytest.mark.parametrize(
    ("solution", "said"),
    [
        ("print(2)", "secret/large/1: wrong answer"),
        (DOUBLE + "raise SystemExit(3)", "run-time error, exit code 3"),
        (DOUBLE + "while True: pass", "time limit exceeded"),
        (DOUBLE + "held = b'x' * (400 << 20); import time; time.sleep(2)", "memory limit exceeded"),
        (DOUBLE + "print(' ' * (2 << 20))", "output limit exceeded"),
        (
            "import os; os.remove('/assay/out/output')\nos.symlink(ANSWER, '/assay/out/output')",
            "no output",
        ),
    ],
    ids=["wrong", "crashing", "slow", "greedy", "wordy", "linking to the answer"],
)
def test_faulty_solution_fails_and_the_log_says_how(folder, bubblewrap, solution, said):
    task = Visitor(problem(folder, seconds=1 if "time" in said.split() else 30), "double")
    answer = str(folder.root / "problems/double/data/sample/1.ans")
    found = task.run_tests(solving(solution.replace("ANSWER", repr(answer))))
    assert said in found.log.decode() and not found.passed


def test_time_limit_is_of_cpu_time_and_may_be_a_fraction(folder, bubblewrap):
    task = Visitor(problem(folder, suite={"time_limit_seconds": 0.3}), "double")
    spin = "import time\nwhile time.process_time() < 0.5: pass\n"
    assert b"time limit exceeded" in task.run_tests(solving(spin + DOUBLE)).log
    task = Visitor(problem(folder, suite={"time_limit_seconds": 2.5}), "double")
    sleep = "import time; n = int(input()); time.sleep(2.6 * (n == 1)); print(2 * n)"
    assert task.run_tests(solving(sleep)).passed


def test_solution_finds_no_answer_and_nothing_of_another_case(folder, sandbox):
    task = Visitor(problem(folder, sandbox=sandbox), "double")
    search = f"""
import glob, os, sys
assert not os.path.exists({str(folder.root / "problems")!r})
assert not os.path.exists("/tmp/earlier") and not os.listdir(".")
assert not os.access("/assay/program", os.W_OK)
open("/tmp/earlier", "w"), open("earlier", "w")
mounted = filter(os.path.isfile, glob.glob("/assay/*") + glob.glob("/assay/in/*"))
assert [path for path in mounted if not path.endswith("relay.py")] == ["/assay/input"]
number = int(input())
print(number, file=sys.stderr)
print(2 * number)
"""
    found = task.run_tests(solving(search))
    assert found.passed == {ACCEPTED}, found.log
    assert b"4321" not in found.log


def test_compiled_solution_is_built_once_and_must_be_the_only_one(folder, bubblewrap):
    task = Visitor(problem(folder), "double")
    source = '#include <stdio.h>\nint main() { int n; scanf("%d", &n); printf("%d", 2 * n); }\n'
    assert task.run_tests({"solution.c": source}).passed
    assert b"compile error" in task.run_tests({"solution.c": "?"}).log
    assert b"more than one" in task.run_tests({"solution.c": source} | solving(DOUBLE)).log


def test_custom_validator_decides_with_its_flags(folder, bubblewrap):
    files = {"output_validators/check/check.py": ANY_EVEN_MULTIPLE}
    problem(folder, "validation: custom\nvalidator_flags: lenient", files)
    task = Visitor(folder, "double")
    assert task.run_tests(solving("print(6 * int(input()))")).passed
    assert b"wrong answer" in task.run_tests(solving("print(3 * int(input()))")).log
    assert b"the validator failed" in task.run_tests(solving("print('words')")).log


def test_validator_that_takes_anything_does_not_qualify(folder, bubblewrap):
    files = {"output_validator/run": "#!/bin/sh\nexit 42\n"}
    with pytest.raises(Unqualified, match="base already passes"):
        Visitor(problem(folder, files=files), "double").qualify()


def test_nearest_group_sets_the_tolerance(folder, bubblewrap):
    files = {
        "data/testdata.yaml": "output_validator_flags: float_absolute_tolerance 0.5",
        "data/secret/test_group.yaml": "output_validator_args: [float_absolute_tolerance, 0.01]",
    }
    task = Visitor(problem(folder, files=files), "double")
    log = task.run_tests(solving("print(2 * int(input()) + 0.1)")).log.decode()
    assert "sample/1: accepted" in log and "secret/large/1: wrong answer" in log


def test_wrong_jury_solution_does_not_qualify(folder, bubblewrap):
    problem(folder, files={"submissions/accepted/a.py": "print(2)"})
    with pytest.raises(Unqualified, match="wrong answer"):
        Visitor(folder, "double").qualify()


@pytest.mark.parametrize(
    ("settings", "files", "cause"),
    [
        ("validation: custom interactive", {}, "it is interactive"),
        ("type: [scoring, multi-pass]", {}, "it is multi-pass and scoring"),
        ("validation: custom", {}, "holds no program"),
        ("validation: custom", {"output_validators/v.hs": ""}, "validator v.hs is not C"),
        ("validator_flags: float_tolerance", {}, "cannot read the flags"),
        ("", {"include/c/driver.c": ""}, "adds code"),
        ("", {"data/secret/2.in": ""}, "secret/2 lacks an input or an answer"),
        ("", {"data/secret/1.files/a": ""}, "files beside"),
        ("", {"data/secret/2.txt": ("link", "../../../elsewhere")}, "not a relative link"),
        ("", {"problem.yaml": "name: Old"}, "states no time limit"),
        ("", {"problem.yaml": "limits: [1"}, "problem.yaml cannot be used"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(folder, settings, files, cause):
    with pytest.raises(AssayError, match=f"\n  double: .*{cause}"):
        declared(problem(folder, settings, files))


def test_time_limit_is_part_of_what_a_verdict_depends_on(folder):
    files = {"problem.yaml": "name: Old", "domjudge-problem.ini": "timelimit='2.5'\n"}
    task = declared(problem(folder, files=files)).design.tasks["double"]
    other = declared(problem(folder, suite={"time_limit_seconds": 3})).design.tasks["double"]
    assert (task.source.time_limit_seconds, other.source.time_limit_seconds) == (2.5, 3)
    assert task.files["settings"] != other.files["settings"]


def test_public_problem_with_no_solution_qualifies_by_its_answers(folder, bubblewrap):
    configure(folder, public("contest-kth2014"), {"time_limit_seconds": 30})
    task = Visitor(folder, "numbertree")
    assert task.qualify().caveats == [
        "no accepted solution came with it, so its time limit is untried"
    ]
    assert task.verdict(task.prepared.task_files.gold) == "fail"
    right = task.run_tests(solving(NUMBERTREE))
    assert right.verdict(task.expected) == "pass" and right.log.count(b"accepted") == 3 + 26
    assert task.verdict(solving(NUMBERTREE.replace('"R"', '"L"'))) == "fail"


def test_problems_of_2014_are_too_old_for_a_recent_model(folder):
    contamination = {"cutoffs": {"scripted/right": "2025-01"}, "eligibility": {}}
    configure(folder, public("contest-kth2014"), {"time_limit_seconds": 2})
    tasks = declared(folder).design.tasks
    assert len(tasks) == 6 and {task.published for task in tasks.values()} == {date(2014, 1, 1)}
    suite = {"time_limit_seconds": 2, "published": "2014-04-13"}
    configure(folder, public("contest-kth2014"), suite, contamination=contamination)
    with pytest.raises(AssayError) as refusal:
        declared(folder)
    assert all(f"{name} was published on 2014-04-13" in str(refusal.value) for name in tasks)
