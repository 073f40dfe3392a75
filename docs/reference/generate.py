"""Writes the reference of settings, commands and columns from the code that defines them.

Usage: python docs/reference/generate.py
"""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from assay.cli import main
from assay.study.config.settings_page import settings_page
from assay.tables.reference import columns_page

_COMMANDS_INTRODUCTION = """\
# Commands

This page is generated from the commands' own help, which `assay COMMAND --help` also prints."""


def commands(context: click.Context | None = None) -> Iterator[click.Context]:
    """Yield the context of `assay` and of each visible command under it."""
    context = context or click.Context(main, info_name="assay")
    yield context
    for name, command in getattr(context.command, "commands", {}).items():
        if not command.hidden:
            yield from commands(click.Context(command, context, name))


def options(command: click.Command) -> list[click.Option]:
    return [it for it in command.params if isinstance(it, click.Option) and not it.hidden]


def commands_page() -> str:
    root, *others = commands()
    index = (
        f"| [`{it.command_path}`](#{it.command_path.replace(' ', '-')}) "
        f"| {it.command.get_short_help_str(200)} |"
        for it in others
    )
    blocks = [
        _COMMANDS_INTRODUCTION,
        "\n".join(["| Command | What it does |", "|---|---|", *index]),
    ]
    for context in (root, *others):
        command = context.command
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        blocks += [f"## {context.command_path}", f"```\n{usage}\n```", *_paragraphs(command)]
        if rows := [_option_row(option, context) for option in options(command)]:
            blocks.append("\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows]))
    return "\n\n".join(blocks) + "\n"


def _paragraphs(command: click.Command) -> Iterator[str]:
    """Click leaves the lines of a paragraph as they are if it opens with a backspace."""
    for paragraph in inspect.cleandoc(command.help or "").partition("\f")[0].split("\n\n"):
        yield f"```{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph


def _option_row(option: click.Option, context: click.Context) -> str:
    names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    value = "" if option.is_flag else f" {option.make_metavar(context)}"
    cells = f"`{names}{value}`", _default(option), " ".join((option.help or "").split())
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _default(option: click.Option) -> str:
    """A default that depends on the machine is a function, and `show_default` words it."""
    if option.required:
        return "required"
    if isinstance(option.show_default, str):
        return option.show_default
    is_plain = isinstance(option.default, str | int | float | Path) and option.default != ""
    return f"`{option.default}`" if is_plain and not option.is_flag else ""


def pages() -> dict[Path, str]:
    """Return the text that each generated page should have."""
    texts = {
        "settings.md": settings_page(),
        "commands.md": commands_page(),
        "columns.md": columns_page(),
    }
    return {Path(__file__).with_name(name): text for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
