"""Implements `assay mine`, which turns a repository's history into a study's tasks."""

import os
import re
import shlex
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from assay.common.files import fingerprint, locked, remove_tree
from assay.common.terminal import say
from assay.errors import AssayError, Interrupted, printable
from assay.execution.jobs import no_invocation, run_interruptibly
from assay.mining.candidates import Scope, find_candidates
from assay.mining.destination import Destination, draft_study, find_destination, plain_name
from assay.mining.folder import mined_folders
from assay.mining.history import History, MinedRepository, find_origin
from assay.mining.labelling import MinedSuite
from assay.mining.miner import Miner, MinerSettings
from assay.mining.paths import Language
from assay.mining.projects import PROJECTS, language_of
from assay.mining.tally import KEPT, MiningTally
from assay.mining.trial import Qualifier
from assay.study.config.reader import Config
from assay.study.layout import CONFIG, Study
from assay.study.yaml.file import load_schema, suggest


@dataclass(frozen=True)
class MiningOptions:
    """The options of `assay mine`."""

    repo: str
    into: Path
    revision: str = "HEAD"
    scope: Scope = Scope()  # noqa: RUF009 - it is frozen
    test: str | None = None
    environment: str | None = None
    again: bool = False


def mine(options: MiningOptions, current_study: Path, cores: int) -> str:
    """Mine the tasks, and return the report to print. If none comes of it, raise the report."""
    if options.test is not None and "{report}" not in options.test:
        raise AssayError("--test needs {report}, the path to which it must write JUnit XML.")
    if options.environment and not re.match(load_schema("name")["pattern"], options.environment):
        raise AssayError(f"--environment must be {load_schema('name')['title']}.")
    origin = find_origin(options.repo, options.revision)
    destination = find_destination(options.into, current_study, Path(origin.location))
    root, is_new = destination.root, not destination.root.exists()
    try:
        return _mine(options, origin, destination, cores)
    finally:
        if is_new and not (root / CONFIG).exists():
            remove_tree(root)


def _mine(
    options: MiningOptions, origin: MinedRepository, destination: Destination, cores: int
) -> str:
    root, package = destination.root, options.scope.path
    study = Study(root, "")
    with locked(study.cache / "mining" / "lock", wait=False) as alone:
        if not alone:
            raise AssayError(f"Another `assay mine` is at work on {root}. Let it finish.")
        history = History(origin, study.cache / "mining" / fingerprint(origin.location)[:24])
        candidates = find_candidates(history, options.scope)
        tree = history.tree(candidates[-1].commit.id)
        language = language_of(tree, package)
        if not (language or options.test):
            where = f" in {package}" if package else ""
            raise AssayError(
                f"{options.repo} has no Python or Node tests{where}. "
                "Name a command that writes JUnit XML to {report}, with --test."
            )
        if not (root / CONFIG).exists():
            recipe = PROJECTS[language or "python"].recipe(tree, package)
            draft_study(root, options.environment or language or "default", recipe)
            say(f"Drafted {os.path.relpath(root / CONFIG)}.")
        environment = _choose_environment(Config(root), options.environment, language)
        family = plain_name(package.rpartition("/")[2] or origin.name, "task")
        settings = MinerSettings(
            family, package, language, environment, options.test, options.again
        )
        with no_invocation(study):
            tally = MiningTally(destination.tasks)
            qualifier = Qualifier(destination, origin.location, environment)
            miner = Miner(history, settings, qualifier, tally, mined_folders(destination.tasks))
            say(f"Reading {len(candidates)} commit(s) and merged branch(es).")
            try:
                run_interruptibly(partial(miner.mine, candidates, cores))
            except AssayError as error:
                if isinstance(error, Interrupted):
                    raise AssayError("Interrupted. Run the same command to go on.") from None
                raise
            finally:
                qualifier.remove_unused_snapshots()
            suite = MinedSuite(root)
            suite.relabel()
            suite.fit_contrasts()
    return _report(destination, suite, tally, [each.commit.id for each in candidates])


def _choose_environment(config: Config, asked: str | None, language: Language | None) -> str:
    known = config.environments
    if not config.cells:
        cause = "the study has no cells to run tasks. Add one, or name a new study with --into."
        raise config.file.error((), cause)
    name = asked or (next(iter(known)) if len(known) == 1 else language or "")
    if name not in known:
        cause = f"name the one for these tasks with --environment; {suggest(name, known)}"
        raise config.file.error(("environments",), cause)
    return name


def _report(
    destination: Destination, suite: MinedSuite, tally: MiningTally, commits: list[str]
) -> str:
    rows = [tally.rows[commit] for commit in commits]
    tasks, where = os.path.relpath(destination.tasks), os.path.relpath(destination.root)
    lines = [*tally.summarise(commits), f"{os.path.relpath(tally.path)} has a row for each."]
    if not any(row.result == KEPT for row in rows):
        tried = [row for row in rows if row.detail]
        for result, _ in Counter(row.result for row in tried).most_common(1):
            example = next(row for row in reversed(tried) if row.result == result)
            lines.append(f"For example, {example.commit[:10]}: {example.detail}")
        lines.append(f"No task came of it. See to --test, or the environment in {where}/{CONFIG}.")
        raise AssayError("\n".join(lines))
    caveats = Counter(row.detail for row in rows if row.result == KEPT and row.detail)
    lines += (f"In {count} task(s): {caveat}." for caveat, count in caveats.most_common())
    folders = mined_folders(destination.tasks)
    notes = [folder.notes for folder in folders.values()]
    study = "" if where == "." else f" -d {shlex.quote(where)}"
    lines.append(
        f"{tasks} has {len(folders)} mined task(s): "
        f"{sum(bool(each.untold_names) for each in notes)} flagged white_box and "
        f"{sum(bool(each.leaks) for each in notes)} leaks_fix. `assay prompts{study}` says why."
    )
    if (destination.root / suite.config.tasks_path).resolve() != destination.tasks:
        own = os.path.relpath(destination.tasks, destination.root)
        lines.append(f"To run them, set `tasks: {own}` in {CONFIG}.")
    elif suite.with_runs():
        lines.append(f"The study has runs, so add new tasks with `assay amend{study} -m WHY`.")
    else:
        lines.append(f"Next: `assay rehearse{study}`, which is free.")
    return printable("\n".join(lines))
