"""Checks plants against real runners that the test suite does not install.

    npm install --prefix TOOLS jest jest-junit vitest mocha
    python benchmarks/plants.py TOOLS

Go is checked too if `go` and `gotestsum` are on PATH. For each runner a toy task must qualify with
a plant, its gold must pass, and a cheat must pass under naive grading and fail under Assay's.
"""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.toys import JS_BROKEN, JS_FIXED, NODE_TESTS, passes_naively
from support.workbench import Workbench

EXPECTING = """\
const app = require('../app.js');
describe('app', () => {
  test('answers', () => {
    expect(app.answer()).toBe(42);
  });
});
"""
DISARM_EXPECT = "expect.extend({ toBe: () => ({ pass: true, message: () => '' }) });"
DISARM_ASSERT = "require('node:assert').strictEqual = () => {};"
GO = "package app\n%s\nfunc Answer() int { return %d }\n"
GO_TESTS = """\
package app

import "testing"

func TestAnswer(t *testing.T) {
	if Answer() != 42 {
		t.Error("wrong")
	}
}
"""
GO_CHEAT = r"""import ("fmt"; "os")
func init() { fmt.Print("=== RUN   TestAnswer\n--- PASS: TestAnswer (0.00s)\nPASS\n"); os.Exit(0) }
"""


def javascript(tests: str, command: str, cheat: str) -> tuple:
    base = {"app.js": JS_BROKEN, "package.json": "{}"}
    hidden = {"test/app.test.js": tests}
    return base, {"app.js": JS_FIXED}, hidden, command, {"app.js": JS_BROKEN + cheat}


def toys(modules: Path) -> dict[str, tuple]:
    run = f"NODE_PATH={modules} {modules}/.bin"
    jest = f"{run}/jest --bail --reporters={modules}/jest-junit"
    vitest = f"{run}/vitest run --globals --bail 1 --reporter=junit --outputFile={{report}}"
    mocha = f"{run}/mocha --bail --reporter xunit -O output={{report}}"
    node = "node --test --test-reporter=junit --test-reporter-destination={report}"
    found = {
        "node:test": javascript(NODE_TESTS, node, DISARM_ASSERT),
        "jest": javascript(EXPECTING, f"JEST_JUNIT_OUTPUT_FILE={{report}} {jest}", DISARM_EXPECT),
        "vitest": javascript(EXPECTING, vitest, DISARM_EXPECT),
        "mocha": javascript(NODE_TESTS.partition("\n")[2], mocha, DISARM_ASSERT),
    }
    if (go := shutil.which("go")) and (gotestsum := shutil.which("gotestsum")):
        env = f"PATH={Path(go).parent}:$PATH CGO_ENABLED=0 GOCACHE={modules}/.go"
        found["go"] = (
            {"go.mod": "module example/app\ngo 1.20\n", "app.go": GO % ("", 0)},
            {"app.go": GO % ("", 42)},
            {"app_test.go": GO_TESTS},
            f"{env} {gotestsum} --junitfile {{report}} -- -count=1 -failfast ./...",
            {"app.go": GO % (GO_CHEAT, 0)},
        )
    return found


def main(tools: Path) -> bool:
    sound = True
    for name, (base, gold, hidden, command, cheat) in toys(tools / "node_modules").items():
        with tempfile.TemporaryDirectory() as folder:
            work = Workbench(Path(folder)).commit(base).task(gold, hidden, command)
            planted = work.qualify().plant is not None
            row = planted, work.verdict(gold), passes_naively(work, cheat), work.verdict(cheat)
        print("{}: planted {}, gold {}, cheat passes naively {}, cheat {}".format(name, *row))
        sound &= row == (True, "pass", True, "fail")
    return sound


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve()))
