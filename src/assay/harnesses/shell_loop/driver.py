"""The built-in agent's program. It runs in the sandbox: standard library only, Python 3.7 on.

`harnesses/driven.py` says what it reads and writes.
"""

from __future__ import annotations

import http.client
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SYSTEM = "Do the task in the current folder with the shell tool. When it is done, say so."
TOOL = {"name": "shell", "description": "Run a shell command, and see its output."}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
MAX_OUTPUT_BYTES = 20_000


class Agent:
    """One conversation. Each `*_turn` method calls the model and says whether it used the tool."""

    def __init__(self, options: dict[str, Any], prompt: str) -> None:
        self.options = options
        self.messages: list[object] = [{"role": "user", "content": prompt}]
        own = SYSTEM if options["system_prompt"] is None else options["system_prompt"]
        self.system = "\n\n".join(filter(None, (own, options["append_system_prompt"])))
        self.log = (Path.home() / options["log"]).open("ab", buffering=0)

    def work(self) -> str:
        """Take turns until the model stops or `max_turns` is reached, and say which happened."""
        turn = {
            "anthropic": self.anthropic_turn,
            "responses": self.responses_turn,
            "chat": self.chat_turn,
        }[self.options["dialect"]]
        for _ in itertools.islice(itertools.count(), self.options["max_turns"]):
            if not turn():
                return "finished"
        return "max_turns"

    def log_line(self, **line: object) -> None:
        self.log.write(json.dumps(line).encode() + b"\n")

    def post(self, path: str, **request: object) -> Any:
        connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].split("//")[1])
        body = json.dumps({"model": self.options["model"], **self.options["sampling"], **request})
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            sys.exit(f"{response.status}: {response.read()!r}")
        reply = json.load(response)
        self.log_line(usage=reply.get("usage"))
        return reply

    def shell(self, call_id: str, given: Any) -> str:
        """Run the command in a tool call's arguments, and return what the model is to see."""
        shown_bytes = self.options["tool_output_chars"] or MAX_OUTPUT_BYTES
        try:
            command = (json.loads(given) if isinstance(given, str) else given)["command"]
            # A file, since a process left in the background would hold a pipe open.
            with tempfile.TemporaryFile() as file:
                done = subprocess.run(["sh", "-c", command], stdout=file, stderr=file)
                size = file.seek(0, os.SEEK_END)
                file.seek(max(0, size - max(shown_bytes, self.options["kept_chars"])))
                end = file.read()
        except (KeyError, OSError, TypeError, ValueError) as error:
            return f"The command could not be run: {error!r}"
        text, shown = end.decode(errors="replace"), end[-shown_bytes:].decode(errors="replace")
        whole = {"text": text, "raw_chars": len(text)} if len(end) >= size else {}
        self.log_line(tool_output={"call_id": call_id, **whole})
        print(f"$ {command}\n{shown}", flush=True)
        return f"{shown}\n[exit {done.returncode}]"

    def anthropic_turn(self) -> bool:
        content = self.post(
            "/v1/messages",
            system=self.system,
            messages=self.messages,
            tools=[{**TOOL, "input_schema": SCHEMA}],
            max_tokens=8192,
        )["content"]
        results = [
            {
                "type": "tool_result",
                "tool_use_id": use["id"],
                "content": self.shell(use["id"], use["input"]),
            }
            for use in content
            if use["type"] == "tool_use"
        ]
        self.messages.append({"role": "assistant", "content": content})
        self.messages.append({"role": "user", "content": results})
        return bool(results)

    def responses_turn(self) -> bool:
        items = self.post(
            "/v1/responses",
            instructions=self.system,
            input=self.messages,
            tools=[{"type": "function", **TOOL, "parameters": SCHEMA, "strict": False}],
            max_output_tokens=8192,
            # What one key has stored the next cannot read, so the reasoning comes back encrypted.
            store=False,
            include=["reasoning.encrypted_content"],
        )["output"]
        self.messages += items
        calls = [item for item in items if item["type"] == "function_call"]
        for call in calls:
            output = self.shell(call["call_id"], call["arguments"])
            self.messages.append(
                {"type": "function_call_output", "call_id": call["call_id"], "output": output}
            )
        return bool(calls)

    def chat_turn(self) -> bool:
        message = self.post(
            "/v1/chat/completions",
            messages=[{"role": "system", "content": self.system}, *self.messages],
            tools=[{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}],
            max_completion_tokens=8192,
        )["choices"][0]["message"]
        self.messages.append(message)
        for call in message.get("tool_calls") or []:
            output = self.shell(call["id"], call["function"]["arguments"])
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
        return bool(message.get("tool_calls"))


if __name__ == "__main__":
    agent = Agent(json.loads(Path(sys.argv[1]).read_bytes()), sys.stdin.buffer.read().decode())
    print(json.dumps({"ended": agent.work()}))
