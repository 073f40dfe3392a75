"""Drafts a prompt from commit messages, without whatever names people or leads to the fix."""

import re
from collections.abc import Iterable

from assay.mining.candidates import Candidate, Dropped

_OPENING = "Change this repository so that it does what this description says."
_TRAILER = re.compile(
    r"^[ \t]*(?:[\w-]+[- ](?:by|to|with)|cc|change-id|reviewed-on|pr-url|pr|refs?|link|see-also"
    r"|git-svn-id|differential revision|[\w-]+-revid|author|reviewers?):(.*)$",
    re.IGNORECASE | re.MULTILINE,
)
_BOOKKEEPING = re.compile(
    r"^[ \t*]*(Merge (pull request|(remote-tracking )?branch|commit|tag)\b|\(cherry picked from"
    r"|See merge request|Thanks\b|Thank you\b|(# )?Conflicts:|#\t|-{3,}$|\W*Generated with \[).*",
    re.MULTILINE,
)
_LINK = (
    r"https?://\S*(?:/(?:pulls?|issues?|commits?|compare|merge_requests|advisories|browse|ticket"
    r"|discussions)/|\.(?:patch|diff)\b)[^\s)\]>]*"
)
_POINTER = (
    rf"(?:<?{_LINK}>?|(?:[\w.-]+/[\w.-]+|(?<![\w&'\"`]))#\d+\b"
    r"|\b(?:issue|bug|pr|gh|bpo|ticket)[ _#-]*\d+\b|\bGHSA(?:-\w{4}){3}|\bCVE-\d+-\d+"
    r"|(?<![\w#'\"`])(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{7,40}\b(?!['\"`]))"
)
_REFERENCE = re.compile(
    r"(?:\b(?:fix(?:e[sd])?|clos(?:e[sd]?)|resolv(?:e[sd]?)|refs?|see(?: also)?|related to|part of"
    rf"|for|in)\b:? *)?(?:\b(?:issue|commit) )?{_POINTER}(?:(?:,| and|, and) *{_POINTER})*",
    re.IGNORECASE,
)
_CREDIT = re.compile(r",? *\b(?:thanks(?: to)?|(?:\w+ed )?by|cc|from) @[\w-]+(?![\w/])", re.I)
_ADDRESS = re.compile(r"<[^<>\s]+@[^<>\s]+>")
_TIDYING = (
    (re.compile(r"\[([^\]\n]*)\]\(\0\)"), r"\1"),
    (re.compile(r" *[(\[][\0 ,;.]*\0[\0 ,;.]*[)\]]"), ""),
    (re.compile(r"^[ \t*-]*\0[\0 ,;.:-]*", re.MULTILINE), ""),
    (re.compile(r"(?:\.|,)? *\0+(?=[.;,])|,? *\0+"), ""),
    (re.compile(r"[ \t]+$", re.MULTILINE), ""),
    (re.compile(r"\n{3,}"), "\n\n"),
)
"""These mend the punctuation around a NUL, which marks where something was taken out."""

LINK = re.compile(_LINK)


def draft_prompt(candidate: Candidate) -> str:
    """Draft a candidate's prompt. Raise Dropped if its messages leave nothing to say."""
    commits = (candidate.commit, *candidate.members)
    people = {name for commit in commits for name in commit.people}
    parts = dict.fromkeys(filter(None, (clean(commit.message, people) for commit in commits)))
    if not parts:
        raise Dropped("no_message")
    return "\n\n".join((_OPENING, *parts)) + "\n"


def clean(message: str, people: Iterable[str]) -> str:
    """Remove the trailers, credits, links and references from a commit message."""
    text = message.replace("\r\n", "\n")
    credited = (value.partition("<")[0].strip() for value in _TRAILER.findall(text) if "<" in value)
    # A name of one word may as well be an ordinary word, unless it is being credited.
    for name in sorted(filter(None, {*people, *credited}), key=len, reverse=True):
        credit = r"(?:,? *\b(?i:thanks(?: to)?|(?:\w+ed |patch )?by) )"
        if " " in name:
            credit += "?"
        text = re.sub(rf"{credit}(?<!\w){re.escape(name)}(?!\w)", "\0", text)
    for pattern in (_TRAILER, _BOOKKEEPING, _CREDIT, _ADDRESS, _REFERENCE):
        text = pattern.sub("\0", text)
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    return text.strip() if re.search(r"\w", text) else ""
