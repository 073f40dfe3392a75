"""Keeps real credentials out of the variables that a plan stores."""

from collections.abc import Iterator

from assay.common.secret_matcher import has_secret_shape, looks_secret
from assay.record.store import Record
from assay.study.config.reader import Config
from assay.study.design import Design
from assay.study.yaml.file import Place
from assay.tasks.suite_file import own_environments


def refuse_stored_secrets(config: Config, design: Design, record: Record) -> None:
    """Refuse a variable that looks secret, unless the record holds it and the study must go on."""
    held = {value for plan in record.plan_history for _, value in _suspects(plan.design)}
    for place, value in _suspects(design):
        # A task in another tool's format brings its own environment, which is not the user's.
        if value not in held and (place[0] == "cells" or place[1] in own_environments(config)):
            raise config.file.error(
                place,
                "this looks like a real secret, and would be stored in the record. "
                "A sandbox has no network, so a short dummy value does as well.",
            )


def _suspects(design: Design) -> Iterator[tuple[Place, str]]:
    """Yield the place and value of each variable that looks secret.

    An environment's are judged by shape alone, since tests often need a long made-up key.
    """
    for name, cell in design.cells.items():
        servers = {("mcp_servers", each): server.env for each, server in cell.mcp_servers.items()}
        for within, env in [((), cell.env), *servers.items()]:
            for variable, value in env.items():
                if looks_secret(variable, value):
                    yield ("cells", name, *within, "env", variable), value
    for name, environment in design.environments.items():
        services = {("services", service.name): service.env for service in environment.services}
        for within, env in [((), environment.env), *services.items()]:
            for variable, value in env.items():
                if has_secret_shape(value):
                    yield ("environments", name, *within, "env", variable), value
