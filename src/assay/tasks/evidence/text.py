"""When two pieces of text are the same, and when a text holds a name."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Han, with their punctuation.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\uff01\uff0c\uff1a\uff1b\uff1f\uff66-\uff9f\U00020000-\U0003ffff"
)
_WRAP = re.compile(f" (?<=[{_UNSPACED}] )(?=[{_UNSPACED}])")
_NO_BOUNDARIES = re.compile(f"[{_UNSPACED}\uac00-\ud7a3]")  # Korean joins particles to names
# Not NFKC, which would join a trade mark sign or a footnote's number to the name before it.
_LOOKALIKES = {0x2010: "-", 0x2011: "-", 0x2019: "'"} | {
    wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)
}
_SPACES = [each for each in map(chr, range(0x3001)) if each.isspace() and each != " "]
_LONG_CHARACTERS = 2_000


def composed(text: str) -> str:
    """Return text in Unicode's composed form, in which each accented letter has one spelling."""
    return unicodedata.normalize("NFC", text)


def tidy(text: str) -> str:
    """Return the form in which an excerpt must be verbatim: composed, with plain single spaces."""
    text = composed(text)
    if len(text) < _LONG_CHARACTERS:
        text = " ".join(text.split())
    else:  # the same, without making an object of every word
        for space in _SPACES:
            text = text.replace(space, " ")
        while len(shorter := text.replace("  ", " ")) < len(text):
            text = shorter
        text = text.strip()
    return text if text.isascii() else _WRAP.sub("", text)


def fold(text: str) -> str:
    """Remove the differences of letter case, and of characters that look alike."""
    return text.lower() if text.isascii() else composed(text.casefold()).translate(_LOOKALIKES)


def name_key(name: str) -> str:
    """Return the form in which names and criteria are compared."""
    return fold(tidy(name))


def query_pattern(query: str) -> re.Pattern[str]:
    """Return a pattern for the literal text, in any case and wrapping. It never backtracks."""
    parts: list[str] = []
    for character in tidy(query):
        if parts and _NO_BOUNDARIES.match(character) and parts[-1] != r"\s++":
            parts.append(r"\s*+")
        parts.append(r"\s++" if character == " " else re.escape(character))
    return re.compile("".join(parts), re.IGNORECASE)


def holds_name(text: str, name: str, before: str = "", after: str = "") -> bool:
    """Say whether `name` stands whole in `text`, given the text's neighbours. All are folded."""
    whole = before + text + after
    limit = len(before) + len(text)
    start = whole.find(name, len(before), limit)
    while start >= 0:
        end = start + len(name)
        left, right = whole[max(0, start - 2) : start][::-1], whole[end : end + 2]
        if not (right.startswith(("+", "#")) or _joins(name[0], left) or _joins(name[-1], right)):
            return True
        start = whole.find(name, start + 1, limit)
    return False


def _joins(edge: str, outside: str) -> bool:
    """Say whether the characters beyond a name's edge, nearest first, carry the word on."""
    neighbour = outside[1:] if outside.startswith(("-", ".")) else outside[:1]
    if not neighbour or neighbour == " ":
        return False
    if unicodedata.category(neighbour).startswith("M"):
        return not "\ufe00" <= neighbour <= "\ufe0f"  # a variation selector changes no letter
    in_word = neighbour.isalpha() or neighbour.isdecimal() or neighbour == "_"
    return in_word and not _NO_BOUNDARIES.search(edge + neighbour)
