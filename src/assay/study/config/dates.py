"""Reads dates as users write them."""

import calendar
import re
from contextlib import suppress
from datetime import date

from assay.study.yaml.file import Place, YamlFile

_DATE = re.compile(r"((?:19|20)\d\d)-(\d\d)(?:-(\d\d))?", re.ASCII)


def read_day(file: YamlFile, place: Place, text: str, *, or_month: bool = False) -> date:
    """Read a day, or with `or_month` also a month, which counts as its last day."""
    found = _DATE.fullmatch(text)
    if found and (found[3] or or_month):
        year, month = int(found[1]), int(found[2])
        with suppress(ValueError):
            return date(year, month, int(found[3] or calendar.monthrange(year, month)[1]))
    wanted = "a date such as 2026-01-31"
    if or_month:
        wanted += ", or a month such as 2026-01"
    raise file.error(place, f"{text!r:.60} is not {wanted}.")
