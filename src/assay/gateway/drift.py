"""Checks that an answer came from the model, and the back end, that its request named."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from assay.gateway.dialects.messages import Json

_MONTH, _DAY = r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_SNAPSHOT = re.compile(
    rf"[-@]((20\d\d-?)?{_MONTH}-?{_DAY}|{_MONTH}-20\d\d|2\d{_MONTH}|0\d\d)\Z", re.ASCII
)
_SAME_MODEL = re.compile(r"(-latest|:(free|nitro|floor|exacto))\Z")
"""Matches the endings that choose a snapshot or a route, and that the answer leaves out."""
_CLAUDE_VERSION = r"(?P<major>\d)(?:[-.](?P<minor>\d))?(?!\d)"
_CLAUDE_NAMES = (
    re.compile(rf"\bclaude-(?P<size>[a-z]+)-{_CLAUDE_VERSION}"),
    re.compile(rf"\bclaude-{_CLAUDE_VERSION}-(?P<size>[a-z]+)"),
)
_BACKEND_NAMES = {
    "google-vertex": "Google",
    "claude-on-aws": "Claude Platform on AWS",
    "mancer": "Mancer 2",
    "sakana": "Sakana AI",
}
"""The names in answers that differ by more than punctuation from the slugs in requests."""


@lru_cache(maxsize=256)
def is_same_model(requested: str, served: str) -> bool:
    """Returns whether the served model is the one that was requested.

    A dated snapshot counts as its model, unless the request named another date.
    """
    requested, served = spelled_alike(requested), spelled_alike(served)
    family = _SAME_MODEL.sub("", requested)
    if served in (requested, family):
        return True
    if _SNAPSHOT.search(family):
        return False
    stem = _SNAPSHOT.sub("", served)
    return stem == family or _is_alias(requested, stem)


def spelled_alike(model: str) -> str:
    """Returns one spelling of a name. Claude's size and version come in either order; 4.0 is 4."""
    model = model.removeprefix("models/")
    for pattern in _CLAUDE_NAMES:
        if found := pattern.search(model):
            minor = f"-{found['minor']}" if found["minor"] not in (None, "0") else ""
            name = f"claude-{found['size']}-{found['major']}{minor}"
            return model[: found.start()] + name + model[found.end() :]
    return model


def snapshots(served: Iterable[str]) -> list[str]:
    """Returns one name for each snapshot. An undated name is dropped beside its own snapshot."""
    spelled = {name: spelled_alike(name) for name in served}
    undated = {_SNAPSHOT.sub("", each) for each in spelled.values() if _SNAPSHOT.search(each)}
    return sorted(
        {_letters(it): name for name, it in spelled.items() if it not in undated}.values()
    )


def _is_alias(requested: str, served: str) -> bool:
    """Returns whether the request used a short name, as `gpt-5.6` is for `gpt-5.6-sol`.

    The price snapshot knows these, but it also files different models under one price. So the
    served name must be the snapshot's own, and must have every word of the requested one.
    """
    (seller, _, alias), (other, _, name) = requested.rpartition("/"), served.rpartition("/")
    words = set(_SAME_MODEL.sub("", alias).split("-"))
    if seller != other or not words < set(name.split("-")):
        return False
    from assay.costs.snapshot import listed_name  # slow to import, and most cells have no need

    return listed_name(alias.partition(":")[0]) == name


def pin_backend(backend: str) -> Json:
    """Returns the fields that hold OpenRouter to one back end.

    An account's own settings can widen `only`, but not `order`.
    """
    return {"provider": {"order": [backend], "only": [backend], "allow_fallbacks": False}}


def backend_of(event: Json) -> str | None:
    """Returns the back end that an OpenRouter answer or event names, if any."""
    match event:
        case {"openrouter_metadata": {"endpoints": {"available": list(endpoints)}}}:
            chosen = (each["provider"] for each in endpoints if each.get("selected"))
            return next(chosen, event.get("provider"))
        case {"provider": str(name)}:
            return name
        case {"response": dict(inner)} | {"message": dict(inner)}:
            return backend_of(inner)
    return None


@dataclass(frozen=True)
class ExpectedOrigin:
    """The model and back end that an answer must come from, with their other accepted names."""

    model: str
    served_as: tuple[str, ...] = ()
    backend: str | None = None
    deployment: str | None = None

    def served_model(self, in_header: str | None, in_body: str | None) -> str | None:
        """Returns the model that served a call: the wrong one, if header and body disagree.

        Azure's bodies may only repeat the deployment's name.
        """
        if in_header and (in_body in (None, self.deployment) or not self._accepts(in_header)):
            return in_header
        return in_body

    def mismatch(self, model: str | None, backend: str | None, *, finished: bool) -> str | None:
        """Returns a note for the user, if the answer so far is not from where it should be."""
        if model and not self._accepts(model):
            return (
                f"The provider was asked for {self.model}, and served {model:.200}. If that is "
                "the same model at the same price, add it to the cell's served_as, and amend."
            )
        if self.backend and backend and not self._is_pinned(self.backend, backend):
            return (
                f"The cell pins the back end {self.backend}, but {backend:.200} served the call. "
                "If that is its name, add it to the cell's served_as, and amend."
            )
        if self.backend and finished and not backend:
            return (
                f"The cell pins the back end {self.backend}, but the answer names none. "
                "If this provider is not OpenRouter, remove the cell's backend, and amend."
            )
        return None

    def _accepts(self, model: str) -> bool:
        return model in self.served_as or is_same_model(self.model, model)

    def _is_pinned(self, slug: str, name: str) -> bool:
        base = slug.partition("/")[0]  # no answer tells a back end's variants apart
        names = (base, _BACKEND_NAMES.get(base, base), *self.served_as)
        return _letters(name) in map(_letters, names)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
