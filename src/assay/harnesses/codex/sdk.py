"""The Codex SDK for Python, which drives the Codex that it bundles."""

from pathlib import Path

from msgspec import Struct

from assay.harnesses.base import Launch, Package, Setting
from assay.harnesses.codex.cli import PRINT_CATALOGUE, VARIABLES, Codex, instructions, overrides
from assay.harnesses.codex.report import read_report
from assay.harnesses.install.pypi import PACKAGES, PypiPackage, launch_driver
from assay.harnesses.parsing import lines_as
from assay.record.reports import Report


class _Part(Struct, rename="camel"):
    status: str | None = None
    aggregated_output: str | None = None


class _Params(Struct):
    turn: _Part | None = None
    item: _Part | None = None


class _Notification(Struct):
    method: str
    params: _Params


class CodexSdk(Codex):
    version = "0.173.0"
    catalogue_command = (f"{PACKAGES}/codex_cli_bin/bin/codex", *PRINT_CATALOGUE)

    def package(self, version: str, platform: str) -> Package:
        return PypiPackage("openai-codex", version, platform, ("openai_codex",))

    def launch(self, setting: Setting) -> Launch:
        cell, driver = setting.cell, Path(__file__).with_name("sdk_driver.py")
        launch = launch_driver(driver, {"model": cell.model_name}, dict(VARIABLES))
        # As arguments, since the gateway's address is never filled in within a file.
        argv = (*launch.argv, *overrides(setting))
        return Launch(argv, launch.env, launch.files | instructions(cell))

    def failed(self, stdout: bytes) -> bool:
        """Read the last turn's status, since the SDK raises nothing when a turn fails."""
        turns = [each.turn for each in _notifications("turn/completed", stdout)]
        return not (turns and turns[-1] and turns[-1].status == "completed")

    def report(self, stdout: bytes, logs: dict[str, bytes]) -> Report:
        items = [each.item for each in _notifications("item/completed", stdout) if each.item]
        return read_report(logs, [item.aggregated_output or "" for item in items])


def _notifications(method: str, stdout: bytes) -> list[_Params]:
    return [each.params for each in lines_as(_Notification, stdout) if each.method == method]
