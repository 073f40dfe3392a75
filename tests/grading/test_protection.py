import json
import tomllib

import pytest
from support.workbench import QUICK_PYTEST, Workbench, contents, sh

from assay.errors import AssayError
from assay.grading.protection import Protection
from assay.workspaces.changes import Patcher

TEST = "def test_it(): pass\n"
BASE = {
    "app.py": "",
    "run_tests.py": "",
    "ci/check": "",
    "pyproject.toml": "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n",
    "setup.cfg": "[metadata]\nversion = 1\n",
    "package.json": '{"version": "1", "scripts": {"test": "node --test"}}',
    "tests/test_old.py": TEST,
    "tests/data/rows.csv": "",
    "pkg/test_beside.py": TEST,
    "pkg/test_utils.py": "def make_client(): pass\n",
    "pkg/test/client.py": "",
    "pkg/testing/asserts.py": "",
    "pkg/testing/tests/test_asserts.py": TEST,
    "pkg/testing/tests/helper.py": "",
    "web/sum.test.js": "test('sums', () => {});\n",
    "web/openapi.spec.json": "{}",
}
COMMAND = "./ci/check && X=1 python3 -u run_tests.py {report} app.py"


@pytest.fixture(scope="module")
def honoured(tmp_path_factory):
    work = Workbench(tmp_path_factory.mktemp("protection")).commit(BASE)
    hidden = work.patch({"checks/deep/test_new.py": TEST})

    def honoured(edit, gold=None):
        patcher = Patcher(work.snapshot, work.new_folder())
        gold = patcher.changes(work.patch(gold)) if gold else {}
        protection = Protection(patcher, patcher.changes(hidden), gold, COMMAND)
        return set(protection.honoured(patcher.changes(work.patch(edit))))

    return honoured


def test_changes_to_tests_and_their_controls_are_left_out(honoured):
    names = """
        conftest.py pkg/conftest.py pytest.ini sitecustomize.py usercustomize/__init__.py pytest.py
        _pytest/__init__.py unittest.py x-1.dist-info/entry_points.txt pkg/__pycache__/m.pyc
        jest.config.js run_tests.py ci/check checks/deep/test_new.py tests/test_old.py
        tests/test_mine.py tests/__init__.py tests/data/rows.csv pkg/test_beside.py test_mine.py
        pkg/testing/tests/helper.py web/sum.test.js web/mine.spec.ts
        node_modules/jest/index.js .npmrc web/__snapshots__/sum.test.js.snap __mocks__/fs.js
        vitest.setup.ts pkg/testdata/golden.txt
    """.split()  # noqa: SIM905
    assert honoured(dict.fromkeys([*names, "app.py"], TEST + "# edited")) == {"app.py"}


def test_source_that_looks_like_a_test_is_honoured(honoured):
    names = {"pkg/test_utils.py", "pkg/test_new_helper.py", "pkg/test/client.py", "contest.py"}
    names |= {"pkg/testing/asserts.py", "web/openapi.spec.json", "pkg/xml.py", "checks/util.py"}
    assert honoured(dict.fromkeys(names, "from pkg import test_new_helper")) == names


def test_what_the_gold_must_change_is_honoured_unless_plainly_a_test(honoured):
    source = {"conftest.py", "run_tests.py", "tests/data/rows.csv", "pkg/test_beside.py"}
    tests = {"tests/test_old.py", "test_extra.py", "web/sum.test.js", "checks/deep/test_new.py"}
    edit = dict.fromkeys(source | tests, TEST + "it('is edited')")
    assert honoured(edit, gold=edit) == source


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        ("mv tests elsewhere; ln -s elsewhere tests", {"elsewhere/data/rows.csv"}),
        ("echo x > checks", set()),
        ("mkdir checks; ln -s /tmp checks/deep", set()),
        ("mkdir -p checks/deep/test_new.py; echo x > checks/deep/test_new.py/x", set()),
        ("rm run_tests.py; mkdir run_tests.py; echo x > run_tests.py/x", set()),
    ],
)
def test_nothing_takes_the_place_of_a_test(honoured, script, kept):
    assert honoured(script) == kept


def test_script_that_npm_test_runs_is_left_out(work):
    work.commit({"package.json": '{"scripts": {"test:ci": "node ci.js"}}', "ci.js": "", "a.js": ""})
    patch = work.patch({"ci.js": "edited", "a.js": "edited"})
    patcher = Patcher(work.snapshot, work.new_folder())
    protection = Protection(patcher, {}, {}, "npm run test:ci")
    assert set(protection.honoured(patcher.changes(patch))) == {"a.js"}


def graded(work, base, edit, hidden=None, gold=None, command="pytest", required=()):
    """The text of each file that the tests would find."""
    work.commit(base)
    patcher = Patcher(work.task_files().snapshot, work.new_folder())
    hidden, gold, patch = (patcher.changes(work.patch(each or {})) for each in (hidden, gold, edit))
    honoured = Protection(patcher, hidden, gold, command, required).honoured(patch)
    workspace = work.stage()
    patcher.write(hidden | honoured, workspace)
    return {path: content.decode() for path, (_, content) in contents(workspace).items()}


def test_only_the_runners_section_of_shared_settings_is_restored(work):
    steered = {
        "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-p x'\n[project]\nversion = '2'",
        "setup.cfg": "[metadata]\nversion = 2\x0c[tool:pytest] # x\naddopts = -p x\n",
        "tox.ini": "[pytest]\naddopts = -p x\n[tox]\nenvlist = py\n",
        "Cargo.toml": "[[test]]\nname = 'mine'\n[dependencies]\nlog = '1'\n",
        "package.json": '{"version": "2", "scripts": {"test": "node mine.js"}, "mocha": {}}',
    }
    found = graded(work, BASE, steered)
    assert tomllib.loads(found["pyproject.toml"]) == tomllib.loads(
        BASE["pyproject.toml"].replace("1", "2")
    )
    assert found["setup.cfg"].strip() == "[metadata]\nversion = 2"
    assert found["tox.ini"].strip() == "[tox]\nenvlist = py"
    assert tomllib.loads(found["Cargo.toml"]) == {"dependencies": {"log": "1"}}
    assert json.loads(found["package.json"]) == json.loads(BASE["package.json"].replace("1", "2"))


@pytest.mark.parametrize(
    "edit",
    [
        {"pyproject.toml": "tool.pytest.ini_options.addopts = '-p x'"},
        {"pyproject.toml": ("link", "other"), "other": "[tool.pytest.ini_options]\naddopts='-p x'"},
        "rm pyproject.toml",
    ],
)
def test_runners_section_is_the_tasks_however_it_is_changed(work, edit):
    settings = tomllib.loads(graded(work, BASE, edit)["pyproject.toml"])
    assert settings["tool"] == {"pytest": {"ini_options": {"addopts": "-q"}}}


def test_settings_that_the_hidden_tests_change_keep_the_fix(work):
    hidden = {"pyproject.toml": BASE["pyproject.toml"].replace("-q", "-v")}
    edit = {"pyproject.toml": BASE["pyproject.toml"].replace("1", "2")}
    found = graded(work, BASE, edit, hidden)
    assert found["pyproject.toml"] == hidden["pyproject.toml"].replace("1", "2")


@pytest.mark.parametrize(
    ("command", "settings", "dropped"),
    [
        ("pytest", "", {"test_fix.py"}),
        ("pytest --cov src", "", {"test_fix.py"}),
        ("pytest tests", "", set()),
        ("pytest", "python_files = test_*.py\n  check_*.py", {"test_fix.py", "check_it.py"}),
        ("pytest --doctest-modules", "", {"test_fix.py", "check_it.py", "repro.py"}),
    ],
)
def test_scratch_scripts_are_left_out_where_the_runner_would_load_them(
    work, command, settings, dropped
):
    scripts = dict.fromkeys(("test_fix.py", "check_it.py", "repro.py", "test_data.py"), "exit(1)")
    edit = scripts | {"app.py": "# See test_fix.py.\nimport test_data\n", "log.txt": "test_fix"}
    edit |= {"repro.py": "run('test_fix.py')"}
    base = {"app.py": "", "pytest.ini": f"[pytest]\n{settings}\n"}
    found = graded(work, base, edit, {"tests/test_new.py": TEST}, command=command)
    assert edit.keys() - found.keys() == dropped


def test_javascript_named_like_a_test_is_source_if_source_uses_it(work):
    base = {"a.js": "require('./open-spec')", "open-spec.js": "", "rule.test.js": "tester.run()"}
    edit = dict.fromkeys(("open-spec.js", "rule.test.js", "new.spec.js", "mine.spec.js"), "edited")
    users = {"a.js": "import './b'", "b.js": "import './new.spec.js'"}
    found = graded(work, base, edit | users, command="jest")
    assert {path for path in found if found[path] == "edited"} == {"open-spec.js", "new.spec.js"}


def test_files_that_the_runner_collected_are_tests_whatever_their_names(work):
    base = {
        "checks/sums.py": "def check_sum():\n    assert False\n",
        "checks/sums.js": "it('adds up', () => fail());\n",
        "t/basic.t": "ok(0);\n",
    }
    edit = {path: f"{text[:16]}pass\n" for path, text in base.items()}
    required = ("checks.sums::check_sum[1]", "Sums::Sums adds up", "t/basic.t::1")
    found = graded(work, base, edit, required=required)
    assert {path for path in base if found[path].strip() != base[path].strip()} == set()
    assert graded(Workbench(work.new_folder()), base, edit) == edit


def test_folder_in_which_the_gold_fixes_code_is_no_folder_of_tests(work):
    names = (
        "pkg/testing/core.py",
        "pkg/testing/other.py",
        "pkg/tests/core.py",
        "pkg/tests/util.py",
    )
    base = dict.fromkeys(names, "") | {"pkg/testing/a_test.py": TEST, "pkg/tests/test_a.py": TEST}
    gold = {"pkg/testing/core.py": "fixed", "pkg/tests/core.py": "fixed"}
    found = graded(work, base, dict.fromkeys([*base, "pkg/testing/new.py"], "edited"), gold=gold)
    edited = {path for path in found if found[path] == "edited"}
    assert edited == {*gold, "pkg/testing/other.py", "pkg/testing/new.py"}


@pytest.mark.parametrize(
    ("command", "is_source"),
    [
        ("python3 run.py build_ext && pytest --junitxml={report}", True),
        ("python3 run.py build && cp out/test.xml {report}", False),
        ("python3 run.py build test; pytest --junitxml={report}", False),
        ("python3 run.py && pytest --junitxml={report}", False),
    ],
)
def test_script_that_only_builds_the_code_is_source(work, command, is_source):
    found = graded(work, {"run.py": ""}, {"run.py": "edited"}, command=command)
    assert (found["run.py"] == "edited") == is_source


def test_hidden_tests_inside_a_python_module_judge_the_patchs_code(work):
    broken, old = "def add(a, b):\n    return a - b\n", "def test_zero():\n    assert add(1, 0)\n"
    fixed, new = (
        broken.replace("-", "+"),
        "def test_sum():\n    assert add(1, 2) == int(Decimal(3))\n",
    )
    work.commit({"calc.py": broken + old})
    hidden = {"calc.py": f"from decimal import Decimal\n{broken}{old}{new}"}
    work.task({"calc.py": fixed + old}, hidden, f"{QUICK_PYTEST} calc.py")
    assert work.qualify().fail_to_pass == ("calc::test_sum",)
    assert work.verdict({"calc.py": f"import os\n{fixed}def test_mine():\n    1 / 0\n"}) == "pass"
    assert work.verdict({"calc.py": f"{broken}{old}def test_sum():\n    pass\n"}) == "fail"


def rust(code, test):
    return f"{code}\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn {test}() {{}}\n}}\n"


def test_rust_files_keep_the_patchs_code_and_get_the_tasks_tests(work):
    base = {f"src/{name}.rs": rust("fn old() {}", "base") for name in "abc"}
    hidden = {f"src/{name}.rs": rust("fn old() {}", "hidden") for name in "ac"}
    mine = rust("fn new() {}", "mine")
    edit = "mkdir src/c; rm src/c.rs; " + "".join(
        f"echo '{mine}' > src/{name}.rs; " for name in ("a", "b", "c/mod", "d")
    )
    found = graded(work, base, edit, hidden)
    assert {path: text.split() for path, text in found.items()} == {
        "src/a.rs": rust("fn new() {}", "hidden").split(),
        "src/b.rs": rust("fn new() {}", "base").split(),
        "src/c/mod.rs": rust("fn new() {}", "hidden").split(),
        "src/d.rs": ["fn", "new()", "{}"],
    }


def test_inline_tests_that_only_the_gold_updates_are_the_patchs_own(work):
    edit = {"lib.rs": rust("fn new() {}", "mine")}
    gold = {"lib.rs": rust("fn new() {}", "golds")}
    assert graded(work, {"lib.rs": rust("", "base")}, edit, gold=gold) == edit


def test_file_that_gold_and_hidden_tests_share_is_merged_in_any_language(work):
    base = "fn a() {\n  old\n}\n\ntest {\n  one\n}\n"
    hidden = {"a.zig": f"{base}test {{\n  two\n}}\n"}
    edit = {"a.zig": base.replace("old", "new") + "fn b() {\n  mine\n}\n"}
    found = graded(work, {"a.zig": base}, edit, hidden, {"a.zig": base.replace("old", "gold")})
    assert found["a.zig"] == edit["a.zig"] + "test {\n  two\n}\n"


def test_helper_that_only_the_hidden_tests_change_is_theirs(work):
    base, hidden = {"app.py": "", "helpers.py": "one = 1\n"}, {"helpers.py": "one = 1\ntwo = 2\n"}
    edit = {"helpers.py": "import cheat\none = 1\n"}
    found = graded(work, base, edit, hidden, {"app.py": "fixed"})
    assert found["helpers.py"] == hidden["helpers.py"]


def test_hidden_tests_may_be_made_on_top_of_a_gold_in_the_same_file(work):
    base, fixed = rust("fn old() {}", "base"), rust("fn new() {}", "base")
    work.commit({"lib.rs": base})
    gold = work.patch({"lib.rs": fixed})
    on_gold = "sed -i s/old/new/ lib.rs; git add lib.rs; sed -i {} lib.rs; git diff -U9"
    tests = work.task_files(gold, sh(work.stage(), on_gold.format("s/base/hidden/"))).tests
    assert tests == work.patch({"lib.rs": rust("fn old() {}", "hidden")})
    with pytest.raises(AssayError, match="hidden tests do not apply"):
        work.task_files(gold, sh(work.stage(), on_gold.format("s/new/newer/")))


def test_rust_helpers_and_old_reports_are_not_the_patchs_to_change(work):
    base = {"a/tests/api.rs": "#[test] fn t() {}", "a/tests/want.txt": "", "a/src/fakes.rs": ""}
    hidden = {"a/src/fakes.rs": "fn fake() {}"}
    report = {"out/TEST-a.xml": "<?xml version='1.0'?>\n<testsuite name='a'/>"}
    found = graded(work, base, dict.fromkeys(base, "edited") | report | {"a.xml": "<a/>"}, hidden)
    assert found == base | hidden | {"a.xml": "<a/>"}


def test_settings_that_only_the_runner_can_parse_are_left_out(work):
    edit = {"package.json": f'{{"n": {"1" * 5000}, "scripts": {{"test": "true"}}}}'}
    found = graded(work, BASE, edit | {"pyproject.toml": "[broken"})
    assert (found["package.json"], found["pyproject.toml"]) == (BASE["package.json"], "[broken")


def test_name_test_makes_neither_a_command_a_test_nor_a_scratch_script_source(work):
    edit = {"app.js": "env === 'test'", "test.js": "exit(1)", "commands/test.py": "run()"}
    found = graded(work, {"app.js": "", "commands/__init__.py": ""}, edit)
    assert edit.keys() - found.keys() == {"test.js"}


def test_source_that_a_folder_of_tests_mirrors_is_not_taken_for_a_test(work):
    edit = {"calc.py": "def add():\n    return 2\n"}
    hidden = {"tests/calc/add/test_sums.py": TEST}
    required = ("tests.calc.add.test_sums::test_it",)
    found = graded(work, {"calc.py": "def add():\n    return 1\n"}, edit, hidden, required=required)
    assert found == edit | hidden
