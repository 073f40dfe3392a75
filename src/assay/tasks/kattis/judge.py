"""Judges a contest solution. Each case has a sandbox of its own, which holds only its input.

The output is judged once that sandbox is gone: on the host, or in another for a custom validator.

The output may always be twice the size of the jury's answer. A custom validator that crashes fails
the solution.
"""

import asyncio
import math
import re
import shlex
import shutil
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec.structs import replace as replace_fields

from assay.errors import printable
from assay.grading.qualification import Unqualified
from assay.grading.runner import (
    GradingRun,
    Judge,
    Planted,
    PreparedTask,
    log_of,
    reported,
    run_test_job,
)
from assay.sandboxes.base import Mount
from assay.sandboxes.jobs import OUTBOX, Job, JobResult
from assay.sandboxes.scratch import new_scratch
from assay.tasks.kattis.package import Case, ProblemPackage
from assay.tasks.kattis.programs import LANGUAGES, PROGRAM, validator_commands
from assay.tasks.kattis.validator import accepts, read_flags

ACCEPTED = "kattis::accepted"
_INPUT, _ANSWER, _OUTPUT = "/assay/input", "/assay/answer", "/assay/output"
_RELAY_MB = 32
_VALID, _INVALID = 42, 43
_TIMES = re.compile(rb"(\d+)m(\d+\.\d+)s (\d+)m(\d+\.\d+)s")
_SIGXCPU = 128 + 24


@dataclass
class KattisJudge(Judge):
    """Builds the one solution file, and runs it on each case until one fails."""

    package: ProblemPackage
    seconds: float
    languages: tuple[str, ...]
    gold_passes: bool
    apart = True
    advice = " Check the time limit, and that the environment has the compiler."

    async def test(
        self, prepared: PreparedTask, scratch: Path, planted: Planted | None, stop: asyncio.Event
    ) -> GradingRun:
        workspace = scratch / "workspace"
        allowed = (LANGUAGES[name] for name in self.languages)
        found = [each for each in allowed if _is_plain(workspace / each.file)]
        if len(found) > 1:
            return reported({ACCEPTED: False}, b"assay: there is more than one solution file\n")
        if not found:  # judged all the same, so that a validator which takes anything shows
            (scratch / "nothing").touch()
            judged = await self._judge(prepared, None, scratch / "nothing", stop)
            return replace(judged, log=b"assay: there is no solution file\n" + judged.log)
        if build := found[0].build(found[0].file):
            job = Job(
                ("/bin/sh", "-c", build), prepared.limits, self.package.limits.compilation_time
            )
            ending = await run_test_job(prepared.runtime_env, scratch, job, stop)
            if ending.exit_code != 0:
                return reported({ACCEPTED: False}, log_of(ending) + b"assay: compile error\n")
        return await self._judge(prepared, found[0].run(found[0].file), workspace, stop)

    async def try_gold(self, prepared: PreparedTask, stop: asyncio.Event) -> GradingRun:
        """Judge the jury's solution or, if the problem came with none, the jury's answers."""
        if self.gold_passes:
            return await super().try_gold(prepared, stop)
        return await self._judge(prepared, None, None, stop)

    async def _judge(
        self, prepared: PreparedTask, command: str | None, given: Path | None, stop: asyncio.Event
    ) -> GradingRun:
        """Judge every case. `given` is the folder of the program that `command` runs.

        With no command, `given` is the output for every case, or None for the jury's answers.
        """
        lines, fault = [], None
        with new_scratch() as builds:
            validators = [
                await self._build(prepared, program, builds / str(number), stop)
                for number, program in enumerate(self.package.validators)
            ]
            for case in self.package.cases:
                with new_scratch() as scratch:
                    output, used = given or case.answer, 0.0
                    if command and given:
                        output = scratch / "out/output"
                        fault, used = await self._run(prepared, case, command, given, scratch, stop)
                    fault = fault or await self._validate(prepared, case, output, validators, stop)
                lines.append(f"{printable(case.name)}: {fault or 'accepted'} ({used:.2f} s)\n")
                if fault:
                    break
        return reported({ACCEPTED: not fault}, "".join(lines).encode())

    async def _run(
        self,
        prepared: PreparedTask,
        case: Case,
        command: str,
        program: Path,
        scratch: Path,
        stop: asyncio.Event,
    ) -> tuple[str | None, float]:
        """Run the solution on one case. Return what went wrong, if anything, and the CPU time."""
        limits = self.package.limits
        most_bytes = max(limits.output << 20, 2 * case.answer.stat().st_size)
        whole = math.ceil(self.seconds)
        # What it writes to stderr is dropped: it could copy the input into the record.
        script = (
            f"(ulimit -S -t {whole}; ulimit -H -t {whole + 1}; ulimit -f {most_bytes // 512 + 1}\n"
            'ulimit -s "$(ulimit -H -s)"\n'
            f"exec {command}) > {OUTBOX}/output 2> /dev/null\n"
            "status=$?; times; exit $status"
        )
        job = Job(
            ("/bin/sh", "-c", script),
            replace_fields(prepared.limits, memory_mb=limits.memory + _RELAY_MB),
            5 * self.seconds + 10,  # for one that sleeps; a busy machine must not reach it
            stdin=_INPUT,
            mounts=(Mount(program, PROGRAM), Mount(case.input.resolve(), _INPUT)),
        )
        ending = await run_test_job(prepared.runtime_env, scratch, job, stop)
        used, output = _cpu_seconds(ending), scratch / "out/output"
        if ending.limit == "time" or ending.exit_code == _SIGXCPU or used > self.seconds:
            return "time limit exceeded", used
        if ending.limit:
            return f"{ending.limit} limit exceeded", used
        output.parent.chmod(0o700)
        if not _is_plain(output):
            return "no output", used
        output.chmod(0o600)
        if output.stat().st_size > most_bytes:
            return "output limit exceeded", used
        return f"run-time error, exit code {ending.exit_code}" if ending.exit_code else None, used

    async def _build(
        self, prepared: PreparedTask, program: Path, scratch: Path, stop: asyncio.Event
    ) -> tuple[Path, str]:
        """Build a custom validator, and return its folder and the command that runs it."""
        build, run = validator_commands(program)
        scratch.mkdir()
        with new_scratch() as building:
            workspace = building / "workspace"
            workspace.mkdir()
            source = Mount(program.resolve(), f"{PROGRAM}/{program.name}")
            files = shlex.quote(f"{source.target}/." if program.is_dir() else source.target)
            script = f"cp -RL {files} . && chmod -R u+w . && {build}"
            seconds = prepared.limits.test_seconds
            job = Job(("/bin/sh", "-c", script), prepared.limits, seconds, mounts=(source,))
            ending = await run_test_job(prepared.runtime_env, building, job, stop)
            if ending.exit_code != 0:
                said = printable(log_of(ending)[-500:].decode(errors="replace").strip())
                raise Unqualified("no_report", f"its validator cannot be built: {said}")
            return Path(shutil.move(workspace, scratch)), run

    async def _validate(
        self,
        prepared: PreparedTask,
        case: Case,
        output: Path,
        validators: list[tuple[Path, str]],
        stop: asyncio.Event,
    ) -> str | None:
        """Return why an output is wrong, or None if it is accepted."""
        if not validators:
            right = await asyncio.to_thread(accepts, case.answer, output, read_flags(case.flags))
            return None if right else "wrong answer"
        files = {_INPUT: case.input, _ANSWER: case.answer, _OUTPUT: output}
        mounts = [Mount(path.resolve(), target) for target, path in files.items()]
        for folder, run in validators:
            script = f"exec {run} {_INPUT} {_ANSWER} {OUTBOX}/ {shlex.join(case.flags)}"
            job = Job(
                ("/bin/sh", "-c", script),
                prepared.limits,
                self.package.limits.validation_time,
                stdin=_OUTPUT,
                mounts=(Mount(folder, PROGRAM), *mounts),
            )
            with new_scratch() as scratch:
                code = (await run_test_job(prepared.runtime_env, scratch, job, stop)).exit_code
            if code != _VALID:
                return "wrong answer" if code == _INVALID else f"the validator failed ({code})"
        return None


def _is_plain(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except FileNotFoundError:
        return False


def _cpu_seconds(ending: JobResult) -> float:
    """Read the CPU time from the shell's `times`. A line from the solution can only raise it."""
    lines = ([float(part) for part in found] for found in _TIMES.findall(ending.stdout))
    return max((60 * (a + c) + b + d for a, b, c, d in lines), default=0.0)
