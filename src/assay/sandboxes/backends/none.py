"""No isolation: only for the built-in agent on a scripted model, which runs no one's code."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from assay.sandboxes.base import Box, Mount, Sandbox, SandboxSpec
from assay.sandboxes.host import ChildBox, host_provision, needs_an_image, spawn
from assay.sandboxes.pinning import with_additions
from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment


class NoSandbox(Sandbox):
    isolates = False

    def obstacle(self, environments: dict[str, Environment]) -> str | None:
        for name, environment in environments.items():
            if environment.setup or environment.workdir:
                return f"the setup or workdir of environment {name!r} needs a real sandbox"
        return needs_an_image(environments)

    def provide(self, environment: Environment, dockerfile: Path | None) -> PinnedEnvironment:
        return with_additions(host_provision(), environment)

    def locate(self, text: str, mounts: tuple[Mount, ...], *, script: bool = False) -> str:
        sources = {mount.target: str(mount.source) for mount in mounts}

        def source(found: re.Match[str]) -> str:
            if not script:
                return sources[found[0]]
            quote = _open_quote(text[: found.start()])
            return quote + shlex.quote(sources[found[0]]) + quote

        targets = "|".join(map(re.escape, sources))
        return re.sub(rf"(?<![\w./-])({targets})(?![\w.-])", source, text)

    async def start(self, sandbox_spec: SandboxSpec) -> Box:
        argv = [self.locate(word, sandbox_spec.mounts) for word in sandbox_spec.argv]
        return ChildBox(await spawn(argv, sandbox_spec.scratch), sandbox_spec.scratch)


def _open_quote(script: str) -> str:
    """The quotation mark, if any, that the start of a shell script leaves open."""
    for quote in ("", "'", '"'):
        with suppress(ValueError):
            shlex.split(script + quote)
            return quote
    return ""
