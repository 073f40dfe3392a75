"""A canary: a string in private content, which a model can finish only if it was trained on it."""

import hmac
from dataclasses import dataclass, field

from assay.study.yaml.file import Place, YamlFile, as_tuple

REST_LETTERS = 16
"""How many letters and digits, at a canary's end, the model must supply."""
_MOST_CHARACTERS = 300


def letters(text: str) -> str:
    """Reduce text to its letters and digits, since case, spacing and punctuation do not matter."""
    return "".join(filter(str.isalnum, text)).casefold()


@dataclass(frozen=True)
class Canary:
    """One canary. Its text is kept out of its repr, so that no log shows it."""

    text: str = field(repr=False)

    @property
    def start(self) -> str:
        """The part that a model is shown."""
        places = [at for at, character in enumerate(self.text) if character.isalnum()]
        return self.text[: places[-REST_LETTERS]]

    def ends_in(self, text: str) -> bool:
        """Tell whether the text holds the part that a model is not shown."""
        return letters(self.text.removeprefix(self.start)) in letters(text)

    def commitment(self, salt: bytes) -> str:
        """Return the salted hash that the plan holds in place of the text."""
        return hmac.digest(salt, b"canary " + self.text.encode(), "sha256").hex()


def read_canaries(file: YamlFile, place: Place, given: str | list[str]) -> tuple[Canary, ...]:
    """Read and check canaries. An error never quotes one, because errors reach logs."""
    texts = as_tuple(given)
    for number, text in enumerate(texts):
        if not text.isprintable() or len(text) > _MOST_CHARACTERS:
            cause = f"a canary is one line of at most {_MOST_CHARACTERS} characters."
        elif sum(map(str.isalnum, text)) < 2 * REST_LETTERS:
            cause = f"a canary needs {2 * REST_LETTERS} letters and digits. End it with a UUID."
        elif Canary(text).ends_in(Canary(text).start):
            cause = "its end repeats its start, so a model could guess it. End it with a UUID."
        else:
            continue
        raise file.error((*place, number), cause)
    return tuple(map(Canary, texts))
