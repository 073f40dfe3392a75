"""The config's `contamination:`, which is frozen with the plan.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Literal

from msgspec import Struct

from assay.study.analysis import Selection


class Cutoff(Struct, frozen=True):
    """The last day of a model's training data, and where that date comes from."""

    last_day: date
    source: str = ""


class Eligibility(Struct, frozen=True):
    """The rule that tasks be published after every cutoff, and the tasks that it covers."""

    buffer_days: int = 30
    where: Selection = {}

    def covers(self, labels: Mapping[str, str]) -> bool:
        return all(labels.get(label) in values for label, values in self.where.items())


class Contamination(Struct, frozen=True):
    declared: bool = False
    """This is true if the config has the section at all."""
    cutoffs: dict[str, Cutoff] = {}
    """The cutoffs of the study's own models, by `provider/name`."""
    eligibility: Eligibility | None = None
    canaries: tuple[str, ...] = ()
    """A salted commitment to each canary that the study declares. Tasks hold their own."""
    on_emission: Literal["stop", "continue"] = "stop"

    @property
    def binding_model(self) -> str:
        """The model with the newest cutoff."""
        return max(sorted(self.cutoffs), key=lambda model: self.cutoffs[model].last_day)

    @property
    def eligibility_date(self) -> date:
        """The day after which an eligible task was published."""
        assert self.eligibility
        newest = self.cutoffs[self.binding_model].last_day
        return newest + timedelta(days=self.eligibility.buffer_days)

    def is_eligible(self, published: date | None) -> bool:
        return published is not None and published > self.eligibility_date
