"""Runs deepagents in the sandbox. `harnesses/driven.py` says what it reads and writes."""

# mypy: disable-error-code="import-not-found, misc"

import asyncio
import json
import subprocess
import sys
import warnings
from collections.abc import Iterable
from contextlib import AsyncExitStack
from contextvars import ContextVar
from os import environ
from pathlib import Path
from typing import Any

from deepagents import HarnessProfile, create_deep_agent, register_harness_profile
from deepagents.backends import CompositeBackend, LocalShellBackend
from langchain.agents.middleware import AgentMiddleware, ModelCallLimitMiddleware
from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError
from langchain.chat_models import init_chat_model
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage

OPTIONS = json.loads(Path(sys.argv[1]).read_text())
GATEWAY = environ.pop("ASSAY_GATEWAY")
LOG = (Path.home() / OPTIONS["log"]).open("ab", buffering=0)
PROVIDER = {"anthropic": "anthropic", "gemini": "google_genai"}.get(OPTIONS["dialect"], "openai")
SYSTEM = f"The working directory is {Path.cwd()}. File tools take absolute paths."
# Of two skills with one name, the later wins.
MEMORY = ("~/.deepagents/agent/AGENTS.md", ".deepagents/AGENTS.md", "AGENTS.md")
SKILLS = ("~/.deepagents/agent/skills", "~/.agents/skills", ".deepagents/skills", ".agents/skills")
# Where DeepSeek, vLLM and OpenRouter put a model's reasoning.
REASONING = ("reasoning_content", "reasoning", "reasoning_details")

printed: ContextVar[list[str]] = ContextVar("printed")
run_process = subprocess.run


def log_line(**line: object) -> None:
    LOG.write(json.dumps(line).encode() + b"\n")


def run_and_keep(*arguments: Any, **keywords: Any) -> Any:
    """Do as `subprocess.run` does, and keep a shell command's whole output.

    The back end has no hook between running a command and cutting its output.
    """
    done = run_process(*arguments, **keywords)
    if keywords.get("shell"):
        printed.get([]).append(done.stdout + done.stderr)
    return done


class UsageLogger(BaseCallbackHandler):
    """Logs each call's usage. It is on the model, as the graph omits subagents and summaries."""

    run_inline = True

    def on_llm_end(self, response: Any, **_: Any) -> None:
        log_line(usage=response.generations[0][0].message.usage_metadata)


class Tools(AgentMiddleware):
    """Offers only the cell's tools, and keeps what each gave before it is moved to a file."""

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        if (allowed := OPTIONS["tools"]) is not None:
            if missing := set(allowed) - {"task"} - {tool.name for tool in request.tools}:
                raise LookupError(f"It has no tool named {', '.join(sorted(missing))}.")
            request = request.override(tools=[t for t in request.tools if t.name in allowed])
        return await handler(request)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        name, call_id = request.tool_call["name"], request.tool_call["id"]
        if OPTIONS["tools"] is not None and name not in OPTIONS["tools"]:
            refusal = f"Error: {name} is not available."
            return ToolMessage(refusal, tool_call_id=call_id, name=name, status="error")
        printed.set([])
        result = await handler(request)
        if isinstance(result, ToolMessage):
            text = str((printed.get() or [result.text])[0])
            kept = text if len(text) <= OPTIONS["kept_chars"] else None
            # Gemini's calls may have no id, and LangChain then makes one up.
            known_id = "" if PROVIDER == "google_genai" else call_id
            log_line(tool_output={"call_id": known_id, "text": kept, "raw_chars": len(text)})
        return result


def chat_with_reasoning(**settings: Any) -> Any:
    """Make LangChain's Chat Completions client, changed to send back the model's reasoning.

    Some servers refuse a tool's result without it. Gemini's is a signature on each tool call.
    """
    from langchain_openai import ChatOpenAI  # slow to import

    class Chat(ChatOpenAI):
        def _create_chat_result(self, response: Any, *arguments: Any) -> Any:
            result = super()._create_chat_result(response, *arguments)
            body = response if isinstance(response, dict) else response.model_dump()
            for generation, choice in zip(result.generations, body["choices"], strict=True):
                reply, kept = choice["message"], generation.message.additional_kwargs
                kept["thoughts"] = {n: reply[n] for n in REASONING if reply.get(n) is not None}
                calls = reply.get("tool_calls") or ()
                kept["signatures"] = {call["id"]: call.get("extra_content") for call in calls}
            return result

        def _get_request_payload(self, input_: Any, **keywords: Any) -> Any:
            payload = super()._get_request_payload(input_, **keywords)
            messages = self._convert_input(input_).to_messages()
            for message, sent in zip(messages, payload["messages"], strict=True):
                sent |= message.additional_kwargs.get("thoughts", {})
                for call in sent.get("tool_calls", ()):
                    if signature := message.additional_kwargs.get("signatures", {}).get(call["id"]):
                        call["extra_content"] = signature
            return payload

    return Chat(**settings)


def make_model() -> Any:
    settings = {"base_url": GATEWAY, "api_key": OPTIONS["key"], **OPTIONS["sampling"]}
    if OPTIONS["effort"]:
        settings["reasoning_effort"] = OPTIONS["effort"]
    if PROVIDER == "openai":
        settings["base_url"] += "/v1"
        settings["use_responses_api"] = OPTIONS["dialect"] == "responses"
    if OPTIONS["dialect"] == "responses":  # what one key has stored, the next cannot read
        settings |= {"store": False, "include": ["reasoning.encrypted_content"]}
    warnings.filterwarnings("error", ".* uses fixed sampling defaults")  # or it drops the cell's
    if OPTIONS["keeps_reasoning"]:
        return chat_with_reasoning(model=OPTIONS["model"], callbacks=[UsageLogger()], **settings)
    return init_chat_model(
        OPTIONS["model"], model_provider=PROVIDER, callbacks=[UsageLogger()], **settings
    )


async def mcp_tools(stack: AsyncExitStack) -> list[Any]:
    """Start the MCP servers and return their tools. Each keeps its state for the whole run."""
    tools = []
    for name, server in OPTIONS["mcp_servers"].items():
        from langchain_mcp_adapters.sessions import create_session  # slow to import
        from langchain_mcp_adapters.tools import load_mcp_tools

        command, *arguments = server["command"]
        env = {**environ, **server["env"]}
        connection = {"transport": "stdio", "command": command, "args": arguments, "env": env}
        session = await stack.enter_async_context(create_session(connection))
        await session.initialize()
        tools += await load_mcp_tools(session, server_name=name, tool_name_prefix=True)
    return tools


def existing_paths(names: Iterable[str]) -> list[str] | None:
    """Return the paths that exist, or None, since an empty list would still add to the prompt."""
    paths = (Path(name).expanduser().absolute() for name in names)
    return [str(path) for path in paths if path.exists()] or None


def make_agent(tools: list[Any]) -> Any:
    replaced = OPTIONS["system_prompt"] is not None
    # A profile, unlike the agent's own middleware, reaches its subagents.
    profile = HarnessProfile(
        extra_middleware=[Tools()], system_prompt_suffix="" if replaced else None
    )
    register_harness_profile(f"{PROVIDER}:{OPTIONS['model']}", profile)
    parts = (OPTIONS["system_prompt"] if replaced else SYSTEM, OPTIONS["append_system_prompt"])
    cap = {"max_output_bytes": chars} if (chars := OPTIONS["tool_output_chars"]) else {}
    # In virtual mode a file tool would take /workspace/x, as commands name it, for another file.
    shell = LocalShellBackend(virtual_mode=False, inherit_env=True, **cap)
    limits = []
    if turns := OPTIONS["max_turns"]:
        limits.append(ModelCallLimitMiddleware(run_limit=turns, exit_behavior="error"))
    return create_deep_agent(
        make_model(),
        tools,
        system_prompt="\n\n".join(filter(None, parts)),
        middleware=limits,
        memory=existing_paths(MEMORY),
        skills=existing_paths(SKILLS),
        backend=CompositeBackend(shell, {}, artifacts_root=str(Path.home() / ".deepagents")),
    )


async def work(prompt: str) -> str:
    async with AsyncExitStack() as stack:
        agent = make_agent(await mcp_tools(stack))
        task = {"messages": [{"role": "user", "content": prompt}]}
        try:
            await agent.ainvoke(task, {"recursion_limit": sys.maxsize})
        except ModelCallLimitExceededError:
            return "max_turns"
    return "finished"


if __name__ == "__main__":
    subprocess.run = run_and_keep
    print(json.dumps({"ended": asyncio.run(work(sys.stdin.buffer.read().decode()))}))
