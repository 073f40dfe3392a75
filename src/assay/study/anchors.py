"""The witnesses: outsiders who are given a study's checkpoints.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from assay.errors import AssayError
from assay.study.yaml.file import MAX_BYTES, YamlFile

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")


class Witness(Struct, frozen=True):
    """A git remote or an RFC 3161 authority: one of `git` and `tsa` is set."""

    git: str = ""
    independent: bool = False
    tsa: str = ""
    roots: str = ""
    """The certificates, in PEM, that the authority's stamps must lead to."""

    @property
    def name(self) -> str:
        return self.git or self.tsa


def read_witnesses(file: YamlFile, root: Path, listed: list[dict[str, Any]]) -> tuple[Witness, ...]:
    witnesses = []
    for number, values in enumerate(listed):
        place = ("witnesses", number)
        if values.keys() - {"independent"} not in ({"git"}, {"tsa", "roots"}):
            raise file.error(place, "give either `git`, or `tsa` and `roots`.")
        if "roots" in values:
            try:
                values = values | {"roots": read_roots(root / values["roots"], values["roots"])}
            except AssayError as error:
                raise file.error((*place, "roots"), str(error)) from None
        witnesses.append(convert(values, Witness))
    return tuple(witnesses)


def read_roots(path: Path, shown: str) -> str:
    """Return a PEM file's certificates and nothing else, since it may hold a private key too."""
    from cryptography.x509 import load_pem_x509_certificates  # It is slow to import.

    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise AssayError(f"{shown} is missing, or larger than {MAX_BYTES:,} bytes.")
    found = _CERTIFICATE.findall(path.read_bytes().replace(b"\r", b""))
    roots = b"".join(each + b"\n" for each in found)
    try:
        load_pem_x509_certificates(roots)
    except ValueError:
        raise AssayError(f"{shown} is not a file of certificates in PEM.") from None
    return roots.decode()
