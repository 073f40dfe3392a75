"""Writes a scripted reply in each dialect, whole or streamed.

It shares no code with the dialects' readers, so that tests can check each against the other.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from assay.record.entries import Usage

Json = dict[str, Any]

DONE_TEXT = "Done. (A scripted model wrote this.)"


@dataclass(frozen=True)
class Reply:
    """What a scripted model answers to one request, whatever the dialect."""

    number: int
    model: str
    usage: Usage
    tool: str | None = None
    """The tool that it calls, or None for a final answer."""
    arguments: Json | str = ""
    """The tool's arguments, which are text for a free-form tool."""
    compaction: str | None = None
    """On Responses, the content of a compaction item that is the whole answer."""

    @property
    def all_input_tokens(self) -> int:
        usage = self.usage
        return usage.uncached_input_tokens + usage.cache_read_tokens + usage.cache_write_tokens


def anthropic_body(reply: Reply) -> Json:
    usage = reply.usage
    block: Json = {"type": "text", "text": DONE_TEXT}
    if reply.tool:
        block = {
            "type": "tool_use",
            "id": f"toolu_{reply.number}",
            "name": reply.tool,
            "input": reply.arguments,
        }
    return {
        "id": f"msg_{reply.number}",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [block],
        "stop_reason": "tool_use" if reply.tool else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.uncached_input_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens + usage.cache_write_1h_tokens,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.cache_write_tokens,
                "ephemeral_1h_input_tokens": usage.cache_write_1h_tokens,
            },
            "output_tokens": usage.output_tokens,
        },
    }


def anthropic_events(reply: Reply) -> Iterator[Json]:
    body = anthropic_body(reply)
    (block,) = body["content"]
    opening = {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": body | opening}
    empty: Json = {"input": {}} if reply.tool else {"text": ""}
    yield {"type": "content_block_start", "index": 0, "content_block": block | empty}
    delta = {"type": "text_delta", "text": DONE_TEXT}
    if reply.tool:
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": body["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": reply.usage.output_tokens},
    }
    yield {"type": "message_stop"}


def responses_body(reply: Reply) -> Json:
    item: Json = {"id": f"item_{reply.number}", "status": "completed"}
    call = {"call_id": f"call_{reply.number}", "name": reply.tool}
    if reply.compaction:
        item = {"id": item["id"], "type": "compaction", "encrypted_content": reply.compaction}
    elif reply.tool is None:
        text = {"type": "output_text", "text": DONE_TEXT, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
    elif isinstance(reply.arguments, str):
        item |= {"type": "custom_tool_call", "input": reply.arguments, **call}
    else:
        item |= {"type": "function_call", "arguments": json.dumps(reply.arguments), **call}
    return {
        "id": f"resp_{reply.number}",
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "model": reply.model,
        "output": [item],
        "usage": _openai_usage(reply, "input_tokens", "output_tokens"),
    }


def responses_events(reply: Reply) -> Iterator[Json]:
    body = responses_body(reply)
    opening: Json = {"status": "in_progress", "output": [], "usage": None}
    events: list[Json] = [
        {"type": "response.created", "response": body | opening},
        {"type": "response.output_item.added", "output_index": 0, "item": body["output"][0]},
        {"type": "response.output_item.done", "output_index": 0, "item": body["output"][0]},
        {"type": "response.completed", "response": body},
    ]
    return (event | {"sequence_number": number} for number, event in enumerate(events))


def chat_body(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": None if reply.tool else DONE_TEXT}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{reply.number}", "type": "function", "function": function}
        message["tool_calls"] = [call]
    finish_reason = "tool_calls" if reply.tool else "stop"
    return {
        "id": f"chatcmpl-{reply.number}",
        "object": "chat.completion",
        "created": 0,
        "model": reply.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": _openai_usage(reply, "prompt_tokens", "completion_tokens"),
    }


def chat_events(reply: Reply) -> Iterator[Json]:
    """Yields the chunks. The last one has the usage, and is sent only on request."""
    body = chat_body(reply)
    (choice,) = body["choices"]
    chunk = body | {"object": "chat.completion.chunk", "usage": None}
    yield chunk | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": body["usage"]}


def gemini_body(reply: Reply) -> Json:
    part: Json = {"text": DONE_TEXT}
    if reply.tool:
        part = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    usage, thoughts = reply.usage, reply.usage.output_tokens // 3
    counts = {
        "promptTokenCount": reply.all_input_tokens,
        "cachedContentTokenCount": usage.cache_read_tokens,
        "candidatesTokenCount": usage.output_tokens - thoughts,
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": reply.all_input_tokens + usage.output_tokens,
    }
    content = {"role": "model", "parts": [part]}
    return {
        "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {name: count for name, count in counts.items() if count},
        "modelVersion": reply.model,
        "responseId": f"response_{reply.number}",
    }


def gemini_events(reply: Reply) -> Iterator[Json]:
    """Yields the events. Each has a running count of tokens, and only the last is complete."""
    body = gemini_body(reply)
    (candidate,) = body["candidates"]
    so_far = dict.fromkeys(("promptTokenCount", "totalTokenCount"), reply.all_input_tokens)
    nothing = {"role": "model", "parts": [{"text": ""}]}
    for content in (candidate["content"], nothing):
        yield body | {"candidates": [{"content": content, "index": 0}], "usageMetadata": so_far}
    yield body | {"candidates": [candidate | {"content": nothing}]}


def _openai_usage(reply: Reply, input_name: str, output_name: str) -> Json:
    usage = reply.usage
    return {
        input_name: reply.all_input_tokens,
        f"{input_name}_details": {
            "cached_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        output_name: usage.output_tokens,
        f"{output_name}_details": {"reasoning_tokens": usage.output_tokens // 3},
        "total_tokens": reply.all_input_tokens + usage.output_tokens,
    }
