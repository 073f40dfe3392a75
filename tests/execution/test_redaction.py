import base64
import json
import textwrap

import pytest
from support.vendor import claude_token, jwt

from assay.execution.redaction import Redactor


def redactor(token):
    redact = Redactor()
    redact.add(token)
    return redact


@pytest.mark.parametrize("before", ["", "a", "ab"])
@pytest.mark.parametrize(
    "spell",
    [bytes, base64.b64encode, base64.urlsafe_b64encode, base64.b16encode],
)
def test_token_is_blanked_however_it_is_spelled_wrapped_and_quoted(spell, before):
    token = claude_token()
    spelled = spell(f"{before}{token}".encode()).decode()
    line = json.dumps("\n".join(textwrap.wrap(spelled, 60, break_on_hyphens=False)))
    left = json.loads(redactor(token).text(line)).replace("\n", "")
    assert len(left) == len(spelled)
    assert not any(spelled[at : at + 19] in left for at in range(30, len(spelled) - 19))


def test_other_tokens_of_the_same_kind_are_left_alone():
    for make in (claude_token, lambda: jwt(60)):
        fixture = f"token = '{make()}'".encode()
        assert redactor(make())(fixture) == fixture
