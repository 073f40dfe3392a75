"""Checks last of all that a draft holds no secret that this machine knows, and no canary."""

import gzip
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from assay.common.package_indexes import index_variables
from assay.common.secret_matcher import SecretMatcher, looks_secret
from assay.errors import AssayError
from assay.lifecycle.declaration import Declaration
from assay.lifecycle.validation import StudyState
from assay.study.operations import Operations
from assay.study.secrets import SALT, SIGNING_KEY, read_secret
from assay.tasks.loading import canaries_of

_SHORTEST_SECRET = 12
"""Shorter ones are ignored, since a bundle could hold a dummy such as "not-needed" by chance."""
_GZIP = b"\x1f\x8b"
_NEVER = "No option publishes that."


def refuse_leaks(study_state: StudyState, included: Collection[str], draft: Path) -> None:
    declaration, record = study_state.declaration, study_state.record
    known = _secrets(declaration)
    for plan in record.plan_history:
        known.add(plan.salt, f"the key of the blobs' salts. {_NEVER}")
    for text in () if "canaries" in included else _canaries(declaration):
        known.add(text, "a canary. Leave out the kind that holds it, or add `--include canaries`.")
    for parent, _, names in os.walk(draft):
        for path in (Path(parent, name) for name in names):
            with path.open("rb") as file:
                packed = path.parent.parent.name == "blobs" and file.peek(2).startswith(_GZIP)
                found = known.find_in_stream(gzip.GzipFile(fileobj=file) if packed else file)
            if found:
                raise AssayError(f"Nothing was published: {path.relative_to(draft)} holds {found}")


def _secrets(declaration: Declaration) -> SecretMatcher:
    """Collect the secrets, each with the end of the sentence that would refuse it."""
    study, operations, design = declaration.config.study, declaration.operations, declaration.design
    known = SecretMatcher(_SHORTEST_SECRET)
    # A key_command, or a provider that the study has since dropped, may have used any of these.
    for name, value in os.environ.items():
        if looks_secret(name, value):
            known.add(value, f"the value of {name}. If that is no secret, unset the variable.")
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    for name, address in (proxies | index_variables()).items():
        known.add_logins(address, f"the login in {name}. {_NEVER}")
    for name in (SIGNING_KEY, SALT):
        known.add(read_secret(study, name), f"{study.show(study.secrets / name)}. {_NEVER}")
    for_setups = (name for each in design.environments.values() for name in each.secrets)
    for name in (*_credential_variables(operations), *for_setups):
        known.add(os.environ.get(name), f"the value of {name}. {_NEVER}")
    for name in _credential_files(operations):
        with suppress(OSError, msgspec.DecodeError):  # A clone has none.
            content = (study.root / Path(name).expanduser()).read_bytes()
            for value in _secret_fields("", msgspec.json.decode(content)):
                known.add(value, f"a credential from {name}. {_NEVER}")
    for address in (*operations.repos.values(), *(each.name for each in design.witnesses)):
        known.add_logins(address, f"the login in a repository's or witness's address. {_NEVER}")
    return known


def _credential_variables(operations: Operations) -> Iterator[str]:
    for provider in operations.providers.values():
        for name in provider.key_env:
            yield from provider.variables_of(name)
        yield from provider.header_env.values()
    for login in operations.logins.values():
        yield from login.token_env


def _credential_files(operations: Operations) -> Iterator[str]:
    for login in operations.logins.values():
        yield from login.auth_file


def _secret_fields(name: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _secret_fields(field, inner)
    elif isinstance(value, str) and looks_secret(name, value):
        yield value


def _canaries(declaration: Declaration) -> Iterator[bytes]:
    config = declaration.config
    yield from (canary.text.encode() for canary in config.canaries)
    for name, task in declaration.design.tasks.items():
        if task.canaries:
            own = canaries_of(config, config.study.root / config.tasks_path / name)
            yield from (canary.text.encode() for canary in own)
