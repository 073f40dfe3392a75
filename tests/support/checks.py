"""A frozen study of a provider that the test controls, and its checks."""

import json

from assay.gateway.scripted.wire import DONE_TEXT
from assay.lifecycle.freezing import freeze
from assay.lifecycle.invocation import prepare_invocation
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table
from support.provider import USAGE, reply


def cell(model="m", **settings):
    return {"harness": "shell-loop", "model": f"fake/{model}", **settings}


def saying(text, usage=USAGE):
    words = DONE_TEXT.encode(), json.dumps(text)[1:-1].encode()
    return reply(usage, edit=lambda parts: [part.replace(*words) for part in parts])


def paid_settings(provider, sandbox, api="anthropic", **config):
    """Every model that a cell names has the provider's price."""
    settings = provider.settings(api) | {"sandbox": sandbox, "cells": {"a": cell()}} | config
    models = [each["model"] for each in settings["cells"].values() if "model" in each]
    price = settings["prices"]["fake/m"]
    return settings | {"prices": dict.fromkeys([*models, "fake/small"], price)}


def leg(folder):
    return prepare_invocation(freeze(folder.root, 1).record.study, 1).record


def rows(folder, table, *columns):
    frame = build_table(Analysis(folder.record()), table)
    return list(frame[list(columns)].itertuples(index=False, name=None))
