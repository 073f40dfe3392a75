"""Each vendor's subscription is one file here: how its programs take a login, and what they log."""

from assay.execution.logins.vendors.base import Subscription
from assay.execution.logins.vendors.chatgpt import ChatGpt
from assay.execution.logins.vendors.claude import Claude

SUBSCRIPTIONS: dict[str, Subscription] = {
    "claude-code": Claude(),
    "claude-agent-sdk": Claude(),
    "codex": ChatGpt(),
    "codex-sdk": ChatGpt(),
}
"""The subscription of each harness that can use one."""
