"""Sets up and tests Node projects, alone or in a workspace of npm, pnpm or Yarn."""

import json
import re
import shlex
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from posixpath import join, normpath, relpath
from typing import Any

from assay.mining.candidates import Dropped
from assay.mining.history import Tree
from assay.mining.paths import folders_above, named_like_a_node_test
from assay.mining.projects.base import Recipe

DOCKERFILE = """\
# Drafted by `assay mine`. Add the system packages that the project needs.
FROM node:22-bookworm-slim
RUN apt-get update \\
 && apt-get install -y --no-install-recommends ca-certificates git procps python3 \\
 && rm -rf /var/lib/apt/lists/*
"""
_REPORTER = "node_modules/.assay"
"""Jest has no JUnit reporter of its own. This keeps one apart from the project's packages."""
_RUNNERS = {
    "vitest": "vitest run {flags} --reporter=junit --outputFile={report}",
    "jest": "JEST_JUNIT_OUTPUT_FILE={report} JEST_JUNIT_CLASSNAME='{filepath}' "
    "JEST_JUNIT_TITLE='{classname} {title}' jest {flags} --ci --coverage=false "
    f'--reporters="$top/{_REPORTER}/node_modules/jest-junit" --runTestsByPath',
    "mocha": "mocha {flags} --reporter xunit --reporter-option output={report}",
    "node": "node {flags} --test --test-reporter=junit --test-reporter-destination={report}",
}
_CALL = re.compile(r"\b(vitest|jest|mocha|(?:node|tsx)(?=[^&|;]* --test\b))(?![\w.-])([^&|;]*)")
_KEPT_FLAG = re.compile(
    r"(?<!\S)(?:(?:--(?:import|require|(?:experimental-)?loader|conditions|config|ui|timeout"
    r"|env(?:ironment)?)|-r|-C)[ =]\S+|--(?:experimental-(?!test-coverage)[\w-]+|globals|exit))"
)
_DEFINES_A_TEST = re.compile(r"\b(it|test|describe|suite)(\.\w+)*[(`]|\bruleTester\.run\(")
_FOR_THE_COMPILER = re.compile(r"\.[cm]?tsx?$")


class Node:
    """The `Project` for Node."""

    def recipe(self, tree: Tree, package: str) -> Recipe:
        packages = _Packages(tree)
        top = packages.top(package)
        named = str(packages.manifest(top).get("packageManager", "")).partition("+")[0]
        pnpm = named if re.fullmatch(r"pnpm@[\w.-]+", named) else "pnpm@10"
        berry = named.replace("yarn@", "") if re.fullmatch(r"yarn@[2-9][\w.-]*", named) else "4"
        setup = [
            *([f"cd {shlex.quote(top)}"] if top else []),
            "if [ -f pnpm-lock.yaml ]; then",
            f"  npx --yes {pnpm} install --no-frozen-lockfile --ignore-scripts",
            "elif [ -f .yarnrc.yml ]; then",
            "  YARN_NODE_LINKER=node-modules "
            f"npx --yes --package @yarnpkg/cli-dist@{berry} yarn install --mode=skip-build",
            "elif [ -f yarn.lock ]; then",
            "  npx --yes yarn@1 install --pure-lockfile --ignore-scripts --ignore-engines",
            "else",
            "  npm install --no-save --ignore-scripts --no-audit --no-fund",
            "fi",
        ]
        if any(packages.depends_on(folder, "jest") for folder in packages.folders):
            where = f"--prefix {_REPORTER}"
            setup.append(f"npm install {where} --no-save --no-audit --no-fund jest-junit@16")
        own = (folder for folder in packages.folders if folder == top or package)
        if not packages.is_workspace(top) and not any(map(packages.dependencies, own)):
            return Recipe(DOCKERFILE)
        return Recipe(DOCKERFILE, tuple(setup))

    def runnable(self, tree: Tree, files: list[str]) -> list[str]:
        packages = _Packages(tree)
        return [
            path
            for path in files
            if named_like_a_node_test(path) or _DEFINES_A_TEST.search(tree.read(path))
            if not _FOR_THE_COMPILER.search(path) or packages.runs_typescript(path)
        ]

    def test_command(self, tree: Tree, package: str, files: list[str]) -> str:
        """Return a command that builds what the tests import, then runs each in its package."""
        packages, groups = _Packages(tree), defaultdict(list)
        for path in files:
            groups[packages.test_package(path)].append(path)
        top = packages.top(files[0].rpartition("/")[0])
        builds = dict.fromkeys(each for path in files for each in packages.to_build(path))
        steps = [f'top="$PWD"/{shlex.quote(top)}' if top else 'top="$PWD"']
        steps += (f"(cd {shlex.quote(folder or '.')} && npm run build)" for folder in builds)
        for number, (folder, paths) in enumerate(groups.items(), 1):
            runner = packages.runner(folder, paths)
            if len(groups) > 1:
                runner = runner.replace("{report}", f"{{report}}.{number}")
            search = 'PATH="$PWD/node_modules/.bin:$top/node_modules/.bin:$PATH"'
            names = shlex.join(relpath(path, folder or ".") for path in paths)
            steps.append(f"(cd {shlex.quote(folder or '.')} && {search} {runner} {names})")
        if len(groups) > 1:
            parts = "sed 's/<?xml[^>]*>//' {report}.*"
            steps.append(f"(echo '<testsuites>'; {parts}; echo '</testsuites>') > {{report}}")
        return "; ".join(steps)


class _Packages:
    """The packages of one commit, by folder. The top of the repository is the empty name."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._manifests: dict[str, dict[str, Any]] = {}
        manifests = (path.rpartition("/") for path in tree.paths if "node_modules/" not in path)
        self.folders = sorted(folder for folder, _, name in manifests if name == "package.json")

    def manifest(self, folder: str) -> dict[str, Any]:
        if folder not in self._manifests:
            self._manifests[folder] = {}
            with suppress(ValueError, TypeError):
                self._manifests[folder] |= json.loads(self._tree.read(join(folder, "package.json")))
        return self._manifests[folder]

    def dependencies(self, folder: str) -> list[str]:
        kinds = ("dependencies", "devDependencies", "peerDependencies")
        return [name for kind in kinds for name in self.manifest(folder).get(kind) or ()]

    def depends_on(self, folder: str, name: str) -> bool:
        return name in self.dependencies(folder)

    def is_workspace(self, folder: str) -> bool:
        listed = join(folder, "pnpm-workspace.yaml") in self._tree.paths
        return listed or "workspaces" in self.manifest(folder)

    def top(self, folder: str) -> str:
        """Return where a package's dependencies are installed: its workspace, or else itself."""
        above = self._packages_above(f"{folder}/")
        return next(filter(self.is_workspace, above), above[0])

    def test_package(self, path: str) -> str:
        """Return the nearest package above a test that says how its tests run."""
        above = self._packages_above(path)
        return next(filter(self._test_script, above), above[0])

    def runs_typescript(self, path: str) -> bool:
        """Return False if the runner is given only JavaScript, so TypeScript only tests types."""
        _, arguments = self._test_script(self.test_package(path)) or ("", "")
        return bool(re.search(r"ts\b|tsx", arguments)) or not re.search(
            r"\*\S*\.[cm]?js\b", arguments
        )

    def runner(self, folder: str, paths: list[str]) -> str:
        name, arguments = self._test_script(folder) or (self._installed_runner(folder, paths), "")
        flags = _KEPT_FLAG.findall(arguments)
        if name == "tsx":
            flags.append("--import tsx")
        command = _RUNNERS.get(name, _RUNNERS["node"]).replace("{flags} ", " ".join([*flags, ""]))
        if "--experimental-vm-modules" in str(self._scripts(folder)):
            return f"NODE_OPTIONS=--experimental-vm-modules {command}"
        return command

    def to_build(self, test: str) -> list[str]:
        """Return in order the workspace's packages that a test needs and git has no build of."""
        home, text = self._packages_above(test)[0], self._tree.read(test)
        seen, order = set(), []

        def visit(folder: str) -> None:
            if folder not in seen:
                seen.add(folder)
                for name in self.dependencies(folder):
                    if name in self._by_name:
                        visit(self._by_name[name])
                order.append(folder)

        visit(home)
        name = re.escape(str(self.manifest(home).get("name")))
        if not re.search(rf"""["'](({name}|\.[./]*/(dist|build|lib))[/"']|[./]+["'])""", text):
            order.remove(home)
        return list(filter(self._needs_building, order))

    def _needs_building(self, folder: str) -> bool:
        manifest = self.manifest(folder)
        entries = re.findall(
            r'"([^"*]+\.[cm]?js)"', json.dumps([manifest.get(k) for k in ("main", "exports")])
        )
        missing = {normpath(join(folder, entry)) for entry in entries} - self._tree.paths
        return bool(missing) and "build" in self._scripts(folder)

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {str(self.manifest(folder).get("name")): folder for folder in self.folders}

    def _packages_above(self, path: str) -> list[str]:
        """Return them nearest first. A package.json among tests only sets their module type."""
        folders = reversed(["", *folders_above(path)])
        tests = self._tree.test_folders
        own = (each for each in folders if tests.isdisjoint(folders_above(f"{each}/")))
        return [folder for folder in own if folder in self.folders] or [""]

    def _scripts(self, folder: str) -> dict[str, Any]:
        scripts = self.manifest(folder).get("scripts")
        return scripts if isinstance(scripts, dict) else {}

    def _test_script(self, folder: str) -> tuple[str, str] | None:
        """Return the runner that a package's test scripts call, and its arguments."""
        scripts = self._scripts(folder)
        names = sorted((name for name in scripts if re.search("test|unit", name)), key=len)
        calls = (_CALL.search(str(scripts[name])) for name in names)
        return next(((call[1], call[2]) for call in calls if call), None)

    def _installed_runner(self, folder: str, paths: list[str]) -> str:
        if any("node:test" in self._tree.read(path) for path in paths):
            return "node"
        for each in self._packages_above(f"{folder}/"):
            for name in ("vitest", "jest", "mocha"):
                if self.depends_on(each, name):
                    return name
        raise Dropped("no_runner", f"{paths[0]} is for no runner that is known. Use --test.")
