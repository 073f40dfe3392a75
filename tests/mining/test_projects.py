import json

import pytest
from support.history import assay, results

from assay.mining import projects
from assay.mining.candidates import Dropped
from assay.study.config.reader import Config


def package(**fields):
    return json.dumps(fields)


def guess(repo, start, change, given=None):
    repo.commit("Start", start)
    repo.commit("Change", change)
    parts = repo.split_last()
    return projects.test_command(parts, "", projects.language_of(parts.fixed, ""), given)


def recipe(repo, language, files):
    repo.commit("Start", files)
    history = repo.history()
    return projects.PROJECTS[language].recipe(history.tree(history.tip), "")


def test_one_package_of_a_node_workspace_is_mined_with_all_that_its_change_needs(
    repo, folder, bubblewrap
):
    def unit(name, value):
        test = (
            "const { test } = require('node:test');\nconst assert = require('node:assert');\n"
            f"test('{name} is {value}', () => {{\n"
            f"  assert.equal(require('../a.js'), {value});\n}});\n"
        )
        code = f"module.exports = {value};\n"
        return {f"packages/{name}/a.js": code, f"packages/{name}/test/a.test.js": test}

    manifests = {
        f"packages/{name}/package.json": package(name=name, scripts={"test": "node --test"})
        for name in ("one", "two")
    }
    repo.commit("Start", manifests | unit("one", 1) | unit("two", 1))
    other = repo.commit("Raise two", unit("two", 2))
    both = repo.commit("Raise both", unit("one", 3) | unit("two", 3))

    assay("mine", repo.root, "--into", folder.root, "--path", "packages/one/")

    rows = results(folder.root / "tasks")
    assert other not in rows
    assert (rows[both]["task"], rows[both]["fail_to_pass"]) == (f"one-{both[:10]}", "1")

    assay("mine", repo.root, "--into", folder.root / "all", "--last", 1)

    row = results(folder.root / "all")[both]
    assert (row["fail_to_pass"], row["detail"]) == ("2", "")


@pytest.mark.parametrize(
    ("manifest", "wanted"),
    [
        ({"scripts": {"test": "vitest --coverage"}}, " vitest run --reporter=junit"),
        ({"scripts": {"test": "npm run test:unit", "test:unit": "jest -w 2"}}, " jest --ci"),
        ({"scripts": {"test": "c8 mocha -r ts/register 'test/*'"}}, " mocha -r ts/register --rep"),
        ({"scripts": {"test": "node build.js && tsx --test"}}, " node --import tsx --test "),
        ({"devDependencies": {"mocha": "11"}}, " mocha --reporter xunit"),
    ],
)
def test_the_runner_is_the_one_that_the_package_calls(repo, manifest, wanted):
    change = {"a.js": "1", "test/a.js": "it('works')", "test/shared.js": "exports.x = 1"}
    command = guess(repo, {"package.json": package(**manifest)}, change)
    assert wanted in command and command.endswith(" test/a.js)")


def test_tests_of_types_are_not_handed_to_a_runner_of_javascript(repo):
    start = {"package.json": package(scripts={"test": "mocha 'test/*.test.js'"})}
    change = {"a.js": "1", "test/a.test.js": "", "test/types.test.ts": ""}
    assert guess(repo, start, change).endswith("{report} test/a.test.js)")


def test_an_unknown_runner_is_not_guessed(repo):
    with pytest.raises(Dropped, match="no_runner"):
        guess(
            repo, {"package.json": package(scripts={"test": "ava"})}, {"a.js": "", "a.test.js": ""}
        )


def test_a_sibling_that_git_holds_no_build_of_is_built_with_the_patch(repo):
    built = {"main": "dist/index.js", "scripts": {"build": "tsc", "test": "vitest"}}
    start = {
        "package.json": package(workspaces=["*"]),
        "core/package.json": package(name="core", **built),
        "app/package.json": package(name="app", dependencies={"core": "*"}, **built),
    }
    command = guess(repo, start, {"app/src/a.ts": "", "app/src/a.test.ts": "import './a'"})
    assert "(cd core && npm run build); (cd app && PATH" in command
    assert command.count("npm run build") == 1


def test_a_change_to_test_data_alone_runs_the_tests_nearest_to_it(repo):
    start = {"tests/lexer/test_files.py": "", "tests/test_far.py": ""}
    change = {"a.py": "", "tests/lexer/files/new one.sql": ""}
    assert (
        guess(repo, start, change, "go {report} {tests}") == "go {report} tests/lexer/test_files.py"
    )


def test_python_needs_no_setup_for_pytest_and_linters(repo):
    manifest = "[project]\ndependencies = []\n[dependency-groups]\ndev = ['pytest>=8', 'ruff']\n"
    assert recipe(repo, "python", {"pyproject.toml": manifest}).setup == ()


def test_a_project_that_this_machine_has_installed_is_not_run_on_the_host(repo, folder):
    repo.commit("Start", {"src/click/__init__.py": "", "tests/test_a.py": ""})
    assay("mine", repo.root, "--into", folder.root, fails=True)
    assert not Config(folder.root).environments["python"].host


def test_python_setup_installs_what_the_tests_need(repo):
    manifest = (
        "[project]\ndependencies = ['attrs']\n[dependency-groups]\n"
        "test = ['pytest-mock>=3', {include-group = 'clock'}]\n"
        "clock = ['freezegun']\ndocs = ['x']\n"
    )
    found = recipe(repo, "python", {"pyproject.toml": manifest, "requirements-test.txt": "six"})
    script = "\n".join(found.setup)
    for wanted in ("pytest freezegun 'pytest-mock>=3'\n", "-r requirements-test.txt", "--editable"):
        assert wanted in script
