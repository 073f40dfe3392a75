"""Requests and verifies RFC 3161 time stamps. It is slow to import, so it is imported late."""

from dataclasses import dataclass
from datetime import datetime

from cryptography import x509
from rfc3161_client import (
    HashAlgorithm,
    TimestampRequestBuilder,
    TimeStampResponse,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from assay.common.network import proxy_for, trusted_roots
from assay.common.secret_matcher import without_logins
from assay.errors import AssayError, printable
from assay.record.anchors.checkpoints import MAX_BYTES

TIMEOUT_SECONDS = 30
_CERTIFICATES = 0xA0
_SIGNED_DATA = (0, 1, 1, 0)
"""Which child to take at each depth: the response, its token, that one's content, and its value."""


class BadStamp(Exception):
    """A stamp is missing or invalid. The message finishes a sentence about the stamp."""


class UnknownAuthority(BadStamp):
    """A stamp's signer does not lead to any of the trusted roots."""


@dataclass(frozen=True, order=True)
class Stamp:
    """When an authority saw a message, and which authority that was."""

    time: datetime
    authority: str


def request_stamp(url: str, message: bytes, roots: str) -> tuple[bytes, Stamp]:
    """Ask an authority for a stamp, and return its answer once verified. It is sent only a hash."""
    request = TimestampRequestBuilder().data(message).hash_algorithm(HashAlgorithm.SHA256).build()
    answer = _post(url, request.as_bytes())
    return answer, open_stamp(answer, message, roots, nonce=request.nonce)


def open_stamp(answer: bytes, message: bytes, roots: str, *, nonce: int | None = None) -> Stamp:
    """Verify that an answer stamps this message, under one of the PEM `roots`.

    Certificates must have been valid at the stamp's time, so their later expiry spoils no stamp.
    """
    try:
        response = _decode(answer)
        trusted = x509.load_pem_x509_certificates(roots.encode())
        signer = _signer(response, trusted)
        verifier = VerifierBuilder(roots=trusted, tsa_certificate=signer, nonce=nonce).build()
        verifier.verify_message(response, message)
        return Stamp(response.tst_info.gen_time, printable(signer.subject.rfc4514_string()[:200]))
    except VerificationError as error:
        if "certificate verify error" in str(error):
            raise UnknownAuthority("has no valid certificate that leads to the roots") from None
        raise BadStamp(f"does not verify ({str(error).partition(':')[0]})") from None
    except (ValueError, IndexError, x509.InvalidVersion):
        raise BadStamp("is not an RFC 3161 response") from None


def _signer(response: TimeStampResponse, trusted: list[x509.Certificate]) -> x509.Certificate:
    enclosed = map(x509.load_der_x509_certificate, response.signed_data.certificates)
    (named,) = response.signed_data.signer_infos
    for each in (*enclosed, *trusted):
        if (each.issuer, each.serial_number) == (named.issuer, named.serial_number):
            return each
    raise UnknownAuthority("lacks its signer's certificate, and so do the roots")


def _decode(answer: bytes) -> TimeStampResponse:
    """Decode an answer. The library reads neither a refusal nor certificates out of order."""
    status = _children(answer, _descend(answer, (0, 0)))[0]
    if code := int.from_bytes(answer[status.content : status.end]):
        raise BadStamp(f"is a refusal (status {code & 0xFF})")
    for field in _children(answer, _descend(answer, _SIGNED_DATA)):
        if answer[field.start] == _CERTIFICATES:  # No signature covers their order.
            ordered = sorted(answer[each.start : each.end] for each in _children(answer, field))
            answer = answer[: field.content] + b"".join(ordered) + answer[field.end :]
    return decode_timestamp_response(answer)


@dataclass(frozen=True)
class _DerSpan:
    """The offsets at which a DER value starts, its content starts, and it ends."""

    start: int
    content: int
    end: int


def _children(der: bytes, parent: _DerSpan) -> list[_DerSpan]:
    found, start = [], parent.content
    while start < parent.end:
        length, content = der[start + 1], start + 2
        if length & 0x80:
            content += length & 0x7F
            length = int.from_bytes(der[start + 2 : content])
        if content + length > parent.end:
            raise ValueError("a value runs past its parent")
        found.append(_DerSpan(start, content, content + length))
        start = content + length
    return found


def _descend(der: bytes, path: tuple[int, ...]) -> _DerSpan:
    value = _DerSpan(0, 0, len(der))
    for index in path:
        value = _children(der, value)[index]
    return value


def _post(url: str, query: bytes) -> bytes:
    import asyncio

    import aiohttp

    async def post() -> bytes:
        timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        headers = {"Content-Type": "application/timestamp-query"}
        proxy = proxy_for(url)
        secure = any(each.startswith("https") for each in (url, proxy or ""))
        connector = aiohttp.TCPConnector(ssl=trusted_roots() if secure else True)
        async with (
            aiohttp.ClientSession(connector=connector, timeout=timeout, proxy=proxy) as session,
            session.post(url, data=query, headers=headers, allow_redirects=False) as response,
        ):
            if response.status != 200:
                raise BadStamp(f"was HTTP {response.status}")
            answer = b""
            async for chunk in response.content.iter_any():
                answer += chunk
                if len(answer) > MAX_BYTES:
                    raise BadStamp(f"is larger than {MAX_BYTES:,} bytes")
            return answer

    try:
        return asyncio.run(post())
    except TimeoutError:
        raise BadStamp(f"did not come within {TIMEOUT_SECONDS} s") from None
    except aiohttp.ClientResponseError as error:  # Its text can hold a proxy's password.
        raise BadStamp(f"did not come ({type(error).__name__}, status {error.status})") from None
    except (aiohttp.ClientError, UnicodeError, AssayError) as error:
        raise BadStamp(f"did not come ({printable(without_logins(str(error)))[:200]})") from None
