"""The back end with no isolation.

It is only for the built-in agent on a scripted model, which runs no one else's code.
"""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from assay.sandboxes.backends.child import ChildBox, spawn
from assay.sandboxes.base import Box, Mount, Sandbox, SandboxSpec
from assay.sandboxes.host import needs_an_image, pin_host
from assay.sandboxes.pinning import with_additions
from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment


class NoSandbox(Sandbox):
    """Runs each job as a plain child process, with host paths in place of mounts."""

    isolates = False

    def obstacle(self, environments: dict[str, Environment]) -> str | None:
        for name, environment in environments.items():
            if environment.setup or environment.workdir:
                return f"the setup or workdir of environment {name!r} needs a real sandbox"
        return needs_an_image(environments)

    def provide(self, environment: Environment, dockerfile: Path | None) -> PinnedEnvironment:
        return with_additions(pin_host(), environment)

    def locate(self, text: str, mounts: tuple[Mount, ...], *, script: bool = False) -> str:
        sources = {mount.target: str(mount.source) for mount in mounts}

        def source(found: re.Match[str]) -> str:
            if not script:
                return sources[found[0]]
            quote = _open_quote(text[: found.start()])
            return quote + shlex.quote(sources[found[0]]) + quote

        targets = "|".join(map(re.escape, sources))
        return re.sub(rf"(?<![\w./-])({targets})(?![\w.-])", source, text)

    async def start(self, spec: SandboxSpec) -> Box:
        argv = [self.locate(word, spec.mounts) for word in spec.argv]
        return ChildBox(await spawn(argv, spec.scratch), spec.scratch)


def _open_quote(script: str) -> str:
    """Return the quotation mark, if any, that the start of a shell script leaves open."""
    for quote in ("", "'", '"'):
        with suppress(ValueError):
            shlex.split(script + quote)
            return quote
    return ""
