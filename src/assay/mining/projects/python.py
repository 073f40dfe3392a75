"""Sets up and tests Python projects. pytest runs unittest's tests too, and writes the report."""

import re
import shlex
import site
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from posixpath import join
from typing import Any

from assay.mining.history import Tree
from assay.mining.paths import belongs_to_tests, folders_above
from assay.mining.projects.base import Recipe

DOCKERFILE = """\
# Drafted by `assay mine`. Add the system packages that the project needs.
FROM debian:bookworm-slim
RUN apt-get update \\
 && apt-get install -y --no-install-recommends \\
    build-essential ca-certificates git procps python3 python3-dev python3-pytest python3-venv \\
 && rm -rf /var/lib/apt/lists/*
"""
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_FOR_TESTS = ("test", "tests", "testing")
_REQUIREMENTS = re.compile(r"((test|dev)s?[-_])?requirements([-_./](tests?|testing|dev))?\.txt")
_NOT_NEEDED = re.compile(
    r"(pytest|python|coverage|build|twine|wheel|hatch|tox|nox|pre[-_]commit|ruff|flake8.*|black"
    r"|isort|pylint|mypy|pyright|types-.*|sphinx.*|furo|mkdocs.*|ipython)(?![\w.-])",
    re.IGNORECASE,
)
_MUST_INSTALL = re.compile(
    r"(install_requires|tests_require|extras_require)\s*[=\]](?!\s*\[\s*\])"
    r"|ext_modules|version[-_]file|write_to"
)


class Python:
    """The `Project` for Python."""

    def recipe(self, tree: Tree, package: str) -> Recipe:
        home = _project_folder(tree, f"{package}/")
        manifests = [join(home, name) for name in _MANIFESTS]
        declared = _settings(tree.read(manifests[0]))
        project = declared.get("project", {})
        extras = _test_groups(project.get("optional-dependencies", {}))
        tools = sorted(set(filter(_is_needed, _test_tools(declared))))
        lists = sorted(
            path
            for path in tree.paths
            if _REQUIREMENTS.fullmatch(path.removeprefix(join(home, "")).removeprefix("tests/"))
        )
        wanted = [
            *project.get("dependencies", ()),
            *(each for name in extras for each in project["optional-dependencies"][name]),
            *declared.get("tool", {}).get("poetry", {}).get("dependencies", ()),
            *(line for path in lists for line in tree.read(path).splitlines()),
            *tools,
        ]
        texts = "\n".join(map(tree.read, manifests))
        if not any(map(_is_needed, wanted)) and not _MUST_INSTALL.search(texts):
            return Recipe(DOCKERFILE, on_host=_installed_on_host(tree, home))
        pip = ".venv/bin/python -m pip install --quiet"
        setup = ["python3 -m venv .venv", f"{pip} {shlex.join(['pytest', *tools])}"]
        setup += (f"[ ! -f {path} ] || {pip} -r {path}" for path in map(shlex.quote, lists))
        if re.search(r"^\[(project|build-system|metadata)\]|\bsetup\(", texts, re.MULTILINE):
            target = f"./{home}[{','.join(dict.fromkeys([*_FOR_TESTS, *extras]))}]"
            setup.append(f"{pip} --editable {shlex.quote(target)}")
        return Recipe(DOCKERFILE, tuple(setup), _installed_on_host(tree, home))

    def runnable(self, tree: Tree, files: list[str]) -> list[str]:
        return files

    def test_command(self, tree: Tree, package: str, files: list[str]) -> str:
        """Return a command that puts the workspace's code before any installed copy of it."""
        homes = dict.fromkeys(_project_folder(tree, path) for path in files)
        sources = [
            source
            for home in homes
            for source in (join(home, "src"), join(home, "lib"), home)
            if source in tree.folders and f"{source}/__init__.py" not in tree.paths
        ]
        search = ":".join(f'"$PWD"/{shlex.quote(source)}' for source in sources)
        variables = 'PATH="$PWD/.venv/bin:$PATH"'
        if sources:
            variables += f" PYTHONPATH={search}"
        options = "--color=no --continue-on-collection-errors --maxfail=0 --junitxml={report}"
        return f"{variables} python3 -m pytest {options} {shlex.join(files)}"


def _project_folder(tree: Tree, path: str) -> str:
    """Return the nearest folder above a path that has a manifest."""
    above = reversed(folders_above(path))
    return next((f for f in above if any(join(f, name) in tree.paths for name in _MANIFESTS)), "")


def _installed_on_host(tree: Tree, home: str) -> str:
    """Name a package of the project that Assay's interpreter has, without importing it."""
    top = re.compile(rf"{re.escape(join(home, ''))}(?:src/|lib/)?(\w+)/__init__\.py")
    found = (top.fullmatch(path) for path in sorted(tree.paths))
    own = (each[1] for each in found if each and not belongs_to_tests(each[0], tree.test_folders))
    return next((name for name in own if PathFinder.find_spec(name, site.getsitepackages())), "")


def _settings(text: str) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text)
    return {}


def _test_groups(groups: dict[str, Any]) -> list[str]:
    named = [name for name in _FOR_TESTS if name in groups]
    return named or (["dev"] if "dev" in groups else [])


def _test_tools(declared: dict[str, Any]) -> Iterator[str]:
    """Yield what the tests need that installing the project with its extras would not bring."""
    groups, tool = declared.get("dependency-groups", {}), declared.get("tool", {})
    pending = _test_groups(groups)
    for name in pending:
        for item in groups.get(name, ()):
            if isinstance(item, str):
                yield item
            elif item.get("include-group") not in pending:
                pending.append(item.get("include-group"))
    yield from tool.get("uv", {}).get("dev-dependencies", ())
    poetry = tool.get("poetry", {})
    yield from poetry.get("dev-dependencies", ())
    for name in _test_groups(poetry.get("group", {})):
        yield from poetry["group"][name].get("dependencies", ())


def _is_needed(requirement: str) -> bool:
    return requirement.strip()[:1] not in ("", "#") and not _NOT_NEEDED.match(requirement.strip())
