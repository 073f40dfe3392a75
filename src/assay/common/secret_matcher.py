"""Decides what is a secret, and finds the secrets that are known in any text.

Whatever refuses, redacts or searches for a credential uses this, so that all of them agree.
"""

import base64
import json
import os
import re
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from urllib.parse import quote, unquote

SHORTEST = 8
"""Shorter secrets are ignored. Local servers take keys such as "EMPTY", which any text may hold."""

_SHORTEST_UNDECLARED = 20
_SHORTEST_LINE = 40
_CHUNK_BYTES = 1 << 20
_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|passphrase|credentials?|cookie|signature|jwt"
    r"|auth(orization|entication)?|api.?keys|secrets|_(pwd|pass|pat)$)(?![a-z])"
)
_NAME_OF_A_PLACE = re.compile(r"[^a-z](file|path|dir|sock|url|uri|endpoint)$")
_PATH = re.compile(r"[/~.]\S*\.\w{2,5}")
_SHAPE = re.compile(
    r"(?i:\b(bearer|basic) +)[\w+/=.-]{8}"
    r"|(?<![\w-])(sk-|xai-|AIza|ya29\.|ABSK|eyJ|gh[pous]_|github_pat_|hv[sb]\.)[\w+/=.-]{12}"
    r"|\b(AKIA|ASIA)[A-Z0-9]{12}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----"
)
_LOGIN = re.compile(r"(?<=//)([^/\s]+)@")


def is_secret_name(name: str) -> bool:
    """Return whether a variable, header or field is named for a credential, and not its file."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return bool(_NAME.search(words)) and not _NAME_OF_A_PLACE.search(words)


def has_secret_shape(text: str) -> bool:
    """Return whether the text holds something that starts as a known issuer's credentials do."""
    return bool(_SHAPE.search(text))


def looks_secret(name: str, value: str) -> bool:
    """Return whether a variable seems to hold a real credential. A short value is a dummy."""
    is_long = len(value) >= _SHORTEST_UNDECLARED and not _PATH.fullmatch(value)
    passwords = (login.partition(":")[2] for login in _LOGIN.findall(value))
    has_login = any(len(password) >= _SHORTEST_UNDECLARED for password in passwords)
    return has_secret_shape(value) or has_login or (is_long and is_secret_name(name))


def without_logins(text: str) -> str:
    """Remove the user's name and password from each address in the text."""
    return _LOGIN.sub("", text)


def spellings(secret: bytes) -> set[bytes]:
    """Return the ways in which programs write a secret: plain, escaped, in hex and in base64."""
    text = secret.decode(errors="replace")
    escaped = json.dumps(text)[1:-1]
    dumps = (
        secret.hex(),
        secret.hex(" "),
        secret.hex(" ", -2),
        secret[1:].hex(" ", -2),
        "%" + secret.hex("%"),
    )
    written = {
        escaped,
        escaped.replace("/", r"\/"),
        json.dumps(text, ensure_ascii=False)[1:-1],
        quote(secret, safe=""),
        quote(secret, safe=":"),
        *dumps,
        *map(str.upper, dumps),
    }
    found = {secret, base64.b64encode(secret), *map(str.encode, written)}
    for skipped in range(3):  # Base64 depends on how many bytes came before.
        whole_groups = secret[skipped:][: (len(secret) - skipped) // 3 * 3]
        found |= {base64.b64encode(whole_groups), base64.urlsafe_b64encode(whole_groups)}
    return found


class SecretMatcher:
    """Finds and redacts the known secrets. Each has a name that is safe to show."""

    def __init__(self, shortest: int = SHORTEST) -> None:
        self._shortest = shortest
        self._names: dict[bytes, str] = {}
        self._longest_first: list[bytes] | None = None

    def __bool__(self) -> bool:
        return bool(self._names)

    def add(self, secret: str | bytes | None, name: str = "redacted") -> None:
        """Learn a secret, and each part of it that would give it away. Text is trimmed."""
        if isinstance(secret, str):
            self.add_logins(secret, name)
            self._learn(name, *map(os.fsencode, _parts(secret.strip())))
        elif secret:
            self._learn(name, secret)

    def add_logins(self, text: str | None, name: str = "redacted") -> None:
        """Learn the login of each address in the text. A token may stand in for a user's name."""
        for login in _LOGIN.findall(text or ""):
            user, colon, password = login.partition(":")
            self._learn(name, os.fsencode(unquote(password or user)))
            if colon:
                plain = os.fsencode(unquote(login))
                self._keep(name, spellings(plain) | {os.fsencode(login)})
                # Within an address, it is known for a login however short it is.
                for each in (plain, os.fsencode(login), quote(plain, safe=":").encode()):
                    self._names[b"//%s@" % each] = name

    def find(self, data: bytes) -> str | None:
        """Return the name of a secret that the data holds, or None."""
        return next((name for spelling, name in self._names.items() if spelling in data), None)

    def find_in_stream(self, stream: BufferedIOBase) -> str | None:
        overlap, data = max(map(len, self._names), default=0), b""
        while overlap and (chunk := stream.read(_CHUNK_BYTES)):
            if name := self.find(data := data[-overlap:] + chunk):
                return name
        return None

    def redact(self, data: bytes, cover: Callable[[bytes], bytes] | None = None) -> bytes:
        """Replace each secret with its name in brackets, or else with what `cover` makes of it."""
        if self._longest_first is None:  # One secret may hold another.
            self._longest_first = sorted(self._names, key=len, reverse=True)
        for spelling in self._longest_first:
            if spelling in data:
                label = f"[{self._names[spelling]}]".encode()
                data = data.replace(spelling, cover(spelling) if cover else label)
        return data

    def _learn(self, name: str, *secrets: bytes) -> None:
        for secret in secrets:
            if len(secret) >= self._shortest:
                self._keep(name, spellings(secret))

    def _keep(self, name: str, found: set[bytes]) -> None:
        self._names |= {each: name for each in sorted(found) if len(each) >= self._shortest}
        self._longest_first = None


def _parts(secret: str) -> Iterator[str]:
    """Yield a secret and its parts. An error may drop a word such as Bearer, or reflow a key."""
    yield secret
    words = secret.split()
    if len(words) == 2:
        yield words[1]
    # The first and last lines of a key are short, and the same in every key.
    yield from (word for word in words if len(word) >= _SHORTEST_LINE)
