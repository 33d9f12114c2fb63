"""Finds secrets in text and masks them, in time linear in the text."""

from __future__ import annotations

import re
from zlib import crc32

_TOKEN = r"[A-Za-z0-9_\-]"
# The start of a word, which may follow a newline escaped in JSON, or a terminal's colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[\d\[][mK]))"
_QUOTE = r"""\\?["']"""
_GIVEN = rf"(?:{_QUOTE})?[ \t]{{0,4}}[:=][ \t]{{0,4}}"
_FRESH = r"(?!\[masked|[${<])"  # neither masked already, nor a variable that stands for the secret
_QUOTED = rf"""{_QUOTE}{_FRESH}([^\s"'\\]{{6,512}}+)(?={_QUOTE})"""
_BARE = rf"""{_FRESH}([^\s"'\\,;()\[\]]{{8,}}+)(?![(\[])"""
# Outside quotes a value must hold a digit, or follow NAME=, so that `password = form.password` stays as code.
_DIGIT = r"""(?=[^\s"'\\,;()\[\]]{0,200}\d)"""
_UNQUOTED = rf"{_GIVEN}(?:{_QUOTE})?(?:{_DIGIT}|(?-i:(?<=[A-Z]=))){_BARE}"
_VALUE = rf"(?:{_GIVEN}{_QUOTED}|{_UNQUOTED})"

# The group that matches is the secret. A pattern is compiled and run only where its cue is in the text.
_PATTERNS = {
    "private key": r"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?!\[masked)(.+?)(?=-----END |\Z)",
    # The end of a key whose start was cut off, by `tail` say.
    "private key-": r"(?m)^((?:[\w+/=]{4,80}+\r?\n){1,60}+)(?=-----END [A-Z0-9 ]{0,30}PRIVATE KEY)",
    "://": r"""://[^\s/:@\[]{0,256}+:(?!\[masked|\d{1,5}[/?#]|/)([^\s"'/]{1,256}|[^\s"'@]{1,256})@""",
    "bearer ": rf"(?i){_START}bearer {{1,4}}((?=[a-z]{{0,19}}[\d._~+/=-]\S|[a-z]{{20}})[\w.~+/=-]{{8,}})",
    "authorization": rf"(?i)authorization{_GIVEN}(?:{_QUOTE})?(?:basic|token|bearer) {{1,4}}([\w.~+/=-]{{6,}})",
    "sk-": rf"{_START}(sk-{_TOKEN}{{16,}})",
    "sk_": rf"{_START}(g?sk_(?:live_|test_)?[A-Za-z0-9]{{16,}})",
    "xai-": rf"{_START}(xai-[A-Za-z0-9]{{20,}})",
    "hf_": rf"{_START}(hf_[A-Za-z0-9]{{30,}})",
    "aiza": rf"(AIza{_TOKEN}{{30,}})",
    "akia": r"(AKIA[A-Z0-9]{16})",
    "asia": rf"{_START}(ASIA[A-Z0-9]{{16}})\b",
    "xox": rf"(xox[abeprs]-{_TOKEN}{{10,}})",
    **dict.fromkeys(("ghp_", "gho_", "ghs_", "ghu_", "ghr_"), r"(gh[posur]_[A-Za-z0-9]{20,})"),
    "github_pat_": r"(github_pat_\w{20,})",
    "glpat-": rf"(glpat-{_TOKEN}{{16,}})",
    ".eyj": rf"{_START}(eyJ{_TOKEN}{{8,2000}}+\.eyJ{_TOKEN}{{8,}}+\.{_TOKEN}*)",
    "key": rf"(?i)(?:api|access|secret|private)[_-]?key{_VALUE}",
    "secret": rf"(?i)secret{_VALUE}",
    "passw": rf"(?i)passw(?:or)?d{_VALUE}",
    "token": rf"(?i)token{_UNQUOTED}",  # parsers have tokens too, so even a quoted one needs its digit
    "--": (
        r"(?i)--[\w-]{0,20}(?:api[_-]?key|token|secret|password)"
        rf"(?:[ =]|{_QUOTE}, ?)(?:{_QUOTE})?(?!-){_BARE}"
    ),
}


def mask(text: str) -> str:
    """`text` with keys, tokens and passwords masked. Masking twice changes nothing."""
    if len(text) < 8:
        return text
    lower = text.lower()
    for cue in _PATTERNS:
        if cue in lower:
            text = re.sub(_PATTERNS[cue], _masked, text)
    return text


def _masked(found: re.Match[str]) -> str:
    group = found.lastindex or 0
    # One byte of checksum keeps a call with another key from passing for a repeat, and is too little to guess from.
    tag = crc32(found[group].encode(errors="replace")) & 0xFF
    whole, start = found[0], found.start()
    return f"{whole[: found.start(group) - start]}[masked-{tag:02x}]{whole[found.end(group) - start :]}"
