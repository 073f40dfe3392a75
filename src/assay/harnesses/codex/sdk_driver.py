"""Runs in the sandbox: gives the prompt to the Codex SDK, and prints each notification."""

import json
import sys
from pathlib import Path

from openai_codex import ApprovalMode, Codex, CodexConfig, Sandbox  # type: ignore[import-not-found]


def main() -> None:
    options = json.loads(Path(sys.argv[1]).read_bytes())
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    with Codex(CodexConfig(config_overrides=tuple(sys.argv[2:]))) as codex:
        thread = codex.thread_start(
            model=options["model"],
            cwd=str(Path.cwd()),
            sandbox=Sandbox.full_access,
            approval_mode=ApprovalMode.deny_all,  # it never asks; the default has a model review
        )
        for notification in thread.turn(prompt).stream():
            if notification.method.lower().endswith("delta"):  # the completed item repeats them
                continue
            payload = notification.payload
            known = hasattr(payload, "model_dump")
            params = (
                payload.model_dump(mode="json", by_alias=True, exclude_none=True)
                if known
                else payload.params
            )
            print(json.dumps({"method": notification.method, "params": params}), flush=True)


if __name__ == "__main__":
    main()
