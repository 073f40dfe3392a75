"""Runs in the sandbox: gives the prompt to the Claude Agent SDK, and prints each message."""

import asyncio
import dataclasses
import json
import sys
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, query  # type: ignore[import-not-found]


async def main() -> None:
    options = ClaudeAgentOptions(**json.loads(Path(sys.argv[1]).read_bytes()))
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    if prompt.startswith("/"):  # it would be run as one of Claude Code's own commands
        prompt = f" {prompt}"
    async for message in query(prompt=prompt, options=options):
        fields = {"_class": type(message).__name__, **dataclasses.asdict(message)}
        print(json.dumps(fields, default=str), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
