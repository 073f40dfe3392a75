"""Claude's refusal before any output, as an answer of the fake provider."""

import json

from support.provider import Answer, event


def claude_refuses(category):
    def answer(request, number):
        details = {"type": "refusal", "category": category, "explanation": None}
        ending = {"stop_reason": "refusal", "stop_details": details}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": request.model, "usage": {"input_tokens": 150_000, "output_tokens": 0}}
        if not request.body.get("stream"):
            return Answer([json.dumps(message | ending).encode()], content_type="application/json")
        return Answer(
            [
                event(type="message_start", message=message),
                event(type="message_delta", delta=ending, usage={"output_tokens": 0}),
                event(type="message_stop"),
            ]
        )

    return answer
