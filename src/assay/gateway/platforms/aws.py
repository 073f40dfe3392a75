"""Implements two of AWS's formats: Signature Version 4, and the binary event stream."""

import hmac
import struct
from collections.abc import AsyncIterable, AsyncIterator
from datetime import datetime
from urllib.parse import quote
from zlib import crc32

from yarl import URL

from assay.common.files import sha256
from assay.gateway.credentials import AwsKeys

_PRELUDE = struct.Struct(">III")  # the frame's length, its headers' length, and their checksum
_CHECKSUM_BYTES = 4
_MOST_FRAME_BYTES = 32 << 20
_STRING = 7
_FIXED_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class BrokenFrame(Exception):
    pass


def sign(
    url: URL, body: bytes, keys: AwsKeys, region: str, service: str, now: datetime
) -> dict[str, str]:
    """Returns the headers that sign a POST with no query."""
    stamp = now.strftime("%Y%m%dT%H%M%SZ")
    headers = {"host": url.host_port_subcomponent or "", "x-amz-date": stamp}
    if keys.session_token:
        headers["x-amz-security-token"] = keys.session_token
    names = ";".join(headers)
    listed = "".join(f"{name}:{value}\n" for name, value in headers.items())
    # The path is already escaped, and every service but S3 wants it escaped again.
    canonical = "\n".join(("POST", quote(url.raw_path), "", listed, names, sha256(body)))
    scope = (stamp[:8], region, service, "aws4_request")
    statement = "\n".join(("AWS4-HMAC-SHA256", stamp, "/".join(scope), sha256(canonical.encode())))
    signature = f"AWS4{keys.secret_access_key}".encode()
    for part in (*scope, statement):
        signature = hmac.digest(signature, part.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={keys.access_key_id}/{'/'.join(scope)}, "
        f"SignedHeaders={names}, Signature={signature.hex()}"
    )
    return headers


async def split_frames(chunks: AsyncIterable[bytes]) -> AsyncIterator[tuple[dict[str, str], bytes]]:
    """Yields the text headers and the payload of each frame, as soon as it is whole."""
    buffer = bytearray()
    async for chunk in chunks:
        buffer += chunk
        while len(buffer) >= _PRELUDE.size:
            length, headers_length, checksum = _PRELUDE.unpack_from(buffer)
            start, end = _PRELUDE.size + headers_length, length - _CHECKSUM_BYTES
            if crc32(buffer[:8]) != checksum or not start <= end <= _MOST_FRAME_BYTES:
                raise BrokenFrame("A frame's opening is corrupt.")
            if len(buffer) < length:
                break
            frame = bytes(buffer[:length])
            del buffer[:length]
            if crc32(frame[:end]) != int.from_bytes(frame[end:]):
                raise BrokenFrame("A frame fails its checksum.")
            yield _read_headers(frame[_PRELUDE.size : start]), frame[start:end]


def _read_headers(data: bytes) -> dict[str, str]:
    headers, at = {}, 0
    while at < len(data):
        kind_at = at + 1 + data[at]
        if kind_at >= len(data):
            raise BrokenFrame("A frame's headers are cut short.")
        name, kind, at = data[at + 1 : kind_at].decode(), data[kind_at], kind_at + 1
        if (size := _FIXED_VALUE_BYTES.get(kind)) is None:
            size, at = int.from_bytes(data[at : at + 2]), at + 2
        if kind == _STRING:
            headers[name] = data[at : at + size].decode()
        at += size
    return headers
