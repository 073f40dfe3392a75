"""The harness that runs a cell's own `command`, which may be any program in the environment."""

from assay.harnesses.base import DUMMY_KEY, PROMPT, Harness, Launch, Setting
from assay.sandboxes.relay import GATEWAY


class Command(Harness):
    apis = ("anthropic", "openai", "gemini")
    settings = frozenset({"model", "command"})
    required = frozenset({"command"})

    def launch(self, setting: Setting) -> Launch:
        return Launch(setting.cell.command, command_variables(setting))


def command_variables(setting: Setting) -> dict[str, str]:
    """Return the variables that tell a program its task, its model and the gateway's address."""
    env = {"ASSAY_PROMPT": PROMPT, "ASSAY_TASK": setting.task}
    if setting.cell.model:
        env |= {
            "ASSAY_MODEL": setting.cell.model_name,
            "ANTHROPIC_BASE_URL": GATEWAY,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "OPENAI_BASE_URL": f"{GATEWAY}/v1",
            "OPENAI_API_KEY": DUMMY_KEY,
            "GOOGLE_GEMINI_BASE_URL": GATEWAY,
            "GEMINI_API_KEY": DUMMY_KEY,
        }
    return env
