"""Grades toy tasks on the reports of real runners that the test suite does not install.

    apt-get install maven libsurefire-java libmaven-compiler-plugin-java \\
        libmaven-resources-plugin-java junit4 golang-go gotestsum
    python benchmarks/reports.py [RUNNER...]

It also needs `mocha`, `gradle` and `cargo-nextest` on PATH; a runner that is absent is left out.
Each task has an old test that the patch can make fail once or always. For each runner the task must
qualify, a fix must pass, even if the runner had to retry that test, and a wrong fix and a
regression must fail.
"""

import os
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.workbench import Workbench


@dataclass(frozen=True)
class Toy:
    program: str
    command: str
    path: str
    source: str
    """It has places for the answer, and for how many tries of the old test fail."""
    base: dict[str, str]
    hidden: dict[str, str]

    def patch(self, answer: int, failures: int) -> dict[str, str]:
        return {self.path: self.source % (answer, failures)}


JAVA = "public class App { static int answer() { return %d; } static int FAILURES = %d; }\n"
JAVA_OLD = """\
import org.junit.*;
%s public class OldTest {
  static int tries;
  @Test public void old() { Assert.assertTrue("\\u001b[31mred", tries++ >= App.FAILURES); }
  @Ignore @Test public void ignored() {}
}
"""
JAVA_NEW = {
    "src/test/java/NewTest.java": "import org.junit.*;\npublic class NewTest {\n"
    "  @Test public void answers() { Assert.assertEquals(42, App.answer()); }\n}\n"
}
POM = """\
<project><modelVersion>4.0.0</modelVersion>
<groupId>toy</groupId><artifactId>toy</artifactId><version>1</version>
<properties><maven.compiler.release>17</maven.compiler.release></properties>
<dependencies><dependency>
<groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
</dependency></dependencies></project>
"""
GRADLE = """\
plugins { id 'java' }
dependencies {
  testImplementation fileTree('/usr/share/java').include('junit4.jar', 'hamcrest.jar')
}
test { ignoreFailures = true; reports.junitXml.mergeReruns = %s }
"""
# Gradle's own retries come from a plugin. This runner gives Gradle the same events.
RETRYING = """\
import org.junit.runner.notification.RunNotifier;
import org.junit.runners.*;
import org.junit.runners.model.*;
public class Retrying extends BlockJUnit4ClassRunner {
  public Retrying(Class<?> type) throws InitializationError { super(type); }
  protected void runChild(FrameworkMethod method, RunNotifier notifier) {
    super.runChild(method, notifier);
    if (App.FAILURES > 0 && !isIgnored(method)) super.runChild(method, notifier);
  }
}
"""
RUST_OLD = """\
#[test]
fn old() {
    let tries: u32 = std::env::var("NEXTEST_ATTEMPT").unwrap().parse().unwrap();
    assert!(tries > toy::FAILURES, "\\x1b[31mred");
}
"""
GO_OLD = """\
package app

import ("os"; "testing")

func TestOld(t *testing.T) {
	tries, _ := os.ReadFile("tries")
	os.WriteFile("tries", append(tries, '.'), 0o644)
	if len(tries) < Failures { t.Error("\\x1b[31mred") }
}
"""
GO_NEW = """\
package app

import "testing"

func TestAnswer(t *testing.T) {
	if Answer() != 42 { t.Error("wrong") }
}
"""
MOCHA_OLD = """\
let tries = 0;
it('old', () => { if (tries++ < require('../app').failures) throw new Error('\\x1b[31mred\\0'); });
"""
MOCHA_NEW = "it('answers', () => require('assert').equal(require('../app').answer, 42));\n"


def collecting(command: str, reports: str) -> str:
    return f"{command}; code=$?; cp -r {reports} {{report}}; exit $code"


def gradle(cache: Path, merged: str) -> Toy:
    base = {
        "build.gradle": GRADLE % merged,
        "src/test/java/Retrying.java": RETRYING,
        "src/test/java/OldTest.java": JAVA_OLD % "@org.junit.runner.RunWith(Retrying.class)",
    }
    command = f"gradle -g {cache}/gradle --offline --no-daemon test"
    command = collecting(command, "build/test-results")
    return Toy("gradle", command, "src/main/java/App.java", JAVA, base, JAVA_NEW)


def toys(cache: Path) -> dict[str, Toy]:
    maven = (
        "cp -r /usr/share/maven-repo ~/m2; ln -s /usr/share/java ~/java; "
        "mvn -q -o -Dmaven.repo.local=$HOME/m2 -Dsurefire.rerunFailingTestsCount=1 test"
    )
    return {
        "mocha": Toy(
            "mocha",
            "mocha --retries 1 --reporter xunit -O output={report}",
            "app.js",
            "exports.answer = %d;\nexports.failures = %d;\n",
            {"test/old.js": MOCHA_OLD},
            {"test/new.js": MOCHA_NEW},
        ),
        "gotestsum": Toy(
            "gotestsum",
            f"GOCACHE={cache}/go gotestsum --junitfile {{report}} --rerun-fails=1 --packages ./...",
            "app.go",
            "package app\nfunc Answer() int { return %d }\nconst Failures = %d\n",
            {"go.mod": "module example/app\ngo 1.19\n", "old_test.go": GO_OLD},
            {"new_test.go": GO_NEW},
        ),
        "nextest": Toy(
            "cargo-nextest",
            collecting(
                f"RUSTUP_HOME={Path.home()}/.rustup cargo nextest run --offline --retries 1",
                "target/nextest/default/junit.xml",
            ),
            "src/lib.rs",
            "pub fn answer() -> u32 { %d }\npub const FAILURES: u32 = %d;\n",
            {
                "Cargo.toml": '[package]\nname = "toy"\nedition = "2021"\n',
                ".config/nextest.toml": '[profile.default.junit]\npath = "junit.xml"\n',
                "tests/old.rs": RUST_OLD,
            },
            {"tests/new.rs": "#[test]\nfn answers() { assert_eq!(toy::answer(), 42); }\n"},
        ),
        "surefire": Toy(
            "mvn",
            collecting(maven, "target/surefire-reports"),
            "src/main/java/App.java",
            JAVA,
            {"pom.xml": POM, "src/test/java/OldTest.java": JAVA_OLD % ""},
            JAVA_NEW,
        ),
        "gradle": gradle(cache, "false"),
        "gradle-merged": gradle(cache, "true"),
    }


def check(name: str, toy: Toy, folder: Path) -> bool:
    work = Workbench(folder).commit(toy.base | toy.patch(0, 0))
    command = f"export PATH={shlex.quote(os.environ['PATH'])}; {toy.command}"
    expected = work.task(toy.patch(42, 0), toy.hidden, command).qualify()
    fixed, retried, wrong, broken = (
        work.run_tests(work.patch(toy.patch(*values))).verdict(expected)
        for values in ((42, 0), (42, 1), (41, 0), (42, 9))
    )
    print(
        f"{name}: requires {expected.fail_to_pass} and {expected.pass_to_pass}; "
        f"fix {fixed}, retried {retried}, wrong {wrong}, regression {broken}",
        flush=True,
    )
    return (fixed, retried, wrong, broken) == ("pass", "pass", "fail", "fail")


def main(names: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        found = toys(Path(folder))
        chosen = names or [name for name, toy in found.items() if shutil.which(toy.program)]
        sound = [check(name, found[name], Path(folder, f"task-{name}")) for name in chosen]
    return bool(sound) and all(sound)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
